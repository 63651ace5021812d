//! The choice of an instruction set, and the doorway into code compiled for it.

use std::fmt;

use crate::simd::Portable;
#[cfg(target_arch = "x86_64")]
use crate::simd::{Avx2, Avx512};

/// An instruction set that this CPU has. There is no way to name one that it lacks.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Isa(pub(crate) Token);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Token {
    Portable(Portable),
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(Avx512),
}

impl Isa {
    /// Plain Rust, for any CPU.
    pub const PORTABLE: Self = Self(Token::Portable(Portable));

    /// The fastest instruction set of this CPU.
    pub fn detect() -> Self {
        Self::available().last().unwrap_or(Self::PORTABLE)
    }

    /// The instruction sets of this CPU, slowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        let tokens = [
            Some(Token::Portable(Portable)),
            #[cfg(target_arch = "x86_64")]
            Avx2::detect().map(Token::Avx2),
            #[cfg(target_arch = "x86_64")]
            Avx512::detect().map(Token::Avx512),
        ];
        tokens.into_iter().flatten().map(Self)
    }

    /// The instruction set of that name, if this CPU has it.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::available().find(|isa| isa.name() == name)
    }

    /// `portable`, `avx2` (with FMA and F16C) or `avx512` (with VNNI).
    pub fn name(self) -> &'static str {
        match self.0 {
            Token::Portable(_) => "portable",
            #[cfg(target_arch = "x86_64")]
            Token::Avx2(_) => "avx2",
            #[cfg(target_arch = "x86_64")]
            Token::Avx512(_) => "avx512",
        }
    }

    /// The instruction set for rows of this many lanes: vectors twice as long would gain nothing and straddle cache lines.
    pub(crate) fn for_width(self, lanes: usize) -> Self {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Token::Avx512(_) if lanes <= 8 => Avx2::detect().map_or(self, |avx2| Self(Token::Avx2(avx2))),
            _ => self,
        }
    }

    /// Runs plain Rust compiled for this instruction set, so that the compiler may vectorize its loops more widely.
    ///
    /// Only what is inlined into `work` benefits: mark the closure, and what it calls, `#[inline(always)]`.
    #[inline]
    pub fn vectorize<R>(self, work: impl FnOnce() -> R) -> R {
        dispatch!(self, |_simd| work())
    }
}

impl fmt::Debug for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// `dispatch!(isa, |simd| kernel(simd, ..))` compiles the expression once for each instruction set and runs `isa`'s.
///
/// Every function and closure between it and the vector operations must be `#[inline(always)]`.
macro_rules! dispatch {
    ($isa:expr, |$simd:ident| $body:expr) => {
        match $isa.0 {
            $crate::isa::Token::Portable($simd) => $crate::simd::Simd::enter(
                $simd,
                #[inline(always)]
                || $body,
            ),
            #[cfg(target_arch = "x86_64")]
            $crate::isa::Token::Avx2($simd) => $crate::simd::Simd::enter(
                $simd,
                #[inline(always)]
                || $body,
            ),
            #[cfg(target_arch = "x86_64")]
            $crate::isa::Token::Avx512($simd) => $crate::simd::Simd::enter(
                $simd,
                #[inline(always)]
                || $body,
            ),
        }
    };
}
pub(crate) use dispatch;
