//! Copies from each device to each other one, where their driver can, and judges the result.

use std::time::Duration;

use starpu_machine::bus::{
    CloseDevices, Effort, MeasurePair, OddPair, PairRate, odd_pairs, slow_pairs_finding,
};
use starpu_machine::finding::{Check, Finding};
use starpu_machine::helper::{Fault, excerpt};
use starpu_machine::inventory::{Helpers, Machine, View};
use starpu_machine::sampling::Record;
use starpu_machine::units::{count, rate};

/// A pair must reach this share of its calibrated rate.
const MIN_SHARE_OF_CALIBRATION: f64 = 0.7;

const FAILED_PAIR_FIX: &str = "Copies between these cards cannot be trusted. If they cross PCIe, \
                               switch ACS off, and the IOMMU off or to passthrough (iommu=pt). \
                               Otherwise take the node out of service.";

pub(super) struct PairCheck<'a> {
    pub machine: &'a Machine,
    pub record: Option<&'a Record>,
    pub timeout: Duration,
}

impl<'a> PairCheck<'a> {
    /// `views` work, and no other program uses them. It leaves them closed.
    pub fn run(&self, views: &[&'a View], helpers: &mut Helpers) -> Vec<Finding> {
        let mut rates = Vec::new();
        let mut findings = Vec::new();
        for &from in views {
            for &to in views.iter().filter(|to| MeasurePair::is_possible(from, to)) {
                match self.measure(from, to, helpers) {
                    Ok(rate) => rates.push(rate),
                    Err(fault) => {
                        helpers.of(from).discard();
                        findings.push(failure(from, to, &fault));
                    }
                }
            }
        }
        // A burst of other work can slow one measurement, while nothing can speed one up.
        for OddPair { pair: slow, .. } in self.slow_pairs(&rates).0 {
            let again = self.measure(slow.from, slow.to, helpers).map_or(0.0, |again| again.mb_s);
            for pair in rates.iter_mut().filter(|pair| pair.route() == slow.route()) {
                pair.mb_s = pair.mb_s.max(again);
            }
        }
        if let Some(pair) = rates.first() {
            _ = helpers.of(pair.from).call(&CloseDevices, self.timeout);
        }
        let (slow, than) = self.slow_pairs(&rates);
        findings.extend(slow_pairs_finding(&slow, than));
        if findings.is_empty() {
            findings.extend(summary(&rates));
        }
        findings
    }

    fn measure(
        &self,
        from: &'a View,
        to: &'a View,
        helpers: &mut Helpers,
    ) -> Result<PairRate<'a>, Fault> {
        let job = MeasurePair::new(from, to, Effort::Quick, self.machine);
        let figures = helpers.of(from).call_timing(&job, self.timeout)?;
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
            let stored = self.record?.same_pair(pair.from, pair.to, self.machine)?;
            let usual_mb_s = stored.curve.bandwidth_mb_s().median;
            (pair.mb_s < MIN_SHARE_OF_CALIBRATION * usual_mb_s)
                .then_some(OddPair { pair, usual_mb_s })
        };
        match odd_pairs(rates, self.machine) {
            odd if odd.is_empty() => {
                (rates.iter().filter_map(below_calibration).collect(), "when they were calibrated")
            }
            odd => (odd, "their likes"),
        }
    }
}

fn failure(from: &View, to: &View, fault: &Fault) -> Finding {
    let route = PairRate { from, to, mb_s: 0.0, path: None }.route();
    let summary = format!("The copy {route} fails: {}", excerpt(&fault.to_string()));
    Finding::error(Check::Link, summary, FAILED_PAIR_FIX)
        .about(from.card_name())
        .about(to.card_name())
}

fn summary(rates: &[PairRate]) -> Option<Finding> {
    let all = || rates.iter().map(|pair| pair.mb_s);
    let [lowest, highest] = [all().reduce(f64::min)?, all().reduce(f64::max)?].map(rate);
    let pairs = count(rates.len() / 2, "pair");
    let summary =
        format!("Copies between devices arrive whole in {pairs}, at {lowest} to {highest}");
    Some(Finding::ok(Check::Link, summary))
}
