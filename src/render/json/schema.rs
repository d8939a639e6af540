//! Generates the JSON Schema of each command's report.

use clap::ValueEnum;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};

use super::calibration::CalibrateBus;
use super::fleet::Compare;
use super::machine::MachineDisplay;
use super::reports::{Costs, Predict, RunKernel};
use super::write::Versioned;
use crate::doctor::Diagnosis;

/// The commands that print JSON.
#[derive(Clone, Copy, ValueEnum)]
pub enum Report {
    MachineDisplay,
    CalibrateBus,
    Predict,
    PredictCosts,
    RunKernel,
    Doctor,
    BurnIn,
    Compare,
}

impl Report {
    pub fn schema(self) -> String {
        let mut schema = match self {
            Self::MachineDisplay => schema_of::<MachineDisplay>(),
            Self::CalibrateBus => schema_of::<CalibrateBus>(),
            Self::Predict => schema_of::<Predict>(),
            Self::PredictCosts => schema_of::<Costs>(),
            Self::RunKernel => schema_of::<RunKernel>(),
            Self::Doctor => schema_of::<Diagnosis>(),
            Self::BurnIn => schema_of::<crate::burn_in::Report>(),
            Self::Compare => schema_of::<Compare>(),
        };
        let command = self.to_possible_value().expect("no command is hidden");
        let title =
            format!("starpu {} --format json", command.get_name().replace("-costs", " --costs"));
        schema.insert("title".into(), title.into());
        format!("{:#}\n", schema.as_value())
    }
}

fn schema_of<T: JsonSchema>() -> Schema {
    let generator = SchemaSettings::draft07().for_serialize().into_generator();
    generator.into_root_schema_for::<Versioned<T>>()
}
