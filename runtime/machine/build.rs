//! Writes the list of PCI IDs, and a stand-in for libudev's development package.

use std::fmt::Write;
use std::{env, fs, io, path::PathBuf};

fn main() -> io::Result<()> {
    let folder =
        PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR for build scripts"));
    fs::write(folder.join("pci_ids.txt"), pci_ids())?;
    // hwlocality asks pkg-config for hwloc's static flags, which hold `-ludev`. On Debian the
    // package that provides `libudev.so` can only be installed by upgrading systemd to the same
    // version. This linker script names the library that hwloc itself uses.
    fs::write(folder.join("libudev.so"), "INPUT(AS_NEEDED(libudev.so.1))\n")?;
    println!("cargo::rustc-link-search=native={}", folder.display());
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}

/// Lines such as `10de NVIDIA Corporation` and `10de:2330 GH100`. The crate's own tables hold
/// 40,000 pointers, which every process would spend over a millisecond relocating.
fn pci_ids() -> String {
    let mut text = String::from("\n");
    for vendor in pci_ids::Vendors::iter() {
        _ = writeln!(text, "{:04x} {}", vendor.id(), vendor.name());
        for device in vendor.devices() {
            _ = writeln!(text, "{:04x}:{:04x} {}", vendor.id(), device.id(), device.name());
        }
    }
    text
}
