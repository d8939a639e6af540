//! Tests of `--require`, of the contracts that are found, and of guesses that a real host could
//! pass.

use crate::kernels::lab_with;
use crate::probes::first_result;
use crate::support::*;

const QUADS: &str = "kernel void quads(global float *x, int n) {
    int i = 4 * get_global_id(0);
    if (i < n) vstore4(vload4(0, x + i) * 2, 0, x + i); }
kernel void plain(global float *x, int n) { int i = get_global_id(0); if (i < n) x[i] *= 2; }";

const LAST_STAGE: &str = "kernel void last(global float *part, global float *total) {
    int l = get_local_id(0), g = get_global_id(0);
    for (int s = get_local_size(0) / 2; s > 0; s /= 2) {
        if (l < s) part[g] = part[l] + part[l + s];
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
    if (g == 0) *total = part[0]; }";

#[test]
fn a_wrong_guard_stays_a_suspicion_until_its_contract_is_stated() {
    let lab = lab_with(QUADS);
    let result = first_result(&lab, "k.cl -k quads --strict", 1);
    assert_eq!(
        (&result["suspicions"][0]["kind"], &result["requires"]),
        (&json!("missing-guard"), &json!(["n % 4 == 0"]))
    );
    let result = first_result(&lab, "k.cl -k quads --strict --require n%4==0", 0);
    assert_eq!((&result["notes"], &result["requires"]), (&json!([]), &json!([])));
    // A contract excuses only what it rules out.
    lab.run("run-kernel k.cl -k quads --strict --require n%2==0").exits(1).says("missing guard");
    lab.run("run-kernel k.cl -k quads --init").exits(0);
    assert!(!lab.read("k.toml").contains("require"));
}

