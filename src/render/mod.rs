//! Turns reports into text. Nothing here measures, stores or picks an exit status.
//!
//! Text for a terminal is laid out by `page`, `table`, `matrix` and `paths`. Each command's is in
//! its own module: `machine`, `bus`, `predict`, `kernel`, `doctor`, `burn_in` and `fleet`. Every
//! other format has a module named after it: `json`, `csv`, `html`, `plot` (SVG), `junit`,
//! `prometheus`, `launch` for Slurm and `numactl`, and `classic` for the text of StarPU's own
//! tools.

pub mod burn_in;
pub mod bus;
pub mod classic;
pub mod csv;
pub mod doctor;
pub mod fleet;
pub mod html;
pub mod json;
pub mod junit;
pub mod kernel;
pub mod launch;
pub mod machine;
mod matrix;
pub mod page;
mod paths;
pub mod plot;
pub mod predict;
pub mod prometheus;
mod sweep;
mod table;
