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

#![forbid(unsafe_code)]

pub use rulite_cpu::{Arithmetic, CachePolicy, CacheStatistics, ContextError, CpuContext, CpuContextBuilder, Isa};
pub use rulite_graph::{Builtin, OpCode};
pub use rulite_interpreter::{
    ArenaSlot, Canceller, EntryPoint, Error, Interpreter, InterpreterBuilder, InterpreterOptions, Limits, Model,
    NodeDescription, Port, PortKey, Result, SignatureRunner, StepProfile, Unclaimed,
};
#[cfg(feature = "metadata")]
pub use rulite_schema::metadata;
pub use rulite_schema::{Error as LoadError, ForeignFile};
pub use rulite_tensor::{
    Affine, Blockwise, Bool, Complex32, Complex64, Constant, ConstantId, DType, Element, Error as TensorError,
    PerChannel, Quantization, Shape, Strings, Tensor, TensorInfo, TensorView, TensorViewMut, bf16, f16,
};

/// Operators of your own: implement [`Operator`](operator::Operator) and give a factory for it to
/// [`InterpreterBuilder::operator`].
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
        DeviceBuffer, Invocation, Job, NodeSubset, Subset, Task, TensorDef,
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
