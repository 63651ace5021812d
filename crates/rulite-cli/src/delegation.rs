//! The flags that choose a delegate.

use anyhow::Result;
use rulite::{Builtin, InterpreterBuilder, Model, OpCode};
use rulite_loopback::Loopback;

use crate::terminal::note;

#[derive(Clone, clap::Args)]
pub(crate) struct Delegation {
    /// Let a delegate run what it can: `gpu`, or `loopback`, which is the CPU again and takes what --claim names
    #[arg(long, value_name = "NAME", requires_if("loopback", "claim"))]
    delegate: Option<Kind>,
    /// The operators for the loopback delegate, such as ADD,CONV_2D
    #[arg(long, value_name = "OP,OP", value_delimiter = ',', value_parser = operator, requires = "delegate")]
    claim: Vec<OpCode>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    Gpu,
    Loopback,
}

impl Delegation {
    pub(crate) fn add_to(&self, builder: InterpreterBuilder, model: &Model) -> Result<InterpreterBuilder> {
        match self.delegate {
            Some(Kind::Gpu) => {
                anyhow::ensure!(self.claim.is_empty(), "the GPU delegate takes all that it can; leave out --claim");
                with_gpu(builder)
            }
            Some(Kind::Loopback) => {
                note_unknown(&self.claim, model);
                Ok(builder.delegate(Loopback::new(self.claim.iter().cloned())))
            }
            None => Ok(builder),
        }
    }
}

#[cfg(feature = "gpu")]
fn with_gpu(builder: InterpreterBuilder) -> Result<InterpreterBuilder> {
    let gpu = rulite_gpu::Gpu::new();
    if let Ok(rulite_gpu::Adapter { name, is_software: true, .. }) = gpu.adapter() {
        note(format_args!("the GPU is {name}, a software driver; rulite's own kernels are faster"));
    }
    Ok(builder.delegate(gpu))
}

#[cfg(not(feature = "gpu"))]
fn with_gpu(_: InterpreterBuilder) -> Result<InterpreterBuilder> {
    anyhow::bail!("this rulite was built without the GPU delegate; build it with `--features gpu`")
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
