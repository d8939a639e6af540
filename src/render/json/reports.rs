//! The JSON of `predict` and `run-kernel`, which only wraps their results.

use schemars::JsonSchema;
use serde::Serialize;
use starpu_machine::bus::Prediction;
use starpu_machine::sampling::Cost;

use crate::kernel::CaseResult;

#[derive(Serialize, JsonSchema)]
pub struct Predict<'a> {
    pub bytes: u64,
    pub transfers: &'a [Prediction],
    /// Whether some of the figures were measured while another program used the card.
    pub beside_other_work: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Costs<'a> {
    pub costs: &'a [Cost],
}

#[derive(Serialize, JsonSchema)]
pub struct RunKernel<'a> {
    pub results: &'a [CaseResult],
    /// Files and cases that could not be run as they are written.
    pub errors: &'a [String],
    /// What keeps devices from being used.
    pub warnings: &'a [String],
    pub notes: &'a [String],
}
