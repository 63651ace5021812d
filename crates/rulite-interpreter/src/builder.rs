use std::fmt;
use std::ops::RangeInclusive;
use std::sync::{Arc, Once};

use rulite_cpu::{Arithmetic, ContextError, CpuContext};
use rulite_delegate::{AsyncKernel, Delegate, DelegateResult, Subset};
use rulite_graph::{Node, OpCode};
use rulite_kernels::{Operator, Registry};
use rulite_tensor::Shape;

use crate::delegation::Delegates;
use crate::engine::{Engine, Settings};
use crate::entry_point::sealed::Key;
use crate::program::Program;
use crate::{Error, Interpreter, InterpreterOptions, Limits, Pool, Port, PortKey, Result, unclaimed};

/// The settings of a new [`Interpreter`], in any order.
///
/// ```no_run
/// # use rulite_interpreter as rulite;
/// # let model = rulite::Model::from_file("model.tflite")?;
/// use rulite::{Interpreter, Limits};
///
/// let interpreter = Interpreter::builder(&model)
///     .threads(4)
///     .signature("encode")
///     .input_shape("tokens", [1, 128])
///     .limits(Limits::default().with_memory(1 << 30))
///     .build()?;
/// # Ok::<(), rulite::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct InterpreterBuilder {
    pub(crate) program: Arc<Program>,
    pub(crate) settings: Settings,
    delegates: Delegates,
    context: Option<CpuContext>,
    threads: Option<usize>,
    signature: Option<String>,
    first_shapes: Vec<(InputKey, Shape)>,
}

#[derive(Clone)]
enum InputKey {
    Position(usize),
    Name(String),
}

impl InterpreterBuilder {
    pub(crate) fn new(program: Arc<Program>) -> Self {
        Self::with_settings(program, Settings::default())
    }

    pub(crate) fn with_settings(program: Arc<Program>, settings: Settings) -> Self {
        let (delegates, context, threads, signature, first_shapes) = Default::default();
        Self { program, settings, delegates, context, threads, signature, first_shapes }
    }

    /// Shares a context's threads and packed weights. Without this, the interpreter gets threads of its own, and
    /// shares packed weights with the model's other interpreters that do.
    pub fn context(self, context: &CpuContext) -> Self {
        Self { context: Some(context.clone()), ..self }
    }

    /// Uses at most this many threads. The default is all of a shared context's, and otherwise one.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// Chooses how quantized results are rounded.
    pub fn arithmetic(mut self, arithmetic: Arithmetic) -> Self {
        self.settings.arithmetic = arithmetic;
        self
    }

    /// Sets the options.
    pub fn options(mut self, options: InterpreterOptions) -> Self {
        self.settings.options = options;
        self
    }

