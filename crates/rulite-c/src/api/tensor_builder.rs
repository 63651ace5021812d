//! Adding tensors

use std::cell::Cell;
use std::ffi::{c_int, c_void};

use crate::abi::*;
use crate::boundary::{Mut, Out, required, status};
use crate::graph::TfLiteOpaqueContext;

#[derive(Default)]
struct TfLiteOpaqueTensorBuilder {
    r#type: Cell<TfLiteType>,
    data: Cell<*mut c_void>,
    allocation_type: Cell<TfLiteAllocationType>,
    params: Cell<TfLiteQuantizationParams>,
    quantization: Cell<TfLiteQuantization>,
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueTensorBuilderCreate() -> Box<TfLiteOpaqueTensorBuilder> {
    Box::default()
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueTensorBuilderDelete(_builder: Option<Box<TfLiteOpaqueTensorBuilder>>) {}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueTensorBuilderSetType(
    builder: Mut<'_, TfLiteOpaqueTensorBuilder>,
    r#type: TfLiteType,
) -> Mut<'_, TfLiteOpaqueTensorBuilder> {
    builder.inspect(|it| it.r#type.set(r#type))
}

/// Only for a dynamic tensor, which will `free` it.
#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueTensorBuilderSetData(
    builder: Mut<'_, TfLiteOpaqueTensorBuilder>,
    data: *mut c_void,
) -> Mut<'_, TfLiteOpaqueTensorBuilder> {
    builder.inspect(|it| it.data.set(data))
}

/// `kTfLiteDynamic`, `kTfLiteArenaRw` or `kTfLiteArenaRwPersistent`.
#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueTensorBuilderSetAllocationType(
    builder: Mut<'_, TfLiteOpaqueTensorBuilder>,
    allocation_type: TfLiteAllocationType,
) -> Mut<'_, TfLiteOpaqueTensorBuilder> {
    builder.inspect(|it| it.allocation_type.set(allocation_type))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueTensorBuilderSetQuantizationParams(
    builder: Mut<'_, TfLiteOpaqueTensorBuilder>,
    params: TfLiteQuantizationParams,
) -> Mut<'_, TfLiteOpaqueTensorBuilder> {
    builder.inspect(|it| it.params.set(params))
}

/// The tensor will `free` its `params`.
#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueTensorBuilderSetQuantization(
    builder: Mut<'_, TfLiteOpaqueTensorBuilder>,
    quantization: TfLiteQuantization,
) -> Mut<'_, TfLiteOpaqueTensorBuilder> {
    builder.inspect(|it| it.quantization.set(quantization))
}

/// One in the arena gets memory once it is resized and made a node's temporary. The index may be null.
#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteOpaqueContextAddTensor(
    context: Mut<TfLiteOpaqueContext>,
    builder: Mut<TfLiteOpaqueTensorBuilder>,
    new_tensor_index: Out<c_int>,
) -> TfLiteStatus {
    status(context, |context| {
        let builder = required(builder)?;
        match (builder.allocation_type.get(), builder.data.get().is_null()) {
            (kTfLiteDynamic, false) | (kTfLiteArenaRw | kTfLiteArenaRwPersistent, true) => {}
            _ => return Err("a new tensor must be dynamic and have data, or be in the arena and have none".into()),
        }
        let index = context.add_tensors(1)?;
        let tensor = context.tensor(index)?;
        tensor.r#type.set(builder.r#type.get());
        // SAFETY: it is null or, by the caller's contract, a block for this dynamic tensor to free. `bytes` is zero.
        unsafe { tensor.set_data(builder.data.get()) };
        tensor.allocation_type.set(builder.allocation_type.get());
        tensor.params.set(builder.params.get());
        tensor.quantization.set(builder.quantization.get());
        if let Some(out) = new_tensor_index {
            out.write(index);
        }
        Ok(())
    })
}
