//! Has the model alone read code that a device cannot build, for want of `half`, sub-groups or
//! OpenCL 2.

use starpu_machine::api::opencl::{AddressSpace, ImageShape, Parameter, Signature};
use starpu_machine::inventory::View;

use super::models;
use crate::kernel::data::Element;
use crate::kernel::execute::{KernelInfo, ParameterType};
use crate::kernel::source::{self, Function, Program, Type};
use crate::kernel::spec::Suite;

/// The code is read as by a compiler that has these too.
const DEFINITIONS: [&str; 12] = [
    "cl_khr_fp16",
    "cl_khr_fp64",
    "cl_khr_subgroups",
    "cl_khr_subgroup_shuffle",
    "cl_intel_subgroups",
    "cl_intel_required_subgroup_size",
    "__OPENCL_VERSION__=200",
    "__OPENCL_C_VERSION__=200",
    "CL_VERSION_1_0=100",
    "CL_VERSION_1_1=110",
    "CL_VERSION_1_2=120",
    "CL_VERSION_2_0=200",
];
/// Most GPUs take groups of this size.
const MAX_GROUP: usize = 1024;
/// The side of an image whose size is not stated, in one and two dimensions, and in three.
const IMAGE_SIDES: [usize; 2] = [256, 32];
/// The size of the elements behind a pointer to `void`.
const UNSIZED_BYTES: usize = 16;

/// The program, with its kernels as a driver would describe them. `None` if the model cannot read
/// it.
pub fn read(suite: &Suite, device: &View) -> Option<(Program, Vec<KernelInfo>)> {
    let definitions = device.info.extensions.iter().cloned().chain(DEFINITIONS.map(String::from));
    let program = models::read(suite, device, &Vec::from_iter(definitions)).ok()?;
    let kernels = program.kernels().into_iter().map(|(name, kernel)| describe(name, kernel));
    let kernels = kernels.collect::<Option<Vec<_>>>().filter(|kernels| !kernels.is_empty())?;
    Some((program, kernels))
}

fn describe(name: &str, kernel: &Function) -> Option<KernelInfo> {
    let (parameters, types) = kernel.parameters.as_ref()?.iter().map(describe_parameter).unzip();
    let required_group = kernel.required_group;
    let signature = Signature {
        name: name.into(),
        parameters,
        required_group,
        max_group: MAX_GROUP,
        local_bytes: 0,
    };
    Some(KernelInfo { signature, types })
}

fn describe_parameter(parameter: &source::Parameter) -> (Parameter, ParameterType) {
    let [side, short] = IMAGE_SIDES;
    let (declared, type_name) = match *parameter.element() {
        Type::Number(scalar, lanes) => {
            (ParameterType::Data(Element::of(scalar.stored(), lanes)), scalar.to_string())
        }
        Type::Image { axes: 1, .. } => {
            (ParameterType::Image(ImageShape::Line(side)), "an image".into())
        }
        Type::Image { axes: 2, .. } => {
            (ParameterType::Image(ImageShape::Plane(side, side)), "an image".into())
        }
        Type::Image { .. } => {
            (ParameterType::Image(ImageShape::Volume(short, short, short)), "an image".into())
        }
        Type::Opaque => (ParameterType::Sampler, "sampler_t".into()),
        _ => (
            ParameterType::Data(Element::opaque(
                parameter.element_bytes().unwrap_or(UNSIZED_BYTES),
            )),
            "a struct".into(),
        ),
    };
    let space = match parameter.parameter_type {
        Type::Pointer(_) if parameter.is_local => AddressSpace::Local,
        Type::Pointer(_) | Type::Image { .. } => AddressSpace::Global,
        _ => AddressSpace::Private,
    };
    let name = parameter.name.clone();
    (Parameter { name, type_name, space, read_only: false, has_access_qualifier: false }, declared)
}
