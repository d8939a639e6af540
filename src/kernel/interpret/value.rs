//! One number in a work-item, with where it came from and how an index is made up.

use crate::kernel::source::Scalar;

bitflags::bitflags! {
    /// What a value was computed from, beside constants and the kernel's scalar inputs.
    #[derive(Clone, Copy, Debug, Default, PartialEq)]
    pub struct Provenance: u32 {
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
        /// A value, a length or a launch that the user did not state.
        const GUESSED = 1 << 12;
        /// Something that a device may compute otherwise than the model does.
        const INEXACT = 1 << 13;
        /// The result of an atomic, which depends on the order of the work-items.
        const ORDER = 1 << 14;
        /// Beside `UNSET`: on another path, which cannot be ruled out, it would have been set.
        const MAYBE_SET = 1 << 15;
        /// Beside `INEXACT`: OpenCL leaves the number open, as it does a quotient by zero.
        const UNDEFINED = 1 << 16;
    }
}

impl Provenance {
    /// The reasons why a real launch may not do what the model does.
    pub const DOUBTS: Self = Self::GUESSED.union(Self::INEXACT).union(Self::ORDER);

    /// The origin of a number that stands in for one that the model does not have.
    pub const UNKNOWN: Self = Self::DATA.union(Self::INEXACT);

    pub fn guessed_if(is_guessed: bool) -> Self {
        if is_guessed { Self::GUESSED } else { Self::empty() }
    }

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

/// The parts of a `float`, and how much further left its fraction lies in an `f64`.
const SIGN_BIT: u64 = 1 << 31;
const FLOAT_EXPONENT: u64 = 0xFF << 23;
const FLOAT_FRACTION: u64 = (1 << 23) - 1;
const FRACTION_SHIFT: u32 = f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS;

/// A set of the kernel's scalar inputs, with a bit for each. In an actual launch, the bits stand
/// for its parameters.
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
    pub terms: [Term; 4],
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
        let place =
            self.terms.iter().position(|term| term.stride == new.stride || term.stride == 0);
        // Where there is no room, a term that adds nothing gives way.
        let Some(place) = place.or(self.terms.iter().position(|term| term.step == 0)) else {
            return (new.step == 0).then_some(());
        };
        let term = &mut self.terms[place];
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
        if stride == 0 {
            return Some(Self::default());
        }
        let row = i32::try_from(self.column(value).checked_add(self.shift.into())?).ok()?;
        let mut product = Self { shift: 0, ..*self }.times(stride)?;
        let stride = i32::try_from(stride).ok()?;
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
    /// For a float: about how far rounding has taken it from the true result.
    pub error: f32,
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

    /// A pointer to the start of the region that has this number.
    pub fn start_of(region: u16) -> Self {
        Self { region, ..Self::default() }
    }

    /// A pointer's region, by its place in the interpreter's list.
    pub fn region_index(&self) -> usize {
        usize::from(self.region).wrapping_sub(1)
    }

    /// A number that depends on all of `operands`.
    pub fn derived_from(operands: &[Self], bits: i64) -> Self {
        operands.iter().fold(Self::integer(bits), |result, operand| result.derive(operand, bits))
    }

    /// The same value, marked as one that OpenCL leaves open.
    pub fn undefined(self) -> Self {
        self.with_origin(Provenance::INEXACT | Provenance::UNDEFINED)
    }

    /// Whether it is made of literals alone.
    pub fn is_constant(&self) -> bool {
        self.inputs == 0 && !self.origin.varies()
    }

    pub fn with_origin(self, origin: Provenance) -> Self {
        Self { origin: self.origin | origin, ..self }
    }

    /// Why it may be another number on a device.
    pub fn doubt(&self) -> Provenance {
        let doubt = self.origin & Provenance::DOUBTS;
        if self.origin.contains(Provenance::UNSET) { doubt | Provenance::INEXACT } else { doubt }
    }

    /// The value as it is reached by a path or an address that is in doubt.
    pub fn under(mut self, doubt: Provenance) -> Self {
        if self.origin.contains(Provenance::UNSET) && !doubt.is_empty() {
            self.origin |= Provenance::MAYBE_SET;
        }
        self.with_origin(doubt)
    }

