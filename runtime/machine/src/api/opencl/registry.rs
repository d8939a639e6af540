//! Which drivers the OpenCL loaders would load, and which are installed but unknown to them.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::api::Unregistered;
use crate::files;
use crate::helper::Variables;
use crate::settings::Settings;
use crate::topology::Sysroot;
use crate::topology::pci::Vendor;

const USUAL_FOLDER: &str = "/etc/OpenCL/vendors";

/// Drivers worth a word when they are installed but not registered.
const KNOWN: [(&str, &str, Option<Vendor>); 5] = [
    ("libnvidia-opencl.so.1", "nvidia", Some(Vendor::Nvidia)),
    ("libamdocl64.so", "amdocl64", Some(Vendor::Amd)),
    ("libigdrcl.so", "intel", Some(Vendor::Intel)),
    ("libintelocl.so", "intel64", None),
    ("libpocl.so.2", "pocl", None),
];

/// The `libOpenCL.so.1` that programs get here, and which of the loaders' habits it has.
#[derive(Debug)]
pub struct Loader {
    pub path: String,
    /// ocl-icd puts the platform with most GPUs first, and shows a driver listed twice as two.
    pub is_ocl_icd: bool,
    reads_filenames: bool,
    /// Where it looks for `.icd` files, which is fixed when it is built.
    folder: Option<String>,
}

impl Loader {
    /// Opening the loader runs no driver: that waits for the first OpenCL call. Loaders have no
    /// call that tells their habits, but each holds the names of the variables it reads.
    pub fn find() -> Option<&'static Self> {
        static LOADER: std::sync::OnceLock<Option<Loader>> = std::sync::OnceLock::new();
        let find = || {
            cl3::load_library().as_ref().ok()?;
            let path = crate::os::loaded_library("libOpenCL").unwrap_or("libOpenCL.so.1".into());
            let file = std::fs::read(&path).unwrap_or_default();
            let reads = |variable: &str| memchr::memmem::find(&file, variable.as_bytes()).is_some();
            Some(Self {
                is_ocl_icd: reads("OCL_ICD_PLATFORM_SORT"),
                reads_filenames: reads("OCL_ICD_FILENAMES"),
                folder: built_in_folder(&file),
                path,
            })
        };
        LOADER.get_or_init(find).as_ref()
    }

    pub fn folder() -> &'static str {
        Self::find().and_then(|loader| loader.folder.as_deref()).unwrap_or(USUAL_FOLDER)
    }

    /// Whether `OCL_ICD_FILENAMES` is set in vain.
    pub fn ignores_filenames(settings: &Settings) -> bool {
        settings.environment.get("OCL_ICD_FILENAMES").is_some()
            && Self::find().is_some_and(|loader| !loader.reads_filenames)
    }
}

/// The string in a loader's file that is an absolute path to a vendors folder. conda's loader has
/// one within its own prefix.
fn built_in_folder(file: &[u8]) -> Option<String> {
    const END: &str = "/OpenCL/vendors";
    memchr::memmem::find_iter(file, END).find_map(|at| {
        let start = memchr::memrchr(0, &file[..at])? + 1;
        let path = CStr::from_bytes_until_nul(&file[start..]).ok()?.to_str().ok()?;
        let path = path.trim_end_matches('/');
        (path.starts_with('/') && path.ends_with(END)).then(|| path.into())
    })
}

pub struct Registration {
    /// The `.icd` file, variable or flag that names the library.
    pub source: String,
    pub library: PathBuf,
    /// Why loaders cannot use the `.icd` file.
    pub flaw: Option<Flaw>,
}

pub enum Flaw {
    Empty,
    Unreadable(String),
    /// A folder, a pipe, or a link to nothing.
    NotAFile(String),
    /// CRLF, a byte order mark or blanks, which loaders take as part of the name.
    StrayCharacters,
}

/// The folder, file or library that the loader starts from.
pub fn vendors(settings: &Settings) -> PathBuf {
    let variable = |name| settings.environment.get(name).map(PathBuf::from);
    let folder =
        variable("OPENCL_VENDOR_PATH").unwrap_or(Sysroot::new(settings).join(Loader::folder()));
    match variable("OCL_ICD_VENDORS") {
        Some(file) if files::has_extension(&file, "icd") && folder.join(&file).is_file() => {
            folder.join(file)
        }
        Some(other) => other,
        None => folder,
    }
}

/// In the order the loaders read them, which is the folder's own.
pub fn registered(settings: &Settings) -> Vec<Registration> {
    let direct = |source: &str, library: PathBuf| Registration {
        source: source.into(),
        library,
        flaw: None,
    };
    let named = settings
        .environment
        .get("OCL_ICD_FILENAMES")
        .filter(|_| !Loader::ignores_filenames(settings))
        .into_iter()
        .flat_map(std::env::split_paths);
    let mut all: Vec<_> = named
        .filter(|name| name != Path::new(""))
        .map(|name| direct("OCL_ICD_FILENAMES", name))
        .collect();
    let is_icd = |path: &Path| path.extension() == Some(OsStr::new("icd"));
    let vendors = vendors(settings);
    match std::fs::read_dir(&vendors) {
        Ok(entries) => all.extend(
            entries
                .flatten()
                .map(|entry| entry.path())
                .filter(|path| is_icd(path))
                .map(|path| read_icd(&path)),
        ),
        Err(_) if is_icd(&vendors) => all.push(read_icd(&vendors)),
        Err(_) if vendors.to_string_lossy().contains(".so") => {
            all.push(direct("OCL_ICD_VENDORS", vendors))
        }
        Err(_) => {}
    }
    for extra in &settings.extra_drivers {
        // The dynamic linker does not look in the working directory.
        let library = extra.canonicalize().unwrap_or(extra.clone());
        all.push(if is_icd(extra) { read_icd(extra) } else { direct("--icd", library) });
    }
    all
}

