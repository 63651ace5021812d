//! Quantization in C's structs. They lie in memory from `malloc`, because C may supply its own.

use std::alloc::{Layout, handle_alloc_error};

use rulite::internal::schema;
use rulite::{Affine, Quantization};

use crate::abi::*;
use crate::boundary::int;

/// `stored` gives the file's own statement, which only blocks need.
pub(super) fn describe(
    quantization: &Quantization,
    stored: impl FnOnce() -> Option<schema::Quantization>,
) -> TfLiteQuantization {
    match quantization {
        Quantization::None => TfLiteQuantization::default(),
        Quantization::PerTensor(only) => affine(&[*only], 0),
        Quantization::PerChannel(per_channel) => affine(&per_channel.channels, per_channel.axis),
        _ => match stored() {
            Some(schema::Quantization::Blockwise { scales: scale, zero_points, block_size: blocksize, .. }) => boxed(
                kTfLiteBlockwiseQuantization,
                TfLiteBlockwiseQuantization { scale, zero_point: zero_points, blocksize, quantized_dimension: 0 },
            ),
            Some(schema::Quantization::MultiAxis { scales, zero_points, block_size: blocksize, dimensions }) => {
                let quantized_dimensions = Some(dimensions.into_iter().collect());
                let params = TfLiteMultiAxisQuantization { scales, zero_points, blocksize, quantized_dimensions };
                boxed(kTfLiteMultiAxisQuantization, params)
            }
            _ => TfLiteQuantization::default(),
        },
    }
}

fn affine(channels: &[Affine], axis: usize) -> TfLiteQuantization {
    let params = TfLiteAffineQuantization {
        scale: Some(channels.iter().map(|channel| channel.scale).collect()),
        zero_point: Some(channels.iter().map(|channel| channel.zero_point).collect()),
        quantized_dimension: int(axis),
    };
    boxed(kTfLiteAffineQuantization, params)
}

fn boxed<T>(r#type: TfLiteQuantizationType, value: T) -> TfLiteQuantization {
    TfLiteQuantization { r#type, params: allocated(vec![value]).cast() }
}

/// Structs of numbers and pointers, in a block from `malloc`.
pub(super) fn allocated<T>(values: Vec<T>) -> *mut T {
    // SAFETY: `malloc` has no preconditions.
    let block = unsafe { libc::malloc(size_of_val(&values[..]).max(1)) }.cast::<T>();
    if block.is_null() {
        handle_alloc_error(Layout::for_value(&values[..]));
    }
    // SAFETY: the new block has room for them all, and is aligned for any such struct.
    values.into_iter().enumerate().for_each(|(index, value)| unsafe { block.add(index).write(value) });
    block
}

/// # Safety
/// `params` is null, or points to the struct that the type names.
pub unsafe fn clone(TfLiteQuantization { r#type, params }: TfLiteQuantization) -> TfLiteQuantization {
    // SAFETY: each cast is to the struct that the type names.
    unsafe {
        match r#type {
            _ if params.is_null() => TfLiteQuantization { r#type, params },
            kTfLiteAffineQuantization => boxed(r#type, (*params.cast::<TfLiteAffineQuantization>()).clone()),
            kTfLiteMultiAxisQuantization => boxed(r#type, (*params.cast::<TfLiteMultiAxisQuantization>()).clone()),
            kTfLiteBlockwiseQuantization => boxed(r#type, (*params.cast::<TfLiteBlockwiseQuantization>()).clone()),
            _ => TfLiteQuantization::default(),
        }
    }
}

/// # Safety
/// `params` is null, or a block from `malloc` that holds the struct which the type names, and is not used again.
pub unsafe fn free(TfLiteQuantization { r#type, params }: TfLiteQuantization) {
    if params.is_null() {
        return;
    }
    // SAFETY: each cast is to the struct that the type names, and the block is ours to free.
    unsafe {
        match r#type {
            kTfLiteAffineQuantization => params.cast::<TfLiteAffineQuantization>().drop_in_place(),
            kTfLiteMultiAxisQuantization => params.cast::<TfLiteMultiAxisQuantization>().drop_in_place(),
            kTfLiteBlockwiseQuantization => {}
            _ => return,
        }
        libc::free(params);
    }
}
