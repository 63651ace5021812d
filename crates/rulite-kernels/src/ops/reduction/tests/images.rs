use rulite_graph::Builtin;
use rulite_graph::options::{Activation, Padding, Pool2DOptions, ResizeBilinearOptions, ResizeNearestNeighborOptions};
use rulite_tensor::DType;

use super::*;
use crate::Arithmetic;

/// An image of one row and one channel.
fn row<T: Element>(values: &[T]) -> Tensor {
    tensor(&[1, 1, values.len(), 1], values)
}

fn window(filter_width: i32, stride_w: i32, padding: Padding) -> Pool2DOptions {
    Pool2DOptions { padding, stride_w, stride_h: 1, filter_width, filter_height: 1, ..Default::default() }
}

#[test]
fn pooling_leaves_padding_out() {
    use Builtin::{AveragePool2d, L2Pool2d, MaxPool2d};
    let (pairs, vast) = (window(2, 2, Padding::Same), window(1 << 30, 1, Padding::Same));
    let relu6 = Pool2DOptions { fused_activation_function: Activation::Relu6, ..pairs };
    let bytes = |values: &[u8]| quantized(row(values), 0.5, 10);
    for (why, op, options, input, expected) in [
        ("from an average", AveragePool2d, &pairs, row(&[1.0f32, 2.0, 5.0]), row(&[1.5f32, 5.0])),
        ("and from a maximum", MaxPool2d, &pairs, row(&[-1i8, -2, -5]), row(&[-1i8, -5])),
        ("ties go away from zero", AveragePool2d, &pairs, row(&[-1i16, -2, 2, 3]), row(&[-2i16, 3])),
        ("bounds are real values", MaxPool2d, &relu6, bytes(&[0, 1, 200]), bytes(&[10, 22])),
        ("and come after the root", L2Pool2d, &relu6, row(&[1.0f32, -7.0, 9.0]), row(&[5.0f32, 6.0])),
        ("a vast window costs nothing", MaxPool2d, &vast, row(&[1u8, 3]), row(&[3u8, 3])),
        ("or has no place", MaxPool2d, &window(9, 1, Padding::Valid), row(&[1u8, 3]), row::<u8>(&[])),
        ("an empty image", AveragePool2d, &pairs, row::<f32>(&[]), row::<f32>(&[])),
    ] {
        check(why, op, options.clone(), &[&input], expected);
    }
    check_refused(run(MaxPool2d, window(2, 0, Padding::Same), &[&row(&[1u8])], &row(&[1u8])), "stride (0)");
}

#[test]
fn resizing_places_pixels_by_its_options() {
    let (input, size) = (row(&[0.0f32, 12.0]), vector(&[1, 4]));
    for (why, align_corners, half_pixel_centers, blended, copied) in [
        ("first pixels coincide", false, false, [0.0f32, 6.0, 12.0, 12.0], [0.0f32, 0.0, 12.0, 12.0]),
        ("and last ones", true, false, [0.0, 4.0, 8.0, 12.0], [0.0, 0.0, 12.0, 12.0]),
        ("edges coincide", false, true, [0.0, 3.0, 9.0, 12.0], [0.0, 0.0, 12.0, 12.0]),
    ] {
        let options = ResizeBilinearOptions { align_corners, half_pixel_centers, ..Default::default() };
        check(why, Builtin::ResizeBilinear, options, &[&input, &size], row(&blended));
        let options = ResizeNearestNeighborOptions { align_corners, half_pixel_centers, ..Default::default() };
        check(why, Builtin::ResizeNearestNeighbor, options, &[&input, &size], row(&copied));
    }
    for (why, align_corners, half_pixel_centers, expected) in [
        ("shrinking takes the pixel before", false, false, [0u8, 1, 3]),
        ("or the nearest", true, false, [0, 2, 4]),
        ("or the one under the centre", false, true, [0, 2, 4]),
        ("both options shift the image", true, true, [1, 3, 4]),
    ] {
        let options = ResizeNearestNeighborOptions { align_corners, half_pixel_centers, ..Default::default() };
        check(
            why,
            Builtin::ResizeNearestNeighbor,
            options,
            &[&row(&[0u8, 1, 2, 3, 4]), &vector(&[1, 3])],
            row(&expected),
        );
    }
    let both = ResizeBilinearOptions { align_corners: true, half_pixel_centers: true, ..Default::default() };
    check("the corners win a blend", Builtin::ResizeBilinear, both, &[&input, &size], row(&[0.0f32, 4.0, 8.0, 12.0]));
    check_refused(run(Builtin::ResizeBilinear, Options::None, &[&row::<f32>(&[]), &size], &input), "no pixel");
}

#[test]
fn nearest_resizing_copies_pixels_of_any_size() {
    for channels in 1..70 {
        let pixels =
            |order: &[u8]| Vec::from_iter(order.iter().flat_map(|&pixel| pixel * 60..pixel * 60 + channels as u8));
        let (input, expected) =
            (tensor(&[2, 1, 2, channels], &pixels(&[0, 1, 2, 3])), [0, 0, 1, 0, 0, 1, 2, 2, 3, 2, 2, 3]);
        let expected = tensor(&[2, 2, 3, channels], &pixels(&expected));
        check("two images", Builtin::ResizeNearestNeighbor, Options::None, &[&input, &vector(&[2, 3])], expected);
    }
}

#[test]
fn signed_pixels_are_placed_in_fixed_point() {
    let resize = |input: &Tensor, width| {
        let node = standalone(Builtin::ResizeBilinear, Options::None, &[input, &vector(&[1, width])]);
        node.output(input.dtype()).arithmetic(Arithmetic::Exact).run().unwrap().remove(0)
    };
    assert_eq!(resize(&row(&[0i16, -3072]), 3), row(&[0i16, -2049, -3072]), "a step is 683/1024");
    assert_eq!(resize(&row(&[5i8; 3]), 198), row(&[5i8; 198]), "the last position drifts past the end");
}

#[test]
fn unpooling_puts_each_maximum_back() {
    let options = || Options::Custom([1i32, 2, 2, 2, 2, 0, 0, 0, 0, 0].map(i32::to_le_bytes).as_flattened().into());
    let image = tensor(&[1, 2, 4, 1], &[1.0f32, 2.0, 9.0, 9.0, 4.0, 3.0, 0.0, 5.0]);
    let pool = standalone("MaxPoolingWithArgmax2D", options(), &[&image]);
    let pooled = pool.output(DType::F32).output(DType::F32).run().unwrap();
    assert_eq!(pooled, [row(&[4.0f32, 9.0]), row(&[2.1f32, 0.1])]);

    let restored = tensor(&[1, 2, 4, 1], &[0.0f32, 0.0, 9.0, 0.0, 4.0, 0.0, 0.0, 0.0]);
    check("a round trip", "MaxUnpooling2D", options(), &[&pooled[0], &pooled[1]], restored);
    let (wild, zeros) = (row(&[-7.0f32, 1e30]), tensor(&[1, 2, 4, 1], &[0.0f32; 8]));
    check("a place outside the image is skipped", "MaxUnpooling2D", options(), &[&pooled[0], &wild], zeros);
    check_refused(Standalone::new("MaxUnpooling2D", Options::None), "0 bytes");
}
