//! Layers that a caller prepares once and runs many times.

use std::fmt;
use std::sync::Arc;

use rulite_cpu::Cpu;
use rulite_cpu::internal::{Subnormals, finish_packing};
use rulite_tensor::internal::Buffer;
use rulite_tensor::{Constant, Element, Shape, Tensor, TensorInfo, TensorView, TensorViewMut};

use super::{ConvParams, Extras, FullyConnectedParams, Inputs, Linear, Tensors};
use crate::Result;

/// A filter and its bias. It is cheap to clone, and [`Layer`]s on one context share its packed form.
#[derive(Clone, Debug)]
pub struct Weights {
    info: TensorInfo,
    filter: Constant,
    bias: Option<Arc<Tensor>>,
}

impl Weights {
    /// A filter without a bias.
    pub fn new(filter: Tensor) -> Self {
        let (info, filter) = filter.into_constant();
        Self { info, filter, bias: None }
    }

    /// The same filter, with one number for each output channel: `i32` for an input of bytes, and otherwise `f32`.
    #[must_use]
    pub fn with_bias(self, bias: Tensor) -> Self {
        Self { bias: Some(Arc::new(bias)), ..self }
    }
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    Convolution(ConvParams),
    Depthwise(ConvParams),
    FullyConnected(FullyConnectedParams),
}

/// A convolution or a matrix product that is ready for inputs of one shape.
///
/// It uses its [`Cpu`]'s threads, and keeps packed weights as that context's [`CachePolicy`](crate::CachePolicy) says. The
/// types and quantization that it is given choose the arithmetic:
///
/// | Input and output | Filter | Arithmetic |
/// |---|---|---|
/// | `f32` | `f32` or `f16` | Floats |
/// | `i8` or `u8`, with scales | Bytes, `i4` or `i2`, with a scale or one for each channel | Integers |
/// | `f32` | The same | Dynamic range: each run quantizes its input |
/// | `f32` | `i4`, with a scale for each block of a row | The same, for products alone |
///
/// ```
/// use rulite_kernels::tensor::{DType, Quantization, Tensor, TensorInfo};
/// use rulite_kernels::{ConvParams, CpuContext, Layer, Weights};
///
/// let cpu = CpuContext::builder().threads(2).build()?.cpu(2);
/// let scaled = |scale| Quantization::per_tensor(scale, 0);
/// let weights = Weights::new(Tensor::from_slice([1, 2, 2, 1], &[2i8; 4])?.with_quantization(scaled(0.5)));
/// let image = TensorInfo::new(DType::I8, [1, 2, 3, 1]).with_quantization(scaled(1.0));
/// let sums = TensorInfo::from(DType::I8).with_quantization(scaled(2.0));
/// let mut layer = Layer::conv_2d(&cpu, &ConvParams::default(), &weights, image, sums)?;
///
/// let mut output = vec![0i8; layer.output().shape.elements()];
/// layer.run(&[1i8, 2, 3, 4, 5, 6], &mut output)?;
/// assert_eq!(output, [6, 8]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Layer {
    cpu: Cpu,
    kind: Kind,
    weights: Weights,
    input: TensorInfo,
    output: TensorInfo,
    linear: Linear,
    scratch: Buffer,
    /// Row-major copies of an input and an output that lie otherwise.
    #[cfg(feature = "faer")]
    staged: [Buffer; 2],
}

impl Layer {
    /// Prepares a [`conv_2d`](crate::conv_2d). `output` gives the result's type and quantization; its shape is not used.
    pub fn conv_2d(
        cpu: &Cpu,
        params: &ConvParams,
        weights: &Weights,
        input: TensorInfo,
        output: impl Into<TensorInfo>,
    ) -> Result<Self> {
        Self::new(cpu, Kind::Convolution(*params), weights, input, output.into())
    }

    /// Prepares a [`depthwise_conv_2d`](crate::depthwise_conv_2d).
    pub fn depthwise_conv_2d(
        cpu: &Cpu,
        params: &ConvParams,
        weights: &Weights,
        input: TensorInfo,
        output: impl Into<TensorInfo>,
    ) -> Result<Self> {
        Self::new(cpu, Kind::Depthwise(*params), weights, input, output.into())
    }

    /// Prepares a [`fully_connected`](crate::fully_connected): the product of the input's rows and the transposed filter.
    pub fn fully_connected(
        cpu: &Cpu,
        params: &FullyConnectedParams,
        weights: &Weights,
        input: TensorInfo,
        output: impl Into<TensorInfo>,
    ) -> Result<Self> {
        Self::new(cpu, Kind::FullyConnected(*params), weights, input, output.into())
    }

