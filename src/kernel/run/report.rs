//! All that a run of kernels has to tell.

use crate::kernel::check::CaseResult;

#[derive(Default)]
pub struct Report {
    pub results: Vec<CaseResult>,
    /// The messages for cases that could not be run or recorded as they are written.
    pub errors: Vec<String>,
    pub notes: Vec<String>,
    /// What keeps devices from being used.
    pub warnings: Vec<String>,
    /// Whether `--bless` declined to record a run.
    pub is_refused: bool,
}

impl Report {
    pub(super) fn append(&mut self, other: Self) {
        self.results.extend(other.results);
        self.errors.extend(other.errors);
        // Files that share a prelude have the same note on it.
        for note in other.notes {
            if !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
        self.warnings.extend(other.warnings);
        self.is_refused |= other.is_refused;
    }

    /// Returns the text of a file that Perfetto opens.
    pub fn trace(&self) -> String {
        let events = self.results.iter().flat_map(|result| &result.trace).map(String::as_str);
        format!("{{\"traceEvents\":[{}]}}\n", events.collect::<Vec<_>>().join(",\n"))
    }
}
