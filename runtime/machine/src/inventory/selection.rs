//! Decides which devices get a worker, from `--device` and StarPU's variables.

use std::collections::BTreeSet;

use super::card::{Card, CardId};
use super::node::Node;
use crate::api::{Api, Backend, Driver, Exclusion, WorkerLimits};
use crate::installation::KnownBuild;
use crate::settings::{SettingError, Settings};

/// A number below this is always taken for a device's number. A larger one that no device has is
/// taken for part of a name, as in `--device 100` for an H100.
const PLAUSIBLE_DEVICE_COUNT: usize = 16;
/// How many devices an error message names.
const MAX_NAMED_DEVICES: usize = 16;

/// What `--device` can know a card by.
pub struct Selectable {
    pub name: String,
    /// Its memory node through each API.
    pub nodes: Vec<Node>,
}

/// The indexes of the `cards` that match any of `patterns`, each of which is an index, the name of
/// a memory node, or part of a name.
pub fn select(patterns: &[String], cards: &[Selectable]) -> Result<Vec<usize>, SettingError> {
    let mut selected = BTreeSet::new();
    for pattern in patterns {
        let found = matching_indexes(&pattern.to_lowercase(), cards);
        if found.is_empty() {
            return Err(no_match(pattern, cards));
        }
        selected.extend(found);
    }
    Ok(selected.into_iter().collect())
}

fn matching_indexes(pattern: &str, cards: &[Selectable]) -> Vec<usize> {
    let number_after = |word: &str| pattern.trim_start_matches(word).trim().parse().ok();
    // OpenCL's devices come first, so their ordinals are the numbers of their cards.
    let number = number_after("opencl").filter(|&n| n < cards.len().max(PLAUSIBLE_DEVICE_COUNT));
    let matches = |&index: &usize| match (number, number_after("cuda")) {
        (Some(number), _) => index == number,
        (None, Some(ordinal)) if pattern.starts_with("cuda") => {
            cards[index].nodes.contains(&Node::Device(Api::Cuda, ordinal))
        }
        _ => cards[index].name.to_lowercase().contains(pattern),
    };
    (0..cards.len()).filter(matches).collect()
}

fn no_match(pattern: &str, cards: &[Selectable]) -> SettingError {
    let numbered = cards.iter().enumerate().map(|(index, card)| format!("{index} ({})", card.name));
    let known = if cards.is_empty() {
        "none; `starpu machine-display` says why".into()
    } else {
        numbered.take(MAX_NAMED_DEVICES).collect::<Vec<_>>().join(", ")
    };
    SettingError::new("--device", format!("no device matches {pattern:?}. Devices here: {known}"))
}

/// The cards that match any of the values of `--device`.
pub(super) fn select_cards(
    patterns: &[String],
    cards: &[Card],
    drivers: &[Driver],
) -> Result<Vec<CardId>, SettingError> {
    let selectable = |card: &Card| Selectable {
        name: searchable_name(card),
        nodes: card.views().iter().filter_map(|view| view.node).collect(),
    };
    match select(patterns, &cards.iter().map(selectable).collect::<Vec<_>>()) {
        Ok(indexes) => Ok(indexes.into_iter().map(|index| cards[index].id).collect()),
        Err(mut error) => {
            // The device that was meant may belong to a driver that could not list it.
            for complaint in drivers.iter().filter_map(Driver::complaint) {
                error = error.and(&complaint);
            }
            Err(error)
        }
    }
}

/// Hardware that is listed twice must match a name only once, so its second entry has none.
fn searchable_name(card: &Card) -> String {
    let view = card.main_view();
    if view.is_through_second_driver() {
        String::new()
    } else {
        format!("{}, {}", view.info.full_name(), view.platform.name)
    }
}

/// A device that gets a worker.
#[derive(Clone, Copy, Debug)]
pub(super) struct Driven {
    pub card: CardId,
    pub api: Api,
    pub node: Node,
}

