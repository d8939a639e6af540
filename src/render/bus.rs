//! Links and curves in the terminal.

use starpu_machine::bus::{Direction, Link, Memory, Source};
use starpu_machine::inventory::{Machine, Node, View};
use starpu_machine::sampling::{Calibration, DeviceRecord, StoreOutcome};
use starpu_machine::units::{rate, size, time};

use super::page::{Page, Tone};

/// With more rows than this, each device is shown from its best NUMA node only.
const ROW_LIMIT: usize = 16;

/// The result of `calibrate-bus`.
pub fn page(machine: &Machine, calibration: &Calibration, verbose: bool) -> Page {
    let mut page = Page::new();
    for device in machine.views() {
        if let Some(reason) = device.exclusion.as_ref().filter(|_| device.node.is_none()) {
            page.heading(&format!("Device {}: {}", device.card, device.info.name));
            page.labelled("  skipped:", Tone::Warn, &reason.to_string());
        } else if let Some(record) =
            calibration.record.as_ref().and_then(|record| record.device(device, machine))
        {
            device_section(&mut page, device, record, &calibration.links, verbose);
        }
    }
    let among = |keep: fn(&Link) -> bool| {
        calibration.links.iter().filter(|link| keep(link)).collect::<Vec<_>>()
    };
    page.heading("Host");
    let own = calibration
        .record
        .iter()
        .flat_map(|record| &record.host_copies)
        .filter(|copy| copy.from == copy.to);
    if let Some(best) = own.map(|copy| copy.curve.bandwidth_mb_s().median).reduce(f64::max) {
        page.line(&format!("One thread copies within a NUMA node at {}.", rate(best)));
    }
    if machine.device_nodes().is_empty() {
        page.line("No OpenCL device is in use, so the set is for the host alone.");
    }
    group(
        &mut page,
        "Between NUMA nodes",
        &among(|link| matches!((link.from, link.to), (Node::Numa(_), Node::Numa(_)))),
        verbose,
    );
    group(
        &mut page,
        "Between devices, derived: down to the host, then up",
        &among(|link| link.source == Source::Derived),
        verbose,
    );
    let location = &calibration.location;
    page.gap();
    match calibration.stored {
        StoreOutcome::All => page.labelled(
            "Stored",
            Tone::Good,
            &format!("{} and StarPU's six files", location.file("toml").display()),
        ),
        StoreOutcome::RecordOnly => page.labelled(
            "Stored",
            Tone::Warn,
            &format!("{}; StarPU's files were left alone", location.file("toml").display()),
        ),
        StoreOutcome::Untouched | StoreOutcome::Failed => page.labelled(
            "Unchanged:",
            Tone::Warn,
            &format!("the files in {}", location.folder.display()),
        ),
    }
    page
}

/// Many links are told by their range.
fn group(page: &mut Page, title: &str, links: &[&Link], verbose: bool) {
    let (low, high) = links.iter().fold((f64::MAX, 0.0), |(low, high), link| {
        (link.bandwidth_mb_s.min(low), link.bandwidth_mb_s.max(high))
    });
    if !links.is_empty() {
        page.heading(title);
    }
    if links.len() > ROW_LIMIT && !verbose {
        page.line(&format!(
            "{} links, from {} to {}; --verbose lists them.",
            links.len(),
            rate(low),
            rate(high)
        ));
    } else {
        link_table(page, links, false);
    }
    caveats(page, links);
}

