//! One file of kernels, and what is asked of it.

use std::fmt;
use std::path::PathBuf;

use regex_lite::Regex;
use starpu_machine::inventory::View;

use super::case::Case;

#[derive(Clone, Debug, Default)]
pub struct Suite {
    /// The file that the user named. For a manifest, the code is in another.
    pub file: PathBuf,
    pub code_file: PathBuf,
    pub code: String,
    pub build_options: String,
    pub includes: Vec<PathBuf>,
    pub origin: Origin,
    pub must_not_build: bool,
    pub requirements: Vec<Requirement>,
    /// A case that names no kernel is run for each of them.
    pub cases: Vec<Case>,
}

/// Where a suite's cases are written.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Origin {
    #[default]
    Flags,
    Manifest,
    /// A piglit test states everything, so nothing is guessed and nothing is warned about.
    Piglit,
}

/// What a device must have for a suite to be run on it. It is shown as the end of "it needs ...".
#[derive(Clone, Debug)]
pub enum Requirement {
    /// A version of OpenCL C, where 12 means 1.2.
    MinLanguage(u32),
    MaxLanguage(u32),
    PlatformName(Regex),
    DeviceName(Regex),
    PlatformExtension(String),
    DeviceExtension(String),
    Images,
}

impl Requirement {
    pub fn is_met_by(&self, device: &View) -> bool {
        match self {
            Self::MinLanguage(version) => language_version(device) >= *version,
            Self::MaxLanguage(version) => language_version(device) <= *version,
            Self::PlatformName(pattern) => pattern.is_match(&device.platform.name),
            Self::DeviceName(pattern) => pattern.is_match(&device.info.name),
            Self::PlatformExtension(name) => device.platform.extensions.contains(name),
            Self::DeviceExtension(name) => device.info.extensions.contains(name),
            Self::Images => device.info.images,
        }
    }
}

/// Returns 12 for a device that reports "OpenCL C 1.2".
fn language_version(device: &View) -> u32 {
    let digits = device.info.language_version.chars().filter_map(|c| c.to_digit(10)).take(2);
    digits.fold(0, |version, digit| version * 10 + digit)
}

/// Returns "1.2" for 12.
pub fn dotted(version: u32) -> String {
    format!("{}.{}", version / 10, version % 10)
}

impl fmt::Display for Requirement {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MinLanguage(least) => write!(formatter, "OpenCL C {} or later", dotted(*least)),
            Self::MaxLanguage(most) => write!(formatter, "OpenCL C {} or earlier", dotted(*most)),
            Self::PlatformName(pattern) => write!(formatter, "a platform named like {pattern}"),
            Self::DeviceName(pattern) => write!(formatter, "a device named like {pattern}"),
            Self::PlatformExtension(name) | Self::DeviceExtension(name) => {
                formatter.write_str(name)
            }
            Self::Images => formatter.write_str("images"),
        }
    }
}
