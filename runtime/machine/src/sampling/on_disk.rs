//! Judges a host's stored files against its machine, and replaces those that may be replaced.

use std::io;

use super::lock::HostLock;
use super::set::{Counts, EXTENSIONS};
use super::{
    Calibration, Location, Mode, Record, RecordError, Request, Set, SetError, StarpuVersion,
    Stored, publish, swap,
};
use crate::bus::{self, Effort, Link, NumaPair, Work};
use crate::inventory::Machine;
use crate::settings::Settings;

/// What is stored for `machine`, without measuring or locking.
pub fn stored_links(machine: &Machine, settings: &Settings) -> Vec<Link> {
    let request = Request {
        mode: Mode::ReadOnly,
        effort: Effort::Quick,
        devices: Vec::new(),
        version: None,
        overwrite: false,
    };
    OnDisk::read(&Location::find(settings), machine, settings, &request).links(machine).0
}

/// What `record` lacks for `machine`, counting figures below the effort `least` as missing.
pub(super) fn lacking(record: &Record, machine: &Machine, least: Effort) -> Work {
    let nodes: Vec<_> = machine.topology.numa_nodes.iter().map(|node| node.os_index).collect();
    let known = |device| {
        record.device(device, machine).is_some_and(|own| {
            let has = |node, direction| {
                own.figures.transfer(node, direction, bus::Memory::Pageable).is_some()
            };
            own.figures.effort >= least
                && nodes
                    .iter()
                    .all(|&node| has(node, bus::Direction::Up) && has(node, bus::Direction::Down))
        })
    };
    let pairs = (0..nodes.len()).flat_map(|from| (0..nodes.len()).map(move |to| (from, to)));
    let wanted = pairs.filter(|&(from, to)| from != to || least > Effort::Quick);
    Work {
        effort: least,
        devices: machine
            .device_nodes()
            .iter()
            .filter(|device| !known(device.view))
            .map(|device| device.node)
            .collect(),
        host_copies: wanted
            .filter(|&(from, to)| record.host_copy(nodes[from], nodes[to]).is_none())
            .map(|(from, to)| NumaPair { from, to })
            .collect(),
    }
}

/// The stored files, judged against the machine.
pub(super) struct OnDisk {
    /// Only if it is for this hardware.
    pub record: Option<Record>,
    /// Only if StarPU would load it here.
    pub set: Option<Set>,
    /// Whether the six files are what the record gives.
    published: bool,
    /// The files to copy before writing: each one's extension, and its copy's suffix.
    set_aside: Vec<(&'static str, &'static str)>,
    overwrite: bool,
    /// Why the record must not be replaced.
    keep_record: Option<String>,
    /// Why StarPU's files must not be replaced.
    keep_set: Option<String>,
    version: StarpuVersion,
    numa_nodes: usize,
    pub problems: Vec<String>,
}

impl OnDisk {
    pub fn read(
        location: &Location,
        machine: &Machine,
        settings: &Settings,
        request: &Request,
    ) -> Self {
        let (topology, path) = (&machine.topology, location.file("toml"));
        let counts = Counts::load(location).ok();
        let is_1_3 = |counts: Counts| {
            counts.length == 6
                || (counts.numa_nodes == 1
                    && topology.numa_nodes.len() > 1
                    && counts.cores == topology.cores
                    && counts.length > 6)
        };
        let version = request.version.unwrap_or(
            if topology.numa_nodes.len() > 1 && counts.is_some_and(is_1_3) {
                StarpuVersion::V1_3
            } else {
                StarpuVersion::V1_4
            },
        );
        let counted_all =
            request.version.is_none() && counts.is_some_and(|counts| counts.numa_nodes > 1);
        let numa_nodes = if version == StarpuVersion::V1_4 || settings.use_numa || counted_all {
            topology.numa_nodes.len()
        } else {
            1
        };
        let mut state = Self {
            record: None,
            set: None,
            published: false,
            set_aside: Vec::new(),
            overwrite: request.overwrite,
            keep_record: None,
            keep_set: None,
            version,
            numa_nodes,
            problems: Vec::new(),
        };

        match Record::load(&path) {
            Ok(Some(record)) if !record.is_for(&topology.hardware) => {
                state.problems.push("The stored calibration is for other hardware.".into());
                state.set_aside.push(("toml", "old"));
            }
            Ok(record) => state.record = record,
            Err(error @ RecordError::Damaged(_)) => {
                state.problems.push(format!("{} cannot be used: {error}.", path.display()));
                state.set_aside.push(("toml", "damaged"));
            }
            Err(error) => {
                state.keep_record = Some(format!("{} is left alone: {error}", path.display()))
            }
        }
        let fits = |counts: Counts| {
            (counts.cores, counts.numa_nodes, counts.opencl)
                == (topology.cores, numa_nodes, machine.device_nodes().len())
                && counts.length >= 6
        };
        match Set::load(location) {
            Ok(Set { flaw: Some(flaw), .. }) => {
                state.problems.push(format!("StarPU's set cannot be used: {flaw}."))
            }
            Ok(set) => state.set = fits(set.counts).then_some(set),
            Err(SetError::Missing) => {}
            Err(error @ SetError::Damaged { extension, .. }) => {
                state.problems.push(format!("StarPU's set cannot be used: {error}."));
                state.set_aside.push((extension, "damaged"));
            }
        }
        state.keep_set = Self::foreign_figures(counts, request.overwrite);
        if machine.drivers.iter().any(|driver| driver.status.is_broken()) {
            state.keep_set = Some("a broken driver's devices cannot be counted".into());
        }
        state.published = state
            .derive(machine)
            .is_some_and(|files| files.iter().all(|file| swap::is_on_disk(location, file)));
        state
    }

