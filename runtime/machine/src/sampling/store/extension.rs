//! The extensions of a host's files, which are all named `HOST.EXTENSION`.

pub const RECORD: &str = "toml";
pub const LOCK: &str = "lock";

pub const AFFINITY: &str = "affinity";
pub const LATENCY: &str = "latency";
pub const BANDWIDTH: &str = "bandwidth";
pub const PLATFORM_V3: &str = "platform.xml";
pub const PLATFORM_V4: &str = "platform.v4.xml";
pub const CONFIG: &str = "config";

/// StarPU's six files.
pub const STARPU_SET: [&str; 6] = [AFFINITY, LATENCY, BANDWIDTH, PLATFORM_V3, PLATFORM_V4, CONFIG];
