//! Finds the pairs of devices that are slower than their likes.
//!
//! Healthy nodes have slow pairs too: across sockets, between two bridged couples, or in a mesh
//! that does not join every card to every other. What gives a fault away is that it breaks the
//! symmetry. So a pair is compared only with pairs of the same models that lie as far apart, and
//! slowness that every card has its share of is taken to be by design.

use std::collections::{BTreeMap, BTreeSet};

use crate::api::PeerPath;
use crate::finding::{Code, Finding};
use crate::inventory::{CardId, Machine, View};
use crate::units::rate;

/// Half of a pair's NVLinks, or a PCIe generation, is the least that can be lost. Noise is far
/// less.
pub(super) const MIN_SHARE: f64 = 0.7;
/// Among fewer cards than this, one that was never bridged cannot be told from one that is cut off.
const CARDS_TO_JUDGE_A_CARD: usize = 4;
/// A finding names no more pairs than this.
const MAX_NAMED_PAIRS: usize = 6;

const SLOW_PAIR_FIX: &str = "Look for links that are down with `nvidia-smi nvlink --status`, and \
                             reseat any bridge. Over PCIe, check both cards' links, and \
                             that ACS is off in their switch.";

/// The measured rate from one device to another.
#[derive(Clone, Copy)]
pub struct PairRate<'a> {
    pub from: &'a View,
    pub to: &'a View,
    pub mb_s: f64,
    pub path: Option<PeerPath>,
}

/// A pair with the rate that it should have.
pub struct OddPair<'a> {
    pub pair: PairRate<'a>,
    pub usual_mb_s: f64,
}

/// What the rules need to know of a pair.
#[derive(Clone, Copy)]
struct Edge {
    from: CardId,
    to: CardId,
    mb_s: f64,
}

pub fn odd_pairs<'a>(pairs: &[PairRate<'a>], machine: &Machine) -> Vec<OddPair<'a>> {
    let mut likes: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for pair in pairs {
        let [from, to] = [pair.from, pair.to].map(|view| machine.card(view.card));
        let package = |node: Option<usize>| machine.topology.package_of_node(node?);
        let distance =
            (from.numa_node == to.numa_node, package(from.numa_node) == package(to.numa_node));
        let models = BTreeSet::from([&from.name, &to.name]);
        likes.entry((models, distance)).or_default().push(*pair);
    }
    let mut odd = Vec::new();
    for pairs in likes.into_values() {
        let edge =
            |pair: &PairRate| Edge { from: pair.from.card, to: pair.to.card, mb_s: pair.mb_s };
        let edges: Vec<_> = pairs.iter().map(edge).collect();
        let found = slow_edges(&edges).into_iter();
        odd.extend(found.map(|(index, usual_mb_s)| OddPair { pair: pairs[index], usual_mb_s }));
    }
    odd.sort_by_key(|odd| (odd.pair.from.card, odd.pair.to.card));
    odd
}

/// The slow ones among like pairs by their indexes, each with the rate that it should have.
fn slow_edges(edges: &[Edge]) -> BTreeMap<usize, f64> {
    let all_cards = cards_of(edges.iter());
    let usual = upper_median(edges.iter().map(|edge| edge.mb_s).collect());
    let below_usual = || edges.iter().enumerate().filter(|(_, edge)| edge.mb_s < MIN_SHARE * usual);

    let mut slow = BTreeMap::new();
    if cards_of(below_usual().map(|(_, edge)| edge)) != all_cards {
        slow.extend(below_usual().map(|(index, _)| (index, usual)));
    } else if all_cards.len() >= CARDS_TO_JUDGE_A_CARD {
        slow.extend(edges_of_poorer_cards(edges, &all_cards));
    }
    for (index, edge) in edges.iter().enumerate() {
        let back = edges.iter().find(|other| (other.from, other.to) == (edge.to, edge.from));
        if let Some(back) = back.filter(|back| edge.mb_s < MIN_SHARE * back.mb_s) {
            slow.entry(index).or_insert(back.mb_s);
        }
    }
    slow
}

/// Where every card has slow pairs, finds the cards that have more of them than most cards do.
fn edges_of_poorer_cards(edges: &[Edge], cards: &BTreeSet<CardId>) -> Vec<(usize, f64)> {
    let fastest_first = |&card: &CardId| {
        let mut own: Vec<_> = (0..edges.len()).filter(|&index| edges[index].from == card).collect();
        own.sort_by(|&first, &second| edges[second].mb_s.total_cmp(&edges[first].mb_s));
        own
    };
    let rankings: Vec<_> = cards.iter().map(fastest_first).collect();
    let mut slow = Vec::new();
    for ranking in &rankings {
        let likes = || rankings.iter().filter(|other| other.len() == ranking.len());
        let most_reach = |rank: usize| {
            let negated = likes().map(|other| -edges[other[rank]].mb_s);
            -upper_median(negated.collect())
        };
        let is_short = |&rank: &usize| edges[ranking[rank]].mb_s < MIN_SHARE * most_reach(rank);
        // Which of the card's slower pairs should have been the fast one cannot be told.
        if let Some(rank) = (0..ranking.len()).rfind(is_short) {
            let usual = most_reach(rank);
            let suspects = ranking.iter().filter(|&&index| edges[index].mb_s < MIN_SHARE * usual);
            slow.extend(suspects.map(|&index| (index, usual)));
        }
    }
    slow
}

