//! Runs a node's kernel in C, for an operator or for a delegate.

use std::collections::HashSet;
use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::Arc;

use rulite::delegate::{DelegateError, DelegateResult, Invocation};
use rulite::operator::{self, EvalNode, Node, Operator, Options, PrepareNode};
use rulite::{Interpreter, InterpreterBuilder, OpCode, Shape};
use smallvec::SmallVec;

use super::{Host, TfLiteOpaqueContext, TfLiteOpaqueNode};
use crate::abi::*;
use crate::boundary::{index, int};
use crate::tensor::copy_of;

impl Host {
    /// Starts an interpreter of the model, in which each node that has been given a kernel in C runs that.
    pub fn builder(self: &Arc<Self>) -> InterpreterBuilder {
        let (model, mut ops, mut graph) = (&self.contexts[0].model, HashSet::new(), None);
        for context in self.contexts.iter() {
            for position in 0..context.definition().nodes.len() {
                if let Some(node) = context.nodes.get(position).filter(|node| node.is_live()) {
                    let graph = graph.get_or_insert_with(|| model.graph().clone());
                    let definition = &mut graph.subgraphs[context.index].nodes[position];
                    // Its options tell the factory where it is.
                    let place = [context.index, position].map(usize::to_ne_bytes);
                    definition.options = Options::Custom(Arc::from(place.as_flattened()));
                    definition.op = OpCode::from(&*node.label());
                    ops.insert(definition.op.clone());
                }
            }
        }
        let model =
            graph.map_or_else(|| model.inner.clone(), |graph| rulite::internal::with_graph(&model.inner, graph));
        ops.into_iter().fold(Interpreter::builder(&model), |builder, op| {
            let host = Arc::clone(self);
            builder.operator(op, move |node| Bridge::of(&host, node))
        })
    }
}

#[derive(Clone)]
pub(super) struct Bridge {
    pub(super) host: Arc<Host>,
    pub(super) subgraph: usize,
    pub(super) node: c_int,
}

impl Bridge {
    fn of(host: &Arc<Host>, node: &Node) -> operator::Result<Self> {
        let (&[subgraph, node], []) = node.options.custom().as_chunks() else {
            return Err(operator::Error::Unsupported(format!("the operator {}", node.op)));
        };
        let [subgraph, node] = [subgraph, node].map(usize::from_ne_bytes);
        Ok(Self { host: Arc::clone(host), subgraph, node: int(node) })
    }

    pub(super) fn parts(&self) -> DelegateResult<(&TfLiteOpaqueContext, &TfLiteOpaqueNode)> {
        let context = self.host.contexts.get(self.subgraph);
        Ok(context
            .and_then(|context| Some((context, context.nodes.get(index(self.node))?)))
            .ok_or("it has no kernel")?)
    }

    /// A constant has its shape, and so has a tensor that C marked as one.
    pub(super) fn give_shape(&self, tensor: c_int, shape: &Shape) -> DelegateResult {
        let tensor = self.parts()?.0.tensor(tensor)?;
        Ok(if tensor.is_constant() { Ok(()) } else { tensor.set_shape(shape) }?)
    }

    /// Calls `prepare`, and returns the shapes that it has settled for these outputs.
    pub(super) fn prepare(&self, outputs: &[c_int]) -> DelegateResult<Vec<Option<Shape>>> {
        let (context, node) = self.parts()?;
        if !node.is_live() {
            return Err("it has no kernel".into());
        }
        let status = node.operator.prepare.call_on(context, node).unwrap_or(kTfLiteOk);
        if status != kTfLiteOutputShapeNotKnown {
            check("prepare", status)?;
        }
        let temporaries = copy_of(&node.temporaries).unwrap_or_default();
        present(&temporaries).try_for_each(|(_, tensor)| context.tensor(tensor)?.allocate())?;
        let shape = |&output: &c_int| {
            let output = context.tensor(output)?;
            if status == kTfLiteOutputShapeNotKnown {
                output.make_dynamic();
            }
            Ok((!output.is_dynamic()).then(|| output.shape()).transpose()?)
        };
        outputs.iter().map(shape).collect()
    }

