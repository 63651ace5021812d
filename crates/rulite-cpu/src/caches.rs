//! The sizes of the processor's data caches.

use std::sync::OnceLock;

/// The bytes of data that one core keeps at the first two levels. They steer blocking, and never change a packed layout or
/// an integer result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Caches {
    /// The first level, without its instructions.
    pub l1: usize,
    /// The second level.
    pub l2: usize,
}

impl Caches {
    /// What is assumed where nothing tells, as in a browser. Most cores of the last ten years have at least this.
    pub const DEFAULT: Self = Self { l1: 32 << 10, l2: 512 << 10 };

    /// This machine's. The system is asked only once.
    pub fn detect() -> Self {
        static DETECTED: OnceLock<Caches> = OnceLock::new();
        *DETECTED.get_or_init(|| Self::plausible(reported()))
    }

    /// Hypervisors make sizes up, and some processors report a level that many cores share.
    fn plausible([l1, l2]: [Option<usize>; 2]) -> Self {
        let within =
            |size: Option<usize>, least, most| size.filter(|&size| size > 0).map(|size| size.clamp(least, most));
        Self {
            l1: within(l1, 16 << 10, 128 << 10).unwrap_or(Self::DEFAULT.l1),
            l2: within(l2, 256 << 10, 4 << 20).unwrap_or(Self::DEFAULT.l2),
        }
    }

    /// So many sixteenths of the second level, but no more than `most`, the largest block that was measured to pay.
    pub(crate) fn l2_share(self, sixteenths: usize, most: usize) -> usize {
        (self.l2 / 16 * sixteenths).min(most)
    }
}

/// Three questions, since each traps in a virtual machine.
#[cfg(target_arch = "x86_64")]
fn reported() -> [Option<usize>; 2] {
    use std::arch::x86_64::{__cpuid, __cpuid_count};
    let vendor = __cpuid(0);
    if matches!(&vendor.ebx.to_le_bytes(), b"Auth" | b"Hygo") {
        return [__cpuid(0x8000_0005).ecx >> 24, __cpuid(0x8000_0006).ecx >> 16].map(|kib| Some((kib as usize) << 10));
    }
    // The others list the first level's data, its instructions, and then the second level.
    [(0, 1), (2, 2)].map(|(index, level)| {
        let cache = (vendor.eax >= 4).then(|| __cpuid_count(4, index))?;
        let holds_data = cache.eax & 1 == 1 && (cache.eax >> 5) & 7 == level;
        let factors = [cache.ebx >> 22, (cache.ebx >> 12) & 0x3FF, cache.ebx & 0xFFF, cache.ecx];
        holds_data
            .then(|| factors.iter().fold(1, |bytes: usize, &less_one| bytes.saturating_mul(less_one as usize + 1)))
    })
}

#[cfg(all(not(target_arch = "x86_64"), any(target_os = "linux", target_os = "android")))]
fn reported() -> [Option<usize>; 2] {
    // The first level's data, its instructions, and then the second level, each as in `512K`.
    [0, 2].map(|index| {
        let size = std::fs::read_to_string(format!("/sys/devices/system/cpu/cpu0/cache/index{index}/size")).ok()?;
        size.trim_end().strip_suffix('K')?.parse::<usize>().ok()?.checked_mul(1 << 10)
    })
}

#[cfg(all(not(target_arch = "x86_64"), target_vendor = "apple"))]
fn reported() -> [Option<usize>; 2] {
    use std::ffi::{CStr, c_char, c_int, c_void};
    unsafe extern "C" {
        fn sysctlbyname(
            name: *const c_char,
            old: *mut c_void,
            len: *mut usize,
            new: *mut c_void,
            new_len: usize,
        ) -> c_int;
    }
    let read = |name: &CStr| {
        let (mut value, mut len) = (0usize, size_of::<usize>());
        // SAFETY: the name ends in a zero, `value` has room for the `len` bytes that may be written, and nothing is set.
        let status =
            unsafe { sysctlbyname(name.as_ptr(), (&raw mut value).cast(), &raw mut len, std::ptr::null_mut(), 0) };
        (status == 0).then_some(value)
    };
    // A cluster of fast cores shares its second level.
    let l2 = read(c"hw.perflevel0.l2cachesize").zip(read(c"hw.perflevel0.cpusperl2"));
    [read(c"hw.perflevel0.l1dcachesize"), l2.and_then(|(bytes, cores)| bytes.checked_div(cores))]
}

#[cfg(not(any(target_arch = "x86_64", target_os = "linux", target_os = "android", target_vendor = "apple")))]
fn reported() -> [Option<usize>; 2] {
    [None; 2]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reported_sizes_are_believed_within_reason() {
        for (why, reported, expected) in [
            ("Ice Lake", [Some(48 << 10), Some(1280 << 10)], Caches { l1: 48 << 10, l2: 1280 << 10 }),
            ("nothing tells", [None, None], Caches::DEFAULT),
            ("a hypervisor leaves the fields empty", [Some(0), Some(0)], Caches::DEFAULT),
            ("nonsense", [Some(1), Some(usize::MAX)], Caches { l1: 16 << 10, l2: 4 << 20 }),
        ] {
            assert_eq!(Caches::plausible(reported), expected, "{why}");
        }
    }
}
