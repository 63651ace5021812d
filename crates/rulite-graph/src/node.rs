use std::fmt;
use std::sync::Arc;

use rulite_schema::options::{
    CallOnceOptions, IfOptions, StableHLOCompositeOptions, StablehloCaseOptions, StablehloReduceWindowOptions,
    StablehloScatterOptions, WhileOptions,
};
use rulite_schema::{Builtin, Options};

/// Which operator a node applies.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OpCode {
    /// One of the format's own.
    Builtin(Builtin),
    /// One that goes by a name.
    Custom(Arc<str>),
}

impl From<Builtin> for OpCode {
    fn from(builtin: Builtin) -> Self {
        Self::Builtin(builtin)
    }
}

impl From<&str> for OpCode {
    fn from(name: &str) -> Self {
        Self::Custom(name.into())
    }
}

impl fmt::Display for OpCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Builtin(builtin) => f.pad(builtin.name()),
            Self::Custom(name) => f.pad(&name.escape_debug().to_string()),
        }
    }
}

/// One use of an operator.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Node {
    /// The operator.
    pub op: OpCode,
    /// The version of the operator that the model asks for.
    pub version: u32,
    /// The operator's options.
    pub options: Options,
    /// The tensors that it reads, with `None` for an optional one that is left out.
    pub inputs: Vec<Option<usize>>,
    /// The tensors that it writes.
    pub outputs: Vec<usize>,
    /// Tensors without data that carry the quantization of values inside the operator.
    pub intermediates: Vec<usize>,
    /// The file's nodes that this one stands for: just one, until rewrites fuse some.
    pub sources: Vec<usize>,
}

impl Node {
    /// A node of version 1 that is connected to nothing.
    pub fn new(op: impl Into<OpCode>, options: impl Into<Options>) -> Self {
        Self {
            op: op.into(),
            version: 1,
            options: options.into(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            intermediates: Vec::new(),
            sources: Vec::new(),
        }
    }

    /// The subgraphs that the node runs, as its options number them.
    pub fn callees(&self) -> Vec<i32> {
        let OpCode::Builtin(builtin) = self.op else { return Vec::new() };
        let options = &self.options;
        match builtin {
            Builtin::If => {
                let IfOptions { then_subgraph_index, else_subgraph_index } = options.get();
                vec![then_subgraph_index, else_subgraph_index]
            }
            Builtin::While => {
                let WhileOptions { cond_subgraph_index, body_subgraph_index } = options.get();
                vec![cond_subgraph_index, body_subgraph_index]
            }
            Builtin::CallOnce => vec![options.get::<CallOnceOptions>().init_subgraph_index],
            Builtin::StablehloCase => options.get::<StablehloCaseOptions>().branch_subgraph_indices,
            Builtin::StablehloComposite => {
                vec![options.get::<StableHLOCompositeOptions>().decomposition_subgraph_index]
            }
            Builtin::StablehloReduceWindow => vec![options.get::<StablehloReduceWindowOptions>().body_subgraph_index],
            Builtin::StablehloScatter => {
                vec![options.get::<StablehloScatterOptions>().update_computation_subgraph_index]
            }
            _ => Vec::new(),
        }
    }
}
