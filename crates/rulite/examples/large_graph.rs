//! Times the partitioner and the memory planner on random graphs of up to 100,000 nodes.
//!
//! `cargo run --release --example large_graph`

use std::time::Instant;

use rulite::internal::schema::{ModelWriter, Options, Subgraph, Tensor, TensorType};
use rulite::{Builtin, Interpreter, Model};

/// Each node reads the tensor before it and one of the last `reach`, so about half that many are alive at once.
fn random_graph(nodes: usize, reach: usize) -> rulite::Result<Model> {
    let (mut graph, tensor) = (Subgraph::default(), Tensor::new(TensorType::Float32, &[16]));
    let mut last = graph.input(tensor.clone());
    for node in 1..=nodes {
        let random = ((node as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as usize;
        let op = if random.is_multiple_of(2) { Builtin::Add } else { Builtin::Mul };
        let other = last - (random / 2 % reach.min(node)) as i32;
        last = graph.apply(op, &[last, other], Options::None, tensor.clone());
    }
    graph.outputs.push(last);
    Model::from_bytes(ModelWriter::from(graph).finish())
}

fn main() -> rulite::Result<()> {
    println!("{:>7} {:>7} {:>8} {:>10} {:>17}", "nodes", "reach", "subsets", "partition", "prepare and plan");
    for (nodes, reach) in [(10_000, 16), (100_000, 16), (10_000, 10_000), (100_000, 100_000)] {
        let model = random_graph(nodes, reach)?;
        let graph = &rulite::internal::lowered(&model).subgraphs[0];
        let start = Instant::now();
        let subsets = graph.partition(|node| graph.nodes[node].op == Builtin::Add.into(), true).len();
        let partition = start.elapsed();

        let mut interpreter = Interpreter::new(&model)?;
        let start = Instant::now();
        interpreter.resize_input(0, [32])?;
        println!("{nodes:>7} {reach:>7} {subsets:>8} {partition:>10.1?} {:>17.1?}", start.elapsed());
    }
    Ok(())
}
