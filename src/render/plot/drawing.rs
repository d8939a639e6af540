//! Draws the measured curves as an SVG picture, in panels of rate against size.
//!
//! SVG is XML, so even an empty element is written with `{}`, which closes it. Lengths are in
//! pixels, and within a panel the origin is the top left corner of the plotting area.

use maud::{Markup, PreEscaped, html};
use starpu_machine::bus::{Link, Memory, Point};
use starpu_machine::inventory::Machine;
use starpu_machine::units::{rate, size};

use super::panels::{Panel, panels};
use crate::render::bus::point_mb_s;
use crate::render::json;
use crate::render::page::printable;

const PICTURE_WIDTH: f64 = 940.0;
const EMPTY_PICTURE_HEIGHT: f64 = 50.0;
const LEFT_MARGIN: f64 = 80.0;
const TOP_MARGIN: f64 = 44.0;
const PLOT_WIDTH: f64 = 560.0;
const PLOT_HEIGHT: f64 = 240.0;
/// A panel is taller than this only if its legend, with the margins above and below, needs it.
const MIN_PANEL_HEIGHT: f64 = 330.0;
const LEGEND_MARGINS: f64 = 60.0;
const LEGEND_LEFT: f64 = PLOT_WIDTH + 16.0;
const LEGEND_TOP: f64 = 8.0;
const LEGEND_ROW_HEIGHT: f64 = 18.0;

/// The size axis starts at this power of two, which is 256 bytes.
const FIRST_POWER: u32 = 8;
const POWERS_PER_LABEL: usize = 3;
const MAX_RATE_STEPS: f64 = 7.0;
/// The rate axis goes a little above the peak, so that no curve touches the top.
const HEADROOM: f64 = 1.02;
/// A peak of zero would leave the rate axis without a scale.
const MIN_PEAK_MB_S: f64 = 1e-6;

/// Okabe and Ito's palette, whose colours can be told apart with any colour vision.
const COLOURS: [&str; 8] =
    ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999"];

pub fn svg(links: &[Link], machine: &Machine) -> Markup {
    let panels = panels(links, machine);
    let mut drawn = Vec::new();
    let mut height = if panels.is_empty() { EMPTY_PICTURE_HEIGHT } else { 0.0 };
    for panel in &panels {
        drawn.push(panel.draw(height));
        height += panel.height();
    }
    close_shapes_in_place(html! {
        svg xmlns="http://www.w3.org/2000/svg" viewBox={ "0 0 " (PICTURE_WIDTH) " " (height) }
            width=(PICTURE_WIDTH) height=(height) font-family="sans-serif" font-size="12" {
            "\n"
            rect width="100%" height="100%" fill="white" {} "\n"
            @for panel in drawn { (panel) "\n" }
            @if panels.is_empty() {
                text x="20" y="30" { "No curve was measured." } "\n"
            }
        }
        "\n"
    })
}

/// Turns `<path …></path>` into `<path …/>`, for which maud has no syntax. Text from outside has
/// been escaped by now, so only real tags can match.
fn close_shapes_in_place(picture: Markup) -> Markup {
    let mut text = picture.into_string();
    for shape in ["rect", "path", "polygon", "polyline"] {
        text = text.replace(&format!("></{shape}>"), "/>");
    }
    PreEscaped(text)
}

impl Panel<'_> {
    fn height(&self) -> f64 {
        MIN_PANEL_HEIGHT.max(LEGEND_MARGINS + LEGEND_ROW_HEIGHT * self.links.len() as f64)
    }

    fn draw(&self, top: f64) -> Markup {
        let axes = Axes::around(&self.links);
        html! {
            g transform={ "translate(" (LEFT_MARGIN) " " (top + TOP_MARGIN) ")" } {
                "\n"
                text y="-18" font-size="15" font-weight="bold" { (printable(&self.title)) } "\n"
                (axes.draw_rate_axis())
                (axes.draw_size_axis())
                @for (row, (link, colour)) in self.links.iter().zip(self.colours()).enumerate() {
                    (curve(link, colour, &axes)) "\n"
                    (legend_entry(link, colour, row)) "\n"
                }
            }
        }
    }

    /// Gives each link a colour. The pageable and the pinned link of a route share theirs.
    fn colours(&self) -> Vec<&'static str> {
        let mut routes = Vec::new();
        let mut colours = Vec::new();
        for link in &self.links {
            let route = (link.from, link.to);
            let index = routes.iter().position(|&known| known == route).unwrap_or(routes.len());
            if index == routes.len() {
                routes.push(route);
            }
            colours.push(COLOURS[index % COLOURS.len()]);
        }
        colours
    }
}

