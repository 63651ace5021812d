//! A segmenter's classes, in colours over the photo.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use image::RgbImage;

use super::canvas::{Canvas, blend, colour};
use super::grid::Grid;
use crate::commands::run::classes::is_background;
use crate::terminal::counted;

pub(super) fn draw(mut canvas: Canvas, grid: &Grid, labels: &[String], threshold: f32) -> Result<RgbImage> {
    let is_one_score = grid.channels == 1 && !grid.holds_classes;
    let classes = if is_one_score { 2 } else { grid.channels };
    // Labels may leave out the background, which is class 0.
    let unlabelled = usize::from(!grid.holds_classes && labels.len() + 1 == classes);
    ensure!(
        labels.is_empty() || grid.holds_classes || labels.len() + unlabelled == classes,
        "there are {}, but the mask has {classes} classes; give one label a line",
        counted(labels.len(), "label")
    );
    let has_background = unlabelled == 1 || labels.first().is_none_or(|first| is_background(first));
    // Scores outside that range have yet to go through a sigmoid.
    let [least, most] = grid.range();
    let threshold = if least < -0.01 || most > 1.01 { (threshold / (1.0 - threshold)).ln() } else { threshold };

    let winners = winners(grid);
    let (width, height) = canvas.0.dimensions();
    let mut areas = BTreeMap::<usize, u64>::new();
    for (x, y, pixel) in canvas.0.enumerate_pixels_mut() {
        let ([left, right], across) = between(x, width, grid.width);
        let ([top, bottom], down) = between(y, height, grid.height);
        let score = |channel| {
            let row = |y| grid.at(left, y, channel) * (1.0 - across) + grid.at(right, y, channel) * across;
            row(top) * (1.0 - down) + row(bottom) * down
        };
        let class = if grid.holds_classes {
            grid.at(if across < 0.5 { left } else { right }, if down < 0.5 { top } else { bottom }, 0) as usize
        } else if is_one_score {
            usize::from(score(0) >= threshold)
        } else {
            // Interpolating the scores of the neighbours' classes gives smooth edges.
            let near =
                [(left, top), (right, top), (left, bottom), (right, bottom)].map(|(x, y)| winners[y * grid.width + x]);
            near.into_iter()
                .reduce(|best, it| if it != best && score(it) > score(best) { it } else { best })
                .unwrap_or(0)
        };
        if class > 0 || !has_background {
            *areas.entry(class).or_default() += 1;
            blend(pixel, colour(class), 0.55);
        }
    }

    let mut areas = Vec::from_iter(areas);
    areas.sort_by_key(|&(_, area)| std::cmp::Reverse(area));
    let entry = |&(class, area): &(usize, u64)| {
        let share = 100.0 * area as f64 / (f64::from(width) * f64::from(height));
        let label = class.checked_sub(unlabelled).and_then(|at| labels.get(at));
        let unnamed = || if is_one_score { "foreground".to_owned() } else { format!("class {class}") };
        (Some(colour(class)), format!("{}: {share:.1}% of the area", label.cloned().unwrap_or_else(unnamed)))
    };
    let entries =
        if areas.is_empty() { vec![(None, "background only".to_owned())] } else { areas.iter().map(entry).collect() };
    canvas.legend(&entries);
    Ok(canvas.0)
}

/// The channel with the highest score, for each cell.
fn winners(grid: &Grid) -> Vec<usize> {
    let winner = |cell: usize| {
        let score = |channel| grid.at(cell % grid.width, cell / grid.width, channel);
        (1..grid.channels).fold(0, |best, channel| if score(channel) > score(best) { channel } else { best })
    };
    (0..grid.width * grid.height).map(winner).collect()
}

/// The two of so many cells between whose centres a pixel's lies, and how far it is from the first.
fn between(pixel: u32, pixels: u32, cells: usize) -> ([usize; 2], f32) {
    let place = ((pixel as f32 + 0.5) * cells as f32 / pixels as f32 - 0.5).max(0.0);
    ([place as usize, place as usize + 1].map(|cell| cell.min(cells - 1)), place.fract())
}
