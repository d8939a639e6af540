//! Words the failure of a device, with the fix for what was seen.

use starpu_machine::api::known_message;
use starpu_machine::finding::{Code, Finding, Obstacle, Severity};
use starpu_machine::helper::{Fault, excerpt};
use starpu_machine::inventory::View;
use starpu_machine::units::ranges;

use super::probe::Ability;

/// Work that may have to compile gets this many times the usual timeout.
pub(super) const COMPILING_TIMEOUT_FACTOR: u32 = 3;

pub(super) const RESET_FIX: &str =
    "Drain the node and reset the card (`nvidia-smi --gpu-reset`), or reboot.";

/// What went wrong on a device. Devices whose failures are equal share one finding.
#[derive(PartialEq)]
pub(super) struct Failure {
    pub code: Code,
    /// The words after "The device fails".
    what: String,
    fix: &'static str,
}

/// A clause that quotes what a driver printed, or nothing if it was silent.
pub(super) fn quoted(printed: &str) -> String {
    let text = excerpt(printed);
    if text.is_empty() { text } else { format!("; it said \"{text}\"") }
}

/// The warning for `what` was still to do when the deadline came.
pub(super) fn out_of_time(code: Code, what: &str) -> Finding {
    Finding::unchecked(code, Obstacle::OutOfTime, format!("{what} was cut short by the deadline"))
        .with_fix(
            "If nothing above explains the delay, start nvidia-persistenced or raise --deadline.",
        )
        .with_severity(Severity::Warning)
}

/// Such as `device 2` or `devices 0-3`.
pub(super) fn name_all(views: &[&View]) -> String {
    let mut numbers: Vec<_> = views.iter().map(|view| view.card.index()).collect();
    numbers.sort_unstable();
    numbers.dedup();
    format!("device{} {}", if numbers.len() == 1 { "" } else { "s" }, ranges(numbers))
}

impl Failure {
    /// The failure of a probe, or of the measurement of the link if there is no `ability`.
    pub fn new(ability: Option<Ability>, fault: &Fault, printed: &str) -> Self {
        let (code, when) = match ability {
            Some(ability) => (Code::DeviceFails, format!("at {}", ability.name())),
            None => (Code::LinkFails, "under load".into()),
        };
        let code = if matches!(fault, Fault::Hung(_)) { Code::DeviceHung } else { code };
        let mut what = format!("{when}: {}{}", excerpt(&fault.to_string()), quoted(printed));
        let fix = match known_message(&format!("{fault}\n{printed}")) {
            Some(known) => {
                what += &format!(". That is because {}", known.meaning);
                known.fix
            }
            None => general_fix(ability, fault),
        };
        Self { code, what, fix }
    }

    /// The failure of a card that cannot be opened, although its `state` shows that it is not in
    /// use.
    pub fn refusal(error: &str, state: &str) -> Self {
        let what = format!("to open ({error}), although {state}");
        Self { code: Code::DeviceRefuses, what, fix: RESET_FIX }
    }

    /// The error for `views`, which all have this failure.
    pub fn finding(&self, views: &[&View]) -> Finding {
        let is_one_view = views.len() == 1;
        let mut views = views.to_vec();
        views.dedup_by_key(|view| view.card);
        let subject = match views[..] {
            [view] if is_one_view => format!("{} fails", view.label()),
            [view] => format!("{} fails", view.card_label()),
            _ => {
                format!("Devices {} each fail", ranges(views.iter().map(|view| view.card.index())))
            }
        };
        let finding = Finding::error(self.code, format!("{subject} {}", self.what), self.fix);
        Finding { cards: views.iter().map(|view| view.card_name()).collect(), ..finding }
    }
}

/// The fix that follows from how far the device got, and from how it failed.
fn general_fix(ability: Option<Ability>, fault: &Fault) -> &'static str {
    let has_only_copied = matches!(ability, None | Some(Ability::RoundTrip));
    match fault {
        Fault::Hung(_) | Fault::OutOfTime => {
            "If it is only slow, raise --timeout. Otherwise the device is stuck: reset it, or \
             reboot."
        }
        Fault::Crashed(_) => {
            "The driver itself crashed. Try another release of it, and check that it fits its \
             kernel module."
        }
        Fault::Failed(_) if has_only_copied => {
            "Copies through this device cannot be trusted. Take it out of service and reset it. If \
             that recurs, look in dmesg for its errors, and have it replaced."
        }
        Fault::Failed(_) => {
            "Copies work, so suspect the driver's compiler. Check that all the driver's packages \
             are installed and of one release, or try another release."
        }
    }
}
