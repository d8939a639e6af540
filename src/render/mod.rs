//! Turns reports into text. Nothing here measures, stores or picks an exit status.

pub mod bus;
pub mod classic;
pub mod csv;
pub mod json;
pub mod machine;
pub mod page;
pub mod plot;
