//! Every setting in one value, whether a flag, a variable or the config file gave it.
//!
//! `variables` defines [`Settings`] and maps each `STARPU_*` name to its field, with `value` and
//! `index_list` to read the values. `config` gives the same settings from a TOML file.
//! `environment` is a snapshot of all the process's variables, and `error` says what was wrong.

mod config;
mod environment;
mod error;
mod index_list;
mod value;
mod variables;

pub use config::{apply_config, load};
pub use environment::Environment;
pub use error::{ConfigError, SettingError, ValueError};
pub use index_list::IndexList;
pub use variables::Settings;
