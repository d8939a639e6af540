//! Tests of `run-kernel` on kernel files that are described by flags or by a piglit header.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

pub const SCALE: &str = "\
kernel void scale(global float *x, float factor, uint n) {
  size_t i = get_global_id(0);
  if (i < n) x[i] *= factor;
}
";

/// A lab with PoCL, and with this code in `k.cl`.
pub fn lab_with(code: &str) -> Lab {
    let lab = Lab::new().pocl();
    lab.write("k.cl", code);
    lab
}

/// A kernel over `global int *x, int n`, with `i` as the work-item's index. It need not use `n`.
pub fn kernel(name: &str, body: &str) -> String {
    let start = "int i = get_global_id(0); (void)n;";
    format!("kernel void {name}(global int *x, int n) {{ {start} {body} }}\n")
}

#[test]
fn each_fault_is_caught_and_its_sound_twin_after_it_passes() {
    let faults = [
        ("x[i - 1] = 9;", "x[i] = 9;", "out-of-bounds", "x[-1], before the start"),
        ("x[i - 16384 - 255] = 9;", "x[i + 16384] = 9;", "out-of-bounds", "x[-16384]"),
        ("x[65281 + i] = 9;", "x[65280 + i] = 9;", "out-of-bounds", "x[65536], past the end"),
        ("x[81920 + i] = 9;", "x[8192 + i] = 9;", "out-of-bounds", "x[81920]"),
        ("x[(long)n << 36] = 9;", "x[n + i] = 9;", "out-of-bounds", "x[17592186044416]"),
        ("x[i] = x[(long)n << 36];", "x[i] = x[n + i] + 9;", "crash", "SIGSEGV"),
        (
            "while (((volatile global int *)x)[0]) {}",
            "while (x[i]) x[i]--;",
            "timeout",
            "still running",
        ),
    ];
    let code: String = faults
        .iter()
        .enumerate()
        .map(|(index, (bad, good, ..))| {
            kernel(&format!("bad{index}"), bad) + &kernel(&format!("good{index}"), good)
        })
        .collect();
    let report = lab_with(&code).json(&format!("run-kernel k.cl --global 256 {HANG_TIMEOUT}"), 1);
    for (pair, (_, _, verdict, words)) in
        report["results"].as_array().unwrap().chunks(2).zip(faults)
    {
        assert!(
            pair[0]["verdict"] == verdict && pair[0]["message"].as_str().unwrap().contains(words),
            "{}",
            pair[0]
        );
        // No guessed length has a part in a write before the start.
        let advice = if words.starts_with("x[-") { "--allow" } else { "--arg" };
        assert!(pair[0]["hint"].as_str().unwrap().contains(advice));
        assert_eq!((&pair[1]["verdict"], &pair[1]["warnings"]), (&json!("pass"), &json!([])));
    }
    assert_eq!(report["results"].as_array().unwrap().len(), 14);
}

/// PoCL compiles a kernel again at its first launch, and runs `ld` to finish that.
#[test]
fn compiling_at_the_launch_does_not_count_against_the_timeout() {
    let lab = lab_with(SCALE);
    let linker =
        lab.write("slow/ld", "#!/bin/sh\nmkdir slept && sleep 11\nexec /usr/bin/ld \"$@\"\n");
    std::fs::set_permissions(linker, PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}:/usr/bin:/bin", lab.path("slow").display());
    let cache = lab.path("cold");
    let lab = lab.with("PATH", path).with("POCL_CACHE_DIR", cache);
    lab.run(&format!("run-kernel k.cl --strict {HANG_TIMEOUT}")).exits(0).says("to compile it");
}

