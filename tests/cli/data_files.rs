//! Data files are read rightly, or refused with the cause.

use crate::kernels::lab_with;
use crate::support::*;

const KEEP: &str = "kernel void keep(global float *x) {}";

#[test]
fn comments_titles_and_stray_tabs_change_no_value() {
    let lab = lab_with(KEEP);
    for text in ["# run 1; seed 2\n1,2\n3,4", "\"re; V\",\"im; V\"\n1,2\n3,4", "1,2\t\n3,4"] {
        lab.write("x.csv", text);
        lab.run("run-kernel k.cl -a x=@x.csv -e x=1,2,3,4").exits(0).says("matched: 4 values");
    }
}

#[test]
fn a_missing_value_is_named_and_shifts_nothing() {
    let lab = lab_with(KEEP);
    for (text, place) in [
        ("1,2,3\n4,5,\n7,8,9", "line 2, cell 3"),
        ("v\n1\n\"\"\n3", "line 3, cell 1"),
        ("NA\n1\n2", "line 1, cell 1"),
    ] {
        lab.write("x.csv", text);
        for flag in ["-a", "-e"] {
            lab.run(&format!("run-kernel k.cl {flag} x=@x.csv"))
                .exits(2)
                .says(&format!("x.csv: {place}"));
        }
    }
}

#[test]
fn pandas_index_is_left_out_with_a_note() {
    let lab = lab_with(KEEP);
    lab.write("x.csv", ",a,b\n0,1.5,2.5\n1,3.5,4.5\n");
    for flags in ["-a x=@x.csv -e x=1.5,2.5,3.5,4.5", "-a x=1.5,2.5,3.5,4.5 -e x=@x.csv"] {
        lab.run(&format!("run-kernel k.cl {flags}"))
            .exits(0)
            .says("x.csv: its first column is an index");
    }
}

#[test]
fn text_and_archives_do_not_pass_for_raw_bytes() {
    let lab = lab_with(KEEP);
    lab.write("x.dat", "1 2 3 4\n");
    lab.write("x.npz", b"PK\x03\x04\x14\0\0\0");
    lab.run("run-kernel k.cl -a x=@x.dat").exits(2).says("it holds text");
    lab.run("run-kernel k.cl -a x=@x.npz").exits(2).says("save one array as .npy");
    lab.write("x.dat", [1f32, 2.0].map(f32::to_ne_bytes).concat());
    lab.run("run-kernel k.cl -a x=@x.dat -e x=1,2 --save x=x.npy").exits(0);
    std::fs::rename(lab.path("x.npy"), lab.path("x.npy.old")).unwrap();
    lab.run("run-kernel k.cl -a x=@x.npy.old -e x=1,2").exits(0);
}

#[test]
fn expected_values_may_come_through_a_pipe() {
    let lab = lab_with("kernel void k(global uchar *x) { x[get_global_id(0)] = 65; }");
    for (expected, status) in [("AAAA", 0), ("AABA", 1)] {
        let script =
            format!("printf {expected} | {STARPU} run-kernel k.cl -a 'x[4]' -e x=@/dev/stdin");
        finish(lab.command("sh", "-c").arg(script)).exits(status);
    }
}

#[test]
fn a_buffer_of_many_chunks_is_judged_to_its_last_element() {
    let lab = lab_with("kernel void k(global int3 *x) { x[200000].z = 7; }");
    let result =
        &lab.json("run-kernel k.cl --global 1 -a x[200001]=0 -e x=fill:0", 1)["results"][0];
    assert_eq!(result["changes"][0]["first_index"], 200_000);
    assert_eq!(column(&result["mismatches"][0]["first"], "at"), json!(["x[200000].s2"]));
}

/// The most memory that the command's own process had, in KiB.
fn peak_kib(lab: &Lab, line: &str) -> u64 {
    let (mut child, mut peak) =
        (lab.command(STARPU, line).stdout(std::process::Stdio::null()).spawn().unwrap(), 0);
    let status_file = format!("/proc/{}/status", child.id());
    wait_until("the command has ended", || {
        let status = std::fs::read_to_string(&status_file).unwrap_or_default();
        let high_water = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        peak = high_water.map_or(peak, |text| text.trim_end_matches("kB").trim().parse().unwrap());
        child.try_wait().unwrap().is_some()
    });
    assert!(child.wait().unwrap().success());
    peak
}

