//! Each registered driver's health, with the cause and the fix where it is bad.

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Api, Listing, PlatformInfo};
use crate::api::opencl::registry::{Flaw, LibraryFolders, Loader, Registration};
use crate::finding::Fix;
use crate::topology::pci::Vendor;

use crate::helper::Fault;
use crate::shell;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DriverStatus {
    Ok,
    NoDevices,
    Duplicate,
    BadIcdFile,
    NotLoaded,
    NoLoader,
    Failed,
    Crashed,
    Hung,
}

impl DriverStatus {
    /// Whether the driver broke while listing, so that its devices are unknown.
    pub fn is_broken(self) -> bool {
        matches!(self, Self::Failed | Self::Crashed | Self::Hung)
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Driver {
    #[serde(skip)]
    pub api: Api,
    pub library: String,
    /// The `.icd` file, variable or flag that names it.
    pub source: String,
    pub status: DriverStatus,
    /// What is wrong, as the rest of a sentence about the driver, or about its file if that names none.
    pub problem: Option<String>,
    #[schemars(with = "Option<String>")]
    pub fix: Option<Fix>,
    pub platforms: Vec<PlatformInfo>,
}

/// A driver library that nothing registers.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Unregistered {
    pub path: String,
    /// The usual name of its `.icd` file, less the extension.
    pub icd_name: &'static str,
    pub vendor: Option<Vendor>,
}

/// Drivers that are worth asking have the status `Ok`.
pub(crate) fn from_registrations(
    registered: &[Registration],
    folders: &LibraryFolders,
) -> Vec<Driver> {
    let file = |own: &Registration| {
        let found = folders.find(&own.library).and_then(|path| path.canonicalize().ok());
        own.flaw.is_none().then(|| found.unwrap_or(own.library.clone()))
    };
    let files: Vec<_> = registered.iter().map(file).collect();
    let drivers = registered.iter().enumerate().map(|(index, own)| {
        let source = &own.source;
        let mut driver = Driver::new(own.library.display().to_string(), source.clone());
        let (problem, fix) = match &own.flaw {
            Some(Flaw::Empty) => {
                ("is empty".into(), format!("Reinstall the driver, or remove {source}.").into())
            }
            Some(Flaw::Unreadable(why)) => (
                format!("cannot be read: {why}"),
                Fix::with_command(
                    "Make it readable:",
                    format!("sudo chmod a+r -- {}", shell::quote(source)),
                ),
            ),
            Some(Flaw::NotAFile(why)) => (
                format!("cannot be read: {why}"),
                Fix::with_command("Remove it:", format!("sudo rm -d -- {}", shell::quote(source))),
            ),
            Some(Flaw::StrayCharacters) => (
                "is skipped by loaders: its file has CRLF line ends or other stray characters"
                    .into(),
                Fix::with_command(
                    "Write the file again:",
                    shell::write_as_root(&driver.library, source),
                ),
            ),
            None => {
                if let Some(first) = files[..index].iter().position(|other| *other == files[index])
                {
                    let problem =
                        format!("is registered twice, first by {}", registered[first].source);
                    driver.set(
                        DriverStatus::Duplicate,
                        problem,
                        format!("Remove {source}: other programs may count each device twice."),
                    );
                }
                return driver;
            }
        };
        driver.set(DriverStatus::BadIcdFile, problem, fix);
        driver
    });
    drivers.collect()
}

impl Driver {
    pub(crate) fn new(library: String, source: String) -> Self {
        Self {
            api: Api::OpenCl,
            library,
            source,
            status: DriverStatus::Ok,
            problem: None,
            fix: None,
            platforms: Vec::new(),
        }
    }

    fn set(&mut self, status: DriverStatus, problem: impl Into<String>, fix: impl Into<Fix>) {
        (self.status, self.problem, self.fix) = (status, Some(problem.into()), Some(fix.into()));
    }

    /// The library's file name, or where it should have been named.
    pub fn short_name(&self) -> &str {
        let name = if self.library.is_empty() { &self.source } else { &self.library };
        name.rsplit('/').next().unwrap_or(name)
    }

    /// How a sentence about it begins.
    pub fn subject(&self) -> String {
        if self.library.is_empty() {
            self.source.clone()
        } else {
            format!("The driver {} ({})", self.short_name(), self.source)
        }
    }

    /// What is wrong, as a sentence.
    pub fn complaint(&self) -> Option<String> {
        Some(format!("{} {}", self.subject(), self.problem.as_ref()?))
    }

    /// Takes the status from the helper's reply, and returns what can be used of it.
    pub(crate) fn judge(&mut self, reply: Result<Listing, Fault>, said: &[u8]) -> Listing {
        let reinstall = format!("Reinstall the driver, or remove {}.", self.source);
        let listing = match reply {
            Ok(listing) => listing,
            Err(fault) => {
                let said = String::from_utf8_lossy(said);
                let last = said.lines().rfind(|line| !line.trim().is_empty());
                let last =
                    last.map_or(String::new(), |line| format!("; it last said \"{line:.200}\""));
                let (status, fix) = match fault {
                    Fault::Crashed(_) => (DriverStatus::Crashed, reinstall),
                    Fault::Failed(_) => (
                        DriverStatus::Failed,
                        "Check the limits on processes and open files (`ulimit -a`).".into(),
                    ),
                    Fault::Hung(_) => (
                        DriverStatus::Hung,
                        format!(
                            "If it is only slow to start, raise --timeout. Otherwise look in dmesg, or remove {}.",
                            self.source
                        ),
                    ),
                };
                self.set(status, format!("{fault}{last}"), fix);
                return Listing::default();
            }
        };
        self.platforms.clone_from(&listing.platforms);
        if Loader::find().is_none() {
            let fix = "Install one: ocl-icd-libopencl1 on Debian and Ubuntu, ocl-icd elsewhere.";
            self.set(
                DriverStatus::NoLoader,
                "cannot be used: there is no OpenCL loader (libOpenCL.so.1)",
                fix,
            );
        } else if let Some(error) = &listing.load_error {
            let (problem, fix) = explain_load_error(&self.library, error);
            self.set(DriverStatus::NotLoaded, problem, fix.unwrap_or(reinstall));
        } else if let Some(error) = &listing.error {
            self.set(DriverStatus::Failed, format!("returned an error: {error}"), reinstall);
        } else if listing.devices.is_empty() {
            self.set(
                DriverStatus::NoDevices,
                "loads but finds no device",
                "If its hardware is here, check the kernel driver and the device files.",
            );
        }
        listing
    }
}

/// The dynamic linker says "No such file" of a missing library, of a missing dependency, and of
/// a library for another processor.
fn explain_load_error(library: &str, error: &str) -> (String, Option<String>) {
    let absent =
        error.split_once(": cannot open shared object file: No such file").map(|(name, _)| name);
    if error.contains("wrong ELF class")
        || (absent == Some(library) && Path::new(library).is_file())
    {
        let fix = format!("Install the driver's {} build.", std::env::consts::ARCH);
        return ("is built for another architecture".into(), Some(fix));
    }
    match absent {
        Some(name) if name == library => {
            ("is not installed: there is no such library".into(), None)
        }
        Some(name) => (
            format!("needs {name}, which is missing"),
            Some(format!("Install {name}, or add its folder to LD_LIBRARY_PATH.")),
        ),
        None => (format!("does not load: {error}"), None),
    }
}
