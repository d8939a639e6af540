//! Arranges links as matrices: devices by NUMA nodes, devices by devices, and nodes by nodes.
//!
//! A matrix is plain text in rows and columns, which a terminal and an HTML page can both show.

use std::collections::{BTreeMap, BTreeSet};

use starpu_machine::api::{Api, PeerPath};
use starpu_machine::bus::{Direction, Link, Memory, OddLink, Source, odd_links};
use starpu_machine::inventory::{Machine, Node};
use starpu_machine::units::{ranges, rate, time};

use super::table::Row;

/// No more odd cells than this are spelled out under a matrix.
const MAX_ODD_REMARKS: usize = 4;
/// With more devices than this, those whose figures lie within [`ALIKE_SHARE`] share a row.
const MAX_ROWS_APART: usize = 8;
const ALIKE_SHARE: f64 = 0.05;

pub struct Matrix {
    pub title: String,
    /// The first is the title of the rows' names.
    pub columns: Vec<String>,
    pub rows: Vec<Row>,
    /// One line that stands for all the cells, where they do not fit.
    pub summary: Vec<String>,
    pub legend: String,
    /// A sentence for each odd cell.
    pub remarks: Vec<String>,
}

/// What the cells show.
#[derive(Clone, Copy)]
pub enum Figure {
    Rate,
    /// The time of a copy of this many bytes.
    Time(u64),
}

impl Figure {
    fn of(self, link: &Link) -> f64 {
        match self {
            Self::Rate => link.bandwidth_mb_s,
            Self::Time(bytes) => link.predict(bytes).time_us,
        }
    }

    fn with_unit(self, value: f64) -> String {
        match self {
            Self::Rate => rate(value),
            Self::Time(_) => time(value),
        }
    }

    /// One unit for all the `values`, with its size in MB/s or in microseconds.
    fn unit(self, values: impl Iterator<Item = f64>) -> (&'static str, f64) {
        match (self, values.fold(0.0, f64::max)) {
            (Self::Rate, ..1e3) => ("MB/s", 1.0),
            (Self::Rate, _) => ("GB/s", 1e3),
            (Self::Time(_), ..1e3) => ("us", 1.0),
            (Self::Time(_), ..1e6) => ("ms", 1e3),
            (Self::Time(_), _) => ("s", 1e6),
        }
    }
}

/// Makes the matrices of one set of links.
pub struct Matrices<'a> {
    links: &'a [Link],
    odd: Vec<OddLink<'a>>,
    figure: Figure,
}

/// The links that one cell stands for, of which it shows the slowest.
type Cells<'a> = BTreeMap<(Node, Node), Vec<&'a Link>>;

impl<'a> Matrices<'a> {
    pub fn new(links: &'a [Link], machine: Option<&Machine>, figure: Figure) -> Self {
        Self { links, odd: odd_links(links, machine), figure }
    }

    /// The pinned figures, or those that there are for a device that has none, in the slower of the
    /// two directions.
    pub fn devices_by_nodes(&self) -> Option<Matrix> {
        let all = self.with_host(|_| true);
        let has_pinned =
            |links: &Vec<&Link>| links.iter().any(|link| link.memory == Memory::Pinned);
        let memory = match all.values().filter(|links| has_pinned(links)).count() {
            0 => "pageable",
            count if count == all.len() => "pinned",
            _ => "pinned for CUDA and pageable for OpenCL",
        };
        let mut shown = all.clone();
        for links in shown.values_mut().filter(|links| has_pinned(links)) {
            links.retain(|link| link.memory == Memory::Pinned);
        }
        self.matrix(format!("Devices by NUMA node: {memory}, the slower way"), &shown, &all)
    }

    pub fn one_way(&self, direction: Direction, memory: Memory) -> Option<Matrix> {
        let is_up = direction == Direction::Up;
        let cells = self.with_host(|link| link.memory == memory && link.from.is_host() == is_up);
        let way = if is_up { "To each device from" } else { "From each device to" };
        self.matrix(format!("{way} each NUMA node, {memory}"), &cells, &cells)
    }

