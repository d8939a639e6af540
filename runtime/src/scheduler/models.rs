//! The histories of all codelets, which start from the stored costs and go back into them.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use starpu_machine::sampling::Cost;
use starpu_machine::units;

use super::history::{Drift, History};
use crate::dataflow::{Job, Ready};

/// What makes tasks alike enough to share a model.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Footprint {
    codelet: Arc<str>,
    version: u32,
    /// The size of their data, rounded down to a power of two.
    bytes: u64,
}

/// What is known about the tasks of one footprint.
pub(super) struct Model {
    /// A history for each class of worker.
    pub histories: Vec<History>,
    /// Tasks that wait for the results of the trials, because a blind choice may be very slow.
    pub held_back: Vec<Ready>,
    has_drifted: bool,
}

pub(crate) struct Models {
    /// The name of each class of worker. Workers of one kind and one model of hardware are a class.
    classes: Vec<String>,
    by_footprint: HashMap<Footprint, Model>,
    stored: Vec<Cost>,
    /// What was stored and has been set aside, as sentences.
    notes: BTreeSet<String>,
}

/// What one process has to add to the stored costs, and to take from them.
pub(crate) struct Lessons {
    learned: Vec<Cost>,
    /// The footprints that it has used, and whether the stored times of each were wrong.
    used: Vec<(Footprint, bool)>,
}

impl Footprint {
    pub fn of(job: &Job) -> Self {
        let (codelet, version) = (job.codelet.name().clone(), job.codelet.stated_version());
        Self { codelet, version, bytes: 1 << job.inputs.bytes().ilog2() }
    }

    fn is_of(&self, cost: &Cost) -> bool {
        (&*self.codelet, self.version, self.bytes) == (&cost.codelet, cost.version, cost.bytes)
    }
}

impl Models {
    pub fn new(classes: Vec<String>, stored: Vec<Cost>) -> Self {
        Self { classes, by_footprint: HashMap::new(), stored, notes: BTreeSet::new() }
    }

    pub fn notes(&self) -> Vec<String> {
        self.notes.iter().cloned().collect()
    }

    pub(super) fn of(&mut self, footprint: &Footprint) -> &mut Model {
        let Self { classes, by_footprint, stored, notes } = self;
        by_footprint.entry(footprint.clone()).or_insert_with(|| {
            let Footprint { codelet, version, .. } = footprint;
            let of_codelet = stored.iter().filter(|cost| cost.codelet == **codelet);
            if let Some(old) = of_codelet.clone().next()
                && of_codelet.clone().all(|cost| cost.version != *version)
            {
                notes.insert(format!(
                    "codelet {codelet} is of version {version} and its stored costs of version {}; they \
                     are being learned again",
                    old.version
                ));
            }
            let history_of = |class: &String| {
                let cost = of_codelet.clone().find(|cost| footprint.is_of(cost) && cost.worker == *class);
                cost.map_or_else(History::default, |cost| History::stored(cost.runs, cost.time_us / cost.bytes as f64))
            };
            Model { histories: classes.iter().map(history_of).collect(), held_back: Vec::new(), has_drifted: false }
        })
    }

    /// Whatever has changed may have changed the times on the other workers too, so they are tried
    /// again.
    pub(super) fn note_drift(
        &mut self,
        footprint: &Footprint,
        class: usize,
        Drift { from, to }: Drift,
    ) {
        let model = self.of(footprint);
        model.has_drifted = true;
        let untried =
            model.histories.iter_mut().filter(|own| own.is_known() && !own.has_own_runs());
        untried.for_each(|history| *history = History::default());
        let [from, to] = [from, to].map(|per_byte| units::time(per_byte * footprint.bytes as f64));
        self.notes.insert(format!(
            "codelet {} now takes {to} for {} on {}, not the stored {from}; its costs are being learned again",
            footprint.codelet,
            units::size(footprint.bytes),
            self.classes[class],
        ));
    }

    pub fn lessons(&self) -> Lessons {
        let (mut learned, mut used) = (Vec::new(), Vec::new());
        for (footprint, model) in &self.by_footprint {
            used.push((footprint.clone(), model.has_drifted));
            let histories = model.histories.iter().zip(&self.classes);
            learned.extend(histories.filter(|(history, _)| history.has_own_runs()).map(
                |(history, class)| Cost {
                    codelet: footprint.codelet.to_string(),
                    version: footprint.version,
                    worker: class.clone(),
                    bytes: footprint.bytes,
                    time_us: history.run_us(footprint.bytes as f64),
                    runs: history.runs(),
                },
            ));
        }
        Lessons { learned, used }
    }
}

impl Lessons {
    pub fn is_empty(&self) -> bool {
        self.learned.is_empty()
    }

    /// `costs` may hold what other processes have learned meanwhile.
    pub fn apply_to(self, costs: &mut Vec<Cost>) {
        costs.retain(|cost| {
            let mut same_name =
                self.used.iter().filter(|(own, _)| *own.codelet == cost.codelet).peekable();
            let is_outdated =
                same_name.peek().is_some() && same_name.all(|(own, _)| own.version != cost.version);
            let has_drifted =
                self.used.iter().any(|(own, has_drifted)| *has_drifted && own.is_of(cost));
            let is_replaced = |new: &Cost| {
                Cost { time_us: cost.time_us, runs: cost.runs, ..new.clone() } == *cost
            };
            !is_outdated
                && !has_drifted
                && !self.learned.iter().filter(|new| new.codelet == cost.codelet).any(is_replaced)
        });
        costs.extend(self.learned);
    }
}
