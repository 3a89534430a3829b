//! Builds the code of functions and statements, with their positions, scopes and variables.

use dwarfsmith::{self as ssa, Scope, Signature, SsaBuilder, Value, Variable};

use crate::memory::{Operand, Place, WORD, expect_types, scalar_type};
use crate::syntax::{Arm, Block, Expression, Statement, StatementKind};
use crate::tokens::Token;
use crate::types::{Callee, Type};
use crate::{Compiler, Result};

/// A function that is being built.
pub(crate) struct Body<'a> {
    pub(crate) compiler: &'a mut Compiler,
    pub(crate) callee: &'a Callee,
    pub(crate) code: SsaBuilder,
    /// The innermost scope, which all new code belongs to.
    scope: Scope,
    /// The variables that are in scope. A later one shadows an earlier one of the same name.
    variables: Vec<(&'static str, Place)>,
}

impl Compiler {
    pub(crate) fn define_function(&mut self, callee: &Callee) -> Result {
        let symbol = self.function_symbol(callee);
        let scope = self.describe_function(callee)?;
        let signature = self.signature(callee)?;
        let code = SsaBuilder::with_signature(&self.module, symbol, Some(scope), &signature);
        let mut body = Body {
            compiler: self,
            callee,
            code,
            scope,
            variables: Vec::new(),
        };
        body.parameters()?;
        let block = &callee.function.body;
        body.block(block)?;

        let mut code = body.code;
        match &callee.result {
            None => code.ret(&[]),
            Some(_) if block.always_returns() => code.unreachable(),
            Some(result) => {
                return block
                    .end
                    .error(format!("expected a `return` of `{result}`"));
            }
        }
        Ok(self.module.define(code)?)
    }

    /// Functions follow the C ABI, which a debugger assumes when it calls one or shows its result.
    pub(crate) fn signature(&mut self, callee: &Callee) -> Result<Signature> {
        let mut signature = Signature::new();
        for parameter in &callee.parameters {
            signature = signature.parameter(self.c_layout(parameter)?);
        }
        if let Some(result) = &callee.result {
            signature = signature.result(self.c_layout(result)?);
        }
        Ok(signature)
    }

    fn c_layout(&mut self, ty: &Type) -> Result<ssa::Layout> {
        let layout = self.layouts.of(ty)?;
        Ok(match scalar_type(ty) {
            Some(scalar) => ssa::Layout::unsigned(scalar),
            // The ABI needs to know a struct's fields only if some are floats.
            None => ssa::Layout::structure(layout.size, layout.align),
        })
    }
}

/// # Variables and scopes
impl Body<'_> {
    /// Stores the arguments. This code has no position, so a breakpoint on the function follows it.
    fn parameters(&mut self) -> Result {
        let start = self.callee.start();
        let mut places = Vec::new();
        for (ty, value) in self.callee.parameters.iter().zip(self.code.parameters()) {
            let ty = ty.clone();
            places.push(self.spill(Operand { ty, value })?);
        }
        if let Some(closure) = &self.callee.closure {
            // The source sees a closure's captures as variables, and so does the debugger.
            let environment = places.remove(0);
            let layout = self.compiler.layouts.of(&environment.ty)?;
            for (&(name, _), field) in closure.captures.iter().zip(&layout.fields) {
                let place = self.field_at(environment.address, field);
                self.add_variable(name, start.line, place)?;
            }
        } else if self.callee.instance.owner.is_some() {
            self.add_parameter("self", start.line, places.remove(0))?;
        }
        for (parameter, place) in self.callee.function.parameters.iter().zip(places) {
            self.add_parameter(parameter.name.text, parameter.name.line, place)?;
        }
        Ok(())
    }

    fn add_parameter(&mut self, name: &'static str, line: u32, place: Place) -> Result {
        let ty = self.compiler.source_type(&place.ty)?;
        let parameter = self.compiler.module.parameter(self.scope, name, ty, line);
        self.bind(name, parameter, place);
        Ok(())
    }

    fn add_variable(&mut self, name: &'static str, line: u32, place: Place) -> Result {
        let ty = self.compiler.source_type(&place.ty)?;
        let variable = self.compiler.module.variable(self.scope, name, ty, line);
        self.bind(name, variable, place);
        Ok(())
    }

    fn bind(&mut self, name: &'static str, variable: Variable, place: Place) {
        self.code.bind_memory(variable, place.address);
        self.variables.push((name, place));
    }

    /// Adds a variable in a new scope, which lasts to the end of the enclosing block. So a debugger
    /// lists it only once it has a value, and until then shows any variable that it shadows.
    fn declare(&mut self, name: Token, place: Place) -> Result {
        self.scope = self.compiler.module.block_scope(self.scope);
        self.add_variable(name.text, name.line, place)
    }

    /// Builds some code, and then ends the scopes of the variables that it declared.
    fn scoped(&mut self, build: impl FnOnce(&mut Self) -> Result) -> Result {
        let scope = self.scope;
        let count = self.variables.len();
        build(self)?;
        self.scope = scope;
        self.variables.truncate(count);
        Ok(())
    }

    pub(crate) fn variable(&self, name: &str) -> Option<Place> {
        let (_, place) = self.variables.iter().rfind(|(other, _)| *other == name)?;
        Some(place.clone())
    }

    /// Says that the code which follows comes from this token.
    fn at(&mut self, token: Token) {
        self.code.at(self.scope.at(token.line, token.column));
    }
}

