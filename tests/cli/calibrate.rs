//! `calibrate-bus`, `predict` and the stored files.

use crate::support::*;

const TWO_NODES: &str = "HWLOC_SYNTHETIC=pack:2␣numa:1(memory=4GB)␣core:2␣pu:1 STARPU_WORKERS_NOBIND=1 STARPU_WORKERS_GETBIND=0";

#[track_caller]
fn starpu_shows_our_figures(lab: &Lab, variables: &str, report: &Value, nodes: &[&str]) {
    for (matrix, field) in
        lab.load_in_starpu(variables).iter().zip(["bandwidth_mb_s", "latency_us"])
    {
        assert_eq!(matrix.len(), nodes.len());
        for (row, from) in matrix.iter().zip(nodes) {
            assert_eq!(row.len(), nodes.len());
            for (shown, to) in row.iter().zip(nodes) {
                let ours = if from == to {
                    0.0
                } else {
                    link(&report["links"], from, to, "pageable")[field].as_f64().unwrap()
                };
                assert!((shown - ours).abs() <= 0.51, "{from} to {to}: {shown} against {ours}");
            }
        }
    }
}

#[test]
fn starpu_loads_our_files_for_0_1_and_2_devices() {
    for (devices, variables) in
        ["", "STARPU_OPENCL_ON_CPUS=1", "STARPU_OPENCL_ON_CPUS=1 POCL_DEVICES=pthread␣pthread"]
            .iter()
            .enumerate()
    {
        let lab = Lab::new().pocl();
        let report = lab.json(&format!("{variables} calibrate-bus"), 0);
        starpu_shows_our_figures(
            &lab,
            variables,
            &report,
            &["NUMA 0", "OpenCL 0", "OpenCL 1"][..=devices],
        );
        assert_eq!(
            lab.read(&lab.stored("config")).lines().count(),
            11,
            "StarPU's master needs nine counts or more"
        );
    }
}

#[test]
fn several_numa_nodes_are_written_for_the_version_that_is_there() {
    let lab = Lab::new().pocl().with("STARPU_OPENCL_ON_CPUS", "1");
    let report = lab.json(&format!("{TWO_NODES} calibrate-bus --quick"), 0);
    starpu_shows_our_figures(
        &lab,
        &format!("{TWO_NODES} STARPU_USE_NUMA=1"),
        &report,
        &["NUMA 0", "NUMA 1", "OpenCL 0"],
    );
    for flags in ["--starpu-version 1.3", ""] {
        lab.run(&format!("{TWO_NODES} calibrate-bus --quick {flags}"))
            .exits(0)
            .says("binding to NUMA 1 did not take effect");
        assert_eq!(lab.load_in_starpu(TWO_NODES)[0].len(), 2);
    }
}

#[test]
fn eight_devices_are_all_measured() {
    let lab = Lab::new().gpus(vec![small("G"); 8]);
    let report = lab.json(&format!("{TWO_NODES} calibrate-bus --quick"), 0);
    assert_eq!(report["links"].as_array().unwrap().len(), 10 * 9);
    assert_eq!(link(&report["links"], "OpenCL 3", "OpenCL 4", "pageable")["source"], "derived");
}

#[test]
#[ignore = "needs hwloc's lstopo"]
fn a_node_without_cpus_is_measured_and_says_so() {
    let lab = Lab::new().gpus(vec![small("G"); 8]);
    lab.other(
        "lstopo-no-graphics",
        "-i pack:3␣numa:1(memory=4GB)␣core:2␣pu:1 --restrict 0xf sim.xml",
    )
    .exits(0);
    let report = lab.json("HWLOC_XMLFILE=sim.xml calibrate-bus --quick", 0);
    assert_eq!(report["links"].as_array().unwrap().len(), 11 * 10);
    assert!(
        link(&report["links"], "NUMA 2", "OpenCL 7", "pageable")["unbound"]
            .as_str()
            .unwrap()
            .contains("has no CPU")
    );
    assert!(lab.run("HWLOC_XMLFILE=sim.xml machine-display").exits(0).out.lines().count() < 100);
}

