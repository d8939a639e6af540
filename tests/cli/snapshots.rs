//! Pins what each command prints in each format, with its exit status.
//!
//! The machine is made up (hwloc's synthetic topology, the fake driver and the known clock), so the
//! figures are pinned too. `INSTA_UPDATE=always` writes the snapshots anew.

use std::fmt::Write;
use std::time::{Duration, SystemTime};

use crate::kernels::{SCALE, kernel};
use crate::support::*;

const ONE_NODE: &str = "pack:1 numa:1(memory=8GB) l2:4(size=1MiB) core:1 pu:1";
const TWO_NODES: &str = "pack:2 numa:1(memory=4GB) core:2 pu:2";

/// The binary runs in the lab's folder, so this is a path to it whose length never varies. A path
/// of another length would move the places where lines are wrapped.
const LAB: &str = "/proc/self/cwd";

/// Patterns for what depends on the machine, each with its replacement.
const MASKS: &[(&str, &str)] = &[
    // Any driver can be slow to load on a busy machine.
    (r"note: Waiting for the driver .*\n", ""),
    (r"\s+/\S+/libOpenCL\.so[.\d]*,\s+with\s+", " [loader], with "),
    (r"/[^\s\x22>]+/libOpenCL\.so[.\d]*", "[loader]"),
];

