//! Lists every parser for fuzzing, with what must hold of its result whatever the input.
//!
//! Each has a sample of its name in `tests/fuzz/seeds`. A seeded test mutates those, and
//! `scripts/fuzz` starts libFuzzer from them.

use std::path::Path;

use crate::kernel::tests::fuzz as kernel;
use starpu_machine::api::opencl::registry;
use starpu_machine::bus::{Link, Prediction};
use starpu_machine::files::decode;
use starpu_machine::sampling::{Location, Record, StarpuSet};
use starpu_machine::settings::{self, Settings};
use starpu_machine::units::parse;

/// A parser returns whether it accepted the input, and panics if a property does not hold.
pub type Parser = fn(&[u8]) -> bool;

const PARSERS: [(&str, Parser); 13] = [
    ("piglit", kernel::piglit),
    ("manifest", kernel::manifest),
    ("text-data", kernel::text_data),
    ("npy", kernel::npy),
    ("values", kernel::values),
    ("log", kernel::log),
    ("code", kernel::code),
    ("model", kernel::model),
    ("starpu-files", starpu_files),
    ("record", record),
    ("config", config),
    ("quantities", quantities),
    ("icd", icd),
];

pub fn parser(name: &str) -> Parser {
    let (_, parser) =
        PARSERS.iter().find(|(known, _)| *known == name).expect("there is no such parser");
    *parser
}

fn check_predictions(links: &[Link]) {
    for (link, bytes) in links.iter().flat_map(|link| [1, 3000, 1 << 50].map(|size| (link, size))) {
        let Prediction { low_us, time_us, high_us, .. } = link.predict(bytes);
        assert!(0.0 < low_us && low_us <= time_us && time_us <= high_us, "{link:?}");
        assert!(high_us.is_finite() && link.bandwidth_mb_s > 0.0, "{link:?}");
        assert!(link.curve.iter().all(|point| point.bytes > 0), "{link:?}");
    }
}

/// The input is StarPU's config, both matrices and the affinity file, with `===` between them.
fn starpu_files(input: &[u8]) -> bool {
    let folder = tempfile::tempdir().unwrap();
    let (location, text) = (Location::at(folder.path(), "a"), String::from_utf8_lossy(input));
    let extensions =
        ["config", "bandwidth", "latency", "affinity", "platform.xml", "platform.v4.xml"];
    for (extension, text) in extensions.iter().zip(text.split("===\n").chain([""; 2])) {
        std::fs::write(location.file(extension), text).unwrap();
    }
    StarpuSet::load(&location).inspect(|set| check_predictions(&set.links)).is_ok()
}

fn record(input: &[u8]) -> bool {
    let Ok(record) = Record::parse(&decode(input)) else { return false };
    let written = record.to_toml();
    assert_eq!(Record::parse(&written).unwrap().to_toml(), written);
    check_predictions(&record.links());
    true
}

fn config(input: &[u8]) -> bool {
    let mut settings = Settings::default();
    let is_read = settings::apply_config(&mut settings, Path::new("a"), &decode(input)).is_ok();
    let lists = [&settings.worker_pus, &settings.worker_cores, &settings.worker_devices];
    assert!(lists.into_iter().flatten().all(|list| list.expand(0).next().is_some()));
    let location = Location::find(&settings);
    assert_eq!(location.record_file().parent(), Some(location.folder.as_path()));
    is_read
}

/// Each line of the input is one quantity, of any kind.
fn quantities(input: &[u8]) -> bool {
    let is_quantity = |text: &str| {
        [
            parse::size(text).map(|size| assert_eq!(parse::size(&size.to_string()), Ok(size))),
            parse::rate(text).map(|rate| assert!(rate.is_normal() && rate > 0.0)),
            parse::duration(text).map(|duration| assert!(!duration.is_zero())),
            parse::share(text).map(|share| assert!((0.0..1.0).contains(&share))),
            parse::extent(text).map(|sizes| assert!((1..=3).contains(&sizes.len()))),
        ]
        .contains(&Ok(()))
    };
    decode(input).lines().all(is_quantity)
}

/// A file that is called sound names exactly what a loader would open.
fn icd(input: &[u8]) -> bool {
    let (library, flaw) = registry::parse_icd(input, input.len().is_multiple_of(2));
    let named = library.as_os_str().as_encoded_bytes();
    assert!(flaw.is_some() || (input.starts_with(named) && !named.contains(&0)));
    flaw.is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Text that parsers tend to stumble over.
    const AWKWARD: [&str; 16] = [
        "\n",
        " ",
        "\\",
        "[",
        "]",
        "-",
        "é",
        "0",
        "18446744073709551615",
        "1e308",
        "1e-320",
        "0x",
        "nan",
        ":",
        "\"",
        "!*/",
    ];
    const MUTANTS: usize = 2000;

    /// Replaces up to three stretches of the sample, which are short as a rule.
    fn mutated(random: &mut fastrand::Rng, sample: &[u8]) -> Vec<u8> {
        let mut bytes = sample.to_vec();
        for _ in 0..random.usize(1..4) {
            let start = random.usize(..=bytes.len());
            let longest = if random.u8(..8) == 0 { 200 } else { 4 };
            let any_byte = [random.u8(..)];
            let end = (start + random.usize(..longest)).min(bytes.len());
            let awkward = AWKWARD[random.usize(..AWKWARD.len())].as_bytes();
            let rest_again = &sample[start.min(sample.len())..];
            let replacements = [&[][..], &any_byte, awkward, rest_again];
            let replacement = replacements[random.usize(..replacements.len())];
            bytes.splice(start..end, replacement.iter().copied());
        }
        bytes
    }

    #[test]
    fn every_parser_takes_its_sample_and_keeps_its_properties_when_that_is_mutated() {
        let seeds = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fuzz/seeds");
        assert_eq!(std::fs::read_dir(&seeds).unwrap().count(), PARSERS.len());
        for (name, _) in PARSERS {
            let parser = parser(name);
            let sample = std::fs::read(seeds.join(name)).unwrap();
            assert!(parser(&sample), "{name} refuses its sample");
            let mut random = fastrand::Rng::with_seed(1);
            let taken = (0..MUTANTS).filter(|_| parser(&mutated(&mut random, &sample))).count();
            assert!(0 < taken && taken < MUTANTS, "{name} took {taken}");
        }
    }
}
