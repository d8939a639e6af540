//! Tells the GPUs that a job or a container was not given from those that it should have.

use crate::finding::{Code, Finding};
use crate::inventory::visibility::Filter;
use crate::settings::Settings;
use crate::topology::Sysroot;
use crate::topology::device_files::{self, DeviceFile, FileState};
use crate::topology::pci::{Form, Gpu};

const ASK_FOR_MORE: &str = "To use it, ask the batch system or the container for it.";

/// What this process was granted of one vendor's GPUs.
pub(super) struct Grant<'a> {
    /// The GPUs that the vendor's kernel driver serves, each with its own file where that is known.
    gpus: Vec<(&'a Gpu, Option<DeviceFile>)>,
    numbered_files: Vec<DeviceFile>,
    /// How many of the vendor's devices the API shows.
    shown: usize,
    settings: &'a Settings,
}

impl<'a> Grant<'a> {
    /// The grant of the GPUs among `all` that are of the same vendor as `gpu`.
    pub fn around(gpu: &Gpu, all: &'a [Gpu], shown: usize, settings: &'a Settings) -> Self {
        let root = Sysroot::new(settings);
        let is_served = |other: &&Gpu| {
            other.vendor == gpu.vendor
                && other.kernel_driver.is_some()
                && !other.is_reserved()
                && other.form != Form::VirtualFunction
        };
        let with_file = |gpu| (gpu, device_files::own_file(gpu, &root));
        Self {
            gpus: all.iter().filter(is_served).map(with_file).collect(),
            numbered_files: device_files::numbered_files(gpu.vendor, &root),
            shown,
            settings,
        }
    }

    /// The files of the vendor's GPUs. Render nodes that are not tied to a GPU may be another's.
    pub fn files(&self) -> Vec<&DeviceFile> {
        let own: Option<Vec<_>> = self.gpus.iter().map(|(_, file)| file.as_ref()).collect();
        own.unwrap_or_else(|| self.numbered_files.iter().collect())
    }

    /// How many GPUs the files let this process use.
    fn usable(&self) -> usize {
        let open = self.files().iter().filter(|file| file.is_open()).count();
        // With no file at all, or fewer than the driver shows devices for, the files tell nothing.
        if open == 0 || open < self.shown { self.gpus.len() } else { open.min(self.gpus.len()) }
    }

    /// The note for a GPU that this process was not given, if `gpu` is one.
    pub fn withholds(&self, gpu: &Gpu) -> Option<Finding> {
        self.by_files(gpu).or_else(|| self.by_variables(gpu))
    }

    /// A cgroup denies on purpose. A file that is absent or closed is a choice only if another of
    /// its kind is open, for otherwise the whole node or container is set up wrongly.
    fn by_files(&self, gpu: &Gpu) -> Option<Finding> {
        let files = self.files();
        let is_any_open = files.iter().any(|file| file.is_open());
        let own = self.gpus.iter().find(|(other, _)| other.address == gpu.address)?.1.as_ref();
        let state = match own {
            Some(file) => file.state,
            // Which GPU has which file is unknown, so each open one must have given a device.
            None if is_any_open
                && (self.usable() == self.gpus.len() || self.shown < self.usable()) =>
            {
                return None;
            }
            None => files
                .iter()
                .find(|file| !file.is_open())
                .map_or(FileState::Absent, |file| file.state),
        };
        // Batch systems deny single GPUs. A container that has lost its rules is denied everything.
        let shared = device_files::shared_files(gpu.vendor, &Sysroot::new(self.settings));
        let cause = match state {
            _ if shared.iter().any(|file| file.state == FileState::Denied) => return None,
            FileState::Denied => "a device cgroup does not grant it to this process",
            FileState::Absent if is_any_open => "this container was not granted it",
            FileState::Closed if is_any_open => "its device file is not granted to this user",
            _ => return None,
        };
        Some(Finding::note(Code::CardWithheld, cause, ASK_FOR_MORE))
    }

    fn by_variables(&self, gpu: &Gpu) -> Option<Finding> {
        let filter = self.filter(gpu).filter(|filter| self.shown >= filter.shown)?;
        let assignments = &filter.assignments;
        Some(if let Some(mistake) = filter.mistake.filter(|_| self.shown == 0) {
            Finding::warning(
                Code::CardHidden,
                format!("{assignments} hides it, since {mistake}"),
                "List numbers with commas between them, counting from 0 among the GPUs that are \
                 left to this process. Or unset the variable.",
            )
        } else {
            Finding::note(
                Code::CardHidden,
                format!("{assignments} hides it from this process"),
                "To use it, ask the batch system for it, or unset the variable.",
            )
        })
    }

    pub fn filter(&self, gpu: &Gpu) -> Option<Filter> {
        Filter::of(gpu.vendor, self.usable(), &self.settings.environment)
    }

    /// How many more devices this process should see, for when it cannot be told which are missing.
    pub fn shortfall(&self, gpu: &Gpu) -> usize {
        self.filter(gpu).map_or(self.usable(), |filter| filter.shown).saturating_sub(self.shown)
    }
}
