//! Decides which devices get a worker, from `--device` and StarPU's variables.

use std::collections::BTreeSet;

use super::card::{Card, CardId, View};
use super::node::Node;
use crate::api::{Api, BACKENDS, Backend, Driver, Exclusion, WorkerLimits};
use crate::settings::{SettingError, Settings};

/// A number below this is always taken for a device's number. A larger one that no device has is
/// taken for part of a name, as in `--device 100` for an H100.
const PLAUSIBLE_DEVICE_COUNT: usize = 16;
/// How many devices an error message names.
const MAX_NAMED_DEVICES: usize = 16;

/// The indexes of the `names` that match any of `patterns`, each of which is an index or part of
/// a name.
pub fn select(patterns: &[String], names: &[String]) -> Result<Vec<usize>, SettingError> {
    let mut selected = BTreeSet::new();
    for pattern in patterns {
        let found = matching_indexes(&pattern.to_lowercase(), names);
        if found.is_empty() {
            return Err(no_match(pattern, names));
        }
        selected.extend(found);
    }
    Ok(selected.into_iter().collect())
}

fn matching_indexes(pattern: &str, names: &[String]) -> Vec<usize> {
    let number = as_number(pattern).filter(|&n| n < names.len().max(PLAUSIBLE_DEVICE_COUNT));
    let matches = |&index: &usize| match number {
        Some(number) => index == number,
        None => names[index].to_lowercase().contains(pattern),
    };
    (0..names.len()).filter(matches).collect()
}

/// Reads a number that stands alone, or after an API's name as it does in a memory node's name.
fn as_number(pattern: &str) -> Option<usize> {
    BACKENDS.iter().find_map(|backend| {
        pattern.trim_start_matches(&backend.api.name().to_lowercase()).trim().parse().ok()
    })
}

fn no_match(pattern: &str, names: &[String]) -> SettingError {
    let numbered = names.iter().enumerate().map(|(index, name)| format!("{index} ({name})"));
    let known = if names.is_empty() {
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
    let names: Vec<_> = cards.iter().map(searchable_name).collect();
    match select(patterns, &names) {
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
#[derive(Clone, Copy)]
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
    settings: &Settings,
) -> Result<Vec<Driven>, SettingError> {
    let mut in_starpus_order = backends.to_vec();
    in_starpus_order.sort_by_key(|backend| backend.api);
    let mut driven = Vec::new();
    for backend in in_starpus_order {
        let mut nodes: Vec<&mut View> = cards
            .iter_mut()
            .flat_map(|card| &mut card.views)
            .filter(|view| view.api == backend.api && view.node.is_some())
            .collect();
        nodes.sort_by_key(|view| view.node);
        let more = give_workers_to_api(backend, &mut nodes, selected, &driven, settings)?;
        driven.extend(more);
    }
    Ok(driven)
}

/// `nodes` are the memory nodes of the back end's API, each at the index that is its ordinal.
/// `earlier` are the devices of other APIs that have a worker already.
fn give_workers_to_api(
    backend: &Backend,
    nodes: &mut [&mut View],
    selected: &[CardId],
    earlier: &[Driven],
    settings: &Settings,
) -> Result<Vec<Driven>, SettingError> {
    let api = backend.api;
    let limits = backend.discovery.worker_limits(settings);
    // The flag wins over the variable that lists devices.
    let (wanted, unwanted) = if selected.is_empty() {
        let listed = listed_ordinals(api, nodes.len(), &limits)?;
        (listed, Exclusion::NotListed { variable: limits.list_variable })
    } else {
        let named = (0..nodes.len()).filter(|&ordinal| selected.contains(&nodes[ordinal].card));
        (named.collect(), Exclusion::NotSelected)
    };
    for view in nodes.iter_mut() {
        view.exclusion = Some(unwanted.clone());
    }
    let earlier: Vec<_> =
        earlier.iter().map(|device| (device.api, device.node.ordinal())).collect();
    let allowed = limits.count.unwrap_or(usize::MAX);
    let mut driven = Vec::new();
    for ordinal in wanted {
        let view = &mut *nodes[ordinal];
        view.exclusion = if driven.len() < allowed {
            backend.discovery.yields_to(ordinal, &earlier)
        } else {
            Some(Exclusion::OverCount { variable: limits.count_variable, allowed })
        };
        if view.exclusion.is_none() {
            driven.push(Driven { card: view.card, api, node: Node::Device(api, ordinal) });
        }
    }
    Ok(driven)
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
