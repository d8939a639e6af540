//! Reads a host's set, whether it was derived from a record or any version of StarPU wrote it.

use std::io::ErrorKind;
use std::ops::Range;
use std::time::SystemTime;

use super::affinity::{self, Preferences};
use super::config::Counts;
use super::error::{FileProblem, Flaw, SetDamage, SetError};
use super::matrix::{self, Matrix};
use crate::bus::Link;
use crate::files;
use crate::inventory::Node;
use crate::sampling::store::extension::{AFFINITY, BANDWIDTH, CONFIG, LATENCY, STARPU_SET};
use crate::sampling::store::{Location, read_under_lock};

const POSSIBLE_BANDWIDTH_MB_S: Range<f64> = 1e-6..1e8;
const POSSIBLE_LATENCY_US: Range<f64> = 1e-3..1e9;

/// What one host's six files say.
#[derive(Clone, Debug)]
pub struct StarpuSet {
    pub counts: Counts,
    pub links: Vec<Link>,
    pub(in crate::sampling) preferences: Preferences,
    /// If this is false, StarPU measured the figures itself.
    pub is_derived_from_record: bool,
    /// The date of its files, in seconds since 1970.
    pub written_at: u64,
    pub(super) flaw: Option<Flaw>,
}

impl StarpuSet {
    /// Reads the set without judging it against any machine, as [`super::check_set`] does.
    pub fn load(location: &Location) -> Result<Self, SetError> {
        let counts = load_counts(location)?;
        let nodes = counts.nodes();
        let bandwidth = load_matrix(location, BANDWIDTH, nodes.len())?;
        let latency = load_matrix(location, LATENCY, nodes.len())?;
        let affinity = read_under_lock(&location.file(AFFINITY)).unwrap_or_default();
        let affinity = String::from_utf8_lossy(&affinity);
        let node_limit = counts.written_for.as_ref().and_then(|build| build.max_memory_nodes);
        let with_figures = &nodes[..nodes.len().min(node_limit.unwrap_or(usize::MAX))];
        Ok(Self {
            counts,
            links: links(with_figures, &bandwidth, &latency)?,
            preferences: affinity::parse(&affinity, &nodes),
            is_derived_from_record: bandwidth.is_derived_from_record
                && latency.is_derived_from_record,
            written_at: modified_at(location, BANDWIDTH).unwrap_or(0),
            flaw: find_flaw(location, &nodes, &bandwidth, &latency, &affinity),
        })
    }
}

/// Reads only the config. A host without one has no set, whatever other files it has.
pub fn load_counts(location: &Location) -> Result<Counts, SetError> {
    let counts = match read_under_lock(&location.file(CONFIG)) {
        Ok(bytes) => Counts::parse(&files::decode(&bytes)),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Err(SetError::Missing);
        }
        Err(error) => Err(FileProblem::Unreadable(error)),
    };
    Ok(counts.map_err(|problem| problem.in_file(CONFIG))?)
}

/// Whether the set has a whole matrix of bandwidths that was not derived from a record.
pub(super) fn is_written_by_starpu(location: &Location) -> bool {
    let bytes = read_under_lock(&location.file(BANDWIDTH)).unwrap_or_default();
    bytes.ends_with(b"\n") && !matrix::is_derived(&files::decode(&bytes))
}

fn load_matrix(
    location: &Location,
    extension: &'static str,
    node_count: usize,
) -> Result<Matrix, SetDamage> {
    let matrix = match read_under_lock(&location.file(extension)) {
        Ok(bytes) => Matrix::parse(&bytes, node_count),
        Err(error) if error.kind() == ErrorKind::NotFound => Err(FileProblem::Missing),
        Err(error) => Err(FileProblem::Unreadable(error)),
    };
    matrix.map_err(|problem| problem.in_file(extension))
}

/// A link from each of the nodes to each other one.
fn links(nodes: &[Node], bandwidth: &Matrix, latency: &Matrix) -> Result<Vec<Link>, SetDamage> {
    let mut links = Vec::new();
    for (row, &from) in nodes.iter().enumerate() {
        for (column, &to) in nodes.iter().enumerate() {
            if from == to {
                continue;
            }
            let impossible = |figure| FileProblem::ImpossibleFigure { figure, from, to };
            let bandwidth_mb_s = bandwidth.rows[row][column];
            if !POSSIBLE_BANDWIDTH_MB_S.contains(&bandwidth_mb_s) {
                return Err(impossible(bandwidth_mb_s).in_file(BANDWIDTH));
            }
            let latency_us = latency.rows[row][column];
            // One byte within the host can take less than StarPU's clock shows.
            let is_below_the_clock =
                from.is_host() && to.is_host() && (0.0..1.0).contains(&latency_us);
            if !POSSIBLE_LATENCY_US.contains(&latency_us) && !is_below_the_clock {
                return Err(impossible(latency_us).in_file(LATENCY));
            }
            let memory = Link::starpu_memory(from, to);
            links.push(Link::from_starpu(from, to, memory, bandwidth_mb_s, latency_us));
        }
    }
    Ok(links)
}

/// When a file was last written, in seconds since 1970.
fn modified_at(location: &Location, extension: &str) -> Option<u64> {
    let modified = location.file(extension).metadata().ok()?.modified().ok()?;
    Some(modified.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_secs())
}

fn find_flaw(
    location: &Location,
    nodes: &[Node],
    bandwidth: &Matrix,
    latency: &Matrix,
    affinity: &str,
) -> Option<Flaw> {
    for (matrix, extension) in [(latency, LATENCY), (bandwidth, BANDWIDTH)] {
        if !matrix.starpu_would_load {
            return Some(Flaw::MalformedMatrix { extension });
        }
    }
    for extension in STARPU_SET {
        if !location.file(extension).is_file() {
            return Some(Flaw::MissingFile { extension });
        }
    }
    if !affinity::is_well_formed(affinity, nodes) {
        return Some(Flaw::MalformedAffinity);
    }
    None
}
