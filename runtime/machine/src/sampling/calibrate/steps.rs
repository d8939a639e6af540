//! The steps of a calibration, in order.

use std::io::{self, ErrorKind};

use super::demand::{Demand, Scope};
use super::existing::{ExistingFiles, SavePolicy};
use super::merge::merge;
use super::other_work::Watch;
use super::report::{Calibration, StoreOutcome};
use super::request::{Mode, Request};
use super::save::{Save, save_record_only};
use super::work;
use crate::api::{Api, DriverStatus};
use crate::bus::{self, Failure, Work};
use crate::finding;
use crate::health;
use crate::installation::{self, KnownBuild};
use crate::inventory::{CardId, Helpers, Machine, Node, View};
use crate::progress::Progress;
use crate::sampling::record::{Attempt, DeviceIdentity, DeviceRecord, Record, Visibility};
use crate::sampling::starpu_files::{Processors, load_counts, preferred_nodes};
use crate::sampling::store::{HostLock, Location, extension};
use crate::settings::{SettingError, Settings};
use crate::threads::side_by_side_with;
use crate::topology::Sysroot;

/// Discovers the machine, and brings its calibration up to what `request` asks.
///
/// Only a bad setting is an error. A device that fails and a file that cannot be written are
/// reported in the [`Calibration`], beside the figures that there are.
pub fn calibrate(
    settings: &Settings,
    request: &Request,
    progress: &mut dyn FnMut(Progress),
) -> Result<(Machine, Calibration), SettingError> {
    let mut report = Calibration::empty(Location::find(settings), settings);
    if settings.hwloc_input.is_some() {
        return Ok((describe_other_machine(settings, request, progress)?, report));
    }
    let demand = Demand::decide(&report.location, settings, request, progress, &mut report.notes);
    let find_starpu = || starpu_in_use(&report.location, settings, request);
    // NVML takes as long to start as a driver, so it starts with them if it is sure to be needed.
    let will_measure = (demand.scope == Scope::Afresh).then_some(settings);
    let (mut watch, discovered) = side_by_side_with(will_measure, Watch::start, || {
        Machine::discover_for(find_starpu, settings, &request.devices, progress)
    });
    let (mut machine, helpers) = discovered?;
    let selected = select_cards(&machine, request)?;

    let mut run = Run {
        settings,
        request,
        machine: &machine,
        selected,
        watch: watch.pop(),
        progress,
        report,
    };
    let mut files = run.read_files();
    // A name that matches nothing is refused before any time is spent on measuring.
    files.record.clone().unwrap_or_default().forget(&request.forget, &machine)?;
    if run.must_update(&files, demand.scope) {
        let lock = demand.lock.unwrap_or_else(|| run.lock_and_reread(&mut files));
        run.update(&mut files, demand.scope, lock, helpers);
    }
    let report = run.finish(files);
    machine.place_workers_near(&report.preferences, settings)?;
    let odd = bus::odd_pairs(&bus::pair_rates(&report.links, &machine), &machine);
    let slow_pairs = bus::slow_pairs_finding(&odd, "their likes");
    machine.findings.extend(slow_pairs);
    finding::sort(&mut machine.findings);
    Ok((machine, report))
}

/// The StarPU that is named or installed. A set with CUDA devices shows that jobs use another than
/// an installed one without CUDA, and a command that only looks goes by the set then.
fn starpu_in_use(
    location: &Location,
    settings: &Settings,
    request: &Request,
) -> Result<Option<KnownBuild>, SettingError> {
    let has_cuda_set = || load_counts(location).is_ok_and(|counts| counts.devices(Api::Cuda) > 0);
    Ok(installation::find(settings)?.filter(|starpu| {
        starpu.is_named
            || starpu.build.has(Api::Cuda)
            || !request.only_looks(settings)
            || !has_cuda_set()
    }))
}

/// A machine that is only described in a file has no figures, and none can be measured.
fn describe_other_machine(
    settings: &Settings,
    request: &Request,
    progress: &mut dyn FnMut(Progress),
) -> Result<Machine, SettingError> {
    if request.mode == Mode::Always {
        let problem = "another machine cannot be measured from here; unset it";
        return Err(SettingError::new("STARPU_HWLOC_INPUT", problem));
    }
    let (machine, _helpers) = Machine::discover(settings, &[], progress)?;
    Ok(machine)
}

