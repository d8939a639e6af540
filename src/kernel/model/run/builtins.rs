//! OpenCL's built-in functions that know of work-items or touch memory.

use std::rc::Rc;

use lang_c::ast::BinaryOperator;

use super::arithmetic::chosen_by;
use super::doubt::is_barrier;
use super::memory::{Space, UNKNOWN, made_up};
use super::place::Place;
use super::races::TouchKind;
use super::trace::{AccessKey, Accessed, Class, Fault, Outside, Site};
use super::value::{Provenance, Value};
use super::{Interpreter, Item, Passed, PerItem, Result, unsupported};
use crate::kernel::model::source::types::{FLOAT, INT, Primitive, SIZE_T, Type};

/// The value that `prelude.cl` gives `CLK_LOCAL_MEM_FENCE`.
const LOCAL_FENCE: i64 = 1;

impl Interpreter<'_> {
    pub(super) fn call_built_in(
        &mut self,
        name: &str,
        arguments: Vec<PerItem>,
        site: Site,
        items: &[Item],
    ) -> Result<PerItem> {
        let nothing = PerItem::uniform(Type::Void, Value::default(), items);
        if let Some(query) = name.strip_prefix("get_image_") {
            self.image_size(query, &arguments, items)
        } else if let Some(query) = name.strip_prefix("get_") {
            self.work_item_query(query, &arguments, items)
        } else if let Some(operation) = name.strip_prefix("atomic_").or(name.strip_prefix("atom_"))
        {
            self.atomic(operation, arguments, site, items)
        } else if let Some(suffix) = name.strip_prefix("read_image") {
            Ok(self.read_image(suffix, &arguments, site, items))
        } else if name.starts_with("write_image") {
            self.write_image(&arguments, site, items).map(|()| nothing)
        } else if name.starts_with("vload") || name.starts_with("vstore") {
            self.vector_access(name, arguments, site, items)
        } else if is_barrier(name) {
            let fences = arguments
                .first()
                .filter(|_| name != "wait_group_events")
                .and_then(|fences| fences.values.first());
            self.barrier(fences.is_none_or(|fences| fences.bits & LOCAL_FENCE != 0), items);
            Ok(nothing)
        } else if name.ends_with("mem_fence") || matches!(name, "printf" | "prefetch") {
            Ok(nothing)
        } else if name == "async_work_group_copy" {
            self.copy_as_group(&arguments, site, items)
        } else if name.contains("_group_") {
            unsupported(name)
        } else {
            self.mathematics(name, arguments, site, items)
        }
    }

    fn barrier(&mut self, orders_local: bool, items: &[Item]) {
        let (arrived, group) = (items.len(), self.items_run);
        if arrived == 0 {
            return;
        } else if arrived < group {
            let doubt = self.doubts.iter().fold(self.group_doubt(), |any, doubt| any | *doubt);
            let fault = |_: &Self| Fault::DivergentBarrier { arrived, group };
            self.report((self.statement, Class::DivergentBarrier), doubt, 0, fault);
            // The model lets them through, and a device may do anything.
            self.barrier_doubt |= Provenance::INEXACT;
        }
        self.barriers += 1;
        self.local_barriers += u32::from(orders_local);
    }

    /// The group's first work-item does the whole copy, and waiting for it counts as a barrier.
    fn copy_as_group(
        &mut self,
        arguments: &[PerItem],
        site: Site,
        items: &[Item],
    ) -> Result<PerItem> {
        let [destination, source, count, _event] = arguments else {
            return unsupported("an overloaded function");
        };
        let Type::Pointer(element) = &source.value_type else {
            return unsupported("an overloaded function");
        };
        if let (Some(0), Some(count)) = (items.first(), count.values.first()) {
            if let Some(region) =
                self.regions.get_mut(usize::from(destination.values[0].region).wrapping_sub(1))
            {
                region.doubt |= count.doubt();
            }
            for index in 0..count.bits {
                let index = Value::integer(index).with_origin(
                    Provenance::COUNTER | (count.origin & Provenance::DATA) | count.doubt(),
                );
                self.note_limit(&index, count, site);
                let [from, to] = [source, destination].map(|pointer| {
                    let first = PerItem {
                        value_type: source.value_type.clone(),
                        values: vec![pointer.values[0]],
                    };
                    Place::at(
                        Type::clone(element),
                        self.moved(first, &PerItem::uniform(Type::scalar(INT), index, &[0]), false)
                            .values,
                        site,
                    )
                });
                let value = self.load(&from, &[0])?;
                self.store(&to, &value, &[0])?;
            }
        }
        Ok(PerItem::uniform(Type::Opaque, Value::default(), items))
    }

    fn work_item_query(
        &mut self,
        query: &str,
        arguments: &[PerItem],
        items: &[Item],
    ) -> Result<PerItem> {
        let (group, groups) = (self.run.group, self.run.groups);
        let (global, offset) = match self.run.actual {
            Some(extent) => (extent.global, extent.offset),
            None => ([0, 1, 2].map(|axis| group[axis] * groups[axis]), [0; 3]),
        };
        let by_group = self.group_doubt();
        let by_launch =
            Provenance::guessed_if(self.run.actual.is_some_and(|extent| extent.is_global_guessed));
        let mut values = Vec::with_capacity(items.len());
        for (place, &item) in items.iter().enumerate() {
            let asked = arguments.first().map_or(Value::default(), |axis| axis.values[place]);
            let axis = asked.bits.clamp(0, 2) as usize;
            let (number, origin) = match query {
                "global_id" => (
                    self.position(item)[axis].wrapping_add(offset[axis]),
                    Provenance::position(axis) | Provenance::GLOBAL_ID,
                ),
                "local_id" => {
                    (self.local_position(item)[axis], Provenance::local_id(axis) | by_group)
                }
                "group_id" => (self.group[axis], Provenance::group(axis) | by_group),
                "global_size" => (global[axis], by_launch),
                "local_size" => {
                    (group[axis].min(global[axis] - self.group[axis] * group[axis]), by_group)
                }
                "enqueued_local_size" => (group[axis], by_group),
                "num_groups" => (groups[axis], by_group | by_launch),
                "work_dim" => (self.run.dimensions, by_launch),
                "global_offset" => (offset[axis], Provenance::empty()),
                _ => return unsupported(format!("get_{query}")),
            };
            let beyond_axes =
                if asked.bits == axis as i64 { asked.doubt() } else { Provenance::INEXACT };
            values.push(Value::integer(number as i64).with_origin(origin | beyond_axes));
        }
        Ok(PerItem { value_type: Type::scalar(SIZE_T), values })
    }

    fn atomic(
        &mut self,
        operation: &str,
        arguments: Vec<PerItem>,
        site: Site,
        items: &[Item],
    ) -> Result<PerItem> {
        let [PerItem { value_type: Type::Pointer(target), values: addresses }, operands @ ..] =
            &arguments[..]
        else {
            return unsupported(format!("atomic_{operation}"));
        };
        let kind =
            if operation.ends_with("xchg") { TouchKind::Exchange } else { TouchKind::Atomic };
        let primitive = target.primitive();
        let mut old_values = Vec::new();
        for (place, (&item, address)) in items.iter().zip(addresses).enumerate() {
            let cell = Place::touched_as(kind, Type::clone(target), vec![*address], site);
            let old = self.load(&cell, &[item])?.values[0];
            let operand = |index: usize| {
                operands.get(index).map_or(Value::integer(1), |operand| {
                    operand.values[place].converted(operand.value_type.primitive(), primitive)
                })
            };
            let given = operand(0).bits;
            let new = match operation {
                "xchg" => operand(0),
                "cmpxchg" => chosen_by(if old.bits == given { operand(1) } else { old }, &old),
                _ => old.derive(
                    &operand(0),
                    match operation {
                        "add" | "inc" => old.bits.wrapping_add(given),
                        "sub" | "dec" => old.bits.wrapping_sub(given),
                        "min" => old.bits.min(given),
                        "max" => old.bits.max(given),
                        "and" => old.bits & given,
                        "or" => old.bits | given,
                        "xor" => old.bits ^ given,
                        _ => return unsupported(format!("atomic_{operation}")),
                    },
                ),
            };
            self.store(
                &cell,
                &PerItem { value_type: Type::clone(target), values: vec![new.wrapped(primitive)] },
                &[item],
            )?;
            // What an atomic returns depends on the order of the work-items.
            old_values.push(old.with_origin(Provenance::DATA | Provenance::ORDER));
            if let Some(parameter) = self.parameter_of(address) {
                self.trace.accumulators.insert(parameter);
            }
        }
        Ok(PerItem { value_type: Type::clone(target), values: old_values })
    }

    /// `vload4(offset, pointer)`, `vstore_half(value, offset, pointer)` and their kin.
    fn vector_access(
        &mut self,
        name: &str,
        mut arguments: Vec<PerItem>,
        site: Site,
        items: &[Item],
    ) -> Result<PerItem> {
        let lanes: usize = name
            .trim_matches(|letter: char| !letter.is_ascii_digit())
            .parse()
            .unwrap_or(1)
            .clamp(1, 16);
        let (Some(pointer), Some(offset)) = (arguments.pop(), arguments.pop()) else {
            return unsupported(name);
        };
        let Type::Pointer(target) = &pointer.value_type else { return unsupported(name) };
        let stored = Type::Number(target.primitive(), lanes);
        let step = if name.contains("a_half") { lanes.next_power_of_two() } else { lanes };
        let steps = Type::Pointer(Rc::new(Type::Array(Rc::clone(target), step)));
        let addresses = self.moved(PerItem { value_type: steps, ..pointer }, &offset, false).values;
        let place = Place::at(stored.clone(), addresses, site);
        match arguments.pop() {
            Some(value) => {
                let value = self.convert(value, &stored)?;
                self.store(&place, &value, items).map(|()| value)
            }
            None if name.contains("_half") => {
                let value = self.load(&place, items)?;
                self.convert(value, &Type::Number(FLOAT, lanes))
            }
            None => self.load(&place, items),
        }
    }

    /// The place of the parameter that an image or a buffer was passed as.
    fn parameter_of(&self, passed: &Value) -> Option<usize> {
        match self.regions.get(usize::from(passed.region).checked_sub(1)?)?.space {
            Space::Argument(parameter) => Some(parameter),
            _ => None,
        }
    }

    fn image_size(&self, query: &str, arguments: &[PerItem], items: &[Item]) -> Result<PerItem> {
        let image = arguments.first().and_then(|image| self.parameter_of(image.values.first()?));
        let sizes = match image.map(|parameter| &self.run.arguments[parameter]) {
            Some(Passed::Image(sizes)) => *sizes,
            _ => Default::default(),
        };
        let asked = match query {
            "width" => &sizes[..1],
            "height" => &sizes[1..2],
            "depth" => &sizes[2..],
            // An array of lines has its size where a plane has its height.
            "array_size" => &[sizes[2].with_origin(Provenance::INEXACT)],
            "dim" => &sizes[..2],
            _ => return unsupported(format!("get_image_{query}")),
        };
        Ok(PerItem {
            value_type: Type::Number(INT, asked.len()),
            values: asked.repeat(items.len()),
        })
    }

    fn read_image(
        &mut self,
        suffix: &str,
        arguments: &[PerItem],
        site: Site,
        items: &[Item],
    ) -> PerItem {
        // A read outside an image is fine if a sampler says what it gives.
        let clamps = |sampler: &PerItem| sampler.values.iter().any(|mode| mode.bits != 0);
        let is_clamped = matches!(arguments, [_, sampler, _] if clamps(sampler));
        if let [image, .., coordinates] = arguments
            && !is_clamped
            && !coordinates.value_type.primitive().is_float()
        {
            self.note_pixels(image, coordinates, site, false, items);
        }
        let primitive = match suffix {
            "i" => INT,
            "ui" => Primitive::Unsigned(4),
            _ => FLOAT,
        };
        let mut values = Vec::new();
        for (&item, coordinates) in
            items.iter().zip(arguments.last().into_iter().flat_map(PerItem::each))
        {
            coordinates.iter().take(2).for_each(|coordinate| self.require_set(item, coordinate));
            self.trace.uses.index |=
                coordinates.iter().fold(0, |inputs, coordinate| inputs | coordinate.inputs);
            let seed = coordinates
                .iter()
                .fold(0u64, |seed, coordinate| seed.rotate_left(20) ^ coordinate.bits as u64);
            values.extend((0..4).map(|lane| {
                made_up(seed.rotate_left(2) ^ lane, primitive, self.run.contents)
                    .with_origin(UNKNOWN)
            }));
        }
        PerItem { value_type: Type::Number(primitive, 4), values }
    }

    fn write_image(&mut self, arguments: &[PerItem], site: Site, items: &[Item]) -> Result<()> {
        let [image, coordinates, pixel] = arguments else { return unsupported("an unusual image") };
        let primitive = pixel.value_type.primitive();
        pixel.values.iter().for_each(|lane| self.trace.note_output(lane, primitive));
        items.iter().zip(pixel.each()).for_each(|(&item, pixel)| self.require_set(item, &pixel[0]));
        self.trace.changed_output |= !pixel.values.is_empty();
        self.note_pixels(image, coordinates, site, true, items);
        Ok(())
    }

    fn note_pixels(
        &mut self,
        image: &PerItem,
        coordinates: &PerItem,
        site: Site,
        is_write: bool,
        items: &[Item],
    ) {
        for ((&item, image), coordinates) in items.iter().zip(&image.values).zip(coordinates.each())
        {
            let Some(parameter) = self.parameter_of(image) else { continue };
            for (axis, coordinate) in coordinates.iter().enumerate().take(3) {
                self.require_set(item, coordinate);
                let key = AccessKey {
                    target: Accessed { parameter, coordinate: Some(axis) },
                    site,
                    is_write,
                };
                self.note_access(key, coordinate, 1, 1);
                if let Passed::Image(sides) = &self.run.arguments[parameter]
                    && self.run.actual.is_some()
                    && !(0..sides[axis].bits).contains(&coordinate.bits)
                {
                    let class = Class::Stray { is_read: !is_write, outside: Outside::Image };
                    let doubt = self.doubt(item) | coordinate.doubt() | sides[axis].doubt();
                    let coordinate = coordinate.bits;
                    self.report(
                        (self.statement, class),
                        doubt,
                        coordinate.unsigned_abs(),
                        |interpreter| {
                            let name =
                                interpreter.regions[usize::from(image.region) - 1].name.clone();
                            Fault::OutsideImage { name, is_write, axis, coordinate }
                        },
                    );
                }
            }
        }
    }

    /// `mad24` and its kin, which keep an index's shape as the operators do.
    pub(super) fn multiply_add(
        &mut self,
        mut arguments: Vec<PerItem>,
        site: Site,
    ) -> Result<PerItem> {
        let addend = if arguments.len() == 3 { arguments.pop() } else { None };
        let (Some(right), Some(left)) = (arguments.pop(), arguments.pop()) else {
            return unsupported("an overloaded function");
        };
        let product = self.binary(&BinaryOperator::Multiply, left, right, site)?;
        match addend {
            Some(addend) => self.binary(&BinaryOperator::Plus, product, addend, site),
            None => Ok(product),
        }
    }
}
