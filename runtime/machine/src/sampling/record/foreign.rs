//! Keeps a record's entries for APIs that this version has no back end for.
//!
//! A version with more back ends may share the file. This one can neither measure those devices
//! nor tell whether they are there, so it carries their entries along as plain TOML, keys that it
//! does not know included.

use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};
use toml::Spanned;
use toml::de::{DeArray, DeTable, DeValue, Error};

use super::device::ApiName;

/// The entries that were taken out of a record's lists of the same names.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub(super) struct ForeignEntries {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    devices: Vec<toml::Table>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    device_pairs: Vec<toml::Table>,
}

impl ForeignEntries {
    /// Takes the foreign entries out of a parsed file, and leaves all the rest.
    pub fn take_from(document: &mut DeTable) -> Result<Self, Error> {
        Ok(Self {
            devices: take_entries(document, "devices", is_foreign_device)?,
            device_pairs: take_entries(document, "device_pairs", is_foreign_pair)?,
        })
    }
}

fn take_entries(
    document: &mut DeTable,
    key: &str,
    is_foreign: fn(&DeValue) -> bool,
) -> Result<Vec<toml::Table>, Error> {
    let mut taken = Vec::new();
    if let Some(DeValue::Array(entries)) = document.get_mut(key).map(Spanned::get_mut) {
        for entry in std::mem::replace(entries, DeArray::new()) {
            if is_foreign(entry.get_ref()) {
                taken.push(toml::Table::deserialize(entry.into_deserializer())?);
            } else {
                entries.push(entry);
            }
        }
    }
    Ok(taken)
}

/// An entry that names no API at all is not foreign but damaged, which reading it will report.
fn is_foreign_device(device: &DeValue) -> bool {
    let Some(api) = device.get("api") else { return false };
    ApiName::deserialize(api.clone().into_deserializer())
        .is_ok_and(|api| matches!(api, ApiName::Unknown(_)))
}

fn is_foreign_pair(pair: &DeValue) -> bool {
    let mut ends = ["from", "to"].into_iter().filter_map(|end| pair.get(end));
    ends.any(|device| is_foreign_device(device.get_ref()))
}
