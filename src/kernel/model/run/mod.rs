//! Runs a kernel's code here, one work-group at a time, and watches what it does.
//!
//! The work-items of a group go through the code together: each expression is evaluated for all
//! that have reached it. Barriers then need no scheduling, and races are found by counting them.
//!
//! `statement`, `variables`, `expression`, `arithmetic`, `builtins` and `math` each take a part of
//! the language. They compute with a `value`, which knows where it came from, and keep it in a
//! `place` in `memory`. `watch` and `races` look at every access, and all that is seen goes into
//! the `trace`. In an `actual` launch, `doubt` follows what rests on a guess.

pub mod actual;
mod arithmetic;
mod builtins;
mod doubt;
mod expression;
mod math;
mod memory;
mod place;
mod races;
mod rounding;
mod statement;
pub mod trace;
pub mod value;
mod variables;
mod watch;

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use actual::Extent;
pub use doubt::is_barrier;
use lang_c::ast::FunctionDefinition;
pub use memory::{Bytes, Contents, ROW_LENGTH, parameter_bit};
use memory::{Region, Space};
pub use rounding::ERRORS_APART;
use rustc_hash::FxHashMap;
use trace::{Class, Fault, FaultKey, Site, Trace};
use value::{Provenance, Value};

use super::source::Program;
use super::source::types::Type;

/// Effort counts the values that were computed, each of which takes some tens of nanoseconds. Once
/// a run has spent this much, it starts only the groups at the launch's corners.
const INNER_GROUPS_EFFORT: usize = 150_000;
/// On each axis.
const MAX_INNER_GROUPS: usize = 64;

/// What is passed for one parameter.
#[derive(Clone)]
pub enum Passed {
    /// The numbers of a scalar, a vector or a struct.
    Values(Vec<Value>),
    /// A buffer or local memory. Each element of a buffer begins with these numbers, if any.
    Memory(Vec<Value>),
    /// A buffer of rising integers.
    RowStarts,
    /// An image, with its width, height and depth.
    Image([Value; 3]),
    /// A buffer of an actual launch, or its local memory, of which only the length counts.
    Actual { bytes: Bytes, is_length_guessed: bool, is_read_only: bool },
}

/// One launch of the model.
pub struct Run<'a> {
    pub program: &'a Program,
    pub kernel: &'a str,
    pub arguments: Vec<Passed>,
    pub has_barriers: bool,
    pub dimensions: usize,
    pub group: [usize; 3],
    pub groups: [usize; 3],
    pub coverage: Coverage,
    pub contents: Contents,
    pub effort_limit: usize,
    /// This is there if the launch is one that a device is about to get.
    pub actual: Option<&'a Extent>,
}

/// How much of a launch is run.
#[derive(Clone, Copy, PartialEq)]
pub enum Coverage {
    /// The groups at the corners, and as many others as are cheap.
    Groups,
    /// A few work-items of the groups at the corners. What work-items share then goes wrong.
    Sample,
    /// A few work-items of the last group.
    Last,
}

/// Why a run did not reach its end.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Stop {
    #[error("it uses {0}")]
    Unsupported(String),
    #[error("it runs too long")]
    TooLong,
}

type Result<T> = std::result::Result<T, Stop>;

fn unsupported<T>(what: impl Into<String>) -> Result<T> {
    Err(Stop::Unsupported(what.into()))
}

/// A work-item's place in its group.
type Item = u16;

/// An expression's values for the work-items that evaluated it: each one's numbers in turn.
#[derive(Clone)]
struct PerItem {
    value_type: Type,
    values: Vec<Value>,
}

impl PerItem {
    fn uniform(value_type: Type, value: Value, items: &[Item]) -> Self {
        Self { values: vec![value; items.len() * value_type.slot_count()], value_type }
    }

    /// The numbers of each work-item.
    fn each(&self) -> std::slice::Chunks<'_, Value> {
        self.values.chunks(self.value_type.slot_count().max(1))
    }
}

struct Variable<'a> {
    name: &'a str,
    variable_type: Type,
    storage: Storage,
}

enum Storage {
    /// The numbers of each of the group's work-items in turn.
    Direct(Vec<Value>),
    /// The number of a region.
    Region(u16),
}

