//! Makes plans for one kernel on one device.

use super::argument::Argument;
use super::error::{ArgumentError, PlanError};
use super::guess::Guesser;
use super::inputs::OpenInputs;
use super::launch_size::{LaunchSize, product};
use super::limits::DeviceLimits;
use super::meaning::Models;
use super::ready::Plan;
use super::stated;
use crate::kernel::execute::KernelInfo;
use crate::kernel::plan::study::Forecast;
use crate::kernel::spec::{Case, Located};

/// Each argument's seed is the case's times this, plus its index. Blessed manifests depend on it.
const SEED_STRIDE: u64 = 1009;

#[derive(Clone, Copy)]
pub struct Planner<'a> {
    pub kernel: &'a KernelInfo,
    pub models: &'a Models<'a>,
    pub limits: DeviceLimits,
    /// The arguments of the variant before, whose data need not be made again.
    pub earlier: &'a [Argument],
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
        let mut size = LaunchSize::infer(signature, &case, self.models, &arguments, self.limits)
            .map_err(|cause| Located::new(case.place.as_ref(), cause))?;
        for (index, argument) in arguments.iter_mut().enumerate() {
            self.guesser(index, &size, None).choose_value(argument);
        }
        let forecast = self.models.study().and_then(|study| {
            let max_bytes = (0..arguments.len()).map(|index| self.max_bytes(index)).collect();
            OpenInputs {
                study,
                signature,
                case: &case,
                max_bytes,
                sub_group: self.sub_group(&case),
            }
            .apply(&mut arguments, &mut size)
        });
        for (index, argument) in arguments.iter_mut().enumerate() {
            let spec = &case.arguments[index];
            self.guesser(index, &size, forecast.as_ref())
                .complete(argument, spec)
                .and_then(|()| argument.set_fields())
                .map_err(|cause| locate(index, cause))?;
            if let Some(expectation) = &spec.expect {
                argument
                    .set_expectation(expectation, &size, self.models)
                    .map_err(|cause| locate(index, cause))?;
            }
        }
        let plan = Plan {
            kernel: signature.name.clone(),
            seed: case.seed,
            problem_items: product(&size.problem),
            extent: self.extent(&case, &size, &arguments),
            size: size.work,
            arguments,
            forecast,
            allow: case.allow,
            require: case.require,
        };
        self.check_contract(&plan).map_err(|cause| Located::new(case.place.as_ref(), cause))?;
        Ok(plan)
    }

    fn stated_argument(&self, case: &Case, index: usize) -> Result<Argument, ArgumentError> {
        let seed = case.seed.wrapping_mul(SEED_STRIDE).wrapping_add(index as u64);
        let parameter = &self.kernel.signature.parameters[index];
        let (declared, spec) = (self.kernel.types[index], &case.arguments[index]);
        stated::argument(parameter, declared, spec, self.models, seed, self.earlier.get(index))
    }

    fn max_bytes(&self, index: usize) -> u64 {
        let signature = &self.kernel.signature;
        self.limits.max_guessed_bytes(signature, signature.parameters[index].space)
    }

    fn guesser<'a>(
        &'a self,
        index: usize,
        size: &'a LaunchSize,
        forecast: Option<&Forecast>,
    ) -> Guesser<'a> {
        let needed_bytes =
            forecast.and_then(|own| own.needed_bytes.get(&index).copied()).unwrap_or(0);
        Guesser {
            models: self.models,
            size,
            axis: size.axes[index],
            max_bytes: self.max_bytes(index),
            needed_bytes,
        }
    }
}
