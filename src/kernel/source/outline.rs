//! What the syntax tree tells of a kernel and the functions that it calls, without running them.

use lang_c::ast::BinaryOperator::*;
use lang_c::ast::{
    BinaryOperatorExpression, Expression, ForInitializer, ForStatement, InitDeclarator,
    Initializer, Statement, UnaryOperator,
};
use lang_c::span::{Node, Span};
use lang_c::visit::{self, Visit};
use rustc_hash::{FxHashMap, FxHashSet};

use super::constant::is_ordering;
use super::declarations::declared_name;
use super::program::{Function, Program, Site};
use super::scalar::{FLOAT, INT, Scalar};
use super::syntax::{as_written, call_of, path_of, target_of, variable_of};
use super::types::Type;

/// The default is that of code that could not be parsed: it does nothing.
#[derive(Default)]
pub struct Outline {
    /// The functions that it calls, each with the values of its first argument. One that is no
    /// constant counts as 0.
    calls: FxHashMap<String, FxHashSet<i128>>,
    /// By the name of a variable or a field. A field is counted under its whole path too.
    mentions: FxHashMap<String, Mentions>,
    /// The images that it reads or writes, each with the type of its pixels.
    images: Vec<(String, Scalar)>,
    /// Where each statement of the kernel's own body that is a plain expression begins.
    pub statements: Vec<Site>,
    pub has_loop: bool,
    pub casts_pointers: bool,
    /// Whether a `for` begins at 1 and goes on while its counter is `<=` a limit.
    pub counts_from_one: bool,
}

/// How one name is used.
#[derive(Default)]
struct Mentions {
    count: usize,
    /// How often it only decides a choice, and the constants that it is compared with there.
    choices: usize,
    modes: Vec<i128>,
    is_subtracted: bool,
    /// As a pointer: whether it is moved, or written through.
    is_data: bool,
    /// The axis whose `get_global_id` it is set to.
    position_on: Option<usize>,
    /// The variables that are compared with it, each with whether it is the whole of its side.
    limits: Vec<(String, bool)>,
}

impl Outline {
    pub(super) fn of(program: &Program, kernel: &Function) -> Self {
        let mut finder = Finder { program, outline: Self::default(), unread: Vec::new() };
        finder.visit_statement(&kernel.body.node, &kernel.body.span);
        let statements = std::mem::take(&mut finder.outline.statements);
        while let Some(Function { body, .. }) = finder.unread.pop() {
            finder.visit_statement(&body.node, &body.span);
        }
        Self { statements, ..finder.outline }
    }

    pub fn called(&self) -> impl Iterator<Item = &str> {
        self.calls.keys().map(String::as_str)
    }

    pub fn calls_any(&self, functions: &[&str]) -> bool {
        functions.iter().any(|function| self.calls.contains_key(*function))
    }

    /// Whether one of these functions, such as `get_global_id`, is called for an axis.
    pub fn asks_for(&self, functions: &[&str], axis: usize) -> bool {
        let mut called = functions.iter().filter_map(|function| self.calls.get(*function));
        called.any(|axes| axes.contains(&(axis as i128)))
    }

    /// Whether work-items can tell themselves apart on an axis.
    pub fn has_axis(&self, axis: usize) -> bool {
        self.asks_for(&["get_global_id", "get_local_id", "get_group_id"], axis)
    }

    pub fn dimensions(&self) -> usize {
        (0..3).rfind(|&axis| self.has_axis(axis)).unwrap_or(0) + 1
    }

    pub fn has_barriers(&self) -> bool {
        self.called().any(Self::is_barrier)
    }

    /// Whether all of a group must call a built-in function together.
    pub fn is_barrier(function: &str) -> bool {
        matches!(function, "barrier" | "wait_group_events") || function.starts_with("work_group_")
    }

    /// Whether the size of its work-groups matters to it.
    pub fn uses_groups(&self) -> bool {
        self.calls_any(&["get_local_id", "get_local_size", "get_group_id"])
            || self.has_barriers()
            || self.uses_sub_groups()
    }

    pub fn uses_sub_groups(&self) -> bool {
        self.called().any(|name| name.contains("sub_group"))
    }

    /// Whether its results may rightly depend on the order of its work-items.
    pub fn uses_atomics(&self) -> bool {
        self.called().any(|name| name.starts_with("atomic_") || name.starts_with("atom_"))
    }

    /// Whether the work-items can tell how many they are, and so may take several elements each.
    pub fn knows_its_launch(&self) -> bool {
        self.calls_any(&["get_global_size", "get_num_groups"])
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.mentions.get(name).is_some_and(|mentions| mentions.count > 0)
    }

