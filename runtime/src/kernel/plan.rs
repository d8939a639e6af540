//! Completes a case: everything that it leaves open about a launch is inferred here.

use super::case::{ArgumentSpec, Case, Tolerance};
use super::clues::{Clues, Meaning};
use super::element::{Element, Number, Scalar};
use super::execute::{Described, Launch, Pass, Value};
use super::fill::Fill;
use crate::opencl::{AddressSpace, ImageFormat, ImageShape, Parameter, Sampler, WorkSize};

/// Elements in a guessed buffer: enough for a launch's size squared, or for a small stride.
const ROOMY: usize = 1 << 16;
/// The guessed launch's extent, in one, two and three dimensions.
const EXTENTS: [usize; 3] = [256, 16, 8];
/// Bytes on each side of a buffer in which stray writes are seen.
const GUARD: usize = 128 << 10;
const WORK_ITEM_LIMIT: usize = 1 << 32;

#[derive(Clone, Copy, Debug)]
pub(super) enum Role {
    Value,
    Buffer { writable: bool, guarded: bool },
    Null,
    Local,
    Image(ImageShape, ImageFormat, bool),
    Sampler(Sampler),
}

#[derive(Clone, Debug)]
pub(super) struct Planned {
    pub name: String,
    pub role: Role,
    pub element: Element,
    pub fill: Fill,
    pub data: Vec<u8>,
    pub guessed_values: bool,
    pub guessed_count: bool,
    pub is_size: bool,
    /// The values that the buffer must begin with.
    pub expected: Option<(Element, Vec<u8>, Tolerance)>,
    pub expected_fill: Option<Fill>,
    pub save: Option<std::path::PathBuf>,
}

#[derive(Clone, Debug)]
pub(super) struct Plan {
    pub kernel: String,
    pub seed: u64,
    pub size: WorkSize,
    pub guessed_size: bool,
    pub arguments: Vec<Planned>,
}

impl Planned {
    pub fn count(&self) -> usize {
        self.data.len() / self.element.bytes()
    }

    pub fn is_writable(&self) -> bool {
        matches!(self.role, Role::Buffer { writable: true, .. } | Role::Image(.., true))
    }

    /// A size's value.
    pub fn size(&self) -> Option<usize> {
        let first = self.element.values(&self.data).next().filter(|_| self.is_size)?;
        Some(self.element.scalar.decode(first).real() as usize)
    }

    pub fn encode(&self, value: usize) -> Result<Vec<u8>, String> {
        self.element
            .build(1, |_| Number::Integer(value as i128))
            .map_err(|why| format!("{}: {why}", self.name))
    }
}

/// Whether `name` is the parameter's name or its position.
pub(super) fn names(name: &str, index: usize, parameter: &str) -> bool {
    name == parameter || name.parse() == Ok(index)
}

/// The error is a mistake in the case, with its place.
pub(super) fn plan(
    kernel: &Described,
    case: &Case,
    clues: &Clues,
    local_memory_bytes: u64,
) -> Result<Plan, String> {
    let (signature, blank) = (&kernel.signature, ArgumentSpec::default());
    let placed = |spec: &ArgumentSpec, why: String| {
        spec.place
            .as_ref()
            .or(case.place.as_ref())
            .map_or(why.clone(), |place| format!("{place}: {why}"))
    };
    let spec = |index: usize| {
        case.arguments
            .iter()
            .find(|spec| names(&spec.name, index, &signature.parameters[index].name))
    };
    let known = |spec: &&ArgumentSpec| {
        signature
            .parameters
            .iter()
            .enumerate()
            .any(|(index, own)| names(&spec.name, index, &own.name))
    };
    if let Some(stray) = case.arguments.iter().find(|spec| !known(spec)) {
        let all: Vec<_> =
            signature.parameters.iter().map(|parameter| parameter.name.as_str()).collect();
        return Err(placed(
            stray,
            format!(
                "{} has no argument {:?}; it has {}",
                signature.name,
                stray.name,
                all.join(", ")
            ),
        ));
    }

    // What is stated comes first, since the guesses follow from it.
    let mut arguments = Vec::new();
    for (index, (parameter, &element)) in
        signature.parameters.iter().zip(&kernel.elements).enumerate()
    {
        let spec = spec(index).unwrap_or(&blank);
        let stated = stated(parameter, spec, element, clues, seed(case, index));
        arguments.push(stated.map_err(|why| placed(spec, format!("{}: {why}", parameter.name)))?);
    }
    let (size, extent) =
        work_size(kernel, case, clues, &arguments).map_err(|why| placed(&blank, why))?;
    let sharing = |space| {
        signature.parameters.iter().filter(|parameter| parameter.space == space).count().max(1)
            as u64
    };
    for (index, (argument, parameter)) in
        arguments.iter_mut().zip(&signature.parameters).enumerate()
    {
        let spec = spec(index).unwrap_or(&blank);
        let room = match parameter.space {
            AddressSpace::Local => {
                local_memory_bytes.min(32 << 10).saturating_sub(signature.local_bytes + 256)
                    / sharing(AddressSpace::Local)
            }
            // Devices share 64 KiB among all constants. The same size everywhere keeps results comparable.
            AddressSpace::Constant => (48 << 10) / sharing(AddressSpace::Constant),
            _ => u64::MAX,
        };
        let completed = argument.complete(spec, clues, &extent, room, seed(case, index));
        completed.map_err(|why| placed(spec, format!("{}: {why}", parameter.name)))?;
    }
    Ok(Plan {
        kernel: signature.name.clone(),
        seed: case.seed,
        size,
        guessed_size: case.global.is_none(),
        arguments,
    })
}