fn read_icd(path: &Path) -> Registration {
    let (library, flaw) = match files::open_regular(path)
        .and_then(|file| files::read_limited(file, 1 << 16))
    {
        Err(error) if !path.is_file() => (PathBuf::new(), Some(Flaw::NotAFile(error.to_string()))),
        Err(error) => (PathBuf::new(), Some(Flaw::Unreadable(error.to_string()))),
        Ok(bytes) => parse_icd(&bytes, Loader::find().is_some_and(|loader| loader.is_ocl_icd)),
    };
    Registration { source: path.display().to_string(), library, flaw }
}

/// The library that an `.icd` file is meant to name. ocl-icd reads its first line, and Khronos's
/// loader all of it.
pub fn parse_icd(bytes: &[u8], first_line_only: bool) -> (PathBuf, Option<Flaw>) {
    let ends_name = |&byte: &u8| byte == 0 || (first_line_only && byte == b'\n');
    let seen =
        bytes.strip_suffix(b"\n").unwrap_or(bytes).split(ends_name).next().unwrap_or_default();
    match files::decode(bytes).split('\0').next().unwrap_or_default().trim().lines().next() {
        None => (PathBuf::new(), Some(Flaw::Empty)),
        Some(meant) if meant == String::from_utf8_lossy(seen) => {
            (OsStr::from_bytes(seen).into(), None)
        }
        Some(meant) => (meant.into(), Some(Flaw::StrayCharacters)),
    }
}

/// The variables that make either loader load this driver alone. Each ignores the other's.
pub fn only(library: &Path) -> Variables {
    let library = Some(library.as_os_str().to_owned());
    let mut variables = vec![("OCL_ICD_VENDORS", library.clone()), ("OCL_ICD_FILENAMES", library)];
    // PoCL reads hwloc's variables, and aborts on some topologies.
    variables.extend(["HWLOC_XMLFILE", "HWLOC_SYNTHETIC"].map(|name| (name, None)));
    variables
}

/// Where the dynamic linker, or a vendor's installer, puts libraries.
pub struct LibraryFolders(Vec<PathBuf>);

impl LibraryFolders {
    pub fn new(settings: &Settings) -> Self {
        let root = Sysroot::new(settings);
        let multiarch = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
        let configured: Vec<_> = root
            .list("/etc/ld.so.conf.d")
            .iter()
            .filter_map(|file| files::read_found_text(file).ok())
            .collect();
        let mut folders: Vec<PathBuf> = settings
            .environment
            .get("LD_LIBRARY_PATH")
            .into_iter()
            .flat_map(std::env::split_paths)
            .collect();
        folders.extend(
            configured
                .iter()
                .flat_map(|text| text.lines())
                .filter(|line| line.starts_with('/'))
                .map(Into::into),
        );
        folders.extend(
            [&multiarch, "/usr/lib64", "/usr/lib", "/usr/local/nvidia/lib64", "/opt/rocm/lib"]
                .map(Into::into),
        );
        folders.extend(
            [&multiarch, "/usr/lib64", "/usr/local/lib"]
                .map(|base| Path::new(base).join("intel-opencl")),
        );
        Self(folders.iter().map(|folder| root.join(folder)).collect())
    }

    pub fn find(&self, library: &Path) -> Option<PathBuf> {
        self.0.iter().map(|folder| folder.join(library)).find(|path| path.is_file())
    }

    pub fn unregistered(&self, registered: &[Registration]) -> Vec<Unregistered> {
        let stem = |path: &Path| path.file_prefix().map(OsStr::to_owned);
        let unknown = KNOWN.iter().filter(|(name, ..)| {
            registered.iter().all(|own| stem(&own.library) != stem(name.as_ref()))
        });
        let found = unknown.filter_map(|&(name, icd_name, vendor)| {
            Some(Unregistered {
                path: self.find(name.as_ref())?.display().to_string(),
                icd_name,
                vendor,
            })
        });
        found.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loaders_own_folder_is_found_among_its_strings() {
        let file = b"x\0see /etc/OpenCL/vendors\0/opt/conda/etc/OpenCL/vendors/\0\0";
        assert_eq!(built_in_folder(file).as_deref(), Some("/opt/conda/etc/OpenCL/vendors"));
    }

    #[test]
    fn a_second_line_is_a_flaw_only_for_the_loader_that_reads_it() {
        let is_sound = |first_line_only| parse_icd(b"libx.so\n\n", first_line_only).1.is_none();
        assert_eq!([true, false].map(is_sound), [true, false]);
    }
}
