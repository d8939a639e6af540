//! Learns what a kernel's arguments are for, and finds inputs that suit it.
//!
//! - `inputs` lists the numbers that a caller passes, and a `survey` gives each a purpose.
//! - `groups` proposes sizes for the work-group, and `strides` makes strides long enough.
//! - A `trial` is one situation with its trace and its faults, and a `suspicion` tells of one.
//! - `mend` improves the guesses of a first launch, and `fitting` answers what a launch for other
//!   sizes must be.

mod fitting;
mod groups;
mod inputs;
mod mend;
mod strides;
mod survey;
pub(super) mod suspicion;
pub(super) mod trial;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashSet};

pub use fitting::{Cover, Footprint};
pub use inputs::{Input, Purpose};
pub use mend::{Forecast, Freedom};
pub use trial::Reach;

use super::run::trace::{Site, Trace, Uses};
use super::run::value::{Provenance, Shape, Value};
use super::run::{Contents, Coverage, Passed, Run, Stop, is_barrier};
use super::source::types::{Primitive, Type};
use super::source::{Parameter, Program, ReadError};

/// OpenCL allows a kernel 1,024 bytes of arguments.
const MAX_INPUTS: usize = 1024;

/// The inputs of one launch.
#[derive(Clone, Debug, PartialEq)]
pub struct Situation {
    /// A value for each of the study's inputs.
    pub values: Vec<f64>,
    pub group: [usize; 3],
    pub groups: [usize; 3],
}

impl Situation {
    pub fn items(&self) -> [usize; 3] {
        [0, 1, 2].map(|axis| self.group[axis] * self.groups[axis])
    }
}

/// Why the model cannot say what a kernel does.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Unfollowed {
    #[error("it depends on its compiler's own macros or types")]
    Declaration,
    #[error(transparent)]
    Unread(#[from] ReadError),
    #[error(transparent)]
    Stopped(#[from] Stop),
}

/// What has been learnt of one kernel.
pub struct Study<'a> {
    pub(super) program: &'a Program,
    pub(super) kernel: String,
    pub(super) parameters: Vec<Parameter>,
    /// The tokens of its body, and of the functions that it calls.
    pub(super) words: Vec<&'a str>,
    pub inputs: Vec<Input>,
    pub dimensions: usize,
    pub(super) uses: Uses,
    /// The sizes of work-group that may suit it, the likeliest first.
    pub(super) groups: Vec<[usize; 3]>,
    accessed_types: BTreeMap<usize, Type>,
    /// The buffers that hold the row starts of a sparse matrix, and so must rise.
    pub row_starts: Vec<usize>,
    /// Whether its integer data indexes an array so short that only 0 and 1 are safe.
    takes_only_bits: bool,
    /// Whether any run has changed a buffer or an image, or other data might.
    pub can_change_output: Cell<bool>,
    /// The statements that any run has reached.
    pub(super) reached: RefCell<HashSet<Site>>,
    /// The effort of all runs so far.
    pub(super) effort: Cell<usize>,
}

impl<'a> Study<'a> {
    pub fn new(
        program: &'a Program,
        kernel: &str,
        required_group: Option<[usize; 3]>,
    ) -> Result<Self, Unfollowed> {
        let function = program.function(kernel).ok_or(Unfollowed::Declaration)?;
        let parameters = program.parameters(function).ok_or(Unfollowed::Declaration)?;
        if parameters.iter().map(|parameter| parameter.parameter_type.slot_count()).sum::<usize>()
            > MAX_INPUTS
            || !required_group.is_none_or(groups::is_runnable)
        {
            return Err(Unfollowed::Declaration);
        }
        let words = program.reachable_words(function);
        let least_axis = required_group.and_then(|group| group.iter().rposition(|&side| side > 1));
        let mut study = Self {
            program,
            kernel: kernel.into(),
            inputs: inputs::of_parameters(&parameters, &words),
            dimensions: (0..3)
                .rfind(|&axis| asks_for(&words, &POSITIONS, axis))
                .max(least_axis)
                .unwrap_or(0)
                + 1,
            parameters,
            words,
            uses: Uses::default(),
            groups: Vec::new(),
            accessed_types: BTreeMap::new(),
            row_starts: Vec::new(),
            takes_only_bits: false,
            can_change_output: Cell::new(false),
            reached: RefCell::default(),
            effort: Cell::new(0),
        };
        study.survey(required_group)?;
        Ok(study)
    }

    pub(super) fn trace(
        &self,
        situation: &Situation,
        contents: Contents,
        coverage: Coverage,
        effort_limit: usize,
    ) -> Trace {
        let run = Run {
            program: self.program,
            kernel: &self.kernel,
            arguments: (0..self.parameters.len())
                .map(|place| self.argument(place, situation))
                .collect(),
            has_barriers: self.has_barriers(),
            dimensions: self.dimensions,
            group: situation.group,
            groups: situation.groups,
            coverage,
            contents: if self.takes_only_bits { Contents::Bits } else { contents },
            effort_limit,
            actual: None,
        };
        let trace = run.trace();
        self.reached.borrow_mut().extend(&trace.statements_run);
        self.can_change_output
            .set(self.can_change_output.get() || trace.changed_output || trace.branches_on_data);
        self.effort.set(self.effort.get() + trace.effort);
        trace
    }

