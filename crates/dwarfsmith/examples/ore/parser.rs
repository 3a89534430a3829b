//! A recursive-descent parser. Each method reads the construct that it is named for.

use std::collections::BTreeSet;

use crate::Result;
use crate::syntax::{
    Arm, Block, Declaration, Expression, ExpressionKind, Function, Item, ItemKind, Path, Statement,
    StatementKind, TypeName, Variant,
};
use crate::tokens::{self, END, Token};

/// The binary operators of each precedence level, from the loosest to the tightest.
const OPERATORS: [&[&str]; 3] = [
    &["==", "!=", "<", "<=", ">", ">="],
    &["+", "-"],
    &["*", "/", "%"],
];

/// Returns the items of all of a program's modules.
pub(crate) fn parse(source: &'static str) -> Result<Vec<Item>> {
    let mut parser = Parser {
        tokens: tokens::split(source),
        next: 0,
        modules: Vec::new(),
        used_names: Vec::new(),
    };
    parser.items(END)
}

struct Parser {
    tokens: Vec<Token>,
    next: usize,
    /// The modules that are open.
    modules: Vec<&'static str>,
    /// Each name that has been an expression by itself so far.
    used_names: Vec<&'static str>,
}

/// # Items and types
impl Parser {
    fn items(&mut self, end: &str) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        while !self.eat(end) {
            if self.eat("mod") {
                let name = self.name()?;
                self.expect("{")?;
                self.modules.push(name.text);
                items.extend(self.items("}")?);
                self.modules.pop();
            } else {
                items.push(self.item(false)?);
            }
        }
        Ok(items)
    }

    fn item(&mut self, is_method: bool) -> Result<Item> {
        let keyword = self.take();
        if !["static", "struct", "enum", "fn"].contains(&keyword.text) {
            return keyword.error("expected an item");
        }
        let name = self.name()?;
        let generics = match keyword.text {
            "static" => Vec::new(),
            _ => self.optional_list("<", ">", Self::name)?,
        };
        let mut methods = Vec::new();
        let kind = match keyword.text {
            "static" => {
                self.expect("=")?;
                let value = self.number()?;
                self.expect(";")?;
                ItemKind::Static(value)
            }
            "struct" => {
                let fields = self.members(Self::declaration, &mut methods)?;
                require_distinct(fields.iter().map(|field| field.name))?;
                ItemKind::Struct(fields)
            }
            "enum" => {
                let variants = self.members(Self::variant, &mut methods)?;
                require_distinct(variants.iter().map(|variant| variant.name))?;
                ItemKind::Enum(variants)
            }
            _ => {
                self.expect("(")?;
                if is_method {
                    self.expect("&")?;
                    self.expect("self")?;
                    self.separator(")")?;
                }
                ItemKind::Function(self.function(")")?)
            }
        };
        require_distinct(generics.iter().copied())?;
        require_distinct(methods.iter().map(|method| method.name))?;
        Ok(Item {
            modules: self.modules.clone(),
            name,
            generics,
            kind,
            methods,
        })
    }

    /// Reads the body of a struct or an enum, and returns its fields or variants.
    fn members<T>(
        &mut self,
        member: fn(&mut Self) -> Result<T>,
        methods: &mut Vec<Item>,
    ) -> Result<Vec<T>> {
        self.expect("{")?;
        let mut members = Vec::new();
        while !self.eat("}") {
            if self.peek(0).text == "fn" {
                methods.push(self.item(true)?);
            } else {
                members.push(member(self)?);
                self.separator("}")?;
            }
        }
        Ok(members)
    }

    fn declaration(&mut self) -> Result<Declaration> {
        let name = self.name()?;
        self.expect(":")?;
        let ty = self.type_name()?;
        Ok(Declaration { name, ty })
    }

    fn variant(&mut self) -> Result<Variant> {
        let name = self.name()?;
        let payload = self.optional_list("(", ")", Self::type_name)?;
        Ok(Variant { name, payload })
    }

    /// Reads a function from its first parameter on. `close` ends the parameters.
    fn function(&mut self, close: &str) -> Result<Function> {
        let parameters = self.list(close, Self::declaration)?;
        require_distinct(parameters.iter().map(|parameter| parameter.name))?;
        let result = self.eat("->").then(|| self.type_name()).transpose()?;
        let first_use = self.used_names.len();
        let body = self.block()?;
        let mut used_names = BTreeSet::from_iter(self.used_names[first_use..].iter().copied());
        for parameter in &parameters {
            used_names.remove(parameter.name.text);
        }
        Ok(Function {
            parameters,
            result,
            body,
            used_names,
        })
    }

    fn type_name(&mut self) -> Result<TypeName> {
        if !self.eat("&") {
            let mut path = self.path()?;
            path.arguments = self.optional_list("<", ">", Self::type_name)?;
            return Ok(TypeName::Path(path));
        }
        if !self.eat("[") {
            return Ok(TypeName::Reference(Box::new(self.type_name()?)));
        }
        let element = self.type_name()?;
        self.expect("]")?;
        Ok(TypeName::Slice(Box::new(element)))
    }

    /// Reads a path up to its type arguments.
    fn path(&mut self) -> Result<Path> {
        let start = self.name()?;
        let mut names = vec![start.text];
        while self.peek(1).is_name() && self.eat("::") {
            names.push(self.take().text);
        }
        Ok(Path {
            start,
            names,
            arguments: Vec::new(),
        })
    }
}

