//! The counts of errors that sysfs keeps for a PCI device since the boot.

use std::io::ErrorKind;
use std::path::Path;

use super::reading::{QueryError, Reading};
use crate::topology::Sysroot;
use crate::topology::pci::PciAddress;

/// Firmware and drivers probe for registers that are not there, which is counted under these names.
const NO_FAULT_OF_A_LINK: [&str; 2] = ["UnsupReq", "NonFatalErr"];

/// The counts of PCIe's Advanced Error Reporting, for one end of a link.
#[derive(Clone, Debug)]
pub struct AerCounts {
    pub address: PciAddress,
    pub corrected: u64,
    pub non_fatal: u64,
    pub fatal: u64,
}

impl AerCounts {
    /// The counts of a card, and of each bridge above it that has some.
    pub fn on_the_way_to(card: &PciAddress, root: &Sysroot) -> Reading<Vec<Self>> {
        let folder = card.folder(root).canonicalize().unwrap_or_default();
        let mut all = Vec::new();
        for folder in folder.ancestors().take_while(|folder| folder.join("vendor").exists()) {
            match Self::read(folder) {
                Reading::Value(counts) => all.push(counts),
                Reading::NotSupported => {}
                Reading::Failed(error) => return Reading::Failed(error),
            }
        }
        if all.is_empty() { Reading::NotSupported } else { Reading::Value(all) }
    }

    fn read(folder: &Path) -> Reading<Self> {
        let files = ["aer_dev_correctable", "aer_dev_nonfatal", "aer_dev_fatal"];
        let totals = files.map(|name| total_in(&folder.join(name)));
        if let Some(error) = totals.iter().find_map(Reading::error) {
            return Reading::Failed(error.clone());
        }
        if totals.iter().all(|total| total.value().is_none()) {
            return Reading::NotSupported;
        }
        let [corrected, non_fatal, fatal] = totals.map(|total| total.value().copied().unwrap_or(0));
        Reading::Value(Self { address: PciAddress::of_folder(folder), corrected, non_fatal, fatal })
    }
}

/// A file has lines such as `BadTLP 3`, and then `TOTAL_ERR_COR 3`.
fn total_in(file: &Path) -> Reading<u64> {
    let text = match std::fs::read_to_string(file) {
        Ok(text) => text,
        Err(error) if error.kind() == ErrorKind::NotFound => return Reading::NotSupported,
        Err(error) => {
            return Reading::Failed(QueryError::Other(format!("{}: {error}", file.display())));
        }
    };
    let count_of = |start: &str| -> Option<u64> {
        text.lines().find(|line| line.starts_with(start))?.rsplit(' ').next()?.parse().ok()
    };
    match count_of("TOTAL_ERR_") {
        Some(total) => {
            let harmless = NO_FAULT_OF_A_LINK.into_iter().filter_map(count_of);
            Reading::Value(harmless.fold(total, u64::saturating_sub))
        }
        None => Reading::Failed(QueryError::Other(format!("{} has no total", file.display()))),
    }
}

/// The errors that an AMD card could not correct, in all its blocks. Each block's file has a line
/// such as `ue: 0`.
pub fn uncorrected_amd_errors(card: &PciAddress, root: &Sysroot) -> Reading<u64> {
    let files = std::fs::read_dir(card.folder(root).join("ras")).into_iter().flatten().flatten();
    let mut total = Reading::NotSupported;
    for file in files.filter(|file| file.file_name().as_encoded_bytes().ends_with(b"_err_count")) {
        let text = std::fs::read_to_string(file.path()).unwrap_or_default();
        let count = text.lines().find_map(|line| line.strip_prefix("ue:")?.trim().parse().ok());
        let Some(count) = count else {
            return Reading::Failed(QueryError::Other(format!(
                "{} gives no count",
                file.path().display()
            )));
        };
        total = Reading::Value(u64::saturating_add(count, total.value().copied().unwrap_or(0)));
    }
    total
}
