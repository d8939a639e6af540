//! Goes through the places where StarPU can be installed.

use std::path::{Path, PathBuf};

use super::{header, library};
use crate::settings::{Build, BuildChoice, SettingError, Settings};
use crate::topology::{LibraryFolders, Sysroot};

const TOOL: &str = "starpu_machine_display";

/// A build of StarPU that the user has named, or that is installed.
#[derive(Clone, Debug)]
pub struct KnownBuild {
    pub build: Build,
    /// The file that tells how it was built. A build that a list describes has none.
    pub evidence: Option<PathBuf>,
    /// Whether the user chose it, with `--starpu-build` or its variable.
    pub is_named: bool,
}

/// The build that the settings name, or else the one that this user's programs would get.
pub fn find(settings: &Settings) -> Result<Option<KnownBuild>, SettingError> {
    match &settings.starpu_build {
        Some(BuildChoice::Described(build)) => {
            Ok(Some(KnownBuild { build: build.clone(), evidence: None, is_named: true }))
        }
        Some(BuildChoice::InstalledAt(path)) => match at_named_path(path) {
            Some(found) => Ok(Some(KnownBuild { is_named: true, ..found })),
            None => Err(no_installation(path)),
        },
        None => Ok(installed(settings)),
    }
}

fn no_installation(path: &Path) -> SettingError {
    let cause = if path.exists() {
        "has neither StarPU's starpu_config.h nor its library"
    } else {
        "does not exist"
    };
    let problem = format!(
        "{} {cause}; give the folder that StarPU is installed in, or a list like cuda,opencl",
        path.display()
    );
    SettingError::new("--starpu-build (STARPU_BUILD)", problem)
}

/// People name the prefix, a folder in it, or one of its files.
fn at_named_path(path: &Path) -> Option<KnownBuild> {
    let path = path.canonicalize().ok()?;
    if path.is_dir() {
        return in_prefix(&path).or_else(|| around(&path));
    }
    if path.file_stem()? == "starpu_config" && path.extension().is_some() {
        return Some(found(header::read(&path)?, path));
    }
    if is_this_program(&path) { None } else { around(path.parent()?) }
}

/// What a module, Spack or Guix has put in the user's variables comes before the system's own.
fn installed(settings: &Settings) -> Option<KnownBuild> {
    let root = Sysroot::new(settings);
    let folder_of_tool = |folder: PathBuf| {
        let tool = folder.join(TOOL).canonicalize().ok().filter(|tool| !is_this_program(tool))?;
        Some(tool.parent()?.to_owned())
    };
    let mut folders: Vec<_> =
        root.search_path(settings, "PATH").into_iter().filter_map(folder_of_tool).collect();
    let has_pkg_config_file = |folder: &PathBuf| {
        ["starpu-1.3.pc", "starpu-1.4.pc"].iter().any(|name| folder.join(name).exists())
    };
    let pkg_config_folders = root.search_path(settings, "PKG_CONFIG_PATH").into_iter();
    folders.extend(
        pkg_config_folders
            .filter(has_pkg_config_file)
            .filter_map(|folder| Some(folder.parent()?.to_owned())),
    );
    let library_folders = LibraryFolders::new(settings);
    let with_library = library_folders.iter().filter(|folder| newest_library(folder).is_some());
    folders.extend(with_library.map(Into::into));

    let system = root.join("/usr");
    folders.sort_by_key(|folder| prefix_of(folder) == system);
    folders.iter().find_map(|folder| around(folder))
}

/// Users are invited to give this program the name of StarPU's tool.
fn is_this_program(file: &Path) -> bool {
    file.ends_with("starpu") || std::env::current_exe().is_ok_and(|own| own == file)
}

/// The prefix that a folder of programs or of libraries belongs to.
fn prefix_of(folder: &Path) -> &Path {
    let is_standard =
        |folder: &&Path| ["bin", "lib", "lib64"].iter().any(|name| folder.ends_with(name));
    folder.ancestors().take(2).find(is_standard).and_then(Path::parent).unwrap_or(folder)
}

fn around(folder: &Path) -> Option<KnownBuild> {
    in_prefix(prefix_of(folder))
}

/// Only the header and its copy tell the limits, so the library is the last resort.
fn in_prefix(prefix: &Path) -> Option<KnownBuild> {
    let multiarch = format!("{}-linux-gnu", std::env::consts::ARCH);
    let includes = [prefix.join("include"), prefix.join("include").join(&multiarch)];
    let versions = includes.iter().flat_map(|include| entries(&include.join("starpu")).rev());
    let headers = versions.map(|folder| folder.join("starpu_config.h"));
    let mut descriptions = headers.chain([prefix.join("share/starpu/starpu_config.cfg")]);

    let folders = ["lib", "lib64", &format!("lib/{multiarch}"), ""].map(|name| prefix.join(name));
    let from_library = folders
        .iter()
        .filter_map(|folder| newest_library(folder))
        .find_map(|file| Some(found(library::read(&file)?, file)));
    let Some(mut described) = descriptions.find_map(|file| Some(found(header::read(&file)?, file)))
    else {
        return from_library;
    };
    described.build.version =
        described.build.version.or(from_library.and_then(|f| f.build.version));
    Some(described)
}

fn newest_library(folder: &Path) -> Option<PathBuf> {
    let with_version = |file: PathBuf| Some((library::version_in_name(&file)?, file));
    let files = std::fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path());
    files.filter_map(with_version).max().map(|(_, file)| file)
}

fn entries(folder: &Path) -> std::vec::IntoIter<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths.into_iter()
}

fn found(build: Build, evidence: PathBuf) -> KnownBuild {
    KnownBuild { build, evidence: Some(evidence), is_named: false }
}
