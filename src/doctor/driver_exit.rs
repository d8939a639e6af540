//! Has each driver's helper end as a program does. Some drivers work until then, and crash or hang
//! while they unload, which fails every job at its last step.

use std::time::Duration;

use starpu_machine::api::{Driver, known_message};
use starpu_machine::finding::{Code, Finding};
use starpu_machine::helper::{Fault, Helper};

use super::failure::{out_of_time, quoted};

pub(super) fn check(driver: &Driver, helper: &mut Helper, timeout: Duration) -> Option<Finding> {
    // A driver that could not list its devices has been reported already.
    if driver.status.is_broken() {
        return None;
    }
    helper.take_output();
    let what = match helper.exit(timeout).err()? {
        Fault::OutOfTime => {
            return Some(out_of_time(
                Code::DriverExit,
                &format!("The exit of {}", driver.short_name()),
            ));
        }
        Fault::Hung(patience) => {
            format!(
                "hangs when a program exits: it had not ended after {}",
                humantime::format_duration(patience)
            )
        }
        fault => format!("fails when a program exits: it {fault}"),
    };
    let printed = helper.take_output().text();
    let summary = format!("{} {what}{}", driver.subject(), quoted(&printed));
    let fix = known_message(&printed).map_or(driver.misbehaviour_fix(), |known| known.fix.into());
    Some(Finding::error(Code::DriverExit, summary, fix))
}
