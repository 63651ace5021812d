//! Turns an image file into the pixels that an input expects.

use std::io::Cursor;

use anyhow::{Context, Result, bail, ensure};
use image::imageops::{self, FilterType};
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Rgba, RgbaImage};
use rulite::metadata::TensorMetadata;
use rulite::{DType, Port, Quantization, Shape, Tensor};

use crate::number;
use crate::terminal::{counted, listed, note};

/// The most pixels of an input that a picture is resized to: as many as the decoders accept.
const MOST_PIXELS: usize = 1 << 27;

#[derive(Clone, clap::Args)]
pub(super) struct Scaling {
    /// Subtract this from an image's values, which run from 0 to 255; one number, or one for each channel
    #[arg(long, value_name = "X,..", value_delimiter = ',', allow_negative_numbers = true)]
    mean: Vec<f32>,
    /// Then divide by this [default for both: from the model's metadata, unless the input is uint8]
    #[arg(long, value_name = "X,..", value_delimiter = ',')]
    std: Vec<f32>,
}

impl Scaling {
    pub(super) fn is_given(&self) -> bool {
        !self.mean.is_empty() || !self.std.is_empty()
    }
}

/// An upright image.
pub(super) struct Picture(pub(super) RgbaImage);

impl Picture {
    /// Decodes a file by its content.
    pub(super) fn read(file: &[u8]) -> Result<Self> {
        let unknown = "it is damaged, or of a kind that rulite does not read; convert it to PNG, JPEG, WebP or BMP";
        let format = image::guess_format(file).ok().context(unknown)?;
        ensure!(format.reading_enabled(), "it looks like {format:?}; convert it to PNG, JPEG, WebP or BMP");
        ensure!(format != ImageFormat::Jpeg || is_whole_jpeg(file), "it is cut short");
        let mut decoder = ImageReader::with_format(Cursor::new(file), format).into_decoder()?;
        image::Limits::default().reserve(decoder.total_bytes()).context("it unpacks to more than 512 MiB")?;
        let orientation = decoder.orientation()?;
        let mut image = DynamicImage::from_decoder(decoder).context("it is cut short or damaged")?;
        image.apply_orientation(orientation);
        Ok(Self(image.into_rgba8()))
    }

    pub(super) fn fit(self, port: &Port, flags: &Scaling, metadata: Option<&TensorMetadata>) -> Result<Tensor> {
        let Self(mut image) = self;
        let layout = Layout::of(port, [image.height(), image.width()].map(|side| side as usize))?;
        let Layout { height, width, channels, is_planar, .. } = layout;
        let mut steps = Vec::new();

        if channels < 4 && image.pixels().any(|pixel| pixel[3] < u8::MAX) {
            let mut white = RgbaImage::from_pixel(image.width(), image.height(), Rgba([u8::MAX; 4]));
            imageops::overlay(&mut white, &image, 0, 0);
            image = white;
            steps.push("laid on white".to_owned());
        }
        if image.dimensions() != (width as u32, height as u32) {
            steps.push(format!("resized from {}x{} to {width}x{height}", image.width(), image.height()));
            image = imageops::resize(&image, width as u32, height as u32, FilterType::Triangle);
        }
        let (pixels, colours) = match (channels, DynamicImage::from(image)) {
            (1, image) => (image.into_luma8().into_raw(), "grey"),
            (3, image) => (image.into_rgb8().into_raw(), "RGB"),
            (_, image) => (image.into_rgba8().into_raw(), "RGBA"),
        };

        let mut info = port.info().with_shape(layout.shape);
        let (mean, std, origin) = match (flags, metadata.and_then(|metadata| metadata.normalization.as_ref())) {
            (Scaling { mean, std }, _) if flags.is_given() => (&mean[..], &std[..], "as asked"),
            // MediaPipe does the same. The metadata then describes the input's scale, and only roughly.
            _ if info.dtype == DType::U8 => {
                info.quantization = Quantization::None;
                (&[][..], &[][..], "the input is uint8; --mean and --std change it")
            }
            (_, Some(stated)) => (&stated.mean[..], &stated.std[..], "from the model's metadata"),
            _ => {
                // An 8-bit input's scale nearly always maps its whole range to the pixels' range.
                info.quantization = if info.dtype.bits() == Some(8) { Quantization::None } else { info.quantization };
                let mean: &[f32] = if info.dtype == DType::I8 { &[128.0] } else { &[] };
                let is_scaled = number::is_float(info.dtype) || !info.quantization.is_none();
                (mean, if is_scaled { &[255.0][..] } else { &[] }, "a guess; --mean and --std change it")
            }
        };
        let (means, stds) = (per_channel(mean, 0.0, channels)?, per_channel(std, 1.0, channels)?);
        ensure!(stds.iter().all(|std| std.is_normal()), "cannot divide by {}; pass another --std", listed(std));
        steps.push(format!("{colours} values {} ({origin})", formula(mean, std)));
        note(format_args!("image: {}", steps.join("; ")));

        let area = height * width;
        let mut reals = (0..pixels.len()).map(|index| {
            let (pixel, channel) =
                if is_planar { (index % area, index / area) } else { (index / channels, index % channels) };
            f64::from((f32::from(pixels[pixel * channels + channel]) - means[channel]) / stds[channel])
        });
        number::from_reals(info, &mut reals)
    }
}

