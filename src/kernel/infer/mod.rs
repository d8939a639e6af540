//! Turns a case into a plan, by guessing whatever the case leaves open.
//!
//! `planner` takes these steps, with the help of the `clues` in the kernel's text:
//! 1. `stated` takes from the case what it says about each `argument`, and `stated_fields` about
//!    the fields of structs. Its `formulas` have been worked out before.
//! 2. `launch_size` settles the launch's size.
//! 3. `guess` fills in the rest of each argument, and `mend` has the model improve on that, with
//!    `fields` for the insides of structs.
//! 4. `expected` says what it must hold afterwards.
//!
//! The result is a `plan`, which the model can `inspect` and `split` can cut into pieces.

mod argument;
mod clues;
mod error;
mod expected;
mod fields;
mod formulas;
mod guess;
mod inspect;
mod launch_size;
mod limits;
mod mend;
mod plan;
mod planner;
mod split;
mod stated;
mod stated_fields;

pub use argument::{Argument, Role};
pub use clues::{Clues, Code, Meaning};
pub use error::PlanError;
pub use fields::{fill_of_inputs, scalar_of};

pub use launch_size::product;
pub use limits::DeviceLimits;
pub use plan::Plan;
pub use planner::Planner;
pub use split::Pieces;
