//! Pictures of a result: boxes or a mask on the photo, or the picture that the model made.

mod canvas;
mod grid;
mod mask;

use std::io::Cursor;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use image::{DynamicImage, ImageFormat, RgbImage, RgbaImage};
use rulite::metadata::{Content, TensorMetadata};
use rulite::{DType, TensorView};

use self::canvas::{Canvas, colour};
use self::grid::Grid;
use super::Named;
use super::classes::Ranker;
use super::detections::Detector;
use crate::terminal::{counted, listed, note};
use crate::{number, output};

#[derive(clap::Args)]
#[command(next_help_heading = "Pictures")]
pub(super) struct Drawing {
    /// What the outputs mean, for an --output that is a picture [default: what the model says]
    #[arg(long, value_name = "WHAT", requires = "output")]
    draw: Option<Meaning>,
    /// The output that is the mask or the image, by name or position, if several could be
    #[arg(long, value_name = "OUTPUT", requires = "output")]
    draw_from: Option<String>,
    /// The least score of a box, or of a pixel in a mask of one class
    #[arg(long, value_name = "X", default_value_t = 0.5)]
    threshold: f32,
    /// The values of black and white in an image [default: from the model's metadata or the values]
    #[arg(long, value_name = "BLACK,WHITE", value_parser = range, allow_hyphen_values = true)]
    range: Option<[f32; 2]>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Meaning {
    Boxes,
    Mask,
    Image,
}

fn range(text: &str) -> Result<[f32; 2], &'static str> {
    let ends =
        text.split_once(',').and_then(|(black, white)| Some([black.trim().parse().ok()?, white.trim().parse().ok()?]));
    ends.filter(|[black, white]: &[f32; 2]| (white - black).is_normal())
        .ok_or("give two different numbers, such as -1,1")
}

impl Drawing {
    pub(super) fn save(
        &self,
        path: &Path,
        photo: Option<RgbaImage>,
        ranker: &Ranker<'_>,
        outputs: &[Named<'_>],
    ) -> Result<()> {
        let picture =
            self.picture(photo, ranker, outputs).with_context(|| format!("cannot draw {}", path.display()))?;
        let mut encoded = Cursor::new(Vec::new());
        DynamicImage::from(picture).write_to(&mut encoded, ImageFormat::from_path(path)?)?;
        output::replace(path, &mut |file| Ok(file.write_all(encoded.get_ref())?))
    }

    fn picture(&self, photo: Option<RgbaImage>, ranker: &Ranker<'_>, outputs: &[Named<'_>]) -> Result<RgbImage> {
        let canvas = || photo.map(Canvas::new).context("boxes and masks are drawn on a photo; pass one as the input");
        let tensors = Vec::from_iter(outputs.iter().map(|(_, output)| *output));
        if self.draw == Some(Meaning::Boxes)
            || (self.draw.is_none() && self.draw_from.is_none() && ranker.detector.is_some())
        {
            return self.boxes(canvas()?, ranker, &tensors);
        }
        let input_sides = ranker.entry_point.inputs().iter().find_map(|port| grid::sides(&port.info().shape));
        let (position, grid) = self.choose(outputs, input_sides.is_some_and(|it| it.is_planar))?;
        let (labels, described) = (ranker.labels(position), ranker.described[position].as_ref());
        let is_labelled =
            labels.is_some_and(|it| grid.holds_classes || (grid.channels - 1..=grid.channels + 1).contains(&it.len()));
        let is_as_large = input_sides.is_some_and(|it| (it.height, it.width) == (grid.height, grid.width));
        let meaning = match self.draw {
            Some(meaning) => meaning,
            None if is_labelled || grid.holds_classes => Meaning::Mask,
            None if grid.channels == 3 && described.is_some_and(|it| it.content == Some(Content::Image)) => {
                Meaning::Image
            }
            None if outputs.len() == 1 && is_as_large && !matches!(grid.channels, 1 | 3 | 4) => Meaning::Mask,
            None => bail!(
                "the model does not say what {:?} {} means; pass --draw mask if it scores classes for each pixel, --draw \
                 image if it is a picture, or --draw boxes for a detector",
                outputs[position].0,
                tensors[position].shape()
            ),
        };
        match meaning {
            Meaning::Image => self.image(&grid, tensors[position], described),
            _ => mask::draw(canvas()?, &grid, labels.unwrap_or_default(), self.threshold),
        }
    }

