//! `doctor`, against the fake driver and a fake system tree.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;

use crate::support::*;

#[test]
fn healthy_machines_raise_no_alarm() {
    let done = Lab::new().pocl().run("doctor --format json").exits(0);
    let report = done.says("zero-copy coherence, buffer to image").json();
    for finding in report["findings"].as_array().unwrap() {
        // A polled copy gets half a second of real time, which a busy machine may not give PoCL.
        let is_timed = finding["summary"]
            .as_str()
            .unwrap()
            .contains("a polled asynchronous copy: it does not finish");
        assert!(finding["severity"] == "ok" || is_timed, "{finding}");
    }
    Lab::new().oclgrind().pocl().run("doctor --opencl-on-cpus").exits(0).says("alone and together");
    let bare = Lab::new().pocl();
    finish(
        bare.command(STARPU, "doctor").env_remove("PATH").env("POCL_CACHE_DIR", bare.path("cold")),
    )
    .exits(0);
    let management = Lab::new().gpus([small("A")]);
    card(&management, "0x1a03", None);
    management.run("doctor --strict").exits(0);
    assert!(!management.path("home/.starpu").exists());
    let slow = |mb_s| Gpu { up_mb_s: mb_s, down_mb_s: mb_s, ..small("A") };
    let waking = Gpu { on_load: Some(("".into(), "5.0 GT/s PCIe".into())), ..slow(250.0) };
    linked(waking, [("5.0", "1"), ("5.0", "1"), ("2.5", "1")])
        .run("doctor --strict")
        .exits(0)
        .says("PCIe 2 x1 under load (it slows to PCIe 1 x1 while idle");
    linked(slow(125.0), [("2.5", "1"), ("32.0", "16"), ("2.5", "1")])
        .run("doctor --strict")
        .exits(0)
        .says("narrow by design");
}

#[test]
fn a_degraded_or_slow_link_is_named() {
    linked(small("A"), [("16.0", "16"), ("32.0", "16"), ("16.0", "4")]).run("doctor").exits(1).says("degraded link at 0000:03:00.0: PCIe 4 x4 under load, where both ends can do PCIe 4 x16");
    let lab = linked(small("A"), [("16.0", "16"); 3]);
    lab.run("doctor").exits(0).says("less than half of what PCIe 4 x16 carries");
    lab.run("doctor --strict").exits(1);
    let lab = Lab::new().gpus([small("A")]);
    lab.run("calibrate-bus").exits(0);
    lab.gpus([Gpu { up_mb_s: 50.0, ..small("A") }])
        .run("doctor --strict")
        .exits(1)
        .says("slower than when it was calibrated");
}

#[test]
fn a_gpu_without_a_device_gets_its_cause() {
    for (vendor, kernel_driver, words) in [
        ("0x10de", None, "no kernel driver"),
        ("0x10de", Some("nouveau"), "blacklist nouveau"),
        ("0x10de", Some("nvidia"), "/dev/nvidiactl is absent"),
        ("0x1002", Some("amdgpu"), "/dev/kfd is absent"),
        ("0x8086", Some("i915"), "intel-opencl-icd"),
    ] {
        let lab = Lab::new();
        card(&lab, vendor, kernel_driver);
        lab.run("doctor").exits(1).says(words);
    }
}

#[test]
fn a_closed_device_file_names_its_group() {
    let lab = Lab::new();
    card(&lab, "0x8086", Some("i915"));
    let file = lab.write("root/dev/dri/renderD128", "");
    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o060)).unwrap();
    lab.write("root/etc/group", format!("render:x:{}:\n", rustix::process::getegid().as_raw()));
    std::fs::set_permissions(lab.path(""), PermissionsExt::from_mode(0o755)).unwrap();
    // If this process wrote the copy, a child of another test could inherit it open, and Linux
    // would refuse to run it.
    finish(lab.command("cp", "").args([STARPU, "starpu"])).exits(0);
    let mut command = lab.command("sh", "-c ./starpu␣doctor");
    if rustix::process::geteuid().is_root() {
        command.uid(65534).gid(65534);
    }
    finish(&mut command)
        .exits(1)
        .says("renderD128 is closed to this user")
        .says("usermod -aG render");
}

#[test]
fn an_unregistered_library_is_found_and_the_printed_fix_works() {
    let lab = Lab::new();
    card(&lab, "0x10de", Some("nvidia"));
    let library = lab.write("root/usr/lib/libnvidia-opencl.so.1", "");
    let built = Spec::of([small("A")]).install(&lab.path(""), "x");
    std::fs::rename(&built, &library).unwrap();
    std::fs::rename(built.with_extension("json"), library.with_extension("json")).unwrap();
    lab.run("machine-display")
        .exits(0)
        .says("installed but unregistered")
        .says("NVIDIA GPU [10de:2330] at 0000:03:00.0 has no OpenCL device");
    assert_eq!(
        lab.json(&format!("machine-display --icd {}", library.display()), 0)["devices"][0]["used"],
        true
    );
    let report = lab.json("doctor", 1);
    let fix = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .find(|finding| finding["check"] == "registration")
        .unwrap()["fix"]
        .as_str()
        .unwrap();
    finish(lab.command("sh", "-c").arg(fix.lines().last().unwrap().replace("sudo ", ""))).exits(0);
    lab.run("doctor --strict").exits(0);
}

