//! TOML manifests: reading one, writing one from what was inferred, and recording outputs in one.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::{Spanned, Value};

use super::case::{Case, Expectation, Origin, Split, Suite, Tolerance, folder_of};
use super::element::Element;
use super::fill::Fill;
use super::plan::{Plan, Role};
use super::{Output, datafile};
use crate::files;

const FORMAT: u32 = 1;
/// Outputs of up to this many values are recorded in the manifest itself.
const INLINE_VALUES: usize = 16;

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

/// The long form of an argument or an expectation.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Details {
    data: Option<Value>,
    count: Option<std::num::NonZeroUsize>,
    #[serde(rename = "type")]
    element: Option<String>,
    abs: Option<f64>,
    rel: Option<f64>,
    ulp: Option<u64>,
}

pub(super) fn parse(file: &Path, text: &str) -> Result<Suite, String> {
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
        format!("{}: {}", place(error.span().map_or(0, |span| span.start)), error.message())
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
        let sizes = |sizes| match sizes {
            Sizes::One(size) => vec![size],
            Sizes::Each(sizes) => sizes,
        };
        let mut case = Case {
            name: entry.name,
            kernel: entry.kernel,
            global: entry.global.map(sizes),
            local: entry.local.map(sizes),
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
    let spec = case.argument(name);
    spec.count = details.count.map(usize::from).or(spec.count);
    if expected {
        let tolerance = Tolerance {
            absolute: details.abs.unwrap_or(0.0),
            relative: details.rel.unwrap_or(0.0),
            ulps: details.ulp.unwrap_or(0),
        };
        // A tolerance with no data yet waits for `--bless`.
        spec.expect = fill.map(|fill| Expectation { fill, element, tolerance });
    } else if details.abs.or(details.rel).is_some() || details.ulp.is_some() {
        return Err("a tolerance belongs under [case.expect]".into());
    } else {
        (spec.fill, spec.element) = (fill, element);
    }
    Ok(())
}

/// A manifest, to stand beside the code, that repeats these launches.
pub(super) fn draft(suite: &Suite, plans: &[Plan]) -> String {
    let quoted = |text: &str| Value::from(text).to_string();
    let source = suite.code_file.file_name().unwrap_or_default().to_string_lossy();
    let mut text = format!(
        "# Run it with `starpu run-kernel`; --bless records the outputs as expected.\nformat = {FORMAT}\nsource = {}\n",
        quoted(&source)
    );
    let includes: Vec<_> = suite
        .includes
        .iter()
        .flat_map(std::path::absolute)
        .map(|path| quoted(&path.to_string_lossy()))
        .collect();
    _ = writeln!(
        text,
        "options = {}\ninclude = [{}]",
        quoted(suite.options.trim()),
        includes.join(", ")
    );
    let beside = std::path::absolute(folder_of(&suite.code_file)).unwrap_or_default();
    let spelled = |fill: &Fill| {
        fill.to_string()
            .replace(&format!("@{}/", beside.components().collect::<PathBuf>().display()), "@")
    };
    for plan in plans {
        _ = writeln!(
            text,
            "\n[[case]]\nkernel = {}\nseed = {}\nglobal = {:?}",
            quoted(&plan.kernel),
            plan.seed,
            plan.size.global
        );
        plan.size.local.iter().for_each(|local| _ = writeln!(text, "local = {local:?}"));
        text += "\n[case.args]\n";
        for argument in &plan.arguments {
            let (name, fill, count) = (&argument.name, spelled(&argument.fill), argument.count());
            let value = match argument.role {
                Role::Sampler(_) => continue,
                Role::Value if fill.parse::<Value>().is_ok() => fill,
                Role::Value | Role::Image(..) => quoted(&fill),
                Role::Null => quoted("null"),
                Role::Local => format!("{{ count = {count} }}"),
                // With no count, expected values are compared with the buffer's beginning.
                Role::Buffer { .. } if argument.guessed_count && argument.expected.is_some() => {
                    continue;
                }
                Role::Buffer { .. } => format!("{{ count = {count}, data = {} }}", quoted(&fill)),
            };
            _ = writeln!(text, "{name} = {value} # {}", argument.element);
        }
        text += "\n[case.expect]\n";
        for argument in &plan.arguments {
            if let Some((fill, (.., Tolerance { absolute, relative, ulps }))) =
                argument.expected_fill.as_ref().zip(argument.expected.as_ref())
            {
                _ = writeln!(
                    text,
                    "{} = {{ data = {}, abs = {absolute:?}, rel = {relative:?}, ulp = {ulps} }}",
                    argument.name,
                    quoted(&spelled(fill))
                );
            }
        }
    }
    text
}

/// Makes these outputs the expected ones of the cases with these indexes. Comments and tolerances stay.
pub(super) fn bless(file: &Path, cases: &[(usize, &[Output])]) -> Result<(), String> {
    use toml_edit::{Item, Table, value};
    let failed = |error: std::io::Error| format!("cannot update {}: {error}", file.display());
    let mut document: toml_edit::DocumentMut = files::read_text(file)
        .map_err(failed)?
        .parse()
        .map_err(|error| format!("{}: {error}", file.display()))?;
    let folder = PathBuf::from(file.file_name().unwrap_or_default()).with_extension("expected");
    for &(index, outputs) in cases {
        let case = document
            .get_mut("case")
            .and_then(|cases| cases.get_mut(index)?.as_table_like_mut())
            .filter(|case| case.contains_key("kernel"));
        let case = case.ok_or_else(|| {
            format!("{}: --bless needs each [[case]] to name its kernel", file.display())
        })?;
        let expect = case.entry("expect").or_insert(Item::Table(Table::new()));
        for Output { name, element, data, changed } in outputs {
            if !changed && expect.get(name).is_none() {
                continue;
            }
            let recorded = if data.len() / element.bytes() * element.lanes <= INLINE_VALUES {
                element
                    .values(data)
                    .map(|value| element.scalar.show(value))
                    .collect::<Vec<_>>()
                    .join(", ")
            } else {
                let path = folder.join(format!("case{}-{name}.npy", index + 1));
                std::fs::create_dir_all(folder_of(file).join(&folder)).map_err(failed)?;
                datafile::save(&folder_of(file).join(&path), *element, data).map_err(failed)?;
                format!("@{}", path.display())
            };
            match expect.get(name).is_some_and(Item::is_table_like) {
                true => expect[name]["data"] = value(recorded),
                false => expect[name] = value(recorded),
            }
        }
    }
    files::replace(file, document.to_string().as_bytes()).map_err(failed)
}
