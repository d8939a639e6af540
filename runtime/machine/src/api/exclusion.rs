//! Why a device gets no worker, and how to change that.

use crate::api_name::Api;

/// The reason that a view of a card has no worker. It is displayed as `cause; fix`.
#[derive(Clone, Debug, PartialEq)]
pub enum Exclusion {
    CpuIsOptIn,
    NotACpu,
    /// An earlier driver of the same API already lists this hardware, under these names.
    SecondDriver {
        device: String,
        platform: String,
    },
    Unavailable,
    NotProgrammable,
    /// The variable that limits the number of devices leaves no room for this one.
    OverCount {
        variable: &'static str,
        allowed: usize,
    },
    /// The variable that lists the devices to use leaves this one out.
    NotListed {
        variable: &'static str,
    },
    /// The `--device` flag leaves this one out.
    NotSelected,
    /// StarPU leaves it out for this device of another API, which has the same number.
    NumberTaken(Api, usize),
    /// The StarPU in question was built without this API.
    NotInBuild(Api),
    /// That StarPU was built for no more than this many devices of the API.
    OverBuildLimit(Api, usize),
}

impl Exclusion {
    /// Whether only the StarPU library leaves the device out. Kernels, tasks and checks still use
    /// it.
    pub fn binds_only_starpu(&self) -> bool {
        matches!(self, Self::NumberTaken(..) | Self::NotInBuild(_) | Self::OverBuildLimit(..))
    }

    /// Why the device is unused, as a clause.
    pub fn cause(&self) -> String {
        match self {
            Self::CpuIsOptIn => "CPU devices are opt-in".into(),
            Self::NotACpu => "only CPU devices were asked for".into(),
            Self::SecondDriver { device, platform } => format!(
                "it is the same hardware as {device} of {platform}, through a second driver"
            ),
            Self::Unavailable => "its driver marks it unavailable".into(),
            Self::NotProgrammable => {
                "it cannot run OpenCL C kernels of its own, and no switch changes that".into()
            }
            Self::OverCount { variable, allowed } => format!("{variable} allows {allowed}"),
            Self::NotListed { variable } => format!("{variable} does not list it"),
            Self::NotSelected => "--device does not match it".into(),
            Self::NumberTaken(api, ordinal) => {
                format!("StarPU takes it for {api} {ordinal}, which has a worker")
            }
            Self::NotInBuild(api) => format!("this StarPU is built without {api}"),
            Self::OverBuildLimit(api, most) => {
                format!("this StarPU is built for at most {most} {api} devices")
            }
        }
    }

    /// What the user can do about it, as a clause, if anything.
    pub fn fix(&self) -> Option<&'static str> {
        Some(match self {
            Self::CpuIsOptIn => "use --opencl-on-cpus or STARPU_OPENCL_ON_CPUS=1",
            Self::NotACpu => "drop --opencl-only-on-cpus or STARPU_OPENCL_ONLY_ON_CPUS",
            Self::SecondDriver { .. } => "to use this one, unregister the other",
            Self::Unavailable => "another process may hold it exclusively",
            Self::NotProgrammable => return None,
            Self::OverCount { .. } => "raise or unset it",
            Self::NotListed { .. } => "add its index or unset the variable",
            Self::NotSelected => "add its index or drop the flag",
            Self::NumberTaken(..) => "STARPU_NCUDA or STARPU_WORKERS_CUDAID can leave that out",
            Self::NotInBuild(_) | Self::OverBuildLimit(..) => "--starpu-build names another",
        })
    }
}

impl std::fmt::Display for Exclusion {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.fix() {
            Some(fix) => write!(formatter, "{}; {fix}", self.cause()),
            None => formatter.write_str(&self.cause()),
        }
    }
}
