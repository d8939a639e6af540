//! Places in files, and errors that point to one.

use std::fmt;
use std::path::{Path, PathBuf};

/// A line of a file. It is shown as `FILE:LINE`.
#[derive(Clone, Debug)]
pub struct Place {
    pub file: PathBuf,
    /// Lines are counted from 1.
    pub line: usize,
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.file.display(), self.line)
    }
}

/// An error, with the place where its cause is written. What a flag said has no place.
#[derive(Debug)]
pub struct Located<E> {
    pub place: Option<Place>,
    pub error: Box<E>,
}

impl<E> Located<E> {
    pub fn new(place: Option<&Place>, error: impl Into<E>) -> Self {
        Self { place: place.cloned(), error: Box::new(error.into()) }
    }

    /// Keeps the place, and turns the error into a more general one.
    pub fn widen<F: From<E>>(self) -> Located<F> {
        Located { place: self.place, error: Box::new((*self.error).into()) }
    }
}

impl<E: fmt::Display> fmt::Display for Located<E> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Some(place) => write!(formatter, "{place}: {}", self.error),
            None => self.error.fmt(formatter),
        }
    }
}

impl<E: std::error::Error> std::error::Error for Located<E> {}

/// Returns the folder that holds a file, which is `.` for a bare name.
pub fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}
