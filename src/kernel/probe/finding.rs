//! A bug that a probe came upon, and the command that shows it again.

use std::path::Path;

use starpu_machine::shell::quote;
use starpu_machine::units::sizes;

use crate::kernel::check::{Suspected, judge_launch_fault};
use crate::kernel::data::Fill;
use crate::kernel::execute::oclgrind::Problem;
use crate::kernel::execute::{LaunchFault, ProcessFault};
use crate::kernel::infer::{Argument, Plan, Role};
use crate::kernel::model::{Kind, Line, Suspicion};
use crate::kernel::spec::Suite;

pub struct Finding {
    pub kind: Kind,
    pub line: Option<Line>,
    pub message: String,
    /// The launch in which it shows.
    pub plan: Plan,
}

impl Finding {
    pub fn of_suspicion(suspicion: &Suspicion, plan: Plan) -> Self {
        Self {
            kind: suspicion.kind,
            line: Some(suspicion.line.clone()),
            message: suspicion.message.clone(),
            plan,
        }
    }

    /// `None` if the launch failed for a reason that is not the kernel's.
    pub fn of_fault(fault: LaunchFault, plan: Plan, device: &str) -> Option<Self> {
        let kind = match &fault {
            LaunchFault::StrayWrites(_) => Kind::OutOfBounds,
            LaunchFault::Oclgrind(report) => match report.problem {
                Problem::Race => Kind::Race,
                Problem::Divergence => Kind::DivergentBarrier,
                Problem::InvalidAccess => Kind::OutOfBounds,
                Problem::Misaligned => Kind::Misaligned,
                Problem::Uninitialised => Kind::Uninitialised,
                Problem::Fatal => return None,
            },
            LaunchFault::Process(ProcessFault::Crash(_)) => Kind::Crash,
            LaunchFault::Process(ProcessFault::Timeout { .. } | ProcessFault::Error(_)) => {
                return None;
            }
        };
        let judgement = judge_launch_fault(fault, &plan);
        let first = judgement.diagnostics.first();
        let line =
            first.map(|first| Line { header: Some(first.file.clone().into()), number: first.line });
        let message =
            format!("on {device}: {}", first.map_or(&judgement.message, |first| &first.message));
        Some(Self { kind, line, message, plan })
    }

    /// `device_flag` picks the device that the command is to run on.
    pub fn suspected(&self, suite: &Suite, device_flag: Option<&str>) -> Suspected {
        let mut line = self.line.clone();
        if let Some(line) = &mut line {
            line.header.take_if(|file| *file == suite.code.path);
        }
        let place = line.as_ref().map_or(String::new(), |line| format!(" at {line}"));
        Suspected {
            kind: self.kind,
            file: line
                .as_ref()
                .and_then(|line| line.header.as_ref())
                .unwrap_or(&suite.code.path)
                .display()
                .to_string(),
            line: line.map(|line| line.number),
            message: format!("{}{place}: {}", self.kind, self.message),
            command: command(suite, &self.plan, device_flag),
        }
    }
}

fn command(suite: &Suite, plan: &Plan, device_flag: Option<&str>) -> String {
    let mut words = vec![
        "starpu run-kernel".into(),
        file_word(&suite.code.path),
        format!("-k {}", quote(&plan.kernel)),
    ];
    words.push(format!("--global {}", sizes(&plan.size.global)));
    words.extend(plan.size.local.iter().map(|local| format!("--local {}", sizes(local))));
    for argument in &plan.arguments {
        let fields = argument
            .fields
            .iter()
            .map(|field| format!("{}.{}={}", argument.name, field.path, field.fill));
        words.extend(
            assignment(argument)
                .into_iter()
                .chain(fields)
                .map(|text| format!("-a {}", quote(text))),
        );
    }
    words.extend(suite.preludes.iter().map(|file| format!("--prelude {}", file_word(&file.path))));
    if plan.seed != 0 {
        words.push(format!("--seed {}", plan.seed));
    }
    words.extend(suite.includes.iter().map(|folder| format!("-I {}", file_word(folder))));
    if !suite.build_options.trim().is_empty() {
        words.push(format!("--build-options {}", quote(suite.build_options.trim())));
    }
    words.push("--strict".into());
    words.extend(device_flag.map(String::from));
    words.join(" ")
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
