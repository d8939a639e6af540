//! Reads TOML manifests.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::{Spanned, Value};

use crate::kernel::data::element::Element;
use crate::kernel::data::fill::Fill;
use crate::kernel::spec::case::{Case, Expectation, Origin, Split, Suite, Tolerance};
use starpu_machine::files;

pub const FORMAT: u32 = 1;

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

/// The long form of an argument or an expectation.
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

pub fn parse(file: &Path, text: &str) -> Result<Suite, String> {
    let place = |offset| format!("{}:{}", file.display(), files::line_at(text, offset));
    let format =
        text.parse::<toml::Table>().ok().and_then(|table| table.get("format")?.as_integer());
    if let Some(format) = format.filter(|&format| format > FORMAT.into()) {
        return Err(format!(
            "{}: it has format {format}, from a newer starpu; upgrade to run it",
            file.display()
        ));
    }
    let manifest: Manifest = toml::from_str(text).map_err(|error| {
        let (line, why) = files::explain_toml_error(text, &error);
        format!("{}:{line}: {why}", file.display())
    })?;
    let folder = file.parent().unwrap_or(Path::new(""));
    let code_file = folder.join(manifest.source.get_ref());
    let code = files::read_text(&code_file).map_err(|error| {
        format!(
            "{}: cannot read {}: {error}",
            place(manifest.source.span().start),
            code_file.display()
        )
    })?;

    let mut cases = Vec::new();
    for entry in manifest.case {
        let (start, entry) = (entry.span().start, entry.into_inner());

        let mut case = Case {
            name: entry.name,
            kernel: entry.kernel,
            global: entry.global.map(Into::into),
            local: entry.local.map(Into::into),
            seed: entry.seed,
            split: entry.split,
            place: Some(place(start)),
            ..Case::default()
        };
        let tagged =
            |table: BTreeMap<_, _>, expected| table.into_iter().map(move |pair| (pair, expected));
        for ((name, value), expected) in tagged(entry.args, false).chain(tagged(entry.expect, true))
        {
            let place = place(name.span().start);
            describe(&mut case, name.get_ref(), value, expected, folder)
                .map_err(|why| format!("{place}: {name}: {why}"))?;
            case.argument(name.get_ref()).place.get_or_insert(place);
        }
        entry
            .save
            .iter()
            .for_each(|(name, path)| case.argument(name).save = Some(folder.join(path)));
        cases.push(case);
    }
    if cases.is_empty() {
        cases.push(Case::default());
    }
    let includes = manifest.include.iter().map(|path| folder.join(path)).collect();
    Ok(Suite {
        file: file.into(),
        code_file,
        code,
        options: manifest.options,
        includes,
        origin: Origin::Manifest,
        cases,
        ..Suite::default()
    })
}

fn describe(
    case: &mut Case,
    name: &str,
    value: Value,
    expected: bool,
    folder: &Path,
) -> Result<(), String> {
    let details = if value.is_table() {
        value.try_into().map_err(|error: toml::de::Error| error.message().to_owned())?
    } else {
        Details { data: Some(value), ..Details::default() }
    };
    fn flat(value: &Value) -> String {
        match value {
            Value::String(text) => text.clone(),
            Value::Array(items) => items.iter().map(flat).collect::<Vec<_>>().join(","),
            Value::Float(real) => format!("{real:?}"),
            other => other.to_string(),
        }
    }
    let fill = details.data.map(|data| Fill::parse(&flat(&data), folder)).transpose()?;
    let element = details
        .element
        .map(|name| {
            Element::parse(&name).ok_or(format!("{name:?} is not a type like float or int4"))
        })
        .transpose()?;
    let extent = details.count.map(Vec::from);
    if extent.as_ref().is_some_and(|sizes| sizes.contains(&0) || !(1..=3).contains(&sizes.len())) {
        return Err("a count is one to three sizes above 0".into());
    }
    let spec = case.argument(name);
    spec.extent = extent.or(spec.extent.take());
    if expected {
        let tolerance = Tolerance::new(
            details.abs.unwrap_or(0.0),
            details.rel.unwrap_or(0.0),
            details.ulp.unwrap_or(0),
        )?;
        spec.unblessed = fill.is_none();
        spec.expect = fill.map(|fill| Expectation { fill, element, tolerance });
    } else if details.abs.or(details.rel).is_some() || details.ulp.is_some() {
        return Err("a tolerance belongs under [case.expect]".into());
    } else {
        (spec.fill, spec.element) = (fill, element);
    }
    Ok(())
}
