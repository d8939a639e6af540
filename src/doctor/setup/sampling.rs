//! Checks that a calibration can be stored, and that the stored one is sound and fits this machine.

use std::path::Path;

use starpu_machine::files;
use starpu_machine::finding::{Code, Finding, Obstacle};
use starpu_machine::inventory::{Card, Machine};
use starpu_machine::sampling::{
    Basis, Layout, Location, Record, RecordError, SetStatus, check_set, drift,
};
use starpu_machine::settings::Settings;

const RECALIBRATE_FIX: &str =
    "Run `starpu calibrate-bus`, with the device flags and variables that jobs use.";
const OTHER_SETTINGS_FIX: &str = "If it was made with a flag such as --opencl-on-cpus, give \
                                  doctor that flag too. Otherwise mend any fault above, then run \
                                  `starpu calibrate-bus`.";

/// `lacks_cards` says that this process sees fewer cards than the node has or had, which another
/// finding explains.
pub(super) fn check(machine: &Machine, lacks_cards: bool, settings: &Settings) -> Vec<Finding> {
    let location = Location::find(settings);
    let layout = Layout::choose(&location, machine, settings, None);
    let set = check_set(&location, machine, &layout);
    let mut findings = Vec::new();
    findings.extend(unwritable_folder(&location.folder));
    findings.extend(shadowed_folders(&location, settings));
    let topology = &machine.topology;
    let sees_a_part = lacks_cards || topology.cores < topology.hardware.cores;
    findings.extend(check_starpu_files(&set, sees_a_part, &location, &layout));
    findings.extend(check_record(
        &location,
        machine,
        lacks_cards || matches!(set, SetStatus::Mismatched(..)),
    ));
    findings.extend(drift(machine, settings).map(|drift| {
        if drift.is_only_noise() {
            Finding::ok(Code::CalibrationDrift, drift.to_string())
        } else {
            Finding::warning(Code::CalibrationDrift, drift.to_string(), RECALIBRATE_FIX)
        }
    }));
    if findings.is_empty() {
        let folder = location.folder.display();
        let summary = match set {
            SetStatus::Valid(_) if layout.target.basis != Basis::Default => {
                format!("The calibration in {folder} fits this machine and {}", layout.target)
            }
            SetStatus::Valid(_) => format!("The calibration in {folder} fits this machine"),
            _ => format!("Nothing is stored yet in {folder}"),
        };
        findings.push(Finding::ok(Code::CalibrationFits, summary));
    }
    findings
}

fn unwritable_folder(folder: &Path) -> Option<Finding> {
    let obstacle = files::obstacle_to_writing_in(folder)?;
    let summary = format!("{} {obstacle}, so no calibration can be stored", folder.display());
    Some(Finding::warning(
        Code::CalibrationUnwritable,
        summary,
        "Set STARPU_HOME to a writable folder.",
    ))
}

/// Only the first folder with this host's files is used. Another folder that has such files too,
/// or that the user asked for, is ignored, which is easy to miss.
fn shadowed_folders(used: &Location, settings: &Settings) -> Vec<Finding> {
    let mut findings = Vec::new();
    for other in Location::candidates(settings) {
        let was_asked_for =
            settings.model_dir.as_ref().is_some_and(|asked| other.folder.starts_with(asked));
        if other.folder != used.folder && (was_asked_for || other.file("config").exists()) {
            let summary = format!(
                "{} is shadowed by {}, which holds this host's files and is used instead",
                other.folder.display(),
                used.folder.display()
            );
            let fix = format!("Remove the set that is not wanted: {}.* in one of them.", used.host);
            findings.push(Finding::warning(Code::CalibrationShadowed, summary, fix));
        }
    }
    findings
}

fn check_starpu_files(
    set: &SetStatus,
    sees_a_part: bool,
    location: &Location,
    layout: &Layout,
) -> Option<Finding> {
    let folder = location.folder.display();
    let damaged = |cause: &dyn std::fmt::Display| {
        let summary = format!("StarPU's set in {folder} is damaged: {cause}");
        Finding::error(Code::CalibrationDamaged, summary, RECALIBRATE_FIX)
    };
    match set {
        SetStatus::Valid(_) | SetStatus::Missing => None,
        SetStatus::Damaged(damage) => Some(damaged(damage)),
        SetStatus::Flawed(flaw) => Some(damaged(flaw)),
        SetStatus::Mismatched(_, mismatch) if sees_a_part => {
            let summary = format!(
                "StarPU's set in {folder} counts other cores or devices than this process sees, so StarPU \
                 would measure again here: {mismatch}"
            );
            Some(Finding::ok(Code::CalibrationMismatched, summary))
        }
        SetStatus::Mismatched(_, mismatch) => {
            let mut summary = format!(
                "StarPU's set in {folder} was made for other hardware or settings: {mismatch}"
            );
            if layout.target.basis != Basis::Default {
                summary += &format!(
                    ". StarPU would reject it and measure again. That is judged for {}",
                    layout.target
                );
            }
            Some(Finding::warning(Code::CalibrationMismatched, summary, OTHER_SETTINGS_FIX))
        }
    }
}

/// `is_explained` says that another finding accounts for a record that does not fit.
fn check_record(location: &Location, machine: &Machine, is_explained: bool) -> Option<Finding> {
    let path = location.record_file();
    let record = match Record::load(&path) {
        Ok(record) => record.filter(|record| !record.is_unmeasured())?,
        Err(error) => return Some(unusable_record(&path, &error)),
    };
    // A calibration may have been asked for one API only.
    let has_card =
        |card: &Card| card.views().iter().any(|view| record.device(view, machine).is_some());
    let has_every_device = machine.device_nodes().iter().all(|device| has_card(device.card));
    if is_explained || (record.is_for(&machine.topology.hardware) && has_every_device) {
        let busy = record.devices.iter().find(|device| device.figures.beside_other_work)?;
        let summary = format!(
            "The stored figures of {} were taken while another program used it",
            busy.label()
        );
        let finding = Finding::unchecked(Code::CalibrationTooLow, Obstacle::InUse, summary);
        return Some(finding.with_fix("Run `starpu calibrate-bus` while the card is idle."));
    }
    let summary = format!("{} was made for other hardware or another driver", path.display());
    Some(Finding::warning(Code::CalibrationMismatched, summary, RECALIBRATE_FIX))
}

/// Calibrating replaces a damaged record, but not one that is unreadable or of a newer format.
fn unusable_record(path: &Path, error: &RecordError) -> Finding {
    let summary = format!("{}: {error}", path.display());
    if matches!(error, RecordError::Damaged(_)) {
        Finding::error(Code::CalibrationDamaged, summary, RECALIBRATE_FIX)
    } else {
        let fix = "Move the file away, or set STARPU_HOME to another folder.";
        Finding::warning(Code::CalibrationDamaged, summary, fix)
    }
}
