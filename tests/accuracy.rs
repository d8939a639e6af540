//! Figures against the fake driver's known speeds. One test in a binary of its own, so that no
//! other test competes for the cores.

mod support;

use support::*;

/// Other programs can take the core from the driver for a whole batch. That is rare and random,
/// while a fault in the method shows in every attempt.
#[test]
fn known_speeds_are_measured_and_predicted() {
    let mut misses = Vec::new();
    let is_exact = (0..5).any(|_| {
        misses = attempt();
        misses.iter().for_each(|miss| println!("{miss}"));
        misses.is_empty()
    });
    assert!(is_exact, "{misses:#?}");
}

/// The figures that were not close enough.
fn attempt() -> Vec<String> {
    let mut misses = Vec::new();
    let mut within = |share: f64, value: &Value, truth: f64| {
        let is_close = (value.as_f64().unwrap() / truth - 1.0).abs() <= share;
        misses.extend((!is_close).then(|| format!("{value} is not within {share} of {truth}")));
    };
    let far = Gpu { name: "Far".into(), latency_us: 400.0, up_mb_s: 600.0, ..Gpu::default() };
    let bent = Gpu {
        name: "Bent".into(),
        latency_us: 50.0,
        bend: (100e3, 3.0),
        stall: (61, 4000.0),
        memory_bytes: 64 << 20,
        ..Gpu::default()
    };
    // A debug build spends about 1 us around each copy, which the driver's set times do not count.
    let near = Gpu { latency_us: 40.0, ..Gpu::default() };
    let gpus = [near, far, bent];
    let lab = Lab::new().gpus(gpus.clone());
    let links = &lab.json("calibrate-bus", 0)["links"];
    let sizes = [700, 50_000, 90_000, 150_000, 700_000, 3_000_000, 11_000_000, 500_000_000];
    let predictions = sizes.map(|size| lab.json(&format!("predict {size}"), 0));
    for (index, gpu) in gpus.iter().enumerate() {
        let device = &format!("OpenCL {index}")[..];
        for (up, pinned) in [(true, true), (true, false), (false, true), (false, false)] {
            let (from, to) = if up { ("NUMA 0", device) } else { (device, "NUMA 0") };
            let memory = if pinned { "pinned" } else { "pageable" };
            let own = link(links, from, to, memory);
            // As bandwidth is defined: at the largest size, less the latency.
            let largest =
                own["curve"].as_array().unwrap().last().unwrap()["bytes"].as_u64().unwrap();
            let net_us = gpu.copy_us(largest as _, up, pinned) - gpu.latency_us;
            within(0.05, &own["bandwidth_mb_s"], largest as f64 / net_us);
            within(0.15, &own["latency_us"], gpu.latency_us);
            assert!(own["curve"].as_array().unwrap().len() >= 12);
            for (size, prediction) in sizes.iter().zip(&predictions) {
                within(
                    0.06,
                    &link(&prediction["transfers"], from, to, memory)["time_us"],
                    gpu.copy_us(*size, up, pinned),
                );
            }
        }
    }
    misses
}
