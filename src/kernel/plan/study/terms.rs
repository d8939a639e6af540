//! What the user has said of a kernel's inputs, which every trial keeps to.

use std::collections::BTreeMap;

use super::solver::{Point, Room};
use super::{Purpose, Situation, Study, groups};
use crate::kernel::spec::Condition;

#[derive(Clone, Default, PartialEq)]
pub struct Terms {
    /// By the input's name.
    pub stated: BTreeMap<String, f64>,
    pub group: Option<[usize; 3]>,
    /// The group, and the number of groups, if the launch's size is stated.
    pub launch: Option<[[usize; 3]; 2]>,
    pub conditions: Vec<Condition>,
}

impl Study<'_> {
    /// The same terms, but with the sizes, the strides and the launch's size left open.
    pub fn without_sizes(&self, terms: &Terms) -> Terms {
        let mut open = Terms { launch: None, ..terms.clone() };
        for (_, size) in self.with_purpose(Purpose::Size).chain(self.with_purpose(Purpose::Stride))
        {
            open.stated.remove(&size.name);
        }
        open
    }

    pub fn point(&self, situation: &Situation) -> Point {
        let inputs = self.inputs.iter().zip(&situation.values);
        let scalars =
            inputs.map(|(input, &value)| (input.name.clone(), (input.scalar, value))).collect();
        Point {
            scalars,
            global: situation.items(),
            local: situation.group,
            sub_group: situation.sub_group,
        }
    }

    /// Puts the stated values into a situation.
    pub(super) fn state(&self, terms: &Terms, situation: &mut Situation) {
        for (value, input) in situation.values.iter_mut().zip(&self.inputs) {
            *value = terms.stated.get(&input.name).copied().unwrap_or(*value);
        }
        situation.group = terms.group.unwrap_or(situation.group);
        if let Some(launch) = terms.launch {
            [situation.group, situation.groups] = launch;
        }
    }

    /// Also moves the others until the conditions hold, if that can be done.
    pub(super) fn keep_to(&self, terms: &Terms, situation: &mut Situation, prefers_launch: bool) {
        self.state(terms, situation);
        if terms.conditions.is_empty() {
            return;
        }
        let open = self.inputs.iter().filter(|input| !terms.stated.contains_key(&input.name));
        let is_group_fixed = terms.group.or(self.required_group).is_some();
        let room = Room {
            scalars: open.map(|input| input.name.clone()).collect(),
            global: terms.launch.is_none(),
            max_group: if is_group_fixed { 0 } else { groups::MAX_ITEMS },
            prefers_launch,
        };
        let mut point = self.point(situation);
        point.meet(&terms.conditions, &room);
        *situation = Situation {
            values: self.inputs.iter().map(|input| point.scalars[&input.name].1).collect(),
            group: point.local,
            groups: [0, 1, 2].map(|axis| point.global[axis] / point.local[axis]),
            sub_group: point.sub_group,
        };
    }

    pub fn is_kept(&self, terms: &Terms, situation: &Situation) -> bool {
        terms.conditions.is_empty() || {
            let point = self.point(situation);
            terms.conditions.iter().all(|condition| point.keeps_to(condition))
        }
    }
}
