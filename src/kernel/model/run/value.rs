//! One number in a work-item, with where it came from and how an index is made up.

use crate::kernel::model::source::types::Primitive;

bitflags::bitflags! {
    /// What a value was computed from, beside constants and the kernel's scalar inputs.
    #[derive(Clone, Copy, Debug, Default, PartialEq)]
    pub struct Provenance: u16 {
        /// The work-item's place in its group, with a bit for each axis.
        const LOCAL_IDS = 0b111;
        /// The group's place in the launch, with a bit for each axis.
        const GROUPS = 0b111 << 3;
        /// A variable that changes as the work-item goes on.
        const COUNTER = 1 << 6;
        /// The contents of a buffer or an image, which are made up.
        const DATA = 1 << 7;
        /// A whole integer that was read from a buffer, and may be a caller's own index.
        const STORED_INDEX = 1 << 8;
        /// Arithmetic that hides its rows and columns, or a float input, whose range is unknown.
        const IRREGULAR = 1 << 9;
        /// Memory or a variable that was never set.
        const UNSET = 1 << 10;
        /// A call of `get_global_id`, as opposed to a place that the code works out itself.
        const GLOBAL_ID = 1 << 11;
    }
}

impl Provenance {
    pub fn local_id(axis: usize) -> Self {
        Self::from_bits_retain(1 << axis)
    }

    pub fn group(axis: usize) -> Self {
        Self::from_bits_retain(1 << (3 + axis))
    }

    /// The work-item's place in the whole launch.
    pub fn position(axis: usize) -> Self {
        Self::local_id(axis) | Self::group(axis)
    }

    pub fn varies(self) -> bool {
        self.intersects(Self::LOCAL_IDS | Self::GROUPS | Self::COUNTER | Self::DATA)
    }
}

/// A set of the kernel's scalar inputs, with a bit for each.
pub type Inputs = u64;

/// `step` rows of `stride` each. In `y * width + x`, the stride is `width` and the step is `y`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Term {
    pub stride: i32,
    pub step: i32,
}

/// How an index is made up. What its terms, its offset and its shift leave over is its column.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shape {
    /// Those in use come first, and have a stride above 0.
    pub terms: [Term; 3],
    /// The part that comes from inputs that are offsets.
    pub offset: i32,
    /// Any other part that comes from the inputs alone, like the `width` in `i + width`.
    pub shift: i32,
}

impl Shape {
    pub fn terms(&self) -> impl Iterator<Item = Term> {
        self.terms.iter().copied().take_while(|term| term.stride != 0)
    }

    fn add_term(&mut self, new: Term) -> Option<()> {
        let term =
            self.terms.iter_mut().find(|term| term.stride == new.stride || term.stride == 0)?;
        *term = Term { stride: new.stride, step: term.step.checked_add(new.step)? };
        Some(())
    }

    /// `None` if the sum has too many terms, or too large ones.
    pub fn plus(mut self, other: &Self) -> Option<Self> {
        other.terms().try_for_each(|term| self.add_term(term))?;
        self.offset = self.offset.checked_add(other.offset)?;
        self.shift = self.shift.checked_add(other.shift)?;
        Some(self)
    }

    pub fn times(&self, factor: i64) -> Option<Self> {
        let factor = i32::try_from(factor).ok()?;
        let mut product = Self {
            offset: self.offset.checked_mul(factor)?,
            shift: self.shift.checked_mul(factor)?,
            ..Self::default()
        };
        for term in self.terms().filter(|_| factor != 0) {
            let stride = term.stride.checked_mul(factor.checked_abs()?)?;
            product.add_term(Term { stride, step: term.step.checked_mul(factor.signum())? })?;
        }
        Some(product)
    }

    /// The shape of `value` times a `stride` that comes from the inputs: its column becomes a row.
    pub fn in_rows_of(&self, value: i64, stride: i64) -> Option<Self> {
        let row = i32::try_from(self.column(value).checked_add(self.shift.into())?).ok()?;
        let mut product = Self { shift: 0, ..*self }.times(stride)?;
        let stride = i32::try_from(stride).ok().filter(|&stride| stride != 0)?;
        product.add_term(Term {
            stride: stride.checked_abs()?,
            step: row.checked_mul(stride.signum())?,
        })?;
        Some(product)
    }

