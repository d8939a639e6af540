//! Makes cards of the drivers' listings, and numbers their memory nodes as StarPU does.

use super::card::{Card, CardId, Identity, View};
use super::node::Node;
use crate::api::{Backend, DeviceInfo, DeviceKind, Driver, Exclusion, Listing, PlatformInfo, Slot};
use crate::settings::Settings;

const BYTES_PER_MIB: u64 = 1 << 20;

/// A listed device that has no number yet.
struct Candidate<'a> {
    driver: usize,
    slot: Slot,
    info: &'a DeviceInfo,
    platform: &'a PlatformInfo,
    /// Why StarPU would not count it.
    exclusion: Option<Exclusion>,
}

/// Gives each listed device a view, on a card that an earlier back end found or else on a new one.
/// Each of the `drivers` has its listing at the same index.
pub(super) fn cards(
    backends: &[&Backend],
    drivers: &[Driver],
    listings: &[Listing],
    settings: &Settings,
) -> Vec<Card> {
    let mut cards: Vec<Card> = Vec::new();
    for backend in backends {
        let mut candidates = candidates(backend, drivers, listings, settings);
        // The devices that StarPU counts come first, so that their ordinals have no gaps.
        candidates.sort_by_key(|candidate| candidate.exclusion.is_some());
        for (ordinal, candidate) in candidates.into_iter().enumerate() {
            let identity = Identity::of(candidate.info);
            let known = cards.iter().position(|card| {
                card.view(backend.api).is_none() && card.identity.matches(&identity)
            });
            let id = CardId(known.unwrap_or(cards.len()));
            let view = candidate.into_view(id, backend, ordinal, settings);
            match known {
                Some(index) => cards[index].views.push(view),
                None => cards.push(Card {
                    id,
                    name: view.info.name.clone(),
                    numa_node: None,
                    identity,
                    views: vec![view],
                }),
            }
        }
    }
    cards
}

/// One API's devices, in the order in which a program that loads all its drivers sees them.
fn candidates<'a>(
    backend: &Backend,
    drivers: &[Driver],
    listings: &'a [Listing],
    settings: &Settings,
) -> Vec<Candidate<'a>> {
    let discovery = backend.discovery;
    let mut platforms = Vec::new();
    for (driver, listing) in listings.iter().enumerate() {
        if drivers[driver].api == backend.api {
            platforms.extend(listing.platforms.iter().map(|platform| (driver, platform)));
        }
    }
    platforms
        .sort_by(|(_, first), (_, second)| discovery.compare_platforms(first, second, settings));

    let mut candidates: Vec<Candidate> = Vec::new();
    for (driver, platform) in platforms {
        // Within one platform, devices that look alike are real twins, or partitions of a card.
        let on_earlier_platforms = candidates.len();
        for device in &platform.devices {
            let mut candidate = Candidate {
                driver,
                slot: device.slot,
                info: &device.info,
                platform: &platform.info,
                exclusion: discovery.exclusion(&device.info, &platform.info, settings),
            };
            let earlier = &candidates[..on_earlier_platforms];
            if let Some(first) = earlier.iter().find(|other| other.is_same_hardware(&candidate)) {
                candidate.exclusion = Some(Exclusion::SecondDriver {
                    device: first.info.name.clone(),
                    platform: first.platform.name.clone(),
                });
            }
            candidates.push(candidate);
        }
    }
    candidates
}

impl Candidate<'_> {
    /// Whether two drivers of one API show the same hardware. The PCI address comes first here,
    /// because two vendors' drivers need not agree on a card's UUID.
    fn is_same_hardware(&self, other: &Self) -> bool {
        if let (Some(first), Some(second)) = (&self.info.pci_address, &other.info.pci_address) {
            return first == second;
        }
        if let (Some(first), Some(second)) = (&self.info.uuid, &other.info.uuid) {
            return first == second;
        }
        self.info.kind == DeviceKind::Cpu
            && self.platform.name == other.platform.name
            && self.info.name == other.info.name
    }

    fn into_view(
        self,
        card: CardId,
        backend: &Backend,
        ordinal: usize,
        settings: &Settings,
    ) -> View {
        let limit_mib = backend.discovery.memory_limit_mib(ordinal, settings);
        View {
            card,
            api: backend.api,
            driver: self.driver,
            slot: self.slot,
            info: self.info.clone(),
            platform: self.platform.clone(),
            node: self.exclusion.is_none().then_some(Node::Device(backend.api, ordinal)),
            budget_bytes: budget_bytes(self.info.memory_bytes, limit_mib),
            exclusion: self.exclusion,
        }
    }
}

/// As in StarPU, a worker with no limit may use nine tenths of its device's memory.
fn budget_bytes(memory_bytes: u64, limit_mib: Option<usize>) -> u64 {
    match limit_mib {
        Some(mib) => memory_bytes.min(mib as u64 * BYTES_PER_MIB),
        None => memory_bytes / 10 * 9,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::{BACKENDS, ListedDevice, ListedPlatform};

    fn listing_of(uuids: &[&str]) -> Listing {
        let device = |(slot, &uuid): (usize, &&str)| ListedDevice {
            slot: Slot(slot),
            info: DeviceInfo { uuid: Some(uuid.into()), ..DeviceInfo::example() },
            lacks_pci_domain: false,
        };
        let info = PlatformInfo { name: "P".into(), version: "1".into(), extensions: Vec::new() };
        let devices = uuids.iter().enumerate().map(device).collect();
        Listing { platforms: vec![ListedPlatform { info, devices }], ..Listing::default() }
    }

    #[test]
    fn a_second_api_adds_views_to_known_cards_and_its_own_cards_last() {
        let first = &BACKENDS[0];
        let second = &BACKENDS[1];
        let drivers =
            [first, second].map(|backend| Driver::new(backend.api, "x".into(), "x".into()));
        let listings = [listing_of(&["a", "b"]), listing_of(&["c", "b"])];
        let settings = Settings::default();

        let cards = cards(&[first, second], &drivers, &listings, &settings);

        let nodes = |card: &Card| card.views().iter().flat_map(|view| view.node).collect();
        let nodes: Vec<Vec<Node>> = cards.iter().map(nodes).collect();
        let expected = [
            vec![Node::Device(first.api, 0)],
            vec![Node::Device(first.api, 1), Node::Device(second.api, 1)],
            vec![Node::Device(second.api, 0)],
        ];
        assert_eq!(nodes, expected);
    }
}
