//! The loop that every element-wise kernel shares.
//!
//! It does without `zip` and `array::map`, which are not always inlined into code for another instruction set.

use std::marker::PhantomData;

use bytemuck::Pod;

use crate::InOut;
use crate::simd::{Floats, Four, Ints, Lane, Real, Simd};

/// Two inputs and an output. An input that is `None` is in the output, and is overwritten.
#[derive(Debug)]
pub struct Operands<'a, T> {
    /// The left and right operand.
    pub inputs: [Option<&'a [T]>; 2],
    /// The results.
    pub output: &'a mut [T],
    /// How they line up, unless they are all of one length.
    pub lines: Option<Lines>,
}

/// An output of lines, along each of which one input stands still.
#[derive(Clone, Copy, Debug)]
pub struct Lines {
    /// The elements in a line.
    pub len: usize,
    /// The input that has just one element for each.
    pub repeated: usize,
    /// For each input, the elements from one line's first to the next one's.
    pub pitches: [usize; 2],
}

impl<'a, T: Pod> Operands<'a, T> {
    /// The same memory as elements of another type. What has the wrong size or alignment for that becomes empty.
    #[inline(always)]
    pub fn cast<U: Pod>(self) -> Operands<'a, U> {
        let cast = |input: Option<&'a [T]>| Some(bytemuck::try_cast_slice(input?).unwrap_or_default());
        Operands {
            inputs: [cast(self.inputs[0]), cast(self.inputs[1])],
            output: bytemuck::try_cast_slice_mut(self.output).unwrap_or_default(),
            lines: self.lines,
        }
    }
}

impl<'a, T> Operands<'a, T> {
    /// Calls `visit` on each of the [`Lines`] that the inputs are long enough for. Input `REPEATED` stands still.
    #[inline(always)]
    pub(super) fn for_each_line<const REPEATED: usize>(self, lines: Lines, visit: impl Fn(Run<'a, T, T, 2, REPEATED>))
    where
        T: Lane,
    {
        let (Self { inputs, mut output, .. }, Lines { len, pitches, .. }) = (self, lines);
        let (mut constants, mut moving) = (inputs[REPEATED].unwrap_or_default(), inputs[1 - REPEATED]);
        while let (Some(constant), Some(line)) = (constants.first(), output.split_off_mut(..len.max(1))) {
            let Run { inputs, output, len, borrow, .. } = Run::new([moving; 2], line);
            visit(Run { inputs, output, len, constant: constant.to_lane(), borrow });
            constants = constants.get(pitches[REPEATED]..).unwrap_or_default();
            moving = moving.map(|moving| moving.get(pitches[1 - REPEATED]..).unwrap_or_default());
        }
    }
}

/// `N` inputs and an output, as pointers so that one loop serves whether or not an input is the output.
///
/// Each input is valid for reading, and the output for writing, `len` elements during `'a`. If there is an input
/// numbered `REPEATED`, it is `constant` throughout.
pub(super) struct Run<'a, T, U, const N: usize, const REPEATED: usize = { usize::MAX }> {
    inputs: [*const T; N],
    output: *mut U,
    len: usize,
    constant: i32,
    borrow: PhantomData<&'a mut [U]>,
}

impl<'a, T: Lane, U: Lane> Run<'a, T, U, 1> {
    #[inline(always)]
    pub(super) fn converting(input: &'a [T], output: &'a mut [U]) -> Self {
        let len = input.len().min(output.len());
        Self { inputs: [input.as_ptr()], output: output.as_mut_ptr(), len, constant: 0, borrow: PhantomData }
    }
}

impl<'a, T: Lane> Run<'a, T, T, 1> {
    #[inline(always)]
    pub(super) fn unary(values: InOut<'a, T>) -> Self {
        let (input, output) = values.split();
        Self::new([input], output)
    }
}

impl<'a, T: Lane, const N: usize> Run<'a, T, T, N> {
    #[inline(always)]
    pub(super) fn new(inputs: [Option<&'a [T]>; N], output: &'a mut [T]) -> Self {
        let (len, output) = (output.len(), output.as_mut_ptr());
        let mut run = Self { inputs: [output.cast_const(); N], output, len, constant: 0, borrow: PhantomData };
        for (index, input) in inputs.iter().enumerate() {
            if let Some(input) = input {
                (run.inputs[index], run.len) = (input.as_ptr(), run.len.min(input.len()));
            }
        }
        run
    }
}

impl<T: Lane, U: Lane, const N: usize, const REPEATED: usize> Run<'_, T, U, N, REPEATED> {
    /// Writes `f` of the inputs' lanes, which `U` must be able to hold.
    #[inline(always)]
    pub(super) fn map<S: Simd>(self, simd: S, f: impl Fn([S::I32; N]) -> S::I32) {
        let whole = self.len / S::LANES * S::LANES;
        // Halves are mostly conversions, which overlap better two vectors at a time.
        let pairs = if T::IS_HALF { self.len / (2 * S::LANES) } else { 0 };
        for at in (0..pairs).map(|pair| 2 * pair * S::LANES) {
            // SAFETY: two whole vectors from `at` on end at or before `len`.
            unsafe {
                let [first, second] = [f(self.read(simd, at, S::LANES)), f(self.read(simd, at + S::LANES, S::LANES))];
                simd.write(first, self.output.add(at), S::LANES);
                simd.write(second, self.output.add(at + S::LANES), S::LANES);
            }
        }
        for vector in 2 * pairs..self.len / S::LANES {
            let at = vector * S::LANES;
            // SAFETY: a whole vector from `at` on ends at or before `len`.
            unsafe { simd.write(f(self.read(simd, at, S::LANES)), self.output.add(at), S::LANES) };
        }
        if whole < self.len {
            let rest = self.len - whole;
            // SAFETY: `rest` is less than a vector, and ends at `len`.
            unsafe { simd.write(f(self.read(simd, whole, rest)), self.output.add(whole), rest) };
        }
    }

