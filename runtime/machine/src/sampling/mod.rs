//! Stored calibrations: the record, StarPU's files that are derived from it, and keeping both whole.

mod calibrate;
mod location;
mod lock;
mod on_disk;
mod platform;
mod publish;
mod record;
mod set;
mod stored;
mod swap;

pub use calibrate::{Calibration, Mode, Request, Stored, calibrate};
pub use location::Location;
pub use publish::{StarpuVersion, preferred_nodes};
pub use record::{DeviceRecord, Presence, Record, RecordError};
pub use set::{Set, SetError};
pub use stored::StoredLinks;

pub use on_disk::stored_links;
