use proptest::prelude::*;
use rulite_graph::options::*;
use rulite_tensor::{DType, Element, Quantization, Tensor, TensorInfo};

use crate::{Builtin, Options, Standalone};

const FEATURES: usize = 5;
const CELLS: usize = 6;

fn floats(shape: &[usize], values: &[f32]) -> Tensor {
    Tensor::from_slice(shape, values).unwrap()
}

fn zeros(dtype: DType, shape: &[usize]) -> Tensor {
    Tensor::zeroed(TensorInfo::new(dtype, shape)).unwrap()
}

/// Multiples of 1/256 up to a half, which int8 holds exactly.
fn wave(seed: usize, shape: &[usize]) -> Tensor {
    let value = |index: usize| ((index * 37 + seed * 101) * (index + seed + 3) % 255) as f32 / 256.0 - 127.0 / 256.0;
    floats(shape, &(0..shape.iter().product()).map(value).collect::<Vec<_>>())
}

fn quantized<T: Element + num_traits::NumCast>(tensor: &Tensor, scale: f32, zero_point: i32) -> Tensor {
    let value = |real: &f32| T::from((real / scale).round() as i32 + zero_point).unwrap();
    let values: Vec<T> = tensor.data().unwrap().iter().map(value).collect();
    Tensor::from_slice(tensor.shape(), &values).unwrap().with_quantization(Quantization::per_tensor(scale, zero_point))
}

fn reals(tensor: &Tensor) -> Vec<f32> {
    let Some(affine) = tensor.info().quantization.affine() else { return tensor.data().unwrap().to_vec() };
    let real = |value: i32| (value - affine.zero_point) as f32 * affine.scale;
    match tensor.dtype() {
        DType::U8 => tensor.data::<u8>().unwrap().iter().map(|&value| real(value.into())).collect(),
        _ => tensor.data::<i8>().unwrap().iter().map(|&value| real(value.into())).collect(),
    }
}

fn first_output(operator: &mut Standalone) -> Vec<f32> {
    reals(&operator.run().unwrap()[0])
}

#[track_caller]
fn assert_close(why: &str, got: &[f32], expected: &[f32], tolerance: f32) {
    let close = got.len() == expected.len() && got.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(close, "{why}: {got:?} is not {expected:?}");
}

/// A unit that adds its input to half of its state.
fn with_leaky_sum(operator: Standalone, batch: usize) -> Standalone {
    let constants = [floats(&[1, 1], &[1.0]), floats(&[1, 1], &[0.5]), floats(&[1], &[0.0])];
    constants.into_iter().fold(operator, Standalone::constant).variable(zeros(DType::F32, &[batch, 1]))
}

#[test]
fn each_sequence_carries_its_own_state_from_run_to_run() {
    for (why, time_major, first, second) in [
        ("rows are sequences", false, [2.0, 5.0, 8.0, 20.0], [4.5, 6.25, 18.0, 25.0]),
        ("columns are sequences", true, [2.0, 4.0, 9.0, 18.0], [6.5, 13.0, 11.25, 22.5]),
    ] {
        let options = SequenceRNNOptions { time_major, ..Default::default() };
        let rnn = Standalone::new(Builtin::UnidirectionalSequenceRnn, options).unwrap();
        let mut rnn = with_leaky_sum(rnn.input(floats(&[2, 2, 1], &[2.0, 4.0, 8.0, 16.0])), 2).output(DType::F32);
        assert_eq!([first_output(&mut rnn), first_output(&mut rnn)], [first, second], "{why}");
    }
}

