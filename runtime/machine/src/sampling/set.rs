//! Reads the plain files that any version of StarPU writes.

use std::io::ErrorKind;
use std::time::SystemTime;

use super::{Location, lock};
use crate::api::Api;
use crate::bus::{Link, Memory};
use crate::files;
use crate::inventory::Node;

/// StarPU's six files. The config comes last: StarPU trusts the others once it is there.
pub(super) const EXTENSIONS: [&str; 6] =
    ["affinity", "latency", "bandwidth", "platform.xml", "platform.v4.xml", "config"];
/// A comment in the matrices that tells our files from StarPU's own.
pub(super) const MARK: &str = "# Pageable figures, derived from the .toml record beside this file";
const NODE_LIMIT: usize = 1024;

/// One host's files.
#[derive(Clone, Debug)]
pub struct Set {
    pub counts: Counts,
    pub links: Vec<Link>,
    /// Whether it was derived from a record.
    pub ours: bool,
    /// Seconds since 1970.
    pub written_at: u64,
    /// Why StarPU would not load it as it is, although the figures can be read.
    pub flaw: Option<String>,
}

/// What `.config` says.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Counts {
    pub cores: usize,
    pub numa_nodes: usize,
    pub cuda: usize,
    pub opencl: usize,
    /// Devices of any other kind.
    pub other: usize,
    /// How many numbers the file has: 6 in StarPU 1.3, more later, fewer before.
    pub length: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum SetError {
    #[error("there are no such files")]
    Missing,
    #[error("its .{extension} file {problem}")]
    Damaged { extension: &'static str, problem: String },
}

fn read(location: &Location, extension: &'static str) -> Result<Vec<u8>, SetError> {
    lock::read_shared(&location.file(extension)).map_err(|error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory if extension == "config" => {
            SetError::Missing
        }
        ErrorKind::NotFound => SetError::Damaged { extension, problem: "is missing".into() },
        _ => SetError::Damaged { extension, problem: format!("cannot be read: {error}") },
    })
}

fn data_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines()
        .filter_map(|line| line.split('#').next())
        .map(str::trim)
        .filter(|line| !line.is_empty())
}

impl Counts {
    pub fn load(location: &Location) -> Result<Self, SetError> {
        let parsed = Self::parse(&files::decode(&read(location, "config")?));
        parsed.map_err(|problem| SetError::Damaged { extension: "config", problem })
    }

    fn parse(text: &str) -> Result<Self, String> {
        let number = |line: &str| {
            line.parse::<u32>().map_err(|_| format!("has {line:.40?} where a count belongs"))
        };
        // StarPU's development branch writes -1 for a kind of device that is switched off.
        let count =
            |line| number(line).map(|count| if count == u32::MAX { 0 } else { count as usize });
        let numbers: Vec<usize> = data_lines(text).map(count).collect::<Result<_, _>>()?;
        let (cores, numa_nodes, cuda, opencl, rest) = match numbers[..] {
            [cores, numa, cuda, opencl, ref rest @ ..] if rest.len() >= 2 => {
                (cores, numa, cuda, opencl, rest)
            }
            [cores, cuda, opencl, ref rest @ ..] if !text.contains("NUMA") => {
                (cores, 1, cuda, opencl, rest)
            }
            _ => return Err("is empty or cut short".into()),
        };
        if cores == 0 || numa_nodes == 0 || numa_nodes + cuda + opencl > NODE_LIMIT {
            return Err("has impossible counts".into());
        }
        Ok(Self {
            cores,
            numa_nodes,
            cuda,
            opencl,
            other: rest.iter().sum(),
            length: numbers.len(),
        })
    }

    /// In the order of the matrices.
    pub fn nodes(&self) -> Vec<Node> {
        let numa = (0..self.numa_nodes).map(Node::Numa);
        numa.chain((0..self.cuda).map(|ordinal| Node::Device(Api::Cuda, ordinal)))
            .chain((0..self.opencl).map(|ordinal| Node::Device(Api::OpenCl, ordinal)))
            .collect()
    }
}

