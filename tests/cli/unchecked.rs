//! Tests that `run-kernel` passes over nothing in silence: no output, variant, file or kernel.

use crate::kernels::{SCALE, lab_with};
use crate::support::*;

const TWO_OUTPUTS: &str = "kernel void ref(global float *c, global float *d, int n) { int i = get_global_id(0); if (i < n) { c[i] = i; d[i] = 3; } }
kernel void k(global float *c, global float *e, int n) { int i = get_global_id(0); if (i < n) { c[i] = i; e[i] = -7; } }";

#[test]
fn output_that_nothing_covers_is_counted_and_fails_strict() {
    let lab = lab_with(TWO_OUTPUTS);
    let strict = |flags: &str| lab.run(&format!("run-kernel k.cl -k k -a n=5 --strict {flags}"));
    strict("-e c=0,1,2 --scratch e")
        .exits(1)
        .says("2 written values of c, from c[3]")
        .says("1 unchecked");
    strict("-e c=0,1,2,3,4").exits(1).says("5 written values of e");
    strict("-e c=0,1,2,3,4 --scratch e").exits(0).never_says("unchecked");
    strict("--against ref --scratch e").exits(1).says("the reference's d");
    strict("--against ref --scratch e --scratch d").exits(0).never_says("unchecked");
    strict("--scratch f").exits(2).says("no argument \"f\"");
    lab.run("run-kernel k.cl -k k --against ref").exits(0).says("suspect k").says("2 unchecked");
}

#[test]
fn fields_that_nothing_covers_are_counted() {
    let lab = lab_with(
        "typedef struct { float a, b; } P;
         kernel void k(global P *p) { p[get_global_id(0)].a = 1; p[get_global_id(0)].b = 2; }",
    );
    lab.run("run-kernel k.cl -a p[4] -e p.a=1 --strict")
        .exits(1)
        .says("4 written values of p, from p[0].b");
    lab.run("run-kernel k.cl -a p[4] -e p.a=1 -e p.b=2 --strict").exits(0);
}

const VARIANTS: &str = "kernel void k(global float *x, int n) {
    int i = get_global_id(0);
    if (i < n) x[i] = V == 1 ? x[i] * 2 : V == 2 ? x[i] + x[i] : x[i] * 3;
}";

#[test]
fn variants_that_disagree_fail_and_save_nothing() {
    let lab = lab_with(VARIANTS);
    let sweep =
        |flags: &str| lab.run(&format!("run-kernel k.cl -a x[8]=fill:1 --save x=o.csv {flags}"));
    sweep("--sweep V=1,3").exits(1).says("differs from V=1").says("x[0] is 3.0, expected 2.0");
    sweep("--sweep V=1,3 --sweep n=4,8").exits(1).says("differs from V=1 n=");
    assert!(!lab.path("o.csv").exists());
    sweep("--sweep V=1,3 --variants-differ").exits(0);
    sweep("--sweep V=1,2 --sweep n=4,8 --strict")
        .exits(0)
        .says("pass, not probed")
        .says("3 unchecked");
    assert!(lab.read("o.csv").starts_with("2.0"));
}

#[test]
fn variants_that_sum_in_another_order_agree_where_terms_cancel() {
    let lab = lab_with(
        "kernel void k(global const float *x, global float *y, int n) {
           int i = get_global_id(0); float s = 0;
           for (int k = 0; k < 512; k++) s += 100 * x[i + (V ? 511 - k : k)];
           if (i < n) y[i] = s; }",
    );
    lab.run("run-kernel k.cl -a n=60000 -a x[65536]=random:-1:1 --quick --repeat 1 --sweep V=0,1")
        .exits(0);
}

#[test]
fn a_macro_that_the_code_defines_cannot_be_swept() {
    let lab = lab_with(&format!("#define V 1\n{VARIANTS}"));
    lab.run("run-kernel k.cl --sweep V=1,2").exits(2).says("defines V itself");
    lab.write("k.cl", format!("#ifndef V\n#define V 1\n#endif\n{VARIANTS}"));
    lab.run("run-kernel k.cl --sweep V=1,2").exits(0);
}

