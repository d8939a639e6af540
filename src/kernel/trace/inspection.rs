//! Runs the very launch that a device is about to get, on its own bytes and lengths.
//!
//! A fault that this finds is *proven* if no guess had a part in it: not in the address, nor in the
//! length, nor in the path that led there. What the model cannot compute exactly, such as the
//! pixels of an image, leads to no finding at all.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::Xxh3DefaultBuilder;

use super::notes::Mishaps;
use super::schedule::{Outcome, run_actual};
use super::{AccessKey, Trace, Uses};
use crate::kernel::checkers::{Finding, Kind, Outside, Stray};
use crate::kernel::interpret::{
    Bytes, Contents, ERRORS_APART, Extent, Launch, Passed, Provenance, Sampling, Stop, Value,
    parameter_bit,
};
use crate::kernel::source::{Function, Line, Parameter, Program, ReadError, Scalar, Type};

/// A work-item's place in its group must fit the interpreter's type for it.
const MAX_GROUP_ITEMS: usize = 1 << 13;

/// A launch whose groups take too long has a sample run, with one part in this many of the effort.
const SAMPLE_SHARE: usize = 8;

/// Why the model cannot say what a kernel does.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Unfollowed {
    #[error("it depends on its compiler's own macros or types")]
    Declaration,
    #[error("the devices' compilers define macros that it depends on differently")]
    DevicesDiffer,
    #[error(transparent)]
    Unread(#[from] ReadError),
    #[error(transparent)]
    Stopped(#[from] Stop),
}

/// How much effort a launch is worth.
#[derive(Clone, Copy, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// For one of a sweep's many variants.
    Glance = 1_500_000,
    /// For a launch that is made of guesses.
    Brief = 8_000_000,
    /// About two seconds.
    Thorough = 30_000_000,
}

/// What a launch passes for one parameter.
#[derive(Hash)]
pub enum Given {
    Value(Bytes),
    /// A buffer, or local memory.
    Memory {
        bytes: Bytes,
        is_length_guessed: bool,
        is_read_only: bool,
    },
    Null,
    Image {
        extent: [usize; 3],
        is_guessed: bool,
    },
    Sampler,
}

#[derive(Clone, Debug)]
pub struct Found {
    pub kind: Kind,
    pub line: Line,
    pub message: String,
    pub is_proven: bool,
    /// Whether an index in a buffer whose contents were guessed leads to it.
    pub blames_contents: bool,
    stray: Option<Stray>,
}

impl Found {
    /// The buffer that it strays from, by its parameter's place.
    pub fn buffer(&self) -> Option<usize> {
        match self.stray?.outside {
            Outside::Buffer(place) | Outside::GuardZones(place) => Some(place),
            Outside::Array | Outside::Image => None,
        }
    }

    pub fn writes_outside_buffer(&self) -> bool {
        self.buffer().is_some() && self.stray.is_some_and(|stray| !stray.is_read)
    }

    pub fn overruns_array(&self) -> bool {
        self.stray.is_some_and(|stray| stray.outside == Outside::Array)
    }

    /// Whether a device may fault or hang on it. NVIDIA's fault on a pixel outside an image too.
    pub fn is_harmful(&self) -> bool {
        self.stray.is_some() || matches!(self.kind, Kind::MISALIGNED | Kind::DIVERGENT_BARRIER)
    }

    /// Whether it strays to where no guard zone lies, and so could do any damage.
    pub fn is_wild(&self) -> bool {
        matches!(self.stray, Some(Stray { outside: Outside::GuardZones(_) | Outside::Array, .. }))
    }
}

/// How a launch used one parameter.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub is_read: bool,
    pub is_written: bool,
    pub is_accumulator: bool,
    /// Whether atomics decide where in it each result goes.
    pub is_in_any_order: bool,
    /// Whether its values are part of an address, and whether they are so as they were stored.
    pub is_in_index: bool,
    pub is_index: bool,
    pub is_compared: bool,
    pub ends_loop: bool,
}

pub struct Inspection {
    /// Those that are proven come first.
    pub found: Vec<Found>,
    /// The lines at which an address or a fault depends on what the model cannot compute.
    pub unsure: Vec<Line>,
    pub items_run: usize,
    pub items: usize,
    pub effort: usize,
    /// What ended the run early, other than its size.
    pub unfollowed: Option<Unfollowed>,
    /// How often rounding could have turned a comparison, or the whole part of a float.
    pub close_calls: usize,
    pub mishaps: Mishaps,
    /// By parameter.
    pub usage: Vec<Usage>,
    errors: BTreeMap<usize, FxHashMap<i64, f32>>,
}

