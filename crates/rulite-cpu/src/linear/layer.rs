//! One convolution or matrix product: its kernel, its memory, and the computation of one band.

use std::ops::Range;
use std::slice;

use rulite_tensor::internal::ALIGNMENT;
use rulite_tensor::{DType, Error, Result};

use super::band::Band;
use super::byte_winograd::{self, ByteWinograd};
use super::clipped::Clipped;
use super::depthwise::Depthwise;
use super::few_rows::FewRows;
use super::filter::Filter;
use super::gemm::{Gemm, MANY_ROWS, ROW_GRANULE};
use super::geometry::Geometry;
use super::geometry::MOST_BAND_BYTES;
use super::in_place::{InPlace, PART_CHANNELS};
use super::operands::{Finish, FloatStage, IntegerStage, Operands, Residual, Stage};
use super::pack::Packing;
use super::requantize::Requantizer;
use super::sink::{AnySink, Destination, FloatSink, IntegerSink};
use super::thin::Thin;
use super::winograd::{self, Survey, Winograd};
use crate::caches::Caches;
use crate::isa::lanes;
use crate::{Isa, Scratch};

/// A convolution or matrix product of one size, planned for one instruction set.
#[derive(Clone, Debug)]
pub struct Layer {
    pub(super) isa: Isa,
    pub(super) geometry: Geometry,
    filter: Filter,
    filter_bytes: usize,
    kernel: Kernel,
    /// Present if the packed weights are followed by what Winograd's method must know of them.
    survey: Option<Survey>,
    /// The most rows in a band.
    pub(super) band_rows: usize,
    /// The bytes that a run reads as its weights.
    pub(super) weight_bytes: usize,
    /// The scratch that one thread needs.
    pub(super) band_scratch_bytes: usize,
    /// The start of that which is the kernel's.
    kernel_scratch_bytes: usize,
    /// The elements of the whole input and the whole output.
    pub(super) elements: [usize; 2],
    pixels: usize,
    parts: usize,
    cycles: usize,
}

/// How a layer packs its weights: layers for which this is equal pack a filter to the same bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PackedLayout(Layout);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Layout {
    Panels(Packing, Option<Survey>),
    Depthwise(Depthwise),
    Thin(Thin),
}

#[derive(Clone, Debug)]
enum Kernel {
    Gemm(Gemm),
    Clipped(Clipped),
    Depthwise(Depthwise),
    FewRows(FewRows),
    InPlace(InPlace),
    Thin(Thin),
    Winograd(Winograd),
    ByteWinograd(ByteWinograd),
}

impl Layer {
    /// A layer that packs its weights.
    pub fn new(isa: Isa, geometry: Geometry, filter: Filter) -> Result<Self> {
        let geometry = geometry.upright();
        geometry.check()?;
        let is_supported = match filter.dtype {
            DType::F32 | DType::F16 => filter.zero_point == 0,
            DType::U8 => (0..=255).contains(&filter.zero_point),
            DType::I8 | DType::I4 | DType::I2 => (-128..=127).contains(&filter.zero_point),
            _ => false,
        };
        let filter_bytes = filter.bytes_for(geometry.output_channels, geometry.depth()).filter(|_| is_supported);
        let filter_bytes =
            filter_bytes.ok_or_else(|| Error::invalid(format!("a layer cannot read the weights {filter:?}")))?;
        let isa = if filter.is_float() { isa } else { isa.for_bytes() };
        let across = if filter.is_float() { isa.for_width(geometry.output_channels) } else { isa };
        let kernel = match Thin::new(isa, &geometry, filter) {
            Some(thin) => Kernel::Thin(thin),
            None if geometry.is_depthwise() => Kernel::Depthwise(Depthwise::new(across, &geometry, filter)),
            None => {
                let packing = Gemm::packing(across, &geometry, filter);
                let special = FewRows::new(&geometry, packing).map(Kernel::FewRows);
                let special = special.or_else(|| ByteWinograd::new(&geometry, packing).map(Kernel::ByteWinograd));
                special.unwrap_or_else(|| {
                    let gemm = Gemm::new(&geometry, packing);
                    Clipped::new(&geometry, &gemm).map_or(Kernel::Gemm(gemm), Kernel::Clipped)
                })
            }
        };
        Ok(Self {
            isa,
            geometry,
            filter,
            filter_bytes,
            kernel,
            survey: None,
            band_rows: 0,
            weight_bytes: 0,
            band_scratch_bytes: 0,
            kernel_scratch_bytes: 0,
            elements: [geometry.inputs(), geometry.outputs()],
            pixels: geometry.pixels(),
            parts: 0,
            cycles: 0,
        }
        .sized())
    }

