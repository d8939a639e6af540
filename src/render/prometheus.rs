//! `doctor`'s result in Prometheus's text format.

use std::fmt::Write;

use crate::doctor::{Diagnosis, Tried};
use starpu_machine::finding::Severity;

use super::json::word;
use super::page::printable;

fn label(value: &str) -> String {
    printable(&value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

pub fn metrics(diagnosis: &Diagnosis, failed: bool) -> String {
    let mut text = String::new();
    let mut gauge = |name: &str, help: &str, samples: Vec<(String, f64)>| {
        _ = writeln!(text, "# HELP starpu_{name} {help}\n# TYPE starpu_{name} gauge");
        samples
            .iter()
            .for_each(|(labels, value)| _ = writeln!(text, "starpu_{name}{labels} {value}"));
    };
    let each = |more: &str, value: fn(&Tried) -> Option<f64>| {
        let sample = |own: &Tried| {
            Some((
                format!("{{index=\"{}\",name=\"{}\"{more}}}", own.index, label(&own.name)),
                value(own)?,
            ))
        };
        diagnosis.devices.iter().filter_map(sample).collect::<Vec<_>>()
    };
    let findings = |severity| {
        (format!("{{severity=\"{}\"}}", word(severity)), diagnosis.count(severity) as f64)
    };
    gauge("healthy", "Whether starpu doctor passed.", vec![(String::new(), f64::from(!failed))]);
    gauge(
        "findings",
        "Findings of starpu doctor.",
        [Severity::Ok, Severity::Warning, Severity::Error].map(findings).into(),
    );
    gauge(
        "device_working",
        "Whether the device ran a kernel correctly.",
        each("", |own| Some(own.working.into())),
    );
    let (up, down) = (
        each(",direction=\"up\"", |own| Some(own.pinned_up_mb_s? * 1e6)),
        each(",direction=\"down\"", |own| Some(own.pinned_down_mb_s? * 1e6)),
    );
    gauge(
        "pinned_bandwidth_bytes_per_second",
        "Rate of copies between pinned host memory and the device.",
        [up, down].concat(),
    );
    gauge(
        "pcie_generation",
        "Generation of the narrowest PCIe link to the device, under load.",
        each("", |own| Some(own.pcie?.generation.into())),
    );
    gauge(
        "pcie_lanes",
        "Lanes of the narrowest PCIe link to the device, under load.",
        each("", |own| Some(own.pcie?.lanes.into())),
    );
    text
}
