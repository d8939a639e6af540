//! Finds the types of a kernel's parameters. Drivers report typedefs and structs by name only, so
//! a small kernel is appended to the program to ask the compiler about them.

use std::collections::{BTreeMap, BTreeSet};

use starpu_machine::api::DeviceInfo;
use starpu_machine::api::opencl::{AddressSpace, ImageShape, Parameter, Signature, WorkSize};

use super::program::{Compiled, OpenDevice};
use crate::kernel::data::Element;
use crate::kernel::execute::kernel_info::{KernelInfo, ParameterType};
use crate::kernel::source::{SCALARS, VECTOR_LANES};

/// Each type of image, with the size that it has if a case gives none.
const IMAGES: [(&str, ImageShape); 6] = [
    ("image1d_t", ImageShape::Line(4096)),
    ("image1d_buffer_t", ImageShape::LineOverBuffer(4096)),
    ("image1d_array_t", ImageShape::Lines(256, 256)),
    ("image2d_t", ImageShape::Plane(256, 256)),
    ("image2d_array_t", ImageShape::Planes(32, 32, 32)),
    ("image3d_t", ImageShape::Volume(32, 32, 32)),
];
/// What a pointer to `void` or to an incomplete type is taken to point to.
const UNSIZED: ParameterType = ParameterType::Data(Element::opaque(16));
/// What a type is taken for if the compiler is not asked.
const UNRESOLVED: ParameterType = ParameterType::Data(Element::opaque(1));

const HALF_EXTENSION: &str = "cl_khr_fp16";
const DOUBLE_EXTENSION: &str = "cl_khr_fp64";
const VOLUME_WRITE_EXTENSION: &str = "cl_khr_3d_image_writes";
const QUERY_KERNEL: &str = "starpu_types";

/// The name of a type that only the compiler knows.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum UnknownType {
    Value(String),
    Pointee(String),
    /// An image or a pipe, which has an access qualifier.
    Object {
        name: String,
        access: &'static str,
    },
}

/// How much the compiler is asked.
#[derive(Clone, Copy, PartialEq)]
enum Query {
    SizeAndType,
    /// This is for a compiler without `__builtin_types_compatible_p`.
    SizeOnly,
}

/// A built-in type that an unknown one may turn out to be.
struct Candidate {
    name: String,
    resolved: ParameterType,
}

/// Without a `compiler` to ask, the program's own types are taken for bytes.
pub fn describe(signatures: Vec<Signature>, compiler: Option<&Compiled>) -> Vec<KernelInfo> {
    let parameters = signatures.iter().flat_map(|signature| &signature.parameters);
    let unknown: BTreeSet<_> =
        parameters.filter_map(|parameter| by_name(parameter).err()).collect();
    let unknown = Vec::from_iter(unknown);
    let answers = match compiler {
        Some(compiled) if !unknown.is_empty() => resolve_all(compiled, &unknown),
        _ => vec![UNRESOLVED; unknown.len()],
    };
    let answers: BTreeMap<_, _> = unknown.into_iter().zip(answers).collect();
    let type_of =
        |parameter: &Parameter| by_name(parameter).unwrap_or_else(|unknown| answers[&unknown]);
    let described = |signature: Signature| KernelInfo {
        types: signature.parameters.iter().map(type_of).collect(),
        signature,
    };
    signatures.into_iter().map(described).collect()
}

/// Recognises OpenCL's built-in types by their names.
fn by_name(parameter: &Parameter) -> Result<ParameterType, UnknownType> {
    let name = parameter.type_name.trim_end_matches(['*', ' ']);
    let has_star = name != parameter.type_name;
    let last_word = name.rsplit(' ').next();
    if let Some(&(_, shape)) = IMAGES.iter().find(|(image, _)| last_word == Some(image)) {
        return Ok(ParameterType::Image(shape));
    }
    if parameter.has_access_qualifier && !has_star {
        let access = if parameter.read_only { "read_only" } else { "write_only" };
        return Err(UnknownType::Object { name: name.into(), access });
    }
    if let Some(element) = Element::parse(name) {
        return Ok(ParameterType::Data(element));
    }
    match name {
        "void" => Ok(UNSIZED),
        "sampler_t" => Ok(ParameterType::Sampler),
        "queue_t" => Ok(ParameterType::Unsupported),
        _ => Err(if parameter.space == AddressSpace::Private {
            UnknownType::Value(name.into())
        } else if has_star {
            UnknownType::Pointee(name.into())
        } else {
            // The typedef is of the pointer itself.
            UnknownType::Pointee(format!("__typeof__(*({name})0)"))
        }),
    }
}

/// One type that cannot be asked about must not spoil the answers for the others, so each is asked
/// about alone if asking about all of them fails.
fn resolve_all(compiled: &Compiled, types: &[UnknownType]) -> Vec<ParameterType> {
    if types.len() > 1
        && let Some(answers) = ask(compiled, types, Query::SizeAndType)
    {
        return answers;
    }
    types.iter().map(|unknown| resolve_one(compiled, unknown)).collect()
}

fn resolve_one(compiled: &Compiled, unknown: &UnknownType) -> ParameterType {
    let ask = |query| ask(compiled, std::slice::from_ref(unknown), query)?.pop();
    ask(Query::SizeAndType).or_else(|| ask(Query::SizeOnly)).unwrap_or(match unknown {
        UnknownType::Pointee(_) => UNSIZED,
        _ => ParameterType::Unsupported,
    })
}

