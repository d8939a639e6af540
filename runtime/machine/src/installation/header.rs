//! Reads `starpu_config.h`, or the list of its macros that StarPU installs for `starpu_config`.

use std::collections::BTreeMap;
use std::path::Path;

use crate::api_name::Api;
use crate::files;
use crate::settings::{Build, StarpuVersion};

/// The build that the file describes, if it is such a file.
pub(super) fn read(path: &Path) -> Option<Build> {
    let text = files::read_found_text(path).ok()?;
    let macros: BTreeMap<_, _> = text.lines().filter_map(definition).collect();
    if macros.is_empty() {
        return None;
    }
    let number = |name: &str| macros.get(name).copied().filter(|&value| value > 0);
    let mut build = Build {
        max_numa_nodes: number("MAXNUMANODES"),
        max_memory_nodes: number("MAXNODES"),
        version: number("MAJOR_VERSION").zip(number("MINOR_VERSION")).map(version),
        ..Build::default()
    };
    for api in Api::ALL {
        let name = api.name().to_uppercase();
        if number(&format!("USE_{name}")).is_some() {
            build.add_backend(api);
            build.devices.extend(number(&format!("MAX{name}DEVS")).map(|most| (api, most)));
        }
    }
    Some(build)
}

pub(super) fn version(major_and_minor: (usize, usize)) -> StarpuVersion {
    if major_and_minor < (1, 4) { StarpuVersion::V1_3 } else { StarpuVersion::V1_4 }
}

/// The name, less its prefix, and the value of a macro that a line defines. One with no value is 1.
fn definition(line: &str) -> Option<(&str, usize)> {
    let mut words = line.split([' ', '\t', '=', '(', ')']).filter(|word| !word.is_empty());
    let name = words.find(|word| !matches!(*word, "#define" | "#" | "define"))?;
    Some((name.strip_prefix("STARPU_")?, words.next().map_or(Some(1), |value| value.parse().ok())?))
}
