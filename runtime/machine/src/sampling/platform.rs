//! The SimGrid platform files, versions 3 and 4, which StarPU's simulation builds read.

use std::fmt::Write;

use super::StarpuVersion;
use crate::bus::Link;
use crate::inventory::DeviceNode;

pub(super) struct Platform<'a> {
    pub version: StarpuVersion,
    pub cores: usize,
    pub numa_nodes: usize,
    /// Each device with its links up and down.
    pub devices: Vec<(DeviceNode<'a>, [&'a Link; 2])>,
}

impl Platform<'_> {
    pub fn xml(&self, simgrid: u8) -> String {
        let mut xml = String::new();
        self.write(&mut xml, simgrid).expect("writing to a string cannot fail");
        xml
    }

    fn write(&self, xml: &mut String, simgrid: u8) -> std::fmt::Result {
        let (dtd, dash, speed, [flops, per_second, seconds]) = match simgrid {
            3 => ("simgrid.dtd", '_', "power", ["", "", ""]),
            _ => ("simgrid/simgrid.dtd", '-', "speed", ["f", "Bps", "s"]),
        };
        let host = |id: &str, rate: u32| format!(r#"    <host id="{id}" {speed}="{rate}{flops}""#);
        let link = |id: &str, mb_s: f64, us: f64| {
            format!(
                r#"    <link id="{id}" bandwidth="{:.6}{per_second}" latency="{:.6}{seconds}"/>"#,
                mb_s * 1e6,
                us / 1e6
            )
        };
        writeln!(
            xml,
            "<?xml version='1.0'?>\n<!DOCTYPE platform SYSTEM 'http://simgrid.gforge.inria.fr/{dtd}'>"
        )?;
        writeln!(xml, "<platform version=\"{simgrid}\">\n  <config id=\"General\">")?;
        for (name, value) in [
            ("TCP-gamma", "-1"),
            ("latency-factor", "1"),
            ("bandwidth-factor", "1"),
            ("crosstraffic", "0"),
            ("weight-S", "0.0"),
        ] {
            writeln!(
                xml,
                r#"    <prop id="network/{}" value="{value}"/>"#,
                name.replace('-', &dash.to_string())
            )?;
        }
        writeln!(xml, "  </config>\n  <AS id=\"AS0\" routing=\"Full\">\n{}/>", host("MAIN", 1))?;
        for core in 0..self.cores {
            writeln!(xml, "{}/>", host(&format!("CPU{core}"), 2_000_000_000))?;
        }
        for (device, _) in &self.devices {
            let model = device.view.info.name.replace(crate::units::is_unprintable, " ");
            writeln!(xml, "{}>", host(&format!("OpenCL{}", device.node.ordinal()), 2_000_000_000))?;
            writeln!(
                xml,
                r#"      <prop id="model" value="{}"/>"#,
                quick_xml::escape::escape(model)
            )?;
            writeln!(
                xml,
                "      <prop id=\"memsize\" value=\"{}\"/>\n    </host>",
                device.view.info.memory_bytes
            )?;
        }
        writeln!(xml, "{}/>", host("RAM", 1))?;

        let fastest = self
            .devices
            .iter()
            .flat_map(|(_, links)| links)
            .map(|link| link.bandwidth_mb_s)
            .fold(0.0, f64::max);
        let (shared, nodes) = match self.version {
            StarpuVersion::V1_3 => ("Host", 0),
            StarpuVersion::V1_4 => ("Interconnect", self.numa_nodes),
        };
        for id in (0..nodes).map(|node| format!("NUMA{node}")).chain([shared.into()]) {
            writeln!(xml, "{}", link(&id, fastest, 0.0))?;
        }
        let routes = || {
            self.devices.iter().flat_map(|(device, [up, down])| {
                let name = format!("OpenCL{}", device.node.ordinal());
                [("RAM".to_owned(), name.clone(), up), (name, "RAM".to_owned(), down)]
            })
        };
        for (from, to, figures) in routes() {
            writeln!(
                xml,
                "{}",
                link(&format!("{from}-{to}"), figures.bandwidth_mb_s, figures.latency_us)
            )?;
        }
        for (from, to, _) in routes() {
            writeln!(
                xml,
                r#"    <route src="{from}" dst="{to}" symmetrical="NO"><link_ctn id="{from}-{to}"/><link_ctn id="{shared}"/></route>"#
            )?;
        }
        writeln!(xml, "  </AS>\n</platform>")
    }
}
