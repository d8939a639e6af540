//! The matrix of how cards are connected, in the words of `nvidia-smi topo`.

use std::collections::BTreeMap;

use starpu_machine::topology::map::{Kind, Path, PciPath};
use starpu_machine::units::{count, ranges, rate};

use super::table::Row;
use crate::placement::{Entry, Placement, kind_name};

/// With more GPUs than this, a terminal has room for only three letters in a cell.
const MAX_GPUS_WITH_FULL_WORDS: usize = 14;

pub struct Paths {
    pub columns: Vec<String>,
    pub rows: Vec<Row>,
    /// Each word that occurs, with its meaning and what was measured over such paths.
    pub legend: Vec<Row>,
}

/// It has a column for each GPU, and a row for each GPU and each network card.
pub fn paths(placement: &Placement) -> Option<Paths> {
    let gpus: Vec<_> = placement.gpus().collect();
    let nics: Vec<_> = placement.of_kind(Kind::Nic).collect();
    if gpus.is_empty() || gpus.len() + nics.len() < 2 {
        return None;
    }
    let word =
        |path| if gpus.len() > MAX_GPUS_WITH_FULL_WORDS { short_word(path) } else { word(path) };
    let paths_from = |from: &Entry| -> Vec<_> {
        let path = |to: &&Entry| {
            (!std::ptr::eq(from.pci, to.pci)).then(|| placement.map.path(from.pci, to.pci))
        };
        gpus.iter().map(path).collect()
    };
    let mut measured: BTreeMap<Path, Vec<f64>> = BTreeMap::new();
    let mut rows = Vec::new();
    let alike_nics = nics.chunk_by(|first, second| paths_from(first) == paths_from(second));
    for group in gpus.chunks(1).chain(alike_nics) {
        let mut row = vec![labels(group)];
        for (path, to) in paths_from(group[0]).into_iter().zip(&gpus) {
            row.push(path.map_or("X".into(), word));
            if let Some(path) = path {
                measured.entry(path).or_default().extend(placement.pair_mb_s(group[0], to));
            }
        }
        rows.push(row);
    }
    let title = |gpu: &&Entry| match gpu.pci.kind {
        Kind::Gpu => gpu.number.to_string(),
        _ => format!("A{}", gpu.number),
    };
    let explain =
        |(path, rates): (Path, Vec<f64>)| vec![word(path), meaning(path) + &range(&rates)];
    Some(Paths {
        columns: ["GPU".into()].into_iter().chain(gpus.iter().map(title)).collect(),
        rows,
        legend: measured.into_iter().map(explain).collect(),
    })
}

/// Such as `GPU 0-1 and NIC 0`. The entries must be in the map's order.
pub fn labels(entries: &[&Entry]) -> String {
    let of_kind = |entries: &[&Entry]| {
        let numbers = ranges(entries.iter().map(|entry| entry.number));
        format!("{} {numbers}", kind_name(entries[0].pci.kind))
    };
    let kinds = entries.chunk_by(|first, second| first.pci.kind == second.pci.kind);
    kinds.map(of_kind).collect::<Vec<_>>().join(" and ")
}

pub fn word(path: Path) -> String {
    match path {
        Path::NvLinks(links) => return format!("NV{links}"),
        Path::Xgmi => "XGMI",
        Path::Pci(PciPath::OneSwitch) => "PIX",
        Path::Pci(PciPath::SeveralSwitches) => "PXB",
        Path::Pci(PciPath::HostBridge) => "PHB",
        Path::Pci(PciPath::NumaNode) => "NODE",
        Path::Pci(PciPath::System) => "SYS",
    }
    .into()
}

fn short_word(path: Path) -> String {
    match path {
        Path::NvLinks(links @ 10..) => format!("N{links}"),
        _ => word(path)[..3].into(),
    }
}

fn meaning(path: Path) -> String {
    match path {
        Path::NvLinks(links) => return count(links, "NVLink"),
        Path::Xgmi => "AMD's xGMI",
        Path::Pci(PciPath::OneSwitch) => "one PCIe switch",
        Path::Pci(PciPath::SeveralSwitches) => "several PCIe switches",
        Path::Pci(PciPath::HostBridge) => "one host bridge",
        Path::Pci(PciPath::NumaNode) => "one NUMA node, between host bridges",
        Path::Pci(PciPath::System) => "across sockets or NUMA nodes",
    }
    .into()
}

fn range(rates: &[f64]) -> String {
    let extreme = |pick| rates.iter().copied().reduce(pick).map(rate);
    match extreme(f64::min as fn(f64, f64) -> f64).zip(extreme(f64::max)) {
        Some((lowest, highest)) if lowest == highest => format!("; measured {lowest}"),
        Some((lowest, highest)) => format!("; measured {lowest} to {highest}"),
        None => String::new(),
    }
}
