//! Reads what the GPUs' kernel drivers have logged.

use std::fs::OpenOptions;
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::os::unix::fs::OpenOptionsExt;
use std::time::Duration;

use crate::topology::Sysroot;
use crate::topology::pci::PciAddress;

/// The device gives one record for each read, and refuses a buffer that is too small for it.
const MAX_RECORD_BYTES: usize = 16 << 10;
/// A kernel that logs without end must not keep its reader for ever.
const MAX_RECORDS: usize = 1 << 20;
/// A message is of interest only if it has one of these.
const SUBJECTS: [&str; 6] = ["NVRM", "nvidia", "amdgpu", "PM: ", "module", "Module"];

/// The entries since NVIDIA's driver was last loaded, as far as the log reaches back.
#[derive(Default)]
pub struct KernelLog {
    pub entries: Vec<Entry>,
    /// When NVIDIA's driver was last loaded, in the time since the boot.
    pub loaded_at: Option<Duration>,
    /// When the oldest record was written, if there were earlier ones that have been overwritten.
    pub cut_at: Option<Duration>,
}

pub struct Entry {
    /// The time since the boot.
    pub at: Duration,
    pub event: Event,
    /// The device that the message names.
    pub address: Option<PciAddress>,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    Xid(u32),
    Sxid(u32),
    /// The machine has woken from a suspend.
    Resumed,
    Other,
}

impl KernelLog {
    /// A log with no record at all is an error, since containers put an empty file in its place.
    pub fn read(root: &Sysroot) -> io::Result<Self> {
        let path = root.join("/dev/kmsg");
        let file = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
        let mut log = Self::default();
        let mut is_empty = true;
        for line in BufReader::with_capacity(MAX_RECORD_BYTES, file).split(b'\n').take(MAX_RECORDS)
        {
            let line = match line {
                Ok(line) => line,
                // The next record was overwritten while the others were read.
                Err(error) if error.kind() == ErrorKind::BrokenPipe => continue,
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => return Err(error),
            };
            if let Some((sequence, at, text)) = parse_record(&String::from_utf8_lossy(&line)) {
                if std::mem::take(&mut is_empty) && sequence > 1 {
                    log.cut_at = Some(at);
                }
                log.add(at, text);
            }
        }
        if is_empty { Err(io::Error::other("it is empty")) } else { Ok(log) }
    }

    fn add(&mut self, at: Duration, text: &str) {
        if text.starts_with("NVRM: loading NVIDIA") {
            // The driver takes its cards just before it says this, and logs those that it refuses.
            self.entries.retain(|entry| {
                entry.text.contains("amdgpu")
                    || (entry.event == Event::Other && at.saturating_sub(entry.at).as_secs() < 5)
            });
            self.loaded_at = Some(at);
        } else if SUBJECTS.iter().any(|subject| text.contains(subject)) {
            // A message of several lines has `\x0a` between them, or is several records.
            let text = text.replace("\\x0aNVRM:", "").replace("\\x0a", " ");
            let event = event_of(&text);
            let mut address = address_in(&text);
            if event == Event::Xid(FALLEN_OFF_THE_BUS) && address.is_none() {
                let mut lines_before = self.entries.iter().rev().take(2);
                address = lines_before.find_map(|entry| entry.address.clone());
            }
            self.entries.push(Entry { at, event, address, text });
        }
    }
}

/// Some drivers log this error in words alone.
const FALLEN_OFF_THE_BUS: u32 = 79;

/// Splits a record such as `4,750,116279577,-;TEXT` into its number, its time and its text.
fn parse_record(line: &str) -> Option<(u64, Duration, &str)> {
    let (header, text) = line.split_once(';')?;
    let mut numbers = header.split(',').map(|field| field.parse::<u64>().ok());
    let (_priority, sequence, us) = (numbers.next()??, numbers.next()??, numbers.next()??);
    Some((sequence, Duration::from_micros(us), text))
}

fn event_of(text: &str) -> Event {
    // As in `NVRM: Xid (PCI:0000:3b:00): 79, pid=1, GPU has fallen off the bus.`
    let number_after = |word| {
        let (_, rest) = text.split_once(word)?.1.split_once("): ")?;
        rest.split(|character: char| !character.is_ascii_digit()).next()?.parse().ok()
    };
    if let Some(number) = number_after(" SXid (") {
        Event::Sxid(number)
    } else if let Some(number) = number_after("NVRM: Xid (") {
        Event::Xid(number)
    } else if text.contains("NVRM") && text.contains("fallen off the bus") {
        Event::Xid(FALLEN_OFF_THE_BUS)
    } else if text.starts_with("PM: suspend exit") || text.contains("hibernation exit") {
        Event::Resumed
    } else {
        Event::Other
    }
}

/// The first PCI address in a message, with the function 0. An Xid's address has no function.
fn address_in(text: &str) -> Option<PciAddress> {
    let is_part = |character: char| character.is_ascii_alphanumeric() || character == ':';
    text.split(|character| !is_part(character)).find_map(|word| {
        let word = word.trim_start_matches("PCI:").trim_end_matches(':');
        let [domain, bus, device] = word.split(':').collect::<Vec<_>>()[..] else { return None };
        let hex = |digits| u32::from_str_radix(digits, 16).ok();
        (domain.len() >= 4).then_some(PciAddress::new(hex(domain)?, hex(bus)?, hex(device)?, 0))
    })
}

/// The time since the boot.
pub fn uptime(root: &Sysroot) -> Option<Duration> {
    let text = std::fs::read_to_string(root.join("/proc/uptime")).ok()?;
    Duration::try_from_secs_f64(text.split_whitespace().next()?.parse().ok()?).ok()
}
