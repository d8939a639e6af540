//! Runs the real binary in a scratch machine: its own home, drivers and system tree.
//!
//! The binary runs on the known clock (`tests/known-clock`) unless the lab has a real driver.

#![allow(dead_code, unused_imports, reason = "each test binary uses a part")]

mod bus;
mod machines;
mod node;
mod waiting;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub use bus::{AMD, INTEL, NVIDIA, PciDevice};
pub use fake_driver::{Fault, Gpu, Health, Peer, Spec};
pub use machines::{card, host, linked};
pub use node::{UPTIME_S, cards_with, node, unchecked};
pub use serde_json::{Value, json};
pub use waiting::{Background, wait_until};

pub const STARPU: &str = env!("CARGO_BIN_EXE_starpu");
pub const OCLGRIND: &str = "/usr/lib/oclgrind/liboclgrind-rt-icd.so";
/// A test in which something hangs beside healthy work must wait for this timeout to pass. It is
/// the default one, so the healthy work has as long as it would have for a user.
pub const HANG_TIMEOUT: &str = "--timeout 10s";
pub const EXTENSIONS: [&str; 6] =
    ["config", "affinity", "bandwidth", "latency", "platform.xml", "platform.v4.xml"];

pub struct Lab {
    folder: tempfile::TempDir,
    variables: Vec<(String, OsString)>,
    has_real_driver: bool,
}

pub struct Done {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Lab {
    pub fn new() -> Self {
        let mut lab = Self {
            folder: tempfile::tempdir().unwrap(),
            variables: Vec::new(),
            has_real_driver: false,
        };
        for (name, folder) in [
            ("STARPU_HOME", "home"),
            ("OCL_ICD_VENDORS", "vendors"),
            ("STARPU_SYSROOT", "root"),
            ("HOME", "user"),
        ] {
            std::fs::create_dir(lab.path(folder)).unwrap();
            lab.variables.push((name.into(), lab.path(folder).into()));
        }
        // `LD_PRELOAD` cannot hold a path with blanks, which the checkout's may have.
        let clock = std::env::current_exe().unwrap().with_file_name("libknown_clock.so");
        assert!(clock.exists(), "{} was not built", clock.display());
        std::os::unix::fs::symlink(clock, lab.path("known-clock.so")).unwrap();
        lab.set_running_threads(1);
        // The long timeout keeps healthy work from passing for a hang on a busy machine.
        lab.with("STARPU_HOSTNAME", "lab")
            .with("STARPU_TIMEOUT", "2min")
            .with("POCL_CACHE_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/pocl"))
    }

