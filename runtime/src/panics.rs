//! Runs users' code, which may panic anywhere: in a codelet, in a destructor, and even in the
//! destructor of a panic's payload.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::error::Error;

/// Turns a panic into an error. Nothing unwinds out of this.
pub(crate) fn catch_panic(work: impl FnOnce() -> Result<(), Error>) -> Result<(), Error> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let message = message_of(&*payload).into();
        if let Err(second_payload) = catch_unwind(AssertUnwindSafe(|| drop(payload))) {
            // Dropping this one could panic again, and so on without end.
            std::mem::forget(second_payload);
        }
        Err(Error::Panic(message))
    })
}

/// Drops a value, and returns the panic of its destructor, if there is one.
pub(crate) fn try_drop<T>(value: T) -> Result<(), Error> {
    catch_panic(|| {
        drop(value);
        Ok(())
    })
}

/// Drops a value where there is nobody to tell of a panic.
pub(crate) fn drop_quietly<T>(value: T) {
    _ = try_drop(value);
}

fn message_of(payload: &(dyn Any + Send)) -> &str {
    if let Some(formatted) = payload.downcast_ref::<String>() {
        formatted
    } else if let Some(literal) = payload.downcast_ref::<&str>() {
        literal
    } else {
        "no message"
    }
}
