//! Turns a report into JSON text.

use std::fmt::Write;
use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::Serialize;

const SCHEMA_VERSION: u32 = 1;
/// JSON allows these control characters unescaped, but a terminal would obey them.
const UPPER_CONTROLS: RangeInclusive<char> = '\u{7f}'..='\u{9f}';

#[derive(Serialize, JsonSchema)]
pub(super) struct Versioned<T> {
    schema_version: u32,
    #[serde(flatten)]
    report: T,
}

pub fn text(report: impl Serialize) -> String {
    let versioned = Versioned { schema_version: SCHEMA_VERSION, report };
    let text = serde_json::to_string_pretty(&versioned).expect("reports are plain data");
    escape_upper_controls(text) + "\n"
}

fn escape_upper_controls(text: String) -> String {
    // A fleet's report is large and nearly always plain, so it is not copied without need.
    if text.is_ascii() && !text.contains('\u{7f}') {
        return text;
    }
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if UPPER_CONTROLS.contains(&character) {
            _ = write!(escaped, "\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// The word that stands for an enum's value in JSON. The other formats use it too, so that all
/// agree.
pub fn word(value: impl Serialize) -> String {
    match serde_json::to_value(value) {
        Ok(serde_json::Value::String(word)) => word,
        _ => String::new(),
    }
}
