//! `doctor` on nodes as clusters have them. Each fault stands beside its healthy twin.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;

use crate::support::*;

const NVIDIAS: &str = "libnvidia-opencl.so.1";
const ROCM: &str = "libamdocl64.so";
const RUSTICL: &str = "libRusticlOpenCL.so.1";
const FOUR_NODES: &str = "HWLOC_SYNTHETIC=numa:4␣core:2␣pu:1";

/// The errors and warnings of a run of `doctor`, each with its fix.
#[track_caller]
fn problems(lab: &Lab, line: &str, status: i32) -> Vec<String> {
    let report = lab.json(line, status);
    let findings = report["findings"].as_array().unwrap().iter();
    let problems = findings.filter(|finding| finding["severity"] != "ok");
    problems.map(|finding| format!("{} {}", finding["summary"], finding["fix"])).collect()
}

/// Requires that `doctor` fails with one finding, which has all these words.
#[track_caller]
fn one_error(lab: &Lab, line: &str, words: &[&str]) -> String {
    let mut problems = problems(lab, line, 1);
    assert_eq!(problems.len(), 1, "{problems:#?}");
    assert!(words.iter().all(|word| problems[0].contains(word)), "{words:?}: {problems:#?}");
    problems.remove(0)
}

/// A lab with room for eight workers, whatever this machine has.
fn server() -> Lab {
    Lab::new().with("HWLOC_SYNTHETIC", "core:8 pu:1")
}

/// Four NVIDIA GPUs on the buses 1 to 4, with their device files and no driver yet.
fn four_gpus() -> (Lab, Vec<Gpu>) {
    let lab = server();
    lab.device_files("nvidiactl nvidia-uvm nvidia0 nvidia1 nvidia2 nvidia3");
    let gpu = |index: u32| {
        let address = format!("0000:{:02x}:00.0", index + 1);
        lab.pci(&address, NVIDIA, 0x2330).bound_to("nvidia");
        let about = format!("root/proc/driver/nvidia/gpus/{address}/information");
        lab.write(&about, format!("Model: \t H100\nDevice Minor: \t {index}\n"));
        let device_file = Some(lab.path(&format!("root/dev/nvidia{index}")));
        Gpu {
            pci_bus: Some(index + 1),
            uuid: Some(0xa0 + u128::from(index)),
            device_file,
            ..small("H100")
        }
    };
    let gpus = (0..4).map(gpu).collect();
    (lab, gpus)
}

fn nvidias(gpus: &[Gpu]) -> Spec {
    Spec { filter: Some("CUDA_VISIBLE_DEVICES".into()), ..Spec::of(gpus.to_vec()) }
}

fn rocm(name: &str, bus: u32, function: u32) -> Gpu {
    let board_name = Some(name.into());
    Gpu {
        vendor_id: AMD,
        pci_bus: Some(bus),
        pci_function: function,
        board_name,
        ..small("gfx942:sramecc+:xnack-")
    }
}

