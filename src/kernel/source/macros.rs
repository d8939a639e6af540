//! Macros: their definitions, and their expansion.

use std::collections::HashMap;
use std::rc::Rc;

use super::lexer::Token;
use super::preprocess::{ReadError, TOKEN_LIMIT};

/// Expanding may handle this many tokens, all told, which takes about half a second.
const WORK_LIMIT: usize = 8 * TOKEN_LIMIT;
/// Calls of macros may stand this deep within each other's arguments.
const NESTING_LIMIT: usize = 200;

struct Macro {
    /// `None` for a macro that takes no parentheses. `...` is kept as `__VA_ARGS__`.
    parameters: Option<Vec<Rc<str>>>,
    body: Vec<Token>,
}

/// What is left to expand. The next item is the last one.
enum Pending {
    Token(Token),
    /// The end of the innermost expansion, after which its macro may be expanded again.
    EndOfMacro,
}

#[derive(Default)]
pub struct Macros {
    definitions: HashMap<Rc<str>, Rc<Macro>>,
    /// The macros that are being expanded, which do not expand within themselves.
    expanding: Vec<Rc<str>>,
    nesting: usize,
    work: usize,
}

impl Macros {
    /// `tokens` are those after `#define`.
    pub fn define(&mut self, tokens: &[Token]) {
        let [name, rest @ ..] = tokens else { return };
        let closing = rest.iter().position(|token| token.is(")"));
        let definition = match (rest.first(), closing) {
            (Some(opening), Some(closing)) if opening.is("(") && !opening.follows_blank => {
                let names = rest[1..closing].iter().filter(|token| !token.is(","));
                let name_of = |token: &Token| {
                    if token.is("...") { "__VA_ARGS__".into() } else { token.text.clone() }
                };
                Macro {
                    parameters: Some(names.map(name_of).collect()),
                    body: rest[closing + 1..].to_vec(),
                }
            }
            _ => Macro { parameters: None, body: rest.to_vec() },
        };
        self.definitions.insert(name.text.clone(), Rc::new(definition));
    }

    pub fn names(&self) -> impl Iterator<Item = &Rc<str>> {
        self.definitions.keys()
    }

    pub fn undefine(&mut self, name: &str) {
        self.definitions.remove(name);
    }

    pub fn is_defined(&self, name: &str) -> bool {
        self.definitions.contains_key(name)
    }

    pub fn expand(&mut self, tokens: &[Token]) -> Result<Vec<Token>, ReadError> {
        self.spend(tokens.len())?;
        self.nesting += 1;
        let mut pending: Vec<_> = tokens.iter().rev().cloned().map(Pending::Token).collect();
        let mut expanded = Vec::new();
        while let Some(token) = self.next(&mut pending) {
            let definition = self.definitions.get(&token.text).cloned();
            let Some(definition) = definition.filter(|_| !self.expanding.contains(&token.text))
            else {
                let line = token.is("__LINE__").then(|| token.with_text(&token.line.to_string()));
                expanded.push(line.unwrap_or(token));
                continue;
            };
            let arguments = match &definition.parameters {
                None => Vec::new(),
                Some(parameters) if opens_arguments(&pending) => {
                    self.take_arguments(&mut pending, parameters.len())?
                }
                Some(_) => {
                    expanded.push(token);
                    continue;
                }
            };
            let replacement = self.substitute(&definition, &arguments)?;
            // What a macro gives stands in the line where it is used.
            let placed = replacement.into_iter().rev().map(|new| Token {
                file: token.file,
                line: token.line,
                ..new
            });
            pending.push(Pending::EndOfMacro);
            pending.extend(placed.map(Pending::Token));
            self.expanding.push(token.text);
        }
        self.nesting -= 1;
        self.spend(expanded.len()).map(|()| expanded)
    }

    fn spend(&mut self, tokens: usize) -> Result<(), ReadError> {
        self.work += tokens + 1;
        let is_bounded = self.work <= WORK_LIMIT && tokens <= TOKEN_LIMIT;
        let depth = self.nesting.max(self.expanding.len());
        if is_bounded && depth <= NESTING_LIMIT { Ok(()) } else { Err(ReadError::TooLarge) }
    }

    fn next(&mut self, pending: &mut Vec<Pending>) -> Option<Token> {
        loop {
            match pending.pop()? {
                Pending::Token(token) => return Some(token),
                Pending::EndOfMacro => _ = self.expanding.pop(),
            }
        }
    }

    /// Takes a parenthesised list. The last of `count` arguments keeps any further commas.
    fn take_arguments(
        &mut self,
        pending: &mut Vec<Pending>,
        count: usize,
    ) -> Result<Vec<Vec<Token>>, ReadError> {
        self.next(pending);
        let (mut arguments, mut current, mut depth) = (Vec::new(), Vec::new(), 0);
        while let Some(token) = self.next(pending) {
            match &*token.text {
                ")" if depth == 0 => break,
                "," if depth == 0 && arguments.len() + 1 < count => {
                    arguments.push(std::mem::take(&mut current));
                    continue;
                }
                "(" => depth += 1,
                ")" => depth -= 1,
                _ => {}
            }
            current.push(token);
        }
        arguments.push(current);
        self.spend(arguments.iter().map(Vec::len).sum::<usize>() + count)?;
        arguments.resize(count, Vec::new());
        Ok(arguments)
    }

    /// A macro's body with its arguments put in, and with `#` and `##` carried out.
    fn substitute(
        &mut self,
        definition: &Macro,
        arguments: &[Vec<Token>],
    ) -> Result<Vec<Token>, ReadError> {
        let argument_of = |token: &Token| {
            let place =
                definition.parameters.as_ref()?.iter().position(|name| *name == token.text)?;
            Some(&arguments[place])
        };
        let body = &definition.body;
        let mut result: Vec<Token> = Vec::new();
        let mut last_was_empty = true;
        for (place, token) in
            body.iter().enumerate().filter(|(_, token)| !token.is("##") && !token.is("#"))
        {
            let before = place.checked_sub(1).map_or("", |before| &body[before].text);
            let is_pasted = before == "##" || body.get(place + 1).is_some_and(|next| next.is("##"));
            let mut tokens = match argument_of(token) {
                // The model looks into a string only as the name of a header.
                Some(argument) if before == "#" => {
                    let text = String::from_iter(argument.iter().map(|token| &*token.text));
                    self.spend(text.len())?;
                    vec![token.with_text(&format!("\"{}\"", text.replace(['"', '\\'], "")))]
                }
                Some(argument) if is_pasted => argument.clone(),
                Some(argument) => self.expand(argument)?,
                None => vec![token.clone()],
            };
            self.spend(tokens.len())?;
            let is_empty = tokens.is_empty();
            if before == "##"
                && !last_was_empty
                && let (Some(left), Some(right)) = (result.last(), tokens.first_mut())
            {
                self.spend(left.text.len() + right.text.len())?;
                *right = left.with_text(&format!("{}{}", left.text, right.text));
                result.pop();
            }
            last_was_empty = is_empty && (last_was_empty || before != "##");
            result.append(&mut tokens);
        }
        Ok(result)
    }
}

fn opens_arguments(pending: &[Pending]) -> bool {
    let mut tokens = pending.iter().rev().filter_map(|item| match item {
        Pending::Token(token) => Some(token),
        Pending::EndOfMacro => None,
    });
    tokens.next().is_some_and(|token| token.is("("))
}
