//! One argument of a launch: first what a case states of it, then what follows from the launch.

use std::sync::Arc;

use crate::kernel::data::element::{Element, Number, Scalar};
use crate::kernel::data::fill::Fill;
use crate::kernel::execute::types::Kind;
use crate::kernel::infer::clues::{Clues, Meaning};
use crate::kernel::infer::extent::{Extent, product};
use crate::kernel::spec::case::{ArgumentSpec, Expectation};
use starpu_machine::api::opencl::{AddressSpace, ImageFormat, ImageShape, Parameter, Sampler};
use starpu_machine::units::sizes;

/// Elements in a guessed buffer: enough for a launch's size squared, or for a small stride.
const ROOMY: usize = 1 << 16;

#[derive(Clone, Copy, Debug)]
pub enum Role {
    Value,
    Buffer {
        writable: bool,
        guarded: bool,
    },
    Null,
    Local,
    /// With whether it is written.
    Image(ImageShape, ImageFormat, bool),
    Sampler(Sampler),
}

#[derive(Clone, Debug)]
pub struct Planned {
    pub name: String,
    pub role: Role,
    pub element: Element,
    pub fill: Fill,
    /// Shared, so that a plan is cheap to clone.
    pub data: Arc<Vec<u8>>,
    /// How many elements `data` has, or had before it was released.
    count: usize,
    /// What was left out of its data files.
    pub notes: Vec<String>,
    pub guessed_values: bool,
    pub guessed_count: bool,
    pub is_size: bool,
    pub expected: Option<Expected>,
    pub save: Option<std::path::PathBuf>,
    seed: u64,
}

#[derive(Clone, Debug)]
pub struct Expected {
    pub stated: Expectation,
    pub element: Element,
    /// How many elements the buffer must begin with.
    count: usize,
    /// Values that came through a pipe. Others are made again when they are wanted, so that they
    /// take no memory during the launch.
    streamed: Option<Arc<Vec<u8>>>,
    /// If neither the buffer nor the values have a length: the counts, in rising order, that a
    /// reduction may stop at.
    open: Option<Vec<usize>>,
}

impl Planned {
    /// `data` stays empty where the case gives it no length.
    pub fn stated(
        parameter: &Parameter,
        kind: Kind,
        spec: &ArgumentSpec,
        clues: &Clues,
        seed: u64,
    ) -> Result<Self, String> {
        agree(kind, parameter, spec)?;
        let written = !parameter.read_only;
        let (role, element) = match (kind, parameter.space) {
            _ if let Some((shape, format)) = spec.image => {
                (Role::Image(shape, format, written), Element::opaque(1))
            }
            (Kind::Image(shape), _) => {
                let (format, element) =
                    pixel(spec.element.map_or(clues.pixel(&parameter.name), |own| own.scalar));
                let shape =
                    spec.extent.as_ref().map_or(Ok(shape), |extent| sized(shape, extent))?;
                (Role::Image(shape, format, written), element)
            }
            (Kind::Data(element), space) if spec.sampler.is_none() => {
                let is_global = space == AddressSpace::Global;
                let role = match space {
                    AddressSpace::Private => Role::Value,
                    AddressSpace::Local => Role::Local,
                    _ if spec.fill == Some(Fill::Null) => Role::Null,
                    _ => Role::Buffer { writable: written && is_global, guarded: is_global },
                };
                (role, element)
            }
            _ => (Role::Sampler(spec.sampler.unwrap_or_default()), Element::opaque(1)),
        };
        let (element, count) =
            (spec.element.unwrap_or(element), spec.extent.as_deref().map(product));
        let fill = spec.fill.clone().unwrap_or(Fill::Random(None));
        let count = match role {
            Role::Value if count.is_some_and(|count| count > 1) => {
                return Err("it is passed by value, and has no count".into());
            }
            Role::Value => spec.fill.as_ref().map(|_| 1),
            Role::Local if spec.fill.as_ref().is_some_and(|fill| *fill != Fill::Null) => {
                return Err(format!(
                    "local memory takes no values; give its length, as in '{}[64]'",
                    parameter.name
                ));
            }
            Role::Sampler(_) if spec.fill.is_some() || count.is_some() => {
                return Err("a sampler takes no values".into());
            }
            Role::Image(_, format, _) if format.pixel_bytes() != element.bytes() => {
                return Err(format!("the image's pixels are not of the size of {element}"));
            }
            Role::Image(shape, ..) => count.map(|_| product(&shape.extent())),
            _ => count,
        };
        let is_image = matches!(role, Role::Image(..));
        let mut notes = Vec::new();
        let data = if count.is_some() || (fill.has_length() && !is_image) {
            fill.data(element, count, seed, &mut notes)?
        } else {
            Vec::new()
        };
        Ok(Self {
            name: parameter.name.clone(),
            role,
            element,
            fill,
            guessed_values: spec.fill.is_none() && spec.sampler.is_none(),
            guessed_count: data.is_empty(),
            count: data.len() / element.bytes(),
            data: Arc::new(data),
            notes,
            is_size: matches!(role, Role::Value)
                && !element.scalar.is_float()
                && !element.is_struct
                && clues.meaning(&parameter.name) == Meaning::Size,
            expected: None,
            save: spec.save.clone(),
            seed,
        })
    }

