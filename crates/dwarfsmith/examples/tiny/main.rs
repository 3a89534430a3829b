//! The first way in: a front end that builds SSA. Its language has functions, integers, `if` and `while`.
//!
//! ```sh
//! cargo run --example tiny -- collatz.o && cc collatz.o -o collatz && gdb collatz
//! ```

mod tokens;

use std::collections::HashMap;

use dwarfsmith::{
    Conversion, Encoding, File, Linkage, Local, Module, Op, Options, Scope, SourceType, SsaBuilder,
    Symbol, Target, Type, Value,
};
use tokens::Tokens;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// From the loosest binding to the tightest.
const OPERATORS: [&[(&str, Op)]; 3] = [
    &[("<", Op::SLt)],
    &[("+", Op::Add), ("-", Op::Sub)],
    &[("*", Op::Mul), ("/", Op::SDiv), ("%", Op::SRem)],
];

fn main() -> Result {
    let output = std::env::args().nth(1).ok_or("name the object to write")?;
    let mut module = Module::new(Target::from_triple("x86_64-unknown-linux-gnu")?);
    let file = module.file(
        "collatz.tiny",
        concat!(env!("CARGO_MANIFEST_DIR"), "/examples/tiny"),
    );
    let int = module.base_type("int", Encoding::Signed, 8);
    let mut program = Program {
        module,
        file,
        int,
        tokens: Tokens::new(include_str!("collatz.tiny")),
        functions: HashMap::new(),
    };
    while program.tokens.eat("fun") {
        program.function()?;
    }
    program.tokens.expect("")?;
    Ok(std::fs::write(
        output,
        program.module.write_object(&Options::default())?,
    )?)
}

struct Program {
    module: Module,
    file: File,
    int: SourceType,
    tokens: Tokens,
    functions: HashMap<&'static str, Symbol>,
}

impl Program {
    fn function(&mut self) -> Result {
        let (line, name) = (self.tokens.line(), self.tokens.take());
        let symbol = *self
            .functions
            .entry(name)
            .or_insert(self.module.declare_function(name, Linkage::External));
        let scope = self
            .module
            .function_scope(name, self.file, line, Some(self.int));
        let code = SsaBuilder::new(&self.module, symbol, Some(scope), &[Type::I64]);
        let mut body = Body {
            program: self,
            code,
            scope,
            locals: HashMap::new(),
        };
        body.parameters()?;
        body.block()?;
        let zero = body.code.integer(Type::I64, 0);
        body.code.ret(&[zero]);
        let code = body.code;
        Ok(self.module.define(code)?)
    }
}

struct Body<'a> {
    program: &'a mut Program,
    code: SsaBuilder,
    scope: Scope,
    locals: HashMap<&'static str, Local>,
}

impl Body<'_> {
    fn parameters(&mut self) -> Result {
        let Program {
            module,
            tokens,
            int,
            ..
        } = &mut *self.program;
        tokens.expect("(")?;
        while !tokens.eat(")") {
            let (line, name) = (tokens.line(), tokens.take());
            let local = self.code.declare(
                Type::I64,
                Some(module.parameter(self.scope, name, *int, line)),
            );
            let argument = self.code.parameter(Type::I64);
            self.code.set(local, argument);
            self.locals.insert(name, local);
            tokens.eat(",");
        }
        Ok(())
    }

    fn block(&mut self) -> Result {
        self.program.tokens.expect("{")?;
        while !self.program.tokens.eat("}") {
            self.statement()?;
        }
        Ok(())
    }

    fn statement(&mut self) -> Result {
        let line = self.program.tokens.line();
        self.code.at(self.scope.at(line, 0));
        match self.program.tokens.take() {
            "if" => {
                let (otherwise, end) = (self.code.block(), self.code.block());
                self.guarded_block(otherwise, end)?;
                if self.program.tokens.eat("else") {
                    self.block()?;
                }
                self.code.jump(end);
                self.code.switch_to(end);
                return Ok(());
            }
            "while" => {
                let (test, end) = (self.code.block(), self.code.block());
                self.code.jump(test);
                self.code.switch_to(test);
                return self.guarded_block(end, test);
            }
            "return" => {
                let (value, dead) = (self.expression(0)?, self.code.block());
                self.code.ret(&[value]);
                self.code.switch_to(dead);
            }
            "var" => {
                let name = self.program.tokens.take();
                let variable =
                    self.program
                        .module
                        .variable(self.scope, name, self.program.int, line);
                self.locals
                    .insert(name, self.code.declare(Type::I64, Some(variable)));
                self.assignment(name)?;
            }
            name => self.assignment(name)?,
        }
        self.program.tokens.expect(";")
    }

    /// A condition, and a block that goes on to `next`. What follows goes where the condition fails.
    fn guarded_block(&mut self, failed: dwarfsmith::Block, next: dwarfsmith::Block) -> Result {
        let (value, zero, body) = (
            self.expression(0)?,
            self.code.integer(Type::I64, 0),
            self.code.block(),
        );
        let condition = self.code.compute(Op::Ne, &[value, zero]);
        self.code.branch(condition, body, failed);
        self.code.switch_to(body);
        self.block()?;
        self.code.jump(next);
        self.code.switch_to(failed);
        Ok(())
    }

    fn assignment(&mut self, name: &str) -> Result {
        self.program.tokens.expect("=")?;
        let value = self.expression(0)?;
        self.code.set(self.local(name)?, value);
        Ok(())
    }

    fn local(&self, name: &str) -> Result<Local> {
        self.locals.get(name).copied().ok_or_else(|| {
            self.program
                .tokens
                .fault(&format!("`{name}` is no variable"))
        })
    }

    fn expression(&mut self, level: usize) -> Result<Value> {
        let Some(operators) = OPERATORS.get(level) else {
            return self.operand();
        };
        let mut left = self.expression(level + 1)?;
        while let Some(&(_, op)) = operators
            .iter()
            .find(|(sign, _)| self.program.tokens.eat(sign))
        {
            let right = self.expression(level + 1)?;
            left = self.code.compute(op, &[left, right]);
            if op == Op::SLt {
                left = self.code.convert(Conversion::ZeroExtend, Type::I64, left);
            }
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Value> {
        let word = self.program.tokens.take();
        if let Ok(number) = word.parse() {
            return Ok(self.code.integer(Type::I64, number));
        }
        let Some(&function) = self.program.functions.get(word) else {
            return Ok(self.code.get(self.local(word)?));
        };
        self.program.tokens.expect("(")?;
        let mut arguments = Vec::new();
        while !self.program.tokens.eat(")") {
            arguments.push(self.expression(0)?);
            self.program.tokens.eat(",");
        }
        let callee = self.code.address_of(function);
        Ok(self.code.call(callee, &arguments, &[Type::I64])[0])
    }
}