/// Draws the line of the medians over the band of their intervals.
fn curve(link: &Link, colour: &str, axes: &Axes) -> Markup {
    let vertices = |time_us: fn(&Point) -> f64| {
        link.curve.iter().filter(|point| point.bytes >= 1 << FIRST_POWER).map(move |point| {
            let mb_s = point.bytes as f64 / time_us(point);
            format!("{},{} ", axes.x(point.bytes), axes.y(mb_s))
        })
    };
    let upper_edge = vertices(|point| point.low_us);
    let lower_edge = vertices(|point| point.high_us);
    let band: String = upper_edge.chain(lower_edge.rev()).collect();
    let medians: String = vertices(|point| point.median_us).collect();
    html! {
        polygon points=(band) fill=(colour) opacity="0.15" {}
        polyline points=(medians)
            fill="none" stroke=(colour) stroke-width="2" stroke-dasharray=(dashes(link)) {}
    }
}

fn legend_entry(link: &Link, colour: &str, row: usize) -> Markup {
    let kind = match link.path {
        Some(path) => json::word(path).replace('-', " "),
        None => format!("{}{}", link.memory, if link.inferred { ", inferred" } else { "" }),
    };
    let y = LEGEND_TOP + LEGEND_ROW_HEIGHT * row as f64;
    html! {
        path d={ "M" (LEGEND_LEFT) " " (y) "h24" }
            fill="none" stroke=(colour) stroke-width="2" stroke-dasharray=(dashes(link)) {}
        text x=(LEGEND_LEFT) dx="30" y=(y) dy="4" { (link.from) " to " (link.to) ", " (kind) }
    }
}

fn dashes(link: &Link) -> &'static str {
    match link.memory {
        Memory::Pinned => "none",
        Memory::Pageable => "5 3",
    }
}

/// The scales of a panel. Sizes are on a logarithmic one, and rates on a linear one.
struct Axes {
    last_power: u32,
    step_mb_s: f64,
    step_count: u32,
}

impl Axes {
    fn around(links: &[&Link]) -> Self {
        let points = || links.iter().flat_map(|link| &link.curve);
        let last_power = points().map(|point| point.bytes.ilog2()).fold(FIRST_POWER + 1, u32::max);
        let peak_mb_s = points().map(point_mb_s).fold(MIN_PEAK_MB_S, f64::max);
        let step_mb_s = round_step(peak_mb_s);
        Self { last_power, step_mb_s, step_count: (peak_mb_s * HEADROOM / step_mb_s).ceil() as u32 }
    }

    fn x(&self, bytes: u64) -> String {
        let powers = (bytes as f64).log2() - f64::from(FIRST_POWER);
        format!("{:.1}", powers / f64::from(self.last_power - FIRST_POWER) * PLOT_WIDTH)
    }

    fn y(&self, mb_s: f64) -> String {
        let top_mb_s = f64::from(self.step_count) * self.step_mb_s;
        format!("{:.1}", (PLOT_HEIGHT - mb_s / top_mb_s * PLOT_HEIGHT).max(0.0))
    }

    fn draw_rate_axis(&self) -> Markup {
        html! {
            @for step in 0..=self.step_count {
                @let mb_s = f64::from(step) * self.step_mb_s;
                @let y = self.y(mb_s);
                path d={ "M0 " (y) "H" (PLOT_WIDTH) } stroke="#ddd" {}
                text x="-8" y=(y) dy="4" text-anchor="end" {
                    @if step == 0 { "0" } @else { (rate(mb_s)) }
                }
                "\n"
            }
        }
    }

    fn draw_size_axis(&self) -> Markup {
        // Labels are counted from the right, so that the largest size always has one.
        let labelled_powers = (FIRST_POWER..=self.last_power).rev().step_by(POWERS_PER_LABEL);
        html! {
            @for power in labelled_powers {
                @let x = self.x(1 << power);
                path d={ "M" (x) " 0V" (PLOT_HEIGHT) } stroke="#eee" {}
                text x=(x) y=(PLOT_HEIGHT) dy="18" text-anchor="middle" { (size(1 << power)) }
                "\n"
            }
            text x=(PLOT_WIDTH / 2.0) y=(PLOT_HEIGHT) dy="36" text-anchor="middle" fill="#666" {
                "size of one copy; bands show where another run should lie"
            }
            "\n"
        }
    }
}

/// Chooses 1, 2 or 5 times a power of ten, so that a few such steps reach `peak`.
fn round_step(peak: f64) -> f64 {
    let magnitude = 10f64.powf((peak / 5.0).log10().floor());
    let mut steps = [1.0, 2.0, 5.0].into_iter().map(|factor| factor * magnitude);
    steps.find(|step| peak / step <= MAX_RATE_STEPS).unwrap_or(10.0 * magnitude)
}
