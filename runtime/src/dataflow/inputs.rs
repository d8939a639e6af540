//! What a task gives its codelet: pieces of data, and perhaps a value.

use std::any::{Any, type_name};

use super::access::Access;
use crate::error::Error;

/// A CPU task notes which of its accesses it has lent out in the bits of one word.
pub(crate) const MAX_ACCESSES: usize = u64::BITS as usize;

#[derive(Default)]
pub(crate) struct Inputs {
    /// The task's data, in the order in which it was added.
    pub accesses: Vec<Access>,
    pub value: Option<Box<dyn Any + Send>>,
}

impl Inputs {
    pub fn add(&mut self, access: Access) {
        // A `Vec` would start with room for four, which is too large for the allocator's lock-free
        // lists, and a worker frees it.
        if self.accesses.is_empty() {
            self.accesses.reserve_exact(2);
        }
        self.accesses.push(access);
    }

    pub fn access(&self, index: usize) -> Result<&Access, Error> {
        self.accesses.get(index).ok_or_else(|| {
            let count = self.accesses.len();
            Error::Misuse(format!("the task has no data {index}: it was submitted with {count}"))
        })
    }

    pub fn value<V: 'static>(&self) -> Result<&V, Error> {
        self.value.as_ref().and_then(|value| value.downcast_ref()).ok_or_else(|| {
            Error::Misuse(format!("the task was not given a value of type {}", type_name::<V>()))
        })
    }
}
