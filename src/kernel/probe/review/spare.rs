//! Finds an access that a kernel's spare work-items make, although its guard keeps them from
//! another.
//!
//! It can miss one whose index does not follow the launch.

use super::Suspicion;
use crate::kernel::checkers::{Kind, verb};
use crate::kernel::interpret::Provenance;
use crate::kernel::plan::study::{Cover, Purpose, Study, Terms, Trial};
use crate::kernel::spec::Variable;
use crate::kernel::trace::{AccessKey, Accesses};

impl Study<'_> {
    pub(super) fn spare_access(&self, trial: &Trial, terms: &Terms) -> Option<Suspicion> {
        // Work-items that stride through the data have a place each for their results.
        let is_launch_open = terms.launch.is_none()
            && terms
                .conditions
                .iter()
                .all(|own| own.variables().iter().all(|own| *own == Variable::SubGroupSize));
        (is_launch_open && !self.outline.knows_its_launch() && !trial.is_cut_short())
            .then_some(())?;
        // A group that loads a border from its own place is not launched wholly beyond the count.
        let mut axes = (0..self.dimensions).filter(|&axis| {
            self.dimensions == 1 || !self.outline.asks_for(&["get_group_id"], axis)
        });
        axes.find_map(|axis| self.spare_access_on(axis, trial))
    }

    fn spare_access_on(&self, axis: usize, trial: &Trial) -> Option<Suspicion> {
        let (trace, by_global_id) =
            (&trial.trace, Provenance::position(axis) | Provenance::GLOBAL_ID);
        let guards = || {
            trace
                .guards_on(axis)
                .filter(|guard| !guard.is_clamp && guard.origin.contains(by_global_id))
        };
        let (place, size) = self
            .with_purpose(Purpose::Size)
            .find(|(_, size)| guards().any(|guard| size.is_in(guard.inputs)))?;
        let follows_launch = |(key, own): &(&AccessKey, &Accesses)| {
            own.origin.contains(by_global_id)
                && key.target.coordinate.is_none()
                && !self.parameters[key.target.parameter].is_local
        };
        let (near, far) =
            (trace.accesses.iter().filter(follows_launch), self.far_along(&trial.situation, axis));
        let is_guarded =
            |(key, _): (&AccessKey, _)| key.is_write && !far.accesses.contains_key(key);
        (far.stop.is_none() && near.clone().any(is_guarded)).then_some(())?;
        let is_unheld = |(key, own): &(&AccessKey, &Accesses)| {
            !key.is_write && !own.bytes.is_empty() && far.accesses.contains_key(key)
        };
        let mut unheld = near.filter(is_unheld).peekable();
        unheld.peek()?;
        let Cover::Groups(groups) = self.cover(&trial.situation, axis) else { return None };
        // An index that is clamped, wrapped or mirrored goes no further in later groups.
        let ends = [groups, 2 * groups + 1, 4 * groups + 2]
            .map(|count| self.last_of(&trial.situation, axis, count));
        let (key, accesses) = unheld.find(|(key, _)| {
            let ends =
                ends.each_ref().map(|trace| trace.accesses.get(key).map(|own| own.bytes.most));
            ends[0].is_some()
                && ends.is_sorted_by(|end, next| end < next)
                && far.accesses[key].bytes.most > ends[2].unwrap_or(0)
        })?;
        let (verb, buffer) = (verb(key.is_write), &self.parameters[key.target.parameter].name);
        let message = format!(
            "with {}={} it {verb} {buffer} past the count: the guard does not hold this index",
            size.name, trial.situation.values[place]
        );
        let mut suspicion =
            Suspicion::new(self, trial, Kind::MISSING_GUARD, accesses.statement, message);
        suspicion.situation.groups[axis] = groups + 1;
        Some(suspicion)
    }
}