#[test]
fn a_folder_runs_every_manifest_and_every_kernel_and_names_the_rest() {
    let lab = Lab::new().pocl();
    let manifest = |wanted| {
        format!(
            "source = 's.cl'\n[[case]]\nkernel = 'scale'\nargs = {{ x = '2,4' }}\nexpect = {{ x = '{wanted}' }}"
        )
    };
    lab.write("f/s.cl", SCALE);
    lab.write("f/cases.toml", manifest("1,2"));
    lab.write("f/pyproject.toml", "[tool.coverage]\nsource = ['f']");
    lab.write("f/other.cu", "__global__ void k() {}");
    lab.run("run-kernel f --strict").exits(0).says("1 passed").says("other.cu was skipped");
    lab.write("f/more.toml", manifest("9,9"));
    lab.run("run-kernel f").exits(1).says("1 passed, 1 failed");
    std::fs::remove_file(lab.path("f/more.toml")).unwrap();
    lab.write("f/s.cl", SCALE.to_owned() + "kernel void added(global int *x) { x[-1] = 0; }");
    lab.run("run-kernel f").exits(1).says("out-of-bounds added").says("1 passed, 1 failed");
    lab.run("run-kernel f -k scale").exits(0).says("1 passed, 0 failed");
}

#[test]
fn blessing_shows_what_it_replaces_and_records_no_nan_or_failure_unasked() {
    let manifest =
        "source = 'k.cl'\n[[case]]\nkernel = 'k'\nglobal = 2\nargs.x = '1,4'\nexpect.x = '1,3'\n";
    let lab_for = |body: &str| {
        let lab = lab_with(&format!(
            "kernel void k(global float *x) {{ int i = get_global_id(0); {body} }}"
        ));
        lab.write("k.toml", manifest);
        lab
    };
    let sound = lab_for("x[i] = sqrt(x[i]);");
    sound.run("run-kernel k.toml --bless").exits(0).says("x[1] was expected to be 3.0, and is 2.0");
    sound.run("run-kernel k.toml --bless").exits(0).never_says("replaced");
    for (body, why, status) in
        [("x[i] = sqrt(-x[i]);", "x holds 2 NaN", 0), ("x[0] += 1;", "a case failed", 1)]
    {
        let lab = lab_for(body);
        lab.run("run-kernel k.toml --bless").exits(1).says(why);
        assert_eq!(lab.read("k.toml"), manifest);
        lab.run("run-kernel k.toml --bless --force").exits(status).says("Recorded");
    }
}

#[test]
fn a_macro_may_hold_blanks() {
    let lab = lab_with(
        "kernel void k(global T *x, int n) {\n int i = get_global_id(0);\n if (i <= n) x[i] *= 2; }",
    );
    let line = "run-kernel k.cl -D T=unsigned␣int";
    let result = &lab.json(line, 0)["results"][0];
    assert_eq!(
        (&result["suspicions"][0]["kind"], &result["suspicions"][0]["line"]),
        (&json!("off-by-one"), &json!(3))
    );
    crate::probes::paste(&lab, &result["suspicions"][0]["command"]).exits(1).says("x[37]");
    lab.run(&format!("{line} --init")).exits(0);
    lab.run("run-kernel k.toml").exits(0).says("off by one");
    lab.run("run-kernel k.cl --quick --sweep T=unsigned␣int,signed␣int").exits(0).says("2 passed");
}

#[test]
fn a_cuda_file_gets_one_sentence() {
    let lab = Lab::new().pocl();
    lab.write("k.cu", "__global__ void k(float *x) { x[threadIdx.x] = 1; }");
    let done = lab.run("run-kernel k.cu").exits(2).says("runs OpenCL C");
    assert_eq!(done.err.lines().count() + done.out.lines().count(), 1);
    lab.write("k.cu", SCALE);
    lab.run("run-kernel k.cu").exits(0);
}
