//! Tests of how `run-kernel` tries to break a kernel, and of the guesses that must not.

use crate::kernels::lab_with;
use crate::support::*;

const TWICE: &str = "kernel void k(global float *x, int n) {
    int i = get_global_id(0);
    if (i < n) x[i] *= 2;
}";

const PRODUCT: &str = "#define AT(row, column, stride) ((row) * (stride) + (column))
kernel void k(global const float *a, global const float *b, global float *c,
              int ni, int nj, int nk, int c_offset) {
    int j = get_global_id(0), i = get_global_id(1);
    if (i >= ni || j >= nj) return;
    float sum = 0;
    for (int l = 0; l < nk; l++) sum += a[AT(i, l, nk)] * b[AT(l, j, nj)];
    c[c_offset + AT(i, j, nj)] += sum;
}";

const TOTAL: &str = "kernel void k(global const int *x, global int *sum, local int *part, int n) {
    int t = get_local_id(0), i = get_global_id(0);
    part[t] = 0;
    if (i < n) part[t] = x[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (t > 0) return;
    int all = 0;
    for (int l = 0; l < get_local_size(0); l++) all += part[l];
    atomic_add(sum, all);
}";

const SLOPE: &str =
    "kernel void k(global const float *in, global float *out, int width, int height) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= width || y >= height) return;
    float left = x > 0 ? in[y * width + x - 1] : 0;
    float below = in[min(y + 1, height - 1) * width + x];
    out[y * width + x] = below - left;
}";

const WORDS: &str = "kernel void k(global const char *bytes, global int *out, int n) {
    int i = get_global_id(0);
    if (i < n) out[i] = *(global const int *)(bytes + 4 * i);
}";

const ROWS: &str = "kernel void k(global float *m, global float *sums, global float2 *pairs,
    int rows, int cols, int mode) { int row = get_global_id(0); if (row >= rows) return;
    global float *p = m + row * cols, *end = p + cols;
    while (p < end) sums[row] += *p++;
    switch (mode) { case 0: sums[row] = -sums[row]; break;
        case 2: sums[row] *= sums[row]; }
    float2 pair; pair.x = 1; pairs[row] = (float2)(1);
    sums[row] += m[(int)clz(1u) - 31];
}";

/// A sound kernel, the text to replace in it and its replacement, and the bug's kind and line.
const BUGS: [(&str, &str, &str, &str, u64); 19] = [
    (TWICE, "if (i < n)", "", "missing-guard", 3),
    (TWICE, "i < n", "i <= n", "off-by-one", 3),
    (PRODUCT, " || j >= nj", "", "missing-guard", 8),
    (PRODUCT, "l < nk", "l <= nk", "off-by-one", 7),
    (PRODUCT, "AT(i, l, nk)", "AT(i, l, ni)", "wrong-stride", 7),
    (PRODUCT, "c_offset + ", "", "ignored-offset", 8),
    (PRODUCT, "sum = 0", "sum", "uninitialised", 7),
    (TOTAL, "part[t] = 0;", "", "uninitialised", 8),
    (TOTAL, "barrier(CLK_LOCAL_MEM_FENCE);", "", "race", 8),
    (TOTAL, "CLK_LOCAL_MEM_FENCE", "CLK_GLOBAL_MEM_FENCE", "race", 8),
    (TOTAL, "barrier(", "if (i < n) barrier(", "divergent-barrier", 5),
    (TOTAL, "atomic_add(sum, all)", "*sum += all", "race", 9),
    (SLOPE, "x > 0", "true", "out-of-bounds", 4),
    (SLOPE, "height - 1", "height", "off-by-one", 5),
    (WORDS, "4 * i", "4 * i + 1", "misaligned", 3),
    (ROWS, "p < end", "p <= end", "off-by-one", 4),
    (ROWS, "sums[row] *= sums[row]", "sums[row] *= m[(row + 1) * cols]", "off-by-one", 6),
    (ROWS, "(float2)(1)", "pair", "uninitialised", 7),
    (ROWS, "clz(1u) - 31", "clz(1u) - 32", "out-of-bounds", 8),
];

/// A lab in which Oclgrind is installed but not registered, as its package leaves it.
pub fn with_oclgrind_installed(lab: Lab) -> Lab {
    let link = lab.path("root/usr/lib/oclgrind/liboclgrind-rt-icd.so");
    std::fs::create_dir_all(link.parent().unwrap()).unwrap();
    std::os::unix::fs::symlink(OCLGRIND, link).unwrap();
    lab
}

