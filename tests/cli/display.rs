//! `machine-display`

use crate::support::*;

const BIG: &str = "HWLOC_SYNTHETIC=pack:2␣numa:1(memory=4GB)␣core:4␣pu:2";

#[test]
fn a_broken_driver_is_named_and_pocl_is_still_listed() {
    for (fault, status) in
        [(Fault::Crash, "crashed"), (Fault::Hang, "hung"), (Fault::Error, "failed")]
    {
        let lab =
            Lab::new().pocl().fake("bad", Spec { fault: Some(fault), ..Spec::of([small("A")]) });
        let timeout = if fault == Fault::Hang { HANG_TIMEOUT } else { "" };
        let report = lab.json(&format!("machine-display {timeout}"), 0);
        let bad = report["drivers"]
            .as_array()
            .unwrap()
            .iter()
            .find(|driver| driver["status"] != "ok")
            .unwrap();
        assert_eq!(bad["status"], status);
        assert!(bad["library"].as_str().unwrap().ends_with("libfake-bad.so"));
        assert_eq!(column(&report["devices"], "type"), json!(["cpu"]));
        assert!(report["devices"][0]["reason"].as_str().unwrap().contains("--opencl-on-cpus"));
    }
}

#[test]
fn with_no_driver_or_no_loader_the_cpus_are_shown() {
    Lab::new()
        .run("STARPU_NCPU=1 machine-display")
        .exits(0)
        .says("CPU 0")
        .says("No OpenCL driver is registered");
    let lab = Lab::new().pocl();
    lab.write("lib/libOpenCL.so.1", "");
    lab.run("LD_LIBRARY_PATH=lib STARPU_NCPU=1 machine-display")
        .exits(0)
        .says("CPU 0")
        .says("no OpenCL loader");
}

#[test]
fn starpus_variables_give_exactly_one_worker_on_pocl() {
    let lab = Lab::new().pocl().gpus([small("A")]);
    let report = lab.json("STARPU_NCPU=0 STARPU_NOPENCL=1 STARPU_OPENCL_ON_CPUS=1 STARPU_OPENCL_ONLY_ON_CPUS=1 machine-display", 0);
    assert_eq!(column(&report["workers"], "kind"), json!(["opencl"]));
    assert_eq!(
        (column(&report["devices"], "type"), column(&report["devices"], "used")),
        (json!(["cpu", "gpu"]), json!([true, false]))
    );
}

#[test]
fn workers_are_counted_and_placed_as_in_starpu() {
    let lab = Lab::new().gpus([small("A"), small("B")]);
    for (variables, pus) in [
        ("", json!([0, 2, 4, 6, 8, 10, 12, 14])),
        ("STARPU_NOPENCL=0 STARPU_NCPU=3 STARPU_RESERVE_NCPU=1", json!([0, 2])),
        ("STARPU_NTHREADS_PER_CORE=2 STARPU_NCPU=3", json!([0, 2, 1, 3, 4])),
        ("STARPU_WORKERS_CPUID=17,14- STARPU_NCPU=2", json!([14, 1, 15, 1])),
        ("STARPU_WORKERS_COREID=3 STARPU_WORKERS_OPENCLID=1 STARPU_NCPU=", json!([6])),
    ] {
        assert_eq!(
            column(
                &lab.json(&format!("{BIG} {variables} machine-display --no-calibrate"), 0)["workers"],
                "pu"
            ),
            pus,
            "{variables}"
        );
    }
    for variable in [
        "STARPU_NCPU=two",
        "STARPU_NTHREADS_PER_CORE=3",
        "STARPU_WORKERS_OPENCLID=5",
        "STARPU_HWLOC_INPUT=none.xml",
    ] {
        lab.run(&format!("{BIG} {variable} machine-display"))
            .exits(2)
            .says(variable.split('=').next().unwrap());
    }
}

#[test]
fn it_keeps_to_the_cpus_it_was_granted() {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let cpu = status
        .lines()
        .find(|line| line.starts_with("Cpus_allowed_list"))
        .unwrap()
        .rsplit(['\t', '-', ','])
        .next()
        .unwrap();
    let report = Lab::new()
        .other("taskset", &format!("-c {cpu} {STARPU} machine-display --format json"))
        .json();
    let [pu] = &column(&report["workers"], "pu").as_array().unwrap().clone()[..] else {
        panic!("{report}")
    };
    assert_eq!(
        report["topology"]["pu_list"][pu.as_u64().unwrap() as usize]["os_index"].to_string(),
        cpu
    );
}

#[test]
#[ignore = "needs hwloc's lstopo"]
fn another_machine_is_described_in_a_screen_and_nothing_is_stored() {
    let lab = Lab::new().pocl();
    lab.other("lstopo-no-graphics", "-i pack:2␣numa:4␣l3:4␣core:8␣pu:2 big.xml").exits(0);
    let done = lab
        .run("STARPU_HWLOC_INPUT=big.xml machine-display")
        .exits(0)
        .says("2 packages, 8 NUMA nodes, 256 cores, 512 PUs");
    assert!(
        done.out.lines().count() < 40 && done.out.lines().all(|line| line.chars().count() <= 80),
        "{}",
        done.out
    );
    assert!(!lab.path("home/.starpu").exists());
}