    /// Writes `f` of the inputs' lanes, offset by `zero_point` and clamped to `bounds`, all within the range of `U`.
    #[inline(always)]
    pub(super) fn map_quantized<S: Simd>(
        mut self,
        simd: S,
        zero_point: i32,
        bounds: [i32; 2],
        f: impl Fn([S::I32; N]) -> S::I32,
    ) {
        while size_of::<U>() == 1 && self.len >= 4 * S::LANES {
            // SAFETY: four vectors remain, and `U` is a byte. Skipping them leaves the pointers valid for the rest.
            unsafe {
                let mut lanes = [simd.splat_int(0); 4];
                for (quarter, lanes) in lanes.iter_mut().enumerate() {
                    *lanes = f(self.read(simd, quarter * S::LANES, S::LANES));
                }
                let flip = if U::SIGNED { 0 } else { 0x80 };
                let signed = simd.narrow_to_bytes(lanes, zero_point - flip, [bounds[0] - flip, bounds[1] - flip]);
                let bytes = signed ^ simd.splat_int(i32::from_ne_bytes([flip as u8; 4]));
                simd.write(bytes, self.output.cast::<i32>(), S::LANES);
                for input in &mut self.inputs {
                    *input = input.add(4 * S::LANES);
                }
                (self.output, self.len) = (self.output.add(4 * S::LANES), self.len - 4 * S::LANES);
            }
        }
        let (min, max) = (simd.splat_int(bounds[0] - zero_point), simd.splat_int(bounds[1] - zero_point));
        self.map(
            simd,
            #[inline(always)]
            |lanes| f(lanes).max(min).min(max) + simd.splat_int(zero_point),
        );
    }

    /// # Safety
    /// `count` is at most `LANES`, and `at + count` at most `len`.
    #[inline(always)]
    unsafe fn read<S: Simd>(&self, simd: S, at: usize, count: usize) -> [S::I32; N] {
        let mut lanes = [simd.splat_int(0); N];
        for (input, lanes) in lanes.iter_mut().enumerate() {
            *lanes = match input == REPEATED {
                true => simd.splat_int(self.constant),
                // SAFETY: each input has `len` elements, and the caller keeps within them.
                false => unsafe { simd.read(self.inputs[input].add(at), count) },
            };
        }
        lanes
    }
}

impl<T: Real, const N: usize, const REPEATED: usize> Run<'_, T, T, N, REPEATED> {
    /// Writes `f` of the inputs' lanes.
    #[inline(always)]
    pub(super) fn map_floats<S: Simd>(self, simd: S, f: impl Fn([S::F32; N]) -> S::F32) {
        self.map(
            simd,
            #[inline(always)]
            |lanes| {
                let mut floats = [simd.splat(0.0); N];
                for (input, floats) in floats.iter_mut().enumerate() {
                    *floats = lanes[input].as_floats();
                }
                f(floats).as_ints()
            },
        );
    }
}

