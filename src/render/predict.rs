//! The table of `predict`.

use starpu_machine::api::Api;
use starpu_machine::bus::Prediction;
use starpu_machine::inventory::Node;
use starpu_machine::units::{count, size, time};

use super::json::word;
use super::page::{Page, Tone};

/// `devices` are the names of `OpenCL 0` and so on, where they are known.
pub fn page(bytes: u64, predictions: &[Prediction], devices: &[String]) -> Page {
    let mut page = Page::new();
    page.heading(&format!("Moving {} ({})", size(bytes), count(bytes as usize, "byte")));
    if predictions.is_empty() {
        page.line("The calibration has no link: it found one memory node. `starpu machine-display` says why a device is not in use.");
    }
    let rows = predictions.iter().map(|own| {
        vec![
            format!("{} > {}", own.from, own.to),
            own.memory.to_string(),
            time(own.time_us),
            format!("{} to {}", time(own.low_us), time(own.high_us)),
            word(own.basis).replace('-', " "),
        ]
    });
    page.table(&["Link", "Memory", ">Time", "Range", "Basis"], rows);
    for (index, name) in devices.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
        page.toned(Tone::Dim, &format!("{} is {name}", Node::Device(Api::OpenCl, index)));
    }
    page
}
