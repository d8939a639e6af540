//! What a task gives its codelet: pieces of data, and perhaps a value.

use std::any::Any;

use super::access::Access;
use super::spare_lists;
use crate::error::Error;

#[derive(Default)]
pub(crate) struct Inputs {
    /// The task's data, in the order in which it was added.
    pub accesses: Vec<Access>,
    pub value: Option<Box<dyn Any + Send>>,
}

impl Inputs {
    pub fn add(&mut self, access: Access) {
        if self.accesses.is_empty() {
            self.accesses = spare_lists::take();
        }
        self.accesses.push(access);
    }

    pub fn access(&self, index: usize) -> Result<&Access, Error> {
        self.accesses.get(index).ok_or_else(|| {
            let count = self.accesses.len();
            Error::Misuse(format!("the task has no data {index}: it was submitted with {count}"))
        })
    }

    /// Returns the size of all the pieces. A task without data counts as having one byte, since run
    /// times are kept per byte.
    pub fn bytes(&self) -> usize {
        self.accesses.iter().map(Access::bytes).fold(0, usize::saturating_add).max(1)
    }
}
