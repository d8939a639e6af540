//! The page of `calibrate-bus`.

use starpu_machine::api::Api;
use starpu_machine::bus::{Link, Source};
use starpu_machine::inventory::Machine;
use starpu_machine::sampling::{Basis, Calibration, Layout, StoreOutcome};
use starpu_machine::units::{count, rate};

use super::caveats::{caveats, single_run};
use super::{device, links, overview};
use crate::render::matrix::{Figure, Matrices};
use crate::render::page::{Page, Tone};

/// With more memory nodes of devices than this, each gets a row and not a section.
const MAX_SECTIONS: usize = 2;
/// With more than this, the rates between NUMA nodes get one line, so that the page fits a screen.
const MAX_DEVICES_BESIDE_NUMA_MATRIX: usize = 8;

pub fn page(machine: &Machine, calibration: &Calibration, verbose: bool) -> Page {
    let mut page = Page::new();
    let device_count = machine.device_nodes().len();
    let has_sections = verbose || device_count <= MAX_SECTIONS;
    if !has_sections {
        overview::section(&mut page, machine, calibration);
    }
    for view in machine.views().filter(|view| has_sections || view.node.is_none()) {
        device::section(&mut page, view, machine, calibration, verbose);
    }
    host_section(&mut page, machine, calibration);

    let links = &calibration.links;
    let matrices = Matrices::new(links, Some(machine), Figure::Rate);
    if machine.topology.numa_nodes.len() > 1 || !has_sections {
        page.matrix(matrices.devices_by_nodes());
    }
    page.matrix(matrices.device_pairs());
    if device_count <= MAX_DEVICES_BESIDE_NUMA_MATRIX {
        page.matrix(matrices.numa_pairs());
    } else {
        page.matrix_in_brief(matrices.numa_pairs());
    }
    let is_between_likes = |link: &&Link| link.from.is_host() == link.to.is_host();
    if verbose {
        let (derived, others): (Vec<_>, Vec<_>) =
            links.iter().filter(is_between_likes).partition(|link| link.source == Source::Derived);
        links_section(&mut page, "Between NUMA nodes and between devices", &others);
        links_section(&mut page, "Between devices, derived: down to the host, then up", &derived);
    }
    let is_without_section = |link: &&Link| !has_sections || is_between_likes(link);
    let measured = links.iter().filter(|link| link.source != Source::Derived);
    caveats(&mut page, &measured.filter(is_without_section).collect::<Vec<_>>());

    page.gap();
    single_run(&mut page, &links.iter().collect::<Vec<_>>());
    stored_files(&mut page, machine, calibration);
    page
}

fn host_section(page: &mut Page, machine: &Machine, calibration: &Calibration) {
    let copies = calibration.record.iter().flat_map(|record| &record.host_copies);
    let rates_within_a_node =
        copies.filter(|copy| copy.from == copy.to).map(|copy| copy.curve.bandwidth_mb_s().median);
    let mut lines = Vec::new();
    if let Some(best) = rates_within_a_node.reduce(f64::max) {
        lines.push(format!("One thread copies within a NUMA node at {}.", rate(best)));
    }
    if machine.device_nodes().is_empty() {
        let api = if machine.apis.contains(&Api::OpenCl) { Api::OpenCl } else { Api::Cuda };
        lines.push(format!("No {api} device is in use, so the set is for the host alone."));
    }
    if !lines.is_empty() {
        page.heading("Host");
        lines.iter().for_each(|line| page.line(line));
    }
}

fn links_section(page: &mut Page, title: &str, links: &[&Link]) {
    if !links.is_empty() {
        page.heading(title);
        links::table(page, links);
    }
}

fn stored_files(page: &mut Page, machine: &Machine, calibration: &Calibration) {
    let record = calibration.location.record_file();
    let record = record.display();
    match calibration.stored {
        StoreOutcome::All => {
            page.labelled("Stored", Tone::Good, &format!("{record} and StarPU's six files"));
            if let Some(layout) = &calibration.layout {
                page.line(&describe_build(layout, machine));
            }
        }
        StoreOutcome::RecordOnly => {
            let text = format!("{record}; StarPU's files were left alone");
            page.labelled("Stored", Tone::Warn, &text);
        }
        StoreOutcome::Untouched | StoreOutcome::Failed => {
            let text = format!("the figures in {}", calibration.location.folder.display());
            page.labelled("Unchanged:", Tone::Warn, &text);
        }
    }
}

/// Says which StarPU the files are for and why, and what of the machine they leave out.
fn describe_build(layout: &Layout, machine: &Machine) -> String {
    let mut parts = Vec::new();
    for api in Api::ALL {
        let present = machine.views_through(api).filter(|view| view.node.is_some()).count();
        parts.push((layout.device_count(api, machine), present, format!("{api} device")));
    }
    parts.push((layout.numa_nodes, machine.topology.numa_nodes.len(), "NUMA node".into()));
    parts.retain(|(counted, present, _)| counted < present);

    let mut text = format!("They are for {}.", layout.target);
    if !parts.is_empty() {
        let describe = |(counted, present, noun): &(_, _, String)| {
            format!("{counted} of {}", count(*present, noun))
        };
        text += &format!(
            " It counts {}.",
            parts.iter().map(describe).collect::<Vec<_>>().join(" and ")
        );
        if !matches!(layout.target.basis, Basis::Named(_)) {
            text += " --starpu-build names another.";
        }
    }
    text
}
