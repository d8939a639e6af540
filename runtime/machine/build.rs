//! Lets the crate link where libudev's development package is not installed.
//!
//! hwlocality asks pkg-config for hwloc's static flags, which hold `-ludev`. On Debian the package
//! that provides `libudev.so` can only be installed by upgrading systemd to the same version. The
//! linker script written here stands in for that file, and names the library that hwloc itself
//! uses.

use std::{env, fs, io, path::PathBuf};

fn main() -> io::Result<()> {
    let folder =
        PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR for build scripts"));
    fs::write(folder.join("libudev.so"), "INPUT(AS_NEEDED(libudev.so.1))\n")?;
    println!("cargo::rustc-link-search=native={}", folder.display());
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
