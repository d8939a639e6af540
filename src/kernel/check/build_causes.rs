//! Says why code did not build, beyond what the compiler said.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex_lite::Regex;
use starpu_machine::api::DeviceInfo;
use starpu_machine::files;

use super::switches::Switches;
use crate::kernel::execute::diagnostics::Diagnostic;
use crate::kernel::source::{BuildOptions, SourceFile};
use crate::kernel::spec::{POCL_PREFIX, Suite};

const SUB_GROUP_EXTENSIONS: [&str; 2] = ["cl_khr_subgroups", "cl_intel_subgroups"];
/// What a compiler's error names, and the extension that provides it.
const EXTENSIONS_BY_WORD: [(&str, &str); 6] = [
    ("double", "cl_khr_fp64"),
    ("half", "cl_khr_fp16"),
    ("image3d_t", "cl_khr_3d_image_writes"),
    ("atom_", "cl_khr_int64_base_atomics"),
    ("amd_", "cl_amd_media_ops"),
    ("intel_sub_group", "cl_intel_subgroups"),
];
/// OpenCL C has these from version 2.0 on.
const LATER_FUNCTIONS: [&str; 6] = [
    "work_group_",
    "atomic_fetch_",
    "atomic_load",
    "atomic_store",
    "get_global_linear_id",
    "get_local_linear_id",
];

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

static MISSING_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?:undeclared identifier|unknown type name|(?:declaration of|undeclared) function) '(\w+)'",
    )
});
/// The linkers of PoCL, NVIDIA, Oclgrind and LLVM each have their words for it.
static UNDEFINED_FUNCTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?:Cannot find symbol|Unresolved extern function|Undefined external function:|",
        r"undefined (?:hidden |protected )?symbol:|undefined reference to) [`']?(?:_Z(\d+))?(\w+)"
    ))
});

pub struct FailedBuild<'a> {
    pub suite: &'a Suite,
    pub device: &'a DeviceInfo,
    pub log: &'a str,
    pub diagnostics: &'a [Diagnostic],
}

