//! Reads a manifest: a TOML file that names a kernel file and lists its cases.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use starpu_machine::files;
use toml::{Spanned, Value};

use super::case::{ArgumentSpec, BadTolerance, Case, Expectation, Split, Tolerance};
use super::place::{Located, Place};
use super::suite::{Origin, Suite};
use crate::kernel::data::{Element, Fill, FillError};

/// The newest format that this version reads, and the one that it writes.
pub const FORMAT: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub enum ManifestError {
    #[error("{}: it has format {format}, from a newer starpu; upgrade to run it", file.display())]
    NewerFormat { file: PathBuf, format: i64 },
    #[error("{0}")]
    Toml(String),
    #[error("cannot read {}: {cause}", path.display())]
    UnreadableSource { path: PathBuf, cause: io::Error },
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
    #[error(transparent)]
    Tolerance(#[from] BadTolerance),
    #[error(transparent)]
    Fill(#[from] FillError),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Manifest {
    #[serde(rename = "format")]
    _format: Option<u32>,
    source: Spanned<PathBuf>,
    #[serde(default)]
    options: String,
    #[serde(default)]
    include: Vec<PathBuf>,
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
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a size, or a list of sizes")]
enum Sizes {
    One(usize),
    Each(Vec<usize>),
}

impl From<Sizes> for Vec<usize> {
    fn from(sizes: Sizes) -> Self {
        match sizes {
            Sizes::One(size) => vec![size],
            Sizes::Each(sizes) => sizes,
        }
    }
}

/// The long form of an entry of `[case.args]` or `[case.expect]`. The short form is `data` alone.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Details {
    data: Option<Value>,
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
    let code_file = reader.folder.join(manifest.source.get_ref());
    let code = files::read_text(&code_file).map_err(|cause| {
        let error = ManifestError::UnreadableSource { path: code_file.clone(), cause };
        Located::new(Some(&reader.place_of(&manifest.source)), error)
    })?;
    let cases = manifest.case.into_iter().map(|entry| reader.case(entry));
    let mut cases = cases.collect::<Result<Vec<_>, _>>()?;
    if cases.is_empty() {
        cases.push(Case::default());
    }
    Ok(Suite {
        file: file.into(),
        code_file,
        code,
        build_options: manifest.options,
        includes: manifest.include.iter().map(|path| reader.folder.join(path)).collect(),
        origin: Origin::Manifest,
        cases,
        ..Suite::default()
    })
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
            global: entry.global.map(Into::into),
            local: entry.local.map(Into::into),
            seed: entry.seed,
            split: entry.split,
            quick: entry.quick,
            place: Some(place),
            ..Case::default()
        };
        for (section, table) in [(Section::Args, entry.args), (Section::Expect, entry.expect)] {
            for (name, value) in table {
                let place = self.place_of(&name);
                let spec = case.argument(name.get_ref());
                if let Err(cause) = self.read_entry(spec, section, value) {
                    let error = ManifestError::Argument { name: name.into_inner(), cause };
                    return Err(Located::new(Some(&place), error));
                }
                spec.place.get_or_insert(place);
            }
        }
        for (name, path) in entry.save {
            case.argument(&name).save = Some(self.folder.join(path));
        }
        Ok(case)
    }

    fn read_entry(
        &self,
        spec: &mut ArgumentSpec,
        section: Section,
        value: Value,
    ) -> Result<(), EntryError> {
        let details = if value.is_table() {
            value.try_into().map_err(Box::new)?
        } else {
            Details { data: Some(value), ..Details::default() }
        };
        let fill = details.data.map(|data| Fill::parse(&as_flag_text(&data), self.folder));
        let fill = fill.transpose()?;
        let element =
            details.element.map(|name| Element::parse(&name).ok_or(EntryError::UnknownType(name)));
        let element = element.transpose()?;
        if let Some(extent) = details.count.map(Vec::from) {
            if extent.contains(&0) || !(1..=3).contains(&extent.len()) {
                return Err(EntryError::BadCount);
            }
            spec.extent = Some(extent);
        }
        match section {
            Section::Args => {
                if details.abs.is_some() || details.rel.is_some() || details.ulp.is_some() {
                    return Err(EntryError::ToleranceOnInput);
                }
                spec.fill = fill;
                spec.element = element;
            }
            Section::Expect => {
                let tolerance = Tolerance::new(
                    details.abs.unwrap_or(0.0),
                    details.rel.unwrap_or(0.0),
                    details.ulp.unwrap_or(0),
                )?;
                spec.awaits_blessing = fill.is_none();
                spec.expect = fill.map(|fill| Expectation { fill, element, tolerance });
            }
        }
        Ok(())
    }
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
