//! The page of `doctor`.

use starpu_machine::finding::Severity;
use starpu_machine::units::count;

use super::page::Page;
use crate::doctor::Diagnosis;

/// Lists the findings that are at least as severe as `least_shown`, and then counts the problems.
pub fn page(diagnosis: &Diagnosis, least_shown: Severity) -> Page {
    let mut page = Page::new();
    for finding in diagnosis.findings.iter().filter(|finding| finding.severity >= least_shown) {
        page.finding(finding);
    }
    let errors = diagnosis.count(Severity::Error);
    let warnings = diagnosis.count(Severity::Warning);
    if errors == 0 && warnings == 0 {
        page.heading(&match diagnosis.devices.iter().filter(|device| device.in_use).count() {
            0 => "No problem found.".into(),
            busy => format!(
                "No problem found, with {} in use and not fully checked.",
                count(busy, "device")
            ),
        });
    } else {
        page.heading(&format!("{}, {}.", count(errors, "error"), count(warnings, "warning")));
    }
    page
}
