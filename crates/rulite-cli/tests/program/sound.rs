//! How sound files become inputs.

use std::f64::consts::TAU;

use crate::sandbox::{Sandbox, bytes, echo, float, running_sum};

fn wav(format: u16, bits: u16, channels: u16, rate: u32, data: &[u8]) -> Vec<u8> {
    let (len, frame) = (data.len() as u32, channels * bits / 8);
    let layout = [bytes(&[format, channels]), bytes(&[rate, rate * u32::from(frame)]), bytes(&[frame, bits])].concat();
    [&b"RIFF"[..], &bytes(&[len + 36]), b"WAVEfmt \x10\0\0\0", &layout, b"data", &bytes(&[len]), data].concat()
}

fn mono(rate: u32, samples: &[f32]) -> Vec<u8> {
    wav(3, 32, 1, rate, &bytes(samples))
}

fn tone(hertz: f64, rate: u32, at: usize) -> f64 {
    0.5 * (TAU * hertz * at as f64 / f64::from(rate)).sin()
}

#[test]
fn every_type_of_sample_runs_from_minus_one_to_one() {
    let sandbox = Sandbox::with_model(echo([float(&[2])]).finish());
    for (why, file) in [
        ("8 bits", wav(1, 8, 1, 8000, &[192, 0])),
        ("16 bits", wav(1, 16, 1, 8000, &bytes(&[1 << 14, i16::MIN]))),
        ("24 bits", wav(1, 24, 1, 8000, &[0, 0, 0x40, 0, 0, 0x80])),
        ("32 bits", wav(1, 32, 1, 8000, &bytes(&[1 << 30, i32::MIN]))),
        ("floats", mono(8000, &[0.5, -1.0])),
        ("doubles", wav(3, 64, 1, 8000, &bytes(&[0.5f64, -1.0]))),
        ("two channels", wav(3, 32, 2, 8000, &bytes(&[1f32, 0.0, -1.0, -1.0]))),
    ] {
        assert_eq!(sandbox.write("clip", file).rows("clip --sample-rate 8000"), [[0.5, -1.0]], "{why}");
    }
}

/// Each file is a quarter of a second of 440 Hz at half of full scale, from SoX and encoded by FFmpeg.
#[test]
fn compressed_files_give_their_tone() {
    let sandbox = Sandbox::with_model(echo([float(&[1, -1])]).finish());
    for (name, file, error) in [
        ("flac", &include_bytes!("tone.flac")[..], 0.001),
        ("mp3", include_bytes!("tone.mp3"), 0.05),
        ("ogg", include_bytes!("tone.ogg"), 0.05),
    ] {
        let samples = &sandbox.write("clip", file).rows("clip --sample-rate 16000")[0];
        assert_eq!(samples.len(), 4000, "{name}");
        assert!((500..3500).all(|at| (samples[at] - tone(440.0, 16000, at)).abs() < error), "{name}");
        sandbox.write("half", &file[..file.len() * 3 / 4]).refuse("run model half --sample-rate 16000", "damaged");
    }
}

#[test]
fn resampling_keeps_a_tone_and_drops_what_the_new_rate_cannot_hold() {
    let sandbox = Sandbox::with_model(echo([float(&[1, -1])]).finish());
    for (rate, whistle) in [(44100, 13000.0), (8000, 0.0)] {
        let mixed = (0..rate as usize / 10).map(|at| (tone(50.0, rate, at) + tone(whistle, rate, at)) as f32);
        let samples = &sandbox.write("clip", mono(rate, &Vec::from_iter(mixed))).rows("clip --sample-rate 16000")[0];
        assert_eq!(samples.len(), 1600);
        assert!((300..1300).all(|at| (samples[at] - tone(50.0, 16000, at)).abs() < 0.025), "{rate}");
    }
}

#[test]
fn a_long_clip_has_a_timeline_and_the_highest_scores() {
    let sandbox = Sandbox::with_model(echo([float(&[1, 2])]).finish());
    sandbox.write("clip", mono(100, &[0.25, 0.0, 0.0, 0.125, 0.75])).write("labels", "first\nsecond");
    assert_eq!(sandbox.rows("clip --sample-rate 100"), [[0.25, 0.0], [0.0, 0.125], [0.125, 0.75]]);
    let report = sandbox.json("run model clip --sample-rate 100 --labels labels --json");
    let (last, best) = (&report["timeline"][2], &report["outputs"][0]["top"]);
    assert_eq!((last["start"].as_f64(), last["end"].as_f64()), (Some(0.03), Some(0.05)));
    assert_eq!((best[0]["label"].as_str(), best[1]["score"].as_f64()), (Some("second"), Some(0.25)));
    assert_eq!(sandbox.rows("clip clip --sample-rate 100"), [[0.25, 0.75]; 2]);
}

#[test]
fn a_model_with_state_hears_each_sample_once_and_each_file_afresh() {
    let sandbox = Sandbox::with_model(running_sum(2).finish());
    sandbox.write("clip", mono(100, &[0.25, 0.5, 0.125]));
    assert_eq!(sandbox.rows("clip --sample-rate 100"), [[0.25, 0.5], [0.375, 0.5]]);
    assert_eq!(sandbox.rows("clip clip --sample-rate 100"), [[0.375, 0.5]; 2]);
}

#[test]
fn misfits_are_named() {
    let (sandbox, whole) = (Sandbox::with_model(echo([float(&[1, 8])]).finish()), mono(8000, &[0.5; 4000]));
    sandbox.write("clip", &whole).refuse("run model clip", "--sample-rate");
    sandbox.refuse("run clip", "this is sound");
    sandbox.write("half", &whole[..8000]).refuse("run model half --sample-rate 8000", "cut short");
    sandbox.write("empty", mono(8000, &[])).refuse("run model empty --sample-rate 8000", "no samples");
    sandbox.write("model", echo([float(&[1, 49, 10, 1])]).finish()).refuse("run model clip", "spectrogram");
}
