//! The section of `machine-display` about the drivers and their devices.

use starpu_machine::api::{Api, DeviceInfo, DeviceKind, Driver, PlatformInfo};
use starpu_machine::inventory::{Card, Machine, View};
use starpu_machine::topology::Origin;
use starpu_machine::units::{count, ranges, size};

use crate::placement::Placement;
use crate::render::json;
use crate::render::page::{Page, Tone, printable};
use crate::render::table::{Column, Row};

// A version begins with the API's name and number, and goes on with whatever the vendor likes. Only
// this many of its words are shown.
const PLATFORM_VERSION_WORDS: usize = 4;
const DEVICE_VERSION_WORDS: usize = 2;

const MAX_CARDS_APART: usize = 3;

const DRIVER_COLUMNS: [Column; 3] =
    [Column::text("Driver"), Column::text("Status"), Column::text("Platform")];

pub(super) fn section(page: &mut Page, placement: &Placement, verbose: bool) {
    let machine = placement.machine;
    let has_drivers = |api| machine.drivers.iter().any(|driver| driver.api == api);
    let apis = machine.apis.iter().filter(|&&api| api == machine.apis[0] || has_drivers(api));
    page.heading(&apis.map(|api| api.name()).collect::<Vec<_>>().join(" and "));
    if machine.topology.origin == Origin::OtherMachine {
        page.line("Its drivers cannot be asked from here, and nothing is measured or stored.");
        for gpu in placement.gpus().filter(|_| !verbose && !placement.is_worth_showing()) {
            page.line(&format!("On its PCI bus: {} at {}", gpu.short_name(), gpu.pci.address));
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
    // The map tells cards apart, so where it has many, those that are alike share a description.
    let mapped: Vec<_> =
        placement.gpus().flat_map(|entry| &entry.devices).map(|card| card.id).collect();
    let is_alike = |first: &Card, second: &Card| {
        let facts = |card: &Card| {
            let reasons = (card.exclusion().cloned(), card.exclusion_by_starpu().cloned());
            (card.name.clone(), model_details(card), reasons, mapped.contains(&card.id))
        };
        !verbose
            && mapped.len() > MAX_CARDS_APART
            && facts(first) == facts(second)
            && mapped.contains(&first.id)
    };
    for cards in machine.cards.chunk_by(is_alike) {
        page.gap();
        describe_cards(page, cards, machine, verbose);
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

fn describe_cards(page: &mut Page, cards: &[Card], machine: &Machine, verbose: bool) {
    let card = &cards[0];
    let view = card.main_view();
    let mut details = model_details(card);
    details.extend(place_details(cards, machine));
    if verbose {
        details.extend(further_details(view));
    }
    let label = format!("  Device {}", ranges(cards.iter().map(|card| card.id.index())));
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

fn model_details(card: &Card) -> Vec<String> {
    let info = &card.main_view().info;
    let version = |view: &View| first_words(&view.info.version, DEVICE_VERSION_WORDS);
    vec![
        size(info.memory_bytes),
        card.views().iter().map(version).collect::<Vec<_>>().join(" and "),
        format!("driver {}", info.driver_version),
        format!("aligned to {}", size(info.alignment_bytes)),
    ]
}

fn place_details(cards: &[Card], machine: &Machine) -> Vec<String> {
    let alone = cards.first().filter(|_| cards.len() == 1);
    let address = alone.and_then(|card| card.main_view().info.pci_address.as_ref());
    let mut details = Vec::from_iter(address.map(|address| format!("PCI {address}")));
    let ordinals =
        ranges(cards.iter().filter_map(|card| Some(card.view(Api::Cuda)?.node?.ordinal())));
    if !ordinals.is_empty() {
        details.push(format!("known to CUDA as {ordinals}"));
    }
    if let Some(numa_node) = alone.and_then(|card| card.numa_node)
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
