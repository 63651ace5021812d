//! The loop that every element-wise kernel shares.
//!
//! It does without `zip` and `array::map`, which are not always inlined into code for another instruction set.

use std::marker::PhantomData;

use bytemuck::Pod;

use crate::InOut;
use crate::simd::{Abreast, Floats, Ints, Lane, Simd, Three};

/// Two inputs and an output, all of one length. An input that is `None` is in the output, and is overwritten.
#[derive(Debug)]
pub struct Operands<'a, T> {
    /// The left and right operand.
    pub inputs: [Option<&'a [T]>; 2],
    /// The results.
    pub output: &'a mut [T],
}

impl<'a, T: Pod> Operands<'a, T> {
    /// The same memory as elements of another type. What has the wrong size or alignment for that becomes empty.
    #[inline(always)]
    pub fn cast<U: Pod>(self) -> Operands<'a, U> {
        let cast = |input: Option<&'a [T]>| Some(bytemuck::try_cast_slice(input?).unwrap_or_default());
        Operands {
            inputs: [cast(self.inputs[0]), cast(self.inputs[1])],
            output: bytemuck::try_cast_slice_mut(self.output).unwrap_or_default(),
        }
    }
}

/// `N` inputs and an output, as pointers so that one loop serves whether or not an input is the output.
///
/// Each input is valid for reading, and the output for writing, `len` elements during `'a`.
pub(super) struct Run<'a, T, U, const N: usize> {
    inputs: [*const T; N],
    output: *mut U,
    len: usize,
    borrow: PhantomData<&'a mut [U]>,
}

impl<'a, T: Lane, U: Lane> Run<'a, T, U, 1> {
    #[inline(always)]
    pub(super) fn converting(input: &'a [T], output: &'a mut [U]) -> Self {
        let len = input.len().min(output.len());
        Self { inputs: [input.as_ptr()], output: output.as_mut_ptr(), len, borrow: PhantomData }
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
        let mut run = Self { inputs: [output.cast_const(); N], output, len, borrow: PhantomData };
        for (index, input) in inputs.iter().enumerate() {
            if let Some(input) = input {
                (run.inputs[index], run.len) = (input.as_ptr(), run.len.min(input.len()));
            }
        }
        run
    }
}

impl<T: Lane, U: Lane, const N: usize> Run<'_, T, U, N> {
    /// Writes `f` of the inputs' lanes, which `U` must be able to hold.
    #[inline(always)]
    pub(super) fn map<S: Simd>(self, simd: S, f: impl Fn([S::I32; N]) -> S::I32) {
        let whole = self.len / S::LANES * S::LANES;
        for at in (0..whole).step_by(S::LANES) {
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
            // SAFETY: each input has `len` elements, and the caller keeps within them.
            *lanes = unsafe { simd.read(self.inputs[input].add(at), count) };
        }
        lanes
    }
}

impl<const N: usize> Run<'_, f32, f32, N> {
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

impl Run<'_, f32, f32, 1> {
    /// Writes `f` of the input's lanes, for an `f` whose steps each wait for the last.
    #[inline(always)]
    pub(super) fn map_abreast<S: Simd>(self, simd: S, f: impl Fn(Abreast<S>, Three<S::F32>) -> Three<S::F32>) {
        let (group, mut at) = (3 * S::LANES, 0);
        // SAFETY: each group of three vectors, and then each vector or what is left of one, ends at or before `len`.
        unsafe {
            while at + group <= self.len {
                let mut lanes = [simd.splat(0.0); 3];
                for (vector, lanes) in lanes.iter_mut().enumerate() {
                    *lanes = self.read(simd, at + vector * S::LANES, S::LANES)[0].as_floats();
                }
                for (vector, lanes) in f(Abreast(simd), Three(lanes)).0.iter().enumerate() {
                    simd.write(lanes.as_ints(), self.output.add(at + vector * S::LANES), S::LANES);
                }
                at += group;
            }
            while at < self.len {
                // The compiler drops the two results that are not used.
                let count = S::LANES.min(self.len - at);
                let Three([lanes, ..]) = f(Abreast(simd), Three([self.read(simd, at, count)[0].as_floats(); 3]));
                simd.write(lanes.as_ints(), self.output.add(at), count);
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
pub(super) use vectorized;