/// # Statements
impl Parser {
    fn block(&mut self) -> Result<Block> {
        self.expect("{")?;
        let mut statements = Vec::new();
        while self.peek(0).text != "}" {
            let start = self.peek(0);
            let kind = self.statement()?;
            statements.push(Statement { start, kind });
        }
        let end = self.take();
        Ok(Block { statements, end })
    }

    fn statement(&mut self) -> Result<StatementKind> {
        if self.eat("if") {
            let condition = self.expression()?;
            let then = self.block()?;
            let otherwise = self.eat("else").then(|| self.block()).transpose()?;
            Ok(StatementKind::If(condition, then, otherwise))
        } else if self.eat("while") {
            Ok(StatementKind::While(self.expression()?, self.block()?))
        } else if self.eat("match") {
            let value = self.expression()?;
            self.expect("{")?;
            let mut arms = Vec::new();
            while !self.eat("}") {
                arms.push(self.arm()?);
            }
            require_distinct(arms.iter().map(|arm| arm.variant))?;
            Ok(StatementKind::Match(value, arms))
        } else {
            let statement = self.simple_statement()?;
            self.expect(";")?;
            Ok(statement)
        }
    }

    /// Reads a statement that ends in a semicolon, up to that.
    fn simple_statement(&mut self) -> Result<StatementKind> {
        if self.eat("let") {
            let name = self.name()?;
            self.expect("=")?;
            return Ok(StatementKind::Let(name, self.expression()?));
        }
        if self.eat("return") {
            let has_value = self.peek(0).text != ";";
            let value = has_value.then(|| self.expression()).transpose()?;
            return Ok(StatementKind::Return(value));
        }
        if self.eat("print") {
            return Ok(StatementKind::Print(self.expression()?));
        }
        let expression = self.expression()?;
        if self.eat("=") {
            return Ok(StatementKind::Assign(expression, self.expression()?));
        }
        Ok(StatementKind::Evaluate(expression))
    }

    fn arm(&mut self) -> Result<Arm> {
        let variant = self.name()?;
        let bindings = self.optional_list("(", ")", Self::name)?;
        self.expect("=>")?;
        Ok(Arm {
            variant,
            bindings,
            body: self.block()?,
        })
    }
}

/// # Expressions
impl Parser {
    fn expression(&mut self) -> Result<Expression> {
        self.binary(0)
    }

