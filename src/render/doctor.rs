//! The findings of `doctor`.

use crate::doctor::Diagnosis;
use starpu_machine::finding::Severity;
use starpu_machine::units::count;

use super::page::Page;

/// With `quiet`, only the problems.
pub fn page(diagnosis: &Diagnosis, quiet: bool) -> Page {
    let mut page = Page::new();
    let shown = diagnosis.findings.iter().filter(|own| !quiet || own.severity > Severity::Ok);
    shown.for_each(|finding| page.finding(finding));
    page.heading(&match [Severity::Error, Severity::Warning].map(|own| diagnosis.count(own)) {
        [0, 0] => "No problem found.".into(),
        [errors, warnings] => {
            format!("{}, {}.", count(errors, "error"), count(warnings, "warning"))
        }
    });
    page
}
