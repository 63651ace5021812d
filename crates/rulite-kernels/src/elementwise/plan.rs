//! A kernel together with the shapes that it is to run on, and the sharing of its work among threads.

use rulite_cpu::Cpu;
use rulite_cpu::internal::Lines;
use rulite_tensor::{DType, Shape, TensorInfo, TensorView, TensorViewMut};

use super::broadcast::Broadcast;
use super::kernel::{Kernel, Run};
use crate::Result;
use crate::error::{ensure, invalid, unsupported};

/// For an output this small, working out how to share it would take about as long as computing it.
const UNSHARED_BYTES: usize = 2048;

/// An element-wise computation on `N` inputs, ready to run without allocating.
pub(crate) struct Plan<const N: usize> {
    kernel: Kernel<N>,
    broadcast: Broadcast<N>,
    input_bits: [usize; N],
    output_bits: usize,
    /// Whether any input has fewer elements than the output.
    repeats: bool,
    /// Present if the kernel takes such an input as it is.
    lines: Option<Lines>,
}

impl<const N: usize> Plan<N> {
    /// Elements of less than a byte cannot be broadcast; only kernels of one input take them.
    pub(super) fn new(kernel: Kernel<N>, inputs: [&TensorInfo; N], output: DType) -> Result<Self> {
        let bits = |dtype: DType| dtype.bits().ok_or_else(|| unsupported!("the element type {dtype}"));
        let mut input_bits = [0; N];
        for (input_bits, input) in input_bits.iter_mut().zip(inputs) {
            *input_bits = bits(input.dtype)?;
        }
        let broadcast = Broadcast::new(inputs.map(|input| &input.shape))?;
        let repeats = (0..N).any(|input| broadcast.repeats(input));
        let lines = broadcast.lines().filter(|_| repeats && kernel.takes_lines);
        Ok(Self { kernel, broadcast, input_bits, output_bits: bits(output)?, repeats, lines })
    }

    /// The output's shape.
    pub(crate) fn shape(&self) -> &Shape {
        self.broadcast.shape()
    }

    /// Whether the output may overwrite this input.
    pub(crate) fn allows_in_place(&self, input: usize) -> bool {
        self.kernel.in_place && self.input_bits[input] == self.output_bits && !self.broadcast.repeats(input)
    }

    /// Runs on the bytes of tensors such as it was made for. An input that is `None` is in the output.
    pub(crate) fn run(&self, cpu: &Cpu, inputs: [Option<&[u8]>; N], output: &mut [u8]) -> Result<()> {
        if output.is_empty() {
            return Ok(());
        }
        if let Some(domain) = &self.kernel.domain
            && let Some(position) = (domain.first_outside)(inputs[N - 1].unwrap_or(output))
        {
            return Err(invalid!("element {position} of input {} {}", N - 1, domain.fault));
        }
        let (isa, kernel) = (cpu.isa(), &*self.kernel.work);
        if !self.repeats && (cpu.threads() == 1 || output.len() <= UNSHARED_BYTES) {
            kernel.run(Run::new(isa, 0, inputs, output));
            return Ok(());
        }
        let chunk_len = 16 * cpu.chunk_len(self.shape().elements().div_ceil(16), 4, self.kernel.cost as usize);
        if let Some(lines) = self.lines {
            let size = self.output_bits / 8;
            cpu.for_each_chunk(output, chunk_len * size, |at, output| {
                self.broadcast.walk_lines(lines, Run::new(isa, at / size, inputs, output), size, kernel);
            });
        } else if self.repeats {
            let (blocks, size) = (self.broadcast.blocks(self.input_bits.map(|bits| bits / 8)), self.output_bits / 8);
            cpu.for_each_chunk(output, chunk_len.next_multiple_of(blocks.slice_len) * size, |at, output| {
                blocks.walk(Run::new(isa, at / size, inputs, output), size, kernel);
            });
        } else {
            // Counting in eights keeps to whole bytes.
            cpu.for_each_chunk(output, chunk_len / 8 * self.output_bits, |at, output| {
                let eights = at / self.output_bits;
                let inputs = std::array::from_fn(|input| {
                    let (bits, bytes) = (self.input_bits[input], inputs[input]?);
                    bytes[eights * bits..].chunks(chunk_len / 8 * bits).next()
                });
                kernel.run(Run::new(isa, 8 * eights, inputs, output));
            });
        }
        Ok(())
    }

    pub(super) fn run_on(&self, cpu: &Cpu, inputs: [TensorView<'_>; N], output: TensorViewMut<'_>) -> Result<()> {
        let (given, needed) = (output.shape(), self.shape());
        ensure!(given == needed, "the output has shape {given:?}, but must have {needed:?}");
        self.run(cpu, inputs.map(|input| Some(input.bytes())), output.into_bytes())
    }
}
