//! Declares variables, and gives them their first values.

use std::rc::Rc;

use lang_c::ast::{Declaration, Expression, Initializer, InitializerListItem};
use lang_c::span::Node;

use super::memory::{Region, Space};
use super::value::Value;
use super::{Interpreter, Item, PerItem, Result, Storage, Variable, unsupported};
use crate::kernel::model::source::declarations::{declared_name, is_local};
use crate::kernel::model::source::types::Type;

impl<'a> Interpreter<'a> {
    pub(super) fn declare(
        &mut self,
        declaration: &'a Declaration,
        is_global: bool,
        items: &[Item],
    ) -> Result<()> {
        let names = &self.program.names;
        let Some(base) = names.declare(declaration) else { return Ok(()) };
        for declared in &declaration.declarators {
            let declarator = &declared.node.declarator;
            let (Some(name), Some(mut declared_type)) =
                (declared_name(&declarator.node), names.derive(base.clone(), &declarator.node))
            else {
                return unsupported("an unknown type");
            };
            let initializer =
                declared.node.initializer.as_ref().map(|initializer| &initializer.node);
            if let (Type::Array(element, 0), Some(Initializer::List(list))) =
                (&declared_type, initializer)
            {
                // The braces around each row may be left out.
                let is_flat = matches!(**element, Type::Array(..))
                    && list.iter().all(|entry| {
                        matches!(entry.node.initializer.node, Initializer::Expression(_))
                    });
                let per_element = if is_flat { element.slot_count().max(1) } else { 1 };
                declared_type = Type::Array(Rc::clone(element), list.len().div_ceil(per_element));
            }
            if let Some(Initializer::Expression(text)) = initializer
                && let Expression::StringLiteral(_) = text.node
            {
                return unsupported("a string as a table");
            }
            let space = if is_global {
                Space::Constant
            } else if is_local(&declaration.specifiers) && !holds_pointers(&declared_type) {
                Space::Local
            } else {
                Space::Private
            };
            self.add_variable(name, declared_type.clone(), space, declarator.span.start)?;
            if let Some(initializer) = initializer {
                let value = self.initial_value(initializer, &declared_type, items)?;
                self.initialise(name, value, items)?;
            }
        }
        Ok(())
    }

    pub(super) fn add_variable(
        &mut self,
        name: &'a str,
        variable_type: Type,
        space: Space,
        site: usize,
    ) -> Result<()> {
        let is_direct = space == Space::Private
            && !variable_type.needs_address()
            && !self.program.may_be_addressed(name);
        let storage = if is_direct {
            self.spend(self.group_size() * variable_type.slot_count() / 8)?;
            Storage::Direct(vec![Value::unset(); self.group_size() * variable_type.slot_count()])
        } else {
            Storage::Region(self.region_for(name, &variable_type, space, site)?)
        };
        let scope = if space == Space::Constant { &mut self.globals } else { &mut self.variables };
        scope.push(Variable { name, variable_type, storage });
        Ok(())
    }

    fn region_for(
        &mut self,
        name: &str,
        variable_type: &Type,
        space: Space,
        site: usize,
    ) -> Result<u16> {
        if let Some(&region) = self.declared_regions.get(&site) {
            if space == Space::Private {
                self.regions[usize::from(region) - 1].clear();
            }
            return Ok(region);
        }
        let (mut element, mut lengths) = (variable_type, Vec::new());
        while let Type::Array(inner, length) = element {
            lengths.push(*length);
            element = inner;
        }
        if space == Space::Local {
            self.trace.local_arrays.push(lengths);
        }
        let region = self.add_region(Region::new(
            name,
            space,
            element.clone(),
            Some(variable_type.bytes()),
        ))?;
        self.declared_regions.insert(site, region);
        Ok(region)
    }

    pub(super) fn initialise(&mut self, name: &str, value: PerItem, items: &[Item]) -> Result<()> {
        match self.variable(name, items)? {
            Some(place) => self.store(&place, &value, items),
            None => Ok(()),
        }
    }

    fn initial_value(
        &mut self,
        initializer: &'a Initializer,
        wanted: &Type,
        items: &[Item],
    ) -> Result<PerItem> {
        match initializer {
            Initializer::Expression(expression) => {
                let value = self.evaluate(expression, items)?;
                self.convert(value, wanted)
            }
            Initializer::List(list) => self.listed_value(list, wanted, items),
        }
    }

    /// The value of a list in braces. What it leaves out is 0.
    pub(super) fn listed_value(
        &mut self,
        list: &'a [Node<InitializerListItem>],
        wanted: &Type,
        items: &[Item],
    ) -> Result<PerItem> {
        let slots = wanted.slots();
        self.spend(slots.len() * items.len())?;
        let mut whole = PerItem::uniform(wanted.clone(), Value::default(), items);
        let mut next_slot = 0;
        for (place, entry) in list.iter().enumerate() {
            let part = match (&entry.node.initializer.node, wanted) {
                _ if !entry.node.designation.is_empty() => {
                    return unsupported("a designated initialiser");
                }
                (nested @ Initializer::List(_), Type::Array(element, _)) => {
                    self.initial_value(nested, element, items)?
                }
                (nested, Type::Struct(layout))
                    if place < layout.fields.len()
                        && next_slot == layout.fields[place].first_slot
                        && !layout.fields[place].field_type.needs_address() =>
                {
                    self.initial_value(nested, &layout.fields[place].field_type, items)?
                }
                (Initializer::List(nested), Type::Struct(layout))
                    if place < layout.fields.len() =>
                {
                    self.listed_value(nested, &layout.fields[place].field_type, items)?
                }
                (Initializer::Expression(expression), Type::Array(element, _))
                    if matches!(**element, Type::Number(..)) =>
                {
                    let value = self.evaluate(expression, items)?;
                    self.convert(value, element)?
                }
                (Initializer::Expression(expression), _) => self.evaluate(expression, items)?,
                _ => return unsupported("an unusual initialiser"),
            };
            let part_slots = part.value_type.slots();
            for (numbers, given) in whole.values.chunks_mut(slots.len().max(1)).zip(part.each()) {
                let room = numbers.iter_mut().zip(&slots).skip(next_slot);
                for ((number, slot), (value, own_slot)) in room.zip(given.iter().zip(&part_slots)) {
                    *number = value.converted(own_slot.primitive, slot.primitive);
                }
            }
            next_slot += part_slots.len();
        }
        Ok(whole)
    }
}

fn holds_pointers(declared: &Type) -> bool {
    match declared {
        Type::Array(element, _) => holds_pointers(element),
        other => matches!(other, Type::Pointer(_)),
    }
}
