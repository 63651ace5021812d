use std::any::Any;
use std::sync::Arc;

use crate::{AsyncKernel, Candidates, DelegateResult, Invocation, Subset};

/// Something that runs parts of models: an accelerator, or another library.
///
/// An error from any method here or from [`DelegateKernel::prepare`] leaves the nodes concerned on the CPU, and the
/// interpreter keeps the reason.
pub trait Delegate: Send + Sync + 'static {
    /// A short name, for profiles and errors.
    fn name(&self) -> &str;

    /// What the delegate can do and what it needs.
    fn flags(&self) -> DelegateFlags {
        DelegateFlags::default()
    }

    /// Chooses nodes to run, by the indices that [`Candidates::nodes`] gives. It is called once for each subgraph.
    fn claim(&self, candidates: &mut Candidates<'_>) -> DelegateResult<Vec<usize>>;

    /// Makes the kernel for a subset of the claimed nodes. This is the place to take in the weights.
    fn kernel(&self, subset: &Subset) -> DelegateResult<Box<dyn DelegateKernel>>;

    /// Something to take this one's place, that keeps state for one interpreter. It is asked only if the flags want the
    /// graph [as stored](DelegateFlags::with_as_stored). `model` is the `Model` of the graph on offer.
    #[doc(hidden)]
    fn for_model(&self, _model: &dyn Any) -> DelegateResult<Option<Arc<dyn Delegate>>> {
        Ok(None)
    }
}

macro_rules! forward_through {
    ($pointer:ident) => {
        impl<D: Delegate + ?Sized> Delegate for $pointer<D> {
            fn name(&self) -> &str {
                D::name(self)
            }

            fn flags(&self) -> DelegateFlags {
                D::flags(self)
            }

            fn claim(&self, candidates: &mut Candidates<'_>) -> DelegateResult<Vec<usize>> {
                D::claim(self, candidates)
            }

            fn kernel(&self, subset: &Subset) -> DelegateResult<Box<dyn DelegateKernel>> {
                D::kernel(self, subset)
            }

            fn for_model(&self, model: &dyn Any) -> DelegateResult<Option<Arc<dyn Delegate>>> {
                D::for_model(self, model)
            }
        }
    };
}

forward_through!(Arc);
forward_through!(Box);

/// Runs one [`Subset`]. The tensors inside the subset are its own business: the interpreter gives them no memory.
pub trait DelegateKernel: Send {
    /// Gets ready for the shapes that `subset` now has. It is called before the first run and after each change of
    /// shape.
    ///
    /// Outputs whose shapes were not [propagated](DelegateFlags::with_propagated_shapes) get them here, through
    /// [`Subset::set_output_shape`], or else in each run.
    fn prepare(&mut self, subset: &mut Subset) -> DelegateResult;

    /// Computes every output.
    ///
    /// After an error [`prepare`](Self::prepare) is called again. If the device is lost, say so there, and the CPU
    /// takes over: even this run, unless an output or a variable was already given out. Otherwise the run fails.
    fn invoke(&mut self, invocation: &mut Invocation<'_>) -> DelegateResult;

    /// The asynchronous form of this kernel, for the shapes it was last prepared with.
    fn async_kernel(&mut self) -> DelegateResult<Box<dyn AsyncKernel>> {
        Err("it has no asynchronous kernel".into())
    }
}

/// What a [`Delegate`] can do and what it needs. By default it takes static shapes only, and is not profiled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct DelegateFlags {
    dynamic_tensors: bool,
    propagated_shapes: bool,
    operator_profiling: bool,
    as_stored: bool,
    irreplaceable: bool,
}

impl DelegateFlags {
    /// The delegate can run nodes whose shapes depend on data. Without this it is offered no such node, and shapes are
    /// always propagated for it.
    pub fn with_dynamic_tensors(self, dynamic_tensors: bool) -> Self {
        Self { dynamic_tensors, ..self }
    }

    /// The delegate wants the shapes of all tensors worked out for it, as far as the CPU's operators can tell them.
    pub fn with_propagated_shapes(self, propagated_shapes: bool) -> Self {
        Self { propagated_shapes, ..self }
    }

    /// The delegate's kernels [time](Invocation::record_time) their nodes, and profiles list those instead of the
    /// subset.
    pub fn with_operator_profiling(self, operator_profiling: bool) -> Self {
        Self { operator_profiling, ..self }
    }

    /// The delegate is shown the graph as LiteRT shows it: no weights are widened, and no kept tensor becomes an output.
    #[doc(hidden)]
    pub fn with_as_stored(self) -> Self {
        Self { as_stored: true, ..self }
    }

    /// The CPU does not take over a subset that the delegate's kernel fails at.
    #[doc(hidden)]
    pub fn with_irreplaceable(self, irreplaceable: bool) -> Self {
        Self { irreplaceable, ..self }
    }

    #[doc(hidden)]
    pub fn as_stored(self) -> bool {
        self.as_stored
    }

    #[doc(hidden)]
    pub fn irreplaceable(self) -> bool {
        self.irreplaceable
    }

    /// See [`with_dynamic_tensors`](Self::with_dynamic_tensors).
    pub fn dynamic_tensors(self) -> bool {
        self.dynamic_tensors
    }

    /// Whether shapes are propagated, because the delegate asked or because it takes no dynamic tensors.
    pub fn propagated_shapes(self) -> bool {
        self.propagated_shapes || !self.dynamic_tensors
    }

    /// See [`with_operator_profiling`](Self::with_operator_profiling).
    pub fn operator_profiling(self) -> bool {
        self.operator_profiling
    }
}