/// Whether an end mark follows the pixels. The decoder would silently make up the rest of half a download.
fn is_whole_jpeg(file: &[u8]) -> bool {
    // The segments before the pixels are skipped, because one may hold a thumbnail with an end mark of its own.
    let mut rest = file.get(2..).unwrap_or_default();
    while let [0xff, 0xc0..=0xcf | 0xdb..=0xfe, high, low, ..] = *rest {
        rest = rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default();
    }
    rest.windows(2).any(|mark| mark == [0xff, 0xd9])
}

fn per_channel(values: &[f32], default: f32, channels: usize) -> Result<Vec<f32>> {
    match values {
        [] => Ok(vec![default; channels]),
        [all] => Ok(vec![*all; channels]),
        _ if values.len() == channels => Ok(values.to_vec()),
        _ => bail!(
            "{} numbers do not suit {}; pass --mean and --std with one number, or one for each channel",
            values.len(),
            counted(channels, "channel")
        ),
    }
}

fn formula(mean: &[f32], std: &[f32]) -> String {
    let step = |verb, values: &[f32]| (!values.is_empty()).then(|| format!("{verb} {}", listed(values)));
    let steps = listed(step("less", mean).into_iter().chain(step("divided by", std)));
    if steps.is_empty() { "as they are".to_owned() } else { steps }
}

/// How an input holds a picture.
struct Layout {
    shape: Shape,
    height: usize,
    width: usize,
    channels: usize,
    /// Whether the channels come first, as PyTorch has them.
    is_planar: bool,
}

impl Layout {
    /// A side that the model leaves free, and stores as 1, takes the picture's `own` size.
    fn of(port: &Port, own: [usize; 2]) -> Result<Self> {
        let mut shape = port.info().shape.clone();
        let is_free = |axis| port.shape_signature().is_some_and(|dims| dims.get(axis) == Some(&None));
        // Where the channels may be, and where the sides then start.
        let readings: &[(usize, usize)] = match shape[..] {
            [1, _, _, _] => &[(1, 2), (3, 1)],
            [height, _, _] if height > 1 || (is_free(0) && !is_free(2)) => &[(0, 1), (2, 0)],
            [_, _, _] => &[(0, 1)],
            _ => &[],
        };
        // A free axis is stored as 1 for want of a size, so that is the weakest sign of channels. Ties go to the last.
        let likeliest = (readings.iter().filter(|&&(axis, _)| matches!(shape[axis], 1 | 3 | 4)))
            .max_by_key(|&&(axis, _)| (!is_free(axis), !is_free(axis) || shape[axis] > 1));
        let (first_side, channels, is_planar) = match (likeliest, &shape[..]) {
            (Some(&(axis, first_side)), _) => (first_side, shape[axis], axis < first_side),
            (None, [(2..), (2..)]) => (0, 1, false),
            _ => bail!("its shape is not that of one picture, such as [1, height, width, 3]; pass an .npy array"),
        };
        for (axis, side) in (first_side..).zip(own) {
            if shape[axis] == 1 && is_free(axis) {
                shape[axis] = side;
            }
        }
        let (height, width) = (shape[first_side], shape[first_side + 1]);
        // Resizing goes through a picture of the old width and the new height.
        let is_sane = height.min(width) > 0 && height.saturating_mul(width.max(own[1])) <= MOST_PIXELS;
        ensure!(is_sane, "cannot resize to {width}x{height}: a picture has from 1 to {MOST_PIXELS} pixels");
        Ok(Self { shape, height, width, channels, is_planar })
    }
}
