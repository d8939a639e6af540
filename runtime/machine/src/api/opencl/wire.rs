//! How public types travel to a helper, kept apart so that serde is no part of their interface.

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(remote = "super::WorkSize")]
pub struct WorkSize {
    global: Vec<usize>,
    local: Option<Vec<usize>>,
    offset: Option<Vec<usize>>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "super::ImageFormat")]
pub struct ImageFormat {
    order: u32,
    data_type: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "super::Sampler")]
pub struct Sampler {
    normalized: bool,
    #[serde(with = "Addressing")]
    addressing: super::Addressing,
    #[serde(with = "Filter")]
    filter: super::Filter,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "super::Addressing")]
enum Addressing {
    None,
    ClampToEdge,
    Clamp,
    Repeat,
    MirroredRepeat,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "super::Filter")]
enum Filter {
    Nearest,
    Linear,
}
