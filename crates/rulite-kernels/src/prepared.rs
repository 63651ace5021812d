//! A computation from one tensor to another whose types, geometry and tables are settled.

use rulite_cpu::internal::convert_floats;
use rulite_cpu::{Cpu, InOut, Scratch};
use rulite_tensor::internal::Buffer;
use rulite_tensor::{DType, Element, Shape, TensorInfo, TensorView, TensorViewMut, f16};

use crate::Result;
use crate::error::ensure;
use crate::types::elements;

/// Takes the input's bytes, unless they are in place, and the output's.
type Run = dyn Fn(&Cpu, Option<&[u8]>, &mut [u8], Scratch<'_>) -> Result<()> + Send;

/// What a plain function makes and calls once, and an operator keeps. It is never run for an empty output.
pub(crate) struct Prepared {
    pub(crate) shape: Shape,
    pub(crate) scratch_len: usize,
    pub(crate) allows_in_place: bool,
    pub(crate) run: Box<Run>,
}

impl Prepared {
    /// A computation whose output has this shape.
    pub(crate) fn new<T: Element, U: Element>(
        shape: impl Into<Shape>,
        scratch_len: usize,
        run: impl Fn(&Cpu, &[T], &mut [U], Scratch<'_>) -> Result<()> + Send + 'static,
    ) -> Self {
        let run: Box<Run> = Box::new(move |cpu, input, output, scratch| {
            run(cpu, elements(input.unwrap_or_default()), bytemuck::cast_slice_mut(output), scratch)
        });
        Self { shape: shape.into(), scratch_len, allows_in_place: false, run }
    }

    /// A computation that may overwrite its input.
    pub(crate) fn in_place<T: Element>(shape: &Shape, run: impl Fn(&Cpu, InOut<'_, T>) + Send + 'static) -> Self {
        let run: Box<Run> = Box::new(move |cpu, input, output, _| {
            run(cpu, InOut::join(input.map(elements), bytemuck::cast_slice_mut(output)));
            Ok(())
        });
        Self { shape: shape.clone(), scratch_len: 0, allows_in_place: true, run }
    }

    /// Lets a computation in `f32` serve an input of `f16`, through copies. Any other input leaves it as it is.
    pub(crate) fn widened_for(self, input: &TensorInfo) -> Self {
        if input.dtype != DType::F16 {
            return self;
        }
        let copies = [&input.shape, &self.shape].map(|shape| Scratch::bytes_for::<f32>(shape.elements()));
        let scratch_len = copies.into_iter().fold(self.scratch_len, usize::saturating_add);
        Self::new(self.shape, scratch_len, move |cpu, input: &[f16], output: &mut [f16], mut scratch| {
            let (wide_input, wide_output) = (scratch.take::<f32>(input.len())?, scratch.take::<f32>(output.len())?);
            convert_floats(cpu.isa(), input, wide_input);
            (self.run)(cpu, Some(bytemuck::cast_slice(wide_input)), bytemuck::cast_slice_mut(wide_output), scratch)?;
            convert_floats(cpu.isa(), wide_output, output);
            Ok(())
        })
    }

    /// Runs on the tensors that it was prepared for, with scratch of its own.
    pub(crate) fn call(self, cpu: &Cpu, input: TensorView<'_>, output: TensorViewMut<'_>) -> Result<()> {
        ensure!(*output.shape() == self.shape, "the output has shape {}, but must have {}", output.shape(), self.shape);
        if self.shape.elements() == 0 {
            return Ok(());
        }
        (self.run)(cpu, Some(input.bytes()), output.into_bytes(), Scratch::new(&mut Buffer::zeroed(self.scratch_len)?))
    }
}
