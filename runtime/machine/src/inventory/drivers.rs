//! Asks each driver for its devices, and judges its health by the answer.

use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::card::View;
use crate::api::{Backend, Driver, DriverProblem, DriverStatus, List, Listing, known_message};
use crate::finding::Code;
use crate::helper::{Fault, Helper, excerpt};
use crate::progress::Progress;
use crate::settings::Settings;
use crate::threads::side_by_side_with;

/// A driver that takes longer than this to list its devices is named while it is waited for.
const SLOW_DRIVER: Duration = Duration::from_secs(2);

/// The helpers that listed the drivers. They are kept for further work, because a driver is slow
/// to start.
pub struct Helpers {
    /// In the order of [`super::Machine::drivers`].
    pub by_driver: Vec<Helper>,
}

impl Helpers {
    /// The helper that has loaded the driver of `view`.
    pub fn of(&mut self, view: &View) -> &mut Helper {
        &mut self.by_driver[view.driver]
    }
}

/// The drivers after they were asked, each with a listing and a helper at the same index.
pub(super) struct Answers {
    pub drivers: Vec<Driver>,
    pub listings: Vec<Listing>,
    pub helpers: Helpers,
}

/// Asks all the drivers side by side, each in a helper of its own, while this thread runs
/// `meanwhile`.
pub(super) fn ask_in_helpers<T>(
    mut drivers: Vec<Driver>,
    settings: &Settings,
    progress: &mut dyn FnMut(Progress),
    meanwhile: impl FnOnce() -> T,
) -> (Answers, T) {
    let patience = settings.start_timeout();
    let slow_at = Instant::now() + SLOW_DRIVER;
    let mut questions = Vec::new();
    let mut awaited = Vec::new();
    for driver in &mut drivers {
        let (answered, answer) = mpsc::channel();
        awaited.push((driver.short_name().to_owned(), answer));
        questions.push((driver, answered));
    }
    let ask = |(driver, answered): (&mut Driver, mpsc::Sender<()>)| {
        let helper_and_listing = ask_in_helper(driver, settings);
        // The other end stops listening once it has called this driver slow.
        _ = answered.send(());
        helper_and_listing
    };
    let (asked, result) = side_by_side_with(questions, ask, || {
        let result = meanwhile();
        for (name, answer) in awaited {
            let wait = slow_at.saturating_duration_since(Instant::now());
            if answer.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
                progress(Progress::SlowDriver { name, patience });
            }
        }
        result
    });
    let (by_driver, listings) = asked.into_iter().unzip();
    (Answers { drivers, listings, helpers: Helpers { by_driver } }, result)
}

/// Loads all the drivers of each back end into this process, where they count as one.
pub(super) fn ask_in_process(backends: &[&Backend]) -> Answers {
    let mut drivers = Vec::new();
    let mut listings = Vec::new();
    for backend in backends {
        let mut driver = backend.discovery.combined_driver();
        let listing = backend.discovery.list(None);
        judge(&mut driver, &listing);
        drivers.push(driver);
        listings.push(listing);
    }
    let by_driver = drivers.iter().map(|_| Helper::in_process()).collect();
    Answers { drivers, listings, helpers: Helpers { by_driver } }
}

/// A driver that is known to be unusable is not asked, so its helper never starts.
fn ask_in_helper(driver: &mut Driver, settings: &Settings) -> (Helper, Listing) {
    let discovery = Backend::of(driver.api).discovery;
    let mut helper = Helper::child(discovery.helper_variables(driver));
    if driver.status != DriverStatus::Ok {
        return (helper, Listing::default());
    }
    let job = List { api: driver.api, library: Some(driver.path.clone().into()) };
    let reply = helper.call(&job, settings.start_timeout());
    let printed = helper.take_output().text();
    driver.printed = Some(excerpt(&printed)).filter(|text| !text.is_empty());
    match &reply {
        Ok(listing) => judge(driver, listing),
        Err(fault) => driver.set_problem(explain_fault(driver, fault)),
    }
    let listing = reply.unwrap_or_default();
    let list_again = |variables| {
        Helper::child(variables).call(&List { api: job.api, library: None }, settings.timeout())
    };
    let known = discovery.known_problem(driver, &listing, &list_again, settings);
    if let Some(problem) = known.or_else(|| explain_message(driver, &printed)) {
        driver.set_problem(problem);
    }
    (helper, listing)
}

