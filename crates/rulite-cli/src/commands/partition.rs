//! `rulite partition`

use std::io::Write;

use anyhow::Result;
use rulite::OpCode;
use rulite::delegate::NodeSubset;
use serde_json::json;

use crate::delegation::{note_unknown, operator};
use crate::nodes;
use crate::source::Source;
use crate::terminal::{self, Table, counted};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    source: Source,
    /// The operators that the delegate takes, such as ADD,CONV_2D
    #[arg(long, value_name = "OP,OP", value_delimiter = ',', value_parser = operator, required = true)]
    claim: Vec<OpCode>,
    /// Keep the nodes' order
    #[arg(long)]
    no_delegate_clustering: bool,
    /// Print a JSON list, with the indices of each subset's nodes and tensors
    #[arg(long)]
    json: bool,
}

pub(crate) fn execute(arguments: &Arguments, out: &mut dyn Write) -> Result<()> {
    let model = arguments.source.open()?;
    note_unknown(&arguments.claim, &model);
    let subgraph = &rulite::internal::lowered(&model).subgraphs[arguments.source.entry_point(&model)?.subgraph()];
    let is_claimed = |node: usize| arguments.claim.contains(&subgraph.nodes[node].op);
    let subsets = subgraph.partition(is_claimed, !arguments.no_delegate_clustering);

    if arguments.json {
        let describe = |NodeSubset { delegated, nodes, input_tensors, output_tensors, .. }| {
            json!({
                "delegated": delegated,
                "nodes": nodes,
                "input_tensors": input_tensors,
                "output_tensors": output_tensors,
            })
        };
        return Ok(terminal::write_json(out, &subsets.into_iter().map(describe).collect())?);
    }
    let mut table = Table::new(&[">subset", "runs on", ">inputs", ">outputs", "nodes", "operators"]);
    for (number, subset) in subsets.iter().enumerate() {
        let place = if subset.delegated { "delegate" } else { "CPU" };
        let inputs = subset.input_tensors.iter().filter(|&&input| subgraph.tensors[input].constant.is_none()).count();
        let (nodes, operators) = (nodes::ranges(&subset.nodes), nodes::operators(subgraph, &subset.nodes));
        table.row(&[&number, &place, &inputs, &subset.output_tensors.len(), &nodes, &operators]);
    }
    let delegated = Vec::from_iter(subsets.iter().filter(|subset| subset.delegated).map(|subset| subset.nodes.len()));
    let (taken, all) = (delegated.iter().sum::<usize>(), subgraph.nodes.len());
    let subsets = counted(delegated.len(), "subset");
    Ok(writeln!(out, "{table}\nThe delegate takes {taken} of {all} nodes, in {subsets}.")?)
}