    /// Sets the limits.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.settings.limits = limits;
        self
    }

    /// Uses these operators in place of rulite's own and of any added so far.
    pub fn registry(mut self, registry: Registry) -> Self {
        self.settings.registry = Some(Arc::new(registry));
        self
    }

    /// Adds a custom operator by its name, or overrides a builtin one, in every version. `factory` is called for each
    /// node that uses it.
    pub fn operator<O: Operator + 'static>(
        self,
        op: impl Into<OpCode>,
        factory: impl Fn(&Node) -> rulite_kernels::Result<O> + Send + Sync + 'static,
    ) -> Self {
        self.operator_versions(op, 0..=u32::MAX, factory)
    }

    /// [`operator`](Self::operator), for some versions only.
    pub fn operator_versions<O: Operator + 'static>(
        mut self,
        op: impl Into<OpCode>,
        versions: RangeInclusive<u32>,
        factory: impl Fn(&Node) -> rulite_kernels::Result<O> + Send + Sync + 'static,
    ) -> Self {
        self.settings.registry_mut().add(op, versions, factory);
        self
    }

    /// Gives an operator an asynchronous kernel, for [`Interpreter::async_runner`] on a model that is one such node.
    pub fn async_operator<K: AsyncKernel + 'static>(
        mut self,
        op: impl Into<OpCode>,
        factory: impl Fn(&Subset) -> DelegateResult<K> + Send + Sync + 'static,
    ) -> Self {
        self.delegates.async_operators.insert(op.into(), Arc::new(move |subset| Ok(Box::new(factory(subset)?))));
        self
    }

    /// Lets a delegate claim nodes, of those that earlier ones leave. What it then fails to prepare runs on the CPU: see
    /// [`Interpreter::delegate_failures`].
    pub fn delegate(mut self, delegate: impl Delegate) -> Self {
        self.delegates.list.push(Arc::new(delegate));
        self
    }

    /// [`delegate`](Self::delegate), but it claims now, and a failure is an error. Its kernels may keep state in it, so of
    /// the interpreters that the result builds, only one may be alive at a time.
    #[doc(hidden)]
    pub fn delegate_now(mut self, delegate: impl Delegate) -> DelegateResult<Self> {
        self = self.delegate(delegate);
        let mut delegates = std::mem::take(&mut self.delegates);
        let mut undelegated = self.clone();
        let cpu = undelegated.resolve()?.cpu;
        delegates.offer(&undelegated, &cpu).map_or(Ok(Self { delegates, ..self }), Err)
    }

    /// Makes the interpreter's inputs, outputs and `invoke` those of a signature.
    pub fn signature(self, key: impl Into<String>) -> Self {
        Self { signature: Some(key.into()), ..self }
    }

    /// Gives an input its first shape, in place of the stored one. Some models store shapes that do not fit together.
    pub fn input_shape(mut self, input: impl PortKey, shape: impl Into<Shape>) -> Self {
        let key = match input.erase() {
            Key::Position(position) => InputKey::Position(position),
            Key::Name(name) => InputKey::Name(name.to_owned()),
        };
        self.first_shapes.push((key, shape.into()));
        self
    }

    /// Makes an interpreter that is ready to run.
    pub fn build(mut self) -> Result<Interpreter> {
        let _span = tracing::debug_span!("build").entered();
        warn_if_unoptimized();
        let Start { entry, first_shapes, cpu } = self.resolve()?;
        let has_placeholders =
            first_shapes.is_empty() && self.program.entry_points[entry].inputs().iter().any(Port::is_free);
        let thread_limit = self.threads.unwrap_or(usize::MAX);
        let (mut delegates, mut settings) = (std::mem::take(&mut self.delegates), self.settings.clone());
        if !delegates.list.is_empty() {
            delegates.offer(&self, &cpu);
        }
        let (delegation, delegated) = delegates.apply(&mut settings, &cpu, thread_limit);
        let program = delegated.as_ref().unwrap_or(&self.program);
        unclaimed::check(&program.lowered, [settings.first_subgraph], settings.registry())?;
        let engine = Engine::new(program.graph_for(&settings, &cpu), settings, cpu, thread_limit);
        let program = Arc::clone(&self.program);
        Interpreter::start(self.program, engine, delegation, entry, &first_shapes).map_err(|error| match error {
            Error::Node { cause: rulite_kernels::Error::Invalid(_), .. } if has_placeholders => {
                Error::StoredShapes(Box::new(error))
            }
            error => error.after_resize(&program.lowered, &program.entry_points[entry], &first_shapes),
        })
    }

    /// The shape of each of the file's tensors in the entry point, unless it depends on data. Delegates take no part.
    #[doc(hidden)]
    pub fn shapes(mut self) -> Result<Vec<Option<Shape>>> {
        let Start { first_shapes, cpu, .. } = self.resolve()?;
        let (graph, subgraph) = (Arc::clone(&self.program.lowered), self.settings.first_subgraph);
        unclaimed::check(&graph, [subgraph], self.settings.registry())?;
        Engine::new(graph, self.settings, cpu, 1).into_shapes(subgraph, &first_shapes)
    }

    /// Makes interpreters of these settings as they are needed, so that any number of threads can run the model at once.
    pub fn pool(mut self) -> Result<Pool> {
        let entry = self.entry()?;
        self.context = Some(self.take_context()?);
        Ok(Pool::new(self, entry))
    }

    fn entry(&self) -> Result<usize> {
        self.signature.as_ref().map_or(Ok(0), |key| self.program.signature(key))
    }

    fn take_context(&mut self) -> Result<CpuContext> {
        Ok(match (self.context.take(), self.threads) {
            (_, Some(0)) => return Err(ContextError::NoThreads.into()),
            (Some(context), _) => context,
            (None, threads) => {
                self.program.context.get_or_init(CpuContext::default).with_own_threads(threads.unwrap_or(1))?
            }
        })
    }

    fn resolve(&mut self) -> Result<Start> {
        let entry = self.entry()?;
        let entry_point = &self.program.entry_points[entry];
        self.settings.first_subgraph = entry_point.subgraph();
        let count = self.program.lowered.subgraphs[entry_point.subgraph()].tensors.len();
        if let Some(&index) = self.settings.options.kept_tensors().last().filter(|&&index| index >= count) {
            return Err(Error::NoSuchTensor { index, count });
        }
        let first_shapes = self.first_shapes.iter().map(|(key, shape)| {
            let port = match key {
                InputKey::Position(position) => entry_point.input(*position),
                InputKey::Name(name) => entry_point.input(name),
            };
            Ok((port?.tensor(), shape.clone()))
        });
        let first_shapes = first_shapes.collect::<Result<Vec<_>>>()?;
        Ok(Start { entry, first_shapes, cpu: self.take_context()?.cpu(self.threads.unwrap_or(usize::MAX)) })
    }

    /// What keeps the model from running: each operator of any signature that there is no kernel for, or else why
    /// [`build`](Self::build) fails. Empty if nothing does.
    pub fn obstacles(&self) -> Vec<Error> {
        let roots = self.program.entry_points.iter().map(|entry| entry.subgraph());
        match unclaimed::check(&self.program.lowered, roots, self.settings.registry()) {
            Err(Error::Unclaimed(list)) if self.delegates.is_empty() => {
                list.into_iter().map(|one| Error::Unclaimed(vec![one])).collect()
            }
            _ => self.clone().build().err().into_iter().collect(),
        }
    }
}

fn warn_if_unoptimized() {
    static WARNING: Once = Once::new();
    if !rulite_cpu::internal::IS_OPTIMIZED {
        WARNING.call_once(|| {
            tracing::warn!(
                "rulite was built without optimization, and runs hundreds of times slower; build with --release, or \
                 add `[profile.dev.package.\"*\"]` with `opt-level = 3` and `debug-assertions = false` to Cargo.toml"
            );
        });
    }
}

impl fmt::Debug for InterpreterBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InterpreterBuilder")
            .field("signature", &self.signature)
            .field("threads", &self.threads)
            .field("options", &self.settings.options)
            .finish_non_exhaustive()
    }
}

/// What a builder's names and counts come to.
struct Start {
    entry: usize,
    /// Tensors and their shapes.
    first_shapes: Vec<(usize, Shape)>,
    cpu: rulite_cpu::Cpu,
}
