//! End-to-end tests of the binary.

#[path = "../support/mod.rs"]
mod support;

mod calibrate;
mod cluster;
mod display;
mod doctor;
mod generated;
mod kernels;
mod manifests;
mod runtime;
mod snapshots;
