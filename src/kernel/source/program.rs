//! A parsed kernel file, with its functions and variables by name.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::rc::Rc;

use lang_c::ast::{
    Declaration, DeclarationSpecifier, DerivedDeclarator, Expression, ExternalDeclaration,
    FunctionDefinition, Statement, UnaryOperator, UnaryOperatorExpression,
};
use lang_c::span::{Node, Span};
use lang_c::visit::{self, Visit};
use rustc_hash::{FxHashMap, FxHashSet};

use super::declarations::{Names, declared_name, is_local};
use super::lexer::Token;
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
    pub is_kernel: bool,
    /// The sizes of its work-group and of its sub-groups, if its attributes fix them.
    pub required_group: Option<[usize; 3]>,
    pub required_sub_group: Option<usize>,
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
    /// The names in the text before it was preprocessed, and those in the definitions of macros.
    written: Vec<Token>,
    in_macros: BTreeSet<Rc<str>>,
    /// The site at which each line's tokens begin, with its file's number.
    files: Vec<(Site, usize)>,
}

impl Program {
    pub fn read(sources: &Sources) -> Result<Self, ReadError> {
        let (mut preprocessor, outcome) = sources.preprocess();
        outcome?;
        let tokens = &mut preprocessor.output;
        let attributes = syntax::take_attributes(tokens);
        syntax::remove_stray_semicolons(tokens);
        syntax::is_shallow(tokens).then_some(()).ok_or(ReadError::TooLarge)?;
        let mut program = Self {
            names: Names::new(),
            macros: preprocessor.macros.into(),
            has_single_constants: sources.has_single_constants,
            written: preprocessor.written,
            in_macros: preprocessor.in_macros,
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
            program.files.push((text.len(), line[0].file));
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
        for (function, attribute) in attributes {
            program.add_attribute(&function, &attribute);
        }
        Ok(program)
    }

    fn add_attribute(&mut self, function: &str, attribute: &Expression) -> Option<()> {
        let (name, arguments) = syntax::call_of(attribute)?;
        let size = |argument: &Node<Expression>| {
            self.names.evaluate(&argument.node)?.try_into().ok().filter(|&size| size > 0)
        };
        let sizes: Vec<usize> = arguments.iter().map(size).collect::<Option<_>>()?;
        let function = self.functions.get_mut(function)?;
        match (name, &sizes[..]) {
            ("reqd_work_group_size", &[x, y, z]) => function.required_group = Some([x, y, z]),
            ("intel_reqd_sub_group_size", &[size]) => function.required_sub_group = Some(size),
            _ => {}
        }
        Some(())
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
        let is_kernel =
            |specifier: &Node<_>| matches!(specifier.node, DeclarationSpecifier::Function(_));
        let function = Function {
            is_kernel: definition.specifiers.iter().any(is_kernel),
            required_group: None,
            required_sub_group: None,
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

    /// The macros that are whole numbers and whose names `is_wanted` picks, in the order of the
    /// names.
    pub fn constants(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<(String, i128)> {
        let names = BTreeSet::from_iter(
            self.macros.borrow().names().filter(|name| is_wanted(name)).cloned(),
        );
        names.iter().filter_map(|name| Some((name.to_string(), self.constant(name)?))).collect()
    }

    /// The kernels with their names, in the order of the code.
    pub fn kernels(&self) -> Vec<(&String, &Function)> {
        let mut kernels = Vec::from_iter(self.functions.iter().filter(|(_, own)| own.is_kernel));
        kernels.sort_by_key(|(_, kernel)| kernel.body.span.start);
        kernels
    }

    /// Whether a function may use a name when it is built with other macros.
    pub fn may_mention(&self, function: &Function, name: &str) -> bool {
        let Span { start, end } = function.body.span;
        let (_, file) = self.files[self.files.partition_point(|(site, _)| *site <= start) - 1];
        // The line on which the body opens may hold the parameters too.
        let lines = self.line(start).number + 1..=self.line(end - 1).number;
        let is_it =
            |token: &Token| token.file == file && lines.contains(&token.line) && token.is(name);
        self.in_macros.contains(name) || self.written.iter().any(is_it)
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
