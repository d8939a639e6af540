//! Finds sizes, strides and offsets that a kernel is given, and fails to heed.

use crate::kernel::model::names::{self, Named};
use crate::kernel::model::run::trace::{AccessKey, Accesses};
use crate::kernel::model::run::value::Provenance;
use crate::kernel::model::study::suspicion::{Kind, Suspicion, verb};
use crate::kernel::model::study::trial::Trial;
use crate::kernel::model::study::{Input, Purpose, Study};

type Access<'a> = (&'a AccessKey, &'a Accesses);

pub struct IgnoredInputs<'a> {
    pub study: &'a Study<'a>,
    pub trial: &'a Trial,
}

impl IgnoredInputs<'_> {
    pub fn suspicions(&self) -> Vec<Suspicion> {
        let mut found: Vec<_> =
            (0..self.study.dimensions).find_map(|axis| self.unguarded(axis)).into_iter().collect();
        found.extend(
            self.study
                .with_purpose(Purpose::Offset)
                .filter_map(|(place, _)| self.ignored_offset(place)),
        );
        found.extend(
            self.study
                .with_purpose(Purpose::Switch)
                .find_map(|(_, input)| self.ignored_origin(input)),
        );
        found.extend(
            self.study
                .with_purpose(Purpose::Stride)
                .find_map(|(_, stride)| self.ignored_stride(stride)),
        );
        found
    }

    /// The accesses to buffers and images, with the writes first.
    fn accesses(&self) -> impl Iterator<Item = Access<'_>> + Clone {
        let all = self
            .trial
            .trace
            .accesses
            .iter()
            .filter(|(key, _)| !self.study.parameters[key.target.parameter].is_local);
        all.clone().filter(|(key, _)| key.is_write).chain(all.filter(|(key, _)| !key.is_write))
    }

    fn buffer(&self, key: &AccessKey) -> &str {
        &self.study.parameters[key.target.parameter].name
    }

    /// Only a scalar counts. A struct is often shared by kernels that each need a part of it.
    fn is_unused(&self, input: &Input) -> bool {
        let is_scalar =
            input.parameter.is_some_and(|place| self.study.parameters[place].name == input.name);
        is_scalar && !self.study.words.contains(&input.name.as_str())
    }

    fn suspect(&self, kind: Kind, accesses: &Accesses, message: String) -> Suspicion {
        Suspicion {
            kind,
            line: self.study.program.line(accesses.statement),
            message,
            situation: self.trial.situation.clone(),
            overrun: None,
        }
    }

    /// An axis that nothing limits, in a kernel that was given a size for it.
    fn unguarded(&self, axis: usize) -> Option<Suspicion> {
        let study = self.study;
        let is_limited = |inputs| {
            study.inputs.iter().any(|input| input.purpose == Purpose::Size && input.is_in(inputs))
        };
        let is_guarded = self
            .trial
            .trace
            .guards
            .values()
            .any(|guard| guard.axis == axis && is_limited(guard.inputs));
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
        let unused = sizes
            .clone()
            .filter(|(_, size)| !is_guarded && self.is_unused(size) && suits_axis(size));
        let ((key, accesses), (place, size), why) =
            match unused.min_by_key(|(_, size)| names::axis(&size.name) != Some(axis)) {
                Some(unused) => (
                    moving.find(|(_, accesses)| {
                        study.words.contains(&"get_global_id")
                            || !study
                                .with_purpose(Purpose::Small)
                                .any(|(_, small)| small.is_in(accesses.inputs))
                    })?,
                    unused,
                    "the code never uses",
                ),
                None => {
                    let (access, size) = moving.find_map(|access| {
                        Some((
                            access,
                            sizes.clone().find(|size| self.is_row_length(*size, access.1, axis))?,
                        ))
                    })?;
                    (access, size, "nothing holds the index to")
                }
            };
        let items = self.trial.situation.items()[axis];
        // A count that leaves the last work-group partly idle.
        let count = items.checked_sub(3).filter(|&count| count > 0)?;
        let (buffer, name) = (self.buffer(key), &size.name);
        let message = format!(
            "with {name}={count} and {items} work-items it {} {buffer} past the count: \
             {why} {name}",
            verb(key.is_write)
        );
        let mut suspicion = self.suspect(Kind::MissingGuard, accesses, message);
        suspicion.situation.values[place] = count as f64;
        if key.target.coordinate.is_none() && self.is_unused(size) {
            let bytes = (accesses.bytes.most.saturating_add(1).max(0) as u64)
                .div_ceil(items as u64)
                .saturating_mul(count as u64);
            suspicion.overrun = Some((key.target.parameter, bytes));
        }
        Some(suspicion)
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
        let is_plain_list =
            self.study.dimensions == 1 && !self.study.uses_groups() && !self.study.takes_any_size();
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
        let message = format!(
            "it {} {} without {name}={}{how}",
            verb(key.is_write),
            self.buffer(key),
            self.trial.situation.values[place]
        );
        Some(self.suspect(Kind::IgnoredOffset, accesses, message))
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
        let message = format!(
            "it {} {} with {} but without {}, which the code never uses",
            verb(key.is_write),
            self.buffer(key),
            sibling.name,
            input.name
        );
        Some(self.suspect(Kind::IgnoredOffset, accesses, message))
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
        let mut with_it = same_buffer
            .clone()
            .filter(|(_, accesses)| offset.is_in(accesses.inputs))
            .map(|(_, accesses)| accesses.offsets);
        let is_fixed = with_it.next().is_some_and(|first| {
            first.most != 0 && first.most == first.least && with_it.all(|other| other == first)
        });
        is_fixed && !(is_read(true) && is_read(false))
    }

    /// A stride that is never used, while some buffer's rows lie a size or another's stride apart.
    fn ignored_stride(&self, stride: &Input) -> Option<Suspicion> {
        if !self.is_unused(stride) || names::meaning(&stride.name) != Named::Stride {
            return None;
        }
        let buffers_using = |other: &Input| {
            let mut using = self
                .accesses()
                .filter(|(_, accesses)| other.is_in(accesses.inputs))
                .map(|(key, _)| key.target);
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
        let suspects = self
            .accesses()
            .filter(|(_, accesses)| accesses.origin.varies() && !has_own_stride(accesses));
        let is_namesake = |key: &AccessKey| {
            lower.starts_with(&self.buffer(key).to_lowercase())
                || lower.ends_with(&self.buffer(key).to_lowercase())
        };
        let (key, accesses) = suspects
            .filter(|(key, accesses)| is_namesake(key) || !accesses.rows.is_empty())
            .min_by_key(|(key, _)| !is_namesake(key))?;
        let message = format!(
            "it {} {} without {}, which the code never uses",
            verb(key.is_write),
            self.buffer(key),
            stride.name
        );
        Some(self.suspect(Kind::WrongStride, accesses, message))
    }
}
