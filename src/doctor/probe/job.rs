//! The job that tries one ability of one device.

use serde::{Deserialize, Serialize};
use starpu_machine::api::{Api, DeviceAddress, Transfers};
use starpu_machine::helper::{Job, State};
use starpu_machine::inventory::View;

use super::ability::Ability;
use super::error::ProbeError;
use super::opencl_tasks::TaskRunner;
use super::{opencl_polled_copy, round_trip};

#[derive(Serialize, Deserialize)]
pub struct Probe {
    device: DeviceAddress,
    ability: Ability,
}

impl Probe {
    pub fn new(view: &View, ability: Ability) -> Self {
        Self { device: view.address(), ability }
    }

    /// The runner is kept from one probe to the next, so that its kernels are built only once.
    fn task_runner<'a>(
        &self,
        kept: &'a mut Option<TaskRunner>,
    ) -> Result<&'a TaskRunner, ProbeError> {
        let slot = self.device.slot;
        let runner = match kept.take().filter(|runner| runner.slot == slot) {
            Some(runner) => runner,
            None => TaskRunner::start(slot)?,
        };
        Ok(kept.insert(runner))
    }
}

impl Job for Probe {
    type Error = ProbeError;
    type Event = ();
    type Output = ();

    fn run(self, state: &mut State, _: &mut dyn FnMut(())) -> Result<(), ProbeError> {
        let kept = state.get::<Option<TaskRunner>>();
        // A device in exclusive mode allows only one context, so the two probes that open the
        // device themselves first stop the runner.
        if matches!(self.ability, Ability::RoundTrip | Ability::PolledCopy) {
            *kept = None;
        }
        match self.ability {
            Ability::RoundTrip => {
                let device = self.device.open()?;
                round_trip::run(&*device)?;
                // Outside OpenCL the launch comes next, and opening a context takes most of its
                // time.
                *state.get() = (self.device.api != Api::OpenCl).then_some(device);
                Ok(())
            }
            Ability::Launch => {
                let open = state.get::<Option<Box<dyn Transfers>>>().take();
                Ok(open.map_or_else(|| self.device.open(), Ok)?.launch_empty()?)
            }
            Ability::Kernel => self.task_runner(kept)?.try_kernel(),
            Ability::Pieces => self.task_runner(kept)?.try_pieces(),
            Ability::ZeroCopy => self.task_runner(kept)?.try_zero_copy(),
            Ability::Image => self.task_runner(kept)?.try_image(),
            Ability::PolledCopy => opencl_polled_copy::run(self.device.slot),
        }
    }
}
