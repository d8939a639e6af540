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
