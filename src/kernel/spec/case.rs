//! One launch of a kernel, as far as the user described it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;
use starpu_machine::api::opencl::{ImageFormat, ImageShape, Sampler, Signature};
use starpu_machine::units::parse;

use super::place::{Located, Place};
use crate::kernel::data::{Element, Fill};

/// Whatever a case leaves open is inferred.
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
    /// Whether it is launched once, and not probed.
    pub quick: bool,
    /// Whether the case passes only if some output is not the expected one.
    pub must_mismatch: bool,
    pub place: Option<Place>,
}

/// What a case states about one argument.
#[derive(Clone, Debug, Default)]
pub struct ArgumentSpec {
    /// The parameter's name, or its position counted from 0.
    pub name: String,
    /// The count of elements, or an image's size in each dimension.
    pub extent: Option<Vec<usize>>,
    pub fill: Option<Fill>,
    /// This overrides the type that the kernel declares.
    pub element: Option<Element>,
    pub image: Option<(ImageShape, ImageFormat)>,
    pub sampler: Option<Sampler>,
    pub expect: Option<Expectation>,
    /// Whether it is an output whose expected values `--bless` has yet to record.
    pub awaits_blessing: bool,
    pub save: Option<PathBuf>,
    pub place: Option<Place>,
}

/// What a buffer or an image must hold after the launch.
#[derive(Clone, Debug)]
pub struct Expectation {
    pub fill: Fill,
    /// The type to compare the values as, if it is not the argument's.
    pub element: Option<Element>,
    pub tolerance: Tolerance,
}

/// A value passes if it is within any one of these. NaN equals NaN, and -0 equals 0.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tolerance {
    pub absolute: f64,
    pub relative: f64,
    pub ulps: u64,
}

#[derive(Debug, thiserror::Error)]
#[error("a tolerance is a finite number of 0 or more, not {0}")]
pub struct BadTolerance(f64);

impl Tolerance {
    pub fn new(absolute: f64, relative: f64, ulps: u64) -> Result<Self, BadTolerance> {
        for bound in [absolute, relative] {
            if !(0.0..f64::INFINITY).contains(&bound) {
                return Err(BadTolerance(bound));
            }
        }
        Ok(Self { absolute, relative, ulps })
    }
}

/// Asks for the kernel to be run once for each piece of some buffers, as a task runtime would run
/// it. The result must be that of the unsplit run.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Split {
    pub pieces: usize,
    /// The argument that takes a piece's length.
    pub length: Option<String>,
    pub buffers: BTreeMap<String, SplitBuffer>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SplitBuffer {
    /// The argument that takes a piece's offset.
    pub offset: String,
    /// Whether that offset is in bytes instead of elements.
    #[serde(default)]
    pub bytes: bool,
    /// Whether each piece gets a whole copy of the buffer, and the copies are then added up. This
    /// is for the result of a reduction.
    #[serde(default)]
    pub sum: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("write it as NAME=VALUES, NAME[COUNT]=VALUES or NAME[WxH]=VALUES")]
pub struct BadAssignment;

/// A case names a kernel or an argument wrongly.
#[derive(Debug, thiserror::Error)]
pub enum NamingError {
    #[error("there is no kernel {name:?}; the code has {}", listed(known))]
    NoSuchKernel { name: String, known: Vec<String> },
    #[error("{kernel} has no argument {name:?}; it has {}", listed(known))]
    NoSuchArgument { kernel: String, name: String, known: Vec<String> },
    #[error("{name} is set twice, also as argument {index}; keep one")]
    SetTwice { name: String, index: usize },
    #[error("several kernels would save {argument} in one file; name one kernel")]
    SavedBySeveralKernels { argument: String },
}

fn listed(names: &[String]) -> String {
    if names.is_empty() { "none".into() } else { names.join(", ") }
}

impl Case {
    /// Returns the entry that has this name, after adding it if it is new.
    pub fn argument(&mut self, name: &str) -> &mut ArgumentSpec {
        let index = self.arguments.iter().position(|spec| spec.name == name).unwrap_or_else(|| {
            self.arguments.push(ArgumentSpec::named(name));
            self.arguments.len() - 1
        });
        &mut self.arguments[index]
    }

