//! `partition`, and the delegate flags.

use rulite::internal::schema::{Builtin, ModelWriter, Options, Subgraph};
use serde_json::json;

use crate::sandbox::{Sandbox, affine, float};

#[test]
fn partition_clusters_unless_told_not_to() {
    let mut graph = Subgraph::default();
    let x = graph.input(float(&[1]));
    let ops = [Builtin::Abs, Builtin::Neg, Builtin::Abs];
    graph.outputs = ops.map(|op| graph.apply(op, &[x], Options::None, float(&[1]))).to_vec();
    let sandbox = Sandbox::with_model(ModelWriter::from(graph).finish());

    let expected = json!([
        { "delegated": true, "nodes": [0, 2], "input_tensors": [0], "output_tensors": [1, 3] },
        { "delegated": false, "nodes": [1], "input_tensors": [0], "output_tensors": [2] },
    ]);
    assert_eq!(sandbox.json("partition model --claim ABS,ADD --json"), expected);
    let outcome = sandbox.succeed("partition model --claim ABS,neg --no-delegate-clustering");
    assert!(outcome.out.ends_with("takes 2 of 3 nodes, in 2 subsets.\n"), "{}", outcome.out);
    assert!(outcome.errors.contains("\"neg\" is neither"), "{}", outcome.errors);
}

#[test]
fn the_loopback_delegate_runs_what_it_claims() {
    let (sandbox, flags) = (Sandbox::with_model(affine(1.0).finish()), "--delegate loopback --claim ADD");
    assert_eq!(sandbox.outputs(flags), sandbox.outputs(""));
    assert!(sandbox.succeed(&format!("bench model --seconds 0.01 --profile {flags}")).out.contains("ADD on loopback"));
    assert_eq!(sandbox.run("run model --claim ADD").code, Some(2));
}

#[test]
fn the_gpu_delegate_runs_the_model_or_names_the_feature_that_it_needs() {
    let sandbox = Sandbox::with_model(affine(1.0).finish());
    sandbox.refuse("run model --delegate gpu --claim ADD", "leave out --claim");
    assert_eq!(sandbox.run("run model --delegate loopback").code, Some(2));
    if cfg!(feature = "gpu") {
        assert_eq!(sandbox.outputs("--delegate gpu"), sandbox.outputs(""));
    } else {
        sandbox.refuse("run model --delegate gpu", "--features gpu");
    }
}

#[test]
#[cfg(feature = "gpu")]
fn a_profile_of_the_gpu_needs_adapter() {
    let sandbox = Sandbox::with_model(affine(1.0).finish());
    assert!(sandbox.succeed("bench model --seconds 0.01 --profile --delegate gpu").out.contains("delegate gpu"));
}