#[test]
fn a_faulty_device_leaves_the_others_measured_and_the_files_whole() {
    for (fault, words) in [
        (Fault::Crash, "crashed"),
        (Fault::Hang, "no answer"),
        (Fault::Corrupt, "wrong bytes"),
        (Fault::Idle, "OpenCL 0"),
        (Fault::Error, "CL_OUT_OF_RESOURCES"),
    ] {
        let lab = Lab::new().gpus([small("A"), small("B")]);
        lab.run("calibrate-bus --quick").exits(0);
        let before = lab.snapshot();
        let lab = lab.gpus([Gpu { fault: Some(fault), ..small("A") }, small("B")]);
        let timeout = if fault == Fault::Hang { HANG_TIMEOUT } else { "" };
        let report = lab
            .run(&format!("calibrate-bus --quick {timeout} --format json"))
            .exits(1)
            .says(words)
            .json();
        assert_eq!(column(&report["links"], "to"), json!(["OpenCL 1", "NUMA 0"]));
        assert_eq!(lab.snapshot(), before);
    }
}

#[test]
fn only_what_changed_is_measured_again() {
    let lab = Lab::new().pocl().gpus([small("A"), small("B")]);
    let measured = |lab: &Lab, flags: &str| {
        lab.json(&format!("machine-display {flags}"), 0)["measured"] == true
    };
    assert_eq!(
        ["--no-calibrate", "", "", "--opencl-on-cpus", "", "--opencl-on-cpus"]
            .map(|flags| measured(&lab, flags)),
        [false, true, false, true, false, false]
    );
    let curve = |report: &Value, device| {
        link(&report["links"], "NUMA 0", device, "pinned")["curve"].clone()
    };
    let before = lab.json("machine-display", 0);
    // Both devices slow down, so that a new measurement of either would show.
    let lab = lab.gpus(["A", "B"].map(|name| Gpu { latency_us: 200.0, ..small(name) }));
    let after = lab.json("calibrate-bus --device 1", 0);
    assert_eq!(curve(&before, "OpenCL 0"), curve(&after, "OpenCL 0"));
    assert_ne!(curve(&before, "OpenCL 1"), curve(&after, "OpenCL 1"));
    // Figures follow a device, not its place; and a job that is granted one device erases no other.
    let lab = lab.gpus([small("B")]).with("CUDA_VISIBLE_DEVICES", "1");
    assert_eq!(curve(&lab.json("machine-display", 0), "OpenCL 0"), curve(&after, "OpenCL 1"));
    lab.run("calibrate-bus").exits(0);
    let lab = lab.gpus([small("A"), small("B")]);
    assert!(!measured(&lab, ""));
    assert!(measured(
        &lab.fake(
            "gpu",
            Spec { driver_version: "2.0".into(), ..Spec::of([small("A"), small("B")]) }
        ),
        ""
    ));
}

#[test]
fn starpus_own_set_is_read_and_cuda_rows_are_left_alone() {
    let lab = Lab::new().pocl().with("STARPU_OPENCL_ON_CPUS", "1");
    lab.other("starpu_calibrate_bus", "").exits(0);
    assert_eq!(
        column(&lab.json("machine-display", 0)["links"], "source"),
        json!(["starpu", "starpu"])
    );
    lab.write(
        &lab.stored("config"),
        lab.read(&lab.stored("config")).replace("0 # Number of CUDA", "2 # Number of CUDA"),
    );
    let before = lab.snapshot();
    lab.run("calibrate-bus --quick").exits(0).says("left alone").says("--overwrite");
    assert_eq!(lab.snapshot(), before);
    lab.run("calibrate-bus --quick --overwrite").exits(0);
    lab.load_in_starpu("");
}

#[test]
fn a_damaged_file_is_rebuilt() {
    let lab = Lab::new().gpus([small("A")]);
    lab.run("calibrate-bus --quick").exits(0);
    for extension in ["toml", "config", "bandwidth", "latency", "affinity"] {
        let whole = lab.read(&lab.stored(extension));
        for damaged in ["", &whole[..whole.len() / 3], "\u{1}garbage"] {
            lab.write(&lab.stored(extension), damaged);
            lab.run("machine-display").exits(0).says("cannot be used");
            assert_eq!(lab.load_in_starpu("")[0].len(), 2);
        }
    }
    assert_eq!(lab.read(&lab.stored("toml.damaged")), "\u{1}garbage");
}

