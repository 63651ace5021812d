//! A reader of FlexBuffers, the schema-less format in which custom operators carry their options.
//!
//! The `flexbuffers` crate indexes by the offsets that it reads, so it panics on a damaged file; and it would bring `serde`.

#[cfg(test)]
pub(crate) mod tests;

use std::fmt;

use crate::Result;
use crate::error::invalid;

// The format's type codes.
const NULL: u8 = 0;
const INT: u8 = 1;
const UINT: u8 = 2;
const FLOAT: u8 = 3;
const KEY: u8 = 4;
const STRING: u8 = 5;
const INDIRECT_INT: u8 = 6;
const INDIRECT_FLOAT: u8 = 8;
const MAP: u8 = 9;
const VECTOR: u8 = 10;
const VECTOR_INT: u8 = 11;
const VECTOR_STRING: u8 = 15;
const VECTOR_INT2: u8 = 16;
const VECTOR_FLOAT4: u8 = 24;
const BLOB: u8 = 25;
const BOOL: u8 = 26;
const VECTOR_BOOL: u8 = 36;

/// A value in a FlexBuffer: a number, a string, a vector or a map.
///
/// Values are read in place, when asked for. One that is missing, of another kind or damaged reads as `None`.
///
/// ```
/// # let bytes = b"size\0\x01\x06\x01\x01\x01\x20\x04\x02\x24\x01";
/// # use rulite_kernels::FlexBuffer;
/// let options = FlexBuffer::parse(bytes)?;
/// assert_eq!(options.get("size").and_then(|size| size.as_i64()), Some(32));
/// assert!(options.get("stride").is_none());
/// # Ok::<(), rulite_kernels::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct FlexBuffer<'a> {
    bytes: &'a [u8],
    kind: u8,
    /// Where the value, or its first element, starts.
    at: usize,
    /// The bytes in the value, or in each element and in the length before them.
    width: usize,
}

