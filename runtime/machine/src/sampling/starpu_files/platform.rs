//! The two `.platform` files, which describe the machine to StarPU's SimGrid simulation builds.

use std::collections::BTreeMap;

use super::layout::Layout;
use super::preference::RankedDevice;
use super::routes::{Route, Shared};
use crate::api::Backend;
use crate::inventory::Node;
use crate::settings::StarpuVersion;
use crate::units::is_unprintable;

/// StarPU gives every core and device this speed, in operations a second.
const PROCESSOR_SPEED: u32 = 2_000_000_000;
/// This is the speed of the two SimGrid hosts that compute nothing.
const IDLE_SPEED: u32 = 1;
/// The SimGrid host that stands for the main memory.
const RAM: &str = "RAM";
/// These switch off SimGrid's model of TCP, which does not apply to a bus.
const NETWORK_PROPERTIES: [(&str, &str); 5] = [
    ("TCP-gamma", "-1"),
    ("latency-factor", "1"),
    ("bandwidth-factor", "1"),
    ("crosstraffic", "0"),
    ("weight-S", "0.0"),
];

/// How one version of SimGrid's format spells things.
pub(super) struct Dialect {
    version: u8,
    dtd: &'static str,
    /// What stands between the words of a property's name.
    word_separator: &'static str,
    speed_attribute: &'static str,
    speed_unit: &'static str,
    bandwidth_unit: &'static str,
    latency_unit: &'static str,
}

pub(super) const SIMGRID_3: Dialect = Dialect {
    version: 3,
    dtd: "simgrid.dtd",
    word_separator: "_",
    speed_attribute: "power",
    speed_unit: "",
    bandwidth_unit: "",
    latency_unit: "",
};

pub(super) const SIMGRID_4: Dialect = Dialect {
    version: 4,
    dtd: "simgrid/simgrid.dtd",
    word_separator: "-",
    speed_attribute: "speed",
    speed_unit: "f",
    bandwidth_unit: "Bps",
    latency_unit: "s",
};

/// The whole file.
pub(super) fn text(
    dialect: &Dialect,
    cores: usize,
    devices: &[RankedDevice],
    routes: &[Route],
    layout: &Layout,
) -> String {
    let mut document = Document { dialect, text: String::new() };
    document.header();
    document.line(r#"  <AS id="AS0" routing="Full">"#);
    document.hosts(cores, devices);
    document.network(routes, layout);
    document.line("  </AS>");
    document.line("</platform>");
    document.text
}

/// A memory node's name without its space, such as `OpenCL0`.
fn host_id(node: Node) -> String {
    node.to_string().replace(' ', "")
}

/// A file that is being written.
struct Document<'a> {
    dialect: &'a Dialect,
    text: String,
}

impl Document<'_> {
    fn line(&mut self, line: &str) {
        self.text += line;
        self.text += "\n";
    }

    fn header(&mut self) {
        let Dialect { version, dtd, word_separator, .. } = self.dialect;
        self.line("<?xml version='1.0'?>");
        self.line(&format!("<!DOCTYPE platform SYSTEM 'http://simgrid.gforge.inria.fr/{dtd}'>"));
        self.line(&format!(r#"<platform version="{version}">"#));
        self.line(r#"  <config id="General">"#);
        for (name, value) in NETWORK_PROPERTIES {
            let name = name.replace('-', word_separator);
            self.line(&format!(r#"    <prop id="network/{name}" value="{value}"/>"#));
        }
        self.line("  </config>");
    }

    fn hosts(&mut self, cores: usize, devices: &[RankedDevice]) {
        let Dialect { speed_attribute, speed_unit, .. } = self.dialect;
        let attributes =
            |id: &str, speed| format!(r#"id="{id}" {speed_attribute}="{speed}{speed_unit}""#);

        self.line(&format!("    <host {}/>", attributes("MAIN", IDLE_SPEED)));
        for core in 0..cores {
            let id = format!("CPU{core}");
            self.line(&format!("    <host {}/>", attributes(&id, PROCESSOR_SPEED)));
        }
        for RankedDevice { device, .. } in devices {
            let id = host_id(device.node);
            let info = &device.view.info;
            let model = quick_xml::escape::escape(info.name.replace(is_unprintable, " "));
            self.line(&format!("    <host {}>", attributes(&id, PROCESSOR_SPEED)));
            self.line(&format!(r#"      <prop id="model" value="{model}"/>"#));
            self.line(&format!(r#"      <prop id="memsize" value="{}"/>"#, info.memory_bytes));
            if Backend::of(device.view.api).copies_between_devices {
                self.line(r#"      <prop id="memcpy_peer" value="1"/>"#);
            }
            self.line("    </host>");
        }
        self.line(&format!("    <host {}/>", attributes(RAM, IDLE_SPEED)));
    }

    /// Every route crosses a link of its own. A shared link is as fast as the fastest route over
    /// it.
    fn network(&mut self, routes: &[Route], layout: &Layout) {
        let name = |shared: &Shared| match (shared, layout.version) {
            (Shared::Interconnect, StarpuVersion::V1_3) => "Host".into(),
            (Shared::Interconnect, StarpuVersion::V1_4) => "Interconnect".into(),
            (Shared::Up(hop), _) => format!("PCI:{hop} up"),
            (Shared::Down(hop), _) => format!("PCI:{hop} down"),
        };
        let mut rates = BTreeMap::from([(&Shared::Interconnect, 0.0)]);
        for Route { link, shared } in routes {
            // StarPU's files always have the interconnect, at the best rate with the host.
            let with_host =
                (link.from.is_host() || link.to.is_host()).then_some(&Shared::Interconnect);
            for shared in shared.iter().chain(with_host) {
                let mb_s = rates.entry(shared).or_default();
                *mb_s = link.bandwidth_mb_s.max(*mb_s);
            }
        }
        if layout.version == StarpuVersion::V1_4 {
            for index in 0..layout.numa_nodes {
                self.link(&host_id(Node::Numa(index)), rates[&Shared::Interconnect], 0.0);
            }
        }
        for (shared, mb_s) in rates {
            self.link(&name(shared), mb_s, 0.0);
        }
        let ends = |route: &Route| {
            [route.link.from, route.link.to]
                .map(|node| if node.is_host() { RAM.into() } else { host_id(node) })
        };
        for route in routes {
            self.link(&ends(route).join("-"), route.link.bandwidth_mb_s, route.link.latency_us);
        }
        for route in routes {
            let [from, to] = ends(route);
            let attributes = format!(r#"src="{from}" dst="{to}" symmetrical="NO""#);
            let ids = [format!("{from}-{to}")].into_iter().chain(route.shared.iter().map(name));
            let links: String = ids.map(|id| format!(r#"<link_ctn id="{id}"/>"#)).collect();
            self.line(&format!("    <route {attributes}>{links}</route>"));
        }
    }

    /// SimGrid takes bytes a second and seconds.
    fn link(&mut self, id: &str, bandwidth_mb_s: f64, latency_us: f64) {
        let bandwidth = format!("{:.6}{}", bandwidth_mb_s * 1e6, self.dialect.bandwidth_unit);
        let latency = format!("{:.6}{}", latency_us / 1e6, self.dialect.latency_unit);
        self.line(&format!(r#"    <link id="{id}" bandwidth="{bandwidth}" latency="{latency}"/>"#));
    }
}
