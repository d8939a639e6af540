//! Kernels as projects keep them, and the causes of failed builds.

use crate::support::*;

const TWICE: &str = "kernel void twice(global real *x) { x[get_global_id(0)] *= 2; }\n";
/// The flags for PoCL and for Oclgrind, whose compilers name places and functions differently.
const DRIVERS: [&str; 2] = ["--quick", "--quick --check-memory"];

fn lab() -> Lab {
    let lab = Lab::new().pocl().oclgrind();
    lab.write("types.cl", "// Types.\ntypedef float real;\nkernel void helper(global int *x) {}");
    lab
}

fn first_result(lab: &Lab, flags: &str, status: i32) -> Value {
    lab.json(&format!("run-kernel {flags}"), status)["results"][0].clone()
}

#[test]
fn errors_keep_their_file_and_line_behind_a_prelude() {
    let lab = lab();
    lab.write("bad.cl", format!("\nR\"(\n{TWICE}real wrong = nothing;\n)\"\n"));
    lab.write("bad_prelude.cl", "\n\nint broken = ;");
    lab.write("good.cl", TWICE);
    for driver in DRIVERS {
        for (flags, file, line) in [
            ("bad.cl --prelude types.cl", "bad.cl", 4),
            ("good.cl --prelude types.cl --prelude bad_prelude.cl", "bad_prelude.cl", 3),
        ] {
            let place = &first_result(&lab, &format!("{flags} {driver}"), 1)["diagnostics"][0];
            assert_eq!((&place["file"], &place["line"]), (&json!(file), &json!(line)), "{driver}");
        }
        let report = lab.json(&format!("run-kernel good.cl --prelude types.cl {driver}"), 0);
        assert_eq!(column(&report["results"], "kernel"), json!(["twice"]));
    }
}

#[test]
fn preludes_are_probed_recorded_and_protected() {
    let lab = lab();
    lab.write("at.cl", "void set(global float *x, int n) {\n x[get_global_id(0) + 1] = n; }");
    lab.write(
        "k.cl",
        "kernel void k(global float *x, int n) { if (get_global_id(0) < n) set(x, n); }",
    );
    lab.run("run-kernel k.cl --prelude at.cl").says("line 2 of at.cl").says("--prelude at.cl");
    lab.run("run-kernel k.cl --prelude at.cl --save x=at.cl").exits(2);
    lab.run("run-kernel k.cl --prelude none.cl").exits(2).says("cannot read none.cl");
    lab.run("run-kernel k.cl --prelude at.cl --init --quick").exits(0);
    lab.run("run-kernel k.toml --quick").exits(0).says("1 passed");
}

#[test]
fn a_folder_has_kernels_of_every_usual_name() {
    let lab = lab();
    for name in ["a.opencl", "b.ocl", "c.clc"] {
        lab.write(&format!("all/{name}"), format!("const char *code = R\"cl({TWICE})cl\";"));
    }
    lab.run("run-kernel all --quick -D real=float").exits(0).says("3 passed");
}

#[test]
fn pasted_spaces_are_mended_and_pasted_signs_are_named() {
    let lab = lab();
    lab.write("mail.cl", TWICE.replace(' ', "\u{a0}"));
    lab.run("run-kernel mail.cl --quick -D real=int").exits(0).says("mail.cl:1 has non-breaking");
    lab.write("dash.cl", "// \u{2013}\nkernel void k(global int *x) { x[0] = N \u{2013} 1; }");
    lab.run("run-kernel dash.cl").exits(1).says("dash.cl:2, column 41 holds a typographic dash");
}

#[test]
fn a_failed_build_names_its_cause() {
    let lab = lab();
    let call = |call: &str| format!("kernel void k(global float *x) {{ x[0] = {call}; }}");
    let switch = "#if BITS == 32\ntypedef float real;\n#elif defined(WIDE)\n#define real double\n";
    for (code, cause) in [
        (format!("{switch}#endif\n{TWICE}"), "pass -D BITS=32 or -D WIDE"),
        (
            format!("{switch}#else\n#error no type\n#endif\n"),
            "#error: no type. Pass -D BITS=32 or -D WIDE",
        ),
        ("#ifndef N\n#error no size\n#endif\n".into(), "Pass -D N=VALUE"),
        ("#ifndef cl_khr_nothing\n#error no\n#endif\n".into(), "lacks cl_khr_nothing"),
        (call("sub_group_reduce_add(x[1])"), "this device has no sub-groups"),
        (format!("float f(float);\n{}", call("f(x[1])")), "f is declared and never defined"),
        (call("other(x[1])"), "put that first with --prelude"),
        (call("SCALE"), "-D SCALE=VALUE"),
    ] {
        lab.write("k.cl", &code);
        for driver in DRIVERS {
            let hint = first_result(&lab, &format!("k.cl {driver}"), 1)["hint"].to_string();
            assert!(hint.contains(cause), "{code}\n{driver}: {hint}");
        }
    }
}

#[test]
fn arguments_have_the_names_in_the_source_and_pocls_still_work() {
    let lab = lab();
    lab.write("k.cl", "kernel void k(global int *x, int min) { x[get_global_id(0)] = min; }");
    let case = "[[case]]\nargs = { _cl_min = 3 }\nexpect = { x = \"fill:3\" }";
    lab.write("old.toml", format!("source = \"k.cl\"\n{case}"));
    for driver in DRIVERS {
        lab.run(&format!("run-kernel k.cl -a min=3 -e x=fill:3 {driver}")).exits(0);
        lab.run(&format!("run-kernel old.toml {driver}")).exits(0);
    }
    lab.run("run-kernel k.cl --init").exits(0);
    assert!(!lab.read("k.toml").contains("_cl_"));
}
