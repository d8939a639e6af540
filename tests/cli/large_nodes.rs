//! Nodes with many devices and NUMA nodes: what is inferred, what is marked, and how much is shown.

use crate::support::*;

/// Eight cards, of which the sixth gets this share of its rate from NUMA node 3.
fn eight_cards(share: f64) -> Spec {
    let mut spec = cards(8).all_joined(20_000.0);
    spec.devices.iter_mut().for_each(|gpu| gpu.memory_bytes = 32 << 20);
    spec.devices[5].far_nodes = vec![(3, share)];
    spec
}

#[test]
fn a_single_slow_pair_shows_among_inferred_links() {
    let lab = Lab::new().fake("gpu", eight_cards(0.4));
    let host = numa_host(8);
    let page = lab
        .run(&format!("{host} calibrate-bus --plot bus.svg"))
        .exits(0)
        .says("slow: OpenCL 5 > NUMA 3, pinned: 800 MB/s against 2.00 GB/s")
        .says("inferred");
    assert_eq!(page.out.matches("0.64!").count(), 1);
    assert!(page.out.lines().count() <= 80, "{}", page.out);
    assert!(lab.read("bus.svg").matches("<polyline").count() < 50);
    lab.run(&format!("{host} machine-display")).exits(0).says("0.64!");
    let predicted = lab.run("predict 16MB").exits(0).says("25.0!");
    assert!(predicted.out.lines().count() <= 80, "{}", predicted.out);
    assert!(lab.run("predict 16MB --verbose").out.lines().count() > 8 * 8 * 4);

    let report = lab.json(&format!("{host} machine-display"), 0);
    for (node, device) in (0..8).flat_map(|node| (0..8).map(move |device| (node, device))) {
        let found = link(
            &report["links"],
            &format!("OpenCL {device}"),
            &format!("NUMA {node}"),
            "pageable",
        );
        let truth = if (node, device) == (3, 5) { 500.0 } else { 1250.0 };
        assert!((found["bandwidth_mb_s"].as_f64().unwrap() / truth - 1.0).abs() < 0.01, "{found}");
        assert_eq!(found["inferred"], node != 0);
        assert_eq!(
            column(&found["curve"], "samples").as_array().unwrap().contains(&json!(0)),
            node != 0
        );
    }
}

#[test]
fn far_nodes_that_are_all_slower_are_not_odd() {
    let mut spec = eight_cards(1.0);
    for (index, gpu) in spec.devices.iter_mut().enumerate() {
        gpu.far_nodes = vec![(1 - index / 4, 0.5)];
    }
    let page = Lab::new().fake("gpu", spec).run(&format!("{} calibrate-bus", numa_host(2)));
    page.exits(0).never_says("slower than").says("OpenCL 3 1.60* 0.80 OpenCL 4 0.80 1.60*");
}

#[test]
fn both_apis_on_eight_nodes_fit_a_screen() {
    let lab = Lab::new().nvidia(eight_cards(1.0));
    let page = lab.run(&format!("{} calibrate-bus", numa_host(8))).exits(0);
    assert!(page.out.lines().count() <= 80, "{}", page.out);
    page.never_says("slower than").says("All are direct");
}

#[test]
fn thorough_infers_nothing_and_quick_has_no_empty_heading() {
    let lab = Lab::new().gpus([small("A")]);
    let report = lab.json(&format!("{} calibrate-bus --thorough", numa_host(2)), 0);
    assert_eq!(column(&report["links"], "inferred"), json!(vec![false; 10]));
    Lab::new().gpus([small("A")]).run("calibrate-bus --quick").exits(0).never_says("Host");
}

#[test]
fn a_starved_direction_and_the_plateau_within_a_device_are_shown() {
    let gpu = Gpu { concurrent_upload_share: 0.4, memory_bytes: 256 << 20, ..Gpu::default() };
    Lab::new()
        .gpus([gpu])
        .run("calibrate-bus")
        .exits(0)
        .says("Both ways 640 MB/s up and 2.00 GB/s down, 2.64 GB/s in sum");

    // At the size of the curves, this latency would take a fifth off the rate.
    let mut spec = cards(1);
    spec.devices[0] = Gpu {
        memory_bytes: 4 << 30,
        within_device_mb_s: 200_000.0,
        within_device_latency_us: 10.0,
        ..Gpu::default()
    };
    let report = Lab::new().cuda(spec).json("calibrate-bus", 0);
    let rate = report["devices"][0]["figures"]["within_device_mb_s"]["median"].as_f64().unwrap();
    assert!(rate > 0.98 * 200_000.0, "{rate}");
}
