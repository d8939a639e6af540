//! From C's declarations to types: the names of typedefs, structs and enumerators.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use lang_c::ast::{
    ArraySize, Declaration, DeclarationSpecifier, Declarator, DeclaratorKind, DerivedDeclarator,
    EnumType, Expression, SpecifierQualifier, StorageClassSpecifier, StructDeclaration, StructKind,
    StructType, TypeName, TypeQualifier, TypeSpecifier,
};
use lang_c::span::Node;

use super::constant::{self, Integer};
use super::scalar::{FLOAT, INT, SIZE_T, Scalar};
use super::types::{SIZE_LIMIT, Struct, Type};

/// The names that a program has declared. Blocks hardly ever shadow them, so the only scope is a
/// run.
#[derive(Clone, Default)]
pub struct Names {
    typedefs: RefCell<HashMap<String, Type>>,
    structs: RefCell<HashMap<String, Type>>,
    constants: RefCell<HashMap<String, Integer>>,
    /// The typedefs of structs that are yet to be defined, each with its struct's tag.
    forward: RefCell<Vec<(String, String)>>,
}

/// The name that a declarator declares, if it has one.
pub fn declared_name(declarator: &Declarator) -> Option<&str> {
    match &declarator.kind.node {
        DeclaratorKind::Identifier(identifier) => Some(&identifier.node.name),
        DeclaratorKind::Declarator(inner) => declared_name(&inner.node),
        DeclaratorKind::Abstract => None,
    }
}

/// Whether a declaration is of local memory, or of pointers to it. See `prelude.cl`.
pub fn is_local(specifiers: &[Node<DeclarationSpecifier>]) -> bool {
    has_qualifier(specifiers, &TypeQualifier::Volatile)
}

fn has_qualifier(specifiers: &[Node<DeclarationSpecifier>], wanted: &TypeQualifier) -> bool {
    specifiers.iter().any(|specifier| match &specifier.node {
        DeclarationSpecifier::TypeQualifier(qualifier) => qualifier.node == *wanted,
        _ => false,
    })
}

fn struct_tag(specifiers: &[Node<DeclarationSpecifier>]) -> Option<&str> {
    specifiers.iter().find_map(|specifier| {
        let DeclarationSpecifier::TypeSpecifier(word) = &specifier.node else { return None };
        let TypeSpecifier::Struct(definition) = &word.node else { return None };
        Some(definition.node.identifier.as_ref()?.node.name.as_str())
    })
}

impl Names {
    /// Does `work`, and then forgets what it declared.
    pub fn scoped<T>(&self, work: impl FnOnce() -> T) -> T {
        let outer = self.clone();
        let result = work();
        self.typedefs.swap(&outer.typedefs);
        self.structs.swap(&outer.structs);
        self.constants.swap(&outer.constants);
        result
    }

    pub fn new() -> Self {
        Self { typedefs: RefCell::new(Type::built_in().into_iter().collect()), ..Self::default() }
    }

    /// Takes in the typedefs and constants of a declaration. Returns the type that its specifiers
    /// give, or `None` if it declares no variable.
    pub fn declare(&self, declaration: &Declaration) -> Option<Type> {
        let base = self.base_type(&declaration.specifiers)?;
        let is_typedef = declaration.specifiers.iter().any(|specifier| match &specifier.node {
            DeclarationSpecifier::StorageClass(class) => {
                class.node == StorageClassSpecifier::Typedef
            }
            _ => false,
        });
        let is_constant = has_qualifier(&declaration.specifiers, &TypeQualifier::Const);
        for declared in &declaration.declarators {
            let declarator = &declared.node.declarator.node;
            let Some(name) = declared_name(declarator) else { continue };
            if is_typedef {
                let named = self.derive(base.clone(), declarator)?;
                if named == Type::Void
                    && let Some(tag) = struct_tag(&declaration.specifiers)
                {
                    self.forward.borrow_mut().push((name.into(), tag.into()));
                }
                self.typedefs.borrow_mut().insert(name.into(), named);
            } else if is_constant
                && let Some(lang_c::ast::Initializer::Expression(value)) =
                    declared.node.initializer.as_ref().map(|value| &value.node)
                && let Some(value) = self.evaluate(&value.node)
                && !base.scalar().is_float()
            {
                // OpenCL's compilers let such a constant be an array's size.
                self.constants
                    .borrow_mut()
                    .insert(name.into(), (base.scalar(), base.scalar().wrapped(value)));
            }
        }
        (!is_typedef).then_some(base)
    }

    /// The value of an enumerator or of a constant integer.
    pub fn constant(&self, name: &str) -> Option<Integer> {
        self.constants.borrow().get(name).copied()
    }

    pub fn evaluate(&self, expression: &Expression) -> Option<i128> {
        Some(self.integer(expression)?.1)
    }

    fn integer(&self, expression: &Expression) -> Option<Integer> {
        constant::evaluate(expression, &|other| match other {
            Expression::Identifier(identifier) => self.constant(&identifier.node.name),
            Expression::SizeOfTy(size) => {
                Some((SIZE_T, self.type_named(&size.node.0.node)?.bytes() as i128))
            }
            Expression::Cast(cast) => {
                let scalar = self.type_named(&cast.node.type_name.node)?.scalar();
                let whole = self.evaluate(&cast.node.expression.node)?;
                (!scalar.is_float()).then(|| (scalar, scalar.wrapped(whole)))
            }
            _ => None,
        })
    }

