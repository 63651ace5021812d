//! Finds the edges of a picture with one convolution: on your own slices, with no model and no interpreter.
//!
//! `cargo run --package rulite-kernels --no-default-features --example convolve`

use rulite_kernels::tensor::{DType, TensorInfo, TensorView, TensorViewMut};
use rulite_kernels::{ConvParams, Cpu, Result, conv_2d};

const SIDE: usize = 8;

/// Sobel's two filters, for vertical and for horizontal edges.
const SOBEL: [[[f32; 3]; 3]; 2] =
    [[[-1.0, 0.0, 1.0], [-2.0, 0.0, 2.0], [-1.0, 0.0, 1.0]], [[-1.0, -2.0, -1.0], [0.0, 0.0, 0.0], [1.0, 2.0, 1.0]]];

fn main() -> Result<()> {
    // Dark, but for the lower right quarter.
    let is_bright = |at: usize| at / SIDE >= SIDE / 2 && at % SIDE >= SIDE / 2;
    let pixels: [f32; SIDE * SIDE] = std::array::from_fn(|at| f32::from(is_bright(at)));

    let params = ConvParams::default();
    let image = TensorInfo::new(DType::F32, [1, SIDE, SIDE, 1]);
    let filter = TensorInfo::new(DType::F32, [SOBEL.len(), 3, 3, 1]);
    let output = TensorInfo::new(DType::F32, params.output_shape(&image.shape, [3, 3], SOBEL.len())?);
    let mut gradients = vec![0.0f32; output.shape.elements()];
    conv_2d(
        &Cpu::default(),
        &params,
        TensorView::new(&image, &pixels)?,
        TensorView::new(&filter, SOBEL.as_flattened().as_flattened())?,
        None,
        TensorViewMut::new(&output, &mut gradients)?,
    )?;

    for row in gradients.as_chunks::<2>().0.chunks(output.shape[2]) {
        println!("{}", String::from_iter(row.iter().map(|[x, y]| format!("{:5.1}", x.hypot(*y)))));
    }
    Ok(())
}
