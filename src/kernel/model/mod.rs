//! A model of what a kernel does, made by reading its code and running that in an interpreter.
//!
//! A driver says only whether a launch survived. The model also knows which argument each index
//! came from, so it can tell how long a buffer should be and which inputs make sense. It touches no
//! device, so no input is too risky for it.
//!
//! Each folder uses only those before it:
//! 1. `source` reads the code.
//! 2. `run` interprets one launch, and leaves a trace of it.
//! 3. `study` learns what a kernel's arguments are for, and finds inputs that suit it.
//! 4. `review` tries awkward inputs, and says what it suspects.
//! 5. `inspection` runs the launch that a device is about to get, and says what is proven.

mod inspection;
pub mod names;
mod review;
mod run;
mod source;
mod study;

pub use inspection::{Depth, Found, Given, Inspection, Inspector, Usage};
pub use review::Review;
pub use run::actual::Extent;
pub use run::trace::GUARD_BYTES;
pub use run::{Bytes, ROW_LENGTH};
pub use source::fields::Leaf;
pub use source::types::Primitive;
pub use source::{Line, Program, Sources};
pub use study::suspicion::{Kind, Suspicion};
pub use study::{
    Cover, Footprint, Forecast, Freedom, Input, Purpose, Situation, Study, Unfollowed,
};

/// The model recurses as deeply as a kernel's expressions nest, so it is run on a stack of this
/// size. Only the part that is touched takes memory.
pub const STACK_BYTES: usize = 256 << 20;
