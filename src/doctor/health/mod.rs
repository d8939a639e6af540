//! Judges what NVML, the kernel's log and sysfs say of the cards.
//!
//! `evidence` holds all of that, and picks each `subject` to judge. The other files are the judges:
//!
//! - `library` judges NVML itself, `card` a card's own state, and `siblings` how it differs from
//!   its likes;
//! - `nvlink` and `pcie` judge its links, and `ports` the node's InfiniBand ports;
//! - `xid` judges the errors in the kernel's log, and `startup` why a driver or a card did not
//!   start.

mod card;
mod evidence;
mod library;
mod nvlink;
mod pcie;
mod ports;
mod siblings;
mod startup;
mod subject;
mod xid;

pub use evidence::Evidence;
use starpu_machine::finding::{Code, Finding, Obstacle};
pub use subject::about_views;

use self::subject::{Subject, about_subjects};
use super::report::TriedDevice;

impl Evidence<'_> {
    /// Adds what the evidence shows to the `findings` of the other checks.
    pub fn judge(&self, findings: &mut Vec<Finding>, devices: &[TriedDevice]) {
        self.excuse_cards_behind_mig(findings);
        let of_card = |subject: &Subject| {
            let mut own = card::judge(subject, self);
            own.extend(siblings::judge(subject, self));
            own.extend(nvlink::judge(subject, self));
            own.extend(pcie::judge_replays(subject, self));
            if subject.now.is_some_and(|now| now.errors().next().is_none())
                && !own.iter().any(Finding::is_problem)
            {
                own.push(Finding::ok(Code::CardSound, "has no fault that NVML knows of"));
            }
            own.extend(library::judge_card(subject, self));
            own.extend(pcie::judge_counters(subject, self));
            own.extend(xid::judge(subject, self, devices));
            own
        };
        let mut own = about_subjects(&self.subjects, of_card);
        own.extend(library::judge(self));
        own.extend(xid::judge_log(self));
        own.extend(startup::judge(self, findings));
        own.extend(ports::judge(self));
        findings.extend(own);
    }

    /// An old driver that shows one partition has not lost the other cards.
    fn excuse_cards_behind_mig(&self, findings: &mut Vec<Finding>) {
        let hidden = self.cards_behind_mig();
        findings.retain(|finding| {
            let is_hidden = |card| hidden.iter().any(|subject| subject.name.is_same_card(card));
            finding.code != Code::CardNotShown || !finding.cards.iter().all(is_hidden)
        });
        findings.extend(about_subjects(hidden, |_| {
            let summary = "cannot be tried: before release 570, the driver shows a process one MIG partition, and nothing beside it";
            vec![Finding::unchecked(Code::MigHidesCards, Obstacle::NotSupported, summary).covering([Code::DeviceFails])]
        }));
    }
}
