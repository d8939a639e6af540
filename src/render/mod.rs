//! Turns reports into text. Nothing here measures, stores or picks an exit status.

pub mod bus;
pub mod classic;
pub mod csv;
pub mod doctor;
pub mod fleet;
pub mod html;
pub mod json;
pub mod junit;
pub mod kernel;
pub mod machine;
pub mod page;
pub mod plot;
pub mod predict;
pub mod prometheus;