    fn new(cpu: &Cpu, kind: Kind, weights: &Weights, input: TensorInfo, output: TensorInfo) -> Result<Self> {
        input.byte_len()?;
        let (filter, constant, bias) =
            (&weights.info, Some(&weights.filter), weights.bias.as_deref().map(Tensor::info));
        let tensors = Tensors { input: &input, filter, constant, bias, output: &output };
        let (problem, arithmetic) = match kind {
            Kind::Convolution(params) => (params.convolution(tensors)?, params.arithmetic),
            Kind::Depthwise(params) => (params.depthwise(tensors)?, params.arithmetic),
            Kind::FullyConnected(params) => (params.problem(tensors)?, params.arithmetic),
        };
        let (linear, output) = (Linear::new(cpu, arithmetic, &problem)?, output.with_shape(&problem.shape));
        finish_packing(cpu.context());
        Ok(Self {
            cpu: cpu.context().cpu(cpu.threads()),
            kind,
            weights: weights.clone(),
            input,
            output,
            scratch: Buffer::zeroed(linear.scratch_bytes())?,
            linear,
            #[cfg(feature = "faer")]
            staged: Default::default(),
        })
    }

    /// The same layer for an input of another shape, or for another thread. The two share their packed weights.
    pub fn with_input_shape(&self, shape: impl Into<Shape>) -> Result<Self> {
        Self::new(&self.cpu, self.kind, &self.weights, self.input.with_shape(shape), self.output.clone())
    }

    /// What [`run`](Self::run) reads.
    pub fn input(&self) -> &TensorInfo {
        &self.input
    }

    /// What [`run`](Self::run) writes.
    pub fn output(&self) -> &TensorInfo {
        &self.output
    }

    /// Computes the output. It allocates nothing, unless the cache has refused the weights. As in a model, subnormal floats
    /// count as zeros.
    pub fn run<T: Element, U: Element>(&mut self, input: &[T], output: &mut [U]) -> Result<()> {
        let (input, output) = (TensorView::new(&self.input, input)?, TensorViewMut::new(&self.output, output)?);
        run(&self.cpu, &self.linear, &self.weights, input.bytes(), output.into_bytes(), &mut self.scratch)
    }

    /// [`run`](Self::run), on matrices with a column for each channel. Unless one is dense and row-major, it is copied
    /// through memory that the first such call allocates.
    #[cfg(feature = "faer")]
    pub fn run_matrices<T: Element, U: Element>(
        &mut self,
        input: faer::MatRef<'_, T>,
        mut output: faer::MatMut<'_, U>,
    ) -> Result<()> {
        use rulite_tensor::internal::{row_major, row_major_mut};

        for (name, info, (rows, columns)) in
            [("input", &self.input, input.shape()), ("output", &self.output, output.shape())]
        {
            let fits = info.shape.last() == Some(&columns) && rows.checked_mul(columns) == Some(info.shape.elements());
            crate::error::ensure!(fits, "the {name} is {rows} by {columns}, but the layer's has shape {}", info.shape);
        }
        let [mut staged_input, mut staged_output] = std::mem::take(&mut self.staged);
        let input = match row_major(input) {
            Some(elements) => elements,
            None => {
                let staged = stage(&mut staged_input, input.shape())?;
                let elements = input.row_iter().flat_map(|row| row.iter());
                staged.iter_mut().zip(elements).for_each(|(to, from)| *to = *from);
                staged
            }
        };
        if let Some(elements) = row_major_mut(&mut output) {
            self.run(input, elements)?;
        } else {
            let staged = stage::<U>(&mut staged_output, output.shape())?;
            self.run(input, staged)?;
            output.row_iter_mut().flat_map(|row| row.iter_mut()).zip(staged).for_each(|(to, from)| *to = *from);
        }
        self.staged = [staged_input, staged_output];
        Ok(())
    }
}

/// Apart from the generic methods, so that it is compiled here and not in each caller's crate.
fn run(
    cpu: &Cpu,
    linear: &Linear,
    weights: &Weights,
    input: &[u8],
    output: &mut [u8],
    scratch: &mut [u8],
) -> Result<()> {
    let (_hold, _mode) = (cpu.hold_threads(), Subnormals::flushed());
    let inputs = Inputs::new(input, weights.filter.bytes(), weights.bias.as_deref().map(Tensor::view));
    linear.run(cpu, inputs, Extras::default(), output, scratch)
}

#[cfg(feature = "faer")]
fn stage<T: Element>(buffer: &mut Buffer, (rows, columns): (usize, usize)) -> Result<&mut [T]> {
    buffer.reuse(rows * columns * size_of::<T>())?;
    Ok(bytemuck::try_cast_slice_mut(buffer).unwrap_or_default())
}

impl fmt::Debug for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, input, output, .. } = self;
        f.debug_struct("Layer")
            .field("kind", kind)
            .field("input", input)
            .field("output", output)
            .finish_non_exhaustive()
    }
}
