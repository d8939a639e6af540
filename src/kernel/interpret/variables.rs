//! Declares variables, and gives them their first values.

use std::rc::Rc;

use lang_c::ast::{Declaration, Designator, Expression, Initializer, InitializerListItem};
use lang_c::span::Node;

use super::{Event, Interpreter, Item, PerItem, Region, Result, Space, Stop, Value, unsupported};
use crate::kernel::source::declarations::{declared_name, is_local};
use crate::kernel::source::syntax::as_written;
use crate::kernel::source::{Site, Type};

/// Making room for this many values takes the effort of computing one.
const ROOM_PER_EFFORT: usize = 8;
/// One variable may have this many numbers in all of a group's work-items, which is 64 MiB.
const MAX_GROUP_VALUES: usize = 1 << 20;

pub struct Variable<'a> {
    pub name: &'a str,
    pub variable_type: Type,
    pub storage: Storage,
}

pub enum Storage {
    /// The numbers of each of the group's work-items in turn.
    Direct(Vec<Value>),
    /// The number of a region.
    Region(u16),
}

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
            } else if is_local(&declaration.specifiers)
                && !matches!(declared_type.innermost().0, Type::Pointer(_))
            {
                Space::Local
            } else {
                Space::Private
            };
            self.add_variable(name, declared_type.clone(), space, declarator.span.start, items)?;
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
        site: Site,
        items: &[Item],
    ) -> Result<()> {
        let is_direct = space == Space::Private
            && !variable_type.needs_address()
            && !self.program.may_be_addressed(name);
        let storage = if is_direct {
            Storage::Direct(self.unset_for_group(&variable_type)?)
        } else if let Some(&region) = self.declared_regions.get(&site) {
            if space == Space::Private {
                self.regions[usize::from(region) - 1].clear();
            }
            Storage::Region(region)
        } else {
            let element = variable_type.innermost().0.clone();
            let bytes = Some(variable_type.bytes());
            self.regions.push(Region::new(as_written(name), space, element, bytes));
            let region = u16::try_from(self.regions.len()).map_err(|_| Stop::TooLong)?;
            self.declared_regions.insert(site, region);
            self.emit(Event::Declaration(space, &variable_type), items);
            Storage::Region(region)
        };
        let scope = if space == Space::Constant { &mut self.globals } else { &mut self.variables };
        scope.push(Variable { name, variable_type, storage });
        Ok(())
    }

    /// Room for a value in each of the group's work-items.
    pub(super) fn unset_for_group(&self, value_type: &Type) -> Result<Vec<Value>> {
        let count = self.group_size() * value_type.slot_count();
        self.spend(count / ROOM_PER_EFFORT)?;
        if count > MAX_GROUP_VALUES { Err(Stop::TooLong) } else { Ok(vec![Value::unset(); count]) }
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
                self.convert(value, wanted, items)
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
        self.spend(wanted.slot_count() * items.len().max(1))?;
        if wanted.slot_count() * items.len() > MAX_GROUP_VALUES {
            return Err(Stop::TooLong);
        }
        let slots = wanted.slots();
        let mut whole = PerItem::uniform(wanted.clone(), Value::default(), items);
        let (mut place, mut next_slot) = (0, 0);
        for entry in list {
            if !entry.node.designation.is_empty() {
                let Some(designated) = self.designated(&entry.node.designation, wanted) else {
                    return unsupported("a nested designator");
                };
                (place, next_slot) = designated;
            }
            let part = match (&entry.node.initializer.node, wanted) {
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
                    self.convert(value, element, items)?
                }
                (Initializer::Expression(expression), _) => self.evaluate(expression, items)?,
                _ => return unsupported("an unusual initialiser"),
            };
            let part_slots = part.value_type.slots();
            for (numbers, given) in whole.values.chunks_mut(slots.len().max(1)).zip(part.each()) {
                let room = numbers.iter_mut().zip(&slots).skip(next_slot);
                for ((number, slot), (value, own_slot)) in room.zip(given.iter().zip(&part_slots)) {
                    *number = value.converted(own_slot.scalar, slot.scalar);
                }
            }
            (place, next_slot) = (place + 1, next_slot + part_slots.len());
        }
        Ok(whole)
    }

    /// The place of the field or the element that `.name =` or `[index] =` is for, and its first
    /// slot.
    fn designated(&self, designators: &[Node<Designator>], whole: &Type) -> Option<(usize, usize)> {
        let [only] = designators else { return None };
        match (&only.node, whole) {
            (Designator::Member(name), Type::Struct(layout)) => {
                let place = layout.fields.iter().position(|field| field.name == name.node.name)?;
                Some((place, layout.fields[place].first_slot))
            }
            (Designator::Index(index), Type::Array(element, count)) => {
                let place = usize::try_from(self.program.names.evaluate(&index.node)?).ok()?;
                (place < *count).then(|| (place, place * element.slot_count()))
            }
            _ => None,
        }
    }
}
