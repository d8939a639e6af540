//! The quantities that hosts are compared on, and how much each may vary.

use std::collections::BTreeMap;

use starpu_machine::bus::{Direction, Memory};
use starpu_machine::inventory::Node;
use starpu_machine::units::{rate, time};

/// Fewer hosts than this say little about the noise, so wider limits apply to them.
const HOSTS_TO_ESTIMATE_NOISE: usize = 12;

/// Something that is measured on a card or on a host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Quantity {
    /// The rate between a card and its best NUMA node.
    Transfer(Direction, Memory),
    /// The rate between a card and its worst NUMA node.
    FarTransfer(Direction, Memory),
    Latency(Direction, Memory),
    /// The rate from a card to the one that is this node on the host that it is compared with.
    ToPeer(Node),
    BothWays,
    AllAtOnce,
    Mapping,
    OnDevice,
    Launch,
    /// The slowest copy within one NUMA node.
    WithinNode,
    /// The slowest copy from one NUMA node to another.
    BetweenNodes,
}

/// The values that a card or a host has. Rates are in MB/s, and times in microseconds.
pub(super) type Values = BTreeMap<Quantity, f64>;

/// Whether a quantity is the best evidence that there is of its card's or its host's speed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Main,
    /// A steadier figure is there, so this one counts only when it is far off.
    Supporting,
}

/// The slowdowns of one quantity that noise does not explain. All are shares of a speed.
pub(super) struct Tolerance {
    /// The least slowdown to report.
    pub threshold: f64,
    /// Whatever the noise, less than this share of the fast hosts' speed is reported.
    pub floor: f64,
}

impl Quantity {
    pub fn is_time(self) -> bool {
        matches!(self, Self::Latency(..) | Self::Launch)
    }

    /// Turns a value into a number that is higher for a faster host, and back again.
    pub(super) fn speed(self, value: f64) -> f64 {
        if self.is_time() { value.recip() } else { value }
    }

    pub fn write(self, value: f64) -> String {
        if self.is_time() { time(value) } else { rate(value) }
    }

    /// `has_pinned` says whether the same copy can be judged from pinned memory, and `has_cards`
    /// whether the host has any card.
    pub(super) fn role(self, has_pinned: impl Fn(Self) -> bool, has_cards: bool) -> Role {
        let is_main = match self {
            Self::Transfer(_, Memory::Pinned) => true,
            Self::Transfer(direction, _) => !has_pinned(Self::Transfer(direction, Memory::Pinned)),
            Self::WithinNode | Self::BetweenNodes => !has_cards,
            _ => false,
        };
        if is_main { Role::Main } else { Role::Supporting }
    }

    /// The user's `threshold` replaces that of a main quantity, and only ever widens the others'.
    pub(super) fn tolerance(
        self,
        role: Role,
        host_count: usize,
        threshold: Option<f64>,
    ) -> Tolerance {
        let (among_few, among_many, floor) = match (role, self) {
            (Role::Main, Self::Transfer(_, Memory::Pinned)) => (0.10, 0.10, 0.6),
            (Role::Main, _) => (0.30, 0.10, 0.4),
            (_, Self::FarTransfer(_, Memory::Pinned)) => (0.30, 0.20, 0.3),
            (_, Self::ToPeer(_)) => (0.25, 0.15, 0.4),
            (_, Self::BothWays | Self::AllAtOnce) => (0.35, 0.25, 0.3),
            (_, Self::Transfer(..) | Self::FarTransfer(..)) => (0.45, 0.33, 0.3),
            (_, Self::WithinNode | Self::BetweenNodes) => (0.50, 0.40, 0.25),
            // These two depend on the size that the effort allowed.
            (_, Self::OnDevice | Self::Mapping) => (0.50, 0.50, 0.25),
            (_, Self::Latency(..)) => (0.60, 0.50, 0.2),
            (_, Self::Launch) => (0.70, 0.60, 0.15),
        };
        let default = if host_count < HOSTS_TO_ESTIMATE_NOISE { among_few } else { among_many };
        let threshold = match role {
            Role::Main => threshold.unwrap_or(default),
            Role::Supporting => threshold.unwrap_or(0.0).max(default),
        };
        Tolerance { threshold, floor: f64::min(floor, 1.0 - threshold) }
    }

    /// The word for all the quantities that rise and fall with this one.
    pub fn family(self) -> &'static str {
        match self {
            Self::Transfer(_, Memory::Pinned) => "pinned",
            Self::Transfer(_, Memory::Pageable) => "pageable",
            Self::FarTransfer(..) => "farthest node",
            Self::Latency(..) => "latency",
            Self::ToPeer(_) => "between devices",
            Self::BothWays => "both ways",
            Self::AllAtOnce => "all at once",
            Self::Mapping => "mapping",
            Self::OnDevice => "on device",
            Self::Launch => "launch",
            Self::WithinNode => "host memory copy",
            Self::BetweenNodes => "copy between NUMA nodes",
        }
    }

    /// Whether a card whose link is slow is slow at this too.
    pub(super) fn follows_the_link(self) -> bool {
        matches!(
            self,
            Self::Transfer(..)
                | Self::FarTransfer(..)
                | Self::BothWays
                | Self::AllAtOnce
                | Self::Mapping
        )
    }

    /// Its name for one card, such as `host > OpenCL 0 pinned`, or for the host if there is no
    /// `card`.
    pub fn name(self, card: Option<Node>) -> String {
        let Some(card) = card else { return self.family().into() };
        let route = |direction, host| match direction {
            Direction::Up => format!("{host} > {card}"),
            Direction::Down => format!("{card} > {host}"),
        };
        match self {
            Self::Transfer(direction, memory) => format!("{} {memory}", route(direction, "host")),
            Self::FarTransfer(direction, memory) => {
                format!("{} {memory}", route(direction, "far node"))
            }
            Self::Latency(direction, memory) => {
                format!("{} {memory} latency", route(direction, "host"))
            }
            Self::ToPeer(peer) => format!("{card} > {peer}"),
            _ => format!("{card} {}", self.family()),
        }
    }
}
