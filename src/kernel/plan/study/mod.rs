//! Learns what a kernel's arguments are for, and finds inputs that suit it, all in the model.
//!
//! 1. `purposes` lists the numbers that a caller passes, and a `survey` gives each a purpose, by
//!    what the code does with it and by what its `names` suggest. `groups` proposes work-groups.
//! 2. A `recipe` makes a situation from a few choices, with `strides` that are long enough, and a
//!    `trial` is what the model saw in it. The `solver` holds it to the user's `terms`.
//! 3. The `search` changes those choices until the kernel works without a fault.
//!
//! `fitting` answers what a launch for other sizes must be.

mod fitting;
mod groups;
pub mod names;
mod purposes;
mod recipe;
mod search;
mod solver;
mod strides;
mod survey;
mod terms;
mod trial;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashSet};

pub use fitting::{Cover, Footprint};
pub use groups::{SMALL_GROUPS, is_runnable};
pub use purposes::{Input, Purpose};
pub use recipe::{Recipe, Round, Sizing};
pub use search::{Forecast, Freedom, SUB_GROUPS};
pub use solver::{Point, Room};
pub use terms::Terms;
pub use trial::Trial;

use crate::kernel::interpret::{
    Contents, Extent, Launch, Passed, Provenance, Sampling, Shape, Value,
};
use crate::kernel::source::{Function, Outline, Parameter, Program, Site, Type};
use crate::kernel::trace::{Inspector, Trace, Unfollowed, Uses, run_made_up};

/// OpenCL allows a kernel 1,024 bytes of arguments.
const MAX_INPUTS: usize = 1024;

/// The inputs of one launch.
#[derive(Clone, Debug, PartialEq)]
pub struct Situation {
    /// A value for each of the study's inputs.
    pub values: Vec<f64>,
    pub group: [usize; 3],
    pub groups: [usize; 3],
    pub sub_group: usize,
}

impl Situation {
    pub fn items(&self) -> [usize; 3] {
        [0, 1, 2].map(|axis| self.group[axis] * self.groups[axis])
    }
}

/// How a situation is run in the model.
#[derive(Clone, Copy)]
pub struct RunSettings {
    pub contents: Contents,
    pub sampling: Sampling,
    pub effort: usize,
}

impl RunSettings {
    const fn new(sampling: Sampling, effort: usize) -> Self {
        Self { contents: Contents::Positive, sampling, effort }
    }

    pub const fn with_mixed_data(self) -> Self {
        Self { contents: Contents::Mixed, ..self }
    }
}

/// What has been learnt of one kernel.
pub struct Study<'a> {
    pub program: &'a Program,
    pub kernel: &'a Function,
    pub required_group: Option<[usize; 3]>,
    pub parameters: &'a [Parameter],
    pub outline: &'a Outline,
    pub inputs: Vec<Input>,
    pub dimensions: usize,
    pub uses: Uses,
    /// The sizes of work-group that may suit it, the likeliest first.
    groups: Vec<[usize; 3]>,
    /// What each `void` buffer is accessed as.
    pub accessed_types: BTreeMap<usize, Type>,
    /// The buffers that hold the row starts of a sparse matrix, and so must rise.
    pub row_starts: Vec<usize>,
    /// The buffers whose atomics hand out indexes, and which so must start at 0.
    pub counters: Vec<usize>,
    /// Whether its integer data indexes an array so short that only 0 and 1 are safe.
    takes_only_bits: bool,
    /// Whether any run has changed a buffer or an image, and whether any has chosen by its data.
    pub has_changed_output: Cell<bool>,
    pub has_compared_data: Cell<bool>,
    /// The statements that any run has reached.
    pub reached: RefCell<HashSet<Site>>,
    /// The effort of all runs so far.
    pub effort: Cell<usize>,
}

impl<'a> Study<'a> {
    pub fn new(
        inspector: &Inspector<'a>,
        required_group: Option<[usize; 3]>,
    ) -> Result<Self, Unfollowed> {
        let &Inspector { program, kernel, parameters, .. } = inspector;
        if parameters.iter().map(|parameter| parameter.parameter_type.slot_count()).sum::<usize>()
            > MAX_INPUTS
            || !required_group.is_none_or(groups::is_runnable)
        {
            return Err(Unfollowed::Declaration);
        }
        let outline = program.outline(kernel);
        let least_axis = required_group.and_then(|group| group.iter().rposition(|&side| side > 1));
        let mut study = Self {
            program,
            kernel,
            inputs: purposes::inputs_of(parameters, outline),
            dimensions: outline.dimensions().max(least_axis.unwrap_or(0) + 1),
            parameters,
            outline,
            uses: Uses::default(),
            groups: Vec::new(),
            accessed_types: BTreeMap::new(),
            row_starts: Vec::new(),
            counters: Vec::new(),
            required_group,
            takes_only_bits: false,
            has_changed_output: Cell::new(false),
            has_compared_data: Cell::new(false),
            reached: RefCell::default(),
            effort: Cell::new(0),
        };
        study.survey()?;
        Ok(study)
    }

