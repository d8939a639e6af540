//! How long codelets take on a host, as the task runtime has learned it.

use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::store::{HostLock, Location, NewFile, back_up, extension, replace_files};
use crate::files;
use crate::settings::Settings;

const FORMAT_VERSION: u32 = 1;
/// This lies beside `bus`. StarPU keeps its own models in `codelets`.
const FOLDER: &str = "costs";

/// The mean time of one codelet on one kind of worker, for tasks of about one size.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Cost {
    pub codelet: String,
    /// The version that the program stated for the codelet.
    pub version: u32,
    /// The kind of worker and its hardware, such as `cuda NVIDIA H200`.
    pub worker: String,
    /// A power of two. Tasks with up to twice as much data are taken to be longer in proportion.
    pub bytes: u64,
    pub time_us: f64,
    pub runs: u32,
}

#[derive(Serialize, Deserialize)]
struct Contents {
    format_version: u32,
    #[serde(default, rename = "cost")]
    costs: Vec<Cost>,
}

#[derive(Deserialize)]
struct Header {
    format_version: u32,
}

#[derive(Debug, thiserror::Error)]
pub enum CostsError {
    #[error("{} is damaged ({problem}); its costs will be learned again", path.display())]
    Damaged { path: PathBuf, problem: String },
    #[error("{} is of a newer release, and is left alone; upgrade, or remove it", .0.display())]
    Newer(PathBuf),
    #[error("cannot use {}: {error}; STARPU_HOME can name another place", path.display())]
    Io { path: PathBuf, error: io::Error },
}

/// The file of this host's costs.
pub struct CostFile(Location);

impl CostFile {
    pub fn find(settings: &Settings) -> Self {
        let location = Location::candidates(settings).swap_remove(0);
        Self(Location { folder: location.folder.with_file_name(FOLDER), ..location })
    }

    pub fn path(&self) -> PathBuf {
        self.0.record_file()
    }

    /// There are none if there is no file.
    pub fn load(&self) -> Result<Vec<Cost>, CostsError> {
        let text = match files::read_found_text(&self.path()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            read => read.map_err(|error| self.failure(error))?,
        };
        let damaged = |problem| CostsError::Damaged { path: self.path(), problem };
        let unparsed = |error| {
            let found = files::explain_toml_error(&text, &error);
            damaged(format!("line {}: {}", found.line, found.message))
        };
        if toml::from_str::<Header>(&text).map_err(unparsed)?.format_version > FORMAT_VERSION {
            return Err(CostsError::Newer(self.path()));
        }
        let Contents { costs, .. } = toml::from_str(&text).map_err(unparsed)?;
        let is_possible = |cost: &Cost| {
            cost.bytes.is_power_of_two() && cost.time_us.is_finite() && cost.time_us >= 0.0
        };
        match costs.iter().find(|cost| !is_possible(cost)) {
            Some(cost) => Err(damaged(format!("a figure of {:?} is impossible", cost.codelet))),
            None => Ok(costs),
        }
    }

    /// Fails if [`Self::change`] plainly could not write.
    pub fn check_writable(&self) -> Result<(), CostsError> {
        let obstacle = files::obstacle_to_writing_in(&self.0.folder);
        obstacle
            .map_or(Ok(()), |why| Err(self.failure(io::Error::other(format!("its folder {why}")))))
    }

    /// `change` gets the costs as they are now, while no other process can write them. A damaged
    /// file is kept beside the new one.
    pub fn change(&self, change: impl FnOnce(&mut Vec<Cost>)) -> Result<(), CostsError> {
        // The file's lock keeps out other processes, but not this one's threads.
        static IN_THIS_PROCESS: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
        let _turn = IN_THIS_PROCESS.lock();
        let lock = HostLock::acquire(&self.0, || {}).map_err(|error| self.failure(error))?;
        let mut costs = match self.load() {
            Err(CostsError::Damaged { .. }) => back_up(&self.0, extension::RECORD, "damaged")
                .map(|_| Vec::new())
                .map_err(|error| self.failure(error))?,
            loaded => loaded?,
        };
        change(&mut costs);
        costs.sort_by(|a, b| {
            (&a.codelet, a.bytes, &a.worker).cmp(&(&b.codelet, b.bytes, &b.worker))
        });
        let text = toml::to_string(&Contents { format_version: FORMAT_VERSION, costs });
        let text = text.map_err(|error| self.failure(io::Error::other(error)))?;
        replace_files(&self.0, &[NewFile { extension: extension::RECORD, text }], &lock)
            .map_err(|error| self.failure(error))
    }

    fn failure(&self, error: io::Error) -> CostsError {
        CostsError::Io { path: self.path(), error }
    }
}
