//! Pictures of results. Each model here has its results as inputs, and returns them.

use std::io::Cursor;

use image::{ImageFormat, RgbImage};
use rulite::internal::schema::{Subgraph, Tensor, TensorType};

use crate::sandbox::{Sandbox, bytes, echo, float};

const GREY: [u8; 3] = [128; 3];

fn with_results(results: &[(Tensor, Vec<u8>)]) -> (Sandbox, String) {
    let mut graph = Subgraph::default();
    graph.input(float(&[1, 8, 8, 3]));
    graph.outputs = results.iter().map(|(tensor, _)| graph.input(tensor.clone())).collect();
    let sandbox = Sandbox::with_model(rulite::internal::schema::ModelWriter::from(graph).finish());
    let mut photo = Cursor::new(Vec::new());
    RgbImage::from_pixel(400, 200, GREY.into()).write_to(&mut photo, ImageFormat::Png).unwrap();
    sandbox.write("photo.png", photo.into_inner());
    let mut words = "run model -o out.png photo.png".to_owned();
    for (position, (_, values)) in results.iter().enumerate() {
        sandbox.write(&format!("{position}.bin"), values);
        words += &format!(" {position}.bin");
    }
    (sandbox, words)
}

fn drawn(sandbox: &Sandbox, words: &str) -> RgbImage {
    sandbox.succeed(words);
    image::load_from_memory(&sandbox.read("out.png")).unwrap().into_rgb8()
}

#[test]
fn boxes_over_the_threshold_are_framed_at_the_photo_s_size() {
    let (sandbox, words) = with_results(&[
        (float(&[1, 2]), bytes(&[0.9f32, 0.3])),
        (float(&[1, 2, 4]), bytes(&[0.25f32, 0.5, 0.75, 0.875, 0.5, 0.125, 0.9, 0.25])),
        (float(&[1, 2]), bytes(&[1f32, 0.0])),
    ]);
    sandbox.refuse(&words, "--draw boxes");
    let picture = drawn(&sandbox, &format!("{words} --draw boxes"));
    assert_eq!(picture.dimensions(), (400, 200));
    let is_drawn = |picture: &RgbImage, points: [(u32, u32); 4]| points.map(|(x, y)| picture[(x, y)].0 != GREY);
    assert_eq!(is_drawn(&picture, [(200, 100), (349, 100), (300, 149), (201, 40)]), [true; 4], "its sides and label");
    assert_eq!(is_drawn(&picture, [(199, 100), (350, 100), (300, 100), (50, 150)]), [false; 4]);
    assert_ne!(drawn(&sandbox, &format!("{words} --draw boxes --threshold 0.2"))[(50, 150)].0, GREY);
}

#[test]
fn a_mask_tints_all_but_the_background_and_has_a_legend() {
    let is_right = |cell: usize| cell % 8 >= 4;
    let scores = Vec::from_iter((0..64).flat_map(|cell| [0.5, f32::from(is_right(cell))]));
    let classes = Vec::from_iter((0..64).map(|cell| i64::from(is_right(cell))));
    let logits = Vec::from_iter((0..64).map(|cell| if is_right(cell) { 3f32 } else { -3.0 }));
    for (result, flags) in [
        ((float(&[1, 8, 8, 2]), bytes(&scores)), ""),
        ((Tensor::new(TensorType::Int64, &[1, 8, 8]), bytes(&classes)), ""),
        ((float(&[1, 1, 8, 8]), bytes(&logits)), "--draw mask"),
    ] {
        let (sandbox, words) = with_results(&[result]);
        let picture = drawn(&sandbox, &format!("{words} {flags}"));
        assert_eq!([(199, 150), (200, 150), (6, 6)].map(|point| picture[point].0 != GREY), [false, true, true]);
    }
}

#[test]
fn an_image_is_saved_as_it_is_once_that_is_known() {
    let colours = [1f32, 0.2, -1.0].repeat(64);
    let (sandbox, words) = with_results(&[(float(&[1, 8, 8, 3]), bytes(&colours))]);
    sandbox.write("out.png", "old").refuse(&words, "--draw image");
    assert_eq!(sandbox.read("out.png"), b"old");
    let picture = drawn(&sandbox, &format!("{words} --draw image"));
    assert_eq!((picture.dimensions(), picture[(3, 3)].0), ((8, 8), [255, 153, 0]));
    assert_eq!(drawn(&sandbox, &format!("{words} --draw image --range 0,1"))[(3, 3)].0, [255, 51, 0]);
    sandbox.refuse("run model photo.png 0.bin -o photo.png", "would be lost");
}

#[test]
fn one_of_several_outputs_must_be_named() {
    let sandbox =
        Sandbox::with_model(echo([float(&[1, 8, 8, 3]).named("a"), float(&[1, 6, 6, 3]).named("b")]).finish());
    sandbox.refuse("run model -o out.png --draw image", "--draw-from");
    assert_eq!(drawn(&sandbox, "run model -o out.png --draw image --draw-from b").dimensions(), (6, 6));
}