#[test]
fn each_flaw_of_registration_is_named() {
    let lab = Lab::new().gpus([small("A")]);
    let good = lab.read("vendors/gpu.icd");
    let mut foreign = std::fs::read(good.trim()).unwrap();
    foreign[18] ^= 0x80;
    let foreign = lab.write("foreign.so", foreign);
    lab.write("empty.c", "");
    lab.other("cc", "-shared -o libgone.so empty.c").exits(0);
    lab.other("cc", "-shared -o needy.so empty.c -Wl,--no-as-needed -L. -lgone").exits(0);
    for (content, words) in [
        (String::new(), "other.icd is empty"),
        (good.replace('\n', "\r\n"), "CRLF"),
        ("libnowhere.so".into(), "no such library"),
        (foreign.display().to_string(), "another architecture"),
        (lab.path("needy.so").display().to_string(), "needs libgone.so"),
        (lab.path("libgone.so").display().to_string(), "not an OpenCL driver"),
        (good.clone(), "registered twice"),
    ] {
        lab.write("vendors/other.icd", content);
        lab.run("doctor --strict").exits(1).says(words).says("Device 0 (A) works");
    }
    std::fs::create_dir(lab.path("vendors/folder.icd")).unwrap();
    lab.run("doctor").exits(1).says("cannot be read");
    lab.write("lib/libOpenCL.so.1", "");
    lab.run("LD_LIBRARY_PATH=lib doctor").exits(1).says("ocl-icd-libopencl1");
}

#[test]
fn each_fault_of_a_driver_or_a_device_is_named() {
    for (fault, words) in [
        (Fault::Crash, "crashed"),
        (Fault::Hang, "no answer"),
        (Fault::Error, "CL_OUT_OF_RESOURCES"),
        (Fault::CrashInCompany, "each work alone"),
    ] {
        let timeout = if fault == Fault::Hang { HANG_TIMEOUT } else { "" };
        Lab::new()
            .gpus([small("A")])
            .fake("bad", Spec { fault: Some(fault), ..Spec::of([small("B")]) })
            .run(&format!("doctor {timeout}"))
            .exits(1)
            .says(words)
            .says("(A) works");
    }
    for (fault, status, words) in [
        (Fault::Corrupt, 1, "data there and back: wrong"),
        (Fault::Idle, 1, "data there and back: wrong"),
        (Fault::DropOffset, 1, "fails at pieces at odd offsets"),
        (Fault::LazyCopies, 0, "StarPU hangs"),
    ] {
        Lab::new()
            .gpus([Gpu { fault: Some(fault), ..small("A") }, small("B")])
            .run("doctor")
            .exits(status)
            .says(words)
            .says("Device 1 (B) works");
    }
}

#[test]
fn filters_and_sampling_files_are_checked() {
    let lab = Lab::new().gpus([small("A")]);
    lab.run("calibrate-bus --quick").exits(0);
    lab.run("doctor --strict").exits(0).says("fits this machine");
    for (variables, words) in [
        ("STARPU_NOPENCL=0", "STARPU_NOPENCL allows 0"),
        ("OCL_ICD_VENDORS=nowhere", "names a path that does not exist"),
        ("STARPU_HOME=/dev/null", "cannot be written"),
        ("STARPU_PERF_MODEL_DIR=fresh", "shadowed"),
        ("HWLOC_SYNTHETIC=core:77␣pu:1", "other hardware"),
    ] {
        lab.run(&format!("{variables} doctor --strict")).exits(1).says(words);
    }
    for (matrix, words) in [("0\t-5\n1\t0\n", "impossible figure -5"), ("", "cut short")] {
        lab.write(&lab.stored("bandwidth"), matrix);
        lab.run("doctor").exits(1).says(words);
    }
}

#[test]
fn it_serves_as_a_health_check() {
    let lab = Lab::new().gpus([small("a \"quoted\"\nname\\")]);
    lab.run("doctor --expect-devices 1 --min-bandwidth 10MB/s").exits(0);
    lab.run("doctor --expect-devices 2").exits(1).says("2 devices expected, and 1");
    lab.run("doctor --min-bandwidth 20GB/s").exits(1).says("below the 20.0 GB/s");
    Lab::new().pocl().run("doctor --expect-devices 1").exits(1);
    lab.run("doctor --format prometheus").says(r#"name="a \"quoted\"\nname\\"} 1"#);
}

#[test]
#[ignore = "needs promtool"]
fn prometheus_accepts_the_metrics() {
    let lab = Lab::new().gpus([small("a \"quoted\"\nname\\")]);
    let metrics = lab.write("metrics", lab.run("doctor --format prometheus").says("quoted").out);
    finish(lab.command("promtool", "check metrics").stdin(std::fs::File::open(metrics).unwrap()))
        .exits(0);
}

#[test]
fn a_narrow_cpu_set_is_named() {
    let lab = Lab::new().gpus([small("A")]);
    let topology = &lab.json("machine-display --no-calibrate", 0)["topology"];
    let mut pus = topology["pu_list"].as_array().unwrap().iter();
    let cpu = &pus.find(|pu| pu["granted"] == true).unwrap()["os_index"];
    let done = lab.other("taskset", &format!("-c {cpu} {STARPU} doctor"));
    assert_eq!(
        done.out.contains(&format!("may use only CPU {cpu} ")),
        topology["pus"] != 1,
        "{}",
        done.out
    );
}
