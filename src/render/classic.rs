//! The text of StarPU 1.4's `starpu_machine_display`.
//!
//! Scripts parse it, so even its stray tabs and blanks are kept.

use std::fmt::Write;

use clap::ValueEnum;
use starpu_machine::bus::{Link, Memory, Source};
use starpu_machine::inventory::{Machine, Node, Worker, WorkerKind};
use starpu_machine::sampling::{Calibration, Location, NumaLinks, preferred_nodes};
use starpu_machine::settings::Environment;
use starpu_machine::topology::Pu;
use starpu_machine::units::count;

use super::page::printable;

const GIB: f64 = (1u64 << 30) as f64;

/// StarPU lists these variables if they are set.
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

/// StarPU's types of worker. It lists them all, even those of which it has none.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
#[value(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum WorkerType {
    Cpu,
    Cuda,
    #[value(name = "OpenCL")]
    OpenCl,
    Fpga,
    MpiMs,
    TcpipMs,
    Hip,
}

impl WorkerType {
    fn of(worker: &Worker) -> Self {
        match worker.kind {
            WorkerKind::Cpu => Self::Cpu,
            WorkerKind::OpenCl => Self::OpenCl,
        }
    }

    /// Gives a text such as "CPU worker".
    fn noun(self) -> String {
        format!("{} worker", self.to_possible_value().expect("no type is hidden").get_name())
    }
}

/// What the flags of `starpu_machine_display` ask for.
pub struct Options {
    pub only_type: Option<WorkerType>,
    pub count_only: bool,
    /// Whether the topology and the bus follow the workers.
    pub with_topology: bool,
}

pub fn display(machine: &Machine, calibration: &Calibration, options: &Options) -> String {
    let real_host = printable(&calibration.location.real_host);
    let host = printable(&calibration.location.host);
    let mut text = format!("Real hostname: {real_host} (StarPU hostname: {host})\n");
    text += &variables();
    text += &workers(machine, options);
    if options.with_topology && !machine.workers.is_empty() {
        text += &topology(machine);
        text += &bus(machine, calibration);
        text += &affinity(machine, calibration);
    }
    text
}

/// The paths of StarPU's files, as `--info` prints them.
pub fn paths(location: &Location) -> String {
    let line =
        |name| format!("{name:>9}: <{}>\n", printable(&location.file(name).to_string_lossy()));
    ["bandwidth", "affinity", "latency"].map(line).concat()
}

fn variables() -> String {
    let assignments = Environment::of_process().assignments(&SHOWN_VARIABLES);
    if assignments.is_empty() {
        return String::new();
    }
    let mut text = String::from("Environment variables\n");
    for assignment in assignments {
        _ = writeln!(text, "\t{}", printable(&assignment));
    }
    text + "\n"
}

pub fn workers(machine: &Machine, options: &Options) -> String {
    if let Some(worker_type) = options.only_type {
        return workers_of_type(machine, worker_type, options);
    }
    let mut text = String::from("StarPU has found :\n");
    for &worker_type in WorkerType::value_variants() {
        text += &workers_of_type(machine, worker_type, options);
    }
    text
}

fn workers_of_type(machine: &Machine, worker_type: WorkerType, options: &Options) -> String {
    let workers: Vec<_> =
        machine.workers.iter().filter(|worker| WorkerType::of(worker) == worker_type).collect();
    if workers.is_empty() {
        return format!("No {}\n", worker_type.noun());
    }
    let counted = count(workers.len(), &worker_type.noun());
    if options.count_only {
        return format!("{counted}\n");
    }
    let mut text = format!("{counted}:\n");
    for worker in workers {
        _ = writeln!(text, "\t{}", worker_name(worker, machine));
    }
    text
}

fn worker_name(worker: &Worker, machine: &Machine) -> String {
    let Some(device) = machine.driven_by(worker) else { return worker.name.clone() };
    let budget_gib = device.view.budget_bytes as f64 / GIB;
    format!("{} ({} {budget_gib:.1} GiB)", worker.name, printable(&device.view.info.name))
}

/// Writes a line for each PU. Its NUMA node, package and core are named only where they begin.
fn topology(machine: &Machine) -> String {
    let mut text = String::from("\ntopology ... (hwloc logical indexes)\n");
    let mut previous: Option<&Pu> = None;
    for (index, pu) in machine.topology.pus.iter().enumerate() {
        let if_new = |label: fn(&Pu) -> String| match previous {
            Some(previous) if label(previous) == label(pu) => String::new(),
            _ => label(pu),
        };
        let numa_node = if_new(|pu| format!("numa {:2}", pu.numa_node));
        let package = if_new(|pu| format!("pack {:2}", pu.package.unwrap_or(0)));
        let core = if_new(|pu| format!("core {}", pu.core));
        _ = write!(text, "{numa_node}\t{package}\t{core:10} PU {index:<5} ");
        for worker in machine.workers.iter().filter(|worker| worker.pu == index) {
            _ = write!(text, "{:10} ", worker_name(worker, machine));
        }
        text.push('\n');
        previous = Some(pu);
    }
    text
}

/// Writes the matrices of bandwidth and latency between the memory nodes that StarPU would use.
fn bus(machine: &Machine, calibration: &Calibration) -> String {
    let numa_count =
        if calibration.shows_every_numa_node { machine.topology.numa_nodes.len() } else { 1 };
    let devices = machine.workers.iter().filter_map(|worker| machine.driven_by(worker));
    let nodes: Vec<_> =
        (0..numa_count).map(Node::Numa).chain(devices.map(|device| device.node)).collect();

    let titles: String = nodes.iter().map(|node| format!("{node}\t")).collect();
    let bandwidth = matrix(&nodes, &calibration.links, |link| link.bandwidth_mb_s);
    let latency = matrix(&nodes, &calibration.links, |link| link.latency_us);
    format!("\nbandwidth (MB/s) and latency (us)...\nfrom/to\t{titles}\n{bandwidth}\n{latency}")
}

fn matrix(nodes: &[Node], links: &[Link], figure: fn(&Link) -> f64) -> String {
    let is_as_in_starpu =
        |link: &Link| link.memory == Memory::Pageable || link.source == Source::Starpu;
    let mut text = String::new();
    for &from in nodes {
        _ = write!(text, "{from}\t");
        for &to in nodes {
            let link = links
                .iter()
                .find(|link| link.from == from && link.to == to && is_as_in_starpu(link));
            match link {
                Some(link) => _ = write!(text, "{:.0}\t", figure(link)),
                None if from == to => text += "0\t",
                None => text += "nan\t",
            }
        }
        text.push('\n');
    }
    text
}

/// Lists each device's NUMA nodes from the best. StarPU adds the rates only in a run that measured.
fn affinity(machine: &Machine, calibration: &Calibration) -> String {
    let devices = machine.device_nodes();
    if devices.is_empty() {
        return String::new();
    }
    let mut text = String::from(
        "\nGPU\tNUMA in preference order (logical index), host-to-device, device-to-host\n",
    );
    for device in devices {
        _ = write!(text, "{}{}\t", device.view.api, device.node.ordinal());
        for NumaLinks { numa_node, up, down } in preferred_nodes(&device, &calibration.links) {
            _ = write!(text, "{numa_node:2}");
            if calibration.measured {
                _ = write!(text, " {:.0} {:.0}", up.bandwidth_mb_s, down.bandwidth_mb_s);
            }
            text.push('\t');
        }
        text.push('\n');
    }
    text
}
