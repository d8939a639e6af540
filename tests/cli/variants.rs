//! References, sweeps, and cases that take each other's outputs.

use crate::support::*;

/// `backwards` sums in another order, and `SKIP` makes it lose that many terms.
const SUMS: &str = "
#ifndef SKIP
#define SKIP 0
#endif
kernel void naive(global const float *x, global float *sums, int rows, int n) {
    int row = get_global_id(0);
    if (row >= rows) return;
    float sum = 0;
    for (int k = 0; k < n; k++) sum += x[row * n + k];
    sums[row] = sum;
}
kernel void backwards(int n, int rows, global float *sums, global const float *x) {
    for (int row = get_global_id(0); row < rows; row += get_global_size(0)) {
        float sum = 0;
        for (int k = n - 1; k >= SKIP; k--) sum += x[row * n + k];
        sums[row] = sum;
    }
}
";
const SIZES: &str = "-a rows=50 -a n=3000 -a x[rows*n]=random:-1:1 -a sums[rows] --global 8";

fn lab() -> Lab {
    let lab = Lab::new().pocl();
    lab.write("sums.cl", SUMS);
    lab
}

#[test]
fn another_order_passes_and_one_lost_term_does_not() {
    let lab = lab();
    let line = format!("run-kernel sums.cl --quick --against naive {SIZES}");
    assert_eq!(column(&lab.json(&line, 0)["results"], "kernel"), json!(["backwards"]));
    lab.run(&line).says("50 values of sums").says("sums may differ from naive's by");
    lab.run(&format!("{line} -D SKIP=1")).exits(1).says("differs from that of naive");
    lab.run(&format!("{line} --ulp 0")).exits(1);
    lab.run(&format!("{line} -D SKIP=1 --abs-tol 2")).exits(0);
    lab.run("run-kernel sums.cl --against naive").exits(0).says("matched");
}

#[test]
fn a_reference_in_another_file_has_its_own_types_and_launch() {
    let lab = lab();
    let body = "{ size_t i = get_global_id(0); y[i] = x[i] * 3; }";
    lab.write(
        "plain.cl",
        format!("kernel void k(global const double *x, global double *y) {body}"),
    );
    lab.write("wide.cl", format!("kernel void k(global float4 *y, global float4 *x) {body}"));
    let line = "run-kernel wide.cl --quick --against plain.cl:k";
    lab.run(&format!("{line} --global 25")).exits(0).says("100 values of y");
    lab.run(&format!("{line} -a x[32] -a y[32] --global 31")).exits(1).says("y[31].s0");
    lab.run(&format!("{line} -a x[8] -a y[8] --against-global 40"))
        .exits(1)
        .says("reference k failed");
}

#[test]
fn a_reference_that_can_check_nothing_is_refused() {
    let lab = lab();
    lab.write(
        "other.cl",
        "kernel void k(global float *out) { out[0] = 1; }\nkernel void idle(global float *out) {}",
    );
    for (flags, message) in [
        ("sums.cl --against none", "there is no kernel \"none\""),
        ("sums.cl -k naive --against naive", "naive is the reference"),
        ("sums.cl --against other.cl:k", "matched by name"),
        ("sums.cl --against other.cl:none", "there is no kernel \"none\""),
        ("sums.cl --against gone.cl:k", "cannot read gone.cl"),
    ] {
        lab.run(&format!("run-kernel --quick {flags}")).exits(2).says(message);
    }
    lab.write("idle.cl", "kernel void k(global float *out) {}");
    lab.run("run-kernel idle.cl --quick --strict --against other.cl:idle")
        .exits(1)
        .says("nothing was checked");
}

#[test]
fn a_sweep_ranks_only_the_right_variants_and_stops_for_none() {
    let lab = lab();
    let line = format!("run-kernel sums.cl --against naive {SIZES} --sweep local=2,3");
    let results = &lab.json(&format!("{line} --sweep SKIP=oops,1,0"), 1)["results"];
    let mut found: Vec<_> = results
        .as_array()
        .unwrap()
        .iter()
        .map(|result| {
            let variant = &result["variant"];
            format!(
                "{} {} {} {}",
                variant["SKIP"], variant["local"], result["verdict"], result["rank"]
            )
            .replace('"', "")
        })
        .collect();
    found.sort();
    assert_eq!(
        found,
        [
            "0 2 pass 1",
            "0 3 launch-error null",
            "1 2 mismatch null",
            "1 3 launch-error null",
            "oops 2 build-error null",
            "oops 3 build-error null",
        ]
    );
    lab.run(&line).exits(0).says("1 passed, 0 failed, 1 skipped");
    lab.run(&format!("{line} --strict")).exits(1);
    lab.run(&format!("{line} --sweep SKIP=oops")).exits(1);
}