    /// Reads `NAME=VALUES`, `NAME[COUNT]=VALUES` or `NAME[COUNT]`, and stores the count. Returns
    /// the argument's entry and the text of the values, whose meaning depends on the flag.
    pub fn assign<'a>(
        &mut self,
        text: &'a str,
    ) -> Result<(&mut ArgumentSpec, Option<&'a str>), BadAssignment> {
        let (target, values) = match text.split_once('=') {
            Some((target, values)) => (target.trim(), Some(values)),
            None => (text.trim(), None),
        };
        let (name, extent) = match target.split_once('[') {
            Some((name, rest)) => {
                let count = rest.strip_suffix(']').ok_or(BadAssignment)?;
                (name, Some(parse::extent(count).map_err(|_| BadAssignment)?))
            }
            None => (target, None),
        };
        if name.is_empty() || (extent.is_none() && values.is_none()) {
            return Err(BadAssignment);
        }
        let argument = self.argument(name);
        argument.extent = extent.or(argument.extent.take());
        Ok((argument, values))
    }

    /// Points an error at the line of an argument or, if that has none, of the case.
    pub fn locate<E>(&self, spec: &ArgumentSpec, error: E) -> Located<E> {
        Located::new(spec.place.as_ref().or(self.place.as_ref()), error)
    }

    /// Returns the same case with exactly one entry for each of the kernel's parameters, in their
    /// order. What was stated by name and what was stated by position are merged.
    pub fn resolve(&self, kernel: &Signature) -> Result<Self, Located<NamingError>> {
        let names = || kernel.parameters.iter().map(|parameter| &parameter.name);
        let mut arguments: Vec<_> = names().map(|name| ArgumentSpec::named(name)).collect();
        for spec in &self.arguments {
            let Some(index) = parameter_index(&spec.name, kernel) else {
                let error = NamingError::NoSuchArgument {
                    kernel: kernel.name.clone(),
                    name: spec.name.clone(),
                    known: names().cloned().collect(),
                };
                return Err(self.locate(spec, error));
            };
            let merged = &mut arguments[index];
            if merged.conflicts_with(spec) {
                let error = NamingError::SetTwice { name: merged.name.clone(), index };
                return Err(self.locate(spec, error));
            }
            *merged = std::mem::take(merged).merge(spec.clone());
        }
        Ok(Self { arguments, ..self.clone() })
    }

    /// Whether some of its values come through a pipe, so that it can be planned only once.
    pub fn reads_a_stream(&self) -> bool {
        self.arguments.iter().any(|spec| {
            spec.fill.as_ref().is_some_and(Fill::is_stream)
                || spec.expect.as_ref().is_some_and(|expect| expect.fill.is_stream())
        })
    }
}

impl ArgumentSpec {
    fn named(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Whether its contents afterwards are compared, saved or recorded.
    pub fn is_output(&self) -> bool {
        self.expect.is_some() || self.awaits_blessing || self.save.is_some()
    }

    /// Whether the two state the same kind of thing. Only an extent may be repeated.
    fn conflicts_with(&self, other: &Self) -> bool {
        fn both<T>(a: &Option<T>, b: &Option<T>) -> bool {
            a.is_some() && b.is_some()
        }
        (both(&self.extent, &other.extent) && self.extent != other.extent)
            || both(&self.fill, &other.fill)
            || both(&self.element, &other.element)
            || both(&self.image, &other.image)
            || both(&self.sampler, &other.sampler)
            || both(&self.expect, &other.expect)
            || both(&self.save, &other.save)
    }

    fn merge(self, other: Self) -> Self {
        Self {
            name: self.name,
            extent: self.extent.or(other.extent),
            fill: self.fill.or(other.fill),
            element: self.element.or(other.element),
            image: self.image.or(other.image),
            sampler: self.sampler.or(other.sampler),
            expect: self.expect.or(other.expect),
            awaits_blessing: self.awaits_blessing || other.awaits_blessing,
            save: self.save.or(other.save),
            place: self.place.or(other.place),
        }
    }
}

/// Whether `reference` is the name of this parameter, or its position.
pub fn refers_to(reference: &str, index: usize, parameter_name: &str) -> bool {
    reference == parameter_name || reference.parse() == Ok(index)
}

/// Finds the parameter that has this name or position.
pub fn parameter_index(reference: &str, kernel: &Signature) -> Option<usize> {
    let mut parameters = kernel.parameters.iter().enumerate();
    parameters.position(|(index, parameter)| refers_to(reference, index, &parameter.name))
}
