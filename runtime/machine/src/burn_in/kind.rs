//! The kinds of work that a card is given.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "WorkKind")]
pub enum Kind {
    /// It runs on the tensor cores, where they have it.
    Fp64,
    /// The ordinary units of a card whose tensor cores have FP64 too.
    Fp64Fma,
    Fp32,
    Tf32,
    Fp16,
    Bf16,
    Fp8,
    Int8,
    /// Reading and verifying the card's memory.
    Memory,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Fp64 => "FP64",
            Self::Fp64Fma => "FP64 FMA",
            Self::Fp32 => "FP32",
            Self::Tf32 => "TF32",
            Self::Fp16 => "FP16",
            Self::Bf16 => "BF16",
            Self::Fp8 => "FP8",
            Self::Int8 => "INT8",
            Self::Memory => "Memory",
        }
    }

    /// What its rates count in each second.
    pub fn unit(self) -> &'static str {
        match self {
            Self::Memory => "B/s",
            Self::Int8 => "OP/s",
            _ => "FLOP/s",
        }
    }

    /// Writes a rate of this kind, such as `66.1 TFLOP/s`.
    pub fn write(self, per_s: f64) -> String {
        let (scale, prefix) = [(1e12, 'T'), (1e9, 'G')]
            .into_iter()
            .find(|(scale, _)| per_s >= *scale)
            .unwrap_or((1e6, 'M'));
        let value = per_s / scale;
        let decimals = [100.0, 10.0].iter().filter(|&&limit| value < limit).count();
        format!("{value:.decimals$} {prefix}{}", self.unit())
    }
}