    /// Whether nothing but the first element behind a pointer is used, and that is only read.
    pub fn reads_only_first(&self, pointer: &str) -> bool {
        self.mentions.get(pointer).is_none_or(|mentions| !mentions.is_data)
    }

    /// The values that make sense for an integer, if the code does nothing but choose by it.
    pub fn modes(&self, name: &str) -> Option<Vec<f64>> {
        let mentions =
            self.mentions.get(name).filter(|own| own.count > 0 && own.count == own.choices)?;
        let modes = std::collections::BTreeSet::from_iter(mentions.modes.iter().chain(&[0, 1]));
        Some(modes.into_iter().map(|&mode| mode as f64).collect())
    }

    /// The axis of the work-item's index that a parameter is compared with: in any way, or if
    /// `is_alone`, as the whole of one side.
    pub fn bounded_axis(&self, name: &str, is_alone: bool) -> Option<usize> {
        // In `x < border || x >= width - border`, the border is no size.
        let limits = &self.mentions.get(name).filter(|mentions| !mentions.is_subtracted)?.limits;
        let indexes = limits.iter().filter(|(_, is_whole)| *is_whole || !is_alone);
        indexes.filter_map(|(index, _)| self.mentions.get(index)?.position_on).min()
    }

    /// The type that an image is read or written as. A function that the kernel calls may have its
    /// own name for the image.
    pub fn pixel(&self, image: &str) -> Scalar {
        let named = self.images.iter().find(|(name, _)| name == image);
        named.or(self.images.first()).map_or(FLOAT, |(_, pixel)| *pixel)
    }
}

struct Finder<'a> {
    program: &'a Program,
    outline: Outline,
    unread: Vec<&'a Function>,
}

/// The name of the variable or the field that an expression is.
fn name_of(expression: &Expression) -> Option<&str> {
    match expression {
        Expression::Identifier(name) => Some(&name.node.name),
        Expression::Member(member) => Some(&member.node.identifier.node.name),
        _ => None,
    }
}

/// The operand that some arithmetic begins with, or ends with.
fn outermost(expression: &Expression, is_last: bool) -> &Expression {
    match expression {
        Expression::BinaryOperator(binary) if binary.node.operator.node != Index => {
            outermost(&if is_last { &binary.node.rhs } else { &binary.node.lhs }.node, is_last)
        }
        _ => expression,
    }
}

impl<'a> Finder<'a> {
    fn note(&mut self, named: &Expression, change: impl FnOnce(&mut Mentions)) {
        if let Some(name) = name_of(named) {
            change(self.outline.mentions.entry(as_written(name)).or_default());
        }
    }

    fn note_choice(&mut self, decider: &Node<Expression>, modes: &[i128]) {
        self.note(&decider.node, |mentions| {
            mentions.choices += 1;
            mentions.modes.extend(modes);
        });
    }

    fn note_position(&mut self, variable: Option<&str>, value: &Expression) {
        if let (Some(name), Some(("get_global_id", [axis]))) =
            (variable, call_of(outermost(value, false)))
        {
            let axis = self.program.names.evaluate(&axis.node).unwrap_or(0).clamp(0, 2);
            let mentions = self.outline.mentions.entry(as_written(name)).or_default();
            mentions.position_on.get_or_insert(axis as usize);
        }
    }

    fn note_call(&mut self, name: &str, first: Option<&Node<Expression>>) {
        if !self.outline.calls.contains_key(name) {
            self.unread.extend(self.program.function(name));
        }
        let axis = first.and_then(|first| self.program.names.evaluate(&first.node));
        self.outline.calls.entry(name.into()).or_default().insert(axis.unwrap_or(0));
        // These tell work-items apart as an index on the first axis would.
        match name {
            "get_global_linear_id" => self.note_call("get_global_id", None),
            "get_local_linear_id" | "get_sub_group_id" | "get_sub_group_local_id" => {
                self.note_call("get_local_id", None)
            }
            _ => {}
        }
        let pixel = match name.strip_prefix("read_image").or(name.strip_prefix("write_image")) {
            Some("i") => INT,
            Some("ui") => INT.unsigned(),
            Some(_) => FLOAT,
            None => return,
        };
        self.outline
            .images
            .push((as_written(first.and_then(variable_of).unwrap_or_default()), pixel));
    }

