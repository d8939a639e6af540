//! The devices that a helper keeps open between jobs, and the jobs that open and close them.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::convert::Infallible;

use serde::{Deserialize, Serialize};

use super::device_link::DeviceLink;
use super::host_buffer::{HostBuffers, PageableBuffer};
use super::placement::Placement;
use super::plan::{Effort, Plan};
use crate::api::{DeviceAddress, DeviceError, Memory};
use crate::helper::{Job, State};
use crate::threads::side_by_side_with;

/// What a helper keeps for measuring. Pinned memory belongs to a device, so it is dropped first.
#[derive(Default)]
pub(super) struct Workbench {
    pub host: HostBuffers,
    pub links: OpenLinks,
}

#[derive(Default)]
pub(super) struct OpenLinks(HashMap<DeviceAddress, DeviceLink>);

impl OpenLinks {
    pub fn get(&self, device: DeviceAddress) -> Option<&DeviceLink> {
        self.0.get(&device)
    }

    pub fn get_or_open(
        &mut self,
        device: DeviceAddress,
        effort: Effort,
    ) -> Result<&DeviceLink, DeviceError> {
        match self.0.entry(device) {
            Entry::Occupied(entry) => Ok(entry.into_mut()),
            Entry::Vacant(entry) => Ok(entry.insert(DeviceLink::open(device, effort)?)),
        }
    }
}

/// Opens devices side by side, and prepares the host's buffers for the first of them meanwhile.
/// This only saves time: what fails here fails again, and is reported, when its device is measured.
#[derive(Serialize, Deserialize)]
pub(super) struct OpenDevices {
    pub devices: Vec<DeviceAddress>,
    pub effort: Effort,
    /// The kinds of memory that the first device will be measured with, and where.
    pub memories: Vec<Memory>,
    pub placement: Placement,
}

impl Job for OpenDevices {
    type Error = Infallible;
    type Event = ();
    /// Whether a device was refused because it allows only one context.
    type Output = bool;

    fn run(mut self, state: &mut State, _: &mut dyn FnMut(())) -> Result<bool, Infallible> {
        let Workbench { host, links } = state.get::<Workbench>();
        self.devices.retain(|&device| links.get(device).is_none());
        let Some(&first) = self.devices.first() else { return Ok(false) };
        let Ok(info) = first.info() else { return Ok(false) };
        let bytes = 2 * Plan::for_device(self.effort, info).largest_bytes;

        let HostBuffers { pageable, pinned } = host;
        let prepare_pageable = |buffer: &mut PageableBuffer| {
            self.placement.enter();
            _ = buffer.get(&self.placement, bytes);
        };
        let pageable = self.memories.contains(&Memory::Pageable).then_some(pageable);
        let (_, is_taken) = side_by_side_with(pageable, prepare_pageable, || {
            let open =
                |&device: &DeviceAddress| Ok((device, DeviceLink::open(device, self.effort)?));
            let (opened, _) = side_by_side_with(&self.devices, open, || self.placement.enter());
            let is_taken = opened.iter().any(|result| matches!(result, Err(DeviceError::Taken(_))));
            links.0.extend(opened.into_iter().flatten());

            let to_launch_on = links.0.values().filter(|_| self.effort > Effort::Quick);
            let prepare_launch = |link: &DeviceLink| link.device.prepare_launch();
            side_by_side_with(to_launch_on, prepare_launch, || {
                let link = links.get(first).filter(|_| self.memories.contains(&Memory::Pinned))?;
                link.touch_buffers(pinned.get(&self.placement, bytes, first, &*link.device).ok()?)
                    .ok()
            });
            is_taken
        });
        Ok(is_taken)
    }
}

/// Closes the devices that earlier jobs have opened, so that other programs can have them.
#[derive(Serialize, Deserialize)]
pub struct CloseDevices;

impl Job for CloseDevices {
    type Error = Infallible;
    type Event = ();
    type Output = ();

    fn run(self, state: &mut State, _: &mut dyn FnMut(())) -> Result<(), Infallible> {
        *state.get::<Workbench>() = Workbench::default();
        Ok(())
    }
}
