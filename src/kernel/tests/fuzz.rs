//! The parsers of kernel tests, each with what must hold of its result. See [`crate::fuzz`].

use std::ops::RangeInclusive;
use std::path::Path;

use starpu_machine::api::opencl::{AddressSpace, ImageShape, Parameter, Signature};
use starpu_machine::files::decode;

use crate::kernel::data::file::{npy, text};
use crate::kernel::data::{Element, Fill};
use crate::kernel::execute::{KernelInfo, ParameterType, diagnostics, oclgrind};
use crate::kernel::interpret::{Bytes, Extent};
use crate::kernel::plan::study::Study;
use crate::kernel::plan::{DeviceLimits, Models, Pieces, Planner, product};
use crate::kernel::source::{SCALARS, STACK_BYTES, Scalar, SourceFile, lexer};
use crate::kernel::spec::{Case, Suite, manifest, piglit};
use crate::kernel::trace::{Depth, Given, Inspector, Unfollowed};

/// Sizes like these are within the limits, so they test nothing new and only take long to fill.
const SLOW_SIZES: RangeInclusive<usize> = 1 << 12..=1 << 30;
const CASES_TO_PLAN: usize = 3;

/// The element is chosen by the input's length, so that the fuzzer can steer it.
fn any_element(input: &[u8]) -> Element {
    let (_, scalar) = SCALARS[input.len() % SCALARS.len()];
    Element::of(scalar, [1, 1, 3, 4][input.len() % 4])
}

/// Makes a kernel with every kind of parameter. Its size is `n`, at position 2.
fn sample_kernel() -> KernelInfo {
    use AddressSpace::{Global, Local, Private};
    let data = |name| ParameterType::Data(Element::parse(name).unwrap());
    let mut parameters = Vec::new();
    let mut types = Vec::new();
    for (name, declared, space) in [
        ("a", data("int3"), Global),
        ("b", data("float"), Global),
        ("n", data("uint"), Private),
        ("offset", data("ulong"), Private),
        ("scratch", data("half"), Local),
        ("picture", ParameterType::Image(ImageShape::Plane(2, 2)), Global),
        ("sampler", ParameterType::Sampler, Private),
    ] {
        parameters.push(Parameter {
            name: name.into(),
            type_name: String::new(),
            space,
            read_only: false,
            has_access_qualifier: false,
        });
        types.push(declared);
    }
    let signature = Signature {
        name: "k".into(),
        parameters,
        required_group: None,
        max_group: 64,
        local_bytes: 0,
    };
    KernelInfo { signature, types }
}

fn is_slow_to_plan(case: &Case) -> bool {
    let counts = case.arguments.iter().flat_map(|spec| spec.extent.as_deref().map(product));
    let launches = case.global.iter().chain(&case.local).map(|sizes| product(sizes));
    let size_specs = case.arguments.iter().filter(|spec| ["n", "2"].contains(&spec.name.as_str()));
    let size_values = size_specs.filter_map(|spec| match &spec.fill {
        Some(Fill::List(list) | Fill::Repeat(list)) => Some(list[0].as_f64() as usize),
        Some(Fill::Range { start, .. }) => Some(start.as_f64() as usize),
        Some(Fill::Random(Some(_))) => Some(*SLOW_SIZES.start()),
        _ => None,
    });
    counts.chain(launches).chain(size_values).any(|size| SLOW_SIZES.contains(&size))
}

fn can_be_planned(case: &Case) -> bool {
    if is_slow_to_plan(case) {
        return false;
    }
    let limits = DeviceLimits {
        local_memory_bytes: 1024,
        constant_memory_bytes: 1024,
        allows_uneven_groups: false,
    };
    let planner = Planner {
        kernel: &sample_kernel(),
        models: &Models::none(Unfollowed::Declaration),
        limits,
        earlier: &[],
    };
    let Ok(plan) = planner.plan(case) else { return false };
    for argument in &plan.arguments {
        assert_eq!(argument.count * argument.element.bytes(), argument.data.len());
    }
    assert!(plan.size.global.iter().all(|&size| size > 0));
    _ = plan.assumptions();
    case.split.as_ref().is_none_or(|split| Pieces::new(split, &plan).is_ok())
}

/// This counts, since `any` would stop at the first case that has a plan.
fn has_a_plan(suite: Suite) -> bool {
    suite.cases.iter().take(CASES_TO_PLAN).filter(|case| can_be_planned(case)).count() > 0
}

pub fn piglit(input: &[u8]) -> bool {
    let name = if input.starts_with(b"[") { "a.program_test" } else { "a.cl" };
    piglit::parse(Path::new(name), &decode(input)).ok().flatten().is_some_and(has_a_plan)
}

pub fn manifest(input: &[u8]) -> bool {
    // `@` names a data file, which could be any file on the machine.
    !input.contains(&b'@')
        && manifest::parse(Path::new("a.toml"), &decode(input)).is_ok_and(has_a_plan)
}

