//! Sends new data to a card and back, again and again, while it computes.

use std::time::Duration;

use super::launch::Card;
use super::results::Ending;
use crate::api::{DeviceBuffer, PinnedMemory};

const MAX_BYTES: u64 = 16 << 20;
/// A copy is at most this share of a small card's memory.
const MEMORY_PER_BYTE: u64 = 256;
/// Making and comparing the data is the host's work, and one host serves many cards.
const REST: Duration = Duration::from_millis(20);

pub(super) struct Copies {
    buffer: DeviceBuffer,
    /// Its first half is sent, and its second is received.
    host: Box<dyn PinnedMemory>,
}

/// Stands in where no memory can be pinned.
struct Pageable(Vec<u8>);

impl PinnedMemory for Pageable {
    fn bytes(&mut self) -> &mut [u8] {
        &mut self.0
    }
}

impl Copies {
    pub fn prepare(card: &Card) -> Result<Self, Ending> {
        let most = if card.info.shares_host_memory { MAX_BYTES / 16 } else { MAX_BYTES };
        let bytes = (card.info.memory_bytes / MEMORY_PER_BYTE).clamp(1, most) as usize;
        card.shared.call(|| {
            let buffer = card.device.allocate(bytes)?;
            let mut host = card
                .device
                .pin(2 * bytes, None)
                .unwrap_or_else(|_| Box::new(Pageable(vec![0; 2 * bytes])));
            card.device.upload(&host.bytes()[..bytes], &buffer)?;
            Ok(Self { buffer, host })
        })
    }

    pub fn run(&mut self, card: &Card) -> Result<(), Ending> {
        let both = self.host.bytes();
        let (sent, received) = both.split_at_mut(both.len() / 2);
        fastrand::fill(sent);
        card.shared.call(|| {
            card.device.upload(sent, &self.buffer)?;
            card.device.download(&self.buffer, received)
        })?;
        if sent != received {
            card.shared.update(|results| results.wrong_copies += 1);
        }
        std::thread::sleep(REST);
        Ok(())
    }
}
