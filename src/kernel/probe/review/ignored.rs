//! Finds sizes, strides and offsets that a kernel is given, and fails to heed.
//!
//! The code shows nothing of an input that it never uses, so this can miss one with an unusual
//! name. Kernels that share one list of parameters each leave several unused, which then says
//! nothing.

use crate::kernel::checkers::{Kind, verb};
use crate::kernel::interpret::Provenance;
use crate::kernel::plan::study::names::{self, Named};
use crate::kernel::plan::study::{Input, Purpose, Study, Terms, Trial};
use crate::kernel::probe::review::{Need, Suspicion};
use crate::kernel::source::Type;
use crate::kernel::trace::{AccessKey, Accesses};

/// A missing guard is shown with a count that leaves this many work-items over.
const SPARE_ITEMS: usize = 3;

/// A kernel that never uses more integers than this shares its parameters with others.
const MAX_UNUSED: usize = 2;

type Access<'a> = (&'a AccessKey, &'a Accesses);

pub struct IgnoredInputs<'a> {
    pub study: &'a Study<'a>,
    pub trial: &'a Trial,
    pub terms: &'a Terms,
}

impl IgnoredInputs<'_> {
    pub fn add_to(&self, suspicions: &mut Vec<Suspicion>, needs: &mut Vec<Need>) {
        let with = |purpose| self.study.with_purpose(purpose);
        let inputs = || self.study.inputs.iter();
        let is_shared =
            inputs().filter(|input| !input.scalar.is_float() && self.is_unused(input)).count()
                > MAX_UNUSED;
        if let Some((suspicion, axis, size)) =
            (0..self.study.dimensions).find_map(|axis| self.unguarded(axis))
        {
            // A kernel that fixes its group, and has no test at all, is the fast one for sizes that
            // fit.
            let is_plain = is_shared
                || (self.study.required_group.is_some()
                    && self.trial.trace.limits.guards.is_empty());
            // Of several unused sizes, only a name tells which is the axis's.
            let is_sure = !is_shared || names::axis(&size.name) == Some(axis);
            needs.extend(Need::exact_launch([(axis, size)], is_plain).filter(|_| is_sure));
            suspicions.extend((!is_plain).then_some(suspicion));
        }
        let is_telling = |input: &Input| !is_shared || !self.is_unused(input);
        let offsets = with(Purpose::Offset)
            .filter(|(_, own)| is_telling(own) && self.terms.stated.get(&own.name) != Some(&0.0));
        suspicions.extend(offsets.filter_map(|(place, _)| {
            self.ignored_offset(place).or_else(|| self.ignored_field(place))
        }));
        if !is_shared {
            suspicions
                .extend(with(Purpose::Switch).find_map(|(_, input)| self.ignored_origin(input)));
            suspicions.extend(inputs().find_map(|input| self.ignored_stride(input)));
            suspicions.extend(inputs().find_map(|input| self.replaced_size(input)));
        }
    }

    /// The accesses to buffers and images, with the writes first.
    fn accesses(&self) -> impl Iterator<Item = Access<'_>> + Clone {
        let is_local = |key: &AccessKey| self.study.parameters[key.target.parameter].is_local;
        let all = self.trial.trace.accesses.iter().filter(move |(key, _)| !is_local(key));
        all.clone().filter(|(key, _)| key.is_write).chain(all.filter(|(key, _)| !key.is_write))
    }

    fn buffer(&self, key: &AccessKey) -> &str {
        &self.study.parameters[key.target.parameter].name
    }

    /// Only a scalar counts. A struct is often shared by kernels that each need a part of it.
    fn is_unused(&self, input: &Input) -> bool {
        let is_scalar =
            input.parameter.is_some_and(|place| self.study.parameters[place].name == input.name);
        is_scalar
            && !self.study.outline.mentions(&input.name)
            && !self.study.program.may_mention(self.study.kernel, &input.name)
    }

    /// `how` ends a message that begins like "it reads x".
    fn suspect(&self, kind: Kind, (key, accesses): Access, how: &str) -> Suspicion {
        let message = format!("it {} {} {how}", verb(key.is_write), self.buffer(key));
        Suspicion::new(self.study, self.trial, kind, accesses.statement, message)
    }

    /// An axis that nothing limits, in a kernel that was given a size for it. Returns those two
    /// too.
    fn unguarded(&self, axis: usize) -> Option<(Suspicion, usize, &Input)> {
        let study = self.study;
        let is_limited = |inputs| {
            study.inputs.iter().any(|input| input.purpose == Purpose::Size && input.is_in(inputs))
        };
        let guards = || self.trial.trace.guards_on(axis).filter(|guard| is_limited(guard.inputs));
        let (is_guarded, is_stopped) =
            (guards().next().is_some(), guards().any(|guard| !guard.is_clamp));
        let is_named_size = |input: &Input| {
            matches!(input.purpose, Purpose::Size | Purpose::Stride)
                && names::meaning(&input.name) == Named::Size
        };
        let sizes = study.inputs.iter().enumerate().filter(|(_, input)| is_named_size(input));
        let suits_axis = |input: &Input| {
            study.dimensions == 1 || names::axis(&input.name).is_none_or(|named| named == axis)
        };
        let mut moving = self.accesses().filter(|(_, accesses)| {
            accesses.origin.contains(Provenance::position(axis)) && !accesses.bytes.is_empty()
        });
        let unused =
            sizes.clone().filter(|(_, own)| !is_guarded && self.is_unused(own) && suits_axis(own));
        let unused = unused.min_by_key(|(_, size)| names::axis(&size.name) != Some(axis));
        let is_by_position = |accesses: &Accesses| {
            // A kernel that has a group for each row has no spare groups.
            accesses.origin.contains(Provenance::GLOBAL_ID)
                || (self.trial.trace.joins_places[axis]
                    && !study
                        .with_purpose(Purpose::Small)
                        .any(|(_, own)| own.is_in(accesses.inputs)))
        };
        let size_for = |accesses: &Accesses| match unused {
            Some(_) => unused.filter(|_| is_by_position(accesses)),
            None => {
                sizes.clone().find(|size| !is_stopped && self.is_row_length(*size, accesses, axis))
            }
        };
        let ((key, accesses), (place, size)) =
            moving.find_map(|own| Some((own, size_for(own.1)?)))?;
        let why =
            if unused.is_some() { "the code never uses" } else { "nothing holds the index to" };
        let items = self.trial.situation.items()[axis];
        let mut point = study.point(&self.trial.situation);
        let mut allows = |count: &usize| {
            point.scalars.insert(size.name.clone(), (size.scalar, *count as f64));
            self.terms.conditions.iter().all(|condition| point.keeps_to(condition))
        };
        let count = match self.terms.stated.get(&size.name) {
            Some(&stated) => Some(stated as usize).filter(|&count| count < items)?,
            None => (items.saturating_sub(self.trial.situation.group[axis]) + 1
                ..=items.checked_sub(SPARE_ITEMS)?)
                .rev()
                .find(&mut allows)?,
        };
        let (name, kind) = (&size.name, Kind::MISSING_GUARD);
        let mut suspicion =
            self.suspect(kind, (key, accesses), &format!("past the count: {why} {name}"));
        suspicion.message.insert_str(0, &format!("with {name}={count} and {items} work-items "));
        suspicion.situation.values[place] = count as f64;
        if key.target.coordinate.is_none() && self.is_unused(size) {
            let bytes = (accesses.bytes.most.saturating_add(1).max(0) as u64)
                .div_ceil(items as u64)
                .saturating_mul(count as u64);
            suspicion.overrun = Some((key.target.parameter, bytes));
        }
        Some((suspicion, axis, size))
    }

    /// Whether a size is the stride of rows whose columns are the unguarded axis. Grids and tiles
    /// are often launched with exactly their sizes, so this is suspect only in a kernel that guards
    /// another axis, or that runs over a plain list.
    fn is_row_length(
        &self,
        (place, size): (usize, &Input),
        accesses: &Accesses,
        axis: usize,
    ) -> bool {
        let situation = &self.trial.situation;
        let columns = accesses.columns.most.saturating_add(1);
        let Some(&stride) = accesses.rows.keys().next() else { return false };
        let guards_another = self.study.inputs.iter().any(|input| {
            input.axis.is_some_and(|other| other != axis) && input.is_in(self.study.uses.item_limit)
        });
        let is_plain_list = self.study.dimensions == 1
            && !self.study.outline.uses_groups()
            && !self.study.takes_any_size();
        let is_unlimited = !size.is_in(self.study.uses.limit | self.study.uses.edge);
        (is_plain_list || (guards_another && is_unlimited))
            && size.is_in(accesses.inputs)
            && columns as f64 * situation.values[place]
                == stride as f64 * situation.items()[axis] as f64
    }

    fn ignored_offset(&self, place: usize) -> Option<Suspicion> {
        let offset = &self.study.inputs[place];
        let name = &offset.name;
        let lacks_it = |(_, accesses): &Access| {
            !offset.is_in(accesses.inputs)
                && accesses.origin.varies()
                && !accesses.origin.contains(Provenance::DATA)
        };
        let is_namesake = |(key, _): &Access| names::is_offset_of(name, self.buffer(key));
        let (key, accesses) = if self.is_unused(offset) {
            self.accesses()
                .find(is_namesake)
                .or_else(|| self.accesses().next())
                .filter(|_| names::says_offset(name) || self.study.dimensions == 1)?
        } else if !names::says_offset(name)
            || offset.is_in(self.study.uses.limit | self.study.uses.subtrahend)
        {
            return None;
        } else if self.accesses().any(|access| is_namesake(&access))
            && offset.is_in(self.study.uses.index)
        {
            self.accesses().filter(is_namesake).find(lacks_it)?
        } else {
            self.accesses().filter(lacks_it).find(|(key, _)| self.has_it_elsewhere(offset, key))?
        };
        let how = if self.is_unused(offset) { ", which the code never uses" } else { "" };
        let how = format!("without {name}={}{how}", self.trial.situation.values[place]);
        Some(self.suspect(Kind::IGNORED_OFFSET, (key, accesses), &how))
    }

    /// The offset of a view whose buffer is read without it. An output's is often 0, since it was
    /// just made.
    fn ignored_field(&self, place: usize) -> Option<Suspicion> {
        let (study, offset) = (self.study, &self.study.inputs[place]);
        let (view, uses) = (
            offset
                .parameter
                .filter(|_| offset.name.contains('.') && names::says_offset(&offset.name))?,
            &study.uses,
        );
        let is_used = |input: &Input| {
            input.is_in(uses.index | uses.limit | uses.addend | uses.subscript)
                || study.outline.mentions(&input.name)
        };
        let is_pointer = |place: &usize| {
            study
                .parameters
                .get(*place)
                .is_some_and(|own| matches!(own.parameter_type, Type::Pointer(_)))
        };
        let buffer = [view.wrapping_sub(1), view + 1]
            .into_iter()
            .find(is_pointer)
            .filter(|_| offset.is_in(!0) && !is_used(offset))?;
        let (key, accesses) = self.accesses().find(|(key, own)| {
            key.target.parameter == buffer && !key.is_write && own.origin.varies()
        })?;
        let has_own_strides = study
            .with_purpose(Purpose::Stride)
            .any(|(_, own)| own.parameter == Some(view) && own.is_in(accesses.inputs));
        let others = study
            .with_purpose(Purpose::Offset)
            .filter(|(_, own)| own.identifier() == offset.identifier());
        let has_another = others.clone().any(|(_, own)| own.is_in(accesses.inputs));
        let how = format!(
            "without {}={}, which the code never uses",
            offset.name, self.trial.situation.values[place]
        );
        ((has_own_strides || others.clone().any(|(_, own)| is_used(own))) && !has_another)
            .then(|| self.suspect(Kind::IGNORED_OFFSET, (key, accesses), &how))
    }

    /// A size that is never used, while another holds two axes.
    fn replaced_size(&self, size: &Input) -> Option<Suspicion> {
        (self.is_unused(size) && names::is_problem_size(&size.name)).then_some(())?;
        let guards = &self.trial.trace.limits.guards;
        let holds = |other: &Input, axis: usize| {
            guards.values().any(|guard| guard.axis == axis && other.is_in(guard.inputs))
        };
        let (_, other) = self
            .study
            .with_purpose(Purpose::Size)
            .find(|(_, other)| holds(other, 0) && holds(other, 1))?;
        let (&site, _) = guards.iter().rfind(|(_, guard)| other.is_in(guard.inputs))?;
        let message =
            format!("both axes are held to {}, and the code never uses {}", other.name, size.name);
        Some(Suspicion::new(self.study, self.trial, Kind::WRONG_COUNT, site, message))
    }

    /// One coordinate of a corner is never used, while the other is added to an index.
    fn ignored_origin(&self, input: &Input) -> Option<Suspicion> {
        let is_sibling = |other: &Input| {
            self.is_unused(input)
                && names::are_coordinates(&input.name, &other.name)
                && other.is_in(self.study.uses.addend)
        };
        let (_, sibling) =
            self.study.with_purpose(Purpose::Small).find(|(_, other)| is_sibling(other))?;
        let (key, accesses) =
            self.accesses().find(|(_, accesses)| sibling.is_in(accesses.inputs))?;
        let how =
            format!("with {} but without {}, which the code never uses", sibling.name, input.name);
        Some(self.suspect(Kind::IGNORED_OFFSET, (key, accesses), &how))
    }

    /// Whether the buffer is accessed with the offset too. If it is read both with and without,
    /// the offset is a distance between two operands.
    fn has_it_elsewhere(&self, offset: &Input, lacking: &AccessKey) -> bool {
        let same_buffer = self.accesses().filter(|(key, _)| key.target == lacking.target);
        let is_read = |with| {
            same_buffer
                .clone()
                .any(|(key, accesses)| !key.is_write && offset.is_in(accesses.inputs) == with)
        };
        // An offset that is added again and again is a step.
        let with_it = same_buffer.clone().filter(|(_, accesses)| offset.is_in(accesses.inputs));
        let mut with_it = with_it.map(|(_, accesses)| accesses.offsets);
        let is_fixed = with_it.next().is_some_and(|first| {
            first.most != 0 && first.most == first.least && with_it.all(|other| other == first)
        });
        is_fixed && !(is_read(true) && is_read(false))
    }

    /// A stride that is never used, while some buffer's rows lie a size or another's stride apart.
    fn ignored_stride(&self, stride: &Input) -> Option<Suspicion> {
        let is_kin = |(_, other): (usize, &Input)| {
            names::are_numbered_alike(&stride.name, &other.name)
                && other.is_in(self.study.uses.index)
        };
        let is_numbered = || {
            !self.study.outline.mentions(stride.identifier())
                && self.study.with_purpose(Purpose::Stride).any(is_kin)
        };
        let is_ignored =
            if names::is_stride(&stride.name) { self.is_unused(stride) } else { is_numbered() };
        if !is_ignored {
            return None;
        }
        let buffers_using = |other: &Input| {
            let using = self.accesses().filter(|(_, accesses)| other.is_in(accesses.inputs));
            let mut using = using.map(|(key, _)| key.target);
            using.next().map_or(0, |first| 1 + usize::from(using.any(|target| target != first)))
        };
        let has_own_stride = |accesses: &Accesses| {
            self.study.with_purpose(Purpose::Stride).any(|(_, other)| {
                names::meaning(&other.name) == Named::Stride
                    && other.is_in(accesses.inputs)
                    && buffers_using(other) == 1
            })
        };
        let lower = stride.name.to_lowercase();
        // Of numbered strides, the first is often that of the elements, which goes without saying.
        let has_borrowed = |accesses: &Accesses| {
            let used = || {
                self.study
                    .with_purpose(Purpose::Stride)
                    .filter(|(_, other)| other.is_in(accesses.inputs))
            };
            used().any(is_kin) && used().any(|(_, other)| buffers_using(other) > 1)
        };
        let suspects = self.accesses().filter(|(_, accesses)| {
            accesses.origin.varies()
                && if names::is_stride(&stride.name) {
                    !has_own_stride(accesses)
                } else {
                    has_borrowed(accesses)
                }
        });
        let is_namesake = |key: &AccessKey| {
            lower.starts_with(&self.buffer(key).to_lowercase())
                || lower.ends_with(&self.buffer(key).to_lowercase())
        };
        let (key, accesses) = suspects
            .filter(|(key, accesses)| is_namesake(key) || !accesses.rows.is_empty())
            .min_by_key(|(key, _)| !is_namesake(key))?;
        let how = format!("without {}, which the code never uses", stride.name);
        Some(self.suspect(Kind::WRONG_STRIDE, (key, accesses), &how))
    }
}