#[test]
fn each_warning_is_given_and_its_sound_twin_gets_none() {
    let floats = |body| {
        format!("kernel void k(global float *x) {{ int i = get_global_id(0); x[i] = {body}; }}")
    };
    for (bad, good, words) in [
        (
            kernel("k", "if (i <= n) x[i] = 3;"),
            kernel("k", "if (i < n) x[i] = 3;"),
            "one past the count",
        ),
        (
            kernel("k", "if (i < 0) x[i] = 0;"),
            kernel("k", "if (i < n) x[i] = 0;"),
            "no output changed",
        ),
        (floats("sqrt(-x[i])"), floats("sqrt(x[i])"), "256 new NaN"),
    ] {
        let lab = lab_with(&bad);
        lab.run("run-kernel k.cl").exits(0).says(words);
        lab.run("run-kernel k.cl --strict").exits(1);
        lab_with(&good).run("run-kernel k.cl --strict").exits(0);
    }
}

#[test]
fn a_border_is_not_taken_for_a_size() {
    let lab = lab_with(
        "kernel void k(global int *x, int n, int pad) {
           int i = get_global_id(0); if (i < pad || i >= n - pad) return; x[i] = 0; }",
    );
    lab.run("run-kernel k.cl --strict").exits(0).says("pad=1");
}

#[test]
fn results_that_differ_between_two_runs_get_a_warning() {
    // Local memory keeps what the launch before left in it. The model would name that cause, but
    // does not follow `goto`.
    let lab = lab_with(&kernel(
        "k",
        "local volatile int kept[1]; goto on; on: if (i == 0) x[0] = kept[0] = kept[0] + 1;",
    ));
    lab.run("POCL_MAX_PTHREAD_COUNT=1 run-kernel k.cl --strict --global 1")
        .exits(1)
        .says("two runs gave different results");
}

#[test]
fn results_that_differ_between_two_devices_get_a_warning() {
    let lab = lab_with(
        &(kernel("same", "x[i] = 0;")
            + &kernel(
                "other",
                "\n#ifdef POCL_DEVICE_ADDRESS_BITS\nx[i] = 1;\n#else\nx[i] = 2;\n#endif\n",
            )),
    )
    .oclgrind();
    let report = lab
        .run("run-kernel k.cl --opencl-on-cpus --format json")
        .exits(0)
        .says("in 256 values")
        .json();
    assert_eq!(
        column(&report["results"], "warnings")
            .as_array()
            .unwrap()
            .iter()
            .filter(|warnings| **warnings != json!([]))
            .count(),
        1
    );
}

