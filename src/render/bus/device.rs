//! The section of `calibrate-bus` about one device.

use starpu_machine::api::Api;
use starpu_machine::bus::{Direction, Extras, Figures, Link, Memory, Point, Source};
use starpu_machine::inventory::{Machine, View};
use starpu_machine::sampling::{Calibration, DeviceRecord};
use starpu_machine::units::{rate, size, time};

use super::caveats::caveats;
use super::links::{self, nearest_node, point_mb_s, route};
use crate::render::page::{Page, Tone};
use crate::render::table::{Column, Fact};

const CURVE_COLUMNS: [Column; 5] = [
    Column::figures("Size"),
    Column::figures("Median"),
    Column::text("Interval"),
    Column::figures("Rate"),
    Column::figures("Samples"),
];

/// Shows the device's figures, or why it was skipped. A device whose measurement failed has been
/// reported as an error, and gets no section.
pub(super) fn section(
    page: &mut Page,
    view: &View,
    machine: &Machine,
    calibration: &Calibration,
    verbose: bool,
) {
    let Some(node) = view.node else { return skipped(page, view) };
    let record = calibration.record.as_ref();
    let Some(device) = record.and_then(|record| record.device(view, machine)) else { return };
    let links: Vec<_> = calibration
        .links
        .iter()
        .filter(|link| link.from.is_host() != link.to.is_host())
        .filter(|link| link.source == Source::Measured && [link.from, link.to].contains(&node))
        .collect();
    // The matrix has the other NUMA nodes.
    let nearest =
        machine.device_node(node).and_then(|device| nearest_node(&device, &calibration.links));
    let is_shown = |link: &&Link| verbose || Some(link.from.min(link.to)) == nearest;

    page.heading(&format!("{node}: {}", view.info.full_name()));
    links::table_with_curves(page, &links.iter().copied().filter(is_shown).collect::<Vec<_>>());
    if verbose {
        for link in &links {
            curve(page, link);
        }
    }
    page.gap();
    page.facts(facts(device));
    caveats(page, &links);
    for note in &device.figures.notes {
        page.labelled("  note:", Tone::Warn, note);
    }
}

fn skipped(page: &mut Page, view: &View) {
    if let Some(reason) = &view.exclusion {
        page.heading(&format!("Device {}: {}", view.card, view.info.name));
        page.labelled("  skipped:", Tone::Warn, &reason.to_string());
    }
}

fn curve(page: &mut Page, link: &Link) {
    let row = |point: &Point| {
        vec![
            size(point.bytes),
            time(point.median_us),
            format!("{} to {}", time(point.low_us), time(point.high_us)),
            rate(point_mb_s(point)),
            if point.samples == 0 { "inferred".into() } else { point.samples.to_string() },
        ]
    };
    page.gap();
    page.line(&format!("{}, {}", route(link.from, link.to), link.memory));
    page.table(&CURVE_COLUMNS, link.curve.iter().map(row));
}

/// A device's rates from its best NUMA node, for one kind of memory.
struct BestRates {
    up_mb_s: f64,
    down_mb_s: f64,
}

impl BestRates {
    fn of(figures: &Figures, memory: Memory) -> Option<Self> {
        Some(Self {
            up_mb_s: figures.best_mb_s(Direction::Up, memory)?,
            down_mb_s: figures.best_mb_s(Direction::Down, memory)?,
        })
    }
}

fn facts(device: &DeviceRecord) -> Vec<Fact> {
    let figures = &device.figures;
    let mut facts = Vec::new();
    if let Some(pinned) = BestRates::of(figures, Memory::Pinned)
        && let Some(pageable) = BestRates::of(figures, Memory::Pageable)
    {
        if !device.shares_host_memory {
            facts.extend(use_of_pcie_link(figures));
        }
        facts.push(gain_from_pinning(&pinned, &pageable));
        facts.extend(all_at_once(figures, &pinned));
    }
    if let Some(extras) = &figures.extras {
        facts.extend(extra_rates(extras, device.api));
    }
    if let Some(launch_us) = figures.launch_us {
        facts.push(Fact::new("Launch", format!("{} for an empty kernel", time(launch_us.median))));
    }
    facts
}

fn use_of_pcie_link(figures: &Figures) -> Option<Fact> {
    let pcie = figures.pcie?;
    let share = figures.pcie_share()?;
    let verdict = if figures.pcie_in_use().is_none() {
        "copies are faster, so they take another path".into()
    } else {
        format!("pinned copies reach {:.0} % of it", share * 100.0)
    };
    Some(Fact::new("Link", format!("{pcie}, {} on paper; {verdict}", rate(pcie.capacity_mb_s()))))
}

fn gain_from_pinning(pinned: &BestRates, pageable: &BestRates) -> Fact {
    let up = pinned.up_mb_s / pageable.up_mb_s;
    let down = pinned.down_mb_s / pageable.down_mb_s;
    Fact::new("Pinning", format!("{up:.1}x the pageable rate up, {down:.1}x down"))
}

/// Compares the device's rate while all devices were uploading with its rate alone.
fn all_at_once(figures: &Figures, alone: &BestRates) -> Option<Fact> {
    let together_mb_s = figures.together_mb_s?.median;
    let percent = together_mb_s / alone.up_mb_s * 100.0;
    let mut text = format!("{} up, {percent:.0} % of its rate alone", rate(together_mb_s));
    if figures.shares_a_link() == Some(true) {
        text += "; it shares a link or the host's memory bus";
    }
    Some(Fact::new("All at once", text))
}

fn extra_rates(extras: &Extras, api: Api) -> Vec<Fact> {
    let mut both_ways = format!("{} in sum", rate(extras.both_ways_mb_s.median));
    if let Some((up, down)) = extras.both_ways_up_mb_s.zip(extras.both_ways_down_mb_s) {
        both_ways = format!("{} up and {} down, {both_ways}", rate(up.median), rate(down.median));
    }
    let within_device = rate(extras.within_device_mb_s.median);
    let mut facts = vec![
        Fact::new("Both ways", both_ways),
        Fact::new("On device", format!("{within_device} from buffer to buffer")),
    ];
    if api.has_mapping() {
        let mapping = extras.map_mb_s.map_or("zero-copy".into(), |map| rate(map.median));
        facts.push(Fact::new("Mapping", mapping));
    }
    facts
}
