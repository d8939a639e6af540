//! Figures against the fake driver's set speeds. The known clock makes them the same in every run.

mod support;

use support::*;

#[track_caller]
fn assert_within(share: f64, value: &Value, truth: f64, what: &str) {
    let error = value.as_f64().unwrap() / truth - 1.0;
    assert!(error.abs() <= share, "{what}: {value} is not within {share} of {truth}");
}

#[test]
fn known_speeds_are_measured_and_predicted() {
    let far = Gpu { name: "Far".into(), latency_us: 400.0, up_mb_s: 600.0, ..Gpu::default() };
    let bent = Gpu {
        name: "Bent".into(),
        latency_us: 50.0,
        bend: (100e3, 3.0),
        stall: (61, 4000.0),
        memory_bytes: 64 << 20,
        ..Gpu::default()
    };
    // A straight line is predicted exactly. A bend falls between two measured sizes.
    let gpus = [(Gpu::default(), 0.001), (far, 0.001), (bent, 0.06)];
    let lab = Lab::new().gpus(gpus.iter().map(|(gpu, _)| gpu.clone()));
    let links = &lab.json("calibrate-bus", 0)["links"];
    let sizes = [700, 50_000, 90_000, 150_000, 700_000, 3_000_000, 11_000_000, 500_000_000];
    let predictions = sizes.map(|size| lab.json(&format!("predict {size}"), 0));
    for (index, (gpu, prediction_share)) in gpus.iter().enumerate() {
        let device = &format!("OpenCL {index}")[..];
        for (up, pinned) in [(true, true), (true, false), (false, true), (false, false)] {
            let (from, to) = if up { ("NUMA 0", device) } else { (device, "NUMA 0") };
            let memory = if pinned { "pinned" } else { "pageable" };
            let what = format!("{from} to {to}, {memory}");
            let measured = link(links, from, to, memory);
            let curve = measured["curve"].as_array().unwrap();
            assert!(curve.len() >= 12, "{what}: {curve:?}");
            // Bandwidth is defined at the largest size, less the latency.
            let largest = curve.last().unwrap()["bytes"].as_u64().unwrap();
            let net_us = gpu.copy_us(largest, up, pinned) - gpu.latency_us;
            assert_within(0.001, &measured["bandwidth_mb_s"], largest as f64 / net_us, &what);
            assert_within(0.001, &measured["latency_us"], gpu.latency_us, &what);
            for (size, prediction) in sizes.iter().zip(&predictions) {
                assert_within(
                    *prediction_share,
                    &link(&prediction["transfers"], from, to, memory)["time_us"],
                    gpu.copy_us(*size, up, pinned),
                    &format!("{what}, {size} bytes"),
                );
            }
        }
    }
}

/// The pinned upload and what is predicted of it, after a run at this share of the usual rate.
fn run_at(lab: Lab, share: f64) -> (Lab, Value, Value) {
    let usual = small("G");
    let lab = lab.gpus([Gpu { up_mb_s: share * usual.up_mb_s, ..usual }]);
    let upload = |links: &Value| link(links, "NUMA 0", "OpenCL 0", "pinned").clone();
    let measured = upload(&lab.json("calibrate-bus", 0)["links"]);
    let predicted = upload(&lab.json("predict 8MiB", 0)["transfers"]);
    (lab, measured, predicted)
}

#[test]
fn earlier_runs_widen_the_intervals_of_a_link_that_moves() {
    let mut chance = fastrand::Rng::with_seed(20);
    let mut lab = Lab::new();
    let mut runs = Vec::new();
    for _ in 0..15 {
        let (measured, predicted);
        (lab, measured, predicted) = run_at(lab, 0.8 + 0.4 * chance.f64());
        runs.push((measured, predicted));
    }
    let holds = |low: &Value, next: &Value, high: &Value| {
        low.as_f64() <= next.as_f64() && next.as_f64() <= high.as_f64()
    };
    let (mut rates, mut times) = (0, 0);
    for [(measured, predicted), (next, next_predicted)] in runs[4..].array_windows() {
        let interval = &measured["bandwidth_interval_mb_s"];
        rates += usize::from(holds(&interval[0], &next["bandwidth_mb_s"], &interval[1]));
        times += usize::from(holds(
            &predicted["low_us"],
            &next_predicted["time_us"],
            &predicted["high_us"],
        ));
    }
    assert!(rates >= 8 && times >= 8, "{rates} and {times} of 10");
    assert_eq!((&runs[0].0["runs"], &runs[14].0["runs"]), (&json!(1), &json!(8)));
}

#[test]
fn a_steady_link_keeps_its_interval_and_one_that_has_slowed_is_told() {
    let (mut lab, first, _) = run_at(Lab::new(), 1.0);
    lab.run("predict 1MB").says("those of one run");
    for _ in 0..4 {
        let measured;
        (lab, measured, _) = run_at(lab, 1.0);
        assert_eq!(measured["bandwidth_interval_mb_s"], first["bandwidth_interval_mb_s"]);
    }
    lab.run("machine-display").never_says("slower:");
    lab.run("predict 1MB").never_says("one run");
    let (lab, slowed, _) = run_at(lab, 0.6);
    assert_eq!(slowed["slowed_from_mb_s"], first["bandwidth_mb_s"]);
    assert_within(
        0.01,
        &slowed["bandwidth_interval_mb_s"][1],
        slowed["bandwidth_mb_s"].as_f64().unwrap(),
        "its interval",
    );
    lab.run("machine-display").says("slower: NUMA 0 > OpenCL 0");
}
