//! Makes plans for one kernel on one device.

use super::argument::Argument;
use super::clues::Clues;
use super::error::{ArgumentError, PlanError};
use super::guess::Guesser;
use super::launch_size::{LaunchSize, product};
use super::limits::DeviceLimits;
use super::plan::Plan;
use super::stated;
use crate::kernel::execute::KernelInfo;
use crate::kernel::spec::{Case, Located};

/// Each argument's seed is the case's times this, plus its index. Blessed manifests depend on it.
const SEED_STRIDE: u64 = 1009;

#[derive(Clone, Copy)]
pub struct Planner<'a> {
    pub kernel: &'a KernelInfo,
    pub clues: &'a Clues<'a>,
    pub limits: DeviceLimits,
}

impl Planner<'_> {
    pub fn plan(&self, case: &Case) -> Result<Plan, Located<PlanError>> {
        self.plan_with(case, |_| {})
    }

    /// Plans a variant of a case. `change` gets a copy whose `arguments[i]` is for the kernel's
    /// parameter `i`, however the user named it, and may override any field.
    pub fn plan_with(
        &self,
        case: &Case,
        change: impl FnOnce(&mut Case),
    ) -> Result<Plan, Located<PlanError>> {
        let signature = &self.kernel.signature;
        let mut case = case.resolve(signature).map_err(Located::widen)?;
        change(&mut case);
        let locate = |index: usize, cause| {
            let spec = &case.arguments[index];
            case.locate(spec, PlanError::argument(&spec.name, cause))
        };

        // What is stated comes first, since the guesses follow from it.
        let mut arguments = Vec::new();
        for index in 0..case.arguments.len() {
            arguments
                .push(self.stated_argument(&case, index).map_err(|cause| locate(index, cause))?);
        }
        let size = LaunchSize::infer(signature, &case, self.clues, &arguments, self.limits)
            .map_err(|cause| Located::new(case.place.as_ref(), cause))?;
        for (index, argument) in arguments.iter_mut().enumerate() {
            self.complete(argument, &case, index, &size).map_err(|cause| locate(index, cause))?;
        }
        Ok(Plan {
            kernel: signature.name.clone(),
            seed: case.seed,
            problem_items: product(&size.problem),
            size: size.work,
            guessed_size: case.global.is_none(),
            arguments,
        })
    }

    fn stated_argument(&self, case: &Case, index: usize) -> Result<Argument, ArgumentError> {
        let seed = case.seed.wrapping_mul(SEED_STRIDE).wrapping_add(index as u64);
        let parameter = &self.kernel.signature.parameters[index];
        stated::argument(
            parameter,
            self.kernel.types[index],
            &case.arguments[index],
            self.clues,
            seed,
        )
    }

    fn complete(
        &self,
        argument: &mut Argument,
        case: &Case,
        index: usize,
        size: &LaunchSize,
    ) -> Result<(), ArgumentError> {
        let signature = &self.kernel.signature;
        let spec = &case.arguments[index];
        let max_bytes = self.limits.max_guessed_bytes(signature, signature.parameters[index].space);
        let guesser = Guesser { clues: self.clues, size, axis: size.axes[index], max_bytes };
        guesser.complete(argument, spec)?;
        if let Some(expectation) = &spec.expect {
            argument.set_expectation(expectation, size, self.clues)?;
        }
        Ok(())
    }
}