fn cards_of<'a>(edges: impl Iterator<Item = &'a Edge>) -> BTreeSet<CardId> {
    edges.flat_map(|edge| [edge.from, edge.to]).collect()
}

fn upper_median(mut rates: Vec<f64>) -> f64 {
    rates.sort_by(f64::total_cmp);
    rates[rates.len() / 2]
}

impl PairRate<'_> {
    /// Such as `CUDA 0 > CUDA 1`.
    pub fn route(&self) -> String {
        let [from, to] = [self.from, self.to]
            .map(|view| view.node.map_or(view.card_label(), |node| node.to_string()));
        format!("{from} > {to}")
    }
}

/// One warning for all the `odd` pairs, which are slower `than` something.
pub fn slow_pairs_finding(odd: &[OddPair], than: &str) -> Option<Finding> {
    let describe = |OddPair { pair, usual_mb_s }: &OddPair| {
        let path = if pair.path == Some(PeerPath::ThroughHost) { " through the host" } else { "" };
        format!("{} moves {}{path}, against {}", pair.route(), rate(pair.mb_s), rate(*usual_mb_s))
    };
    let mut parts: Vec<_> = odd.iter().take(MAX_NAMED_PAIRS).map(describe).collect();
    if odd.len() > MAX_NAMED_PAIRS {
        parts.push(format!("and {} more", odd.len() - MAX_NAMED_PAIRS));
    }
    let summary = format!("Copies between devices are slower than {than}: {}", parts.join("; "));
    let mut finding = Finding::warning(Code::PairSlow, summary, SLOW_PAIR_FIX);
    for view in odd.iter().flat_map(|odd| [odd.pair.from, odd.pair.to]) {
        if !finding.cards.contains(&view.card_name()) {
            finding.cards.push(view.card_name());
        }
    }
    (!odd.is_empty()).then_some(finding)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The slow pairs among `count` cards whose rates a function gives.
    fn slow_among(count: usize, mb_s: impl Fn(usize, usize) -> f64) -> Vec<(usize, usize)> {
        let pairs = (0..count).flat_map(|from| (0..count).map(move |to| (from, to)));
        let pairs: Vec<_> = pairs.filter(|(from, to)| from != to).collect();
        let edge = |&(from, to): &(usize, usize)| Edge {
            from: CardId::numbered(from),
            to: CardId::numbered(to),
            mb_s: mb_s(from, to),
        };
        let edges: Vec<_> = pairs.iter().map(edge).collect();
        slow_edges(&edges).into_keys().map(|index| pairs[index]).collect()
    }

    fn fast_if(is_fast: bool) -> f64 {
        if is_fast { 300.0 } else { 20.0 }
    }

    /// A DGX-1 joins each card to two others by two links, to two by one, and to three by none.
    fn cube_mesh(from: usize, to: usize) -> f64 {
        match from ^ to {
            3 | 4 => 48.0,
            1 | 2 => 24.0,
            _ => 10.0,
        }
    }

    #[test]
    fn slowness_that_is_by_design_is_no_fault() {
        assert_eq!(slow_among(8, |_, _| 300.0), []);
        assert_eq!(slow_among(8, cube_mesh), []);
        for count in 2..=8 {
            assert_eq!(slow_among(count, |from, to| fast_if(from / 2 == to / 2)), [], "{count}");
            assert_eq!(slow_among(count, |from, to| fast_if(from + to == 1)), [], "{count}");
        }
        assert_eq!(slow_among(8, |from, to| fast_if(from / 4 == to / 4)), []);
    }

    #[test]
    fn a_dead_link_a_dead_direction_and_a_cut_off_card_are_found() {
        for count in [3, 4, 8] {
            assert_eq!(slow_among(count, |from, to| fast_if(from + to != 1)), [(0, 1), (1, 0)]);
        }
        assert_eq!(slow_among(2, |from, _| fast_if(from == 0)), [(1, 0)]);
        let cut_off = slow_among(4, |from, to| fast_if(from != 2 && to != 2));
        assert_eq!(cut_off, [(2, 0), (2, 1), (2, 3)]);
        let mesh =
            slow_among(8, |from, to| if from + to == 1 { 10.0 } else { cube_mesh(from, to) });
        assert!(mesh.contains(&(0, 1)) && mesh.iter().all(|&(from, _)| from < 2), "{mesh:?}");
    }
}
