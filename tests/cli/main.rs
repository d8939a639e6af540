//! End-to-end tests of the binary.

#[path = "../support/mod.rs"]
mod support;

mod calibrate;
mod cluster;
mod data_files;
mod display;
mod doctor;
mod generated;
mod kernels;
mod manifests;
mod outputs;
mod pauses;
mod probes;
mod record_formats;
mod runtime;
mod snapshots;
mod stored_files;
mod users_text;