fn seed(case: &Case, index: usize) -> u64 {
    case.seed.wrapping_mul(1009).wrapping_add(index as u64)
}

fn stated(
    parameter: &Parameter,
    spec: &ArgumentSpec,
    declared: Element,
    clues: &Clues,
    seed: u64,
) -> Result<Planned, String> {
    let mut element = spec.element.unwrap_or(declared);
    let shape = match parameter.type_name.rsplit(' ').next().unwrap_or_default() {
        "image1d_t" => Some(ImageShape::Line(4096)),
        "image1d_buffer_t" => Some(ImageShape::LineOverBuffer(4096)),
        "image1d_array_t" => Some(ImageShape::Lines(256, 256)),
        "image2d_t" => Some(ImageShape::Plane(256, 256)),
        "image2d_array_t" => Some(ImageShape::Planes(32, 32, 32)),
        "image3d_t" => Some(ImageShape::Volume(32, 32, 32)),
        _ => None,
    };
    let guessed_image = shape.filter(|_| spec.image.is_none()).and_then(|shape| {
        element = Element::of(clues.pixel(&parameter.name), 4);
        let data_type = match element.scalar {
            Scalar::Float(_) => "FLOAT",
            Scalar::Signed(_) => "SIGNED_INT32",
            Scalar::Unsigned(_) => "UNSIGNED_INT32",
        };
        Some((shape, ImageFormat::from_names("RGBA", data_type)?))
    });
    let role = match (spec.image.or(guessed_image), parameter.space) {
        (Some((shape, format)), _) => Role::Image(shape, format, !parameter.read_only),
        _ if spec.sampler.is_some() || parameter.type_name == "sampler_t" => {
            Role::Sampler(spec.sampler.unwrap_or_default())
        }
        (_, AddressSpace::Private) => Role::Value,
        (_, AddressSpace::Local) => Role::Local,
        _ if spec.fill == Some(Fill::Null) => Role::Null,
        (_, space) => Role::Buffer {
            writable: !parameter.read_only && space == AddressSpace::Global,
            guarded: space == AddressSpace::Global,
        },
    };
    let count = match role {
        Role::Value if spec.count.is_some_and(|count| count > 1) => {
            return Err("it is passed by value, and has no count".into());
        }
        Role::Value => spec.fill.as_ref().map(|_| 1),
        Role::Image(_, format, _) if format.pixel_bytes() != element.bytes() => {
            return Err(format!("the image's pixels are not of the size of {element}"));
        }
        Role::Image(shape, ..) => Some(shape.extent().into_iter().fold(1, usize::saturating_mul)),
        _ => spec.count,
    };
    let fill = spec.fill.clone().unwrap_or(Fill::Random(None));
    let data = if count.is_some() || fill.has_length() {
        fill.data(element, count, seed)?
    } else {
        Vec::new()
    };
    let is_size = matches!(role, Role::Value)
        && !element.scalar.is_float()
        && !element.is_struct
        && clues.meaning(&parameter.name) == Meaning::Size;
    let (guessed_values, guessed_count) =
        (spec.fill.is_none() && spec.sampler.is_none(), data.is_empty());
    Ok(Planned {
        name: parameter.name.clone(),
        role,
        element,
        fill,
        data,
        guessed_values,
        guessed_count,
        is_size,
        expected: None,
        expected_fill: None,
        save: spec.save.clone(),
    })
}

