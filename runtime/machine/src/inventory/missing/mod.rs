//! Explains why a GPU has no device, as far as can be told without trying one.
//!
//! `findings` gathers the causes, so that each is one finding. For each GPU, `gpu` goes through the
//! possible reasons in order: `hardware` has those of the card and its kernel driver, `grant` those
//! of a job or a container that was given only some GPUs, and `access` those of the device files.
//! `wsl` covers Windows, where the GPU is not on the bus at all.

mod access;
mod findings;
mod gpu;
mod grant;
mod hardware;
mod wsl;

pub(super) use findings::explain;
