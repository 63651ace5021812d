use rulite_tensor::{DType, Tensor};

use crate::flexbuffer::tests::custom_operator;
use crate::{CpuContext, Result};

const NAME: &str = "odml.scaled_dot_product_attention";

fn noise(shape: &[usize], seed: usize) -> Tensor {
    let values = Vec::from_iter((0..shape.iter().product()).map(|at: usize| ((at * at + seed) as f64).sin() as f32));
    Tensor::from_slice(shape, &values).unwrap()
}

fn run(options: &[(&str, f32)], inputs: &[Tensor]) -> Result<Tensor> {
    let node = custom_operator(NAME, options).cpu(CpuContext::builder().threads(2).build().unwrap().cpu(2));
    Ok(inputs.iter().cloned().fold(node, |node, input| node.input(input)).output(DType::F32).run()?.remove(0))
}

/// An element of a tensor that is broadcast to four dimensions.
fn at(tensor: &Tensor, index: [usize; 4]) -> f64 {
    let axes = tensor.shape().iter().zip(&index[4 - tensor.shape().rank()..]);
    tensor.data::<f32>().unwrap()[axes.fold(0, |offset, (len, index)| offset * len + index % len)].into()
}

#[test]
fn every_form_follows_the_definition() {
    for (why, queries @ [_, rows, heads, depth], keys, mask) in [
        ("a head of keys for each head of queries", [1, 3, 4, 8], [1, 6, 4, 8], Some(&[1, 1, 3, 6][..])),
        ("grouped heads, and more queries than a block", [2, 101, 4, 5], [2, 7, 2, 5], Some(&[2, 4, 101, 7])),
        ("one head of keys, and no mask", [1, 6, 3, 4], [1, 100, 1, 4], None),
        ("decoding stacks heads, each with its own mask", [2, 1, 6, 4], [2, 9, 2, 4], Some(&[6, 1, 9])),
        ("or with one for all", [1, 1, 8, 4], [1, 9, 1, 4], Some(&[9])),
        ("keys that serve the whole batch", [3, 2, 2, 4], [1, 5, 2, 4], Some(&[3, 1, 1, 5])),
    ] {
        let inputs = Vec::from_iter([noise(&queries, 1), noise(&keys, 2), noise(&keys, 3)]);
        let inputs = Vec::from_iter(inputs.into_iter().chain(mask.map(|mask| noise(mask, 4))));
        for (scale, cap) in [(None, None), (Some(0.75), None), (Some(2.0), Some(1.5))] {
            let options = [("scale", scale), ("logit_cap", cap)].into_iter().filter_map(|(key, it)| Some((key, it?)));
            let output = run(&Vec::from_iter(options), &inputs).unwrap();
            assert_eq!(output.shape()[..], queries, "{why}");
            for (index, result) in output.data::<f32>().unwrap().chunks(depth).enumerate() {
                let (batch, row, head) = (index / heads / rows, index / heads % rows, index % heads);
                let shared =
                    |input: usize, key, column| at(&inputs[input], [batch, key, head * keys[2] / heads, column]);
                let weights = Vec::from_iter((0..keys[1]).map(|key| {
                    let dot: f64 =
                        (0..depth).map(|it| at(&inputs[0], [batch, row, head, it]) * shared(1, key, it)).sum();
                    let score = dot * scale.map_or((depth as f64).powf(-0.5), f64::from);
                    let score = cap.map(f64::from).map_or(score, |cap| cap * (score / cap).tanh());
                    (score + inputs.get(3).map_or(0.0, |mask| at(mask, [batch, head, row, key]))).exp()
                }));
                for (column, &result) in result.iter().enumerate() {
                    let sum: f64 =
                        weights.iter().enumerate().map(|(key, weight)| weight * shared(2, key, column)).sum();
                    let expected = sum / weights.iter().sum::<f64>();
                    assert!((f64::from(result) - expected).abs() < 1e-5, "{why}, {scale:?}, {cap:?}: row {index}");
                }
            }
        }
    }
}

#[test]
fn shapes_that_do_not_fit_are_refused() {
    for (keys, values, mask, complaint) in [
        ([2, 5, 2, 3], [2, 5, 2, 4], &[5][..], "depth 4 and the keys 3"),
        ([2, 5, 2, 4], [2, 6, 2, 4], &[5], "5 keys and 6 values"),
        ([2, 0, 2, 4], [2, 0, 2, 4], &[0], "0 keys"),
        ([2, 5, 3, 4], [2, 5, 2, 4], &[5], "keys have 3 heads"),
        ([2, 5, 2, 4], [2, 5, 0, 4], &[5], "values have 0 heads"),
        ([3, 5, 2, 4], [2, 5, 2, 4], &[5], "do not broadcast"),
        ([2, 5, 2, 4], [2, 5, 2, 4], &[2, 5], "the mask has shape"),
        ([2, 5, 2, 4], [2, 5, 2, 4], &[1, 1, 1, 1, 5], "4 dimensions"),
    ] {
        let inputs = [&[2, 3, 4, 4], &keys, &values, mask].map(|shape| noise(shape, 0));
        let error = run(&[], &inputs).unwrap_err().to_string();
        assert!(error.contains(complaint), "{error}");
    }
}
