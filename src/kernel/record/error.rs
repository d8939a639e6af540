//! Why a manifest cannot be written.

use std::io;
use std::path::PathBuf;

use crate::kernel::spec::Located;
use crate::kernel::spec::manifest::ManifestError;

#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    #[error("{}: --init needs a plain kernel file", .0.display())]
    NotPlainCode(PathBuf),
    #[error("{} exists already; move it away to write a new one", .0.display())]
    ManifestExists(PathBuf),
    #[error("{}: --init needs a kernel that builds", .0.display())]
    NothingToDraft(PathBuf),
    #[error("cannot write {}: {cause}", path.display())]
    CannotWrite { path: PathBuf, cause: io::Error },
    #[error("{}: --bless records outputs in a manifest; write one with --init", .0.display())]
    NotAManifest(PathBuf),
    #[error("{}: --bless needs each [[case]] to name its kernel", .0.display())]
    UnnamedKernel(PathBuf),
    #[error("{} cannot be blessed: {cause}; make it writable", path.display())]
    ReadOnly { path: PathBuf, cause: io::Error },
    #[error("cannot update {}: {cause}", path.display())]
    CannotUpdate { path: PathBuf, cause: io::Error },
    #[error("{}: {cause}", path.display())]
    NoLongerToml { path: PathBuf, cause: Box<toml_edit::TomlError> },
    #[error("{} was changed meanwhile; bless it again", .0.display())]
    ChangedMeanwhile(PathBuf),
    #[error("it cannot be blessed as it is written: {0}")]
    WouldNotReadBack(Located<ManifestError>),
}
