//! What the commands that search folders for their inputs have in common.

/// Names a path that a walk through folders could not read, and the cause.
pub fn explain_error(error: &walkdir::Error) -> String {
    match error.path().zip(error.io_error()) {
        Some((path, cause)) => format!("cannot read {}: {cause}", path.display()),
        None => error.to_string(),
    }
}
