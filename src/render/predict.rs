//! The pages of `predict`.

use std::path::Path;

use starpu_machine::bus::{Direction, Link, Memory, Prediction};
use starpu_machine::inventory::Selectable;
use starpu_machine::sampling::Cost;
use starpu_machine::units::{count, size, time};

use super::bus::{grouped, is_between_apis, other_work, route, single_run};
use super::json;
use super::matrix::{Figure, Matrices};
use super::page::{Page, Tone};
use super::table::{Column, Row};

/// More links than this are shown as matrices.
const MAX_ROWS: usize = 12;

const COLUMNS: [Column; 5] = [
    Column::text("Link"),
    Column::text("Memory"),
    Column::figures("Time"),
    Column::text("Range"),
    Column::text("Basis"),
];

pub fn page(bytes: u64, links: &[Link], cards: &[Selectable], verbose: bool) -> Page {
    let mut page = Page::new();
    page.heading(&format!("Moving {} ({})", size(bytes), count(bytes as usize, "byte")));
    if links.is_empty() {
        page.line(
            "The calibration has no link: it found one memory node. `starpu machine-display` says \
             why a device is not in use.",
        );
    }
    let shown: Vec<_> = links.iter().filter(|link| verbose || !is_between_apis(link)).collect();
    if verbose || shown.len() <= MAX_ROWS {
        page.table(&COLUMNS, shown.iter().map(|link| row(&link.predict(bytes))));
    } else {
        matrices(&mut page, &Matrices::new(links, None, Figure::Time(bytes)));
    }
    other_work(&mut page, &shown);
    single_run(&mut page, &shown);
    let named = cards.iter().filter(|card| !card.name.is_empty());
    let names = named.flat_map(|card| card.nodes.iter().map(|&node| (node, card.name.clone())));
    for (nodes, name) in
        grouped(names.filter(|(node, _)| links.iter().any(|link| link.to == *node)))
    {
        let is_one = nodes.split(' ').skip(1).all(|word| word.parse::<usize>().is_ok());
        page.toned(Tone::Dim, &format!("{nodes} {} {name}", if is_one { "is" } else { "are" }));
    }
    page
}

pub fn costs(costs: &[Cost], file: &Path) -> Page {
    const COLUMNS: [Column; 6] = [
        Column::text("Codelet"),
        Column::figures("Version"),
        Column::figures("Data"),
        Column::text("Worker"),
        Column::figures("Time"),
        Column::figures("Runs"),
    ];
    let mut page = Page::new();
    page.heading("Costs of codelets");
    if costs.is_empty() {
        page.line("None is stored. A program that uses the task runtime learns them under STARPU_SCHED=dmda.");
    } else {
        let row = |Cost { codelet, version, worker, bytes, time_us, runs }: &Cost| {
            vec![
                codelet.clone(),
                version.to_string(),
                size(*bytes),
                worker.clone(),
                time(*time_us),
                runs.to_string(),
            ]
        };
        page.table(&COLUMNS, costs.iter().map(row));
    }
    page.toned(Tone::Dim, &format!("Their file is {}", file.display()));
    page
}

fn matrices(page: &mut Page, matrices: &Matrices) {
    for memory in [Memory::Pinned, Memory::Pageable] {
        for direction in [Direction::Up, Direction::Down] {
            page.matrix(matrices.one_way(direction, memory));
        }
    }
    page.matrix(matrices.device_pairs());
    page.matrix(matrices.numa_pairs());
    page.gap();
    page.line("--verbose lists every link, with its range.");
}

fn row(prediction: &Prediction) -> Row {
    vec![
        route(prediction.from, prediction.to),
        prediction.memory.to_string(),
        time(prediction.time_us),
        format!("{} to {}", time(prediction.low_us), time(prediction.high_us)),
        json::word(prediction.basis).replace('-', " "),
    ]
}
