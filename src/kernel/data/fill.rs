//! Describes where an argument's values come from, and makes them.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use starpu_machine::units::size;

use super::MAX_BUFFER_BYTES;
use super::element::{Element, PartialElement};
use super::file::{self, DataFileError};
use super::number::Number;
use super::scalar::EncodeError;
use crate::kernel::source::Scalar;

/// Random values without stated bounds are safe to use as divisors and, if integers, as indexes.
const DEFAULT_FLOAT_BOUNDS: (f64, f64) = (0.25, 1.0);
const DEFAULT_INTEGER_BOUNDS: (f64, f64) = (1.0, 7.0);

#[derive(Clone, Debug, PartialEq)]
pub enum Fill {
    /// Exactly these values. A list of one value fills a buffer of any length.
    List(Vec<Number>),
    /// These values, again and again.
    Repeat(Vec<Number>),
    Range {
        start: Number,
        step: Number,
    },
    /// Seeded values between a lowest and a highest. Without bounds, a struct is zeroed.
    Random(Option<(f64, f64)>),
    /// Seeded values from `low` to `high` that lie whole steps apart, so that many are equal.
    RandomSteps {
        low: f64,
        high: f64,
        step: f64,
    },
    File(PathBuf),
    /// A null pointer in place of a buffer.
    Null,
    /// What an earlier case leaves in one of its arguments. It must become [`Self::Given`] first.
    Earlier {
        case: String,
        argument: String,
    },
    Given(Values),
}

/// Values that another launch has taken or made.
#[derive(Clone, Debug, PartialEq)]
pub struct Values {
    pub element: Element,
    pub data: Arc<Vec<u8>>,
}

