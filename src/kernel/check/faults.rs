//! Turns what went wrong in a build or a launch into a verdict.

use humantime::format_duration;
use starpu_machine::api::{Driver, known_message};
use starpu_machine::inventory::View;

use super::build_causes::FailedBuild;
use super::verdict::{Judgement, Verdict};
use crate::kernel::checkers::Kind;
use crate::kernel::execute::oclgrind;
use crate::kernel::execute::{
    Activity, BuildFault, Executor, KernelInfo, LaunchFault, ProcessFault, StrayWrite, diagnostics,
};
use crate::kernel::plan::Plan;
use crate::kernel::spec::Suite;

pub struct JudgedBuild {
    pub build_us: f64,
    /// Whether it failed for something that other devices have, such as `half`.
    pub lacks_feature: bool,
    /// The kernels to run, or the verdict of the whole file.
    pub kernels: Result<Vec<KernelInfo>, Judgement>,
}

/// Builds the executor's suite, unless the device lacks something that the suite requires.
pub fn build(executor: &mut Executor, device: &View, driver: &Driver) -> JudgedBuild {
    let suite = executor.suite;
    if let Some(unmet) = suite.requirements.iter().find(|need| !need.is_met_by(device)) {
        let skipped = Judgement::new(Verdict::Skipped, format!("it needs {unmet}"));
        return JudgedBuild { build_us: 0.0, lacks_feature: false, kernels: Err(skipped) };
    }
    let built = executor.build();
    let mut lacks_feature = false;
    let kernels = match built.kernels {
        Ok(_) if suite.must_not_build => {
            Err(Judgement::new(Verdict::Mismatch, "it built, and was expected not to"))
        }
        Ok(kernels) => Ok(kernels),
        // A driver that lists devices and has a problem is one that can build nothing.
        Err(_) if let (Some(complaint), Some(fix)) = (driver.complaint(), &driver.fix) => {
            let message = format!("the file is not at fault. {complaint}");
            let judgement = Judgement::new(Verdict::BuildError, message);
            Err(Judgement { hint: Some(fix.to_string().replace('\n', " ")), ..judgement })
        }
        Err(BuildFault::Rejected { .. }) if suite.must_not_build => {
            Err(Judgement::new(Verdict::Pass, "it did not build, as expected"))
        }
        Err(BuildFault::Rejected { log }) => {
            Err(judge_build_log(suite, device, log, &mut lacks_feature))
        }
        Err(BuildFault::Process(fault)) => Err(judge_process_fault(fault, "the compiler")),
    };
    JudgedBuild { build_us: built.took.as_secs_f64() * 1e6, lacks_feature, kernels }
}

fn judge_build_log(
    suite: &Suite,
    device: &View,
    log: String,
    lacks_feature: &mut bool,
) -> Judgement {
    let diagnostics = diagnostics::build_errors(suite, &log);
    let failed = FailedBuild { suite, device: &device.info, log: &log, diagnostics: &diagnostics };
    let message = match (diagnostics.first(), failed.undefined_function()) {
        (Some(first), _) => first.message.clone(),
        (None, Some(name)) => format!("the function {name} has no definition"),
        (None, None) => log.lines().next().unwrap_or_default().into(),
    };
    // A fault of the installation comes first, since its messages can look like the file's.
    let installation = known_message(&log).map(|known| format!("{}. {}", known.meaning, known.fix));
    *lacks_feature = installation.is_none() && failed.missing_feature().is_some();
    let hint = installation.or_else(|| failed.cause());
    Judgement { verdict: Verdict::BuildError, message, hint, diagnostics, log: Some(log) }
}

/// `plan` is the one that was launched. Its contents may have been released.
pub fn judge_launch_fault(fault: LaunchFault, plan: &Plan) -> Judgement {
    match fault {
        LaunchFault::StrayWrites(strays) => {
            let places: Vec<_> =
                strays.iter().map(|stray| describe_stray_write(stray, plan)).collect();
            Judgement::new(Verdict::OutOfBounds, format!("it wrote {}", places.join(", and ")))
        }
        LaunchFault::Oclgrind(report) => judge_oclgrind_report(report),
        LaunchFault::Process(fault) => judge_process_fault(fault, "it"),
    }
}

/// `None` if the launch failed for a reason that is not the kernel's.
pub fn kind_of_fault(fault: &LaunchFault) -> Option<Kind> {
    match fault {
        LaunchFault::StrayWrites(_) => Some(Kind::OUT_OF_BOUNDS),
        LaunchFault::Oclgrind(report) => Some(report.kind).filter(|&kind| kind != Kind::CRASH),
        LaunchFault::Process(ProcessFault::Crash(_)) => Some(Kind::CRASH),
        LaunchFault::Process(ProcessFault::Timeout { .. } | ProcessFault::Error(_)) => None,
    }
}

fn describe_stray_write(stray: &StrayWrite, plan: &Plan) -> String {
    let buffer = &plan.arguments[stray.argument];
    let index = stray.offset.div_euclid(buffer.element.bytes() as i64);
    if index < 0 {
        format!("{}[{index}], before the start", buffer.name)
    } else {
        format!("{}[{index}], past the end of its {} elements", buffer.name, buffer.count)
    }
}

fn judge_oclgrind_report(report: oclgrind::Report) -> Judgement {
    let verdict = match report.kind {
        Kind::CRASH => Verdict::LaunchError,
        kind => Verdict::of_kind(kind),
    };
    let message = match report.diagnostics.first() {
        Some(first) => format!("{}, at line {}", first.message, first.line),
        None => "Oclgrind reported a fault; --verbose shows its log".into(),
    };
    Judgement {
        verdict,
        message,
        hint: None,
        diagnostics: report.diagnostics,
        log: Some(report.log),
    }
}

/// `culprit` is the subject of "... crashed".
fn judge_process_fault(fault: ProcessFault, culprit: &str) -> Judgement {
    match fault {
        ProcessFault::Crash(how) => {
            Judgement::new(Verdict::Crash, format!("{culprit} crashed ({how})"))
        }
        ProcessFault::Error(why) => Judgement::new(Verdict::LaunchError, why),
        ProcessFault::Timeout { activity, after } => {
            let after = format_duration(after);
            let message = match activity {
                Activity::Running => {
                    format!(
                        "it was still running after {after}; if it needs longer, raise --timeout"
                    )
                }
                Activity::Compiling => {
                    format!("the driver was still compiling after {after}; raise --build-timeout")
                }
            };
            Judgement::new(Verdict::Timeout, message)
        }
    }
}
