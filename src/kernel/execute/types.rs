//! What a kernel's parameters are. Drivers leave typedefs unresolved, so the compiler is asked.

use std::collections::BTreeSet;
use std::fmt::Write;

use serde::{Deserialize, Serialize};

use crate::kernel::data::element::{Element, SCALARS};
use crate::kernel::execute::build::{Compiled, OpenDevice};
use starpu_machine::api::opencl::{AddressSpace, ImageShape, Parameter, WorkSize};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Kind {
    /// A value of this type, or a pointer to such values.
    Data(Element),
    /// With the size to assume.
    Image(ImageShape),
    Sampler,
    /// A pipe, a queue, or an image of depths or samples.
    Unsupported,
}

const IMAGES: [(&str, ImageShape); 6] = [
    ("image1d_t", ImageShape::Line(4096)),
    ("image1d_buffer_t", ImageShape::LineOverBuffer(4096)),
    ("image1d_array_t", ImageShape::Lines(256, 256)),
    ("image2d_t", ImageShape::Plane(256, 256)),
    ("image2d_array_t", ImageShape::Planes(32, 32, 32)),
    ("image3d_t", ImageShape::Volume(32, 32, 32)),
];
/// What a pointer to `void` or to an incomplete type is taken to point to.
const UNSIZED: Kind = Kind::Data(Element::opaque(16));

/// A type that only the compiler knows.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Question {
    Value(String),
    Pointee(String),
    /// With its access qualifier.
    Object(String, &'static str),
}

fn by_name(parameter: &Parameter) -> Result<Kind, Question> {
    let name = parameter.type_name.trim_end_matches(['*', ' ']);
    let (last_word, is_starred) = (name.rsplit(' ').next(), name != parameter.type_name);
    if let Some(&(_, shape)) = IMAGES.iter().find(|(image, _)| last_word == Some(image)) {
        return Ok(Kind::Image(shape));
    } else if parameter.has_access_qualifier && !is_starred {
        let access = if parameter.read_only { "read_only" } else { "write_only" };
        return Err(Question::Object(name.into(), access));
    }
    match (Element::parse(name), name) {
        (Some(element), _) => Ok(Kind::Data(element)),
        (_, "void") => Ok(UNSIZED),
        (_, "sampler_t") => Ok(Kind::Sampler),
        (_, "queue_t") => Ok(Kind::Unsupported),
        _ if parameter.space == AddressSpace::Private => Err(Question::Value(name.into())),
        _ if is_starred => Err(Question::Pointee(name.into())),
        _ => Err(Question::Pointee(format!("__typeof__(*({name})0)"))),
    }
}

/// Without a `compiler` to ask, a type of the program's own is taken for bytes.
pub fn kinds<'a>(
    parameters: impl Iterator<Item = &'a Parameter>,
    compiler: Option<&Compiled>,
) -> Vec<Kind> {
    let named: Vec<_> = parameters.map(by_name).collect();
    let open: BTreeSet<_> = named.iter().filter_map(|kind| kind.as_ref().err()).collect();
    let open: Vec<_> = open.into_iter().collect();
    let answers = match compiler {
        Some(compiled) if !open.is_empty() => answer(compiled, &open),
        _ => vec![Kind::Data(Element::opaque(1)); open.len()],
    };
    let lookup = |question| answers[open.partition_point(|other| *other < question)];
    named.iter().map(|kind| kind.as_ref().map_or_else(lookup, |kind| *kind)).collect()
}

/// One type that cannot be asked about must not spoil the answers for the others.
fn answer(compiled: &Compiled, questions: &[&Question]) -> Vec<Kind> {
    let ask = |with_builtin| ask(compiled, questions, with_builtin);
    match questions {
        [one] => ask(true).or_else(|| ask(false)).unwrap_or(vec![match one {
            Question::Pointee(_) => UNSIZED,
            _ => Kind::Unsupported,
        }]),
        _ => ask(true)
            .unwrap_or_else(|| questions.chunks(1).flat_map(|one| answer(compiled, one)).collect()),
    }
}

/// Appends a kernel that gives each type's size and, `with_builtin`, which of OpenCL's types it is.
fn ask(compiled: &Compiled, questions: &[&Question], with_builtin: bool) -> Option<Vec<Kind>> {
    let OpenDevice { info, context, queue, .. } = &*compiled.device;
    let has = |extension: &str| info.extensions.iter().any(|own| own == extension);
    let candidates = |question: &Question| -> Vec<(String, Kind)> {
        match question {
            _ if !with_builtin => Vec::new(),
            Question::Object(_, access) => IMAGES
                .iter()
                .map(|&(name, shape)| (format!("{access} {name}"), Kind::Image(shape)))
                .filter(|(name, _)| name != "write_only image3d_t" || has("cl_khr_3d_image_writes"))
                .collect(),
            _ => SCALARS
                .iter()
                .filter(|(name, _)| *name != "half" || has("cl_khr_fp16"))
                .filter(|(name, _)| *name != "double" || has("cl_khr_fp64"))
                .flat_map(|&(_, scalar)| {
                    [1, 2, 3, 4, 8, 16].map(|lanes| Element::of(scalar, lanes))
                })
                .map(|element| (element.to_string(), Kind::Data(element)))
                .chain(info.images.then(|| ("sampler_t".into(), Kind::Sampler)))
                .collect(),
        }
    };
    let mut code: String = ["cl_khr_fp16", "cl_khr_fp64", "cl_khr_3d_image_writes"]
        .iter()
        .filter(|name| has(name))
        .map(|name| format!("#pragma OPENCL EXTENSION {name} : enable\n"))
        .collect();
    code += "kernel void starpu_types(global uint2 *starpu_out) {\n";
    for (index, question) in questions.iter().enumerate() {
        let (name, size) = match question {
            Question::Value(name) | Question::Pointee(name) => (name, format!("sizeof({name})")),
            Question::Object(name, _) => (name, "0".into()),
        };
        let matches = candidates(question).into_iter().zip(1..).map(|((other, _), number)| {
            format!("__builtin_types_compatible_p({name}, {other}) ? {number} : ")
        });
        let matches: String = matches.collect();
        _ = writeln!(code, "starpu_out[{index}] = (uint2)((uint){size}, (uint)({matches}0));");
    }
    let mut kernel =
        compiled.build_followed_by(&(code + "}\n")).ok()?.kernel("starpu_types").ok()?;
    let mut answers = vec![[0u32; 2]; questions.len()];
    let buffer = context.buffer(size_of_val(&answers[..])).ok()?;
    // SAFETY: the kernel writes two words for each type, which the buffer has room for.
    unsafe {
        kernel.set_buffer(0, &buffer).and_then(|()| queue.launch(&kernel, &WorkSize::new([1])))
    }
    .ok()?;
    queue.read(&buffer, bytemuck::cast_slice_mut(&mut answers)).ok()?;
    let kind = |(question, [bytes, number]): (&&Question, [u32; 2])| match (
        candidates(question).get((number as usize).wrapping_sub(1)),
        question,
    ) {
        (Some(&(_, kind)), _) => kind,
        (None, Question::Object(..)) => Kind::Unsupported,
        (None, _) => Kind::Data(Element::opaque(bytes as usize)),
    };
    Some(questions.iter().zip(answers).map(kind).collect())
}