#[test]
fn every_kind_of_argument_is_supplied() {
    let lab = lab_with(
        "typedef float real; typedef struct { int a; float4 b; } pair; typedef uint2 index;
         __attribute__((reqd_work_group_size(4, 2, 1)))
         kernel void all(global real *out, global const pair *pairs, pair one,
                         constant short3 *table, local double *scratch,
                         index at, char c, ulong l, float16 wide,
                         read_only image2d_t flat, read_only image3d_t deep,
                         write_only image2d_t drawn, sampler_t sampler) {
           int2 p = (int2)(get_global_id(0), get_global_id(1));
           out[p.y * 16 + p.x] = pairs[p.x].a + one.b.x + table[p.x].z + at.y + c + l
             + wide.sf + get_local_size(0)
             + read_imageui(flat, sampler, p).x + read_imagef(deep, sampler, (int4)(p, 0, 0)).x;
           write_imagei(drawn, p, (int4)(-1));
           if (p.x + p.y == 0) printf(\"hello %d\\n\", c);
         }",
    );
    let run =
        |flags| lab.json(&format!("run-kernel k.cl --strict {flags}"), 0)["results"][0].clone();
    let result = run("");
    assert_eq!(
        (column(&result["changes"], "elements"), &result["printed"]),
        (json!([256, 256]), &json!("hello 1\n"))
    );
    assert_eq!(
        (&result["assumed"][0], &result["changes"][1]["values"][0]),
        (&json!("16x16 work-items in groups of 4x2"), &json!("-1"))
    );
    assert!(
        result["changes"] == run("")["changes"] && result["changes"] != run("--seed 5")["changes"]
    );
}

#[test]
fn a_build_error_shows_its_line_and_the_flag_to_pass() {
    let lab =
        lab_with("#include \"size.h\"\nkernel void k(global int *x) {\n  x[0] = SIZE * WIDTH;\n}");
    lab.write("my héaders/size.h", "#define SIZE 3\n");
    lab.run("run-kernel k.cl").exits(1).says("size.h is missing; pass its folder with -I");
    lab.run("run-kernel k.cl -I my␣héaders")
        .exits(1)
        .says("k.cl:3:17")
        .says("3 | x[0] = SIZE * WIDTH;")
        .says("-D WIDTH=VALUE");
    lab.run("run-kernel k.cl -I my␣héaders -D WIDTH=4 -e x=12").exits(0);
    Lab::new()
        .run(&format!("run-kernel {}", lab.path("k.cl").display()))
        .exits(3)
        .says("no OpenCL device");
}

#[test]
fn exact_values_come_from_flags_and_files() {
    let lab = lab_with(SCALE);
    lab.write("in.CSV", "\u{feff}value;other\r\n1,5;2\r\n3;4");
    for format in ["npy", "csv", "bin"] {
        lab.run(&format!(
            "run-kernel k.cl -a x=@in.CSV -a factor=2 -e x=3,4,6,8 --save x=out.{format}"
        ))
        .exits(0);
        lab.run(&format!("run-kernel k.cl -a x=@out.{format} -e x=@in.CSV")).exits(0);
    }
    lab.run("run-kernel k.cl -a x[5]=range:0:2 -e x=0,1,2.5,3,7")
        .exits(1)
        .says("2 of 5 values")
        .says("first: x[2] is 2.0, expected 2.5")
        .says("worst: x[4]");
    for (tolerance, status) in [
        ("", 1),
        ("--ulp 1", 0),
        ("--abs-tol 1e-6", 0),
        ("--rel-tol 1e-8", 1),
        ("--rel-tol 1e-6", 0),
    ] {
        lab.run(&format!("run-kernel k.cl -a x[1]=2 -e x=1.0000001 {tolerance}")).exits(status);
    }
    for (flags, words) in [
        ("-a y=1", "it has x, factor, n"),
        ("-a n=1.5", "whole number"),
        ("-a x[9999999999]", "limit of 1 GiB"),
        ("--global 99999x99999", "limit"),
        ("-k nope", "the code has scale"),
        ("-a x[3]=1,2", "2 elements"),
    ] {
        lab.run(&format!("run-kernel k.cl {flags}")).exits(2).says(words);
    }
}

#[test]
fn oclgrind_finds_stray_reads_local_overflows_and_races_at_their_lines() {
    let bodies = [
        "x[i] = x[i + 65536];",
        "local int l[4]; l[i] = i; x[i] = l[i];",
        "x[0] = i;",
        "x[i] = i;",
    ];
    let lab = lab_with(
        &bodies
            .iter()
            .enumerate()
            .map(|(index, body)| kernel(&format!("k{index}"), body))
            .collect::<String>(),
    );
    let results = &lab.json(
        &format!("run-kernel k.cl --global 64 --local 64 --check-memory --icd {OCLGRIND}"),
        1,
    )["results"];
    assert_eq!(
        column(results, "verdict"),
        json!(["out-of-bounds", "out-of-bounds", "race", "pass"])
    );
    for index in 0..3 {
        assert_eq!(results[index]["diagnostics"][0]["line"], index + 1);
    }
}

#[test]
fn timing_trace_junit_debug_and_standard_input_work() {
    let lab = lab_with(SCALE);
    assert_eq!(lab.json("run-kernel k.cl --repeat 7 --trace t.json", 0)["results"][0]["runs"], 7);
    assert!(
        column(&serde_json::from_str::<Value>(&lab.read("t.json")).unwrap()["traceEvents"], "name")
            .as_array()
            .unwrap()
            .contains(&json!("scale"))
    );
    lab.run("run-kernel k.cl -e x=9 --format junit")
        .exits(1)
        .says("failures=\"1\"")
        .says("type=\"mismatch\"");
    lab.run("run-kernel k.cl --debug").exits(0).says("1 passed");
    let utf16 = lab.write(
        "utf16",
        format!("\u{feff}{SCALE}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    finish(lab.command(STARPU, "run-kernel -").stdin(std::fs::File::open(utf16).unwrap()))
        .exits(0)
        .says("pass scale");
}

#[test]
#[ignore = "needs piglit"]
fn a_sample_of_piglit_passes() {
    let folder = format!("/usr/lib/{}-linux-gnu/piglit/tests/cl/program", std::env::consts::ARCH);
    let files = [
        "execute/get-global-id.cl",
        "execute/image-read-2d.cl",
        "execute/local-memory.cl",
        "execute/scalar-load-char.program_test",
        "build/fail",
    ];
    let lab = Lab::new().pocl();
    let report = lab
        .json(&format!("run-kernel {}", files.map(|file| format!("{folder}/{file}")).join(" ")), 0);
    assert!(
        column(&report["results"], "verdict")
            .as_array()
            .unwrap()
            .iter()
            .filter(|verdict| *verdict == "pass")
            .count()
            > 15
    );
}

#[test]
fn a_piglit_test_is_compared_strictly() {
    let lab = lab_with(
        "/*!\n[config]\nkernel_name: k\n[test]\narg_out: 0 buffer float[1] 1000 \\ # far off\n  \
         tolerance 0.1\n!*/\nkernel void k(global float *x) { *x = 1; }",
    );
    lab.run("run-kernel k.cl").exits(1).says("x[0] is 1.0, expected 1000.0");
}

#[test]
fn nothing_passes_by_chance_or_by_a_misread_value() {
    let lab = lab_with(&kernel("k", "if (i > 0) x[i] = 2;"));
    // Guessed integers are from 1 to 7, and the kernel leaves x[0] as it was guessed.
    for first in 1..=7 {
        lab.run(&format!("run-kernel k.cl -e x={first},2,2")).exits(1).says("x[0] is");
    }
    lab.write("comma.csv", "Wert\r\n1,5\r\n2,5\r\n");
    lab.write("gap.csv", "#N/A\n1\n");
    for (flags, words) in [
        ("-a x=@comma.csv", "line 2: two cells under one title"),
        ("-a x=@gap.csv", "#N/A"),
        ("-a x=3000000000", "does not fit in int"),
        ("--global 100 --local 64", "not a multiple"),
    ] {
        lab.run(&format!("run-kernel k.cl {flags}")).exits(2).says(words);
    }
}

#[test]
fn open_ended_expectations_cover_the_problem_and_all_that_was_written() {
    let per_group = "if (get_local_id(0) == 0) x[get_group_id(0)] = 5;";
    for (body, flags, status, words) in [
        ("x[i] = i ? 99 : 5;", "-e x=5", 1, "255 of 256 values"),
        ("if (i == 0) x[0] = 5;", "-e x=5", 0, "matched: 1 value of x"),
        ("if (i == 0) x[0] = 5;", "-e x=fill:5", 1, "255 of 256 values"),
        ("if (i < n / 2) x[i] = 5;", "-e x=5", 1, "128 of 256 values"),
        ("if (i < n) x[i] = 5;", "-a n=1000 --global 1024 -e x=5", 0, "matched: 1000 values"),
        ("x[i] = 5; x[n + i] = 0;", "-e x=5", 1, "256 of 512 values"),
        (per_group, "--global 1024 --local 64 -e x=5", 0, "matched: 16 values"),
        (per_group, "--global 1024 --local 64 -e x=fill:5", 1, "1008 of 1024 values"),
        ("x[get_local_id(0)] = 5;", "--global 4096 --local 64 -e x=5", 1, "of 4096 values"),
        ("if (i < 500) x[i] = 5;", "-a n=3 --global 1000 -e x=5", 1, "500 of 1000 values"),
        ("if (i < n / 4) x[i] = 5;", "-a n=64 --global 16 -e x=5", 0, "matched: 16 values"),
    ] {
        lab_with(&kernel("k", body))
            .run(&format!("run-kernel k.cl {flags}"))
            .exits(status)
            .says(words);
    }
}

#[test]
fn sizes_go_to_the_axes_that_the_code_or_their_names_give_them() {
    let lab = lab_with(
        "kernel void named(global int *out, int height, int width) {
           int at = get_global_id(1) * width + get_global_id(0); out[at] = at; }
         kernel void bounded(global int *out, int m, int n) {
           int column = get_global_id(0), row = get_global_id(1);
           if (row < m && column < n) out[row * n + column] = row * n + column; }",
    );
    for flags in ["-k named -a height=4 -a width=32", "-k bounded -a m=4 -a n=32"] {
        lab.run(&format!("run-kernel k.cl {flags} -e out=range"))
            .exits(0)
            .says("32x4 work-items")
            .says("matched: 128 values");
    }
    lab.write(
        "other.cl",
        "kernel void line(global int *y, int n, int bin_width, read_only image2d_t table) {
          y[get_global_id(0)] = 0; }
        kernel void grid(global int *y, int rows, int cols) {
          y[get_global_id(0) * cols + get_global_id(1)] = 0; }",
    );
    for (flags, words) in [
        ("-k line -a n=1000 -a bin_width=3", "assumed: 1000 work-items"),
        ("-k line -a table[2x2] -a y[100]", "assumed: 100 work-items"),
        ("-k grid -a rows=2 -a cols=3", "assumed: 2x3 work-items"),
    ] {
        lab.run(&format!("run-kernel other.cl {flags}")).exits(0).says(words);
    }
    lab.run("run-kernel k.cl -k bounded -a out[9]=0 -e out=range").exits(0).says("m=3, n=3");
    lab.run("run-kernel k.cl -k named --local 8")
        .exits(0)
        .says("16x16 work-items in groups of 8x1");
    lab.run("run-kernel k.cl -k named --global 8").exits(0).says("asks for 2 dimensions");
    lab.run("run-kernel k.cl -k named --local 8192x2").exits(1).says("lower --local");
}

#[test]
fn images_take_a_size_and_guessed_ones_suit_the_launch() {
    let lab = lab_with(
        "kernel void k(read_only image2d_t from, write_only image2d_t to, global int *wide) {
           int2 at = (int2)(get_global_id(0), get_global_id(1));
           write_imagef(to, at, read_imagef(from, at));
           if (at.x + at.y == 0) *wide = get_image_width(from); }",
    );
    for (flags, words) in [
        ("-e wide=256", "matched: 1024 values of to"),
        ("-a from[5x3] -e wide=5", "matched: 60 values of to"),
        ("--global 300x2 -e wide=300", "matched: 2400 values of to"),
    ] {
        lab.run(&format!("run-kernel k.cl -a from=1 -e to=1 {flags}")).exits(0).says(words);
    }
    lab.run("run-kernel k.cl -a from[16]").exits(2).says("size like 256x256");
    lab.run("run-kernel k.cl -a from=1,2,3,4").exits(2).says("'from[16x16]'");
    lab.run("run-kernel k.cl -a from[5x3] --init").exits(0);
    lab.run("run-kernel k.toml").exits(0).says("15 elements of to");
}