impl Inspection {
    pub fn is_whole(&self) -> bool {
        self.items_run == self.items
    }

    pub fn is_clean(&self) -> bool {
        self.unfollowed.is_none() && self.found.is_empty() && self.unsure.is_empty()
    }

    /// How far another way of rounding may take the float at one byte of a buffer.
    pub fn leeway(&self, parameter: usize, byte: usize) -> Option<f64> {
        let error = self.errors.get(&parameter)?.get(&(byte as i64))?;
        Some(f64::from(*error) * ERRORS_APART)
    }
}

/// Inspects the launches of one kernel.
pub struct Inspector<'a> {
    pub program: &'a Program,
    pub kernel: &'a Function,
    pub parameters: &'a [Parameter],
    /// Each device gets the same launch in turn, so the last is kept with a hash of its inputs.
    last: RefCell<Option<(u64, Rc<Inspection>)>>,
}

impl<'a> Inspector<'a> {
    pub fn new(program: &'a Program, kernel: &str) -> Result<Self, Unfollowed> {
        let kernel = program.function(kernel).ok_or(Unfollowed::Declaration)?;
        let parameters = kernel.parameters.as_ref().ok_or(Unfollowed::Declaration)?;
        Ok(Self { program, kernel, parameters, last: RefCell::default() })
    }

    /// The size of each parameter's value or elements, where it has a known one.
    pub fn element_bytes(&self) -> impl ExactSizeIterator<Item = Option<usize>> {
        self.parameters.iter().map(Parameter::element_bytes)
    }

    pub fn inspect(
        &self,
        arguments: &[Given],
        extent: &Extent,
        depth: Depth,
    ) -> Result<Rc<Inspection>, Unfollowed> {
        let hash = Xxh3DefaultBuilder.hash_one((arguments, extent, depth));
        if let Some((known, inspection)) = &*self.last.borrow()
            && *known == hash
        {
            return Ok(inspection.clone());
        } else if extent.group.iter().product::<usize>() > MAX_GROUP_ITEMS {
            return Err(Stop::Unsupported("a very large work-group".into()).into());
        }
        let passed = arguments.iter().zip(self.parameters).enumerate();
        let passed = passed.map(|(place, (given, parameter))| pass(place, given, parameter));
        let mut launch = Launch {
            program: self.program,
            kernel: self.kernel,
            arguments: passed.collect::<Option<_>>().ok_or(Unfollowed::Declaration)?,
            extent: extent.clone(),
            sampling: Sampling::Groups,
            contents: Contents::Positive,
            is_actual: true,
        };
        let notable = self.groups_at_extreme_integers(arguments, extent);
        let mut outcome = run_actual(&launch, depth as usize, &notable);
        if outcome.trace.stop == Some(Stop::TooLong) {
            launch.sampling = Sampling::Corners;
            let sample = run_actual(&launch, depth as usize / SAMPLE_SHARE, &notable);
            outcome.trace.findings.add_all(sample.trace.findings);
            outcome.items_run = outcome.items_run.max(sample.items_run);
        }
        let inspection = Rc::new(self.summarise(outcome, extent));
        self.last.replace(Some((hash, inspection.clone())));
        Ok(inspection)
    }

    /// The least and the greatest integer in a buffer are its likeliest indexes to stray. These
    /// groups take them if each work-item takes one element, or an equal share.
    fn groups_at_extreme_integers(&self, arguments: &[Given], extent: &Extent) -> Vec<[usize; 3]> {
        let [width, height, depth] = extent.global;
        let items = width * height * depth;
        let mut groups = BTreeSet::new();
        for (given, parameter) in arguments.iter().zip(self.parameters) {
            let (Given::Memory { bytes, .. }, &Type::Number(scalar, _)) =
                (given, parameter.element())
            else {
                continue;
            };
            if scalar.is_float() || parameter.is_local || bytes.guessed == [true] {
                continue;
            }
            let count = bytes.data.len() / scalar.bytes();
            let Some(extremes) = extreme_places(&bytes.data, scalar) else { continue };
            let by_share =
                extremes.map(|place| (place as u128 * items as u128 / count as u128) as usize);
            for item in extremes.into_iter().chain(by_share).filter(|&item| item < items) {
                let position = [item % width, item / width % height, item / (width * height)];
                groups.insert([0, 1, 2].map(|axis| position[axis] / extent.group[axis]));
            }
        }
        groups.into_iter().collect()
    }

