//! Statements and calls. Each takes the work-items that reach it, and gives back those
//! that go on.

use lang_c::ast::{BlockItem, Expression, ForInitializer, Label, Statement, SwitchStatement};
use lang_c::span::Node;

use super::doubt::Decided;
use super::variables::{Storage, Variable};
use super::{
    Event, Interpreter, Item, PerItem, Provenance, Result, Space, Stop, Value, unsupported,
};
use crate::kernel::source::{Function, Scalar, Site, Type};

const CALL_DEPTH_LIMIT: usize = 32;

/// The work-items that have left the innermost loop, switch or function early.
#[derive(Default)]
pub struct Jumps {
    breaking: Vec<Item>,
    continuing: Vec<Item>,
    /// The function's result for each of the group's work-items.
    result: Option<PerItem>,
}

/// The parts of any of C's loops.
struct Loop<'a> {
    condition: Option<&'a Node<Expression>>,
    step: Option<&'a Node<Expression>>,
    body: &'a Node<Statement>,
    tests_first: bool,
}

fn merged(mut items: Vec<Item>, mut others: Vec<Item>) -> Vec<Item> {
    if !others.is_empty() {
        items.append(&mut others);
        items.sort_unstable();
    }
    items
}

impl<'a> Interpreter<'a> {
    pub(super) fn call(
        &mut self,
        function: &'a Function,
        arguments: Vec<PerItem>,
        items: &[Item],
    ) -> Result<PerItem> {
        let (Some(result_type), Some(parameters)) = (&function.result, &function.parameters) else {
            return unsupported("an overloaded function, or an unknown type");
        };
        if self.call_depth == CALL_DEPTH_LIMIT {
            return Err(Stop::TooLong);
        } else if parameters.len() != arguments.len() {
            return unsupported("an overloaded function");
        }
        let slots = result_type.slot_count();
        let result =
            PerItem { values: self.unset_for_group(result_type)?, value_type: result_type.clone() };
        let callers_jumps =
            std::mem::replace(&mut self.jumps, Jumps { result: Some(result), ..Jumps::default() });
        let callers_frame = std::mem::replace(&mut self.frame, self.variables.len());
        let callers_statement = self.statement;
        self.call_depth += 1;
        for (parameter, argument) in parameters.iter().zip(arguments) {
            let (name, wanted) = (&parameter.identifier, &parameter.parameter_type);
            let argument = self.convert(argument, wanted, items)?;
            self.add_variable(name, wanted.clone(), Space::Private, parameter.site, items)?;
            self.initialise(name, argument, items)?;
        }
        self.deciding(Decided::Function(&function.body), items, |interpreter| {
            interpreter.execute(&function.body, items.to_vec())
        })?;
        self.call_depth -= 1;
        self.variables.truncate(self.frame);
        (self.frame, self.statement) = (callers_frame, callers_statement);

        let all =
            std::mem::replace(&mut self.jumps, callers_jumps).result.expect("it was set above");
        let values =
            items.iter().flat_map(|&item| &all.values[usize::from(item) * slots..][..slots]);
        Ok(PerItem { values: values.copied().collect(), value_type: all.value_type })
    }

    fn enter(&mut self, site: Site, items: &[Item]) {
        self.statement = site;
        self.emit(Event::Statement, items);
    }

    pub(super) fn execute(
        &mut self,
        statement: &'a Node<Statement>,
        items: Vec<Item>,
    ) -> Result<Vec<Item>> {
        if items.is_empty() {
            return Ok(items);
        }
        self.enter(statement.span.start, &items);
        let scope = self.variables.len();
        let going_on = match statement.node {
            Statement::If(_)
            | Statement::While(_)
            | Statement::DoWhile(_)
            | Statement::For(_)
            | Statement::Switch(_) => {
                self.deciding(Decided::Statement(statement), &items, |interpreter| {
                    interpreter.execute_in_scope(statement, items.clone())
                })?
            }
            _ => self.execute_in_scope(statement, items)?,
        };
        self.variables.truncate(scope);
        Ok(going_on)
    }

