//! The HTML page of `burn-in`, which has all that a vendor asks for.

use std::time::{Duration, SystemTime};

use maud::{Markup, html};
use starpu_machine::finding::Outcome;

use super::parts::{document, rows, table, text};
use crate::burn_in::{DeviceReport, Moment, Report, Verdict};
use crate::render::burn_in::{
    Peaks, by_model, conclusion, model_title, summary_row, summary_titles,
};
use crate::render::json;

const COLORS: [&str; 8] =
    ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000", "#888"];
/// A chart's size, and the corners of the area within it that holds the curves.
const SIZE: [f64; 2] = [480.0, 220.0];
const LEFT: f64 = 48.0;
const RIGHT: f64 = 466.0;
const TOP: f64 = 28.0;
const BOTTOM: f64 = 196.0;

/// Pairs of seconds and a value.
type Curve = Vec<(f64, f64)>;

pub fn burn_in(report: &Report) -> String {
    let ended = humantime::format_rfc3339_seconds(
        SystemTime::UNIX_EPOCH + Duration::from_secs(report.ended_at),
    );
    let finding_rows = report.findings.iter().map(|finding| {
        let state = if finding.outcome == Outcome::Unchecked {
            "unchecked".into()
        } else {
            json::word(finding.severity)
        };
        let effects = finding.effects.iter().map(|effect| effect.summary.clone());
        let lines: Vec<_> = [finding.summary.clone()]
            .into_iter()
            .chain(effects)
            .chain(finding.fix.iter().map(ToString::to_string))
            .collect();
        vec![state, finding.code.to_string(), lines.join("\n")]
    });
    let body = html! {
        p class=[(report.verdict != Verdict::Pass).then_some("remark")] { strong { (conclusion(report)) } }
        p { "Ended " (ended) ", by starpu " (report.version) "." } "\n"
        @for likes in by_model(report) { (model(&likes, report.elapsed_s)) }
        (table("Findings", &["", "Code", "What was seen"], finding_rows))
        (table("Cards", &["Device", "Serial number", "UUID", "VBIOS", "Driver"], report.devices.iter().map(identity_row)))
    };
    document(&format!("Burn-in of {}", report.host), body)
}

fn identity_row(device: &DeviceReport) -> Vec<String> {
    let known = [&device.serial, &device.uuid, &device.vbios]
        .map(|value| value.clone().unwrap_or_default());
    [device.index.to_string()]
        .into_iter()
        .chain(known)
        .chain([device.driver_version.clone()])
        .collect()
}

fn model(likes: &[&DeviceReport], seconds: f64) -> Markup {
    let peaks = Peaks::of(likes);
    let sensor = |read: fn(&Moment) -> Option<u32>| -> Vec<Curve> {
        let curve = |device: &&DeviceReport| {
            device
                .readings
                .iter()
                .filter_map(|moment| Some((moment.at_s, read(moment)?.into())))
                .collect()
        };
        likes.iter().map(curve).collect()
    };
    let paces = likes
        .iter()
        .map(|device| device.soak.pace.iter().map(|&(at_s, pace)| (at_s, 100.0 * pace)).collect());
    html! {
        h2 { (text(&model_title(likes))) } "\n"
        (rows(&summary_titles(), &Vec::from_iter(likes.iter().map(|device| summary_row(device)))))
        (rows(&Vec::from_iter(peaks.titles.iter().map(String::as_str)), &peaks.rows))
        p.legend {
            @for (device, color) in likes.iter().zip(COLORS.iter().cycle()) {
                span style={ "color: " (color) } { "— Device " (device.index) } " "
            }
        } "\n"
        div.charts {
            (chart("Pace of the soak, % of the peaks", &Vec::from_iter(paces), seconds))
            (chart("Power, W", &sensor(|moment| moment.sensors.power_w), seconds))
            (chart("Temperature, C", &sensor(|moment| moment.sensors.temperature_c), seconds))
            (chart("Clock, MHz", &sensor(|moment| moment.sensors.clock_mhz), seconds))
        } "\n"
    }
}

/// Round numbers from 0, of which the last is at least `highest`.
fn ticks(highest: f64) -> Vec<f64> {
    let highest = highest.clamp(5.0, 1e12);
    let decade = 10f64.powf((highest / 5.0).log10().floor());
    let step = [1.0, 2.0, 5.0]
        .into_iter()
        .map(|factor| factor * decade)
        .find(|step| highest / step <= 6.5)
        .unwrap_or(10.0 * decade);
    (0..=(highest / step).ceil() as u32).map(|index| f64::from(index) * step).collect()
}

/// Draws a curve for each card, or nothing if none has a point.
fn chart(title: &str, curves: &[Curve], seconds: f64) -> Markup {
    let Some(highest) = curves.iter().flatten().map(|point| point.1).reduce(f64::max) else {
        return html! {};
    };
    let values = ticks(highest);
    let x = |at_s: f64| (LEFT + (RIGHT - LEFT) * at_s / seconds).round();
    let y = |value: f64| (BOTTOM - (BOTTOM - TOP) * value / values[values.len() - 1]).round();
    html! {
        svg viewBox={ "0 0 " (SIZE[0]) " " (SIZE[1]) } role="img" aria-label=(title) {
            text x=(LEFT) y="14" font-weight="bold" { (title) }
            @for &value in &values {
                line x1=(LEFT) x2=(RIGHT) y1=(y(value)) y2=(y(value)) stroke="#ddd" {}
                text x=(LEFT - 6.0) y=(y(value) + 4.0) text-anchor="end" { (value) }
            }
            @for at_s in ticks(seconds).into_iter().filter(|&at_s| at_s <= seconds) {
                text x=(x(at_s)) y=(BOTTOM + 16.0) text-anchor="middle" { (at_s) " s" }
            }
            @for (curve, color) in curves.iter().zip(COLORS.iter().cycle()) {
                polyline fill="none" stroke=(color) stroke-width="1.5"
                    points=(curve.iter().map(|&(at_s, value)| format!("{},{} ", x(at_s), y(value))).collect::<String>()) {}
            }
        } "\n"
    }
}