    /// `axis` is the one that it is the size of, and `room` the most bytes that a guess may take.
    pub fn complete(
        &mut self,
        spec: &ArgumentSpec,
        clues: &Clues,
        extent: &Extent,
        axis: Option<usize>,
        room: u64,
    ) -> Result<(), String> {
        let has_output = spec.expect.is_some() || spec.unblessed || spec.save.is_some();
        if has_output && !matches!(self.role, Role::Buffer { .. } | Role::Image(..)) {
            return Err("it is not a buffer or an image, so it has no output".into());
        }
        if matches!(self.role, Role::Value) && self.guessed_values {
            let largest = (1 << (8 * self.element.scalar.bytes() - 1)) - 1;
            self.fill = Fill::List(vec![match clues.meaning(&self.name) {
                _ if self.element.is_struct => Number::Integer(0),
                // A factor of 1 would change nothing.
                _ if self.element.scalar.is_float() => Number::Real(0.5),
                Meaning::Size => {
                    Number::Integer((extent.problem[axis.unwrap_or(0)] as i128).min(largest))
                }
                Meaning::Offset => Number::Integer(0),
                Meaning::Other => Number::Integer(1),
            }]);
        }
        if self.guessed_count {
            let count = self.guess_count(extent, room, has_output);
            let data = self.fill.data(self.element, Some(count), self.seed, &mut self.notes);
            self.data = Arc::new(data.map_err(|why| self.sizing(why))?);
            self.count = count;
        }
        spec.expect.as_ref().map_or(Ok(()), |stated| self.expect(stated, extent, clues))
    }

    fn guess_count(&mut self, extent: &Extent, room: u64, has_output: bool) -> usize {
        let bytes = self.element.bytes();
        match &mut self.role {
            Role::Buffer { .. } | Role::Local => {
                let items = product(&extent.size.global).max(product(&extent.problem));
                // Large structs would make a roomy buffer huge.
                let roomy = ROOMY.min((64 << 20) / bytes).max(items);
                roomy.min((room / bytes as u64).max(1) as usize)
            }
            Role::Image(shape, ..) => {
                // An image that is compared or loaded is the problem's size; others hold the launch.
                let (is_exact, usual) = (has_output || self.fill.has_length(), shape.extent());
                let side = |axis: usize| match extent.size.global.get(axis) {
                    _ if is_exact => *extent.problem.get(axis).unwrap_or(&1),
                    Some(&global) if extent.problem.len() == shape.dimensions() => {
                        usual[axis].max(global)
                    }
                    _ => usual[axis],
                };
                *shape = shape.with_extent([0, 1, 2].map(side));
                product(&shape.extent())
            }
            _ => 1,
        }
    }

    /// Adds to a complaint about an image's data that its size was guessed.
    fn sizing(&self, why: String) -> String {
        match self.role {
            Role::Image(shape, ..) if self.guessed_count => format!(
                "{why}; give the image's size, as in '{}[{}]'",
                self.name,
                sizes(&shape.sizes())
            ),
            _ => why,
        }
    }

    fn expect(
        &mut self,
        stated: &Expectation,
        extent: &Extent,
        clues: &Clues,
    ) -> Result<(), String> {
        let element = stated.element.unwrap_or(self.element);
        let whole = self.data.len() / element.bytes();
        // Of a roomy buffer, only the beginning means anything.
        let (count, open) = match self.role {
            Role::Buffer { .. } if self.guessed_count && stated.fill.has_length() => (None, None),
            Role::Buffer { .. } if self.guessed_count => {
                // A bare number may be a reduction's result; a fill or a range means every element.
                let stops = [1].into_iter().chain(extent.groups().filter(|_| clues.may_reduce()));
                let stops =
                    stops.filter(|&stop| matches!(stated.fill, Fill::List(_)) && stop <= whole);
                (Some(product(&extent.problem).min(whole)), Some(stops.collect()))
            }
            _ => (Some(whole), None),
        };
        let data = stated
            .fill
            .data(element, count, self.seed, &mut self.notes)
            .map_err(|why| self.sizing(format!("among the expected values, {why}")))?;
        if data.len() > self.data.len() {
            return Err("more values are expected than the buffer has; give it a count".into());
        }
        if self.guessed_values {
            // An output that the kernel skips must not hold the right value by chance.
            let size = element.scalar.bytes();
            let pairs =
                Arc::make_mut(&mut self.data).chunks_exact_mut(size).zip(data.chunks_exact(size));
            pairs
                .filter(|(own, expected)| own == expected)
                .for_each(|(own, _)| own[size - 1] ^= 0x10);
        }
        self.expected = Some(Expected {
            stated: stated.clone(),
            element,
            count: data.len() / element.bytes(),
            streamed: stated.fill.is_stream().then(|| Arc::new(data)),
            open,
        });
        Ok(())
    }

