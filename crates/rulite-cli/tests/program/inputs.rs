//! How files become inputs, and outputs become files.

use rulite::internal::schema::{Tensor, TensorType};

use crate::sandbox::{Sandbox, affine, bytes, echo, float, npy, zipped};

#[test]
fn every_form_of_an_array_gives_the_clean_file_s_answer() {
    let sandbox = Sandbox::with_model(affine(0.5).finish());
    let clean = npy("<f4", "1, 2", &[1f32, -3.0]);
    let mut fortran = clean.clone();
    let order = fortran.windows(5).position(|word| word == b"False").unwrap();
    fortran[order..][..5].copy_from_slice(b"True ");
    for (why, name, file) in [
        ("clean", "x.npy", clean.clone()),
        ("known by its content", "x.data", clean.clone()),
        ("no batch axis", "x.npy", npy("<f4", "2,", &[1f32, -3.0])),
        ("float64", "x.npy", npy("<f8", "1, 2", &[1f64, -3.0])),
        ("Python's integers", "x.npy", npy("<i8", "1, 2", &[1i64, -3])),
        ("big-endian", "x.npy", npy(">f4", "1, 2", &[1f32, -3.0].map(f32::to_be_bytes))),
        ("Fortran order", "x.npy", fortran),
        ("by position", "x.npz", zipped(&[("arr_0.npy", &clean)])),
        ("by name", "x.npz", zipped(&[("x.npy", &clean)])),
        ("raw", "x.bin", bytes(&[1f32, -3.0])),
    ] {
        let outputs = sandbox.write(name, file).outputs(&format!("--input {name}"));
        assert_eq!(outputs, [("y".into(), vec![1, 2], bytes(&[2.5f32, -5.5]))], "{why}");
    }
}

#[test]
fn a_lossy_or_ambiguous_file_is_refused_and_the_old_output_stays() {
    let int8 = || Tensor::new(TensorType::Int8, &[1]).quantized(0.5, 0);
    for (input, name, file, cause) in [
        (float(&[1]), "x.npy", npy("<f8", "1,", &[1e300]), "float32 cannot hold"),
        (float(&[1]), "x.npy", npy("|u1", "1,", &[7u8]), "scaling"),
        (float(&[1]), "x.npy", npy("|S1", "1,", b"a"), "does not convert"),
        (int8(), "x.npy", npy("<f4", "1,", &[1f32]), "--quantize"),
        (int8(), "x.npy", npy("|u1", "1,", &[7u8]), "scaling"),
        (int8(), "x.npy", npy("<i8", "1,", &[128i64]), "element 0 is 128"),
        (float(&[1]), "x.bin", vec![0; 3], "takes 4 bytes"),
        (float(&[1]), "x.npy", Vec::new(), "empty"),
        (float(&[1]), "x.npz", b"PK\x03\x04".to_vec(), "cut short"),
        (float(&[1]), "x.wav", b"RIFF\0\0\0\0WAVE".to_vec(), "sound"),
        (float(&[1]), "x.txt", b"one\n".to_vec(), "not .npy"),
    ] {
        let sandbox = Sandbox::with_model(echo([input]).finish());
        sandbox.write(name, file).write("out.npz", "old").refuse(&format!("run model -i {name} -o out.npz"), cause);
        assert_eq!(sandbox.read("out.npz"), b"old");
    }
}

#[test]
fn real_values_are_quantized_on_request() {
    let sandbox = Sandbox::with_model(echo([Tensor::new(TensorType::Int8, &[2]).quantized(0.5, 3)]).finish());
    sandbox.write("x.npy", npy("<f8", "2,", &[1.1, -1000.0]));
    assert_eq!(sandbox.outputs("--input x.npy --quantize")[0].2, bytes(&[5i8, -128]));
}

#[test]
fn only_a_missing_leading_one_is_added() {
    let unknown_rank = Tensor { has_rank: false, ..float(&[]) };
    for (why, input, given, expected) in [
        ("the batch axis", float(&[-1, 2]), "2,", vec![1, 2]),
        ("also before a free axis", float(&[1, -1]), "2,", vec![1, 2]),
        ("another batch resizes", float(&[-1, 1]), "2, 1", vec![2, 1]),
        ("so does another rank", float(&[1, 3]), "2,", vec![2]),
        ("an unknown rank takes any", unknown_rank, "2, 1, 1", vec![2, 1, 1]),
    ] {
        let sandbox = Sandbox::with_model(echo([input]).finish());
        assert_eq!(sandbox.write("x.npy", npy("<f4", given, &[0f32; 2])).outputs("-i x.npy")[0].1, expected, "{why}");
    }
}