/// The cards that `--device` names. At least one of them must be in use.
fn select_cards(machine: &Machine, request: &Request) -> Result<Vec<CardId>, SettingError> {
    let selected = machine.select(&request.devices)?;
    let is_counted =
        |&card: &CardId| machine.card(card).views().iter().any(|view| view.node.is_some());
    if let Some(&first) = selected.first().filter(|_| !selected.iter().any(is_counted)) {
        let view = machine.card(first).main_view();
        let reason = view.exclusion.as_ref().map(ToString::to_string).unwrap_or_default();
        let problem = format!("{} is not in use: {reason}", view.info.name);
        return Err(SettingError::new("--device", problem));
    }
    Ok(selected)
}

/// One calibration of a machine that has been discovered, with its report so far.
struct Run<'a> {
    settings: &'a Settings,
    request: &'a Request,
    machine: &'a Machine,
    selected: Vec<CardId>,
    watch: Option<Watch>,
    progress: &'a mut dyn FnMut(Progress),
    report: Calibration,
}

impl Run<'_> {
    fn read_files(&self) -> ExistingFiles {
        ExistingFiles::read(&self.report.location, self.machine, self.settings, self.request)
    }

    fn must_update(&mut self, files: &ExistingFiles, scope: Scope) -> bool {
        match scope {
            Scope::Afresh => true,
            Scope::Missing { .. } if !self.request.forget.is_empty() => true,
            Scope::Missing { least_effort } => {
                self.request.mode != Mode::ReadOnly
                    && (!files.are_up_to_date(self.machine, least_effort)
                        || files
                            .record
                            .as_ref()
                            .is_some_and(|record| !self.idle_at_last(record).is_empty()))
            }
        }
    }

    fn watch(&mut self) -> &mut Watch {
        self.watch.get_or_insert_with(|| Watch::start(self.settings))
    }

    /// The cards whose stored figures were taken beside other work, and that are idle now.
    fn idle_at_last(&mut self, record: &Record) -> Vec<CardId> {
        let machine = self.machine;
        let is_marked = |view: &&View| {
            record.device(view, machine).is_some_and(|device| device.figures.beside_other_work)
        };
        let marked = machine.views().filter(|view| view.node.is_some()).filter(is_marked);
        marked.filter(|view| self.watch().saw_idle(view, machine)).map(|view| view.card).collect()
    }

    /// The process that held the lock may have changed the files, so they are read again.
    fn lock_and_reread(&mut self, files: &mut ExistingFiles) -> io::Result<HostLock> {
        let lock = HostLock::acquire(&self.report.location, || (self.progress)(Progress::Waiting));
        *files = self.read_files();
        lock
    }

    /// Measures and stores. If the lock could not be had because the folder is closed, it still
    /// measures, so that there are figures to show.
    fn update(
        &mut self,
        files: &mut ExistingFiles,
        scope: Scope,
        lock: io::Result<HostLock>,
        helpers: Helpers,
    ) {
        self.report.notes.append(&mut files.problems);
        if let Err(error) = &lock
            && error.kind() == ErrorKind::TimedOut
        {
            self.give_up_waiting(error);
            return;
        }
        let mut record = files.record.take().unwrap_or_else(|| {
            let location = &self.report.location;
            let mut record = Record::empty(&location.host, &self.machine.topology.hardware);
            // The cards' burn-ins outlast a record that has no figures, or is for another CPU.
            record.burn_ins = Record::load(&location.record_file())
                .ok()
                .flatten()
                .map_or(Vec::new(), |old| old.burn_ins);
            record
        });
        record.remove_moved(self.machine);
        let tried = self.measure_if_needed(&mut record, scope, helpers);

        let driver_failures = broken_drivers(self.machine);
        let has_figures_to_store = self.report.failures.is_empty();
        self.report.failures.extend(driver_failures);
        if has_figures_to_store {
            self.forget_cards(&mut record);
        }
        self.note_missing_devices(&mut record);
        if has_figures_to_store {
            if self.report.measured {
                self.note_attempt(&mut record, &tried);
            }
            self.save(&record, &files.policy, lock);
        } else {
            self.save_failure(&tried, lock);
        }
        files.supersede_with(record);
    }

    /// Measuring beside the process that holds the lock would spoil the results of both.
    fn give_up_waiting(&mut self, error: &io::Error) {
        let path = self.report.location.file(extension::LOCK);
        self.note(format!("Nothing was measured: {}: {error}.", path.display()));
        self.report.stored = StoreOutcome::Failed;
    }

    /// Returns the devices that it tried. The helpers end with this step, so that no driver is
    /// still loaded while files are written.
    fn measure_if_needed(
        &mut self,
        record: &mut Record,
        scope: Scope,
        mut helpers: Helpers,
    ) -> Vec<Node> {
        let again = match scope {
            Scope::Afresh => self.selected.clone(),
            Scope::Missing { .. } => self.idle_at_last(record),
        };
        let work = work::plan(record, self.machine, scope, &again, self.request.effort);
        if scope == Scope::Afresh || record.is_unmeasured() || !work::is_empty(&work) {
            self.measure(record, &work, &mut helpers);
            self.stamp(record, &work);
        }
        work.devices
    }

    fn measure(&mut self, record: &mut Record, work: &Work, helpers: &mut Helpers) {
        let machine = self.machine;
        let mut watch = self.watch.take().unwrap_or_else(|| Watch::start(self.settings));
        let mut results = bus::measure(machine, helpers, work, self.settings, self.progress);
        let after = watch.read_again();
        let saw_work = |view: &View| watch.saw_work(view, machine, &after);
        let kept = merge(record, &mut results, work, machine, saw_work, self.request.overwrite);
        self.report.busy_cards = kept.into_iter().map(|card| machine.card(card).label()).collect();
        record.put_facts(machine, &after);
        record.ports = health::ports(&Sysroot::new(self.settings));
        // A busy host is noted in each device's figures. With no device, it is worth a note of its
        // own only if there were copies between NUMA nodes to disturb.
        if let Some(busy) = results.busy
            && work.devices.is_empty()
            && work.host_copies.len() > 1
        {
            self.note(format!("While measuring, {busy}."));
        }
        self.report.measured = true;
        self.report.failures = results.failures;
    }

    /// Says in the record who measured, when, and on what.
    fn stamp(&self, record: &mut Record, work: &Work) {
        record.run = fastrand::u32(1..);
        record.measured_at = bus::seconds_since_1970();
        record.launch = self.settings.environment.launch();
        record.rank = self.settings.environment.rank();
        let is_left_out = |device: &DeviceRecord| !self.machine.apis.contains(&device.api);
        record.partial = work.devices.len() < self.machine.device_nodes().len()
            || !self.report.busy_cards.is_empty()
            || record.devices.iter().any(is_left_out);
        record.hardware = self.machine.topology.hardware.clone();
    }

    /// Says in the record how this attempt ended. A card that failed before stays failed until it
    /// is among those `tried`, or has left the record.
    fn note_attempt(&self, record: &mut Record, tried: &[Node]) {
        let machine = self.machine;
        let tried = tried.iter().filter_map(|&node| machine.device_node(node));
        let tried: Vec<_> = tried.map(|device| DeviceIdentity::of(device.view, machine)).collect();
        let earlier = record.last_attempt.take();
        let is_still_untried = |card: &DeviceIdentity| {
            let is_withheld =
                card.pci_address.as_ref().is_some_and(|address| machine.withholds(address));
            let is_known = record.devices.iter().any(|device| device.identity().is_same_card(card));
            (is_known || is_withheld) && !tried.iter().any(|other| other.is_same_card(card))
        };
        let attempt = Attempt::ended(bus::seconds_since_1970(), &self.report.failures, machine)
            .carrying_over(earlier, is_still_untried);
        record.last_attempt = Some(attempt);
    }

    /// Stores that the attempt failed, beside whatever figures the record had before it. A record
    /// that cannot be read is left for an attempt that succeeds to deal with.
    fn save_failure(&mut self, tried: &[Node], lock: io::Result<HostLock>) {
        let location = &self.report.location;
        let mut note =
            "Because of the failure, the stored figures were left as they were.".to_owned();
        if let Ok(stored) = Record::load(&location.record_file()) {
            let empty = || Record::empty(&location.host, &self.machine.topology.hardware);
            let mut record = stored.unwrap_or_else(empty);
            self.note_attempt(&mut record, tried);
            note += &match lock.and_then(|lock| save_record_only(&record, location, &lock)) {
                Ok(()) => " The record notes the failure.".into(),
                Err(error) => format!(" The failure could not be noted in the record: {error}."),
            };
        }
        self.note(note);
    }

    /// Another process may have forgotten the same cards while this one waited for the lock.
    fn forget_cards(&mut self, record: &mut Record) {
        for label in record.forget(&self.request.forget, self.machine).unwrap_or_default() {
            self.note(format!("{label} was removed from the record."));
        }
    }

    fn note_missing_devices(&mut self, record: &mut Record) {
        for label in record.reconcile(self.machine, Visibility::of(self.machine, self.settings)) {
            self.note(format!(
                "{label} was calibrated here and is now missing. \
                 Its figures are kept; `starpu doctor` looks for the cause."
            ));
        }
    }

    fn save(&mut self, record: &Record, policy: &SavePolicy, lock: io::Result<HostLock>) {
        let location = &self.report.location;
        let Self { machine, settings, request, .. } = *self;
        let save = Save { record, machine, location, settings, request, policy };
        self.report.stored = save.run(lock, &mut self.report.notes);
        if self.report.stored == StoreOutcome::All && !self.report.measured {
            let has_devices = |api| policy.layout.device_count(api, machine) > 0;
            let mut apis = Api::ALL.to_vec();
            apis.retain(|&api| api == Api::OpenCl || has_devices(api));
            let devices = Processors::in_machine(machine, &policy.layout, &apis).describe_devices();
            self.note(format!("StarPU's files were written again from the record, for {devices}."));
        }
    }

    /// Completes the report with the figures, and with what is left to say about the files.
    fn finish(mut self, mut files: ExistingFiles) -> Calibration {
        self.report.notes.append(&mut files.problems);
        if self.report.stored == StoreOutcome::Untouched
            && let Some(protected) = &files.policy.protected_record
        {
            self.note(protected.to_string());
        }
        if let Some(drift) = files.drift(self.machine) {
            self.note(format!(
                "{drift}. The record's figures are shown; `starpu calibrate-bus` writes both anew."
            ));
        }
        let dated = files.links(self.machine);
        self.report.preferences = files.stored_preferences();
        for device in self.machine.device_nodes() {
            let ranking =
                || preferred_nodes(&device, &dated.links).into_iter().map(|links| links.numa_node);
            self.report.preferences.entry(device.node).or_insert_with(|| ranking().collect());
        }
        self.report.layout = Some(files.policy.layout);
        self.report.links = dated.links;
        self.report.measured_at = dated.measured_at;
        self.report.record = files.record;
        self.report
    }

    fn note(&mut self, note: String) {
        self.report.notes.push(note);
    }
}

/// A failure for each driver that is too broken to list its devices.
fn broken_drivers(machine: &Machine) -> Vec<Failure> {
    let mut failures: Vec<Failure> = Vec::new();
    for driver in machine.drivers.iter().filter(|driver| driver.status.is_broken()) {
        let problem = driver.problem.as_deref().unwrap_or_default();
        let printed = driver.quoted_output();
        let fix = driver.fix.as_ref().map(ToString::to_string).unwrap_or_default();
        let is_the_loaders = driver.status == DriverStatus::BadLoader;
        let what = if is_the_loaders { "Every driver".into() } else { driver.subject() };
        if failures.iter().all(|earlier| earlier.what != what) {
            failures.push(Failure {
                what,
                problem: format!("{problem}{printed}. {fix}"),
                node: None,
            });
        }
    }
    failures
}