pub fn first_result(lab: &Lab, flags: &str, status: i32) -> Value {
    lab.json(&format!("run-kernel {flags}"), status)["results"][0].clone()
}

/// Runs a printed command in a shell.
pub fn paste(lab: &Lab, command: &Value) -> Done {
    let script = format!("starpu() {{ '{STARPU}' \"$@\"; }}; {}", command.as_str().unwrap());
    finish(lab.command("sh", "-c").arg(script))
}

#[test]
fn each_kind_of_bug_is_named_at_its_line_with_no_simulator() {
    for (sound, old, new, kind, line) in BUGS {
        assert_eq!(sound.matches(old).count(), 1, "{old}");
        let lab = lab_with(&sound.replace(old, new));
        let result = first_result(&lab, "k.cl --strict", 1);
        let suspicion = &result["suspicions"][0];
        assert_eq!(
            (&suspicion["kind"], &suspicion["line"]),
            (&json!(kind), &json!(line)),
            "{result}"
        );
        let command = suspicion["command"].as_str().unwrap();
        let mut warnings = result["warnings"].as_array().unwrap().iter();
        assert!(warnings.any(|warning| warning.as_str().unwrap().ends_with(command)), "{result}");
    }
}

#[test]
fn their_sound_twins_pass_quietly_with_and_without_oclgrind() {
    for sound in [TWICE, PRODUCT, TOTAL, SLOPE, WORDS, ROWS] {
        let lab = with_oclgrind_installed(lab_with(sound));
        for flags in ["", "--no-oclgrind"] {
            lab.run(&format!("run-kernel k.cl --strict {flags}")).exits(0).says("pass k");
        }
    }
}

#[test]
fn a_printed_command_shows_the_fault_on_oclgrind() {
    for (sound, old, new, verdict) in [
        (TWICE, "i < n", "i <= n", "out-of-bounds k"),
        (PRODUCT, "AT(i, l, nk)", "AT(i, l, ni)", "out-of-bounds k"),
        (TOTAL, "atomic_add(sum, all)", "*sum += all", "race k"),
        (WORDS, "4 * i", "4 * i + 1", "misaligned k"),
    ] {
        let lab = with_oclgrind_installed(Lab::new().pocl());
        lab.write("a $(b)/it's.cl", sound.replace(old, new).replace("void k", "void NAME"));
        let suspicion = &first_result(&lab, "a␣$(b) -D NAME=k", 0)["suspicions"][0];
        assert!(suspicion["message"].as_str().unwrap().contains("(on Oclgrind: "), "{suspicion}");
        paste(&lab, &suspicion["command"]).exits(1).says(verdict);
    }
}

#[test]
fn without_oclgrind_a_printed_command_shows_a_stray_write_on_the_device() {
    let lab = lab_with(&TWICE.replace("if (i < n)", ""));
    let suspicion = &first_result(&lab, "k.cl", 0)["suspicions"][0];
    paste(&lab, &suspicion["command"]).exits(1).says("out-of-bounds k").says("past the end");
}

#[test]
fn a_suspect_kernel_is_not_headed_pass_and_fails_only_with_strict() {
    let lab = lab_with(&TWICE.replace("i < n", "i <= n"));
    lab.run("run-kernel k.cl").exits(0).says("suspect k").says("reproduce: starpu run-kernel");
    assert_eq!(first_result(&lab, "k.cl", 0)["verdict"], "pass");
    lab.run("run-kernel k.cl --strict --quick").exits(0).says("pass k");
}

#[test]
fn a_manifest_gets_the_same_probes_unless_its_case_is_quick() {
    let lab = lab_with(&TWICE.replace("i < n", "i <= n"));
    let unaided = first_result(&lab, "k.cl --init", 0)["warnings"].clone();
    assert_eq!(first_result(&lab, "k.toml --strict", 1)["warnings"], unaided);
    lab.write("k.toml", lab.read("k.toml").replace("[[case]]", "[[case]]\nquick = true"));
    lab.run("run-kernel k.toml --strict").exits(0);
}