impl<T: Real> Run<'_, T, T, 1> {
    /// Writes `f` of the input's lanes, for an `f` whose steps each wait for the last. `alone` is the same function.
    #[inline(always)]
    pub(super) fn map_abreast<S: Simd>(
        self,
        simd: S,
        f: impl Fn(Four<S::F32>) -> Four<S::F32>,
        alone: impl Fn(S::F32) -> S::F32,
    ) {
        let (group, mut at) = (4 * S::LANES, 0);
        // SAFETY: each group of four vectors, and then each vector or what is left of one, ends at or before `len`.
        unsafe {
            while at + group <= self.len {
                let mut lanes = [simd.splat(0.0); 4];
                for (vector, lanes) in lanes.iter_mut().enumerate() {
                    *lanes = self.read(simd, at + vector * S::LANES, S::LANES)[0].as_floats();
                }
                for (vector, lanes) in f(Four(lanes)).0.iter().enumerate() {
                    simd.write(lanes.as_ints(), self.output.add(at + vector * S::LANES), S::LANES);
                }
                at += group;
            }
            while at < self.len {
                let count = S::LANES.min(self.len - at);
                simd.write(alone(self.read(simd, at, count)[0].as_floats()).as_ints(), self.output.add(at), count);
                at += count;
            }
        }
    }
}

/// `vectorized!(isa, |simd| run.method(arguments) with |lanes| expression)` calls a method of [`Run`] on `isa`, with a
/// closure that is sure to be inlined. It copies what it captures, so that stores cannot force that to be loaded again.
macro_rules! vectorized {
    ($isa:expr, |$simd:ident| $run:ident.$method:ident($($argument:expr),*) with |$lanes:pat_param| $body:expr) => {
        $crate::isa::dispatch!($isa, |$simd| $run.$method($simd, $($argument,)* #[inline(always)] move |$lanes| $body))
    };
}

/// [`vectorized`] for [`Operands`], which may have [`Lines`]. The compiler then takes out of each line's loop whatever
/// follows from the repeated input alone.
macro_rules! vectorized_lines {
    ($isa:expr, |$simd:ident| $operands:ident.$method:ident $arguments:tt with |$lanes:pat_param| $body:expr) => {
        match $operands.lines {
            None => {
                let run = Run::new($operands.inputs, $operands.output);
                vectorized!($isa, |$simd| run.$method $arguments with |$lanes| $body)
            }
            Some(lines) if lines.repeated == 0 => vectorized_lines!(0, $isa, $simd, $operands, lines, $method $arguments, $lanes, $body),
            Some(lines) => vectorized_lines!(1, $isa, $simd, $operands, lines, $method $arguments, $lanes, $body),
        }
    };
    ($repeated:literal, $isa:expr, $simd:ident, $operands:ident, $lines:ident, $method:ident($($argument:expr),*), $lanes:pat_param, $body:expr) => {
        $crate::isa::dispatch!($isa, |$simd| $operands.for_each_line::<$repeated>(
            $lines,
            #[inline(always)]
            move |run| run.$method($simd, $($argument,)* #[inline(always)] move |$lanes| $body),
        ))
    };
}

/// `abreast!(simd, run, |lanewise, x| expression)` calls [`Run::map_abreast`], with the expression for both functions.
macro_rules! abreast {
    ($simd:ident, $run:expr, |$lanewise:ident, $x:ident| $body:expr) => {
        $run.map_abreast(
            $simd,
            #[inline(always)]
            |$x| {
                let $lanewise = $crate::simd::Abreast($simd);
                $body
            },
            #[inline(always)]
            |$x| {
                let $lanewise = $simd;
                $body
            },
        )
    };
}
pub(super) use {abreast, vectorized, vectorized_lines};
