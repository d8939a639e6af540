//! One calibration, from the parent's side: devices start together, and are timed one at a time.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    CopyOnHost, Direction, Effort, Figures, HostCopy, Measure, Memory, Open, Placement, TimeLaunch,
    UploadTogether,
};
use crate::helper::{Fault, Helper};
use crate::inventory::{DeviceNode, Helpers, Machine, Node};
use crate::progress::Progress;
use crate::settings::Settings;
use crate::threads::side_by_side;
use crate::topology::{Sysroot, pci};

/// What to measure.
pub struct Work {
    pub effort: Effort,
    /// The memory nodes of the devices.
    pub devices: Vec<Node>,
    pub host_copies: Vec<NumaPair>,
}

/// The ends of a copy on the host, by the logical indexes of their NUMA nodes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NumaPair {
    pub from: usize,
    pub to: usize,
}

/// Something that could not be measured.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Failure {
    pub what: String,
    pub problem: String,
}

#[derive(Default)]
pub struct Results {
    pub devices: BTreeMap<Node, Figures>,
    pub host_copies: Vec<HostCopy>,
    pub failures: Vec<Failure>,
    pub busy: Option<String>,
}

/// Seconds since 1970.
pub fn seconds_since_1970() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs())
}

pub fn measure(
    machine: &Machine,
    helpers: &mut Helpers,
    work: &Work,
    settings: &Settings,
    progress: &mut dyn FnMut(Progress),
) -> Results {
    let (effort, timeout) = (work.effort, settings.timeout());
    let placements: Vec<_> = (0..machine.topology.numa_nodes.len())
        .map(|node| Placement::on(&machine.topology, node))
        .collect();
    let devices: Vec<_> =
        work.devices.iter().filter_map(|&node| machine.device_node(node)).collect();
    let total = 1 + devices.len() * placements.len() + work.host_copies.len();
    let mut steps = 0..;
    let mut step = |what: String| {
        progress(Progress::Step { done: steps.next().unwrap_or(0).min(total), total, what })
    };

    step("opening the devices".into());
    // Copies on the host run in a helper with no driver, whose threads could disturb them.
    let mut host = Helper::child(Vec::new());
    let within_node = work.host_copies.iter().all(|pair| pair.from == pair.to);
    let mut openings =
        vec![(&mut host, Vec::new(), if work.host_copies.is_empty() { 0 } else { 2 })];
    for (driver, helper) in helpers.by_driver.iter_mut().enumerate() {
        let slots: Vec<_> = devices
            .iter()
            .filter(|device| device.view.driver == driver)
            .map(|device| device.view.slot)
            .collect();
        if slots.is_empty() {
            helper.discard();
        }
        let buffers = usize::from(!slots.is_empty());
        openings.push((helper, slots, buffers));
    }
    side_by_side(
        openings.into_iter().filter(|(.., buffers)| *buffers > 0),
        |(helper, slots, buffers)| {
            helper.call(
                &Open { slots, effort, placement: placements[0].clone(), buffers, within_node },
                timeout,
            )
        },
    );

    let mut results = Results { busy: busy_host(machine), ..Results::default() };
    for device in &devices {
        match measure_device(
            device,
            &mut helpers.by_driver[device.view.driver],
            &placements,
            effort,
            settings,
            &mut step,
        ) {
            Ok(mut figures) => {
                figures.notes.extend(results.busy.clone());
                results.devices.insert(device.node, figures);
            }
            Err(fault) => {
                helpers.by_driver[device.view.driver].discard();
                let what = format!("{} ({})", device.node, device.view.info.name);
                results.failures.push(Failure { what, problem: fault.to_string() });
            }
        }
    }
    for &NumaPair { from, to } in &work.host_copies {
        let what = format!("{} to {}", Node::Numa(from), Node::Numa(to));
        step(what.clone());
        match host.call_timing(
            &CopyOnHost { from: placements[from].clone(), to: placements[to].clone(), effort },
            timeout,
        ) {
            Ok(copy) => results.host_copies.push(copy),
            Err(fault) => results.failures.push(Failure { what, problem: fault.to_string() }),
        }
    }
    if effort == Effort::Thorough && results.devices.len() > 1 {
        step("all devices at once".into());
        upload_together(machine, helpers, &placements, &mut results.devices, timeout);
    }
    results
}

