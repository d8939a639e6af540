//! Finds an access outside a buffer, an image, or an array of the kernel's own.
//!
//! A made-up launch has buffers and images without end, so there it sees only an access before the
//! start or very far away; the review holds the others to the kernel's sizes. It can miss an index
//! that leaves an inner array of a struct, or one that made-up data gives.

use super::{Checker, Fault, Findings, Kind, Registration};
use crate::kernel::interpret::{
    Access, Event, Item, Moment, Passed, Pixels, Provenance, Space, Value,
};

inventory::submit!(Registration { kind: Kind::OUT_OF_BOUNDS, start: || Box::new(Bounds) });

/// A stray access this many bytes from its buffer, or more, is beyond the guard zones.
pub const GUARD_BYTES: usize = 128 << 10;
/// No buffer is taken to reach this far by the code's own constants.
pub const FAR_BYTES: i64 = 256 << 20;
/// An index of 32 bits that has gone below 0 leads at least this far, whatever the arguments are.
const WRAPPED_BYTES: i64 = (1 << 32) - (1 << 20);
pub const AXES: [&str; 3] = ["x", "y", "z"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stray {
    pub is_read: bool,
    pub outside: Outside,
}

/// What an access lies outside of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outside {
    /// A buffer, by its parameter's place, but not its guard zones.
    Buffer(usize),
    GuardZones(usize),
    /// Local, private or constant memory of the kernel's own, which has no guard zones.
    Array,
    Image,
}

pub fn verb(is_write: bool) -> &'static str {
    if is_write { "writes" } else { "reads" }
}

struct Bounds;

impl Checker for Bounds {
    fn hear(&mut self, event: &Event, at: &Moment, findings: &mut Findings) {
        match event {
            Event::Access(access) => {
                for (&item, address) in at.items.iter().zip(access.addresses) {
                    let is_unknown = address.doubt().contains(Provenance::INEXACT);
                    findings.unsure.extend(is_unknown.then_some(at.statement()));
                    if !at.is_made_up(address) {
                        check_address(access, item, address, at, findings);
                    }
                }
            }
            Event::Pixels(pixels) if !pixels.is_clamped => check_pixels(pixels, at, findings),
            _ => {}
        }
    }
}

/// Whichever work-item an atomic hands an index to, one of them gets it.
fn fault(at: &Moment, doubt: Provenance, stray: Stray, distance: u64) -> Fault {
    Fault {
        stray: Some(stray),
        distance,
        ..Fault::new(Kind::OUT_OF_BOUNDS, at, doubt - Provenance::ORDER)
    }
}

fn check_address(
    access: &Access,
    item: Item,
    address: &Value,
    at: &Moment,
    findings: &mut Findings,
) {
    let (region, last) = (at.region(address), address.bits.saturating_add(access.length() - 1));
    let endless = if address.inputs == 0 { FAR_BYTES } else { WRAPPED_BYTES };
    let end = region.bytes.map_or(endless, |bytes| bytes as i64);
    let mut doubt = at.doubt(item) | address.doubt();
    let (byte, distance) = match address.bits {
        ..0 => (address.bits, address.bits.unsigned_abs()),
        _ if last >= end => (last, last.abs_diff(end) + 1),
        _ => return,
    };
    doubt |= Provenance::guessed_if(byte >= 0 && region.is_length_guessed);
    let outside = match region.parameter.filter(|_| region.space == Space::Global) {
        Some(parameter) if distance <= GUARD_BYTES as u64 => Outside::Buffer(parameter),
        Some(parameter) => Outside::GuardZones(parameter),
        None => Outside::Array,
    };
    findings.report(
        Fault {
            blames_contents: address.origin.contains(Provenance::DATA | Provenance::GUESSED),
            ..fault(at, doubt, Stray { is_read: !access.is_write(), outside }, distance)
        },
        || {
            let index = region.index_of(byte);
            let place = match region.bytes {
                _ if index < 0 => "before the start".into(),
                _ if (WRAPPED_BYTES..2 * WRAPPED_BYTES).contains(&index) => {
                    "as when an unsigned index goes below 0".into()
                }
                Some(_) => format!("past the end of its {} elements", region.index_of(end)),
                None => "far beyond any buffer of these sizes, which may crash".into(),
            };
            format!("it {} {}[{index}], {place}", verb(access.is_write()), region.name)
        },
    );
}

fn check_pixels(pixels: &Pixels, at: &Moment, findings: &mut Findings) {
    let (launch, is_write) = (at.launch(), pixels.written.is_some());
    let Passed::Image(sides) = &launch.arguments[pixels.parameter] else { return };
    for (&item, coordinates) in at.items.iter().zip(pixels.coordinates.each()) {
        for ((coordinate, side), axis) in coordinates.iter().zip(sides).zip(AXES) {
            let (place, end) =
                (coordinate.bits, if launch.is_actual { side.bits } else { FAR_BYTES });
            if !(0..end).contains(&place) && !at.is_made_up(coordinate) {
                let doubt = at.doubt(item) | coordinate.doubt() | side.doubt();
                let stray = Stray { is_read: !is_write, outside: Outside::Image };
                findings.report(fault(at, doubt, stray, place.unsigned_abs()), || {
                    let (verb, name) = (verb(is_write), pixels.name);
                    format!("it {verb} {name} at {axis}={place}, and no sampler clamps that")
                });
            }
        }
    }
}
