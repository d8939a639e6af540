//! The section of `machine-display` about the drivers and their devices.

use starpu_machine::api::{Api, DeviceInfo, DeviceKind, Driver, PlatformInfo};
use starpu_machine::inventory::{Card, Machine, View};
use starpu_machine::topology::Origin;
use starpu_machine::units::{count, size};

use crate::render::json;
use crate::render::page::{Page, Tone, printable};
use crate::render::table::{Column, Row};

// A version begins with the API's name and number, and goes on with whatever the vendor likes. Only
// this many of its words are shown.
const PLATFORM_VERSION_WORDS: usize = 4;
const DEVICE_VERSION_WORDS: usize = 2;

const DRIVER_COLUMNS: [Column; 3] =
    [Column::text("Driver"), Column::text("Status"), Column::text("Platform")];

pub(super) fn section(page: &mut Page, machine: &Machine, verbose: bool) {
    let has_drivers = |api| machine.drivers.iter().any(|driver| driver.api == api);
    let apis = machine.apis.iter().filter(|&&api| api == machine.apis[0] || has_drivers(api));
    page.heading(&apis.map(|api| api.name()).collect::<Vec<_>>().join(" and "));
    if machine.topology.origin == Origin::OtherMachine {
        page.line("Its drivers cannot be asked from here, and nothing is measured or stored.");
        for gpu in &machine.pci_gpus {
            page.line(&format!("On its PCI bus: {gpu}"));
        }
        return;
    }
    page.table(&DRIVER_COLUMNS, machine.drivers.iter().map(|driver| driver_row(driver, verbose)));
    if verbose && let Some(loader) = machine.loader(Api::OpenCl) {
        page.line(&format!("Loader: {loader}"));
    }
    if machine.cards.is_empty() {
        page.line("No device.");
    }
    for card in &machine.cards {
        page.gap();
        describe_card(page, card, machine, verbose);
    }
}

fn driver_row(driver: &Driver, verbose: bool) -> Row {
    let name = if verbose {
        format!("{} from {}", driver.library, driver.source)
    } else {
        driver.short_name().into()
    };
    let version_words = if verbose { usize::MAX } else { PLATFORM_VERSION_WORDS };
    let describe = |platform: &PlatformInfo| {
        format!("{} ({})", platform.name, first_words(&platform.version, version_words))
    };
    let platforms: Vec<_> = driver.platforms.iter().map(describe).collect();
    vec![name, json::word(driver.status).replace('-', " "), platforms.join(", ")]
}

fn describe_card(page: &mut Page, card: &Card, machine: &Machine, verbose: bool) {
    let view = card.main_view();
    let mut details = main_details(card, machine);
    if verbose {
        details.extend(further_details(view));
    }
    let label = format!("  Device {}", card.id);
    let width = label.len();
    let name = format!("{} ({})", view.info.full_name(), device_kind(&view.info));
    page.labelled(&label, Tone::Plain, &printable(&name));
    page.labelled(&" ".repeat(width), Tone::Plain, &printable(&details.join(", ")));
    if let Some(reason) = card.exclusion() {
        page.labelled(&format!("{:>width$}", "unused:"), Tone::Warn, &reason.to_string());
    } else if let Some(reason) = card.exclusion_by_starpu() {
        page.labelled(&format!("{:>width$}", "no worker:"), Tone::Warn, &reason.to_string());
    }
}

fn main_details(card: &Card, machine: &Machine) -> Vec<String> {
    let info = &card.main_view().info;
    let version = |view: &View| first_words(&view.info.version, DEVICE_VERSION_WORDS);
    let mut details = vec![
        size(info.memory_bytes),
        card.views().iter().map(version).collect::<Vec<_>>().join(" and "),
        format!("driver {}", info.driver_version),
        format!("aligned to {}", size(info.alignment_bytes)),
    ];
    if let Some(address) = &info.pci_address {
        details.push(format!("PCI {address}"));
    }
    if let Some(node) = card.view(Api::Cuda).and_then(|view| view.node) {
        details.push(format!("known to CUDA as {}", node.ordinal()));
    }
    if let Some(numa_node) = card.numa_node
        && machine.topology.numa_nodes.len() > 1
    {
        details.push(format!("on NUMA {numa_node}"));
    }
    details
}

fn further_details(view: &View) -> Vec<String> {
    let info = &view.info;
    let mut details = vec![
        info.vendor.clone(),
        info.language_version.clone(),
        count(info.compute_units as usize, "compute unit"),
        format!("largest buffer {}", size(info.max_allocation_bytes)),
        format!("local memory {}", size(info.local_memory_bytes)),
        format!("budget {}", size(view.budget_bytes)),
    ];
    if let Some(uuid) = &info.uuid {
        details.push(format!("UUID {uuid}"));
    }
    details.extend(info.extensions.iter().cloned());
    details
}

pub fn device_kind(info: &DeviceInfo) -> &'static str {
    match info.kind {
        DeviceKind::Gpu if info.shares_host_memory => "GPU, shares the host's memory",
        DeviceKind::Gpu => "GPU",
        DeviceKind::Accelerator if info.shares_host_memory => {
            "accelerator, shares the host's memory"
        }
        DeviceKind::Accelerator => "accelerator",
        DeviceKind::Cpu => "CPU, shares the host's cores and memory",
        DeviceKind::Simulator => "simulator",
        DeviceKind::Custom => "custom",
    }
}

fn first_words(text: &str, number: usize) -> String {
    text.split_whitespace().take(number).collect::<Vec<_>>().join(" ")
}
