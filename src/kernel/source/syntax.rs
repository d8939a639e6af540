//! Hands tokens to the parser of C, and finds common things in the tree that it gives.

use std::borrow::Cow;

use lang_c::ast::{
    BinaryOperator, Expression, ExternalDeclaration, Initializer, MemberOperator, TranslationUnit,
    UnaryOperator,
};
use lang_c::driver::{Config, Flavor, SyntaxError};
use lang_c::span::Node;

use super::constant;
use super::lexer::{Class, Token};

/// The parser and the interpreter recurse, so brackets may nest only this deep.
const NESTING_LIMIT: usize = 100;
/// For the same reason, only this many tokens may stand between two semicolons or commas.
const EXPRESSION_LIMIT: usize = 20_000;
/// The parser takes only ASCII names, so another is spelt as this and its bytes in hexadecimal.
const ENCODED_NAME: &str = "starpu_name_";

pub(super) fn parse(text: String) -> Result<TranslationUnit, SyntaxError> {
    let config = Config { flavor: Flavor::GnuC11, ..Config::default() };
    lang_c::driver::parse_preprocessed(&config, text).map(|parsed| parsed.unit)
}

pub fn parse_expression(tokens: &[Token]) -> Option<Expression> {
    is_shallow(tokens).then_some(())?;
    let words = Vec::from_iter(tokens.iter().map(spelling));
    let ExternalDeclaration::Declaration(mut declaration) =
        parse(format!("int value = ({});", words.join(" "))).ok()?.0.pop()?.node
    else {
        return None;
    };
    match declaration.node.declarators.pop()?.node.initializer?.node {
        Initializer::Expression(expression) => Some(expression.node),
        Initializer::List(_) => None,
    }
}

/// A token as the parser of C can take it.
pub(super) fn spelling(token: &Token) -> Cow<'_, str> {
    match (token.class, &*token.text) {
        (Class::Name, "STARPU_LOCAL") => "volatile".into(),
        (Class::Number, number) if let Some(digits) = number.strip_suffix(['h', 'H']) => {
            format!("((half){digits}f)").into()
        }
        (Class::Name, name) if !name.is_ascii() => {
            let digits: String = name.bytes().map(|byte| format!("{byte:02x}")).collect();
            format!("{ENCODED_NAME}{digits}").into()
        }
        (_, other) => other.into(),
    }
}

/// A name as the code has it, given its spelling for the parser.
pub fn as_written(name: &str) -> String {
    let Some(digits) = name.strip_prefix(ENCODED_NAME) else { return name.into() };
    let byte = |start: usize| u8::from_str_radix(digits.get(start..start + 2)?, 16).ok();
    String::from_utf8_lossy(&Vec::from_iter((0..digits.len()).step_by(2).filter_map(byte))).into()
}

pub(super) fn is_shallow(tokens: &[Token]) -> bool {
    let (mut depth, mut length) = (0usize, 0);
    tokens.iter().all(|token| {
        length += 1;
        match &*token.text {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth = depth.saturating_sub(1),
            ";" | "," => length = 0,
            _ => {}
        }
        depth <= NESTING_LIMIT && length <= EXPRESSION_LIMIT
    })
}

/// Takes the attributes out of the code, since compilers allow them in more places than the parser.
/// Returns those that are like a call, each with the name of the function that follows it.
pub(super) fn take_attributes(tokens: &mut Vec<Token>) -> Vec<(String, Expression)> {
    let (mut kept, mut lists) = (Vec::new(), Vec::new());
    let mut rest = std::mem::take(tokens).into_iter();
    while let Some(token) = rest.next() {
        if !token.is("__attribute__") {
            kept.push(token);
            continue;
        }
        let mut depth = 0usize;
        let list = Vec::from_iter(rest.by_ref().take_while(|token| {
            depth = (depth + usize::from(token.is("("))).saturating_sub(token.is(")").into());
            depth > 0
        }));
        if list.iter().any(|token| token.text.contains("reqd_")) {
            lists.push((kept.len(), list));
        }
    }
    *tokens = kept;
    let attributes = |(place, list): (usize, Vec<Token>)| {
        let function = &tokens[place..].windows(2).find(|pair| pair[1].is("("))?[0].text;
        let parts = match parse_expression(&list[1..])? {
            Expression::Comma(parts) => parts.into_iter().map(|part| part.node).collect(),
            only => vec![only],
        };
        Some(Vec::from_iter(parts.into_iter().map(|part| (function.to_string(), part))))
    };
    lists.into_iter().filter_map(attributes).flatten().collect()
}

