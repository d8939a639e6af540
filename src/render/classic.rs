//! The text of StarPU 1.4's `starpu_machine_display`.
//!
//! Scripts parse it, so even its stray tabs and blanks are kept.

use std::fmt::Write;

use clap::ValueEnum;
use starpu_machine::api::Api;
use starpu_machine::bus::Link;
use starpu_machine::inventory::{Machine, Node, Worker, WorkerKind};
use starpu_machine::sampling::{Calibration, Location, NumaLinks, preferred_nodes};
use starpu_machine::settings::Environment;
use starpu_machine::topology::Pu;
use starpu_machine::units::count;

use super::page::printable;

const GIB: f64 = (1u64 << 30) as f64;
const MAX_CUDA_NAME_BYTES: usize = 63;

/// StarPU lists these variables if they are set.
const SHOWN_VARIABLES: [&str; 26] = [
    "STARPU_NCPU",
    "STARPU_NCPUS",
    "STARPU_NCUDA",
    "STARPU_NHIP",
    "STARPU_NOPENCL",
    "STARPU_NMAX_FPGA",
    "STARPU_NMPI_MS",
    "STARPU_NTCPIP_MS",
    "STARPU_WORKERS_CPUID",
    "STARPU_WORKERS_COREID",
    "STARPU_NTHREADS_PER_CORE",
    "STARPU_RESERVE_NCPU",
    "STARPU_MAIN_THREAD_BIND",
    "STARPU_MAIN_THREAD_CPUID",
    "STARPU_MAIN_THREAD_COREID",
    "STARPU_WORKERS_CUDAID",
    "STARPU_CUDA_THREAD_PER_WORKER",
    "STARPU_CUDA_THREAD_PER_DEV",
    "STARPU_WORKERS_OPENCLID",
    "STARPU_WORKERS_MAX_FPGAID",
    "STARPU_MPI_MS_MULTIPLE_THREAD",
    "STARPU_NMPIMSTHREADS",
    "STARPU_TCPIP_MS_MULTIPLE_THREAD",
    "STARPU_NTCPIPMSTHREADS",
    "STARPU_MPI_HOSTNAMES",
    "STARPU_HOSTNAME",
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
            WorkerKind::Cuda => Self::Cuda,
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
        // When it counts, StarPU also names a gap in its numbering of the types.
        if options.count_only && worker_type == WorkerType::OpenCl {
            text += "No unknown worker\n";
        }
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
    let (node, info) = (device.node, &device.view.info);
    let name = printable(&info.name);
    let Some(rank) = worker.rank else { return format!("{node} ({name} {budget_gib:.1} GiB)") };
    let address = info.pci_address.as_ref().map(ToString::to_string).unwrap_or_default();
    let name = &name[..name.floor_char_boundary(MAX_CUDA_NAME_BYTES)];
    format!("{node}.{rank} ({name} {budget_gib:.1} GiB {})", address.trim_start_matches("0000:"))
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
        let package =
            if_new(|pu| pu.package.map_or("no pack".into(), |package| format!("pack {package:2}")));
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
    let mut nodes = numa_nodes_in_use(machine, calibration);
    nodes.extend(machine.workers.iter().filter_map(|worker| Some(machine.driven_by(worker)?.node)));
    nodes.dedup();

    let titles: String = nodes.iter().map(|node| format!("{node}\t")).collect();
    let bandwidth = matrix(&nodes, &calibration.links, |link| link.bandwidth_mb_s);
    let latency = matrix(&nodes, &calibration.links, |link| link.latency_us);
    format!("\nbandwidth (MB/s) and latency (us)...\nfrom/to\t{titles}\n{bandwidth}\n{latency}")
}

/// With `STARPU_USE_NUMA`, these are the nodes of the CPU workers, in their order.
fn numa_nodes_in_use(machine: &Machine, calibration: &Calibration) -> Vec<Node> {
    if !calibration.shows_every_numa_node {
        return vec![Node::Numa(0)];
    }
    let mut nodes = Vec::new();
    for worker in machine.workers.iter().filter(|worker| worker.device.is_none()) {
        let node = Node::Numa(machine.topology.pus[worker.pu].numa_node);
        if !nodes.contains(&node) {
            nodes.push(node);
        }
    }
    if nodes.is_empty() {
        nodes.extend((0..counted_numa_nodes(machine, calibration)).map(Node::Numa));
    }
    nodes
}

fn counted_numa_nodes(machine: &Machine, calibration: &Calibration) -> usize {
    let most = calibration.layout.as_ref().and_then(|layout| layout.target.build.max_numa_nodes);
    machine.topology.numa_nodes.len().min(most.unwrap_or(usize::MAX))
}

fn matrix(nodes: &[Node], links: &[Link], figure: fn(&Link) -> f64) -> String {
    let mut text = String::new();
    for &from in nodes {
        _ = write!(text, "{from}\t");
        for &to in nodes {
            match Link::find(links, from, to, Link::starpu_memory(from, to)) {
                Some(link) => _ = write!(text, "{:.0}\t", figure(link)),
                None if from == to => text += "0\t",
                None => text += "nan\t",
            }
        }
        text.push('\n');
    }
    text
}

/// Lists each device's NUMA nodes from the best. In a run that measured, StarPU lists them in their
/// own order instead, with the rates.
fn affinity(machine: &Machine, calibration: &Calibration) -> String {
    let mut devices = machine.device_nodes();
    devices.retain(|device| machine.starpu_knows(device));
    if devices.is_empty() {
        return String::new();
    }
    let mut text = String::from(
        "\nGPU\tNUMA in preference order (logical index), host-to-device, device-to-host\n",
    );
    for device in devices {
        let separator = if device.view.api == Api::Cuda { "_" } else { "" };
        _ = write!(text, "{}{separator}{}\t", device.view.api, device.node.ordinal());
        let mut numa_nodes = calibration.preferences.get(&device.node).cloned().unwrap_or_default();
        numa_nodes.retain(|&node| node < counted_numa_nodes(machine, calibration));
        if calibration.measured {
            numa_nodes.sort_unstable();
        }
        let measured = preferred_nodes(&device, &calibration.links);
        for numa_node in numa_nodes {
            _ = write!(text, "{numa_node:2}");
            let links = measured.iter().find(|links| links.numa_node == numa_node);
            if let Some(NumaLinks { up, down, .. }) = links.filter(|_| calibration.measured) {
                _ = write!(text, " {:.0} {:.0}", up.bandwidth_mb_s, down.bandwidth_mb_s);
            }
            text.push('\t');
        }
        text.push('\n');
    }
    text
}
