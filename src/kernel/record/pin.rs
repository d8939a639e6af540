//! Writes a plan's guesses into a manifest's case, so that another version cannot guess otherwise.

use std::path::{Path, PathBuf};

use toml_edit::{Array, InlineTable, Item, TableLike, Value, value};

use super::edit;
use crate::kernel::data::{Fill, Slot};
use crate::kernel::plan::{Argument, Plan, Role};
use crate::kernel::spec::manifest::DETAIL_KEYS;
use crate::kernel::spec::{folder_of, mark_of_sizes, mark_of_values};

/// Adds to a case all that it leaves open and `plan` has settled. A case that `is_new` also gets
/// what flags have stated. Each guess is marked as one.
pub fn pin(case: &mut dyn TableLike, plan: &Plan, manifest: &Path, is_new: bool) {
    let mut marks = Vec::new();
    // The variants of a sweep each have their own launch.
    if !case.contains_key("sweep") {
        pin_launch(case, plan, &mut marks);
    }
    let section = edit::section(case, "args");
    for (index, argument) in plan.arguments.iter().enumerate() {
        let key = edit::key_for(section, index, &argument.name);
        if is_new && let Some(fields) = every_field(argument, &mut marks) {
            section.insert(&key, value(fields));
            continue;
        }
        pin_argument(section, &key, argument, manifest, &mut marks);
        for field in argument.fields.iter().filter(|_| is_new) {
            section
                .insert(&format!("{key}.{}", field.path), value(fill_text(&field.fill, manifest)));
        }
    }
    if !marks.is_empty()
        && let Some(known) = case.entry("guessed").or_insert(value(Array::new())).as_array_mut()
    {
        known.extend(marks);
    }
}

fn pin_launch(case: &mut dyn TableLike, plan: &Plan, marks: &mut Vec<String>) {
    if !case.contains_key("global") {
        case.insert("global", value(array(&plan.size.global)));
        marks.extend(
            plan.extent.is_global_guessed.then(|| mark_of_sizes("global", &plan.size.global)),
        );
    }
    if let Some(local) = &plan.size.local {
        let has_every_axis = |stated: &Item| {
            stated.is_str() || stated.as_array().map_or(1, Array::len) == local.len()
        };
        if !case.get("local").is_some_and(has_every_axis) {
            edit::set(case, "local", array(local).into());
            marks.extend(plan.extent.is_group_guessed.then(|| mark_of_sizes("local", local)));
        }
    }
}

/// A struct that is passed by value, as a table of its fields. The members of a union, and fields
/// whose names a manifest has a meaning for, cannot be written like that.
fn every_field(argument: &Argument, marks: &mut Vec<String>) -> Option<InlineTable> {
    const MAX_FIELDS: usize = 64;
    let slots = &argument.element.layout.filter(|_| argument.is_value())?.slots;
    let is_plain = slots.len() <= MAX_FIELDS
        && slots.is_sorted_by(|first, second| first.offset + first.scalar.bytes() <= second.offset)
        && slots.iter().all(|slot| !DETAIL_KEYS.contains(&slot.name.as_str()));
    let field = |slot: &Slot| {
        let text = slot.scalar.show(slot.of(&argument.data));
        if argument.guessed_bytes[slot.offset % argument.guessed_bytes.len()] {
            marks.push(mark_of_values(&format!("{}.{}", argument.name, slot.name), &text));
        }
        (slot.name.clone(), text.parse().unwrap_or(Value::from(text)))
    };
    is_plain.then(|| slots.iter().map(field).collect())
}

fn pin_argument(
    section: &mut dyn TableLike,
    key: &str,
    argument: &Argument,
    manifest: &Path,
    marks: &mut Vec<String>,
) {
    let is_new = !section.contains_key(key);
    let mut details = InlineTable::new();
    if (argument.guessed_count || is_new)
        && let Some(count) = count_of(argument)
    {
        marks.extend(
            argument.is_count_guess.then(|| mark_of_sizes(&format!("{key}.count"), &count)),
        );
        let is_image = matches!(argument.role, Role::Image { .. });
        details.insert(
            "count",
            if is_image { array(&count).into() } else { Value::from(count[0] as i64) },
        );
    }
    // Guessed values under an expectation were altered so that they cannot meet it by chance.
    // Their fill, once stated, would not give them again.
    let needs_data = if argument.guessed_values { argument.expected.is_none() } else { is_new };
    if needs_data && !matches!(argument.role, Role::Local | Role::Sampler(_)) {
        details.insert("data", data_of(argument, manifest));
        let mark = || mark_of_values(key, &fill_text(&argument.fill, manifest));
        marks.extend(argument.has_guessed_bytes().then(mark));
    }
    if argument.guessed_type || (is_new && argument.is_retyped) {
        details.insert("type", argument.element.to_string().into());
    }
    if details.is_empty() {
        return;
    }
    if let Some(entry) = section.get_mut(key) {
        edit::add_details(entry, details);
    } else if let Some(data) = details.get("data")
        && details.len() == 1
    {
        section.insert(key, value(data.clone()));
    } else {
        section.insert(key, value(details));
    }
}

fn count_of(argument: &Argument) -> Option<Vec<usize>> {
    match argument.role {
        Role::Image { shape, .. } => Some(shape.sizes().to_vec()),
        // Only without a count are expected values compared with just the buffer's beginning.
        Role::Buffer { .. } if argument.guessed_count && argument.expected.is_some() => None,
        Role::Buffer { .. } | Role::Local => Some(vec![argument.count]),
        _ => None,
    }
}

/// A scalar is written as a TOML number where that is possible.
fn data_of(argument: &Argument, manifest: &Path) -> Value {
    let text = fill_text(&argument.fill, manifest);
    match text.parse() {
        Ok(number) if argument.is_value() => number,
        _ => Value::from(text),
    }
}

/// A data file in or below the manifest's folder is named by its relative path, so that the folder
/// can be moved.
pub fn fill_text(fill: &Fill, manifest: &Path) -> String {
    let folder = std::path::absolute(folder_of(manifest)).unwrap_or_default();
    let folder: PathBuf = folder.components().collect();
    fill.to_string().replace(&format!("@{}/", folder.display()), "@")
}

fn array(sizes: &[usize]) -> Array {
    sizes.iter().map(|&size| size as i64).collect()
}