    fn execute_in_scope(
        &mut self,
        statement: &'a Node<Statement>,
        items: Vec<Item>,
    ) -> Result<Vec<Item>> {
        Ok(match &statement.node {
            Statement::Compound(block) => {
                block.iter().try_fold(items, |items, part| self.execute_part(part, items))?
            }
            Statement::Expression(expression) => {
                if let Some(expression) = expression {
                    self.evaluate(expression, &items)?;
                }
                items
            }
            Statement::If(branch) => {
                let was_in_data_branch = self.is_in_data_branch;
                let condition = self.evaluate(&branch.node.condition, &items)?;
                self.branch_on(&condition, false, &items)?;
                let (taken, mut others) = condition.partition(&items);
                let taken = self.execute(&branch.node.then_statement, taken)?;
                if let Some(alternative) = &branch.node.else_statement {
                    others = self.execute(alternative, others)?;
                }
                self.is_in_data_branch = was_in_data_branch;
                merged(taken, others)
            }
            Statement::While(whole) => {
                let (condition, body) = (Some(&*whole.node.expression), &whole.node.statement);
                self.repeat(&Loop { condition, step: None, body, tests_first: true }, items)?
            }
            Statement::DoWhile(whole) => {
                let (condition, body) = (Some(&*whole.node.expression), &whole.node.statement);
                self.repeat(&Loop { condition, step: None, body, tests_first: false }, items)?
            }
            Statement::For(whole) => {
                match &whole.node.initializer.node {
                    ForInitializer::Declaration(declaration) => {
                        self.declare(&declaration.node, false, &items)?
                    }
                    ForInitializer::Expression(expression) => {
                        _ = self.evaluate(expression, &items)?
                    }
                    _ => {}
                }
                let (condition, step) =
                    (whole.node.condition.as_deref(), whole.node.step.as_deref());
                if let Some(step) = step {
                    self.mark_counters(step);
                }
                let body = &whole.node.statement;
                self.repeat(&Loop { condition, step, body, tests_first: true }, items)?
            }
            Statement::Switch(switch) => self.switch(&switch.node, &items)?,
            Statement::Labeled(labeled) => self.execute(&labeled.node.statement, items)?,
            Statement::Break => {
                self.jumps.breaking.extend(items);
                Vec::new()
            }
            Statement::Continue => {
                self.jumps.continuing.extend(items);
                Vec::new()
            }
            Statement::Return(value) => {
                if let Some(value) = value {
                    self.give_back(value, &items)?;
                }
                Vec::new()
            }
            Statement::Goto(_) => return unsupported("goto"),
            Statement::Asm(_) => return unsupported("assembly"),
        })
    }

    fn execute_part(&mut self, part: &'a Node<BlockItem>, items: Vec<Item>) -> Result<Vec<Item>> {
        match &part.node {
            BlockItem::Statement(statement) => self.execute(statement, items),
            BlockItem::Declaration(declaration) if !items.is_empty() => {
                self.enter(part.span.start, &items);
                self.declare(&declaration.node, false, &items).map(|()| items)
            }
            _ => Ok(items),
        }
    }

    fn give_back(&mut self, value: &'a Node<Expression>, items: &[Item]) -> Result<()> {
        let value = self.evaluate(value, items)?;
        let Some(mut result) = self.jumps.result.take() else { return Ok(()) };
        let value = self.convert(value, &result.value_type, items)?;
        for (&item, numbers) in items.iter().zip(value.each()) {
            let room = &mut result.values[usize::from(item) * numbers.len()..];
            for (kept, number) in room.iter_mut().zip(numbers) {
                *kept = number.under(self.doubt(item));
            }
        }
        self.jumps.result = Some(result);
        Ok(())
    }

    fn branch_on(&mut self, deciders: &PerItem, is_loop: bool, items: &[Item]) -> Result<()> {
        if deciders.value_type == Type::Void {
            return unsupported("the value of a block");
        }
        self.emit(Event::Branch { deciders, is_loop }, items);
        self.decide(&deciders.values, items);
        self.is_in_data_branch |=
            deciders.values.iter().any(|own| own.origin.contains(Provenance::DATA));
        Ok(())
    }

