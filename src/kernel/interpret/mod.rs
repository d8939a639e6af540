//! Runs a kernel's code here, one work-group at a time. It judges nothing: each `event` goes to a
//! listener, which can look at the interpreter but not change it.
//!
//! The work-items of a group go through the code together: each expression is evaluated for all
//! that have reached it, so barriers need no scheduling.
//!
//! `statement`, `variables`, `expression`, `arithmetic` and `built_ins` each take a part of the
//! language. They compute with a `value`, which knows where it came from and what `rounding` has
//! done to it, and keep it at a `location` in `memory`. In an actual `launch`, `doubt` follows what
//! rests on a guess.

mod arithmetic;
mod built_ins;
mod doubt;
mod event;
mod expression;
mod launch;
mod location;
mod memory;
mod rounding;
mod statement;
mod value;
mod variables;

use std::cell::Cell;
use std::rc::Rc;

pub use event::{Access, AccessKind, Event, Moment, Operation, Pixels, UnsetRead};
pub use launch::{Extent, Launch, Passed, Sampling, USUAL_SUB_GROUP};
pub use memory::{Bytes, Contents, ROW_LENGTH, Region, Space, parameter_bit};
pub use rounding::ERRORS_APART;
use rustc_hash::FxHashMap;
pub use value::{Inputs, Provenance, Shape, Value};

use super::source::{Function, Program, Site, Type};
use crate::kernel::source::Scalar;

/// An expression takes as much effort as this many values, even for a single work-item.
const EXPRESSION_EFFORT: usize = 4;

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
pub type Item = u16;

/// An expression's values for the work-items that evaluated it: each one's numbers in turn.
#[derive(Clone)]
pub struct PerItem {
    pub value_type: Type,
    pub values: Vec<Value>,
}

impl PerItem {
    fn uniform(value_type: Type, value: Value, items: &[Item]) -> Self {
        Self { values: vec![value; items.len() * value_type.slot_count()], value_type }
    }

    pub fn scalar(&self) -> Scalar {
        self.value_type.scalar()
    }

    /// How many numbers each work-item has.
    pub fn lanes(&self) -> usize {
        self.value_type.slot_count().max(1)
    }

    /// The numbers of each work-item.
    pub fn each(&self) -> std::slice::Chunks<'_, Value> {
        self.values.chunks(self.lanes())
    }

    /// The work-items for which it is true, and the others.
    fn partition(&self, items: &[Item]) -> (Vec<Item>, Vec<Item>) {
        let mut holds = self.each().map(|numbers| numbers[0].is_true(self.scalar()));
        items.iter().partition(|_| holds.next() == Some(true))
    }

    /// The number that goes with one of a result's, which has `lanes`. A scalar goes with them all.
    pub fn beside(&self, place: usize, lanes: usize) -> &Value {
        &self.values[if self.lanes() == lanes { place } else { place / lanes * self.lanes() }]
    }
}

pub type Listener<'a> = &'a dyn Fn(&Event, &Moment);

pub struct Interpreter<'a> {
    launch: &'a Launch<'a>,
    program: &'a Program,
    listener: Listener<'a>,
    kernel: &'a Function,
    /// What every work-item is passed.
    arguments: Vec<PerItem>,
    regions: Vec<Region>,
    /// The region of each declaration that has been reached.
    declared_regions: FxHashMap<Site, u16>,
    unset_reads: Vec<UnsetRead>,
    /// The variables in scope, innermost last. Those before `frame` are a caller's.
    variables: Vec<variables::Variable<'a>>,
    globals: Vec<variables::Variable<'a>>,
    frame: usize,
    call_depth: usize,
    jumps: statement::Jumps,
    statement: Site,
    /// The place of the current group, and how many of its work-items are run.
    group: [usize; 3],
    items_run: usize,
    copies_begun: u16,
    /// Whether made-up data decided that the current statement is run.
    is_in_data_branch: bool,
    /// Effort counts the values that were computed, each of which takes some tens of nanoseconds.
    effort: Cell<usize>,
    effort_limit: usize,
    /// For each of the group's work-items, why it may be elsewhere on a device. It is empty unless
    /// the launch is an actual one.
    doubts: Vec<Provenance>,
    /// Why a device's group may have passed other barriers than the model's.
    barrier_doubt: Provenance,
    /// The effects of some code, by its start and its end.
    effects: FxHashMap<(Site, Site), Rc<doubt::Effects<'a>>>,
}

impl<'a> Interpreter<'a> {
    pub fn new(launch: &'a Launch<'a>, listener: Listener<'a>) -> Self {
        let mut regions = Vec::new();
        let parameters = launch.kernel.parameters.iter().flatten().zip(&launch.arguments);
        let arguments = parameters.enumerate().map(|(place, (parameter, passed))| {
            let values = match passed {
                Passed::Values(values) => values.clone(),
                _ => {
                    regions.push(Region::passed(place, parameter, passed, launch.contents));
                    vec![Value::start_of(regions.len() as u16)]
                }
            };
            PerItem { value_type: parameter.parameter_type.clone(), values }
        });
        Self {
            launch,
            program: launch.program,
            listener,
            kernel: launch.kernel,
            arguments: arguments.collect(),
            regions,
            declared_regions: FxHashMap::default(),
            unset_reads: Vec::new(),
            variables: Vec::new(),
            globals: Vec::new(),
            frame: 0,
            call_depth: 0,
            jumps: statement::Jumps::default(),
            statement: 0,
            group: [0; 3],
            items_run: 0,
            copies_begun: 0,
            is_in_data_branch: false,
            effort: Cell::new(0),
            effort_limit: 0,
            doubts: Vec::new(),
            barrier_doubt: Provenance::empty(),
            effects: FxHashMap::default(),
        }
    }

    /// Stops once all the groups so far have taken `effort_limit`. Returns how many work-items ran.
    pub fn run_group(&mut self, group: [usize; 3], effort_limit: usize) -> Result<usize> {
        let (launch, items) = (self.launch, self.launch.items_of(group));
        (self.group, self.items_run, self.effort_limit) = (group, items.len(), effort_limit);
        // The group before may have been stopped anywhere.
        self.variables.clear();
        (self.frame, self.call_depth, self.copies_begun, self.is_in_data_branch) = (0, 0, 0, false);
        let is_local = |region: &&mut Region| region.space == Space::Local;
        self.regions.iter_mut().filter(is_local).for_each(Region::clear);
        let doubt = |item| {
            Provenance::guessed_if(!launch.is_before(group, item as Item, launch.extent.certain))
        };
        self.doubts = (0..self.group_size()).filter(|_| launch.is_actual).map(doubt).collect();
        self.barrier_doubt = Provenance::empty();
        let for_all = |argument: &PerItem| PerItem {
            value_type: argument.value_type.clone(),
            values: argument.values.repeat(items.len()),
        };
        self.emit(Event::Group, &items);
        self.call(self.kernel, self.arguments.iter().map(for_all).collect(), &items)?;
        Ok(items.len())
    }

    pub fn effort(&self) -> usize {
        self.effort.get()
    }

    pub fn regions(&self) -> &[Region] {
        &self.regions
    }

    fn emit(&self, event: Event, items: &[Item]) {
        if !items.is_empty() {
            (self.listener)(&event, &Moment { items, interpreter: self });
        }
    }

    fn group_size(&self) -> usize {
        self.launch.extent.group.iter().product()
    }

    fn spend(&self, values: usize) -> Result<()> {
        self.effort.update(|effort| effort + values + EXPRESSION_EFFORT);
        if self.effort.get() > self.effort_limit { Err(Stop::TooLong) } else { Ok(()) }
    }
}
