//! Learns the fields of a kernel's structs: their names from the model, and their places from the
//! device's own compiler.

use crate::kernel::data::{Element, Layout, Slot};
use crate::kernel::execute::{Executor, KernelInfo, ParameterType};
use crate::kernel::source::{Leaf, Program};

/// Gives each struct among a kernel's parameters its layout, where that can be found.
pub fn add(kernel: &mut KernelInfo, program: &Program, executor: &mut Executor) {
    for (index, parameter) in kernel.signature.parameters.iter().enumerate() {
        if let ParameterType::Data(element) = &mut kernel.types[index]
            && element.is_struct
            && element.layout.is_none()
            && let Some(leaves) = program.fields_of(&kernel.signature.name, index)
            && let Some(places) = executor
                .places_of_fields(parameter, leaves.iter().map(|leaf| leaf.path.clone()).collect())
            && let Some(layout) = layout(&leaves, &places, element.bytes())
        {
            // There is one for each struct of each build, and this keeps an element a plain value.
            element.layout = Some(Box::leak(Box::new(layout)));
        }
    }
}

/// Each place is an offset and a size. The compiler's macros can give it other types than the model
/// read, so there is no layout unless all the sizes agree.
fn layout(leaves: &[Leaf], places: &[[u32; 2]], struct_bytes: usize) -> Option<Layout> {
    let mut slots = Vec::new();
    for (leaf, place) in leaves.iter().zip(places) {
        let [start, bytes] = place.map(|number| number as usize);
        let element = Element::of(leaf.scalar.stored(), leaf.lanes);
        let count: usize = leaf.lengths.iter().product();
        if bytes != count * element.bytes() || start + bytes > struct_bytes {
            return None;
        }
        for (index, lane) in
            (0..count).flat_map(|index| (0..leaf.lanes).map(move |lane| (index, lane)))
        {
            let (mut name, mut stride) = (leaf.path.clone(), count);
            for length in &leaf.lengths {
                stride /= length;
                name += &format!("[{}]", index / stride % length);
            }
            if leaf.lanes > 1 {
                name += &format!(".s{lane:x}");
            }
            let offset = start + index * element.bytes() + lane * element.scalar.bytes();
            slots.push(Slot { name, offset, scalar: element.scalar });
        }
    }
    (!slots.is_empty()).then_some(Layout { slots })
}