pub fn text_data(input: &[u8]) -> bool {
    let element = Element::of(Scalar::Float(4), [1, 3][input.len() % 2]);
    let is_tsv = input.len().is_multiple_of(7);
    let Ok(parsed) = text::parse(&decode(input), is_tsv, element) else { return false };
    assert!(parsed.data.len().is_multiple_of(element.bytes()));
    true
}

fn to_npy(element: Element, data: &[u8]) -> Vec<u8> {
    let mut file = Vec::new();
    npy::write(&mut file, element, data).unwrap();
    file
}

/// What is read is written and read again unchanged, but for the bits of a NaN.
pub fn npy(input: &[u8]) -> bool {
    let element = any_element(input);
    let Ok(data) = npy::parse(input.to_vec(), element, &mut Vec::new()) else { return false };
    let again = npy::parse(to_npy(element, &data), element, &mut Vec::new()).unwrap();
    let shown =
        |data| element.values(data).map(|value| element.scalar.show(value)).collect::<Vec<_>>();
    assert_eq!(shown(&again), shown(&data));
    true
}

/// Each line is one `--arg`. Its values must read back from the text that `--init` writes.
pub fn values(input: &[u8]) -> bool {
    let is_sound = |line: &str| {
        let mut case = Case::default();
        let (_, values) = case.assign(line).ok()?;
        let fill = Fill::parse(values?.trim_start_matches('@'), Path::new("")).ok()?;
        let data =
            |fill: &Fill| fill.generate(any_element(input), Some(3), 0, &mut Vec::new()).ok();
        let again = Fill::parse(&fill.to_string(), Path::new("")).unwrap();
        assert_eq!(again.to_string(), fill.to_string());
        assert_eq!(data(&again).map(|data| data.len()), data(&fill).map(|data| data.len()));
        Some(())
    };
    decode(input).lines().map(is_sound).collect::<Option<()>>().is_some()
}

pub fn log(input: &[u8]) -> bool {
    let suite = Suite {
        code: SourceFile::new(Path::new("a.cl"), "é\nint x;\n".into()),
        ..Suite::default()
    };
    // A header that a log names is opened, so no name may lead out of this folder.
    let log = decode(input).replace('/', "_");
    let report = oclgrind::Report::parse(&suite, log.as_bytes(), |_| true);
    let errors = diagnostics::build_errors(&suite, &log);
    report.is_some() && !errors.is_empty()
}

pub fn code(input: &[u8]) -> bool {
    let text = decode(input);
    assert_eq!(String::from_iter(lexer::pieces(&text).map(|(_, piece)| piece)), text);
    let file = SourceFile::new(Path::new("a.cl"), text.clone());
    assert_eq!(file.code().lines().count(), file.text.lines().count());
    _ = lexer::included_names(&text);
    file.has_kernel("k")
}

#[test]
fn any_value_reads_back_from_text_and_from_npy() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..20_000 {
        let scalar = SCALARS[random.usize(..SCALARS.len())].1;
        let element = Element::of(scalar, 1);
        let bytes = &random.u64(..).to_le_bytes()[..scalar.bytes()];
        if !scalar.decode(bytes).as_f64().is_nan() {
            let read = crate::kernel::data::Number::parse(&scalar.show(bytes)).unwrap();
            assert_eq!(element.build(1, |_| read).unwrap(), bytes, "{scalar}");
            assert_eq!(
                npy::parse(to_npy(element, bytes), element, &mut Vec::new()).unwrap(),
                bytes
            );
        }
    }
}

/// The model gets through any code, whether or not a compiler would take it.
pub fn model(input: &[u8]) -> bool {
    let text = decode(input);
    stacker::grow(STACK_BYTES, || {
        let Ok(program) = super::read(&text) else { return false };
        let Ok(inspector) = Inspector::new(&program, "k") else { return false };
        let Ok(study) = Study::new(&inspector, None) else { return false };
        for suspicion in study.review(&Default::default(), None).suspicions {
            assert_eq!(suspicion.situation.values.len(), study.inputs.len());
            assert!(suspicion.line.number <= text.lines().count());
        }
        inspect(&inspector, &study);
        true
    })
}

/// Every buffer has 40 elements, and every byte is 1.
fn inspect(inspector: &Inspector, study: &Study) {
    let given = |(place, bytes): (usize, Option<usize>)| {
        let ones = |count: usize| Bytes {
            data: vec![1; count * bytes.unwrap_or(1).min(1024)].into(),
            guessed: vec![place == 1],
        };
        if study.inputs.iter().any(|input| input.parameter == Some(place)) {
            Given::Value(ones(1))
        } else {
            Given::Memory { bytes: ones(40), is_length_guessed: false, is_read_only: place == 0 }
        }
    };
    let arguments: Vec<_> = inspector.element_bytes().enumerate().map(given).collect();
    let extent = Extent {
        sub_group: 8,
        dimensions: 2,
        global: [20, 3, 1],
        offset: [0; 3],
        group: [8, 2, 1],
        is_global_guessed: false,
        is_group_guessed: false,
        certain: [20, 3, 1],
    };
    if let Ok(inspection) = inspector.inspect(&arguments, &extent, Depth::Glance) {
        assert!(inspection.items_run <= inspection.items);
    }
}
