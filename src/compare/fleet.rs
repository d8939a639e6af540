//! Finds the files of many hosts, and reads them in parallel.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use starpu_machine::files::has_extension;
use starpu_machine::sampling::Location;
use starpu_machine::settings::Settings;
use starpu_machine::threads::side_by_side;
use walkdir::WalkDir;

use super::host::Host;
use super::read::{ReadError, host_name, is_record, read_host};
use crate::walk;

const MAX_READING_THREADS: usize = 16;

/// The hosts that were found at some paths.
#[derive(Default)]
pub struct Fleet {
    pub hosts: Vec<Host>,
    /// Each message names a path and what is wrong with it.
    pub unreadable: Vec<String>,
    /// Whether a file could not be read, or a path that the user named gave nothing.
    pub has_bad_path: bool,
    /// If exactly two paths were named, this many hosts came from the first.
    hosts_of_first_path: Option<usize>,
}

/// A record, or one of the files of a set of StarPU's.
struct HostFile {
    path: PathBuf,
    /// The index of the searched path that led to it.
    source: usize,
}

impl Fleet {
    /// Reads every host at or below `named`, or in the sampling directory if no path is named.
    pub fn load(named: &[PathBuf], settings: &Settings) -> Self {
        let sampling_directory = [Location::find(settings).folder];
        let searched = if named.is_empty() { &sampling_directory } else { named };
        let mut fleet = Self::default();
        let mut files = Vec::new();
        for (source, path) in searched.iter().enumerate() {
            let found = fleet.search(path);
            fleet.has_bad_path |= found.is_empty() && !named.is_empty();
            files.extend(found.into_iter().map(|path| HostFile { path, source }));
        }
        drop_repeated_sets(&mut files);

        let mut hosts_of_first_path = 0;
        for (file, host) in files.iter().zip(read_in_parallel(&files)) {
            match host {
                Ok(mut host) => {
                    host.keep_apis(|api| settings.uses(api));
                    hosts_of_first_path += usize::from(file.source == 0);
                    fleet.hosts.push(host);
                }
                Err(error) => {
                    fleet.has_bad_path = true;
                    fleet.unreadable.push(format!("{}: {error}", file.path.display()));
                }
            }
        }
        fleet.hosts_of_first_path = (named.len() == 2).then_some(hosts_of_first_path);
        fleet
    }

    /// Returns one file for each host at or below `root`, and notes what cannot be searched. A
    /// record is preferred to StarPU's files beside it.
    fn search(&mut self, root: &Path) -> Vec<PathBuf> {
        let mut file_by_host = BTreeMap::new();
        for entry in WalkDir::new(root) {
            let file = match entry {
                Ok(entry) => entry.into_path(),
                Err(error) => {
                    self.has_bad_path = true;
                    self.unreadable.push(walk::explain_error(&error));
                    continue;
                }
            };
            let was_named = file == root && !root.is_dir();
            if is_record(&file) {
                file_by_host.insert(file.with_extension(""), file);
            } else if was_named || has_extension(&file, "config") {
                file_by_host.entry(file.with_extension("")).or_insert(file);
            }
        }
        if file_by_host.is_empty() && root.is_dir() {
            self.unreadable.push(format!("{} holds no HOST.toml or HOST.config", root.display()));
        }
        file_by_host.into_values().collect()
    }

    /// The hosts of the first path and those of the second, if two were named and both gave some.
    pub(super) fn hosts_of_two_paths(&self) -> Option<(&[Host], &[Host])> {
        let (first, second) = self.hosts.split_at(self.hosts_of_first_path?);
        (!first.is_empty() && !second.is_empty()).then_some((first, second))
    }
}

/// A shell's `bus/*` names each of a host's files. This keeps the host's record if it has one, and
/// otherwise the first file of its set.
fn drop_repeated_sets(files: &mut Vec<HostFile>) {
    let host_path = |file: &HostFile| file.path.with_file_name(host_name(&file.path));
    let mut seen: HashSet<_> =
        files.iter().filter(|file| is_record(&file.path)).map(host_path).collect();
    files.retain(|file| is_record(&file.path) || seen.insert(host_path(file)));
}

/// Returns the results in the order of `files`.
fn read_in_parallel(files: &[HostFile]) -> Vec<Result<Host, ReadError>> {
    let cpus = std::thread::available_parallelism().map_or(1, usize::from);
    let files_per_thread = files.len().div_ceil(cpus.min(MAX_READING_THREADS)).max(1);
    let read_all =
        |files: &[HostFile]| files.iter().map(|file| read_host(&file.path)).collect::<Vec<_>>();
    side_by_side(files.chunks(files_per_thread), read_all).into_iter().flatten().collect()
}
