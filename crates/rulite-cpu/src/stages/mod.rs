//! Several functions of floats in one pass over memory.
//!
//! The elements are taken a *tile* at a time: some rows of the last two dimensions. Each *stage* goes over the whole tile
//! before the next starts, so what passes between them stays in *registers* that fit the L1 cache.

mod kernels;
#[cfg(test)]
mod tests;

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;

use rulite_tensor::{Error, Result};
use smallvec::SmallVec;

use self::kernels::Rows;
use crate::elementwise::FloatBinary;
use crate::isa::dispatch;
use crate::simd::Simd;
use crate::{Activation, Cpu, Isa};

/// The floats in all registers together.
const REGISTER_FILE: usize = 2560;

/// Totals are added up in at most this many parts, whatever the threads, so that their rounding is always the same.
const MOST_PARTS: usize = 8;

/// A function of one or two floats.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Function {
    /// Of the first source.
    Unary(Activation),
    /// Of both, and then limited to a least and a greatest value.
    Binary(FloatBinary, [f32; 2]),
}

/// What a stage reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// The operand of this index.
    Operand(usize),
    /// The result of the earlier stage of this index.
    Stage(usize),
}

/// One step of [`Stages`].
#[derive(Clone, Copy, Debug)]
pub struct Stage {
    /// What it computes.
    pub function: Function,
    /// From what. A function of one float names it twice.
    pub sources: [Source; 2],
    /// Whether its result is the next of the outputs.
    pub is_output: bool,
}

/// How a slice's elements line up with the dimensions.
#[derive(Clone, Debug, Default)]
pub struct Walk {
    /// The element for the first place.
    pub start: usize,
    /// The elements from one place to the next along each dimension. The last is 0 or 1.
    pub strides: SmallVec<[usize; 4]>,
}

/// Sums of a value over the dimensions along which `walk` stands still. They are the last output.
#[derive(Clone, Debug)]
pub struct Totals {
    /// What is added up.
    pub source: Source,
    /// Which total each place belongs to.
    pub walk: Walk,
    /// What each total is divided by.
    pub divisor: f32,
}

/// A list of stages, over operands that may repeat or lie apart.
#[derive(Debug)]
pub struct Stages {
    dims: SmallVec<[usize; 4]>,
    len: usize,
    operands: Vec<Route>,
    stages: Vec<(Stage, Place)>,
    totals: Option<(Totals, Route)>,
    outputs: usize,
    tile: usize,
}

/// Where a stage's result goes.
#[derive(Clone, Copy, Debug)]
enum Place {
    Output(usize),
    Register(usize),
}

/// The operands and outputs of one run, checked against the plan.
struct Memory<'a> {
    operands: [*const f32; Stages::MOST_OPERANDS],
    outputs: [*mut f32; Stages::MOST_STAGES],
    borrow: PhantomData<&'a mut [f32]>,
}

// SAFETY: operands are only read, and tasks write different places of the outputs.
unsafe impl Sync for Memory<'_> {}

impl Stages {
    /// The most stages in a list.
    pub const MOST_STAGES: usize = 16;
    /// The most operands.
    pub const MOST_OPERANDS: usize = 12;
    /// The most dimensions.
    pub const MOST_DIMS: usize = 8;

    /// # Errors
    /// If a source or a walk does not fit, or there are too many stages or operands, or no elements.
    pub fn new(dims: &[usize], operands: Vec<Walk>, stages: &[Stage], totals: Option<Totals>) -> Result<Self> {
        Self::planned(dims, operands, stages, totals).ok_or_else(|| Error::invalid("the stages do not fit together"))
    }

    fn planned(dims: &[usize], operands: Vec<Walk>, stages: &[Stage], totals: Option<Totals>) -> Option<Self> {
        let len = dims.iter().try_fold(1usize, |len, &dim| len.checked_mul(dim)).filter(|&len| len > 0)?;
        (stages.len() <= Self::MOST_STAGES && operands.len() <= Self::MOST_OPERANDS && dims.len() <= Self::MOST_DIMS)
            .then_some(())?;
        let mut last_reads = [0; Self::MOST_STAGES];
        let readers = stages.iter().map(|stage| stage.sources).chain(totals.as_ref().map(|it| [it.source; 2]));
        for (reader, source) in readers.enumerate().flat_map(|(reader, sources)| sources.map(|it| (reader, it))) {
            match source {
                Source::Operand(index) => (index < operands.len()).then_some(())?,
                Source::Stage(index) => *last_reads[..reader].get_mut(index)? = reader,
            }
        }

        // For each register, the stage that last reads what it holds.
        let (mut busy_until, mut outputs) = (SmallVec::<[usize; 8]>::new(), 0);
        let mut place = |(index, &stage): (usize, &Stage)| {
            if stage.is_output {
                outputs += 1;
                return (stage, Place::Output(outputs - 1));
            }
            let register = busy_until.iter().position(|&until| until <= index).unwrap_or(busy_until.len());
            busy_until.resize(busy_until.len().max(register + 1), 0);
            busy_until[register] = last_reads[index];
            (stage, Place::Register(register))
        };
        let stages = stages.iter().enumerate().map(&mut place).collect();
        let operands = operands.into_iter().map(|walk| Route::new(walk, dims)).collect::<Option<_>>()?;
        let totals = totals
            .map_or(Some(None), |totals| Route::new(totals.walk.clone(), dims).map(|route| Some((totals, route))))?;
        let tile = (REGISTER_FILE / busy_until.len().max(2)) / 16 * 16;
        Some(Self { dims: dims.into(), len, operands, stages, totals, outputs, tile })
    }

