//! Runs TensorFlow Lite (LiteRT) `.tflite` models, in Rust alone.
//!
//! ```no_run
//! # let pixels = [0.0; 224 * 224 * 3];
//! let model = rulite::Model::from_file("mobilenet.tflite")?;
//! let mut interpreter = rulite::Interpreter::new(&model)?;
//! interpreter.input_mut::<f32>(0)?.copy_from_slice(&pixels);
//! interpreter.invoke()?;
//! let scores: &[f32] = interpreter.output("logits")?;
//! # Ok::<(), rulite::Error>(())
//! ```
//!
//! A [`Model`] is loaded once and shared; each [`Interpreter`] runs it on one set of inputs at a time.
//! [`Interpreter::builder`] chooses threads, [`InterpreterOptions`], [`Limits`] and custom [`operator`]s.
//!
//! | To | See |
//! |---|---|
//! | Learn a model's inputs and outputs | [`Model::main`], [`Model::signatures`] |
//! | Change the inputs' shapes | [`Interpreter::resize_inputs`] |
//! | Use several threads, or share them between interpreters | [`InterpreterBuilder::threads`], [`CpuContext`] |
//! | Get LiteRT's reference results bit for bit | [`Arithmetic::Exact`] |
//! | Run a stranger's model | [`Limits`], [`Interpreter::invoke_until`] |
//! | Find out why a model does not run, or is slow | [`InterpreterBuilder::obstacles`], [`Interpreter::profile`] |
//! | Add an operator | [`operator`] |
//! | Run on an accelerator | [`delegate`]; the crate `rulite-gpu` |
//!
//! The default feature `metadata` reads a model's `TFLITE_METADATA`, its attached files and zip bundles.
//!
//! All that these pages show is stable. What they hide, such as the module `internal`, may change in any release.

#![forbid(unsafe_code)]

pub use rulite_cpu::{Arithmetic, CachePolicy, CacheStatistics, ContextError, CpuContext, CpuContextBuilder, Isa};
pub use rulite_graph::{Builtin, OpCode};
pub use rulite_interpreter::{
    ArenaSlot, Canceller, EntryPoint, Error, Interpreter, InterpreterBuilder, InterpreterOptions, Limits, Model,
    NodeDescription, Port, PortKey, Result, SignatureRunner, StepProfile, Unclaimed,
};
#[cfg(feature = "metadata")]
pub use rulite_schema::metadata;
pub use rulite_schema::{Error as LoadError, FilePart, ForeignFile};
pub use rulite_tensor::{
    Affine, Blockwise, Bool, Complex32, Complex64, Constant, ConstantId, DType, Element, Error as TensorError,
    PerChannel, Quantization, Shape, Strings, Tensor, TensorInfo, TensorView, TensorViewMut, bf16, f16,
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
}

/// What rulite's own programs need. It is not offered to users and may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use rulite_interpreter::internal::*;

    pub mod cpu {
        pub use rulite_cpu::internal::*;
        pub use rulite_cpu::*;
    }

    pub mod graph {
        pub use rulite_graph::internal::*;
        pub use rulite_graph::*;
    }

    pub mod schema {
        pub use rulite_schema::internal::*;
        pub use rulite_schema::*;
    }

    pub mod tensor {
        pub use rulite_tensor::internal::*;
        pub use rulite_tensor::*;
    }
}
