//! The CUDA back end, and the copies between devices, against the fake library.

use crate::support::*;

const PEER_MB_S: f64 = 20_000.0;

fn rate(report: &Value, from: &str, to: &str, memory: &str) -> f64 {
    link(&report["links"], from, to, memory)["bandwidth_mb_s"].as_f64().unwrap()
}

#[track_caller]
fn assert_near(found: f64, truth: f64) {
    assert!((found / truth - 1.0).abs() < 0.01, "{found} is not {truth}");
}

/// `spec` with both directions between two GPUs changed.
fn with_pair(mut spec: Spec, [first, second]: [usize; 2], mb_s: f64) -> Spec {
    for (from, to) in [(first, second), (second, first)] {
        spec.peers.push(Peer { from, to, mb_s, corrupts: false });
    }
    spec
}

/// A lab with this many NVIDIA cards on its bus, at the addresses that [`cards`] gives.
fn lab_with_bus(count: u32) -> Lab {
    let lab = Lab::roomy();
    for index in 0..count {
        lab.pci(&format!("0000:{:02x}:00.0", index + 3), NVIDIA, 0x2330).bound_to("nvidia");
        lab.device_files(&format!("nvidiactl nvidia-uvm nvidia{index}"));
    }
    lab
}

#[test]
fn a_machine_without_cuda_notices_nothing_unless_it_asks() {
    let lab = lab_with_bus(1).driver("libnvidia-opencl.so.1", cards(1));
    for line in ["calibrate-bus --quick", "machine-display", "doctor --strict"] {
        lab.run(line).exits(0).never_says("CUDA");
    }
    lab.run("doctor --api cuda")
        .exits(1)
        .says("libcuda.so.1 is not installed")
        .says("1 error, 0 warnings");
}

#[test]
fn a_card_is_listed_once_and_those_of_cuda_alone_come_last() {
    let mut through_opencl = cards(3);
    through_opencl.devices.remove(0);
    let lab = Lab::roomy().fake("gpu", through_opencl).cuda(cards(3));
    let report = lab.json("machine-display", 0);
    let devices = &report["devices"];
    assert_eq!(column(devices, "node"), json!(["OpenCL 0", "OpenCL 1", "CUDA 0"]));
    assert_eq!(column(devices, "apis"), json!([["opencl", "cuda"], ["opencl", "cuda"], ["cuda"]]));
    assert_eq!(column(devices, "used"), json!([true, true, true]));
    assert_eq!(column(&devices[0]["views"], "node"), json!(["OpenCL 0", "CUDA 1"]));
    lab.run("doctor --strict --expect-devices 3").exits(0);
    lab.run("doctor --expect-devices 4").exits(1);

    let routes = column(&lab.json("predict 1MB --api cuda --device cuda0", 0)["transfers"], "to");
    assert_eq!(
        routes,
        column(&lab.json("predict 1MB --api cuda --device 2", 0)["transfers"], "to")
    );
    assert!(!routes.to_string().contains("OpenCL"));
    assert_eq!(lab.json("machine-display --api opencl", 0)["devices"].as_array().unwrap().len(), 2);
}

#[test]
fn copies_that_return_early_are_waited_for_and_never_overlap() {
    for cannot_register in [false, true] {
        let spec =
            Spec { forbids_overlap: true, cannot_register, ..cards(2) }.all_joined(PEER_MB_S);
        let report = Lab::roomy().nvidia(spec).json("calibrate-bus", 0);
        for device in ["CUDA 1", "OpenCL 1"] {
            assert_near(rate(&report, "NUMA 0", device, "pageable"), 1000.0);
            assert_near(rate(&report, device, "NUMA 0", "pinned"), 2000.0);
        }
        let figures = &report["devices"][0]["views"][1]["figures"];
        assert_near(figures["launch_us"]["median"].as_f64().unwrap(), 12.0);
        assert_eq!(figures["zero_copy_map"], Value::Null);
    }
}

