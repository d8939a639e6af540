//! End-to-end tests of the binary.

#[path = "../support/mod.rs"]
mod support;

mod against;
mod builds;
mod burn_in;
mod calibrate;
mod cluster;
mod contracts;
mod cuda;
mod data_files;
mod display;
mod doctor;
mod fleet;
mod fleet_health;
mod generated;
mod health;
mod kernel_log;
mod kernels;
mod large_nodes;
mod loaders;
mod manifests;
mod map;
mod nodes;
mod occupancy;
mod outputs;
mod pauses;
mod probes;
mod proofs;
mod record_formats;
mod runtime;
mod snapshots;
mod sources;
mod stored_files;
mod structs;
mod unchecked;
mod users_text;
mod variants;