/// Notes the platforms of a driver that answered, and its problem if the answer shows one.
fn judge(driver: &mut Driver, listing: &Listing) {
    driver.platforms = listing.platforms.iter().map(|platform| platform.info.clone()).collect();
    driver.error_code = listing.error_code;
    if let Some(problem) = explain_listing(driver, listing) {
        driver.set_problem(problem);
    }
}

/// A better account of a driver's problem, if the driver or the linker gave a well-known message.
fn explain_message(driver: &Driver, printed: &str) -> Option<DriverProblem> {
    let problem = driver.problem.as_ref()?;
    let known = known_message(&format!("{problem}\n{printed}"))?;
    let cause = format!("{problem}, because {}", known.meaning);
    Some(DriverProblem::new(driver.status, cause, known.fix).coded(Code::DriverMisconfigured))
}

fn explain_listing(driver: &Driver, listing: &Listing) -> Option<DriverProblem> {
    if let Some(error) = &listing.load_error {
        Some(explain_load_error(driver, error))
    } else if let Some(error) = &listing.error {
        let cause = format!("returned an error: {error}");
        Some(DriverProblem::new(DriverStatus::Failed, cause, driver.misbehaviour_fix()))
    } else if listing.devices().next().is_none() {
        Some(DriverProblem::no_devices())
    } else {
        None
    }
}

/// Tells apart the three things for which the dynamic linker says "No such file": a missing
/// library, a missing dependency, and a library that was built for another processor.
fn explain_load_error(driver: &Driver, error: &str) -> DriverProblem {
    let library = driver.library.as_str();
    let not_found =
        error.split_once(": cannot open shared object file: No such file").map(|(name, _)| name);
    let is_foreign = error.contains("wrong ELF class")
        || (not_found == Some(library) && Path::new(library).is_file());
    let status = DriverStatus::NotLoaded;
    if is_foreign {
        let fix = format!("Install the driver's {} build.", std::env::consts::ARCH);
        return DriverProblem::new(status, "is built for another architecture", fix);
    }
    match not_found {
        Some(name) if name == library => DriverProblem::new(
            status,
            "is not installed: there is no such library",
            format!(
                "If the driver was removed or upgraded, remove {}. Otherwise reinstall it.",
                driver.source
            ),
        ),
        Some(dependency) => DriverProblem::new(
            status,
            format!("needs {dependency}, which is missing"),
            format!("Install {dependency}, or add its folder to LD_LIBRARY_PATH."),
        ),
        None => {
            DriverProblem::new(status, format!("does not load: {error}"), driver.reinstall_fix())
        }
    }
}

/// The problem of a driver whose helper gave no listing.
fn explain_fault(driver: &Driver, fault: &Fault) -> DriverProblem {
    let cause = fault.to_string();
    match fault {
        Fault::Crashed(_) => {
            DriverProblem::new(DriverStatus::Crashed, cause, driver.misbehaviour_fix())
        }
        // Listing itself never fails, so the helper could not be started.
        Fault::Failed(_) => DriverProblem::new(
            DriverStatus::Failed,
            cause,
            "Check the limits on processes and open files (`ulimit -a`).",
        ),
        Fault::Hung(_) | Fault::OutOfTime => DriverProblem::new(
            DriverStatus::Hung,
            cause,
            format!(
                "If it is only slow to start, raise --timeout. Otherwise one of its cards is \
                 stuck: reset it or reboot. If nobody needs the driver, remove {}.",
                driver.source
            ),
        ),
    }
}