/// # Statements
impl Body<'_> {
    fn block(&mut self, block: &'static Block) -> Result {
        self.scoped(|body| {
            for statement in &block.statements {
                body.statement(statement)?;
            }
            // The jump or return that follows belongs to the closing brace. With the position of
            // the last statement, it could stop at a breakpoint on a line that has not run.
            body.at(block.end);
            Ok(())
        })
    }

    fn statement(&mut self, statement: &'static Statement) -> Result {
        let start = statement.start;
        self.at(start);
        match &statement.kind {
            StatementKind::Let(name, value) => {
                let operand = self.operand(value)?;
                let place = self.spill(operand)?;
                self.declare(*name, place)
            }
            StatementKind::Assign(target, value) => {
                if !target.is_place() {
                    return start.error("this cannot be assigned");
                }
                let operand = self.operand(value)?;
                let place = self.place(target)?;
                operand.ty.expect(&place.ty, value.token)?;
                self.write(&operand, place.address)
            }
            StatementKind::If(condition, then, otherwise) => {
                self.if_statement(condition, then, otherwise.as_ref())
            }
            StatementKind::While(condition, body) => self.while_statement(condition, body),
            StatementKind::Match(value, arms) => self.match_statement(value, arms),
            StatementKind::Return(value) => self.return_statement(value.as_ref(), start),
            StatementKind::Print(value) => self.print(value),
            StatementKind::Evaluate(value) => self.evaluate(value).map(drop),
        }
    }

    fn if_statement(
        &mut self,
        condition: &'static Expression,
        then: &'static Block,
        otherwise: Option<&'static Block>,
    ) -> Result {
        let end = self.code.block();
        let Some(otherwise) = otherwise else {
            return self.guarded_block(condition, then, end, end);
        };
        let else_start = self.code.block();
        self.guarded_block(condition, then, end, else_start)?;
        self.block(otherwise)?;
        self.code.jump(end);
        self.code.switch_to(end);
        Ok(())
    }

    fn while_statement(&mut self, condition: &'static Expression, body: &'static Block) -> Result {
        let test = self.code.block();
        let end = self.code.block();
        self.code.jump(test);
        self.code.switch_to(test);
        self.guarded_block(condition, body, test, end)
    }

    /// If the condition holds, control passes through the block to `next`. If not, it goes to
    /// `otherwise`, which becomes the current block.
    fn guarded_block(
        &mut self,
        condition: &'static Expression,
        block: &'static Block,
        next: ssa::Block,
        otherwise: ssa::Block,
    ) -> Result {
        let condition = self.scalar(condition, &Type::Bool)?;
        let start = self.code.block();
        self.code.branch(condition, start, otherwise);
        self.code.switch_to(start);
        self.block(block)?;
        self.code.jump(next);
        self.code.switch_to(otherwise);
        Ok(())
    }

    fn match_statement(&mut self, value: &'static Expression, arms: &'static [Arm]) -> Result {
        // The arms' variables live in this copy of the enum.
        let place = self.object(value)?;
        let Operand { ty, value: address } = self.read(place)?;
        let layout = self.compiler.layouts.of(&ty)?;
        if layout.variants.is_empty() {
            return value.token.error(format!("`{ty}` has no variants"));
        }

        let starts: Vec<ssa::Block> = arms.iter().map(|_| self.code.block()).collect();
        let arm_for = |name| arms.iter().position(|arm| arm.variant.text == name);
        let mut cases = Vec::new();
        let mut untagged = None;
        for variant in &layout.variants {
            let Some(arm) = arm_for(variant.name).or(arm_for("_")) else {
                return value.token.error(format!("`{}` has no arm", variant.name));
            };
            match variant.tag {
                Some(tag) => cases.push((tag, starts[arm])),
                None => untagged = Some(starts[arm]),
            }
        }
        let tag = self.code.load(WORD, address);
        // Where every variant has a tag, the default is never taken, and any arm will do.
        self.code.switch(tag, &cases, untagged.unwrap_or(starts[0]));

        let end = self.code.block();
        for (arm, start) in arms.iter().zip(starts) {
            let name = arm.variant.text;
            let fields = match layout.variants.iter().find(|it| it.name == name) {
                Some(variant) => &variant.fields[..],
                None if name == "_" => &[],
                None => return arm.variant.error(format!("`{ty}` has no variant `{name}`")),
            };
            if fields.len() != arm.bindings.len() {
                let message = format!("`{name}` has {} field(s)", fields.len());
                return arm.variant.error(message);
            }
            self.code.switch_to(start);
            self.at(arm.variant);
            self.scoped(|body| {
                for (&name, field) in arm.bindings.iter().zip(fields) {
                    let place = body.field_at(address, field);
                    body.declare(name, place)?;
                }
                body.block(&arm.body)
            })?;
            self.code.jump(end);
        }
        self.code.switch_to(end);
        Ok(())
    }

    fn return_statement(&mut self, value: Option<&'static Expression>, start: Token) -> Result {
        let operand = value.map(|value| self.operand(value)).transpose()?;
        expect_types(self.callee.result.iter(), operand.as_slice(), start)?;
        self.code.ret(operand.map(|it| it.value).as_slice());
        // Any code after the `return` needs a block to go into, though it never runs.
        let unreachable = self.code.block();
        self.code.switch_to(unreachable);
        Ok(())
    }

    fn print(&mut self, value: &'static Expression) -> Result {
        let number = self.scalar(value, &Type::Int)?;
        let printf = self.code.address_of(self.compiler.printf);
        let format = self.code.address_of(self.compiler.print_format);
        self.code.call_variadic(printf, &[format], &[number], &[]);
        Ok(())
    }

    /// Stops the program unless a condition holds.
    pub(crate) fn trap_unless(&mut self, condition: Value) {
        let failure = self.code.block();
        let success = self.code.block();
        self.code.branch(condition, success, failure);
        self.code.mark_cold(failure);
        self.code.switch_to(failure);
        self.code.trap();
        self.code.switch_to(success);
    }
}
