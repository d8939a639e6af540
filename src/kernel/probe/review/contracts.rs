//! Looks for a simple contract under which a kernel is sound: one group, a group as large as a
//! count, whole tiles, an exact launch, or sub-groups of one size.
//!
//! Where the code was plainly written for it, the contract takes the place of the suspicions that
//! it removes. Where a guard was attempted, they stay beside it.

use super::{Review, Suspicion};
use crate::kernel::checkers::Kind;
use crate::kernel::interpret::Provenance;
use crate::kernel::plan::study::{Input, Purpose, Recipe, SUB_GROUPS, Study, Terms, Trial};
use crate::kernel::spec::{Condition, Variable};

/// A kernel whose trial takes more effort than this gets only the contracts that it was plainly
/// written for, since each that is tried takes a whole review.
const CHEAP_EFFORT: usize = 400_000;
/// A loop's step or a vector is no longer than this.
const MAX_TILE: i64 = 256;
const WIDEST_VECTOR: i64 = 16;

/// A condition without which the kernel is not sound.
#[derive(Clone)]
pub struct Need {
    pub condition: Condition,
    /// Like "a single work-group".
    pub what: String,
    /// Whether the code was plainly written for it.
    pub is_plain: bool,
    /// Whether it has taken the place of suspicions.
    pub has_excused: bool,
}

impl Need {
    /// `None` if there are no conditions, or if one has a name that cannot be written.
    pub(super) fn new(
        conditions: impl IntoIterator<Item = String>,
        what: impl Into<String>,
        is_plain: bool,
    ) -> Option<Self> {
        let condition = Condition::parse(&Vec::from_iter(conditions).join(" && ")).ok()?;
        Some(Self { condition, what: what.into(), is_plain, has_excused: false })
    }

    pub(super) fn exact_launch<'a>(
        sizes: impl IntoIterator<Item = (usize, &'a Input)>,
        is_plain: bool,
    ) -> Option<Self> {
        let conditions = sizes
            .into_iter()
            .map(|(axis, size)| format!("get_global_size({axis}) == {}", size.name));
        Self::new(conditions, "exactly one work-item for each element", is_plain)
    }

    fn multiples<'a>(
        sizes: impl IntoIterator<Item = (&'a Input, i64)>,
        is_plain: bool,
    ) -> Option<Self> {
        let conditions =
            sizes.into_iter().map(|(size, step)| format!("{} % {step} == 0", size.name));
        Self::new(conditions, "whole tiles or vectors", is_plain)
    }
}