struct Interpreter<'a> {
    run: &'a Run<'a>,
    program: &'a Program,
    trace: Trace,
    regions: Vec<Region>,
    /// The region of each declaration that has been reached.
    declared_regions: HashMap<Site, u16>,
    /// The statement and the name of each read of something unset.
    unset_reads: Vec<(Site, String)>,
    /// The variables in scope, innermost last. Those before `frame` are a caller's.
    variables: Vec<Variable<'a>>,
    globals: Vec<Variable<'a>>,
    frame: usize,
    calls: usize,
    jumps: statement::Jumps,
    statement: Site,
    /// The buffer that the last integer was read from.
    last_integer_source: Option<usize>,
    group: [usize; 3],
    /// How many barriers the group has passed, and how many of them ordered local memory.
    barriers: u32,
    local_barriers: u32,
    /// Whether made-up data decided that the current statement is run.
    is_in_data_branch: bool,
    /// How many work-items of the group are run.
    items_run: usize,
    effort_limit: usize,
    /// For each of the group's work-items, why it may be elsewhere on a device. It is empty unless
    /// the launch is an actual one.
    doubts: Vec<Provenance>,
    /// Why a device's group may have passed a barrier that the model's has not.
    barrier_doubt: Provenance,
    /// By the start and the end of the code that has them.
    effects: FxHashMap<(Site, Site), Rc<doubt::Effects<'a>>>,
}

/// A kernel with what every work-item is passed.
struct Entry<'a> {
    kernel: &'a FunctionDefinition,
    arguments: Vec<PerItem>,
}

impl Run<'_> {
    pub fn trace(&self) -> Trace {
        let mut interpreter = Interpreter::new(self);
        interpreter.trace.stop = self.program.names.scoped(|| interpreter.launch()).err();
        interpreter.trace
    }

    /// The groups at the launch's corners. The last comes first, since edges are where faults lie.
    fn corner_groups(&self) -> Vec<[usize; 3]> {
        if self.coverage == Coverage::Last {
            return vec![self.groups.map(|count| count - 1)];
        }
        let mut corners: Vec<_> = grid(self.groups.map(|count| [0, count - 1].into())).collect();
        corners.rotate_right(1);
        // The last group may lie wholly beyond the count.
        let last_but_one = self.groups.map(|count| count.saturating_sub(2));
        if self.coverage == Coverage::Groups && !corners.contains(&last_but_one) {
            corners.push(last_but_one);
        }
        corners
    }

    fn items(&self) -> Vec<Item> {
        let [width, height, _] = self.group;
        let places = self.group.map(|side| match self.coverage {
            Coverage::Groups => (0..side).collect(),
            Coverage::Sample | Coverage::Last => [0, 1.min(side - 1), side / 2, side - 1].into(),
        });
        grid(places).map(|[x, y, z]| (x + width * (y + height * z)) as Item).collect()
    }
}

/// Every combination of a place on each axis, with the first axis changing fastest.
fn grid(places: [BTreeSet<usize>; 3]) -> impl Iterator<Item = [usize; 3]> {
    let [xs, ys, zs] = places.map(Vec::from_iter);
    (0..xs.len() * ys.len() * zs.len()).map(move |index| {
        [xs[index % xs.len()], ys[index / xs.len() % ys.len()], zs[index / (xs.len() * ys.len())]]
    })
}

impl<'a> Interpreter<'a> {
    fn new(run: &'a Run<'a>) -> Self {
        Self {
            run,
            program: run.program,
            trace: Trace::default(),
            regions: Vec::new(),
            declared_regions: HashMap::new(),
            unset_reads: Vec::new(),
            variables: Vec::new(),
            globals: Vec::new(),
            frame: 0,
            calls: 0,
            jumps: statement::Jumps::default(),
            statement: 0,
            last_integer_source: None,
            group: [0; 3],
            barriers: 0,
            local_barriers: 0,
            is_in_data_branch: false,
            items_run: 0,
            effort_limit: run.effort_limit,
            doubts: Vec::new(),
            barrier_doubt: Provenance::empty(),
            effects: FxHashMap::default(),
        }
    }