#[test]
fn a_kernel_with_a_contract_gets_inputs_that_meet_it() {
    let code = "#define SIDE 700
        #define TILE 4
        kernel void pivot(global float *m, int k, int n) {
            int j = get_global_id(0); if (j > k && j < n) m[k * n + j] /= m[k * n + k]; }
        kernel void fixed(global float *m) {
            int i = get_global_id(0);
            if (i < SIDE) for (int j = 1; j < SIDE; j++) m[i * SIDE + j] -= m[i * SIDE + j - 1]; }
        kernel void tiled(global float *m, int pitch) {
            local float tile[TILE][TILE];
            int x = get_local_id(0), y = get_local_id(1);
            int at = get_global_id(1) * pitch + get_global_id(0);
            tile[y][x] = m[at]; barrier(CLK_LOCAL_MEM_FENCE); m[at] = tile[x][y]; }
        kernel void bytes(global char *rows, ulong step, int count) {
            int i = get_global_id(0); if (i < count) *(global float *)(rows + i * step) = i; }
        kernel void between(global float *x, float from, float to) {
            x[get_global_id(0)] = (x[get_global_id(0)] - from) / (to - from); }
        kernel void sparse(global const uint *starts, global const float *v, global float *y, int n) {
            int row = get_global_id(0); if (row >= n) return;
            uint length = starts[row + 1] - starts[row];
            for (uint e = 0; e < length; e++) y[row] += v[starts[row] + e]; }
        kernel void ghosts(global const float *u, global float *v, int n) {
            int i = get_global_id(0) + 1; if (i <= n) v[i] = u[i - 1] + u[i + 1]; }
        kernel void partial(global const float *x, global float *sums, int n) {
            float sum = 0;
            for (int i = get_global_id(0); i < n; i += get_global_size(0)) sum += x[i];
            sums[get_global_id(0)] = sum; }";
    let lab = with_oclgrind_installed(lab_with(code));
    for flags in ["", "--check-memory"] {
        let report = lab.json(&format!("run-kernel k.cl --strict {flags}"), 0);
        let results = report["results"].as_array().unwrap();
        assert_eq!(results.len(), 8);
        for result in results {
            let values = result["changes"][0]["values"].to_string();
            assert!(values.starts_with("[\"") && !values.contains("inf"), "{result}");
        }
    }
}

#[test]
fn structs_and_void_pointers_do_real_work_and_do_the_same_from_a_manifest() {
    let lab = lab_with(
        "typedef struct { float gain; int n; } Settings; typedef struct { char tag; float mass; } Body;
         kernel void k(global void *out, global const Body *bodies, Settings s) {
           int i = get_global_id(0);
           if (i < s.n) ((global float *)out)[i] = 4 + bodies[i].mass * s.gain; }",
    );
    let unaided = first_result(&lab, "k.cl --strict --init", 0);
    assert!(unaided["assumed"].to_string().contains("s={gain=0.5, n=256}"), "{unaided}");
    assert_eq!(unaided["changes"][0]["elements"], 256);
    let first: f64 = unaided["changes"][0]["values"][0].as_str().unwrap().parse().unwrap();
    assert!((4.125..=4.5).contains(&first), "{first}");
    assert_eq!(first_result(&lab, "k.toml --strict", 0)["changes"], unaided["changes"]);
}

#[test]
fn a_loop_bound_is_a_size_and_a_stated_one_of_1_is_called_degenerate() {
    let lab = lab_with(PRODUCT);
    lab.run("run-kernel k.cl").exits(0).says("nk=16");
    lab.run("run-kernel k.cl -a nk=1").exits(0).says("with nk=1 the problem is degenerate");
}

#[test]
fn a_crash_behind_a_switch_is_reached_and_told_with_its_inputs() {
    let body = "if (passes > 1) x[get_global_id(0) + (1L << 40)] = 1;";
    let modelled = lab_with(&format!("kernel void k(global float *x, int passes) {{ {body} }}"));
    modelled.run("run-kernel k.cl").exits(1).says("out-of-bounds k").says("passes=2");
    let unmodelled =
        lab_with(&format!("kernel void k(global float *x, int passes) {{ goto on; on: {body} }}"));
    unmodelled.run("run-kernel k.cl").exits(0).says("no output changed").says("1 unchecked");
    unmodelled.run("run-kernel k.cl -a passes=2").exits(1).says("crash k");
}

