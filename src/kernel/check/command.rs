//! The shell command that launches a plan again.

use std::path::Path;

use starpu_machine::shell::quote;
use starpu_machine::units::sizes;

use crate::kernel::data::Fill;
use crate::kernel::plan::{Argument, Plan, Role};
use crate::kernel::spec::{Against, Suite, Tolerance};

pub struct Command(Vec<String>);

impl Command {
    pub fn new(suite: &Suite, plan: &Plan) -> Self {
        let mut words = vec![
            "starpu run-kernel".into(),
            file_word(&suite.code.path),
            format!("-k {}", quote(&plan.kernel)),
        ];
        words.push(format!("--global {}", sizes(&plan.size.global)));
        words.extend(plan.size.local.iter().map(|local| format!("--local {}", sizes(local))));
        words.extend(plan.arguments.iter().flat_map(flags_of));
        words.extend(
            suite.preludes.iter().map(|file| format!("--prelude {}", file_word(&file.path))),
        );
        if plan.seed != 0 {
            words.push(format!("--seed {}", plan.seed));
        }
        words.extend(suite.includes.iter().map(|folder| format!("-I {}", file_word(folder))));
        if !suite.build_options.trim().is_empty() {
            words.push(format!("--build-options {}", quote(suite.build_options.trim())));
        }
        words.extend(plan.allow.iter().map(|kind| format!("--allow {}", kind.word)));
        Self(words)
    }

    /// `reference` is the reference's plan for the same inputs as `checked`.
    pub fn against(mut self, against: &Against, reference: &Plan, checked: &Plan) -> Self {
        let file = against.code.iter().map(|code| format!("{}:", code.path.display()));
        self.0.push(format!("--against={}", quote(file.collect::<String>() + &against.kernel)));
        self.0.push(format!("--against-global {}", sizes(&reference.size.global)));
        self.0.extend(
            reference.size.local.iter().map(|local| format!("--against-local {}", sizes(local))),
        );
        let is_own = |own: &&Argument| checked.arguments.iter().all(|other| other.name != own.name);
        self.0.extend(reference.arguments.iter().filter(is_own).flat_map(flags_of));
        if let Some(Tolerance { absolute, relative, ulps, .. }) = against.tolerance {
            self.0.push(format!("--abs-tol {absolute} --rel-tol {relative} --ulp {ulps}"));
        }
        self
    }

    pub fn with_flags<'a>(mut self, flags: impl IntoIterator<Item = &'a str>) -> String {
        self.0.extend(flags.into_iter().map(String::from));
        self.0.join(" ")
    }
}

fn flags_of(argument: &Argument) -> Vec<String> {
    let fields = argument
        .fields
        .iter()
        .map(|field| format!("{}.{}={}", argument.name, field.path, field.fill));
    let assignments = assignment(argument).into_iter().chain(fields);
    let scratch = argument.is_scratch.then(|| format!("--scratch {}", quote(&argument.name)));
    assignments.map(|text| format!("-a {}", quote(text))).chain(scratch).collect()
}

/// A path that begins with a dash would be taken for a flag.
fn file_word(path: &Path) -> String {
    match path.as_os_str().as_encoded_bytes() {
        b"<stdin>" => "-".into(),
        [b'-', ..] => quote(Path::new(".").join(path)),
        _ => quote(path),
    }
}

/// The value of `--arg` that gives an argument again. `None` if the same guesses give it anyway.
fn assignment(argument: &Argument) -> Option<String> {
    let Argument { name, fill, count, element, .. } = argument;
    let name = if argument.is_retyped { &format!("{name}:{element}") } else { name };
    // What another launch made cannot be written in a command.
    let is_left_out = argument.guessed_values || matches!(fill, Fill::Given(_));
    let values = if is_left_out { String::new() } else { format!("={fill}") };
    match argument.role {
        Role::Value | Role::NullBuffer => Some(format!("{name}={fill}")),
        Role::Sampler(_) => None,
        _ if argument.guessed_count => {
            (!values.is_empty() || argument.is_retyped).then(|| format!("{name}{values}"))
        }
        Role::Buffer { .. } | Role::Local => Some(format!("{name}[{count}]{values}")),
        Role::Image { shape, .. } => Some(format!("{name}[{}]{values}", sizes(&shape.sizes()))),
    }
}
