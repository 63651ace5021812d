//! The choice of an instruction set, and the doorway into code compiled for it.

use std::fmt;
use std::sync::LazyLock;

#[cfg(target_feature = "simd128")]
use crate::simd::Simd128;
#[cfg(target_arch = "x86_64")]
use crate::simd::{Avx2, Avx512};
#[cfg(target_arch = "aarch64")]
use crate::simd::{I8mm, Neon};
use crate::simd::{Portable, Simd};

/// An instruction set that this CPU has. There is no way to name one that it lacks.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Isa {
    pub(crate) vectors: Vectors,
    pub(crate) extension: Option<Extension>,
}

/// What every kernel is compiled for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Vectors {
    Portable(Portable),
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(Avx512),
    #[cfg(target_arch = "aarch64")]
    Neon(Neon),
    #[cfg(target_feature = "simd128")]
    Simd128(Simd128),
}

/// The same vectors with faster products of bytes. Only the kernels that multiply bytes are compiled for it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Extension {
    #[cfg(target_arch = "x86_64")]
    AvxVnni(Avx2<true>),
    #[cfg(target_arch = "x86_64")]
    Avx512Vnni(Avx512<true>),
    /// With `I8mm`, the GEMM has tiles of its own.
    #[cfg(target_arch = "aarch64")]
    NeonDot(Neon<true>, Option<I8mm>),
}

impl Isa {
    /// Plain Rust, for any CPU.
    pub const PORTABLE: Self = Self::of(Vectors::Portable(Portable));

    const fn of(vectors: Vectors) -> Self {
        Self { vectors, extension: None }
    }

    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    fn extended(vectors: Option<Vectors>, extension: Option<Extension>) -> Option<Self> {
        Some(Self { vectors: vectors?, extension: Some(extension?) })
    }

    /// The fastest instruction set of this CPU. `avx-vnni` must first get a few small layers right.
    pub fn detect() -> Self {
        static BEST: LazyLock<Isa> = LazyLock::new(|| {
            let is_trusted = |isa: &Isa| isa.name() != "avx-vnni" || crate::linear::gives_known_answers(*isa);
            Vec::from_iter(Isa::available()).into_iter().rfind(is_trusted).unwrap_or(Isa::PORTABLE)
        });
        *BEST
    }

