//! Completes a case: everything that it leaves open about a launch is inferred.

use crate::kernel::execute::build::Described;
use crate::kernel::execute::launch::{Guard, Launch, Pass, Value};
use crate::kernel::infer::argument::{Planned, Role};
use crate::kernel::infer::clues::Clues;
use crate::kernel::infer::extent::{Extent, product};
use crate::kernel::spec::case::{ArgumentSpec, Case};
use starpu_machine::api::opencl::{AddressSpace, Signature, WorkSize};
use starpu_machine::units::sizes;

/// Bytes on each side of a buffer in which stray writes are seen.
const GUARD: usize = 128 << 10;

/// What the device and the build options allow.
#[derive(Clone, Copy)]
pub struct Abilities {
    pub local_memory_bytes: u64,
    pub constant_memory_bytes: u64,
    /// From OpenCL C 2.0 on, the last work-group may be smaller.
    pub uneven_groups: bool,
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub kernel: String,
    pub seed: u64,
    pub size: WorkSize,
    /// The elements that the launch is for, spare work-items left out.
    pub items: usize,
    pub guessed_size: bool,
    pub arguments: Vec<Planned>,
}

impl Plan {
    /// The error is a mistake in the case, with its place.
    pub fn new(
        kernel: &Described,
        case: &Case,
        clues: &Clues,
        abilities: Abilities,
    ) -> Result<Self, String> {
        let signature = &kernel.signature;
        let specs = case.by_parameter(signature)?;
        let about = |spec: &ArgumentSpec, why| case.placed(spec, format!("{}: {why}", spec.name));

        // What is stated comes first, since the guesses follow from it.
        let mut arguments = Vec::new();
        for (index, spec) in specs.iter().enumerate() {
            let seed = case.seed.wrapping_mul(1009).wrapping_add(index as u64);
            let (parameter, kind) = (&signature.parameters[index], kernel.kinds[index]);
            let stated = Planned::stated(parameter, kind, spec, clues, seed);
            arguments.push(stated.map_err(|why| about(spec, why))?);
        }
        let extent = Extent::infer(signature, case, clues, &arguments, abilities)
            .map_err(|why| case.placed(&ArgumentSpec::default(), why))?;
        for (index, (argument, spec)) in arguments.iter_mut().zip(&specs).enumerate() {
            let room = room(signature, signature.parameters[index].space, abilities);
            argument
                .complete(spec, clues, &extent, extent.axes[index], room)
                .map_err(|why| about(spec, why))?;
        }
        Ok(Self {
            kernel: signature.name.clone(),
            seed: case.seed,
            items: product(&extent.problem),
            size: extent.size,
            guessed_size: case.global.is_none(),
            arguments,
        })
    }

    /// Without `guards`, buffers have their exact sizes, for a tool that checks them itself.
    pub fn launch(&self, guards: bool) -> Launch {
        let value = |(index, argument): (usize, &Planned)| {
            let bytes = argument.data.len();
            match argument.role {
                Role::Value => Value::Bytes(argument.data.to_vec()),
                Role::Buffer { guarded, .. } => {
                    // Each buffer has its own filler, so that a copy from one guard to another
                    // shows. As floats they are small.
                    let guard = Guard {
                        bytes: if guarded && guards { GUARD } else { 0 },
                        filler: 0xA1 + (index % 23) as u8,
                    };
                    Value::Buffer { bytes, guard }
                }
                Role::Null => Value::Unset(size_of::<usize>()),
                Role::Local => Value::Unset(bytes),
                Role::Image(shape, format, is_written) => {
                    Value::Image { bytes, shape, format, is_written }
                }
                Role::Sampler(sampler) => Value::Sampler(sampler),
            }
        };
        Launch {
            kernel: self.kernel.clone(),
            values: self.arguments.iter().enumerate().map(value).collect(),
            passes: vec![Pass { size: self.size.clone(), scalars: Vec::new() }],
            repeat: 0,
            is_traced: false,
        }
    }

    /// Each argument's bytes before the launch.
    pub fn inputs(&self) -> Vec<&[u8]> {
        self.arguments.iter().map(|argument| &argument.data[..]).collect()
    }

    /// Frees the contents of the buffers and images. The plan cannot be launched after this.
    pub fn release_contents(&mut self) {
        for argument in &mut self.arguments {
            if !matches!(argument.role, Role::Value) {
                argument.data = Default::default();
            }
        }
    }

    /// What was guessed.
    pub fn assumptions(&self) -> Vec<String> {
        let groups =
            self.size.local.as_ref().map(|local| format!(" in groups of {}", sizes(local)));
        let launch =
            format!("{} work-items{}", sizes(&self.size.global), groups.unwrap_or_default());
        let guesses = self.arguments.iter().filter_map(Planned::assumption);
        self.guessed_size.then_some(launch).into_iter().chain(guesses).collect()
    }
}

/// The most bytes that a guessed buffer may take. The same size on every device keeps results
/// comparable, so these are within what OpenCL's full profile promises: 32 KiB local, and 64 KiB for all constants.
fn room(signature: &Signature, space: AddressSpace, abilities: Abilities) -> u64 {
    let all = match space {
        AddressSpace::Local => {
            let free = abilities.local_memory_bytes.saturating_sub(signature.local_bytes);
            free.min(32 << 10).saturating_sub(256)
        }
        AddressSpace::Constant => abilities.constant_memory_bytes.min(64 << 10) / 4 * 3,
        _ => return u64::MAX,
    };
    all / signature.parameters.iter().filter(|own| own.space == space).count() as u64
}
