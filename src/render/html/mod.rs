//! Writes self-contained HTML pages, which run no script and fetch nothing.
//!
//! `machine` is the page of `machine-display`, `fleet` that of `compare`, and `burn_in` that of
//! `burn-in`. All are put together
//! from the pieces in `parts`.
//!
//! maud escapes whatever is spliced into a template. It lets control characters through, so text
//! from outside also goes through `printable`. It writes no white space between elements, so the
//! templates add line breaks to keep the pages fit for `diff` and `grep`.

mod burn_in;
mod fleet;
mod machine;
mod map;
mod parts;

pub use burn_in::burn_in;
pub use fleet::fleet;
pub use machine::machine;
