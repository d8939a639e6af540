//! The curves as an SVG picture: a panel for each device, rate against size.

use std::fmt::Write;

use starpu_machine::bus::{Link, Memory, Point, Source};
use starpu_machine::inventory::{Machine, Node};
use starpu_machine::units::{rate, size};

use super::page::printable;

const LEFT: f64 = 80.0;
const WIDTH: f64 = 560.0;
const HEIGHT: f64 = 240.0;
const PANEL: f64 = 330.0;
/// Told apart with any colour vision (Okabe and Ito's palette).
const COLOURS: [&str; 6] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];

/// Text that stays text in XML and HTML.
pub fn escaped(text: &str) -> String {
    quick_xml::escape::escape(printable(text)).into()
}

pub fn svg(links: &[Link], machine: &Machine) -> String {
    let measured = || links.iter().filter(|link| link.source == Source::Measured);
    let device = |node, name| {
        (
            format!("{node}: {name}"),
            measured().filter(|link| [link.from, link.to].contains(&node)).collect(),
        )
    };
    let mut panels: Vec<(String, Vec<&Link>)> =
        machine.device_nodes().iter().map(|own| device(own.node, &own.card.name)).collect();
    panels.push((
        "Between NUMA nodes".into(),
        measured()
            .filter(|link| matches!((link.from, link.to), (Node::Numa(_), Node::Numa(_))))
            .collect(),
    ));
    panels.retain(|(_, links)| !links.is_empty());

    let (mut body, mut top) = (String::new(), 0.0);
    for (title, links) in &panels {
        _ = writeln!(
            body,
            "<g transform=\"translate({LEFT} {})\">\n{}</g>",
            top + 44.0,
            panel(title, links)
        );
        top += PANEL.max(60.0 + 18.0 * links.len() as f64);
    }
    if panels.is_empty() {
        (body, top) = ("<text x=\"20\" y=\"30\">No curve was measured.</text>\n".into(), 50.0);
    }
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 900 {top}\" width=\"900\" height=\"{top}\" font-family=\"sans-serif\" font-size=\"12\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{body}</svg>\n"
    )
}

fn panel(title: &str, links: &[&Link]) -> String {
    let points = || links.iter().flat_map(|link| &link.curve);
    let powers = points().map(|point| point.bytes.ilog2()).max().unwrap_or(0).max(9);
    let peak = points().map(|point| point.bytes as f64 / point.median_us).fold(1e-6, f64::max);
    let magnitude = 10f64.powf((peak / 5.0).log10().floor());
    let step = [1.0, 2.0, 5.0]
        .map(|factor| factor * magnitude)
        .into_iter()
        .find(|step| peak / step <= 7.0)
        .unwrap_or(10.0 * magnitude);
    let steps = (peak * 1.02 / step).ceil();
    let x = |bytes: u64| ((bytes as f64).log2() - 8.0) / f64::from(powers - 8) * WIDTH;
    let y = |mb_s: f64| (HEIGHT - mb_s / (steps * step) * HEIGHT).max(0.0);

    let mut svg = format!(
        "<text y=\"-18\" font-size=\"15\" font-weight=\"bold\">{}</text>\n",
        escaped(title)
    );
    for mb_s in (0..=steps as u32).map(|tick| f64::from(tick) * step) {
        let (y, label) = (y(mb_s), if mb_s > 0.0 { rate(mb_s) } else { "0".into() });
        _ = writeln!(
            svg,
            r##"<path d="M0 {y:.1}H{WIDTH}" stroke="#ddd"/><text x="-8" y="{y:.1}" dy="4" text-anchor="end">{label}</text>"##
        );
    }
    for bytes in (8..=powers).rev().step_by(3).map(|power| 1 << power) {
        let (x, label) = (x(bytes), size(bytes));
        _ = writeln!(
            svg,
            r##"<path d="M{x:.1} 0V{HEIGHT}" stroke="#eee"/><text x="{x:.1}" y="{HEIGHT}" dy="18" text-anchor="middle">{label}</text>"##
        );
    }
    _ = writeln!(
        svg,
        r##"<text x="{}" y="{HEIGHT}" dy="36" text-anchor="middle" fill="#666">size of one copy; bands are the intervals of the medians</text>"##,
        WIDTH / 2.0
    );
    let mut routes = Vec::new();
    for (row, link) in links.iter().enumerate() {
        if !routes.contains(&(link.from, link.to)) {
            routes.push((link.from, link.to));
        }
        let colour =
            COLOURS[routes.iter().position(|&route| route == (link.from, link.to)).unwrap_or(0)
                % COLOURS.len()];
        let at = |time: fn(&Point) -> f64| {
            link.curve.iter().filter(|point| point.bytes >= 256).map(move |point| {
                format!("{:.1},{:.1} ", x(point.bytes), y(point.bytes as f64 / time(point)))
            })
        };
        let band: String =
            at(|point| point.low_us).chain(at(|point| point.high_us).rev()).collect();
        let stroke = format!(
            r#"fill="none" stroke="{colour}" stroke-width="2" stroke-dasharray="{}""#,
            if link.memory == Memory::Pinned { "none" } else { "5 3" }
        );
        _ = writeln!(
            svg,
            r#"<polygon points="{band}" fill="{colour}" opacity="0.15"/><polyline points="{}" {stroke}/>"#,
            at(|point| point.median_us).collect::<String>()
        );
        let (left, line) = (WIDTH + 16.0, 8 + 18 * row);
        _ = writeln!(
            svg,
            r#"<path d="M{left} {line}h24" {stroke}/><text x="{left}" dx="30" y="{line}" dy="4">{} to {}, {}</text>"#,
            link.from, link.to, link.memory
        );
    }
    svg
}
