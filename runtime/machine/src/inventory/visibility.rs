//! The variables with which batch systems and users show a process only some of a node's GPUs.

use crate::settings::Environment;
use crate::topology::pci::Vendor;
use crate::units::count;

/// A variable that lists the GPUs to show.
struct Variable {
    name: &'static str,
    vendor: Vendor,
    /// Whether the driver reads it, and counts among the GPUs that are left. Otherwise a
    /// container's runtime has applied it, and its numbers are the host's.
    is_read_by_driver: bool,
}

/// Each applies to the GPUs that those before it have left.
const VARIABLES: [Variable; 6] = [
    Variable { name: "NVIDIA_VISIBLE_DEVICES", vendor: Vendor::Nvidia, is_read_by_driver: false },
    Variable { name: "CUDA_VISIBLE_DEVICES", vendor: Vendor::Nvidia, is_read_by_driver: true },
    Variable { name: "ROCR_VISIBLE_DEVICES", vendor: Vendor::Amd, is_read_by_driver: true },
    Variable { name: "GPU_DEVICE_ORDINAL", vendor: Vendor::Amd, is_read_by_driver: true },
    Variable { name: "HIP_VISIBLE_DEVICES", vendor: Vendor::Amd, is_read_by_driver: true },
    Variable { name: "ZE_AFFINITY_MASK", vendor: Vendor::Intel, is_read_by_driver: true },
];

/// With these values, a container's runtime has not chosen any GPUs by the variable.
const NO_CHOICE: [&str; 3] = ["all", "void", ""];
/// The usual ways to say that there is no GPU. The last is Slurm's.
const NO_GPU: [&str; 4] = ["", "-1", "none", "NoDevFiles"];

/// The names of the variables that a driver reads, and that a view of the whole node must drop.
pub fn visibility_variables() -> impl Iterator<Item = &'static str> {
    VARIABLES.iter().filter(|variable| variable.is_read_by_driver).map(|variable| variable.name)
}

/// The variables that are set for one vendor, each with its entries.
fn lists(vendor: Vendor, environment: &Environment) -> Vec<(&'static Variable, String)> {
    let with_value = |variable: &'static Variable| {
        let value = environment.raw(variable.name)?.to_string_lossy().into_owned();
        (variable.is_read_by_driver || !NO_CHOICE.contains(&value.as_str()))
            .then_some((variable, value))
    };
    VARIABLES.iter().filter(|variable| variable.vendor == vendor).filter_map(with_value).collect()
}

/// Reads an entry that is a GPU's number. Intel's may go on with that of a tile, as in `1.0`.
fn index_in(entry: &str) -> Option<usize> {
    entry.trim().split('.').next()?.parse().ok()
}

/// The numbers that the vendor's first variable lists, if it lists nothing else.
pub(super) fn listed_indexes(vendor: Vendor, environment: &Environment) -> Option<Vec<usize>> {
    let lists = lists(vendor, environment);
    let (_, value) = lists.iter().find(|(variable, _)| variable.is_read_by_driver)?;
    value.split(',').map(index_in).collect()
}

/// What the variables make of one vendor's GPUs.
pub(super) struct Filter {
    /// `NAME=value` for each variable that is set.
    pub assignments: String,
    /// How many devices the driver should still show.
    pub shown: usize,
    /// The first entry that cannot be what its writer meant, as a clause.
    pub mistake: Option<String>,
    /// Whether a list names a GPU by its UUID, which may be that of another node's.
    pub has_names: bool,
}

impl Filter {
    /// The effect of the variables on `usable` GPUs, or `None` if none of them is set.
    pub fn of(vendor: Vendor, usable: usize, environment: &Environment) -> Option<Self> {
        let lists = lists(vendor, environment);
        let assignments =
            lists.iter().map(|(variable, value)| format!("{}={value}", variable.name));
        let assignments = assignments.collect::<Vec<_>>().join(", ");
        let mut filter = Self { assignments, shown: usable, mistake: None, has_names: false };
        for (variable, value) in &lists {
            filter.apply(variable, value);
        }
        (!lists.is_empty()).then_some(filter)
    }

    /// A driver stops at the first entry that names no GPU.
    fn apply(&mut self, variable: &Variable, value: &str) {
        let mut listed = Vec::new();
        for entry in value.split(',').map(str::trim) {
            self.has_names |= entry.starts_with("GPU-") || entry.starts_with("MIG-");
            let name = variable.name;
            let key = match index_in(entry) {
                Some(index) if variable.is_read_by_driver && index >= self.shown => {
                    let left = count(self.shown, "GPU");
                    self.mistake.get_or_insert(format!(
                        "{name} has a number beyond the {left} that it counts among"
                    ));
                    break;
                }
                Some(index) => index.to_string(),
                None if entry.starts_with("GPU-") => entry.into(),
                // A process gets only one of the partitions that it names.
                None if entry.starts_with("MIG-") => "MIG".into(),
                None if NO_GPU.contains(&entry) => break,
                None => {
                    self.mistake.get_or_insert(format!("{entry:?} is neither a number nor a UUID"));
                    break;
                }
            };
            if !listed.contains(&key) {
                listed.push(key);
            } else if name == "CUDA_VISIBLE_DEVICES" && key != "MIG" {
                // NVIDIA's driver refuses the whole list then.
                self.mistake.get_or_insert(format!("it names {entry} twice"));
                listed.clear();
                break;
            }
        }
        self.shown = self.shown.min(listed.len());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_counts_up_to_its_first_bad_entry() {
        for (value, shown, has_mistake) in [
            ("2,0", 2, false),
            ("", 0, false),
            ("NoDevFiles", 0, false),
            ("1,-1,2", 1, false),
            ("0;1", 0, true),
            ("1,1", 0, true),
            ("0,7,1", 1, true),
            ("GPU-8f,GPU-a1", 2, false),
            ("MIG-8f,MIG-a1", 1, false),
        ] {
            let environment = Environment::from_iter([("CUDA_VISIBLE_DEVICES", value)]);
            let filter = Filter::of(Vendor::Nvidia, 4, &environment).unwrap();
            assert_eq!((filter.shown, filter.mistake.is_some()), (shown, has_mistake), "{value}");
            assert!(Filter::of(Vendor::Amd, 4, &environment).is_none());
        }
    }
}
