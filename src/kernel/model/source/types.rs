//! OpenCL C's types, and how their values lie in memory.

use std::rc::Rc;

/// The largest array or struct that the model follows, in bytes.
pub const SIZE_LIMIT: usize = 1 << 24;

/// The type of one number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Primitive {
    Bool,
    /// Each of these has its size in bytes.
    Signed(u8),
    Unsigned(u8),
    Float(u8),
}

pub const INT: Primitive = Primitive::Signed(4);
pub const SIZE_T: Primitive = Primitive::Unsigned(8);
pub const FLOAT: Primitive = Primitive::Float(4);

const NAMES: [(&str, Primitive); 11] = [
    ("char", Primitive::Signed(1)),
    ("uchar", Primitive::Unsigned(1)),
    ("short", Primitive::Signed(2)),
    ("ushort", Primitive::Unsigned(2)),
    ("int", INT),
    ("uint", Primitive::Unsigned(4)),
    ("long", Primitive::Signed(8)),
    ("ulong", SIZE_T),
    ("half", Primitive::Float(2)),
    ("float", FLOAT),
    ("double", Primitive::Float(8)),
];
const VECTOR_LANES: [usize; 5] = [2, 3, 4, 8, 16];

impl Primitive {
    pub fn bytes(self) -> usize {
        match self {
            Self::Bool => 1,
            Self::Signed(bytes) | Self::Unsigned(bytes) | Self::Float(bytes) => bytes.into(),
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Float(_))
    }

    /// The type in which C computes with one value of each.
    pub fn common(self, other: Self) -> Self {
        let rank = |primitive: &Self| {
            (primitive.is_float(), primitive.bytes(), matches!(primitive, Self::Unsigned(_)))
        };
        [self, other, INT].into_iter().max_by_key(rank).unwrap_or(INT)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Void,
    /// A scalar, or a vector with this many lanes.
    Number(Primitive, usize),
    Pointer(Rc<Type>),
    Array(Rc<Type>, usize),
    Struct(Rc<Struct>),
    Image,
    /// A sampler or an event, whose value does not matter.
    Opaque,
}

#[derive(Debug, PartialEq)]
pub struct Struct {
    pub fields: Vec<Field>,
    bytes: usize,
    alignment: usize,
}

#[derive(Debug, PartialEq)]
pub struct Field {
    pub name: String,
    pub field_type: Type,
    pub offset: usize,
    /// The place of its first number among the struct's.
    pub first_slot: usize,
}

/// One number or pointer within a value.
#[derive(Clone, Copy)]
pub struct Slot {
    pub offset: usize,
    pub primitive: Primitive,
}

impl Struct {
    pub fn new(members: Vec<(String, Type)>, is_union: bool) -> Self {
        let (mut fields, mut bytes, mut alignment, mut slots) = (Vec::new(), 0usize, 1, 0);
        for (name, field_type) in members {
            let offset = if is_union { 0 } else { bytes.next_multiple_of(field_type.alignment()) };
            bytes = bytes.max(offset + field_type.bytes());
            alignment = alignment.max(field_type.alignment());
            let first_slot = slots;
            slots += field_type.slot_count();
            fields.push(Field { name, field_type, offset, first_slot });
        }
        Self { fields, bytes: bytes.next_multiple_of(alignment), alignment }
    }
}

impl Type {
    pub fn scalar(primitive: Primitive) -> Self {
        Self::Number(primitive, 1)
    }

    /// A name like `float4` or `uchar`.
    pub fn number_named(name: &str) -> Option<Self> {
        let base = name.trim_end_matches(|digit: char| digit.is_ascii_digit());
        let (_, primitive) = NAMES.iter().find(|(known, _)| *known == base)?;
        Some(Self::Number(*primitive, name[base.len()..].parse().unwrap_or(1)))
    }

    /// The name of a scalar or vector type.
    pub fn number_name(&self) -> Option<String> {
        let Self::Number(primitive, lanes) = self else { return None };
        let (name, _) = NAMES.iter().find(|(_, known)| known == primitive)?;
        Some(if *lanes == 1 { name.to_string() } else { format!("{name}{lanes}") })
    }

    /// The types that OpenCL C has and C lacks.
    pub fn built_in() -> Vec<(String, Self)> {
        let mut types = Vec::new();
        for (name, primitive) in NAMES {
            if name.starts_with('u') || name == "half" {
                types.push((name.into(), Self::scalar(primitive)));
            }
            types.extend(
                VECTOR_LANES
                    .map(|lanes| (format!("{name}{lanes}"), Self::Number(primitive, lanes))),
            );
        }
        for (names, named) in [
            ("size_t uintptr_t", Self::scalar(SIZE_T)),
            ("ptrdiff_t intptr_t", Self::scalar(Primitive::Signed(8))),
            ("cl_mem_fence_flags", Self::scalar(INT)),
            ("sampler_t event_t", Self::Opaque),
            (
                "image1d_t image1d_buffer_t image1d_array_t image2d_t image2d_array_t image3d_t",
                Self::Image,
            ),
        ] {
            types.extend(names.split(' ').map(|name| (name.into(), named.clone())));
        }
        types
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Void => 1,
            // A vector of three takes the room of four.
            Self::Number(primitive, lanes) => primitive.bytes() * lanes.next_power_of_two(),
            Self::Array(element, count) => element.bytes() * count,
            Self::Struct(layout) => layout.bytes,
            Self::Pointer(_) | Self::Image | Self::Opaque => SIZE_T.bytes(),
        }
    }

    pub fn alignment(&self) -> usize {
        match self {
            Self::Array(element, _) => element.alignment(),
            Self::Struct(layout) => layout.alignment,
            _ => self.bytes(),
        }
    }

    /// How many numbers and pointers a value of this type holds.
    pub fn slot_count(&self) -> usize {
        match self {
            Self::Number(_, lanes) => *lanes,
            Self::Array(element, count) => element.slot_count() * count,
            Self::Struct(layout) => layout
                .fields
                .last()
                .map_or(0, |last| last.first_slot + last.field_type.slot_count()),
            _ => 1,
        }
    }

    pub fn slots(&self) -> Vec<Slot> {
        let moved = |part: &Self, by: usize| {
            part.slots().into_iter().map(move |slot| Slot { offset: slot.offset + by, ..slot })
        };
        match self {
            &Self::Number(primitive, lanes) => (0..lanes)
                .map(|lane| Slot { offset: lane * primitive.bytes(), primitive })
                .collect(),
            Self::Array(element, count) => {
                (0..*count).flat_map(|index| moved(element, index * element.bytes())).collect()
            }
            Self::Struct(layout) => layout
                .fields
                .iter()
                .flat_map(|field| moved(&field.field_type, field.offset))
                .collect(),
            _ => vec![Slot { offset: 0, primitive: SIZE_T }],
        }
    }

    /// The type of its numbers. A pointer counts as an address.
    pub fn primitive(&self) -> Primitive {
        if let Self::Number(primitive, _) = self { *primitive } else { SIZE_T }
    }

    /// Whether it holds an array or a union, and so can only be reached through addresses.
    pub fn needs_address(&self) -> bool {
        match self {
            Self::Array(..) => true,
            Self::Struct(layout) => {
                layout.fields.get(1).is_some_and(|second| second.offset == 0)
                    || layout.fields.iter().any(|field| field.field_type.needs_address())
            }
            _ => false,
        }
    }
}
