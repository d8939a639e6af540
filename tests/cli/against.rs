//! Tests of how `--against` tells a kernel from its reference.

use crate::kernels::lab_with;
use crate::probes::{first_result, paste};
use crate::support::*;

fn elementwise(name: &str, value: &str) -> String {
    format!(
        "kernel void {name}(global const float *a, global float *c, float alpha, float beta, int n) {{
           int i = get_global_id(0); if (i < n) c[i] = {value}; }}\n"
    )
}

const PRODUCT: &str = "kernel void ref(int M, int N, int K, global const float *A, global const float *B, global float *C) {
    int c = get_global_id(0), r = get_global_id(1);
    if (c >= N || r >= M) return;
    float s = 0;
    for (int k = 0; k < K; k++) s += A[r * K + k] * B[k * N + c];
    C[r * N + c] = s;
}\n";

const WHOLE_TILES: &str = "kernel void k(int M, int N, int K, global const float *A, global const float *B, global float *C) {
    local float a[8][8], b[8][8];
    int x = get_local_id(0), y = get_local_id(1), c = get_global_id(0), r = get_global_id(1);
    float s = 0;
    for (int t = 0; t < K / 8; t++) {
        a[y][x] = A[r * K + 8 * t + x];
        b[y][x] = B[(8 * t + y) * N + c];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 8; k++) s = mad(a[y][k], b[k][x], s);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    C[r * N + c] = s;
}";

fn product_with(old: &str, new: &str) -> Lab {
    assert_eq!(PRODUCT.matches(old).count(), 1, "{old}");
    lab_with(&(PRODUCT.to_owned() + &PRODUCT.replace("ref(", "k(").replace(old, new)))
}

#[test]
fn scalars_signs_and_ties_are_varied_and_the_command_shows_the_difference() {
    // Each has a reference, a kernel that equals it on tame inputs, and a right rewrite.
    for [reference, wrong, right] in [
        [
            "alpha * a[i] + beta * c[i]",
            "beta * a[i] + alpha * c[i]",
            "mad(beta, c[i], a[i] * alpha)",
        ],
        ["fmax(a[i], 0.f)", "a[i]", "(a[i] + fabs(a[i])) / 2"],
        ["a[i] > alpha", "a[i] >= alpha", "alpha < a[i]"],
        ["sqrt(a[i]) * sign(c[i])", "sqrt(a[i])", "sign(c[i]) * powr(a[i], 0.5f)"],
    ] {
        let code = [("ref", reference), ("wrong", wrong), ("right", right)];
        let lab = lab_with(&code.map(|(name, value)| elementwise(name, value)).concat());
        let failed = first_result(&lab, "k.cl -k wrong --against ref", 1);
        let first = &failed["mismatches"][0]["first"][0];
        let words = ["at", "actual"].map(|key| first[key].as_str().unwrap()).join(" is ");
        paste(&lab, &failed["reproduce"]).exits(1).says(&words).never_says("on other inputs");
        lab.run("run-kernel k.cl -k right --against ref --strict").exits(0).says("other sets");
    }
}

#[test]
fn what_is_stated_is_kept() {
    let lab = lab_with(
        &(elementwise("ref", "alpha * fabs(a[i]) + beta")
            + &elementwise("k", "beta * a[i] + alpha")),
    );
    lab.run("run-kernel k.cl --against ref -a alpha=2 -a beta=2").exits(1);
    lab.run("run-kernel k.cl --against ref -a alpha=2 -a beta=2 -a a=random:0:9").exits(0);
    lab.run("run-kernel k.cl --against ref --quick").exits(0).says("unchecked");
}

#[test]
fn sizes_are_unequal_and_fit_no_tile() {
    product_with("k < K", "k < K / 4 * 4").run("run-kernel k.cl --against ref").exits(1);
    product_with("k * N", "k * M").run("run-kernel k.cl --against ref").exits(1);
    product_with("k < K", "k < K / 4 * 4").run("run-kernel k.cl --against ref -a K=8").exits(0);
    let backwards = product_with("int k = 0; k < K; k++", "int k = K - 1; k >= 0; k--");
    backwards.run("run-kernel k.cl --against ref --strict").exits(0).never_says("whole tiles");
}

#[test]
fn a_kernel_for_whole_tiles_is_compared_on_whole_tiles() {
    let lab = lab_with(&(PRODUCT.to_owned() + WHOLE_TILES));
    lab.run("run-kernel k.cl --against ref").exits(0).says("whole tiles").says("other sets");
    lab.write("k.cl", PRODUCT.to_owned() + &WHOLE_TILES.replace("r * K", "r * N"));
    lab.run("run-kernel k.cl --against ref").exits(1).says("mismatch k");
}

