//! Every setting in one value, whether a flag, a variable or the config file gave it.
//!
//! `variables` defines [`Settings`] and maps each `STARPU_*` name to its field, with `value`,
//! `index_list` and `starpu_build` to read the values. `config` gives the same settings from a TOML
//! file. `environment` is a snapshot of all the process's variables, and `error` says what was
//! wrong.

mod config;
mod environment;
mod error;
mod index_list;
mod starpu_build;
mod value;
mod variables;

pub use config::{apply_config, load};
pub use environment::Environment;
pub use error::{ConfigError, SettingError, ValueError};
pub use index_list::IndexList;
pub use starpu_build::{Build, BuildChoice, StarpuVersion};
pub use variables::Settings;