#[test]
fn several_inputs_go_by_position_name_or_signature() {
    let model = echo([float(&[]).named("a"), float(&[]).named("b")]);
    let sandbox =
        Sandbox::with_model(model.signature("swap", 0, &[("p", 1), ("q", 0)], &[("r", 1), ("s", 0)]).finish());
    let [one, two] = [1f32, 2.0].map(|value| npy("<f4", "", &[value]));
    sandbox.write("1", &one).write("2", &two).write("all", zipped(&[("arr_1.npy", &two), ("arr_0.npy", &one)]));
    let expected = |names: [&str; 2]| [0, 1].map(|at| (names[at].to_owned(), vec![], bytes(&[at as f32 + 1.0])));

    for flags in ["-i 1 -i 2", "1 2", "-i b=2 -i a=1", "-i all"] {
        assert_eq!(sandbox.outputs(flags), expected(["a", "b"]), "{flags}");
    }
    assert_eq!(sandbox.outputs("--signature swap -i q=2 -i p=1"), expected(["r", "s"]));
    sandbox.refuse("run model -i 1", "takes 2 inputs, but got 1");
    sandbox.refuse("run model -i a=1 -i a=2", "given twice");
    sandbox.refuse("run model -i a=1 -i c=2", "no input is named \"c\"");
    sandbox.refuse("run model -i all -o out.npy", "use .npz");
    sandbox.refuse("run model --signature other", "swap");
}

#[test]
fn made_up_inputs_depend_on_the_seed_alone() {
    let sandbox = Sandbox::with_model(affine(0.0).finish());
    assert_eq!(sandbox.outputs("--seed 1"), sandbox.outputs("--seed 1"));
    assert_ne!(sandbox.outputs("--seed 1"), sandbox.outputs("--seed 2"));
}

#[test]
fn what_may_be_a_mistake_is_noted() {
    let sandbox = Sandbox::with_model(echo([float(&[-1, 2])]).finish());
    sandbox.write("free", npy("<f4", "2, 2", &[0f32; 4])).write("fixed", npy("<f4", "1, 4", &[0f32; 4]));
    assert_eq!(sandbox.succeed("run model free -o out.npz").errors, "");
    let errors = sandbox.succeed("run model fixed").errors;
    assert!(errors.contains("from [1, 2] to [1, 4]"), "{errors}");
}

#[test]
fn an_output_file_is_what_its_name_says() {
    let sandbox = Sandbox::with_model(affine(0.0).finish());
    for (name, start) in [("out.npz", &b"PK"[..]), ("OUT.NPZ", b"PK"), ("out", b"PK"), ("out.npy", b"\x93NUMPY")] {
        sandbox.succeed(&format!("run model -o {name}"));
        assert!(sandbox.read(name).starts_with(start), "{name}");
    }
    for name in ["out.gif", "out.wav", "out.json", "out.bin", "out.npz.txt"] {
        // The name is refused before the input, which is missing, is read.
        sandbox.write(name, "old").refuse(&format!("run model absent.npy -o {name}"), "end the name with .npz");
        assert_eq!(sandbox.read(name), b"old");
    }
}

/// A model whose metadata says that its input is sound.
fn listener(input: Tensor) -> Sandbox {
    Sandbox::with_model(echo([input]).metadata("TFLITE_METADATA", include_bytes!("described.bin")).finish())
}

#[test]
fn samples_of_sound_run_from_minus_one_to_one() {
    let sandbox = listener(float(&[1, 3]));
    for (why, file, expected) in [
        ("16 bits", npy("<i2", "3,", &[i16::MIN, 0, 1 << 14]), [-1f32, 0.0, 0.5]),
        ("however quiet", npy("<i2", "3,", &[-1i16, 0, 1]), [-1.0 / 32768.0, 0.0, 1.0 / 32768.0]),
        ("32 bits", npy("<i4", "3,", &[i32::MIN, 0, 1 << 30]), [-1.0, 0.0, 0.5]),
        ("8 bits", npy("|i1", "3,", &[i8::MIN, 0, 64]), [-1.0, 0.0, 0.5]),
        ("8 bits without a sign", npy("|u1", "3,", &[0u8, 128, 192]), [-1.0, 0.0, 0.5]),
        ("floats are scaled already", npy("<f8", "3,", &[-1.0, 0.0, 0.5]), [-1.0, 0.0, 0.5]),
        ("silence is so at any width", npy("<i8", "3,", &[0i64; 3]), [0.0; 3]),
    ] {
        assert_eq!(sandbox.write("x.npy", file).outputs("x.npy")[0].2, bytes(&expected), "{why}");
    }
    for widened in [npy("<i4", "3,", &[-9000, 0, 9000]), npy("<i8", "3,", &[-9000i64, 0, 9000])] {
        sandbox.write("x.npy", widened).refuse("run model x.npy", "how many bits");
    }
    let quantized = listener(Tensor::new(TensorType::Int8, &[2]).quantized(1.0 / 128.0, 0));
    assert_eq!(quantized.write("x.npy", npy("<i2", "2,", &[100i16, 1 << 14])).outputs("x.npy")[0].2, [0, 64]);
}

