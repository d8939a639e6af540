//! Comma-separated values, with a header row.

use serde::Serialize;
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
