//! The flags that choose a delegate.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rulite::{Builtin, InterpreterBuilder, Model, OpCode};
use rulite_loopback::Loopback;
use rulite_plugin::Plugin;

use crate::terminal::note;

#[derive(Clone, clap::Args)]
pub(crate) struct Delegation {
    /// Let a delegate run what it can: `gpu`; one of LiteRT's plug-ins, such as libedgetpu.so.1; or `loopback`, which is
    /// the CPU again and takes what --claim names
    #[arg(long, value_name = "NAME|PATH", requires_if("loopback", "claim"))]
    delegate: Option<PathBuf>,
    /// An option for the plug-in; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = option, requires = "delegate")]
    delegate_option: Vec<(String, String)>,
    /// The operators for the loopback delegate, such as ADD,CONV_2D
    #[arg(long, value_name = "OP,OP", value_delimiter = ',', value_parser = operator, requires = "delegate")]
    claim: Vec<OpCode>,
}

impl Delegation {
    pub(crate) fn add_to(
        &self,
        builder: InterpreterBuilder,
        model: &Model,
        threads: usize,
    ) -> Result<InterpreterBuilder> {
        let Some(delegate) = &self.delegate else { return Ok(builder) };
        let own = delegate.to_str().filter(|name| matches!(*name, "gpu" | "loopback"));
        ensure!(
            self.claim.is_empty() || own == Some("loopback"),
            "this delegate takes all that it can; leave out --claim"
        );
        ensure!(
            self.delegate_option.is_empty() || own.is_none(),
            "only a plug-in has options; leave out --delegate-option"
        );
        match own {
            Some("gpu") => with_gpu(builder),
            Some(_) => {
                note_unknown(&self.claim, model);
                Ok(builder.delegate(Loopback::new(self.claim.iter().cloned())))
            }
            None => Ok(builder.delegate(self.plugin(delegate)?.with_threads(threads))),
        }
    }

    #[expect(unsafe_code, reason = "the user asks for it")]
    fn plugin(&self, library: &Path) -> Result<Plugin> {
        // The system's loader does not look for a bare name in the current folder.
        let path = if library.is_file() { std::path::absolute(library)? } else { library.to_owned() };
        // SAFETY: whoever names a library on the command line vouches for it.
        unsafe { Plugin::load(path, self.delegate_option.iter().cloned()) }
            .with_context(|| format!("--delegate takes gpu, loopback or a plug-in, and cannot load {library:?}"))
    }
}

fn option(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("write it as KEY=VALUE")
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
