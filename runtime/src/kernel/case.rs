//! What to run: a file's code and its cases, whether flags, a manifest or piglit's header gave them.

use std::path::{Path, PathBuf};

use super::element::Element;
use super::fill::Fill;
use crate::opencl::{ImageFormat, ImageShape, Sampler};

/// One file of kernels, and what is asked of it.
#[derive(Clone, Debug, Default)]
pub struct Suite {
    /// The file that was named, which for a manifest is not the code's.
    pub file: PathBuf,
    pub code_file: PathBuf,
    pub code: String,
    pub options: String,
    pub includes: Vec<PathBuf>,
    pub origin: Origin,
    pub must_not_build: bool,
    pub needs: Vec<Need>,
    /// A case that names no kernel stands for each of them.
    pub cases: Vec<Case>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Origin {
    #[default]
    Flags,
    Manifest,
    /// Everything is stated, so nothing is guessed and nothing is warned about.
    Piglit,
}

/// What a device must have for a suite to apply.
#[derive(Clone, Debug)]
pub enum Need {
    /// Bounds on the OpenCL C version, 12 meaning 1.2.
    Language(u32, u32),
    Platform(regex_lite::Regex),
    Device(regex_lite::Regex),
    PlatformExtension(String),
    DeviceExtension(String),
    Images,
}

/// One launch. What it leaves open is inferred.
#[derive(Clone, Debug, Default)]
pub struct Case {
    pub name: Option<String>,
    pub kernel: Option<String>,
    pub global: Option<Vec<usize>>,
    pub local: Option<Vec<usize>>,
    pub global_offset: Option<Vec<usize>>,
    pub seed: u64,
    pub arguments: Vec<ArgumentSpec>,
    pub split: Option<Split>,
    pub must_mismatch: bool,
    /// Where it is written: `FILE:LINE`.
    pub place: Option<String>,
}

/// What is said of one argument.
#[derive(Clone, Debug, Default)]
pub struct ArgumentSpec {
    /// The parameter's name, or its position from 0.
    pub name: String,
    pub count: Option<usize>,
    pub fill: Option<Fill>,
    /// Overrides the type that the kernel declares.
    pub element: Option<Element>,
    pub(crate) image: Option<(ImageShape, ImageFormat)>,
    pub sampler: Option<Sampler>,
    pub expect: Option<Expectation>,
    pub save: Option<PathBuf>,
    /// Where it is written: `FILE:LINE`.
    pub place: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Expectation {
    pub fill: Fill,
    pub element: Option<Element>,
    pub tolerance: Tolerance,
}

/// A value passes if it is within any of these. NaN equals NaN, and -0 equals 0.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tolerance {
    pub absolute: f64,
    pub relative: f64,
    pub ulps: u64,
}

/// Runs the kernel once for each piece of some buffers, and checks that against the unsplit run.
#[derive(Clone, Debug, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Split {
    pub pieces: usize,
    /// The argument that takes a piece's length.
    pub length: Option<String>,
    pub buffers: std::collections::BTreeMap<String, SplitBuffer>,
}

#[derive(Clone, Debug, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SplitBuffer {
    /// The argument that takes a piece's offset.
    pub offset: String,
    /// Whether that offset is in bytes instead of elements.
    #[serde(default)]
    pub bytes: bool,
    /// Gives each piece a whole buffer of its own, and adds them up: a reduction's result.
    #[serde(default)]
    pub sum: bool,
}

impl Case {
    /// The entry for an argument, made if it is new.
    pub fn argument(&mut self, name: &str) -> &mut ArgumentSpec {
        let index = self.arguments.iter().position(|own| own.name == name).unwrap_or_else(|| {
            self.arguments.push(ArgumentSpec { name: name.into(), ..ArgumentSpec::default() });
            self.arguments.len() - 1
        });
        &mut self.arguments[index]
    }

    /// Takes `NAME=VALUES`, `NAME[COUNT]=VALUES` or `NAME[COUNT]`, and returns the entry and the values.
    pub fn assign<'a>(
        &mut self,
        text: &'a str,
    ) -> Result<(&mut ArgumentSpec, Option<&'a str>), String> {
        let (target, values) =
            text.split_once('=').map_or((text, None), |(target, values)| (target, Some(values)));
        let (name, count) = target
            .trim()
            .split_once('[')
            .map_or((target.trim(), None), |(name, rest)| (name, Some(rest)));
        let count = count.map(|rest| {
            rest.strip_suffix(']')
                .and_then(|count| count.parse().ok())
                .filter(|&count: &usize| count > 0)
        });
        if name.is_empty() || count == Some(None) || (count.is_none() && values.is_none()) {
            return Err("write it as NAME=VALUES or NAME[COUNT]=VALUES".into());
        }
        let argument = self.argument(name);
        argument.count = count.flatten().or(argument.count);
        Ok((argument, values))
    }
}

pub(super) fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}
