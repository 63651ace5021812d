//! The objects that a detector found, if its metadata says which output is which.

use rulite::metadata::{Content, FileKind, TensorMetadata};
use rulite::{Model, Port, TensorView};

use super::classes::{Class, likeliest};
use super::labels;
use crate::number;

/// The likeliest objects in the place of the output that holds their scores, or `None` if the model is no detector.
///
/// A detector gives boxes, a class for each box, a score for each box, and perhaps how many of those are filled in.
pub(super) fn rank(
    model: &Model,
    ports: &[Port],
    outputs: &[TensorView<'_>],
    described: &[Option<&TensorMetadata>],
    own_labels: Option<&[String]>,
    top: usize,
) -> Option<Vec<Vec<Class>>> {
    let find = |is_it: fn(&TensorMetadata) -> bool| described.iter().position(|output| output.is_some_and(is_it));
    let boxes = find(|output| output.content == Some(Content::BoundingBoxes))?;
    let classes = find(|output| output.files.iter().any(|file| file.kind == FileKind::ValueLabels))?;
    let other_of = |shape: &[usize]| {
        (0..outputs.len()).find(|&output| ![boxes, classes].contains(&output) && outputs[output].shape()[..] == *shape)
    };
    let scores = other_of(&outputs[classes].shape()[..])?;
    let values = |output: usize| number::reals(outputs[output]).map(Vec::from_iter);
    let count = other_of(&[1]).and_then(|count| values(count)?.pop()).map_or(usize::MAX, |count| count as usize);

    let labels = match own_labels {
        Some(labels) => labels.to_vec(),
        None => labels::attached(model, &ports[classes]).unwrap_or_default(),
    };
    let (boxes, classes) = (values(boxes)?, values(classes)?);
    let object = |Class { index: row, score, .. }| {
        let (index, bounds) = (*classes[..count.min(classes.len())].get(row)? as usize, *boxes.as_chunks().0.get(row)?);
        Some(Class { index, score, label: labels.get(index).cloned(), bounds: Some(bounds) })
    };
    let mut ranked = Vec::from_iter(outputs.iter().map(|_| Vec::new()));
    ranked[scores] = likeliest(outputs[scores], &[], top).into_iter().filter_map(object).collect();
    Some(ranked)
}
