//! What the current thread is doing for a runtime, which decides what it may wait for.

use std::cell::Cell;

use crate::error::Error;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    User,
    /// It is looking at data, and the tasks that write that data wait for it.
    Viewer,
    /// It runs codelets.
    Worker,
}

thread_local!(static ROLE: Cell<Role> = const { Cell::new(Role::User) });

/// Gives the thread its former role back when it is dropped.
pub(super) struct RoleGuard(Role);

impl Role {
    pub fn current() -> Self {
        ROLE.get()
    }

    pub fn assume(self) -> RoleGuard {
        RoleGuard(ROLE.replace(self))
    }
}

impl Drop for RoleGuard {
    fn drop(&mut self) {
        ROLE.set(self.0);
    }
}

/// A task that waited for others could be waiting for itself, or for the worker that it occupies.
pub(super) fn check_may_wait_for_data() -> Result<(), Error> {
    if Role::current() == Role::Worker {
        let message = "a codelet cannot wait for tasks or data; add the data to its task";
        return Err(Error::Misuse(message.into()));
    }
    Ok(())
}

pub(super) fn check_may_wait_for_tasks() -> Result<(), Error> {
    if Role::current() == Role::Viewer {
        let message = "tasks may be waiting for this view to end; wait for them after it";
        return Err(Error::Misuse(message.into()));
    }
    check_may_wait_for_data()
}