/// The first `size` values of the first `size` rows.
fn parse_matrix(text: &str, size: usize) -> Result<Vec<Vec<f64>>, String> {
    let value =
        |word: &str| word.parse().map_err(|_| format!("has {word:.40?} where a figure belongs"));
    let row =
        |line: &str| line.split_whitespace().take(size).map(value).collect::<Result<Vec<f64>, _>>();
    let rows: Vec<_> = data_lines(text).take(size).map(row).collect::<Result<_, _>>()?;
    if rows.len() < size || rows.iter().any(|row| row.len() < size) {
        return Err("is empty or cut short".into());
    }
    Ok(rows)
}

impl Set {
    pub fn load(location: &Location) -> Result<Self, SetError> {
        let counts = Counts::load(location)?;
        let nodes = counts.nodes();
        let (mut flaw, mut ours) = (None, true);
        let mut matrix = |extension| {
            let bytes = read(location, extension)?;
            let text = files::decode(&bytes);
            ours &= text.contains(MARK);
            // StarPU drops a matrix's last row and column, and is strict about line ends.
            if text.as_bytes() != bytes
                || !text.ends_with('\n')
                || text.ends_with("\n\n")
                || parse_matrix(&text, nodes.len() + 1).is_err()
            {
                flaw = Some(format!(
                    "its .{extension} file is cut short, or has line ends that StarPU rejects"
                ));
            }
            parse_matrix(&text, nodes.len())
                .map_err(|problem| SetError::Damaged { extension, problem })
        };
        let (bandwidth, latency) = (matrix("bandwidth")?, matrix("latency")?);

        let mut links = Vec::new();
        for (row, &from) in nodes.iter().enumerate() {
            for (column, &to) in nodes.iter().enumerate().filter(|&(column, _)| column != row) {
                let (rate, delay) = (bandwidth[row][column], latency[row][column]);
                let impossible = |extension, value| SetError::Damaged {
                    extension,
                    problem: format!("has the impossible figure {value} from {from} to {to}"),
                };
                if !(1e-6..1e12).contains(&rate) {
                    return Err(impossible("bandwidth", rate));
                } else if !(0.0..1e12).contains(&delay) {
                    return Err(impossible("latency", delay));
                }
                // StarPU pins its buffers for CUDA only.
                let cuda = |node| matches!(node, Node::Device(Api::Cuda, _));
                let opencl = |node| matches!(node, Node::Device(Api::OpenCl, _));
                let pinned = (cuda(from) || cuda(to)) && !opencl(from) && !opencl(to);
                links.push(Link::from_starpu(
                    from,
                    to,
                    if pinned { Memory::Pinned } else { Memory::Pageable },
                    rate,
                    delay,
                ));
            }
        }
        let written = location.file("bandwidth").metadata().and_then(|file| file.modified()).ok();
        let written_at = written
            .and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok())
            .map_or(0, |since| since.as_secs());
        Ok(Self {
            counts,
            links,
            ours,
            written_at,
            flaw: flaw.or_else(|| flaw_in_the_rest(location, counts)),
        })
    }
}

fn flaw_in_the_rest(location: &Location, counts: Counts) -> Option<String> {
    if let Some(absent) = EXTENSIONS.iter().find(|extension| !location.file(extension).is_file()) {
        return Some(format!("its .{absent} file is missing"));
    }
    let affinity = read(location, "affinity").unwrap_or_default();
    let affinity = String::from_utf8_lossy(&affinity);
    let devices = data_lines(&affinity)
        .map(|line| line.split_whitespace().next().and_then(|index| index.parse().ok()));
    let sound = affinity.starts_with("# GPU\tNUMA0\t")
        && affinity.ends_with("\t\n")
        && devices
            .take(counts.cuda + counts.opencl)
            .eq((0..counts.cuda).chain(0..counts.opencl).map(Some));
    (!sound).then(|| "its .affinity file is damaged, or from StarPU 1.2 or older".into())
}