#[test]
fn a_second_sequence_is_auxiliary_or_feeds_the_backward_cell() {
    for (why, time_major, has_second, has_weights, expected) in [
        ("both cells read the input", true, false, false, [2.0, 4.0, 5.0, 4.0]),
        ("without weights it replaces the input backward", true, true, false, [2.0, 20.0, 5.0, 20.0]),
        ("but not in batch-major order", false, true, false, [2.0, 4.0, 5.0, 4.0]),
        ("with weights it adds to both", false, true, true, [12.0, 24.0, 30.0, 24.0]),
    ] {
        let options = BidirectionalSequenceRNNOptions { time_major, merge_outputs: true, ..Default::default() };
        let shape = if time_major { [2, 1, 1] } else { [1, 2, 1] };
        let rnn = Standalone::new(Builtin::BidirectionalSequenceRnn, options).unwrap();
        let mut rnn = with_leaky_sum(with_leaky_sum(rnn.input(floats(&shape, &[2.0, 4.0])), 1), 1);
        rnn = if has_second { rnn.input(floats(&shape, &[10.0, 20.0])) } else { rnn.omitted() };
        for _ in 0..2 {
            rnn = if has_weights { rnn.constant(floats(&[1, 1], &[1.0])) } else { rnn.omitted() };
        }
        assert_eq!(first_output(&mut rnn.output(DType::F32)), expected, "{why}");
    }
}

#[test]
fn a_state_for_another_batch_is_refused_with_the_cure() {
    let rnn = Standalone::new(Builtin::Rnn, Options::None).unwrap().input(zeros(DType::F32, &[3, 1]));
    let error = with_leaky_sum(rnn, 2).output(DType::F32).run().unwrap_err().to_string();
    assert!(error.contains("a batch of 3 needs [3, 1]"), "{error}");
}

#[test]
fn svdf_weighs_the_newest_answer_last() {
    for integer in [false, true] {
        let as_type = |tensor: Tensor, dtype| match dtype {
            _ if !integer => tensor,
            DType::I8 => quantized::<i8>(&tensor, 1.0, 0),
            _ => quantized::<i16>(&tensor, 1.0, 0),
        };
        let mut svdf = Standalone::new(Builtin::Svdf, SVDFOptions { rank: 2, ..Default::default() })
            .unwrap()
            .input(as_type(floats(&[1, 1], &[1.0]), DType::I8))
            .constant(as_type(floats(&[2, 1], &[1.0, 2.0]), DType::I8))
            .constant(as_type(floats(&[2, 2], &[10.0, 1.0, 20.0, 2.0]), DType::I16))
            .omitted()
            .variable(as_type(zeros(DType::F32, &[1, 4]), DType::I16))
            .output(as_type(zeros(DType::F32, &[]), DType::I8).info().clone());
        assert_eq!([(); 3].map(|()| first_output(&mut svdf)[0]), [5.0, 55.0, 55.0], "integer: {integer}");
    }
}

