//! Has the model and PoCL evaluate the same random expressions.
//!
//! `STARPU_TEST_EXPRESSIONS` says how many must agree, and `STARPU_TEST_SEED` where to begin.

use std::cell::RefCell;
use std::collections::BTreeMap;

use starpu_machine::api::Slot;
use starpu_machine::api::opencl::{self, Context, WorkSize};

use super::expressions::{Generator, Sample, Tolerance, scalars};
use crate::kernel::interpret::{
    Bytes, Contents, Event, Extent, Interpreter, Launch, Moment, Operation, Passed, PerItem,
    Provenance, Sampling, Space,
};
use crate::kernel::source::constant::{exact_result, overflows};
use crate::kernel::source::{FLOAT, STACK_BYTES, Scalar};

const SHORT_RUN: usize = 1500;
const PER_KERNEL: usize = 250;
/// The room for one result, which the widest vector fills.
const RESULT_BYTES: usize = 128;

/// The arguments of one lane of a call, with the type and the lanes of the first.
type Arguments = fn([f64; 3], Scalar, usize) -> bool;

/// The calls that are left out, each with its reason.
const EXCLUDED: &[(&str, Arguments, &str)] = &[
    (
        "min max clamp step",
        |all, _, _| all.iter().any(|x| !x.is_finite()),
        "undefined for a NaN or an infinity",
    ),
    ("clamp", |[_, least, most], _, _| least >= most, "undefined if the limits are crossed"),
    (
        "min max fmin fmax clamp maxmag minmag",
        |[x, y, z], own, _| own.is_float() && x == 0.0 && (y == 0.0 || z == 0.0),
        "either zero may be picked",
    ),
    (
        "copysign signbit bitselect as_",
        |all, _, _| all.iter().any(|x| x.is_nan()),
        "a NaN's bits are free",
    ),
    (
        "sin cos tan sincos",
        |[x, ..], own, lanes| own == FLOAT && lanes > 1 && (x.is_nan() || x.abs() > 1e6),
        "PoCL spoils a vector's small lanes if another is huge",
    ),
    (
        "fmod remainder frexp pown rootn",
        |_, own, lanes| own.bytes() == 8 && lanes > 1,
        "PoCL's differ for a vector of doubles from its own for each lane",
    ),
    (
        "abs_diff",
        |[x, y, _], own, _| own == own.signed() && (x - y).abs() >= *own.range().end() as f64,
        "PoCL subtracts with a signed overflow",
    ),
];

/// Why a sample is left out, if this event is a reason.
fn exclusion(event: &Event) -> Option<String> {
    let is_open =
        |given: &PerItem| given.values.iter().any(|own| own.origin.contains(Provenance::UNDEFINED));
    match *event {
        Event::Operation(Operation { operator, left, right, .. }) => {
            let scalar = left.scalar();
            let mut pairs = left
                .values
                .iter()
                .zip(&right.values)
                .filter(|_| !scalar.is_float() && scalar.bytes() >= 4);
            let overflow = pairs.any(|(x, y)| {
                exact_result(operator, scalar, x.as_whole(scalar), y.as_whole(scalar))
                    .is_some_and(|exact| overflows(operator, scalar, exact))
            });
            overflow.then(|| "a signed overflow is undefined".into())
        }
        Event::Call { name, arguments, result, .. } => {
            let numbers = Vec::from_iter(arguments.iter().filter(|own| own.values[0].region == 0));
            let lanes = numbers.iter().map(|own| own.lanes()).max()?;
            let operands = |lane| {
                [0, 1, 2].map(|place| {
                    numbers
                        .get(place)
                        .map_or(1.0, |own| own.beside(lane, lanes).as_real(own.scalar()))
                })
            };
            let name = if name.starts_with("as_") { "as_" } else { name };
            let (scalar, width) = (numbers[0].scalar(), numbers[0].lanes());
            let applies = |(names, test, _): &&(&str, Arguments, &str)| {
                names.split(' ').any(|own| own == name)
                    && (0..lanes).any(|lane| test(operands(lane), scalar, width))
            };
            let listed =
                EXCLUDED.iter().find(applies).map(|(names, _, why)| format!("{names}: {why}"));
            listed.or(is_open(result)
                .then(|| "a float beyond an integer's range converts to anything".into()))
        }
        Event::Access(ref access) if is_open(access.values) => {
            Some("a float beyond an integer's range converts to anything".into())
        }
        _ => None,
    }
}

/// Each sample's bytes, or why it is left out. Sample `n` is on line `n + 3`.
fn in_model(code: &str, pools: &[Vec<u8>], count: usize) -> Vec<Result<Vec<u8>, String>> {
    let program = super::read(code).unwrap();
    let passed = |data: Vec<u8>| Passed::Actual {
        bytes: Bytes { data: data.into(), guessed: vec![false] },
        is_length_guessed: false,
        is_read_only: false,
    };
    let launch = Launch {
        program: &program,
        kernel: program.function("k").unwrap(),
        arguments: pools.iter().cloned().map(passed).collect(),
        extent: Extent {
            dimensions: 1,
            global: [1; 3],
            group: [1; 3],
            certain: [1; 3],
            ..Extent::default()
        },
        sampling: Sampling::Groups,
        contents: Contents::Positive,
        is_actual: true,
    };
    let results = RefCell::new(vec![Ok(Vec::new()); count]);
    let listener = |event: &Event, at: &Moment| {
        let Some(sample) = program.line(at.statement()).number.checked_sub(3) else { return };
        match (&mut results.borrow_mut()[sample], exclusion(event), event) {
            (result @ Ok(_), Some(why), _) => *result = Err(why),
            (Ok(bytes), _, Event::Access(access))
                if access.is_write() && at.region(&access.addresses[0]).space == Space::Global =>
            {
                let scalar = access.values.scalar();
                bytes.extend(access.values.values.iter().flat_map(|own| {
                    own.to_raw(scalar).to_le_bytes().into_iter().take(scalar.bytes())
                }));
            }
            _ => {}
        }
    };
    Interpreter::new(&launch, &listener).run_group([0; 3], usize::MAX).unwrap();
    results.take()
}