fn device_section(
    page: &mut Page,
    device: &View,
    record: &DeviceRecord,
    links: &[Link],
    verbose: bool,
) {
    let (node, figures) = (device.node, &record.figures);
    let Some(node) = node else { return };
    page.heading(&format!("{node}: {}", device.info.name));
    let own: Vec<_> = links
        .iter()
        .filter(|link| link.source == Source::Measured && [link.from, link.to].contains(&node))
        .collect();
    link_table(page, &own, true);
    if verbose {
        for link in &own {
            page.gap();
            page.line(&format!("{} > {}, {}", link.from, link.to, link.memory));
            let rows = link.curve.iter().map(|point| {
                let interval = format!("{} to {}", time(point.low_us), time(point.high_us));
                vec![
                    size(point.bytes),
                    time(point.median_us),
                    interval,
                    rate(point.bytes as f64 / point.median_us),
                    point.samples.to_string(),
                ]
            });
            page.table(&[">Size", ">Median", "Interval", ">Rate", ">Samples"], rows);
        }
    }
    page.gap();
    let both = |memory| {
        figures.best_mb_s(Direction::Up, memory).zip(figures.best_mb_s(Direction::Down, memory))
    };
    let mut facts = Vec::new();
    if let Some(((up, down), (slow_up, slow_down))) =
        both(Memory::Pinned).zip(both(Memory::Pageable))
    {
        if let Some((pcie, share)) =
            figures.pcie.zip(figures.pcie_share()).filter(|_| !record.shares_host_memory)
        {
            let verdict = if share > 1.05 {
                "copies are faster, so they take another path".into()
            } else {
                format!("pinned copies reach {:.0} % of it", share * 100.0)
            };
            facts.push((
                "Link",
                format!("{pcie}, {} on paper; {verdict}", rate(pcie.capacity_mb_s())),
            ));
        }
        facts.push((
            "Pinning",
            format!("{:.1}x the pageable rate up, {:.1}x down", up / slow_up, down / slow_down),
        ));
        facts.extend(figures.together_mb_s.map(|together| {
            let shared = if figures.shares_a_link() == Some(true) {
                "; it shares a link or the host's memory bus"
            } else {
                ""
            };
            (
                "All at once",
                format!(
                    "{} up, {:.0} % of its rate alone{shared}",
                    rate(together.median),
                    together.median / up * 100.0
                ),
            )
        }));
    }
    if let Some(extras) = figures.extras {
        facts.push(("Both ways", format!("{} in sum", rate(extras.both_ways_mb_s.median))));
        facts.push((
            "On device",
            format!("{} from buffer to buffer", rate(extras.within_device_mb_s.median)),
        ));
        facts.push(("Mapping", extras.map_mb_s.map_or("zero-copy".into(), |map| rate(map.median))));
    }
    facts.extend(
        figures
            .launch_us
            .map(|launch| ("Launch", format!("{} for an empty kernel", time(launch.median)))),
    );
    page.table(&["", ""], facts.into_iter().map(|(name, fact)| vec![name.into(), fact]));
    caveats(page, &own);
    figures.notes.iter().for_each(|note| page.labelled("  note:", Tone::Warn, note));
}

fn link_table(page: &mut Page, links: &[&Link], with_curve: bool) {
    let peak = links
        .iter()
        .flat_map(|link| &link.curve)
        .map(|point| point.bytes as f64 / point.median_us)
        .fold(0.0, f64::max);
    let largest = links
        .iter()
        .filter_map(|link| link.curve.last())
        .map(|point| point.bytes)
        .max()
        .unwrap_or(1);
    let with_curve = with_curve && largest > 1024 && links.iter().any(|link| link.curve.len() > 8);
    let rows = links.iter().map(|link| {
        let margin = |value: f64, interval: Option<[f64; 2]>| match interval
            .map(|[low, high]| (high - low) / 2.0 / value * 100.0)
        {
            Some(percent @ ..99.0) => format!("{:>5}", format!("±{:.0}%", percent.ceil())),
            Some(_) => " ±??%".into(),
            None => String::new(),
        };
        let mut row = vec![
            format!("{} > {}", link.from, link.to),
            link.memory.to_string(),
            rate(link.bandwidth_mb_s) + &margin(link.bandwidth_mb_s, link.bandwidth_interval_mb_s),
            time(link.latency_us) + &margin(link.latency_us, link.latency_interval_us),
        ];
        let bar = |power: u32| {
            let share = (1u64 << power) as f64 / link.predict(1 << power).time_us / peak;
            ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][((share * 8.0) as usize).min(7)]
        };
        row.extend(with_curve.then(|| (10..=largest.ilog2()).map(bar).collect()));
        row
    });
    let sizes = format!("1 KiB to {}", size(largest));
    page.table(
        &["Link", "Memory", ">Bandwidth", ">Latency", &sizes][..4 + usize::from(with_curve)],
        rows,
    );
}

