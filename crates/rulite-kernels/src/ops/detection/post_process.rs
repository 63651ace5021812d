//! TFLite_Detection_PostProcess: from an SSD's box encodings and class scores to its best detections.
//!
//! Boxes are ranked first, and decoded only as suppression reaches them, which is a few dozen of thousands.

use std::collections::BinaryHeap;
use std::mem;

use rulite_tensor::{DType, Shape};

use super::boxes::{Corners, decode, overlap};
use super::ranking::Ranked;
use super::table::Table;
use crate::error::ensure;
use crate::memory::make_room;
use crate::quant::affine_of;
use crate::shapes::dims;
use crate::types::require_type;
use crate::{EvalNode, FlexBuffer, Operator, PrepareNode, Result};

pub(super) struct PostProcess {
    settings: Settings,
    /// Each of these has room for its longest use.
    candidates: Vec<Ranked>,
    survivors: Vec<(Ranked, Corners)>,
    best: Vec<Detection>,
}

#[derive(Clone, Copy)]
struct Settings {
    classes: usize,
    max_detections: usize,
    classes_per_detection: usize,
    /// How many detections each class may have, if classes are suppressed separately.
    per_class: Option<usize>,
    least_score: f32,
    most_overlap: f32,
    scales: [f32; 4],
}

#[derive(Clone, Copy)]
struct Detection {
    corners: Corners,
    class: usize,
    score: f32,
}

impl PostProcess {
    pub(super) fn new(options: FlexBuffer<'_>) -> Result<Self> {
        let per_class = options.get("detections_per_class").map_or(Ok(100), |_| options.size("detections_per_class"));
        let settings = Settings {
            classes: options.size("num_classes")?,
            max_detections: options.size("max_detections")?,
            classes_per_detection: options.size("max_classes_per_detection")?,
            per_class: options.flag("use_regular_nms")?.then_some(per_class).transpose()?,
            least_score: options.real("nms_score_threshold")?,
            most_overlap: options.real("nms_iou_threshold")?,
            scales: [
                options.real("y_scale")?,
                options.real("x_scale")?,
                options.real("h_scale")?,
                options.real("w_scale")?,
            ],
        };
        let Settings { classes, classes_per_detection, most_overlap, .. } = settings;
        ensure!(
            classes > 0 && classes_per_detection > 0,
            "num_classes and max_classes_per_detection must be at least 1"
        );
        ensure!(0.0 < most_overlap && most_overlap <= 1.0, "the nms_iou_threshold is {most_overlap}, outside (0, 1]");
        Ok(Self { settings, candidates: Vec::new(), survivors: Vec::new(), best: Vec::new() })
    }

    /// Leaves in `survivors`, best first, up to `limit` of the `candidates` that overlap no better survivor.
    fn suppress(&mut self, limit: usize, encodings: &Table<'_>, anchors: &Table<'_>) {
        let mut queue = BinaryHeap::from(mem::take(&mut self.candidates));
        self.survivors.clear();
        while self.survivors.len() < limit
            && let Some(best) = queue.pop()
        {
            let corners =
                decode(encodings.first_four(best.index()), self.settings.scales, anchors.first_four(best.index()));
            if !self.survivors.iter().any(|&(_, better)| overlap(better, corners) > self.settings.most_overlap) {
                self.survivors.push((best, corners));
            }
        }
        self.candidates = queue.into_vec();
    }

    fn nominate(&mut self, scores: impl Iterator<Item = f32>, least: f32) {
        self.candidates.clear();
        let passing = scores.enumerate().filter(|&(_, score)| score >= least);
        self.candidates.extend(passing.map(|(index, score)| Ranked::new(score, index)));
    }

