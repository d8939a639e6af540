//! One launch of a kernel, as far as the user described it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex_lite::Regex;
use serde::Deserialize;
use starpu_machine::api::opencl::{ImageFormat, ImageShape, Sampler, Signature};

use super::condition::Condition;
use super::formula::{Formula, Sizes};
use super::place::{Located, Place};
use super::sweep::Axis;
use crate::kernel::checkers::Kind;
use crate::kernel::data::{Element, Fill};
use crate::kernel::source::{SourceFile, UnreadableSource};

/// PoCL puts this before each name that is also a built-in function's, such as `min`.
pub const POCL_PREFIX: &str = "_cl_";

/// Whatever a case leaves open is inferred.
#[derive(Clone, Debug, Default)]
pub struct Case {
    pub name: Option<String>,
    pub kernel: Option<String>,
    /// A case that names no kernel is not for these.
    pub other_kernels: Vec<String>,
    pub global: Option<Vec<usize>>,
    pub local: Option<Vec<usize>>,
    /// A formula stands in for the sizes of the same name, until it is worked out.
    pub global_formula: Option<Formula>,
    pub local_formula: Option<Formula>,
    /// Whether the sizes of the same name are given only as a guess.
    pub is_global_guess: bool,
    pub is_local_guess: bool,
    pub global_offset: Option<Vec<usize>>,
    pub seed: u64,
    pub arguments: Vec<ArgumentSpec>,
    pub split: Option<Split>,
    /// These follow the suite's.
    pub build_options: String,
    pub against: Option<Against>,
    pub sweep: Vec<Axis>,
    /// Whether the variants of its sweep are meant to give different outputs.
    pub variants_differ: bool,
    /// The kinds of finding that the author has read and accepts.
    pub allow: Vec<Kind>,
    /// What every caller keeps to.
    pub require: Vec<Condition>,
    /// The size of sub-groups that the model takes, if the contract has settled it.
    pub sub_group: Option<usize>,
    /// Whether it is launched once, and not probed.
    pub quick: bool,
    /// Whether the case passes only if some output is not the expected one.
    pub must_mismatch: bool,
    pub place: Option<Place>,
}

/// The reference kernel, whose outputs on the same inputs are the expected ones.
#[derive(Clone, Debug, Default)]
pub struct Against {
    /// Its file, unless that is the suite's own.
    pub code: Option<SourceFile>,
    pub kernel: String,
    pub global: Option<Sizes>,
    pub local: Option<Sizes>,
    /// Whether those sizes are given only as a guess.
    pub is_launch_guess: bool,
    pub tolerance: Option<Tolerance>,
}

impl Against {
    /// Reads `KERNEL` or `FILE:KERNEL`. The file's path is relative to `folder`.
    pub fn parse(text: &str, folder: &Path) -> Result<Self, UnreadableSource> {
        let (file, kernel) =
            text.rsplit_once(':').map_or((None, text), |(file, kernel)| (Some(file), kernel));
        let code = file.map(|file| SourceFile::read(&folder.join(file))).transpose()?;
        Ok(Self { code, kernel: kernel.into(), ..Self::default() })
    }
}

/// What a case states about one field of a struct, or of each struct in a buffer.
#[derive(Clone, Debug, Default)]
pub struct FieldSpec {
    /// Such as `gain` or `inner.weights[2]`.
    pub path: String,
    pub fill: Option<Fill>,
    /// Whether the fill is only a guess.
    pub is_guess: bool,
    pub expect: Option<Expectation>,
}

impl FieldSpec {
    pub fn fills(&self) -> impl Iterator<Item = &Fill> {
        self.fill.iter().chain(self.expect.iter().map(|expect| &expect.fill))
    }
}

/// What a case states about one argument.
#[derive(Clone, Debug, Default)]
pub struct ArgumentSpec {
    /// The parameter's name, or its position counted from 0.
    pub name: String,
    /// The count of elements, or an image's size in each dimension.
    pub extent: Option<Vec<usize>>,
    pub extent_formula: Option<Formula>,
    pub fill: Option<Fill>,
    /// Whether the extent, or the fill, is given only as a guess.
    pub is_count_guess: bool,
    pub is_fill_guess: bool,
    pub fields: Vec<FieldSpec>,
    /// This overrides the type that the kernel declares.
    pub element: Option<Element>,
    pub image: Option<(ImageShape, ImageFormat)>,
    pub sampler: Option<Sampler>,
    pub expect: Option<Expectation>,
    /// Whether it is an output whose expected values `--bless` has yet to record.
    pub awaits_blessing: bool,
    pub save: Option<PathBuf>,
    /// Whether what the kernel leaves in it means nothing.
    pub is_scratch: bool,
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
    /// Whether integers must be equal all the same.
    pub is_for_floats: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("a tolerance is a finite number of 0 or more, not {0}")]
pub struct BadTolerance(f64);

impl Tolerance {
    /// There is none if no bound is given.
    pub fn if_stated(
        absolute: Option<f64>,
        relative: Option<f64>,
        ulps: Option<u64>,
    ) -> Result<Option<Self>, BadTolerance> {
        let is_stated = absolute.or(relative).is_some() || ulps.is_some();
        let tolerance =
            || Self::new(absolute.unwrap_or(0.0), relative.unwrap_or(0.0), ulps.unwrap_or(0));
        is_stated.then(tolerance).transpose()
    }

