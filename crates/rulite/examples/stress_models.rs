//! Writes models of very many nodes, in the forms that are hardest on a loader, to see how start-up and memory grow.
//!
//! `cargo run --example stress_models FOLDER 20000`, and then `rulite bench FOLDER/chain.tflite --seconds 0`

use std::error::Error;
use std::path::Path;
use std::{env, fs};

use rulite::Builtin;
use rulite::internal::schema::options::{ConcatenationOptions, IfOptions, StableHLOCompositeOptions};
use rulite::internal::schema::{Bytes, ModelWriter, Options, Subgraph, Tensor, TensorType};

const WIDTH: usize = 16;

fn row() -> Tensor {
    Tensor::new(TensorType::Float32, &[1, WIDTH as i32])
}

fn constant(graph: &mut Subgraph, rows: usize, value: usize) -> i32 {
    graph.tensor(Tensor::constant(&[rows as i32, WIDTH as i32], &vec![1.0 / value as f32; rows * WIDTH]))
}

fn apply(graph: &mut Subgraph, op: Builtin, inputs: &[i32]) -> i32 {
    graph.apply(op, inputs, Options::None, row())
}

/// Each of `count` nodes is made by `next` from its number and all results so far, the first of which is the input.
fn grown(count: usize, mut next: impl FnMut(&mut Subgraph, usize, &[i32]) -> i32) -> Subgraph {
    let mut graph = Subgraph::default();
    let mut results = vec![graph.input(row())];
    for node in 1..=count {
        results.push(next(&mut graph, node, &results));
    }
    graph.outputs.push(results[count]);
    graph
}

fn models(count: usize) -> [(&'static str, ModelWriter); 7] {
    let with_constants = |op, rows, is_folded| {
        grown(count, |graph, node, results| {
            let last = if is_folded && node == 1 { constant(graph, 1, 1) } else { results[node - 1] };
            let operand = constant(graph, rows, node);
            apply(graph, op, &[last, operand])
        })
    };
    let skips = grown(count, |graph, node, results| {
        apply(graph, Builtin::Maximum, &[results[node - 1], results[(node - 1).min(count - node)]])
    });
    let wide = grown(count, |graph, node, results| match node < count {
        true => apply(graph, Builtin::Neg, &results[..1]),
        false => graph.apply(Builtin::Concatenation, results, ConcatenationOptions::default(), row()),
    });
    let caller = grown(count / 2, |graph, node, results| {
        let options = StableHLOCompositeOptions { decomposition_subgraph_index: node as i32, ..Default::default() };
        graph.apply(Builtin::StablehloComposite, &results[node - 1..], options, row())
    });
    let callees = (0..count / 2).map(|_| grown(1, |graph, _, input| apply(graph, Builtin::Neg, input)));
    let depth = rulite::Limits::default().nesting();
    let branches = (1..=depth as i32).map(|callee| {
        grown(1, |graph, _, input| {
            let condition =
                graph.tensor(Tensor { data: Some(Bytes::new([1]).into()), ..Tensor::new(TensorType::Bool, &[1]) });
            let options = IfOptions { then_subgraph_index: callee, else_subgraph_index: callee, ..Default::default() };
            graph.apply(Builtin::If, &[condition, input[0]], options, row())
        })
    });
    let nested = ModelWriter::new(branches.chain([with_constants(Builtin::FullyConnected, WIDTH, false)]));
    [
        ("nested", nested),
        ("chain", with_constants(Builtin::Mul, 1, false).into()),
        ("folded", with_constants(Builtin::Mul, 1, true).into()),
        ("layers", with_constants(Builtin::FullyConnected, WIDTH, false).into()),
        ("skips", skips.into()),
        ("wide", wide.into()),
        ("subgraphs", ModelWriter::new([caller].into_iter().chain(callees))),
    ]
}

fn main() -> Result<(), Box<dyn Error>> {
    let [_, folder, nodes] = &Vec::from_iter(env::args())[..] else {
        return Err("usage: stress_models FOLDER NODES".into());
    };
    fs::create_dir_all(folder)?;
    for (name, model) in models(nodes.parse()?) {
        fs::write(Path::new(folder).join(name).with_extension("tflite"), model.finish())?;
    }
    Ok(())
}