    /// The floats of scratch that [`run`](Self::run) needs.
    pub fn scratch_len(&self) -> usize {
        self.totals.as_ref().map_or(0, |(_, route)| route.reach.saturating_mul(self.parts() - 1))
    }

    fn parts(&self) -> usize {
        self.totals.as_ref().map_or(1, |(_, route)| (self.len / (64 * route.reach).max(1 << 15)).clamp(1, MOST_PARTS))
    }

    /// Computes all outputs. An operand that is `None` is the elements of the last stage's output, one for one.
    ///
    /// # Errors
    /// If a slice is missing or too short.
    pub fn run<'a>(
        &self,
        cpu: &Cpu,
        operands: &[Option<&'a [f32]>],
        outputs: &'a mut [&mut [f32]],
        scratch: &mut [f32],
    ) -> Result<()> {
        let (outputs, rest) = outputs.split_at_mut_checked(self.outputs).ok_or_else(unfit)?;
        outputs.iter().all(|output| output.len() == self.len).then_some(()).ok_or_else(unfit)?;
        let memory = self.memory(operands, outputs.iter_mut().map(|output| output.as_mut_ptr()))?;
        let Some((Totals { divisor, .. }, Route { reach: len, .. })) = &self.totals else {
            if cpu.threads() == 1 {
                // SAFETY: the memory covers all places, and nothing else uses it.
                unsafe { self.compute(cpu.isa(), &memory, 0..self.len, &mut []) };
                return Ok(());
            }
            let chunk = 16 * cpu.chunk_len(self.len.div_ceil(16), 4, 8 * self.stages.len());
            cpu.run_tasks(self.len.div_ceil(chunk), &mut [], &|task, _| {
                // SAFETY: the memory covers all places, and each task has its own.
                unsafe { self.compute(cpu.isa(), &memory, task * chunk..self.len.min((task + 1) * chunk), &mut []) };
            });
            return Ok(());
        };

        let (Some(totals), Some(others)) =
            (rest.first_mut().filter(|it| it.len() == *len), scratch.get_mut(..self.scratch_len()))
        else {
            return Err(unfit());
        };
        let chunk = self.len.div_ceil(self.parts()).next_multiple_of(16);
        let mut parts =
            SmallVec::<[_; MOST_PARTS]>::from_iter([&mut **totals].into_iter().chain(others.chunks_mut(*len)));
        cpu.for_each_chunk(&mut parts, 1, |part, sums| {
            sums[0].fill(0.0);
            // SAFETY: the memory covers all places, each task has its own, and `sums` is as long as the walk reaches.
            unsafe { self.compute(cpu.isa(), &memory, part * chunk..self.len.min((part + 1) * chunk), sums[0]) };
        });
        drop(parts);
        others.chunks(*len).for_each(|part| totals.iter_mut().zip(part).for_each(|(total, sum)| *total += sum));
        totals.iter_mut().for_each(|total| *total /= divisor);
        Ok(())
    }

    /// Computes the places of the one output from `start` on, into `piece`, on this thread. An operand that is `None` is
    /// what the piece holds.
    ///
    /// # Errors
    /// If there is not just one output, or a slice is missing or too short.
    pub fn run_on(&self, isa: Isa, operands: &[Option<&[f32]>], start: usize, piece: &mut [f32]) -> Result<()> {
        let end =
            start.checked_add(piece.len()).filter(|&end| end <= self.len && self.outputs == 1 && self.totals.is_none());
        let memory = self.memory(operands, [piece.as_mut_ptr().wrapping_sub(start)].into_iter())?;
        // SAFETY: the memory covers the operands' places, and the output's within the range.
        unsafe { self.compute(isa, &memory, start..end.ok_or_else(unfit)?, &mut []) };
        Ok(())
    }