pub fn place_fields(
    compiled: &Compiled,
    parameter: &Parameter,
    paths: &[String],
) -> Option<Vec<[u32; 2]>> {
    let (UnknownType::Value(name) | UnknownType::Pointee(name)) = by_name(parameter).err()? else {
        return None;
    };
    let place = |path| {
        [
            format!("__builtin_offsetof({name}, {path})"),
            format!("sizeof(((private {name} *)0)->{path})"),
        ]
    };
    evaluate(compiled, &paths.iter().map(place).collect::<Vec<_>>())
}

/// The value of each macro that the compiler defines.
pub fn macro_values(compiled: &Compiled, names: &[String]) -> Option<Vec<Option<u32>>> {
    let questions = |name: &String| {
        ["1".into(), format!("{name} + 0")]
            .map(|value| format!("\n#ifdef {name}\n{value}\n#else\n0\n#endif\n"))
    };
    let answers = evaluate(compiled, &names.iter().map(questions).collect::<Vec<_>>())?;
    Some(
        answers.into_iter().map(|[is_defined, value]| (is_defined == 1).then_some(value)).collect(),
    )
}

/// Has the compiler work out pairs of constant expressions, with a kernel that stores them.
fn evaluate(compiled: &Compiled, pairs: &[[String; 2]]) -> Option<Vec<[u32; 2]>> {
    let OpenDevice { info, context, queue, .. } = &*compiled.device;
    let mut code = String::new();
    for extension in [HALF_EXTENSION, DOUBLE_EXTENSION, VOLUME_WRITE_EXTENSION] {
        if has_extension(info, extension) {
            code += &format!("#pragma OPENCL EXTENSION {extension} : enable\n");
        }
    }
    code += &format!("kernel void {QUERY_KERNEL}(global uint2 *starpu_out) {{\n");
    for (index, [first, second]) in pairs.iter().enumerate() {
        code += &format!("starpu_out[{index}] = (uint2)((uint)({first}), (uint)({second}));\n");
    }
    let program = compiled.build_followed_by(&(code + "}\n"))?;
    let mut kernel = program.kernel(QUERY_KERNEL).ok()?;
    let mut answers = vec![[0u32; 2]; pairs.len()];
    let buffer = context.buffer(size_of_val(&answers[..])).ok()?;
    // SAFETY: the kernel's one argument is a buffer, in which it writes two words for each pair.
    // The buffer has room for exactly those.
    unsafe {
        kernel.set_buffer(0, &buffer).ok()?;
        queue.launch(&kernel, &WorkSize::new([1])).ok()?;
    }
    queue.read(&buffer, bytemuck::cast_slice_mut(&mut answers)).ok()?;
    Some(answers)
}

fn ask(compiled: &Compiled, types: &[UnknownType], query: Query) -> Option<Vec<ParameterType>> {
    let info = &compiled.device.info;
    let questions: Vec<_> = types.iter().map(|unknown| questions(info, unknown, query)).collect();
    let answers = evaluate(compiled, &questions)?;
    let interpret = |(unknown, [bytes, number]): (&UnknownType, [u32; 2])| {
        let candidates = candidates(info, unknown, query);
        let matched = (number as usize).checked_sub(1).and_then(|index| candidates.get(index));
        match (matched, unknown) {
            (Some(candidate), _) => candidate.resolved,
            (None, UnknownType::Object { .. }) => ParameterType::Unsupported,
            (None, _) => ParameterType::Data(Element::opaque(bytes as usize)),
        }
    };
    Some(types.iter().zip(answers).map(interpret).collect())
}

/// Two expressions: a type's size, and the number of the candidate that it is. Candidates are
/// numbered from 1, and 0 means that it is none of them.
fn questions(device: &DeviceInfo, unknown: &UnknownType, query: Query) -> [String; 2] {
    let (name, size) = match unknown {
        UnknownType::Value(name) | UnknownType::Pointee(name) => (name, format!("sizeof({name})")),
        UnknownType::Object { name, .. } => (name, "0".into()),
    };
    let mut tests = String::new();
    for (candidate, number) in candidates(device, unknown, query).iter().zip(1..) {
        let other = &candidate.name;
        tests += &format!("__builtin_types_compatible_p({name}, {other}) ? {number} : ");
    }
    [size, tests + "0"]
}

/// Lists only types that the device has, since naming any other would not compile.
fn candidates(device: &DeviceInfo, unknown: &UnknownType, query: Query) -> Vec<Candidate> {
    match (query, unknown) {
        (Query::SizeOnly, _) => Vec::new(),
        (Query::SizeAndType, UnknownType::Object { access, .. }) => {
            image_candidates(device, access)
        }
        (Query::SizeAndType, _) => value_candidates(device),
    }
}

fn image_candidates(device: &DeviceInfo, access: &str) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for (image, shape) in IMAGES {
        let name = format!("{access} {image}");
        if name != "write_only image3d_t" || has_extension(device, VOLUME_WRITE_EXTENSION) {
            candidates.push(Candidate { name, resolved: ParameterType::Image(shape) });
        }
    }
    candidates
}

fn value_candidates(device: &DeviceInfo) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for (name, scalar) in SCALARS {
        let is_available = match name {
            "half" => has_extension(device, HALF_EXTENSION),
            "double" => has_extension(device, DOUBLE_EXTENSION),
            _ => true,
        };
        if !is_available {
            continue;
        }
        for lanes in [1].into_iter().chain(VECTOR_LANES) {
            let element = Element::of(scalar, lanes);
            candidates.push(Candidate {
                name: element.to_string(),
                resolved: ParameterType::Data(element),
            });
        }
    }
    if device.images {
        candidates.push(Candidate { name: "sampler_t".into(), resolved: ParameterType::Sampler });
    }
    candidates
}

fn has_extension(device: &DeviceInfo, name: &str) -> bool {
    device.extensions.iter().any(|extension| extension == name)
}
