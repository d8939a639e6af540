//! Finds strides that are mixed up in a view: a struct with an array of sizes and one of strides.
//!
//! An index belongs to the axis whose size it is compared with, or whose stride it has in another
//! view. This can miss one that is no plain variable, and code in the functions that the kernel
//! calls.

use std::collections::{BTreeMap, BTreeSet};

use lang_c::ast::{BinaryOperator, Expression, InitDeclarator, Initializer};
use lang_c::span::Span;
use lang_c::visit::{self, Visit};

use super::Suspicion;
use crate::kernel::checkers::Kind;
use crate::kernel::plan::study::names::{self, Named};
use crate::kernel::plan::study::{Study, Trial};
use crate::kernel::source::Site;
use crate::kernel::source::constant::is_ordering;
use crate::kernel::source::declarations::declared_name;
use crate::kernel::source::syntax::path_of;

/// A variable that is multiplied by a stride, or compared with a size.
struct Pairing {
    variable: String,
    /// Like `view.strides`.
    array: String,
    axis: usize,
    is_stride: bool,
    site: Site,
}

#[derive(Default)]
struct Finder {
    pairings: Vec<Pairing>,
    /// The variables that only name an element of a view, as after `int rows = view.dims[1]`.
    aliases: BTreeMap<String, String>,
    declared: BTreeSet<String>,
    /// A name that is declared twice may stand for two axes.
    redeclared: BTreeSet<String>,
}

fn path_within_casts(expression: &Expression) -> Option<String> {
    match expression {
        Expression::Cast(cast) => path_within_casts(&cast.node.expression.node),
        _ => path_of(expression),
    }
}

impl Finder {
    fn pair(
        &mut self,
        index: &Expression,
        element: &Expression,
        is_stride: bool,
        site: Site,
    ) -> Option<()> {
        let (variable, element) = (path_within_casts(index)?, path_within_casts(element)?);
        let (array, axis) =
            self.aliases.get(&element).unwrap_or(&element).strip_suffix(']')?.rsplit_once('[')?;
        let meaning = if is_stride { Named::Stride } else { Named::Size };
        (array.contains('.')
            && names::meaning(array) == meaning
            && !variable.contains('[')
            && !self.aliases.contains_key(&variable))
        .then_some(())?;
        self.pairings.push(Pairing {
            variable,
            array: array.into(),
            axis: axis.parse().ok()?,
            is_stride,
            site,
        });
        Some(())
    }
}

impl<'t> Visit<'t> for Finder {
    fn visit_expression(&mut self, expression: &'t Expression, span: &'t Span) {
        if let Expression::BinaryOperator(binary) = expression
            && let is_product = binary.node.operator.node == BinaryOperator::Multiply
            && (is_product || is_ordering(&binary.node.operator.node))
        {
            let (left, right) = (&binary.node.lhs.node, &binary.node.rhs.node);
            self.pair(left, right, is_product, span.start)
                .or_else(|| self.pair(right, left, is_product, span.start));
        }
        visit::visit_expression(self, expression, span);
    }

    fn visit_init_declarator(&mut self, declared: &'t InitDeclarator, span: &'t Span) {
        let name = declared_name(&declared.declarator.node).unwrap_or_default();
        if !self.declared.insert(name.into()) {
            self.redeclared.insert(name.into());
        } else if let Some(Initializer::Expression(value)) =
            declared.initializer.as_ref().map(|own| &own.node)
        {
            let element = path_within_casts(&value.node)
                .filter(|path| path.contains('.') && path.ends_with(']'));
            self.aliases.extend(element.map(|element| (name.into(), element)));
        }
        visit::visit_init_declarator(self, declared, span);
    }
}

impl Study<'_> {
    pub(super) fn swapped_strides(&self, trial: &Trial) -> Option<Suspicion> {
        let mut finder = Finder::default();
        finder.visit_statement(&self.kernel.body.node, &self.kernel.body.span);
        finder.pairings.retain(|own| !finder.redeclared.contains(&own.variable));
        let all = &finder.pairings;
        // The axis that all else gives a stride's variable, if that is another than the stride's.
        let other_axis = |own: &Pairing| {
            let same = || all.iter().filter(|other| other.variable == own.variable);
            let mut evidence = same().filter(|other| other.array != own.array);
            let first = evidence.next().filter(|first| first.axis != own.axis)?;
            let is_sure = evidence.all(|other| other.axis == first.axis)
                && same().all(|other| other.array != own.array || other.axis == own.axis);
            is_sure.then_some(first)
        };
        all.iter().filter(|own| own.is_stride).find_map(|own| {
            let evidence = other_axis(own)?;
            let siblings = || {
                all.iter()
                    .filter(|other| other.array == own.array && other.variable != own.variable)
            };
            let is_own_size = evidence.array.split('.').next() == own.array.split('.').next();
            let is_swapped = siblings().any(|other| {
                other.axis == evidence.axis
                    && other_axis(other).is_some_and(|its| its.axis == own.axis)
            });
            let is_repeated = siblings().any(|other| other.axis == own.axis)
                && siblings().all(|other| other.axis != evidence.axis);
            // A transpose swaps the first two axes, and means to.
            let is_outer = own.axis.min(evidence.axis) > 0;
            (is_own_size || (is_outer && (is_swapped || is_repeated))).then(|| {
                let message = format!(
                    "{} is multiplied by {}[{}], though elsewhere it goes with {}[{}]",
                    own.variable, own.array, own.axis, evidence.array, evidence.axis
                );
                Suspicion::new(self, trial, Kind::WRONG_STRIDE, own.site, message)
            })
        })
    }
}