impl Study<'_> {
    pub(super) fn with_contracts(
        &self,
        mut review: Review,
        known_group: Option<[usize; 3]>,
    ) -> Review {
        let mut found = Vec::new();
        for need in self.candidates(&review) {
            if review.suspicions.is_empty() || found.iter().any(|own: &Need| !own.is_plain) {
                break;
            }
            let mut terms = Terms::clone(&review.recipe.terms);
            terms.conditions.push(need.condition.clone());
            let again = self.apply_rules(terms, known_group);
            if self.excuses(&again, &review, need.is_plain) {
                if need.is_plain {
                    review = again;
                }
                found.push(Need { has_excused: need.is_plain, ..need });
            }
        }
        let evident = [self.one_group(), self.whole_tiles(&review), self.sub_group(&review)];
        let (terms, situation) = (&review.recipe.terms, &review.trial.situation);
        review.needs.extend(evident.into_iter().flatten());
        review
            .needs
            .retain(|need| !self.is_settled_by(need, terms) && self.is_kept(terms, situation));
        review.needs.append(&mut found);
        review
    }

    /// Whether all that a need is about has been stated, or is in the contract already.
    pub(super) fn is_settled_by(&self, need: &Need, terms: &Terms) -> bool {
        let variables = || terms.conditions.iter().flat_map(Condition::variables);
        need.condition.variables().into_iter().all(|variable| match variable {
            Variable::Named(place) => {
                let name = &need.condition.names[place];
                terms.stated.contains_key(name)
                    || terms.conditions.iter().any(|own| own.names.contains(name))
            }
            Variable::LocalSize(_) if terms.group.is_some() => true,
            Variable::GlobalSize(_) | Variable::Groups(_) if terms.launch.is_some() => true,
            other => variables().any(|own| own == other),
        })
    }

    /// Whether the kernel does as much under a contract, with fewer suspicions. One that it was not
    /// plainly written for must remove them all.
    fn excuses(&self, again: &Review, before: &Review, is_plain: bool) -> bool {
        let run = &again.trial.trace.statements_run;
        let is_reached = |own: &Suspicion| {
            run.contains(&own.statement)
                || !before.trial.trace.statements_run.contains(&own.statement)
        };
        again.suspicions.len() < if is_plain { before.suspicions.len() } else { 1 }
            && self.is_kept(&again.recipe.terms, &again.trial.situation)
            && again.trial.did_work()
            && again.unfollowed.is_some() <= before.unfollowed.is_some()
            && (!is_plain || before.suspicions.iter().all(is_reached))
    }

    /// The contracts that may explain the suspicions, with the plain ones first.
    fn candidates(&self, Review { suspicions, trial, .. }: &Review) -> Vec<Need> {
        let has = |kinds: &[Kind]| suspicions.iter().any(|own| kinds.contains(&own.kind));
        let sizes = || {
            self.with_purpose(Purpose::Size)
                .map(|(_, size)| size)
                .filter(|size| size.parameter.is_some())
        };
        let mut needs = Vec::new();
        // A group that works on its own share asks which it is.
        let is_for_one = |&axis: &usize| {
            trial.situation.groups[axis] > 1
                && trial.situation.group[axis] > 1
                && self.outline.asks_for(&["get_local_id"], axis)
                && !self.outline.asks_for(&["get_group_id", "get_num_groups"], axis)
        };
        if suspicions.iter().any(|own| own.kind == Kind::RACE && !own.is_of_local_memory) {
            let axes = (0..3).filter(is_for_one).map(|axis| format!("get_num_groups({axis}) == 1"));
            needs.extend(Need::new(
                axes,
                "a single work-group",
                self.outline.has_barriers() && !self.expects_groups(trial),
            ));
        }
        // Local memory that is indexed by the place in the launch holds the whole of that axis.
        let is_whole = |&axis: &usize| {
            trial.trace.local_index.contains(Provenance::position(axis))
                && !self.outline.asks_for(&["get_local_id"], axis)
        };
        for axis in (0..3).filter(is_whole) {
            let limit = self
                .inputs
                .iter()
                .find(|own| trial.trace.guards_on(axis).any(|guard| own.is_in(guard.inputs)));
            let side = limit
                .filter(|_| has(&[Kind::DIVERGENT_BARRIER]))
                .map(|limit| format!("get_local_size({axis}) == {}", limit.name));
            needs.extend(Need::new(
                [format!("get_num_groups({axis}) == 1")].into_iter().chain(side),
                "a single work-group",
                true,
            ));
        }
        let is_of_group = |size: &&Input| size.is_in(self.uses.local_limit) && size.axis.is_none();
        if has(&[Kind::DIVERGENT_BARRIER, Kind::UNINITIALISED]) && self.required_group.is_none() {
            for size in sizes().filter(is_of_group) {
                let others = sizes().filter(is_of_group).filter(|other| other.name != size.name);
                let others = others.map(|other| format!("{} <= {}", other.name, size.name));
                let conditions =
                    [format!("get_local_size(0) == {}", size.name)].into_iter().chain(others);
                needs.extend(Need::new(
                    conditions,
                    format!("a work-group of exactly {}", size.name),
                    has(&[Kind::DIVERGENT_BARRIER]) || sizes().filter(is_of_group).count() > 1,
                ));
            }
        }
        if has(&[Kind::MISALIGNED]) {
            let accesses = trial.trace.accesses.values().filter(|own| own.lacked_alignment > 0);
            let lanes = |size: &Input| {
                let own = accesses.clone().filter(|own| size.is_in(own.inputs));
                own.map(|own| {
                    (own.lacked_alignment / own.number_bytes).max(own.number_bytes.min(2)) as i64
                })
                .max()
            };
            needs.extend(Need::multiples(
                sizes().filter_map(|size| Some((size, lanes(size)?))),
                true,
            ));
        }
        if trial.trace.effort < CHEAP_EFFORT
            && has(&[
                Kind::MISSING_GUARD,
                Kind::OFF_BY_ONE,
                Kind::OUT_OF_BOUNDS,
                Kind::DIVERGENT_BARRIER,
            ])
        {
            let spacing = |size: &Input| {
                let guards =
                    trial.trace.limits.guards.values().filter(|guard| size.is_in(guard.inputs));
                guards
                    .map(|guard| guard.spacing)
                    .max()
                    .filter(|spacing| (2..=WIDEST_VECTOR).contains(spacing))
            };
            needs.extend(Need::multiples(
                sizes().filter_map(|size| Some((size, spacing(size)?))),
                false,
            ));
            let on_axis = |axis| Some((axis, sizes().find(|size| size.axis == Some(axis))?));
            needs.extend(Need::exact_launch((0..self.dimensions).filter_map(on_axis), false));
        }
        needs.sort_by_key(|need| !need.is_plain);
        needs
    }

    /// Whether a write that is the same in every group adds to what others left, or is to a buffer
    /// that nothing indexes by the launch although the input is.
    fn expects_groups(&self, trial: &Trial) -> bool {
        let all = || {
            trial
                .trace
                .accesses
                .iter()
                .filter(|(key, _)| !self.parameters[key.target.parameter].is_local)
        };
        let mut shared =
            all().filter(|(key, own)| key.is_write && !own.origin.intersects(Provenance::GROUPS));
        shared.any(|(write, own)| {
            let same = || all().filter(|(key, _)| key.target == write.target);
            let is_update =
                same().any(|(key, other)| !key.is_write && other.statement == own.statement);
            is_update
                || (own.origin.varies()
                    && !same().any(|(_, other)| other.origin.intersects(Provenance::GROUPS)))
        })
    }

    /// Groups that cannot tell themselves apart would all write the same places.
    fn one_group(&self) -> Option<Need> {
        let axes = (0..self.dimensions).filter(|&axis| {
            self.is_for_one_group() && !self.outline.uses_atomics() && self.outline.has_axis(axis)
        });
        Need::new(
            axes.map(|axis| format!("get_num_groups({axis}) == 1")),
            "a single work-group",
            true,
        )
    }

    /// A size that only ends a loop in steps, or is divided into tiles, and whose remainder the
    /// kernel ignores: some buffer ends at one place for two different remainders.
    fn whole_tiles(&self, Review { trial, .. }: &Review) -> Option<Need> {
        let trace = &trial.trace;
        let step_of = |(place, size): (usize, &'_ Input)| {
            let steps = trace
                .limits
                .steps
                .iter()
                .chain(&trace.divisors)
                .filter(|(inputs, _)| size.is_in(**inputs) && inputs.is_power_of_two());
            let step =
                steps.map(|(_, &step)| step).max().filter(|step| (3..=MAX_TILE).contains(step))?;
            (!size.is_in(self.uses.item_limit) && trace.effort < CHEAP_EFFORT).then_some(())?;
            let [one_over, two_over, tile_more] = [1, 2, step + 1].map(|more| {
                let mut situation = trial.situation.clone();
                situation.values[place] = (step + more) as f64;
                self.footprint(&situation)
            });
            one_over.has_step(&two_over, &tile_more).then_some((&self.inputs[place], step))
        };
        Need::multiples(self.with_purpose(Purpose::Size).filter_map(step_of), true)
    }

    /// The sizes of sub-group at which the kernel has no more faults than at its best.
    fn sub_group(&self, Review { recipe, trial, .. }: &Review) -> Option<Need> {
        self.has_open_sub_groups().then_some(())?;
        let is_sound = |&size: &usize| {
            let mut other = Recipe::clone(recipe);
            other.base.sub_group = size;
            self.attempt(&other).faults.len() <= trial.faults.len()
        };
        let sound = Vec::from_iter(SUB_GROUPS.into_iter().filter(is_sound));
        let group: usize = trial.situation.group.iter().product();
        let conditions = match (*sound.first()?, *sound.last()?) {
            _ if sound.len() == SUB_GROUPS.len() => return None,
            (least, most) if least == most => format!("get_sub_group_size() == {least}"),
            (least, _) if least == group && self.dimensions == 1 => {
                "get_sub_group_size() >= get_local_size(0)".into()
            }
            (least, most) => {
                format!("get_sub_group_size() >= {least} && get_sub_group_size() <= {most}")
            }
        };
        Need::new([conditions], "sub-groups of some sizes only", true)
    }
}
