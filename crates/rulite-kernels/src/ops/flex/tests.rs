use proptest::prelude::*;
use rulite_graph::Node;
use rulite_tensor::{DType, Tensor};

use super::attributes::Attributes;
use crate::{Options, Result, Standalone};

/// The options of a TensorListStack of one element, as TensorFlow's converter writes them.
const STACK_OF_ONE: &[u8] = b"\x0fTensorListStack\0\x40\x12\x0fTensorListStack\x1a\0\x1a\0\x2a\x13\n\relement_dtype\
    \x12\x02\x30\x01\x2a\x12\n\x0cnum_elements\x12\x02\x18\x01\x32\0\0\x02\x53\x43\x14\x14\x04\x28\x01";

fn ints(shape: &[usize], values: &[i32]) -> Tensor {
    Tensor::from_slice(shape, values).unwrap()
}

fn scalar(value: i32) -> Tensor {
    ints(&[], &[value])
}

fn run(name: &str, options: Options, inputs: &[&Tensor], outputs: &[DType]) -> Result<Vec<Tensor>> {
    let operator = Standalone::new(format!("FlexTensorList{name}").as_str(), options)?;
    let operator = inputs.iter().copied().cloned().fold(operator, Standalone::input);
    outputs.iter().copied().fold(operator, Standalone::output).run()
}

fn list(name: &str, inputs: &[&Tensor]) -> Result<Tensor> {
    Ok(run(name, Options::None, inputs, &[DType::Variant])?.remove(0))
}

fn read(name: &str, inputs: &[&Tensor]) -> Result<Tensor> {
    Ok(run(name, Options::None, inputs, &[DType::I32])?.remove(0))
}

#[test]
fn elements_never_set_are_zeros_shaped_like_the_others() -> Result<()> {
    let unknown = scalar(-1);
    let reserved = list("Reserve", &[&unknown, &scalar(3)])?;
    let filled = list("SetItem", &[&reserved, &scalar(1), &ints(&[2], &[7, 8])])?;

    assert_eq!(read("Stack", &[&filled, &unknown])?, ints(&[3, 2], &[0, 0, 7, 8, 0, 0]));
    assert_eq!(read("GetItem", &[&filled, &scalar(0), &unknown])?, ints(&[2], &[0, 0]));
    assert_eq!(read("Gather", &[&filled, &ints(&[2], &[1, 0]), &unknown])?, ints(&[2, 2], &[7, 8, 0, 0]));
    assert_eq!(read("ElementShape", &[&filled])?, unknown);
    Ok(())
}

#[test]
fn lists_grow_and_shrink_at_the_end() -> Result<()> {
    let shape = ints(&[1], &[-1]);
    let two = list("FromTensor", &[&ints(&[2, 1], &[1, 2]), &shape])?;
    let three = list("PushBack", &[&two, &ints(&[2], &[3, 4])])?;
    let popped = run("PopBack", Options::None, &[&three, &shape], &[DType::Variant, DType::I32])?;
    let joined = run("ConcatV2", Options::None, &[&three, &shape, &ints(&[0], &[])], &[DType::I32; 2])?;
    let regrown = list("Resize", &[&list("Resize", &[&two, &scalar(1)])?, &scalar(2)])?;
    let scattered = list("ScatterIntoExistingList", &[&two, &ints(&[1, 1], &[9]), &ints(&[1], &[3])])?;

    assert_eq!(read("Length", &[&three])?, scalar(3));
    assert_eq!(joined, [ints(&[4], &[1, 2, 3, 4]), ints(&[3], &[1, 1, 2])]);
    assert_eq!([&read("Stack", &[&popped[0], &shape])?, &popped[1]], [&ints(&[2, 1], &[1, 2]), &ints(&[2], &[3, 4])]);
    assert_eq!(read("Stack", &[&regrown, &shape])?, ints(&[2, 1], &[1, 0]));
    assert_eq!(read("Stack", &[&scattered, &shape])?, ints(&[4, 1], &[1, 2, 0, 9]));
    Ok(())
}

#[test]
fn misuse_of_a_list_is_named() -> Result<()> {
    let (shape, stack_of_one) = (ints(&[1], &[-1]), Options::Custom(STACK_OF_ONE.into()));
    let two = list("FromTensor", &[&ints(&[2, 1], &[1, 2]), &shape])?;
    let ragged = list("PushBack", &[&two, &ints(&[2], &[3, 4])])?;
    for (error, expected) in [
        (read("GetItem", &[&two, &scalar(2), &shape]).err(), "index 2 is out of range"),
        (read("Stack", &[&ragged, &shape]).err(), "both shape [1] and shape [2]"),
        (read("Stack", &[&list("Reserve", &[&shape, &scalar(1)])?, &shape]).err(), "is not known"),
        (list("Reserve", &[&shape, &scalar(i32::MAX)]).err(), "at most 1048576"),
        (run("Stack", Options::None, &[&two, &shape], &[DType::F32]).err(), "is not float32"),
        (run("Stack", stack_of_one, &[&two, &shape], &[DType::I32]).err(), "exported for 1"),
    ] {
        assert!(error.as_ref().is_some_and(|error| error.to_string().contains(expected)), "{error:?}: {expected}");
    }
    Ok(())
}

proptest! {
    #[test]
    fn a_list_holds_the_last_item_set_at_each_position_and_little_else(items: Vec<(prop::sample::Index, i32)>) {
        let (shape, mut last) = (ints(&[1], &[1]), [None; 5]);
        let set = |to: &Tensor, at: usize, item| list("SetItem", &[to, &scalar(at as i32), &ints(&[1], &[item])]);
        let mut direct = list("Reserve", &[&shape, &scalar(5)])?;
        let mut rewritten = direct.clone();
        for (at, item) in items {
            (rewritten, last[at.index(5)]) = (set(&rewritten, at.index(5), item)?, Some(item));
        }
        for (at, item) in last.iter().enumerate().filter_map(|(at, &item)| Some((at, item?))) {
            direct = set(&direct, at, item)?;
        }
        prop_assert_eq!(read("Stack", &[&rewritten, &shape])?, ints(&[5, 1], &last.map(Option::unwrap_or_default)));
        prop_assert!(rewritten.view().bytes().len() <= 2 * direct.view().bytes().len());
    }

    #[test]
    fn a_damaged_list_is_refused_or_gives_a_whole_element(at: prop::sample::Index, byte: u8) {
        let mut damaged = list("FromTensor", &[&ints(&[2, 1], &[1, 2]), &scalar(-1)])?;
        *at.get_mut(damaged.view_mut().into_bytes()) = byte;
        if let Ok(item) = read("GetItem", &[&damaged, &scalar(1), &ints(&[1], &[1])]) {
            prop_assert_eq!(item.data::<i32>()?.len(), 1);
        }
    }

    #[test]
    fn damaged_attributes_are_refused_or_invent_no_names(at in 0..STACK_OF_ONE.len(), byte: u8) {
        let mut damaged = STACK_OF_ONE.to_vec();
        damaged[at] = byte;
        let node = Node::new("FlexTensorListStack", Options::Custom(damaged.into()));
        if let Ok(attributes) = Attributes::of(&node) {
            prop_assert_eq!(attributes.integer("begin_mask"), None);
        }
    }
}