#[test]
fn pinned_memory_is_allocated_where_registering_pins_nothing() {
    let report = Lab::roomy()
        .cuda(Spec { uses_host_page_tables: true, ..cards(1) })
        .json("calibrate-bus", 0);
    assert_near(rate(&report, "CUDA 0", "NUMA 0", "pinned"), 2000.0);
}

#[test]
fn calibrating_one_api_keeps_the_others_figures() {
    let lab = Lab::roomy().nvidia(cards(1)).with("STARPU_BUILD", "cuda,opencl");
    lab.run("calibrate-bus --quick").exits(0);
    let before = lab.snapshot();
    lab.run("calibrate-bus --quick --api cuda")
        .exits(0)
        .says("--api leaves out")
        .never_says("missing");
    assert_eq!(lab.snapshot(), before);
    assert_eq!(lab.json("machine-display", 0)["measured"], false);
    lab.run("doctor --strict").exits(0);
}

#[test]
fn an_exclusive_card_is_opened_through_one_api_at_a_time() {
    let mut spec = cards(2).all_joined(PEER_MB_S);
    spec.devices.iter_mut().for_each(|gpu| gpu.fault = Some(Fault::Exclusive));
    let lab = Lab::roomy().nvidia(spec.clone());
    lab.run("calibrate-bus --thorough").exits(0).says("All at once");
    lab.run("doctor --strict --expect-devices 2").exits(0);

    spec.devices[1].fault = Some(Fault::Taken);
    let lab = lab.nvidia(spec.clone());
    lab.finds("doctor", &["error device-refuses"]);
    spec.devices[1].health = Health { compute_mode: 3, process_id: Some(7), ..Health::default() };
    lab.nvidia(spec)
        .run("doctor")
        .exits(0)
        .says("Device 1 (G) is in use")
        .says("0 errors, 1 warning");
}

#[test]
fn each_way_in_which_the_library_fails_is_explained() {
    for (code, words) in [
        (34, "is the toolkit's stub"),
        (802, "Start nvidia-fabricmanager"),
        (803, "another version than the loaded kernel module"),
        (804, "remove cuda-compat"),
        (100, "loads but does not find it"),
        (999, "CUDA_ERROR_UNKNOWN"),
    ] {
        let lab =
            lab_with_bus(1).nvidia(cards(1)).cuda(Spec { init_result: Some(code), ..cards(1) });
        lab.run("doctor").exits(1).says(words).says("1 error, 0 warnings");
        lab.run("doctor --api opencl --strict").exits(0);
        lab.run("machine-display").exits(0).says("NUMA 0 > OpenCL 0");
    }
    let lab = Lab::roomy().cuda(Spec { fault: Some(Fault::Crash), ..cards(1) });
    lab.run("machine-display").exits(0).says("crashed");
}

#[test]
fn a_node_without_gpus_is_healthy_with_the_library_installed() {
    for code in [100, 999] {
        let lab = Lab::roomy().pocl().cuda(Spec { init_result: Some(code), ..cards(0) });
        lab.pci("0000:00:01.0", INTEL, 1).bridge();
        lab.run("doctor --strict").exits(0);
        assert_eq!(lab.json("calibrate-bus --quick", 0)["stored"], "all");
    }
}

#[test]
fn a_missing_opencl_driver_is_a_fault_only_where_it_is_asked_for_or_has_worked() {
    let lab = lab_with_bus(2).cuda(cards(2));
    lab.run("doctor --strict --whole-node --expect-devices 2")
        .exits(0)
        .says("no fault where CUDA is used");
    lab.run("CUDA_VISIBLE_DEVICES=1 doctor --strict").exits(0);
    for asking in
        ["doctor --api opencl", "STARPU_API=cuda,opencl doctor", "STARPU_NOPENCL=2 doctor"]
    {
        lab.run(asking).exits(1).says("no OpenCL device");
    }
    lab.run("doctor --api cuda --strict --expect-devices 2").exits(0).never_says("OpenCL");
    lab.run("CUDA_VISIBLE_DEVICES=1 doctor --api cuda --strict").exits(0).says("hides it");

    let lab = lab.nvidia(cards(2));
    lab.run("calibrate-bus --quick").exits(0);
    std::fs::remove_file(lab.path("vendors/libnvidia-opencl.icd")).unwrap();
    lab.run("doctor").exits(1).says("worked through OpenCL").says("give --api cuda");
    lab.run("doctor --api cuda").exits(0);
}

