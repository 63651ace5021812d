//! HASHTABLE, HASHTABLE_IMPORT, HASHTABLE_FIND and HASHTABLE_SIZE.

use rulite_graph::Node;
use rulite_graph::options::HashtableOptions;
use rulite_tensor::DType;

use super::variable::{expect_handle, prepare_handle, read_handle, write_handle};
use crate::error::{ensure, invalid};
use crate::internal::LookupTable;
use crate::ops::boxed;
use crate::types::require_type;
use crate::{EvalNode, Operator, PrepareNode, Result};

pub(super) fn handle(node: &Node) -> Result<Box<dyn Operator>> {
    let HashtableOptions { table_id, key_dtype, value_dtype, .. } = node.options.get();
    LookupTable::check_types(rulite_graph::internal::dtype(key_dtype), rulite_graph::internal::dtype(value_dtype))?;
    boxed(Handle(table_id))
}

pub(super) fn import(_: &Node) -> Result<Box<dyn Operator>> {
    boxed(Import)
}

pub(super) fn find(_: &Node) -> Result<Box<dyn Operator>> {
    boxed(Find)
}

pub(super) fn size(_: &Node) -> Result<Box<dyn Operator>> {
    boxed(Size)
}

struct Handle(i32);

impl Operator for Handle {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        prepare_handle(node)
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        write_handle(node, self.0)
    }
}

/// Fills a table. Only the first import counts: older converters leave it in the main graph.
struct Import;

impl Operator for Import {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        node.expect(3..=3, 0)?;
        expect_handle(node)?;
        LookupTable::check_types(node.input(1)?.dtype, node.input(2)?.dtype)
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let handle = read_handle(node)?;
        if node.resources().table(handle).is_some() {
            return Ok(());
        }
        let table = LookupTable::new(node.input(1)?, node.input(2)?)?;
        node.resources().set_table(handle, table)
    }
}

/// Looks keys up, and gives the first element of input 2 for each that is missing.
struct Find;

impl Operator for Find {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        node.expect(3..=3, 1)?;
        expect_handle(node)?;
        let (keys, default, values) = (node.input(1)?, node.input(2)?, node.output(0)?.dtype);
        LookupTable::check_types(keys.dtype, values)?;
        require_type("default value", default.dtype, &[values])?;
        ensure!(default.shape.elements() > 0, "the default value is empty, but needs an element");
        node.set_output_shape(0, &keys.shape)
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let (handle, keys, default) = (read_handle(node)?, node.input(1)?, node.input(2)?);
        if keys.dtype() == DType::String {
            let (values, default) = (node.output(0)?.into_data::<i64>()?, default.data::<i64>()?[0]);
            let look_up = filled(node, handle)?.by_string()?;
            values
                .iter_mut()
                .zip(keys.strings()?.iter())
                .for_each(|(value, key)| *value = look_up(key).unwrap_or(default));
        } else {
            let (values, default) = (node.dynamic_output(0)?, default.strings()?.get(0).unwrap_or_default());
            let look_up = filled(node, handle)?.by_number()?;
            values.set_strings(keys.shape(), keys.data::<i64>()?.iter().map(|&key| look_up(key).unwrap_or(default)))?;
        }
        Ok(())
    }
}

fn filled<'a>(node: &'a mut EvalNode<'_>, handle: i32) -> Result<&'a LookupTable> {
    node.resources().table(handle).ok_or_else(|| invalid!("table {handle} is searched before it has been filled"))
}

struct Size;

impl Operator for Size {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        node.expect(1..=1, 1)?;
        expect_handle(node)?;
        require_type("output", node.output(0)?.dtype, &[DType::I64])?;
        node.set_output_shape(0, [1])
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let handle = read_handle(node)?;
        let size = node.resources().table(handle).map_or(0, LookupTable::len);
        node.output(0)?.into_data()?.fill(size as i64);
        Ok(())
    }
}
