//! Runs the kernels of `tests/model` and `tests/mutants` in the model alone.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

use super::read;
use crate::kernel::interpret::{Bytes, Extent};
use crate::kernel::plan::study::{Study, Terms};
use crate::kernel::source::{Parameter, ReadError, STACK_BYTES, Type};
use crate::kernel::trace::{Depth, Given, Inspector, Unfollowed};

/// Each is like `line 3: suspect race`, or `unchecked: it uses goto`.
type Findings = BTreeSet<String>;

fn files_in(folder: &str, extension: &str) -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let files = walkdir::WalkDir::new(root)
        .sort_by_file_name()
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    let files =
        Vec::from_iter(files.filter(|file| file.extension().is_some_and(|own| own == extension)));
    assert!(!files.is_empty(), "{folder} has moved");
    files
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).unwrap()
}

/// Reviews each kernel. One after `// launch ITEMS in groups of SIZE` gets that launch too.
fn findings_of(text: &str) -> Findings {
    let kernels =
        pattern(r"(?:// launch (\d+) in groups of (\d+)\n)?(?:__)?kernel\s+([^;{]*?)void\s+(\w+)");
    let check = |found: &mut Findings| {
        let program = read(text)?;
        for kernel in kernels.captures_iter(text) {
            let inspector = Inspector::new(&program, &kernel[4])?;
            if let (Some(items), Some(group)) = (kernel.get(1), kernel.get(2)) {
                found.extend(proofs(
                    &inspector,
                    [items, group].map(|own| own.as_str().parse().unwrap()),
                )?);
            }
            let review = Study::new(&inspector, inspector.kernel.required_group)?
                .review(&Terms::default(), None);
            found.extend(
                review
                    .suspicions
                    .iter()
                    .map(|own| format!("{}: suspect {}", own.line, own.kind.word)),
            );
            let needs = review.needs.iter().filter(|need| need.is_plain);
            found.extend(needs.map(|need| {
                format!(
                    "{}: needs {}",
                    program.line(inspector.kernel.body.span.start),
                    need.condition
                )
            }));
            review.unfollowed.map_or(Ok(()), Err)?;
        }
        Ok::<_, Unfollowed>(())
    };
    assert!(kernels.is_match(text), "there is no kernel in {text}");
    let mut found = Findings::new();
    let outcome = stacker::grow(STACK_BYTES, || check(&mut found));
    found.extend(outcome.err().map(|why| format!("unchecked: {why}")));
    found
}

/// Every buffer has a zero for each work-item, and every scalar is the number of work-items.
fn proofs(inspector: &Inspector, [items, group]: [usize; 2]) -> Result<Vec<String>, Unfollowed> {
    let given = |parameter: &Parameter| {
        let stated = |data: Vec<u8>| Bytes { data: data.into(), guessed: vec![false] };
        let bytes = parameter.element().bytes();
        match parameter.parameter_type {
            Type::Pointer(_) => Given::Memory {
                bytes: stated(vec![0; items * bytes]),
                is_length_guessed: false,
                is_read_only: false,
            },
            Type::Image { .. } => Given::Image { extent: [items, 1, 1], is_guessed: false },
            _ => Given::Value(stated(items.to_le_bytes()[..bytes].to_vec())),
        }
    };
    let global = [items, 1, 1];
    let extent = Extent {
        dimensions: 1,
        global,
        group: [group, 1, 1],
        certain: global,
        sub_group: group,
        ..Extent::default()
    };
    let inspection = inspector.inspect(
        &Vec::from_iter(inspector.parameters.iter().map(given)),
        &extent,
        Depth::Thorough,
    )?;
    let proven = inspection.found.iter().filter(|found| found.is_proven);
    let proven = proven.map(|found| format!("{}: proven {}", found.line, found.kind.word));
    Ok(proven.chain(inspection.unsure.iter().map(|line| format!("{line}: unsure"))).collect())
}

/// A comment that begins with `//~` lists the findings of its line, with commas between them.
fn expected_of(text: &str) -> Findings {
    let mut expected = Findings::new();
    for (line, number) in text.lines().zip(1..) {
        match line.split_once("//~ ") {
            Some((_, why)) if why.starts_with("unchecked") => _ = expected.insert(why.into()),
            Some((_, list)) => {
                expected.extend(list.split(", ").map(|own| format!("line {number}: {own}")))
            }
            None => {}
        }
    }
    expected
}

#[test]
fn each_small_kernel_has_the_findings_that_it_lists() {
    let mut wrong = Vec::new();
    for file in files_in("tests/model", "cl") {
        let text = std::fs::read_to_string(&file).unwrap();
        let (found, expected) = (findings_of(&text), expected_of(&text));
        let [extra, missing] = [&found - &expected, &expected - &found];
        wrong.extend(
            (found != expected).then(|| {
                format!("{}: not listed {extra:?}, not found {missing:?}", file.display())
            }),
        );
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[derive(serde::Deserialize)]
struct Mutants {
    mutant: Vec<Mutant>,
}

#[derive(serde::Deserialize)]
struct Mutant {
    file: String,
    replace: String,
    with: String,
    /// Whether the model's review alone is known to miss it.
    #[serde(default)]
    missed: bool,
}

#[test]
fn no_sound_kernel_of_the_mutants_has_a_finding() {
    for file in files_in("tests/mutants", "cl") {
        let mut found = findings_of(&std::fs::read_to_string(&file).unwrap());
        found.retain(|own| !own.contains(": needs "));
        assert_eq!(found, Findings::new(), "{file:?}");
    }
}

#[test]
fn the_mutants_are_found_but_for_those_marked_as_missed() {
    let mut wrong = Vec::new();
    for list in files_in("tests/mutants", "toml") {
        let Mutants { mutant } = toml::from_str(&std::fs::read_to_string(&list).unwrap()).unwrap();
        for (number, Mutant { file, replace, with, missed }) in mutant.into_iter().enumerate() {
            let sound = std::fs::read_to_string(list.with_file_name(&file)).unwrap();
            assert!(sound.contains(&replace), "{file} lacks {replace}");
            let found = findings_of(&sound.replace(&replace, &with));
            if found.iter().any(|own| own.contains("suspect")) == missed {
                wrong.push(format!("{} {number} {file}: {with:?} gives {found:?}", list.display()));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn code_beyond_the_bounds_is_unchecked() {
    let kernel = |body: &str| {
        format!(
            "kernel void k(global float *x, int n) {{ int i = get_global_id(0); if (i < n) {{ {body} }} }}"
        )
    };
    let nested = |name: &str, inside: &str| {
        format!("{}{inside}{}", format!("{name}(").repeat(40), ")".repeat(40))
    };
    let too_large = Findings::from([format!("unchecked: {}", ReadError::TooLarge)]);
    for text in [
        format!("#define TWICE(x) x x\n{}", kernel(&nested("TWICE", ""))),
        format!("#define TWICE(x) x x\n{}", kernel(&nested("TWICE", ";"))),
        format!(
            "#define JOIN(x) x##x\n#define LONGER(x) JOIN(x)\n{}",
            kernel(&nested("LONGER", "a"))
        ),
        format!("constant uchar T[] = {{{}}};\n{}", "1,".repeat(1 << 20), kernel("x[i] = T[i];")),
        kernel(&String::from_iter((0..2500).map(|row| format!("x[i] += x[{row} * n + i];")))),
    ] {
        let found = findings_of(&text);
        assert!(
            found == too_large || found == Findings::from(["unchecked: it runs too long".into()]),
            "{found:?}"
        );
    }
}