/// The launch, and the extent that sizes are set to, which a launch in groups may round up.
fn work_size(
    kernel: &Described,
    case: &Case,
    clues: &Clues,
    arguments: &[Planned],
) -> Result<(WorkSize, Vec<usize>), String> {
    let required = kernel.signature.required_group;
    let inferred = clues
        .dimensions()
        .max(required.map_or(1, |sizes| sizes.iter().rposition(|&size| size > 1).unwrap_or(0) + 1));
    let dimensions = case.global.as_ref().or(case.local.as_ref()).map_or(inferred, Vec::len);
    let given = || case.global.iter().chain(&case.local);
    if !(1..=3).contains(&dimensions)
        || given().any(|sizes| sizes.len() != dimensions || sizes.contains(&0))
    {
        return Err(
            "the global and local sizes need the same 1 to 3 dimensions, none of them 0".into()
        );
    }
    let mut local = case.local.clone().or(required.map(|sizes| sizes[..dimensions].to_vec()));
    if let Some((global, local)) = case.global.as_ref().zip(local.as_ref())
        && global.iter().zip(local).any(|(all, group)| !all.is_multiple_of(*group))
    {
        return Err(format!(
            "the global size {global:?} is not a multiple of the work-group's {local:?}; round it up"
        ));
    }
    let extent = case.global.clone().unwrap_or_else(|| {
        let sizes: Vec<_> =
            arguments.iter().filter_map(Planned::size).filter(|&size| size > 0).collect();
        let counts = arguments
            .iter()
            .filter(|argument| matches!(argument.role, Role::Buffer { .. }))
            .map(Planned::count);
        // A lone element beside buffers that were left open is a result, not the launch's size.
        let all_stated = counts.clone().all(|count| count > 0);
        let longest = counts.max().filter(|&count| dimensions == 1 && (count > 1 || all_stated));
        let guess = |axis: usize| {
            EXTENTS[dimensions - 1].next_multiple_of(
                local.as_ref().map_or(1, |local| local[axis].min(WORK_ITEM_LIMIT)),
            )
        };
        (0..dimensions)
            .map(|axis| sizes.get(axis).copied().or(longest).unwrap_or(guess(axis)))
            .collect()
    });
    if extent
        .iter()
        .copied()
        .fold(1, usize::saturating_mul)
        .max(given().flatten().copied().max().unwrap_or(0))
        > WORK_ITEM_LIMIT
    {
        return Err(format!(
            "a launch of {extent:?} is more than the limit of {WORK_ITEM_LIMIT} work-items"
        ));
    }
    // A kernel that has a size to check can be given spare work-items.
    let may_round = case.global.is_none()
        && (local.is_some() || arguments.iter().any(|argument| argument.is_size));
    if local.is_none() && case.global_offset.is_none() && clues.uses_groups() {
        let mut room = kernel.signature.max_group.clamp(1, 256);
        let side = |&extent: &usize| {
            let most = room.min(EXTENTS[dimensions - 1]);
            let side = if may_round {
                extent.next_power_of_two().min(1 << most.ilog2())
            } else {
                (1..=most).rfind(|&side| extent.is_multiple_of(side)).unwrap_or(1)
            };
            room /= side;
            side
        };
        local = Some(extent.iter().map(side).collect());
    }
    let round = |(axis, &extent): (usize, &usize)| {
        local
            .as_ref()
            .filter(|_| may_round)
            .map_or(extent, |local| extent.next_multiple_of(local[axis]))
    };
    Ok((
        WorkSize {
            global: extent.iter().enumerate().map(round).collect(),
            local,
            offset: case.global_offset.clone(),
        },
        extent,
    ))
}