/// Compilers allow a semicolon after a function's body, and the parser does not.
pub(super) fn remove_stray_semicolons(tokens: &mut Vec<Token>) {
    let (mut depth, mut is_function, mut is_between_declarations, mut follows_parenthesis) =
        (0usize, false, true, false);
    tokens.retain(|token| {
        let is_stray = token.is(";") && is_between_declarations;
        if token.is("{") && depth == 0 {
            is_function = follows_parenthesis;
        }
        depth = (depth + usize::from(token.is("{"))).saturating_sub(token.is("}").into());
        is_between_declarations = depth == 0 && (token.is(";") || (token.is("}") && is_function));
        follows_parenthesis = token.is(")");
        !is_stray
    });
}

/// The operator that `+=` and its like apply.
pub fn applied_by(assignment: &BinaryOperator) -> Option<BinaryOperator> {
    use BinaryOperator::*;
    Some(match assignment {
        AssignPlus => Plus,
        AssignMinus => Minus,
        AssignMultiply => Multiply,
        AssignDivide => Divide,
        AssignModulo => Modulo,
        AssignShiftLeft => ShiftLeft,
        AssignShiftRight => ShiftRight,
        AssignBitwiseAnd => BitwiseAnd,
        AssignBitwiseXor => BitwiseXor,
        AssignBitwiseOr => BitwiseOr,
        _ => return None,
    })
}

/// What an expression assigns to, counts up or counts down.
pub fn target_of(expression: &Expression) -> Option<&Node<Expression>> {
    use UnaryOperator::{PostDecrement, PostIncrement, PreDecrement, PreIncrement};
    match expression {
        Expression::BinaryOperator(binary) => {
            let operator = &binary.node.operator.node;
            (*operator == BinaryOperator::Assign || applied_by(operator).is_some())
                .then_some(&*binary.node.lhs)
        }
        Expression::UnaryOperator(unary) => matches!(
            unary.node.operator.node,
            PreIncrement | PostIncrement | PreDecrement | PostDecrement
        )
        .then_some(&*unary.node.operand),
        _ => None,
    }
}

/// The variable that an expression is, or is a field or a lane of.
pub fn variable_of(expression: &Node<Expression>) -> Option<&str> {
    match &expression.node {
        Expression::Identifier(name) => Some(&name.node.name),
        Expression::Member(member) if member.node.operator.node == MemberOperator::Direct => {
            variable_of(&member.node.expression)
        }
        _ => None,
    }
}

/// A variable, a field or an element at a constant index, as text like `view.dims[2]`.
pub fn path_of(expression: &Expression) -> Option<String> {
    Some(match expression {
        Expression::Identifier(name) => as_written(&name.node.name),
        Expression::Member(member) => {
            let field = as_written(&member.node.identifier.node.name);
            format!("{}.{field}", path_of(&member.node.expression.node)?)
        }
        Expression::BinaryOperator(element)
            if element.node.operator.node == BinaryOperator::Index =>
        {
            let (_, index) = constant::evaluate(&element.node.rhs.node, &|_| None)?;
            format!("{}[{index}]", path_of(&element.node.lhs.node)?)
        }
        _ => return None,
    })
}

/// The name and the arguments of a call.
pub fn call_of(expression: &Expression) -> Option<(&str, &[Node<Expression>])> {
    let Expression::Call(call) = expression else { return None };
    Some((variable_of(&call.node.callee)?, &call.node.arguments))
}
