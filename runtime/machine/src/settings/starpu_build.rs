//! What matters about a build of the StarPU library, and the list that describes one.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use super::error::ValueError;
use crate::api_name::Api;

/// The version of StarPU to write files for. It matters only with several NUMA nodes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub enum StarpuVersion {
    /// It counts one NUMA node, unless it runs with `STARPU_USE_NUMA=1`.
    #[serde(rename = "1.3")]
    V1_3,
    /// It counts every NUMA node, and so do later versions.
    #[serde(rename = "1.4")]
    V1_4,
}

/// The choices that were made when a StarPU was built. What is `None` is not known.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Build {
    /// Its back ends, each with the most devices that it counts.
    pub devices: BTreeMap<Api, usize>,
    pub max_numa_nodes: Option<usize>,
    pub max_memory_nodes: Option<usize>,
    pub version: Option<StarpuVersion>,
}

impl Build {
    /// Adds a back end with the limit that StarPU has by default.
    pub fn add_backend(&mut self, api: Api) {
        self.devices.entry(api).or_insert(match api {
            Api::Cuda => 4,
            Api::OpenCl => 8,
        });
    }

    pub fn has(&self, api: Api) -> bool {
        self.devices.contains_key(&api)
    }

    /// The most devices of this API that it counts, which is 0 if it lacks the back end.
    pub fn max_devices(&self, api: Api) -> usize {
        self.devices.get(&api).copied().unwrap_or(0)
    }

    /// Reads a list such as `cuda,opencl,max-cuda=4,max-numa=2`.
    pub fn parse(list: &str) -> Result<Self, ValueError> {
        let mut build = Self::default();
        let list = list.to_lowercase();
        let mut words: Vec<_> = list.split([',', ' ']).filter(|word| !word.is_empty()).collect();
        // A limit applies to a back end wherever in the list that is named.
        words.sort_by_key(|word| word.contains('='));
        for word in words {
            build.apply(word).ok_or_else(|| ValueError::NotABuild(word.into()))?;
        }
        Ok(build)
    }

    fn apply(&mut self, word: &str) -> Option<()> {
        let Some((name, value)) = word.split_once('=') else {
            // StarPU 1.4 counts no HIP device, so such a build loads the files of one without.
            if !matches!(word, "cpu" | "hip") {
                self.add_backend(Api::named(word)?);
            }
            return Some(());
        };
        let limit = || value.parse().ok().filter(|&limit| limit > 0);
        match (name, value) {
            ("version", "1.3") => self.version = Some(StarpuVersion::V1_3),
            ("version", "1.4" | "master") => self.version = Some(StarpuVersion::V1_4),
            ("max-numa", _) => self.max_numa_nodes = Some(limit()?),
            ("max-nodes", _) => self.max_memory_nodes = Some(limit()?),
            _ => {
                let (api, limit) = (Api::named(name.strip_prefix("max-")?)?, limit()?);
                self.devices.entry(api).and_modify(|most| *most = limit);
            }
        }
        Some(())
    }
}

/// The list that [`Build::parse`] reads.
impl fmt::Display for Build {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = |api: &Api| api.name().to_lowercase();
        let mut words: Vec<_> = self.devices.keys().map(word).collect();
        if words.is_empty() {
            words.push("cpu".into());
        }
        words.extend(self.devices.iter().map(|(api, most)| format!("max-{}={most}", word(api))));
        words.extend(self.max_numa_nodes.map(|most| format!("max-numa={most}")));
        words.extend(self.max_memory_nodes.map(|most| format!("max-nodes={most}")));
        words.extend(self.version.map(|version| match version {
            StarpuVersion::V1_3 => "version=1.3".into(),
            StarpuVersion::V1_4 => "version=1.4".into(),
        }));
        formatter.write_str(&words.join(","))
    }
}

/// The value of `--starpu-build`.
#[derive(Clone, Debug)]
pub enum BuildChoice {
    Described(Build),
    InstalledAt(PathBuf),
}

impl BuildChoice {
    /// A folder that happens to be called `cuda` must be written `./cuda`.
    pub(super) fn parse(value: &OsStr) -> Result<Self, ValueError> {
        let text = value.to_string_lossy();
        match Build::parse(text.trim()) {
            Ok(build) => Ok(Self::Described(build)),
            Err(_) if text.contains('/') || Path::new(value).exists() => {
                Ok(Self::InstalledAt(value.into()))
            }
            Err(error) => Err(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_read_in_any_order_and_written_so_that_it_reads_back() {
        for (list, written) in [
            ("cpu", "cpu"),
            ("max-cuda=8, CUDA", "cuda,max-cuda=8"),
            ("opencl,max-cuda=2,max-numa=2", "opencl,max-opencl=8,max-numa=2"),
            ("opencl,cuda,version=1.3", "cuda,opencl,max-cuda=4,max-opencl=8,version=1.3"),
        ] {
            let build = Build::parse(list).unwrap();
            assert_eq!(build.to_string(), written);
            assert_eq!(Build::parse(written), Ok(build));
        }
        for word in ["cude", "max-numa=0", "max-cuda=many", "max-gpus=2", "version=2"] {
            assert_eq!(Build::parse(word), Err(ValueError::NotABuild(word.into())));
        }
    }
}
