//! Seeded property tests of the parsers: no text panics them, and what is written reads back.
//!
//! `STARPU_FUZZ_SECONDS` keeps the mutation going for that long, from a random seed.

use std::path::Path;
use std::time::{Duration, Instant};

use super::element::{Element, Number, SCALARS};
use super::{Case, Fill, Suite, clues, datafile, diagnostics, manifest, piglit};

const SAMPLES: [&str; 9] = [
    "/*!\n[config]\ndimensions: 2\nglobal_size: 4 2 0\ndevice_regex: a+\n[test]\narg_in: 0 buffer int3[2] repeat 010 -0x1 \\\n 3\narg_out: 1 image float4 0x1p-2 nan 1 2 tolerance 2 ulp image_type 2d image_width 1 image_height 1 image_channel_order RGBA image_channel_data_type FLOAT\narg_in: 2 sampler normalized_coords 0 addressing_mode NONE filter_mode LINEAR\n!*/",
    "format = 1\nsource = '/dev/null'\n[[case]]\nglobal = [4, 4]\n[case.args]\na = { count = 3, data = 'range:1:2' }\n[case.expect]\nb = [1.5, -inf]\n",
    "x;y\n1,5;2\n-3e4;0x10\n",
    "random:-4:1e9",
    "x[3]=range:1:18446744073709551615",
    "error: a.cl:3:5: use of undeclared identifier 'N'\nInvalid read of size 4 at global memory address 0x1\n\tAt line 2 (column 1) of input.cl:\n",
    "kernel void k(int n) { int i = get_global_id(1); /* } */ if (i < n) f(\"{\"); }",
    "2 # CPUs\n1 # NUMA\n0\n1\n0\n0\n",
    "# to 0\n0 5.1e3 nan\n6.2 0 nan\n0-3, 5 7-\n",
];
const SPLINTERS: [&str; 14] = [
    "\n",
    " ",
    "\\",
    "[",
    "]",
    "-",
    "é",
    "18446744073709551615",
    "1e308",
    "0x",
    "nan",
    ":",
    "\"",
    "!*/",
];

fn mutated(random: &mut fastrand::Rng, sample: &[u8]) -> Vec<u8> {
    let mut bytes = sample.to_vec();
    for _ in 0..random.usize(1..5) {
        let start = random.usize(..=bytes.len());
        let (most, own) = (if random.u8(..8) == 0 { 200 } else { 4 }, [random.u8(..)]);
        let end = (start + random.usize(..most)).min(bytes.len());
        let new = [
            &[][..],
            &own,
            SPLINTERS[random.usize(..SPLINTERS.len())].as_bytes(),
            &sample[start.min(sample.len())..],
        ][random.usize(..4)];
        bytes.splice(start..end, new.iter().copied());
    }
    bytes
}

fn any_element(random: &mut fastrand::Rng) -> Element {
    Element::of(SCALARS[random.usize(..SCALARS.len())].1, [1, 1, 3, 4][random.usize(..4)])
}

#[test]
fn no_input_panics_a_parser() {
    let seconds =
        std::env::var("STARPU_FUZZ_SECONDS").map_or(0, |seconds| seconds.parse().unwrap());
    let (mut random, start) = (
        if seconds > 0 { fastrand::Rng::new() } else { fastrand::Rng::with_seed(1) },
        Instant::now(),
    );
    println!("seed {}", random.get_seed());
    let npy = datafile::to_npy(Element::parse("float2").unwrap(), &[7; 48]).unwrap();
    let (mut rounds, mut accepted) = (0, [0; 7]);
    while rounds < 20_000 || start.elapsed() < Duration::from_secs(seconds) {
        let (text, element) = (
            crate::files::decode(&mutated(&mut random, SAMPLES[rounds % SAMPLES.len()].as_bytes())),
            any_element(&mut random),
        );
        let suite = Suite { code: text.clone(), ..Suite::default() };
        _ = (
            diagnostics::errors(&suite, &text),
            diagnostics::missing(&text),
            diagnostics::oclgrind(&suite, &text),
        );
        _ = (
            clues::Code::new(&text).clues("k").meaning("n"),
            crate::settings::IndexList::parse(&text),
        );
        let values =
            Case::default().assign(&text).ok().and_then(|(_, values)| values).unwrap_or(&text);
        let outcomes = [
            piglit::parse(Path::new("a.cl"), &text).is_some_and(|suite| suite.is_ok()),
            manifest::parse(Path::new("a.toml"), &text).is_ok(),
            datafile::parse_text(&text).is_ok(),
            datafile::parse_npy(&mutated(&mut random, &npy), element).is_ok(),
            Fill::parse(values.trim_start_matches('@'), Path::new(""))
                .and_then(|fill| fill.data(element, Some(3), 0))
                .is_ok(),
            crate::sampling::Counts::parse(&text).is_ok(),
            crate::sampling::parse_matrix(&text, 2).is_ok(),
        ];
        accepted
            .iter_mut()
            .zip(outcomes)
            .for_each(|(count, outcome)| *count += usize::from(outcome));
        rounds += 1;
    }
    println!("{rounds} rounds");
    assert!(accepted.iter().all(|&count| count > 0 && count < rounds), "{accepted:?}");
}

#[test]
fn any_value_reads_back_from_text_and_from_npy() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..20_000 {
        let scalar = any_element(&mut random).scalar;
        let (element, bytes) =
            (Element::of(scalar, 1), &random.u64(..).to_le_bytes()[..scalar.bytes()]);
        if !scalar.decode(bytes).real().is_nan() {
            assert_eq!(
                element.build(1, |_| Number::parse(&scalar.show(bytes)).unwrap()).unwrap(),
                bytes,
                "{scalar}"
            );
            assert_eq!(
                datafile::parse_npy(&datafile::to_npy(element, bytes).unwrap(), element).unwrap(),
                bytes
            );
        }
    }
}
