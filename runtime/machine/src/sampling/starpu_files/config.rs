//! The `.config` file, which counts the cores and the memory nodes that a set was made for.

use std::collections::BTreeMap;

use super::error::FileProblem;
use super::lines::data_lines;
use crate::api::Api;
use crate::inventory::Node;
use crate::settings::{Build, StarpuVersion};

/// The kinds of node that StarPU counts after those of [`Api::ALL`]. Its development branch needs
/// nearly all of these lines, and older versions ignore those that they do not know.
const OTHER_KINDS: [&str; 6] = ["FPGA", "Disk", "MPI_MS", "TCPIP_MS", "HIP", "SYCL"];
/// StarPU 1.3 writes this many counts. Earlier versions write fewer, and later ones more.
pub(super) const LENGTH_IN_1_3: usize = 6;
/// A file that counts more memory nodes than this is taken to be damaged.
const MAX_NODES: usize = 1024;
const HEADING: &str = "# Current configuration";
/// In a derived set, the heading goes on with this and the build. StarPU skips comments.
const BUILD_MARK: &str = ", for the StarPU build ";

/// What a `.config` file says.
#[derive(Clone, Debug, PartialEq)]
pub struct Counts {
    pub cores: usize,
    pub numa_nodes: usize,
    devices: BTreeMap<Api, usize>,
    /// The devices of all the kinds that have no [`Api`].
    other_devices: usize,
    /// How many counts the file has, which tells the version of StarPU that wrote it.
    pub(super) length: usize,
    /// The build that the set was derived for, unless that was the default one.
    pub written_for: Option<Build>,
}

impl Counts {
    pub(super) fn parse(text: &str) -> Result<Self, FileProblem> {
        let numbers: Vec<usize> = data_lines(text).map(parse_count).collect::<Result<_, _>>()?;
        let mut remaining = numbers.iter().copied();
        let mut next = || remaining.next().ok_or(FileProblem::CutShort);

        let cores = next()?;
        let numa_nodes = if numbers.len() >= LENGTH_IN_1_3 {
            next()?
        } else if text.contains("NUMA") {
            return Err(FileProblem::CutShort);
        } else {
            // Before 1.3, StarPU did not count NUMA nodes.
            1
        };
        let mut devices = BTreeMap::new();
        for api in Api::ALL {
            devices.insert(api, next()?);
        }
        if cores == 0 || numa_nodes == 0 || numa_nodes + devices.values().sum::<usize>() > MAX_NODES
        {
            return Err(FileProblem::ImpossibleCounts);
        }
        let other_devices = remaining.sum();
        let noted = text.lines().find_map(|line| line.split_once(BUILD_MARK));
        let written_for = noted.and_then(|(_, list)| Build::parse(list.trim()).ok());
        Ok(Self { cores, numa_nodes, devices, other_devices, length: numbers.len(), written_for })
    }

    /// How many devices of this API the set has.
    pub fn devices(&self, api: Api) -> usize {
        self.devices[&api]
    }

    /// The memory nodes, in the order of the matrices' rows.
    pub fn nodes(&self) -> Vec<Node> {
        let mut nodes: Vec<_> = (0..self.numa_nodes).map(Node::Numa).collect();
        for api in Api::ALL {
            nodes.extend((0..self.devices(api)).map(|ordinal| Node::Device(api, ordinal)));
        }
        nodes
    }

    /// Whether the set has devices that no back end can measure.
    pub(crate) fn has_other_devices(&self) -> bool {
        self.other_devices > 0
    }

    /// Whether StarPU 1.3 wrote it, or it says that it is for that version.
    pub(super) fn is_for_1_3(&self) -> bool {
        let noted = self.written_for.as_ref().and_then(|build| build.version);
        self.length == LENGTH_IN_1_3 || noted == Some(StarpuVersion::V1_3)
    }
}

fn parse_count(line: &str) -> Result<usize, FileProblem> {
    match line.parse::<u32>() {
        // StarPU's development branch writes an unsigned -1 for a kind that is switched off.
        Ok(u32::MAX) => Ok(0),
        Ok(count) => Ok(count as usize),
        Err(_) => Err(FileProblem::NotACount(line.into())),
    }
}

/// The file for a host with these cores and memory nodes.
pub(super) fn text(cores: usize, nodes: &[Node], build: Option<&Build>) -> String {
    let count_of = |api| nodes.iter().filter(|node| node.api() == api).count();
    let line = |count, kind| format!("{count} # Number of {kind} nodes\n");

    let noted = build.map(|build| format!("{BUILD_MARK}{build}")).unwrap_or_default();
    let mut text = format!("{HEADING}{noted}\n{cores} # Number of CPUs\n");
    text += &line(count_of(None), "NUMA");
    for api in Api::ALL {
        text += &line(count_of(Some(api)), api.name());
    }
    for kind in OTHER_KINDS {
        text += &line(0, kind);
    }
    text
}
