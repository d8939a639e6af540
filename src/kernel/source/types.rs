//! OpenCL C's types, and how their values lie in memory.

use std::rc::Rc;

use super::scalar::{INT, SCALARS, SIZE_T, Scalar, VECTOR_LANES};

/// The largest array or struct that the model follows, in bytes.
pub const SIZE_LIMIT: usize = 1 << 24;

/// The types that OpenCL C has and C lacks, beside its numbers and vectors.
const BUILT_IN: [(&str, Type); 12] = [
    ("size_t uintptr_t atomic_size_t atomic_ulong", Type::of(SIZE_T)),
    ("ptrdiff_t intptr_t atomic_long", Type::of(Scalar::Signed(8))),
    ("cl_mem_fence_flags memory_order memory_scope atomic_int atomic_flag", Type::of(INT)),
    ("atomic_uint", Type::of(Scalar::Unsigned(4))),
    ("atomic_float", Type::of(Scalar::Float(4))),
    ("atomic_double", Type::of(Scalar::Float(8))),
    ("sampler_t event_t clk_event_t queue_t ndrange_t reserve_id_t", Type::Opaque),
    ("image1d_t image1d_buffer_t", Type::Image { axes: 1, is_array: false }),
    ("image1d_array_t", Type::Image { axes: 2, is_array: true }),
    ("image2d_t", Type::Image { axes: 2, is_array: false }),
    ("image2d_array_t", Type::Image { axes: 3, is_array: true }),
    ("image3d_t", Type::Image { axes: 3, is_array: false }),
];

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Type {
    #[default]
    Void,
    /// A scalar, or a vector with this many lanes.
    Number(Scalar, usize),
    Pointer(Rc<Type>),
    Array(Rc<Type>, usize),
    Struct(Rc<Struct>),
    /// An array of images has its layers on the last axis.
    Image {
        axes: usize,
        is_array: bool,
    },
    /// A sampler or an event.
    Opaque,
}

#[derive(Debug, PartialEq)]
pub struct Struct {
    pub fields: Vec<Field>,
    bytes: usize,
    alignment: usize,
    slot_count: usize,
    needs_address: bool,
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
    pub scalar: Scalar,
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
        let needs_address = is_union || fields.iter().any(|field| field.field_type.needs_address());
        let bytes = bytes.next_multiple_of(alignment);
        Self { fields, bytes, alignment, slot_count: slots, needs_address }
    }
}

impl Type {
    pub const fn of(scalar: Scalar) -> Self {
        Self::Number(scalar, 1)
    }

    /// Every type that the parser of C must be told of, with its name.
    pub fn built_in() -> Vec<(String, Self)> {
        let mut types = Vec::new();
        for (name, scalar) in SCALARS {
            if name.starts_with('u') || name == "half" {
                types.push((name.into(), Self::of(scalar)));
            }
            types.extend(
                VECTOR_LANES.map(|lanes| (format!("{name}{lanes}"), Self::Number(scalar, lanes))),
            );
        }
        for (names, named) in BUILT_IN {
            types.extend(names.split(' ').map(|name| (name.into(), named.clone())));
        }
        types
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Void => 1,
            // A vector of three takes the room of four.
            Self::Number(scalar, lanes) => scalar.bytes() * lanes.next_power_of_two(),
            Self::Array(element, count) => element.bytes() * count,
            Self::Struct(layout) => layout.bytes,
            Self::Pointer(_) | Self::Image { .. } | Self::Opaque => SIZE_T.bytes(),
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
            Self::Struct(layout) => layout.slot_count,
            _ => 1,
        }
    }

    pub fn slots(&self) -> Vec<Slot> {
        let moved = |part: &Self, by: usize| {
            part.slots().into_iter().map(move |slot| Slot { offset: slot.offset + by, ..slot })
        };
        match self {
            _ if self.slot_count() == 0 => Vec::new(),
            &Self::Number(scalar, lanes) => {
                (0..lanes).map(|lane| Slot { offset: lane * scalar.bytes(), scalar }).collect()
            }
            Self::Array(element, count) => {
                (0..*count).flat_map(|index| moved(element, index * element.bytes())).collect()
            }
            Self::Struct(layout) => layout
                .fields
                .iter()
                .flat_map(|field| moved(&field.field_type, field.offset))
                .collect(),
            _ => vec![Slot { offset: 0, scalar: SIZE_T }],
        }
    }

    /// The type of its numbers. A pointer counts as an address.
    pub fn scalar(&self) -> Scalar {
        if let Self::Number(scalar, _) = self { *scalar } else { SIZE_T }
    }

    /// The type of an array's innermost elements, and its length in each dimension.
    pub fn innermost(&self) -> (&Self, Vec<usize>) {
        let (mut element, mut lengths) = (self, Vec::new());
        while let Self::Array(inner, length) = element {
            lengths.push(*length);
            element = inner;
        }
        (element, lengths)
    }

    /// Whether it holds an array or a union, and so can only be reached through addresses.
    pub fn needs_address(&self) -> bool {
        match self {
            Self::Array(..) => true,
            Self::Struct(layout) => layout.needs_address,
            _ => false,
        }
    }
}