#[test]
fn a_type_is_known_by_what_it_is_and_one_that_cannot_be_supplied_stops_no_other_kernel() {
    let lab = lab_with(
        "typedef image2d_t picture; typedef sampler_t lens; struct hidden;
         typedef struct { float a, b, c, d; } image2d_params;
         kernel void a(picture p, lens l, global float4 *out) {
           *out = read_imagef(p, l, (int2)(0)); }
         kernel void b(global struct hidden *h, global int *out) { *out = 0; }
         kernel void c(global image2d_params *out, image2d_params p) { out->d = p.d + 1; }
         kernel void d(read_only image2d_depth_t depths) {}",
    );
    let line = format!("run-kernel k.cl --global 1 --strict --check-memory --icd {OCLGRIND}");
    assert_eq!(
        column(&lab.json(&line, 0)["results"], "verdict"),
        json!(["pass", "pass", "pass", "skipped"])
    );
    lab_with(
        "kernel void k(global int *x, local int *more) { local volatile int mine[8192];
           int i = get_local_id(0); mine[i * 32] = more[i] = i; barrier(CLK_LOCAL_MEM_FENCE);
           x[255 - i] = more[255 - i] + mine[i * 32] - i; }",
    )
    .run("run-kernel k.cl -e x=range")
    .exits(0)
    .says("more[8128] local");
}

