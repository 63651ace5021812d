//! The flags that say how to run a model.

use std::num::NonZeroUsize;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use rulite::{
    Arithmetic, CachePolicy, CpuContext, EntryPoint, Interpreter, InterpreterBuilder, InterpreterOptions, Isa, Limits,
    Model, Tensor,
};

use crate::cures::with_flags;
use crate::delegation::Delegation;
use crate::terminal::{listed, note};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "How to run")]
pub(crate) struct Settings {
    /// Use at most this many threads; `auto` is one for each core
    #[arg(long, value_name = "N", default_value = "1", value_parser = threads)]
    pub(crate) threads: NonZeroUsize,
    /// Round quantized operators bit for bit as LiteRT's reference kernels do
    #[arg(long)]
    exact: bool,
    /// Force an instruction set; `portable` is always there [default: the fastest]
    #[arg(long, value_name = "NAME", value_parser = isa)]
    isa: Option<Isa>,
    /// Run the graph as the file has it, without rewrites
    #[arg(long)]
    no_fusion: bool,
    /// When packed weights are kept between runs
    #[arg(long, value_name = "WHEN", default_value = "always", value_parser = cache_policy())]
    cache_policy: CachePolicy,
    /// Give every intermediate tensor memory of its own
    #[arg(long)]
    pub(crate) preserve_all_tensors: bool,
    /// Free tensors of data-dependent shape after their last use
    #[arg(long)]
    release_dynamic_tensors: bool,
    /// Allocate tensors of this size and over just in time, outside the arena; 0 is off
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    large_tensor_threshold: usize,
    /// Keep the nodes' order when partitioning for a delegate
    #[arg(long)]
    no_delegate_clustering: bool,
    /// Refuse a model whose tensors need more memory than this
    #[arg(long, value_name = "BYTES", default_value_t = Limits::default().memory())]
    memory_limit: usize,
    /// Refuse a step of over 128 MiB that is this many times larger than the weights and inputs
    #[arg(long, value_name = "N", default_value_t = Limits::default().growth())]
    growth_limit: usize,
    /// Refuse a tensor of more dimensions than this
    #[arg(long, value_name = "N", default_value_t = Limits::default().rank())]
    rank_limit: usize,
    /// Refuse subgraphs that call one another deeper than this
    #[arg(long, value_name = "N", default_value_t = Limits::default().nesting())]
    nesting_limit: usize,
    #[command(flatten)]
    delegation: Delegation,
}

impl Settings {
    pub(crate) fn isa(&self) -> Isa {
        self.isa.unwrap_or_else(Isa::detect)
    }

    pub(crate) fn context(&self) -> Result<CpuContext> {
        Ok(CpuContext::builder().threads(self.threads.get()).isa(self.isa()).cache_policy(self.cache_policy).build()?)
    }

    pub(crate) fn builder(&self, model: &Model, entry_point: &EntryPoint) -> Result<InterpreterBuilder> {
        let options = InterpreterOptions::default()
            .with_fusion_disabled(self.no_fusion)
            .with_preserve_all_tensors(self.preserve_all_tensors)
            .with_release_dynamic_tensors(self.release_dynamic_tensors)
            .with_large_tensor_threshold(self.large_tensor_threshold)
            .with_delegate_clustering_disabled(self.no_delegate_clustering);
        let arithmetic = if self.exact { Arithmetic::Exact } else { Arithmetic::Fast };
        let limits = Limits::default()
            .with_memory(self.memory_limit)
            .with_growth(self.growth_limit)
            .with_rank(self.rank_limit)
            .with_nesting(self.nesting_limit);

        let mut builder = Interpreter::builder(model)
            .context(&self.context()?)
            .options(options)
            .arithmetic(arithmetic)
            .limits(limits);
        if let Some(key) = entry_point.key() {
            builder = builder.signature(key);
        }
        self.delegation.add_to(builder, model, self.threads.get())
    }

    /// An interpreter that is prepared for the shapes of `inputs`, and holds their values.
    pub(crate) fn interpreter(
        &self,
        model: &Model,
        entry_point: &EntryPoint,
        inputs: &[Tensor],
    ) -> Result<Interpreter> {
        let mut builder = self.builder(model, entry_point)?;
        for (position, input) in inputs.iter().enumerate() {
            builder = builder.input_shape(position, input.shape());
        }
        let mut interpreter = builder.build()?;
        interpreter.delegate_failures().iter().for_each(|failure| note(failure.worded(with_flags)));
        set_inputs(&mut interpreter, inputs)?;
        Ok(interpreter)
    }
}

pub(crate) fn set_inputs(interpreter: &mut Interpreter, inputs: &[Tensor]) -> rulite::Result<()> {
    inputs.iter().enumerate().try_for_each(|(position, input)| interpreter.set_input(position, input.view()))
}

fn threads(text: &str) -> Result<NonZeroUsize, &'static str> {
    match text {
        "auto" => Ok(std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN)),
        _ => text.parse().map_err(|_| "give a count of 1 or more, or `auto`"),
    }
}

fn isa(name: &str) -> Result<Isa, String> {
    Isa::from_name(name).ok_or_else(|| format!("this CPU has: {}", listed(Isa::available())))
}

fn cache_policy() -> impl TypedValueParser<Value = CachePolicy> {
    PossibleValuesParser::new(["never", "narrow", "always"]).map(|name| match name.as_str() {
        "never" => CachePolicy::Never,
        "narrow" => CachePolicy::Narrow,
        _ => CachePolicy::Always,
    })
}
