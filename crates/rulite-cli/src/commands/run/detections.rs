//! The objects that a detector found.

use rulite::metadata::{BoxFormat, Content, FileKind, TensorMetadata};
use rulite::{EntryPoint, Model, TensorView};

use super::classes::{Class, likeliest};
use crate::number;

/// A detector gives boxes, a class for each box, a score for each box, and perhaps how many of those are filled in. These are
/// positions among its outputs.
#[derive(Clone, Copy)]
pub(super) struct Detector {
    pub(super) boxes: usize,
    pub(super) classes: usize,
    #[cfg_attr(not(feature = "images"), expect(dead_code))]
    pub(super) format: BoxFormat,
}

impl Detector {
    pub(super) fn described(described: &[Option<TensorMetadata>]) -> Option<Self> {
        let find =
            |is_it: fn(&TensorMetadata) -> bool| described.iter().position(|output| output.as_ref().is_some_and(is_it));
        let boxes = find(|output| output.content == Some(Content::BoundingBoxes))?;
        let classes = find(|output| output.files.iter().any(|file| file.kind == FileKind::ValueLabels))?;
        Some(Self { boxes, classes, format: described[boxes].as_ref()?.boxes.unwrap_or(BoxFormat::DETECTION) })
    }

    /// That of a model whose outputs are those of LiteRT's operator for detection.
    pub(super) fn by_operator(model: &Model, entry_point: &EntryPoint) -> Option<Self> {
        let nodes = &rulite::internal::lowered(model).subgraphs[entry_point.subgraph()].nodes;
        let node = nodes.iter().rfind(|node| node.op == "TFLite_Detection_PostProcess".into())?;
        let position = |output: usize| {
            entry_point.outputs().iter().position(|port| Some(&port.tensor()) == node.outputs.get(output))
        };
        Some(Self { boxes: position(0)?, classes: position(1)?, format: BoxFormat::DETECTION })
    }

    /// That of outputs which the user says are a detector's: the classes are the whole numbers.
    #[cfg(feature = "images")]
    pub(super) fn by_shapes(outputs: &[TensorView<'_>]) -> Option<Self> {
        let boxes = outputs.iter().position(|output| matches!(output.shape()[..], [1, _, 4] | [_, 4]))?;
        let each = outputs[boxes].shape().split_last()?.1;
        let is_whole = |output| {
            number::reals(output).is_some_and(|mut reals| reals.all(|real| (real - real.round()).abs() < 0.01))
        };
        let classes = outputs.iter().position(|&output| output.shape()[..] == *each && is_whole(output))?;
        Some(Self { boxes, classes, format: BoxFormat::DETECTION })
    }

    /// The position of the scores, and the likeliest objects. `None` if the outputs are not a detector's after all.
    pub(super) fn objects(
        self,
        outputs: &[TensorView<'_>],
        labels: &[String],
        top: usize,
    ) -> Option<(usize, Vec<Class>)> {
        let other_of = |shape: &[usize], taken: &[usize]| {
            (0..outputs.len()).find(|output| !taken.contains(output) && outputs[*output].shape()[..] == *shape)
        };
        let scores = other_of(&outputs[self.classes].shape()[..], &[self.boxes, self.classes])?;
        let values = |output: usize| number::reals(outputs[output]).map(Vec::from_iter);
        let count = other_of(&[1], &[self.boxes, self.classes, scores]).and_then(|count| values(count)?.pop());

        let (boxes, mut classes) = (values(self.boxes)?, values(self.classes)?);
        classes.truncate(count.map_or(usize::MAX, |count| count.round() as usize));
        let object = |Class { index: row, score, .. }| {
            let (index, bounds) = (classes.get(row)?.round() as usize, *boxes.as_chunks().0.get(row)?);
            Some(Class { index, score, label: labels.get(index).cloned(), bounds: Some(bounds) })
        };
        Some((scores, likeliest(outputs[scores], &[], top).into_iter().filter_map(object).collect()))
    }
}