impl<'a> FlexBuffer<'a> {
    /// The outermost value. No bytes at all read as a map without entries would.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let root = match *bytes {
            [] => Some(Self { bytes, kind: NULL, at: 0, width: 1 }),
            [ref body @ .., packed, width @ (1 | 2 | 4 | 8)] => {
                body.len().checked_sub(width.into()).and_then(|slot| Self::in_slot(body, slot, width.into(), packed))
            }
            _ => None,
        };
        root.ok_or_else(|| invalid!("the {} bytes of options are not a FlexBuffer", bytes.len()))
    }

    /// A map's value under `key`.
    pub fn get(&self, key: &str) -> Option<Self> {
        // Comparing a prefix spares the search for each key's end.
        let is_key = |other: Self| {
            let rest = self.bytes.get(other.at..).and_then(|text| text.strip_prefix(key.as_bytes()));
            rest.is_some_and(|rest| rest.first() == Some(&0))
        };
        self.element(self.keys()?.elements().position(is_key)?).filter(|value| value.kind != NULL)
    }

    /// A map's keys, as a vector in the order of its [`elements`](Self::elements).
    pub fn keys(&self) -> Option<Self> {
        if self.kind != MAP {
            return None;
        }
        let slot = self.at.checked_sub(3 * self.width)?;
        let at = slot.checked_sub(size_at(self.bytes, slot, self.width)?)?;
        let width =
            size_at(self.bytes, slot + self.width, self.width).filter(|width| matches!(width, 1 | 2 | 4 | 8))?;
        Some(Self { kind: VECTOR_STRING, at, width, ..*self })
    }

    /// A vector's elements or a map's values, up to the first that is damaged.
    pub fn elements(&self) -> impl Iterator<Item = Self> + use<'a> {
        let parent = *self;
        (0..).map_while(move |index| parent.element(index))
    }

    /// One of the [`elements`](Self::elements).
    pub fn element(&self, index: usize) -> Option<Self> {
        let (len, shared_kind) = match self.kind {
            MAP | VECTOR => (self.len()?, None),
            // The lengths in a vector of strings have no stated width, so its strings are read up to their NULs.
            VECTOR_INT..=VECTOR_STRING => (self.len()?, Some((self.kind - VECTOR_INT + INT).min(KEY))),
            VECTOR_BOOL => (self.len()?, Some(BOOL)),
            VECTOR_INT2..=VECTOR_FLOAT4 => {
                let rank = self.kind - VECTOR_INT2;
                (usize::from(rank / 3 + 2), Some(rank % 3 + INT))
            }
            _ => return None,
        };
        let slots = self.bytes.get(self.at..)?.get(..len.checked_mul(self.width)?).filter(|_| index < len)?;
        let packed =
            shared_kind.map(|kind| kind << 2).or_else(|| self.bytes.get(self.at + slots.len() + index).copied());
        Self::in_slot(self.bytes, self.at + index * self.width, self.width, packed?)
    }

    /// A number or boolean that is a whole number.
    pub fn as_i64(&self) -> Option<i64> {
        let (bits, unused) = (unsigned_at(self.bytes, self.at, self.width)?, 64 - 8 * self.width);
        match self.kind {
            INT => Some((bits as i64) << unused >> unused),
            UINT | BOOL => bits.try_into().ok(),
            FLOAT => self.as_f64().filter(|real| real.fract() == 0.0).and_then(num_traits::cast),
            _ => None,
        }
    }

    /// Any number or boolean.
    pub fn as_f64(&self) -> Option<f64> {
        let bits = unsigned_at(self.bytes, self.at, self.width)?;
        match (self.kind, self.width) {
            (FLOAT, 4) => Some(f32::from_bits(bits as u32).into()),
            (FLOAT, 8) => Some(f64::from_bits(bits)),
            (UINT | BOOL, _) => Some(bits as f64),
            (INT, _) => self.as_i64().map(|integer| integer as f64),
            _ => None,
        }
    }

    /// A boolean, or whether a number is other than zero.
    pub fn as_bool(&self) -> Option<bool> {
        self.as_f64().map(|number| number != 0.0)
    }

    /// A string, key or blob.
    pub fn as_bytes(&self) -> Option<&'a [u8]> {
        let rest = self.bytes.get(self.at..)?;
        match self.kind {
            STRING | BLOB => rest.get(..self.len()?),
            KEY => rest.get(..rest.iter().position(|&byte| byte == 0)?),
            _ => None,
        }
    }

    /// A string, key or blob that is UTF-8.
    pub fn as_str(&self) -> Option<&'a str> {
        str::from_utf8(self.as_bytes()?).ok()
    }

    /// The value in, or referred to by, a slot of its parent. `packed` holds its kind and its own width.
    fn in_slot(bytes: &'a [u8], slot: usize, slot_width: usize, packed: u8) -> Option<Self> {
        let kind = match packed >> 2 {
            kind @ (NULL..=FLOAT | BOOL) => return Some(Self { bytes, kind, at: slot, width: slot_width }),
            kind @ INDIRECT_INT..=INDIRECT_FLOAT => kind - INDIRECT_INT + INT,
            kind => kind,
        };
        let at = slot.checked_sub(size_at(bytes, slot, slot_width)?)?;
        Some(Self { bytes, kind, at, width: 1 << (packed & 3) })
    }

    fn len(&self) -> Option<usize> {
        size_at(self.bytes, self.at.checked_sub(self.width)?, self.width)
    }
}

/// The options of rulite's own custom operators.
#[cfg(feature = "core-operators")]
impl FlexBuffer<'_> {
    /// A required size or count.
    pub(crate) fn size(&self, key: &str) -> Result<usize> {
        let value = self.get(key).and_then(|value| value.as_i64());
        crate::shapes::size(key, value.ok_or_else(|| invalid!("the option {key} is missing, or not a whole number"))?)
    }

    /// A required real number.
    pub(crate) fn real(&self, key: &str) -> Result<f32> {
        let value = self.get(key).and_then(|value| value.as_f64());
        Ok(value.ok_or_else(|| invalid!("the option {key} is missing, or not a number"))? as f32)
    }

    /// The first four bytes of a float, and nothing for any other kind of value.
    ///
    /// That is its value as converters write it. Of a float in eight bytes it is the low half of the mantissa: not what
    /// the writer meant, but what LiteRT computes with.
    pub(crate) fn as_xnnpack_reads_a_float(&self) -> Option<f32> {
        let bits = unsigned_at(self.bytes, self.at, 4).filter(|_| self.kind == FLOAT)?;
        Some(f32::from_bits(bits as u32))
    }

    /// A switch that is off unless given.
    pub(crate) fn flag(&self, key: &str) -> Result<bool> {
        let value = self.get(key).map_or(Some(false), |value| value.as_bool());
        value.ok_or_else(|| invalid!("the option {key} is not a boolean"))
    }
}

impl fmt::Debug for FlexBuffer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "FlexBuffer(type {} at byte {})", self.kind, self.at)
    }
}

fn unsigned_at(bytes: &[u8], at: usize, width: usize) -> Option<u64> {
    Some(bytes.get(at..)?.get(..width)?.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)))
}

fn size_at(bytes: &[u8], at: usize, width: usize) -> Option<usize> {
    unsigned_at(bytes, at, width)?.try_into().ok()
}
