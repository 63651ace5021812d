//! How pictures become inputs.

use std::io::Cursor;

use image::codecs::png::PngEncoder;
use image::{DynamicImage, GrayImage, ImageEncoder, ImageFormat, RgbImage, RgbaImage};
use rulite::internal::schema::{Tensor, TensorType};

use crate::sandbox::{Sandbox, bytes, echo, float, published};

fn encoded(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    image.into().write_to(&mut file, format).unwrap();
    file.into_inner()
}

fn two_pixels() -> RgbImage {
    RgbImage::from_raw(2, 1, vec![0, 51, 255, 110, 120, 130]).unwrap()
}

fn uint8(shape: &[i32]) -> Tensor {
    Tensor::new(TensorType::Uint8, shape)
}

#[test]
fn every_kind_of_file_gives_its_upright_colours() {
    let sandbox = Sandbox::with_model(echo([uint8(&[1, 1, 2, 3])]).finish());
    let (clean, png) = (DynamicImage::from(two_pixels()), ImageFormat::Png);

    let mut turned = Vec::new();
    let mut encoder = PngEncoder::new(&mut turned);
    let turn_clockwise = b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0";
    encoder.set_exif_metadata(turn_clockwise.to_vec()).unwrap();
    clean.rotate270().write_with_encoder(encoder).unwrap();

    let half_clear = RgbaImage::from_raw(2, 1, vec![1, 2, 3, 0, 4, 5, 6, 255]).unwrap();
    for (why, file, expected) in [
        ("PNG", encoded(clean.clone(), png), clean.as_bytes()),
        ("BMP", encoded(clean.clone(), ImageFormat::Bmp), clean.as_bytes()),
        ("WebP", encoded(clean.clone(), ImageFormat::WebP), clean.as_bytes()),
        ("opaque alpha", encoded(clean.to_rgba8(), png), clean.as_bytes()),
        ("16 bits", encoded(clean.to_rgb16(), png), clean.as_bytes()),
        ("EXIF rotation", turned, clean.as_bytes()),
        ("clear pixels are white", encoded(half_clear, png), &[255, 255, 255, 4, 5, 6]),
        ("a larger, grey JPEG", encoded(GrayImage::from_pixel(16, 16, [128].into()), ImageFormat::Jpeg), &[128; 6]),
    ] {
        assert_eq!(sandbox.write("picture", file).outputs("-i picture")[0].2, expected, "{why}");
    }
}

#[test]
fn pixels_are_laid_out_and_scaled_for_the_input() {
    let model = |input| echo([input]).finish();
    let int8 = || Tensor::new(TensorType::Int8, &[1, 1, 2, 3]).quantized(2.0, 1);
    let unit = two_pixels().iter().map(|&value| f32::from(value) / 255.0).collect::<Vec<_>>();
    for (why, model, flags, expected) in [
        ("channels first", model(uint8(&[1, 3, 1, 2])), "", vec![0, 110, 51, 120, 255, 130]),
        ("free sides take the picture's", model(uint8(&[1, -1, -1, 3])), "", two_pixels().into_raw()),
        ("floats run from 0 to 1", model(float(&[1, 1, 2, 3])), "", bytes(&unit)),
        ("int8 is shifted", model(int8()), "", bytes(&[-128i8, -77, 127, -18, -8, 2])),
        ("flags give real values", model(int8()), "--mean 0,1,5 --std 5", bytes(&[1i8, 6, 26, 12, 13, 14])),
        ("so does metadata", published(float(&[1, 1, 2, 3]), ""), "", bytes(&[-10f32, -4.9, 15.5, 1.0, 2.0, 3.0])),
        ("flags win", published(float(&[1, 1, 2, 3]), ""), "--std 255", bytes(&unit)),
        ("also for uint8", model(uint8(&[1, 1, 2, 3]).quantized(2.0, 5)), "--std 5", vec![5, 10, 31, 16, 17, 18]),
    ] {
        let sandbox = Sandbox::with_model(model);
        sandbox.write("picture", encoded(two_pixels(), ImageFormat::Png));
        assert_eq!(sandbox.outputs(&format!("-i picture {flags}"))[0].2, expected, "{why}");
    }
}

