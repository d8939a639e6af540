//! Tests of the model as a whole. Only the `differential` one needs a driver.

#[cfg(test)]
mod differential;
#[cfg(test)]
mod expressions;
pub mod fuzz;
#[cfg(test)]
mod kernels;

use std::path::Path;

use super::source::{Program, ReadError, Sources};

fn read(text: &str) -> Result<Program, ReadError> {
    Program::read(&Sources {
        path: Path::new("a.cl"),
        text,
        preludes: Vec::new(),
        definitions: Vec::new(),
        include_folders: Vec::new(),
        read_header: &|_| None,
        has_single_constants: false,
    })
}