    fn summarise(
        &self,
        Outcome { trace, items_run, errors }: Outcome,
        extent: &Extent,
    ) -> Inspection {
        let mut found =
            Vec::from_iter(trace.findings.distinct().map(|finding| self.found(finding)));
        // A stray access explains much else, and a race explains an unset value.
        found.sort_by_key(|own| {
            let is_unset = own.kind == Kind::UNINITIALISED;
            (!own.is_proven, own.stray.is_none(), own.stray, is_unset, own.kind)
        });
        let unsure: BTreeSet<_> =
            trace.findings.unsure.iter().map(|&site| self.program.line(site)).collect();
        Inspection {
            found,
            unsure: unsure.into_iter().collect(),
            items_run,
            items: extent.global.iter().product(),
            effort: trace.effort,
            close_calls: trace.close_calls,
            mishaps: trace.mishaps,
            usage: (0..self.parameters.len()).map(|place| usage(place, &trace)).collect(),
            unfollowed: trace.stop.filter(|stop| *stop != Stop::TooLong).map(Into::into),
            errors,
        }
    }

    fn found(&self, finding @ Finding { fault, message, .. }: &Finding) -> Found {
        let (line, is_proven) = (self.program.line(fault.statement), !finding.is_guessed());
        Found {
            kind: fault.kind,
            line,
            message: message.clone(),
            is_proven,
            blames_contents: fault.blames_contents,
            stray: fault.stray,
        }
    }
}

/// The places of the least and of the greatest of some integers.
fn extreme_places(data: &[u8], scalar: Scalar) -> Option<[usize; 2]> {
    fn of<T: bytemuck::Pod + Ord>(data: &[u8]) -> Option<[usize; 2]> {
        let numbers = || data.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned::<T>);
        let place_of = |extreme: T| numbers().position(|number| number == extreme);
        Some([place_of(numbers().min()?)?, place_of(numbers().max()?)?])
    }
    // An unsigned integer that is too large for the signed type shows as the least.
    match scalar.bytes() {
        1 => of::<u8>(data),
        2 => of::<i16>(data),
        4 => of::<i32>(data),
        _ => of::<i64>(data),
    }
}

/// `None` if the compiler's parameter is not what the model read.
fn pass(place: usize, given: &Given, parameter: &Parameter) -> Option<Passed> {
    let declared = &parameter.parameter_type;
    Some(match (given, declared) {
        (Given::Value(bytes), Type::Number(..) | Type::Struct(_))
            if bytes.data.len() == declared.bytes() =>
        {
            let slots = declared.slots().into_iter();
            let numbers = slots
                .map(|slot| bytes.number(slot.offset as i64, slot.scalar, parameter_bit(place)));
            Passed::Values(numbers.collect::<Option<_>>()?)
        }
        (&Given::Memory { ref bytes, is_length_guessed, is_read_only }, Type::Pointer(_)) => {
            Passed::Actual { bytes: bytes.clone(), is_length_guessed, is_read_only }
        }
        (Given::Null, Type::Pointer(_)) => Passed::Values(vec![Value::default()]),
        (Given::Image { extent, is_guessed }, Type::Image { .. }) => {
            Passed::Image(extent.map(|side| {
                Value::integer(side as i64).with_origin(Provenance::guessed_if(*is_guessed))
            }))
        }
        (Given::Sampler, Type::Opaque) => Passed::sampler(),
        _ => return None,
    })
}

fn usage(parameter: usize, trace: &Trace) -> Usage {
    let accesses = |is_write: bool| {
        let is_own = move |(key, _): &(&AccessKey, _)| {
            key.target.parameter == parameter && key.is_write == is_write
        };
        trace.accesses.iter().filter(is_own).map(|(_, accesses)| accesses)
    };
    let Uses { index, stored_index, compared, looped, .. } = trace.uses;
    let is_in = |inputs| inputs & parameter_bit(parameter) != 0;
    Usage {
        is_read: accesses(false).next().is_some(),
        is_written: accesses(true).next().is_some(),
        is_accumulator: trace.accumulators.contains(&parameter),
        is_in_any_order: accesses(true).any(|writes| writes.origin.contains(Provenance::ORDER)),
        is_in_index: is_in(index),
        is_index: is_in(stored_index),
        is_compared: is_in(compared),
        ends_loop: is_in(looped),
    }
}