#[test]
fn free_sides_are_not_taken_for_channels() {
    let picture = RgbImage::from_fn(5, 2, |x, y| [0, 10, 20].map(|channel| (channel + 5 * y + x) as u8).into());
    let (planes, pixels) = (Vec::from_iter(0..30), picture.to_vec());
    let grey = DynamicImage::from(picture.clone()).into_luma8().into_raw();
    let only_stored = Tensor { shape: vec![1, 3, 1, 1], ..uint8(&[-1; 4]) };
    for (why, input, shape, expected) in [
        ("channels first", uint8(&[1, 3, -1, -1]), &[1, 3, 2, 5][..], &planes),
        ("with a free batch", uint8(&[-1, 3, -1, -1]), &[1, 3, 2, 5], &planes),
        ("with no batch", uint8(&[3, -1, -1]), &[3, 2, 5], &planes),
        ("only the width is free", uint8(&[1, 3, 2, -1]), &[1, 3, 2, 5], &planes),
        ("only the stored shape tells", only_stored, &[1, 3, 2, 5], &planes),
        ("one channel first", uint8(&[1, 1, -1, -1]), &[1, 1, 2, 5], &grey),
        ("one channel last", uint8(&[1, -1, -1, 1]), &[1, 2, 5, 1], &grey),
        ("channels last, with no batch", uint8(&[-1, -1, 3]), &[2, 5, 3], &pixels),
        ("a batch of grey pictures", uint8(&[-1, 2, 5]), &[1, 2, 5], &grey),
    ] {
        let sandbox = Sandbox::with_model(echo([input]).finish());
        let outputs = sandbox.write("picture", encoded(picture.clone(), ImageFormat::Png)).outputs("picture");
        assert_eq!((&outputs[0].1[..], &outputs[0].2), (shape, expected), "{why}");
    }
}

#[test]
fn a_uint8_input_gets_every_value_as_it_is_whatever_the_metadata() {
    let ramp = GrayImage::from_fn(256, 1, |x, _| [x as u8].into());
    let input = || uint8(&[1, 1, 256, 1]);
    for (why, input) in [("a scale that nearly undoes it", input().quantized(0.0995, 100)), ("no scale", input())] {
        let sandbox = Sandbox::with_model(published(input, ""));
        let outputs = sandbox.write("picture", encoded(ramp.clone(), ImageFormat::Png)).outputs("picture");
        assert_eq!(outputs[0].2, ramp.to_vec(), "{why}");
    }
}

#[test]
fn guesses_are_told_and_misfits_refused() {
    let (sandbox, file) =
        (Sandbox::with_model(echo([float(&[1, 4, 4, 3])]).finish()), encoded(two_pixels(), ImageFormat::Png));
    let told = sandbox.write("picture", &file).succeed("run model -i picture").errors;
    assert!(told.contains("resized from 2x1 to 4x4") && told.contains("divided by 255 (a guess"), "{told}");

    sandbox.refuse("run model -i picture --mean 1,2", "3 channels");
    sandbox.refuse("run model -i picture --std 0", "cannot divide");
    sandbox.write("half", &file[..file.len() - 20]).refuse("run model -i half", "cut short");
    let jpeg = encoded(two_pixels(), ImageFormat::Jpeg);
    let comment_with_end_mark = b"\xff\xd8\xff\xfe\0\x04\xff\xd9";
    sandbox
        .write("half", [comment_with_end_mark, &jpeg[2..jpeg.len() - 5]].concat())
        .refuse("run model -i half", "cut short");
    sandbox.write("gif", "GIF89a").refuse("run model -i gif", "convert it to PNG");
    sandbox.write("model", echo([float(&[1, 10])]).finish()).refuse("run model -i picture", "not that of one picture");
}