#[test]
fn each_variant_starts_from_its_own_inputs_even_after_a_refused_launch() {
    let lab = lab();
    lab.write(
        "twice.cl",
        "kernel void k(global int *x, int n) { int i = get_global_id(0); if (i < n) x[i] *= 2; }",
    );
    let sweeps = "--sweep n=327680,16384,655360 --sweep local=64,16384,32";
    let report = lab.json(
        &format!(
            "run-kernel twice.cl --quick -a x[n]=range --expect x=range:0:2 --global n {sweeps}"
        ),
        0,
    );
    let verdicts = ["pass", "launch-error", "pass"].repeat(3);
    assert_eq!(column(&report["results"], "verdict"), json!(verdicts));
}

#[test]
fn unchecked_variants_must_agree_unless_their_inputs_differ() {
    let lab = lab();
    let line = format!("run-kernel sums.cl -k backwards --quick --strict {SIZES}");
    lab.run(&format!("{line} --sweep SKIP=0,1")).exits(1).says("it differs from SKIP=0");
    lab.run(&format!("{line} --sweep n=5,6 --sweep global=4,8")).exits(0).says("4 passed");
}

#[test]
fn a_macro_that_changes_the_reference_too_is_followed() {
    let lab = lab();
    let kernel =
        |name| format!("kernel void {name}(global int *x) {{ x[get_global_id(0)] *= F; }}\n");
    lab.write("k.cl", kernel("a") + &kernel("b"));
    lab.run("run-kernel k.cl --quick --against a --sweep F=2,3").exits(0).says("2 passed");
}

#[test]
fn a_bad_sweep_is_refused_before_anything_runs() {
    let lab = lab();
    let many = (0..40).map(|value| value.to_string()).collect::<Vec<_>>().join(",");
    for (flags, message) in [
        ("--sweep SKPI=1,2".into(), "no macro or scalar argument SKPI"),
        ("--sweep SKIP".into(), "NAME=A,B,C"),
        ("--sweep n=1,two".into(), "n=two"),
        ("--sweep n=1 --sweep n=2".into(), "swept twice"),
        (format!("--sweep n={many} --sweep SKIP={many}"), "1600 variants, and the limit is 1000"),
    ] {
        lab.run(&format!("run-kernel sums.cl {flags}")).exits(2).says(message);
    }
}

#[test]
fn a_case_takes_an_earlier_output_and_is_skipped_if_that_failed() {
    let lab = lab();
    lab.write("k.cl", "kernel void add(global int *x) { x[get_global_id(0)] += STEP; }");
    let manifest = |first_step| {
        format!(
            r#"source = "k.cl"
            [[case]]
            name = "first"
            kernel = "add"
            options = "-D STEP={first_step}"
            args.x = [1, 2]
            expect.x = [2, 3]
            save.x = "x.csv"
            [[case]]
            options = "-D STEP=10"
            args.x.from = "first.x"
            expect.x = [12, 13]
            [[case]]
            options = "-D STEP=0"
            args.x = "@x.csv"
            expect.x = {{ data = [2, 3] }}"#
        )
    };
    for (step, status, first, later) in [
        ("1", 0, "pass", "pass"),
        ("oops", 1, "build-error", "skipped"),
        ("2", 1, "mismatch", "skipped"),
    ] {
        lab.write("k.toml", manifest(step));
        let report = lab.json("run-kernel k.toml --quick", status);
        assert_eq!(column(&report["results"], "verdict"), json!([first, later, later]));
    }
    for (from, message) in
        [("first.y", "first has no output"), ("second.x", "no single earlier case")]
    {
        lab.write("k.toml", manifest("1").replace("first.x", from));
        lab.run("run-kernel k.toml --quick").exits(2).says(message);
    }
}

#[test]
fn junit_names_hold_the_variant_and_not_the_processor() {
    let line =
        format!("run-kernel sums.cl --quick --against naive {SIZES} --sweep SKIP=1 --format junit");
    let report = lab()
        .run(&line)
        .exits(1)
        .says(r#"<testcase name="backwards [SKIP=1] on device 0" "#.trim());
    let failure = report.out.split(['<']).find(|element| element.starts_with("failure")).unwrap();
    assert!(failure.contains("sums[0] is"), "{failure}");
}
