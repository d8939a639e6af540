//! Reads the sources, and holds them to the rules of `docs/architecture.md` on what may use what.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex_lite::Regex;

const MACHINE: &str = "runtime/machine/src";
/// Matches a comment, a quotation mark as a character, a raw string or an ordinary string.
const NOT_CODE: &str = r##"(?s)//[^\n]*|'\\?"'|r#".*?"#|"(\\.|[^"\\])*""##;

/// A module's path within its crate, or any path as the source writes it, split at each `::`.
type Segments = Vec<String>;

/// One source file.
struct Module {
    is_folder: bool,
    /// The paths that it imports or names, apart from its re-exports and its tests.
    uses: Vec<Segments>,
    re_exports: Vec<Segments>,
}

struct Crate(BTreeMap<Segments, Module>);

impl Crate {
    fn read(folder: &str) -> Self {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
        let mut modules = BTreeMap::new();
        for entry in walkdir::WalkDir::new(&root) {
            let file = entry.unwrap().into_path();
            if file.extension().is_none_or(|extension| extension != "rs") {
                continue;
            }
            let relative = file.strip_prefix(&root).unwrap().with_extension("");
            let relative = relative.to_str().unwrap();
            let mut name: Segments = relative.split('/').map(Into::into).collect();
            let is_folder = name.pop_if(|last| last == "mod" || last == "lib").is_some();
            modules.insert(name, Module::parse(&std::fs::read_to_string(file).unwrap(), is_folder));
        }
        assert!(modules.len() > 1, "{folder} has moved");
        Self(modules)
    }

    /// The module that defines what `path` names in the module `user`, following re-exports. It is
    /// `None` for a path into another crate.
    fn resolve(&self, user: &[String], path: &[String]) -> Option<Segments> {
        let mut module = user.to_vec();
        for (position, segment) in path.iter().enumerate() {
            let child = [&module[..], std::slice::from_ref(segment)].concat();
            match segment.as_str() {
                "crate" => module.clear(),
                "super" => _ = module.pop(),
                "self" => {}
                _ if self.0.contains_key(&child) => module = child,
                _ if position == 0 => return None,
                _ => {
                    let re_exports = &self.0[&module].re_exports;
                    return match re_exports.iter().find(|path| path.last() == Some(segment)) {
                        Some(origin) => self.resolve(&module, origin),
                        None => Some(module),
                    };
                }
            }
        }
        Some(module)
    }

    /// For each file or folder, the files and folders beside it that anything in it uses.
    /// A folder's `mod.rs` counts as a file in that folder, named `mod`.
    fn uses_among_siblings(&self) -> BTreeMap<Segments, BTreeSet<Segments>> {
        let mut graph = BTreeMap::<_, BTreeSet<_>>::new();
        for (user, module) in &self.0 {
            for used in module.uses.iter().filter_map(|path| self.resolve(user, path)) {
                let shared = user.iter().zip(&used).take_while(|(a, b)| a == b).count();
                let sibling = |name: &Segments| match name.get(..=shared) {
                    Some(sibling) => sibling.to_vec(),
                    None => [&name[..], &["mod".into()]].concat(),
                };
                if used != *user {
                    graph.entry(sibling(user)).or_default().insert(sibling(&used));
                }
            }
        }
        graph
    }
}

impl Module {
    fn parse(source: &str, is_folder: bool) -> Self {
        let without_tests = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let code = Regex::new(NOT_CODE).unwrap().replace_all(without_tests, "");

        let mut module = Self { is_folder, uses: Vec::new(), re_exports: Vec::new() };
        let import = Regex::new(r"(pub(?:\([^)]*\))? )?\buse ([^;]+);").unwrap();
        for found in import.captures_iter(&code) {
            let is_public = found.get(1).is_some();
            let list = if is_public { &mut module.re_exports } else { &mut module.uses };
            list.extend(expand_braces(&found[2]));
        }
        let visibility = Regex::new(r"pub\(in [^)]*\)").unwrap();
        let rest = import.replace_all(&code, "");
        let rest = visibility.replace_all(&rest, "");
        for path in Regex::new(r"\w+(::\w+)+").unwrap().find_iter(&rest) {
            module.uses.push(path.as_str().split("::").map(Into::into).collect());
        }
        module
    }
}

