//! rulite's linked state
//!
//! A link makes an output and an input one buffer, so that each run leaves its result as the next run's input. A cache
//! that the model updates with `DYNAMIC_UPDATE_SLICE` is then never copied. LiteRT has neither function.

use std::ptr;

use super::interpreter::entry;
use super::signature_runner::TfLiteSignatureRunner;
use crate::abi::*;
use crate::boundary::{Mut, Text, required, status};
use crate::session::TfLiteInterpreter;

/// By positions among the outputs and the inputs. Tensors must be allocated, and the two must have one type, quantization
/// and shape. The buffer is the input's, which can then be neither resized nor moved. Fetch `data` again afterwards.
#[unsafe(no_mangle)]
extern "C" fn RuliteInterpreterLink(
    interpreter: Mut<TfLiteInterpreter>,
    output_index: i32,
    input_index: i32,
) -> TfLiteStatus {
    status(interpreter, |it| {
        let (output, input) =
            (entry("output", &it.main().outputs, output_index)?, entry("input", &it.main().inputs, input_index)?);
        it.link((it.main_signature(), output), (it.main_signature(), input))
    })
}

/// The same, by names, to an input of `target`: this runner, or another of the same interpreter. Links that have a tensor
/// in common share one buffer.
#[unsafe(no_mangle)]
extern "C" fn RuliteSignatureRunnerLink(
    runner: Mut<TfLiteSignatureRunner>,
    output_name: Text,
    target: Mut<TfLiteSignatureRunner>,
    input_name: Text,
) -> TfLiteStatus {
    status(runner, |it| {
        let target = required(target)?;
        if !ptr::eq(it.interpreter(), target.interpreter()) {
            return Err("the two runners must be of the same interpreter".into());
        }
        let output = it.signature.tensor(kTfLiteIoTypeOutput, output_name.get())?;
        let input = target.signature.tensor(kTfLiteIoTypeInput, input_name.get())?;
        it.interpreter().link((&it.signature, output), (&target.signature, input))
    })
}
