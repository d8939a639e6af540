//! Tells the kinds of cores of a hybrid processor apart.
//!
//! hwloc has calls for this only from version 2.4 on, and this crate must link with older ones.
//! Every version that knows the kinds also lists them in its XML, so they are read from there.

use std::str::FromStr;

use hwlocality::Topology as Hwloc;
use hwlocality::topology::export::xml::XMLExportFlags;
use serde::Deserialize;

use super::host::{CoreKind, Pu};

/// hwloc writes a set of CPUs as words of this many bits, the highest first.
const WORD_BITS: usize = 32;

#[derive(Deserialize)]
struct Export {
    /// If hwloc can rank the kinds, it lists the least powerful first.
    #[serde(default, rename = "cpukind")]
    kinds: Vec<Kind>,
}

#[derive(Deserialize)]
struct Kind {
    #[serde(rename = "@cpuset")]
    cpus: String,
    #[serde(rename = "@forced_efficiency")]
    efficiency: Option<i32>,
    #[serde(default, rename = "info")]
    infos: Vec<Info>,
}

#[derive(Deserialize)]
struct Info {
    #[serde(rename = "@name")]
    name: String,
    #[serde(rename = "@value")]
    value: String,
}

impl Kind {
    fn has(&self, cpu: usize) -> bool {
        let word = self.cpus.rsplit(',').nth(cpu / WORD_BITS).unwrap_or_default();
        let bits = u32::from_str_radix(word.trim_start_matches("0x"), 16).unwrap_or(0);
        bits >> (cpu % WORD_BITS) & 1 == 1
    }

    fn info<T: FromStr>(&self, name: &str) -> Option<T> {
        self.infos.iter().find(|info| info.name == name)?.value.parse().ok()
    }
}

/// There are none unless the cores differ.
pub(super) fn core_kinds(hwloc: &Hwloc, pus: &[Pu]) -> Vec<CoreKind> {
    let read = || {
        let xml = hwloc.export_xml(XMLExportFlags::empty()).ok()?;
        // The objects come first, and take far longer to read than the rest.
        let rest = &xml.as_str()[xml.as_str().find("<cpukind")?..];
        quick_xml::de::from_str::<Export>(&format!("<topology>{rest}")).ok()
    };
    let Some(Export { kinds }) = read().filter(|export| export.kinds.len() > 1) else {
        return Vec::new();
    };
    let describe = |(index, kind): (usize, &Kind)| {
        let members: Vec<_> = pus.iter().filter(|pu| kind.has(pu.os_index)).collect();
        let max_mhz = kind.info("FrequencyMaxMHz");
        let name_by_rank = || match index {
            _ if kind.efficiency.is_none() && max_mhz.is_none() => format!("kind {index}"),
            0 => "least powerful".into(),
            _ if index == kinds.len() - 1 => "most powerful".into(),
            _ => "in between".into(),
        };
        CoreKind {
            name: kind.info("CoreType").unwrap_or_else(name_by_rank),
            cores: members.chunk_by(|a, b| a.core == b.core).count(),
            pus: members.len(),
            max_mhz,
        }
    };
    kinds.iter().enumerate().map(describe).collect()
}
