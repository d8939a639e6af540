//! The variants of a case: every combination of some macros, scalars and launch sizes.

use std::path::Path;

use starpu_machine::units::parse::QuantityError;

use super::case::Case;
use super::formula::Sizes;
use super::suite::Suite;
use crate::kernel::data::Fill;
use crate::kernel::source::BuildOptions;

pub const MAX_VARIANTS: usize = 1000;

/// One thing to vary, and the values to try for it.
#[derive(Clone, Debug)]
pub struct Axis {
    pub name: String,
    pub values: Vec<String>,
}

/// A case as it is to be run once.
#[derive(Clone)]
pub struct Variant {
    pub case: Case,
    /// All the options that its code is built with.
    pub build_options: String,
    /// The name and the value on each axis. There are none unless the case is swept.
    pub values: Vec<(String, String)>,
}

#[derive(Debug, thiserror::Error)]
pub enum SweepError {
    #[error("write it as NAME=A,B,C")]
    Syntax,
    #[error("{0} is swept twice; list all its values in one place")]
    Repeated(String),
    #[error("the sweep has {0} variants, and the limit is {MAX_VARIANTS}; drop some values")]
    TooMany(usize),
    #[error(
        "the code has no macro or scalar argument {0} to sweep; `local` and `global` can be too"
    )]
    UnknownName(String),
    #[error("{name}={value}: {cause}")]
    BadSize { name: String, value: String, cause: QuantityError },
    #[error("{name}={value}: a scalar takes one number")]
    BadValue { name: String, value: String },
}

#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    Macro,
    /// A name that only formulas use needs no build of its own.
    Constant,
    Scalar,
    Global,
    Local,
}

impl Variant {
    /// Such as `TILE=16 local=8x8`.
    pub fn name(&self) -> String {
        variant_name(&self.values)
    }
}

pub fn variant_name(values: &[(String, String)]) -> String {
    values.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
}

impl Axis {
    pub fn parse(text: &str) -> Result<Self, SweepError> {
        let (name, values) = text.split_once('=').ok_or(SweepError::Syntax)?;
        Self::new(name, values.split(',').map(String::from).collect())
    }

    pub fn new(name: &str, values: Vec<String>) -> Result<Self, SweepError> {
        let name = name.trim();
        let values: Vec<_> = values.iter().map(|value| value.trim().to_owned()).collect();
        let is_name =
            name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_.".contains(letter));
        if name.is_empty() || !is_name || values.is_empty() || values.contains(&String::new()) {
            return Err(SweepError::Syntax);
        }
        Ok(Self { name: name.into(), values })
    }

    fn meaning(&self, case: &Case, code: &str) -> Result<Meaning, SweepError> {
        let name = self.name.as_str();
        let argument = name.split('.').next().unwrap_or(name);
        let is_in_sizes = |axis: &Axis| {
            matches!(axis.name.as_str(), "local" | "global")
                && axis.values.iter().any(|value| value.contains(name))
        };
        Ok(match name {
            "local" => Meaning::Local,
            "global" => Meaning::Global,
            _ if case.arguments.iter().any(|spec| spec.name == argument) => Meaning::Scalar,
            _ if is_parameter(argument, case.kernel.as_deref(), code) => Meaning::Scalar,
            _ if words(code).any(|word| word == name || word == "include") => Meaning::Macro,
            _ if case.formulas().any(|formula| formula.may_use(name)) => Meaning::Constant,
            _ if case.require.iter().any(|own| own.names.contains(&self.name)) => Meaning::Constant,
            _ if case.sweep.iter().any(is_in_sizes) => Meaning::Constant,
            _ => return Err(SweepError::UnknownName(name.into())),
        })
    }

    fn apply(
        &self,
        meaning: Meaning,
        value: &str,
        variant: &mut Variant,
    ) -> Result<(), SweepError> {
        let (name, case) = (self.name.clone(), &mut variant.case);
        let sizes = || {
            let bad =
                |cause| SweepError::BadSize { name: name.clone(), value: value.into(), cause };
            Sizes::parse(value).map_err(bad)
        };
        let bad_value = || SweepError::BadValue { name: name.clone(), value: value.into() };
        match meaning {
            Meaning::Global => {
                case.is_global_guess = false;
                sizes()?.store(&mut case.global, &mut case.global_formula)
            }
            Meaning::Local => {
                case.is_local_guess = false;
                sizes()?.store(&mut case.local, &mut case.local_formula)
            }
            Meaning::Scalar => match Fill::parse(value, Path::new("")) {
                Ok(fill @ Fill::List(_)) => case.named(&name).state(fill),
                _ => return Err(bad_value()),
            },
            Meaning::Macro => {
                variant.build_options +=
                    &format!(" {}", BuildOptions::defining(&format!("{name}={value}")))
            }
            Meaning::Constant => {}
        }
        variant.values.push((name, value.into()));
        Ok(())
    }
}

impl Suite {
    /// Variants that share a build follow each other. A case without a sweep has one variant.
    pub fn variants(&self, case: &Case) -> Result<Vec<Variant>, SweepError> {
        let count =
            case.sweep.iter().fold(1, |count, axis| axis.values.len().saturating_mul(count));
        if count > MAX_VARIANTS {
            return Err(SweepError::TooMany(count));
        }
        let sources = self.sources().filter(|_| !case.sweep.is_empty());
        let code: String = sources.map(|source| source.code() + "\n").collect();
        let mut axes = Vec::new();
        for axis in &case.sweep {
            if axes.iter().any(|(other, _): &(&Axis, _)| other.name == axis.name) {
                return Err(SweepError::Repeated(axis.name.clone()));
            }
            axes.push((axis, axis.meaning(case, &code)?));
        }
        axes.sort_by_key(|&(_, meaning)| meaning != Meaning::Macro);

        let build_options =
            format!("{} {}", self.build_options, case.build_options).trim_end().to_owned();
        let variant = |number: usize| {
            let mut variant = Variant {
                case: case.clone(),
                build_options: build_options.clone(),
                values: Vec::new(),
            };
            let mut stride = count;
            for &(axis, meaning) in &axes {
                stride /= axis.values.len();
                let value = &axis.values[number / stride % axis.values.len()];
                axis.apply(meaning, value, &mut variant)?;
            }
            Ok(variant)
        };
        (0..count).map(variant).collect()
    }
}

fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .filter(|word| !word.is_empty())
}

/// A name must be told from a macro before anything can be built, so this goes by the text: it
/// ends a declaration in the parentheses that follow a kernel's name.
fn is_parameter(name: &str, kernel: Option<&str>, code: &str) -> bool {
    let heads = code.split("kernel").skip(1).filter_map(|rest| rest.split(['{', ';']).next());
    let whole_heads = kernel.into_iter().flat_map(|kernel| code.split(kernel).skip(1));
    let mut lists = heads.chain(whole_heads.filter_map(|rest| rest.split(['{', ';']).next()));
    lists.any(|head| {
        let declarations =
            head.split([',', ')']).map(|part| part.rsplit('(').next().unwrap_or(part));
        declarations.into_iter().any(|declaration| {
            let is_plain =
                |letter: char| letter.is_alphanumeric() || letter.is_whitespace() || letter == '_';
            let words: Vec<_> = words(declaration).collect();
            declaration.chars().all(is_plain) && words.len() > 1 && words.last() == Some(&name)
        })
    })
}
