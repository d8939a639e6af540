//! What the code does with each of the kernel's inputs, which tells what they are for.

use lang_c::ast::BinaryOperator::{self, *};

use crate::kernel::interpret::{Inputs, Provenance, Value};

/// The inputs that took part in each kind of operation with a value that varies.
#[derive(Clone, Copy, Default)]
pub struct Uses {
    /// As the limit of an index or a loop.
    pub limit: Inputs,
    pub factor: Inputs,
    pub addend: Inputs,
    pub divisor: Inputs,
    /// Subtracted, as a border is.
    pub subtrahend: Inputs,
    /// In a mask, as a power of two is.
    pub bitwise: Inputs,
    /// Masked by a constant, as a set of flags is.
    pub flags: Inputs,
    /// As the distance of a shift.
    pub exponent: Inputs,
    /// Within a global index.
    pub index: Inputs,
    /// As an index on its own, or times another input.
    pub subscript: Inputs,
    /// As the limit of something that differs between a group's work-items.
    pub item_limit: Inputs,
    /// In a test of whether a work-item is at an edge, as in `x == width - 1`.
    pub edge: Inputs,
    /// With a minus sign of its own, as a radius is.
    pub negated: Inputs,
    /// In a test of which value is the greater, a minimum or a maximum, other than with 0.
    pub compared: Inputs,
    /// As the limit of a work-item's place within its group, and of nothing more.
    pub local_limit: Inputs,
    /// As an index, all on its own, into an array of fixed length.
    pub array_index: Inputs,
    /// In the condition of a loop.
    pub looped: Inputs,
    /// Within an index that holds a buffer's integer as it was stored.
    pub stored_index: Inputs,
}

impl Uses {
    /// Notes an operator on two integers.
    pub(super) fn note_operation(
        &mut self,
        operator: &BinaryOperator,
        left: &Value,
        right: &Value,
    ) {
        for (value, other) in [(left, right), (right, left)] {
            let uniform =
                if value.is_uniform_argument() && other.origin.varies() { value.inputs } else { 0 };
            if *operator == BitwiseAnd && value.is_uniform_argument() && other.is_constant() {
                self.flags |= value.inputs;
            }
            match operator {
                Multiply => self.factor |= uniform,
                Plus => self.addend |= uniform,
                Equals | NotEquals if other.origin.intersects(Provenance::LOCAL_IDS) => {
                    self.edge |= uniform
                }
                BitwiseAnd | BitwiseOr | BitwiseXor if !other.origin.contains(Provenance::DATA) => {
                    self.bitwise |= uniform
                }
                _ => {}
            }
        }
        let uniform = if right.is_uniform_argument() { right.inputs } else { 0 };
        match operator {
            Minus if left.is_constant() && left.bits == 0 => self.negated |= uniform,
            Minus => self.subtrahend |= uniform,
            Divide | Modulo if left.origin.varies() => self.divisor |= uniform,
            ShiftLeft | ShiftRight => self.exponent |= uniform,
            _ => {}
        }
    }

    pub(super) fn note_comparison(&mut self, operands: &[&Value]) {
        let is_zero = |value: &&Value| value.bits == 0 && value.inputs == 0;
        if operands.len() > 2 || !operands.iter().any(is_zero) {
            operands.iter().for_each(|operand| self.compared |= operand.inputs);
        }
    }

    pub(super) fn note_index(&mut self, index: &Value) {
        self.index |= index.inputs;
        if index.origin.contains(Provenance::STORED_INDEX) {
            self.stored_index |= index.inputs;
        }
    }
}
