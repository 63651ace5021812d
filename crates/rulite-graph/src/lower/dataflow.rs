//! Gives each tensor that is read, and is no variable, exactly one source, and checks that the source comes first.

use rulite_schema::Builtin;
use rulite_schema::internal::Place;

use super::{Defect, LoadError, constants};
use crate::{Node, OpCode, Subgraph, TensorDef};

pub(super) fn settle(subgraph: usize, graph: &mut Subgraph) -> Result<(), LoadError> {
    let whole = |defect: Defect| defect.at(Place::Subgraph(subgraph));
    let mut flow = Flow { sources: vec![None; graph.tensors.len()], tensors: &mut graph.tensors };
    for &input in &graph.inputs {
        // Some exporters store an example with an input.
        flow.tensors[input].constant = None;
        flow.supply(input, "an input").map_err(whole)?;
    }
    for (index, node) in graph.nodes.iter_mut().enumerate() {
        flow.run(node).map_err(|defect| defect.at(Place::Node { subgraph, index }))?;
    }
    graph.outputs.iter().try_for_each(|&output| flow.read(output)).map_err(whole)
}

struct Flow<'a> {
    tensors: &'a mut [TensorDef],
    /// What has supplied each tensor so far.
    sources: Vec<Option<&'static str>>,
}

impl Flow<'_> {
    fn run(&mut self, node: &mut Node) -> Result<(), Defect> {
        // Old converters wrote a placeholder when the new shape is in the options.
        if node.op == OpCode::Builtin(Builtin::Reshape)
            && let [_, Some(shape)] = node.inputs[..]
            && self.tensors[shape].info.shape.rank() != 1
            && self.read(shape).is_err()
        {
            node.inputs.pop();
        }
        node.inputs.iter().flatten().try_for_each(|&input| self.read(input))?;
        for &output in &node.outputs {
            let tensor = &mut self.tensors[output];
            if tensor.is_variable {
                if node.inputs.contains(&Some(output)) {
                    return Err(Defect::SecondSource { tensor: output, source_kind: "one of its own inputs" });
                }
                continue;
            }
            // Some exporters leave data with what a node computes.
            tensor.constant = None;
            self.supply(output, "a node's output")?;
        }
        Ok(())
    }

    fn supply(&mut self, tensor: usize, source: &'static str) -> Result<(), Defect> {
        self.sources[tensor]
            .replace(source)
            .map_or(Ok(()), |source_kind| Err(Defect::SecondSource { tensor, source_kind }))
    }

    fn read(&mut self, index: usize) -> Result<(), Defect> {
        let tensor = &mut self.tensors[index];
        if self.sources[index].is_some() || tensor.is_variable {
            return Ok(());
        }
        if tensor.constant.is_none() && tensor.info.shape.elements() > 0 {
            return Err(Defect::NoSource(index));
        }
        // A file cannot tell a constant without elements from a tensor without data.
        tensor.constant.get_or_insert_with(constants::empty);
        self.sources[index] = Some("a constant that was read");
        Ok(())
    }
}
