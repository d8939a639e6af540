//! Follows which paths of an actual launch rest on a guess, or on a number that the model cannot
//! compute. A fault is proven only where none does.
//!
//! A work-item is in doubt from a doubtful decision to the end of the statement that it decides.
//! What that statement could assign is in doubt afterwards, whether or not the model ran it.

use std::rc::Rc;

use lang_c::ast::{BinaryOperator, DerivedDeclarator, Expression, InitDeclarator, Statement};
use lang_c::span::{Node, Span};
use lang_c::visit::{self, Visit};

use super::variables::Storage;
use super::{Interpreter, Item, Provenance, Result, Value};
use crate::kernel::source::syntax::{call_of, target_of, variable_of};
use crate::kernel::source::{Outline, Program};

/// Code that a decision may run or leave out.
#[derive(Clone, Copy)]
pub enum Decided<'a> {
    Statement(&'a Node<Statement>),
    Expression(&'a Node<Expression>),
    /// The body of a function, which no jump leaves.
    Function(&'a Node<Statement>),
}

/// What some code does, on any of its paths.
#[derive(Default)]
pub struct Effects<'a> {
    pub assigned: Vec<&'a str>,
    /// The pointers and arrays that it may write through.
    written_through: Vec<&'a str>,
    has_barrier: bool,
    /// Whether a `return`, a `break` or a `continue` leads out of it.
    jumps_out: bool,
}

struct EffectFinder<'a> {
    program: &'a Program,
    effects: Effects<'a>,
    loops: usize,
    switches: usize,
    /// Whether the expression at hand may give a pointer that is written through.
    is_in_pointer: bool,
}

fn subscripted(expression: &Node<Expression>) -> Option<&Node<Expression>> {
    let Expression::BinaryOperator(binary) = &expression.node else { return None };
    (binary.node.operator.node == BinaryOperator::Index).then_some(&binary.node.lhs)
}

/// The `x` of `x[i].y`, or else the whole target.
fn array_of(target: &Node<Expression>) -> &Node<Expression> {
    match &target.node {
        Expression::Member(member) => array_of(&member.node.expression),
        _ => subscripted(target).unwrap_or(target),
    }
}

impl<'a> EffectFinder<'a> {
    fn note_pointers(&mut self, visit: impl FnOnce(&mut Self)) {
        if !std::mem::replace(&mut self.is_in_pointer, true) {
            visit(self);
            self.is_in_pointer = false;
        }
    }

    fn note_written_through(&mut self, pointer: &'a Node<Expression>) {
        self.note_pointers(|finder| finder.visit_expression(&pointer.node, &pointer.span));
    }

    fn note_call(&mut self, name: &str, arguments: &'a [Node<Expression>]) {
        let function = self.program.function(name);
        self.effects.has_barrier |= Outline::is_barrier(name)
            || function.is_some_and(|own| self.program.outline(own).has_barriers());
        // A built-in function on numbers takes `x[i]`, and one that writes takes `x` or `&x[i]`.
        let may_point =
            |argument: &&Node<Expression>| function.is_some() || subscripted(argument).is_none();
        for argument in arguments.iter().filter(may_point).filter(|_| !name.starts_with("vload")) {
            self.note_written_through(argument);
        }
    }
}

impl<'a> Visit<'a> for EffectFinder<'a> {
    fn visit_statement(&mut self, statement: &'a Statement, span: &'a Span) {
        let outer = (self.loops, self.switches);
        match statement {
            Statement::While(_) | Statement::DoWhile(_) | Statement::For(_) => self.loops += 1,
            Statement::Switch(_) => self.switches += 1,
            Statement::Return(_) | Statement::Goto(_) => self.effects.jumps_out = true,
            Statement::Continue => self.effects.jumps_out |= self.loops == 0,
            Statement::Break => self.effects.jumps_out |= self.loops + self.switches == 0,
            _ => {}
        }
        visit::visit_statement(self, statement, span);
        (self.loops, self.switches) = outer;
    }

    fn visit_expression(&mut self, expression: &'a Expression, span: &'a Span) {
        match (expression, target_of(expression)) {
            (Expression::Identifier(name), _) if self.is_in_pointer => {
                self.effects.written_through.push(&name.node.name)
            }
            (_, Some(target)) => match variable_of(target) {
                Some(variable) => self.effects.assigned.push(variable),
                None => self.note_written_through(array_of(target)),
            },
            _ => call_of(expression)
                .into_iter()
                .for_each(|(name, arguments)| self.note_call(name, arguments)),
        }
        visit::visit_expression(self, expression, span);
    }

    /// A pointer that is declared here is gone afterwards, so what it is made from stands for it.
    fn visit_init_declarator(&mut self, declared: &'a InitDeclarator, span: &'a Span) {
        let mut parts = declared.declarator.node.derived.iter();
        if let Some(initializer) = &declared.initializer
            && parts.any(|part| matches!(part.node, DerivedDeclarator::Pointer(_)))
        {
            self.note_pointers(|finder| {
                finder.visit_initializer(&initializer.node, &initializer.span)
            });
        }
        visit::visit_init_declarator(self, declared, span);
    }
}

