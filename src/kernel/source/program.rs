//! A parsed kernel file, with its functions and variables by name.

use std::cell::{OnceCell, RefCell};
use std::path::PathBuf;

use lang_c::ast::{
    Declaration, DerivedDeclarator, ExternalDeclaration, FunctionDefinition, Statement,
    UnaryOperator, UnaryOperatorExpression,
};
use lang_c::span::{Node, Span};
use lang_c::visit::{self, Visit};
use rustc_hash::{FxHashMap, FxHashSet};

use super::declarations::{Names, declared_name, is_local};
use super::macros::Macros;
use super::outline::Outline;
use super::preprocess::{ReadError, Sources};
use super::types::Type;
use super::{lexer, syntax};

/// A place in the parsed text, at which a statement or an expression begins.
pub type Site = usize;

/// A line of the user's code.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Line {
    /// `None` for the kernel file itself.
    pub header: Option<PathBuf>,
    pub number: usize,
}

impl std::fmt::Display for Line {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "line {}", self.number)?;
        self.header.iter().try_for_each(|header| write!(formatter, " of {}", header.display()))
    }
}

/// A parameter of a function.
pub struct Parameter {
    pub name: String,
    /// Its name as the syntax tree spells it.
    pub identifier: String,
    pub site: Site,
    pub parameter_type: Type,
    pub is_local: bool,
}

impl Parameter {
    /// Its type, or the type that it points to.
    pub fn element(&self) -> &Type {
        match &self.parameter_type {
            Type::Pointer(target) => target,
            other => other,
        }
    }

    /// The size of its value or its elements, if it has a known one.
    pub fn element_bytes(&self) -> Option<usize> {
        match self.element() {
            Type::Void | Type::Image { .. } | Type::Opaque => None,
            element => Some(element.bytes()),
        }
    }
}

pub struct Function {
    pub body: Node<Statement>,
    /// The result and the parameters are `None` if a type is unknown or the function is overloaded.
    pub result: Option<Type>,
    pub parameters: Option<Vec<Parameter>>,
    outline: OnceCell<Outline>,
}

#[derive(Default)]
pub struct Program {
    functions: FxHashMap<String, Function>,
    /// The declarations of the program's scope, and the place among them of each variable's.
    declarations: Vec<Declaration>,
    variables: FxHashMap<String, usize>,
    /// The site at which each line's tokens begin.
    lines: Vec<(Site, Line)>,
    /// The variables whose address is taken anywhere.
    addressed: FxHashSet<String>,
    pub names: Names,
    /// The macros as they stand at the end of the code.
    macros: RefCell<Macros>,
    pub has_single_constants: bool,
}

impl Program {
    pub fn read(sources: &Sources) -> Result<Self, ReadError> {
        let (mut preprocessor, outcome) = sources.preprocess();
        outcome?;
        let tokens = &mut preprocessor.output;
        syntax::remove_stray_semicolons(tokens);
        syntax::is_shallow(tokens).then_some(()).ok_or(ReadError::TooLarge)?;
        let mut program = Self {
            names: Names::new(),
            macros: preprocessor.macros.into(),
            has_single_constants: sources.has_single_constants,
            ..Self::default()
        };
        let mut text = String::new();
        for line in
            tokens.chunk_by(|token, next| (token.file, token.line) == (next.file, next.line))
        {
            let header =
                Some(&preprocessor.files[line[0].file]).filter(|file| *file != sources.path);
            program
                .lines
                .push((text.len(), Line { header: header.cloned(), number: line[0].line }));
            text.extend(line.iter().flat_map(|token| [syntax::spelling(token), " ".into()]));
        }
        let unit = syntax::parse(text)
            .map_err(|error| ReadError::Syntax { line: program.line(error.offset).number })?;
        program.visit_translation_unit(&unit);
        // The first declaration only tells the parser which names are OpenCL's types.
        for external in unit.0.into_iter().skip(1) {
            match external.node {
                ExternalDeclaration::FunctionDefinition(function) => {
                    program.add_function(function.node)
                }
                ExternalDeclaration::Declaration(declaration) => {
                    program.add_variables(declaration.node)
                }
                ExternalDeclaration::StaticAssert(_) => {}
            }
        }
        Ok(program)
    }

    fn add_variables(&mut self, declaration: Declaration) {
        if self.names.declare(&declaration).is_some() {
            let initialised =
                declaration.declarators.iter().filter(|own| own.node.initializer.is_some());
            let names = initialised.filter_map(|own| declared_name(&own.node.declarator.node));
            self.variables.extend(names.map(|name| (name.into(), self.declarations.len())));
            self.declarations.push(declaration);
        }
    }

    fn add_function(&mut self, definition: FunctionDefinition) {
        let declarator = &definition.declarator.node;
        let name = syntax::as_written(declared_name(declarator).unwrap_or_default());
        let base = self.names.base_type(&definition.specifiers);
        let function = Function {
            result: base.and_then(|base| self.names.derive(base, declarator)),
            parameters: self
                .parameters(&definition)
                .filter(|_| !self.functions.contains_key(&name)),
            body: definition.statement,
            outline: OnceCell::new(),
        };
        self.functions.insert(name, function);
    }

    fn parameters(&self, function: &FunctionDefinition) -> Option<Vec<Parameter>> {
        let mut parameters = Vec::new();
        for part in &function.declarator.node.derived {
            let DerivedDeclarator::Function(list) = &part.node else { continue };
            for parameter in list.node.parameters.iter().map(|parameter| &parameter.node) {
                // `(void)` has no declarator.
                let Some(declarator) = &parameter.declarator else { continue };
                let base = self.names.base_type(&parameter.specifiers)?;
                let identifier = declared_name(&declarator.node).unwrap_or_default();
                parameters.push(Parameter {
                    name: syntax::as_written(identifier),
                    identifier: identifier.into(),
                    site: declarator.span.start,
                    parameter_type: match self.names.derive(base, &declarator.node)? {
                        Type::Array(element, _) => Type::Pointer(element),
                        Type::Void => return None,
                        other => other,
                    },
                    is_local: is_local(&parameter.specifiers),
                });
            }
        }
        Some(parameters)
    }

    /// The value of a macro, an enumerator or a constant that is a whole number.
    pub fn constant(&self, name: &str) -> Option<i128> {
        let expanded = self.macros.borrow_mut().expand(&Vec::from_iter(lexer::tokens(name, 0)));
        self.names.evaluate(&syntax::parse_expression(&expanded.ok()?)?)
    }

    pub fn function(&self, name: &str) -> Option<&Function> {
        self.functions.get(&syntax::as_written(name))
    }

    pub fn outline<'a>(&self, function: &'a Function) -> &'a Outline {
        function.outline.get_or_init(|| Outline::of(self, function))
    }

    /// The declaration of a variable of the program's scope.
    pub fn global(&self, name: &str) -> Option<&Declaration> {
        Some(&self.declarations[*self.variables.get(name)?])
    }

    pub fn may_be_addressed(&self, variable: &str) -> bool {
        self.addressed.contains(variable)
    }

    pub fn line(&self, site: Site) -> Line {
        let after = self.lines.partition_point(|(start, _)| *start <= site);
        self.lines[after.saturating_sub(1)].1.clone()
    }
}

impl<'a> Visit<'a> for Program {
    fn visit_unary_operator_expression(
        &mut self,
        unary: &'a UnaryOperatorExpression,
        span: &'a Span,
    ) {
        if unary.operator.node == UnaryOperator::Address {
            self.addressed.extend(syntax::variable_of(&unary.operand).map(Into::into));
        }
        visit::visit_unary_operator_expression(self, unary, span);
    }
}
