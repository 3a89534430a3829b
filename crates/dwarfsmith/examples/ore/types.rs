//! Types, and what the names in a program stand for.
//!
//! A generic item is compiled once for each list of type arguments, and checked only then, like a
//! template of C++. Every [`Type`] is therefore concrete, and its full name identifies it.

use std::collections::HashMap;
use std::fmt;
use std::rc::Rc;

use crate::Result;
use crate::syntax::{Function, Item, ItemKind, Path, TypeName};
use crate::tokens::Token;

/// The program's items, by their full paths.
pub(crate) type Items = HashMap<String, &'static Item>;

/// This stops a generic item that uses itself with ever larger type arguments.
const LONGEST_NAME: usize = 500;

#[derive(Clone)]
pub(crate) enum Type {
    Int,
    Bool,
    Reference(Rc<Type>),
    Slice(Rc<Type>),
    /// The elements, their count, and the expression that lists them.
    Array(Rc<Type>, u64, Token),
    /// A struct or an enum.
    Named(Rc<Instance>),
    Closure(Rc<Closure>),
}

/// An item, with a type for each of its type parameters.
pub(crate) struct Instance {
    pub(crate) item: &'static Item,
    pub(crate) arguments: Vec<Type>,
    /// The type that a method belongs to.
    pub(crate) owner: Option<Rc<Instance>>,
}

/// Each closure has a type of its own: a struct with a copy of each variable that it captures.
pub(crate) struct Closure {
    /// This counts the program's closures.
    pub(crate) number: usize,
    pub(crate) start: Token,
    pub(crate) function: &'static Function,
    /// The function that the closure is written in.
    pub(crate) parent: Rc<Instance>,
    pub(crate) captures: Vec<(&'static str, Type)>,
}

/// A function, a method or a closure, with its types resolved.
#[derive(Clone)]
pub(crate) struct Callee {
    /// The function or method, or the one that a closure is written in.
    pub(crate) instance: Rc<Instance>,
    pub(crate) closure: Option<Rc<Closure>>,
    pub(crate) function: &'static Function,
    /// A method's first parameter is `self`, and a closure's is the closure.
    pub(crate) parameters: Vec<Type>,
    pub(crate) result: Option<Type>,
}

pub(crate) fn items_by_path(program: &'static [Item]) -> Result<Items> {
    let mut items = Items::new();
    for item in program {
        let path = item.path();
        if items.insert(path.clone(), item).is_some() {
            return item.name.error(format!("`{path}` appears twice"));
        }
    }
    Ok(items)
}

impl Instance {
    /// Makes an instance, for a use of the item at a token.
    pub(crate) fn new(
        item: &'static Item,
        arguments: Vec<Type>,
        owner: Option<Rc<Self>>,
        at: Token,
    ) -> Result<Rc<Self>> {
        let name = item.name.text;
        let count = item.generics.len();
        if arguments.len() != count {
            return at.error(format!("`{name}` takes {count} type argument(s)"));
        }
        let instance = Self {
            item,
            arguments,
            owner,
        };
        if instance.to_string().len() > LONGEST_NAME {
            return at.error(format!("the type arguments of `{name}` are too large"));
        }
        Ok(Rc::new(instance))
    }

    /// The name without its modules, such as `Option<i64>`.
    pub(crate) fn short_name(&self) -> String {
        let name = self.item.name.text;
        if self.arguments.is_empty() {
            return name.to_owned();
        }
        let arguments: Vec<String> = self.arguments.iter().map(Type::to_string).collect();
        format!("{name}<{}>", arguments.join(", "))
    }

    /// The type that a type parameter of this item, or of its owner, stands for.
    fn type_argument(&self, name: &str) -> Option<Type> {
        match self.item.generics.iter().position(|it| it.text == name) {
            Some(index) => Some(self.arguments[index].clone()),
            None => self.owner.as_ref()?.type_argument(name),
        }
    }

    /// Looks a path up in this item's module, and then in each module around that.
    pub(crate) fn find(&self, items: &Items, names: &[&str]) -> Option<&'static Item> {
        let modules = &self.item.modules;
        (0..=modules.len()).rev().find_map(|depth| {
            let path = [&modules[..depth], names].concat().join("::");
            items.get(&path).copied()
        })
    }

    /// The type that a name means within this item.
    pub(crate) fn resolve(&self, items: &Items, name: &TypeName) -> Result<Type> {
        let path = match name {
            TypeName::Reference(to) => return Ok(Type::Reference(self.resolve(items, to)?.into())),
            TypeName::Slice(of) => return Ok(Type::Slice(self.resolve(items, of)?.into())),
            TypeName::Path(path) => path,
        };
        let simple = match path.single_name() {
            Some("i64") => Some(Type::Int),
            Some("bool") => Some(Type::Bool),
            Some(name) => self.type_argument(name),
            None => None,
        };
        if let Some(ty) = simple {
            return Ok(ty);
        }
        let found = self.find(items, &path.names);
        let is_type = |item: &&Item| matches!(item.kind, ItemKind::Struct(_) | ItemKind::Enum(_));
        let Some(item) = found.filter(is_type) else {
            return path.error("is no type");
        };
        let arguments = self.type_arguments(items, path)?;
        Instance::new(item, arguments, None, path.start).map(Type::Named)
    }

