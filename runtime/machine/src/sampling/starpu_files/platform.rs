//! The two `.platform` files, which describe the machine to StarPU's SimGrid simulation builds.

use super::layout::Layout;
use super::preference::RankedDevice;
use crate::api::Backend;
use crate::bus::Link;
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

/// One direction between the main memory and a device, or between two devices.
struct Route<'a> {
    from: String,
    to: String,
    link: &'a Link,
}

/// The whole file. Each device is joined to the main memory by its links to its best NUMA node.
pub(super) fn text<'a>(
    dialect: &Dialect,
    cores: usize,
    devices: &[RankedDevice<'a>],
    links: &'a [Link],
    layout: &Layout,
) -> String {
    let mut document = Document { dialect, text: String::new() };
    document.header();
    document.line(r#"  <AS id="AS0" routing="Full">"#);
    document.hosts(cores, devices);
    document.network(&routes(devices, links), layout);
    document.line("  </AS>");
    document.line("</platform>");
    document.text
}

fn routes<'a>(devices: &[RankedDevice<'a>], links: &'a [Link]) -> Vec<Route<'a>> {
    let mut routes = Vec::new();
    for ranked in devices {
        let device = host_id(ranked.device.node);
        routes.push(Route { from: RAM.into(), to: device.clone(), link: ranked.best().up });
        routes.push(Route { from: device, to: RAM.into(), link: ranked.best().down });
    }
    let is_counted = |node| devices.iter().any(|ranked| ranked.device.node == node);
    for link in links.iter().filter(|link| link.is_measured_pair()) {
        if is_counted(link.from) && is_counted(link.to) {
            routes.push(Route { from: host_id(link.from), to: host_id(link.to), link });
        }
    }
    routes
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

    /// Every route crosses a link of its own, and a shared one that is as fast as the fastest.
    fn network(&mut self, routes: &[Route], layout: &Layout) {
        let fastest_mb_s = routes.iter().map(|route| route.link.bandwidth_mb_s).fold(0.0, f64::max);
        let shared = match layout.version {
            StarpuVersion::V1_3 => "Host",
            StarpuVersion::V1_4 => "Interconnect",
        };
        if layout.version == StarpuVersion::V1_4 {
            for index in 0..layout.numa_nodes {
                self.link(&host_id(Node::Numa(index)), fastest_mb_s, 0.0);
            }
        }
        self.link(shared, fastest_mb_s, 0.0);
        for Route { from, to, link } in routes {
            self.link(&format!("{from}-{to}"), link.bandwidth_mb_s, link.latency_us);
        }
        for Route { from, to, .. } in routes {
            let attributes = format!(r#"src="{from}" dst="{to}" symmetrical="NO""#);
            let links = format!(r#"<link_ctn id="{from}-{to}"/><link_ctn id="{shared}"/>"#);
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
