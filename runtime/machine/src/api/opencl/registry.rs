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
    let default = Sysroot::new(settings).join(Loader::default_vendors_folder());
    if Loader::is_from_khronos() {
        return settings.environment.raw(VENDORS_VARIABLE).map_or(default, PathBuf::from);
    }
    let variable = |name| settings.environment.get(name).map(PathBuf::from);
    let folder = variable(VENDOR_PATH_VARIABLE).unwrap_or(default);
    match variable(VENDORS_VARIABLE) {
        Some(file) if files::has_extension(&file, "icd") && folder.join(&file).is_file() => {
            folder.join(file)
        }
        Some(path) => path,
        None => folder,
    }
}

/// A value of [`VENDORS_VARIABLE`] that ocl-icd would follow, and that this loader finds no driver
/// through.
pub(super) enum UnusableValue {
    Empty,
    NotAFolder,
    NoFinalSlash,
}

impl UnusableValue {
    pub fn find(settings: &Settings) -> Option<Self> {
        let value = settings.environment.raw(VENDORS_VARIABLE)?;
        let path = Path::new(value);
        if !Loader::is_from_khronos() {
            None
        } else if value.is_empty() {
            Some(Self::Empty)
        } else if !path.is_dir() {
            (is_icd_file(path) || is_library(path)).then_some(Self::NotAFolder)
        } else if Loader::needs_final_slash() && !value.as_bytes().ends_with(b"/") {
            Some(Self::NoFinalSlash)
        } else {
            None
        }
    }
}

/// Every registration, in the order in which the loaders read them, and then those of `--icd`.
pub(super) fn registrations(settings: &Settings) -> Vec<Registration> {
    let mut all = from_filenames_variable(settings);
    if UnusableValue::find(settings).is_none() {
        all.extend(from_vendors_path(vendors_path(settings)));
    }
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
    } else if is_library(&path) {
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

fn is_library(path: &Path) -> bool {
    path.to_string_lossy().contains(".so")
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

/// The variables that make a helper load this library and no other.
pub fn variables_to_load_only(library: &Path) -> Variables {
    let library = library.as_os_str();
    let mut variables = variables_of_any_program();
    // Each kind of loader takes a library from one of these, and ignores it in the other.
    variables
        .extend([VENDORS_VARIABLE, FILENAMES_VARIABLE].map(|name| (name, Some(library.into()))));
    variables
}

/// The variables of a helper that leaves the choice of drivers to the loader.
pub fn variables_of_any_program() -> Variables {
    // PoCL reads hwloc's variables, and aborts on some of the topologies that they describe.
    vec![("HWLOC_XMLFILE", None), ("HWLOC_SYNTHETIC", None)]
}

/// The variables that make a helper load the drivers that this folder registers, and no other.
pub fn variables_to_load_folder(folder: &Path) -> Variables {
    // Joining nothing adds the final slash that some loaders need.
    let mut variables = variables_to_load_only(&folder.join(""));
    variables.push((FILENAMES_VARIABLE, None));
    variables
}

/// The variables that make a helper's loader find no driver.
pub(super) fn variables_to_load_nothing() -> Variables {
    variables_to_load_folder(Path::new("/proc/self/no-drivers"))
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
