//! A front end that compiles a tiny language with an `SsaBuilder`. The language has functions,
//! integers, `if` and `while`.
//!
//! It is a recursive-descent parser that builds the code as it reads, and has no syntax tree.
//!
//! ```sh
//! cargo run --example tiny -- collatz.o && cc collatz.o -o collatz && gdb collatz
//! ```

mod tokens;

use std::collections::HashMap;

use dwarfsmith::{
    Block, Conversion, Encoding, File, Linkage, Local, Module, Op, Options, Scope, SourceType,
    SsaBuilder, Symbol, Target, Type, Value,
};
use tokens::{END, Tokens};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The binary operators of each precedence level, from the loosest to the tightest.
const OPERATORS: [&[(&str, Op)]; 3] = [
    &[("<", Op::SLt)],
    &[("+", Op::Add), ("-", Op::Sub)],
    &[("*", Op::Mul), ("/", Op::SDiv), ("%", Op::SRem)],
];

fn main() -> Result {
    let output = std::env::args().nth(1).ok_or("name the object to write")?;
    let target = Target::from_triple("x86_64-unknown-linux-gnu")?;
    let mut module = Module::new(target);
    let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/tiny");
    let file = module.file("collatz.tiny", directory);
    let int = module.base_type("int", Encoding::Signed, 8);
    let mut program = Program {
        module,
        file,
        int,
        functions: HashMap::new(),
    };

    let mut tokens = Tokens::new(include_str!("collatz.tiny"));
    while tokens.eat("fun") {
        program.function(&mut tokens)?;
    }
    tokens.expect(END)?;

    let object = program.module.write_object(&Options::default())?;
    std::fs::write(output, object)?;
    Ok(())
}

/// What has been compiled so far.
struct Program {
    module: Module,
    file: File,
    /// The language's only type.
    int: SourceType,
    functions: HashMap<&'static str, Symbol>,
}

impl Program {
    /// Compiles a function from its name on.
    fn function(&mut self, tokens: &mut Tokens) -> Result {
        let line = tokens.line();
        let name = tokens.take();
        let symbol = self.module.declare_function(name, Linkage::External);
        self.functions.insert(name, symbol);
        let scope = self
            .module
            .function_scope(name, self.file, line, Some(self.int));

        let code = SsaBuilder::new(&self.module, symbol, Some(scope), &[Type::I64]);
        let mut body = Body {
            program: self,
            tokens,
            code,
            scope,
            locals: HashMap::new(),
        };
        body.parameters()?;
        body.block()?;

        // A function that runs off its end returns 0.
        let mut code = body.code;
        let zero = code.integer(Type::I64, 0);
        code.ret(&[zero]);
        self.module.define(code)?;
        Ok(())
    }
}

/// Compiles one function. Each method reads the construct that it is named for.
struct Body<'a> {
    program: &'a mut Program,
    tokens: &'a mut Tokens,
    code: SsaBuilder,
    scope: Scope,
    locals: HashMap<&'static str, Local>,
}

