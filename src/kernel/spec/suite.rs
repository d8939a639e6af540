//! One file of kernels, and what is asked of it.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use regex_lite::Regex;
use starpu_machine::files;
use starpu_machine::inventory::View;

use super::case::Case;
use super::place::folder_of;
use crate::kernel::source::{BuildOptions, SourceFile, lexer};

#[derive(Clone, Debug, Default)]
pub struct Suite {
    /// The file that the user named. For a manifest, the code is in another.
    pub file: PathBuf,
    pub code: SourceFile,
    /// These are compiled before the code, in this order.
    pub preludes: Vec<SourceFile>,
    pub build_options: String,
    pub includes: Vec<PathBuf>,
    pub origin: Origin,
    /// Whether it is a manifest of a format in which `--init` wrote guesses without marks.
    pub may_hide_guesses: bool,
    pub must_not_build: bool,
    pub requirements: Vec<Requirement>,
    /// A case that names no kernel is run for each of them.
    pub cases: Vec<Case>,
}

impl Suite {
    /// The preludes, and then the code.
    pub fn sources(&self) -> impl Iterator<Item = &SourceFile> {
        self.preludes.iter().chain([&self.code])
    }

    /// Where headers are looked for.
    pub fn include_folders(&self) -> Vec<PathBuf> {
        let mut folders = vec![folder_of(&self.code.path).to_owned()];
        let of_preludes = self.preludes.iter().map(|prelude| folder_of(&prelude.path).to_owned());
        for folder in self.includes.iter().cloned().chain(of_preludes) {
            if !folders.contains(&folder) {
                folders.push(folder);
            }
        }
        folders
    }

    /// The same code without any case, to be built with these options.
    pub fn built_with(&self, build_options: &str) -> Self {
        Self {
            file: self.file.clone(),
            code: self.code.clone(),
            preludes: self.preludes.clone(),
            build_options: build_options.into(),
            includes: self.includes.clone(),
            requirements: self.requirements.clone(),
            cases: Vec::new(),
            ..*self
        }
    }

    /// Finds the files that the code includes, directly or not, in any branch of an `#if`.
    pub fn included_files(&self) -> BTreeSet<PathBuf> {
        let mut folders = BuildOptions::parse(&self.build_options).include_folders;
        folders.extend(self.include_folders());

        let mut found = BTreeSet::new();
        let mut unread = Vec::from_iter(
            self.sources().map(|source| (folder_of(&source.path).to_owned(), source.text.clone())),
        );
        while let Some((includer_folder, text)) = unread.pop() {
            for name in lexer::included_names(&text) {
                for folder in folders.iter().chain([&includer_folder]) {
                    let Ok(header) = folder.join(&name).canonicalize() else { continue };
                    if found.insert(header.clone()) {
                        let text = files::read_found_text(&header).unwrap_or_default();
                        unread.push((folder_of(&header).to_owned(), text));
                    }
                }
            }
        }
        found
    }
}

/// Where a suite's cases are written.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Origin {
    #[default]
    Flags,
    Manifest,
    /// A piglit test states everything, so nothing is guessed and nothing is warned about.
    Piglit,
}

/// What a device must have for a suite to be run on it. It is shown as the end of "it needs ...".
#[derive(Clone, Debug)]
pub enum Requirement {
    /// A version of OpenCL C, where 12 means 1.2.
    MinLanguage(u32),
    MaxLanguage(u32),
    PlatformName(Regex),
    DeviceName(Regex),
    PlatformExtension(String),
    DeviceExtension(String),
    Images,
}

impl Requirement {
    pub fn is_met_by(&self, device: &View) -> bool {
        match self {
            Self::MinLanguage(version) => language_version(device) >= *version,
            Self::MaxLanguage(version) => language_version(device) <= *version,
            Self::PlatformName(pattern) => pattern.is_match(&device.platform.name),
            Self::DeviceName(pattern) => pattern.is_match(&device.info.name),
            Self::PlatformExtension(name) => device.platform.extensions.contains(name),
            Self::DeviceExtension(name) => device.info.extensions.contains(name),
            Self::Images => device.info.images,
        }
    }
}

/// Returns 12 for a device that reports "OpenCL C 1.2".
fn language_version(device: &View) -> u32 {
    let digits = device.info.language_version.chars().filter_map(|c| c.to_digit(10)).take(2);
    digits.fold(0, |version, digit| version * 10 + digit)
}

/// Returns "1.2" for 12.
pub fn dotted(version: u32) -> String {
    format!("{}.{}", version / 10, version % 10)
}

impl fmt::Display for Requirement {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MinLanguage(least) => write!(formatter, "OpenCL C {} or later", dotted(*least)),
            Self::MaxLanguage(most) => write!(formatter, "OpenCL C {} or earlier", dotted(*most)),
            Self::PlatformName(pattern) => write!(formatter, "a platform named like {pattern}"),
            Self::DeviceName(pattern) => write!(formatter, "a device named like {pattern}"),
            Self::PlatformExtension(name) | Self::DeviceExtension(name) => {
                formatter.write_str(name)
            }
            Self::Images => formatter.write_str("images"),
        }
    }
}
