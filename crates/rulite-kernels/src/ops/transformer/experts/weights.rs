//! One matrix of every expert, as the model stores it: `[channel, expert, depth]`.

use rulite_cpu::Isa;
use rulite_tensor::DType;

use crate::error::ensure;
use crate::types::{elements, require_type};
use crate::{EvalNode, PrepareNode, Result};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Encoding {
    Floats,
    /// With a scale for each row.
    Bytes,
    /// With a scale for each of a row's groups. The tensor is int4, or int8 with two weights in each element.
    Nibbles,
}

impl Encoding {
    /// How many of the node's inputs a matrix takes.
    pub(super) fn inputs(self) -> usize {
        if self == Self::Floats { 1 } else { 2 }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Weights {
    slot: usize,
    encoding: Encoding,
    experts: usize,
    depth: usize,
    /// The scales of one row.
    groups: usize,
}

/// [`Weights`] with their elements.
pub(super) struct Stored<'a> {
    layout: Weights,
    bytes: &'a [u8],
    scales: &'a [f32],
}

impl Weights {
    /// Checks the node's input at `slot`, and the scales after it. No size may be zero.
    pub(super) fn new(
        node: &PrepareNode<'_>,
        role: &str,
        slot: usize,
        encoding: Encoding,
        [channels, experts, depth]: [usize; 3],
    ) -> Result<Self> {
        let (matrix, rows) = (node.input(slot)?, channels.saturating_mul(experts));
        let dtypes: &[_] = match encoding {
            Encoding::Floats => &[DType::F32],
            Encoding::Bytes => &[DType::I8],
            Encoding::Nibbles => &[DType::I4, DType::I8],
        };
        require_type(role, matrix.dtype, dtypes)?;
        let per_element = if (encoding, matrix.dtype) == (Encoding::Nibbles, DType::I8) { 2 } else { 1 };
        ensure!(
            rows.checked_mul(depth).is_some_and(|len| len.div_ceil(per_element) == matrix.shape.elements()),
            "the {role} has shape {}, but must hold {channels} rows of {depth} weights for each of {experts} experts",
            matrix.shape
        );
        let mut groups = 0;
        if encoding != Encoding::Floats {
            let scales = node.input(slot + 1)?;
            require_type("list of scales", scales.dtype, &[DType::F32])?;
            groups = if encoding == Encoding::Bytes { 1 } else { (scales.shape.elements() / rows).max(1) };
            ensure!(
                scales.shape.elements() == rows * groups,
                "the {role}'s scales have shape {}, but each of its {rows} rows needs {groups}",
                scales.shape
            );
        }
        Ok(Self { slot, encoding, experts, depth, groups })
    }

    pub(super) fn open<'a>(&self, node: &mut EvalNode<'a>) -> Result<Stored<'a>> {
        let scales = if self.encoding == Encoding::Floats { &[] } else { node.input(self.slot + 1)?.data()? };
        Ok(Stored { layout: *self, bytes: node.input(self.slot)?.bytes(), scales })
    }
}

impl Stored<'_> {
    /// Writes the real values of one expert's weights for one channel.
    pub(super) fn read(&self, isa: Isa, expert: usize, channel: usize, reals: &mut [f32]) {
        let Weights { encoding, experts, depth, groups, .. } = self.layout;
        let row = channel * experts + expert;
        let (start, scales) = (row * depth, &self.scales[row * groups..][..groups]);
        isa.vectorize(
            #[inline(always)]
            || match encoding {
                Encoding::Floats => reals.copy_from_slice(&elements(self.bytes)[start..][..depth]),
                Encoding::Bytes => {
                    let (weights, scale) = (&self.bytes[start..], scales[0]);
                    reals.iter_mut().zip(weights).for_each(|(real, &byte)| *real = f32::from(byte as i8) * scale);
                }
                Encoding::Nibbles => {
                    let len = (depth / groups).max(1);
                    for (group, &scale) in scales.iter().enumerate().take(depth) {
                        // The last group takes what is left over.
                        let end = if group + 1 == groups { depth } else { (group + 1) * len };
                        widen_nibbles(self.bytes, start + group * len, scale, &mut reals[group * len..end]);
                    }
                }
            },
        );
    }
}

/// Scales the signed nibbles from number `first` on. A byte's low one comes first.
#[inline(always)]
fn widen_nibbles(bytes: &[u8], first: usize, scale: f32, reals: &mut [f32]) {
    let pair = |byte: u8| [i32::from(byte) << 28 >> 28, i32::from(byte as i8) >> 4].map(|weight| weight as f32 * scale);
    let (head, rest) = reals.split_at_mut(first % 2);
    let ((pairs, tail), whole) = (rest.as_chunks_mut::<2>(), &bytes[first.div_ceil(2)..]);
    if let [real] = head {
        *real = pair(bytes[first / 2])[1];
    }
    if let [real] = tail {
        *real = pair(whole[pairs.len()])[0];
    }
    pairs.iter_mut().zip(whole).for_each(|(reals, &byte)| *reals = pair(byte));
}