    /// The output that has a value for each pixel.
    fn choose(&self, outputs: &[Named<'_>], is_planar: bool) -> Result<(usize, Grid)> {
        let all = listed(outputs.iter().map(|(name, output)| format!("{name:?} {}", output.shape())));
        let is_chosen =
            |at: usize| self.draw_from.as_ref().is_none_or(|it| *it == outputs[at].0 || it.parse() == Ok(at));
        let mut grids = (0..outputs.len())
            .filter(|&at| is_chosen(at))
            .filter_map(|at| Some((at, Grid::of(outputs[at].1, is_planar)?)));
        match (grids.next(), grids.next()) {
            (Some(only), None) => Ok(only),
            (Some(_), Some(_)) => {
                bail!("several outputs have a value for each pixel; pass --draw-from with one of {all}")
            }
            _ if self.draw_from.is_some() => {
                bail!("--draw-from names no output with a value for each pixel; there are {all}")
            }
            _ => bail!(
                "no output has a value for each pixel, and the model does not say that it finds objects; its outputs are \
                 {all}; pass --draw boxes if they are boxes, classes and scores, or save them as .npz"
            ),
        }
    }

    fn boxes(&self, mut canvas: Canvas, ranker: &Ranker<'_>, outputs: &[TensorView<'_>]) -> Result<RgbImage> {
        const MOST: usize = 1000;
        let found = ranker.detector.or_else(|| Detector::by_shapes(outputs)).and_then(|detector| {
            Some((
                detector.format,
                detector.objects(outputs, ranker.labels(detector.classes).unwrap_or_default(), MOST)?.1,
            ))
        });
        let (format, mut objects) = found.context(
            "the outputs are not finished boxes [1, N, 4] with classes [1, N] and scores [1, N]; save them as .npz, and \
             decode them as the model's publisher says",
        )?;
        objects.retain(|object| object.score >= self.threshold.into());
        note(format_args!(
            "drawing {} with a score of {} or more; --threshold changes that",
            counted(objects.len(), "object"),
            self.threshold
        ));
        let input = ranker.entry_point.inputs().iter().find_map(|port| grid::sides(&port.info().shape));
        let input = input.map_or([1.0; 2], |it| [it.width as f32, it.height as f32]);
        let sides = |bounds: Option<[f64; 4]>| format.sides(bounds.unwrap_or_default().map(|it| it as f32), input);
        // The likeliest is drawn last, and all frames lie under all labels.
        objects.iter().rev().for_each(|it| canvas.frame(sides(it.bounds), colour(it.index)));
        objects
            .iter()
            .rev()
            .for_each(|it| canvas.tag(sides(it.bounds), &format!("{} {:.2}", it.name(), it.score), colour(it.index)));
        Ok(canvas.0)
    }

    fn image(&self, grid: &Grid, output: TensorView<'_>, described: Option<&TensorMetadata>) -> Result<RgbImage> {
        ensure!(
            matches!(grid.channels, 1 | 3 | 4),
            "an image has 1, 3 or 4 channels, not {}; try --draw mask",
            grid.channels
        );
        let stated = described
            .and_then(|it| it.normalization.as_ref())
            .and_then(|it| Some((*it.mean.first()?, *it.std.first()?)));
        let [least, most] = grid.range();
        let [black, white] = match (self.range, stated, output.quantization().affine()) {
            (Some(range), ..) => range,
            (_, _, Some(affine)) if matches!(output.dtype(), DType::U8 | DType::I8) => {
                let [least, most] = number::bounds(output.dtype()).unwrap_or_default();
                [least, most].map(|stored| (stored - i128::from(affine.zero_point)) as f32 * affine.scale)
            }
            _ if output.dtype() == DType::U8 => [0.0, 255.0],
            // Publishers state either the way from values to pixels, or the way back.
            (_, Some((mean, std)), _) if std.is_normal() && std.abs() < 1.0 => [mean, mean + 255.0 * std],
            (_, Some((mean, std)), _) if std.is_normal() => [-mean / std, (255.0 - mean) / std],
            _ => {
                let guess = if most > 4.0 {
                    [0.0, 255.0]
                } else if least < -0.25 {
                    [-1.0, 1.0]
                } else {
                    [0.0, 1.0]
                };
                note(format_args!(
                    "taking {} for black and {} for white (a guess; --range changes it)",
                    guess[0], guess[1]
                ));
                guess
            }
        };
        let shade = |value: f32| ((value - black) / (white - black) * 255.0).round() as u8;
        let pixel = |x: u32, y: u32| {
            [0, 1, 2].map(|channel| shade(grid.at(x as usize, y as usize, channel % grid.channels))).into()
        };
        Ok(RgbImage::from_fn(grid.width as u32, grid.height as u32, pixel))
    }
}