    #[inline]
    fn memory<'a>(
        &self,
        operands: &[Option<&'a [f32]>],
        outputs: impl Iterator<Item = *mut f32>,
    ) -> Result<Memory<'a>> {
        let mut memory =
            Memory { operands: [std::ptr::null(); _], outputs: [std::ptr::null_mut(); _], borrow: PhantomData };
        memory.outputs.iter_mut().zip(outputs).for_each(|(to, from)| *to = from);
        (operands.len() == self.operands.len()).then_some(()).ok_or_else(unfit)?;
        for ((pointer, given), route) in memory.operands.iter_mut().zip(operands).zip(&self.operands) {
            *pointer = match (given, self.stages.last()) {
                (Some(given), _) if given.len() >= route.reach => given.as_ptr(),
                (None, Some(&(_, Place::Output(last)))) if route.is_one_for_one => memory.outputs[last],
                _ => return Err(unfit()),
            };
        }
        Ok(memory)
    }

    /// # Safety
    /// `places` lie within the dimensions. At each of them the operands are readable, and the outputs are writable and
    /// used by nothing else. `totals` is as long as their walk reaches.
    unsafe fn compute(&self, isa: Isa, memory: &Memory<'_>, places: Range<usize>, totals: &mut [f32]) {
        // SAFETY: the conditions are the same.
        dispatch!(isa, |simd| unsafe { self.compute_with(simd, isa, memory, places, totals) });
    }

    /// # Safety
    /// As for [`compute`](Self::compute).
    #[inline(always)]
    unsafe fn compute_with<S: Simd>(
        &self,
        simd: S,
        isa: Isa,
        memory: &Memory<'_>,
        places: Range<usize>,
        totals: &mut [f32],
    ) {
        #[repr(align(64))]
        struct Registers([MaybeUninit<f32>; REGISTER_FILE]);
        let mut registers = Registers([MaybeUninit::uninit(); _]);
        let registers = registers.0.as_mut_ptr().cast::<f32>();

        let (dims, mut place) = (&self.dims[..], places.start);
        let (last, mut index) = (dims.len() - 1, [0; Self::MOST_DIMS]);
        let mut results = [std::ptr::null_mut::<f32>(); Self::MOST_STAGES];
        while place < places.end {
            let mut rest = place;
            for (index, dim) in index.iter_mut().zip(dims).rev() {
                (*index, rest) = if rest < *dim { (rest, 0) } else { (rest % dim, rest / dim) };
            }
            let (room, width) = (self.tile.min(places.end - place), dims[last]);
            let size @ [rows, columns] = match index[last] {
                0 if last > 0 && room >= width => [(room / width).min(dims[last - 1] - index[last - 1]), width],
                column => [1, room.min(width - column)],
            };
            let index = if place == 0 { &[] } else { &index[..=last] };
            macro_rules! find {
                ($source:expr) => {
                    match $source {
                        Source::Operand(operand) => self.operands[operand].tile(memory.operands[operand], index),
                        Source::Stage(stage) => Rows { start: results[stage], pitch: columns, step: 1 },
                    }
                };
            }
            // SAFETY: the tile lies within `places` and fits a register. Each stage reads operands, or results that were
            // written before and are still there, and a result overlaps a source only place for place.
            unsafe {
                for (stage, &(Stage { function, sources: [first, second], .. }, result)) in
                    self.stages.iter().enumerate()
                {
                    let result = match result {
                        Place::Output(output) => memory.outputs[output].wrapping_add(place),
                        Place::Register(register) => registers.wrapping_add(register * self.tile),
                    };
                    match function {
                        Function::Unary(function) => kernels::unary(simd, isa, function, size, find!(first), result),
                        Function::Binary(function, bounds) => {
                            kernels::binary(simd, function, bounds, size, [find!(first), find!(second)], result);
                        }
                    }
                    results[stage] = result;
                }
                if let Some((Totals { source, .. }, walk)) = &self.totals {
                    kernels::accumulate(simd, size, find!(*source), walk.tile(totals.as_mut_ptr(), index));
                }
            }
            place += rows * columns;
        }
    }
}

/// A [`Walk`] that has been checked against the dimensions.
#[derive(Debug)]
struct Route {
    walk: Walk,
    /// The elements that its slice must have.
    reach: usize,
    /// Its last two strides.
    pitch: usize,
    step: usize,
    /// Whether it takes each element in turn, from the first on.
    is_one_for_one: bool,
}

impl Route {
    fn new(walk: Walk, dims: &[usize]) -> Option<Self> {
        let (&step, outer) =
            walk.strides.split_last().filter(|&(&step, outer)| step <= 1 && outer.len() + 1 == dims.len())?;
        let mut spans = dims.iter().zip(&walk.strides).map(|(dim, &stride)| (dim - 1).checked_mul(stride));
        let reach = spans.try_fold(walk.start.checked_add(1)?, |end, span| end.checked_add(span?))?;
        let dense = |inner, (&dim, &stride): (&usize, &usize)| (stride == inner || dim == 1).then_some(inner * dim);
        let is_one_for_one = walk.start == 0 && dims.iter().zip(&walk.strides).rev().try_fold(1, dense).is_some();
        Some(Self { reach, pitch: outer.last().copied().unwrap_or(0), step, is_one_for_one, walk })
    }

    /// The tile at this index, in the slice that starts at `origin`. An empty index is all zeros.
    #[inline(always)]
    fn tile(&self, origin: *const f32, index: &[usize]) -> Rows {
        let mut offset = self.walk.start;
        for (axis, index) in index.iter().enumerate() {
            offset += index * self.walk.strides[axis];
        }
        Rows { start: origin.wrapping_add(offset), pitch: self.pitch, step: self.step }
    }
}

#[cold]
fn unfit() -> Error {
    Error::invalid("the operands or outputs do not fit the stages")
}