#[test]
fn code_that_the_model_cannot_follow_goes_to_oclgrind_and_says_what_is_unchecked() {
    let code = |start| {
        format!(
            "kernel void k(global int *x) {{ goto on; on:;\n int v{start};\n x[get_global_id(0)] += v; }}"
        )
    };
    let lab = with_oclgrind_installed(lab_with(&code("")));
    let suspicion = &first_result(&lab, "k.cl --strict", 1)["suspicions"][0];
    assert_eq!((&suspicion["kind"], &suspicion["line"]), (&json!("uninitialised"), &json!(3)));
    lab.write("k.cl", code(" = 1"));
    lab.run("run-kernel k.cl --strict").exits(0).says("unchecked: awkward sizes. ").says("goto");
    lab.run("run-kernel k.cl --strict --no-oclgrind").exits(0).says("without Oclgrind, races");
}

#[test]
fn a_stated_group_that_overruns_a_local_array_is_suspected() {
    let lab = lab_with(
        "kernel void k(global int *x) { local int kept[64]; int t = get_local_id(0);
           kept[t] = t; barrier(CLK_LOCAL_MEM_FENCE); x[get_global_id(0)] = kept[t ^ 1]; }",
    );
    lab.run("run-kernel k.cl --strict --local 64").exits(0);
    lab.run("run-kernel k.cl --strict --local 66").exits(1).says("kept[64], past the end");
}

#[test]
fn a_bug_in_a_header_is_placed_there() {
    let lab = lab_with(
        "#include \"sum.h\"\nkernel void k(global int *x) { x[get_global_id(0)] = sum(3); }",
    );
    lab.write("sum.h", "int sum(int n) {\n  int all;\n  while (n) all += n--;\n  return all;\n}");
    let suspicion = &first_result(&lab, "k.cl", 0)["suspicions"][0];
    assert!(
        suspicion["file"].as_str().unwrap().ends_with("sum.h") && suspicion["line"] == 3,
        "{suspicion}"
    );
}

#[test]
fn less_common_c_is_followed_rightly() {
    let lab = lab_with(
        r"typedef struct Pair Pair; struct Pair { int n; };
          constant int LENGTH = 8;
          kernel void shadows(global int *x) { const int LENGTH = 2; x[get_global_id(0)] = LENGTH; }
          kernel void forward(global int *x, Pair p) {
            int i = get_global_id(0), kept[LENGTH];
            kept[7] = 9;
            if (i < p.n) x[i + '\n' - 10 + '\0'] = kept['\a']; }
          kernel void picked(global const int *key, global int *found) {
            switch (key[get_global_id(0)]) { case 9: case 0: *found = get_global_id(0); } }",
    );
    let results = &lab.json("run-kernel k.cl --strict", 0)["results"];
    assert_eq!(
        (&results[1]["notes"], &results[1]["changes"][0]["elements"]),
        (&json!([]), &json!(256))
    );
}

#[test]
fn a_declaration_that_differs_between_devices_is_not_taken_from_the_model() {
    let lab = lab_with(
        "kernel void k(global int *x\n#ifndef POCL_DEVICE_ADDRESS_BITS\n, int step\n#endif\n) {
           x[get_global_id(0)] = 9; }",
    );
    lab.oclgrind()
        .run("run-kernel k.cl -d oclgrind -d pthread --strict")
        .exits(0)
        .says("unchecked");
}

#[test]
fn guesses_follow_a_stated_vector_of_sizes_and_fit_stated_buffers() {
    let lab = lab_with(
        "constant int ONES[][2] = {1, 1, 1, 1};
         kernel void k(global int *out, global const int *taps, int2 size, int passes) {
           int x = get_global_id(0), y = get_global_id(1);
           if (x >= size.x || y >= size.y) return;
           int sum = sizeof ONES / sizeof ONES[0];
           for (int pass = 0; pass < passes; pass++) sum += taps[pass];
           out[y * size.x + x] = sum; }",
    );
    lab.run("run-kernel k.cl --strict -a size=20,30 -a out[600] -a taps=3,4 -e out=9")
        .exits(0)
        .says("20x30 work-items")
        .says("passes=2");
}

#[test]
fn sizes_that_multiply_beyond_any_buffer_are_guessed_smaller() {
    let lab = lab_with(
        "kernel void k(global float *x, int depth, int height, int width) {
           for (int i = get_global_id(0); i < depth * height * width; i += get_global_size(0))
             x[2 * i] *= 2; }",
    );
    lab.run("run-kernel k.cl --strict").exits(0).says("changed: 4096 elements");
}
