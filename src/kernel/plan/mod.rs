//! Turns a case into a plan, by guessing whatever the case leaves open.
//!
//! A `study` of the kernel gives each parameter its `meaning`. The `planner` then goes one way:
//! 1. `stated` takes from the case what it says about each `argument`, and `stated_fields` about
//!    the fields of structs. Its `formulas` have been worked out before, and its `contract` met.
//! 2. `launch_size` settles the launch's size.
//! 3. `guess` gives the open scalars values, from which the model searches for `inputs` that suit.
//! 4. `guess` makes each buffer's data, and `expected` says what it must hold afterwards.
//!
//! The result is `ready` for the model to `inspect`, for `split` to cut, and for a device. If the
//! model finds that its guesses would do harm, there may be `safer` ones.

mod argument;
mod contract;
mod error;
mod expected;
mod fields;
mod formulas;
mod guess;
mod inputs;
mod inspect;
mod launch_size;
mod limits;
mod meaning;
mod planner;
mod ready;
mod safer;
mod split;
mod stated;
mod stated_fields;
pub mod study;

pub use argument::{Argument, Role};
pub use error::PlanError;
pub use fields::fill_of_inputs;
pub use launch_size::product;
pub use limits::DeviceLimits;
pub use meaning::Models;
pub use planner::Planner;
pub use ready::Plan;
pub use split::Pieces;