fn caveats(page: &mut Page, links: &[&Link]) {
    let name = |link: &&Link| format!("{} > {} {}", link.from, link.to, link.memory);
    let noisy: Vec<_> = links
        .iter()
        .filter(|link| link.noisy && link.source == Source::Measured)
        .map(name)
        .collect();
    if !noisy.is_empty() {
        page.labelled(
            "  noisy:",
            Tone::Warn,
            &format!("{}. The host or the device may be busy; try --thorough.", noisy.join(", ")),
        );
    }
    let numa = |link: &Link| if matches!(link.from, Node::Numa(_)) { link.from } else { link.to };
    let unbound: std::collections::BTreeSet<_> =
        links.iter().filter_map(|link| Some((numa(link), link.unbound.as_ref()?))).collect();
    for (node, why) in unbound {
        page.labelled(
            "  note:",
            Tone::Warn,
            &format!("the binding to {node} did not take effect: {why}"),
        );
    }
    let devices =
        links.iter().filter(|link| link.within_host).flat_map(|link| [link.from, link.to]);
    for node in devices.filter(|node| node.is_device()).collect::<std::collections::BTreeSet<_>>() {
        page.labelled(
            "  note:",
            Tone::Dim,
            &format!("{node} works in host memory: these are memory copies, not a bus"),
        );
    }
}

/// The part of `machine-display` about the bus.
pub fn summary(page: &mut Page, machine: &Machine, calibration: &Calibration, verbose: bool) {
    let all = &calibration.links;

    let mut shown: Vec<_> = all
        .iter()
        .filter(|link| link.memory == Memory::Pageable || link.source == Source::Starpu)
        .collect();
    let whole = shown.len();
    if whole > ROW_LIMIT && !verbose {
        let best = |device| {
            let ups =
                all.iter().filter(|link| link.to == device && matches!(link.from, Node::Numa(_)));
            ups.max_by(|a, b| a.bandwidth_mb_s.total_cmp(&b.bandwidth_mb_s)).map(|link| link.from)
        };
        let is_device = |node| !matches!(node, Node::Numa(_));
        shown.retain(|link| {
            [(link.from, link.to), (link.to, link.from)]
                .iter()
                .any(|&(host, device)| is_device(device) && best(device) == Some(host))
        });
    }
    let rows = shown.iter().map(|link| {
        let figure = |memory| {
            Link::find(all, link.from, link.to, memory)
                .map_or("-".into(), |link| rate(link.bandwidth_mb_s))
        };
        let basis = if link.source == Source::Derived { "derived" } else { "" };
        vec![
            format!("{} > {}", link.from, link.to),
            figure(Memory::Pageable),
            figure(Memory::Pinned),
            time(link.latency_us),
            basis.into(),
        ]
    });
    page.table(&["Link", ">Pageable", ">Pinned", ">Latency", ""], rows);
    caveats(page, &shown);
    if shown.len() < whole {
        page.line(&format!(
            "--verbose shows {} more links, between NUMA nodes and devices.",
            whole - shown.len()
        ));
    }
    if all.iter().any(|link| link.source == Source::Starpu) {
        page.toned(
            Tone::Dim,
            "These are StarPU's own figures; `starpu calibrate-bus` measures more.",
        );
    }
    let unknown = machine
        .device_nodes()
        .into_iter()
        .map(|device| device.node)
        .filter(|&node| all.iter().all(|link| link.to != node));
    unknown.for_each(|node| {
        page.line(&format!("{node} has no figures; `starpu calibrate-bus` measures it."))
    });
    if machine.device_nodes().is_empty() && machine.topology.numa_nodes.len() == 1 {
        page.line("There is one memory node, so no data has to move.");
    }
}
