//! The TensorFlow operators that exporters most often leave in a model, as custom operators named `Flex…`.

mod attributes;
mod list;
mod list_editor;
mod list_operators;
mod partial_shape;
#[cfg(test)]
mod tests;

use rulite_graph::Node;
use rulite_graph::options::StridedSliceOptions;

use self::attributes::Attributes;
use self::list_operators as lists;
use super::Entry;
use crate::{Operator, Result};

pub(super) const OPERATORS: &[Entry] = &[
    Entry::Custom("FlexEmptyTensorList", |_| lists::operator(2, 1, lists::empty)),
    Entry::Custom("FlexStridedSlice", strided_slice),
    Entry::Custom("FlexTensorListConcatV2", |_| lists::operator(3, 2, lists::concatenate)),
    Entry::Custom("FlexTensorListElementShape", |_| lists::operator(1, 1, lists::element_shape)),
    Entry::Custom("FlexTensorListFromTensor", |_| lists::operator(2, 1, lists::from_tensor)),
    Entry::Custom("FlexTensorListGather", |_| lists::operator(3, 1, lists::gather)),
    Entry::Custom("FlexTensorListGetItem", |_| lists::operator(3, 1, lists::get_item)),
    Entry::Custom("FlexTensorListLength", |_| lists::operator(1, 1, lists::length)),
    Entry::Custom("FlexTensorListPopBack", |_| lists::operator(2, 2, lists::pop_back)),
    Entry::Custom("FlexTensorListPushBack", |_| lists::operator(2, 1, lists::push_back)),
    Entry::Custom("FlexTensorListReserve", |_| lists::operator(2, 1, lists::reserve)),
    Entry::Custom("FlexTensorListResize", |_| lists::operator(2, 1, lists::resize)),
    Entry::Custom("FlexTensorListScatterIntoExistingList", |_| lists::operator(3, 1, lists::scatter_into)),
    Entry::Custom("FlexTensorListSetItem", set_item),
    Entry::Custom("FlexTensorListStack", stack),
];

/// The operators whose first output is their first input, changed.
pub(super) const LIST_UPDATES: [&str; 5] = [
    "FlexTensorListPopBack",
    "FlexTensorListPushBack",
    "FlexTensorListResize",
    "FlexTensorListScatterIntoExistingList",
    "FlexTensorListSetItem",
];

fn set_item(node: &Node) -> Result<Box<dyn Operator>> {
    let grows = Attributes::of(node)?.integer("resize_if_index_out_of_bounds").is_some_and(|flag| flag != 0);
    lists::operator(3, 1, move |node| lists::set_item(node, grows))
}

fn stack(node: &Node) -> Result<Box<dyn Operator>> {
    let expected_len = Attributes::of(node)?.integer("num_elements").and_then(|len| len.try_into().ok());
    lists::operator(2, 1, move |node| lists::stack(node, expected_len))
}

fn strided_slice(node: &Node) -> Result<Box<dyn Operator>> {
    let attributes = Attributes::of(node)?;
    let mask = |name| attributes.integer(name).unwrap_or(0) as i32;
    super::movement::strided_slice(StridedSliceOptions {
        begin_mask: mask("begin_mask"),
        end_mask: mask("end_mask"),
        ellipsis_mask: mask("ellipsis_mask"),
        new_axis_mask: mask("new_axis_mask"),
        shrink_axis_mask: mask("shrink_axis_mask"),
        offset: false,
        ..Default::default()
    })
}
