//! The processor's mode for floats too small to be normal, each of which can cost Intel's processors a hundred cycles.
//!
//! The compiler assumes that they are kept. Flushing them changes only results that it might have worked out itself, by
//! less than the least normal number; no address or length depends on one.

use std::marker::PhantomData;

/// Until it is dropped, this thread treats subnormal floats in one way. Other processors than x86-64 and ARM64 keep them.
#[must_use = "the former mode returns when this is dropped"]
pub struct Subnormals {
    was_flushing: bool,
    thread: PhantomData<*const ()>,
}

impl Subnormals {
    /// Reads and writes them as zeros, as LiteRT does during a run.
    #[inline]
    pub fn flushed() -> Self {
        Self::new(true)
    }

    /// Keeps them, as code other than rulite's kernels expects, and any thread that it starts.
    #[inline]
    pub fn kept() -> Self {
        Self::new(false)
    }

    #[inline]
    pub(super) fn new(flushes: bool) -> Self {
        Self { was_flushing: set_flushing(flushes), thread: PhantomData }
    }

    pub(super) fn are_flushed() -> bool {
        control::read() & control::FLUSH != 0
    }
}

impl Drop for Subnormals {
    #[inline]
    fn drop(&mut self) {
        set_flushing(self.was_flushing);
    }
}

/// Returns the former setting.
#[inline]
fn set_flushing(flushes: bool) -> bool {
    let bits = control::read();
    let was_flushing = bits & control::FLUSH != 0;
    if was_flushing != flushes {
        control::write(if flushes { bits | control::FLUSH } else { bits & !control::FLUSH });
    }
    was_flushing
}

#[cfg(all(target_arch = "x86_64", not(miri)))]
mod control {
    use std::arch::asm;

    /// MXCSR's "flush to zero" and "denormals are zero".
    pub(super) const FLUSH: u32 = 0x8040;

    #[inline]
    pub(super) fn read() -> u32 {
        let mut bits = 0;
        // SAFETY: it writes the four bytes of `bits`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &mut bits, options(nostack, preserves_flags)) };
        bits
    }

    #[inline]
    pub(super) fn write(bits: u32) {
        // SAFETY: it reads `bits`, which differ from the register only in `FLUSH`.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &bits, options(nostack)) };
    }
}

#[cfg(all(target_arch = "aarch64", not(miri)))]
mod control {
    use std::arch::asm;

    /// FPCR's "flush to zero".
    pub(super) const FLUSH: u64 = 1 << 24;

    #[inline]
    pub(super) fn read() -> u64 {
        let bits;
        // SAFETY: any thread may read its own register.
        unsafe { asm!("mrs {}, fpcr", out(reg) bits, options(nostack, preserves_flags)) };
        bits
    }

    #[inline]
    pub(super) fn write(bits: u64) {
        // SAFETY: `bits` differ from the register only in `FLUSH`.
        unsafe { asm!("msr fpcr, {}", in(reg) bits, options(nostack)) };
    }
}

#[cfg(any(miri, not(any(target_arch = "x86_64", target_arch = "aarch64"))))]
mod control {
    pub(super) const FLUSH: u32 = 1;

    pub(super) fn read() -> u32 {
        0
    }

    pub(super) fn write(_bits: u32) {}
}

#[cfg(all(test, not(miri), any(target_arch = "x86_64", target_arch = "aarch64")))]
mod tests {
    use std::hint::black_box;

    use super::*;
    use crate::CpuContext;

    #[test]
    fn helpers_follow_the_caller_and_the_mode_returns() {
        let cpu = CpuContext::builder().threads(2).build().unwrap().cpu(2);
        let halved = || {
            let mut bits = vec![0; 20_000];
            cpu.for_each_chunk(&mut bits, 1, |_, bits| bits[0] = (black_box(f32::MIN_POSITIVE) / 2.0).to_bits());
            bits.dedup();
            bits
        };
        let flushed = Subnormals::flushed();
        assert_eq!(halved(), [0]);
        drop(flushed);
        assert_eq!(halved(), [1 << 22]);
    }
}