#[test]
fn each_kernel_gets_the_launch_that_it_needs() {
    let sums = "kernel void ref(global const float *m, global float *sums, int rows, int cols) {
          int r = get_global_id(0); if (r >= rows) return;
          float s = 0; for (int c = 0; c < cols; c++) s += m[r * cols + c];
          sums[r] = s; }
        __attribute__((reqd_work_group_size(8, 1, 1)))
        kernel void k(global const float *m, global float *sums, int rows, int cols) {
          local float part[8]; int r = get_group_id(0), l = get_local_id(0);
          float s = 0; for (int c = l; c < cols; c += 8) s += m[r * cols + c];
          part[l] = s; barrier(CLK_LOCAL_MEM_FENCE);
          if (l == 0) { for (int o = 1; o < 8; o++) s += part[o]; sums[r] = s; } }";
    let vectors = "kernel void ref(global float *x, int n) { int i = get_global_id(0); if (i < n) x[i] *= 2; }
        kernel void k(global float *x, int n) { int i = get_global_id(0); vstore4(vload4(i, x) * 2, i, x); }";
    for (code, old, new) in [
        (sums, "c < cols; c += 8", "c < cols / 8 * 8; c += 8"),
        (vectors, "vload4(i, x)", "fabs(vload4(i, x))"),
    ] {
        lab_with(code).run("run-kernel k.cl --against ref").exits(0).says("other sets");
        lab_with(&code.replace(old, new))
            .run("run-kernel k.cl --against ref")
            .exits(1)
            .says("on other inputs");
    }
}

#[test]
fn indexes_and_divisors_stay_valid() {
    let code = |name, value| {
        format!(
            "kernel void {name}(global const int *x, global const int *at, global const int *by, global int *y, int n) {{
               int i = get_global_id(0); if (i < n) y[i] = {value}; }}\n"
        )
    };
    let lab = lab_with(
        &[
            ("ref", "x[at[i]] % by[i]"),
            ("right", "x[at[i]] - x[at[i]] / by[i] * by[i]"),
            ("wrong", "abs(x[at[i]]) % by[i]"),
        ]
        .map(|(name, value)| code(name, value))
        .concat(),
    );
    lab.run("run-kernel k.cl -k right --against ref --strict").exits(0);
    lab.run("run-kernel k.cl -k wrong --against ref").exits(1).says("mismatch");
}

#[test]
fn a_race_that_the_reference_lacks_is_a_difference() {
    let code = |name, update| {
        format!(
            "kernel void {name}(global const int *x, global int *sum, int n) {{ int i = get_global_id(0); if (i < n) {update}; }}\n"
        )
    };
    let lab = lab_with(&(code("ref", "atomic_add(sum, x[i])") + &code("k", "*sum += x[i]")));
    lab.run("run-kernel k.cl --against ref -a x=fill:1 --local 256").exits(1).says("data race");
}

#[test]
fn a_value_is_not_excused_by_the_size_of_others() {
    for (sentinel, size) in [("FLT_MAX", 256), ("-1e9f", 256), ("1e9f * a[i]", 1 << 21)] {
        let code = |name, value| elementwise(name, &format!("a[i] > 0.9f ? {value} : {sentinel}"));
        let kernels = [
            code("ref", "1e-6f * a[i]"),
            code("wrong", "2e-6f * a[i]"),
            code("right", "a[i] / 1e6f"),
        ];
        let lab = lab_with(&kernels.concat());
        lab.run(&format!("run-kernel k.cl -k wrong --against ref -a n={size} --quick")).exits(1);
        lab.run(&format!("run-kernel k.cl -k right --against ref -a n={size} --quick")).exits(0);
    }
}

#[test]
fn terms_that_cancel_pass_in_a_launch_too_large_for_the_model() {
    let launch = "run-kernel k.cl --against ref --quick -a M=256 -a N=256 -a K=512 -a A[M*K]=random:-1:1 -a B[K*N]=random:-1:1";
    product_with("int k = 0; k < K; k++", "int k = K - 1; k >= 0; k--").run(launch).exits(0);
    product_with("C[r * N + c] = s", "C[r * N + c] = s + (r == 99 && c == 99) * 0.02f")
        .run(launch)
        .exits(1)
        .says("1 of 65536");
}