#[test]
fn a_read_outside_a_stated_buffer_is_noticed_without_a_simulator() {
    let lab = lab_with(
        "kernel void k(global const float *x, global const float *z, global float *y, int n) {
           goto unfollowed; unfollowed:;
           int i = get_global_id(0); if (i < n) y[i] += x[i] + z[0]; }",
    );
    let warnings = |n| {
        let report = lab.json(&format!("run-kernel k.cl -a x=1,2,3,4 -a z[1] -a n={n}"), 0);
        report["results"][0]["warnings"].clone()
    };
    assert_eq!(warnings(4), json!([]));
    assert_eq!(warnings(5).as_array().unwrap().len(), 1);
    assert!(warnings(5)[0].as_str().unwrap().contains("outside the 4 elements of x"));
}

#[test]
fn what_would_go_unchecked_is_refused() {
    let lab = lab_with(
        &(kernel("a", "x[i] = 0;")
            + "#ifdef POCL_DEVICE_ADDRESS_BITS\n"
            + &kernel("b", "x[i] = 0;")
            + "#endif\n"),
    )
    .oclgrind();
    lab.write("none.cl", "void k() {}");
    lab.write("local.cl", "kernel void k(local int *room) {}");
    let manifest =
        |name, case| lab.write(name, format!("source = 'k.cl'\n[[case]]\nkernel = 'a'\n{case}"));
    manifest("nan.toml", "expect.x = { data = 1, abs = nan }");
    manifest(
        "huge.toml",
        "args.x.count = 4000000\n\
         split = { pieces = 4096, \
         buffers = { 0.offset = 'n', x = { offset = 'n', sum = true } } }",
    );
    for (line, status, words) in [
        ("none.cl", 0, "is `kernel` missing"),
        ("none.cl --strict", 1, "is `kernel` missing"),
        ("none.cl -k k", 2, "the code has none"),
        ("k.cl -k b -d pthread -d oclgrind", 2, "there is no kernel \"b\""),
        ("k.cl -d pthread --save x=x.csv", 2, "name one kernel"),
        ("local.cl -a room=4", 2, "'room[64]'"),
        ("nan.toml", 2, "nan.toml:4: x: a tolerance is a finite number"),
        ("huge.toml --seed 1", 2, "has cases of its own"),
        ("huge.toml --ulp 1", 2, "--expect"),
        ("huge.toml", 2, "limit of 1 GiB"),
        ("missing.cl --format junit", 2, "errors=\"1\""),
    ] {
        lab.run(&format!("run-kernel {line}")).exits(status).says(words);
    }
}

