//! The table of links, with the margin of each figure and a sketch of each curve.

use starpu_machine::api::PeerPath;
use starpu_machine::bus::{Link, Point};
use starpu_machine::inventory::{DeviceNode, Node};
use starpu_machine::sampling::preferred_nodes;
use starpu_machine::units::{rate, size, time};

use crate::render::page::Page;
use crate::render::table::{Column, Row};

/// A wider margin than this says nothing, and would not fit its column.
const MAX_MARGIN_PERCENT: f64 = 99.0;

const COLUMNS: [Column; 4] = [
    Column::text("Link"),
    Column::text("Memory"),
    Column::figures("Bandwidth"),
    Column::figures("Latency"),
];

/// Gives a text such as "NUMA 0 > OpenCL 1".
pub fn route(from: Node, to: Node) -> String {
    format!("{from} > {to}")
}

/// Whether a link joins devices of two APIs. Only StarPU's files have a use for those.
pub fn is_between_apis(link: &Link) -> bool {
    link.from.is_device() && link.to.is_device() && link.from.api() != link.to.api()
}

/// The NUMA node from which a device's whole curves were measured, or the best of several such.
pub fn nearest_node(device: &DeviceNode, links: &[Link]) -> Option<Node> {
    let ranking = preferred_nodes(device, links);
    let nearest = ranking.iter().find(|links| !links.up.inferred).or(ranking.first())?;
    Some(Node::Numa(nearest.numa_node))
}

/// The median rate at a point of a curve. A byte per microsecond is one MB/s.
pub fn point_mb_s(point: &Point) -> f64 {
    point.bytes as f64 / point.median_us
}

pub(super) fn table(page: &mut Page, links: &[&Link]) {
    page.table(&COLUMNS, links.iter().map(|link| row(link)));
}

/// Adds a column that sketches each link's curve, if the curves have enough points.
pub(super) fn table_with_curves(page: &mut Page, links: &[&Link]) {
    let Some(scale) = SparklineScale::of(links) else { return table(page, links) };
    let title = scale.title();
    let columns = [&COLUMNS[..], &[Column::text(&title)]].concat();
    page.table(&columns, links.iter().map(|link| [row(link), vec![scale.draw(link)]].concat()));
}

fn row(link: &Link) -> Row {
    vec![
        route(link.from, link.to),
        kind(link),
        rate_with_margin(link),
        time(link.latency_us) + &margin(link.latency_us, link.latency_interval_us),
    ]
}

fn kind(link: &Link) -> String {
    match link.path {
        Some(PeerPath::Direct) => "direct".into(),
        Some(PeerPath::ThroughHost) => "through the host".into(),
        None if link.inferred => format!("{}, inferred", link.memory),
        None => link.memory.to_string(),
    }
}

pub(super) fn rate_with_margin(link: &Link) -> String {
    rate(link.bandwidth_mb_s) + &margin(link.bandwidth_mb_s, link.bandwidth_interval_mb_s)
}

/// Gives half the interval as a share of `value`, such as "  ±3%". Earlier runs can put `value` off
/// the interval's centre, and that distance is added.
fn margin(value: f64, interval: Option<[f64; 2]>) -> String {
    let Some([low, high]) = interval else { return String::new() };
    let percent = ((high - low) / 2.0 + ((low * high).sqrt() - value).abs()) / value * 100.0;
    if percent < MAX_MARGIN_PERCENT {
        format!("{:>5}", format!("±{:.0}%", percent.ceil()))
    } else {
        " ±??%".into()
    }
}

/// A sparkline has a bar for the rate at each power of two. Those of one table share this scale.
struct SparklineScale {
    peak_mb_s: f64,
    largest_bytes: u64,
}

impl SparklineScale {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    const SMALLEST_BYTES: u64 = 1024;
    /// With fewer points, as after `--quick`, most bars would be interpolated.
    const MIN_POINTS: usize = 9;

    fn of(links: &[&Link]) -> Option<Self> {
        let last_points = links.iter().filter_map(|link| link.curve.last());
        let largest_bytes = last_points.map(|point| point.bytes).max()?;
        let peak_mb_s =
            links.iter().flat_map(|link| &link.curve).map(point_mb_s).fold(0.0, f64::max);
        let is_worth_drawing = largest_bytes > Self::SMALLEST_BYTES
            && links.iter().any(|link| link.curve.len() >= Self::MIN_POINTS);
        is_worth_drawing.then_some(Self { peak_mb_s, largest_bytes })
    }

    fn title(&self) -> String {
        format!("1 KiB to {}", size(self.largest_bytes))
    }

    fn draw(&self, link: &Link) -> String {
        let bar = |power: u32| {
            let bytes = 1u64 << power;
            let share = bytes as f64 / link.predict(bytes).time_us / self.peak_mb_s;
            let level = (share * Self::BARS.len() as f64) as usize;
            Self::BARS[level.min(Self::BARS.len() - 1)]
        };
        (Self::SMALLEST_BYTES.ilog2()..=self.largest_bytes.ilog2()).map(bar).collect()
    }
}
