//! Kernels in C, as rulite's operators.

use std::collections::HashSet;
use std::ffi::{c_int, c_void};
use std::ptr;
use std::rc::Rc;
use std::sync::Arc;

use rulite::operator::{self, EvalNode, Node, Operator, Options, PrepareNode};
use rulite::{Interpreter, InterpreterBuilder, OpCode};
use smallvec::SmallVec;

use super::{Contexts, TfLiteOpaqueContext, TfLiteOpaqueNode};
use crate::abi::*;
use crate::boundary::{index, int};

/// Starts an interpreter of the contexts' plans, in which each node with a kernel in C is a [`Bridge`].
pub(crate) fn builder(contexts: &Contexts) -> InterpreterBuilder {
    let model = &contexts[0].model;
    if !contexts.iter().any(|context| context.nodes.iter().any(TfLiteOpaqueNode::is_live)) {
        return Interpreter::builder(&model.inner);
    }
    let (mut graph, mut ops) = (model.graph().clone(), HashSet::new());
    for (context, subgraph) in contexts.iter().zip(&mut graph.subgraphs) {
        context.with_plan(|plan, order| {
            subgraph.clone_from(plan);
            for (definition, &position) in subgraph.nodes.iter_mut().zip(order) {
                if let Some(node) = context.nodes.get(index(position)).filter(|node| node.is_live()) {
                    // Its options tell the factory where it is.
                    let place = [context.index, index(position)].map(usize::to_ne_bytes);
                    definition.options = Options::Custom(Arc::from(place.as_flattened()));
                    definition.op = OpCode::from(&*node.label());
                    ops.insert(definition.op.clone());
                }
            }
        });
    }
    let builder = Interpreter::builder(&rulite::internal::with_graph(&model.inner, graph));
    ops.into_iter().fold(builder, |builder, op| {
        let contexts = SameThread(Rc::clone(contexts));
        builder.operator(op, move |node| Bridge::new(&contexts, node))
    })
}

/// Contexts inside a rulite interpreter, which wants its operators to be `Send`.
#[derive(Clone)]
struct SameThread(Contexts);

// SAFETY: an interpreter makes, calls and drops operators only on the thread that calls it. That interpreter and every
// other owner of the contexts are inside one `TfLiteInterpreter`, which one thread at a time uses.
unsafe impl Send for SameThread {}
// SAFETY: as above.
unsafe impl Sync for SameThread {}

struct Bridge {
    contexts: SameThread,
    subgraph: usize,
    node: c_int,
}

impl Bridge {
    fn new(contexts: &SameThread, node: &Node) -> operator::Result<Self> {
        let (&[subgraph, node], []) = node.options.custom().as_chunks() else {
            return Err(operator::Error::Unsupported(format!("the operator {}", node.op)));
        };
        let [subgraph, node] = [subgraph, node].map(usize::from_ne_bytes);
        Ok(Self { contexts: contexts.clone(), subgraph, node: int(node) })
    }

    fn parts(&self) -> operator::Result<(&TfLiteOpaqueContext, &TfLiteOpaqueNode)> {
        let context = self.contexts.0.get(self.subgraph);
        let node = context.and_then(|context| context.nodes.get(index(self.node))).filter(|node| node.is_live());
        context.zip(node).ok_or_else(|| operator::Error::Invalid("it has no kernel".into()))
    }
}

impl Operator for Bridge {
    fn prepare(&mut self, view: &mut PrepareNode<'_>) -> operator::Result<()> {
        let (context, node) = self.parts()?;
        for (position, input) in present(&node.inputs) {
            // A constant has its shape, and so has an input that C marked as one.
            if let Some(input) = Some(context.tensor(input)?).filter(|input| !input.is_constant()) {
                input.set_shape(&view.input(position)?.shape)?;
            }
        }
        let status = node.operator.prepare.call_on(context, node).unwrap_or(kTfLiteOk);
        if status != kTfLiteOutputShapeNotKnown {
            check("prepare", status)?;
        }
        for (position, &output) in node.outputs.iter().enumerate() {
            let output = context.tensor(output)?;
            if status == kTfLiteOutputShapeNotKnown {
                output.make_dynamic();
            } else if !output.is_dynamic() {
                view.set_output_shape(position, output.shape()?)?;
            }
        }
        Ok(present(&node.temporaries.borrow()).try_for_each(|(_, tensor)| context.tensor(tensor)?.allocate())?)
    }

    fn eval(&mut self, view: &mut EvalNode<'_>) -> operator::Result<()> {
        let (context, node) = self.parts()?;
        let mut loans = Loans::default();
        for (position, input) in present(&node.inputs) {
            let input = context.tensor(input)?;
            if input.is_variable
                && let Ok(variable) = view.variable(position)
            {
                // SAFETY: a node's tensors stay put until `eval` returns, which drops the loans.
                unsafe { loans.lend(input, variable.into_bytes()) }?;
            } else if input.is_dynamic() {
                input.assign(view.input(position)?)?;
            } else if !input.is_constant() {
                // SAFETY: it stays put likewise, and by the contract with C a kernel does not write its inputs.
                unsafe { loans.lend(input, ptr::from_ref(view.input(position)?.bytes()).cast_mut()) }?;
            }
        }
        let first_output = loans.0.len();
        for (position, &output) in node.outputs.iter().enumerate() {
            let output = context.tensor(output)?;
            if !output.is_dynamic() {
                // SAFETY: a node's tensors stay put until `eval` returns, which drops the loans.
                unsafe { loans.lend(output, view.output(position)?.into_bytes()) }?;
            } else if output.data().is_null() {
                output.set_shape(&output.shape()?)?;
            }
        }

        let status = node.operator.invoke.call_on(context, node);
        check("invoke", status.ok_or_else(|| operator::Error::Invalid("its operator has no `invoke`".into()))?)?;
        if loans.0[first_output..].iter().any(|loan| loan.tensor.data() != loan.lent) {
            return Err(operator::Error::Invalid(
                "it resized an output that its `prepare` did not make dynamic".into(),
            ));
        }
        for (position, &output) in node.outputs.iter().enumerate() {
            context.refresh_for_readers(output)?;
            let output = context.tensor(output)?;
            if output.is_dynamic() {
                // SAFETY: the interpreter copies the elements to memory of its own, and calls no kernel for that.
                unsafe { output.with_view(|value| Ok(view.assign_output(position, value))) }??;
            }
        }
        Ok(())
    }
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
    unsafe fn lend(&mut self, tensor: &'a TfLiteTensor, memory: *mut [u8]) -> operator::Result<()> {
        if tensor.bytes.get() != memory.len() {
            return Err(operator::Error::Invalid("one of its tensors was resized after it was prepared".into()));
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

fn check(callback: &str, status: TfLiteStatus) -> operator::Result<()> {
    match status {
        kTfLiteOk => Ok(()),
        kTfLiteCancelled => Err(operator::Error::Other(Box::new(rulite::Error::Cancelled))),
        _ => Err(operator::Error::Other(format!("its `{callback}` failed with status {}", status.0).into())),
    }
}