    fn trace(&self, situation: &Situation, settings: RunSettings) -> Trace {
        let RunSettings { contents, sampling, effort } = settings;
        let (global, group, dimensions) = (situation.items(), situation.group, self.dimensions);
        let launch = Launch {
            program: self.program,
            kernel: self.kernel,
            arguments: (0..self.parameters.len())
                .map(|place| self.argument(place, situation))
                .collect(),
            extent: Extent {
                dimensions,
                global,
                group,
                sub_group: situation.sub_group,
                ..Extent::default()
            },
            sampling,
            contents: if self.takes_only_bits { Contents::Bits } else { contents },
            is_actual: false,
        };
        let trace = run_made_up(&launch, effort, self.uses);
        self.reached.borrow_mut().extend(&trace.statements_run);
        self.has_changed_output.update(|before| before || trace.changed_output);
        self.has_compared_data
            .update(|before| before || trace.branches_on_data || trace.compares_data);
        self.effort.update(|before| before + trace.effort);
        trace
    }

    fn argument(&self, place: usize, situation: &Situation) -> Passed {
        let values_of = |parameter| -> Vec<Value> {
            let inputs = self.values_of(parameter, &situation.values);
            inputs.map(|(input, &value)| passed_value(input, value)).collect()
        };
        match self.parameters[place].parameter_type {
            Type::Pointer(_) if self.row_starts.contains(&place) => Passed::RowStarts,
            Type::Pointer(_) => Passed::Memory(values_of(Some(place))),
            Type::Image { .. } => Passed::Image(values_of(None).try_into().unwrap_or_default()),
            Type::Opaque => Passed::sampler(),
            _ => Passed::Values(values_of(Some(place))),
        }
    }

    /// A parameter's inputs with their values. `None` stands for the sides of the images.
    pub fn values_of<'s>(
        &'s self,
        parameter: Option<usize>,
        values: &'s [f64],
    ) -> impl Iterator<Item = (&'s Input, &'s f64)> {
        self.inputs.iter().zip(values).filter(move |(input, _)| input.parameter == parameter)
    }

    /// The inputs that have a purpose, with their places.
    pub fn with_purpose(&self, purpose: Purpose) -> impl Iterator<Item = (usize, &Input)> + Clone {
        self.inputs.iter().enumerate().filter(move |(_, input)| input.purpose == purpose)
    }

    /// Whether its groups can tell themselves apart on an axis. If not, it was written for one.
    pub fn tells_groups_apart(&self, axis: usize) -> bool {
        self.outline.asks_for(&["get_global_id", "get_group_id"], axis)
    }

    pub fn is_for_one_group(&self) -> bool {
        self.outline.uses_groups() && (0..3).all(|axis| !self.tells_groups_apart(axis))
    }

    /// The sizes that only repeat the launch's, each with its axis. How the host makes those from
    /// its other sizes is not known, so such a kernel is tried on a launch that lies well within
    /// them.
    pub fn launch_sizes(&self) -> impl Iterator<Item = (usize, usize)> {
        let has_others = self.inputs.iter().any(|own| {
            matches!(own.purpose, Purpose::Size | Purpose::Stride)
                && !names::is_launch_size(&own.name)
        });
        let named = self
            .with_purpose(Purpose::Size)
            .filter(move |(_, size)| has_others && names::is_launch_size(&size.name));
        named.filter_map(|(place, size)| Some((place, size.axis?)))
    }

    /// Whether it uses sub-groups, and leaves their size to the device.
    pub fn has_open_sub_groups(&self) -> bool {
        self.outline.uses_sub_groups() && self.kernel.required_sub_group.is_none()
    }

    /// Whether a size only ends a loop, and so says nothing of the launch.
    pub fn limits_only_loops(&self, size: &Input) -> bool {
        size.is_in(self.uses.limit) && !size.is_in(self.uses.item_limit) && size.axis.is_none()
    }

    /// A kernel that never holds a work-item to a size was written for sizes that fit its launch.
    pub fn takes_any_size(&self) -> bool {
        self.with_purpose(Purpose::Size).any(|(_, size)| size.is_in(self.uses.item_limit))
    }

    /// The size of the elements in which a buffer's positions are told to the user.
    pub fn unit_bytes(&self, parameter: usize) -> i64 {
        let declared = self.parameters[parameter].element();
        self.accessed_types.get(&parameter).unwrap_or(declared).bytes().max(1) as i64
    }
}

fn passed_value(input: &Input, number: f64) -> Value {
    if input.scalar.is_float() {
        return Value::real(number).with_origin(Provenance::IRREGULAR);
    }
    let bits = input.fitted(number) as i64;
    let offset = if input.purpose == Purpose::Offset { bits as i32 } else { 0 };
    Value { inputs: input.bit, ..Value::integer(bits) }
        .reshaped(Some(Shape { offset, ..Shape::default() }))
}