    /// Reads an expression whose operators have this precedence level or a tighter one.
    fn binary(&mut self, level: usize) -> Result<Expression> {
        let Some(operators) = OPERATORS.get(level) else {
            return self.unary();
        };
        let mut left = self.binary(level + 1)?;
        while operators.contains(&self.peek(0).text) {
            let token = self.take();
            let right = self.binary(level + 1)?;
            let kind = ExpressionKind::Binary(Box::new(left), Box::new(right));
            left = Expression { token, kind };
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Expression> {
        let token = self.peek(0);
        let kind = if self.eat("&") {
            ExpressionKind::Borrow(Box::new(self.unary()?))
        } else if self.eat("*") {
            ExpressionKind::Dereference(Box::new(self.unary()?))
        } else if self.eat("-") {
            let kind = ExpressionKind::Integer(0);
            let zero = Expression { token, kind };
            ExpressionKind::Binary(Box::new(zero), Box::new(self.unary()?))
        } else if self.eat("(") {
            let inner = self.expression()?;
            self.expect(")")?;
            return self.suffixes(inner);
        } else {
            let kind = self.operand()?;
            return self.suffixes(Expression { token, kind });
        };
        Ok(Expression { token, kind })
    }

    /// Reads the fields, calls and indices that follow an operand.
    fn suffixes(&mut self, mut operand: Expression) -> Result<Expression> {
        while ["(", ".", "["].contains(&self.peek(0).text) {
            let mut token = operand.token;
            let base = Box::new(operand);
            let kind = if self.eat("(") {
                ExpressionKind::Call(base, self.list(")", Self::expression)?)
            } else if self.eat(".") {
                token = self.name()?;
                if self.eat("(") {
                    ExpressionKind::MethodCall(base, self.list(")", Self::expression)?)
                } else {
                    ExpressionKind::Field(base)
                }
            } else {
                token = self.take();
                let index = Box::new(self.expression()?);
                let end = self.eat("..").then(|| self.expression()).transpose()?;
                self.expect("]")?;
                match end {
                    Some(end) => ExpressionKind::Slice(base, index, Box::new(end)),
                    None => ExpressionKind::Index(base, index),
                }
            };
            operand = Expression { token, kind };
        }
        Ok(operand)
    }

    fn operand(&mut self) -> Result<ExpressionKind> {
        if self.peek(0).is_number() {
            return Ok(ExpressionKind::Integer(self.number()?));
        }
        if self.peek(0).is_name() {
            return self.path_or_struct();
        }
        let token = self.take();
        Ok(match token.text {
            "true" | "false" => ExpressionKind::Bool(token.text == "true"),
            "[" => ExpressionKind::Array(self.list("]", Self::expression)?),
            "|" => ExpressionKind::Closure(self.function("|")?),
            _ => return token.error("expected an expression"),
        })
    }

    fn path_or_struct(&mut self) -> Result<ExpressionKind> {
        let mut path = self.path()?;
        if self.eat("::") {
            self.expect("<")?;
            path.arguments = self.list(">", Self::type_name)?;
        }
        // The colon tells a struct's first field from the block in `if done { … }`.
        if self.peek(2).text == ":" && self.eat("{") {
            let fields = self.list("}", |parser| {
                let name = parser.name()?;
                parser.expect(":")?;
                Ok((name, parser.expression()?))
            })?;
            require_distinct(fields.iter().map(|&(name, _)| name))?;
            return Ok(ExpressionKind::Struct(path, fields));
        }
        self.used_names.extend(path.single_name());
        Ok(ExpressionKind::Path(path))
    }
}

/// # Tokens and lists
impl Parser {
    fn peek(&self, ahead: usize) -> Token {
        let last = self.tokens.len() - 1;
        self.tokens[last.min(self.next + ahead)]
    }

    fn take(&mut self) -> Token {
        let token = self.peek(0);
        self.next += 1;
        token
    }

    /// Reads the next token if it is `wanted`, and returns whether it was.
    fn eat(&mut self, wanted: &str) -> bool {
        let is_next = self.peek(0).text == wanted;
        if is_next {
            self.take();
        }
        is_next
    }

    fn expect(&mut self, wanted: &str) -> Result {
        if !self.eat(wanted) {
            return self.peek(0).error(format!("expected `{wanted}`"));
        }
        Ok(())
    }

    fn name(&mut self) -> Result<Token> {
        let token = self.take();
        if !token.is_name() {
            return token.error("expected a name");
        }
        Ok(token)
    }

    fn number(&mut self) -> Result<i64> {
        let token = self.take();
        let number = token.text.parse();
        number.or_else(|_| token.error("expected a number that fits in 64 bits"))
    }

    /// Reads the comma after an element of a list, which the last element need not have.
    fn separator(&mut self, close: &str) -> Result {
        if self.peek(0).text == close {
            return Ok(());
        }
        self.expect(",")
    }

    /// Reads the elements of a list that is already open, and the token that closes it.
    fn list<T>(&mut self, close: &str, element: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut elements = Vec::new();
        while !self.eat(close) {
            elements.push(element(self)?);
            self.separator(close)?;
        }
        Ok(elements)
    }

    fn optional_list<T>(
        &mut self,
        open: &str,
        close: &str,
        element: fn(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        if !self.eat(open) {
            return Ok(Vec::new());
        }
        self.list(close, element)
    }
}

fn require_distinct(mut names: impl Iterator<Item = Token>) -> Result {
    let mut seen = BTreeSet::new();
    match names.find(|name| !seen.insert(name.text)) {
        Some(name) => name.error(format!("`{}` appears twice", name.text)),
        None => Ok(()),
    }
}