#[test]
fn without_metadata_only_integers_that_may_be_sound_are_refused() {
    let sandbox = Sandbox::with_model(echo([float(&[1, -1])]).finish());
    let (wave, ids): (Vec<i16>, Vec<i32>) = (0..400).map(|at| (at % 50 - 25, i32::from(at) * 70)).unzip();
    let widened = Vec::from_iter(wave.iter().map(|&sample| i64::from(sample)));
    for file in [npy("<i2", "2,", &[9000i16, 0]), npy("<i2", "400,", &wave), npy("<i8", "400,", &widened)] {
        sandbox.write("x.npy", file).refuse("run model x.npy", "divide by 32768");
    }
    for (why, file, expected) in [
        ("a few small numbers", npy("<i2", "2,", &[7i16, -3]), vec![7f32, -3.0]),
        ("a few large ones", npy("<i4", "2,", &[9000, -9000]), vec![9000.0, -9000.0]),
        ("words by number", npy("<i4", "400,", &ids), ids.iter().map(|&id| id as f32).collect()),
    ] {
        assert_eq!(sandbox.write("x.npy", file).outputs("x.npy")[0].2, bytes(&expected), "{why}");
    }
}

#[test]
fn a_small_file_gets_no_huge_made_up_input() {
    Sandbox::with_model(echo([float(&[1 << 29])]).finish()).refuse("run model", "2.15 GB, which is too much");
}

#[test]
fn bundles_may_hold_bundles_and_models_without_an_ending() {
    let [zero, one] = [0.0, 1.0].map(|bias| affine(bias).finish());
    let inner = zipped(&[("zero.tflite", &zero), ("one.tflite", &one)]);
    let sandbox = Sandbox::with_model(zipped(&[("a.task", &inner), ("b.task", &zipped(&[("zero.tflite", &one)]))]));
    sandbox.write("x.bin", [0; 8]);
    for (member, bias) in [("a.task/zero.tflite", 0f32), ("b.task/zero.tflite", 1.0), ("one.tflite", 1.0)] {
        assert_eq!(sandbox.outputs(&format!("x.bin --member {member}"))[0].2, bytes(&[bias; 2]), "{member}");
    }
    sandbox
        .refuse("run model --member zero.tflite", r#""a.task/zero.tflite", "a.task/one.tflite", "b.task/zero.tflite""#);

    let language = zipped(&[("TF_LITE_PREFILL_DECODE", &one), ("TOKENIZER_MODEL", b"words")]);
    assert_eq!(sandbox.write("model", [vec![0; 4], language].concat()).outputs("x.bin")[0].2, bytes(&[1f32; 2]));
}

#[test]
fn a_bundle_runs_its_only_model_or_the_named_one() {
    let [zero, one] = [0.0, 1.0].map(|bias| affine(bias).finish());
    let sandbox = Sandbox::with_model([&[0, 0][..], &zipped(&[("notes.txt", b""), ("one.tflite", &one)])].concat());
    sandbox.write("x.bin", [0; 8]);
    assert_eq!(sandbox.outputs("-i x.bin")[0].2, bytes(&[1f32; 2]));

    sandbox.write("model", zipped(&[("one.tflite", &one), ("zero.tflite", &zero)]));
    sandbox.refuse("run model", r#"["one.tflite", "zero.tflite"]; pass --member"#);
    assert_eq!(sandbox.outputs("-i x.bin --member zero.tflite")[0].2, bytes(&[0f32; 2]));

    sandbox.write("model", zipped(&[("config.json", b"{}")])).refuse("run model", "no .tflite file");
}
