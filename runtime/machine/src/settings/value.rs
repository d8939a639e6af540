//! Reads the value of one variable as the kind of thing that its setting takes.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::time::Duration;

use super::error::ValueError;
use super::index_list::IndexList;
use super::starpu_build::BuildChoice;
use crate::api_name::Api;
use crate::finding_code::Code;
use crate::units::parse;

/// A larger count of workers, threads or tasks in flight is taken for a mistake.
const MAX_COUNT: usize = 4096;
/// Up to this, a number of MiB fits in an `isize` when it is turned into bytes.
const MAX_NUMBER: usize = usize::MAX >> 21;

/// The value of a variable, not yet interpreted.
pub(super) struct Value<'a> {
    /// Paths are taken from this, since they need not be UTF-8 and may end in a space.
    raw: &'a OsStr,
    trimmed: String,
}

impl<'a> Value<'a> {
    pub(super) fn new(raw: &'a OsStr) -> Self {
        Self { raw, trimmed: raw.to_string_lossy().trim().into() }
    }

    pub(super) fn count(&self) -> Result<usize, ValueError> {
        self.number_up_to(MAX_COUNT)
    }

    pub(super) fn mebibytes(&self) -> Result<usize, ValueError> {
        self.number_up_to(MAX_NUMBER)
    }

    /// As in StarPU, any number above 0 turns a switch on.
    pub(super) fn switch(&self) -> Result<bool, ValueError> {
        match self.number_up_to(MAX_NUMBER) {
            Ok(number) => Ok(number > 0),
            Err(_) => Err(ValueError::NotASwitch(self.trimmed.clone())),
        }
    }

    pub(super) fn duration(&self) -> Result<Duration, ValueError> {
        Ok(parse::duration(&self.trimmed)?)
    }

    pub(super) fn index_list(&self) -> Result<Option<IndexList>, ValueError> {
        IndexList::parse(&self.trimmed)
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        self.trimmed.split([',', ' ']).filter(|word| !word.is_empty())
    }

    pub(super) fn apis(&self) -> Result<Vec<Api>, ValueError> {
        let api = |word| Api::named(word).ok_or_else(|| ValueError::NotAnApi(word.into()));
        self.words().map(api).collect()
    }

    pub(super) fn codes(&self) -> Result<Vec<Code>, ValueError> {
        self.words().map(|word| Ok(word.parse()?)).collect()
    }

    pub(super) fn starpu_build(&self) -> Result<Option<BuildChoice>, ValueError> {
        (!self.trimmed.is_empty()).then(|| BuildChoice::parse(self.raw)).transpose()
    }

    pub(super) fn text(&self) -> Option<String> {
        (!self.trimmed.is_empty()).then(|| self.trimmed.clone())
    }

    pub(super) fn hostname(&self) -> Result<Option<String>, ValueError> {
        self.check_hostnames()?;
        Ok(self.text())
    }

    pub(super) fn hostnames(&self) -> Result<Vec<String>, ValueError> {
        self.check_hostnames()?;
        Ok(self.trimmed.split_whitespace().map(Into::into).collect())
    }

    pub(super) fn path(&self) -> Option<PathBuf> {
        (!self.raw.is_empty()).then(|| self.raw.into())
    }

    /// Reads paths that are separated by colons, as in `PATH`.
    pub(super) fn paths(&self) -> Vec<PathBuf> {
        std::env::split_paths(self.raw).filter(|path| !path.as_os_str().is_empty()).collect()
    }

    /// Reads folders that are separated by colons or commas, as StarPU's search path is.
    pub(super) fn search_path(&self) -> Vec<PathBuf> {
        self.trimmed.split([':', ',']).filter(|entry| !entry.is_empty()).map(Into::into).collect()
    }

    /// As in StarPU, an empty value is 0.
    fn number_up_to(&self, limit: usize) -> Result<usize, ValueError> {
        if self.trimmed.is_empty() {
            return Ok(0);
        }
        match self.trimmed.parse() {
            Ok(number) if number <= limit => Ok(number),
            Ok(_) => Err(ValueError::TooLarge { text: self.trimmed.clone(), limit }),
            Err(_) => Err(ValueError::NotANumber(self.trimmed.clone())),
        }
    }

    /// A host's name becomes the name of its sampling files.
    fn check_hostnames(&self) -> Result<(), ValueError> {
        if self.trimmed.contains('/') {
            return Err(ValueError::SlashInHostname(self.trimmed.clone()));
        }
        Ok(())
    }
}