impl Body<'_> {
    fn parameters(&mut self) -> Result {
        self.tokens.expect("(")?;
        while !self.tokens.eat(")") {
            let line = self.tokens.line();
            let name = self.tokens.take();
            let int = self.program.int;
            let variable = self.program.module.parameter(self.scope, name, int, line);
            let local = self.code.declare(Type::I64, Some(variable));
            let argument = self.code.parameter(Type::I64);
            self.code.set(local, argument);
            self.locals.insert(name, local);
            self.tokens.eat(",");
        }
        Ok(())
    }

    fn block(&mut self) -> Result {
        self.tokens.expect("{")?;
        while !self.tokens.eat("}") {
            self.statement()?;
        }
        Ok(())
    }

    fn statement(&mut self) -> Result {
        let line = self.tokens.line();
        self.code.at(self.scope.at(line, 0));
        match self.tokens.take() {
            "if" => self.if_statement(),
            "while" => self.while_statement(),
            "return" => self.return_statement(),
            "var" => self.declaration(line),
            name => self.assignment(name),
        }
    }

    fn if_statement(&mut self) -> Result {
        let otherwise = self.code.block();
        let end = self.code.block();
        self.guarded_block(otherwise)?;
        self.code.jump(end);

        self.code.switch_to(otherwise);
        if self.tokens.eat("else") {
            self.block()?;
        }
        self.code.jump(end);
        self.code.switch_to(end);
        Ok(())
    }

    fn while_statement(&mut self) -> Result {
        let test = self.code.block();
        let end = self.code.block();
        self.code.jump(test);
        self.code.switch_to(test);
        self.guarded_block(end)?;
        self.code.jump(test);
        self.code.switch_to(end);
        Ok(())
    }

    /// Reads a condition and the block that runs if it holds. If not, control goes to `otherwise`.
    fn guarded_block(&mut self, otherwise: Block) -> Result {
        let value = self.expression()?;
        let zero = self.code.integer(Type::I64, 0);
        let condition = self.code.compute(Op::Ne, &[value, zero]);
        let body = self.code.block();
        self.code.branch(condition, body, otherwise);
        self.code.switch_to(body);
        self.block()
    }

    fn return_statement(&mut self) -> Result {
        let value = self.expression()?;
        self.code.ret(&[value]);
        // Any code after the `return` needs a block to go into, though it never runs.
        let unreachable = self.code.block();
        self.code.switch_to(unreachable);
        self.tokens.expect(";")
    }

    fn declaration(&mut self, line: u32) -> Result {
        let name = self.tokens.take();
        let int = self.program.int;
        let variable = self.program.module.variable(self.scope, name, int, line);
        let local = self.code.declare(Type::I64, Some(variable));
        self.locals.insert(name, local);
        self.assignment(name)
    }

    /// Reads what follows the name of the variable that is assigned.
    fn assignment(&mut self, name: &str) -> Result {
        self.tokens.expect("=")?;
        let value = self.expression()?;
        let local = self.local_named(name)?;
        self.code.set(local, value);
        self.tokens.expect(";")
    }

    fn expression(&mut self) -> Result<Value> {
        self.binary_expression(0)
    }

    /// Reads an expression whose operators have this precedence level or a tighter one.
    fn binary_expression(&mut self, level: usize) -> Result<Value> {
        let Some(operators) = OPERATORS.get(level) else {
            return self.operand();
        };
        let mut left = self.binary_expression(level + 1)?;
        while let Some(op) = self.operator(operators) {
            let right = self.binary_expression(level + 1)?;
            left = self.code.compute(op, &[left, right]);
            // A comparison gives one bit, and the language has only 64-bit integers.
            if op == Op::SLt {
                left = self.code.convert(Conversion::ZeroExtend, Type::I64, left);
            }
        }
        Ok(left)
    }

    /// Reads one of these operators, if one comes next.
    fn operator(&mut self, operators: &[(&str, Op)]) -> Option<Op> {
        let next = self.tokens.peek();
        let &(_, op) = operators.iter().find(|(sign, _)| *sign == next)?;
        self.tokens.take();
        Some(op)
    }

    /// Reads a number, a call or a variable.
    fn operand(&mut self) -> Result<Value> {
        let word = self.tokens.take();
        if let Ok(number) = word.parse() {
            return Ok(self.code.integer(Type::I64, number));
        }
        if let Some(&function) = self.program.functions.get(word) {
            return self.call(function);
        }
        let local = self.local_named(word)?;
        Ok(self.code.get(local))
    }

    /// Reads the arguments that follow a function's name.
    fn call(&mut self, function: Symbol) -> Result<Value> {
        self.tokens.expect("(")?;
        let mut arguments = Vec::new();
        while !self.tokens.eat(")") {
            arguments.push(self.expression()?);
            self.tokens.eat(",");
        }
        let callee = self.code.address_of(function);
        let results = self.code.call(callee, &arguments, &[Type::I64]);
        Ok(results[0])
    }

    fn local_named(&self, name: &str) -> Result<Local> {
        let local = self.locals.get(name).copied();
        local.ok_or_else(|| self.tokens.error(&format!("`{name}` is no variable")))
    }
}