    fn note_operation(
        &mut self,
        BinaryOperatorExpression { operator, lhs, rhs }: &BinaryOperatorExpression,
    ) {
        let constant = |side: &Node<Expression>| self.program.names.evaluate(&side.node);
        match &operator.node {
            Equals | NotEquals => match [constant(lhs), constant(rhs)] {
                [_, Some(mode)] => self.note_choice(lhs, &[mode]),
                [Some(mode), _] => self.note_choice(rhs, &[mode]),
                _ => {}
            },
            LogicalAnd | LogicalOr => {
                [lhs, rhs].into_iter().for_each(|side| self.note_choice(side, &[]))
            }
            Minus => self.note(outermost(&rhs.node, false), |own| own.is_subtracted = true),
            Index if constant(rhs) == Some(0) => {}
            Index | Plus => self.note(&lhs.node, |own| own.is_data = true),
            Assign => self.note_position(name_of(&lhs.node), &rhs.node),
            operator
                if is_ordering(operator)
                    && let Some(index) = name_of(outermost(&lhs.node, true)) =>
            {
                let limit = (as_written(index), name_of(&rhs.node).is_some());
                self.note(outermost(&rhs.node, false), |own| own.limits.push(limit));
            }
            _ => {}
        }
    }

    fn counts_from_one(&self, whole: &ForStatement) -> bool {
        let first = match &whole.initializer.node {
            ForInitializer::Expression(start) => Some(outermost(&start.node, true)),
            ForInitializer::Declaration(start) => {
                start.node.declarators.first().and_then(|own| initial_value(&own.node))
            }
            _ => None,
        };
        let is_inclusive = matches!(whole.condition.as_deref().map(|test| &test.node),
            Some(Expression::BinaryOperator(test)) if test.node.operator.node == LessOrEqual);
        is_inclusive && first.and_then(|first| self.program.names.evaluate(first)) == Some(1)
    }
}

fn initial_value(declared: &InitDeclarator) -> Option<&Expression> {
    match &declared.initializer.as_ref()?.node {
        Initializer::Expression(value) => Some(&value.node),
        Initializer::List(_) => None,
    }
}

impl<'t> Visit<'t> for Finder<'_> {
    fn visit_statement(&mut self, statement: &'t Statement, span: &'t Span) {
        match statement {
            Statement::Expression(Some(_)) => self.outline.statements.push(span.start),
            Statement::If(branch) => self.note_choice(&branch.node.condition, &[]),
            Statement::Switch(switch) => self.note_choice(&switch.node.expression, &[2, 3]),
            Statement::For(whole) => {
                self.outline.counts_from_one |= self.counts_from_one(&whole.node)
            }
            _ => {}
        }
        self.outline.has_loop |=
            matches!(statement, Statement::For(_) | Statement::While(_) | Statement::DoWhile(_));
        visit::visit_statement(self, statement, span);
    }

    fn visit_init_declarator(&mut self, declared: &'t InitDeclarator, span: &'t Span) {
        if let Some(value) = initial_value(declared) {
            self.note_position(declared_name(&declared.declarator.node), value);
        }
        visit::visit_init_declarator(self, declared, span);
    }

    fn visit_expression(&mut self, expression: &'t Expression, span: &'t Span) {
        self.note(expression, |mentions| mentions.count += 1);
        if let (Expression::Member(_), Some(path)) = (expression, path_of(expression)) {
            self.outline.mentions.entry(path).or_default().count += 1;
        }
        if let Some(Expression::Member(field)) = target_of(expression).map(|target| &target.node) {
            let owner = match &field.node.expression.node {
                Expression::BinaryOperator(element) => &element.node.lhs.node,
                pointer => pointer,
            };
            self.note(owner, |mentions| mentions.is_data = true);
        }
        match expression {
            _ if let Some((name, arguments)) = call_of(expression) => {
                self.note_call(name, arguments.first())
            }
            Expression::BinaryOperator(binary) => self.note_operation(&binary.node),
            Expression::Cast(cast) => {
                let wanted = self.program.names.type_named(&cast.node.type_name.node);
                self.outline.casts_pointers |= matches!(wanted, Some(Type::Pointer(_)) | None)
            }
            Expression::Conditional(choice) => self.note_choice(&choice.node.condition, &[]),
            Expression::UnaryOperator(unary) => match unary.node.operator.node {
                UnaryOperator::Negate => self.note_choice(&unary.node.operand, &[]),
                UnaryOperator::Minus => {
                    self.note(&unary.node.operand.node, |own| own.is_subtracted = true)
                }
                _ => {}
            },
            _ => {}
        }
        visit::visit_expression(self, expression, span);
    }
}
