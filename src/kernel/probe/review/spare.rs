//! Finds an access that a kernel's spare work-items make, although its guard keeps them from another.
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
        (0..self.dimensions).find_map(|axis| self.spare_access_on(axis, trial))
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
        let (key, accesses) = near.clone().find(|(key, own)| {
            let is_far =
                far.accesses.get(key).is_some_and(|far| far.bytes.most / 2 > own.bytes.most);
            is_far && !key.is_write && !own.bytes.is_empty()
        })?;
        let Cover::Groups(groups) = self.cover(&trial.situation, axis) else { return None };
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
