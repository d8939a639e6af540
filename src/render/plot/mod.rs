//! Plots the measured curves. `panels` chooses the curves to show, and `drawing` makes SVG of them.

mod drawing;
mod panels;

pub use drawing::svg;
