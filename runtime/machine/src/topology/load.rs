//! Decides where the topology comes from, and has hwloc load it.
//!
//! hwloc's discovery of I/O devices stays off for this machine: its OpenCL plugin would load every
//! driver into this process, and it takes longer than all the rest.

use std::path::Path;

use hwlocality::Topology as Hwloc;
use hwlocality::topology::builder::{BuildFlags, TypeFilter};
use quick_xml::events::{BytesStart, Event};

use super::describe;
use super::host::{Origin, Topology};
use crate::files;
use crate::settings::{SettingError, Settings};

impl Topology {
    /// Loads this machine's topology, or the one that a variable describes.
    pub fn load(settings: &Settings) -> Result<Self, SettingError> {
        if let Some(path) = &settings.hwloc_input {
            let hwloc = from_xml("STARPU_HWLOC_INPUT", path)?;
            return Ok(describe::topology(&hwloc, Origin::OtherMachine, settings));
        }
        let hwloc = from_hwlocs_variables(settings)?;
        if !hwloc.is_this_system() {
            return Ok(describe::topology(&hwloc, Origin::Simulated, settings));
        }
        let mut topology = describe::topology(&hwloc, Origin::ThisMachine, settings);
        if let Some(whole) = whole_host_if_confined(&hwloc) {
            let whole = describe::topology(&whole, Origin::ThisMachine, settings);
            (topology.hardware, topology.whole_host_pus) = (whole.hardware, whole.pus);
        }
        Ok(topology)
    }
}

/// hwloc would read these variables itself, but if one is wrong it silently describes the real
/// machine instead.
fn from_hwlocs_variables(settings: &Settings) -> Result<Hwloc, SettingError> {
    if let Some(description) = settings.environment.get("HWLOC_SYNTHETIC") {
        from_synthetic(&description.to_string_lossy())
    } else if let Some(path) = settings.environment.get("HWLOC_XMLFILE") {
        from_xml("HWLOC_XMLFILE", path.as_ref())
    } else {
        Hwloc::new().map_err(|error| {
            SettingError::new("hwloc", format!("{error}; check the HWLOC_* variables"))
        })
    }
}

fn from_synthetic(description: &str) -> Result<Hwloc, SettingError> {
    let load = || Hwloc::builder().from_synthetic(description).ok()?.build().ok();
    load().ok_or_else(|| {
        let problem =
            format!("hwloc cannot read {description:?}; write it like \"pack:2 core:4 pu:2\"");
        SettingError::new("HWLOC_SYNTHETIC", problem)
    })
}

/// `variable` is the one that named the file, for the error.
fn from_xml(variable: &str, path: &Path) -> Result<Hwloc, SettingError> {
    let error = |cause: &str| SettingError::new(variable, format!("{}: {cause}", path.display()));
    let text = files::read_text(path).map_err(|cause| error(&cause.to_string()))?;
    let remedy = "make one with `lstopo machine.xml`";
    let (xml, version) =
        as_hwloc_writes(&text).map_err(|cause| error(&format!("{cause}; {remedy}")))?;
    let load = || {
        let builder = Hwloc::builder().with_io_type_filter(TypeFilter::KeepImportant).ok()?;
        builder.from_xml(&xml).ok()?.build().ok()
    };
    load().ok_or_else(|| match version {
        Some(version) if version.split('.').next() > Some("2") => error(&format!(
            "its format is {version}, which is too new for the hwloc here; where it was made, \
             export it with `lstopo --of xml --export-xml-flags v2 machine.xml`"
        )),
        _ => error(&format!("hwloc cannot read it; {remedy}")),
    })
}

/// Returns the XML and the version of its format. hwloc's own parser takes no comment, no carriage
/// return and no single quote, and its better one is a plugin that many systems lack.
fn as_hwloc_writes(text: &str) -> Result<(String, Option<String>), quick_xml::Error> {
    let mut reader = quick_xml::Reader::from_str(text);
    let (mut xml, mut version) = (String::new(), None);
    let mut tag = |start: &BytesStart, end: &str| {
        let mut tag = format!("<{}", start.name().as_ref());
        for attribute in start.attributes() {
            let attribute = attribute?;
            let (key, value) = (
                attribute.key.as_ref(),
                attribute.value.replace('"', "&quot;").replace('>', "&gt;"),
            );
            tag += &format!(" {key}=\"{value}\"");
            if start.name().as_ref() == "topology" && key == "version" {
                version = Some(value);
            }
        }
        Ok::<_, quick_xml::Error>(tag + end)
    };
    loop {
        match reader.read_event()? {
            Event::Start(start) => xml += &tag(&start, ">")?,
            Event::Empty(start) => xml += &tag(&start, "/>")?,
            Event::End(end) => xml += &format!("</{}>", end.name().as_ref()),
            Event::Text(text) if !text.trim().is_empty() => xml += &text,
            Event::GeneralRef(name) => xml += &format!("&{};", &*name),
            Event::Eof => return Ok((xml, version)),
            _ => {}
        }
    }
}

/// If a cgroup hides some cores or memory from this process, loads the topology again with them.
fn whole_host_if_confined(visible: &Hwloc) -> Option<Hwloc> {
    let sees_everything = visible.cpuset() == visible.complete_cpuset()
        && visible.nodeset() == visible.complete_nodeset();
    if sees_everything {
        return None;
    }
    Hwloc::builder().with_flags(BuildFlags::INCLUDE_DISALLOWED).ok()?.build().ok()
}
