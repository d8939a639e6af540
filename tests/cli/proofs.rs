//! Tests of what fails with no flag because it is proven, and of what stays a suspicion.

use crate::kernels::lab_with;
use crate::probes::{first_result, with_oclgrind_installed};
use crate::support::*;

const LAUNCH: &str = "--global 64 --local 32 -a x[64] -a ix[64]=range -a n=64";

fn kernel(name: &str, body: &str) -> String {
    format!(
        "kernel void {name}(global float *x, global const int *ix, int n) {{
           int i = get_global_id(0), l = get_local_id(0); (void)n; {body} }}\n"
    )
}

/// A sound body, the text to replace in it and its replacement, the verdict, and words of the
/// reason.
const FAULTS: [(&str, &str, &str, &str, &str); 12] = [
    ("x[i + 0 * n] = 1;", "0 *", "1000 *", "out-of-bounds", "writes x[64000]"),
    ("x[ix[i] * 1] = 1;", "* 1]", "* 70000]", "out-of-bounds", "writes x[70000]"),
    ("x[i] = ix[min(i + 1, n - 1)];", "n - 1", "n", "out-of-bounds", "reads ix[64]"),
    ("local int t[32]; t[l] = i; x[i] = t[l];", "t[32]", "t[16]", "out-of-bounds", "t[16]"),
    ("int p[4] = {0}; p[i % 4] = 1; x[i] = p[0];", "% 4", "% 5", "out-of-bounds", "p[4]"),
    ("x[i] += 1;", "x[i]", "x[i / 2]", "race", "updates get lost"),
    ("x[ix[i] / 1] = i;", "/ 1", "/ 2", "race", "different values"),
    (
        "local int t[32]; t[l] = i; barrier(CLK_LOCAL_MEM_FENCE); x[i] = t[31 - l];",
        "barrier(CLK_LOCAL_MEM_FENCE);",
        "",
        "race",
        "no barrier",
    ),
    ("if (i < n) barrier(CLK_LOCAL_MEM_FENCE); x[i] = 2;", "i < n", "i < n - 1", "race", "only 31"),
    (
        "float s = 0; for (int k = 0; k < 3; k++) s += x[i]; x[i] = s;",
        " = 0; for",
        "; for",
        "uninitialised",
        "reads s",
    ),
    ("float v; if (ix[i] < 64) v = 1; x[i] = v;", "< 64", "< 63", "uninitialised", "reads v"),
    ("x[i] = *(global int *)((global char *)ix + 4);", "+ 4", "+ 2", "misaligned", "byte 2"),
];

#[test]
fn each_proven_fault_fails_with_no_flag_and_its_sound_twin_passes() {
    let pair = |(number, (sound, old, new, ..)): (usize, &(&str, &str, &str, &str, &str))| {
        assert_eq!(sound.matches(old).count(), 1, "{old}");
        kernel(&format!("bad{number}"), &sound.replace(old, new))
            + &kernel(&format!("good{number}"), sound)
    };
    let lab = lab_with(&FAULTS.iter().enumerate().map(pair).collect::<String>());
    let report = lab.json(&format!("run-kernel k.cl --quick {LAUNCH}"), 1);
    let results = report["results"].as_array().unwrap();
    assert_eq!(results.len(), 2 * FAULTS.len());
    for (pair, (.., verdict, words)) in results.chunks(2).zip(FAULTS) {
        let message = pair[0]["message"].as_str().unwrap_or_default();
        assert!(pair[0]["verdict"] == verdict && message.contains(words), "{}", pair[0]);
        assert_eq!((&pair[1]["verdict"], &pair[1]["unchecked"]), (&json!("pass"), &json!([])));
    }
    lab.run(&format!("run-kernel k.cl -k bad5 {LAUNCH} --format junit")).exits(1).says("<failure");
}

#[test]
fn a_fault_that_rests_on_a_guess_is_a_suspicion_until_the_guess_is_stated() {
    // Each has a body, a launch that leaves the fault's cause open, and the flags that state it.
    let cases = [
        ("x[i] = ix[l];", "--global 64 -a x[64] -a ix[1]", "--local 64"),
        (
            "float v; if (x[i] > 2) v = 1; x[i] = v;",
            "--global 64 --local 8 -a x[64]",
            "-a x=fill:1",
        ),
        ("int j = 64; if (x[i] > 2) j = 0; x[i] = ix[j];", "--global 8 -a ix[64]", "-a x=fill:1"),
        ("if (x[i] > 2) return; x[i] = ix[64];", "--global 8 -a ix[64]", "-a x=fill:1"),
        ("x[i] = ix[i + 1];", "-a ix[64]", "--global 64"),
    ];
    for (body, open, stated) in cases {
        let lab = lab_with(&kernel("k", body));
        let result = first_result(&lab, &format!("k.cl {open}"), 0);
        assert_ne!(result["suspicions"], json!([]), "{body}");
        lab.run(&format!("run-kernel k.cl {open} {stated}")).exits(1).says("no guess has a part");
    }
}

