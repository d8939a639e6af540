//! Values: their types, where they come from, and the files that hold them.

pub mod cells;
pub mod datafile;
pub mod element;
pub mod fill;
pub mod table;
