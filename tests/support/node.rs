//! A node of NVIDIA cards with CUDA and NVML, and what `doctor` finds on it.

use super::{Health, Lab, NVIDIA, Spec, Value, cards};

/// The uptime of such a node, in seconds.
pub const UPTIME_S: u64 = 1_000_000;

/// A card for each of the `healths`, on the buses from 3 on.
pub fn cards_with(healths: &[Health]) -> Spec {
    let mut spec = cards(healths.len() as u32);
    for (gpu, health) in spec.devices.iter_mut().zip(healths) {
        gpu.health = health.clone();
    }
    spec
}

pub fn node(spec: Spec) -> Lab {
    let lab = Lab::roomy();
    lab.device_files("nvidiactl nvidia-uvm");
    for (minor, gpu) in spec.devices.iter().enumerate() {
        lab.pci(&format!("0000:{:02x}:00.0", gpu.pci_bus.unwrap()), NVIDIA, 0x2330)
            .bound_to("nvidia");
        lab.device_files(&format!("nvidia{minor}"));
    }
    lab.write("root/proc/uptime", format!("{UPTIME_S}.00 1.00\n"));
    lab.cuda(spec.clone()).nvml(spec)
}

impl Lab {
    /// Writes the kernel's log. Each line comes with how many seconds ago it was logged.
    pub fn kernel_log(&self, lines: &[(u64, &str)]) {
        let record = |(number, (age_s, text))| {
            format!("4,{number},{},-;{text}\n", (UPTIME_S - age_s) * 1_000_000)
        };
        self.write(
            "root/dev/kmsg",
            lines.iter().copied().enumerate().map(record).collect::<String>(),
        );
    }

    /// Requires that `doctor` has exactly these problems, each written like `error xid-79`, and the
    /// status that follows from them. Returns its findings.
    #[track_caller]
    pub fn finds(&self, line: &str, expected: &[&str]) -> Vec<Value> {
        let done = self.run(&format!("{line} --format json"));
        let findings = done.json()["findings"].as_array().unwrap().clone();
        let problems = findings.iter().filter(|finding| finding["severity"] != "ok");
        let name = |finding: &Value| {
            [&finding["severity"], &finding["code"]].map(|word| word.as_str().unwrap()).join(" ")
        };
        assert_eq!(problems.map(name).collect::<Vec<_>>(), expected, "{}", done.out);
        done.exits(expected.iter().any(|problem| problem.starts_with("error")).into());
        findings
    }
}

/// Why the check with this code is unchecked among the `findings`, or null.
pub fn unchecked(findings: &[Value], code: &str) -> Value {
    let found = findings
        .iter()
        .find(|finding| finding["code"] == code && finding["outcome"] == "unchecked");
    found.map_or(Value::Null, |finding| finding["reason"].clone())
}