    /// The type arguments that a path spells out.
    pub(crate) fn type_arguments(&self, items: &Items, path: &Path) -> Result<Vec<Type>> {
        let names = path.arguments.iter();
        names.map(|name| self.resolve(items, name)).collect()
    }
}

impl Callee {
    pub(crate) fn new(
        items: &Items,
        instance: Rc<Instance>,
        closure: Option<Rc<Closure>>,
        function: &'static Function,
    ) -> Result<Self> {
        let mut parameters = Vec::new();
        if let Some(closure) = &closure {
            parameters.push(Type::Closure(closure.clone()));
        } else if let Some(owner) = &instance.owner {
            parameters.push(Type::Reference(Type::Named(owner.clone()).into()));
        }
        let resolve = |name| instance.resolve(items, name);
        for parameter in &function.parameters {
            parameters.push(resolve(&parameter.ty)?);
        }
        let result = function.result.as_ref().map(resolve).transpose()?;
        Ok(Self {
            instance,
            closure,
            function,
            parameters,
            result,
        })
    }

    pub(crate) fn of_closure(items: &Items, closure: &Rc<Closure>) -> Result<Self> {
        let parent = closure.parent.clone();
        Self::new(items, parent, Some(closure.clone()), closure.function)
    }

    pub(crate) fn full_name(&self) -> String {
        match &self.closure {
            Some(closure) => format!("{}::{{closure#{}}}", self.instance, closure.number),
            None => self.instance.to_string(),
        }
    }

    pub(crate) fn start(&self) -> Token {
        match &self.closure {
            Some(closure) => closure.start,
            None => self.instance.item.name,
        }
    }
}

/// Infers an item's type arguments. Each pair has a type that the item declares, and the type of
/// the value that is given for it. The caller checks the values against the result.
pub(crate) fn infer(item: &Item, pairs: &[(&TypeName, &Type)], at: Token) -> Result<Vec<Type>> {
    let mut arguments = Vec::new();
    for Token { text: name, .. } in &item.generics {
        let mut pairs = pairs.iter();
        match pairs.find_map(|(declared, given)| part_named(name, declared, given)) {
            Some(argument) => arguments.push(argument.clone()),
            None => return at.error(format!("cannot infer `{name}`: give it with `::<…>`")),
        }
    }
    Ok(arguments)
}

/// The part of a given type that stands where the declared type has the type parameter `name`.
fn part_named<'a>(name: &str, declared: &TypeName, given: &'a Type) -> Option<&'a Type> {
    match (declared, given) {
        (TypeName::Path(path), _) if path.single_name() == Some(name) => Some(given),
        (TypeName::Path(path), Type::Named(instance)) => {
            let mut pairs = path.arguments.iter().zip(&instance.arguments);
            pairs.find_map(|(declared, given)| part_named(name, declared, given))
        }
        (TypeName::Reference(declared), Type::Reference(given))
        | (TypeName::Slice(declared), Type::Slice(given)) => part_named(name, declared, given),
        _ => None,
    }
}

impl Type {
    /// Where the program makes this type, unless it is one of the language's own.
    pub(crate) fn origin(&self) -> Option<Token> {
        match self {
            Self::Int | Self::Bool | Self::Reference(_) | Self::Slice(_) => None,
            Self::Array(.., start) => Some(*start),
            Self::Named(instance) => Some(instance.item.name),
            Self::Closure(closure) => Some(closure.start),
        }
    }

    /// Reports a value at this token unless its type is the wanted one.
    pub(crate) fn expect(&self, wanted: &Self, at: Token) -> Result {
        if self.to_string() != wanted.to_string() {
            return at.error(format!("expected `{wanted}`, found `{self}`"));
        }
        Ok(())
    }
}

/// The names are spelled as rustc spells them, since gdb knows a slice by its name.
impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int => write!(out, "i64"),
            Self::Bool => write!(out, "bool"),
            Self::Reference(to) => write!(out, "&{to}"),
            Self::Slice(of) => write!(out, "&[{of}]"),
            Self::Array(of, count, _) => write!(out, "[{of}; {count}]"),
            Self::Named(instance) => write!(out, "{instance}"),
            Self::Closure(it) => write!(out, "{}::{{closure_env#{}}}", it.parent, it.number),
        }
    }
}

impl fmt::Display for Instance {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(owner) = &self.owner {
            write!(out, "{owner}::")?;
        } else {
            for module in &self.item.modules {
                write!(out, "{module}::")?;
            }
        }
        write!(out, "{}", self.short_name())
    }
}