    fn foreign_figures(counts: Option<Counts>, overwrite: bool) -> Option<String> {
        let reason = "they hold figures for CUDA or other devices that cannot be measured here. `starpu calibrate-bus --overwrite` replaces them";
        (counts.is_some_and(|counts| counts.cuda + counts.other > 0) && !overwrite)
            .then(|| reason.into())
    }

    fn derive(&self, machine: &Machine) -> Option<publish::Files> {
        publish::derive(
            machine,
            &self.record.as_ref()?.links_on(machine),
            self.version,
            self.numa_nodes,
        )
    }

    /// StarPU's own files, where they fit this machine and the record does not.
    fn starpus_own(&self) -> Option<&Set> {
        self.set.as_ref().filter(|set| !set.ours || self.keep_record.is_some())
    }

    fn is_complete(&self, machine: &Machine, least: Effort) -> bool {
        let work = self.record.as_ref().map(|record| lacking(record, machine, least));
        work.is_some_and(|work| work.devices.is_empty() && work.host_copies.is_empty())
    }

    pub fn suffices(&self, machine: &Machine, least: Effort) -> bool {
        let starpu_is_served = self.starpus_own().is_some();
        match &self.record {
            Some(_) => {
                self.is_complete(machine, least)
                    && (self.published || starpu_is_served || self.keep_set.is_some())
            }
            None => starpu_is_served && self.problems.is_empty(),
        }
    }

    /// The links, and when the oldest was measured.
    fn links(&self, machine: &Machine) -> (Vec<Link>, Option<u64>) {
        match (&self.record, self.starpus_own()) {
            (Some(record), own) if own.is_none() || self.is_complete(machine, Effort::Quick) => {
                let times = machine
                    .device_nodes()
                    .into_iter()
                    .filter_map(|device| record.device(device.view, machine));
                (
                    record.links_on(machine),
                    times.map(|own| own.figures.measured_at).chain([record.measured_at]).min(),
                )
            }
            (_, Some(set)) => (set.links.clone(), Some(set.written_at)),
            _ => (Vec::new(), None),
        }
    }

    pub fn report(self, machine: &Machine, result: &mut Calibration) {
        (result.links, result.measured_at) = self.links(machine);
        result.notes.extend(self.keep_record.filter(|_| result.stored == Stored::Untouched));
        result.record = self.record;
    }

    pub fn store(
        &self,
        location: &Location,
        machine: &Machine,
        lock: &HostLock,
        notes: &mut Vec<String>,
    ) -> io::Result<Stored> {
        if let Some(reason) = &self.keep_record {
            notes.push(format!("Nothing was stored. {reason}."));
            return Ok(Stored::Failed);
        } else if !lock.effective {
            notes.push(format!("{} has no file locks, so processes that calibrate at once will disturb each other.", location.folder.display()));
        }
        // StarPU does not take the host's lock, and may have written since the files were read.
        let foreign = || Self::foreign_figures(Counts::load(location).ok(), self.overwrite);
        let keep_set = self.keep_set.clone().or_else(foreign);
        for (extension, suffix) in &self.set_aside {
            let aside = location.file(&format!("{extension}.{suffix}"));
            if (keep_set.is_none() || !EXTENSIONS.contains(extension))
                && swap::keep_copy(location, extension, suffix).is_ok()
            {
                notes.push(format!(
                    "The {suffix} file was kept as {} and rebuilt.",
                    aside.display()
                ));
            }
        }
        let mut files: publish::Files =
            self.record.iter().map(|record| ("toml", record.to_toml())).collect();
        match &keep_set {
            Some(reason) => notes.push(format!("StarPU's files were left alone: {reason}.")),
            None => files.extend(self.derive(machine).into_iter().flatten()),
        }
        swap::replace(location, &files, lock.effective)?;
        Ok(if files.len() > 1 { Stored::All } else { Stored::RecordOnly })
    }
}
