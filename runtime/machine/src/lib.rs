//! What a machine has, what can compute on it, and what moving data there costs.
//!
//! This crate serves the `starpu` command and `starpu-runtime`, which require its exact version. It
//! has no stable interface of its own. It prints nothing: it returns reports, progress events and
//! errors.
//!
//! Each of the main modules builds on those before it:
//!
//! 1. [`helper`] runs work in a child process, so that a driver's crash or hang does no harm.
//! 2. [`topology`] reads the processors, the memory and the PCI bus.
//! 3. [`api`] puts the device APIs behind three traits, and [`health`] reads what NVML, the
//!    kernel's log and sysfs say of a card.
//! 4. [`installation`] finds the StarPU library, and how it was built.
//! 5. [`inventory`] finds the drivers and the cards, and places the workers.
//! 6. [`bus`] measures copies, and models their cost.
//! 7. [`burn_in`] loads a card, and checks all that it computes.
//! 8. [`sampling`] stores the measurements, and writes StarPU's files from them.
//!
//! The other modules are small tools that all of these share.

pub mod api;
mod api_name;
pub mod burn_in;
pub mod bus;
pub mod files;
pub mod finding;
mod finding_code;
pub mod health;
pub mod helper;
pub mod installation;
pub mod inventory;
pub mod os;
pub mod progress;
pub mod sampling;
pub mod settings;
pub mod shell;
pub mod stopwatch;
pub mod threads;
pub mod topology;
pub mod units;
