//! What to run: a file's code and its cases, whether flags, a manifest or piglit's header gave them.

use std::path::{Path, PathBuf};

use crate::kernel::data::element::Element;
use crate::kernel::data::fill::Fill;
use starpu_machine::api::opencl::{ImageFormat, ImageShape, Sampler, Signature};
use starpu_machine::units::parse;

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
    /// The count of elements, or an image's size in each dimension.
    pub extent: Option<Vec<usize>>,
    pub fill: Option<Fill>,
    /// Overrides the type that the kernel declares.
    pub element: Option<Element>,
    pub image: Option<(ImageShape, ImageFormat)>,
    pub sampler: Option<Sampler>,
    pub expect: Option<Expectation>,
    /// Whether its expected values are yet to be recorded.
    pub unblessed: bool,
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

impl Tolerance {
    pub fn new(absolute: f64, relative: f64, ulps: u64) -> Result<Self, String> {
        match [absolute, relative].into_iter().find(|own| !(0.0..f64::INFINITY).contains(own)) {
            Some(bad) => Err(format!("a tolerance is a finite number of 0 or more, not {bad}")),
            None => Ok(Self { absolute, relative, ulps }),
        }
    }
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
        let extent = count.map(|rest| parse::extent(rest.strip_suffix(']')?).ok());
        if name.is_empty() || extent == Some(None) || (extent.is_none() && values.is_none()) {
            return Err("write it as NAME=VALUES, NAME[COUNT]=VALUES or NAME[WxH]=VALUES".into());
        }
        let argument = self.argument(name);
        argument.extent = extent.flatten().or(argument.extent.take());
        Ok((argument, values))
    }

    /// A mistake, behind the place where the argument or else the case is written.
    pub fn placed(&self, spec: &ArgumentSpec, why: String) -> String {
        match spec.place.as_ref().or(self.place.as_ref()) {
            Some(place) => format!("{place}: {why}"),
            None => why,
        }
    }

    /// All that is said of each of a kernel's parameters, by its name or by its position.
    pub fn by_parameter(&self, kernel: &Signature) -> Result<Vec<ArgumentSpec>, String> {
        let blank = |name: &String| ArgumentSpec { name: name.clone(), ..ArgumentSpec::default() };
        let mut specs: Vec<_> = kernel.parameters.iter().map(|own| blank(&own.name)).collect();
        for spec in &self.arguments {
            let Some(index) = position(&spec.name, kernel) else {
                let all: Vec<_> = specs.iter().map(|own| own.name.as_str()).collect();
                let why = format!(
                    "{} has no argument {:?}; it has {}",
                    kernel.name,
                    spec.name,
                    if all.is_empty() { "none".into() } else { all.join(", ") }
                );
                return Err(self.placed(spec, why));
            };
            if !specs[index].absorb(spec.clone()) {
                let why = format!(
                    "{} is set twice, also as argument {index}; keep one",
                    specs[index].name
                );
                return Err(self.placed(spec, why));
            }
        }
        Ok(specs)
    }
}

impl ArgumentSpec {
    /// Returns false if both say the same kind of thing.
    fn absorb(&mut self, other: Self) -> bool {
        fn take<T>(own: &mut Option<T>, other: Option<T>) -> bool {
            other.is_none_or(|other| own.replace(other).is_none())
        }
        self.unblessed |= other.unblessed;
        self.place = self.place.take().or(other.place);
        (self.extent == other.extent || take(&mut self.extent, other.extent))
            && take(&mut self.fill, other.fill)
            && take(&mut self.element, other.element)
            && take(&mut self.image, other.image)
            && take(&mut self.sampler, other.sampler)
            && take(&mut self.expect, other.expect)
            && take(&mut self.save, other.save)
    }
}

/// Whether `name` is the parameter's name or its position.
pub fn names(name: &str, index: usize, parameter: &str) -> bool {
    name == parameter || name.parse() == Ok(index)
}

/// The parameter that has this name or position.
pub fn position(name: &str, kernel: &Signature) -> Option<usize> {
    (0..kernel.parameters.len()).find(|&index| names(name, index, &kernel.parameters[index].name))
}

pub fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}