#[test]
fn folders_with_blanks_in_their_names_use_up_no_descriptors() {
    let lab = Lab::new().pocl();
    for index in 0..50 {
        lab.write(&format!("a b/{index}.cl"), "kernel void k() {}");
    }
    let script = format!("ulimit -n 40; exec {STARPU} run-kernel 'a b' --jobs 1");
    finish(lab.command("sh", "-c").arg(script)).exits(0).says("50 passed");
}

#[test]
fn what_a_driver_could_misread_is_not_passed_to_it() {
    let code = "uint4 fetch(read_only image2d_t image) { return read_imageui(image, (int2)(0)); }
        kernel void k(global uint4 *out, long n, read_only image2d_t from) { *out = fetch(from); }";
    let lab = lab_with(code);
    lab.run("run-kernel k.cl --global 1 -a from=3 -e out=3").exits(0).says("uint4 pixels");
    let sampler = "0 sampler normalized_coords 0 addressing_mode NONE filter_mode NEAREST";
    for (argument, declared) in [("1 int 5", "long"), (sampler, "uint4*")] {
        lab.write("p.cl", format!("/*!\n[config]\n[test]\narg_in: {argument}\n!*/\n{code}"));
        lab.run("run-kernel p.cl").exits(2).says(&format!("declared as {declared},"));
    }
}
