//! Writes the results of `run-kernel` as JUnit XML, with a suite for each file and a case for each
//! kernel on each device.

use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use starpu_machine::units::is_unprintable;

use super::page::Page;
use super::{json, kernel};
use crate::kernel::{CaseResult, Verdict};

/// `errors` are inputs that could not be run. Each becomes a case, so that CI does not take it
/// for a pass.
pub fn report(results: &[CaseResult], errors: &[String], strict: bool) -> String {
    let mut report = Report::new("starpu run-kernel");
    for group in results.chunk_by(|a, b| a.file == b.file) {
        let mut suite = TestSuite::new(&group[0].file);
        suite.add_test_cases(group.iter().map(|result| test_case(result, strict)));
        report.add_test_suite(suite);
    }
    for error in errors {
        let mut suite = TestSuite::new("input");
        suite.add_test_case(TestCase::new(
            error,
            TestCaseStatus::non_success(NonSuccessKind::Error),
        ));
        report.add_test_suite(suite);
    }
    let xml = report.to_string().expect("writing to a string cannot fail");
    // The writer drops control characters, but not the others that XML forbids.
    xml.replace(|character: char| is_unprintable(character) && !character.is_ascii(), "\u{fffd}")
}

fn test_case(result: &CaseResult, strict: bool) -> TestCase {
    let mut page = Page::new();
    kernel::details(&mut page, result, kernel::Detail::Full);
    let mut status = if result.has_failed(strict) {
        TestCaseStatus::non_success(NonSuccessKind::Failure)
    } else if result.verdict != Verdict::Pass || result.is_suspect() {
        // JUnit has no word for a doubt, and a suspect case must not be plain green.
        TestCaseStatus::skipped()
    } else {
        TestCaseStatus::success()
    };
    status.set_type(json::word(result.verdict)).set_message(
        result.message.as_ref().or(result.warnings.first()).cloned().unwrap_or_default(),
    );
    let details = anstream::adapter::strip_str(&page.to_string()).to_string();
    // GitLab shows the body of a failure, and not the output beside it.
    if result.has_failed(strict) {
        status.set_description(&details);
    }
    // CI follows a test by its name, and a device's name changes with the runner.
    let mut case = TestCase::new(
        format!("{} on device {}", kernel::title(result), result.device_index),
        status,
    );
    case.set_classname(&result.file)
        .set_system_out(details)
        .add_property(("device", result.device.as_str()));
    case.set_time(Duration::from_secs_f64(
        result.kernel_us.map_or(0.0, |kernel| kernel.median) / 1e6,
    ));
    case
}
