//! Writes the results of `doctor` and `burn-in` in Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::Write;

use starpu_machine::finding::{CardName, Check, Finding, Severity};
use starpu_machine::topology::pci::PciAddress;

use super::json;
use super::page::printable;
use crate::burn_in::{DeviceReport, Report, Verdict};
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
        gauge("check_passed", "Whether the check found no error.", passed_checks(diagnosis)),
        gauge(
            "problems",
            "Errors and warnings, by code and by card.",
            by_card(&diagnosis.findings, problem),
        ),
        gauge(
            "checks_unchecked",
            "Checks that could not be made.",
            vec![Sample { labels: Vec::new(), value: diagnosis.unchecked as f64 }],
        ),
        gauge(
            "unchecked",
            "What was not checked, by code, reason and card.",
            by_card(&diagnosis.findings, unchecked),
        ),
        gauge("device_info", "Where the device is.", devices.iter().map(device_info).collect()),
        gauge(
            "device_working",
            "Whether the device ran a kernel correctly, if it could be tried.",
            for_each_device(devices, |device| {
                (device.working || device.is_broken()).then(|| device.working.into())
            }),
        ),
        gauge(
            "device_in_use",
            "Whether another program kept the device or its speed from being checked.",
            for_each_device(devices, |device| Some(device.in_use.into())),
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

pub fn burn_in_metrics(report: &Report) -> String {
    let single = |value| vec![Sample { labels: Vec::new(), value }];
    let labelled = |device: &DeviceReport, more: Option<String>, value| {
        let labels = card_labels(Some(device.index), &device.name, device.pci_address.as_ref());
        Sample { labels: labels.into_iter().chain(more).collect(), value }
    };
    let each = |value: fn(&DeviceReport) -> Option<f64>| -> Vec<Sample> {
        report
            .devices
            .iter()
            .filter_map(|device| Some(labelled(device, None, value(device)?)))
            .collect()
    };
    let verdicts = report
        .devices
        .iter()
        .map(|device| labelled(device, Some(label("verdict", &json::word(device.verdict))), 1.0));
    let peaks = report.devices.iter().flat_map(|device| {
        device.peaks.iter().map(|peak| {
            labelled(device, Some(label("kind", &json::word(peak.kind))), peak.settled_per_s)
        })
    });
    [
        gauge(
            "burn_in_passed",
            "Whether every card passed.",
            single((report.verdict == Verdict::Pass).into()),
        ),
        gauge(
            "burn_in_ended_timestamp_seconds",
            "When the burn-in ended.",
            single(report.ended_at as f64),
        ),
        gauge("burn_in_duration_seconds", "How long it took.", single(report.elapsed_s)),
        gauge("burn_in_verdict", "Each card's verdict.", verdicts.collect()),
        gauge(
            "burn_in_problems",
            "Errors and warnings, by code and by card.",
            by_card(&report.findings, problem),
        ),
        gauge(
            "burn_in_unchecked",
            "What was not checked, by code, reason and card.",
            by_card(&report.findings, unchecked),
        ),
        gauge("burn_in_peak_per_second", "Settled operations or bytes a second.", peaks.collect()),
        gauge(
            "burn_in_memory_tested_bytes",
            "Memory that went through every pattern.",
            each(|device| Some(device.memory.tested_bytes as f64)),
        ),
        gauge(
            "burn_in_power_watts",
            "Power during the soak.",
            each(|device| device.soak.power_w.map(Into::into)),
        ),
        gauge(
            "burn_in_temperature_celsius",
            "The highest temperature.",
            each(|device| device.soak.temperature_c.map(Into::into)),
        ),
    ]
    .concat()
}

fn finding_counts(diagnosis: &Diagnosis) -> Vec<Sample> {
    let sample = |severity| Sample {
        labels: vec![label("severity", &json::word(severity))],
        value: diagnosis.count(severity) as f64,
    };
    [Severity::Ok, Severity::Warning, Severity::Error].map(sample).into()
}

fn passed_checks(diagnosis: &Diagnosis) -> Vec<Sample> {
    let sample = |check| {
        let mut findings = diagnosis.findings.iter().filter(|finding| finding.check == check);
        let passed = findings.all(|finding| finding.severity < Severity::Error);
        Sample { labels: vec![label("check", &json::word(check))], value: passed.into() }
    };
    Check::ALL.map(sample).into()
}

fn problem(finding: &Finding) -> Option<Vec<String>> {
    let (check, severity) = (json::word(finding.check), json::word(finding.severity));
    finding.is_problem().then(|| vec![label("check", &check), label("severity", &severity)])
}

fn unchecked(finding: &Finding) -> Option<Vec<String>> {
    Some(vec![label("reason", &json::word(finding.reason?))])
}

/// Counts the findings for which there are `labels_of`. Each counts once for each card that it is
/// about, or once with empty labels if it has none.
fn by_card(findings: &[Finding], labels_of: fn(&Finding) -> Option<Vec<String>>) -> Vec<Sample> {
    let mut counts = BTreeMap::new();
    for finding in findings {
        let Some(own_labels) = labels_of(finding) else { continue };
        let no_card = [CardName { index: None, name: String::new(), pci_address: None }];
        for card in if finding.cards.is_empty() { &no_card[..] } else { &finding.cards } {
            let mut labels = own_labels.clone();
            labels.extend(card_labels(card.index, &card.name, card.pci_address.as_ref()));
            labels.push(label("code", &finding.code.to_string()));
            *counts.entry(labels).or_default() += 1.0;
        }
    }
    counts.into_iter().map(|(labels, value)| Sample { labels, value }).collect()
}

fn device_info(device: &TriedDevice) -> Sample {
    let labels = card_labels(Some(device.index), &device.name, device.pci_address.as_ref());
    Sample { labels: labels.into(), value: 1.0 }
}

fn card_labels(index: Option<usize>, name: &str, address: Option<&PciAddress>) -> [String; 3] {
    [
        label("index", &index.map(|index| index.to_string()).unwrap_or_default()),
        label("name", name),
        label("pci_address", &address.map(ToString::to_string).unwrap_or_default()),
    ]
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
