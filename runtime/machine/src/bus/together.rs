//! Uploads to all devices at the same time, which shows the devices that share a link.

use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};

use super::clock::time_once;
use super::device_link::DeviceLink;
use super::error::MeasureError;
use super::estimate::Estimate;
use super::figures::{Direction, Figures};
use super::open_links::{OpenDevices, OpenLinks, Workbench};
use super::pattern::Pattern;
use super::placement::Placement;
use super::plan::{Effort, MIB};
use crate::api::{DeviceAddress, Memory};
use crate::helper::{Helper, Job, State};
use crate::inventory::{Card, Helpers, Machine, Node, View};
use crate::threads::side_by_side;
use crate::topology::Topology;

/// How long the devices upload for.
const WINDOW: Duration = Duration::from_millis(400);
/// The window opens this long after the jobs are sent, which leaves time to pin the buffers.
const LEAD: Duration = Duration::from_millis(300);
const LEAD_PER_DEVICE: Duration = Duration::from_millis(50);
/// Copies are no larger than this, so that several fit in the window.
const MAX_UPLOAD_BYTES: usize = 32 * MIB;

/// The part of the work that falls to one driver's helper.
struct HelperShare<'a> {
    helper: &'a mut Helper,
    uploads: Vec<Upload>,
    /// Where the rate of each upload goes.
    figures: Vec<&'a mut Figures>,
}

/// Adds to the figures of each `measured` device its upload rate while all of them upload.
pub(super) fn measure(
    machine: &Machine,
    helpers: &mut Helpers,
    measured: &mut BTreeMap<Node, Figures>,
    timeout: Duration,
) {
    // Two APIs would compete for the one link of a card, so only one of them takes part.
    let first_measured = |card: &Card| {
        card.views().iter().filter_map(|view| view.node).find(|node| measured.contains_key(node))
    };
    let nodes: Vec<_> = machine.cards.iter().filter_map(first_measured).collect();
    if nodes.len() < 2 {
        return;
    }
    let empty_share = |helper| HelperShare { helper, uploads: Vec::new(), figures: Vec::new() };
    let mut shares: Vec<_> = helpers.by_driver.iter_mut().map(empty_share).collect();
    for (&node, figures) in measured.iter_mut().filter(|(node, _)| nodes.contains(node)) {
        if let Some(device) = machine.device_node(node)
            && let Some(upload) = Upload::best_for(device.view, figures, &machine.topology)
        {
            let share = &mut shares[device.view.driver];
            share.uploads.push(upload);
            share.figures.push(figures);
        }
    }
    shares.retain(|share| !share.uploads.is_empty());
    side_by_side(&mut shares, |share| share.open(timeout));
    let lead = LEAD + LEAD_PER_DEVICE * nodes.len() as u32;
    let start = SystemTime::now() + lead;
    side_by_side(shares, |share| share.run(start, timeout + lead + WINDOW));
}

impl HelperShare<'_> {
    /// The devices are still open, unless another's fault or an exclusive card has closed them.
    fn open(&mut self, timeout: Duration) {
        let job = OpenDevices {
            devices: self.uploads.iter().map(|upload| upload.device).collect(),
            effort: Effort::Thorough,
            memories: Vec::new(),
            placement: self.uploads[0].placement.clone(),
        };
        _ = self.helper.call(&job, timeout * self.uploads.len() as u32);
    }

    fn run(self, start: SystemTime, patience: Duration) {
        let job = UploadTogether { uploads: self.uploads, start };
        let rates = self.helper.call_timing(&job, patience);
        for (index, figures) in self.figures.into_iter().enumerate() {
            match &rates {
                Ok(rates) => figures.together_mb_s = Some(rates[index]),
                Err(fault) => {
                    figures.notes.push(format!("not measured together with the others: {fault}"));
                }
            }
        }
    }
}

/// Uploads to several devices of one helper, during a window that the other helpers share.
#[derive(Serialize, Deserialize)]
pub(super) struct UploadTogether {
    uploads: Vec<Upload>,
    /// When the window opens, by the one clock that all processes have in common.
    start: SystemTime,
}

impl Job for UploadTogether {
    type Error = MeasureError;
    type Event = ();
    /// The rate of each upload, in MB/s.
    type Output = Vec<Estimate>;

    fn run(self, state: &mut State, _: &mut dyn FnMut(())) -> Result<Vec<Estimate>, MeasureError> {
        let links = &state.get::<Workbench>().links;
        side_by_side(&self.uploads, |upload| upload.run(links, self.start)).into_iter().collect()
    }
}

/// The pinned upload that one device repeats.
#[derive(Serialize, Deserialize)]
struct Upload {
    device: DeviceAddress,
    placement: Placement,
    bytes: usize,
}

impl Upload {
    /// The upload from the NUMA node that did best, or `None` if no pinned one was measured.
    fn best_for(view: &View, figures: &Figures, topology: &Topology) -> Option<Self> {
        let best = figures.best(Direction::Up, Memory::Pinned)?;
        let numa_node = topology.numa_nodes.iter().position(|node| node.os_index == best.numa_node);
        Some(Self {
            device: view.address(),
            placement: Placement::on(topology, numa_node.unwrap_or(0)),
            bytes: (best.curve.largest().bytes as usize).min(MAX_UPLOAD_BYTES),
        })
    }

    fn run(&self, links: &OpenLinks, start: SystemTime) -> Result<Estimate, MeasureError> {
        self.placement.enter();
        let link = links.get(self.device).ok_or(MeasureError::Closed)?;
        upload_during_window(link, link.device.pin(self.bytes, None)?.bytes(), start)
    }
}

/// Waits for `start`, uploads `host` over and over until the window closes, and returns the rate.
fn upload_during_window(
    link: &DeviceLink,
    host: &mut [u8],
    start: SystemTime,
) -> Result<Estimate, MeasureError> {
    Pattern::written_to(host);
    let wait = start.duration_since(SystemTime::now()).map_err(|_| MeasureError::MissedStart)?;
    std::thread::sleep(wait);
    let opened = Instant::now();
    let mut samples_us = Vec::new();
    while samples_us.is_empty() || opened.elapsed() < WINDOW {
        samples_us.push(time_once::<Instant, _>(|| link.upload(host))?);
    }
    Ok(Estimate::of(&samples_us).rate(host.len() as u64).rounded())
}
