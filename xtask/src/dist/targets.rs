//! The platforms that a release is built for, and what their files are called.

use super::VERSION;

/// That of CentOS 7, and of `manylinux2014`.
const OLDEST_GLIBC: &str = "2.17";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum System {
    Linux,
    Windows,
    MacOs,
    Ios,
    Android,
}

impl System {
    pub(super) const ALL: [Self; 5] = [Self::Linux, Self::Windows, Self::MacOs, Self::Ios, Self::Android];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Linux => "linux",
            Self::Windows => "windows",
            Self::MacOs => "macos",
            Self::Ios => "ios",
            Self::Android => "android",
        }
    }

    /// `None` on phones, which get only the C library.
    pub(crate) fn program(self) -> Option<&'static str> {
        match self {
            Self::Linux | Self::MacOs => Some("rulite"),
            Self::Windows => Some("rulite.exe"),
            Self::Ios | Self::Android => None,
        }
    }

    pub(super) fn shared_library(self, name: &str) -> String {
        match self {
            Self::Linux | Self::Android => format!("lib{name}.so"),
            Self::MacOs | Self::Ios => format!("lib{name}.dylib"),
            Self::Windows => format!("{name}.dll"),
        }
    }

    /// What a program that links the static library needs as well.
    pub(crate) fn libraries(self) -> &'static str {
        match self {
            Self::Linux => "-lpthread -ldl -lm",
            Self::Windows => "-lunwind -lntdll -luserenv -lws2_32",
            Self::MacOs | Self::Ios => "",
            Self::Android => "-ldl -llog -lm",
        }
    }
}

pub(crate) struct Target {
    pub(crate) triple: &'static str,
    pub(crate) system: System,
    /// The platform tag of its wheel, if it has one.
    pub(super) wheel: Option<&'static str>,
}

impl Target {
    const fn new(system: System, triple: &'static str, wheel: Option<&'static str>) -> Self {
        Self { triple, system, wheel }
    }

    pub(crate) fn is_musl(&self) -> bool {
        self.triple.contains("musl")
    }

    /// The triple as `cargo zigbuild` takes it.
    pub(super) fn with_glibc(&self) -> String {
        match self.system == System::Linux && !self.is_musl() {
            true => format!("{}.{OLDEST_GLIBC}", self.triple),
            false => self.triple.into(),
        }
    }

    /// The one folder in its archive.
    pub(crate) fn folder(&self) -> String {
        format!("rulite-{VERSION}-{}", self.triple)
    }

    pub(crate) fn archive(&self) -> String {
        self.folder() + if self.system == System::Windows { ".zip" } else { ".tar.gz" }
    }
}

pub(crate) const TARGETS: &[Target] = &[
    Target::new(System::Linux, "x86_64-unknown-linux-gnu", Some("manylinux_2_17_x86_64")),
    Target::new(System::Linux, "aarch64-unknown-linux-gnu", Some("manylinux_2_17_aarch64")),
    Target::new(System::Linux, "armv7-unknown-linux-gnueabihf", Some("manylinux_2_17_armv7l")),
    Target::new(System::Linux, "x86_64-unknown-linux-musl", Some("musllinux_1_2_x86_64")),
    Target::new(System::Linux, "aarch64-unknown-linux-musl", Some("musllinux_1_2_aarch64")),
    Target::new(System::Linux, "armv7-unknown-linux-musleabihf", Some("musllinux_1_2_armv7l")),
    // Unlike `gnu`, it needs none of MinGW's programs beside Zig.
    Target::new(System::Windows, "x86_64-pc-windows-gnullvm", Some("win_amd64")),
    Target::new(System::MacOs, "aarch64-apple-darwin", Some("macosx_11_0_arm64")),
    Target::new(System::MacOs, "x86_64-apple-darwin", Some("macosx_11_0_x86_64")),
    Target::new(System::Ios, "aarch64-apple-ios", None),
    Target::new(System::Ios, "aarch64-apple-ios-sim", None),
    Target::new(System::Android, "aarch64-linux-android", None),
    Target::new(System::Android, "armv7-linux-androideabi", None),
    Target::new(System::Android, "x86_64-linux-android", None),
];
