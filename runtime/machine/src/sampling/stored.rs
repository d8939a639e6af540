//! A host's calibration as its files alone give it, with no driver asked.

use super::{Location, Presence, Record, Set};
use crate::bus::Link;

pub struct StoredLinks {
    pub links: Vec<Link>,
    /// The names of `OpenCL 0` and so on; empty where StarPU's files are all there is.
    pub devices: Vec<String>,
    /// The names of devices that were missing when the record was last written.
    pub gone: Vec<String>,
}

impl StoredLinks {
    /// From the record, or else from StarPU's own files.
    pub fn load(location: &Location) -> Result<Self, String> {
        let (path, folder) = (location.file("toml"), location.folder.display());
        let record = Record::load(&path).map_err(|error| format!("{}: {error}", path.display()))?;
        let Some(record) = record else {
            let set = Set::load(location).map_err(|error| {
                format!("no calibration of {} in {folder}: {error}", location.host)
            })?;
            let devices = vec![String::new(); set.counts.opencl];
            return Ok(Self { links: set.links, devices, gone: Vec::new() });
        };
        let gone = record.devices.iter().filter(|own| own.presence == Presence::Gone);
        Ok(Self {
            links: record.links(),
            devices: record.present().iter().map(|(_, own)| own.name.clone()).collect(),
            gone: gone.map(|own| own.name.clone()).collect(),
        })
    }
}