/// The last pool takes the results, and is returned.
fn on_pocl(context: &Context, code: &str, pools: &[Vec<u8>]) -> Vec<u8> {
    let program =
        context.build(code, "-w -cl-opt-disable").unwrap_or_else(|log| panic!("{log}\n{code}"));
    let (mut kernel, queue) = (program.kernel("k").unwrap(), context.queue().unwrap());
    let buffers = Vec::from_iter(pools.iter().map(|pool| context.buffer(pool.len()).unwrap()));
    buffers.iter().zip(pools).for_each(|(buffer, pool)| queue.write(buffer, pool).unwrap());
    // SAFETY: every parameter is a buffer, and the generator keeps each index within its own.
    unsafe {
        buffers
            .iter()
            .enumerate()
            .for_each(|(place, buffer)| kernel.set_buffer(place, buffer).unwrap());
        queue.launch(&kernel, &WorkSize::new([1])).unwrap();
    }
    let mut results = pools.last().unwrap().clone();
    queue.read(buffers.last().unwrap(), &mut results).unwrap();
    results
}

fn agree(scalar: Scalar, own: &[u8], theirs: &[u8], tolerance: Tolerance) -> bool {
    let [x, y] = [own, theirs].map(|bytes| scalar.decode(bytes).as_f64());
    match tolerance {
        _ if !scalar.is_float() => own == theirs,
        _ if x.is_nan() || y.is_nan() => x.is_nan() && y.is_nan(),
        Tolerance::Steps(most) => scalar.steps_between(own, theirs) <= most.into(),
        Tolerance::ThreeDigits => (x - y).abs() <= 1e-3 * x.abs().max(1.0),
    }
}

/// The `samples` come with the places of their results.
fn kernel_of<'a>(samples: impl Iterator<Item = (usize, &'a Sample)>) -> String {
    let pools =
        String::from_iter(scalars().map(|scalar| format!("global const {scalar} *{scalar}s, ")));
    let line = |(place, sample): (usize, &Sample)| {
        sample.code.replace("RESULT", &format!("(out + {})", place * RESULT_BYTES)) + "\n"
    };
    let lines = String::from_iter(samples.map(line));
    format!(
        "#pragma OPENCL FP_CONTRACT OFF\nkernel void k({pools}global uchar *out) {{\n{lines}}}\n"
    )
}

#[test]
fn the_model_computes_random_expressions_as_pocl_does() {
    let setting = |name| std::env::var(name).ok().map(|number| number.parse::<usize>().unwrap());
    let mut devices = (0u32..).map_while(|slot| {
        opencl::device(serde_json::from_value::<Slot>(slot.into()).unwrap()).ok()
    });
    let (device, _) = devices
        .find(|(_, info)| ["pthread", "cpu"].iter().any(|own| info.name.starts_with(own)))
        .expect("PoCL is installed");
    let context = Context::open(device).unwrap();
    let (mut compared, mut excluded, mut wrong) = (0, BTreeMap::<String, usize>::new(), Vec::new());
    let mut seeds = setting("STARPU_TEST_SEED").unwrap_or(0)..;
    while compared < setting("STARPU_TEST_EXPRESSIONS").unwrap_or(SHORT_RUN) {
        let seed = seeds.next().unwrap();
        let mut generator = Generator(fastrand::Rng::with_seed(seed as u64));
        let mut pools = Vec::from_iter(scalars().map(|scalar| generator.pool(scalar)));
        pools.push(vec![0; PER_KERNEL * RESULT_BYTES]);
        let samples = Vec::from_iter((0..PER_KERNEL).map(|_| generator.sample()));
        let numbered = || samples.iter().enumerate();
        let (of_model, of_pocl) = stacker::grow(STACK_BYTES, || {
            let of_model = in_model(&kernel_of(numbered()), &pools, PER_KERNEL);
            // A compiler that sees one undefined sample may drop all the code after it.
            let kept = numbered().filter(|&(place, _)| of_model[place].is_ok());
            let of_pocl = on_pocl(&context, &kernel_of(kept), &pools);
            (of_model, of_pocl)
        });
        for ((sample, own), theirs) in
            samples.iter().zip(of_model).zip(of_pocl.chunks(RESULT_BYTES))
        {
            let Sample { scalar, lanes, tolerance, ref code } = *sample;
            let Ok(own) = own.map_err(|why| *excluded.entry(why).or_default() += 1) else {
                continue;
            };
            compared += 1;
            assert_eq!(own.len(), lanes * scalar.bytes(), "{code}");
            let mut pairs =
                own.chunks(scalar.bytes()).zip(theirs.chunks(scalar.bytes())).enumerate();
            if let Some((lane, (own, theirs))) =
                pairs.find(|(_, (own, theirs))| !agree(scalar, own, theirs, tolerance))
            {
                wrong.push(format!(
                    "seed {seed}, lane {lane}: model {}, PoCL {} in {code}",
                    scalar.show(own),
                    scalar.show(theirs)
                ));
            }
        }
    }
    println!("{compared} expressions were compared. These were left out: {excluded:#?}");
    assert!(wrong.is_empty(), "{} differ:\n{}", wrong.len(), wrong.join("\n"));
    assert!(excluded.values().sum::<usize>() < compared / 4, "too many are left out");
}
