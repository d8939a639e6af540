//! The tables of `machine-display`.

use std::collections::BTreeSet;
use std::time::SystemTime;

use starpu_machine::api::{Api, DeviceKind};
use starpu_machine::inventory::Worker;
use starpu_machine::inventory::{Machine, View};
use starpu_machine::sampling::Calibration;
use starpu_machine::topology::{Origin, Topology};
use starpu_machine::units::{count, ranges, size};

use super::page::{Page, Tone};

pub fn page(machine: &Machine, calibration: &Calibration, with_bus: bool, verbose: bool) -> Page {
    let mut page = Page::new();
    let described = machine.topology.origin == Origin::OtherMachine;
    page.heading(&title(machine, calibration));
    topology(&mut page, &machine.topology, verbose);
    page.heading("OpenCL");
    if described {
        page.line("Its drivers cannot be asked from here, and nothing is measured or stored.");
        machine.pci_gpus.iter().for_each(|gpu| page.line(&format!("On its PCI bus: {gpu}")));
    } else {
        opencl(&mut page, machine, verbose);
    }
    page.heading(&format!("Workers: {}", machine.workers.len()));
    workers(&mut page, machine, verbose);
    if with_bus && !described {
        page.heading(
            &calibration
                .measured_at
                .map_or("Bus: not calibrated".into(), |at| format!("Bus: calibrated {}", age(at))),
        );
        super::bus::summary(&mut page, machine, calibration, verbose);
    }
    if !machine.findings.is_empty() {
        page.heading("Problems");
        machine.findings.iter().for_each(|hint| page.finding(hint));
        page.toned(Tone::Dim, "`starpu doctor` looks further.");
    }
    page
}

pub fn title(machine: &Machine, calibration: &Calibration) -> String {
    match machine.topology.origin {
        Origin::ThisMachine => format!("Host {}", calibration.location.host),
        Origin::Simulated => {
            format!("Host {}, as hwloc's variables simulate it", calibration.location.host)
        }
        Origin::OtherMachine => "The machine that STARPU_HWLOC_INPUT describes".into(),
    }
}

fn age(measured_at: u64) -> String {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let seconds = now.abs_diff(measured_at);
    let unit = [(86_400, "day"), (3600, "hour"), (60, "minute")]
        .into_iter()
        .find(|&(length, _)| seconds >= length);
    let Some((length, name)) = unit else { return "just now".into() };
    let span = count((seconds / length) as usize, name);
    if measured_at > now {
        format!("{span} in the future, so a clock is or was wrong")
    } else {
        format!("{span} ago")
    }
}

/// Rows of a name and a value.
pub fn facts(topology: &Topology) -> impl Iterator<Item = Vec<String>> {
    let counts = [
        (topology.packages, "package"),
        (topology.numa_nodes.len(), "NUMA node"),
        (topology.cores, "core"),
        (topology.pus.len(), "PU"),
    ];
    let caches = topology
        .caches
        .iter()
        .map(|cache| format!("{} {} x {}", cache.level, cache.count, size(cache.bytes)));
    let mut rows = vec![
        ("CPU", topology.hardware.cpu_model.clone()),
        ("Topology", counts.map(|(number, noun)| count(number, noun)).join(", ")),
        ("Caches", caches.collect::<Vec<_>>().join(", ")),
        (
            "Memory",
            if topology.memory_bytes() > 0 {
                size(topology.memory_bytes())
            } else {
                "unknown".into()
            },
        ),
    ];
    for kind in &topology.core_kinds {
        let speed = kind.max_mhz.map_or(String::new(), |mhz| format!(", up to {mhz} MHz"));
        rows.push((
            "Core kind",
            format!(
                "{}: {}, {}{speed}",
                kind.name,
                count(kind.cores, "core"),
                count(kind.pus, "PU")
            ),
        ));
    }
    if topology.granted_pus().count() < topology.pus.len() {
        rows.push((
            "Granted",
            format!("PU {} only, by this process's CPU mask", ranges(topology.granted_pus())),
        ));
    }
    if topology.cores < topology.hardware.cores {
        rows.push((
            "Hidden",
            format!(
                "a cgroup leaves {} of the host's {} cores",
                topology.cores, topology.hardware.cores
            ),
        ));
    }
    rows.into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| vec![name.into(), value])
}

fn topology(page: &mut Page, topology: &Topology, verbose: bool) {
    page.table(&["", ""], facts(topology));
    if topology.numa_nodes.len() > 1 || verbose {
        page.gap();
        let rows = topology.numa_nodes.iter().enumerate().map(|(index, node)| {
            let pus = || node.pus.iter().map(|&pu| &topology.pus[pu]);
            let packages = set(pus().filter_map(|pu| pu.package));
            vec![
                format!("NUMA {index}"),
                size(node.memory_bytes),
                packages,
                set(pus().map(|pu| pu.core)),
                set(node.pus.iter().copied()),
            ]
        });
        page.table(&["Node", ">Memory", "Package", "Cores", "PUs"], rows);
    }
}