    /// Suppresses boxes by their highest score, then reports each survivor's best classes.
    fn across_classes(
        &mut self,
        [encodings, scores, anchors]: &[Table<'_>; 3],
        report: &mut dyn FnMut(usize, Detection),
    ) -> usize {
        let Settings { classes, classes_per_detection, .. } = self.settings;
        let background = scores.columns - classes;
        self.nominate((0..scores.rows).map(|row| scores.highest(row, background)), self.settings.least_score);
        self.suppress(self.settings.max_detections, encodings, anchors);

        for (rank, &(survivor, corners)) in self.survivors.iter().enumerate() {
            self.candidates.clear();
            self.candidates
                .extend((0..classes).map(|class| Ranked::new(scores.at(survivor.index(), background + class), class)));
            let mut queue = BinaryHeap::from(mem::take(&mut self.candidates));
            for (place, best) in (0..classes_per_detection).zip(std::iter::from_fn(|| queue.pop())) {
                report(
                    rank * classes_per_detection + place,
                    Detection { corners, class: best.index(), score: best.score() },
                );
            }
            self.candidates = queue.into_vec();
        }
        self.survivors.len()
    }

    /// Suppresses boxes within each class, and reports the best of all classes.
    fn by_class(
        &mut self,
        limit: usize,
        [encodings, scores, anchors]: &[Table<'_>; 3],
        report: &mut dyn FnMut(usize, Detection),
    ) -> usize {
        let Settings { classes, max_detections, least_score, .. } = self.settings;
        let background = scores.columns - classes;
        self.best.clear();
        for class in 0..classes {
            // A box that cannot displace the worst of a full list could suppress only boxes that cannot either.
            let worst = self.best.last().filter(|_| self.best.len() == max_detections);
            let least = worst.map_or(least_score, |worst| worst.score);
            self.nominate((0..scores.rows).map(|row| scores.at(row, background + class)), least);
            self.suppress(limit.min(max_detections), encodings, anchors);

            for &(survivor, corners) in &self.survivors {
                let place = self.best.partition_point(|better| better.score >= survivor.score());
                if place < max_detections {
                    self.best.truncate(max_detections - 1);
                    self.best.insert(place, Detection { corners, class, score: survivor.score() });
                }
            }
        }
        self.best.iter().enumerate().for_each(|(place, &detection)| report(place, detection));
        self.best.len()
    }
}

impl Operator for PostProcess {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        node.expect(3..=3, 4)?;
        let Settings { classes, max_detections, classes_per_detection, per_class, .. } = self.settings;
        let (encodings, scores, anchors) = (node.input(0)?, node.input(1)?, node.input(2)?);
        for (role, info) in
            [("tensor of box encodings", encodings), ("tensor of scores", scores), ("tensor of anchors", anchors)]
        {
            require_type(role, info.dtype, &[DType::F32, DType::U8])?;
            if info.dtype == DType::U8 {
                affine_of(role, info)?;
            }
        }
        let [batch, boxes, code_size] = dims("tensor of box encodings", &encodings.shape)?;
        ensure!(
            batch == 1 && code_size >= 4,
            "the box encodings have shape {}, but must have [1, boxes, 4 or more]",
            encodings.shape
        );
        ensure!(
            *scores.shape == [1, boxes, classes] || *scores.shape == [1, boxes, classes + 1],
            "the scores have shape {}, but must have [1, {boxes}, {classes}], or one more class for the background",
            scores.shape
        );
        let [anchor_count, anchor_size] = dims("tensor of anchors", &anchors.shape)?;
        ensure!(
            anchor_count >= boxes && anchor_size == 4,
            "the anchors have shape {}, but must have [{boxes}, 4]",
            anchors.shape
        );

        let places = max_detections.saturating_mul(classes_per_detection);
        let shapes: [Shape; 4] = [[1, places, 4].into(), [1, places].into(), [1, places].into(), [1].into()];
        for (index, shape) in shapes.into_iter().enumerate() {
            require_type("output", node.output(index)?.dtype, &[DType::F32])?;
            node.set_output_shape(index, shape)?;
        }
        make_room(&mut self.candidates, if boxes == 0 { 0 } else { boxes.max(classes) })?;
        make_room(&mut self.survivors, max_detections.min(boxes))?;
        make_room(&mut self.best, per_class.map_or(0, |_| max_detections.min(boxes * classes)))
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let inputs = [Table::of(node.input(0)?)?, Table::of(node.input(1)?)?, Table::of(node.input(2)?)?];
        let mut output = |index| -> Result<_> {
            let values = node.output(index)?.into_data::<f32>()?;
            values.fill(0.0);
            Ok(values)
        };
        let (boxes, classes, scores, count) = (output(0)?.as_chunks_mut().0, output(1)?, output(2)?, output(3)?);
        let report = &mut |place: usize, found: Detection| {
            (boxes[place], classes[place], scores[place]) = (found.corners, found.class as f32, found.score);
        };
        count[0] = match self.settings.per_class {
            _ if inputs[0].rows == 0 => 0,
            Some(limit) => self.by_class(limit, &inputs, report),
            None => self.across_classes(&inputs, report),
        } as f32;
        Ok(())
    }
}
