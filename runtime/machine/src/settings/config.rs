//! The config file, whose keys are the variables' names in lower case and without `STARPU_`.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use toml::{Spanned, Value};

use super::{Environment, SettingError, Settings};
use crate::files;

/// Where the config file is when none is named.
fn config_path(environment: &Environment) -> Option<PathBuf> {
    let base = environment.get("XDG_CONFIG_HOME").map(PathBuf::from);
    let base = base.or_else(|| Some(Path::new(environment.get("HOME")?).join(".config")))?;
    Some(base.join("starpu/config.toml"))
}

/// The defaults, changed by the config file and then by the variables.
pub fn load(named: Option<&Path>) -> Result<Settings, SettingError> {
    let environment = Environment::of_process();
    let named = named.or(environment.get("STARPU_CONFIG").map(Path::new)).map(PathBuf::from);
    let mut settings = Settings::default();
    if let Some(path) = named.clone().or_else(|| config_path(&environment)) {
        let out_of_reach = |kind| match kind {
            ErrorKind::NotFound | ErrorKind::NotADirectory => true,
            // As under `sudo -u`, which may leave HOME at another user's.
            ErrorKind::PermissionDenied => !path.exists(),
            _ => false,
        };
        let read = if named.is_some() { files::read_text } else { files::read_found_text };
        match read(&path) {
            Ok(text) => {
                apply(&mut settings, &path, &text)?;
                settings.config_file = Some(path);
            }
            Err(error) if named.is_none() && out_of_reach(error.kind()) => {}
            Err(error) => {
                let problem = format!("cannot read this config file: {error}");
                return Err(SettingError::new(path.display().to_string(), problem));
            }
        }
    }
    settings.with_environment(environment)
}

pub fn apply(settings: &mut Settings, path: &Path, text: &str) -> Result<(), SettingError> {
    let at =
        |line, problem: String| SettingError::new(format!("{}:{line}", path.display()), problem);
    let table: BTreeMap<Spanned<String>, Value> = toml::from_str(text).map_err(|error| {
        let (line, problem) = files::explain_toml_error(text, &error);
        at(line, problem)
    })?;
    for (key, value) in &table {
        let name = key.get_ref().to_uppercase().replace('-', "_");
        let name = format!("STARPU_{}", name.trim_start_matches("STARPU_"));
        let separator = if name.ends_with("_ICD") || name.ends_with("_PATH") { ":" } else { " " };
        let problem = match settings.set(&name, as_variable(value, separator).as_ref()) {
            Ok(true) => continue,
            Ok(false) => "there is no such setting; keys are STARPU_* names in lower case, such as opencl_on_cpus".into(),
            Err(problem) => problem,
        };
        return Err(at(files::line_at(text, key.span().start), format!("{key}: {problem}")));
    }
    Ok(())
}

fn as_variable(value: &Value, separator: &str) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Boolean(on) => u8::from(*on).to_string(),
        Value::Array(items) => items
            .iter()
            .map(|item| as_variable(item, separator))
            .collect::<Vec<_>>()
            .join(separator),
        other => other.to_string(),
    }
}
