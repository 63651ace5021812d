//! Decides which layers run together, band by band, so that what passes between them never leaves the L2 cache.

use std::ops::Range;

use rulite_cpu::internal::Chain;
use rulite_tensor::DType;

use super::Tensors;
use super::layers::LayerWork;
use super::merge::{Flow, remaining};
use super::steps::{Step, Work};

const FITS: &str = "what passes from the layer before it fits the cache";
const CROWDED: &str = "the weights or the rows of a longer chain would not fit the cache";
const UNSUITED: &str = "it, or the layer before it, does not run in bands of any height";

/// What the cost model knows of a layer.
struct Size {
    step: usize,
    weight_bytes: usize,
    /// Of its output: the rows of one image, the pixels in a row and the bytes in a pixel.
    output: [usize; 3],
    /// The rows of input in a window, and from one window to the next.
    window: [usize; 2],
}

impl Size {
    fn of(step: usize, layer: &LayerWork<'_>, tensors: &Tensors<'_>) -> Option<Self> {
        let (input, filter, own) = (tensors.info(layer.input), tensors.info(layer.filter), layer.own(tensors));
        let is_float =
            matches!((input.dtype, filter.dtype, own.dtype), (DType::F32, DType::F32 | DType::F16, DType::F32));
        let is_bytes = [input.dtype, own.dtype].iter().all(|dtype| matches!(dtype, DType::I8 | DType::U8));
        let element = own.dtype.size().filter(|_| (is_float || is_bytes) && tensors.is_constant(layer.filter))?;
        let (&channels, outer) = own.shape.split_last()?;
        let weight_bytes = filter.shape.elements() * element;
        let Some(window) = layer.settings.rows(&filter.shape) else {
            return Some(Self {
                step,
                weight_bytes,
                output: [outer.iter().product(), 1, channels * element],
                window: [1; 2],
            });
        };
        // Winograd's method saves more than a chain does, and needs tall bands.
        let is_winograds = is_float && window == [3, 1] && matches!(filter.shape[..], [(2..), 3, 3, (8..)]);
        (!is_winograds).then(|| Self { step, weight_bytes, output: [outer[1], outer[2], channels * element], window })
    }

    fn bytes(&self) -> usize {
        self.output.iter().product()
    }
}

pub(super) fn form<'a>(steps: Vec<Step<'a>>, tensors: &Tensors<'_>) -> Vec<Step<'a>> {
    let mut flow = Flow::new(&steps, tensors);
    // Layers that each take all of the one before's result, and nothing else does; and for each step, the run that it ends.
    let (mut runs, mut ends) = (Vec::<Vec<Size>>::new(), vec![None; steps.len()]);
    for (index, mut step) in steps.into_iter().enumerate() {
        if let Work::Layers(layers) = &step.work {
            let layer = &layers[0];
            let before = flow.private_producer(layer.input).and_then(|(before, step)| match &step.work {
                Work::Layers(layers) if !layer.reads_input_twice() => Some((before, &layers[0])),
                _ => None,
            });
            let is_image = |layer: &LayerWork<'_>| layer.settings.rows(&tensors.info(layer.filter).shape).is_some();
            let fits = |(_, before): &(_, &LayerWork<'_>)| {
                before.own(tensors).shape == layer.input_shape && is_image(before) == is_image(layer)
            };
            if let Some(size) = Size::of(index, layer, tensors) {
                let run = before.filter(fits).and_then(|(before, _)| ends[before]).unwrap_or(runs.len());
                runs.resize_with(runs.len().max(run + 1), Vec::new);
                runs[run].push(size);
                ends[index] = Some(run);
            }
            if before.is_some() {
                step.reason = UNSUITED;
            }
        }
        flow.push(step);
    }

    let mut steps = flow.steps;
    for run in &runs {
        // Cutting is quadratic in the length.
        for stretch in run.chunks(8 * Chain::MOST_LAYERS) {
            let mut pending = vec![Range { start: 0, end: stretch.len() }];
            while let Some(range) = pending.pop() {
                match weakest_link(&stretch[range.clone()]) {
                    None => join(&mut steps, &stretch[range]),
                    Some((link, reason)) => {
                        let cut = range.start + link + 1;
                        steps[stretch[cut].step].iter_mut().for_each(|step| step.reason = reason);
                        pending.extend([range.start..cut, cut..range.end]);
                    }
                }
            }
        }
    }
    remaining(steps)
}

/// After which layer these are best cut, and why, unless they are better off together.
fn weakest_link(layers: &[Size]) -> Option<(usize, &'static str)> {
    let (room, links) = (Chain::room(), &layers[..layers.len() - 1]);
    let (link, least) = links.iter().map(Size::bytes).enumerate().min_by_key(|&(_, bytes)| bytes)?;
    let most = links.iter().map(Size::bytes).max()?;
    if least <= room / 4 || links.iter().map(Size::bytes).sum::<usize>() <= room {
        return Some((link, FITS));
    }
    // Rows that spill still cost less than whole tensors, unless a narrow one offers a cheap way out.
    let spills = waiting_bytes(layers) > room && (least <= most / 5 || layers.len() > 3);
    let weights: usize = layers.iter().map(|layer| layer.weight_bytes).sum();
    (spills || weights > room || layers.len() > Chain::MOST_LAYERS).then_some((link, CROWDED))
}

/// The bytes that wait between the layers, for the lowest bands that are worth computing.
fn waiting_bytes(layers: &[Size]) -> usize {
    let mut rows = Chain::FEWEST_BAND_PIXELS.div_ceil(layers[layers.len() - 1].output[1]);
    let waiting = layers.windows(2).rev().map(|pair| {
        let ([height, width, pixel], [extent, stride]) = (pair[0].output, pair[1].window);
        rows = (rows - 1).saturating_mul(stride).saturating_add(extent).min(height);
        rows * width * pixel
    });
    waiting.fold(0, usize::saturating_add)
}

/// Gives the last of these layers' steps the work of all.
fn join(steps: &mut [Option<Step<'_>>], layers: &[Size]) {
    for pair in layers.windows(2) {
        if let (Some(Step { work: Work::Layers(mut all), sources, reason, .. }), Some(step)) =
            (steps[pair[0].step].take(), &mut steps[pair[1].step])
            && let Work::Layers(own) = &mut step.work
        {
            all.append(own);
            (*own, step.reason) = (all, reason);
            step.absorb(sources);
        }
    }
}
