//! What makes a host an outlier, and how its slow figures are told in few words.

use schemars::JsonSchema;
use serde::Serialize;

use starpu_machine::api::PeerPath;

use super::host::HostDevice;
use super::pairing::Peer;
use super::quantity::{Quantity, Role};

/// From this factor on, a slowdown is easier to read as a factor than as a percentage.
const FACTOR_FROM: f64 = 3.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ReasonKind {
    /// Its last calibration failed.
    Failed,
    /// A card failed a burn-in, and has not passed one as long since.
    FailedBurnIn,
    /// `--expect-hosts` names it, and it has no file.
    Absent,
    /// Its figures are older than `--max-age`.
    Stale,
    /// NVML showed uncorrected errors on a card, or that it needs a repair.
    Unhealthy,
    LacksDevice,
    LacksFigures,
    FewerCores,
    LessMemory,
    NarrowerLink,
    OtherDriver,
    OtherFirmware,
    /// A card has a lower power limit or clock, or has ECC switched off.
    OtherSettings,
    /// A card has fewer NVLinks up, or the host fewer InfiniBand ports.
    FewerLinks,
    Slower,
    /// A card ran hotter in its burn-in.
    Hotter,
}

#[derive(Clone, PartialEq)]
pub(super) struct Reason {
    pub kind: ReasonKind,
    /// The rest of a sentence about the host, such as "has fewer cores: 14 against 16".
    pub text: String,
    /// The family of figures at which it is slower, if that is the reason.
    pub family: Option<&'static str>,
}

impl Reason {
    pub fn new(kind: ReasonKind, text: String) -> Self {
        Self { kind, text, family: None }
    }
}

/// One figure that is too far from its reference.
pub(super) struct Slowdown<'a> {
    /// It is `None` for a figure of the host's own.
    pub card: Option<&'a HostDevice>,
    /// The other card, for a copy between two.
    pub peer: Option<Peer<'a>>,
    pub quantity: Quantity,
    pub role: Role,
    pub value: f64,
    pub reference: f64,
}

impl Slowdown<'_> {
    fn share_of_speed(&self) -> f64 {
        self.quantity.speed(self.value) / self.quantity.speed(self.reference)
    }

    fn is_on_the_card_of(&self, other: &Self) -> bool {
        self.card.map(|card| card.node) == other.card.map(|card| card.node)
    }

    fn describe(&self) -> String {
        let share = self.share_of_speed();
        let how = if self.quantity.is_time() || share.recip() >= FACTOR_FROM {
            format!("{:.1} times", share.recip())
        } else {
            format!("{:.0} %", (1.0 - share) * 100.0)
        };
        let name = match self.peer {
            Some(Peer { link, .. }) if link.path == Some(PeerPath::ThroughHost) => {
                format!("{} > {}, through the host", link.from, link.to)
            }
            Some(Peer { link, .. }) => format!("{} > {}", link.from, link.to),
            None => self.quantity.name(self.card.map(|card| card.node)),
        };
        let card = self.card.filter(|card| card.driver_version.is_some()).map(|card| {
            match &card.pci_address {
                Some(_) => format!(" ({})", card.label()),
                None => format!(" ({})", card.model),
            }
        });
        let [value, reference] =
            [self.value, self.reference].map(|value| self.quantity.write(value));
        format!(
            "is {how} slower at {name}{}: {value} against {reference}",
            card.unwrap_or_default()
        )
    }
}

/// Makes one reason of each family of slow figures, from its worst. What follows from a card's slow
/// link is left out.
pub(super) fn of_slowdowns(slowdowns: &[Slowdown]) -> Vec<Reason> {
    let is_consequence = |slowdown: &&Slowdown| {
        let is_cause =
            |other: &Slowdown| other.role == Role::Main && other.is_on_the_card_of(slowdown);
        slowdown.role == Role::Supporting
            && slowdown.quantity.follows_the_link()
            && slowdowns.iter().any(is_cause)
    };
    let mut causes: Vec<_> =
        slowdowns.iter().filter(|slowdown| !is_consequence(slowdown)).collect();
    causes.sort_by(|first, second| {
        let family = first.quantity.family().cmp(second.quantity.family());
        family.then(first.share_of_speed().total_cmp(&second.share_of_speed()))
    });
    let families =
        causes.chunk_by(|first, second| first.quantity.family() == second.quantity.family());
    families.map(of_family).collect()
}

/// `slowdowns` are of one family, the worst first.
fn of_family(slowdowns: &[&Slowdown]) -> Reason {
    // The sentence names the card that a copy starts from, so a culprit's own copies come first.
    let culprit = slow_to_all_its_peers(slowdowns);
    let is_from_it = |slowdown: &&&Slowdown| {
        slowdown.card.map(|card| card.node) == culprit.map(|card| card.node)
    };
    let worst = *slowdowns.iter().find(is_from_it).unwrap_or(&slowdowns[0]);
    let mut text = worst.describe();
    let family = Some(worst.quantity.family());
    if let Some(card) = culprit {
        let text = format!("has a card that is slow to all its peers, {}: it {text}", card.label());
        return Reason { kind: ReasonKind::Slower, text, family };
    }
    let others = slowdowns.iter().filter(|other| !other.is_on_the_card_of(worst));
    let mut places: Vec<_> = others
        .filter_map(|other| other.card)
        .map(|card| card.pci_address.as_ref().map_or(card.node.to_string(), ToString::to_string))
        .collect();
    places.sort();
    places.dedup();
    if !places.is_empty() {
        text += &format!(", and slower at {} too", places.join(", "));
    }
    Reason { kind: ReasonKind::Slower, text, family }
}

/// The one card that every copy to, or every copy from, is among the `slowdowns`.
fn slow_to_all_its_peers<'a>(slowdowns: &[&Slowdown<'a>]) -> Option<&'a HostDevice> {
    let pairs: Vec<_> =
        slowdowns.iter().filter_map(|slowdown| slowdown.card.zip(slowdown.peer)).collect();
    let peers = pairs.first()?.1.peers;
    let is_slow_to_all = |card: &&HostDevice| {
        let from_it = pairs.iter().filter(|(from, _)| from.node == card.node).count();
        let to_it = pairs.iter().filter(|(_, to)| to.card.node == card.node).count();
        peers > 1 && from_it.max(to_it) == peers
    };
    let mut cards = pairs.iter().flat_map(|(from, to)| [*from, to.card]).filter(is_slow_to_all);
    cards.next().filter(|first| cards.all(|other| other.node == first.node))
}
