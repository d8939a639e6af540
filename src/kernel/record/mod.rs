//! Writes manifests. `init` drafts one from what was inferred, and `bless` records the outputs in
//! one. Both use `pin` to write guesses down, and `edit` to keep the user's comments.

mod bless;
mod edit;
mod error;
mod init;
mod pin;

pub use bless::{is_recorded_file, recorded_files};
pub use error::RecordError;

use crate::kernel::check::Output;
use crate::kernel::infer::Plan;
use crate::kernel::spec::Suite;
use bless::Blessing;
use init::Draft;

/// The flag that asks for a manifest to be written.
#[derive(Clone, Copy, PartialEq)]
pub enum Recording {
    Init,
    Bless,
}

/// Gathers, case by case, what is going to be written.
pub enum Recorder<'a> {
    Init(Draft<'a>),
    Bless(Blessing<'a>),
}

impl<'a> Recorder<'a> {
    /// Refuses a file that the flag cannot apply to, before anything runs.
    pub fn new(suite: &'a Suite, recording: Recording) -> Result<Self, RecordError> {
        match recording {
            Recording::Init => Draft::new(suite).map(Self::Init),
            Recording::Bless => Blessing::new(suite).map(Self::Bless),
        }
    }

    pub fn add(
        &mut self,
        case_index: usize,
        plan: Plan,
        outputs: &[Output],
    ) -> Result<(), RecordError> {
        match self {
            Self::Init(draft) => draft.add(&plan),
            Self::Bless(blessing) => blessing.add(case_index, plan, outputs)?,
        }
        Ok(())
    }

    /// Writes the manifest, and returns a note for the user. A failed run is not blessed.
    pub fn write(self, has_failed: bool) -> Result<String, RecordError> {
        match self {
            Self::Init(draft) => Ok(format!("Wrote {}.", draft.write()?.display())),
            Self::Bless(blessing) => {
                let file = blessing.manifest.display();
                if has_failed {
                    return Ok(format!("{file} was not blessed, because a case failed."));
                }
                blessing.write()?;
                Ok(format!("Recorded the outputs as expected in {file}."))
            }
        }
    }
}
