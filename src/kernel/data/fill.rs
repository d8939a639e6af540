//! Where an argument's values come from.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::kernel::data::datafile;
use crate::kernel::data::element::{Element, Number};
use starpu_machine::units::size;

/// The largest buffer that a case may have.
pub const BUFFER_LIMIT: u64 = 1 << 30;

#[derive(Clone, Debug, PartialEq)]
pub enum Fill {
    List(Vec<Number>),
    /// These values, again and again.
    Repeat(Vec<Number>),
    /// A start and a step.
    Range(Number, Number),
    /// Seeded values within bounds. Without any: floats from 0.25 to 1, integers from 1 to 7,
    /// which are safe as divisors and as indexes, and zeroed structs.
    Random(Option<(f64, f64)>),
    File(PathBuf),
    /// No memory at all.
    Null,
}

impl Fill {
    /// `1,2,3`, `fill:2`, `range`, `range:START:STEP`, `random`, `random:LOW:HIGH`, `null` or `@FILE`.
    /// A file is sought from `folder`.
    pub fn parse(text: &str, folder: &Path) -> Result<Self, String> {
        let numbers = |text: &str, separators: &[char]| {
            text.split(separators)
                .filter(|word| !word.is_empty())
                .map(Number::parse)
                .collect::<Result<Vec<_>, _>>()
        };
        let usage = || {
            format!(
                "{text:.60?} is not a list like 1,2,3, nor fill:V, range:START:STEP, random:LOW:HIGH, null or @FILE"
            )
        };
        let (word, rest) = text.trim().split_once(':').unwrap_or((text.trim(), ""));
        if let Some(path) = text.strip_prefix('@') {
            return Ok(Self::File(folder.join(path)));
        }
        match (
            word.to_lowercase().as_str(),
            numbers(rest, &[':', ',', ' ']).map_err(|_| usage())?.as_slice(),
        ) {
            ("fill", values @ [_, ..]) => Ok(Self::Repeat(values.to_vec())),
            ("range", given @ ([] | [_] | [_, _])) => Ok(Self::Range(
                *given.first().unwrap_or(&Number::Integer(0)),
                *given.get(1).unwrap_or(&Number::Integer(1)),
            )),
            ("random", []) => Ok(Self::Random(None)),
            ("random", [low, high])
                if (0.0..f64::INFINITY).contains(&(high.real() - low.real())) =>
            {
                Ok(Self::Random(Some((low.real(), high.real()))))
            }
            ("null", []) => Ok(Self::Null),
            _ => numbers(text, &[',', ' '])
                .ok()
                .filter(|list| !list.is_empty())
                .map(Self::List)
                .ok_or_else(usage),
        }
    }

    /// Whether it says how many elements there are. One number alone fills whatever there is.
    pub fn has_length(&self) -> bool {
        matches!(self, Self::File(_)) || matches!(self, Self::List(list) if list.len() > 1)
    }

    /// Whether its values come through a pipe, and so can be had only once.
    pub fn is_stream(&self) -> bool {
        matches!(self, Self::File(path) if !path.is_file())
    }

    /// `count` elements; or with `None`, as many as a list or a file has. Adds to `notes` what was
    /// left out of a file.
    pub fn data(
        &self,
        element: Element,
        count: Option<usize>,
        seed: u64,
        notes: &mut Vec<String>,
    ) -> Result<Vec<u8>, String> {
        let length = count.unwrap_or(1);
        if length.saturating_mul(element.bytes()) as u64 > BUFFER_LIMIT {
            return Err(format!(
                "{length} elements of {element} are more than the limit of {}",
                size(BUFFER_LIMIT)
            ));
        }
        let mut random = fastrand::Rng::with_seed(seed);
        match self {
            Self::List(list) if self.has_length() => {
                from_list(list, element).and_then(|data| counted(data, element, count))
            }
            Self::File(path) => datafile::load(path, element, notes)
                .and_then(|data| counted(data, element, count))
                .map_err(|why| format!("{}: {why}", path.display())),
            Self::List(list) | Self::Repeat(list) => {
                element.build(length, |index| list[index % list.len()])
            }
            Self::Range(start, step) => element.build(length, |index| start.plus(*step, index)),
            Self::Random(None) if element.is_struct => Ok(vec![0; length * element.bytes()]),
            Self::Random(bounds) if element.scalar.is_float() => {
                let (low, high) = bounds.unwrap_or((0.25, 1.0));
                element.build(length, |_| Number::Real(low + random.f64() * (high - low)))
            }
            Self::Random(bounds) => {
                let (low, high) = bounds.unwrap_or((1.0, 7.0));
                element.build(length, |_| Number::Integer(random.i128(low as i128..=high as i128)))
            }
            Self::Null => Ok(vec![0; length * element.bytes()]),
        }
    }
}

fn from_list(list: &[Number], element: Element) -> Result<Vec<u8>, String> {
    if !list.len().is_multiple_of(element.lanes) {
        return Err(format!("{} values do not make whole elements of {element}", list.len()));
    }
    element.build(list.len() / element.lanes, |index| list[index])
}

fn counted(data: Vec<u8>, element: Element, count: Option<usize>) -> Result<Vec<u8>, String> {
    match (data.len() / element.bytes(), count) {
        (0, _) => Err("it holds no value".into()),
        (given, Some(count)) if given != count => {
            Err(format!("it has {given} elements of {element} where {count} are wanted"))
        }
        _ => Ok(data),
    }
}

/// As [`Fill::parse`] reads it.
impl fmt::Display for Fill {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let one = |number: &Number| match number {
            Number::Integer(whole) => whole.to_string(),
            Number::Real(real) => format!("{real:?}"),
        };
        let all = |list: &[Number]| list.iter().map(one).collect::<Vec<_>>().join(",");
        match self {
            Self::List(list) => write!(formatter, "{}", all(list)),
            Self::Repeat(list) => write!(formatter, "fill:{}", all(list)),
            Self::Range(start, step) => write!(formatter, "range:{}:{}", one(start), one(step)),
            Self::Random(None) => write!(formatter, "random"),
            Self::Random(Some((low, high))) => write!(formatter, "random:{low}:{high}"),
            Self::File(path) => write!(
                formatter,
                "@{}",
                std::path::absolute(path).unwrap_or(path.clone()).display()
            ),
            Self::Null => write!(formatter, "null"),
        }
    }
}
