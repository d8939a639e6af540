//! The text of StarPU 1.4's `starpu_machine_display`, for scripts that parse it.

use std::fmt::Write;

use clap::ValueEnum;
use starpu_machine::bus::{Link, Memory, Source};
use starpu_machine::inventory::{Machine, Node};
use starpu_machine::inventory::{Worker, WorkerKind};
use starpu_machine::sampling::{Calibration, Location};
use starpu_machine::settings::Environment;

use super::page::printable;

/// StarPU's kinds of worker.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
#[value(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Kind {
    Cpu,
    Cuda,
    #[value(name = "OpenCL")]
    OpenCl,
    Fpga,
    MpiMs,
    TcpipMs,
    Hip,
}

pub struct Parts {
    pub kind: Option<Kind>,
    pub count_only: bool,
    pub topology: bool,
}

const SHOWN_VARIABLES: [&str; 14] = [
    "STARPU_NCPU",
    "STARPU_NCPUS",
    "STARPU_NCUDA",
    "STARPU_NOPENCL",
    "STARPU_WORKERS_CPUID",
    "STARPU_WORKERS_COREID",
    "STARPU_NTHREADS_PER_CORE",
    "STARPU_RESERVE_NCPU",
    "STARPU_MAIN_THREAD_BIND",
    "STARPU_WORKERS_OPENCLID",
    "STARPU_WORKERS_NOBIND",
    "STARPU_WORKERS_GETBIND",
    "STARPU_HOSTNAME",
    "STARPU_MPI_HOSTNAMES",
];

pub fn paths(location: &Location) -> String {
    ["bandwidth", "affinity", "latency"]
        .map(|name| format!("{name:>9}: <{}>\n", printable(&location.file(name).to_string_lossy())))
        .concat()
}

fn name(worker: &Worker, machine: &Machine) -> String {
    let Some(device) = machine.driven_by(worker).map(|device| device.view) else {
        return worker.name.clone();
    };
    format!(
        "{} ({} {:.1} GiB)",
        worker.name,
        printable(&device.info.name),
        device.budget_bytes as f64 / f64::from(1 << 30)
    )
}

pub fn workers(machine: &Machine, parts: &Parts) -> String {
    let mut text = String::from(if parts.kind.is_none() { "StarPU has found :\n" } else { "" });
    for &kind in
        Kind::value_variants().iter().filter(|&&kind| parts.kind.is_none_or(|only| only == kind))
    {
        let ours = |worker: &&Worker| {
            matches!(
                (kind, worker.kind),
                (Kind::Cpu, WorkerKind::Cpu) | (Kind::OpenCl, WorkerKind::OpenCl)
            )
        };
        let workers: Vec<_> = machine.workers.iter().filter(ours).collect();
        let noun =
            format!("{} worker", kind.to_possible_value().expect("no kind is hidden").get_name());
        text += &match (workers.len(), parts.count_only) {
            (0, _) => format!("No {noun}\n"),
            (number, true) => format!("{}\n", starpu_machine::units::count(number, &noun)),
            (number, false) => workers.iter().fold(
                format!("{}:\n", starpu_machine::units::count(number, &noun)),
                |text, worker| text + &format!("\t{}\n", name(worker, machine)),
            ),
        };
    }
    text
}

pub fn display(machine: &Machine, calibration: &Calibration, parts: &Parts) -> String {
    let location = &calibration.location;
    let mut text = format!(
        "Real hostname: {} (StarPU hostname: {})\n",
        printable(&location.real_host),
        printable(&location.host)
    );
    let variables = Environment::of_process().assignments(&SHOWN_VARIABLES);
    if !variables.is_empty() {
        _ = writeln!(
            text,
            "Environment variables\n{}",
            variables
                .iter()
                .map(|variable| format!("\t{}\n", printable(variable)))
                .collect::<String>()
        );
    }
    text += &workers(machine, parts);
    if parts.topology && !machine.workers.is_empty() {
        text += &topology(machine);
        text += &bus(machine, calibration);
    }
    text
}

fn topology(machine: &Machine) -> String {
    let mut text = String::from("\ntopology ... (hwloc logical indexes)\n");
    let pus = &machine.topology.pus;
    for (index, pu) in pus.iter().enumerate() {
        let before = index.checked_sub(1).map(|index| &pus[index]);
        let field = |is_new: bool, text: String| if is_new { text } else { String::new() };
        let numa = field(
            before.is_none_or(|before| before.numa_node != pu.numa_node),
            format!("numa {:2}", pu.numa_node),
        );
        let pack = field(
            before.is_none_or(|before| before.package != pu.package),
            format!("pack {:2}", pu.package.unwrap_or(0)),
        );
        let core =
            field(before.is_none_or(|before| before.core != pu.core), format!("core {}", pu.core));
        _ = write!(text, "{numa}\t{pack}\t{core:10} PU {index:<5} ");
        machine
            .workers
            .iter()
            .filter(|worker| worker.pu == index)
            .for_each(|worker| _ = write!(text, "{:10} ", name(worker, machine)));
        text.push('\n');
    }
    text
}

fn bus(machine: &Machine, calibration: &Calibration) -> String {
    let figure = |from, to, pick: fn(&Link) -> f64| {
        let usable = |link: &&Link| {
            (link.from, link.to) == (from, to)
                && (link.memory == Memory::Pageable || link.source == Source::Starpu)
        };
        calibration
            .links
            .iter()
            .find(usable)
            .map_or(if from == to { "0".into() } else { "nan".into() }, |link| {
                format!("{:.0}", pick(link))
            })
    };
    let shown_numa =
        if calibration.shows_every_numa_node { machine.topology.numa_nodes.len() } else { 1 };
    let devices = machine
        .workers
        .iter()
        .filter_map(|worker| machine.driven_by(worker))
        .map(|device| device.node);
    let nodes: Vec<_> = (0..shown_numa).map(Node::Numa).chain(devices).collect();
    let matrix = |pick| -> String {
        let row = |&from: &Node| {
            format!(
                "{from}\t{}\n",
                nodes.iter().map(|&to| figure(from, to, pick) + "\t").collect::<String>()
            )
        };
        nodes.iter().map(row).collect()
    };
    let titles: String = nodes.iter().map(|node| format!("{node}\t")).collect();
    let mut text = format!(
        "\nbandwidth (MB/s) and latency (us)...\nfrom/to\t{titles}\n{}\n{}",
        matrix(|link| link.bandwidth_mb_s),
        matrix(|link| link.latency_us)
    );
    if !machine.device_nodes().is_empty() {
        text += "\nGPU\tNUMA in preference order (logical index), host-to-device, device-to-host\n";
    }
    for device in machine.device_nodes() {
        _ = write!(text, "OpenCL{}\t", device.node.ordinal());
        for starpu_machine::sampling::NumaLinks { numa_node: numa, up, down } in
            starpu_machine::sampling::preferred_nodes(&device, &calibration.links)
        {
            let rates = if calibration.measured {
                format!(" {:.0} {:.0}", up.bandwidth_mb_s, down.bandwidth_mb_s)
            } else {
                String::new()
            };
            _ = write!(text, "{numa:2}{rates}\t");
        }
        text.push('\n');
    }
    text
}
