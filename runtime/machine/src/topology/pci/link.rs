//! The PCI Express links that lead from a device to the host, and what they can carry.

use std::fmt;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::address::{PciAddress, read_attribute};
use super::ids::{PciId, Vendor};
use super::quirks;

const MAX_LANES: u8 = 32;
/// A lane moves one bit in each transfer, so a billion transfers a second are this many MB/s.
const MB_S_PER_GIGATRANSFER: f64 = 125.0;

/// One generation of PCI Express.
struct Generation {
    gigatransfers_per_s: f64,
    /// The share of the transferred bits that the line encoding leaves for data.
    data_share: f64,
}

/// Generations 1 to 7.
const GENERATIONS: [Generation; 7] = [
    Generation { gigatransfers_per_s: 2.5, data_share: 8.0 / 10.0 },
    Generation { gigatransfers_per_s: 5.0, data_share: 8.0 / 10.0 },
    Generation { gigatransfers_per_s: 8.0, data_share: 128.0 / 130.0 },
    Generation { gigatransfers_per_s: 16.0, data_share: 128.0 / 130.0 },
    Generation { gigatransfers_per_s: 32.0, data_share: 128.0 / 130.0 },
    Generation { gigatransfers_per_s: 64.0, data_share: 242.0 / 256.0 },
    Generation { gigatransfers_per_s: 128.0, data_share: 242.0 / 256.0 },
];

/// The speed and width of a PCI Express link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Pcie {
    pub generation: u8,
    pub lanes: u8,
}

impl Pcie {
    /// Reads a device's link as it is now (`prefix` is `current`) or at its best (`max`).
    fn read(folder: &Path, prefix: &str) -> Option<Self> {
        // The speed is written like `16.0 GT/s PCIe`.
        let speed = read_attribute(folder, &format!("{prefix}_link_speed"))?;
        let speed: f64 = speed.split(' ').next()?.parse().ok()?;
        let index = GENERATIONS.iter().position(|known| known.gigatransfers_per_s == speed)?;
        let lanes = read_attribute(folder, &format!("{prefix}_link_width"))?.parse().ok()?;
        (1..=MAX_LANES).contains(&lanes).then_some(Self { generation: index as u8 + 1, lanes })
    }

    /// What one direction carries on paper, before packet headers. It is NaN for a generation that
    /// is unknown, which only a stored record can have.
    pub fn capacity_mb_s(self) -> f64 {
        let index = usize::from(self.generation).checked_sub(1);
        let Some(generation) = index.and_then(|index| GENERATIONS.get(index)) else {
            return f64::NAN;
        };
        let data_gigatransfers = generation.gigatransfers_per_s * generation.data_share;
        data_gigatransfers * MB_S_PER_GIGATRANSFER * f64::from(self.lanes)
    }

    /// Whether copies at this rate can have crossed it, allowing for measuring error.
    pub fn could_carry(self, mb_s: f64) -> bool {
        const MAX_PLAUSIBLE_SHARE: f64 = 1.05;
        mb_s <= MAX_PLAUSIBLE_SHARE * self.capacity_mb_s()
    }

    /// The best link that two ends with these abilities can agree on.
    fn limited_by(self, other: Self) -> Self {
        Self {
            generation: self.generation.min(other.generation),
            lanes: self.lanes.min(other.lanes),
        }
    }
}

impl fmt::Display for Pcie {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "PCIe {} x{}", self.generation, self.lanes)
    }
}

/// One link on the way from a device to the host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hop {
    /// The address of its end on the device's side.
    pub address: PciAddress,
    pub current: Pcie,
    /// The best that the end on the device's side can do.
    pub maximum: Pcie,
    /// The best that both ends can do. A virtual machine often hides the end on the host's side.
    pub shared_maximum: Option<Pcie>,
}

impl Hop {
    /// Reads the link between the device in `folder` and the port in that folder's parent.
    fn read(folder: &Path) -> Option<Self> {
        let maximum = Pcie::read(folder, "max")?;
        let port_maximum = Pcie::read(folder.parent()?, "max");
        Some(Self {
            address: PciAddress::of_folder(folder),
            current: Pcie::read(folder, "current")?,
            maximum,
            shared_maximum: port_maximum.map(|port| port.limited_by(maximum)),
        })
    }
}

/// The links from the card in `folder` up to the host. A link within the card is left out, and a
/// card whose link is only a placeholder has none.
pub fn path(folder: &Path) -> Vec<Hop> {
    // A device's real folder lies within those of the bridges above it.
    let Ok(folder) = folder.canonicalize() else { return Vec::new() };
    if PciId::read(&folder).and_then(quirks::other_interconnect).is_some() {
        return Vec::new();
    }
    // A switch shows as two bridges, of which only the upper one has a link above it.
    let lower_ends = folder.ancestors().step_by(2);
    lower_ends.skip_while(|end| has_inner_link(end)).map_while(Hop::read).collect()
}

/// The name of the host bridge that the card in `folder` is under, and the bridges between the two
/// from the top. A switch within the card is left out.
pub(in crate::topology) fn bridges_above(folder: &Path) -> (String, Vec<PciAddress>) {
    let folder = folder.canonicalize().unwrap_or_default();
    let top_of_card = folder.ancestors().step_by(2).find(|end| !has_inner_link(end));
    let above: Vec<_> = top_of_card.into_iter().flat_map(Path::ancestors).skip(1).collect();
    let name =
        |folder: &Path| folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let count = above.iter().take_while(|folder| name(folder).matches(':').count() == 2).count();
    let bridges = above[..count].iter().rev().map(|folder| PciAddress::of_folder(folder));
    (above.get(count).map_or(String::new(), |folder| name(folder)), bridges.collect())
}

/// Whether the link above the device in `folder` leads to a switch on the same card.
fn has_inner_link(folder: &Path) -> bool {
    let Some(bridge) = folder.parent().and_then(PciId::read) else { return false };
    // This catches Intel's cards that are newer than the table: none is really that slow.
    let is_intels_dummy = bridge.vendor() == Vendor::Intel
        && PciId::read(folder).is_some_and(|id| id.vendor() == Vendor::Intel)
        && Pcie::read(folder, "max") == Some(Pcie { generation: 1, lanes: 1 });
    quirks::is_inner_bridge(bridge) || is_intels_dummy
}

/// The hop that limits a path.
pub fn narrowest(path: &[Hop]) -> Option<&Hop> {
    let capacity = |hop: &Hop| hop.current.capacity_mb_s();
    path.iter().min_by(|first, second| capacity(first).total_cmp(&capacity(second)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn capacities_match_the_standard() {
        let capacity = |generation, lanes| Pcie { generation, lanes }.capacity_mb_s().round();
        assert_eq!([capacity(1, 1), capacity(3, 16), capacity(5, 16)], [250.0, 15_754.0, 63_015.0]);
    }
}