/// Turns `a::{b, c::{d, e}}` into the paths `a::b`, `a::c::d` and `a::c::e`.
fn expand_braces(tree: &str) -> Vec<Segments> {
    let mut paths = Vec::new();
    let mut prefixes = vec![Segments::new()];
    let mut path = Segments::new();
    for token in Regex::new(r"\w+|[{},]").unwrap().find_iter(&format!("{tree},")) {
        match token.as_str() {
            "{" => prefixes.push(path.clone()),
            end @ ("," | "}") => {
                if path.len() > prefixes.last().unwrap().len() {
                    paths.push(path);
                }
                if end == "}" {
                    prefixes.pop();
                }
                path = prefixes.last().unwrap().clone();
            }
            segment => path.push(segment.into()),
        }
    }
    paths
}

/// A shortest way from `start` back to itself, if there is one.
fn circle_through(
    start: &Segments,
    graph: &BTreeMap<Segments, BTreeSet<Segments>>,
) -> Option<String> {
    let mut seen = BTreeSet::new();
    let mut queue = std::collections::VecDeque::from([(start, start.join("/"))]);
    while let Some((module, way)) = queue.pop_front() {
        for next in graph.get(module).into_iter().flatten() {
            let way = format!("{way} -> {}", next.join("/"));
            if next == start {
                return Some(way);
            }
            if seen.insert(next) {
                queue.push_back((next, way));
            }
        }
    }
    None
}

#[track_caller]
fn assert_no_circle_crosses_folders(folder: &str) {
    let source = Crate::read(folder);
    let graph = source.uses_among_siblings();
    let folders = source.0.iter().filter(|(_, module)| module.is_folder);
    let circles: Vec<_> = folders.filter_map(|(name, _)| circle_through(name, &graph)).collect();
    assert!(circles.is_empty(), "in {folder}: {circles:#?}");
}

#[test]
fn no_import_circle_crosses_the_libraries_folders() {
    assert_no_circle_crosses_folders(MACHINE);
    assert_no_circle_crosses_folders("runtime/src");
}

#[test]
fn no_import_circle_crosses_the_commands_folders() {
    assert_no_circle_crosses_folders("src");
}

/// Each back end's module, followed by the crates that bind its API.
const BACK_ENDS: [&[&str]; 2] = [&["opencl", "opencl3", "cl3", "opencl_sys"], &["cuda"]];

/// The paths that lead to one of `names`, in those modules that `is_checked` picks.
fn uses_of(names: &[&str], folder: &str, is_checked: impl Fn(&str) -> bool) -> Vec<String> {
    let mut found = Vec::new();
    for (name, module) in Crate::read(folder).0 {
        let name = name.join("/");
        for path in module.uses.iter().chain(&module.re_exports) {
            if is_checked(&name) && path.iter().any(|segment| names.contains(&&**segment)) {
                found.push(format!("{folder}/{name}: {}", path.join("::")));
            }
        }
    }
    found
}

#[test]
fn the_machine_crate_reaches_an_api_only_through_the_table_of_back_ends() {
    for names in BACK_ENDS {
        let own = format!("api/{}", names[0]);
        let is_outside = |name: &str| !name.starts_with(&own) && name != "api/backends";
        assert_eq!(uses_of(names, MACHINE, is_outside), [""; 0]);
        assert!(!uses_of(names, MACHINE, |name| name == "api/backends").is_empty());
    }
}

#[test]
fn the_runtimes_data_flow_and_schedulers_name_no_back_end() {
    let is_checked = |name: &str| name.starts_with("dataflow") || name.starts_with("scheduler");
    let names = [&BACK_ENDS.concat()[..], &["OpenCl", "Cuda"]].concat();
    assert_eq!(uses_of(&names, "runtime/src", is_checked), [""; 0]);
}

#[test]
fn comparing_and_rendering_use_nothing_of_a_back_end() {
    let is_checked = |name: &str| name.starts_with("compare") || name.starts_with("render");
    assert_eq!(uses_of(&BACK_ENDS.concat(), "src", is_checked), [""; 0]);
}

#[test]
fn nested_imports_are_read_as_whole_paths() {
    let paths = expand_braces("a::{b, c::{d, e}, f}");
    let paths: Vec<_> = paths.iter().map(|path| path.join("::")).collect();
    assert_eq!(paths, ["a::b", "a::c::d", "a::c::e", "a::f"]);
}