#[test]
fn a_card_that_fails_only_through_cuda_does_not_work() {
    for fault in [Fault::Corrupt, Fault::Error, Fault::Crash, Fault::Idle] {
        let mut broken = cards(2);
        broken.devices[1].fault = Some(fault);
        let lab = Lab::roomy().nvidia(cards(2)).cuda(broken);
        let report =
            lab.run("doctor --format json").exits(1).says("Device 1 (G) through CUDA fails");
        assert_eq!(column(&report.json()["devices"], "working"), json!([true, false]));
        let failures = &lab.json("calibrate-bus --quick", 1)["failures"];
        assert_eq!(column(failures, "what"), json!(["CUDA 1 (G)"]), "{fault:?}");
    }
}

#[test]
fn kernels_say_that_only_cuda_reaches_a_card() {
    let lab = Lab::roomy().pocl().cuda(cards(1));
    lab.write("k.cl", "kernel void k(global int *x) { x[get_global_id(0)] = 1; }");
    let words = "Device 1 (G) is left out: only CUDA reaches it";
    lab.run("run-kernel k.cl --quick").exits(0).says(words);
    lab.run("run-kernel k.cl --device 1").exits(2).says(words);
    lab.run("run-kernel k.cl --api cuda").exits(2).says("OpenCL only");
}

#[test]
fn pairs_are_measured_both_ways_with_their_path() {
    let mut spec = with_pair(cards(3), [0, 1], PEER_MB_S);
    spec.peers.push(Peer { from: 1, to: 0, mb_s: 18_000.0, corrupts: false });
    let lab = Lab::roomy().cuda(spec);
    let report = lab.json("calibrate-bus --api cuda", 0);
    for (from, to, path, mb_s) in [
        ("CUDA 0", "CUDA 1", "direct", PEER_MB_S),
        ("CUDA 1", "CUDA 0", "direct", 18_000.0),
        ("CUDA 2", "CUDA 0", "through-host", 1.0 / (1.0 / 1600.0 + 1.0 / 2000.0)),
    ] {
        let pair = link(&report["links"], from, to, "pinned");
        assert_eq!((&pair["source"], &pair["path"]), (&json!("measured"), &json!(path)));
        assert_near(rate(&report, from, to, "pinned"), mb_s);
    }
    assert_eq!(report["findings"], json!([]));
    let transfers = &lab.json("predict 200kB", 0)["transfers"];
    assert_near(link(transfers, "CUDA 0", "CUDA 1", "pinned")["time_us"].as_f64().unwrap(), 30.0);
}

#[test]
fn more_peers_than_a_card_can_have_at_once_are_all_direct() {
    let report =
        Lab::roomy().cuda(cards(10).all_joined(PEER_MB_S)).json("calibrate-bus --quick", 0);
    let paths = column(&report["links"], "path");
    assert_eq!(paths.as_array().unwrap().iter().filter(|path| *path == "direct").count(), 90);
}

#[test]
fn a_dead_link_is_a_finding_and_bridged_couples_are_none() {
    let dead = with_pair(cards(4).all_joined(PEER_MB_S), [1, 3], 0.0);
    let lab = Lab::roomy().cuda(dead).with("STARPU_API", "cuda");
    let words = "slower than their likes: CUDA 1 > CUDA 3 moves 889 MB/s through the host";
    lab.run("calibrate-bus").exits(0).says(words).says("0.89!");
    lab.run("machine-display").exits(0).says(words);
    lab.run("doctor --strict").exits(1).says(words);

    let couples = with_pair(with_pair(cards(4), [0, 1], PEER_MB_S), [2, 3], PEER_MB_S);
    let lab = lab.cuda(couples);
    lab.run("calibrate-bus").exits(0).never_says("slower than").says("h through the host");
    lab.run("doctor --strict").exits(0).says("arrive whole in 6 pairs");
}