#[test]
fn a_cases_outputs_are_let_go_before_the_next_case() {
    const BUFFER_KIB: u64 = 4096;
    let lab = lab_with("kernel void k(global long *x) { x[get_global_id(0)] = 9; }");
    let case = format!(
        "[[case]]\nkernel = 'k'\nglobal = 64\nargs.x = {{ count = {}, data = 'fill:0' }}\n",
        BUFFER_KIB * 128
    );
    lab.write("k.toml", format!("source = 'k.cl'\n{}", case.repeat(30)));
    for flags in ["", "--bless"] {
        let peak = peak_kib(&lab, &format!("run-kernel k.toml {flags}"));
        assert!((BUFFER_KIB..20 * BUFFER_KIB).contains(&peak), "{flags}: {peak} KiB");
    }
}

/// A file as `numpy.save` writes it, whose floats are 0, 1, 2 and so on.
fn counting_npy(description: &str, is_fortran: bool, shape: &str, floats: u8) -> Vec<u8> {
    let order = if is_fortran { "True" } else { "False" };
    let header =
        format!("{{'descr': {description}, 'fortran_order': {order}, 'shape': ({shape}), }}");
    let latin_1 = format!("{header:117}\n").chars().map(|sign| sign as u8).collect::<Vec<_>>();
    let values = (0..floats).flat_map(|value| f32::from(value).to_le_bytes()).collect();
    [b"\x93NUMPY\x01\x00\x76\x00".to_vec(), latin_1, values].concat()
}

#[test]
fn the_shape_order_and_type_of_a_npy_file_are_heeded() {
    let lab = Lab::new().pocl();
    let firsts = |element: &str, file: Vec<u8>, expected: &str| {
        let code = format!(
            "typedef struct {{ float x; float é; }} P;
             kernel void k(global const {element} *a, global float *b) {{ b[get_global_id(0)] = a[get_global_id(0)].x; }}"
        );
        lab.write("k.cl", code);
        lab.write("a.npy", file);
        lab.run(&format!("run-kernel k.cl --quick -a a=@a.npy -e b={expected} --strict"))
    };
    firsts("float3", counting_npy("'<f4'", false, "4, 3", 12), "0,3,6,9").exits(0);
    firsts("float3", counting_npy("'<f4'", false, "3, 4", 12), "0,4,8").exits(0).says("padding");
    firsts("float4", counting_npy("'<f4'", false, "4, 3", 12), "0,4,8")
        .exits(2)
        .says("[4, 3]")
        .says("float4");
    firsts("float3", counting_npy("'<f4'", true, "4, 3", 12), "0,1,2,3").exits(0);
    firsts("float2", counting_npy("'<c8'", false, "3,", 6), "0,2,4").exits(0);
    firsts("float2", counting_npy("'<c8'", true, "2, 2", 8), "0,4,2,6").exits(0);
    firsts("int2", counting_npy("'<c8'", false, "3,", 6), "0,2,4").exits(2).says("complex");
    firsts("P", counting_npy("[('é', '<f4'), ('x', '<f4')]", false, "2,", 4), "1,3").exits(0);
}

#[test]
fn the_rows_of_a_text_file_are_not_cut_across_vectors() {
    let lab = Lab::new().pocl();
    lab.write("a.csv", "1,2,3\n4,5,6\n7,8,9\n1,2,3\n");
    lab.write("k.cl", "kernel void k(global T *a) { a[get_global_id(0)] += 1; }");
    lab.run("run-kernel k.cl --quick -D T=float4 -a a=@a.csv").exits(2).says("rows of 3");
    lab.run("run-kernel k.cl --quick -D T=float3 -a a=@a.csv").exits(0).says("4 elements");
}
