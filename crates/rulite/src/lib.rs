//! Runs TensorFlow Lite (LiteRT) `.tflite` models, in Rust alone.
//!
//! ```
//! use rulite::{Model, TensorRef};
//!
//! # let (path, pixels) = (concat!(env!("CARGO_MANIFEST_DIR"), "/../rulite-cli/demo/digits.tflite"), [0.0f32; 64]);
//! let model = Model::from_file(path)?;
//! let scores = model.run([TensorRef::new([1, 8, 8, 1], &pixels)?])?.reals(0)?;
//! assert_eq!(scores.len(), 10);
//! # Ok::<(), rulite::Error>(())
//! ```
//!
//! Without optimization that is hundreds of times slower. These lines of your `Cargo.toml` mend debug builds:
//!
//! ```toml
//! [profile.dev.package."*"]
//! opt-level = 3
//! debug-assertions = false
//! overflow-checks = false
//! ```
//!
//! A [`Model`] is loaded once, and any number of threads can [run](Model::run) it. An [`Interpreter`] belongs to one at a
//! time, and reads and writes its tensors in place. [`Interpreter::builder`] chooses threads, [`InterpreterOptions`],
//! [`Limits`] and custom [`operator`]s, for an interpreter or for a [`Pool`] of them.
//!
//! | To | See |
//! |---|---|
//! | Learn a model's inputs and outputs | [`Model::main`], [`Model::signatures`] |
//! | Give and get real numbers, where the model is quantized | [`Port::quantize`], [`Outputs::reals`], [`Interpreter::set_input_reals`] |
//! | Serve many streams with a model that has state | [`Model::run_from`], [`State`] |
//! | Change the inputs' shapes | [`Interpreter::resize_inputs`] |
//! | Use several threads, or share them between interpreters | [`InterpreterBuilder::threads`], [`CpuContext`] |
//! | Get LiteRT's reference results bit for bit | [`Arithmetic::Exact`] |
//! | Run a stranger's model | [`Limits`], [`Interpreter::invoke_until`] |
//! | Find out why a model does not run, or is slow | [`InterpreterBuilder::obstacles`], [`Interpreter::profile`] |
//! | Add an operator | [`operator`] |
//! | Run on an accelerator | [`delegate`]; the crates `rulite-gpu` and `rulite-plugin` |
//!
//! The default feature `operators` brings every operator. Without it there are those that nearly all models need, and
//! `rulite inspect` names the features for the rest of a model's.
//!
//! The default feature `metadata` reads a model's `TFLITE_METADATA`, its attached files and zip bundles. With the
//! features `ndarray` and `faer`, their arrays and matrices are [inputs](AsTensor), and a [`TensorView`] lends itself as one.
//!
//! All that these pages show is stable. What they hide, such as the module `internal`, may change in any release.

#![forbid(unsafe_code)]

pub use rulite_cpu::{Arithmetic, CachePolicy, CacheStatistics, ContextError, CpuContext, CpuContextBuilder, Isa};
pub use rulite_graph::{Builtin, OpCode};
#[cfg(feature = "metadata")]
pub use rulite_interpreter::Bundle;
pub use rulite_interpreter::{
    ArenaSlot, Canceller, Cure, EntryPoint, Error, Interpreter, InterpreterBuilder, InterpreterOptions, Lease, Limits,
    Model, NodeDescription, Outputs, Pool, Port, PortKey, Result, SignatureRunner, State, StepProfile, Unclaimed,
    Wording,
};
#[cfg(feature = "metadata")]
pub use rulite_schema::metadata;
pub use rulite_schema::{Error as LoadError, FilePart, ForeignFile};
pub use rulite_tensor::{
    Affine, AsTensor, Blockwise, Bool, Complex32, Complex64, Constant, ConstantId, DType, Element,
    Error as TensorError, PerChannel, Quantization, Shape, Strings, Tensor, TensorInfo, TensorRef, TensorView,
    TensorViewMut, bf16, f16,
};

/// Operators of your own: implement [`Operator`](operator::Operator) and give a factory for it to
/// [`InterpreterBuilder::operator`].
///
/// ```no_run
/// use rulite::operator::{EvalNode, FlexBuffer, Node, Operator, PrepareNode, Result};
///
/// struct Scale(f32);
///
/// impl Operator for Scale {
///     fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
///         node.set_output_shape(0, &node.input(0)?.shape)
///     }
///
///     fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
///         node.unary::<f32>()?.map(|x| x * self.0);
///         Ok(())
///     }
/// }
///
/// fn scale(node: &Node) -> Result<Scale> {
///     let factor = FlexBuffer::parse(node.options.custom())?.get("factor").and_then(|factor| factor.as_f64());
///     Ok(Scale(factor.unwrap_or(1.0) as f32))
/// }
///
/// let model = rulite::Model::from_file("scaled.tflite")?;
/// let interpreter = rulite::Interpreter::builder(&model).operator("Scale", scale).build()?;
/// # Ok::<(), rulite::Error>(())
/// ```
pub mod operator {
    pub use rulite_kernels::{
        Cpu, Error, EvalNode, FlexBuffer, InOut, Node, Operator, Options, PrepareNode, Registry, Result, Scratch,
        Standalone, options,
    };
}

/// Running parts of a model elsewhere: implement [`Delegate`](delegate::Delegate) and give it to
/// [`InterpreterBuilder::delegate`]. The `rulite-loopback` crate is a complete example.
pub mod delegate {
    pub use rulite_delegate::{
        AsyncKernel, BufferHandle, Candidates, Delegate, DelegateError, DelegateFlags, DelegateKernel, DelegateResult,
        DeviceBuffer, Invocation, Job, NodeSubset, Subset, Task, TaskError, TensorDef,
    };
    pub use rulite_graph::{Node, Options, options};
    pub use rulite_interpreter::{AsyncRunner, DelegateFailure};
    pub use rulite_kernels::geometry;
}

/// What rulite's own programs need. It is not offered to users and may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use rulite_cpu::internal::measure_peak;
    pub use rulite_delegate::internal::Plan;
    pub use rulite_graph::internal::{Graph, Subgraph, dtype};
    pub use rulite_interpreter::internal::{file, lowered, own_context, with_graph};
    pub use rulite_kernels::internal::feature_for;
    pub use rulite_tensor::internal::{ALIGNMENT, Buffer};

    /// A file's structure as it is stored, and the writer of files.
    pub mod schema {
        pub use rulite_schema::internal::{
            ABSENT, Bytes, Model, ModelWriter, Node, OperatorCode, Quantization, Scalar, SparseDimension, Sparsity,
            Subgraph, Tensor,
        };
        pub use rulite_schema::{Builtin, Options, TensorType, options};
    }
}