    pub fn new(absolute: f64, relative: f64, ulps: u64) -> Result<Self, BadTolerance> {
        for bound in [absolute, relative] {
            if !(0.0..f64::INFINITY).contains(&bound) {
                return Err(BadTolerance(bound));
            }
        }
        Ok(Self { absolute, relative, ulps, is_for_floats: false })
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
pub enum BadAssignment {
    #[error("write it as NAME=VALUES, NAME[COUNT]=VALUES, NAME[WxH]=VALUES or NAME.FIELD=VALUES")]
    Syntax,
    #[error("{0:?} is not a type like float or int4")]
    UnknownType(String),
}

/// What the left side of an assignment names.
pub struct Assigned<'a> {
    pub argument: &'a mut ArgumentSpec,
    pub field: Option<String>,
}

impl<'a> Assigned<'a> {
    /// Gives it values that are no guess.
    pub fn state(self, fill: Fill) {
        match self.field {
            Some(path) => {
                let field = self.argument.field(&path);
                (field.fill, field.is_guess) = (Some(fill), false);
            }
            None => (self.argument.fill, self.argument.is_fill_guess) = (Some(fill), false),
        }
    }

    pub fn expectation(self) -> &'a mut Option<Expectation> {
        match self.field {
            Some(path) => &mut self.argument.field(&path).expect,
            None => &mut self.argument.expect,
        }
    }
}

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
    #[error("{0} is the reference, so another kernel is needed to check against it")]
    OwnReference(String),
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

    /// The argument or the field that a name such as `x` or `p.gain` stands for.
    pub fn named(&mut self, name: &str) -> Assigned<'_> {
        let (name, field) =
            name.split_once('.').map_or((name, None), |(name, field)| (name, Some(field)));
        Assigned { argument: self.argument(name), field: field.map(String::from) }
    }

    /// Reads `NAME:TYPE[COUNT].FIELD=VALUES`, of which all but the name can be left out, and stores
    /// the type and the count. The meaning of the values depends on the flag, so they stay text.
    pub fn assign<'a>(
        &mut self,
        text: &'a str,
    ) -> Result<(Assigned<'_>, Option<&'a str>), BadAssignment> {
        static TARGET: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r"^([^\[:.]+)(?::([\w ]+))?(?:\[([^\]]*)\])?(?::([\w ]+))?(?:\.(\w.*))?$";
            Regex::new(pattern).expect("a valid pattern")
        });
        let (target, values) =
            text.split_once('=').map_or((text, None), |(target, values)| (target, Some(values)));
        let parts = TARGET.captures(target.trim()).ok_or(BadAssignment::Syntax)?;
        let part = |index| parts.get(index).map(|part| part.as_str().trim());
        let (type_name, count) = (part(2).or(part(4)), part(3));
        if type_name.or(count).or(values).is_none() {
            return Err(BadAssignment::Syntax);
        }
        let argument = self.argument(parts[1].trim());
        if let Some(count) = count {
            let sizes = Sizes::parse(count).map_err(|_| BadAssignment::Syntax)?;
            sizes.store(&mut argument.extent, &mut argument.extent_formula);
        }
        if let Some(name) = type_name {
            argument.element =
                Some(Element::parse(name).ok_or(BadAssignment::UnknownType(name.into()))?);
        }
        Ok((Assigned { argument, field: part(5).map(String::from) }, values))
    }

    pub fn formulas(&self) -> impl Iterator<Item = &Formula> {
        let counts = self.arguments.iter().map(|spec| &spec.extent_formula);
        [&self.global_formula, &self.local_formula].into_iter().chain(counts).flatten()
    }

    /// Where each of its values comes from, and each of those that it expects.
    pub fn fills(&self) -> impl Iterator<Item = &Fill> {
        self.arguments.iter().flat_map(|spec| {
            let expected = spec.expect.iter().map(|expect| &expect.fill);
            spec.fill.iter().chain(expected).chain(spec.fields.iter().flat_map(FieldSpec::fills))
        })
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
        self.fills().any(Fill::is_stream)
    }
}

impl ArgumentSpec {
    fn named(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Returns the entry for a field, after adding it if it is new.
    fn field(&mut self, path: &str) -> &mut FieldSpec {
        match self.fields.iter().position(|field| field.path == path) {
            Some(index) => &mut self.fields[index],
            None => self.fields.push_mut(FieldSpec { path: path.into(), ..FieldSpec::default() }),
        }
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
            extent_formula: self.extent_formula.or(other.extent_formula),
            fill: self.fill.or(other.fill),
            is_count_guess: self.is_count_guess || other.is_count_guess,
            is_fill_guess: self.is_fill_guess || other.is_fill_guess,
            fields: [self.fields, other.fields].concat(),
            element: self.element.or(other.element),
            image: self.image.or(other.image),
            sampler: self.sampler.or(other.sampler),
            expect: self.expect.or(other.expect),
            awaits_blessing: self.awaits_blessing || other.awaits_blessing,
            save: self.save.or(other.save),
            is_scratch: self.is_scratch || other.is_scratch,
            place: self.place.or(other.place),
        }
    }
}

/// Whether `reference` is the name of this parameter, or its position. A manifest may also hold
/// the name that PoCL has for it.
pub fn refers_to(reference: &str, index: usize, parameter_name: &str) -> bool {
    reference == parameter_name
        || reference.strip_prefix(POCL_PREFIX) == Some(parameter_name)
        || reference.parse() == Ok(index)
}

/// Finds the parameter that has this name or position.
pub fn parameter_index(reference: &str, kernel: &Signature) -> Option<usize> {
    let mut parameters = kernel.parameters.iter().enumerate();
    parameters.position(|(index, parameter)| refers_to(reference, index, &parameter.name))
}
