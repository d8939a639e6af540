//! Names the fields of a struct, so that a compiler can be asked where it puts them.

use super::syntax::as_written;
use super::{Program, Scalar, Type};

/// A struct with more numbers than this is only bytes.
const MAX_NUMBERS: usize = 4096;

/// A number or a vector within a struct, or an array of them.
pub struct Leaf {
    /// As C would reach it, such as `inner[1].weights`.
    pub path: String,
    pub scalar: Scalar,
    pub lanes: usize,
    /// The length in each dimension, if it is an array.
    pub lengths: Vec<usize>,
}

impl Program {
    /// The fields of a parameter that is a struct or points to structs. Pointers are left out.
    pub fn fields_of(&self, kernel: &str, parameter: usize) -> Option<Vec<Leaf>> {
        let element = self.function(kernel)?.parameters.as_ref()?.get(parameter)?.element();
        let mut leaves = Vec::new();
        let is_struct = matches!(element, Type::Struct(_)) && element.slot_count() <= MAX_NUMBERS;
        is_struct.then(|| collect(element, String::new(), &mut leaves))?;
        Some(leaves)
    }
}

fn collect(value: &Type, path: String, leaves: &mut Vec<Leaf>) {
    match (value, value.innermost()) {
        _ if value.slot_count() == 0 => {}
        (_, (&Type::Number(scalar, lanes), lengths)) => {
            leaves.push(Leaf { path, scalar, lanes, lengths })
        }
        (Type::Array(element, count), _) => {
            (0..*count).for_each(|index| collect(element, format!("{path}[{index}]"), leaves))
        }
        (Type::Struct(inner), _) => {
            let dot = if path.is_empty() { "" } else { "." };
            for field in &inner.fields {
                let path = format!("{path}{dot}{}", as_written(&field.name));
                collect(&field.field_type, path, leaves);
            }
        }
        _ => {}
    }
}