    fn argument(&self, place: usize, situation: &Situation) -> Passed {
        let values_of = |parameter| -> Vec<Value> {
            let inputs = self
                .inputs
                .iter()
                .zip(&situation.values)
                .filter(|(input, _)| input.parameter == parameter);
            inputs.map(|(input, &value)| passed_value(input, value)).collect()
        };
        match self.parameters[place].parameter_type {
            Type::Pointer(_) if self.row_starts.contains(&place) => Passed::RowStarts,
            Type::Pointer(_) => Passed::Memory(values_of(Some(place))),
            Type::Image => Passed::Image(values_of(None).try_into().unwrap_or_default()),
            // A sampler that is passed in is taken to clamp. See `prelude.cl`.
            Type::Opaque => Passed::Values(vec![Value::integer(1)]),
            _ => Passed::Values(values_of(Some(place))),
        }
    }

    /// The inputs that have a purpose, with their places.
    pub(super) fn with_purpose(
        &self,
        purpose: Purpose,
    ) -> impl Iterator<Item = (usize, &Input)> + Clone {
        self.inputs.iter().enumerate().filter(move |(_, input)| input.purpose == purpose)
    }

    /// Whether the model can run a group of this size.
    pub fn may_run(&self, group: [usize; 3]) -> bool {
        groups::is_runnable(group)
    }

    pub(super) fn calls_any(&self, functions: &[&str]) -> bool {
        self.words.iter().any(|word| functions.contains(word))
    }

    /// Whether the size of its work-groups matters to it.
    pub fn uses_groups(&self) -> bool {
        self.calls_any(&["get_local_id", "get_local_size", "get_group_id"]) || self.has_barriers()
    }

    pub(super) fn has_barriers(&self) -> bool {
        self.words.iter().copied().any(is_barrier)
    }

    /// Whether its results may rightly depend on the order of its work-items.
    pub fn uses_atomics(&self) -> bool {
        self.words.iter().any(|word| word.starts_with("atomic_") || word.starts_with("atom_"))
    }

    /// Whether its work-items can tell themselves apart on an axis.
    pub(super) fn tells_items_apart(&self, axis: usize) -> bool {
        asks_for(&self.words, &POSITIONS, axis)
    }

    /// Whether its groups can. If they cannot, it was written for one group.
    pub(super) fn tells_groups_apart(&self, axis: usize) -> bool {
        asks_for(&self.words, &["get_global_id", "get_group_id"], axis)
    }

    /// Whether a size only ends a loop, and so says nothing of the launch.
    pub fn limits_only_loops(&self, size: &Input) -> bool {
        size.is_in(self.uses.limit) && !size.is_in(self.uses.item_limit) && size.axis.is_none()
    }

    /// The name of the type that a `void` buffer is accessed as.
    pub fn accessed_type(&self, parameter: usize) -> Option<String> {
        self.accessed_types.get(&parameter)?.number_name()
    }

    /// The size of a parameter's value or elements, if it has a known one.
    pub fn element_bytes(&self, parameter: usize) -> Option<usize> {
        self.parameters[parameter].element_bytes()
    }

    pub(super) fn element(&self, parameter: usize) -> &Type {
        self.parameters[parameter].element()
    }

    /// The type of each number in a buffer's element, and where it lies in bytes.
    pub fn element_layout(&self, parameter: usize) -> Vec<(usize, Primitive)> {
        self.element(parameter)
            .slots()
            .into_iter()
            .map(|slot| (slot.offset, slot.primitive))
            .collect()
    }
}

const POSITIONS: [&str; 3] = ["get_global_id", "get_local_id", "get_group_id"];

/// A call whose axis is not a plain number counts for the first axis.
fn asks_for(words: &[&str], functions: &[&str], axis: usize) -> bool {
    let mut calls = (0..words.len()).filter(|&place| functions.contains(&words[place]));
    calls.any(|place| {
        let argument = words[place + 1..].iter().find(|word| **word != "(");
        argument.and_then(|word| word.trim_end_matches(['u', 'U']).parse().ok()).unwrap_or(0)
            == axis
    })
}

fn passed_value(input: &Input, number: f64) -> Value {
    if input.primitive.is_float() {
        return Value::real(number).with_origin(Provenance::IRREGULAR);
    }
    let bits = input.fitted(number) as i64;
    let offset = if input.purpose == Purpose::Offset { bits as i32 } else { 0 };
    Value { inputs: input.bit, ..Value::integer(bits) }
        .reshaped(Some(Shape { offset, ..Shape::default() }))
}
