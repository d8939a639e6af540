//! A driver and its health, with the cause and the fix where it is bad.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Api, PlatformInfo, Reach};
use crate::finding::{Code, Finding, Fix};
use crate::topology::pci::Vendor;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DriverStatus {
    Ok,
    NoDevices,
    Duplicate,
    BadIcdFile,
    NotLoaded,
    NoLoader,
    BadLoader,
    Failed,
    Crashed,
    Hung,
}

impl DriverStatus {
    /// Whether the driver broke while listing, so that its devices are unknown.
    pub fn is_broken(self) -> bool {
        matches!(self, Self::BadLoader | Self::Failed | Self::Crashed | Self::Hung)
    }

    /// The code of a problem of which no more is known than this status.
    fn code(self) -> Code {
        match self {
            Self::Ok => Code::DriverSound,
            Self::NoDevices => Code::DriverEmpty,
            Self::Duplicate => Code::DriverRegisteredTwice,
            Self::BadIcdFile => Code::IcdFileBad,
            Self::NotLoaded => Code::DriverNotLoaded,
            Self::NoLoader | Self::BadLoader => Code::LoaderBroken,
            Self::Failed => Code::DriverFailed,
            Self::Crashed => Code::DriverCrashed,
            Self::Hung => Code::DriverHung,
        }
    }
}

/// A vendor's library that implements a device API.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Driver {
    pub api: Api,
    /// The library as it is given to the dynamic linker, which need not be valid text.
    #[serde(skip)]
    pub path: PathBuf,
    pub library: String,
    /// The `.icd` file, variable or flag that names it. For CUDA, it is the library's file.
    pub source: String,
    pub status: DriverStatus,
    /// The code of a finding about it.
    #[serde(skip)]
    pub code: Code,
    /// The API's number for the failure of its listing.
    #[serde(skip)]
    pub error_code: Option<i32>,
    /// What is wrong, as the rest of a sentence about the driver, or about its file if that names
    /// none. A problem of the loader's is a whole sentence.
    pub problem: Option<String>,
    #[schemars(with = "Option<String>")]
    pub fix: Option<Fix>,
    /// Whether its problem is an ordinary state of affairs, about which nobody needs to be warned.
    #[serde(skip)]
    pub problem_is_harmless: bool,
    /// Whether its problem is the loader's, and is worded as a sentence about that.
    #[serde(skip)]
    problem_is_the_loaders: bool,
    #[serde(skip)]
    pub reach: Reach,
    pub platforms: Vec<PlatformInfo>,
    /// What it printed while it listed its devices, shortened to one line.
    pub printed: Option<String>,
}

/// What is wrong with a driver, and how to mend it.
pub struct DriverProblem {
    status: DriverStatus,
    code: Code,
    /// The rest of a sentence that begins with [`Driver::subject`].
    cause: String,
    fix: Fix,
    is_harmless: bool,
    is_the_loaders: bool,
}

impl DriverProblem {
    pub(crate) fn new(status: DriverStatus, cause: impl Into<String>, fix: impl Into<Fix>) -> Self {
        Self {
            status,
            code: status.code(),
            cause: cause.into(),
            fix: fix.into(),
            is_harmless: false,
            is_the_loaders: false,
        }
    }

    /// A problem that all the drivers have alike. `cause` is a whole sentence about the loader.
    pub(crate) fn of_loader(
        status: DriverStatus,
        cause: impl Into<String>,
        fix: impl Into<Fix>,
    ) -> Self {
        Self { is_the_loaders: true, ..Self::new(status, cause, fix) }
    }

    /// Distributions install drivers for hardware that is not there, so this is harmless.
    pub(crate) fn no_devices() -> Self {
        let fix = "If its hardware is here, check the kernel driver and the device files.";
        Self::new(DriverStatus::NoDevices, "loads but finds no device", fix).harmless()
    }

    /// The error for a problem that no driver is there to have.
    pub(crate) fn into_finding(self) -> Finding {
        Finding::error(self.code, self.cause, self.fix)
    }

    /// Names the cause, where more is known of it than the status.
    pub(crate) fn coded(self, code: Code) -> Self {
        Self { code, ..self }
    }

    /// Marks a problem that is shown with the driver, but is not worth a warning.
    pub(crate) fn harmless(self) -> Self {
        Self { is_harmless: true, ..self }
    }
}

impl Driver {
    /// A driver that is taken to be sound until it is asked.
    pub(crate) fn new(api: Api, path: PathBuf, source: String) -> Self {
        Self {
            api,
            library: path.display().to_string(),
            path,
            source,
            status: DriverStatus::Ok,
            code: Code::DriverSound,
            error_code: None,
            problem: None,
            fix: None,
            problem_is_harmless: false,
            problem_is_the_loaders: false,
            reach: Reach::Unknown,
            platforms: Vec::new(),
            printed: None,
        }
    }

    pub(crate) fn set_problem(&mut self, problem: DriverProblem) {
        self.status = problem.status;
        self.code = problem.code;
        self.problem = Some(problem.cause);
        self.fix = Some(problem.fix);
        self.problem_is_harmless = problem.is_harmless;
        self.problem_is_the_loaders = problem.is_the_loaders;
    }

    /// The fix for a driver that loads, and then fails for no known reason.
    pub fn misbehaviour_fix(&self) -> Fix {
        let source = &self.source;
        Fix::from(format!(
            "Try another release of it, and check that it fits its kernel module. If nobody needs \
             it, remove {source}."
        ))
    }

    /// The fix for a driver that does not load, for no known reason.
    pub(crate) fn reinstall_fix(&self) -> Fix {
        format!("Reinstall the driver, or remove {}.", self.source).into()
    }

    /// The library's file name or, if no library is named, that of the file that should name one.
    pub fn short_name(&self) -> &str {
        let name = if self.library.is_empty() { &self.source } else { &self.library };
        name.rsplit('/').next().unwrap_or(name)
    }

    /// The words with which a sentence about this driver begins.
    pub fn subject(&self) -> String {
        if self.library.is_empty() {
            self.source.clone()
        } else {
            format!("The driver {} ({})", self.short_name(), self.source)
        }
    }

    /// What is wrong, as a sentence without its full stop.
    pub fn complaint(&self) -> Option<String> {
        let problem = self.problem.as_ref()?;
        if self.problem_is_the_loaders {
            return Some(problem.clone());
        }
        Some(format!("{} {problem}{}", self.subject(), self.quoted_output()))
    }

    /// A clause to end a sentence about it with. It is empty if the driver printed nothing.
    pub fn quoted_output(&self) -> String {
        self.printed.as_ref().map(|text| format!("; it said \"{text}\"")).unwrap_or_default()
    }
}

/// A driver library that nothing registers.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Unregistered {
    #[serde(skip)]
    pub api: Api,
    pub path: String,
    /// The usual name of its `.icd` file, less the extension.
    pub icd_name: &'static str,
    pub vendor: Option<Vendor>,
}