    fn with_host(&self, is_wanted: impl Fn(&Link) -> bool) -> Cells<'a> {
        let mut cells = Cells::new();
        for link in self.links.iter().filter(|link| link.from.is_host() != link.to.is_host()) {
            if is_wanted(link) {
                // NUMA nodes sort before devices.
                cells
                    .entry((link.from.max(link.to), link.from.min(link.to)))
                    .or_default()
                    .push(link);
            }
        }
        cells
    }

    /// A matrix for the API that reaches the most devices, preferably one whose pairs are measured.
    pub fn device_pairs(&self) -> Option<Matrix> {
        let of_api = |api| self.among(Some(api));
        let cells = Api::ALL.into_iter().rev().map(of_api).max_by_key(Cells::len)?;
        let link = cells.values().next()?[0];
        let title = match link.source {
            Source::Measured => "Between devices, from row to column".into(),
            Source::Derived => {
                format!("Between devices, derived: down to the host, then up, {}", link.memory)
            }
            Source::Starpu => "Between devices, as StarPU has them".into(),
        };
        self.matrix(title, &cells, &cells)
    }

    pub fn numa_pairs(&self) -> Option<Matrix> {
        let cells = self.among(None);
        self.matrix("Between NUMA nodes, from row to column".into(), &cells, &cells)
    }

    /// The link for each two nodes of one API, or of the host. Pinned ones come last, and so win.
    fn among(&self, api: Option<Api>) -> Cells<'a> {
        let links = self.links.iter().filter(|link| link.from.api() == api && link.to.api() == api);
        links.map(|link| ((link.from, link.to), vec![link])).collect()
    }

    /// A cell shows a figure of its `shown` links, and is odd if any of its `judged` links is.
    fn matrix(&self, title: String, shown: &Cells, judged: &Cells) -> Option<Matrix> {
        let by_rate =
            |first: &&Link, second: &&Link| first.bandwidth_mb_s.total_cmp(&second.bandwidth_mb_s);
        let slowest: BTreeMap<_, &Link> = shown
            .iter()
            .filter_map(|(&place, links)| Some((place, links.iter().copied().min_by(by_rate)?)))
            .collect();
        let rows: BTreeSet<_> = slowest.keys().map(|&(row, _)| row).collect();
        let columns: BTreeSet<_> = slowest.keys().map(|&(_, column)| column).collect();
        let has_best = rows.first()?.is_device() && columns.first()?.is_host() && columns.len() > 1;
        let best_in = |row: Node| {
            let own = columns.iter().filter_map(|&column| slowest.get(&(row, column)).copied());
            own.filter(|link| has_best && !link.in_gpu_memory)
                .rev()
                .max_by(|a, b| merit(a).total_cmp(&merit(b)))
        };
        let odd_at = |place| {
            let links = judged.get(&place).map_or(&[][..], Vec::as_slice);
            self.odd
                .iter()
                .filter(move |odd| links.iter().any(|&link| std::ptr::eq(link, odd.link)))
        };
        let (unit, size) = self.figure.unit(slowest.values().map(|link| self.figure.of(link)));

        let mut marks = BTreeSet::new();
        let mut cell = |row: Node, column: Node, best: Option<&Link>| {
            let Some(&link) = slowest.get(&(row, column)) else { return "- ".to_owned() };
            let mark = if odd_at((row, column)).next().is_some() {
                Some(Mark::Odd)
            } else if best.is_some_and(|best| std::ptr::eq(best, link)) {
                Some(Mark::Best)
            } else {
                (link.path == Some(PeerPath::ThroughHost)).then_some(Mark::ThroughHost)
            };
            marks.extend(mark);
            format!("{}{}", three_digits(self.figure.of(link) / size), mark.map_or(' ', Mark::sign))
        };
        let best_node = |row| best_in(row).map(|link| link.from.min(link.to));
        let is_alike = |&first: &Node, &second: &Node| {
            let agrees = |&column: &Node| {
                let [own, other] = [first, second].map(|row| slowest.get(&(row, column)));
                let ratio =
                    own.zip(other).map(|(own, other)| own.bandwidth_mb_s / other.bandwidth_mb_s);
                odd_at((first, column)).chain(odd_at((second, column))).next().is_none()
                    && ratio.is_some_and(|ratio| ratio.ln().abs() < ALIKE_SHARE)
            };
            has_best
                && rows.len() > MAX_ROWS_APART
                && (first.api(), best_node(first)) == (second.api(), best_node(second))
                && columns.iter().all(agrees)
        };
        let mut groups: Vec<Vec<Node>> = Vec::new();
        for node in &rows {
            match groups.last_mut().filter(|group| is_alike(&group[0], node)) {
                Some(group) => group.push(*node),
                None => groups.push(vec![*node]),
            }
        }
        let row = |group: &Vec<Node>| {
            let (node, best) = (group[0], best_in(group[0]));
            let cells = columns.iter().map(|&column| cell(node, column, best));
            let kind = node.api().map_or("NUMA", Api::name);
            let name = format!("{kind} {}", ranges(group.iter().map(|node| node.ordinal())));
            [name].into_iter().chain(cells).collect()
        };
        let table_rows = groups.iter().map(row).collect();

        let best_nodes = rows.iter().filter_map(|&row| {
            let link = best_in(row)?;
            let figure = self.figure.with_unit(self.figure.of(link));
            Some(format!("{row} is best with {}: {figure}.", link.from.min(link.to)))
        });
        let share = |odd: &&OddLink| odd.link.bandwidth_mb_s / odd.usual_mb_s;
        let worst_at = |&place| odd_at(place).min_by(|a, b| share(a).total_cmp(&share(b)));
        let odd: Vec<_> = slowest.keys().filter_map(worst_at).collect();
        let kind = columns.first()?.api().map_or("NUMA", Api::name);
        let numbers = columns.iter().map(|node| format!("{} ", node.ordinal()));
        Some(Matrix {
            title: format!("{title}, in {unit}"),
            columns: [kind.to_owned()].into_iter().chain(numbers).collect(),
            rows: table_rows,
            summary: [self.range(&slowest)].into_iter().chain(best_nodes).collect(),
            legend: legend(&marks, &slowest),
            remarks: remarks(&odd),
        })
    }

    fn range(&self, cells: &BTreeMap<(Node, Node), &Link>) -> String {
        let figures = || cells.values().map(|link| self.figure.of(link));
        let [lowest, highest] = [figures().fold(f64::MAX, f64::min), figures().fold(0.0, f64::max)]
            .map(|value| self.figure.with_unit(value));
        format!("{} routes, from {lowest} to {highest}; --verbose lists them.", cells.len())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mark {
    Best,
    Odd,
    ThroughHost,
}

impl Mark {
    fn sign(self) -> char {
        match self {
            Self::Best => '*',
            Self::Odd => '!',
            Self::ThroughHost => 'h',
        }
    }

    fn meaning(self) -> &'static str {
        match self {
            Self::Best => "the best node",
            Self::Odd => "slower than its likes",
            Self::ThroughHost => "through the host",
        }
    }
}

