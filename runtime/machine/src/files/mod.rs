//! Reading what people saved, and writing without destroying any of it.
//!
//! - `read` reads files within a size limit, in any encoding.
//! - `syntax` locates and explains syntax errors in them.
//! - `edit` changes a text file so that its other lines keep their bytes.
//! - `destination` finds out whether a path leads to a file, a stream or a descriptor.
//! - `replacement` replaces a regular file in one step.
//! - `write` writes to any destination, and creates folders.

mod destination;
mod edit;
mod read;
mod replacement;
mod syntax;
mod write;

pub use destination::Destination;
pub use edit::EditedText;
pub use read::{
    TEXT_LIMIT, decode, has_extension, open_regular, read_bytes, read_found_text, read_limited,
    read_text,
};
pub use replacement::{NewOwner, Replacement, remove_leftovers};
pub use syntax::{TomlProblem, explain_toml_error, line_at, pasting_damage};
pub use write::{WriteObstacle, create_folders, obstacle_to_writing_in, replace, replace_with};