    /// Whether it comes from the inputs, and is the same for every work-item at all times.
    pub fn is_uniform_argument(&self) -> bool {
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
        } else if self.is_uniform_argument() {
            self.shape.shift = self.bits.wrapping_sub(self.shape.offset.into()) as i32;
        }
        self
    }

    /// The same number as a step of a loop, or as a clamped index, and no longer uniform.
    pub fn made_varying(mut self, origin: Provenance) -> Self {
        if !self.origin.varies() && origin.varies() {
            self.shape.shift = 0;
        }
        self.with_origin(origin)
    }

    pub fn as_whole(&self, scalar: Scalar) -> i128 {
        scalar.wrapped(self.bits.into())
    }

    pub fn as_real(&self, scalar: Scalar) -> f64 {
        match scalar {
            Scalar::Float(_) => f64::from_bits(self.bits as u64),
            Scalar::Unsigned(8) => self.bits as u64 as f64,
            _ => self.bits as f64,
        }
    }

    pub fn is_true(&self, scalar: Scalar) -> bool {
        self.region != 0 || self.as_real(scalar) != 0.0
    }

    pub fn converted(mut self, from: Scalar, to: Scalar) -> Self {
        if to == Scalar::Bool {
            return Self { bits: self.is_true(from).into(), region: 0, ..self }.without_shape();
        } else if to.is_float() {
            // Going through an `f64` would round a long integer twice.
            let is_long = !from.is_float() && from.bytes() == 8 && to.bytes() == 4;
            let real =
                if is_long { (self.as_whole(from) as f32).into() } else { self.as_real(from) };
            return self.without_shape().rounded(real, self.error.into(), to);
        } else if from.is_float() {
            let real = self.as_real(from).trunc();
            if real.is_nan() || !to.range().contains(&(real as i128)) {
                self = self.undefined();
            } else if self.is_near_whole(from) {
                self.origin |= Provenance::INEXACT;
            }
            self.bits = real as i128 as i64;
            self = Self { error: 0.0, ..self.without_shape() };
        }
        self.wrapped(to)
    }

    fn without_shape(self) -> Self {
        Self { shape: Shape::default(), ..self }
    }

    /// The bits that memory holds for it.
    pub fn to_raw(self, scalar: Scalar) -> u64 {
        match scalar {
            Scalar::Float(2) => half::f16::from_f64(self.as_real(scalar)).to_bits().into(),
            // A float may hold an integer's bits, and those of a NaN must survive.
            Scalar::Float(4) if self.as_real(scalar).is_nan() => {
                let bits = self.bits as u64;
                (bits >> 32 & SIGN_BIT) | FLOAT_EXPONENT | (bits >> FRACTION_SHIFT & FLOAT_FRACTION)
            }
            Scalar::Float(4) => (self.as_real(scalar) as f32).to_bits().into(),
            _ => self.bits as u64,
        }
    }

    /// The same value with the number that these bits of memory stand for.
    pub fn with_raw(self, raw: u64, scalar: Scalar) -> Self {
        let bits = match scalar {
            Scalar::Float(2) => half::f16::from_bits(raw as u16).to_f64().to_bits(),
            Scalar::Float(4) if f32::from_bits(raw as u32).is_nan() => {
                (raw & SIGN_BIT) << 32
                    | f64::INFINITY.to_bits()
                    | (raw & FLOAT_FRACTION) << FRACTION_SHIFT
            }
            Scalar::Float(4) => f64::from(f32::from_bits(raw as u32)).to_bits(),
            _ => raw,
        };
        Self { bits: bits as i64, ..self }.wrapped(scalar)
    }

    /// An integer as its type holds it.
    pub fn wrapped(self, scalar: Scalar) -> Self {
        Self { bits: self.as_whole(scalar) as i64, ..self }
    }

    /// The bits of a number of one type, read as another of the same size.
    pub fn reinterpreted(self, from: Scalar, to: Scalar) -> Self {
        if from == to || self.region != 0 { self } else { self.with_raw(self.to_raw(from), to) }
    }

    /// The value as `decider` picked it from several.
    pub fn chosen_by(self, decider: &Self) -> Self {
        let is_unset = decider.origin.contains(Provenance::UNSET);
        if is_unset { self } else { self.under(decider.doubt()) }.compared_with(decider)
    }

    /// The value as it was picked by comparing it with `other`, so that both were used. A limit
    /// that an index was clamped to is an index.
    pub fn compared_with(mut self, other: &Self) -> Self {
        if self.is_uniform_argument() && other.origin.varies() {
            self = self.made_varying(Provenance::COUNTER);
        }
        let inherited =
            Provenance::DATA | Provenance::UNSET | Provenance::MAYBE_SET | Provenance::UNDEFINED;
        self.unset_read = self.unset_read.max(other.unset_read);
        self.with_origin(other.origin & (inherited | Provenance::DOUBTS))
    }
}