#[test]
fn with_nowhere_to_write_it_still_displays() {
    let lab = Lab::new().gpus([small("A")]);
    lab.run("STARPU_HOME=/dev/null machine-display")
        .exits(0)
        .says("NUMA 0 > OpenCL 0")
        .says("warning: Nothing was stored");
    lab.run("STARPU_HOME=/dev/null calibrate-bus --quick").exits(3).says("STARPU_HOME");
    // As on a full disk, the larger of the new files cannot be written.
    lab.run("calibrate-bus --quick").exits(0);
    let before = lab.snapshot();
    let script = format!("trap '' XFSZ; ulimit -f 1; exec {STARPU} calibrate-bus --quick");
    finish(lab.command("sh", "-c").arg(script)).exits(3).says("Nothing was stored");
    assert_eq!(lab.snapshot(), before);
}

/// `STARPU_TEST_KILLS` sets how many times.
#[test]
fn killed_at_any_moment_it_leaves_a_whole_set_and_no_helper() {
    let lab = Lab::new().gpus([small("A")]);
    let start = std::time::Instant::now();
    lab.run("calibrate-bus --quick").exits(0);
    let (length, mut random) = (start.elapsed(), fastrand::Rng::with_seed(1));
    for _ in 0..std::env::var("STARPU_TEST_KILLS").map_or(20, |count| count.parse().unwrap()) {
        let calibration = lab.start("calibrate-bus --quick", "log");
        std::thread::sleep(length.mul_f64(random.f64()));
        drop(calibration);
        assert!(lab.load_in_starpu("")[0][0][1] > 0.0);
    }
    let lab = lab.gpus([Gpu { fault: Some(Fault::Hang), ..small("A") }]);
    let library = lab.path("libfake-gpu.so").display().to_string();
    let helper_lives = || {
        std::fs::read_dir("/proc").unwrap().flatten().any(|process| {
            std::fs::read_to_string(process.path().join("maps"))
                .is_ok_and(|maps| maps.contains(&library))
        })
    };
    let calibration = lab.start("calibrate-bus --timeout 1h", "log");
    wait_until("a helper has loaded the driver", helper_lives);
    drop(calibration);
    wait_until("the helper is gone", || !helper_lives());
}

#[test]
fn thorough_runs_all_devices_at_once_and_the_plot_keeps_names_as_text() {
    let lab = Lab::new().gpus([small("<b>&"), small("B")]);
    lab.run("calibrate-bus --thorough --plot bus.svg")
        .exits(0)
        .says("All at once")
        .says("Mapping zero-copy");
    assert!(lab.read("bus.svg").contains("OpenCL 0: &lt;b&gt;&amp;"));
    assert!(lab.run("calibrate-bus --quick --format csv").out.starts_with("from,to,memory,source,bytes,median_us,low_us,high_us,samples\nNUMA 0,OpenCL 0,pageable,measured,1,"));
}

#[test]
fn a_record_of_format_1_opens_and_predict_loads_no_driver() {
    let lab = Lab::new().fake("bad", Spec { fault: Some(Fault::Hang), ..Spec::default() });
    lab.run("predict 1MB").exits(3).says("starpu calibrate-bus");
    lab.write(&lab.stored("toml"), std::fs::read(project("tests/fixtures/record-1.toml")).unwrap());
    let transfers = &lab.json("predict 32 MiB --timeout 1h", 0)["transfers"];
    assert_eq!(link(transfers, "NUMA 0", "OpenCL 0", "pinned")["time_us"], 772.745);
    lab.run("predict lots").exits(2).says("700KiB");
}