    /// A loop's counter varies from its first value on, although that is a constant or an argument.
    fn mark_counters(&mut self, step: &'a Node<Expression>) {
        for name in &self.effects_of(Decided::Expression(step)).assigned {
            let variable = self.variables[self.frame..].iter_mut().rfind(|own| own.name == *name);
            if let Some(Variable { storage: Storage::Direct(values), .. }) = variable {
                values
                    .iter_mut()
                    .for_each(|value| *value = value.made_varying(Provenance::COUNTER));
            }
        }
    }

    fn repeat(&mut self, parts: &Loop<'a>, mut items: Vec<Item>) -> Result<Vec<Item>> {
        let (header, was_in_data_branch) = (self.statement, self.is_in_data_branch);
        let outer_breaking = std::mem::take(&mut self.jumps.breaking);
        let outer_continuing = std::mem::take(&mut self.jumps.continuing);
        let mut tests = parts.tests_first;
        while !items.is_empty() {
            self.spend(0)?;
            if let Some(condition) = parts.condition.filter(|_| tests) {
                let condition = self.evaluate(condition, &items)?;
                self.branch_on(&condition, true, &items)?;
                let (staying, leaving) = condition.partition(&items);
                self.jumps.breaking.extend(leaving);
                items = staying;
            }
            tests = true;
            items = self.execute(parts.body, items)?;
            items = merged(items, std::mem::take(&mut self.jumps.continuing));
            self.statement = header;
            if let Some(step) = parts.step.filter(|_| !items.is_empty()) {
                self.evaluate(step, &items)?;
            }
        }
        (self.jumps.continuing, self.is_in_data_branch) = (outer_continuing, was_in_data_branch);
        Ok(merged(items, std::mem::replace(&mut self.jumps.breaking, outer_breaking)))
    }

    fn switch(&mut self, switch: &'a SwitchStatement, items: &[Item]) -> Result<Vec<Item>> {
        let Statement::Compound(block) = &switch.statement.node else {
            return unsupported("a switch without braces");
        };
        let chosen = self.evaluate(&switch.expression, items)?;
        let was_in_data_branch = self.is_in_data_branch;
        self.branch_on(&chosen, false, items)?;
        self.spend(block.len() * items.len().isqrt())?;
        let scalar = chosen.scalar().common(chosen.scalar());
        let labels: Vec<_> =
            block.iter().map(|part| self.labels(part, scalar)).collect::<Result<_>>()?;
        let entry_of = |label| labels.iter().position(|labels| labels.contains(&label));
        let entry = |value: &Value| entry_of(Some(value.bits)).or(entry_of(None));
        let entries = Vec::from_iter(chosen.values.iter().map(entry).zip(items));
        let entering = |part| {
            Vec::from_iter(entries.iter().filter(|(own, _)| *own == part).map(|(_, item)| **item))
        };

        let outer_breaking = std::mem::replace(&mut self.jumps.breaking, entering(None));
        let mut running = Vec::new();
        for (place, part) in block.iter().enumerate() {
            running = self.execute_part(part, merged(running, entering(Some(place))))?;
        }
        self.is_in_data_branch = was_in_data_branch;
        Ok(merged(running, std::mem::replace(&mut self.jumps.breaking, outer_breaking)))
    }

    /// The cases that lead to a part of a switch. `None` is `default`.
    fn labels(&self, part: &Node<BlockItem>, scalar: Scalar) -> Result<Vec<Option<i64>>> {
        let mut labels = Vec::new();
        let BlockItem::Statement(first) = &part.node else { return Ok(labels) };
        let mut statement = first;
        while let Statement::Labeled(labeled) = &statement.node {
            match &labeled.node.label.node {
                Label::Default => labels.push(None),
                Label::Case(value)
                    if let Some(value) = self.program.names.evaluate(&value.node) =>
                {
                    labels.push(Some(scalar.wrapped(value) as i64))
                }
                _ => return unsupported("an unusual label"),
            }
            statement = &labeled.node.statement;
        }
        Ok(labels)
    }
}
