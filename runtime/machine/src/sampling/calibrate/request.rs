//! What a caller asks of a calibration.

use crate::bus::Effort;
use crate::settings::{Settings, StarpuVersion};

/// When to measure.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    /// Measure nothing and write nothing.
    ReadOnly,
    /// Measure what is missing, unless `STARPU_BUS_CALIBRATE` asks for everything.
    IfNeeded,
    /// Measure again, even what is stored already.
    Always,
}

pub struct Request {
    pub mode: Mode,
    pub effort: Effort,
    /// The values of `--device`. With none, every device is meant.
    pub devices: Vec<String>,
    /// The version of StarPU to write files for, whichever its build seems to be.
    pub version: Option<StarpuVersion>,
    /// Whether to replace a set that holds figures which cannot be measured here, and an idle
    /// card's figures with those of a busy one.
    pub overwrite: bool,
    /// The values of `--forget`, which name cards that have been taken out on purpose.
    pub forget: Vec<String>,
}

impl Request {
    /// Whether the user has asked for something else than a calibration, although one may be
    /// needed.
    pub(super) fn only_looks(&self, settings: &Settings) -> bool {
        self.mode != Mode::Always && !settings.force_calibration
    }
}
