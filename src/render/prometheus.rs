//! Writes the result of `doctor` in Prometheus's text format.

use std::fmt::Write;

use starpu_machine::finding::Severity;

use super::json;
use super::page::printable;
use crate::doctor::{Diagnosis, TriedDevice};

const BYTES_PER_MB: f64 = 1e6;

/// One value of a gauge.
struct Sample {
    /// Each has the form `name="value"`.
    labels: Vec<String>,
    value: f64,
}

pub fn metrics(diagnosis: &Diagnosis, is_healthy: bool) -> String {
    let devices = &diagnosis.devices;
    let gauges = [
        gauge(
            "healthy",
            "Whether starpu doctor passed.",
            vec![Sample { labels: Vec::new(), value: is_healthy.into() }],
        ),
        gauge("findings", "Findings of starpu doctor.", finding_counts(diagnosis)),
        gauge(
            "device_working",
            "Whether the device ran a kernel correctly.",
            for_each_device(devices, |device| Some(device.working.into())),
        ),
        gauge(
            "pinned_bandwidth_bytes_per_second",
            "Rate of copies between pinned host memory and the device.",
            pinned_rates(devices),
        ),
        gauge(
            "pcie_generation",
            "Generation of the narrowest PCIe link to the device, under load.",
            for_each_device(devices, |device| Some(device.pcie?.generation.into())),
        ),
        gauge(
            "pcie_lanes",
            "Lanes of the narrowest PCIe link to the device, under load.",
            for_each_device(devices, |device| Some(device.pcie?.lanes.into())),
        ),
    ];
    gauges.concat()
}

fn finding_counts(diagnosis: &Diagnosis) -> Vec<Sample> {
    let sample = |severity| Sample {
        labels: vec![label("severity", &json::word(severity))],
        value: diagnosis.count(severity) as f64,
    };
    [Severity::Ok, Severity::Warning, Severity::Error].map(sample).into()
}

fn pinned_rates(devices: &[TriedDevice]) -> Vec<Sample> {
    let up = for_each_device(devices, |device| Some(device.pinned_up_mb_s? * BYTES_PER_MB));
    let down = for_each_device(devices, |device| Some(device.pinned_down_mb_s? * BYTES_PER_MB));
    let mut all = Vec::new();
    for (direction, samples) in [("up", up), ("down", down)] {
        for mut sample in samples {
            sample.labels.push(label("direction", direction));
            all.push(sample);
        }
    }
    all
}

/// Makes a sample for each device that has the value.
fn for_each_device(devices: &[TriedDevice], value: fn(&TriedDevice) -> Option<f64>) -> Vec<Sample> {
    let sample = |device: &TriedDevice| {
        let labels = vec![label("index", &device.index.to_string()), label("name", &device.name)];
        Some(Sample { labels, value: value(device)? })
    };
    devices.iter().filter_map(sample).collect()
}

fn label(name: &str, value: &str) -> String {
    let escaped = value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    format!("{name}=\"{}\"", printable(&escaped))
}

fn gauge(name: &str, help: &str, samples: Vec<Sample>) -> String {
    let mut text = format!("# HELP starpu_{name} {help}\n# TYPE starpu_{name} gauge\n");
    for Sample { labels, value } in samples {
        if labels.is_empty() {
            _ = writeln!(text, "starpu_{name} {value}");
        } else {
            _ = writeln!(text, "starpu_{name}{{{}}} {value}", labels.join(","));
        }
    }
    text
}