fn measure_device(
    device: &DeviceNode,
    helper: &mut Helper,
    placements: &[Placement],
    effort: Effort,
    settings: &Settings,
    step: &mut dyn FnMut(String),
) -> Result<Figures, Fault> {
    let (slot, quick) = (device.view.slot, effort == Effort::Quick);
    let mut figures = Figures {
        effort,
        measured_at: seconds_since_1970(),
        pcie: None,
        launch_us: None,
        together_mb_s: None,
        notes: Vec::new(),
        extras: None,
        transfers: Vec::new(),
    };
    for (node, placement) in placements.iter().enumerate() {
        step(format!("{} and {}", Node::Numa(node), device.node));
        let nearest = node == device.card.numa_node.unwrap_or(0);
        let address = device.view.info.pci_address.as_ref().filter(|_| nearest);
        let job = Measure {
            slot,
            placement: placement.clone(),
            effort,
            memories: if quick {
                vec![Memory::Pageable]
            } else {
                vec![Memory::Pageable, Memory::Pinned]
            },
            extras: nearest,
            pci_folder: address.map(|address| address.folder(&Sysroot::new(settings))),
        };
        let measured = helper.call_timing(&job, settings.timeout())?;
        figures.transfers.extend(measured.transfers);
        figures.notes.extend(measured.notes);
        figures.extras = figures.extras.or(measured.extras);
        figures.pcie = figures.pcie.or(pci::narrowest(&measured.path).map(|hop| hop.current));
    }
    if !quick {
        // A compiler is slow on a cold cache, and a device need not have one.
        match helper.call_timing(&TimeLaunch { slot, effort }, settings.timeout() * 3) {
            Ok(launch) => figures.launch_us = Some(launch),
            Err(Fault::Failed(why)) => {
                figures.notes.push(format!("kernel launch was not timed: {why}"))
            }
            Err(fault) => return Err(fault),
        }
    }
    // Copy engines run beside other programs' kernels, but a launch waits for its turn.
    let copy_us = figures.transfers[0].curve.latency_us().median;
    if figures
        .launch_us
        .is_some_and(|launch| launch.median > 500.0 && launch.median > 20.0 * copy_us)
    {
        figures.notes.push(
            "the device seemed busy: an empty kernel had to wait; measure again when it is idle"
                .into(),
        );
    }
    figures.notes.dedup();
    Ok(figures)
}

fn upload_together(
    machine: &Machine,
    helpers: &mut Helpers,
    placements: &[Placement],
    measured: &mut BTreeMap<Node, Figures>,
    timeout: Duration,
) {
    let lead = Duration::from_millis(300 + 50 * measured.len() as u64);
    let (start, length) = (SystemTime::now() + lead, Duration::from_millis(400));
    let mut groups: Vec<_> =
        helpers.by_driver.iter_mut().map(|helper| (helper, Vec::new(), Vec::new())).collect();
    for (&node, figures) in measured {
        let Some(device) = machine.device_node(node) else { continue };
        let Some(best) = figures.best(Direction::Up, Memory::Pinned) else { continue };
        let placement = placements
            .iter()
            .find(|placement| placement.node == best.numa_node)
            .unwrap_or(&placements[0]);
        let (_, devices, results) = &mut groups[device.view.driver];
        devices.push((
            device.view.slot,
            placement.clone(),
            best.curve.largest().bytes.min(32 << 20) as usize,
        ));
        results.push(figures);
    }
    side_by_side(
        groups.into_iter().filter(|(_, devices, _)| !devices.is_empty()),
        |(helper, devices, results)| {
            let rates = helper
                .call_timing(&UploadTogether { devices, start, length }, timeout + lead + length);
            for (place, figures) in results.into_iter().enumerate() {
                match &rates {
                    Ok(rates) => figures.together_mb_s = Some(rates[place]),
                    Err(fault) => figures
                        .notes
                        .push(format!("not measured together with the others: {fault}")),
                }
            }
        },
    );
}

/// Looks, while the helpers are idle, at how many other threads want a CPU.
fn busy_host(machine: &Machine) -> Option<String> {
    let others = || -> Option<usize> {
        let load = std::fs::read_to_string("/proc/loadavg").ok()?;
        Some(load.split(' ').nth(3)?.split('/').next()?.parse::<usize>().ok()?.saturating_sub(1))
    };
    let mut fewest = usize::MAX;
    for _ in 0..10 {
        fewest = fewest.min(others()?);
        if fewest * 2 < machine.topology.hardware.cores {
            return None;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    let threads = crate::units::count(fewest, "other thread");
    Some(format!(
        "the host was busy ({threads} running), so figures may be low; measure again when it is idle"
    ))
}
