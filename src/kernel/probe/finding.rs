//! A bug that a probe came upon, and the command that shows it again.

use crate::kernel::check::{Command, Suspected, judge_launch_fault, kind_of_fault};
use crate::kernel::checkers::Kind;
use crate::kernel::execute::LaunchFault;
use crate::kernel::plan::Plan;
use crate::kernel::probe::review::Suspicion;
use crate::kernel::source::Line;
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
        let kind = kind_of_fault(&fault)?;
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
        let header = line.as_ref().and_then(|line| line.header.as_ref());
        Suspected {
            kind: self.kind,
            file: header.unwrap_or(&suite.code.path).display().to_string(),
            line: line.map(|line| line.number),
            message: format!("{}{place}: {}", self.kind, self.message),
            command: Command::new(suite, &self.plan)
                .with_flags(["--strict"].into_iter().chain(device_flag)),
        }
    }
}