    /// The same layer, reading its weights where they are, if it can. That is faster only for a few rows.
    pub fn unpacked(&self) -> Option<Self> {
        let kernel = Kernel::InPlace(InPlace::new(self.isa, &self.geometry, self.filter)?);
        Some(Self { kernel, survey: None, ..*self }.sized())
    }

    /// The same layer by Winograd's method, where that is faster. It rounds a few times more.
    #[must_use]
    pub fn with_fewer_products(mut self) -> Self {
        if let Kernel::Gemm(gemm) = &self.kernel {
            self.survey = Survey::new(self.isa, &self.geometry, self.filter);
            if let Some(winograd) = self.survey.and_then(|survey| Winograd::new(&self.geometry, gemm, survey)) {
                self.kernel = Kernel::Winograd(winograd);
            }
        }
        self.sized()
    }

    /// Works out all that follows from the kernel, so that no run has to.
    fn sized(self) -> Self {
        let (band_rows, weight_bytes) = (self.choose_band_rows(), self.packed_bytes().unwrap_or(self.filter_bytes));
        let sums = if self.filter.is_float() { 0 } else { self.band_outputs(band_rows) };
        let kernel_scratch_bytes = Scratch::bytes_for::<u8>(self.kernel_scratch_for(band_rows));
        let band_scratch_bytes = kernel_scratch_bytes.saturating_add(Scratch::bytes_for::<i32>(sums));
        let parts = match &self.kernel {
            Kernel::InPlace(_) => self.geometry.output_channels.div_ceil(PART_CHANNELS),
            _ => self.panels().map_or(1, Packing::panels),
        };
        let per_cycle = lanes(self.isa) * if self.filter.is_float() || self.geometry.is_depthwise() { 1 } else { 3 };
        let cycles = (self.geometry.multiply_adds() / per_cycle)
            .saturating_add(self.geometry.outputs() / 4)
            .saturating_add(weight_bytes / 8);
        Self { band_rows, weight_bytes, band_scratch_bytes, kernel_scratch_bytes, parts, cycles, ..self }
    }

    fn choose_band_rows(&self) -> usize {
        let Geometry { rows, columns, input_channels, output_channels, .. } = self.geometry;
        let element = if self.filter.is_float() { 4 } else { 2 };
        let input_row = (self.geometry.padded_width() * input_channels).saturating_mul(rows.stride).max(1);
        let row_bytes =
            input_row.saturating_add(columns.output.saturating_mul(output_channels)).saturating_mul(element);
        let fewest = match &self.kernel {
            Kernel::Winograd(winograd) => return winograd.band_rows().min(rows.output),
            Kernel::ByteWinograd(winograd) => return winograd.band_rows().min(rows.output),
            Kernel::Gemm(gemm) | Kernel::Clipped(Clipped { direct: gemm, .. }) if !gemm.is_resident => {
                MANY_ROWS.div_ceil(columns.output.max(1))
            }
            _ => 1,
        };
        // A band's input and output stay in L2 beside the weights.
        let band_bytes = Caches::detect().l2_share(6, 192 << 10);
        // Bands overlap by a window's height, which should be a small part of each.
        let wanted = (band_bytes / row_bytes).max(fewest).max(4 * (rows.extent() - 1) / rows.stride);
        wanted
            .next_multiple_of(self.row_granule())
            .min((MOST_BAND_BYTES / 4 / input_row).max(1))
            .min(rows.output.max(1))
    }