    pub fn base_type(&self, specifiers: &[Node<DeclarationSpecifier>]) -> Option<Type> {
        self.combine(specifiers.iter().filter_map(|specifier| match &specifier.node {
            DeclarationSpecifier::TypeSpecifier(word) => Some(&word.node),
            _ => None,
        }))
    }

    fn qualified_type(&self, specifiers: &[Node<SpecifierQualifier>]) -> Option<Type> {
        self.combine(specifiers.iter().filter_map(|specifier| match &specifier.node {
            SpecifierQualifier::TypeSpecifier(word) => Some(&word.node),
            _ => None,
        }))
    }

    /// The type in a cast or a `sizeof`.
    pub fn type_named(&self, name: &TypeName) -> Option<Type> {
        let base = self.qualified_type(&name.specifiers)?;
        match &name.declarator {
            Some(declarator) => self.derive(base, &declarator.node),
            None => Some(base),
        }
    }

    fn combine<'a>(&self, words: impl Iterator<Item = &'a TypeSpecifier>) -> Option<Type> {
        let (mut bytes, mut is_unsigned) = (4, false);
        for word in words {
            match word {
                TypeSpecifier::Char => bytes = 1,
                TypeSpecifier::Short => bytes = 2,
                TypeSpecifier::Long => bytes = 8,
                TypeSpecifier::Unsigned => is_unsigned = true,
                TypeSpecifier::Int | TypeSpecifier::Signed => {}
                TypeSpecifier::Void => return Some(Type::Void),
                TypeSpecifier::Bool => return Some(Type::of(Scalar::Bool)),
                TypeSpecifier::Float => return Some(Type::of(FLOAT)),
                TypeSpecifier::Double => return Some(Type::of(Scalar::Float(8))),
                TypeSpecifier::Struct(definition) => return self.struct_type(&definition.node),
                TypeSpecifier::Enum(definition) => return self.enum_type(&definition.node),
                TypeSpecifier::TypedefName(name) => {
                    return self.typedefs.borrow().get(&name.node.name).cloned();
                }
                _ => return None,
            }
        }
        Some(Type::of(if is_unsigned { Scalar::Unsigned(bytes) } else { Scalar::Signed(bytes) }))
    }

    fn struct_type(&self, definition: &StructType) -> Option<Type> {
        let tag = definition.identifier.as_ref().map(|tag| &tag.node.name);
        let Some(declarations) = &definition.declarations else {
            return Some(self.structs.borrow().get(tag?).cloned().unwrap_or(Type::Void));
        };
        let mut members = Vec::new();
        for declaration in declarations {
            let StructDeclaration::Field(field) = &declaration.node else { continue };
            let base = self.qualified_type(&field.node.specifiers)?;
            for declared in &field.node.declarators {
                let declarator = &declared.node.declarator.as_ref()?.node;
                let field_type = self.derive(base.clone(), declarator)?;
                members.push((declared_name(declarator)?.into(), field_type));
            }
        }
        let is_union = definition.kind.node == StructKind::Union;
        let defined = Type::Struct(Rc::new(Struct::new(members, is_union)));
        self.structs.borrow_mut().extend(tag.map(|tag| (tag.clone(), defined.clone())));
        for (name, _) in self.forward.borrow().iter().filter(|(_, awaited)| Some(awaited) == tag) {
            self.typedefs.borrow_mut().insert(name.clone(), defined.clone());
        }
        (defined.bytes() <= SIZE_LIMIT && defined.slot_count() <= SIZE_LIMIT).then_some(defined)
    }

    fn enum_type(&self, definition: &EnumType) -> Option<Type> {
        let mut next = 0;
        for enumerator in &definition.enumerators {
            if let Some(value) = &enumerator.node.expression {
                next = self.evaluate(&value.node)?;
            }
            let scalar = if INT.range().contains(&next) { INT } else { INT.unsigned() };
            self.constants
                .borrow_mut()
                .insert(enumerator.node.identifier.node.name.clone(), (scalar, next));
            next += 1;
        }
        Some(Type::of(INT))
    }

    /// Applies a declarator's stars and brackets. An array of unstated length gets a length of 0,
    /// and a function's declarator gives its result's type.
    pub fn derive(&self, mut derived: Type, declarator: &Declarator) -> Option<Type> {
        for part in &declarator.derived {
            if let DerivedDeclarator::Pointer(_) = part.node {
                derived = Type::Pointer(Rc::new(derived));
            }
        }
        for part in declarator.derived.iter().rev() {
            let DerivedDeclarator::Array(array) = &part.node else { continue };
            let count = match &array.node.size {
                ArraySize::VariableExpression(size) | ArraySize::StaticExpression(size) => {
                    usize::try_from(self.evaluate(&size.node)?).ok()?
                }
                _ => 0,
            };
            if derived.bytes().max(derived.slot_count()).checked_mul(count)? > SIZE_LIMIT {
                return None;
            }
            derived = Type::Array(Rc::new(derived), count);
        }
        match &declarator.kind.node {
            DeclaratorKind::Declarator(inner) => self.derive(derived, &inner.node),
            _ => Some(derived),
        }
    }
}
