//! Copies from each device to each other one, where their driver can, and judges the result.

use starpu_machine::bus::{
    CloseDevices, Effort, MeasurePair, OddPair, PairRate, odd_pairs, slow_pairs_finding,
};
use starpu_machine::finding::{Code, Finding, Obstacle};
use starpu_machine::helper::{Fault, excerpt};
use starpu_machine::inventory::{Helpers, View};
use starpu_machine::sampling::Record;
use starpu_machine::units::{count, rate};

use super::device::{Condition, Tester, Trial};
use super::failure::{name_all, out_of_time};

/// A pair must reach this share of its calibrated rate.
const MIN_SHARE_OF_CALIBRATION: f64 = 0.7;

const FAILED_PAIR_FIX: &str = "Copies between these cards cannot be trusted. If they cross PCIe, \
                               switch ACS off, and the IOMMU off or to passthrough (iommu=pt). \
                               Otherwise take the node out of service.";

pub(super) struct PairCheck<'a> {
    pub tester: &'a Tester<'a>,
    pub record: Option<&'a Record>,
}

impl<'a> PairCheck<'a> {
    /// Tries the devices that work and that no other program uses, and leaves them closed.
    pub fn run(&self, trials: &[Trial<'a>], helpers: &mut Helpers) -> Vec<Finding> {
        let (views, mut findings) = self.idle_devices(trials);
        let pairs = views.iter().flat_map(|&from| views.iter().map(move |&to| (from, to)));
        let mut rates = Vec::new();
        let mut failures = Vec::new();
        for (from, to) in pairs.filter(|(from, to)| MeasurePair::is_possible(from, to)) {
            match self.measure(from, to, helpers) {
                Ok(rate) => rates.push(rate),
                Err(Fault::OutOfTime) => {
                    findings.push(
                        out_of_time(Code::PairFails, "The trial of the pairs of devices")
                            .covering([Code::PairSlow]),
                    );
                    break;
                }
                Err(fault) => {
                    helpers.of(from).discard();
                    // The node has failed, and each further hang would only cost a timeout.
                    let has_hung = matches!(fault, Fault::Hung(_));
                    failures.push((PairRate { from, to, mb_s: 0.0, path: None }, fault));
                    if has_hung {
                        break;
                    }
                }
            }
        }
        findings.extend(failure(&failures));
        // A burst of other work can slow one measurement, while nothing can speed one up.
        for OddPair { pair: slow, .. } in self.slow_pairs(&rates).0 {
            let again = self.measure(slow.from, slow.to, helpers).map_or(0.0, |again| again.mb_s);
            for pair in rates.iter_mut().filter(|pair| pair.route() == slow.route()) {
                pair.mb_s = pair.mb_s.max(again);
            }
        }
        if let Some(pair) = rates.first() {
            _ = helpers.of(pair.from).call(&CloseDevices, self.tester.settings.timeout());
        }
        let (slow, than) = self.slow_pairs(&rates);
        findings.extend(slow_pairs_finding(&slow, than));
        if !findings.iter().any(Finding::is_problem) {
            findings.extend(summary(&rates));
        }
        findings
    }

    /// The devices to copy between, and a finding for those that another program keeps out.
    fn idle_devices(&self, trials: &[Trial<'a>]) -> (Vec<&'a View>, Vec<Finding>) {
        let is_busy = |trial: &&Trial| {
            trial.link.is_some_and(|link| link.is_disturbed)
                || self.tester.occupancy.has_other_user(trial.view, self.tester.machine)
        };
        let working = || trials.iter().filter(|trial| trial.condition == Condition::Works);
        let has_peer =
            |view: &&View| working().any(|other| MeasurePair::is_possible(view, other.view));
        let busy: Vec<_> =
            working().filter(is_busy).map(|trial| trial.view).filter(has_peer).collect();
        let unchecked = (!busy.is_empty()).then(|| {
            let summary = format!(
                "The copies between devices leave out {}, which other programs use",
                name_all(&busy)
            );
            let finding = Finding::unchecked(Code::PairFails, Obstacle::InUse, summary)
                .covering([Code::PairSlow]);
            busy.iter().fold(finding, |finding, view| finding.about(view.card_name()))
        });
        (
            working().filter(|trial| !is_busy(trial)).map(|trial| trial.view).collect(),
            Vec::from_iter(unchecked),
        )
    }

    fn measure(
        &self,
        from: &'a View,
        to: &'a View,
        helpers: &mut Helpers,
    ) -> Result<PairRate<'a>, Fault> {
        self.tester.start_driver(from, helpers.of(from))?;
        let job = MeasurePair::new(from, to, Effort::Quick, self.tester.machine);
        let figures = helpers.of(from).call_timing(&job, self.tester.settings.timeout())?;
        Ok(PairRate {
            from,
            to,
            mb_s: figures.curve.bandwidth_mb_s().median,
            path: Some(figures.path),
        })
    }

    /// The slow pairs, and what they are slower than. Two cards have no likes, but they have a
    /// past.
    fn slow_pairs(&self, rates: &[PairRate<'a>]) -> (Vec<OddPair<'a>>, &'static str) {
        let below_calibration = |&pair: &PairRate<'a>| {
            let stored = self.record?.same_pair(pair.from, pair.to, self.tester.machine)?;
            let usual_mb_s = stored.curve.bandwidth_mb_s().median;
            (pair.mb_s < MIN_SHARE_OF_CALIBRATION * usual_mb_s)
                .then_some(OddPair { pair, usual_mb_s })
        };
        match odd_pairs(rates, self.tester.machine) {
            odd if odd.is_empty() => {
                (rates.iter().filter_map(below_calibration).collect(), "when they were calibrated")
            }
            odd => (odd, "their likes"),
        }
    }
}

/// One error for all the copies that failed. It blames a card if that is part of every one.
fn failure(failures: &[(PairRate, Fault)]) -> Option<Finding> {
    let (first, fault) = failures.first()?;
    let is_in_all = |view: &&View| {
        failures.iter().all(|(pair, _)| [pair.from.card, pair.to.card].contains(&view.card))
    };
    let common: Vec<_> = [first.from, first.to].into_iter().filter(is_in_all).collect();
    let mut views: Vec<_> = failures.iter().flat_map(|(pair, _)| [pair.from, pair.to]).collect();
    let mut summary = format!("The copy {} fails: {}", first.route(), excerpt(&fault.to_string()));
    if let [culprit] = common[..] {
        summary += &format!(
            ". So do {} more, all to or from {}",
            failures.len() - 1,
            culprit.card_label()
        );
        views = common;
    } else if failures.len() > 1 {
        summary +=
            &format!(". It is one of {} that fail, among {}", failures.len(), name_all(&views));
    }
    views.sort_by_key(|view| view.card);
    views.dedup_by_key(|view| view.card);
    let finding = Finding::error(Code::PairFails, summary, FAILED_PAIR_FIX);
    Some(views.iter().fold(finding, |finding, view| finding.about(view.card_name())))
}

fn summary(rates: &[PairRate]) -> Option<Finding> {
    let all = || rates.iter().map(|pair| pair.mb_s);
    let [lowest, highest] = [all().reduce(f64::min)?, all().reduce(f64::max)?].map(rate);
    let pairs = count(rates.len() / 2, "pair");
    let summary =
        format!("Copies between devices arrive whole in {pairs}, at {lowest} to {highest}");
    Some(Finding::ok(Code::PairsSound, summary))
}