    /// The instruction sets of this CPU, slowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        #[cfg(target_arch = "aarch64")]
        let (neon, dot) = (Neon::detect().map(Vectors::Neon), Neon::detect());
        let sets = [
            Some(Self::PORTABLE),
            #[cfg(target_arch = "x86_64")]
            Avx2::detect().map(Vectors::Avx2).map(Self::of),
            #[cfg(target_arch = "x86_64")]
            Self::extended(Avx2::detect().map(Vectors::Avx2), Avx2::detect().map(Extension::AvxVnni)),
            #[cfg(target_arch = "x86_64")]
            Avx512::detect().map(Vectors::Avx512).map(Self::of),
            #[cfg(target_arch = "x86_64")]
            Self::extended(Avx512::detect().map(Vectors::Avx512), Avx512::detect().map(Extension::Avx512Vnni)),
            #[cfg(target_arch = "aarch64")]
            neon.map(Self::of),
            #[cfg(target_arch = "aarch64")]
            Self::extended(neon, dot.map(|dot| Extension::NeonDot(dot, None))),
            #[cfg(target_arch = "aarch64")]
            Self::extended(neon, dot.zip(I8mm::detect()).map(|(dot, i8mm)| Extension::NeonDot(dot, Some(i8mm)))),
            #[cfg(target_feature = "simd128")]
            Some(Self::of(Vectors::Simd128(Simd128))),
        ];
        sets.into_iter().flatten()
    }

    /// The instruction set of that name, if this CPU has it.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::available().find(|isa| isa.name() == name)
    }

    /// `portable`; on x86-64 `avx2` (with FMA and F16C), `avx-vnni`, `avx512bw` or `avx512` (with VNNI);
    /// on ARM64 `neon`, `neon-dot` or `neon-i8mm`; in WebAssembly `simd128`.
    pub fn name(self) -> &'static str {
        match (self.vectors, self.extension) {
            #[cfg(target_arch = "x86_64")]
            (_, Some(Extension::AvxVnni(_))) => "avx-vnni",
            #[cfg(target_arch = "x86_64")]
            (_, Some(Extension::Avx512Vnni(_))) => "avx512",
            #[cfg(target_arch = "aarch64")]
            (_, Some(Extension::NeonDot(_, None))) => "neon-dot",
            #[cfg(target_arch = "aarch64")]
            (_, Some(Extension::NeonDot(_, Some(_)))) => "neon-i8mm",
            (Vectors::Portable(_), _) => "portable",
            #[cfg(target_arch = "x86_64")]
            (Vectors::Avx2(_), _) => "avx2",
            #[cfg(target_arch = "x86_64")]
            (Vectors::Avx512(_), _) => "avx512bw",
            #[cfg(target_arch = "aarch64")]
            (Vectors::Neon(_), _) => "neon",
            #[cfg(target_feature = "simd128")]
            (Vectors::Simd128(_), _) => "simd128",
        }
    }

    /// The instruction set for rows of this many lanes: vectors twice as long would gain nothing and straddle cache lines.
    pub(crate) fn for_width(self, lanes: usize) -> Self {
        match (self.vectors, lanes) {
            #[cfg(target_arch = "x86_64")]
            (Vectors::Avx512(simd), ..=8) => Self::of(Vectors::Avx2(simd.avx2())),
            _ => self,
        }
    }

    /// The instruction set for products of bytes. Without VNNI, AVX-512 would be slower at them than AVX2's own methods.
    pub(crate) fn for_bytes(self) -> Self {
        if self.extension.is_some() { self } else { self.for_width(0) }
    }

    /// The token of AVX-512, if this is it.
    #[cfg(target_arch = "x86_64")]
    pub(crate) fn avx512(self) -> Option<Avx512> {
        if let Vectors::Avx512(simd) = self.vectors { Some(simd) } else { None }
    }

    /// The tokens of the GEMM that multiplies matrices of bytes, if this is its instruction set.
    #[cfg(target_arch = "aarch64")]
    pub(crate) fn i8mm(self) -> Option<(Neon<true>, I8mm)> {
        self.extension.and_then(|Extension::NeonDot(simd, i8mm)| Some((simd, i8mm?)))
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

/// `dispatch!(isa, |simd| kernel(simd, ..))` compiles the expression once for each kind of [`Vectors`] and runs `isa`'s.
///
/// Every function and closure between it and the vector operations must be `#[inline(always)]`.
macro_rules! dispatch {
    ($isa:expr, |$simd:ident| $body:expr) => {
        match $isa.vectors {
            $crate::isa::Vectors::Portable($simd) => $crate::isa::enter!($simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::isa::Vectors::Avx2($simd) => $crate::isa::enter!($simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::isa::Vectors::Avx512($simd) => $crate::isa::enter!($simd, $body),
            #[cfg(target_arch = "aarch64")]
            $crate::isa::Vectors::Neon($simd) => $crate::isa::enter!($simd, $body),
            #[cfg(target_feature = "simd128")]
            $crate::isa::Vectors::Simd128($simd) => $crate::isa::enter!($simd, $body),
        }
    };
}

/// [`dispatch`] for whatever multiplies bytes, or depends on how that is done: it is compiled for each [`Extension`] too.
/// It runs what [`Isa::for_bytes`] names.
macro_rules! dispatch_bytes {
    ($isa:expr, |$simd:ident| $body:expr) => {
        match ($isa.extension, $isa.for_bytes().vectors) {
            #[cfg(target_arch = "x86_64")]
            (Some($crate::isa::Extension::AvxVnni($simd)), _) => $crate::isa::enter!($simd, $body),
            #[cfg(target_arch = "x86_64")]
            (Some($crate::isa::Extension::Avx512Vnni($simd)), _) => $crate::isa::enter!($simd, $body),
            #[cfg(target_arch = "aarch64")]
            (Some($crate::isa::Extension::NeonDot($simd, _)), _) => $crate::isa::enter!($simd, $body),
            (None, $crate::isa::Vectors::Portable($simd)) => $crate::isa::enter!($simd, $body),
            #[cfg(target_arch = "x86_64")]
            (None, $crate::isa::Vectors::Avx2($simd)) => $crate::isa::enter!($simd, $body),
            #[cfg(target_arch = "x86_64")]
            (None, $crate::isa::Vectors::Avx512(_)) => unreachable!("it leaves bytes to AVX2"),
            #[cfg(target_arch = "aarch64")]
            (None, $crate::isa::Vectors::Neon($simd)) => $crate::isa::enter!($simd, $body),
            #[cfg(target_feature = "simd128")]
            (None, $crate::isa::Vectors::Simd128($simd)) => $crate::isa::enter!($simd, $body),
        }
    };
}

macro_rules! enter {
    ($simd:ident, $body:expr) => {
        $crate::simd::Simd::enter(
            $simd,
            #[inline(always)]
            || $body,
        )
    };
}

pub(crate) use {dispatch, dispatch_bytes, enter};

/// The 32-bit lanes in an instruction set's vectors.
pub(crate) fn lanes(isa: Isa) -> usize {
    const fn of<S: Simd>(_: S) -> usize {
        S::LANES
    }
    dispatch!(isa, |simd| of(simd))
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;

    #[test]
    fn tests_reach_avx_vnni_wherever_there_is_avx2() {
        assert_eq!(Isa::from_name("avx-vnni").is_some(), Isa::from_name("avx2").is_some());
        assert_eq!(Some(Isa::detect()), Isa::available().last());
    }
}
