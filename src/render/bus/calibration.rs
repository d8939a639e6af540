//! The page of `calibrate-bus`.

use starpu_machine::bus::{Link, Source};
use starpu_machine::inventory::Machine;
use starpu_machine::sampling::{Calibration, StoreOutcome};
use starpu_machine::units::rate;

use super::caveats::caveats;
use super::device;
use super::links::{self, MAX_ROWS};
use crate::render::page::{Page, Tone};

pub fn page(machine: &Machine, calibration: &Calibration, verbose: bool) -> Page {
    let mut page = Page::new();
    for view in machine.views() {
        device::section(&mut page, view, machine, calibration, verbose);
    }
    host_section(&mut page, machine, calibration);

    let links = &calibration.links;
    let between_numa_nodes: Vec<_> =
        links.iter().filter(|link| link.from.is_host() && link.to.is_host()).collect();
    links_section(&mut page, "Between NUMA nodes", &between_numa_nodes, verbose);
    let derived: Vec<_> = links.iter().filter(|link| link.source == Source::Derived).collect();
    let title = "Between devices, derived: down to the host, then up";
    links_section(&mut page, title, &derived, verbose);

    page.gap();
    stored_files(&mut page, calibration);
    page
}

fn host_section(page: &mut Page, machine: &Machine, calibration: &Calibration) {
    page.heading("Host");
    let copies = calibration.record.iter().flat_map(|record| &record.host_copies);
    let rates_within_a_node =
        copies.filter(|copy| copy.from == copy.to).map(|copy| copy.curve.bandwidth_mb_s().median);
    if let Some(best) = rates_within_a_node.reduce(f64::max) {
        page.line(&format!("One thread copies within a NUMA node at {}.", rate(best)));
    }
    if machine.device_nodes().is_empty() {
        page.line("No OpenCL device is in use, so the set is for the host alone.");
    }
}

/// Lists the links, or gives only the range of their rates if there are many.
fn links_section(page: &mut Page, title: &str, links: &[&Link], verbose: bool) {
    if links.is_empty() {
        return;
    }
    page.heading(title);
    if links.len() > MAX_ROWS && !verbose {
        let rates = || links.iter().map(|link| link.bandwidth_mb_s);
        let lowest = rate(rates().fold(f64::MAX, f64::min));
        let highest = rate(rates().fold(0.0, f64::max));
        let count = links.len();
        page.line(&format!("{count} links, from {lowest} to {highest}; --verbose lists them."));
    } else {
        links::table(page, links);
    }
    caveats(page, links);
}

fn stored_files(page: &mut Page, calibration: &Calibration) {
    let record = calibration.location.record_file();
    let record = record.display();
    match calibration.stored {
        StoreOutcome::All => {
            page.labelled("Stored", Tone::Good, &format!("{record} and StarPU's six files"));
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