#[test]
fn a_link_with_starpus_name_prints_starpus_text() {
    let lab = Lab::new()
        .gpus([Gpu { memory_bytes: 10 << 30, up_mb_s: 50.0, down_mb_s: 50.0, ..small("A") }])
        .with("HWLOC_SYNTHETIC", "pack:1 core:2 pu:1");
    ["starpu_machine_display", "starpu_calibrate_bus"]
        .iter()
        .for_each(|name| std::os::unix::fs::symlink(STARPU, lab.path(name)).unwrap());
    assert_eq!(lab.other(lab.path("starpu_calibrate_bus"), "").exits(0).out, "");
    lab.other(lab.path("starpu_calibrate_bus"), "STARPU_NCPU=0 STARPU_NOPENCL=0").exits(77);
    let display = |line| lab.other(lab.path("starpu_machine_display"), line).exits(0).out;
    let expected = "StarPU has found :\n1 CPU worker:\n\tCPU 0\nNo CUDA worker\n1 OpenCL worker:\n\tOpenCL 0 (A 9.0 GiB)\nNo FPGA worker\n\
        No MPI_MS worker\nNo TCPIP_MS worker\nNo HIP worker\n\ntopology ... (hwloc logical indexes)\n\
        numa  0\tpack  0\tcore 0     PU 0     OpenCL 0 (A 9.0 GiB) \n\t\tcore 1     PU 1     CPU 0      \n\n\
        bandwidth (MB/s) and latency (us)...\nfrom/to\tNUMA 0\tOpenCL 0\t\nNUMA 0\t0\t";
    assert!(display("").contains(expected), "{}", display(""));
    assert!(display("-w CPU -c -n").ends_with("\n\n1 CPU worker\n"));
    assert!(display("-i").starts_with(&format!(
        "bandwidth: <{}>\n affinity: <",
        lab.path(&lab.stored("bandwidth")).display()
    )));
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_config_file() {
    let lab = Lab::new().pocl();
    lab.write("user/.config/starpu/config.toml", "\u{feff}ncpu = 5\r\nopencl_on_cpus = false\r\n");
    let workers = |line: &str| {
        lab.json(&format!("{line} --no-calibrate"), 0)["workers"].as_array().unwrap().len()
    };
    assert_eq!(
        [
            "machine-display",
            "STARPU_NCPU=1 machine-display",
            "STARPU_OPENCL_ON_CPUS=0 machine-display --opencl-on-cpus"
        ]
        .map(workers),
        [5, 1, 6]
    );
    lab.write("bad.toml", "\nncpus_typo = 1");
    lab.run("machine-display --config bad.toml").exits(2).says("bad.toml:2: ncpus_typo");
}

#[test]
fn one_device_reached_twice_is_one_worker_and_twins_are_two() {
    let card = Gpu { pci_bus: Some(3), ..small("Card") };
    let lab = Lab::new()
        .fake("a", Spec::of([card.clone()]))
        .fake("b", Spec::of([card]))
        .fake("c", Spec::of([small("Twin"), small("Twin")]));
    let report = lab.json("STARPU_NCPU=0 machine-display --no-calibrate", 0);
    assert_eq!(column(&report["devices"], "used"), json!([true, true, true, false]));
    assert_eq!(column(&report["devices"], "name"), json!(["Twin", "Twin", "Card", "Card"]));
}

#[test]
fn absurd_replies_panic_nothing_and_reach_no_terminal() {
    let absurd = Gpu { fault: Some(Fault::Absurd), pci_bus: Some(1), ..small("") };
    let done = Lab::new()
        .gpus([absurd.clone()])
        .run("machine-display --verbose")
        .exits(0)
        .says("no terminator");
    assert!(!done.out.contains('\x1b'));
    assert_eq!(
        Lab::new().gpus(vec![absurd; 300]).json("machine-display --no-calibrate", 0)["devices"]
            .as_array()
            .unwrap()
            .len(),
        300
    );
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(
        finish(Lab::new().command(STARPU, "machine-display").stdout(writer)).exits(0).err,
        ""
    );
}

#[test]
#[ignore = "needs hwloc's lstopo"]
fn another_machines_xml_is_read_as_lstopo_reads_it() {
    let lab = Lab::new();
    let xml = lab.other("lstopo-no-graphics", "--input core:3␣pu:1 --of xml").exits(0).out;
    lab.write(
        "edited.xml",
        xml.replace("<topology ", "<!-- node 17 -->\n<topology ").replace('\n', "\r\n"),
    );
    lab.write("config.toml", "hwloc_input = 'edited.xml'");
    assert_eq!(lab.json("machine-display --config config.toml", 0)["topology"]["cores"], 3);
}

#[test]
fn a_bad_synthetic_description_is_refused() {
    Lab::new().run("HWLOC_SYNTHETIC=nonsense machine-display").exits(2).says("HWLOC_SYNTHETIC");
}

#[test]
fn a_device_that_goes_missing_is_named_wherever_it_would_be_missed() {
    let lab = Lab::new().gpus([small("Tesla")]);
    lab.run("calibrate-bus --quick").exits(0);
    lab.write("vendors/gpu.icd", "libgone.so\n");
    lab.run("calibrate-bus --quick").exits(0).says("Tesla was calibrated here and is now missing");
    lab.run("predict 1MB").exits(0).says("Tesla is left out");
    assert_eq!(
        lab.run("predict 1MB --format csv").out,
        "from,to,memory,time_us,low_us,high_us,basis\n"
    );
    lab.run("doctor --device tesla").exits(2).says("libgone.so").says("is not installed");
}

#[test]
fn a_driver_that_is_slow_or_finds_nothing_is_named() {
    let hanging = Spec { fault: Some(Fault::Hang), ..Spec::of([small("A")]) };
    let lab = Lab::new().fake("slow", hanging);
    let _doctor = lab.start("doctor --timeout 1h", "log");
    wait_until("the slow driver is named", || {
        lab.read("log").lines().any(|line| line.contains("slow") && line.ends_with("for up to 1h."))
    });
    Lab::new().fake("idle", Spec::of([])).run("doctor").says("loads but finds no device");
}
