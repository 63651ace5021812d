use crate::{Buffer, Error, Result};

/// The elements of a string tensor.
///
/// The layout is LiteRT's: little-endian `i32`s that give the count and then one more offset than that, each from
/// the start of the buffer; then the bytes, unterminated.
#[derive(Clone, Copy, Debug)]
pub struct Strings<'a> {
    offsets: &'a [[u8; 4]],
    bytes: &'a [u8],
}

impl<'a> Strings<'a> {
    /// Checks that `bytes` holds `count` strings. No bytes at all stand for no strings.
    pub(crate) fn parse(bytes: &'a [u8], count: usize) -> Result<Self> {
        let bad = |reason| Error::BadStrings { reason };
        if count == 0 {
            return Ok(Self { offsets: &[[0; 4]], bytes });
        }
        let (stored_count, words) = bytes.as_chunks().0.split_first().ok_or(bad("it has not been given a value"))?;
        if word(stored_count) != count {
            return Err(bad("its count does not match its shape"));
        }
        let offsets = words.get(..=count).ok_or(bad("its offsets are cut short"))?;
        if !offsets.iter().map(word).chain([bytes.len()]).is_sorted() {
            return Err(bad("its offsets are out of order or past its end"));
        }
        Ok(Self { offsets, bytes })
    }

    /// Lays `strings` out in `buffer` and returns how many there were.
    pub(crate) fn write<S: AsRef<[u8]>>(
        strings: impl Iterator<Item = S> + Clone,
        buffer: &mut Buffer,
    ) -> Result<usize> {
        let too_long = Error::BadStrings { reason: "it would take more than 2 GiB" };
        let (count, len) = strings
            .clone()
            .try_fold((0usize, 8i32), |(count, len), string| {
                Some((count + 1, len.checked_add(4)?.checked_add(string.as_ref().len().try_into().ok()?)?))
            })
            .ok_or(too_long)?;
        buffer.reuse(len as usize)?;

        let mut end = 4 * (count + 2);
        buffer[..4].copy_from_slice(&(count as u32).to_le_bytes());
        buffer[4..8].copy_from_slice(&(end as u32).to_le_bytes());
        for (index, string) in strings.enumerate() {
            let string = string.as_ref();
            buffer[end..][..string.len()].copy_from_slice(string);
            end += string.len();
            buffer[4 * (index + 2)..][..4].copy_from_slice(&(end as u32).to_le_bytes());
        }
        Ok(count)
    }

    /// How many strings there are.
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The string at `index`, in row-major order.
    pub fn get(&self, index: usize) -> Option<&'a [u8]> {
        let [start, end] = self.offsets.get(index..)?.first_chunk()?;
        Some(&self.bytes[word(start)..word(end)])
    }

    /// The strings, in row-major order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &'a [u8]> + Clone + use<'a> {
        let bytes = self.bytes;
        self.offsets.windows(2).map(move |pair| &bytes[word(&pair[0])..word(&pair[1])])
    }
}

fn word(bytes: &[u8; 4]) -> usize {
    u32::from_le_bytes(*bytes) as usize
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_layout_is_litert_s() {
        let mut buffer = Buffer::default();
        Strings::write(["ab", ""].iter(), &mut buffer).unwrap();
        assert_eq!(&buffer[..], b"\x02\0\0\0\x10\0\0\0\x12\0\0\0\x12\0\0\0ab");
    }

    proptest! {
        #[test]
        fn damaged_strings_are_refused_or_stay_in_bounds(
            strings in prop::collection::vec(prop::collection::vec(any::<u8>(), 0..5), 0..5),
            (place, byte) in (any::<prop::sample::Index>(), any::<u8>()),
        ) {
            let mut buffer = Buffer::default();
            let count = Strings::write(strings.iter(), &mut buffer).unwrap();
            prop_assert!(Strings::parse(&buffer, count).unwrap().iter().eq(strings.iter().map(Vec::as_slice)));

            *place.get_mut(&mut buffer) = byte;
            if let Ok(damaged) = Strings::parse(&buffer, count) {
                prop_assert!(damaged.iter().map(<[u8]>::len).sum::<usize>() <= buffer.len());
            }
        }
    }
}