    /// Makes a region for each argument that needs one.
    fn entry(&mut self) -> Result<Entry<'a>> {
        let (run, program) = (self.run, self.program);
        let Some(kernel) = program.function(run.kernel) else {
            return unsupported("a macro of its compiler");
        };
        let Some(parameters) = program.parameters(kernel) else {
            return unsupported("an unknown type");
        };
        let mut arguments = Vec::new();
        for (place, (parameter, argument)) in parameters.iter().zip(&run.arguments).enumerate() {
            let element = match &parameter.parameter_type {
                Type::Pointer(element) => Type::clone(element),
                other => other.clone(),
            };
            let space = if parameter.is_local { Space::Local } else { Space::Argument(place) };
            let values = match argument {
                Passed::Values(values) => values.clone(),
                _ => {
                    let mut region = Region::new(&parameter.name, space, element, None);
                    region.holds_row_starts = matches!(argument, Passed::RowStarts);
                    if let Passed::Actual { bytes, is_length_guessed, is_read_only } = argument {
                        region.bytes = Some(bytes.data.len());
                        region.given = Some(bytes.clone());
                        region.is_length_guessed = *is_length_guessed;
                        region.is_read_only = *is_read_only && !parameter.is_local;
                    }
                    vec![Value { region: self.add_region(region)?, ..Value::default() }]
                }
            };
            arguments.push(PerItem { value_type: parameter.parameter_type.clone(), values });
        }
        Ok(Entry { kernel, arguments })
    }

    fn launch(&mut self) -> Result<()> {
        let (run, entry) = (self.run, self.entry()?);
        let (items, corners) = (run.items(), run.corner_groups());
        let inner = grid(run.groups.map(|count| (0..count.min(MAX_INNER_GROUPS)).collect()));
        let inner =
            inner.filter(|group| run.coverage == Coverage::Groups && !corners.contains(group));
        for group in corners.iter().copied().chain(inner) {
            if self.trace.effort > INNER_GROUPS_EFFORT && !corners.contains(&group) {
                break;
            }
            self.run_group(&entry, group, &items)?;
        }
        Ok(())
    }

    fn run_group(&mut self, entry: &Entry<'a>, group: [usize; 3], items: &[Item]) -> Result<()> {
        (self.group, self.barriers, self.local_barriers) = (group, 0, 0);
        self.items_run = items.len();
        self.trace.groups_run += 1;
        // The group before may have been stopped anywhere.
        self.variables.clear();
        (self.frame, self.calls, self.is_in_data_branch) = (0, 0, false);
        self.regions
            .iter_mut()
            .filter(|region| region.space == Space::Local)
            .for_each(Region::clear);
        let for_all = |argument: &PerItem| PerItem {
            value_type: argument.value_type.clone(),
            values: argument.values.repeat(items.len()),
        };
        self.call(entry.kernel, entry.arguments.iter().map(for_all).collect(), items).map(drop)
    }

    fn group_size(&self) -> usize {
        self.run.group.iter().product()
    }

    fn local_position(&self, item: Item) -> [usize; 3] {
        let ([width, height, _], item) = (self.run.group, usize::from(item));
        [item % width, item / width % height, item / (width * height)]
    }

    fn position(&self, item: Item) -> [usize; 3] {
        let local = self.local_position(item);
        [0, 1, 2].map(|axis| self.group[axis] * self.run.group[axis] + local[axis])
    }

    fn add_region(&mut self, region: Region) -> Result<u16> {
        self.regions.push(region);
        u16::try_from(self.regions.len()).map_err(|_| Stop::TooLong)
    }

    fn spend(&mut self, values: usize) -> Result<()> {
        // An expression costs something even for a single work-item.
        const OVERHEAD: usize = 4;
        self.trace.effort += values + OVERHEAD;
        if self.trace.effort > self.effort_limit { Err(Stop::TooLong) } else { Ok(()) }
    }

    /// `doubt` is why a device may not have the fault, and `distance` how far it strays.
    fn report(
        &mut self,
        (statement, class): (Site, Class),
        doubt: Provenance,
        distance: u64,
        fault: impl FnOnce(&Self) -> Fault,
    ) {
        if self.run.actual.is_none() {
            if !self.trace.faults.contains_key(&statement) {
                self.trace.faults.insert(statement, fault(self));
            }
            return;
        }
        // Whichever work-item an atomic hands an index to, one of them gets it.
        let doubt =
            if matches!(class, Class::Stray { .. }) { doubt - Provenance::ORDER } else { doubt };
        let key = FaultKey { class, statement, is_guessed: doubt.contains(Provenance::GUESSED) };
        if doubt.intersects(Provenance::INEXACT | Provenance::ORDER) {
            self.trace.unsure.insert(statement);
        } else if self.trace.actual_faults.get(&key).is_none_or(|(known, _)| distance < *known) {
            self.trace.actual_faults.insert(key, (distance, fault(self)));
        }
    }

    /// Notes where an unset value is first read, which is where it will be reported if it matters.
    fn note_unset_read(&mut self, value: &mut Value, name: impl FnOnce(&Self) -> String) {
        if value.origin.contains(Provenance::UNSET) && value.unset_read == 0 {
            let name = name(self);
            let known = self
                .unset_reads
                .iter()
                .position(|(statement, known)| *statement == self.statement && *known == name);
            let place = known.unwrap_or_else(|| {
                self.unset_reads.push((self.statement, name));
                self.unset_reads.len() - 1
            });
            value.unset_read = u16::try_from(place + 1).unwrap_or(0);
        }
    }

    /// Reports an unset value that decides a branch, an address or an output.
    fn require_set(&mut self, item: Item, value: &Value) {
        let read = usize::from(value.unset_read).wrapping_sub(1);
        let Some(&(statement, _)) = self.unset_reads.get(read) else { return };
        let mut doubt = self.doubt(item);
        if value.origin.contains(Provenance::MAYBE_SET) {
            doubt |= value.origin & Provenance::DOUBTS;
        }
        self.report((statement, Class::Unset), doubt, 0, |interpreter| Fault::Unset {
            name: interpreter.unset_reads[read].1.clone(),
        });
    }
}
