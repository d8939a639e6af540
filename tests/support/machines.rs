//! Made-up hardware: a card in the system tree, and the records of other hosts.

use std::os::unix::fs::symlink;

use super::{Gpu, Lab, json, project};

const PORT: &str = "root/sys/devices/pci0000:00/0000:00:01.0";
const CARD: &str = "root/sys/devices/pci0000:00/0000:00:01.0/0000:03:00.0";

/// Puts a GPU on the lab's PCI bus.
pub fn card(lab: &Lab, vendor: &str, kernel_driver: Option<&str>) {
    [("class", "0x030200"), ("vendor", vendor), ("device", "0x2330")]
        .iter()
        .for_each(|(name, value)| _ = lab.write(&format!("{CARD}/{name}"), value));
    std::fs::create_dir_all(lab.path("root/sys/bus/pci/devices")).unwrap();
    symlink(lab.path(CARD), lab.path("root/sys/bus/pci/devices/0000:03:00.0")).unwrap();
    kernel_driver.iter().for_each(|name| {
        symlink(format!("../drivers/{name}"), lab.path(CARD).join("driver")).unwrap()
    });
}

/// A lab whose GPU has these speeds and widths: its port's best, its own best, and its current one.
pub fn linked(gpu: Gpu, [port, most, now]: [(&str, &str); 3]) -> Lab {
    let lab = Lab::new();
    card(&lab, "0x10de", Some("nvidia"));
    for (folder, which, (speed, width)) in
        [(PORT, "max", port), (CARD, "max", most), (CARD, "current", now)]
    {
        lab.write(&format!("{folder}/{which}_link_speed"), format!("{speed} GT/s PCIe\n"));
        lab.write(&format!("{folder}/{which}_link_width"), width);
    }
    let on_load =
        gpu.on_load.clone().map(|(_, speed)| (lab.path(CARD).join("current_link_speed"), speed));
    lab.gpus([Gpu { pci_bus: Some(3), on_load, ..gpu }])
}

/// The fixture's record under another name, with every time multiplied and some text replaced.
pub fn host(lab: &Lab, file: &str, name: &str, slowdown: f64, edits: &[(&str, &str)]) {
    let text = std::fs::read_to_string(project("tests/fixtures/record-1.toml")).unwrap();
    let line = |line: &str| match line.split_once("_us = [") {
        Some((key, list)) => format!(
            "{key}_us = {:?}\n",
            list.trim_end_matches(']')
                .split(", ")
                .map(|us| us.parse::<f64>().unwrap() * slowdown)
                .collect::<Vec<_>>()
        ),
        None => format!("{line}\n"),
    };
    let text =
        text.lines().map(line).collect::<String>().replace("\"node1\"", &json!(name).to_string());
    lab.write(
        &format!("{file}.toml"),
        edits.iter().fold(text, |text, (old, new)| text.replace(old, new)),
    );
}