    pub fn with(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.into(), value.as_ref().into()));
        self
    }

    /// A lab with enough cores for many devices, whatever machine the tests run on.
    pub fn roomy() -> Self {
        Self::new().with("HWLOC_SYNTHETIC", "pack:1 numa:1(memory=4GB) core:16 pu:1")
    }

    /// Sets the load that the binary sees while it is on the known clock.
    pub fn set_running_threads(&self, count: usize) {
        self.write("loadavg", format!("0.00 0.00 0.00 {count}/100 1\n"));
    }

    pub fn pocl(mut self) -> Self {
        self.has_real_driver = true;
        self.write(
            "vendors/pocl.icd",
            std::fs::read("/etc/OpenCL/vendors/pocl.icd")
                .expect("PoCL is missing; scripts/test installs it"),
        );
        self
    }

    pub fn oclgrind(mut self) -> Self {
        self.has_real_driver = true;
        self.write("vendors/oclgrind.icd", OCLGRIND);
        self
    }

    /// Registers PoCL behind the wrapper that makes this many small GPUs of it.
    pub fn faulty_pocl(mut self, cards: usize) -> Self {
        self.has_real_driver = true;
        let library = std::env::current_exe().unwrap().with_file_name("libfaulty_pocl.so");
        self.write("vendors/faulty.icd", format!("{}\n", library.display()));
        self.with("POCL_DEVICES", vec!["pthread"; cards].join(" "))
            .with("POCL_MAX_PTHREAD_COUNT", "1")
    }

    pub fn fake(self, name: &str, spec: Spec) -> Self {
        self.write(
            &format!("vendors/{name}.icd"),
            format!("{}\n", spec.install(self.folder.path(), name).display()),
        );
        self
    }

    /// Registers a fake driver under a real one's name, in the lab's system tree.
    pub fn driver(self, library: &str, spec: Spec) -> Self {
        let library = spec.install_as(self.write(&format!("root/usr/lib/{library}"), ""));
        let name = library.file_prefix().unwrap().display();
        self.write(&format!("vendors/{name}.icd"), format!("{}\n", library.display()));
        self
    }

    /// Installs the fake driver as CUDA's library.
    pub fn cuda(self, spec: Spec) -> Self {
        spec.install_as(self.write("root/usr/lib/libcuda.so.1", ""));
        self
    }

    pub fn nvml(self, spec: Spec) -> Self {
        spec.install_as(self.write("root/usr/lib/libnvidia-ml.so.1", ""));
        self
    }

    /// Installs all of NVIDIA's libraries for the same GPUs.
    pub fn nvidia(self, spec: Spec) -> Self {
        self.driver("libnvidia-opencl.so.1", spec.clone()).cuda(spec.clone()).nvml(spec)
    }

    pub fn gpus(self, gpus: impl IntoIterator<Item = Gpu>) -> Self {
        self.fake("gpu", Spec::of(gpus))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
        self.path(name)
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// The name, within the lab, of one of the host's stored files.
    pub fn stored(&self, extension: &str) -> String {
        format!("home/.starpu/sampling/bus/lab.{extension}")
    }

    /// The contents and times of StarPU's six files.
    pub fn snapshot(&self) -> Vec<(String, std::time::SystemTime)> {
        EXTENSIONS
            .map(|extension| {
                let name = self.stored(extension);
                (self.read(&name), self.path(&name).metadata().unwrap().modified().unwrap())
            })
            .into()
    }

    /// `line` is split at blanks; words like `NAME=value` before the arguments are variables.
    pub fn command(&self, program: impl AsRef<OsStr>, line: &str) -> Command {
        let mut command = Command::new(&program);
        command
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .envs(self.variables.iter().cloned())
            .current_dir(self.folder.path());
        let is_starpu = std::fs::canonicalize(program.as_ref())
            .is_ok_and(|path| path == std::fs::canonicalize(STARPU).unwrap());
        if is_starpu && !self.has_real_driver {
            command
                .env("LD_PRELOAD", "./known-clock.so")
                .env("KNOWN_CLOCK_LOADAVG", self.path("loadavg"));
        }
        let mut words = line.split_whitespace().map(|word| word.replace('␣', " ")).peekable();
        while let Some(word) =
            words.next_if(|word| word.contains('=') && word.starts_with(char::is_uppercase))
        {
            command.envs(word.split_once('='));
        }
        command.args(words);
        command
    }

    pub fn run(&self, line: &str) -> Done {
        finish(&mut self.command(STARPU, line))
    }

    /// Starts the binary, with its standard error going to the lab's file `log`.
    pub fn start(&self, line: &str, log: &str) -> Background {
        let log = std::fs::File::create(self.path(log)).unwrap();
        Background::start(self.command(STARPU, line).stdout(Stdio::null()).stderr(log))
    }

    pub fn other(&self, program: impl AsRef<OsStr>, line: &str) -> Done {
        finish(&mut self.command(program, line))
    }

    pub fn json(&self, line: &str, status: i32) -> Value {
        self.run(&format!("{line} --format json")).exits(status).json()
    }

    /// Has the real StarPU load the stored set, requires that it took it as it is, and returns its
    /// bandwidth and latency matrices.
    pub fn load_in_starpu(&self, variables: &str) -> [Vec<Vec<f64>>; 2] {
        let before = self.snapshot();
        let done = self.other("starpu_machine_display", variables).exits(0);
        assert!(!done.err.contains("calibrating"), "{}", done.err);
        assert_eq!(self.snapshot(), before);
        let mut blocks =
            done.out.split_once("from/to").unwrap().1.split_once('\n').unwrap().1.split("\n\n");
        let row = |line: &str| {
            line.trim_end().split('\t').skip(1).map(|cell| cell.parse().unwrap()).collect()
        };
        [(); 2].map(|()| blocks.next().unwrap().lines().map(row).collect())
    }
}

pub fn finish(command: &mut Command) -> Done {
    let output = command.output().unwrap_or_else(|error| {
        panic!(
            "{:?}: {error}; `scripts/test --full` fetches what tests need",
            command.get_program()
        )
    });
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Done {
        status: output.status.code().unwrap_or(-1),
        out: text(&output.stdout),
        err: text(&output.stderr),
    }
}

impl Done {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{}\n{}", self.out, self.err);
        self
    }

    /// On either stream, however it is wrapped.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        let all = [&self.out, &self.err]
            .map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "))
            .join(" ");
        assert!(all.contains(words), "{words:?} is not in:\n{}\n{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn never_says(self, words: &str) -> Self {
        let all =
            format!("{} {}", self.out, self.err).split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(!all.contains(words), "{words:?} is in:\n{}\n{}", self.out, self.err);
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out)
            .unwrap_or_else(|error| panic!("{error}: {}\n{}", self.out, self.err))
    }
}

/// One field of every item of a list.
pub fn column(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

pub fn link<'a>(links: &'a Value, from: &str, to: &str, memory: &str) -> &'a Value {
    let found = links
        .as_array()
        .unwrap()
        .iter()
        .find(|link| link["from"] == from && link["to"] == to && link["memory"] == memory);
    found.unwrap_or_else(|| panic!("no {memory} link from {from} to {to}"))
}

pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A small, fast device, for tests that do not look at figures.
pub fn small(name: &str) -> Gpu {
    Gpu { name: name.into(), memory_bytes: 2 << 20, ..Gpu::default() }
}

/// This many small cards of one model, each with a UUID and an address of its own.
pub fn cards(count: u32) -> Spec {
    let card =
        |index| Gpu { uuid: Some(u128::from(index) + 1), pci_bus: Some(index + 3), ..small("G") };
    Spec { filter: Some("CUDA_VISIBLE_DEVICES".into()), ..Spec::of((0..count).map(card)) }
}

/// The variables for a host with this many NUMA nodes of two cores, to which threads seem to bind.
pub fn numa_host(nodes: usize) -> String {
    format!(
        "HWLOC_SYNTHETIC=pack:{nodes}␣numa:1(memory=4GB)␣core:2␣pu:1 HWLOC_THISSYSTEM=1 \
         STARPU_WORKERS_NOBIND=1 STARPU_WORKERS_GETBIND=0"
    )
}
