//! The config file, whose keys are the variables' names in lower case and without `STARPU_`.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use toml::{Spanned, Value};

use super::environment::Environment;
use super::error::{ConfigError, SettingError};
use super::variables::{Name, PREFIX, Settings};
use crate::files;

/// Returns the defaults, changed by the config file and then by the variables. `named` is the
/// file that `--config` gave.
pub fn load(named: Option<&Path>) -> Result<Settings, SettingError> {
    let environment = Environment::of_process();
    let mut settings = Settings::default();
    if let Some(ConfigFile { path, text }) = ConfigFile::find(named, &environment)? {
        apply_config(&mut settings, &path, &text)?;
        settings.config_file = Some(path);
    }
    settings.with_environment(environment)
}

/// Changes the settings as the text of a config file says. `path` is only for the errors.
pub fn apply_config(settings: &mut Settings, path: &Path, text: &str) -> Result<(), SettingError> {
    let error_at = |line, problem| SettingError::BadConfig { path: path.into(), line, problem };
    let table: BTreeMap<Spanned<String>, Value> = toml::from_str(text).map_err(|error| {
        let files::TomlProblem { line, message } = files::explain_toml_error(text, &error);
        error_at(line, ConfigError::Syntax { message })
    })?;
    for (key, value) in &table {
        apply_key(settings, key.get_ref(), value)
            .map_err(|problem| error_at(files::line_at(text, key.span().start), problem))?;
    }
    Ok(())
}

fn apply_key(settings: &mut Settings, key: &str, value: &Value) -> Result<(), ConfigError> {
    let upper_case = key.to_uppercase().replace('-', "_");
    let name = format!("{PREFIX}{}", upper_case.trim_start_matches(PREFIX));
    let holds_paths = name.ends_with("_ICD") || name.ends_with("_PATH");
    let separator = if holds_paths { ":" } else { " " };
    match settings.set(&name, as_variable(value, separator).as_ref()) {
        Ok(Name::Known) => Ok(()),
        Ok(Name::Unknown) => Err(ConfigError::UnknownKey { key: key.into() }),
        Err(problem) => Err(ConfigError::BadValue { key: key.into(), problem }),
    }
}

/// Spells a TOML value as a variable would hold it, with `separator` between an array's items.
fn as_variable(value: &Value, separator: &str) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Boolean(is_on) => u8::from(*is_on).to_string(),
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(|item| as_variable(item, separator)).collect();
            items.join(separator)
        }
        other => other.to_string(),
    }
}

struct ConfigFile {
    path: PathBuf,
    text: String,
}

impl ConfigFile {
    /// Reads the file that the user named, which must exist, or else the default one if it does.
    fn find(named: Option<&Path>, environment: &Environment) -> Result<Option<Self>, SettingError> {
        if let Some(path) = named.or(environment.get("STARPU_CONFIG").map(Path::new)) {
            let text = files::read_text(path).map_err(|cause| unreadable(path, cause))?;
            return Ok(Some(Self { path: path.into(), text }));
        }
        let Some(path) = default_path(environment) else { return Ok(None) };
        match files::read_found_text(&path) {
            Ok(text) => Ok(Some(Self { path, text })),
            Err(cause) if is_absent(&path, &cause) => Ok(None),
            Err(cause) => Err(unreadable(&path, cause)),
        }
    }
}

fn default_path(environment: &Environment) -> Option<PathBuf> {
    let config_home = match environment.get("XDG_CONFIG_HOME") {
        Some(folder) => PathBuf::from(folder),
        None => Path::new(environment.get("HOME")?).join(".config"),
    };
    Some(config_home.join("starpu/config.toml"))
}

/// Tells whether a failure to read `path` only means that this user has no such file.
fn is_absent(path: &Path, cause: &io::Error) -> bool {
    match cause.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => true,
        // `sudo -u` may leave HOME at another user's folder, which we cannot look into.
        ErrorKind::PermissionDenied => !path.exists(),
        _ => false,
    }
}

fn unreadable(path: &Path, cause: io::Error) -> SettingError {
    SettingError::UnreadableConfig { path: path.into(), cause: cause.into() }
}
