//! What a build tells about a kernel.

use serde::{Deserialize, Serialize};
use starpu_machine::api::opencl::{ImageShape, Signature};

use crate::kernel::data::Element;

#[derive(Serialize, Deserialize)]
pub struct KernelInfo {
    pub signature: Signature,
    /// The type of each parameter, with typedefs resolved.
    pub types: Vec<ParameterType>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum ParameterType {
    /// A value of this type, or a pointer to such values.
    Data(Element),
    /// The shape has the size to use if the case gives none.
    Image(ImageShape),
    Sampler,
    /// A pipe, a queue, or an image of depths or samples.
    Unsupported,
}

impl KernelInfo {
    pub fn has_structs(&self) -> bool {
        self.types
            .iter()
            .any(|declared| matches!(declared, ParameterType::Data(element) if element.is_struct))
    }
}