#[test]
fn figures_outlive_a_broken_driver_and_a_change_of_hardware() {
    let view = |name| Spec::of([Gpu { pci_bus: Some(3), ..small(name) }]);
    let lab = Lab::new().fake("a", view("First view"));
    lab.run("calibrate-bus --quick").exits(0);
    let lab = lab
        .fake("a", Spec { fault: Some(Fault::Crash), ..view("First view") })
        .fake("b", view("Second view"));
    lab.run("calibrate-bus --quick").exits(1);
    let record = lab.read(&lab.stored("toml"));
    assert!(record.contains("First view") && record.contains("Second view"));
    lab.run("HWLOC_SYNTHETIC=core:77␣pu:1 machine-display").exits(0).says("other hardware");
    assert_eq!(lab.read(&lab.stored("toml.old")), record);
}

#[test]
fn doctor_notices_a_set_made_for_another_count_of_numa_nodes() {
    // Each of these machines has four cores, so only the NUMA count tells them apart.
    let one_node = TWO_NODES.replace("pack:2", "pack:1").replace("core:2", "core:4");
    let four_nodes = TWO_NODES.replace("pack:2", "pack:4").replace("core:2", "core:1");
    let lab = Lab::new().gpus([small("A")]);
    lab.run(&format!("{TWO_NODES} calibrate-bus --quick")).exits(0);
    // The record would be noticed by itself, and a set that StarPU wrote has none beside it.
    std::fs::remove_file(lab.path(&lab.stored("toml"))).unwrap();

    lab.run(&format!("{TWO_NODES} doctor --strict")).exits(0).says("fits this machine");
    for (machine, words) in [
        (one_node, "2 NUMA nodes, against 1 NUMA node now"),
        (four_nodes, "2 NUMA nodes, against 4 NUMA nodes now"),
    ] {
        lab.run(&format!("{machine} doctor --strict")).exits(1).says(words);
    }
}

#[test]
fn a_look_keeps_starpus_own_set_whether_or_not_it_fits() {
    let four_nodes = TWO_NODES.replace("pack:2", "pack:4").replace("core:2", "core:1");
    let six_cores = TWO_NODES.replace("core:2", "core:3");
    for (machine, devices, fits) in [
        (TWO_NODES, &["A"][..], true),
        // This StarPU must have been built for two NUMA nodes.
        (&four_nodes, &["A"], true),
        (&six_cores, &["A"], false),
        (TWO_NODES, &["A", "B"], false),
    ] {
        let lab = Lab::new().gpus([small("A")]);
        lab.run(&format!("{TWO_NODES} calibrate-bus --quick")).exits(0);
        // With no record, and no comment that points to one, the set passes for StarPU's own.
        std::fs::remove_file(lab.path(&lab.stored("toml"))).unwrap();
        for matrix in [lab.stored("bandwidth"), lab.stored("latency")] {
            lab.write(&matrix, lab.read(&matrix).replace("derived from", "not from"));
        }
        let lab = lab.gpus(devices.iter().map(|name| small(name)));
        let before = lab.snapshot();

        let verdict = if fits { "fits this machine" } else { "other hardware or settings" };
        lab.run(&format!("{machine} doctor")).exits(0).says(verdict);
        let shown = lab.json(&format!("{machine} machine-display"), 0);
        assert_eq!(shown["stored"], if fits { "untouched" } else { "record-only" });
        assert_eq!(lab.json(&format!("{machine} machine-display"), 0)["stored"], "untouched");
        assert_eq!(lab.snapshot(), before, "{machine} with {devices:?}");
        lab.run(&format!("{machine} calibrate-bus --quick")).exits(0);
        lab.run(&format!("{machine} doctor")).exits(0).says("fits this machine");
    }
}

#[test]
fn doctor_accepts_the_single_numa_node_of_starpu_1_3() {
    let lab = Lab::new().pocl().with("STARPU_OPENCL_ON_CPUS", "1");
    let doctor_finds = |variables: &str, words: &str| {
        lab.run(&format!("{TWO_NODES} {variables} doctor")).exits(0).says(words);
    };
    lab.other("starpu_calibrate_bus", TWO_NODES).exits(0);
    doctor_finds("", "fits this machine");
    lab.run(&format!("{TWO_NODES} calibrate-bus --quick --starpu-version 1.3")).exits(0);
    doctor_finds("", "fits this machine");
    // With this variable even 1.3 counts every node, and would measure again.
    doctor_finds("STARPU_USE_NUMA=1", "1 NUMA node, against 2 NUMA nodes now");
}