    pub fn column(&self, value: i64) -> i64 {
        let rows = self.terms().fold(0i64, |sum, term| {
            sum.wrapping_add(i64::from(term.stride) * i64::from(term.step))
        });
        value.wrapping_sub(rows).wrapping_sub(i64::from(self.offset) + i64::from(self.shift))
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Value {
    /// An integer, the bits of an `f64`, or a pointer's distance in bytes from its region's start.
    pub bits: i64,
    pub inputs: Inputs,
    pub shape: Shape,
    pub origin: Provenance,
    /// For a pointer or an image: its region's number, counted from 1.
    pub region: u16,
    /// For a value that comes from an unset one: the number of that read, counted from 1.
    pub unset_read: u16,
}

impl Value {
    pub fn integer(bits: i64) -> Self {
        Self { bits, ..Self::default() }
    }

    pub fn real(real: f64) -> Self {
        Self::integer(real.to_bits() as i64)
    }

    pub fn unset() -> Self {
        Self { origin: Provenance::UNSET, ..Self::default() }
    }

    pub fn with_origin(self, origin: Provenance) -> Self {
        Self { origin: self.origin | origin, ..self }
    }

    /// Whether it comes from the inputs, and is the same for every work-item at all times.
    pub fn is_setting(&self) -> bool {
        self.inputs != 0 && !self.origin.varies()
    }

    /// A new number that was computed from this one and `other`, and has no shape.
    pub fn derive(&self, other: &Self, bits: i64) -> Self {
        let mut derived = Self {
            bits,
            inputs: self.inputs,
            origin: self.origin,
            unset_read: self.unset_read,
            ..Self::default()
        };
        derived.depend_on(other);
        derived.reshaped(Some(Shape::default()))
    }

    pub fn depend_on(&mut self, other: &Self) {
        self.inputs |= other.inputs;
        self.origin |= other.origin;
        self.unset_read = self.unset_read.max(other.unset_read);
    }

    /// `None` stands for a shape that cannot be followed.
    pub fn reshaped(mut self, shape: Option<Shape>) -> Self {
        self.shape = shape.unwrap_or_default();
        if shape.is_none() {
            self.origin |= Provenance::IRREGULAR;
        } else if self.is_setting() {
            self.shape.shift = self.bits.wrapping_sub(self.shape.offset.into()) as i32;
        }
        self
    }

    /// The same number as a step of a loop, or as a clamped index, and no longer a setting.
    pub fn made_varying(mut self, origin: Provenance) -> Self {
        if !self.origin.varies() && origin.varies() {
            self.shape.shift = 0;
        }
        self.with_origin(origin)
    }

    pub fn as_real(&self, primitive: Primitive) -> f64 {
        match primitive {
            Primitive::Float(_) => f64::from_bits(self.bits as u64),
            Primitive::Unsigned(8) => self.bits as u64 as f64,
            _ => self.bits as f64,
        }
    }

    pub fn is_true(&self, primitive: Primitive) -> bool {
        self.region != 0 || self.as_real(primitive) != 0.0
    }

    pub fn converted(mut self, from: Primitive, to: Primitive) -> Self {
        if from.is_float() || to.is_float() || to == Primitive::Bool {
            let real = self.as_real(from);
            self.bits = match to {
                Primitive::Bool => self.is_true(from).into(),
                Primitive::Float(8) => real.to_bits() as i64,
                Primitive::Float(_) => f64::from(real as f32).to_bits() as i64,
                _ => real as i64,
            };
            self.shape = Shape::default();
        }
        self.wrapped(to)
    }

    /// An integer as its type holds it.
    pub fn wrapped(mut self, primitive: Primitive) -> Self {
        let spare_bits = 64 - 8 * primitive.bytes();
        match primitive {
            Primitive::Signed(_) => self.bits = (self.bits << spare_bits) >> spare_bits,
            Primitive::Unsigned(_) => {
                self.bits = ((self.bits << spare_bits) as u64 >> spare_bits) as i64
            }
            _ => {}
        }
        self
    }
}

/// A number from 0 to 1 that depends only on `seed`, and looks random.
pub fn scatter(seed: u64) -> f64 {
    let mixed = (seed ^ (seed >> 31)).wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let mixed = (mixed ^ (mixed >> 29)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    (mixed >> 11) as f64 / (1u64 << 53) as f64
}