impl<'a> Interpreter<'a> {
    /// Why a device's work-item may not be where the model's is.
    pub(super) fn doubt(&self, item: Item) -> Provenance {
        self.doubts.get(usize::from(item)).copied().unwrap_or_default()
    }

    /// Notes that a value decides each work-item's path.
    pub(super) fn decide(&mut self, deciders: &[Value], items: &[Item]) {
        for (&item, decider) in items.iter().zip(deciders).take(self.doubts.len()) {
            self.doubts[usize::from(item)] |= decider.doubt();
        }
    }

    /// Runs `code`, in which decisions are made about what `decided` does.
    pub(super) fn deciding<T>(
        &mut self,
        decided: Decided<'a>,
        items: &[Item],
        code: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        if self.doubts.is_empty() {
            return code(self);
        }
        let before: Vec<_> = items.iter().map(|&item| self.doubt(item)).collect();
        let outcome = code(self)?;
        let added = items.iter().zip(before).map(|(&item, old)| (item, self.doubt(item) - old));
        let added: Vec<_> = added.filter(|(_, doubt)| !doubt.is_empty()).collect();
        if added.is_empty() {
            return Ok(outcome);
        }
        let effects = self.effects_of(decided);
        self.spend((effects.assigned.len() + effects.written_through.len()) * added.len() / 4)?;
        self.cast_doubt(&effects, &added);
        if !effects.jumps_out || matches!(decided, Decided::Function(_)) {
            for (item, doubt) in added {
                // A work-item that has waited for an atomic may hold a lock from then on.
                self.doubts[usize::from(item)].remove(doubt - Provenance::ORDER);
            }
        }
        Ok(outcome)
    }

    pub(super) fn effects_of(&mut self, decided: Decided<'a>) -> Rc<Effects<'a>> {
        let span = match decided {
            Decided::Statement(code) | Decided::Function(code) => code.span,
            Decided::Expression(code) => code.span,
        };
        let program = self.program;
        let find = || {
            let mut finder = EffectFinder {
                program,
                effects: Effects::default(),
                loops: 0,
                switches: 0,
                is_in_pointer: false,
            };
            match decided {
                Decided::Statement(code) | Decided::Function(code) => {
                    finder.visit_statement(&code.node, &code.span)
                }
                Decided::Expression(code) => finder.visit_expression(&code.node, &code.span),
            }
            let mut effects = finder.effects;
            for names in [&mut effects.assigned, &mut effects.written_through] {
                names.sort_unstable();
                names.dedup();
            }
            Rc::new(effects)
        };
        self.effects.entry((span.start, span.end)).or_insert_with(find).clone()
    }

    fn cast_doubt(&mut self, effects: &Effects, doubts: &[(Item, Provenance)]) {
        let any = doubts.iter().fold(Provenance::empty(), |any, (_, doubt)| any | *doubt);
        if effects.has_barrier {
            self.barrier_doubt |= any;
        }
        for variable in &mut self.variables[self.frame..] {
            let is_assigned = effects.assigned.contains(&variable.name);
            let is_written_through = effects.written_through.contains(&variable.name);
            let width = variable.variable_type.slot_count();
            match &mut variable.storage {
                _ if !is_assigned && !is_written_through => {}
                Storage::Region(region) => self.regions[usize::from(*region) - 1].doubt |= any,
                Storage::Direct(values) => {
                    for &(item, doubt) in doubts {
                        for value in &mut values[usize::from(item) * width..][..width] {
                            if is_assigned {
                                *value = value.under(doubt);
                            }
                            if is_written_through && value.region != 0 {
                                self.regions[usize::from(value.region) - 1].doubt |= doubt;
                            }
                        }
                    }
                }
            }
        }
    }
}
