//! The parsers of kernel tests, each with what must hold of its result. See [`crate::fuzz`].

use std::path::Path;

use crate::kernel::Case;
use crate::kernel::Fill;
use crate::kernel::data::datafile;
use crate::kernel::data::element::{Element, SCALARS};
use crate::kernel::execute::build::Described;
use crate::kernel::execute::diagnostics;
use crate::kernel::execute::types::Kind;
use crate::kernel::infer::clues;
use crate::kernel::infer::extent::product;
use crate::kernel::infer::plan::{Abilities, Plan};
use crate::kernel::spec::case::Suite;
use crate::kernel::spec::manifest;
use crate::kernel::spec::piglit;
use starpu_machine::api::opencl::{AddressSpace, ImageShape, Parameter, Signature};
use starpu_machine::files::decode;

/// Chosen by the input's length, so that the fuzzer can steer it.
fn any_element(input: &[u8]) -> Element {
    Element::of(SCALARS[input.len() % SCALARS.len()].1, [1, 1, 3, 4][input.len() % 4])
}

/// Completes a case as if for a kernel with every kind of parameter.
fn is_planned(case: &Case) -> bool {
    use AddressSpace::{Global, Local, Private};
    let counts = case.arguments.iter().flat_map(|spec| spec.extent.as_deref().map(product));
    let launches = case.global.iter().chain(&case.local).map(|sizes| product(sizes));
    let values = case.arguments.iter().filter(|spec| ["n", "2"].contains(&spec.name.as_str()));
    let values = values.filter_map(|spec| match &spec.fill {
        Some(Fill::List(list) | Fill::Repeat(list)) => Some(list[0].real() as usize),
        Some(Fill::Range(start, _)) => Some(start.real() as usize),
        Some(Fill::Random(Some(_))) => Some(1 << 20),
        _ => None,
    });
    // Sizes within the limits but large only take long to fill.
    if counts.chain(launches).chain(values).any(|size| (1 << 12..=1 << 30).contains(&size)) {
        return false;
    }
    let data = |name| Kind::Data(Element::parse(name).unwrap());
    let (parameters, kinds) = [
        ("a", data("int3"), Global),
        ("b", data("float"), Global),
        ("n", data("uint"), Private),
        ("offset", data("ulong"), Private),
        ("scratch", data("half"), Local),
        ("picture", Kind::Image(ImageShape::Plane(2, 2)), Global),
        ("sampler", Kind::Sampler, Private),
    ]
    .into_iter()
    .map(|(name, kind, space)| {
        let (name, type_name) = (name.into(), String::new());
        (Parameter { name, type_name, space, read_only: false, has_access_qualifier: false }, kind)
    })
    .unzip();
    let signature = Signature {
        name: "k".into(),
        parameters,
        required_group: None,
        max_group: 64,
        local_bytes: 0,
    };
    let code = clues::Code::new("void k() { barrier(get_local_id(0)); }");
    let abilities =
        Abilities { local_memory_bytes: 1024, constant_memory_bytes: 1024, uneven_groups: false };
    let Ok(plan) = Plan::new(&Described { signature, kinds }, case, &code.clues("k"), abilities)
    else {
        return false;
    };
    assert!(plan.arguments.iter().all(|own| own.count() * own.element.bytes() == own.data.len()));
    assert!(plan.size.global.iter().all(|&size| size > 0));
    _ = plan.assumptions();
    case.split.as_ref().is_none_or(|split| split.pieces(&plan).is_ok())
}

fn has_a_plan(suite: Result<Suite, String>) -> bool {
    suite.is_ok_and(|suite| suite.cases.iter().take(3).filter(|case| is_planned(case)).count() > 0)
}

pub fn piglit(input: &[u8]) -> bool {
    let name = if input.starts_with(b"[") { "a.program_test" } else { "a.cl" };
    piglit::parse(Path::new(name), &decode(input)).is_some_and(has_a_plan)
}

pub fn manifest(input: &[u8]) -> bool {
    // A data file could be any file of this machine.
    !input.contains(&b'@') && has_a_plan(manifest::parse(Path::new("a.toml"), &decode(input)))
}

pub fn text_data(input: &[u8]) -> bool {
    let element =
        Element::of(crate::kernel::data::element::Scalar::Float(4), [1, 3][input.len() % 2]);
    let read = datafile::parse_text(&decode(input), input.len().is_multiple_of(7), element);
    read.inspect(|(data, _)| assert!(data.len().is_multiple_of(element.bytes()))).is_ok()
}

fn to_npy(element: Element, data: &[u8]) -> Vec<u8> {
    let mut file = Vec::new();
    datafile::write_npy(&mut file, element, data).unwrap();
    file
}

/// What is read is written and read again unchanged, but for the bits of a NaN.
pub fn npy(input: &[u8]) -> bool {
    let element = any_element(input);
    let Ok(data) = datafile::parse_npy(input.to_vec(), element) else { return false };
    let again = datafile::parse_npy(to_npy(element, &data), element).unwrap();
    let shown =
        |data| element.values(data).map(|value| element.scalar.show(value)).collect::<Vec<_>>();
    assert_eq!(shown(&again), shown(&data));
    true
}

/// A line for each `--arg`. Values read back as `--init` writes them.
pub fn values(input: &[u8]) -> bool {
    let is_sound = |line: &str| {
        let mut case = Case::default();
        let (_, values) = case.assign(line).ok()?;
        let fill = Fill::parse(values?.trim_start_matches('@'), Path::new("")).ok()?;
        let data = |fill: &Fill| fill.data(any_element(input), Some(3), 0, &mut Vec::new()).ok();
        let again = Fill::parse(&fill.to_string(), Path::new("")).unwrap();
        assert_eq!(again.to_string(), fill.to_string());
        assert_eq!(data(&again).map(|data| data.len()), data(&fill).map(|data| data.len()));
        Some(())
    };
    decode(input).lines().map(is_sound).collect::<Option<()>>().is_some()
}

pub fn log(input: &[u8]) -> bool {
    let suite = Suite { code: "é\nint x;\n".into(), code_file: "a.cl".into(), ..Suite::default() };
    // The names of headers in a log are opened.
    let log = decode(input).replace('/', "_");
    _ = diagnostics::missing(&log);
    diagnostics::oclgrind(&suite, &log).is_some() & !diagnostics::errors(&suite, &log).is_empty()
}

pub fn code(input: &[u8]) -> bool {
    let text = decode(input);
    let clues = clues::Code::new(&text).clues("k");
    _ = (
        clues.meaning("n"),
        clues.meaning(&text),
        clues.pixel("image"),
        clues.bounded_axis("n", true),
    );
    assert!((1..=3).contains(&clues.dimensions()));
    clues.uses_groups()
}

#[test]
fn any_value_reads_back_from_text_and_from_npy() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..20_000 {
        let scalar = SCALARS[random.usize(..SCALARS.len())].1;
        let (element, bytes) =
            (Element::of(scalar, 1), &random.u64(..).to_le_bytes()[..scalar.bytes()]);
        if !scalar.decode(bytes).real().is_nan() {
            let read = crate::kernel::data::element::Number::parse(&scalar.show(bytes)).unwrap();
            assert_eq!(element.build(1, |_| read).unwrap(), bytes, "{scalar}");
            assert_eq!(datafile::parse_npy(to_npy(element, bytes), element).unwrap(), bytes);
        }
    }
}
