//! Frames and words on a photo, in sizes that suit its own.

use ab_glyph::{Font, FontRef, ScaleFont, point};
use image::{Rgb, RgbImage, RgbaImage};

use crate::terminal::escaped;

type Colour = [u8; 3];

const INK: Colour = [0x10; 3];
const PAPER: Colour = [0xff; 3];

/// A bright colour for each class. Steps of the golden angle keep any few far apart.
pub(super) fn colour(class: usize) -> Colour {
    let hue = (class as f64 * 0.618_034 + 0.1).fract() as f32 * 6.0;
    [5.0, 3.0, 1.0].map(|offset| {
        let sector = (hue + offset) % 6.0;
        (255.0 - 200.0 * sector.min(4.0 - sector).clamp(0.0, 1.0)) as u8
    })
}

pub(super) fn blend(pixel: &mut Rgb<u8>, colour: Colour, share: f32) {
    for (old, new) in pixel.0.iter_mut().zip(colour) {
        *old = (f32::from(*old) * (1.0 - share) + f32::from(new) * share).round() as u8;
    }
}

pub(super) struct Canvas(pub(super) RgbImage);

impl Canvas {
    /// On white, as the model saw it.
    pub(super) fn new(photo: RgbaImage) -> Self {
        Self(RgbImage::from_fn(photo.width(), photo.height(), |x, y| {
            let ([red, green, blue, opacity], mut pixel) = (photo.get_pixel(x, y).0, Rgb(PAPER));
            blend(&mut pixel, [red, green, blue], f32::from(opacity) / 255.0);
            pixel
        }))
    }

    fn size(&self) -> [f32; 2] {
        [self.0.width() as f32, self.0.height() as f32]
    }

    fn line_height(&self) -> f32 {
        let [width, height] = self.size();
        (width.max(height) / 32.0).max(15.0).round()
    }

    /// Left, top, right and bottom, from shares of the picture to pixels within it.
    fn place(&self, sides: [f32; 4]) -> [f32; 4] {
        std::array::from_fn(|side| (sides[side].clamp(0.0, 1.0) * self.size()[side % 2]).round())
    }

    pub(super) fn frame(&mut self, sides: [f32; 4], colour: Colour) {
        let ([left, top, right, bottom], width) = (self.place(sides), (self.line_height() / 7.0).round());
        self.fill([left, top, right, top + width], colour, 1.0);
        self.fill([left, bottom - width, right, bottom], colour, 1.0);
        self.fill([left, top, left + width, bottom], colour, 1.0);
        self.fill([right - width, top, right, bottom], colour, 1.0);
    }

    /// Words above a frame, or in it where there is no room.
    pub(super) fn tag(&mut self, sides: [f32; 4], words: &str, colour: Colour) {
        let ([left, top, ..], line) = (self.place(sides), self.line_height());
        let width = self.write(None, words, INK) + line / 2.0;
        let (left, top) = (left.min(self.size()[0] - width).max(0.0), if top < line { top } else { top - line });
        self.fill([left, top, left + width, top + line], colour, 1.0);
        let brightness = 0.3 * f32::from(colour[0]) + 0.6 * f32::from(colour[1]) + 0.1 * f32::from(colour[2]);
        self.write(Some([left + line / 4.0, top]), words, if brightness < 128.0 { PAPER } else { INK });
    }

    /// In the top left corner, as many entries as fit.
    pub(super) fn legend(&mut self, entries: &[(Option<Colour>, String)]) {
        let line = self.line_height();
        let (entries, gap) =
            (&entries[..entries.len().min((self.size()[1] / line / 1.5) as usize)], (line / 3.0).round());
        let Some(widest) = entries.iter().map(|(_, words)| self.write(None, words, INK)).reduce(f32::max) else {
            return;
        };
        self.fill([gap, gap, 3.0 * gap + line + widest, 3.0 * gap + line * entries.len() as f32], PAPER, 0.85);
        for (row, (colour, words)) in entries.iter().enumerate() {
            let [left, top] = [2.0 * gap, 2.0 * gap + line * row as f32];
            colour
                .inspect(|&it| self.fill([left, top + gap / 2.0, left + line - gap, top + line - gap / 2.0], it, 1.0));
            self.write(Some([left + line, top]), words, INK);
        }
    }

    fn fill(&mut self, [left, top, right, bottom]: [f32; 4], colour: Colour, share: f32) {
        for y in top as u32..self.0.height().min(bottom as u32) {
            (left as u32..self.0.width().min(right as u32))
                .for_each(|x| blend(self.0.get_pixel_mut(x, y), colour, share));
        }
    }

    /// Writes a line from its top left corner, if it has one. Returns its width.
    fn write(&mut self, corner: Option<[f32; 2]>, words: &str, colour: Colour) -> f32 {
        let font = FontRef::try_from_slice(dejavu::sans::regular()).expect("the font is built in");
        let (font, mut width) = (font.as_scaled(self.line_height() * 0.94), 0.0);
        for mut glyph in escaped(words).chars().take(60).map(|character| font.scaled_glyph(character)) {
            let start = width;
            width += font.h_advance(glyph.id);
            let Some([left, top]) = corner else { continue };
            glyph.position = point(left + start, top + font.ascent());
            let Some(outline) = font.outline_glyph(glyph) else { continue };
            let origin = outline.px_bounds().min;
            outline.draw(|x, y, share| {
                let (x, y) = ((origin.x + x as f32) as u32, (origin.y + y as f32) as u32);
                self.0.get_pixel_mut_checked(x, y).into_iter().for_each(|pixel| blend(pixel, colour, share.min(1.0)));
            });
        }
        width
    }
}
