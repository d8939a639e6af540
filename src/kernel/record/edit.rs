//! Small edits to a manifest's TOML that keep its comments and its layout.

use toml_edit::{InlineTable, Item, Table, TableLike, Value, value};

use crate::kernel::spec::refers_to;

/// Returns a case's `args` or `expect`, after adding it if it is missing.
pub fn section<'a>(case: &'a mut dyn TableLike, name: &str) -> &'a mut dyn TableLike {
    let item = case.entry(name).or_insert(Item::Table(Table::new()));
    item.as_table_like_mut().expect("the manifest was read, so this is a table")
}

/// Returns the key that a section has for an argument, which may be its position, or else its name.
pub fn key_for(section: &dyn TableLike, index: usize, name: &str) -> String {
    let mut keys = section.iter().map(|(key, _)| key);
    keys.find(|key| refers_to(key, index, name)).unwrap_or(name).into()
}

/// Sets a value, and keeps the comments around the one that it replaces.
pub fn set(table: &mut dyn TableLike, key: &str, mut new: Value) {
    if let Some(old) = table.get_mut(key).and_then(Item::as_value_mut) {
        *new.decor_mut() = old.decor().clone();
        *old = new;
    } else {
        table.insert(key, value(new));
    }
}

/// Adds `details` to an argument's entry, which turns its short form into the long one.
pub fn add_details(entry: &mut Item, mut details: InlineTable) {
    if let Some(table) = entry.as_table_like_mut() {
        for (key, detail) in details {
            set(table, &key, detail);
        }
    } else if let Some(data) = entry.as_value_mut() {
        let comments = std::mem::take(data.decor_mut());
        details.insert("data", data.clone());
        *data = details.into();
        *data.decor_mut() = comments;
    }
}
