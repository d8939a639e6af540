//! Reads a manifest: a TOML file that names a kernel file and lists its cases.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use starpu_machine::files;
use toml::{Spanned, Value};

use super::case::{Against, BadTolerance, Case, Expectation, Split, Tolerance};
use super::condition::Condition;
use super::formula;
use super::place::{Located, Place};
use super::suite::{Origin, Suite};
use super::sweep::{Axis, SweepError};
use crate::kernel::checkers::Kind;
use crate::kernel::data::{Element, Fill, FillError};
use crate::kernel::source::{SourceFile, UnreadableSource};
use starpu_machine::units::parse::QuantityError;

/// The newest format that this version reads, and the one that it writes.
pub const FORMAT: u32 = 2;
/// From this format on, `--init` marks its guesses.
const FORMAT_WITH_MARKS: u32 = 2;

#[derive(Debug, thiserror::Error)]
pub enum ManifestError {
    #[error("{}: it has format {format}, from a newer starpu; upgrade to run it", file.display())]
    NewerFormat { file: PathBuf, format: i64 },
    #[error("{0}")]
    Toml(String),
    #[error(transparent)]
    UnreadableSource(#[from] UnreadableSource),
    #[error(transparent)]
    Size(#[from] QuantityError),
    #[error(transparent)]
    Tolerance(#[from] BadTolerance),
    #[error("sweep: {0}")]
    Sweep(#[from] SweepError),
    #[error("`from` names {0:?}, but no single earlier case has that name and a kernel")]
    NoEarlierCase(String),
    #[error("{name}: {cause}")]
    Argument { name: String, cause: EntryError },
}

/// What is wrong with one entry of `[case.args]` or `[case.expect]`.
#[derive(Debug, thiserror::Error)]
pub enum EntryError {
    #[error("{}", .0.message())]
    Toml(#[from] Box<toml::de::Error>),
    #[error("{0:?} is not a type like float or int4")]
    UnknownType(String),
    #[error("a count is one to three sizes above 0")]
    BadCount,
    #[error("a tolerance belongs under [case.expect]")]
    ToleranceOnInput,
    #[error("write `from` as \"CASE.ARGUMENT\", and give no `data` beside it")]
    BadFrom,
    #[error(
        "a field has no count, type or `from` of its own; if that is its name, put the whole key in quotes"
    )]
    DetailOnField,
    #[error(transparent)]
    Tolerance(#[from] BadTolerance),
    #[error(transparent)]
    Fill(#[from] FillError),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Manifest {
    format: Option<u32>,
    source: Spanned<PathBuf>,
    #[serde(default)]
    options: String,
    #[serde(default)]
    include: Vec<PathBuf>,
    #[serde(default)]
    prelude: Vec<Spanned<PathBuf>>,
    #[serde(default)]
    allow: Vec<Kind>,
    #[serde(default)]
    require: Vec<Condition>,
    #[serde(default)]
    case: Vec<Spanned<Entry>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    name: Option<String>,
    kernel: Option<String>,
    global: Option<Sizes>,
    local: Option<Sizes>,
    #[serde(default)]
    seed: u64,
    #[serde(default)]
    args: BTreeMap<Spanned<String>, Value>,
    #[serde(default)]
    expect: BTreeMap<Spanned<String>, Value>,
    #[serde(default)]
    save: BTreeMap<String, PathBuf>,
    split: Option<Split>,
    #[serde(default)]
    quick: bool,
    #[serde(default)]
    options: String,
    against: Option<Reference>,
    #[serde(default)]
    sweep: BTreeMap<Spanned<String>, Vec<Value>>,
    #[serde(default)]
    variants_differ: bool,
    #[serde(default)]
    allow: Vec<Kind>,
    #[serde(default)]
    require: Vec<Condition>,
    #[serde(default)]
    scratch: Vec<String>,
    #[serde(default)]
    guessed: Vec<String>,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "expected a kernel's name, or a table of kernel, global, local, abs, rel and ulp"
)]
enum Reference {
    Named(String),
    Detailed(ReferenceDetails),
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct ReferenceDetails {
    kernel: String,
    global: Option<Sizes>,
    local: Option<Sizes>,
    abs: Option<f64>,
    rel: Option<f64>,
    ulp: Option<u64>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a size, or a list of sizes")]
enum Sizes {
    One(Size),
    Each(Vec<Size>),
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Size {
    Number(usize),
    Formula(String),
}

impl Sizes {
    /// Plain numbers are judged when the case is planned, which can say more about them.
    fn read(self) -> Result<formula::Sizes, QuantityError> {
        let sizes = match self {
            Self::One(size) => vec![size],
            Self::Each(sizes) => sizes,
        };
        let number =
            |size: &Size| if let Size::Number(number) = size { Some(*number) } else { None };
        if let Some(numbers) = sizes.iter().map(number).collect() {
            return Ok(formula::Sizes::Known(numbers));
        }
        let text = |size| match size {
            Size::Number(number) => number.to_string(),
            Size::Formula(text) => text,
        };
        formula::Sizes::parse(&sizes.into_iter().map(text).collect::<Vec<_>>().join(","))
    }
}

/// Any other key in an argument's table is a field of a struct.
pub const DETAIL_KEYS: [&str; 7] = ["data", "from", "count", "type", "abs", "rel", "ulp"];

/// The long form of an entry of `[case.args]` or `[case.expect]`. The short form is `data` alone.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Details {
    data: Option<Value>,
    from: Option<String>,
    count: Option<Sizes>,
    #[serde(rename = "type")]
    element: Option<String>,
    abs: Option<f64>,
    rel: Option<f64>,
    ulp: Option<u64>,
}

pub fn parse(file: &Path, text: &str) -> Result<Suite, Located<ManifestError>> {
    let reader = Reader { file, text, folder: file.parent().unwrap_or(Path::new("")) };
    let manifest = reader.deserialize()?;
    let read_source = |path: &Spanned<PathBuf>| {
        SourceFile::read(&reader.folder.join(path.get_ref()))
            .map_err(|error| Located::new(Some(&reader.place_of(path)), error))
    };
    let code = read_source(&manifest.source)?;
    let preludes = manifest.prelude.iter().map(read_source).collect::<Result<_, _>>()?;
    let mut cases = Vec::new();
    for entry in manifest.case {
        let case = reader.case(entry)?;
        check_earlier_cases(&case, &cases)
            .map_err(|error| Located::new(case.place.as_ref(), error))?;
        cases.push(case);
    }
    if cases.is_empty() {
        cases.push(Case::default());
    }
    for case in &mut cases {
        case.allow.extend(&manifest.allow);
        case.require.extend_from_slice(&manifest.require);
    }
    Ok(Suite {
        file: file.into(),
        code,
        preludes,
        build_options: manifest.options,
        includes: manifest.include.iter().map(|path| reader.folder.join(path)).collect(),
        origin: Origin::Manifest,
        may_hide_guesses: manifest.format.is_some_and(|format| format < FORMAT_WITH_MARKS),
        cases,
        ..Suite::default()
    })
}

fn check_earlier_cases(case: &Case, earlier: &[Case]) -> Result<(), ManifestError> {
    for fill in case.fills() {
        let Fill::Earlier { case: name, .. } = fill else { continue };
        let named: Vec<_> =
            earlier.iter().filter(|other| other.name.as_ref() == Some(name)).collect();
        if !matches!(named[..], [only] if only.kernel.is_some()) {
            return Err(ManifestError::NoEarlierCase(name.clone()));
        }
    }
    Ok(())
}

#[derive(Clone, Copy)]
enum Section {
    Args,
    Expect,
}

struct Reader<'a> {
    file: &'a Path,
    text: &'a str,
    /// The paths in a manifest are relative to this.
    folder: &'a Path,
}

impl Reader<'_> {
    fn place_of<T>(&self, item: &Spanned<T>) -> Place {
        Place { file: self.file.into(), line: files::line_at(self.text, item.span().start) }
    }

    /// The format is checked first, since a newer one would otherwise show as unknown keys.
    fn deserialize(&self) -> Result<Manifest, Located<ManifestError>> {
        let table = self.text.parse::<toml::Table>().unwrap_or_default();
        if let Some(format) = table.get("format").and_then(Value::as_integer)
            && format > FORMAT.into()
        {
            let error = ManifestError::NewerFormat { file: self.file.into(), format };
            return Err(Located::new(None, error));
        }
        toml::from_str(self.text).map_err(|error| {
            let files::TomlProblem { line, message: why } =
                files::explain_toml_error(self.text, &error);
            Located::new(Some(&Place { file: self.file.into(), line }), ManifestError::Toml(why))
        })
    }

    fn case(&self, entry: Spanned<Entry>) -> Result<Case, Located<ManifestError>> {
        let place = self.place_of(&entry);
        let entry = entry.into_inner();
        let mut case = Case {
            name: entry.name,
            kernel: entry.kernel,
            build_options: entry.options,
            seed: entry.seed,
            split: entry.split,
            quick: entry.quick,
            variants_differ: entry.variants_differ,
            allow: entry.allow,
            require: entry.require,
            place: Some(place.clone()),
            ..Case::default()
        };
        let read_launch = || {
            if let Some(global) = entry.global {
                global.read()?.store(&mut case.global, &mut case.global_formula);
            }
            if let Some(local) = entry.local {
                local.read()?.store(&mut case.local, &mut case.local_formula);
            }
            case.against = entry.against.map(|reference| self.against(reference)).transpose()?;
            case.sweep = sweep(entry.sweep)?;
            Ok::<_, ManifestError>(())
        };
        read_launch().map_err(|error| Located::new(Some(&place), error))?;
        for (section, table) in [(Section::Args, entry.args), (Section::Expect, entry.expect)] {
            for (name, value) in table {
                let place = self.place_of(&name);
                if let Err(cause) = self.read_entry(&mut case, name.get_ref(), section, value) {
                    let error = ManifestError::Argument { name: name.into_inner(), cause };
                    return Err(Located::new(Some(&place), error));
                }
                case.named(name.get_ref()).argument.place.get_or_insert(place);
            }
        }
        for (name, path) in entry.save {
            case.argument(&name).save = Some(self.folder.join(path));
        }
        entry.scratch.iter().for_each(|name| case.argument(name).is_scratch = true);
        case.apply_marks(&entry.guessed);
        Ok(case)
    }

    fn against(&self, reference: Reference) -> Result<Against, ManifestError> {
        let ReferenceDetails { kernel, global, local, abs, rel, ulp } = match reference {
            Reference::Named(kernel) => ReferenceDetails { kernel, ..Default::default() },
            Reference::Detailed(details) => details,
        };
        Ok(Against {
            global: global.map(Sizes::read).transpose()?,
            local: local.map(Sizes::read).transpose()?,
            tolerance: Tolerance::if_stated(abs, rel, ulp)?,
            ..Against::parse(&kernel, self.folder)?
        })
    }

    /// `name` is an argument's, or a field's such as `p.gain`.
    fn read_entry(
        &self,
        case: &mut Case,
        name: &str,
        section: Section,
        value: Value,
    ) -> Result<(), EntryError> {
        let details = match value {
            Value::Table(table) => {
                let (own, fields): (toml::Table, toml::Table) =
                    table.into_iter().partition(|(key, _)| DETAIL_KEYS.contains(&key.as_str()));
                let has_only_fields = own.is_empty() && !fields.is_empty();
                for (field, value) in fields {
                    self.read_entry(case, &format!("{name}.{field}"), section, value)?;
                }
                if has_only_fields {
                    return Ok(());
                }
                own.try_into().map_err(Box::new)?
            }
            data => Details { data: Some(data), ..Details::default() },
        };
        let target = case.named(name);
        if target.field.is_some()
            && (details.count.is_some() || details.element.is_some() || details.from.is_some())
        {
            return Err(EntryError::DetailOnField);
        }
        let fill = match (details.data, details.from.as_ref().map(|from| from.rsplit_once('.'))) {
            (None, None) => None,
            (Some(data), None) => Some(Fill::parse(&as_flag_text(&data), self.folder)?),
            (None, Some(Some((case, argument)))) => {
                Some(Fill::Earlier { case: case.into(), argument: argument.into() })
            }
            _ => return Err(EntryError::BadFrom),
        };
        let element =
            details.element.map(|name| Element::parse(&name).ok_or(EntryError::UnknownType(name)));
        let element = element.transpose()?;
        let spec = &mut *target.argument;
        match details.count.map(Sizes::read).transpose().map_err(|_| EntryError::BadCount)? {
            Some(formula::Sizes::Known(extent))
                if extent.contains(&0) || !(1..=3).contains(&extent.len()) =>
            {
                return Err(EntryError::BadCount);
            }
            Some(sizes) => sizes.store(&mut spec.extent, &mut spec.extent_formula),
            None => {}
        }
        let tolerance = Tolerance::if_stated(details.abs, details.rel, details.ulp);
        match section {
            Section::Args if !matches!(tolerance, Ok(None)) => {
                return Err(EntryError::ToleranceOnInput);
            }
            Section::Args => {
                spec.element = element.or(spec.element);
                if let Some(fill) = fill {
                    target.state(fill);
                }
            }
            Section::Expect => {
                let tolerance = tolerance?.unwrap_or_default();
                spec.awaits_blessing |= fill.is_none();
                *target.expectation() = fill.map(|fill| Expectation { fill, element, tolerance });
            }
        }
        Ok(())
    }
}

/// The axes are in the order in which they are written. A list within one is a launch's sizes.
fn sweep(table: BTreeMap<Spanned<String>, Vec<Value>>) -> Result<Vec<Axis>, SweepError> {
    let mut entries = Vec::from_iter(table);
    entries.sort_by_key(|(name, _)| name.span().start);
    let text =
        |value: &Value| as_flag_text(value).replace(',', if value.is_array() { "x" } else { "," });
    let axes = entries
        .iter()
        .map(|(name, values)| Axis::new(name.get_ref(), values.iter().map(text).collect()));
    axes.collect()
}

/// Writes a TOML value as it would be given to `--arg`. Nested arrays become one list.
fn as_flag_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(as_flag_text).collect::<Vec<_>>().join(","),
        Value::Float(real) => format!("{real:?}"),
        other => other.to_string(),
    }
}