    /// The elements up to the last one that the kernel changed.
    pub fn written(&self, after: &[u8]) -> usize {
        let last = self.data.iter().zip(after).rposition(|(before, after)| before != after);
        last.map_or(0, |byte| byte / self.element.bytes() + 1)
    }

    /// What `after` must begin with. Open-ended values cover all that the kernel wrote and the
    /// whole problem, unless it left one result, or one for each work-group.
    pub fn wanted(&self, expected: &Expected, after: &[u8]) -> Result<Arc<Vec<u8>>, String> {
        if let Some(streamed) = &expected.streamed {
            return Ok(streamed.clone());
        }
        let count = expected.open.as_ref().map_or(expected.count, |stops| {
            let written = self.written(after) * self.element.bytes() / expected.element.bytes();
            let stop = stops.iter().copied().find(|&stop| (1..=stop).contains(&written));
            stop.unwrap_or(written.max(expected.count))
        });
        let data =
            expected.stated.fill.data(expected.element, Some(count), self.seed, &mut Vec::new());
        data.map(Arc::new).map_err(|why| format!("{}: among the expected values, {why}", self.name))
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn is_writable(&self) -> bool {
        matches!(self.role, Role::Buffer { writable: true, .. } | Role::Image(.., true))
    }

    /// A size's value, once it is known and above 0.
    pub fn size(&self) -> Option<usize> {
        let first = self.element.values(&self.data).next().filter(|_| self.is_size)?;
        Some(self.element.scalar.decode(first).real() as usize).filter(|&size| size > 0)
    }

    pub fn encode(&self, value: usize) -> Result<Vec<u8>, String> {
        self.element
            .build(1, |_| Number::Integer(value as i128))
            .map_err(|why| format!("{}: {why}", self.name))
    }

    /// What was guessed, in the words of the flags that override it.
    pub fn assumption(&self) -> Option<String> {
        let Self { name, element, .. } = self;
        let is_zeroed = element.is_struct && self.guessed_values;
        let fill = if is_zeroed { "zeroed".into() } else { self.fill.to_string() };
        let is_open = self.guessed_count || (self.guessed_values && self.expected.is_none());
        match self.role {
            Role::Value if self.guessed_values => Some(format!("{name}={fill}")),
            Role::Buffer { .. } if is_open => Some(format!("{name}[{}]={fill}", self.count())),
            Role::Local if self.guessed_count => Some(format!("{name}[{}] local", self.count())),
            Role::Image(shape, ..) if is_open => {
                Some(format!("{name}[{}]={fill} ({element} pixels)", sizes(&shape.sizes())))
            }
            Role::Sampler(_) if self.guessed_values => {
                Some(format!("{name}: nearest, clamped to the edge"))
            }
            _ => None,
        }
    }
}

/// Refuses what a driver might take, and then misread.
fn agree(kind: Kind, parameter: &Parameter, spec: &ArgumentSpec) -> Result<(), String> {
    let is_right = match (kind, spec.element) {
        // Its type was not looked into.
        (Kind::Data(declared), _) if declared == Element::opaque(1) => true,
        _ if spec.image.is_some() => matches!(kind, Kind::Image(ImageShape::Plane(..))),
        _ if spec.sampler.is_some() => matches!(kind, Kind::Sampler),
        (Kind::Data(declared), Some(stated)) if parameter.space == AddressSpace::Private => {
            declared.bytes() == stated.bytes()
        }
        _ => true,
    };
    if is_right {
        Ok(())
    } else {
        Err(format!("it is declared as {}, which is not what is given for it", parameter.type_name))
    }
}

/// Four channels of this type.
fn pixel(scalar: Scalar) -> (ImageFormat, Element) {
    let data_type = match scalar {
        Scalar::Float(_) => "FLOAT",
        Scalar::Signed(_) => "SIGNED_INT32",
        Scalar::Unsigned(_) => "UNSIGNED_INT32",
    };
    (ImageFormat::from_names("RGBA", data_type).expect("a known format"), Element::of(scalar, 4))
}

fn sized(shape: ImageShape, extent: &[usize]) -> Result<ImageShape, String> {
    if extent.len() != shape.dimensions() {
        return Err(format!("write this image's size like {}", sizes(&shape.sizes())));
    }
    Ok(shape.with_extent([0, 1, 2].map(|axis| *extent.get(axis).unwrap_or(&1))))
}