    /// Bands of a multiple of this many rows fill their tiles, where that matters.
    pub(super) fn row_granule(&self) -> usize {
        match self.kernel {
            Kernel::Gemm(_) | Kernel::Clipped(_) if self.geometry.columns.output == 1 => ROW_GRANULE,
            Kernel::Winograd(_) => winograd::SIDE,
            Kernel::ByteWinograd(_) => byte_winograd::SIDE,
            _ => 1,
        }
    }

    /// Whether bands of any height are about as efficient, as a chain needs.
    pub(super) fn takes_any_band(&self) -> bool {
        !matches!(self.kernel, Kernel::Winograd(_) | Kernel::ByteWinograd(_))
    }

    /// The rows of one image's input that these rows of output read.
    pub(super) fn input_of<'a>(&self, image: &'a [u8], rows: Range<usize>) -> &'a [u8] {
        let (span, row_bytes) = (self.geometry.rows.span(rows), image.len() / self.geometry.rows.input.max(1));
        &image[span.start * row_bytes..span.end * row_bytes]
    }

    /// The layout of the weights, if they are packed in panels.
    fn panels(&self) -> Option<&Packing> {
        match &self.kernel {
            Kernel::Gemm(gemm)
            | Kernel::Clipped(Clipped { direct: gemm, .. })
            | Kernel::Winograd(Winograd { direct: gemm, .. }) => Some(&gemm.packing),
            Kernel::FewRows(FewRows { packing, .. }) | Kernel::ByteWinograd(ByteWinograd { packing, .. }) => {
                Some(packing)
            }
            Kernel::Depthwise(_) | Kernel::InPlace(_) | Kernel::Thin(_) => None,
        }
    }

    /// The sizes, perhaps restated so that there are more rows.
    pub fn geometry(&self) -> &Geometry {
        &self.geometry
    }

    /// The bytes that [`pack`](Self::pack) writes, or `None` if the layer reads its filter in place.
    pub fn packed_bytes(&self) -> Option<usize> {
        match &self.kernel {
            Kernel::Depthwise(depthwise) => Some(depthwise.packed_bytes()),
            Kernel::Thin(thin) => Some(thin.packed_bytes()),
            _ => Some(self.panels()?.bytes().saturating_add(self.survey.as_ref().map_or(0, Survey::bytes))),
        }
    }

    /// How [`pack`](Self::pack) lays a filter out, or `None` if the layer reads it in place.
    pub fn packed_layout(&self) -> Option<PackedLayout> {
        Some(PackedLayout(match &self.kernel {
            Kernel::Depthwise(depthwise) => Layout::Depthwise(*depthwise),
            Kernel::Thin(thin) => Layout::Thin(*thin),
            _ => Layout::Panels(*self.panels()?, self.survey),
        }))
    }

    /// Lays `filter` out in `packed`, which must be aligned to 64 bytes.
    pub fn pack(&self, filter: &[u8], packed: &mut [u8]) -> Result<()> {
        require_bytes("filter", filter, self.filter_bytes, self.filter.dtype.alignment())?;
        require_bytes("packed filter", packed, self.packed_bytes().unwrap_or(0), ALIGNMENT)?;
        match &self.kernel {
            Kernel::Depthwise(depthwise) => depthwise.pack(filter, packed),
            Kernel::Thin(thin) => thin.pack(filter, packed),
            _ => self.panels().into_iter().for_each(|packing| packing.pack(filter, packed)),
        }
        if let Some((survey, packing)) = self.survey.zip(self.panels()) {
            survey.write(filter, &mut packed[packing.bytes()..]);
        }
        Ok(())
    }

    /// Into how many ranges of channels the work can be cut.
    #[inline]
    pub(super) fn parts(&self) -> usize {
        self.parts
    }

    /// Roughly how long a run takes on one thread.
    #[inline]
    pub(super) fn cycles(&self) -> usize {
        self.cycles
    }

    fn band_outputs(&self, rows: usize) -> usize {
        rows.saturating_mul(self.geometry.columns.output).saturating_mul(self.geometry.output_channels)
    }

    fn kernel_scratch_for(&self, rows: usize) -> usize {
        match &self.kernel {
            Kernel::Gemm(gemm) if gemm.may_stage(&self.geometry) => gemm.window_bytes(&self.geometry, rows),
            Kernel::Gemm(_) => 0,
            Kernel::Clipped(clipped) => clipped.scratch_bytes(&self.geometry, rows),
            Kernel::Depthwise(depthwise) => depthwise.scratch_bytes(&self.geometry, rows),
            Kernel::FewRows(kernel) => kernel.scratch_bytes(rows * self.geometry.columns.output),
            Kernel::InPlace(kernel) => kernel.scratch_bytes(),
            Kernel::Thin(thin) => thin.scratch_bytes(&self.geometry, rows),
            Kernel::Winograd(winograd) => winograd.scratch_bytes(&self.geometry, rows),
            Kernel::ByteWinograd(winograd) => winograd.scratch_bytes(&self.geometry, rows),
        }
    }

    /// Checks all that [`compute`](Self::compute) takes on trust of the operands.
    #[inline]
    pub(super) fn check(&self, operands: &Operands<'_>) -> Result<()> {
        let alignment =
            if matches!(self.kernel, Kernel::InPlace(_)) { self.filter.dtype.alignment() } else { ALIGNMENT };
        require_bytes("weights", operands.weights, self.weight_bytes, alignment)?;
        let (is_float, residual, quantizations) = match operands.stage {
            Stage::Float(FloatStage { residual, .. }) => (true, residual, 1),
            Stage::Integer(IntegerStage { finish: Finish::Dequantize { then, .. }, inputs, .. }) => {
                (false, then.residual, inputs.len())
            }
            Stage::Integer(IntegerStage { inputs, .. }) => (false, Residual::None, inputs.len()),
        };
        let fits = is_float == self.filter.is_float()
            && operands.stage.fits(self.pixels, self.geometry.output_channels)
            && (quantizations == 1 || self.geometry.is_matrix())
            && !(matches!(residual, Residual::Output) && self.geometry.is_depthwise());
        if fits { Ok(()) } else { Err(unfit_stage()) }
    }

    /// Computes a band into `output`, which stands for its first pixel.
    ///
    /// # Safety
    /// The operands have passed [`check`](Self::check). The band is not empty, has at most `band_rows` rows, lies within
    /// the layer, and its input is aligned and covers its windows. `output` is aligned and reaches over the band's pixels,
    /// and nothing else touches the band's channels of them meanwhile. `scratch` is aligned to 64 bytes.
    pub(super) unsafe fn compute(&self, band: &Band<'_>, operands: &Operands<'_>, output: *mut u8, scratch: &mut [u8]) {
        let (scratch, sums) = scratch.split_at_mut(self.kernel_scratch_bytes);
        // A requantizer that tiles cannot apply takes the band's sums from scratch.
        let deferred = match operands.stage {
            Stage::Integer(IntegerStage { finish: Finish::Requantize(requantizer), .. })
                if requantizer.for_tiles().is_none() =>
            {
                Some(requantizer)
            }
            _ => None,
        };
        let geometry = &self.geometry;
        let mut destination = Destination { origin: output, stride: geometry.output_channels };
        if deferred.is_some() {
            let channels = self.channels(&band.parts);
            let sums = &mut sums[..4 * band.rows.len() * geometry.columns.output * channels.len()];
            destination =
                Destination { origin: sums.as_mut_ptr().wrapping_sub(4 * channels.start), stride: channels.len() };
        }
        let sink = match &operands.stage {
            Stage::Float(stage) => AnySink::Float(FloatSink::new(stage, destination, band.first_pixel)),
            Stage::Integer(stage) => AnySink::Integer(IntegerSink::new(stage, destination, band.first_pixel)),
        };
        // SAFETY: each kernel asks what this function does, and for a sink that was made for the band, as this one was.
        unsafe {
            match &self.kernel {
                Kernel::Gemm(kernel) => kernel.compute(geometry, band, operands, sink, scratch),
                Kernel::Clipped(kernel) => kernel.compute(geometry, band, operands, sink, scratch),
                Kernel::Depthwise(kernel) => kernel.compute(geometry, band, operands, &sink, scratch),
                Kernel::FewRows(kernel) => kernel.compute(geometry, band, operands, &sink, scratch),
                Kernel::InPlace(kernel) => kernel.compute(geometry, band, operands, sink, scratch),
                Kernel::Thin(kernel) => kernel.compute(geometry, band, operands, sink, scratch),
                Kernel::Winograd(kernel) => kernel.compute(geometry, band, operands, sink, scratch),
                Kernel::ByteWinograd(kernel) => kernel.compute(geometry, band, operands, sink, scratch),
            }
        }
        if deferred.is_some() || operands.tail.is_some() {
            // SAFETY: the band and the output are the same.
            unsafe { self.finish(band, operands, deferred.map(|requantizer| (requantizer, &*sums)), output) };
        }
    }

    /// The channels of these parts, of which there must be some.
    #[inline(never)]
    fn channels(&self, parts: &Range<usize>) -> Range<usize> {
        let all = 0..self.geometry.output_channels;
        match &self.kernel {
            _ if parts.len() == self.parts => all,
            Kernel::InPlace(kernel) => kernel.channels(parts),
            _ => self.panels().map_or(all, |packing| packing.channels(parts)),
        }
    }

    /// Does to a band's output what its tiles could not: it requantizes the `deferred` sums, and applies the tail.
    ///
    /// # Safety
    /// As for [`compute`](Self::compute).
    #[inline(never)]
    unsafe fn finish(
        &self,
        band: &Band<'_>,
        operands: &Operands<'_>,
        deferred: Option<(&Requantizer, &[u8])>,
        output: *mut u8,
    ) {
        let (all_channels, channels) = (self.geometry.output_channels, self.channels(&band.parts));
        let (pixels, element) = (band.rows.len() * self.geometry.columns.output, operands.stage.output_bytes());
        let (runs, run_len) =
            if channels.len() == all_channels { (1, pixels * all_channels) } else { (pixels, channels.len()) };
        for run in 0..runs {
            let offset = (run * all_channels + channels.start) * element;
            // SAFETY: the run is part of the band's own output.
            let bytes = unsafe { slice::from_raw_parts_mut(output.add(offset), run_len * element) };
            if let Some((requantizer, sums)) = deferred {
                let sums = bytemuck::cast_slice(&sums[4 * run * run_len..][..4 * run_len]);
                requantizer.apply(self.isa, sums, channels.start, channels.len(), bytes);
            }
            if let Some(tail) = operands.tail {
                tail(band.first_pixel * all_channels * element + offset, bytes);
            }
        }
    }
}

#[inline]
pub(super) fn require_bytes(role: &str, bytes: &[u8], len: usize, alignment: usize) -> Result<()> {
    if bytes.len() < len || (len > 0 && bytes.as_ptr().addr() & (alignment - 1) != 0) {
        return Err(unfit(role, bytes.len(), len, alignment));
    }
    Ok(())
}

#[cold]
fn unfit_stage() -> Error {
    Error::invalid("the bias, scales or residual do not fit the layer's size or type")
}

#[cold]
fn unfit(role: &str, given: usize, len: usize, alignment: usize) -> Error {
    Error::invalid(format!("the {role} needs {len} bytes aligned to {alignment}, but has {given} or is misaligned"))
}
