//! A delegate whose "device" is the CPU again. It is the example for delegate authors, and the test of the delegate
//! API.
//!
//! It uses only what `rulite` offers everyone, and does what an accelerator's delegate would: it runs each subset in
//! memory of its own, leaves results behind buffer handles, times its nodes and has an asynchronous kernel.
//!
//! ```no_run
//! use rulite::{Builtin, Interpreter, Model};
//! use rulite_loopback::Loopback;
//!
//! let model = Model::from_file("mobilenet.tflite")?;
//! let loopback = Loopback::new([Builtin::Conv2d, Builtin::Add]);
//! let mut interpreter = Interpreter::builder(&model).delegate(loopback).build()?;
//! interpreter.invoke()?;
//! # Ok::<(), rulite::Error>(())
//! ```

#![forbid(unsafe_code)]

mod kernel;
mod memory;
mod queue;

use std::collections::HashSet;

use rulite::OpCode;
use rulite::delegate::{BufferHandle, Candidates, Delegate, DelegateFlags, DelegateKernel, DelegateResult, Subset};

use crate::kernel::Kernel;
use crate::memory::Device;
pub use crate::memory::Traffic;

/// The delegate. Clones share one device.
#[derive(Clone, Debug)]
pub struct Loopback {
    operators: HashSet<OpCode>,
    device: Device,
}

impl Loopback {
    /// A delegate that claims every node of these operators.
    pub fn new<O: Into<OpCode>>(operators: impl IntoIterator<Item = O>) -> Self {
        Self { operators: operators.into_iter().map(Into::into).collect(), device: Device::default() }
    }

    /// This many zero bytes on the device, to bind to an input or an output.
    pub fn buffer(&self, bytes: usize) -> DelegateResult<BufferHandle> {
        self.device.allocate(bytes)
    }

    /// What has become of the device's buffers so far.
    pub fn traffic(&self) -> Traffic {
        self.device.traffic()
    }
}

impl Delegate for Loopback {
    fn name(&self) -> &str {
        "loopback"
    }

    fn flags(&self) -> DelegateFlags {
        DelegateFlags::default().with_dynamic_tensors(true).with_operator_profiling(true)
    }

    fn claim(&self, candidates: &mut Candidates<'_>) -> DelegateResult<Vec<usize>> {
        Ok(candidates.nodes().filter(|(_, node)| self.operators.contains(&node.op)).map(|(index, _)| index).collect())
    }

    fn kernel(&self, subset: &Subset) -> DelegateResult<Box<dyn DelegateKernel>> {
        Ok(Box::new(Kernel::new(subset, self.device.clone())?))
    }
}