impl FailedBuild<'_> {
    pub fn cause(&self) -> Option<String> {
        let switches = Switches::of(self.suite, self.diagnostics);
        self.missing_header()
            .or_else(|| self.pasting_damage())
            .or_else(|| self.own_error(&switches))
            .or_else(|| self.missing_feature())
            .or_else(|| self.switch_for_a_name(&switches))
            .or_else(|| self.missing_function())
            .or_else(|| self.missing_macros())
    }

    /// The function that is declared or built in, and that the linker did not find.
    pub fn undefined_function(&self) -> Option<&str> {
        let found = UNDEFINED_FUNCTION.captures(self.log)?;
        let name = found.get(2)?.as_str();
        let length = found.get(1).and_then(|digits| digits.as_str().parse().ok());
        let name = name.get(..length.unwrap_or(name.len()))?;
        Some(name.strip_prefix(POCL_PREFIX).unwrap_or(name))
    }

    fn missing_names(&self) -> impl Iterator<Item = &str> {
        MISSING_NAME.captures_iter(self.log).filter_map(|found| Some(found.get(1)?.as_str()))
    }

    fn missing_header(&self) -> Option<String> {
        let header = &pattern("'([^']+)' file not found").captures(self.log)?[1];
        Some(format!("the header {header} is missing; pass its folder with -I FOLDER"))
    }

    fn pasting_damage(&self) -> Option<String> {
        self.diagnostics.iter().find_map(|Diagnostic { file, line, code, .. }| {
            let code = SourceFile::verbatim(file.as_ref(), code.clone()?).code();
            Some(format!("at {file}:{line}, {}", files::pasting_damage(&code)?))
        })
    }

    fn own_error(&self, switches: &Switches) -> Option<String> {
        let is_directive = |diagnostic: &&Diagnostic| {
            let code = diagnostic.code.as_deref().unwrap_or_default().trim_start();
            code.strip_prefix('#').is_some_and(|rest| rest.trim_start().starts_with("error"))
        };
        let stop = self.diagnostics.iter().find(is_directive)?;
        let cause = format!("the code stops itself with an #error: {}", stop.message);
        let needs = switches.to_avoid(stop);
        let lacking = needs
            .iter()
            .find_map(|flag| flag.strip_prefix("-D ").filter(|name| name.starts_with("cl_")));
        Some(match lacking {
            Some(extension) => format!("{cause}. This device lacks {extension}"),
            None if needs.is_empty() => cause,
            None => format!("{cause}. Pass {}", needs.join(" or ")),
        })
    }

    fn has(&self, extension: &str) -> bool {
        self.device.extensions.iter().any(|own| own == extension)
    }

    pub fn missing_feature(&self) -> Option<String> {
        let messages = self.diagnostics.iter().map(|diagnostic| diagnostic.message.as_str());
        let errors = messages.chain(self.undefined_function()).collect::<Vec<_>>().join("\n");
        let names = |word: &str| pattern(&format!(r"\b{word}")).is_match(&errors);
        if errors.contains("sub_group") && !SUB_GROUP_EXTENSIONS.iter().any(|name| self.has(name)) {
            return Some(
                "this device has no sub-groups (cl_khr_subgroups); choose another with --device"
                    .into(),
            );
        }
        let by_word =
            EXTENSIONS_BY_WORD.iter().filter(|(word, _)| names(word)).map(|&(_, name)| name);
        let extension = pattern(r"\bcl_[a-z]+_\w+");
        let in_errors = extension.find_iter(&errors).map(|found| found.as_str());
        if let Some(lacking) = by_word.chain(in_errors).find(|name| !self.has(name)) {
            return Some(format!("this device lacks {lacking}; choose another with --device"));
        }
        let is_later =
            errors.contains("sub_group") || LATER_FUNCTIONS.iter().any(|name| names(name));
        (is_later && BuildOptions::parse(&self.suite.build_options).standard.is_none()).then(|| {
            let own = &self.device.language_version;
            format!(
                "that needs OpenCL C 2.0; try --build-options -cl-std=CL2.0. This device has {own}"
            )
        })
    }

    fn switch_for_a_name(&self, switches: &Switches) -> Option<String> {
        self.missing_names().find_map(|name| {
            let flags = switches.to_define(name);
            (!flags.is_empty()).then(|| {
                format!("the code defines {name} only under a switch; pass {}", flags.join(" or "))
            })
        })
    }

    fn missing_function(&self) -> Option<String> {
        if let Some(name) = self.undefined_function() {
            return Some(format!(
                "{name} is declared and never defined; put its file first with --prelude FILE"
            ));
        }
        let asked = pattern(r"unsupported OpenCL extension '(\w+)'");
        let is_called = |name: &&str| {
            let mut lines =
                self.diagnostics.iter().filter_map(|diagnostic| diagnostic.code.as_ref());
            !is_like_a_macro(name)
                && lines.any(|line| line.replace(' ', "").contains(&format!("{name}(")))
        };
        let name = self.missing_names().next().filter(is_called)?;
        Some(match asked.captures(self.log) {
            Some(found) => format!("{name} may be part of {}, which this device lacks", &found[1]),
            None => format!(
                "{name} is not defined; if another file has it, put that first with --prelude FILE"
            ),
        })
    }

    fn missing_macros(&self) -> Option<String> {
        let names = self.missing_names().filter(|name| is_like_a_macro(name));
        let flags: BTreeSet<_> = names.map(|name| format!("-D {name}=VALUE")).collect();
        (!flags.is_empty()).then(|| {
            format!(
                "if the host program defines macros, pass {}; if it puts other files first, use --prelude FILE",
                Vec::from_iter(flags).join(" ")
            )
        })
    }
}

fn is_like_a_macro(name: &str) -> bool {
    !name.contains(|letter: char| letter.is_ascii_lowercase())
        || name.ends_with("_t")
        || name.starts_with("real")
}
