//! Keeps a context's tensors and the engine's in the same memory.
//!
//! The engine works in the memory of the inputs, the variables and any custom allocation. Other results point into the
//! engine's arena. Only strings and dynamic tensors are copied.

use rulite::Interpreter;

use crate::boundary::{Result, index};
use crate::graph::TfLiteOpaqueContext;

/// Gives the engine the memory that it is to work in, wherever it does not have that already.
pub(super) fn supply(context: &TfLiteOpaqueContext, engine: &mut Interpreter) -> Result {
    let given = context.inputs.iter().chain(&context.variables).map(|&tensor| (tensor, false));
    let kept = context.kept.borrow();
    for (tensor, is_result) in given.chain(context.results.iter().chain(&*kept).map(|&tensor| (tensor, true))) {
        let mirror = context.tensor(tensor)?;
        mirror.check_link().map_err(|rule| format!("tensor {tensor} is linked, so {rule}"))?;
        if !mirror.is_shared() || (is_result && !mirror.is_custom()) {
            continue;
        }
        if is_result {
            let Some(info) = engine.tensor_info(index(tensor)) else { continue };
            mirror.set_shape(&info.shape)?;
        }
        mirror.allocate()?;
        let current = engine.tensor_memory(index(tensor)).map(|view| view.bytes().as_ptr());
        if mirror.bytes.get() > 0 && current.ok() != Some(mirror.data().cast()) {
            if mirror.is_variable.get() && mirror.is_constant() {
                return Err(format!("tensor {tensor} is a variable, so it cannot be marked `kTfLiteMmapRo`").into());
            }
            // SAFETY: this runs before each run, and replaces memory that the tensor has left. What is read-only here is
            // an input without a link, and no run writes those.
            engine.supply_memory(index(tensor), unsafe { mirror.share() }?)?;
        }
    }
    Ok(())
}

/// Makes the results show what the engine has: shapes and addresses, and after a run the elements.
pub(super) fn collect(context: &TfLiteOpaqueContext, engine: &mut Interpreter, has_run: bool) -> Result {
    forget_results(context)?;
    for &tensor in &context.results {
        let (mirror, tensor) = (context.tensor(tensor)?, index(tensor));
        // The arena of a subgraph that others call may move during their runs.
        let is_linked = engine.is_linked(tensor) && !mirror.is_custom();
        if is_linked {
            mirror.make_static();
        }
        let may_point = is_linked || (!mirror.is_dynamic() && !mirror.is_custom() && !context.is_called);
        if may_point && let Ok(view) = engine.tensor_memory_mut(tensor) {
            mirror.set_shape(view.shape())?;
            // SAFETY: the view has the mirror's shape, and `forget_results` or this function follows whatever moves it.
            unsafe { mirror.set_data(view.into_bytes().as_mut_ptr().cast()) };
            continue;
        }
        if !mirror.is_custom() {
            mirror.make_dynamic();
        }
        if has_run {
            let value = engine.tensor(tensor)?;
            mirror.set_shape(value.shape())?;
            mirror.allocate()?;
            mirror.assign(value)?;
        } else if let Some(info) = engine.tensor_info(tensor) {
            mirror.set_shape(&info.shape)?;
        } else if mirror.is_dynamic() && !mirror.signature().contains(&-1) {
            // LiteRT believes the file about such a size, so bindings take the address now. It holds if the file is right.
            mirror.shape().and_then(|stored| mirror.set_shape(&stored)).ok();
        }
    }
    Ok(())
}

/// Leaves no result pointing into the engine.
pub(super) fn forget_results(context: &TfLiteOpaqueContext) -> Result {
    for &tensor in &context.results {
        let mirror = context.tensor(tensor)?;
        if !mirror.is_dynamic() && !mirror.is_custom() {
            mirror.release();
        }
    }
    Ok(())
}
