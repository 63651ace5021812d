//! Integers that are, or may be, samples of sound. A model takes those from -1 to 1.

use anyhow::{Result, bail, ensure};
use rulite::metadata::Content;
use rulite::{DType, Tensor, TensorInfo};

use crate::number::{self, Number, is_float};
use crate::terminal::note;

/// A row that long is a frame of 16 ms at 16 kHz.
const FEWEST_SAMPLES: usize = 256;

/// As many channels as 7.1 sound has.
const MOST_ROWS: usize = 8;

/// The array in the input's type, if it holds samples for an input whose `content` is sound; `None` if it is no sound.
/// Where only the user can tell, that is an error.
pub(super) fn scaled(array: &Tensor, wanted: &TensorInfo, content: Option<Content>) -> Result<Option<Tensor>> {
    let (from, to) = (array.dtype(), wanted.dtype);
    // Integers for a quantized input are its stored values, unless they have the type of samples.
    let takes_reals = is_float(to) || (from == DType::I16 && wanted.quantization.affine().is_some());
    let Some(numbers) = number::numbers(array.view()).filter(|_| takes_reals && !is_float(from)) else {
        return Ok(None);
    };
    let values = numbers.map(Number::to_f64);
    let (least, most) = values.clone().fold((0f64, 0f64), |(least, most), value| (least.min(value), most.max(value)));
    let peak = most.max(-least);

    match content {
        Some(Content::Audio { .. }) => {}
        None if is_float(to) => {
            let longest = array.shape().iter().copied().max().unwrap_or(0);
            let is_long_row = longest >= FEWEST_SAMPLES && array.shape().elements() / longest <= MOST_ROWS;
            let may_be_sound = (from == DType::I16 && peak > 255.0) || (is_long_row && least < -1.0 && most > 1.0);
            ensure!(
                !may_be_sound,
                "the array holds {from}, which may or may not need scaling; save it as {to}, and if it is sound, \
                 first scale it to run from -1 to 1 (for 16 bits, divide by 32768)"
            );
            return Ok(None);
        }
        _ => return Ok(None),
    }
    // The formats of WAV files. Wider types often hold narrower samples, which only 32-bit values rule out.
    let (silence, bits) = match from {
        DType::U8 => (128.0, 8),
        DType::I8 => (0.0, 8),
        DType::I16 => (0.0, 16),
        DType::I32 if peak > f64::from(1 << 23) => (0.0, 32),
        _ if peak <= 1.0 => return Ok(None),
        _ => bail!(
            "the input is sound, but the array's {from} does not tell how many bits a sample has; save it as int16, \
             or scale it to run from -1 to 1 and save it as float32"
        ),
    };
    note(format_args!("sound: scaled {bits}-bit samples to run from -1 to 1"));
    let full_scale = f64::from(1u32 << (bits - 1));
    let mut reals = values.map(|value| (value - silence) / full_scale);
    number::from_reals(wanted.with_shape(array.shape()), &mut reals).map(Some)
}