#[test]
fn a_contract_that_the_code_was_written_for_is_a_note_which_init_writes_down() {
    let lab = lab_with(LAST_STAGE);
    lab.run("run-kernel k.cl --strict --init").exits(0).says("it needs a single work-group");
    assert!(lab.read("k.toml").contains(r#"require = ["get_num_groups(0) == 1"]"#));
    assert_eq!(first_result(&lab, "k.toml --strict", 0)["notes"], json!([]));
    lab.run("run-kernel k.cl --global 64 --local 32 -a part[64]").exits(1).says("data race");
    lab.run("run-kernel k.cl --global 64 --local 32 --require get_num_groups(0)==1")
        .exits(2)
        .says("does not hold with 2 groups");
}

#[test]
fn guesses_keep_to_conditions_on_arguments_fields_macros_and_the_launch() {
    let lab = lab_with(
        "typedef struct { int count; float gain; } Settings;
         kernel void k(global int *seen, int n, int m, float share, Settings s) {
           if (get_global_id(0)) return;
           seen[0] = n; seen[1] = m; seen[2] = share * 1000; seen[3] = s.count;
           seen[4] = get_global_size(0); seen[5] = get_local_size(0); }",
    );
    let conditions = [
        "n%TILE==3&&n>1000",
        "m==2*n",
        "share>0&&share<0.1",
        "s.count==7",
        "get_local_size(0)==TILE",
        "get_num_groups(0)==3",
    ];
    let flags = conditions.map(|own| format!("--require {own}")).join(" ");
    lab.run(&format!("run-kernel k.cl -D TILE=8 {flags} -a seen[6] --save seen=seen.csv")).exits(0);
    let seen = Vec::from_iter(
        lab.read("seen.csv").split([',', '\n']).filter_map(|cell| cell.trim().parse::<i64>().ok()),
    );
    let [n, m, share, count, global, local] = seen[..] else { panic!("{seen:?}") };
    assert!(n % 8 == 3 && n > 1000 && m == 2 * n && (1..100).contains(&share), "{seen:?}");
    assert_eq!([count, global, local], [7, 24, 8]);
}

#[test]
fn a_contract_that_cannot_be_kept_or_read_is_an_error() {
    let lab = lab_with(QUADS);
    for (flags, words) in [
        ("--require n%4==0 -a n=10", "'n%4==0' does not hold with n=10"),
        ("--require n>5&&n<3", "no values were found"),
        ("--require n/0==1", "no values were found"),
        ("--require size>1", "size is neither a scalar"),
        ("--require n=4", "is no condition"),
        ("--require get_local_size(3)==1", "is no condition"),
        ("--require n%4==0 --sweep n=5,6", "no variant can be run"),
    ] {
        lab.run(&format!("run-kernel k.cl -k quads {flags}")).exits(2).says(words);
    }
    lab.write("k.toml", "source = \"k.cl\"\nrequire = [\"n %\"]\n");
    lab.run("run-kernel k.toml").exits(2).says("k.toml:2").says("is no condition");
}

#[test]
fn sweeps_and_references_keep_to_the_contract() {
    let lab = lab_with(QUADS);
    let report = lab.json("run-kernel k.cl -k quads --require n%4==0 --sweep n=8,10,12", 0);
    let verdicts =
        Vec::from_iter(
            report["results"].as_array().unwrap().iter().map(|own| {
                (own["variant"]["n"].as_str().unwrap(), own["verdict"].as_str().unwrap())
            }),
        );
    assert_eq!(verdicts, [("8", "pass"), ("10", "skipped"), ("12", "pass")]);

    lab.run("run-kernel k.cl -k quads --against plain").exits(1);
    lab.run("run-kernel k.cl -k quads --against plain --require n%4==0 --strict")
        .exits(0)
        .says("other sets of inputs")
        .never_says("unchecked");
    // Only larger sizes than the first show this one.
    lab.write("k.cl", QUADS.replace("if (i < n) vstore4", "if (i < min(n, 256)) vstore4"));
    lab.run("run-kernel k.cl -k quads --against plain --require n%4==0").exits(1).says("mismatch");
}

#[test]
fn probes_keep_what_each_case_states() {
    let lab = lab_with(
        "kernel void k(global float *x, int n, int mode) {
           int i = get_global_id(0);
           if (mode == 77 ? i <= n : i < n) x[i] = 0; }",
    );
    lab.run("run-kernel k.cl --strict -a mode=1").exits(0);
    let result = first_result(&lab, "k.cl --strict -a mode=77 -a n=100", 1);
    let command = result["suspicions"][0]["command"].as_str().unwrap();
    assert!(command.contains("n=100") && command.contains("mode=77"), "{command}");
    lab.run("run-kernel k.cl --strict -a mode=77 -a n=64 --global 64").exits(0);
}

#[test]
fn the_model_reads_what_the_device_cannot_build() {
    let lab = lab_with(
        "kernel void wrong(global float *x, int n) { int i = get_global_id(0); if (i <= n) x[i] = 0; }
         kernel void right(global const float *x, global float *sums) {
           float sum = sub_group_reduce_add(x[get_global_id(0)]);
           if (get_sub_group_local_id() == 0) sums[get_group_id(0) * get_num_sub_groups() + get_sub_group_id()] = sum; }",
    );
    let results = &lab.json("run-kernel k.cl", 1)["results"];
    assert_eq!(column(results, "verdict"), json!(["build-error", "skipped", "skipped"]));
    assert_eq!(results[1]["suspicions"][0]["kind"], "off-by-one");
    assert_eq!((&results[2]["warnings"], &results[2]["unchecked"]), (&json!([]), &json!([])));
    let stated = &lab.json("run-kernel k.cl -k wrong --global 64 -a n=32 -a x[32]", 1)["results"];
    assert_eq!(stated[1]["verdict"], "out-of-bounds");
}

#[test]
fn a_gpu_gets_no_guess_that_faults_in_the_model() {
    let lab = Lab::new().faulty_pocl(1);
    lab.write(
        "k.cl",
        "kernel void odd(global char *x) { ((global int *)(x + 2))[get_global_id(0)] = 1; }
         kernel void bytes(global char *x, ulong offset, ulong step) { *(global float4 *)(x + offset + get_global_id(0) * step) = 1; }
         kernel void between(global const uint *from, global const uint *to, global float *x, int n) {
           int i = get_global_id(0);
           if (i < n) x[i] = x[n + (to[i] - from[i]) / 2]; }
         kernel void list(global int *count, global int *all) { all[atomic_inc(count)] = 1; }",
    );
    let results = &lab.json("run-kernel k.cl", 0)["results"];
    assert_eq!(column(results, "verdict"), json!(["skipped", "pass", "pass", "pass"]));
    assert_eq!(
        (&results[0]["runs"], &results[0]["suspicions"][0]["kind"]),
        (&json!(0), &json!("misaligned"))
    );
    assert!(results[3]["assumed"].to_string().contains("count[65536]=fill:0"), "{}", results[3]);
    lab.run("run-kernel k.cl -k odd -e x=fill:0").exits(1).says("was not launched");
}

#[test]
fn guesses_suit_a_countdown_of_tiles_and_fail_no_cell_that_data_picks() {
    let lab = lab_with(
        "kernel void tiles(global const float *a, global float *c, uint K) {
           uint left = K >> 4, i = get_global_id(0);
           float sum = 0;
           do { sum += a[i]; a += 4096; } while (--left > 0);
           c[i] = sum; }
         kernel void cells(global const float *u, global int *count) {
           atomic_inc(count + (int)(u[get_global_id(0)] * 100) - 200); }",
    );
    let results = &lab.json("run-kernel k.cl", 0)["results"];
    assert_eq!(column(results, "verdict"), json!(["pass", "skipped"]));
    lab.run("run-kernel k.cl -k cells --global 64 -a u=fill:1").exits(1).says("count[-100]");
}

#[test]
fn a_gpu_gets_no_write_outside_an_image() {
    let lab = Lab::new().faulty_pocl(1);
    lab.write(
        "k.cl",
        "kernel void k(write_only image2d_t out) {
           write_imagef(out, (int2)(64 * get_global_id(0), get_global_id(1)), 1.0f); }",
    );
    lab.run("run-kernel k.cl").exits(0).says("1 passed").says("out[2048x256]");
    let stated = first_result(&lab, "k.cl --global 16x16 -a out[16x16]", 1);
    assert_eq!((&stated["verdict"], &stated["runs"]), (&json!("out-of-bounds"), &json!(0)));
}
