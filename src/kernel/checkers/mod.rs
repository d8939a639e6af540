//! Looks for bugs in what the interpreter does. Each kind has a checker in a file of its own, which
//! listens to every event and opens by saying what it can miss.
//!
//! A checker registers itself with `inventory::submit!`. It reports to the run's `findings`, under
//! a `kind`. The checkers hear each event in the order of their kinds.

mod alignment;
mod barriers;
mod bounds;
mod division;
mod findings;
mod kind;
mod races;
mod unset;
mod wrap;

pub use bounds::{AXES, FAR_BYTES, GUARD_BYTES, Outside, Stray, verb};
pub use findings::{Fault, Finding, Findings};
pub use kind::Kind;

use super::interpret::{Event, Moment};

/// A new one is made for each run of the model, which may have many work-groups.
pub trait Checker {
    fn hear(&mut self, event: &Event, at: &Moment, findings: &mut Findings);
}

pub struct Registration {
    pub kind: Kind,
    pub start: fn() -> Box<dyn Checker>,
}

inventory::collect!(Registration);

pub fn start_all() -> Vec<Box<dyn Checker>> {
    let mut all = Vec::from_iter(inventory::iter::<Registration>);
    all.sort_by_key(|registered| registered.kind);
    all.into_iter().map(|registered| (registered.start)()).collect()
}
