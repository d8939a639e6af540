//! The JSON of `predict`, `run-kernel` and `compare`, which only wraps their results.

use schemars::JsonSchema;
use serde::Serialize;
use starpu_machine::bus::Prediction;

use crate::compare::{Comparison, Host};
use crate::kernel::CaseResult;

#[derive(Serialize, JsonSchema)]
pub struct Predict<'a> {
    pub bytes: u64,
    pub transfers: &'a [Prediction],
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

#[derive(Serialize, JsonSchema)]
pub struct Compare<'a> {
    pub hosts: &'a [Host],
    #[serde(flatten)]
    pub comparison: &'a Comparison,
    pub unreadable: &'a [String],
}
