//! The page of `doctor`.

use starpu_machine::finding::Severity;
use starpu_machine::units::count;

use super::page::Page;
use crate::doctor::Diagnosis;

/// Lists the findings that are at least as severe as `least_shown`, and then counts them.
pub fn page(diagnosis: &Diagnosis, least_shown: Severity) -> Page {
    let mut page = Page::new();
    for finding in diagnosis.findings.iter().filter(|finding| finding.severity >= least_shown) {
        page.finding(finding);
    }
    let errors = diagnosis.count(Severity::Error);
    let warnings = diagnosis.count(Severity::Warning);
    let mut summary = match diagnosis.devices.iter().filter(|device| device.in_use).count() {
        _ if errors + warnings > 0 => {
            format!("{}, {}.", count(errors, "error"), count(warnings, "warning"))
        }
        0 => "No problem found.".into(),
        busy => format!(
            "No problem found, with {} in use and not fully checked.",
            count(busy, "device")
        ),
    };
    if diagnosis.unchecked > 0 {
        let reasons = diagnosis.unchecked_by_reason().into_iter();
        let reasons: Vec<_> = reasons
            .map(|(reason, number)| {
                format!("{number} {}", super::json::word(reason).replace('-', " "))
            })
            .collect();
        summary += &format!(" {} unchecked: {}.", diagnosis.unchecked, reasons.join(", "));
    }
    match diagnosis.findings.iter().filter(|finding| finding.ignored).count() {
        0 => {}
        ignored => summary += &format!(" {ignored} ignored."),
    }
    page.heading(&summary);
    page
}