#[test]
fn what_the_model_cannot_compute_proves_nothing() {
    // Each index is 0 on a device.
    let bodies = [
        "x[i] = ix[(int)(64000 * tgamma(0.0f + n / 64) - 64000)];",
        "x[i] = ix[64 * (as_int(as_uchar4(n).wzyx) != n << 24)];",
        "union { int w; char b[4]; } u; u.w = 1 << 8; u.b[1] = 0; x[i] = ix[u.w];",
        "x[i] = ix[select((int2)(0), (int2)(64), (int2)(n)).x];",
        "x[i] = ix[64 * (tgamma(1.5f * n / 64) > 0.8862270f)];",
        "x[i] = ix[64 * (16777216.0f + n / 64 != 16777216.0f)];",
        "\n#ifdef __clang__\n x[i] = ix[0];\n#else\n x[i] = ix[64];\n#endif\n",
    ];
    let code: String = bodies
        .iter()
        .enumerate()
        .map(|(number, body)| kernel(&format!("k{number}"), body))
        .collect();
    let done = lab_with(&code).run(&format!("run-kernel k.cl --quick {LAUNCH}")).exits(0);
    done.says("7 passed").says("cannot compute").says("1 unchecked");
}

#[test]
fn a_large_launch_has_its_edges_checked_and_the_rest_called_unchecked() {
    let code = |guard| kernel("k", &format!("if (i {guard} n) x[i] = ix[i];"));
    let launch =
        "run-kernel k.cl --quick --global 4194304 --local 64 -a n=3000000 -a ix[n] -a x[4194304]";
    lab_with(&code("<=")).run(launch).exits(1).says("reads ix[3000000]");
    let sound = lab_with(&code("<"));
    sound
        .run(&format!("{launch} --strict"))
        .exits(0)
        .says("its edges were checked")
        .says("1 unchecked");

    let lab = lab_with(&kernel("k", "x[ix[i]] = 1;"));
    let mut indexes: Vec<i32> = (0..1 << 21).collect();
    indexes[777_777] = 1 << 30;
    lab.write("ix.bin", indexes.iter().flat_map(|index| index.to_le_bytes()).collect::<Vec<_>>());
    lab.run("run-kernel k.cl --global 2097152 -a x[2097152] -a ix=@ix.bin")
        .exits(1)
        .says("x[1073741824]");
}

#[test]
fn an_allowed_kind_is_shown_and_counted_and_hides_no_other() {
    let lab = lab_with(&(kernel("racy", "x[0] = i;") + &kernel("both", "x[0] = ix[i + 1];")));
    let flags = format!("{LAUNCH} --strict --allow race");
    lab.run(&format!("run-kernel k.cl -k racy {flags}"))
        .exits(0)
        .says("allowed: data race")
        .says("1 allowed");
    lab.run(&format!("run-kernel k.cl -k both {flags}")).exits(1).says("reads ix[64]");
    lab.run("run-kernel k.cl --allow races").exits(2).says("divergent-barrier");
    lab.run(&format!("run-kernel k.cl -k racy {flags} --init")).exits(0);
    lab.run("run-kernel k.toml --strict").exits(0).says("1 allowed");
    lab.write("k.toml", lab.read("k.toml").replace("\"race\"", ""));
    lab.run("run-kernel k.toml").exits(1).says("allow = [\"race\"]");
    let simulated = with_oclgrind_installed(lab);
    simulated
        .run(&format!("run-kernel k.cl -k racy {flags} --check-memory"))
        .exits(0)
        .says("1 allowed");
}

#[test]
fn what_init_guessed_stays_a_guess_until_it_is_edited() {
    let lab = lab_with(&kernel("k", "x[i] = ix[i + 1];"));
    lab.run("run-kernel k.cl -a ix[64] --init").exits(0);
    let drafted = lab.read("k.toml");
    lab.run("run-kernel k.toml").exits(0).says("suspect k").says("assumed: 64 work-items");
    lab.write("k.toml", drafted.replace("64", "128"));
    lab.run("run-kernel k.toml").exits(1).says("reads ix[128]");
    let unmarked: Vec<_> = drafted.lines().filter(|line| !line.starts_with("guessed")).collect();
    lab.write("k.toml", unmarked.join("\n").replace("format = 2", "format = 1"));
    lab.run("run-kernel k.toml").exits(1).says("what --init guessed counts as stated");
}

#[test]
fn the_marks_in_a_stored_manifest_still_hold() {
    let manifest = project("tests/fixtures/manifest-2.toml");
    let result = first_result(&Lab::new().pocl(), &manifest.display().to_string(), 0);
    assert_eq!(result["assumed"], json!(["4 work-items", "factor=0.5", "n=4"]));
    assert_eq!(result["matched"][0]["compared"], 4);
}

#[test]
fn a_stated_launch_that_the_model_cannot_follow_goes_to_oclgrind_or_is_called_unchecked() {
    let code = |index| kernel("k", &format!("goto on; on: x[i] = ix[{index}];"));
    let line = format!("run-kernel k.cl {LAUNCH}");
    with_oclgrind_installed(lab_with(&code("i + 1"))).run(&line).exits(1).says("Invalid read");
    with_oclgrind_installed(lab_with(&code("i"))).run(&line).exits(0).never_says("in this launch");
    lab_with(&code("i")).run(&line).exits(0).says("in this launch, since it uses goto");
}

#[test]
fn a_suspect_case_is_not_green_in_junit() {
    let junit = |guard| {
        let lab = lab_with(&kernel("k", &format!("if (i {guard} n) x[i] *= 2;")));
        with_oclgrind_installed(lab).run("run-kernel k.cl --format junit").exits(0)
    };
    junit("<=").says("<skipped").says("on Oclgrind");
    junit("<").never_says("<skipped");
}
