//! The page that lists the operators.

use anyhow::Result;
use serde_json::Value;

use crate::shell::{Run, build_for_checks, command, target};

/// docs/operators.md, from the registry of a fresh build.
pub(crate) fn page() -> Result<String> {
    // An example brings in the dependencies of tests, as in the chores that follow.
    build_for_checks("--bin rulite --example stress_models")?;
    let operators: Vec<Value> =
        serde_json::from_str(&command(target().join("debug/rulite"), "operators --json").read()?)?;
    let rows = |kind: &str| -> Vec<String> {
        let row = |operator: &Value| {
            let (lowest, highest) = (&operator["lowest_version"], &operator["highest_version"]);
            let versions = if lowest == highest { lowest.to_string() } else { format!("{lowest} to {highest}") };
            format!("| `{}` | {versions} |\n", operator["name"].as_str().unwrap_or_default())
        };
        operators.iter().filter(|operator| operator["kind"] == kind).map(row).collect()
    };
    let (builtin, custom) = (rows("builtin"), rows("custom"));
    Ok(format!(
        "# Operators

<!-- `cargo xtask codegen` makes this page from the registry. -->

rulite has kernels for {} builtin and {} custom operators. A node that asks for a newer version, or for a type or an option
that its kernel lacks, is refused with an error that says so. `rulite inspect MODEL` lists every obstacle to running a
model, and `rulite operators` prints these tables.

Three answers follow LiteRT rather than the operator's options:

| Operator | What both do |
|---|---|
| `CONCATENATION` | Of two to five float or 8-bit inputs, it ignores a fused activation. |
| `GELU` | In int16, it does not add the output's zero point. |
| `odml.scaled_dot_product_attention` | It reads `scale` and `logit_cap` as 4-byte floats, even where 8 bytes are stored. Write them in 4. |

## A smaller build

With `default-features = false`, the crate `rulite` has only the operators that nearly all models need: elementwise ones,
layers, movement and reductions. These features add the others, and `rulite inspect MODEL` names those that a model needs.

| Feature | Operators |
|---|---|
| `control` | Loops, branches, composites, resource variables and tables |
| `detection` | Boxes and their suppression |
| `flex` | TensorFlow's own |
| `random` | Random numbers |
| `recurrent` | LSTM, RNN and SVDF |
| `signal` | Fourier transforms and audio features |
| `text` | `LSH_PROJECTION` and `SKIP_GRAM` |
| `transformer` | Attention and mixtures of experts, as custom operators |
| `volume` | Convolutions in three dimensions |

## Builtin operators

| Operator | Versions |
|---|---|
{}
## Custom operators

Those whose names start with `Flex` are TensorFlow operators, which rulite runs without TensorFlow.

| Operator | Versions |
|---|---|
{}",
        builtin.len(),
        custom.len(),
        builtin.concat(),
        custom.concat()
    ))
}
