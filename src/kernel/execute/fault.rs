//! The ways in which a build or a launch can go wrong.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use starpu_machine::helper::Fault;

use super::launch::StrayWrite;
use super::oclgrind;

pub enum BuildFault {
    /// The compiler rejected the code.
    Rejected {
        log: String,
    },
    Process(ProcessFault),
}

pub enum LaunchFault {
    StrayWrites(Vec<StrayWrite>),
    Oclgrind(oclgrind::Report),
    Process(ProcessFault),
}

/// The helper did not finish a job.
pub enum ProcessFault {
    /// The text says how it died, such as by which signal.
    Crash(String),
    Timeout {
        activity: Activity,
        after: Duration,
    },
    /// The driver refused a call, in these words.
    Error(String),
}

/// What the driver is busy with. Each has its own time limit.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Activity {
    Compiling,
    Running,
}

impl ProcessFault {
    pub(super) fn new(fault: Fault, activity: Activity) -> Self {
        match fault {
            Fault::Crashed(how) => Self::Crash(how),
            Fault::Hung(after) => Self::Timeout { activity, after },
            Fault::Failed(why) => Self::Error(why),
            Fault::OutOfTime => Self::Error(fault.to_string()),
        }
    }
}
