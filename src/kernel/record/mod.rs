//! Writes manifests. `init` drafts one from what was inferred, and `bless` records the outputs in
//! one. Both use `pin` to write guesses down, and `edit` to keep the user's comments.
//! `replaced` tells what a blessing changes.

mod bless;
mod edit;
mod error;
mod init;
mod pin;
mod replaced;

pub use bless::{is_recorded_file, recorded_files};
pub use error::RecordError;

use crate::kernel::check::Output;
use crate::kernel::plan::Plan;
use crate::kernel::spec::Suite;
use bless::Blessing;
use init::Draft;

/// The flag that asks for a manifest to be written.
#[derive(Clone, Copy, PartialEq)]
pub enum Recording {
    Init,
    /// With `force`, NaN and the outputs of a failed run are recorded too.
    Bless {
        force: bool,
    },
}

/// What became of a manifest that was to be written.
pub struct Recorded {
    pub notes: Vec<String>,
    pub is_refused: bool,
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
            Recording::Bless { force } => Blessing::new(suite, force).map(Self::Bless),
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

    pub fn write(self, has_failed: bool) -> Result<Recorded, RecordError> {
        match self {
            Self::Init(draft) => {
                let note = format!("Wrote {}.", draft.write()?.display());
                Ok(Recorded { notes: vec![note], is_refused: false })
            }
            Self::Bless(blessing) => blessing.finish(has_failed),
        }
    }
}