#[test]
fn svdf_combines_its_scales_in_double_precision() {
    fn single<T: Element>(value: T, scale: f32) -> Tensor {
        Tensor::from_slice([1, 1], &[value]).unwrap().with_quantization(Quantization::per_tensor(scale, 0))
    }
    let svdf = Standalone::new(Builtin::Svdf, SVDFOptions { rank: 1, ..Default::default() }).unwrap();
    let svdf = svdf.input(single(1i8, 0.1)).constant(single(15i8, 0.19)).constant(single(1i16, 1.0)).omitted();
    let mut svdf = svdf.variable(single(0i16, 0.03)).output(single(0i8, 1.0).info().clone());
    svdf.run().unwrap();
    assert_eq!(svdf.input_mut(4).unwrap().data(), Ok(&[10i16][..]), "single precision gives 9");
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Numbers {
    Float,
    Hybrid { asymmetric: bool },
    Integer,
    Narrow,
}

#[derive(Clone, Copy, Debug, Default)]
struct Form {
    seed: usize,
    coupled: bool,
    peepholes: bool,
    projected: bool,
    normalized: bool,
}

/// The same two sequences through the same weights, in any arithmetic.
fn sequence_lstm(form: Form, numbers: Numbers, recurrent: impl Fn(usize) -> Tensor) -> Standalone {
    const STEP: f32 = 1.0 / 256.0;
    const GAIN_STEP: f32 = STEP / 128.0;
    let integer = matches!(numbers, Numbers::Integer | Numbers::Narrow);
    let wave = |salt: usize, shape: &[usize]| wave(form.seed + salt, shape);
    let matrix = |tensor: Tensor| if numbers == Numbers::Float { tensor } else { quantized::<i8>(&tensor, STEP, 0) };
    let short = |tensor: Tensor, scale| if integer { quantized::<i16>(&tensor, scale, 0) } else { tensor };
    let value = |tensor: Tensor, scale, zero| if integer { quantized::<i8>(&tensor, scale, zero) } else { tensor };
    let bias_step = if form.normalized { GAIN_STEP / 1024.0 } else { STEP * STEP };
    let bias = |tensor: Tensor| if integer { quantized::<i32>(&tensor, bias_step, 0) } else { tensor };
    let peephole = |tensor: Tensor| if integer { short(tensor, GAIN_STEP) } else { matrix(tensor) };
    let gates = |present: bool, make: &dyn Fn(usize) -> Tensor| {
        [0, 1, 2, 3].map(|gate| (present && (gate > 0 || !form.coupled)).then(|| make(gate)))
    };
    let add = |operator: Standalone, tensor: Option<Tensor>| match tensor {
        Some(tensor) => operator.constant(tensor),
        None => operator.omitted(),
    };

    let options = UnidirectionalSequenceLSTMOptions {
        fused_activation_function: Activation::Tanh,
        cell_clip: 0.9,
        asymmetric_quantize_inputs: numbers == Numbers::Hybrid { asymmetric: true },
        ..Default::default()
    };
    let [to_input, to_forget, _, to_output] = gates(form.peepholes, &|gate| peephole(wave(20 + gate, &[CELLS])));
    let weights = (gates(true, &|gate| matrix(wave(gate, &[CELLS, FEATURES]))).into_iter())
        .chain(gates(true, &|gate| matrix(recurrent(gate))))
        .chain([to_input, to_forget, to_output])
        .chain(gates(true, &|gate| bias(wave(30 + gate, &[CELLS]))))
        .chain([form.projected.then(|| matrix(wave(40, &[CELLS, CELLS]))), None]);
    let state = zeros(DType::F32, &[2, CELLS]);
    let output_state = value(state.clone(), STEP, -5);
    let output = output_state.info().clone();

    let lstm = Standalone::new(Builtin::UnidirectionalSequenceLstm, options).unwrap();
    let lstm = weights.fold(lstm.input(value(wave(50, &[2, 4, FEATURES]), STEP, 0)), add);
    let lstm = lstm.variable(output_state).variable(short(state, 1.0 / 32768.0)).output(output.clone());
    let lstm = gates(form.normalized, &|gate| short(wave(60 + gate, &[CELLS]), GAIN_STEP)).into_iter().fold(lstm, add);
    let inside = |dtype, scale| TensorInfo::from(dtype).with_quantization(Quantization::per_tensor(scale, 0));
    let (sum, product) = (inside(DType::I16, 1.0 / 4096.0), inside(DType::I8, STEP));
    let intermediates = match numbers {
        Numbers::Narrow => [[&sum, &product, &product]; 4].concat(),
        _ => vec![&sum, &sum, &sum, &sum, &output],
    };
    intermediates.into_iter().cloned().fold(lstm, Standalone::intermediate)
}

fn dense(gate: usize) -> Tensor {
    wave(10 + gate, &[CELLS, CELLS])
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(48))]

    #[test]
    fn quantized_lstms_follow_the_float_one(seed in 0..1000usize, [coupled, peepholes, projected, normalized]: [bool; 4]) {
        let form = Form { seed, coupled, peepholes, projected, normalized };
        let expected = first_output(&mut sequence_lstm(form, Numbers::Float, dense));
        for numbers in [Numbers::Hybrid { asymmetric: false }, Numbers::Hybrid { asymmetric: true }, Numbers::Integer] {
            assert_close(&format!("{numbers:?}"), &first_output(&mut sequence_lstm(form, numbers, dense)), &expected, 0.012);
        }
    }
}

