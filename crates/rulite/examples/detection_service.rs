//! A detection service: each connection sends a JPEG, and gets a line for each object in it.
//!
//! `cargo run --release --package rulite --example detection_service -- ssd_mobilenet_v1.tflite 8000`, and then
//! `nc -N 127.0.0.1 8000 < photo.jpg`. The model takes bytes, and has metadata as TensorFlow Hub's detectors do.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::{env, thread, time::Duration};

use image::imageops::FilterType;
use rulite::{Model, TensorRef};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const LARGEST_JPEG: u64 = 32 << 20;
const LEAST_SCORE: f32 = 0.5;

fn main() -> Result {
    let [_, path, port] = &Vec::from_iter(env::args())[..] else { return Err("give a model and a port".into()) };
    let model = Model::from_file(path)?;
    let labels = model.labels(named(&model, ["category", "classes"]))?.ok_or("the model carries no labels")?;
    let listener = TcpListener::bind(("127.0.0.1", port.parse()?))?;
    let serve = || {
        for mut client in listener.incoming().flatten() {
            if let Err(error) = detect(&model, &labels, &mut client) {
                writeln!(client, "error: {error}").ok();
            }
        }
    };
    let workers = thread::available_parallelism()?.get();
    thread::scope(|scope| (0..workers).for_each(|_| drop(scope.spawn(serve))));
    Ok(())
}

fn detect(model: &Model, labels: &[String], client: &mut TcpStream) -> Result {
    let mut jpeg = Vec::new();
    client.set_read_timeout(Some(Duration::from_secs(10)))?;
    client.take(LARGEST_JPEG).read_to_end(&mut jpeg)?;

    let shape = &model.main().input("image")?.info().shape;
    let [1, height, width, 3] = shape[..] else { return Err("the model does not take one RGB picture".into()) };
    let photo = image::load_from_memory(&jpeg)?;
    let pixels = photo.resize_exact(width as u32, height as u32, FilterType::Triangle).into_rgb8();
    let found = model.run([TensorRef::new(shape, pixels.as_raw())?])?;

    let get = |names| found.get::<f32>(named(model, names));
    let boxes = get(["location", "locations"])?.as_chunks().0;
    let objects = boxes.iter().zip(get(["category", "classes"])?).zip(get(["score", "scores"])?);
    for (([top, left, bottom, right], &class), score) in objects.filter(|&(_, &score)| score >= LEAST_SCORE) {
        let label = labels.get(class as usize).map_or("?", String::as_str);
        writeln!(client, "{label:?} {score:.2} from ({left:.2}, {top:.2}) to ({right:.2}, {bottom:.2})")?;
    }
    Ok(())
}

/// Publishers' metadata calls each output by one of two names.
fn named(model: &Model, [one, other]: [&'static str; 2]) -> &'static str {
    if model.main().output(one).is_ok() { one } else { other }
}
