//! VAR_HANDLE, READ_VARIABLE and ASSIGN_VARIABLE, and the handles that they share with tables.

use rulite_graph::Node;
use rulite_graph::options::VarHandleOptions;
use rulite_tensor::DType;

use crate::error::{ensure, invalid};
use crate::ops::boxed;
use crate::types::require_type;
use crate::{EvalNode, Operator, PrepareNode, Result};

const HANDLE_TYPES: &[DType] = &[DType::Resource, DType::I32];

/// Checks that input 0 is a handle.
pub(super) fn expect_handle(node: &PrepareNode<'_>) -> Result<()> {
    let handle = node.input(0)?;
    ensure!(handle.shape.elements() == 1, "the handle has shape {}, but must have one element", handle.shape);
    require_type("handle", handle.dtype, HANDLE_TYPES)
}

#[inline(always)]
pub(super) fn read_handle(node: &mut EvalNode<'_>) -> Result<i32> {
    let bytes = node.input(0)?.bytes().try_into().map_err(|_| invalid!("the handle must take four bytes"))?;
    Ok(i32::from_le_bytes(bytes))
}

/// Prepares a node that makes a handle out of nothing.
pub(super) fn prepare_handle(node: &mut PrepareNode<'_>) -> Result<()> {
    node.expect(0..=0, 1)?;
    let stored = node.output(0)?;
    require_type("handle", stored.dtype, HANDLE_TYPES)?;
    node.set_output_shape(0, if stored.shape.elements() == 1 { stored.shape.clone() } else { [1].into() })
}

pub(super) fn write_handle(node: &mut EvalNode<'_>, handle: i32) -> Result<()> {
    node.output(0)?.into_bytes().copy_from_slice(&handle.to_le_bytes());
    Ok(())
}

pub(super) fn handle(node: &Node) -> Result<Box<dyn Operator>> {
    boxed(VarHandle { name: node.options.get(), handle: 0 })
}

pub(super) fn read(_: &Node) -> Result<Box<dyn Operator>> {
    boxed(Read)
}

pub(super) fn assign(_: &Node) -> Result<Box<dyn Operator>> {
    boxed(Assign)
}

struct VarHandle {
    name: VarHandleOptions,
    handle: i32,
}

impl Operator for VarHandle {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        let VarHandleOptions { container, shared_name, .. } = &self.name;
        self.handle = node.subgraphs().resources().variable_handle(container, shared_name);
        // So it is evaluated once. Not so for a plain integer, whose readers would be taken for functions of it.
        if node.output(0)?.dtype == DType::Resource {
            node.reads_only_shapes();
        }
        prepare_handle(node)
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        write_handle(node, self.handle)
    }
}

struct Read;

impl Operator for Read {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        node.expect(1..=1, 1)?;
        expect_handle(node)?;
        // Trusting the model keeps what follows static. `eval` refuses a value of another size.
        node.promised_shape(0).map_or(Ok(()), |shape| node.set_output_shape(0, shape))
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let handle = read_handle(node)?;
        node.read_resource(handle, 0)
    }
}

struct Assign;

impl Operator for Assign {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        node.expect(2..=2, 0)?;
        node.input(1)?;
        expect_handle(node)
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let (handle, value) = (read_handle(node)?, node.input(1)?);
        node.resources().assign_variable(handle, value)
    }
}