fn set(numbers: impl Iterator<Item = usize>) -> String {
    Some(ranges(numbers.collect::<BTreeSet<_>>()))
        .filter(|text| !text.is_empty())
        .unwrap_or("none".into())
}

fn opencl(page: &mut Page, machine: &Machine, verbose: bool) {
    let rows = machine.drivers.iter().map(|driver| {
        let platforms = driver.platforms.iter().map(|platform| {
            let words = if verbose { usize::MAX } else { 4 };
            format!(
                "{} ({})",
                platform.name,
                platform.version.split_whitespace().take(words).collect::<Vec<_>>().join(" ")
            )
        });
        let name = if verbose {
            format!("{} from {}", driver.library, driver.source)
        } else {
            driver.short_name().into()
        };
        vec![
            name,
            super::json::word(driver.status).replace('-', " "),
            platforms.collect::<Vec<_>>().join(", "),
        ]
    });
    page.table(&["Driver", "Status", "Platform"], rows);
    if let Some(loader) = machine.loader(Api::OpenCl).filter(|_| verbose) {
        page.line(&format!("Loader: {loader}"));
    }
    if machine.cards.is_empty() {
        page.line("No device.");
    }
    for card in &machine.cards {
        let device = card.main_view();
        let (info, label) = (&device.info, format!("  Device {}", card.id));
        let blank = " ".repeat(label.len());
        page.gap();
        page.labelled(
            &label,
            Tone::Plain,
            &super::page::printable(&format!("{} ({})", info.name, kind(device))),
        );
        let version = info.version.split_whitespace().take(2).collect::<Vec<_>>().join(" ");
        let mut facts = vec![
            size(info.memory_bytes),
            version,
            format!("driver {}", info.driver_version),
            format!("aligned to {}", size(info.alignment_bytes)),
        ];
        facts.extend(info.pci_address.iter().map(|address| format!("PCI {address}")));
        facts.extend(
            card.numa_node
                .filter(|_| machine.topology.numa_nodes.len() > 1)
                .map(|node| format!("on NUMA {node}")),
        );
        if verbose {
            facts.extend([
                info.vendor.clone(),
                info.language_version.clone(),
                count(info.compute_units as usize, "compute unit"),
            ]);
            facts.extend(
                [
                    ("largest buffer", info.max_allocation_bytes),
                    ("local memory", info.local_memory_bytes),
                    ("budget", device.budget_bytes),
                ]
                .map(|(name, bytes)| format!("{name} {}", size(bytes))),
            );
            facts.extend(info.uuid.iter().map(|uuid| format!("UUID {uuid}")));
            facts.extend(info.extensions.iter().cloned());
        }
        page.labelled(&blank, Tone::Plain, &super::page::printable(&facts.join(", ")));
        if let Some(reason) = &device.exclusion {
            page.labelled(
                &format!("{:>1$}", "unused:", label.len()),
                Tone::Warn,
                &reason.to_string(),
            );
        }
    }
}

pub fn kind(device: &View) -> &'static str {
    match (device.info.kind, device.info.shares_host_memory) {
        (DeviceKind::Gpu, false) => "GPU",
        (DeviceKind::Gpu, true) => "GPU, shares the host's memory",
        (DeviceKind::Accelerator, false) => "accelerator",
        (DeviceKind::Accelerator, true) => "accelerator, shares the host's memory",
        (DeviceKind::Cpu, _) => "CPU, shares the host's cores and memory",
        (DeviceKind::Simulator, _) => "simulator",
        (DeviceKind::Custom, _) => "custom",
    }
}

/// CPU workers that follow each other within a NUMA node share a row.
fn workers(page: &mut Page, machine: &Machine, verbose: bool) {
    let node = |worker: &Worker| machine.topology.pus[worker.pu].numa_node;
    let follows = |a: &Worker, b: &Worker| {
        !verbose && a.device.is_none() && node(a) == node(b) && a.pu < b.pu
    };
    let rows = machine.workers.chunk_by(follows).map(|run| {
        let name = match run {
            [first, .., last] => format!("{}-{}", first.name, last.name.trim_start_matches("CPU ")),
            _ => run[0].name.clone(),
        };
        let pus: Vec<_> = run.iter().map(|worker| worker.pu).collect();
        let pus = match pus[..] {
            [a, b, _, _, .., z]
                if b - a > 1 && pus.windows(2).all(|pair| pair[1] - pair[0] == b - a) =>
            {
                format!("{a},{b},...,{z}")
            }
            _ => ranges(pus),
        };
        let device = run[0].device.map_or(String::new(), |index| machine.cards[index].name.clone());
        vec![
            name,
            node(&run[0]).to_string(),
            set(run.iter().map(|worker| worker.core)),
            pus,
            device,
        ]
    });
    let drives =
        if machine.workers.iter().any(|worker| worker.device.is_some()) { "Device" } else { "" };
    page.table(&["Worker", "NUMA", "Core", "PU", drives], rows);
}
