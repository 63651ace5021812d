//! A window is separable, so its axes are reduced one after another. Padding and holes are counted and never visited:
//! the work depends on the tensors' sizes, not on the window's.

use rulite_cpu::Scratch;
use rulite_cpu::internal::Number;
use rulite_tensor::internal::sort_indices;
use rulite_tensor::{DType, Shape};

use super::Combiner;
use crate::error::ensure;
use crate::shapes::around_axis;
use crate::types::require_type;
use crate::{PrepareNode, Result};

/// The window along one axis. Positions count elements and the holes between them, from the first element.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    taps: i64,
    stride: i64,
    tap_spacing: i64,
    element_spacing: i64,
    /// Before and after. It crops if negative.
    padding: [i64; 2],
}

impl Axis {
    /// Keeps every number to 31 bits, so that products of two do not overflow.
    pub(super) fn new(
        sizes @ [taps, stride, tap_spacing, element_spacing]: [i64; 4],
        padding: [i64; 2],
    ) -> Result<Self> {
        let most = i64::from(i32::MAX);
        ensure!(
            sizes.iter().all(|size| (1..=most).contains(size)),
            "a window's size, stride and dilations are {sizes:?}, but each must be between 1 and {most}"
        );
        ensure!(padding.iter().all(|pad| (-most..=most).contains(pad)), "the padding {padding:?} is more than {most}");
        Ok(Self { taps, stride, tap_spacing, element_spacing, padding })
    }

    fn output_len(self, len: usize) -> usize {
        let padded = ((len as i64 - 1) * self.element_spacing + 1).max(0) + self.padding[0] + self.padding[1];
        let places = (padded - 1 - (self.taps - 1) * self.tap_spacing).div_euclid(self.stride) + 1;
        places.max(0).try_into().unwrap_or(usize::MAX)
    }

    /// The elements, out of `len`, that lie under a tap of the window at this place.
    fn elements_at(self, place: usize, len: usize) -> impl Iterator<Item = usize> {
        let Self { taps, tap_spacing, element_spacing, .. } = self;
        let start = place as i64 * self.stride - self.padding[0];
        let first = (start.max(0) + element_spacing - 1) / element_spacing;
        let last = (start + (taps - 1) * tap_spacing).div_euclid(element_spacing).min(len as i64 - 1);
        let is_tapped = move |element: &i64| tap_spacing == 1 || (element * element_spacing - start) % tap_spacing == 0;
        (first..last + 1).filter(is_tapped).map(|element| element as usize)
    }
}

/// The reduction of one axis: of `len` rows of `width` elements into `places` rows, `matrices` times.
struct Pass {
    axis: Axis,
    matrices: usize,
    len: usize,
    places: usize,
    width: usize,
}

impl Pass {
    /// `filler` stands for each tap that finds no element.
    fn run<T: Number>(&self, combiner: Combiner, filler: T, input: &[T], output: &mut [T]) {
        let Self { axis, len, places, width, .. } = *self;
        for (row, totals) in output.chunks_exact_mut(width.max(1)).enumerate() {
            let (matrix, elements) = (row / places, || axis.elements_at(row % places, len));
            totals.fill(combiner.repeat(filler, axis.taps as u64 - elements().count() as u64));
            elements().for_each(|element| combiner.apply_each(totals, &input[(matrix * len + element) * width..]));
        }
    }

    fn output_len(&self) -> usize {
        self.matrices * self.places * self.width
    }
}

pub(super) struct Plan {
    combiner: Combiner,
    passes: Vec<Pass>,
}

impl Plan {
    pub(super) fn new(node: &mut PrepareNode<'_>, combiner: Combiner, axes: Vec<Axis>) -> Result<Self> {
        use DType::{Bool, F32, F64, I8, I16, I32, I64, U8};
        let (input, initial) = (node.input(0)?, node.input(1)?);
        require_type("input", input.dtype, &[F32, F64, I8, U8, I16, I32, I64, Bool])?;
        require_type("initial value", initial.dtype, &[input.dtype])?;
        require_type("output", node.output(0)?.dtype, &[input.dtype])?;
        ensure!(
            initial.shape.elements() == 1,
            "the initial value has shape {}, but must be one element",
            initial.shape
        );
        let output: Shape = axes.iter().zip(input.shape.iter()).map(|(axis, &len)| axis.output_len(len)).collect();
        node.set_output_shape(0, &output)?;

        // With the axes that shrink first, no result on the way is larger than both the input and the output.
        let mut order = Vec::from_iter(0..axes.len());
        order.retain(|&axis| {
            !matches!(axes[axis], Axis { taps: 1, stride: 1, element_spacing: 1, padding: [0, 0], .. })
        });
        sort_indices(&mut order, |axis| output[axis] > input.shape[axis]);
        let (mut shape, mut passes) = (input.shape.clone(), Vec::new());
        for axis in order {
            let (matrices, len, width) = around_axis(&shape, axis);
            shape[axis] = output[axis];
            shape.check()?;
            passes.push(Pass { axis: axes[axis], matrices, len, places: output[axis], width });
        }
        let combiner = match (input.dtype, combiner) {
            (Bool, Combiner::Sum | Combiner::Max) => Combiner::Any,
            (Bool, Combiner::Product | Combiner::Min) => Combiner::All,
            _ => combiner,
        };
        let plan = Self { combiner, passes };
        (0..2).for_each(|_| node.reserve_scratch::<u8>(plan.buffer_len().saturating_mul(input.dtype.alignment())));
        Ok(plan)
    }

    fn buffer_len(&self) -> usize {
        self.passes.iter().map(Pass::output_len).max().unwrap_or(0)
    }

    pub(super) fn run<T: Number>(
        &self,
        input: &[T],
        initial: T,
        output: &mut [T],
        mut scratch: Scratch<'_>,
    ) -> Result<()> {
        let (mut done, mut next) = (scratch.take::<T>(self.buffer_len())?, scratch.take::<T>(self.buffer_len())?);
        let mut filler = initial;
        for (index, pass) in self.passes.iter().enumerate() {
            pass.run(self.combiner, filler, if index == 0 { input } else { done }, &mut next[..pass.output_len()]);
            filler = self.combiner.repeat(filler, pass.axis.taps as u64);
            (done, next) = (next, done);
        }
        output.fill(initial);
        self.combiner.apply_each(output, if self.passes.is_empty() { input } else { done });
        Ok(())
    }
}