#[test]
fn a_gpu_in_exclusive_mode_passes_when_idle_and_is_in_use_when_taken() {
    let exclusive = Gpu { fault: Some(Fault::Exclusive), ..small("A") };
    let lab = server().gpus([exclusive.clone()]).fake("other", Spec::of([exclusive]));
    lab.run("doctor --strict --expect-devices 2").exits(0).says("alone and together");

    let lab = server().gpus([Gpu { fault: Some(Fault::Taken), ..small("A") }, small("B")]);
    let done = lab.run("doctor").exits(0).says("Device 0 (A) is in use, so it is unchecked");
    done.never_says("einstall").says("Device 1 (B) works");
    lab.run("doctor --strict --whole-node --expect-devices 2 --min-bandwidth 1GB/s").exits(0);
    let metrics =
        lab.run("doctor --format prometheus").says(r#"device_in_use{index="0",name="A"} 1"#);
    metrics.never_says(r#"device_working{index="0""#);
    let full = server().gpus([Gpu { fault: Some(Fault::Full), ..small("A") }]);
    full.run("doctor --strict --whole-node")
        .exits(0)
        .says("its memory is full")
        .says("not fully checked");
    // Only NVIDIA's driver means "taken" by that error.
    let other_vendor = Gpu { fault: Some(Fault::Taken), vendor_id: INTEL, ..small("A") };
    one_error(&server().gpus([other_vendor]), "doctor", &["CL_INVALID_DEVICE"]);
}

#[test]
fn a_slow_gpu_fails_unless_another_program_is_using_it() {
    let line = "doctor --strict --min-bandwidth 5GB/s";
    one_error(&server().gpus([small("A")]), line, &["below the 5.00 GB/s"]);
    let launches_wait = server().gpus([Gpu { launch_us: 4000.0, ..small("A") }]);
    launches_wait.run(line).exits(0).says("in use by another program, so its speed is unchecked");
    let lab = server().driver(ROCM, Spec::of([rocm("MI210", 3, 0)]));
    let card =
        lab.pci("0000:03:00.0", AMD, 0x740f).bound_to("amdgpu").with("gpu_busy_percent", "97");
    lab.run(line).exits(0).says("in use by another program");
    card.with("gpu_busy_percent", "0");
    lab.run(line).exits(1);
}

#[test]
fn a_prolog_examines_the_whole_node_although_it_has_the_jobs_variables() {
    const PROLOG: &str = "SLURM_JOB_ID=7 SLURM_SCRIPT_CONTEXT=prolog_slurmd CUDA_VISIBLE_DEVICES=1";
    let (lab, mut gpus) = four_gpus();
    let lab = lab.driver(NVIDIAS, nvidias(&gpus));
    lab.run("calibrate-bus --quick").exits(0);
    for line in [
        format!("{PROLOG} doctor --strict --expect-devices 4"),
        "CUDA_VISIBLE_DEVICES= doctor --strict --whole-node --expect-devices 4".into(),
    ] {
        lab.run(&line).exits(0).says("Device 3 (H100) works");
    }
    let job = lab.run("CUDA_VISIBLE_DEVICES=1 doctor --strict --expect-devices 1").exits(0);
    job.says("CUDA_VISIBLE_DEVICES=1 hides it");
    one_error(&lab, "CUDA_VISIBLE_DEVICES=1 doctor --expect-devices 4", &["--whole-node"]);
    lab.run("CUDA_VISIBLE_DEVICES=4 doctor --strict").exits(1).says("a number beyond the 4 GPUs");

    gpus[3].fault = Some(Fault::Corrupt);
    let lab = lab.driver(NVIDIAS, nvidias(&gpus));
    lab.run(&format!("{PROLOG} doctor")).exits(0);
    lab.run(&format!("{PROLOG} doctor --expect-devices 4")).exits(1).says("Device 3 (H100) fails");
}

#[test]
fn a_variable_does_not_excuse_a_gpu_that_it_lists() {
    let (lab, gpus) = four_gpus();
    let lab = lab.driver(NVIDIAS, nvidias(&gpus[..3]));
    lab.run("CUDA_VISIBLE_DEVICES=0,1 doctor --strict").exits(0);
    one_error(
        &lab,
        "CUDA_VISIBLE_DEVICES=0,1,2,3 doctor",
        &["0000:04:00.0", "shows only 3 other devices under"],
    );
}

#[test]
fn a_container_with_some_gpus_passes_and_a_dead_one_among_them_does_not() {
    for knows_each_file in [true, false] {
        let (lab, gpus) = four_gpus();
        if !knows_each_file {
            std::fs::remove_dir_all(lab.path("root/proc")).unwrap();
        }
        let lab = lab.driver(NVIDIAS, nvidias(&gpus));
        lab.run("calibrate-bus --quick").exits(0);
        for file in ["root/dev/nvidia0", "root/dev/nvidia3"] {
            std::fs::remove_file(lab.path(file)).unwrap();
        }
        lab.run("doctor --strict --expect-devices 2").exits(0).says("was not granted it");
        one_error(&lab, "doctor --whole-node", &["whole node cannot be examined"]);
        lab.run("calibrate-bus --quick").exits(0).never_says("missing");
        lab.run("compare").exits(0);
        let lab = lab.driver(NVIDIAS, nvidias(&gpus[..2]));
        one_error(&lab, "doctor", &["0000:03:00.0", "suspect the card"]);
    }
}

#[test]
fn another_jobs_gpu_is_not_to_be_opened_up() {
    let (lab, gpus) = four_gpus();
    let lab = lab.driver(NVIDIAS, nvidias(&gpus)).with("STARPU_HOME", "user");
    std::fs::set_permissions(lab.path(""), PermissionsExt::from_mode(0o755)).unwrap();
    let set_mode = |name: &str, mode| {
        std::fs::set_permissions(lab.path(name), PermissionsExt::from_mode(mode)).unwrap();
    };
    for name in ["nvidiactl", "nvidia-uvm", "nvidia0"] {
        set_mode(&format!("root/dev/{name}"), 0o666);
    }
    (1..4).for_each(|index| set_mode(&format!("root/dev/nvidia{index}"), 0));
    finish(lab.command("cp", "").args([STARPU, "starpu"])).exits(0);
    let as_user = || {
        let mut command = lab.command("sh", "-c ./starpu␣doctor");
        if rustix::process::geteuid().is_root() {
            command.uid(65534).gid(65534);
        }
        finish(&mut command)
    };
    as_user().exits(0).says("not granted to this user").never_says("chgrp");
    set_mode("root/dev/nvidia0", 0);
    as_user().exits(1).says("nvidia0 is closed to this user");
}

#[test]
fn hardware_that_nobody_computes_on_is_a_note() {
    let (lab, gpus) = four_gpus();
    let lab = lab.driver(NVIDIAS, nvidias(&gpus));
    lab.pci("0000:00:02.0", INTEL, 0xa780).with("class", "0x030000").bound_to("i915");
    lab.pci("0000:10:00.0", AMD, 0x9999).with("class", "0x030000").bound_to("amdgpu");
    lab.pci("0000:11:00.0", 0x1da3, 0x1020).with("class", "0x120000").bound_to("habanalabs");
    lab.pci("0000:12:00.0", NVIDIA, 0x2342).bound_to("nvgrace_gpu_vfio_pci");
    symlink("../0000:01:00.0", lab.pci("0000:01:00.4", NVIDIA, 0x2330).0.join("physfn")).unwrap();
    let done = lab.run("doctor --strict --expect-devices 4").exits(0).says("the processor's own");
    done.says("only to drive a screen").says("reserves it").says("virtual function");
    lab.run("machine-display --no-calibrate").says("Notes").never_says("Problems");
    // A card that can only compute is there for that.
    lab.pci("0000:13:00.0", AMD, 0x740f).bound_to("amdgpu");
    lab.device_files("kfd dri/renderD128");
    one_error(&lab, "doctor", &["0000:13:00.0", "Install ROCm"]);

    let laptop = server();
    laptop.pci("0000:00:02.0", INTEL, 0xa780).with("class", "0x030000").bound_to("i915");
    laptop.device_files("dri/renderD128");
    assert!(problems(&laptop, "doctor", 0)[0].contains("intel-opencl-icd"));
}

#[test]
fn addresses_with_no_domain_find_their_cards() {
    let lab = Lab::new();
    lab.device_files("kfd dri/renderD128 dri/renderD129 dri/renderD130 dri/renderD131");
    for domain in 0..4 {
        let card = lab.pci(&format!("{domain:04}:02:00.0"), AMD, 0x74a0).with("class", "0x120000");
        card.bound_to("amdgpu")
            .with("numa_node", domain.to_string())
            .with(&format!("drm/renderD{}", 128 + domain), "");
    }
    let spec = |count| Spec {
        filter: Some("ROCR_VISIBLE_DEVICES".into()),
        ..Spec::of(vec![rocm("MI300A", 2, 0); count])
    };
    let mesas = Gpu { vendor_id: AMD, pci_bus: Some(2), pci_domain: 3, ..small("Radeon") };
    let lab = lab.driver(ROCM, spec(4)).driver(RUSTICL, Spec::of([mesas]));
    lab.run(&format!("{FOUR_NODES} doctor --strict --expect-devices 4")).exits(0);
    let devices = |variables: &str| {
        lab.json(&format!("{FOUR_NODES} {variables} machine-display --no-calibrate"), 0)["devices"]
            .clone()
    };
    assert_eq!(column(&devices(""), "numa_node"), json!([0, 1, 2, 3, 3]));
    assert_eq!(column(&devices(""), "used"), json!([true, true, true, true, false]));
    assert_eq!(devices("ROCR_VISIBLE_DEVICES=2,1")[0]["pci_address"], "0002:02:00.0");

    std::fs::remove_file(lab.path("vendors/libRusticlOpenCL.icd")).unwrap();
    let lab = lab.driver(ROCM, spec(3));
    one_error(
        &lab,
        &format!("{FOUR_NODES} doctor"),
        &["1 of the AMD GPUs", "0000:02:00.0", "0003:02:00.0", "which cannot be told"],
    );
}

#[test]
fn partitions_belong_to_their_card_and_stand_in_for_no_other() {
    let lab = Lab::new();
    lab.device_files("kfd dri/renderD128 dri/renderD129");
    for bus in [3, 4] {
        lab.pci(&format!("0000:00:0{bus}.0"), 0x1022, 1).bridge().link((32.0, 16), (32.0, 16));
        let card =
            lab.pci(&format!("0000:00:0{bus}.0/0000:0{bus}:00.0"), AMD, 0x74a1).bound_to("amdgpu");
        card.with("numa_node", (bus - 2).to_string())
            .link((32.0, 16), (32.0, if bus == 3 { 16 } else { 4 }));
    }
    let partitions = |bus| [0, 1].map(|function| rocm("MI300X", bus, function));
    let lab = lab.driver(ROCM, Spec::of([partitions(3), partitions(4)].concat()));
    let devices = &lab.json(&format!("{FOUR_NODES} machine-display --no-calibrate"), 0)["devices"];
    assert_eq!(column(devices, "numa_node"), json!([1, 1, 2, 2]));
    lab.run(&format!("{FOUR_NODES} doctor --device 3"))
        .exits(1)
        .says("degraded link at 0000:04:00.0");
    let lab = lab.driver(ROCM, Spec::of(partitions(3)));
    lab.run(&format!("{FOUR_NODES} doctor")).exits(1).says("at 0000:04:00.0 has no OpenCL device");
}

#[test]
fn a_placeholder_link_is_no_fault_and_a_real_one_of_that_speed_is() {
    for (device, mb_s, status) in [(0x2e12, 100.0, 0), (0x9999, 30_000.0, 0), (0x2330, 100.0, 1)] {
        let gpu = Gpu { pci_bus: Some(1), up_mb_s: mb_s, down_mb_s: mb_s, ..small("A") };
        let lab = server().gpus([gpu]);
        lab.pci("0000:00:00.0", NVIDIA, 1).bridge().link((32.0, 16), (2.5, 1));
        lab.pci("0000:00:00.0/0000:01:00.0", NVIDIA, device)
            .bound_to("nvidia")
            .link((32.0, 16), (2.5, 1));
        let done = lab.run("doctor --strict").exits(status);
        assert_eq!(done.out.contains("Reseat"), status == 1, "{}", done.out);
    }
}

#[test]
fn a_cards_inner_link_does_not_hide_its_slot() {
    for (vendor, bridge, inner) in
        [(INTEL, 0x4fa4, (2.5, 1)), (INTEL, 0x9999, (2.5, 1)), (AMD, 0x1479, (16.0, 16))]
    {
        for (lanes, status, words) in
            [(16, 0, "half of what PCIe 4 x16 carries"), (8, 1, "degraded link at 0000:01:00.0")]
        {
            let gpu = Gpu {
                vendor_id: vendor,
                pci_bus: Some(3),
                up_mb_s: 9000.0,
                down_mb_s: 9000.0,
                ..small("A")
            };
            let lab = server().gpus([gpu]);
            let mut path = "0000:00:01.0".to_owned();
            lab.pci(&path, 0x1022, 1).bridge().link((16.0, 16), (16.0, lanes));
            path += "/0000:01:00.0";
            lab.pci(&path, vendor, 1).bridge().link((16.0, 16), (16.0, lanes));
            path += "/0000:02:01.0";
            lab.pci(&path, vendor, bridge).bridge().link(inner, inner);
            lab.pci(&(path + "/0000:03:00.0"), vendor, 0x56a0).bound_to("any").link(inner, inner);
            lab.run("doctor").exits(status).says(words).says(&format!("{} warning", 1 - status));
        }
    }
}

#[test]
fn a_link_that_was_wider_is_an_error_even_where_the_slot_is_hidden() {
    let lab = server().gpus([Gpu { pci_bus: Some(3), ..small("A") }]);
    let card =
        lab.pci("0000:03:00.0", NVIDIA, 0x2330).bound_to("nvidia").link((2.5, 16), (2.5, 16));
    lab.run("calibrate-bus").exits(0);
    lab.run("doctor").exits(0);
    card.link((2.5, 16), (2.5, 8));
    one_error(&lab, "doctor", &["PCIe 1 x8 under load, where it had PCIe 1 x16"]);
}

#[test]
fn a_numa_node_of_gpu_memory_is_never_the_hosts_best() {
    let lab = Lab::new()
        .gpus([small("GH200")])
        .with("HWLOC_SYNTHETIC", "pack:1 [numa] [numa] core:4 pu:1");
    lab.write("root/proc/driver/nvidia/gpus/0009:01:00.0/numa_status", "Node: 1\nStatus: online\n");
    lab.run("calibrate-bus").exits(0).says("NUMA 1 is GPU memory");
    let mut record: toml::Table = lab.read(&lab.stored("toml")).parse().unwrap();
    for transfer in record["devices"][0]["figures"]["transfers"].as_array_mut().unwrap() {
        for column in ["median_us", "low_us", "high_us"] {
            let speedup = if transfer["numa_node"].as_integer() == Some(1) { 10.0 } else { 1.0 };
            for time in transfer["curve"][column].as_array_mut().unwrap() {
                *time = (time.as_float().unwrap() / speedup).into();
            }
        }
    }
    lab.write(&lab.stored("toml"), record.to_string());
    lab.run("machine-display").exits(0);
    assert!(lab.read(&lab.stored("affinity")).ends_with("\n0\t0\t1\t\n"));
    lab.run("doctor --strict").exits(0);
    lab.gpus([Gpu { up_mb_s: 400.0, ..small("GH200") }]).run("doctor").says("down from 1.60 GB/s");
}

#[test]
fn a_copy_may_wait_for_a_flush_but_not_for_more() {
    let with = |fault| server().gpus([Gpu { fault: Some(fault), ..small("A") }]);
    with(Fault::CopiesNeedFlush).run("doctor --strict").exits(0);
    with(Fault::LazyCopies).run("doctor --strict").exits(1).says("StarPU hangs");
}

#[test]
fn a_card_that_is_gone_is_an_error_until_it_is_forgotten() {
    let (lab, gpus) = four_gpus();
    let lab = lab.driver(NVIDIAS, nvidias(&gpus));
    lab.run("calibrate-bus --quick").exits(0);
    lab.run("doctor --strict").exits(0);
    lab.unplug("0000:02:00.0");
    let lab = lab.driver(NVIDIAS, nvidias(&[&gpus[..1], &gpus[2..]].concat()));
    let words = ["H100 at 0000:02:00.0", "gone from the PCI bus", "--forget 0000:02:00.0"];
    one_error(&lab, "doctor", &words);
    one_error(&lab, "SLURM_JOB_ID=1 CUDA_VISIBLE_DEVICES=0 doctor", &words);
    lab.run("SLURM_JOB_ID=1 calibrate-bus --quick").exits(0).says("is now missing");
    one_error(&lab, "doctor", &words);
    lab.run("compare").exits(1).says("it has lost H100 at 0000:02:00.0");
    lab.run("doctor --format prometheus")
        .says("starpu_healthy 0")
        .says(r#"starpu_check_passed{check="hardware"} 0 starpu_check_passed{check="access"} 1"#)
        .says(r#"{check="hardware",severity="error",index="",name="H100",pci_address="0000:02:00.0",code="card-gone"} 1"#);
    lab.run("calibrate-bus --forget 0000:01:00.0")
        .exits(2)
        .says("Missing here: H100 at 0000:02:00.0");
    lab.run("calibrate-bus --quick --forget 02:00.0").exits(0).says("was removed from the record");
    lab.run("doctor --strict").exits(0);
}

#[test]
fn a_card_that_has_moved_or_been_replaced_is_not_gone() {
    let (lab, mut gpus) = four_gpus();
    let lab = lab.driver(NVIDIAS, nvidias(&gpus));
    lab.run("calibrate-bus --quick").exits(0);
    lab.unplug("0000:02:00.0");
    lab.pci("0000:42:00.0", NVIDIA, 0x2330).bound_to("nvidia");
    gpus[1].pci_bus = Some(0x42);
    gpus[2].uuid = Some(0xbeef);
    let lab = lab.driver(NVIDIAS, nvidias(&gpus));
    lab.run("doctor").exits(0);
    lab.run("SLURM_JOB_ID=1 calibrate-bus --quick").exits(0);
    assert_eq!(lab.json("compare", 0)["hosts"][0]["devices"].as_array().unwrap().len(), 4);
}

#[test]
fn a_card_that_stays_listed_and_no_longer_answers_has_fallen_off_the_bus() {
    let (lab, gpus) = four_gpus();
    let lab = lab.driver(NVIDIAS, nvidias(&gpus[..3]));
    let error = one_error(
        &lab,
        "doctor",
        &["0000:04:00.0", "shows only 3 other devices", "suspect the card"],
    );
    assert!(!error.contains("Install"), "{error}");
    lab.write("root/sys/bus/pci/devices/0000:04:00.0/config", [0xff; 64]);
    one_error(&lab, "CUDA_VISIBLE_DEVICES=0 doctor", &["0000:04:00.0", "fallen off the PCI bus"]);
}

#[test]
fn lost_memory_is_noticed() {
    let with_memory =
        |lab: Lab, mib: u64| lab.gpus([Gpu { memory_bytes: mib << 20, ..small("A") }]);
    let lab = with_memory(server(), 100);
    lab.run("calibrate-bus --quick").exits(0);
    let lab = with_memory(lab, 99);
    lab.run("doctor --strict").exits(0);
    one_error(&with_memory(lab, 50), "doctor --strict", &["has 50 MiB of memory, and had 100 MiB"]);
}

#[test]
fn impossible_figures_and_files_that_differ_from_the_record_are_named() {
    let lab = server().gpus([small("A")]);
    lab.run("calibrate-bus --quick").exits(0);
    lab.run("doctor --strict").exits(0).says("fits this machine");
    let latency = lab.read(&lab.stored("latency"));
    lab.write(&lab.stored("latency"), "0\t0\tnan\n20\t0\tnan\nnan\tnan\tnan\n");
    one_error(&lab, "doctor", &["impossible figure 0 from NUMA 0 to OpenCL 0"]);
    lab.write(&lab.stored("latency"), latency);

    lab.write(&lab.stored("bandwidth"), "0\t950\tnan\n1300\t0\tnan\nnan\tnan\tnan\n");
    lab.run("doctor --strict").exits(0).says("differ from the record").never_says("fits this");
    lab.write(&lab.stored("bandwidth"), "0\t200\tnan\n1300\t0\tnan\nnan\tnan\tnan\n");
    let words = "StarPU would load 200 MB/s, where the record has 1.00 GB/s";
    one_error(&lab, "doctor --strict", &[words]);
    lab.run("machine-display").exits(0).says(words);
    lab.run("predict 1MB").exits(0).says("StarPU has since rewritten its own files");
    lab.run("calibrate-bus --quick").exits(0).never_says("differ");
    lab.run("machine-display").exits(0).never_says("differ");
}

#[test]
fn a_new_kernel_keeps_the_calibration_and_amds_cards_go_by_their_products() {
    let mesa =
        |kernel: &str| small(&format!("Radeon RX 6700 (navi22, LLVM 15.0.6, DRM 3.48, {kernel})"));
    let lab = server().gpus([mesa("6.1.0-9-amd64")]);
    for host in ["a", "b", "c", "lab"] {
        lab.run(&format!("STARPU_HOSTNAME={host} calibrate-bus")).exits(0);
    }
    let lab = lab.gpus([Gpu { up_mb_s: 600.0, ..mesa("6.1.0-13-amd64") }]);
    assert_eq!(lab.json("machine-display", 0)["measured"], false);
    lab.run("calibrate-bus").exits(0);
    assert_eq!(column(&lab.json("compare", 1)["outliers"], "host"), json!(["lab"]));

    let mut lab = server();
    for (host, product, up_mb_s) in
        [("a", "MI300X", 900.0), ("b", "MI300X", 900.0), ("c", "MI308X", 500.0)]
    {
        lab = lab.gpus([Gpu { up_mb_s, ..rocm(product, 3, 0) }]);
        lab.run(&format!("STARPU_HOSTNAME={host} calibrate-bus --device {product}")).exits(0);
    }
    lab.run("compare").exits(0).says("1 x MI300X (gfx942)").says("1 x MI308X (gfx942)");
}

#[test]
fn an_upgrade_without_a_reboot_is_named_with_both_versions() {
    let (lab, gpus) = four_gpus();
    let library = lab.path("root/usr/lib/libnvidia-opencl.so.570.86.15");
    let link = lab.write("root/usr/lib/libnvidia-opencl.so.1", "");
    std::fs::remove_file(&link).unwrap();
    symlink(&library, &link).unwrap();
    lab.write("vendors/nvidia.icd", link.to_str().unwrap());
    lab.write("root/sys/module/nvidia/version", "565.57.01\n");
    nvidias(&[]).install_as(library.clone());
    let error = one_error(&lab, "doctor", &["570.86.15", "565.57.01", "Reboot", "0000:04:00.0"]);
    assert!(!error.contains("Install"), "{error}");
    lab.write("root/sys/module/nvidia/version", "570.86.15\n");
    let error = one_error(&lab, "doctor", &["loads but does not find it"]);
    assert!(!error.contains("Install") && !error.contains("Reboot"), "{error}");
    nvidias(&gpus).install_as(library);
    lab.run("doctor --strict").exits(0);
}

#[test]
fn rusticl_needs_its_variable_and_no_kfd() {
    let lab = server().driver(RUSTICL, Spec::of([]));
    lab.pci("0000:03:00.0", AMD, 0x73df).with("class", "0x030000").bound_to("amdgpu");
    lab.device_files("dri/renderD128");
    let error = one_error(&lab, "doctor", &["export RUSTICL_ENABLE=radeonsi"]);
    assert!(!error.contains("ROCm") && !error.contains("kfd"), "{error}");
    one_error(&lab, "RUSTICL_ENABLE=llvmpipe doctor", &["llvmpipe,radeonsi"]);
    one_error(&lab, "RUSTICL_ENABLE=radeonsi doctor", &["does not support the GPU"]);
    let lab =
        lab.driver(RUSTICL, Spec::of([Gpu { vendor_id: AMD, pci_bus: Some(3), ..small("A") }]));
    lab.run("RUSTICL_ENABLE=radeonsi doctor --strict").exits(0).never_says("limits what");
}

#[test]
fn wsl_is_named_unless_a_gpu_works_there() {
    let lab = server();
    lab.device_files("dxg");
    lab.write("root/usr/lib/wsl/lib/libcuda.so.1", "");
    one_error(&lab, "doctor --strict", &["WSL2", "offer CUDA"]);
    lab.run("doctor").never_says("No GPU");
    lab.gpus([small("A")]).run("doctor --strict").exits(0).never_says("WSL");
}

#[test]
fn pocls_cache_is_named_and_fails_only_a_node_that_needs_pocl() {
    let lab = Lab::new().pocl();
    lab.write("plain", "");
    lab.write("sound.cl", "kernel void one(global int *out) { out[get_global_id(0)] = 1; }");
    for cache in ["POCL_CACHE_DIR=plain", "POCL_CACHE_DIR=plain/below"] {
        one_error(&lab, &format!("{cache} doctor"), &["cache folder", "from POCL_CACHE_DIR"]);
    }
    let done = lab.run("POCL_CACHE_DIR=plain run-kernel --quiet sound.cl");
    done.says("the file is not at fault").says("POCL_CACHE_DIR");
    lab.gpus([small("A")]).run("POCL_CACHE_DIR=plain/below doctor").exits(0).says("cache folder");
}

#[test]
fn a_driver_is_followed_to_the_programs_exit() {
    for (fault, flags, words) in [
        (Fault::CrashAtExit, "", "fails when a program exits"),
        (Fault::HangAtExit, HANG_TIMEOUT, "hangs when a program exits"),
        (Fault::BuildCrashInCompany, "", "at a kernel on Device"),
    ] {
        let lab = server()
            .gpus([small("A")])
            .fake("bad", Spec { fault: Some(fault), ..Spec::of([small("B")]) });
        one_error(&lab, &format!("doctor {flags}"), &["libfake-bad.so", words]);
    }
}

#[test]
fn what_a_driver_prints_is_shown_and_known_messages_are_explained() {
    let (lab, gpus) = four_gpus();
    let says = |text: &str| Spec { says: Some(text.into()), ..Spec::of([]) };
    let lab = lab.driver(NVIDIAS, says("no licence for this host"));
    one_error(&lab, "doctor", &["it said \\\"no licence for this host"]);
    let lab = lab.driver(NVIDIAS, says("Failed to initialize: Driver/library version mismatch"));
    one_error(&lab, "doctor", &["different versions", "Reboot"]);

    let build_log = Some("<built-in>:1:10: fatal error: 'opencl-c-base.h' file not found".into());
    let lab = lab.driver(NVIDIAS, Spec { build_log, ..nvidias(&gpus) });
    let error =
        one_error(&lab, "doctor", &["Devices 0-3 each fail", "cannot find its own headers"]);
    assert!(!error.contains("dmesg"), "{error}");
    lab.write("sound.cl", "kernel void nothing() {}");
    lab.run("run-kernel sound.cl --device 0")
        .exits(1)
        .says("its own headers")
        .never_says("-I FOLDER");
}

#[test]
fn a_whole_node_check_tries_the_gpus_that_starpus_variables_leave_unused() {
    let lab = server().gpus([small("A"), Gpu { fault: Some(Fault::Corrupt), ..small("B") }]);
    lab.run("STARPU_NOPENCL=1 doctor").exits(0);
    one_error(&lab, "STARPU_NOPENCL=1 doctor --whole-node", &["Device 1 (B) fails"]);
}

#[test]
fn cards_without_uuids_may_all_get_new_addresses_but_not_fewer() {
    let plug_in = |lab: Lab, buses: &[u32]| {
        for bus in buses {
            lab.pci(&format!("0000:{bus:02x}:00.0"), AMD, 0x740f).bound_to("amdgpu");
        }
        lab.driver(ROCM, Spec::of(buses.iter().map(|&bus| rocm("MI210", bus, 0))))
    };
    let lab = plug_in(server(), &[1, 2]);
    lab.run("calibrate-bus --quick").exits(0);
    ["0000:01:00.0", "0000:02:00.0"].into_iter().for_each(|address| lab.unplug(address));
    let lab = plug_in(lab, &[3, 4]);
    lab.run("doctor").exits(0);
    lab.run("calibrate-bus --quick").exits(0).never_says("missing");
    ["0000:03:00.0", "0000:04:00.0"].into_iter().for_each(|address| lab.unplug(address));
    plug_in(lab, &[5]).run("doctor").exits(1).says("gone from the PCI bus");
}

#[test]
fn a_stale_registration_fails_only_a_node_that_needs_its_driver() {
    let (lab, gpus) = four_gpus();
    lab.write("vendors/old.icd", "/opt/old/libnvidia-opencl.so.1\n");
    one_error(&lab, "doctor", &["there is no such library", "0000:04:00.0 have no OpenCL device"]);
    one_error(&lab, "NVIDIA_DRIVER_CAPABILITIES=utility doctor", &["=compute,utility"]);
    let lab = lab.driver(NVIDIAS, nvidias(&gpus));
    assert!(problems(&lab, "doctor --expect-devices 4", 0)[0].contains("remove"));
}
