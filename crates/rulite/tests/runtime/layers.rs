//! The kernel crates alone. These tests are here for the allocator.

use rulite::{CachePolicy, CpuContext, DType, Quantization, Tensor, TensorInfo};
use rulite_cpu::PackedMatrix;
use rulite_kernels::options::{Conv2DOptions, Pool2DOptions, SoftmaxOptions};
use rulite_kernels::{
    Builtin, ConvParams, Cpu, FullyConnectedParams, Layer, Standalone, Weights, conv_2d, fully_connected,
};

use crate::allocator::measure;

fn patterned(dtype: DType, shape: &[usize]) -> Tensor {
    let mut tensor = Tensor::zeroed(TensorInfo::new(dtype, shape)).unwrap();
    match tensor.data_mut::<f32>() {
        Ok(floats) => floats.iter_mut().enumerate().for_each(|(at, float)| *float = (at * 7 % 13) as f32 - 6.0),
        Err(_) => tensor.view_mut().into_bytes().iter_mut().enumerate().for_each(|(at, byte)| *byte = (at * 37) as u8),
    }
    if dtype == DType::F32 { tensor } else { tensor.with_quantization(Quantization::per_tensor(0.125, 0)) }
}

#[test]
fn a_product_equals_the_plain_function_and_allocates_nothing() {
    let blocks = Quantization::blockwise([1, 32], Tensor::from_slice([24, 2], &[0.5f32; 48]).unwrap(), None);
    let filter = |dtype| patterned(dtype, &[24, 64]);
    for (why, dtype, filter) in [
        ("floats", DType::F32, filter(DType::F32)),
        ("int8", DType::I8, filter(DType::I8)),
        ("dynamic range", DType::F32, filter(DType::I8)),
        ("int4", DType::F32, filter(DType::I4)),
        ("int4 in blocks", DType::F32, filter(DType::I4).with_quantization(blocks)),
    ] {
        for policy in [CachePolicy::Always, CachePolicy::Never] {
            let context = CpuContext::builder().cache_policy(policy).build().unwrap();
            let (cpu, params, input) = (context.cpu(1), FullyConnectedParams::default(), patterned(dtype, &[9, 64]));
            let mut expected = patterned(dtype, &[9, 24]);
            if dtype == DType::I8 {
                expected = expected.with_quantization(Quantization::per_tensor(16.0, 3));
            }
            let mut output = expected.clone();
            fully_connected(&cpu, &params, input.view(), filter.view(), None, expected.view_mut()).unwrap();

            let weights = Weights::new(filter.clone());
            let mut layer =
                Layer::fully_connected(&cpu, &params, &weights, input.info().clone(), output.info().clone()).unwrap();
            let usage = measure(|| match dtype {
                DType::I8 => layer.run::<i8, i8>(input.data().unwrap(), output.data_mut().unwrap()).unwrap(),
                _ => layer.run::<f32, f32>(input.data().unwrap(), output.data_mut().unwrap()).unwrap(),
            });
            assert_eq!(output, expected, "{why}, {policy:?}");
            assert!(usage.allocations == 0 || policy == CachePolicy::Never, "{why}");
            assert_eq!(context.cache_statistics().entries, usize::from(policy == CachePolicy::Always), "{why}");
        }
    }
}

#[test]
fn a_convolution_is_packed_once_for_all_shapes() {
    let (cpu, params) = (Cpu::default(), ConvParams::default().stride([2, 2]).clamp(0.0, 99.0));
    let (filter, bias) = (patterned(DType::F32, &[16, 3, 3, 8]), patterned(DType::F32, &[16]));
    let weights = Weights::new(filter.clone()).with_bias(bias.clone());
    let small = Layer::conv_2d(&cpu, &params, &weights, TensorInfo::new(DType::F32, [1, 9, 9, 8]), DType::F32).unwrap();
    let (mut layer, image) = (small.with_input_shape([2, 11, 13, 8]).unwrap(), patterned(DType::F32, &[2, 11, 13, 8]));
    assert_eq!(cpu.context().cache_statistics().misses, 1);

    let [mut output, mut expected] = std::array::from_fn(|_| Tensor::zeroed(layer.output().clone()).unwrap());
    conv_2d(&cpu, &params, image.view(), filter.view(), Some(bias.view()), expected.view_mut()).unwrap();
    layer.run::<f32, f32>(image.data().unwrap(), output.data_mut().unwrap()).unwrap();
    assert_eq!(output, expected);
    assert!(layer.run(&[0f32; 3], output.data_mut::<f32>().unwrap()).is_err());
}

#[cfg(feature = "faer")]
#[test]
fn matrices_may_lie_in_any_order() {
    let weights = Weights::new(Tensor::from_slice([2, 2], &[1.0f32, 0.0, 1.0, 1.0]).unwrap());
    let (rows, mut output) =
        (Tensor::from_slice([2, 2], &[1.0f32, 2.0, 3.0, 4.0]).unwrap(), patterned(DType::F32, &[2, 2]));
    let params = FullyConnectedParams::default();
    let mut layer =
        Layer::fully_connected(&Cpu::default(), &params, &weights, rows.info().clone(), DType::F32).unwrap();
    let input = rows.view().matrix::<f32>().unwrap();
    let usage = measure(|| layer.run_matrices(input, output.view_mut().into_matrix::<f32>().unwrap()).unwrap());
    assert_eq!((output.data::<f32>().unwrap(), usage.allocations), (&[1.0, 3.0, 3.0, 7.0][..], 0));
    layer.run_matrices(input.transpose(), output.view_mut().into_matrix::<f32>().unwrap().transpose_mut()).unwrap();
    assert_eq!(output.data::<f32>().unwrap(), [1.0, 2.0, 4.0, 6.0]);
    assert!(layer.run_matrices(input.subrows(0, 1), output.view_mut().into_matrix::<f32>().unwrap()).is_err());
}

#[test]
fn a_packed_matrix_obeys_the_cache_policy_and_reuses_its_scratch() {
    for (policy, entries) in [(CachePolicy::Always, 1), (CachePolicy::Never, 0)] {
        let context = CpuContext::builder().cache_policy(policy).build().unwrap();
        let (cpu, left, mut product) = (context.cpu(1), [1.0; 40 * 64], [0.0; 40 * 8]);
        let matrix = PackedMatrix::new(&cpu, &[0.5; 64 * 8], [64, 8]).unwrap();
        matrix.multiply(&cpu, &left, &mut product).unwrap();
        assert_eq!(measure(|| matrix.multiply(&cpu, &left, &mut product).unwrap()).allocations, 0);
        assert_eq!((product, context.cache_statistics().entries), ([32.0; 40 * 8], entries));
        drop(matrix);
        assert_eq!(context.cache_statistics().bytes, 0);
    }
}

#[test]
fn default_options_are_valid() {
    let image = || Tensor::from_slice([1, 1, 1, 2], &[0.0f32, 1.0]).unwrap();
    let result = |operator: rulite_kernels::Result<Standalone>, filter: Option<Tensor>| {
        let mut operator =
            filter.into_iter().fold(operator.unwrap().input(image()), Standalone::constant).output(DType::F32);
        operator.run().unwrap()[0].data::<f32>().unwrap().to_vec()
    };
    assert_eq!(result(Standalone::new(Builtin::Conv2d, Conv2DOptions::default()), Some(image())), [1.0]);
    assert_eq!(result(Standalone::new(Builtin::MaxPool2d, Pool2DOptions::default()), None), [0.0, 1.0]);
    assert!((result(Standalone::new(Builtin::Softmax, SoftmaxOptions::default()), None)[1] - 0.731).abs() < 1e-3);
}
