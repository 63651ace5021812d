//! Gives an array the type and rank of an input, where that changes no meaning.

use anyhow::{Context, Result, bail, ensure};
use rulite::metadata::Content;
use rulite::{DType, Port, Shape, Tensor, TensorInfo};

use super::samples;
use crate::number::{self, Number, is_float};
use crate::terminal::note;

/// `content` is what the model's metadata says that the input holds. It is asked only if the types differ.
pub(super) fn fit(
    mut array: Tensor,
    port: &Port,
    quantize: bool,
    content: impl FnOnce() -> Option<Content>,
) -> Result<Tensor> {
    if array.dtype() != port.info().dtype {
        array = match samples::scaled(&array, port.info(), content())? {
            Some(scaled) => scaled,
            None => convert(&array, port.info(), quantize)?,
        };
    }
    if lacks_leading_one(array.shape(), port) {
        let shape: Shape = [1].into_iter().chain(array.shape().iter().copied()).collect();
        array = Tensor::from_bytes(array.info().with_shape(shape), array.view().bytes())?;
    }
    if !port.shape_signature().is_none_or(|allowed| agrees(allowed, array.shape())) {
        note(format_args!("resizing input {:?} from {} to {}", port.name(), port.info().shape, array.shape()));
    }
    Ok(array)
}

fn agrees(signature: &[Option<usize>], shape: &[usize]) -> bool {
    signature.len() == shape.len()
        && signature.iter().zip(shape).all(|(wanted, &given)| wanted.is_none_or(|wanted| wanted == given))
}

fn lacks_leading_one(shape: &[usize], port: &Port) -> bool {
    match port.shape_signature() {
        None => false,
        Some([Some(1), rest @ ..]) if rest.len() == shape.len() => agrees(rest, shape),
        Some(_) => port.info().shape.split_first() == Some((&1, shape)),
    }
}

fn convert(array: &Tensor, wanted: &TensorInfo, quantize: bool) -> Result<Tensor> {
    let (from, to, info) = (array.dtype(), wanted.dtype, wanted.with_shape(array.shape()));
    let numbers = number::numbers(array.view()).filter(|_| number::is_real(to));
    let mut numbers = numbers.with_context(|| format!("the array holds {from}, which does not convert to {to}"))?;
    let is_quantized = !is_float(to) && wanted.quantization.affine().is_some();

    if is_quantized && is_float(from) {
        ensure!(
            quantize,
            "the array holds {from}, but the input is quantized; pass --quantize if these are real values, or save them as {to}"
        );
        return number::from_reals(info, &mut numbers.map(Number::to_f64));
    }
    let may_need_scaling = (from == DType::U8 && is_float(to)) || (is_quantized && from.bits() == to.bits());
    if may_need_scaling {
        bail!("the array holds {from}, which may or may not need scaling; scale it for the model and save it as {to}");
    }
    let converted = number::from_numbers(info, &mut numbers).with_context(|| format!("the array holds {from}"))?;
    note(format_args!("converted an array from {from} to {to}"));
    Ok(converted)
}

/// Bytes that are already laid out as the input's elements.
pub(super) fn from_raw(bytes: &[u8], port: &Port) -> Result<Tensor> {
    match port.info().dtype {
        DType::String if port.info().shape.elements() == 1 => Ok(Tensor::from_strings(&port.info().shape, &[bytes])?),
        DType::String => bail!("raw bytes make one string; save several with NumPy"),
        _ => Tensor::from_bytes(port.info().clone(), bytes).context("a .bin file must hold exactly its elements"),
    }
}
