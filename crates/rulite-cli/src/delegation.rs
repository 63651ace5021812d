//! The flags that choose a delegate.

use rulite::{Builtin, InterpreterBuilder, Model, OpCode};
use rulite_loopback::Loopback;

use crate::terminal::note;

#[derive(Clone, clap::Args)]
pub(crate) struct Delegation {
    /// Let this delegate run the operators that --claim names; `loopback` is the CPU again
    #[arg(long, value_name = "NAME", requires = "claim")]
    delegate: Option<Kind>,
    /// The operators for the delegate, such as ADD,CONV_2D
    #[arg(long, value_name = "OP,OP", value_delimiter = ',', value_parser = operator, requires = "delegate")]
    claim: Vec<OpCode>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    Loopback,
}

impl Delegation {
    pub(crate) fn add_to(&self, builder: InterpreterBuilder, model: &Model) -> InterpreterBuilder {
        note_unknown(&self.claim, model);
        match self.delegate {
            Some(Kind::Loopback) => builder.delegate(Loopback::new(self.claim.iter().cloned())),
            None => builder,
        }
    }
}

/// A builtin operator by its name, or else a custom one.
pub(crate) fn operator(name: &str) -> Result<OpCode, std::convert::Infallible> {
    Ok(Builtin::from_name(name).map_or_else(|| name.into(), OpCode::from))
}

/// Points out what is probably a misspelt builtin.
pub(crate) fn note_unknown(claimed: &[OpCode], model: &Model) {
    let nodes = || rulite::internal::lowered(model).subgraphs.iter().flat_map(|subgraph| &subgraph.nodes);
    for op in claimed.iter().filter(|&op| matches!(op, OpCode::Custom(_)) && nodes().all(|node| node.op != *op)) {
        let meant = Builtin::from_name(&op.to_string().to_uppercase());
        let advice = meant.map_or("`rulite inspect` lists them".to_owned(), |op| format!("try {}", op.name()));
        note(format_args!("\"{op}\" is neither a builtin operator nor a custom one of this model; {advice}"));
    }
}
