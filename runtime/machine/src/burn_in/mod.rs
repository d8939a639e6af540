//! Loads one card inside a helper, and checks all that it computes. `docs/burn-in.md` has the
//! method.
//!
//! - `job` starts the load on threads of its own, and hands over its `results` when it is polled.
//!   `shared` is what those threads and the job have in common.
//! - `stages` goes through the peaks and the memory, and `soak` then runs everything at once.
//! - `catalogue` picks the `kernels` for a chip, each of one `kind`. `compute` runs one of those on
//!   the `inputs` whose answers are known, `memory` runs the patterns, and `copies` the copies with
//!   the host. All launch through `launch`.

mod catalogue;
mod compute;
mod copies;
mod inputs;
mod job;
mod kind;
mod launch;
mod memory;
mod results;
mod shared;
mod soak;
mod stages;

pub use job::{PollLoad, StartLoad};
pub use kind::Kind;
pub use results::{Ending, MemoryResults, Peak, Results, Sample, Stage, WrongMemory, WrongResult};