/// A node that is only as fast as the nearest, give or take the noise, is not the better one.
fn merit(link: &Link) -> f64 {
    link.bandwidth_mb_s * if link.inferred { 0.97 } else { 1.0 }
}

fn legend(marks: &BTreeSet<Mark>, cells: &BTreeMap<(Node, Node), &Link>) -> String {
    let mut parts: Vec<_> =
        marks.iter().map(|mark| format!("{} {}.", mark.sign(), mark.meaning())).collect();
    if cells.values().any(|link| link.path == Some(PeerPath::Direct)) {
        let which = if parts.is_empty() { "All" } else { "The others" };
        parts.push(format!("{which} are direct."));
    }
    if cells.values().any(|link| link.inferred && link.source == Source::Measured) {
        parts.push("Some are inferred from one size.".into());
    }
    parts.join(" ")
}

fn remarks(odd: &[&OddLink]) -> Vec<String> {
    let describe = |&&OddLink { link, usual_mb_s }: &&OddLink| {
        let how = match link.path {
            Some(PeerPath::Direct) => "direct".into(),
            Some(PeerPath::ThroughHost) => "through the host".into(),
            None => link.memory.to_string(),
        };
        let [own, usual] = [link.bandwidth_mb_s, usual_mb_s].map(rate);
        format!("{} > {}, {how}: {own} against {usual}", link.from, link.to)
    };
    let mut remarks: Vec<_> = odd.iter().take(MAX_ODD_REMARKS).map(describe).collect();
    if odd.len() > MAX_ODD_REMARKS {
        remarks.push(format!("and {} more", odd.len() - MAX_ODD_REMARKS));
    }
    remarks
}

fn three_digits(value: f64) -> String {
    let decimals = match value {
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$}")
}
