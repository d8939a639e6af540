//! Reading what people saved, and writing without destroying any of it.

mod edit;
mod read;
mod write;

pub use edit::EditedText;
pub use read::{
    TEXT_LIMIT, decode, explain_toml_error, has_extension, line_at, open_regular, pasting_damage,
    read_bytes, read_found_text, read_limited, read_text, unwalkable,
};
pub use write::{
    Destination, NewOwner, Replacement, create_folders, remove_leftovers, replace, replace_with,
};
