//! A delegate in C, opaque or classic, as one of rulite's.

use std::ffi::c_int;
use std::sync::Arc;

use rulite::Shape;
use rulite::delegate::{Candidates, Delegate, DelegateFlags, DelegateKernel, DelegateResult, Invocation, Subset};

use super::Host;
use super::bridge::Bridge;
use crate::abi::TfLiteDelegate;
use crate::boundary::{Kept, int};

/// One delegate, for one interpreter.
pub struct Adapter {
    host: Arc<Host>,
    delegate: Kept<TfLiteDelegate>,
}

// SAFETY: the delegate is used only where its host is.
unsafe impl Send for Adapter {}
// SAFETY: as above.
unsafe impl Sync for Adapter {}

impl Adapter {
    /// The delegate has been given to the host's interpreter.
    pub fn new(host: Arc<Host>, delegate: Kept<TfLiteDelegate>) -> Self {
        Self { host, delegate }
    }

    fn delegate(&self) -> &TfLiteDelegate {
        // SAFETY: it outlives the interpreter that it was given to, which owns this.
        unsafe { self.delegate.get() }
    }
}

impl Delegate for Adapter {
    fn name(&self) -> &str {
        self.host.plugin.as_ref().map_or("in C", |(plugin, _)| &plugin.loaded.name)
    }

    fn flags(&self) -> DelegateFlags {
        let own = DelegateFlags::default().with_as_stored().with_dynamic_tensors(true);
        self.host.plugin.as_ref().map_or(own, |(plugin, _)| plugin.flags())
    }

    fn claim(&self, candidates: &mut Candidates<'_>) -> DelegateResult<Vec<usize>> {
        let (context, delegate) = (&self.host.contexts[candidates.subgraph()], self.delegate());
        self.host.call(|| {
            // The C library knows every signature's shapes, and has given them already.
            if self.flags().propagated_shapes() {
                context.adopt_shapes(|tensor| candidates.shape(tensor), delegate.is_static())?;
            }
            context.offer(delegate, candidates.plan(), &self.host)?;
            Ok(Vec::new())
        })
    }

    fn kernel(&self, _: &Subset) -> DelegateResult<Box<dyn DelegateKernel>> {
        Err("each of its subsets has a kernel of its own".into())
    }
}

/// The node that stands for one subset, as the delegate of that subset alone.
#[derive(Clone)]
pub(super) struct StandIn {
    pub(super) bridge: Bridge,
    pub(super) name: String,
    pub(super) flags: DelegateFlags,
}

impl Delegate for StandIn {
    fn name(&self) -> &str {
        &self.name
    }

    fn flags(&self) -> DelegateFlags {
        self.flags
    }

    fn claim(&self, _: &mut Candidates<'_>) -> DelegateResult<Vec<usize>> {
        Ok(Vec::new())
    }

    fn kernel(&self, subset: &Subset) -> DelegateResult<Box<dyn DelegateKernel>> {
        let in_context =
            |tensors: &[usize]| tensors.iter().filter_map(|&it| subset.source_tensor(it)).map(int).collect();
        let (inputs, outputs) = (in_context(subset.inputs()), in_context(subset.outputs()));
        Ok(Box::new(Kernel {
            bridge: self.bridge.clone(),
            needs_shapes: self.flags.propagated_shapes(),
            inputs,
            outputs,
        }))
    }
}

struct Kernel {
    bridge: Bridge,
    needs_shapes: bool,
    /// The subset's, by their indices in the context.
    inputs: Vec<c_int>,
    outputs: Vec<c_int>,
}

impl DelegateKernel for Kernel {
    fn prepare(&mut self, subset: &mut Subset) -> DelegateResult {
        let (context, node) = self.bridge.parts()?;
        self.bridge.host.call(|| {
            for tensor in 0..subset.tensors().len() {
                if let (Some(index), Some(shape)) = (subset.source_tensor(tensor), subset.shape(tensor)) {
                    self.bridge.give_shape(int(index), shape)?;
                }
            }
            // Such a kernel is built for the shapes that its `init` saw.
            if self.needs_shapes {
                node.follow_shapes(context)?;
            }
            let shapes: Vec<Option<Shape>> = self.bridge.prepare(&self.outputs)?;
            let mut known = shapes.into_iter().enumerate().filter_map(|(position, shape)| Some((position, shape?)));
            known.try_for_each(|(position, shape)| subset.set_output_shape(position, shape))
        })
    }

    fn invoke(&mut self, invocation: &mut Invocation<'_>) -> DelegateResult {
        self.bridge.host.call(|| self.bridge.invoke(&self.inputs, &self.outputs, invocation))
    }
}