impl Planned {
    /// `room` is the most bytes that a guessed buffer may take.
    fn complete(
        &mut self,
        spec: &ArgumentSpec,
        clues: &Clues,
        extent: &[usize],
        room: u64,
        seed: u64,
    ) -> Result<(), String> {
        let items: usize = extent.iter().product();
        if matches!(self.role, Role::Value) && self.guessed_values {
            let name = self.name.to_lowercase();
            let is_vertical =
                name.contains("height") || name.ends_with('y') || name.ends_with("rows");
            self.fill = Fill::List(vec![match clues.meaning(&self.name) {
                _ if self.element.is_struct => Number::Integer(0),
                // A factor of 1 would change nothing.
                _ if self.element.scalar.is_float() => Number::Real(0.5),
                Meaning::Size => Number::Integer(
                    (*extent.get(usize::from(is_vertical)).unwrap_or(&extent[0]) as i128)
                        .min((1 << (8 * self.element.scalar.bytes() - 1)) - 1),
                ),
                Meaning::Offset => Number::Integer(0),
                Meaning::Other => Number::Integer(1),
            }]);
        }
        if self.data.is_empty() {
            let roomy = ROOMY.max(items).min((room / self.element.bytes() as u64).max(1) as usize);
            // Large structs would make a roomy buffer huge.
            let roomy = roomy.min(((64 << 20) / self.element.bytes()).max(items));
            self.data = self.fill.data(
                self.element,
                Some(if matches!(self.role, Role::Buffer { .. } | Role::Local) {
                    roomy
                } else {
                    1
                }),
                seed,
            )?;
        }
        if (spec.expect.is_some() || spec.save.is_some())
            && !matches!(self.role, Role::Buffer { .. } | Role::Image(..))
        {
            return Err("it is not a buffer or an image, so it has no output".into());
        }
        let Some(expect) = &spec.expect else { return Ok(()) };
        let element = expect.element.unwrap_or(self.element);
        // Of a roomy buffer, only the beginning means anything.
        let count = match &expect.fill {
            Fill::List(_) | Fill::File(_) if self.guessed_count => None,
            _ if self.guessed_count => Some(items.min(self.count())),
            _ => Some(self.data.len() / element.bytes()),
        };
        let data = expect
            .fill
            .data(element, count, seed)
            .map_err(|why| format!("the expected values: {why}"))?;
        if data.len() > self.data.len() {
            return Err("more values are expected than the buffer has; give it a count".into());
        }
        if self.guessed_values {
            // An output that the kernel skips must not hold the right value by chance.
            let size = element.scalar.bytes();
            let pairs = self.data.chunks_exact_mut(size).zip(data.chunks_exact(size));
            pairs
                .filter(|(own, expected)| own == expected)
                .for_each(|(own, _)| own[size - 1] ^= 0x10);
        }
        self.expected = Some((element, data, expect.tolerance));
        self.expected_fill = Some(expect.fill.clone());
        Ok(())
    }
}

impl Plan {
    /// Without `guards`, buffers have their exact sizes, for a tool that checks them itself.
    pub fn launch(&self, guards: bool) -> Launch {
        let value = |argument: &Planned| {
            let data = argument.data.clone().into();
            match argument.role {
                Role::Value => Value::Bytes(data),
                Role::Buffer { guarded, .. } => {
                    Value::Buffer(data, if guarded && guards { GUARD } else { 0 })
                }
                Role::Null => Value::Unset(size_of::<usize>()),
                Role::Local => Value::Unset(argument.data.len()),
                Role::Image(shape, format, writable) => Value::Image(data, shape, format, writable),
                Role::Sampler(sampler) => Value::Sampler(sampler),
            }
        };
        let passes = vec![Pass { size: self.size.clone(), scalars: Vec::new() }];
        Launch {
            kernel: self.kernel.clone(),
            values: self.arguments.iter().map(value).collect(),
            passes,
            repeat: 0,
        }
    }

    /// What was guessed, in the words of the flags that override it.
    pub fn assumptions(&self) -> Vec<String> {
        let sizes =
            |sizes: &[usize]| sizes.iter().map(ToString::to_string).collect::<Vec<_>>().join("x");
        let groups = self
            .size
            .local
            .as_ref()
            .map_or(String::new(), |local| format!(" in groups of {}", sizes(local)));
        let launch =
            self.guessed_size.then(|| format!("{} work-items{groups}", sizes(&self.size.global)));
        let guesses = self.arguments.iter().filter_map(|argument| {
            let Planned { name, fill, element, .. } = argument;
            let fill = if element.is_struct && argument.guessed_values {
                "zeroed".into()
            } else {
                fill.to_string()
            };
            match argument.role {
                Role::Value if argument.guessed_values => Some(format!("{name}={fill}")),
                Role::Buffer { .. }
                    if argument.guessed_count
                        || (argument.guessed_values && argument.expected.is_none()) =>
                {
                    Some(format!("{name}[{}]={fill}", argument.count()))
                }
                Role::Local if argument.guessed_count => {
                    Some(format!("{name}[{}] local", argument.count()))
                }
                Role::Image(shape, ..)
                    if argument.guessed_values && argument.expected.is_none() =>
                {
                    Some(format!(
                        "{name}: {} {element} image",
                        sizes(&shape.extent()).replace("x1", "")
                    ))
                }
                Role::Sampler(_) if argument.guessed_values => {
                    Some(format!("{name}: nearest, clamped to the edge"))
                }
                _ => None,
            }
        });
        launch.into_iter().chain(guesses).collect()
    }
}