#[test]
fn the_narrow_lstm_follows_the_float_one() {
    let form = Form { coupled: true, projected: true, normalized: true, ..Form::default() };
    let [narrow, float] =
        [Numbers::Narrow, Numbers::Float].map(|numbers| first_output(&mut sequence_lstm(form, numbers, dense)));
    assert_close("narrow", &narrow, &float, 0.012);
}

#[test]
fn a_diagonal_stands_for_its_matrix() {
    let diagonal = |gate| wave(gate, &[CELLS]);
    let matrix = |gate| {
        let mut values = [0.0; CELLS * CELLS];
        values.iter_mut().step_by(CELLS + 1).zip(reals(&diagonal(gate))).for_each(|(to, from)| *to = from);
        floats(&[CELLS, CELLS], &values)
    };
    let expected = first_output(&mut sequence_lstm(Form::default(), Numbers::Float, matrix));
    assert_close(
        "diagonal",
        &first_output(&mut sequence_lstm(Form::default(), Numbers::Float, diagonal)),
        &expected,
        1e-6,
    );
}

#[test]
fn full_and_basic_cells_follow_the_formula() {
    let ([input, forget, cell, output], sigmoid) = ([0.25, 0.5, -0.75, 0.875f32], |x: f32| 1.0 / (1.0 + (-x).exp()));
    let step = |(last, state): (f32, f32)| {
        let x = 0.5 + last;
        let state = sigmoid(forget * x) * state + sigmoid(input * x) * (cell * x).tanh();
        (sigmoid(output * x) * state.tanh(), state)
    };
    let expected = [step((0.0, 0.0)).0, step(step((0.0, 0.0))).0];
    let lstm = |kernel_type| {
        let options = LSTMOptions { fused_activation_function: Activation::Tanh, kernel_type, ..Default::default() };
        Standalone::new(Builtin::Lstm, options).unwrap()
    };
    let (x, state) = (floats(&[1, 1], &[0.5]), zeros(DType::F32, &[1, 1]));

    let matrices = [[input, forget, cell, output]; 2].concat().into_iter().map(|weight| floats(&[1, 1], &[weight]));
    let full =
        matrices.fold(lstm(LstmKernelType::Full).input(x.clone()), Standalone::constant).omitted().omitted().omitted();
    let full = (0..4).fold(full, |full, _| full.constant(floats(&[1], &[0.0]))).omitted().omitted();
    let full = full.variable(state.clone()).variable(state.clone()).output(DType::F32);

    let basic = |[x, last, weights, bias, state]: [Tensor; 5]| {
        let outputs = [&last, &state, &last, &state].map(|like| like.info().clone());
        let basic =
            lstm(LstmKernelType::Basic).input(x).variable(last).constant(weights).constant(bias).variable(state);
        outputs.into_iter().fold(basic, Standalone::output)
    };
    let weights = floats(&[4, 2], [input, cell, forget, output].map(|weight| [weight; 2]).as_flattened());
    let (bias, fraction) = (zeros(DType::F32, &[4]), |tensor| quantized::<u8>(tensor, 1.0 / 128.0, 128));
    let in_bytes = [
        fraction(&x),
        fraction(&state),
        fraction(&weights),
        quantized::<i32>(&bias, 1.0 / 16384.0, 0),
        quantized::<i16>(&state, 1.0 / 2048.0, 0),
    ];
    for (why, mut lstm, tolerance) in [
        ("full", full, 1e-6),
        ("basic", basic([x, state.clone(), weights, bias, state]), 1e-6),
        ("basic in uint8", basic(in_bytes), 1.0 / 128.0),
    ] {
        assert_close(why, &[(); 2].map(|()| first_output(&mut lstm)[0]), &expected, tolerance);
    }
}
