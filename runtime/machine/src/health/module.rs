//! What the system's files say of NVIDIA's kernel module, for when CUDA does not start.

use std::path::Path;

use crate::files;
use crate::topology::Sysroot;

pub struct ModuleState {
    pub is_loaded: bool,
    /// Whether it is the open module, and nvidia_uvm tries heterogeneous memory management.
    pub uses_hmm: bool,
    /// The release of the running kernel.
    pub kernel: String,
    /// The releases of the kernels for which the module is installed.
    pub built_for: Vec<String>,
    /// Whether the kernel loads only signed modules, as it does under Secure Boot.
    pub needs_signature: bool,
    /// The file that bars the module from being loaded.
    pub barred_by: Option<String>,
}

impl ModuleState {
    pub fn read(root: &Sysroot) -> Self {
        let text = |path: &Path| files::read_found_text(path).unwrap_or_default();
        let text_at = |path: &str| text(&root.join(path));
        let has_module = |folder: &&std::path::PathBuf| {
            let list = text(&folder.join("modules.dep"));
            list.contains("/nvidia.ko") || list.contains("/nvidia-current.ko")
        };
        let name = |path: &Path| path.file_name().unwrap_or_default().display().to_string();
        let lockdown = text_at("/sys/kernel/security/lockdown");
        let bars_it = |line: &str| {
            let words: Vec<_> = line.split_whitespace().collect();
            matches!(words[..], ["blacklist", "nvidia"] | ["alias", "nvidia", "off"])
        };
        let mut configs = root.list("/etc/modprobe.d");
        configs.extend(root.list("/lib/modprobe.d"));
        configs
            .retain(|file| files::has_extension(file, "conf") && text(file).lines().any(bars_it));
        let is_barred_at_boot = text_at("/proc/cmdline").split_whitespace().any(|option| {
            option
                .split_once("blacklist=")
                .is_some_and(|(_, list)| list.split(',').any(|module| module == "nvidia"))
        });
        Self {
            is_loaded: root.join("/sys/module/nvidia").exists(),
            uses_hmm: text_at("/proc/driver/nvidia/version").contains("Open Kernel")
                && text_at("/sys/module/nvidia_uvm/parameters/uvm_disable_hmm").trim() == "N",
            kernel: text_at("/proc/sys/kernel/osrelease").trim().into(),
            built_for: root
                .list("/lib/modules")
                .iter()
                .filter(has_module)
                .map(|folder| name(folder))
                .collect(),
            needs_signature: lockdown.contains("[integrity]")
                || lockdown.contains("[confidentiality]")
                || text_at("/sys/module/module/parameters/sig_enforce").trim() == "Y",
            barred_by: match configs.first() {
                Some(file) => Some(file.display().to_string()),
                None => is_barred_at_boot.then(|| "the kernel's command line".into()),
            },
        }
    }
}

/// Whether the machine has slept since it was booted.
pub fn has_been_suspended(root: &Sysroot) -> bool {
    let count = std::fs::read_to_string(root.join("/sys/power/suspend_stats/success"));
    count.is_ok_and(|count| count.trim().parse::<u64>().is_ok_and(|count| count > 0))
}
