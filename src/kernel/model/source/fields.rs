//! Names the fields of a struct, so that a compiler can be asked where it puts them.

use super::types::{Primitive, Type};
use super::{Program, as_written};

/// A struct with more numbers than this is only bytes.
const MAX_NUMBERS: usize = 4096;

/// A number or a vector within a struct, or an array of them.
pub struct Leaf {
    /// As C would reach it, such as `inner[1].weights`.
    pub path: String,
    pub primitive: Primitive,
    pub lanes: usize,
    /// The length in each dimension, if it is an array.
    pub lengths: Vec<usize>,
}

impl Program {
    /// The fields of a parameter that is a struct or points to structs. Pointers are left out.
    pub fn fields_of(&self, kernel: &str, parameter: usize) -> Option<Vec<Leaf>> {
        let parameters = self.parameters(self.function(kernel)?)?;
        let element = match &parameters.get(parameter)?.parameter_type {
            Type::Pointer(target) => target,
            other => other,
        };
        let mut leaves = Vec::new();
        let is_struct = matches!(element, Type::Struct(_)) && element.slot_count() <= MAX_NUMBERS;
        is_struct.then(|| collect(element, String::new(), Vec::new(), &mut leaves))?;
        Some(leaves)
    }
}

fn collect(value: &Type, path: String, lengths: Vec<usize>, leaves: &mut Vec<Leaf>) {
    match value {
        &Type::Number(primitive, lanes) => leaves.push(Leaf { path, primitive, lanes, lengths }),
        Type::Array(element, count) if holds_structs(element) => (0..*count)
            .for_each(|index| collect(element, format!("{path}[{index}]"), Vec::new(), leaves)),
        Type::Array(element, count) => {
            collect(element, path, [lengths, vec![*count]].concat(), leaves)
        }
        Type::Struct(inner) => {
            let dot = if path.is_empty() { "" } else { "." };
            for field in &inner.fields {
                collect(
                    &field.field_type,
                    format!("{path}{dot}{}", as_written(&field.name)),
                    Vec::new(),
                    leaves,
                );
            }
        }
        _ => {}
    }
}

fn holds_structs(value: &Type) -> bool {
    match value {
        Type::Array(element, _) => holds_structs(element),
        other => matches!(other, Type::Struct(_)) && other.slot_count() > 0,
    }
}