#[test]
fn two_cards_are_held_to_their_past() {
    let lab = Lab::roomy().cuda(cards(2).all_joined(PEER_MB_S)).with("STARPU_API", "cuda");
    lab.run("calibrate-bus").exits(0);
    lab.write("before/lab.toml", lab.read(&lab.stored("toml")));
    lab.run("calibrate-bus").exits(0);
    lab.run("compare --baseline before").exits(0);

    let lab = lab.cuda(cards(2));
    lab.run("doctor --strict").exits(1).says("slower than when they were calibrated");
    lab.run("calibrate-bus").exits(0);
    lab.run("compare --baseline before").exits(1).says("slower at CUDA 0 > CUDA 1");
    lab.run("compare --baseline before --api opencl").exits(0);
}

#[test]
fn a_pair_that_delivers_wrong_bytes_fails() {
    let lab = Lab::roomy().cuda(cards(3).all_joined(PEER_MB_S)).with("STARPU_API", "cuda");
    lab.run("calibrate-bus --quick").exits(0);
    let before = lab.snapshot();
    let mut spec = cards(3).all_joined(PEER_MB_S);
    spec.peers.push(Peer { from: 2, to: 1, mb_s: PEER_MB_S, corrupts: true });
    let lab = lab.cuda(spec);
    lab.run("calibrate-bus --quick").exits(1).says("CUDA 2 to CUDA 1: returned wrong bytes");
    assert_eq!(lab.snapshot(), before);
    lab.run("doctor").exits(1).says("The copy CUDA 2 > CUDA 1 fails").says("1 error, 0 warnings");
    lab.run("compare").exits(1).says("wrong bytes");
}

#[test]
fn cuda_workers_follow_starpus_variables() {
    let lab =
        Lab::roomy().nvidia(cards(6)).with("STARPU_BUILD", "cuda,opencl").with("STARPU_NCPU", "0");
    for (variables, names) in [
        ("", "CUDA 0,CUDA 1,CUDA 2,CUDA 3,OpenCL 4,OpenCL 5"),
        ("STARPU_NCUDA=1 STARPU_NOPENCL=1", "CUDA 0,OpenCL 1"),
        ("STARPU_WORKERS_CUDAID=2␣0␣2 STARPU_NOPENCL=2", "CUDA 2,CUDA 0,OpenCL 1,OpenCL 3"),
        ("STARPU_NCUDA=1 STARPU_NWORKER_PER_CUDA=2 STARPU_NOPENCL=0", "CUDA 0.0,CUDA 0.1"),
        ("STARPU_BUILD=opencl STARPU_NOPENCL=2", "OpenCL 0,OpenCL 1"),
    ] {
        let report = lab.json(&format!("{variables} machine-display --no-calibrate"), 0);
        assert_eq!(column(&report["workers"], "name"), json!(Vec::from_iter(names.split(','))));
    }
    lab.run("STARPU_LIMIT_CUDA_1_MEM=1 machine-display --format classic")
        .exits(0)
        .says("4 CUDA workers: CUDA 0.0 (G 0.0 GiB 03:00.0)")
        .says("NUMA 0 0 1600 1600 1600 1600 1000 1000")
        .says("CUDA_3 0 1600 2000 OpenCL0 0 1000 1250");
    lab.run("STARPU_WORKERS_CUDAID=3␣1 machine-display --format classic").never_says("CUDA_4");
    lab.run("STARPU_NWORKER_PER_CUDA=0 machine-display").exits(2).says("1 or more");
    lab.run("STARPU_WORKERS_CUDAID=6 machine-display").exits(2).says("there is no CUDA 6");
    Lab::new().run("STARPU_WORKERS_CUDAID=6 machine-display --no-calibrate").exits(0);
}
