use bytemuck::Pod;
use rulite_tensor::internal::ALIGNMENT;
use rulite_tensor::{Element, Error, Result};

/// Working memory, handed out in aligned pieces whose contents are unspecified.
#[derive(Debug, Default)]
pub struct Scratch<'a>(&'a mut [u8]);

impl<'a> Scratch<'a> {
    /// Hands out `bytes`, from their first aligned address on.
    #[doc(hidden)]
    #[inline]
    pub fn new(bytes: &'a mut [u8]) -> Self {
        let skipped = (bytes.as_ptr().addr().wrapping_neg() % ALIGNMENT).min(bytes.len());
        Self(&mut bytes[skipped..])
    }

    /// The bytes that [`take`](Self::take) uses up for `count` elements. It saturates.
    #[doc(hidden)]
    #[inline]
    pub const fn bytes_for<T>(count: usize) -> usize {
        count.saturating_mul(size_of::<T>()).div_ceil(ALIGNMENT).saturating_mul(ALIGNMENT)
    }

    /// The next `count` elements. It fails if fewer are left.
    #[inline]
    pub fn take<T: Element>(&mut self, count: usize) -> Result<&'a mut [T]> {
        self.take_plain(count)
    }

    /// [`take`](Self::take), for types that no tensor holds.
    #[inline]
    #[doc(hidden)]
    pub fn take_plain<T: Pod>(&mut self, count: usize) -> Result<&'a mut [T]> {
        let (needed, left) = (Self::bytes_for::<T>(count), self.0.len());
        let piece = self.0.split_off_mut(..needed).ok_or_else(|| too_little(needed, left))?;
        Ok(bytemuck::try_cast_slice_mut(&mut piece[..count * size_of::<T>()]).unwrap_or_default())
    }

    /// All that has not been taken.
    #[inline]
    pub fn rest(self) -> &'a mut [u8] {
        self.0
    }
}

#[cold]
fn too_little(needed: usize, left: usize) -> Error {
    Error::invalid(format!("{needed} bytes of scratch are needed but {left} are left; reserve more when preparing"))
}