/// Returns the devices that get a worker, in the workers' order, and notes on every other memory
/// node why it gets none. `selected` holds the cards that `--device` names, if it was given.
pub(super) fn give_workers(
    backends: &[&Backend],
    cards: &mut [Card],
    selected: &[CardId],
    starpu: Option<&KnownBuild>,
    settings: &Settings,
) -> Result<Vec<Driven>, SettingError> {
    let mut in_starpus_order = backends.to_vec();
    in_starpus_order.sort_by_key(|backend| backend.api);
    let mut driven: Vec<Driven> = Vec::new();
    for backend in in_starpus_order {
        let api = backend.api;
        let limits = backend.discovery.worker_limits(settings);
        let views = cards.iter().filter_map(|card| card.view(api));
        let mut nodes: Vec<_> = views.filter(|view| view.node.is_some()).collect();
        nodes.sort_by_key(|view| view.node);
        let nodes: Vec<_> = nodes.into_iter().map(|view| view.card).collect();

        // The flag wins over the variable that lists devices.
        let (wanted, unwanted) = if nodes.is_empty() && !backend.is_on_every_node {
            // A site sets its variables for all its nodes, and for those without this API too.
            continue;
        } else if selected.is_empty() {
            let listed = listed_ordinals(api, nodes.len(), &limits)?;
            (listed, Exclusion::NotListed { variable: limits.list_variable })
        } else {
            let named = (0..nodes.len()).filter(|&ordinal| selected.contains(&nodes[ordinal]));
            (named.collect(), Exclusion::NotSelected)
        };
        let mut exclusions = vec![Some(unwanted); nodes.len()];
        let earlier = workers_in_starpu(&driven, starpu);
        let allowed = limits.count.unwrap_or(usize::MAX);
        let mut given = 0;
        for ordinal in wanted {
            let card = &cards[nodes[ordinal].index()];
            exclusions[ordinal] = if given < allowed {
                starpu
                    .and_then(|starpu| left_out_of_build(starpu, card, api, ordinal))
                    .or_else(|| backend.discovery.yields_to(ordinal, &earlier))
            } else {
                Some(Exclusion::OverCount { variable: limits.count_variable, allowed })
            };
            if exclusions[ordinal].is_none() {
                driven.push(Driven { card: card.id, api, node: Node::Device(api, ordinal) });
                given += 1;
            }
        }
        for (card, exclusion) in nodes.into_iter().zip(exclusions) {
            let views = cards[card.index()].views.iter_mut();
            views
                .filter(|view| view.api == api)
                .for_each(|view| view.exclusion = exclusion.clone());
        }
    }
    Ok(driven)
}

/// Gives a worker to each card that only StarPU leaves without one, since tasks still use it.
pub(super) fn give_remaining_workers(
    cards: &[Card],
    driven: &mut Vec<Driven>,
    settings: &Settings,
) {
    for view in cards.iter().flat_map(Card::views).filter(|view| view.is_in_use()) {
        let allowed = Backend::of(view.api).discovery.worker_limits(settings).count;
        let given = driven.iter().filter(|device| device.api == view.api).count();
        if let Some(node) = view.node
            && allowed.is_none_or(|allowed| given < allowed)
            && driven.iter().all(|device| device.card != view.card)
        {
            driven.push(Driven { card: view.card, api: view.api, node });
        }
    }
    driven.sort_by_key(|device| device.api);
}

/// Those of the `driven` devices that this StarPU has a worker for, by API and ordinal.
fn workers_in_starpu(driven: &[Driven], starpu: Option<&KnownBuild>) -> Vec<(Api, usize)> {
    let is_built_in = |device: &&Driven| starpu.is_none_or(|starpu| starpu.build.has(device.api));
    driven.iter().filter(is_built_in).map(|device| (device.api, device.node.ordinal())).collect()
}

/// A build that the user has named decides alone. One that is merely installed takes no card out of
/// sight: it only decides which API drives a card that both reach.
pub(super) fn left_out_of_build(
    starpu: &KnownBuild,
    card: &Card,
    api: Api,
    ordinal: usize,
) -> Option<Exclusion> {
    if starpu.build.has(api) {
        let most = starpu.build.max_devices(api);
        return (ordinal >= most).then_some(Exclusion::OverBuildLimit(api, most));
    }
    let has_later_api = card.views().iter().any(|view| view.api > api && view.node.is_some());
    (starpu.is_named || has_later_api).then_some(Exclusion::NotInBuild(api))
}

/// The ordinals that the list variable gives, each only once, or all of them if it is unset.
fn listed_ordinals(
    api: Api,
    node_count: usize,
    limits: &WorkerLimits,
) -> Result<Vec<usize>, SettingError> {
    let Some(list) = limits.list else { return Ok((0..node_count).collect()) };
    let mut ordinals = Vec::new();
    for ordinal in list.expand(node_count) {
        if ordinal >= node_count {
            let node = Node::Device(api, ordinal);
            let problem =
                format!("there is no {node} among the {node_count} in use; unset it to see them");
            return Err(SettingError::new(limits.list_variable, problem));
        }
        if !ordinals.contains(&ordinal) {
            ordinals.push(ordinal);
        }
    }
    Ok(ordinals)
}
