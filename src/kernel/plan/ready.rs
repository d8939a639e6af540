//! A case with nothing left open, ready to be launched.

use starpu_machine::api::opencl::WorkSize;
use starpu_machine::units::sizes;

use super::argument::{Argument, Role};
use super::launch_size::product;
use crate::kernel::checkers::{GUARD_BYTES, Kind};
use crate::kernel::execute::{Binding, Executor, Guard, Input, Launch, LaunchSetup, Pass};
use crate::kernel::interpret::Extent;
use crate::kernel::plan::study::Forecast;
use crate::kernel::spec::Condition;
use crate::kernel::trace::Depth;

/// Each buffer has its own filler, so that a copy from one guard zone to another shows. Read as
/// floats, all of these are tiny.
const FIRST_FILLER: u8 = 0xA1;
const FILLER_COUNT: usize = 23;

#[derive(Clone, Debug)]
pub struct Plan {
    pub kernel: String,
    pub seed: u64,
    pub size: WorkSize,
    /// How many elements the launch is for. It may have spare work-items beyond them.
    pub problem_items: usize,
    /// The launch as the model takes it, with how much of it is a guess.
    pub extent: Extent,
    pub arguments: Vec<Argument>,
    /// What the model expects of this launch, if it can follow the kernel.
    pub forecast: Option<Forecast>,
    pub allow: Vec<Kind>,
    pub require: Vec<Condition>,
}

impl Plan {
    /// Spells the plan out for an executor, which need not be on the device it was made for.
    pub fn launch_for(&self, executor: &Executor) -> Launch<'_> {
        let guard_bytes = if executor.needs_guards() { GUARD_BYTES } else { 0 };
        let mut bindings = Vec::new();
        let mut inputs = Vec::new();
        for (index, argument) in self.arguments.iter().enumerate() {
            let filler = FIRST_FILLER + (index % FILLER_COUNT) as u8;
            bindings.push(binding(argument, Guard { bytes: guard_bytes, filler }));
            if argument.has_contents() {
                let element_bytes = argument.element.bytes();
                inputs.push(Input { argument: index, data: &argument.data, element_bytes });
            }
        }
        let passes = vec![Pass { size: self.size.clone(), overrides: Vec::new() }];
        Launch {
            setup: LaunchSetup {
                kernel: self.kernel.clone(),
                bindings,
                passes,
                repeat: 0,
                keeps_inputs: false,
            },
            inputs,
            allowed: &self.allow,
        }
    }

    /// Returns each argument's bytes before the launch.
    pub fn inputs(&self) -> Vec<&[u8]> {
        self.arguments.iter().map(|argument| &argument.data[..]).collect()
    }

    /// Counts the work-groups, if the launch names their size.
    pub fn groups(&self) -> Option<usize> {
        Some(product(&self.size.global).div_ceil(product(self.size.local.as_ref()?)))
    }

    /// Whether another plan of the same case and kernel starts from the same values.
    pub fn has_inputs_of(&self, other: &Self) -> bool {
        let is_same = |(own, other): (&Argument, &Argument)| {
            matches!(own.role, Role::Local)
                || (own.element, own.count, &own.fill, &own.data)
                    == (other.element, other.count, &other.fill, &other.data)
        };
        let has_size =
            self.arguments.iter().any(|own| own.is_size || (own.is_buffer() && !own.guessed_count));
        (has_size || self.problem_items == other.problem_items)
            && self.arguments.len() == other.arguments.len()
            && self.arguments.iter().zip(&other.arguments).all(is_same)
    }

    /// Frees all data but the scalars'. The plan cannot be launched after this.
    pub fn release_contents(&mut self) {
        for argument in &mut self.arguments {
            if !argument.is_value() {
                argument.data = Default::default();
            }
        }
    }

    /// Whether the user stated nothing of it.
    pub fn is_all_guessed(&self) -> bool {
        self.extent.certain == [0; 3]
    }

    /// Nothing can be proven of a launch that is all guesses, so it is worth little effort.
    pub fn depth_within(&self, most: Depth) -> Depth {
        if self.is_all_guessed() { most.min(Depth::Brief) } else { most }
    }

    /// Describes everything that was guessed.
    pub fn assumptions(&self) -> Vec<String> {
        let mut assumptions = Vec::new();
        if self.extent.is_global_guessed {
            let items = sizes(&self.size.global);
            assumptions.push(match &self.size.local {
                Some(local) => format!("{items} work-items in groups of {}", sizes(local)),
                None => format!("{items} work-items"),
            });
        } else if let Some(local) =
            self.size.local.as_ref().filter(|_| self.extent.is_group_guessed)
        {
            assumptions.push(format!("groups of {}", sizes(local)));
        }
        assumptions.extend(self.arguments.iter().filter_map(Argument::assumption));
        assumptions
    }
}

fn binding(argument: &Argument, guard: Guard) -> Binding {
    let bytes = argument.data.len();
    match argument.role {
        Role::Value => Binding::Value(argument.data.to_vec()),
        Role::Buffer { is_global: true, .. } => Binding::Buffer { bytes, guard },
        // Constant memory cannot be written, and has no room for guard zones.
        Role::Buffer { is_global: false, .. } => Binding::Buffer { bytes, guard: Guard::default() },
        Role::NullBuffer => Binding::NullBuffer,
        Role::Local => Binding::Local { bytes },
        Role::Image { shape, format, writable } => {
            Binding::Image { bytes, shape, format, writable }
        }
        Role::Sampler(sampler) => Binding::Sampler(sampler),
    }
}