impl Values {
    /// Their bytes as another type has them. Structs are taken as they are.
    fn as_type(&self, element: Element) -> Result<Vec<u8>, FillError> {
        let own = self.element;
        if own.is_struct || element.is_struct {
            Element::opaque(element.bytes()).count_for(self.data.len())?;
            return Ok(self.data.to_vec());
        }
        let is_padded = own.lanes != element.lanes && [own.lanes, element.lanes].contains(&3);
        let count = element.count_for(self.data.len() / own.bytes() * own.lanes)?;
        if own.scalar == element.scalar && !is_padded {
            return Ok(self.data.to_vec());
        }
        let mut numbers = own.values(&self.data).map(|value| own.scalar.decode(value));
        Ok(element.build(count, |_| numbers.next().expect("the numbers were counted"))?)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum FillError {
    #[error(
        "{0:.60?} is not a list like 1,2,3, nor fill:V, range:START:STEP, random:LOW:HIGH, \
         null or @FILE"
    )]
    Syntax(String),
    #[error("{count} elements of {element} are more than the limit of {}", size(MAX_BUFFER_BYTES))]
    TooLarge { count: usize, element: Element },
    #[error("it holds no value")]
    Empty,
    #[error("it has {given} elements of {element} where {wanted} are wanted")]
    WrongCount { given: usize, wanted: usize, element: Element },
    #[error(transparent)]
    PartialElement(#[from] PartialElement),
    #[error(transparent)]
    Encode(#[from] EncodeError),
    #[error(transparent)]
    DataFile(#[from] DataFileError),
    #[error("{}: {cause}", path.display())]
    InFile { path: PathBuf, cause: Box<FillError> },
}

impl Fill {
    /// Reads `1,2,3`, `fill:2`, `range`, `range:START:STEP`, `random`, `random:LOW:HIGH`,
    /// `random:LOW:HIGH:STEP`, `null` or `@FILE`. A file's path is relative to `folder`.
    pub fn parse(text: &str, folder: &Path) -> Result<Self, FillError> {
        if let Some(path) = text.strip_prefix('@') {
            return Ok(Self::File(folder.join(path)));
        }
        Self::parse_values(text).ok_or_else(|| FillError::Syntax(text.into()))
    }

    fn parse_values(text: &str) -> Option<Self> {
        let (keyword, rest) = text.trim().split_once(':').unwrap_or((text.trim(), ""));
        let operands = parse_numbers(rest, &[':', ',', ' '])?;
        let is_interval = |low: Number, high: Number| {
            (0.0..f64::INFINITY).contains(&(high.as_f64() - low.as_f64()))
        };
        Some(match (keyword.to_lowercase().as_str(), operands.as_slice()) {
            ("fill", [_, ..]) => Self::Repeat(operands),
            ("range", []) => Self::Range { start: Number::Integer(0), step: Number::Integer(1) },
            ("range", &[start]) => Self::Range { start, step: Number::Integer(1) },
            ("range", &[start, step]) => Self::Range { start, step },
            ("random", []) => Self::Random(None),
            ("random", &[low, high]) if is_interval(low, high) => {
                Self::Random(Some((low.as_f64(), high.as_f64())))
            }
            ("random", &[low, high, step]) if is_interval(low, high) && step.as_f64() > 0.0 => {
                Self::RandomSteps { low: low.as_f64(), high: high.as_f64(), step: step.as_f64() }
            }
            ("null", []) => Self::Null,
            _ => Self::List(parse_numbers(text, &[',', ' ']).filter(|list| !list.is_empty())?),
        })
    }

    /// One number, which is a scalar's value or that of every element of a buffer.
    pub fn single(number: Number) -> Self {
        Self::List(vec![number])
    }

    /// Whether it says how many elements there are.
    pub fn has_length(&self) -> bool {
        match self {
            Self::File(_) | Self::Earlier { .. } | Self::Given(_) => true,
            Self::List(list) => list.len() > 1,
            _ => false,
        }
    }

    /// Whether its values come through a pipe, and so can be read only once.
    pub fn is_stream(&self) -> bool {
        matches!(self, Self::File(path) if !path.is_file())
    }

    /// Makes `count` elements or, with `None`, as many as a list or a file has. Whatever was left
    /// out of a file is described in `notes`.
    pub fn generate(
        &self,
        element: Element,
        count: Option<usize>,
        seed: u64,
        notes: &mut Vec<String>,
    ) -> Result<Vec<u8>, FillError> {
        let length = count.unwrap_or(1);
        if length.saturating_mul(element.bytes()) as u64 > MAX_BUFFER_BYTES {
            return Err(FillError::TooLarge { count: length, element });
        }
        Ok(match self {
            Self::List(list) if self.has_length() => {
                let data = element.build(element.count_for(list.len())?, |index| list[index])?;
                check_count(data, element, count)?
            }
            Self::List(list) | Self::Repeat(list) => {
                element.build(length, |index| list[index % list.len()])?
            }
            Self::Range { start, step } => {
                element.build(length, |index| start.add_times(*step, index))?
            }
            Self::Random(bounds) => random_data(element, length, *bounds, seed)?,
            &Self::RandomSteps { low, high, step } => {
                let (mut random, steps) =
                    (fastrand::Rng::with_seed(seed), ((high - low) / step) as u64);
                element
                    .build(length, |_| Number::Real(low + step * random.u64(0..=steps) as f64))?
            }
            Self::File(path) => file::load(path, element, notes)
                .map_err(FillError::from)
                .and_then(|data| check_count(data, element, count))
                .map_err(|cause| FillError::InFile { path: path.clone(), cause: cause.into() })?,
            Self::Null => vec![0; length * element.bytes()],
            Self::Earlier { .. } => return Err(FillError::Empty),
            Self::Given(values) => check_count(values.as_type(element)?, element, count)?,
        })
    }
}

fn parse_numbers(text: &str, separators: &[char]) -> Option<Vec<Number>> {
    let words = text.split(separators).filter(|word| !word.is_empty());
    words.map(|word| Number::parse(word).ok()).collect()
}

fn random_data(
    element: Element,
    count: usize,
    bounds: Option<(f64, f64)>,
    seed: u64,
) -> Result<Vec<u8>, EncodeError> {
    let mut random = fastrand::Rng::with_seed(seed);
    if element.is_struct && bounds.is_none() {
        Ok(vec![0; count * element.bytes()])
    } else if element.scalar.is_float() {
        let (low, high) = bounds.unwrap_or(DEFAULT_FLOAT_BOUNDS);
        let mut next = || low + random.f64() * (high - low);
        // Large inputs are nearly always floats, so those skip the general encoding of each value.
        if element.scalar == Scalar::Float(4) && element.lanes != 3 {
            let values = (0..count * element.lanes).map(|_| (next() as f32).to_le_bytes());
            return Ok(values.collect::<Vec<_>>().into_flattened());
        }
        element.build(count, |_| Number::Real(next()))
    } else {
        let (low, high) = bounds.unwrap_or(DEFAULT_INTEGER_BOUNDS);
        element.build(count, |_| Number::Integer(random.i128(low as i128..=high as i128)))
    }
}

fn check_count(
    data: Vec<u8>,
    element: Element,
    wanted: Option<usize>,
) -> Result<Vec<u8>, FillError> {
    match (data.len() / element.bytes(), wanted) {
        (0, _) => Err(FillError::Empty),
        (given, Some(wanted)) if given != wanted => {
            Err(FillError::WrongCount { given, wanted, element })
        }
        _ => Ok(data),
    }
}

/// Writes what [`Fill::parse`] reads, if that can make such a fill.
impl fmt::Display for Fill {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let joined =
            |list: &[Number]| list.iter().map(Number::to_string).collect::<Vec<_>>().join(",");
        match self {
            Self::List(list) => write!(formatter, "{}", joined(list)),
            Self::Repeat(list) => write!(formatter, "fill:{}", joined(list)),
            Self::Range { start, step } => write!(formatter, "range:{start}:{step}"),
            Self::Random(None) => write!(formatter, "random"),
            Self::Random(Some((low, high))) => write!(formatter, "random:{low}:{high}"),
            Self::RandomSteps { low, high, step } => {
                write!(formatter, "random:{low}:{high}:{step}")
            }
            Self::File(path) => {
                let absolute = std::path::absolute(path).unwrap_or(path.clone());
                write!(formatter, "@{}", absolute.display())
            }
            Self::Null => write!(formatter, "null"),
            Self::Earlier { case, argument } => write!(formatter, "{argument} of {case}"),
            Self::Given(_) => write!(formatter, "given"),
        }
    }
}