    /// Calls `invoke`. These tensors are the invocation's inputs and outputs.
    pub(super) fn invoke(&self, inputs: &[c_int], outputs: &[c_int], view: &mut Invocation<'_>) -> DelegateResult {
        let (context, node) = self.parts()?;
        let mut loans = Loans::default();
        for (position, input) in present(inputs) {
            let input = context.tensor(input)?;
            if input.is_variable.get()
                && let Ok(variable) = view.variable(position)
            {
                // SAFETY: a node's tensors stay put until this returns, which drops the loans.
                unsafe { loans.lend(input, variable.into_bytes()) }?;
            } else if input.owns_data() {
                input.assign(view.input(position)?)?;
            } else if !input.is_constant() {
                // SAFETY: it stays put likewise, and by the contract with C a kernel does not write its inputs.
                unsafe { loans.lend(input, ptr::from_ref(view.input(position)?.bytes()).cast_mut()) }?;
            }
        }
        let first_output = loans.0.len();
        for (position, &output) in outputs.iter().enumerate() {
            let output = context.tensor(output)?;
            if !output.owns_data() {
                // SAFETY: a node's tensors stay put until this returns, which drops the loans.
                unsafe { loans.lend(output, view.output(position)?.into_bytes()) }?;
            } else if output.data().is_null() {
                output.set_shape(&output.shape()?)?;
            }
        }

        check("invoke", node.operator.invoke.call_on(context, node).ok_or("its operator has no `invoke`")?)?;
        if loans.0[first_output..].iter().any(|loan| loan.tensor.data() != loan.lent) {
            return Err("it resized an output that its `prepare` did not make dynamic".into());
        }
        for (position, &output) in outputs.iter().enumerate() {
            // Only the C library's callers can fetch a buffer later.
            match self.host.plugin {
                Some(_) => context.refresh(context.tensor(output)?)?,
                None => context.refresh_for_readers(output)?,
            }
            let output = context.tensor(output)?;
            if output.owns_data() {
                // SAFETY: the interpreter copies the elements to memory of its own, and calls no kernel for that.
                unsafe { output.with_view(|value| Ok(view.assign_output(position, value))) }??;
            }
        }
        Ok(())
    }
}

impl Operator for Bridge {
    fn prepare(&mut self, view: &mut PrepareNode<'_>) -> operator::Result<()> {
        let (_, node) = self.parts().map_err(unboxed)?;
        for (position, input) in present(&node.inputs) {
            self.give_shape(input, &view.input(position)?.shape).map_err(unboxed)?;
        }
        let shapes = Bridge::prepare(self, &node.outputs).map_err(unboxed)?;
        let mut known = shapes.into_iter().enumerate().filter_map(|(position, shape)| Some((position, shape?)));
        known.try_for_each(|(position, shape)| view.set_output_shape(position, shape))
    }

    fn eval(&mut self, view: &mut EvalNode<'_>) -> operator::Result<()> {
        let (_, node) = self.parts().map_err(unboxed)?;
        self.invoke(&node.inputs, &node.outputs, &mut Invocation::new(view, &[], &mut [], None)).map_err(unboxed)
    }
}

fn unboxed(error: DelegateError) -> operator::Error {
    error.downcast().map_or_else(operator::Error::Other, |own| *own)
}

/// Tensors that point into the interpreter's memory while a kernel runs.
#[derive(Default)]
struct Loans<'a>(SmallVec<[Loan<'a>; 16]>);

struct Loan<'a> {
    tensor: &'a TfLiteTensor,
    lent: *mut c_void,
    own: *mut c_void,
}

impl<'a> Loans<'a> {
    /// # Safety
    /// `memory` stays where it is until `self` is dropped.
    unsafe fn lend(&mut self, tensor: &'a TfLiteTensor, memory: *mut [u8]) -> DelegateResult {
        if tensor.bytes.get() != memory.len() {
            return Err("one of its tensors was resized after it was prepared".into());
        }
        self.0.push(Loan { tensor, lent: memory.cast(), own: tensor.data() });
        // SAFETY: it has the tensor's size, and `drop` takes it back while it is still there.
        unsafe { tensor.set_data(memory.cast()) };
        Ok(())
    }
}

impl Drop for Loans<'_> {
    fn drop(&mut self) {
        // A tensor that the kernel resized has let go of both.
        for loan in self.0.iter().rev().filter(|loan| loan.tensor.data() == loan.lent) {
            // SAFETY: this is what the tensor pointed to before, and a resize would have changed its `data`.
            unsafe { loan.tensor.set_data(loan.own) };
        }
    }
}

/// The positions and indices of the tensors that are not left out.
fn present(tensors: &[c_int]) -> impl Iterator<Item = (usize, c_int)> {
    tensors.iter().copied().enumerate().filter(|&(_, tensor)| tensor != kTfLiteOptionalTensor)
}

fn check(callback: &str, status: TfLiteStatus) -> DelegateResult {
    match status {
        kTfLiteOk => Ok(()),
        kTfLiteCancelled => Err(rulite::Error::Cancelled.into()),
        _ => Err(format!("its `{callback}` failed with status {}", status.0).into()),
    }
}
