use rulite_tensor::{DType, Tensor, TensorInfo};

use crate::flexbuffer::tests::options_map;
use crate::{CpuContext, Options, Result, Standalone};

const EXPERTS: usize = 3;
const ACTIVE: usize = 2;
const MODEL: usize = 7;
const HIDDEN: usize = 37;

fn noise(len: usize, seed: usize) -> Vec<f32> {
    (0..len).map(|at| ((at * at + seed) as f64).sin() as f32).collect()
}

fn list(values: &[f32]) -> Tensor {
    Tensor::from_slice([values.len()], values).unwrap()
}

/// A matrix for every expert: its tensors, and the real weights that they stand for.
fn matrix(
    weight_type: &str,
    dtype: DType,
    groups: usize,
    [channels, depth]: [usize; 2],
    seed: usize,
) -> (Vec<Tensor>, Vec<f32>) {
    let reals = noise(channels * EXPERTS * depth, seed);
    if dtype == DType::F32 {
        return (vec![list(&reals)], reals);
    }
    let (integers, scales) =
        (Vec::from_iter(reals.iter().map(|x| (x * 8.0).floor() as i8)), noise(channels * EXPERTS * groups, 9));
    let scale = |at: usize| scales[at / depth * groups + (at % depth / (depth / groups)).min(groups - 1)];
    let reals = integers.iter().enumerate().map(|(at, &weight)| f32::from(weight) * scale(at)).collect();
    let bytes: Vec<_> = match weight_type {
        "int8" => integers.iter().map(|&weight| weight as u8).collect(),
        _ => {
            integers.chunks(2).map(|pair| pair.iter().rfold(0, |byte, &weight| byte << 4 | weight as u8 & 15)).collect()
        }
    };
    let len = if dtype == DType::I4 { integers.len() } else { bytes.len() };
    (vec![Tensor::from_bytes(TensorInfo::new(dtype, [len]), &bytes).unwrap(), list(&scales)], reals)
}

fn run(texts: &[(&str, &str)], inputs: Vec<Tensor>) -> Result<Tensor> {
    let sizes =
        [("num_experts", EXPERTS), ("num_active_experts", ACTIVE), ("model_dim", MODEL), ("hidden_dim", HIDDEN)];
    let options = Options::Custom(options_map(&sizes.map(|(key, size)| (key, size as f32)), texts).into());
    let node = Standalone::new("moe", options)?.cpu(CpuContext::builder().threads(2).build().unwrap().cpu(2));
    Ok(inputs.into_iter().fold(node, Standalone::input).output(DType::F32).run()?.remove(0))
}

#[test]
fn each_token_sums_the_experts_that_it_is_routed_to() {
    for (why, weight_type, dtype, groups, activation, tokens) in [
        ("one token", "fp32", DType::F32, 0, "gelu", 1),
        ("more tokens than go through an expert together", "fp32", DType::F32, 0, "gelu_tanh", 400),
        ("a block and loose rows", "int8", DType::I8, 1, "gelu", 40),
        ("rows that start within a byte", "int4", DType::I4, 1, "gelu", 15),
        ("uneven groups, in a tensor of bytes", "int4", DType::I8, 3, "gelu_tanh", 3),
    ] {
        let [gate, up, down] = [([HIDDEN, MODEL], 1), ([HIDDEN, MODEL], 2), ([MODEL, HIDDEN], 3)]
            .map(|(shape, seed)| matrix(weight_type, dtype, groups, shape, seed));
        let (input, weights, factors) = (noise(tokens * MODEL, 4), noise(tokens * ACTIVE, 5), noise(EXPERTS, 6));
        let chosen = Vec::from_iter(noise(tokens * ACTIVE, 7).iter().map(|x| (x * 2.9).floor() as i32));
        let routing = vec![list(&input), list(&weights), Tensor::from_slice([tokens, ACTIVE], &chosen).unwrap()];
        let inputs = [routing, gate.0, up.0, down.0, vec![list(&factors)]].concat();
        let output = run(&[("weight_type", weight_type), ("activation", activation)], inputs).unwrap();

        let gelu = |x: f64| match activation {
            "gelu" => x * (1.0 + libm::erf(x / 2f64.sqrt())) / 2.0,
            _ => x * (1.0 + ((2.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x.powi(3))).tanh()) / 2.0,
        };
        let mut expected = vec![0.0; input.len()];
        for (route, index) in chosen.iter().enumerate() {
            let (expert, start) = (index.rem_euclid(EXPERTS as i32) as usize, route / ACTIVE * MODEL);
            let dot = |matrix: &[f32], channel: usize, x: &[f64]| -> f64 {
                x.iter().zip(&matrix[(channel * EXPERTS + expert) * x.len()..]).map(|(x, &w)| x * f64::from(w)).sum()
            };
            let token = Vec::from_iter(input[start..][..MODEL].iter().map(|&x| f64::from(x)));
            let hidden = Vec::from_iter((0..HIDDEN).map(|it| gelu(dot(&gate.1, it, &token)) * dot(&up.1, it, &token)));
            for (channel, sum) in expected[start..][..MODEL].iter_mut().enumerate() {
                *sum += dot(&down.1, channel, &hidden) * f64::from(weights[route] * factors[expert]);
            }
        }
        let largest = expected.iter().fold(0.0, |largest, x| x.abs().max(largest));
        assert_eq!(output.shape()[..], [input.len()], "{why}");
        for (&result, expected) in output.data::<f32>().unwrap().iter().zip(expected) {
            assert!((f64::from(result) - expected).abs() < 1e-5 * largest, "{why}: {result} is not {expected}");
        }
    }
}

#[test]
fn what_does_not_fit_is_refused() {
    let chosen = |indices: &[i32]| Tensor::from_slice([indices.len()], indices).unwrap();
    for (weight_type, slot, replacement, complaint) in [
        ("int8", 2, chosen(&[0, 3]), "routed to expert 3"),
        ("int8", 2, chosen(&[-4, 0]), "routed to expert -4"),
        ("int8", 2, chosen(&[0]), "must have 2 elements"),
        ("int8", 0, list(&[0.0; MODEL + 1]), "no whole tokens"),
        ("int8", 5, Tensor::from_slice([1], &[0i8]).unwrap(), "the up matrix has shape"),
        ("int8", 8, list(&[1.0]), "the down matrix's scales"),
        ("fp32", 2, chosen(&[0, 1]), "at most 7"),
        ("int3", 2, chosen(&[0, 1]), "\"int3\""),
    ] {
        let matrices =
            [[HIDDEN, MODEL], [HIDDEN, MODEL], [MODEL, HIDDEN]].map(|it| matrix("int8", DType::I8, 1, it, 0).0);
        let routing = vec![list(&[0.0; MODEL]), list(&[0.5; ACTIVE]), chosen(&[0, 1])];
        let mut inputs = [routing, matrices.concat(), vec![list(&[1.0; EXPERTS])]].concat();
        inputs[slot] = replacement;
        let error = run(&[("weight_type", weight_type)], inputs).unwrap_err().to_string();
        assert!(error.contains(complaint), "{error}");
    }
}
