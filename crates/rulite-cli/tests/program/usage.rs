//! Exit codes, flags and the shell.

use rulite::internal::schema::options::CallOnceOptions;
use rulite::internal::schema::{Builtin, ModelWriter, Options, Subgraph, Tensor};

use crate::sandbox::{Sandbox, affine, bytes, echo, float};

#[test]
fn wrong_usage_exits_with_two() {
    let sandbox = Sandbox::with_model(affine(0.0).finish());
    for words in [
        "",
        "run",
        "run model --threads 0",
        "run model --runs 0",
        "run model --isa imaginary",
        "run model --cache-policy sometimes",
        "bench model --seconds=-1",
        "diff model",
        "diff model model --tolerance nan",
        "diff model -- --imaginary",
    ] {
        assert_eq!(sandbox.run(words).code, Some(2), "{words}");
    }
}

#[test]
fn no_flag_changes_a_float_answer() {
    let sandbox = Sandbox::with_model(affine(0.5).finish());
    sandbox.write("x.bin", bytes(&[1f32, 2.0]));
    for flags in [
        "--threads 2 --runs 3",
        "--exact --isa portable --no-fusion --cache-policy never",
        "--preserve-all-tensors --no-delegate-clustering",
        "--release-dynamic-tensors --large-tensor-threshold 4",
    ] {
        assert_eq!(sandbox.outputs(&format!("-i x.bin {flags}"))[0].2, bytes(&[2.5f32, 4.5]), "{flags}");
    }
}

#[test]
fn a_file_that_is_no_model_is_told_what_it_is() {
    let model = affine(0.0).finish();
    for (file, cause) in [
        (&b""[..], "empty"),
        (&model[..model.len() / 2], "truncated"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (b"<!DOCTYPE html>", "web page"),
        (b"\x1f\x8b\x08", "gzip"),
        (b"\x89HDF\r\n\x1a\n", "Keras"),
        (b"LITERTLM", "cut short"),
        (b"\xff\xd8\xff\xe0", "picture"),
    ] {
        Sandbox::with_model(file).refuse("run model", cause);
    }
    let sandbox = Sandbox::with_model(model);
    sandbox.refuse("run absent.tflite", "absent.tflite");
    sandbox.refuse("run .", "folder");
    sandbox.refuse("run absent.tflite --mmap", "absent.tflite");
    sandbox.succeed("run model --mmap");
}

#[test]
fn a_refusal_at_a_limit_names_its_flag() {
    let mut graph = Subgraph::default();
    let (x, copies) = (graph.input(float(&[1])), graph.tensor(Tensor::constant(&[1], &[1 << 29])));
    graph.outputs = vec![graph.apply(Builtin::Tile, &[x, copies], Options::None, float(&[-1]))];
    let sandbox = Sandbox::with_model(ModelWriter::from(graph).finish());

    sandbox.refuse("run model", "--growth-limit");
    sandbox.refuse("run model --growth-limit 100000000 --memory-limit 100000000", "--memory-limit");
    assert!(sandbox.succeed("inspect model").out.contains("raise it with --growth-limit"));

    sandbox.write("model", echo([float(&[1; 33])]).finish()).refuse("run model", "--rank-limit");
    sandbox.succeed("run model --rank-limit 33");

    let caller = |callee| {
        let mut graph = Subgraph::default();
        let options = CallOnceOptions { init_subgraph_index: callee, ..Default::default() };
        graph.node(Builtin::CallOnce, &[], &[], options);
        graph
    };
    sandbox.write("model", ModelWriter::new((1..=33).map(caller).chain([Subgraph::default()])).finish());
    sandbox.refuse("run model", "--nesting-limit");
    sandbox.succeed("run model --nesting-limit 33");
}

#[test]
fn placeholder_shapes_name_a_cure_of_this_program() {
    let mut graph = Subgraph::default();
    let (x, halves) = (graph.input(float(&[-1])), graph.tensor(Tensor::constant(&[2], &[2, -1])));
    graph.outputs = vec![graph.apply(Builtin::Reshape, &[x, halves], Options::None, float(&[2, -1]))];
    let report = Sandbox::with_model(ModelWriter::from(graph).finish()).succeed("inspect model").out;
    assert!(report.contains("give `rulite run` inputs"), "{report}");
}

#[test]
fn a_closed_pipe_ends_the_program_quietly() {
    let sandbox = Sandbox::with_model(affine(0.0).finish());
    for words in ["inspect model", "inspect model --json", "completions bash"] {
        let (_, closed) = std::io::pipe().unwrap();
        let output = sandbox.command(words).stdout(closed).output().unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &[][..]), "{words}");
    }
}

#[test]
fn completions_know_the_flags() {
    assert!(Sandbox::with_model("").succeed("completions zsh").out.contains("--cache-policy"));
}
