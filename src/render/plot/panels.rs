//! Chooses the curves that a plot shows, and groups them in panels.
//!
//! A large node has hundreds of curves, and most lie on top of each other. Each device is therefore
//! shown with its nearest NUMA node only, beside every link that is odd.

use starpu_machine::api::Api;
use starpu_machine::bus::{Link, Memory, Source, odd_links};
use starpu_machine::inventory::{DeviceNode, Machine, Node};

use crate::render::bus::nearest_node;

/// More devices than this are drawn over each other, so that the one that differs stands out.
const MAX_DEVICE_PANELS: usize = 2;
/// Of more links between NUMA nodes or between devices than this, only the extremes are drawn.
const MAX_CURVES: usize = 6;

pub(super) struct Panel<'a> {
    pub title: String,
    pub links: Vec<&'a Link>,
}

pub(super) fn panels<'a>(links: &'a [Link], machine: &Machine) -> Vec<Panel<'a>> {
    let odd = odd_links(links, Some(machine));
    let is_odd = |link: &Link| odd.iter().any(|odd| std::ptr::eq(odd.link, link));
    let devices = machine.device_nodes();
    let route = |device: &DeviceNode| Some((nearest_node(device, links)?, device.node));
    let nearest_routes: Vec<_> = devices.iter().filter_map(route).collect();
    let measured = || links.iter().filter(|link| link.source == Source::Measured);
    let with_host = || {
        measured().filter(|link| link.from.is_host() != link.to.is_host()).filter(|link| {
            nearest_routes.contains(&(link.from.min(link.to), link.from.max(link.to)))
                || is_odd(link)
        })
    };

    let mut panels = Vec::new();
    if devices.len() <= MAX_DEVICE_PANELS {
        for device in &devices {
            let links = with_host().filter(|link| link.from.max(link.to) == device.node).collect();
            panels.push(Panel { title: format!("{}: {}", device.node, device.card.name), links });
        }
    } else {
        for api in Api::ALL {
            for (is_up, way) in [(true, "To"), (false, "From")] {
                let is_wanted = |link: &&Link| {
                    link.from.max(link.to).api() == Some(api) && link.from.is_host() == is_up
                };
                let title = format!("{way} the {api} devices");
                panels.extend(
                    [Memory::Pinned, Memory::Pageable].map(|memory| Panel {
                        title: format!("{title}, {memory}"),
                        links: with_host()
                            .filter(is_wanted)
                            .filter(|link| link.memory == memory)
                            .collect(),
                    }),
                );
            }
        }
    }
    for (is_host, ends) in [(false, "devices"), (true, "NUMA nodes")] {
        let links =
            measured().filter(|link| [link.from, link.to].map(Node::is_host) == [is_host; 2]);
        panels.push(extremes(format!("Between {ends}"), links.collect()));
    }
    panels.retain(|panel| !panel.links.is_empty());
    panels
}

fn extremes(mut title: String, mut links: Vec<&Link>) -> Panel<'_> {
    if links.len() > MAX_CURVES {
        title += &format!(": the fastest and the slowest of {}", links.len());
        links.sort_by(|first, second| second.bandwidth_mb_s.total_cmp(&first.bandwidth_mb_s));
        links.drain(MAX_CURVES / 2..links.len() - MAX_CURVES / 2);
    }
    Panel { title, links }
}
