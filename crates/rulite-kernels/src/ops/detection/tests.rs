use proptest::prelude::*;
use rulite_tensor::{DType, Quantization, Tensor};

use super::ranking::Ranked;
use crate::flexbuffer::tests::custom_operator;
use crate::{Builtin, Options, Standalone};

fn floats(shape: &[usize], values: &[f32]) -> Tensor {
    Tensor::from_slice(shape, values).unwrap()
}

proptest! {
    #[test]
    fn ranks_order_by_score_and_then_by_the_lower_index(scores in [-2..3i8, -2..3i8], indices in [0..3usize, 0..3usize]) {
        let [a, b] = [0, 1].map(|which| Ranked::new(scores[which].into(), indices[which]));
        prop_assert_eq!(a.cmp(&b), scores[0].cmp(&scores[1]).then(indices[1].cmp(&indices[0])));
        prop_assert_eq!((a.score(), a.index()), (scores[0].into(), indices[0]));
    }
}

#[test]
fn suppression_drops_or_demotes_boxes_that_overlap_better_ones() {
    // Box 1 covers half of box 0, with its corners swapped. Box 2 lies apart.
    let boxes = floats(&[3, 4], &[0.0, 0.0, 2.0, 2.0, 2.0, 1.0, 0.0, 0.0, 5.0, 5.0, 6.0, 6.0]);
    for (why, thresholds, indices, scores) in [
        ("an overlap at the threshold drops", [0.5, 0.0, 0.0], [0, 2, 0, 0], &[0.9, 0.6][..]),
        ("one below it does not", [0.6, 0.0, 0.0], [0, 1, 2, 0], &[0.9, 0.8, 0.6]),
        ("a score at the threshold drops", [0.6, 0.6, 0.0], [0, 1, 0, 0], &[0.9, 0.8]),
        ("soft suppression reorders", [1.0, 0.0, 0.125], [0, 2, 1, 0], &[0.9, 0.6, 0.8 * (-1f32).exp()]),
    ] {
        let suppression = Standalone::new(Builtin::NonMaxSuppressionV5, Options::None).unwrap().input(boxes.clone());
        let suppression =
            suppression.input(floats(&[3], &[0.9, 0.8, 0.6])).input(Tensor::from_slice([], &[4]).unwrap());
        let suppression =
            thresholds.map(|value| floats(&[], &[value])).into_iter().fold(suppression, Standalone::input);
        let outputs = suppression.output(DType::I32).output(DType::F32).output(DType::I32).run().unwrap();

        assert_eq!(outputs[0].data(), Ok(&indices[..]), "{why}");
        assert_eq!(outputs[1].data(), Ok(&[scores, &[0.0; 4]].concat()[..4]), "{why}");
        assert_eq!(outputs[2].data(), Ok(&[scores.len() as i32][..]), "{why}");
    }
}

/// Boxes 0 and 1 coincide, and box 2 is moved off its anchor. Of 20 classes, only 0 and 19 score.
fn post_process(regular: bool, classes_per_detection: usize, quantized: bool) -> Vec<Vec<f32>> {
    let mut bytes = [[0u8; 21]; 3];
    for (row, [background, first, last]) in bytes.iter_mut().zip([[15, 12, 2], [0, 4, 10], [0, 6, 8]]) {
        (row[0], row[1], row[20]) = (background, first, last);
    }
    let scores = match quantized {
        true => Tensor::from_slice([1, 3, 21], bytes.as_flattened())
            .unwrap()
            .with_quantization(Quantization::per_tensor(1.0, 0)),
        false => floats(&[1, 3, 21], bytes.map(|row| row.map(f32::from)).as_flattened()),
    };
    let options = [
        ("num_classes", 20.0),
        ("max_detections", 3.0),
        ("max_classes_per_detection", classes_per_detection as f32),
        ("use_regular_nms", regular.into()),
        ("nms_score_threshold", 1.0),
        ("nms_iou_threshold", 0.5),
        ("y_scale", 10.0),
        ("x_scale", 10.0),
        ("h_scale", 5.0),
        ("w_scale", 5.0),
    ];
    let operator = custom_operator("TFLite_Detection_PostProcess", &options)
        .input(floats(&[1, 3, 4], [[0.0; 4], [0.0; 4], [20.0, 0.0, 0.0, 0.0]].as_flattened()))
        .input(scores)
        .constant(floats(&[3, 4], &[1.0, 1.0, 2.0, 2.0].repeat(3)));
    let outputs = (0..4).fold(operator, |operator, _| operator.output(DType::F32)).run().unwrap();
    outputs.iter().map(|output| output.data().unwrap().to_vec()).collect()
}

#[test]
fn detections_come_best_first_and_padded_with_zeros() {
    let (near, far, none) = ([0.0, 0.0, 2.0, 2.0], [4.0, 0.0, 6.0, 2.0], [0.0; 4]);
    for (why, regular, classes_per_detection, count, found) in [
        ("any class suppresses any other", false, 1, 2.0, &[(near, 0.0, 12.0), (far, 19.0, 8.0), (none, 0.0, 0.0)][..]),
        ("classes are kept apart", true, 1, 3.0, &[(near, 0.0, 12.0), (near, 19.0, 10.0), (far, 19.0, 8.0)]),
        (
            "each box names two classes",
            false,
            2,
            2.0,
            &[
                (near, 0.0, 12.0),
                (near, 19.0, 2.0),
                (far, 19.0, 8.0),
                (far, 0.0, 6.0),
                (none, 0.0, 0.0),
                (none, 0.0, 0.0),
            ],
        ),
    ] {
        let (boxes, classes, scores): (Vec<_>, Vec<_>, Vec<_>) = found.iter().copied().collect();
        let expected = [boxes.concat(), classes, scores, vec![count]];
        for quantized in [false, true] {
            assert_eq!(post_process(regular, classes_per_detection, quantized), expected, "{why}");
        }
    }
}
