//! Finds what there is to run below a folder.

use std::path::{Path, PathBuf};

use starpu_machine::files::{self, has_extension};

const KERNEL_EXTENSIONS: [&str; 5] = ["cl", "opencl", "ocl", "clc", "program_test"];

pub enum Entry {
    Kernels(PathBuf),
    Manifest(PathBuf),
    /// Something that looks as if it would be run, with the reason that it is not.
    Skipped(PathBuf, &'static str),
}

/// In the order of their names.
pub fn entries(folder: &Path) -> impl Iterator<Item = walkdir::Result<Entry>> {
    let walk = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter();
    walk.filter_map(|entry| entry.map(classify).transpose())
}

fn classify(entry: walkdir::DirEntry) -> Option<Entry> {
    let is_link = entry.depth() > 0 && entry.path_is_symlink();
    let path = entry.into_path();
    let has_kernels = KERNEL_EXTENSIONS.iter().any(|extension| has_extension(&path, extension));
    if path.is_dir() {
        is_link.then_some(Entry::Skipped(path, "it is a link to a folder; name it to run it"))
    } else if has_kernels && path.is_file() {
        Some(Entry::Kernels(path))
    } else if has_kernels {
        Some(Entry::Skipped(path, "it is no regular file, or a link to none"))
    } else if has_extension(&path, "cu") {
        Some(Entry::Skipped(path, "run-kernel runs OpenCL C, not CUDA"))
    } else {
        is_manifest(&path).then_some(Entry::Manifest(path))
    }
}

/// This goes by lines, so that a manifest with a mistake in it is reported and not passed over.
/// Other programs' files have a `source` too, but within a table.
fn is_manifest(path: &Path) -> bool {
    let has_keys = |text: String| {
        let lines = || text.lines().map(|line| line.replace([' ', '\t', '"', '\''], ""));
        let mut top = lines().take_while(|line| !line.starts_with('['));
        top.any(|line| line.starts_with("source="))
            || lines().any(|line| line.starts_with("[[case]]"))
    };
    has_extension(path, "toml") && files::read_found_text(path).is_ok_and(has_keys)
}

/// Finds the manifest that `--init` would have written for a kernel file.
pub fn manifest_beside(file: &Path) -> Option<PathBuf> {
    Some(file.with_extension("toml")).filter(|manifest| is_manifest(manifest))
}
