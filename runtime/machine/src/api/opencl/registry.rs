//! Which drivers are registered with the OpenCL loader, through `.icd` files and variables.
//!
//! An `.icd` file (for "installable client driver") holds the name of one driver's library.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::loader::Loader;
use crate::files;
use crate::helper::Variables;
use crate::settings::Settings;
use crate::topology::Sysroot;

/// The source of a driver that the user named on the command line.
pub(super) const ICD_FLAG: &str = "--icd";
/// The variable that lists libraries to load in addition to the registered ones.
pub(super) const FILENAMES_VARIABLE: &str = "OCL_ICD_FILENAMES";
/// The variable that names a folder, an `.icd` file or a library to use instead of the default.
pub(super) const VENDORS_VARIABLE: &str = "OCL_ICD_VENDORS";
/// The variable that names another folder of `.icd` files, unless [`VENDORS_VARIABLE`] does.
pub(super) const VENDOR_PATH_VARIABLE: &str = "OPENCL_VENDOR_PATH";

/// One mention of a driver's library.
pub(super) struct Registration {
    /// The `.icd` file, variable or flag that names the library.
    pub source: String,
    pub library: PathBuf,
    pub flaw: Option<Flaw>,
}

/// Why loaders cannot use an `.icd` file.
pub enum Flaw {
    Empty,
    Unreadable(io::Error),
    /// It is a folder, a pipe, or a link to nothing.
    NotAFile(io::Error),
    /// It has CRLF line ends, a byte order mark or blanks, which loaders take as part of the name.
    StrayCharacters,
}

impl Registration {
    /// A library that a variable or a flag names, with no file in between.
    fn direct(source: &str, library: PathBuf) -> Self {
        Self { source: source.into(), library, flaw: None }
    }

    fn from_icd_file(path: &Path) -> Self {
        const MAX_BYTES: u64 = 1 << 16;
        let bytes = files::open_regular(path).and_then(|file| files::read_limited(file, MAX_BYTES));
        let (library, flaw) = match bytes {
            Ok(bytes) => parse_icd(&bytes, Loader::is_ocl_icd()),
            Err(error) if path.is_file() => (PathBuf::new(), Some(Flaw::Unreadable(error))),
            Err(error) => (PathBuf::new(), Some(Flaw::NotAFile(error))),
        };
        Self { source: path.display().to_string(), library, flaw }
    }
}

/// The folder, `.icd` file or library that the loader starts from.
pub(super) fn vendors_path(settings: &Settings) -> PathBuf {
    let variable = |name| settings.environment.get(name).map(PathBuf::from);
    let folder = variable(VENDOR_PATH_VARIABLE)
        .unwrap_or_else(|| Sysroot::new(settings).join(Loader::default_vendors_folder()));
    match variable(VENDORS_VARIABLE) {
        Some(file) if files::has_extension(&file, "icd") && folder.join(&file).is_file() => {
            folder.join(file)
        }
        Some(path) => path,
        None => folder,
    }
}

/// Every registration, in the order in which the loaders read them, and then those of `--icd`.
pub(super) fn registrations(settings: &Settings) -> Vec<Registration> {
    let mut all = from_filenames_variable(settings);
    all.extend(from_vendors_path(vendors_path(settings)));
    all.extend(settings.extra_drivers.iter().map(|path| from_flag(path)));
    all
}

fn from_filenames_variable(settings: &Settings) -> Vec<Registration> {
    let Some(list) = settings.environment.get(FILENAMES_VARIABLE) else { return Vec::new() };
    if Loader::ignores_filenames(settings) {
        return Vec::new();
    }
    std::env::split_paths(list)
        .filter(|library| !library.as_os_str().is_empty())
        .map(|library| Registration::direct(FILENAMES_VARIABLE, library))
        .collect()
}

fn from_vendors_path(path: PathBuf) -> Vec<Registration> {
    if let Ok(entries) = std::fs::read_dir(&path) {
        // The loaders take a folder's files as they come, so these are not sorted either.
        let files = entries.flatten().map(|entry| entry.path()).filter(|file| is_icd_file(file));
        files.map(|file| Registration::from_icd_file(&file)).collect()
    } else if is_icd_file(&path) {
        vec![Registration::from_icd_file(&path)]
    } else if path.to_string_lossy().contains(".so") {
        vec![Registration::direct(VENDORS_VARIABLE, path)]
    } else {
        Vec::new()
    }
}

fn from_flag(path: &Path) -> Registration {
    if is_icd_file(path) {
        return Registration::from_icd_file(path);
    }
    // The dynamic linker does not look in the working directory, so it is given the whole path.
    Registration::direct(ICD_FLAG, path.canonicalize().unwrap_or_else(|_| path.into()))
}

fn is_icd_file(path: &Path) -> bool {
    path.extension() == Some(OsStr::new("icd"))
}

/// Returns the library that an `.icd` file is meant to name, and the flaw if a loader would read
/// another name. ocl-icd reads only the file's first line, and Khronos's loader all of it.
pub fn parse_icd(bytes: &[u8], first_line_only: bool) -> (PathBuf, Option<Flaw>) {
    let ends_name = |&byte: &u8| byte == 0 || (first_line_only && byte == b'\n');
    let content = bytes.strip_suffix(b"\n").unwrap_or(bytes);
    let loader_reads = content.split(ends_name).next().unwrap_or_default();

    let text = files::decode(bytes);
    let before_nul = text.split('\0').next().unwrap_or_default();
    let Some(meant) = before_nul.trim().lines().next() else {
        return (PathBuf::new(), Some(Flaw::Empty));
    };
    if meant == String::from_utf8_lossy(loader_reads) {
        (OsStr::from_bytes(loader_reads).into(), None)
    } else {
        (meant.into(), Some(Flaw::StrayCharacters))
    }
}

/// The variables that make a helper load this library, or this folder's drivers, and no other.
pub fn variables_to_load_only(library: &Path) -> Variables {
    let library = library.as_os_str();
    vec![
        // Each of the two loaders takes a library from one of these, and ignores it in the other.
        (VENDORS_VARIABLE, Some(library.into())),
        (FILENAMES_VARIABLE, Some(library.into())),
        // PoCL reads hwloc's variables, and aborts on some of the topologies that they describe.
        ("HWLOC_XMLFILE", None),
        ("HWLOC_SYNTHETIC", None),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_line_is_a_flaw_only_for_the_loader_that_reads_it() {
        let is_sound = |first_line_only| parse_icd(b"libx.so\n\n", first_line_only).1.is_none();
        assert_eq!([true, false].map(is_sound), [true, false]);
    }
}
