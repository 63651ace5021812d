//! Resizing the height and width of NHWC images.

mod axis;
mod nearest;

pub(crate) use axis::Axis;
use rulite_cpu::internal::{Bilinear, Blend, Tap};
use rulite_cpu::{Arithmetic, Cpu, Scratch};
use rulite_tensor::{DType, Element, Shape, TensorInfo, TensorView, TensorViewMut};

use crate::Result;
use crate::error::{ensure, unsupported};
use crate::prepared::Prepared;
use crate::shapes::dims;
use crate::types::require_type;

/// How the output's pixels are laid over the input's. By default the first pixels coincide, and the last need not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct ResizeParams {
    align_corners: bool,
    half_pixel_centers: bool,
    arithmetic: Arithmetic,
}

impl ResizeParams {
    /// Makes the last pixels coincide too.
    pub fn align_corners(self, align_corners: bool) -> Self {
        Self { align_corners, ..self }
    }

    /// Makes the images' outer edges coincide, as most image libraries do.
    pub fn half_pixel_centers(self, half_pixel_centers: bool) -> Self {
        Self { half_pixel_centers, ..self }
    }

    /// Chooses how integers are rounded.
    pub fn arithmetic(self, arithmetic: Arithmetic) -> Self {
        Self { arithmetic, ..self }
    }
}

/// Resizes to the output's height and width by blending the four nearest pixels.
///
/// The tensors are NHWC, and both `f32`, `f16`, `i8`, `u8` or `i16`. Integers keep the input's scale and zero point.
///
/// ```
/// use rulite_kernels::tensor::{DType, Tensor, TensorInfo};
/// use rulite_kernels::{Cpu, ResizeParams, resize_bilinear};
///
/// let image = Tensor::from_slice([1, 1, 2, 1], &[0u8, 200])?;
/// let mut wider = Tensor::zeroed(TensorInfo::new(DType::U8, [1, 1, 5, 1]))?;
/// resize_bilinear(&Cpu::default(), &ResizeParams::default().align_corners(true), image.view(), wider.view_mut())?;
/// assert_eq!(wider.data::<u8>()?, [0, 50, 100, 150, 200]);
/// # Ok::<(), rulite_kernels::Error>(())
/// ```
pub fn resize_bilinear(
    cpu: &Cpu,
    params: &ResizeParams,
    input: TensorView<'_>,
    output: TensorViewMut<'_>,
) -> Result<()> {
    Resize::between(*params, input.info(), output.info())?.bilinear(cpu)?.call(cpu, input, output)
}

/// Resizes to the output's height and width by copying the nearest pixel. The tensors are NHWC, and of one type.
pub fn resize_nearest(
    cpu: &Cpu,
    params: &ResizeParams,
    input: TensorView<'_>,
    output: TensorViewMut<'_>,
) -> Result<()> {
    Resize::between(*params, input.info(), output.info())?.nearest()?.call(cpu, input, output)
}

/// A resize whose shapes have been checked.
pub(crate) struct Resize<'a> {
    input: &'a TensorInfo,
    shape: Shape,
    rows: Axis,
    columns: Axis,
    params: ResizeParams,
}

impl<'a> Resize<'a> {
    pub(crate) fn new(params: ResizeParams, input: &'a TensorInfo, output: DType, size: [usize; 2]) -> Result<Self> {
        require_type("output", output, &[input.dtype])?;
        let [batches, height, width, channels] = dims("input", &input.shape)?;
        let shape = Shape::from([batches, size[0], size[1], channels]);
        shape.check()?;
        ensure!(
            input.shape.elements() > 0 || shape.elements() == 0,
            "the input has shape {}, so there is no pixel to resize to {size:?}",
            input.shape
        );
        let (rows, columns) = (Axis::new(height, size[0], params), Axis::new(width, size[1], params));
        Ok(Self { input, shape, rows, columns, params })
    }

    fn between(params: ResizeParams, input: &'a TensorInfo, output: &TensorInfo) -> Result<Self> {
        let [_, height, width, _] = dims("output", &output.shape)?;
        Self::new(params, input, output.dtype, [height, width])
    }

    /// Whether every pixel stays where it is. Both options at once shift the image.
    pub(crate) fn changes_nothing(&self) -> bool {
        self.shape == self.input.shape && !(self.params.align_corners && self.params.half_pixel_centers)
    }

    pub(crate) fn bilinear(&self, cpu: &Cpu) -> Result<Prepared> {
        let ResizeParams { align_corners, half_pixel_centers, arithmetic } = self.params;
        ensure!(!(align_corners && half_pixel_centers), "`align_corners` and `half_pixel_centers` exclude each other");
        // LiteRT places the pixels of signed integers in fixed point, which drifts by more than any rounding.
        Ok(match self.input.dtype {
            DType::F32 | DType::F16 => self.blending::<f32>(cpu, Axis::tap, blend).widened_for(self.input),
            DType::U8 if arithmetic == Arithmetic::Exact => {
                self.blending(cpu, Axis::tap, |plan, cpu, input, output, _| {
                    plan.run_in_floats(cpu, input, output);
                    Ok(())
                })
            }
            DType::U8 => self.blending::<u8>(cpu, Axis::tap, blend),
            DType::I8 => self.blending::<i8>(cpu, Axis::fixed_point_tap, blend),
            DType::I16 => self.blending::<i16>(cpu, Axis::fixed_point_tap, blend),
            other => return Err(unsupported!("bilinear resizing of {other}")),
        })
    }

    /// The taps are made in scratch for each run: it costs little, and a hostile size meets the memory limit first.
    fn blending<T: Element>(&self, cpu: &Cpu, tap: fn(Axis, usize) -> Tap, blend: Blender<T>) -> Prepared {
        let (&Self { rows, columns, .. }, channels) = (self, self.shape[3]);
        let taps_len = Scratch::bytes_for::<Tap>(rows.output + columns.output);
        let scratch_len = Bilinear::scratch_len(cpu, columns.output * channels).saturating_add(taps_len);
        Prepared::new(&self.shape, scratch_len, move |cpu, input, output, mut scratch| {
            let (row_taps, column_taps) = scratch.take_plain(rows.output + columns.output)?.split_at_mut(rows.output);
            for (axis, taps) in [(rows, &mut *row_taps), (columns, &mut *column_taps)] {
                taps.iter_mut().enumerate().for_each(|(place, slot)| *slot = tap(axis, place));
            }
            let plan = Bilinear { input: [rows.input, columns.input, channels], rows: row_taps, columns: column_taps };
            blend(&plan, cpu, input, output, scratch)
        })
    }
}

type Blender<T> = fn(&Bilinear<'_>, &Cpu, &[T], &mut [T], Scratch<'_>) -> Result<()>;

fn blend<T: Blend>(plan: &Bilinear<'_>, cpu: &Cpu, input: &[T], output: &mut [T], scratch: Scratch<'_>) -> Result<()> {
    Ok(plan.run(cpu, input, output, scratch)?)
}
