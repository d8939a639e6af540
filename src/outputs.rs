//! Refuses, before any work is done, an output that would destroy something.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex_lite::Regex;
use starpu_machine::files::{self, Destination};
use starpu_machine::settings::Settings;

/// Files with these extensions are written by people.
const SOURCE_EXTENSIONS: [&str; 8] =
    ["cl", "opencl", "ocl", "clc", "clh", "h", "program_test", "toml"];

/// A file's identity, which is the same for every path and link that leads to it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum FileId {
    Existing { device: u64, inode: u64 },
    ToBeMade(PathBuf),
}

impl FileId {
    /// Returns `None` for a pipe or a device, which writing does not destroy.
    pub fn of(path: &Path) -> Option<Self> {
        if let Ok(file) = path.metadata() {
            return file
                .is_file()
                .then(|| Self::Existing { device: file.dev(), inode: file.ino() });
        }
        match Destination::of(path) {
            Ok(Destination::File(place)) => Some(Self::ToBeMade(place)),
            _ => None,
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{writer} would replace {}, which {harm}; nothing was run. {}",
    path.display(),
    harm.remedy()
)]
pub struct OutputError {
    writer: String,
    path: PathBuf,
    harm: Harm,
}

/// Why a file must not be replaced.
#[derive(Debug, thiserror::Error)]
enum Harm {
    #[error("is also {0}")]
    InUse(String),
    #[error("looks like a kernel, a header or a manifest")]
    Source,
    #[error("is read-only")]
    ReadOnly,
}

impl Harm {
    fn remedy(&self) -> &'static str {
        match self {
            Self::InUse(_) => "Write to another file",
            Self::Source => "Name another file to write to, or move that one away",
            Self::ReadOnly => "Make it writable, or write to another file",
        }
    }
}

/// The files that a command reads or is going to write, and that no further output may replace.
pub struct Outputs {
    /// Each file's role, such as "the config file".
    roles: HashMap<FileId, String>,
}

impl Outputs {
    /// Begins with the files that the settings came from or name.
    pub fn new(settings: &Settings) -> Self {
        let mut outputs = Self { roles: HashMap::new() };
        let simulated = settings.environment.get("HWLOC_XMLFILE").map(PathBuf::from);
        for topology in settings.hwloc_input.iter().chain(&simulated) {
            outputs.protect(topology, "the description of the machine");
        }
        if let Some(config) = &settings.config_file {
            outputs.protect(config, "the config file");
        }
        outputs
    }

    /// Keeps every output away from a file. `role` completes the sentence "it is also ...".
    pub fn protect(&mut self, path: &Path, role: impl Into<String>) {
        if let Some(id) = FileId::of(path) {
            self.roles.entry(id).or_insert(role.into());
        }
    }

    /// Takes a path for `writer`, such as `--trace`, so that no other output can have it.
    pub fn claim(&mut self, path: &Path, writer: &str) -> Result<(), OutputError> {
        // A path that cannot be written at all is reported by the attempt.
        let Ok(destination @ Destination::File(_)) = Destination::of(path) else { return Ok(()) };
        let refuse = |harm| Err(OutputError { writer: writer.into(), path: path.into(), harm });
        if let Some(role) = FileId::of(path).and_then(|id| self.roles.get(&id)) {
            return refuse(Harm::InUse(role.clone()));
        } else if is_source(path) {
            return refuse(Harm::Source);
        } else if destination.check_writable().is_err() {
            return refuse(Harm::ReadOnly);
        }
        self.protect(path, format!("written by {writer}"));
        Ok(())
    }
}

/// Whether a file holds a kernel, a header or a manifest, by its name or by its text. This
/// matters because the shell turns `--trace *.cl` into a flag whose value is the first kernel.
fn is_source(path: &Path) -> bool {
    static SOURCE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?m)\b(__)?kernel\s+(void|__attribute__)\b|^\s*source\s*=\s*["']"#)
            .expect("a valid pattern")
    });
    let Ok(text) = files::read_found_text(path) else { return false };
    let is_earlier_output = text.starts_with("{\"traceEvents\"") || text.starts_with("<svg");
    if text.is_empty() || text.contains('\0') || is_earlier_output {
        return false;
    }
    let real_path = path.canonicalize().unwrap_or(path.into());
    let has_source_name =
        SOURCE_EXTENSIONS.iter().any(|extension| files::has_extension(&real_path, extension));
    // The pattern is slow on a large file, so it is tried only if one of its words occurs.
    let may_match = text.contains("kernel") || text.contains("source");
    has_source_name || (may_match && SOURCE.is_match(&text))
}