/// The same for PoCL, which names its device after the CPU and runs on the real clock.
const POCL_MASKS: &[(&str, &str)] = &[
    (r" +note: the driver took .*\n", ""),
    (r#"\[\s+"the driver took .*\s+\]"#, "[]"),
    (r"(?m)^(\S+ on device 0),.*(\n[^ \n].*)*", "$1, [device]"),
    (r#"(name="device" value=)"[^"]*""#, "$1\"[device]\""),
    (r#""(device|log)": ".*""#, "\"$1\": \"[$1]\""),
    (r#""(\w+_us|median|low|high)": [\d.e-]+"#, "\"$1\": [time]"),
    (r#"time="[\d.]+""#, "time=\"[time]\""),
    (r"(?m)  [\d.]+ (ns|us|ms|s)$", "  [time]"),
    (
        r"time: median [^;]+ over\s+(\d+)\s+(runs?);\s+build[^,]+,\s+transfers\s+\S+\s+\S+",
        "time: [times] over $1 $2",
    ),
];

/// The commands that were run in a lab, each with its standard output, its exit status and its
/// standard error, in that order.
struct Transcript {
    lab: Lab,
    text: String,
}

impl Transcript {
    fn new(lab: Lab) -> Self {
        let lab = lab
            .with("HWLOC_SYNTHETIC", ONE_NODE)
            .with("STARPU_HOME", format!("{LAB}/home"))
            .with("OCL_ICD_VENDORS", format!("{LAB}/vendors"))
            .with("STARPU_SYSROOT", format!("{LAB}/root"))
            .with("HOME", format!("{LAB}/user"));
        let transcript = Self { lab, text: String::new() };
        if transcript.lab.path("vendors/gpu.icd").exists() {
            transcript.register_gpu_driver();
        }
        transcript
    }

    fn with_two_nodes(self) -> Self {
        Self { lab: self.lab.with("HWLOC_SYNTHETIC", TWO_NODES), ..self }
    }

    /// A folder lists its files in no fixed order, so a lab has only this one `.icd` file.
    fn register_gpu_driver(&self) {
        self.lab.write("vendors/gpu.icd", format!("{LAB}/libfake-gpu.so\n"));
    }

    /// Installs a fake driver that `--icd NAME.icd` loads. Only the one named `gpu` is registered.
    fn install(&self, name: &str, spec: Spec) {
        spec.install(&self.lab.path(""), name);
        if name == "gpu" {
            self.register_gpu_driver();
        } else {
            self.lab.write(&format!("{name}.icd"), format!("{LAB}/libfake-{name}.so\n"));
        }
    }

    /// Runs a command that only sets the scene, and leaves it out of the transcript.
    #[track_caller]
    fn prepare(&self, line: &str) {
        self.lab.run(line).exits(0);
    }

    fn run(&mut self, line: &str) {
        let done = self.lab.run(line);
        self.record(line, done);
    }

    fn run_each(&mut self, command: &str, arguments: &[&str]) {
        for arguments in arguments {
            self.run(format!("{command} {arguments}").trim());
        }
    }

    fn record(&mut self, line: &str, done: Done) {
        let out = if line.contains("--format json") { fold_json(&done.out) } else { done.out };
        writeln!(self.text, "$ {line}\n{out}[exit status {}]", done.status).unwrap();
        writeln!(self.text, "{}", done.err).unwrap();
    }

    /// Adds the contents of a file in the lab.
    fn show(&mut self, name: &str) {
        writeln!(self.text, "$ cat {name}\n{}", self.lab.read(name)).unwrap();
    }

    fn show_starpu_files(&mut self) {
        for extension in EXTENSIONS {
            self.show(&self.lab.stored(extension));
        }
    }

    fn assert_matches(self, name: &str) {
        self.assert_matches_masked(name, &[]);
    }

    fn assert_matches_masked(self, name: &str, more_masks: &[(&str, &str)]) {
        let mut settings = insta::Settings::clone_current();
        settings.set_filters([MASKS, more_masks].concat());
        settings.set_prepend_module_to_snapshot(false);
        settings.set_omit_expression(true);
        settings.bind(|| insta::assert_snapshot!(name, self.text));
    }
}

/// Puts each innermost object or list of numbers on one line, which makes a curve a seventh as
/// long.
fn fold_json(text: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    let mut innermost_start = None;
    for line in text.lines() {
        lines.push(line.into());
        if line.ends_with(['{', '[']) {
            innermost_start = Some(lines.len() - 1);
        } else if line.trim_start().starts_with(['}', ']'])
            && let Some(start) = innermost_start.take()
        {
            let inside: Vec<_> = lines[start + 1..].iter().map(|line| line.trim()).collect();
            if !inside.iter().any(|line| {
                line.contains("\": \"") || line.starts_with('"') && !line.contains("\": ")
            }) {
                let folded = format!("{} {}", lines[start], inside.join(" "));
                lines.truncate(start);
                lines.push(folded);
            }
        }
    }
    lines.iter().map(|line| format!("{line}\n")).collect()
}

/// A GPU whose copies vary a little, and whose small ones are slow.
fn uneven_gpu() -> Gpu {
    Gpu { jitter: 0.02, bend: (20e3, 2.0), ..small("Uneven GPU") }
}

fn fast_gpu() -> Gpu {
    Gpu { latency_us: 8.0, up_mb_s: 9000.0, down_mb_s: 11_000.0, ..small("Fast GPU") }
}

fn faulty_driver(fault: Fault) -> Spec {
    Spec { fault: Some(fault), ..Spec::of([small("Unseen GPU")]) }
}

fn with_gpus(gpus: impl IntoIterator<Item = Gpu>) -> Transcript {
    Transcript::new(Lab::new().gpus(gpus))
}

/// The fast GPU in a PCIe 4 x16 slot, with this many lanes working.
fn with_gpu_on_pci(lanes: &str) -> Transcript {
    Transcript::new(linked(fast_gpu(), [("16.0", "16"), ("16.0", "16"), ("16.0", lanes)]))
}

#[test]
fn help() {
    let mut transcript = Transcript::new(Lab::new());
    transcript.run_each("", &["", "--help", "run-kernel -h"]);
    for command in [
        "machine-display",
        "calibrate-bus",
        "predict",
        "run-kernel",
        "doctor",
        "compare",
        "completions",
        "man",
        "schema",
    ] {
        transcript.run(&format!("{command} --help"));
    }
    transcript.assert_matches("help");
}

#[test]
fn display_without_a_device() {
    let mut transcript = Transcript::new(Lab::new());
    transcript.run_each(
        "machine-display",
        &[
            "--no-calibrate",
            "",
            "--verbose",
            "--format json",
            "--format classic",
            "--info",
            "--count",
        ],
    );
    card(&transcript.lab, "0x10de", Some("nouveau"));
    transcript.run("machine-display --notopology");
    transcript.assert_matches("display_without_a_device");
}

#[test]
fn display_of_two_gpus() {
    let mut transcript = with_gpus([uneven_gpu(), fast_gpu()]);
    transcript.run_each(
        "machine-display",
        &[
            "",
            "--verbose",
            "--color always",
            "--format classic",
            "--format classic --worker opencl --notopology",
            "--count",
            "--worker cpu",
            "--format html",
        ],
    );
    transcript.assert_matches("display_of_two_gpus");
}

#[test]
fn display_of_a_gpu_on_the_pci_bus() {
    let mut transcript = with_gpu_on_pci("16");
    transcript.run_each("machine-display", &["", "--verbose", "--format json"]);
    transcript.assert_matches("display_of_a_gpu_on_the_pci_bus");
}

#[test]
fn display_of_two_numa_nodes() {
    let mut transcript = with_gpus([fast_gpu()]).with_two_nodes();
    transcript.run_each("machine-display", &["", "--verbose", "--format classic"]);
    transcript.run("STARPU_USE_NUMA=1 machine-display --format classic");
    transcript.assert_matches("display_of_two_numa_nodes");
}

#[test]
fn display_of_broken_drivers() {
    let mut transcript = with_gpus([fast_gpu()]);
    transcript.install("crash", faulty_driver(Fault::Crash));
    transcript.install("error", faulty_driver(Fault::Error));
    transcript.install("empty", Spec::of([]));
    transcript.run_each(
        "STARPU_ICD=crash.icd:error.icd:empty.icd:libnowhere.so machine-display --no-calibrate",
        &["", "--verbose", "--format json", "--format classic"],
    );
    transcript.install("gpu", faulty_driver(Fault::Hang));
    transcript.run("machine-display --no-calibrate --notopology --timeout 200ms");
    transcript.assert_matches("display_of_broken_drivers");
}

#[test]
fn display_of_unused_devices() {
    let card = Gpu { pci_bus: Some(3), ..small("Card") };
    let mut transcript = with_gpus([card.clone(), small("Twin"), small("Twin")]);
    transcript.install("again", Spec::of([card]));
    transcript.run_each(
        "STARPU_NOPENCL=1 machine-display --no-calibrate --icd again.icd",
        &["", "--format json"],
    );
    for setting in ["STARPU_WORKERS_OPENCLID=2", "STARPU_OPENCL_ONLY_ON_CPUS=1"] {
        transcript.run(&format!("{setting} machine-display --notopology"));
    }
    transcript.run("machine-display --notopology --device card");
    transcript.assert_matches("display_of_unused_devices");
}

#[test]
fn calibration_of_two_gpus() {
    let mut transcript = with_gpus([uneven_gpu(), fast_gpu()]);
    transcript.run_each("calibrate-bus", &["--quick", "--quick --format json", "--format classic"]);
    transcript.show_starpu_files();
    transcript.run_each("calibrate-bus", &["--verbose", "--device 1", "--thorough"]);
    transcript.assert_matches("calibration_of_two_gpus");
}

#[test]
fn calibration_of_one_gpu() {
    let mut transcript = with_gpus([uneven_gpu()]);
    transcript.run_each("calibrate-bus", &["--format json", "--format csv", "--plot bus.svg"]);
    transcript.show("bus.svg");
    transcript.lab.set_running_threads(9);
    transcript.run("calibrate-bus --quick");
    transcript.assert_matches("calibration_of_one_gpu");
}

#[test]
fn calibration_of_two_numa_nodes() {
    let mut transcript = with_gpus([fast_gpu()]).with_two_nodes();
    transcript.run("calibrate-bus --starpu-version 1.4");
    transcript.show_starpu_files();
    transcript.run("calibrate-bus --quick --starpu-version 1.3 --format csv");
    for extension in ["config", "affinity", "bandwidth"] {
        transcript.show(&transcript.lab.stored(extension));
    }
    transcript.assert_matches("calibration_of_two_numa_nodes");
}

#[test]
fn calibration_that_fails() {
    let mut transcript = Transcript::new(Lab::new());
    transcript.run("calibrate-bus");
    for fault in [Fault::Crash, Fault::Error, Fault::Corrupt] {
        transcript
            .install("gpu", Spec::of([Gpu { fault: Some(fault), ..small("Bad GPU") }, fast_gpu()]));
        transcript.run("calibrate-bus --quick");
    }
    transcript.run("calibrate-bus --quick --device 0 --format json");
    transcript.install("gpu", Spec::of([fast_gpu()]));
    transcript.run("STARPU_HOME=/dev/null calibrate-bus --quick");
    transcript.run("calibrate-bus --quick --format classic --plot /dev/null/bus.svg");
    transcript.lab.write("vendors/gpu.icd", "libgone.so\n");
    transcript.run_each("", &["calibrate-bus --quick", "predict 1MB", "doctor"]);
    transcript.assert_matches("calibration_that_fails");
}

#[test]
fn predictions() {
    let mut transcript = with_gpus([uneven_gpu(), fast_gpu()]);
    transcript.run("predict 1MB");
    transcript.prepare("calibrate-bus");
    transcript.run_each(
        "predict",
        &["100KiB", "1.5 GiB --device fast", "100KiB --format json", "1GB --format csv", "0"],
    );
    // Without the record, only the two figures in StarPU's files are left.
    std::fs::remove_file(transcript.lab.path(&transcript.lab.stored("toml"))).unwrap();
    transcript.run_each("predict 1MB", &["", "--format csv"]);
    host(&transcript.lab, "home/.starpu/sampling/bus/lab", "lab", 1.0, &[]);
    transcript.run("predict 32MiB");
    transcript.assert_matches("predictions");
}

#[test]
fn damaged_and_foreign_files() {
    let mut transcript = with_gpus([fast_gpu()]);
    for (extension, content) in [
        ("toml", "format = "),
        ("toml", "format = 99\n"),
        ("config", "garbage"),
        ("config", "4\n1\n2\n1\n0\n0\n"),
        ("bandwidth", ""),
        ("bandwidth", "0\t-5\n1\t0\n"),
        ("latency", "0\tsoon\n1\t0\n"),
        ("affinity", "x"),
    ] {
        transcript.prepare("calibrate-bus --quick");
        transcript.lab.write(&transcript.lab.stored(extension), content);
        writeln!(transcript.text, "# lab.{extension} holds {content:?}").unwrap();
        transcript.run_each(
            "",
            &[
                "doctor --quiet",
                "predict 1MB --format csv",
                "machine-display --count --worker opencl",
            ],
        );
        std::fs::remove_dir_all(transcript.lab.path("home/.starpu")).unwrap();
    }
    // StarPU writes no record, so its calibration is as old as its files.
    transcript.prepare("calibrate-bus --quick");
    std::fs::remove_file(transcript.lab.path(&transcript.lab.stored("toml"))).unwrap();
    for (extension, content) in [
        ("config", "4\n1\n0\n1\n0\n0\n"),
        ("affinity", "# GPU\tNUMA0\t\n0\t0\t\n"),
        ("bandwidth", "0\t12000\tnan\n13000\t0\tnan\nnan\tnan\tnan\n"),
        ("latency", "0\t9\tnan\n10\t0\tnan\nnan\tnan\tnan\n"),
    ] {
        let path = transcript.lab.write(&transcript.lab.stored(extension), content);
        let written = SystemTime::UNIX_EPOCH + Duration::from_secs(1_799_000_000);
        std::fs::File::open(path).unwrap().set_modified(written).unwrap();
    }
    transcript.run("machine-display --no-calibrate");
    transcript.prepare("calibrate-bus --quick");
    transcript.run_each(
        "HWLOC_SYNTHETIC=core:77␣pu:1",
        &["doctor --quiet", "machine-display --count --worker opencl"],
    );
    transcript.assert_matches("damaged_and_foreign_files");
}

#[test]
fn doctor_on_a_healthy_machine() {
    let gpu = Gpu { pinned_gain: 2.5, ..fast_gpu() };
    let mut transcript = Transcript::new(linked(gpu, [("16.0", "16"); 3]));
    transcript.run("doctor");
    transcript.prepare("calibrate-bus");
    transcript.run_each(
        "doctor --strict --expect-devices 1 --min-bandwidth 20GB/s",
        &["", "--quiet", "--format json", "--format prometheus"],
    );
    transcript.assert_matches("doctor_on_a_healthy_machine");
}

#[test]
fn doctor_on_bad_links() {
    let mut transcript = with_gpu_on_pci("4");
    transcript.run_each(
        "doctor --expect-devices 2 --min-bandwidth 20GB/s",
        &["", "--format json", "--format prometheus"],
    );
    transcript.prepare("calibrate-bus");
    transcript.install("gpu", Spec::of([Gpu { pci_bus: Some(3), up_mb_s: 500.0, ..fast_gpu() }]));
    transcript.run("doctor --quiet");
    transcript.assert_matches("doctor_on_bad_links");
}

#[test]
fn doctor_on_bad_drivers_and_devices() {
    let faulty = |fault| Gpu { fault: Some(fault), ..small(&format!("{fault:?}")) };
    let faults = [Fault::Crash, Fault::Error, Fault::Corrupt, Fault::DropOffset, Fault::LazyCopies];
    let mut transcript = with_gpus(faults.map(faulty));
    transcript.run("doctor");
    transcript.install("gpu", Spec::of([fast_gpu()]));
    for fault in [Fault::Crash, Fault::Error, Fault::CrashInCompany] {
        transcript.install("bad", faulty_driver(fault));
        transcript.run("doctor --quiet --icd bad.icd");
    }
    for setting in [
        "STARPU_NOPENCL=0",
        "OCL_ICD_VENDORS=nowhere",
        "STARPU_HOME=/dev/null",
        "STARPU_HWLOC_INPUT=other.xml",
    ] {
        transcript.run(&format!("{setting} doctor --quiet --strict"));
    }
    for content in ["", "libnowhere.so\n", "./libfake-gpu.so\r\n"] {
        transcript.lab.write("vendors/gpu.icd", content);
        transcript.run("doctor --quiet");
    }
    transcript.assert_matches("doctor_on_bad_drivers_and_devices");
}

#[test]
fn doctor_on_a_gpu_without_a_device() {
    let mut text = String::new();
    for (vendor, kernel_driver) in [
        ("0x10de", None),
        ("0x10de", Some("nvidia")),
        ("0x1002", Some("amdgpu")),
        ("0x8086", Some("i915")),
    ] {
        let mut transcript = Transcript { text, ..Transcript::new(Lab::new()) };
        card(&transcript.lab, vendor, kernel_driver);
        transcript.run("doctor --quiet");
        text = transcript.text;
    }
    let mut transcript = Transcript { text, ..Transcript::new(Lab::new()) };
    card(&transcript.lab, "0x10de", Some("nvidia"));
    transcript.lab.write("root/usr/lib/libnvidia-opencl.so.1", "");
    transcript.run_each("CUDA_VISIBLE_DEVICES=", &["doctor", "machine-display --no-calibrate"]);
    transcript.assert_matches("doctor_on_a_gpu_without_a_device");
}

#[test]
fn comparison_of_a_fleet() {
    let mut transcript = Transcript::new(Lab::new());
    for (name, slowdown) in [("a", 1.0), ("b", 1.01), ("c", 1.02), ("d", 1.03)] {
        host(&transcript.lab, &format!("fleet/{name}"), name, slowdown, &[]);
    }
    transcript.run("compare fleet");
    for (name, slowdown, edit) in [
        ("slow", 2.0, ("lanes = 16", "lanes = 8")),
        ("bare", 1.0, ("presence = \"used\"", "presence = \"gone\"")),
        ("old", 1.0, ("driver_version = \"580", "driver_version = \"535")),
        ("small", 1.0, ("cores = 16", "cores = 14")),
    ] {
        host(&transcript.lab, &format!("fleet/{name}"), name, slowdown, &[edit]);
    }
    transcript.lab.write("fleet/broken.toml", "format = ");
    for (extension, text) in [
        ("config", "64\n1\n1\n0\n0\n0\n"),
        ("bandwidth", "0\t12000\n13000\t0\n"),
        ("latency", "0\t9\n9\t0\n"),
    ] {
        // StarPU's files have no date but the file system's.
        let file = transcript.lab.write(&format!("fleet/plain.{extension}"), text);
        let date = std::time::UNIX_EPOCH + std::time::Duration::from_secs(1_798_000_000);
        std::fs::File::open(file).unwrap().set_modified(date).unwrap();
    }
    transcript.run_each("compare fleet", &["", "--verbose", "--format csv", "--format html"]);
    transcript.run("compare fleet/a.toml fleet/b.toml fleet/slow.toml fleet/plain.bandwidth fleet/broken.toml --format json");
    transcript.assert_matches("comparison_of_a_fleet");
}

#[test]
fn comparison_with_a_baseline() {
    let mut transcript = Transcript::new(Lab::new());
    for (file, name, slowdown) in
        [("old/a", "a", 1.0), ("old/b", "b", 1.0), ("new/a", "a", 1.25), ("new/b", "b", 0.9)]
    {
        host(&transcript.lab, file, name, slowdown, &[]);
    }
    transcript.run_each(
        "compare",
        &[
            "new --baseline old",
            "old new --threshold 25%",
            "old/a.toml new/a.toml --format json",
            "old/a.toml new/a.toml --format html",
            "",
            "new nowhere",
            "new --baseline nowhere",
        ],
    );
    transcript.assert_matches("comparison_with_a_baseline");
}

fn with_kernels() -> Transcript {
    let lab = Lab::new().pocl();
    lab.write("scale.cl", SCALE);
    lab.write("broken.cl", "kernel void broken(global int *x) {\n  x[0] = WIDTH;\n}\n");
    lab.write("stray.cl", kernel("stray", "x[i - 1] = 9;"));
    Transcript::new(lab)
}

#[test]
fn kernel_verdicts() {
    let mut transcript = with_kernels();
    for case in [
        "scale.cl -a x=1,2,3 -a factor=2 -e x=2,4,6",
        "scale.cl -a x=1,2,3 -e x=1,5,9",
        "broken.cl",
        "stray.cl",
    ] {
        transcript
            .run_each(&format!("run-kernel {case}"), &["", "--format json", "--format junit"]);
    }
    transcript.lab.write(
        "several.cl",
        kernel("idle", "")
            + &kernel("one_too_far", "if (i <= n) x[i] = 3;")
            + &kernel("talks", "x[i] = 0; if (i == 0) printf(\"n is %d\\n\", n);")
            + &kernel("crashes", "x[i] = x[(long)n << 36];"),
    );
    transcript.run_each(
        "run-kernel",
        &["scale.cl", "scale.cl --repeat 3", "several.cl", "several.cl -k idle --strict"],
    );
    transcript.assert_matches_masked("kernel_verdicts", POCL_MASKS);
}

#[test]
fn kernel_manifests() {
    let mut transcript = with_kernels();
    transcript.run("run-kernel scale.cl -a x[4]=range --init");
    transcript.show("scale.toml");
    transcript.run_each("run-kernel", &["scale.cl --init", "scale.toml --bless", "scale.toml"]);
    transcript.show("scale.toml");
    for name in ["reduce.cl", "manifest-1.toml"] {
        transcript.lab.write(name, std::fs::read(project("tests/fixtures").join(name)).unwrap());
    }
    transcript.run("run-kernel manifest-1.toml");
    for manifest in [
        "source = ",
        "format = 99\nsource = 'scale.cl'",
        "source = 'nowhere.cl'\n[[case]]",
        "source = 'scale.cl'\n[[case]]\ncolour = 1",
        "source = 'scale.cl'\n[[case]]\nkernel = 'nope'",
        "source = 'scale.cl'\n[[case]]\nargs.nn = 3",
        "source = 'scale.cl'\n[[case]]\nexpect.x = { data = 1, abs = nan }",
        "source = 'scale.cl'\n[[case]]\nsplit = { pieces = 0 }",
    ] {
        transcript.lab.write("bad.toml", manifest);
        transcript.show("bad.toml");
        transcript.run("run-kernel bad.toml");
    }
    transcript.assert_matches_masked("kernel_manifests", POCL_MASKS);
}

#[test]
fn bad_kernel_input() {
    let mut transcript = with_kernels();
    transcript.lab.write("comma.csv", "Wert\r\n1,5\r\n2,5\r\n");
    transcript.lab.write("gap.csv", "#N/A\n1\n");
    transcript.lab.write("cut.npy", b"\x93NUMPY\x01");
    transcript.lab.write("odd.bin", "12345");
    transcript.lab.write("none.cl", "void k() {}");
    transcript.lab.write(
        "piglit.cl",
        "/*!\n[config]\n[test]\narg_in: 0 nonsense\n!*/\nkernel void k(int x) {}",
    );
    transcript.run_each(
        "run-kernel scale.cl",
        &[
            "-k nope",
            "-a y=1",
            "-a x",
            "-a n=1.5",
            "-a n=-1",
            "-a x[3]=1,2",
            "-a x[9999999999]",
            "-a 0=1 -a x=2",
            "-a x=random:5",
            "-e factor=1",
            "-a x=@nowhere.csv",
            "-a x=@comma.csv",
            "-a x=@gap.csv",
            "-a x=@cut.npy",
            "-a x=@odd.bin",
            "--global 100 --local 64",
            "--global 0",
            "--ulp 1",
            "--bless",
        ],
    );
    transcript.run_each(
        "run-kernel",
        &[
            "missing.cl",
            "missing.cl --format junit",
            "missing.cl --format json",
            "none.cl",
            "piglit.cl",
        ],
    );
    transcript.run("OCL_ICD_VENDORS=user run-kernel scale.cl");
    transcript.assert_matches_masked("bad_kernel_input", POCL_MASKS);
}

#[test]
fn bad_settings_and_arguments() {
    let mut transcript = with_gpus([fast_gpu()]);
    for setting in [
        "STARPU_NCPU=two",
        "STARPU_NOPENCL=-7",
        "STARPU_NTHREADS_PER_CORE=3",
        "STARPU_WORKERS_OPENCLID=5",
        "STARPU_WORKERS_CPUID=3-x",
        "STARPU_TIMEOUT=soon",
        "STARPU_HWLOC_INPUT=none.xml",
        "STARPU_CONFIG=none.toml",
        "HWLOC_SYNTHETIC=nonsense",
    ] {
        transcript.run(&format!("{setting} machine-display --no-calibrate --count"));
    }
    for config in ["ncpu = ", "\nncpus_typo = 1", "ncpu = 'many'", "timeout = 'soon'"] {
        transcript.lab.write("bad.toml", config);
        transcript.show("bad.toml");
        transcript.run("machine-display --config bad.toml");
    }
    transcript.run_each(
        "",
        &[
            "machine-dispaly",
            "machine-display --format yaml",
            "machine-display --timeout 0",
            "machine-display --device 7",
            "calibrate-bus --device tesla",
            "calibrate-bus --quick --thorough",
            "predict",
            "predict lots",
            "predict -5",
            "doctor --min-bandwidth fast",
            "compare --threshold much",
        ],
    );
    transcript.assert_matches("bad_settings_and_arguments");
}
