//! Comma-separated values, with a header row.

use serde::Serialize;
use starpu_runtime::tool::health::Host;
use starpu_runtime::tool::{Link, Memory, Node, Source};

pub fn rows<T: Serialize>(rows: impl IntoIterator<Item = T>) -> String {
    let mut writer = csv::Writer::from_writer(Vec::new());
    rows.into_iter().for_each(|row| writer.serialize(row).expect("rows are flat"));
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into()
}

pub fn curves(links: &[Link]) -> String {
    #[derive(Serialize)]
    struct Row {
        from: Node,
        to: Node,
        memory: Memory,
        source: Source,
        bytes: u64,
        median_us: f64,
        low_us: f64,
        high_us: f64,
        samples: usize,
    }
    rows(links.iter().flat_map(|&Link { from, to, memory, source, ref curve, .. }| {
        curve.iter().map(move |point| Row {
            from,
            to,
            memory,
            source,
            bytes: point.bytes,
            median_us: point.median_us,
            low_us: point.low_us,
            high_us: point.high_us,
            samples: point.samples,
        })
    }))
}

pub fn fleet(hosts: &[Host]) -> String {
    #[derive(Serialize)]
    struct Row {
        host: String,
        from: Node,
        to: Node,
        memory: Memory,
        bandwidth_mb_s: f64,
        latency_us: f64,
    }
    rows(hosts.iter().flat_map(|host| {
        // A spreadsheet would run a name that starts like a formula.
        let guard = if host.host.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
        let name = format!("{guard}{}", super::page::printable(&host.host));
        host.links.iter().map(move |link| Row {
            host: name.clone(),
            from: link.from,
            to: link.to,
            memory: link.memory,
            bandwidth_mb_s: link.bandwidth_mb_s,
            latency_us: link.latency_us,
        })
    }))
}
