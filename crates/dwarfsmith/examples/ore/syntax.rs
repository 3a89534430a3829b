//! The syntax tree. The comments give the grammar.

use std::collections::BTreeSet;

use crate::Result;
use crate::tokens::Token;

/// Something that a module declares. `mod name { items }` itself leaves only its items.
pub(crate) struct Item {
    /// The modules around the item, from the outermost.
    pub(crate) modules: Vec<&'static str>,
    pub(crate) name: Token,
    /// The type parameters, as in `name<T, U>`.
    pub(crate) generics: Vec<Token>,
    pub(crate) kind: ItemKind,
    /// The functions that end the body of a struct or an enum.
    pub(crate) methods: Vec<Item>,
}

pub(crate) enum ItemKind {
    /// `static name = 0;`
    Static(i64),
    /// `struct name { field: Type, methods }`
    Struct(Vec<Declaration>),
    /// `enum name { Variant, Variant(Type, Type), methods }`
    Enum(Vec<Variant>),
    /// `fn name(parameter: Type) -> Type { statements }`. A method's list begins with `&self`.
    Function(Function),
}

/// `name: Type`
pub(crate) struct Declaration {
    pub(crate) name: Token,
    pub(crate) ty: TypeName,
}

pub(crate) struct Variant {
    pub(crate) name: Token,
    pub(crate) payload: Vec<TypeName>,
}

/// What functions, methods and closures have in common.
pub(crate) struct Function {
    /// These do not include `self`.
    pub(crate) parameters: Vec<Declaration>,
    pub(crate) result: Option<TypeName>,
    pub(crate) body: Block,
    /// The names that the body uses, other than the parameters'. A closure captures these.
    pub(crate) used_names: BTreeSet<&'static str>,
}

/// `a::b::c`, with type arguments after it: `<T>` in a type, and `::<T>` in an expression.
pub(crate) struct Path {
    pub(crate) start: Token,
    pub(crate) names: Vec<&'static str>,
    pub(crate) arguments: Vec<TypeName>,
}

/// A type as the source spells it.
pub(crate) enum TypeName {
    Path(Path),
    /// `&T`
    Reference(Box<TypeName>),
    /// `&[T]`
    Slice(Box<TypeName>),
}

/// `{ statements }`
pub(crate) struct Block {
    pub(crate) statements: Vec<Statement>,
    pub(crate) end: Token,
}

pub(crate) struct Statement {
    pub(crate) start: Token,
    pub(crate) kind: StatementKind,
}

pub(crate) enum StatementKind {
    /// `let name = value;`
    Let(Token, Expression),
    /// `place = value;`
    Assign(Expression, Expression),
    /// `if condition { … } else { … }`
    If(Expression, Block, Option<Block>),
    /// `while condition { … }`
    While(Expression, Block),
    /// `match value { arms }`
    Match(Expression, Vec<Arm>),
    /// `return value;`
    Return(Option<Expression>),
    /// `print value;`
    Print(Expression),
    /// `value;`
    Evaluate(Expression),
}

/// `Variant(name, name) => { … }`, or `_ => { … }` for all other variants.
pub(crate) struct Arm {
    pub(crate) variant: Token,
    pub(crate) bindings: Vec<Token>,
    pub(crate) body: Block,
}

pub(crate) struct Expression {
    /// The operator, the name after a dot, or else the first token.
    pub(crate) token: Token,
    pub(crate) kind: ExpressionKind,
}

pub(crate) enum ExpressionKind {
    Integer(i64),
    Bool(bool),
    /// A variable, a static, or a variant without a payload.
    Path(Path),
    /// `Path { field: value }`
    Struct(Path, Vec<(Token, Expression)>),
    /// `[value, value]`
    Array(Vec<Expression>),
    /// `|parameter: Type| -> Type { statements }`
    Closure(Function),
    /// `left + right`, and the like.
    Binary(Box<Expression>, Box<Expression>),
    /// `&place`
    Borrow(Box<Expression>),
    /// `*reference`
    Dereference(Box<Expression>),
    /// `value.field`
    Field(Box<Expression>),
    /// `items[index]`
    Index(Box<Expression>, Box<Expression>),
    /// `items[start..end]`, which gives a slice.
    Slice(Box<Expression>, Box<Expression>, Box<Expression>),
    /// `callee(arguments)`, for a function, a variant with a payload or a closure.
    Call(Box<Expression>, Vec<Expression>),
    /// `value.method(arguments)`
    MethodCall(Box<Expression>, Vec<Expression>),
}

impl Item {
    /// The item's name with those of its modules, such as `geo::Point`.
    pub(crate) fn path(&self) -> String {
        [&self.modules[..], &[self.name.text]].concat().join("::")
    }

    pub(crate) fn method(&self, name: &str) -> Option<&Self> {
        self.methods.iter().find(|method| method.name.text == name)
    }
}

impl Path {
    /// The path's name, if it has just one and no type arguments.
    pub(crate) fn single_name(&self) -> Option<&'static str> {
        let is_single = self.names.len() == 1 && self.arguments.is_empty();
        is_single.then_some(self.names[0])
    }

    /// Reports a mistake in this path. The message goes on from the path, as in "is no type".
    pub(crate) fn error<T>(&self, message: &str) -> Result<T> {
        let path = self.names.join("::");
        self.start.error(format!("`{path}` {message}"))
    }
}

impl Function {
    pub(crate) fn parameter_types(&self) -> impl Iterator<Item = &TypeName> {
        self.parameters.iter().map(|parameter| &parameter.ty)
    }
}

impl Expression {
    /// Whether the expression names memory, and so can be assigned.
    pub(crate) fn is_place(&self) -> bool {
        use ExpressionKind::{Dereference, Field, Index, Path};
        matches!(self.kind, Path(_) | Dereference(_) | Field(_) | Index(..))
    }
}

impl Block {
    /// Whether every path through the block has a `return`.
    pub(crate) fn always_returns(&self) -> bool {
        self.statements
            .iter()
            .any(|statement| match &statement.kind {
                StatementKind::Return(_) => true,
                StatementKind::If(_, then, Some(otherwise)) => {
                    then.always_returns() && otherwise.always_returns()
                }
                StatementKind::Match(_, arms) => arms.iter().all(|arm| arm.body.always_returns()),
                _ => false,
            })
    }
}
