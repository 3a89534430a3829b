//! Builds one function. Each line is a statement, and a variable begins at its first assignment.
//!
//! ```text
//! function NAME a &b      `b` is passed by reference. The body runs up to `end`
//! x = a + 1               the operators are + - * / < ==, and the operand `&b` is an address
//! real x = a              `x` is a floating-point variable
//! cell x = a              `x` lives in memory
//! x = call NAME a 1       with `try` in place of `call`, an exception gives -1
//! if a < 1                `unlikely` is an `if` whose body is cold. Both may have an `else`
//! while a < 1             this and `if` run up to `end`
//! forget x
//! return a + 1
//! trap
//! ```

use std::collections::HashMap;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F64, I64};
use cranelift_codegen::ir::{
    AbiParam, Block, BlockArg, BlockCall, ExceptionTableData, ExceptionTableItem, FuncRef,
    InstBuilder, MemFlagsData, Signature, StackSlotData, StackSlotKind, TrapCode, Value,
};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_module::{DataId, Linkage, Module};
use dwarfsmith_cranelift::FunctionInfo;
use dwarfsmith_cranelift::dwarfsmith::{Scope, Variable};

use crate::{Job, Line, Program, Result};

type Lines<'a> = std::vec::IntoIter<Line<'a>>;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Integer,
    Real,
    /// The variable is in memory, and Cranelift's variable is its address.
    Cell,
}

#[derive(Clone, Copy)]
struct Local {
    kind: Kind,
    in_code: cranelift_frontend::Variable,
    in_source: Variable,
}

struct Translator<'a, 's> {
    program: &'a mut Program,
    lines: &'a mut Lines<'s>,
    builder: FunctionBuilder<'a>,
    info: FunctionInfo,
    scope: Scope,
    locals: HashMap<&'s str, Local>,
    landing_pads: Option<DataId>,
    /// The number of the line that is being translated.
    line: u32,
}

pub(crate) fn signature(module: &impl Module, arity: usize) -> Signature {
    let mut signature = module.make_signature();
    signature.params = vec![AbiParam::new(I64); arity];
    signature.returns = vec![AbiParam::new(I64)];
    signature
}

/// Builds the function that `header` begins, and takes its body from `lines`.
pub(crate) fn build<'s>(
    program: &mut Program,
    header: &Line<'s>,
    lines: &mut Lines<'s>,
) -> Result<Job> {
    let [_, name, ref parameters @ ..] = header.words[..] else {
        return Err(format!("line {}: the function has no name", header.number).into());
    };
    let id = program.declare_function(name, parameters.len(), Linkage::Export)?;
    let source = program.debug.source();
    let scope = source.function_scope(name, program.file, header.number, Some(program.long));
    let mut info = FunctionInfo::new(scope);
    if program.keeps_values {
        info.keep_values();
    }
    let mut context = program.module.make_context();
    context.func.signature = signature(&program.module, parameters.len());
    let config = program.module.target_config();
    let mut scratch = FunctionBuilderContext::new();
    let mut translator = Translator {
        program,
        lines,
        builder: FunctionBuilder::new(&mut context.func, &mut scratch),
        info,
        scope,
        locals: HashMap::new(),
        landing_pads: None,
        line: header.number,
    };
    if let Err(error) = translator.function(parameters) {
        return Err(format!("line {}: {error}", translator.line).into());
    }
    translator.builder.finalize(config);
    let landing_pads = translator.landing_pads;
    let prepared = translator.info.prepare(&mut context.func);
    Ok(Job {
        id,
        context,
        prepared,
        landing_pads,
    })
}

impl<'s> Translator<'_, 's> {
    fn function(&mut self, parameters: &[&'s str]) -> Result {
        let entry = self.builder.create_block();
        self.builder.append_block_params_for_function_params(entry);
        self.builder.switch_to_block(entry);
        for (index, parameter) in parameters.iter().enumerate() {
            let (name, kind) = match parameter.strip_prefix('&') {
                Some(name) => (name, Kind::Cell),
                None => (*parameter, Kind::Integer),
            };
            let source = self.program.debug.source();
            let variable = source.parameter(self.scope, name, self.program.long, self.line);
            let local = self.add_local(name, kind, variable);
            self.define(local, self.builder.block_params(entry)[index]);
        }
        self.body()?;
        let zero = self.builder.ins().iconst(I64, 0);
        self.builder.ins().return_(&[zero]);
        self.builder.seal_all_blocks();
        Ok(())
    }

    /// Translates statements up to `end` or `else`, and returns that word.
    fn body(&mut self) -> Result<&'s str> {
        loop {
            let line = self.lines.next().ok_or("expected `end`")?;
            self.line = line.number;
            let position = self.scope.at(line.number, 1);
            self.info.at(&mut self.builder, position);
            match line.words[..] {
                [word @ ("end" | "else")] => return Ok(word),
                _ => self.statement(&line.words)?,
            }
        }
    }

    fn statement(&mut self, words: &[&'s str]) -> Result {
        match *words {
            [name, "=", ref rest @ ..] => self.assign(name, Kind::Integer, rest)?,
            ["real", name, "=", ref rest @ ..] => self.assign(name, Kind::Real, rest)?,
            ["cell", name, "=", ref rest @ ..] => self.assign(name, Kind::Cell, rest)?,
            ["if", ref condition @ ..] => _ = self.choice(condition)?,
            ["unlikely", ref condition @ ..] => {
                let taken = self.choice(condition)?;
                self.builder.set_cold_block(taken);
            }
            ["while", ref condition @ ..] => self.repetition(condition)?,
            ["forget", name] => {
                let local = self.local(name)?;
                self.info.unbind(&self.builder, local.in_source);
            }
            ["return", ref rest @ ..] => {
                let result = self.expression(rest)?;
                self.builder.ins().return_(&[result]);
                self.begin_dead_code();
            }
            ["trap"] => {
                self.builder.ins().trap(TrapCode::unwrap_user(1));
                self.begin_dead_code();
            }
            _ => _ = self.expression(words)?,
        }
        Ok(())
    }

    fn begin_dead_code(&mut self) {
        let block = self.builder.create_block();
        self.builder.switch_to_block(block);
    }

    /// Translates an `if`, and returns the block that runs if the condition holds.
    fn choice(&mut self, condition: &[&str]) -> Result<Block> {
        let [taken, skipped, join] = [(); 3].map(|()| self.builder.create_block());
        let condition = self.expression(condition)?;
        self.builder.ins().brif(condition, taken, &[], skipped, &[]);
        self.builder.switch_to_block(taken);
        if self.body()? == "else" {
            self.builder.ins().jump(join, &[]);
            self.builder.switch_to_block(skipped);
            self.body()?;
            self.continue_in(join);
        } else {
            self.continue_in(skipped);
        }
        Ok(taken)
    }

    fn repetition(&mut self, condition: &[&str]) -> Result {
        let [test, body, exit] = [(); 3].map(|()| self.builder.create_block());
        self.continue_in(test);
        let condition = self.expression(condition)?;
        self.builder.ins().brif(condition, body, &[], exit, &[]);
        self.builder.switch_to_block(body);
        self.body()?;
        self.builder.ins().jump(test, &[]);
        self.builder.switch_to_block(exit);
        Ok(())
    }

    fn continue_in(&mut self, block: Block) {
        self.builder.ins().jump(block, &[]);
        self.builder.switch_to_block(block);
    }

    /// Translates an assignment. If the variable is new, it is of this `kind`.
    fn assign(&mut self, name: &'s str, kind: Kind, expression: &[&str]) -> Result {
        let value = self.expression(expression)?;
        let known = self.locals.get(name).copied();
        let local = known.unwrap_or_else(|| self.declare(name, kind));
        match local.kind {
            Kind::Integer => self.define(local, value),
            Kind::Real => {
                let real = self.builder.ins().fcvt_from_sint(F64, value);
                self.define(local, real);
            }
            Kind::Cell if known.is_some() => {
                let address = self.builder.use_var(local.in_code);
                self.store(value, address);
            }
            Kind::Cell => {
                // The slot has 8 bytes, and is aligned to 2^3.
                let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, 8, 3);
                let slot = self.builder.create_sized_stack_slot(slot);
                let address = self.builder.ins().stack_addr(I64, slot, 0);
                self.store(value, address);
                self.define(local, address);
            }
        }
        Ok(())
    }

    fn store(&mut self, value: Value, address: Value) {
        let flags = MemFlagsData::trusted();
        self.builder.ins().store(flags, value, address, 0);
    }

    fn declare(&mut self, name: &'s str, kind: Kind) -> Local {
        let ty = match kind {
            Kind::Integer | Kind::Cell => self.program.long,
            Kind::Real => self.program.double,
        };
        let source = self.program.debug.source();
        let variable = source.variable(self.scope, name, ty, self.line);
        self.add_local(name, kind, variable)
    }

    fn add_local(&mut self, name: &'s str, kind: Kind, in_source: Variable) -> Local {
        let ty = if kind == Kind::Real { F64 } else { I64 };
        let local = Local {
            kind,
            in_code: self.builder.declare_var(ty),
            in_source,
        };
        self.locals.insert(name, local);
        local
    }

    /// Gives Cranelift's variable a value, and says what that is to the source's variable.
    fn define(&mut self, local: Local, value: Value) {
        self.builder.def_var(local.in_code, value);
        match local.kind {
            Kind::Integer | Kind::Real => self.info.bind(&self.builder, local.in_source, value),
            Kind::Cell => self.info.bind_memory(&self.builder, local.in_source, value),
        }
    }

    fn local(&self, name: &str) -> Result<Local> {
        let local = self.locals.get(name).copied();
        Ok(local.ok_or_else(|| format!("`{name}` has no value"))?)
    }

    fn expression(&mut self, words: &[&str]) -> Result<Value> {
        match *words {
            [keyword @ ("call" | "try"), name, ref operands @ ..] => {
                let arguments = operands.iter().map(|word| self.operand(word));
                let arguments = arguments.collect::<Result<Vec<Value>>>()?;
                let program = &mut *self.program;
                let id = program.declare_function(name, arguments.len(), Linkage::Import)?;
                let callee = program.module.declare_func_in_func(id, self.builder.func);
                if keyword == "try" {
                    return self.try_call(callee, &arguments);
                }
                let call = self.builder.ins().call(callee, &arguments);
                Ok(self.builder.inst_results(call)[0])
            }
            [left, operator, right] => {
                let left = self.operand(left)?;
                let right = self.operand(right)?;
                self.operation(operator, left, right)
            }
            [word] => self.operand(word),
            _ => Err("expected an expression".into()),
        }
    }

    fn operation(&mut self, operator: &str, left: Value, right: Value) -> Result<Value> {
        let condition = match operator {
            "+" => return Ok(self.builder.ins().iadd(left, right)),
            "-" => return Ok(self.builder.ins().isub(left, right)),
            "*" => return Ok(self.builder.ins().imul(left, right)),
            "/" => return Ok(self.builder.ins().sdiv(left, right)),
            "<" => IntCC::SignedLessThan,
            "==" => IntCC::Equal,
            _ => return Err(format!("`{operator}` is no operator").into()),
        };
        let holds = self.builder.ins().icmp(condition, left, right);
        Ok(self.builder.ins().uextend(I64, holds))
    }

    fn operand(&mut self, word: &str) -> Result<Value> {
        if let Ok(number) = word.parse::<i64>() {
            return Ok(self.builder.ins().iconst(I64, number));
        }
        let local = self.local(word.trim_start_matches('&'))?;
        let value = self.builder.use_var(local.in_code);
        let flags = MemFlagsData::trusted();
        match (local.kind, word.starts_with('&')) {
            (Kind::Integer, false) | (Kind::Cell, true) => Ok(value),
            (Kind::Real, false) => Ok(self.builder.ins().fcvt_to_sint_sat(I64, value)),
            (Kind::Cell, false) => Ok(self.builder.ins().load(I64, flags, value, 0)),
            (_, true) => Err("only a cell has an address".into()),
        }
    }

    /// Calls a function, and returns its result, or -1 if it throws.
    fn try_call(&mut self, callee: FuncRef, arguments: &[Value]) -> Result<Value> {
        self.name_personality()?;
        let [handler, join] = [(); 2].map(|()| self.builder.create_block());
        let result = self.builder.append_block_param(join, I64);
        let dfg = &mut self.builder.func.dfg;
        let returned = BlockCall::new(join, [BlockArg::TryCallRet(0)], &mut dfg.value_lists);
        let thrown = BlockCall::new(handler, [], &mut dfg.value_lists);
        let signature = dfg.ext_funcs[callee].signature;
        let table =
            ExceptionTableData::new(signature, returned, [ExceptionTableItem::Default(thrown)]);
        let table = dfg.exception_tables.push(table);
        self.builder.ins().try_call(callee, arguments, table);

        self.builder.switch_to_block(handler);
        let failure = self.builder.ins().iconst(I64, -1);
        self.builder.ins().jump(join, &[failure.into()]);
        self.builder.switch_to_block(join);
        Ok(result)
    }

    fn name_personality(&mut self) -> Result {
        if self.landing_pads.is_some() {
            return Ok(());
        }
        let program = &mut *self.program;
        let personality = program.declare_function("__gxx_personality_v0", 5, Linkage::Import)?;
        let personality = program.debug.function_symbol(&program.module, personality);
        let is_writable = false;
        let is_thread_local = false;
        let table = program
            .module
            .declare_anonymous_data(is_writable, is_thread_local)?;
        self.landing_pads = Some(table);
        let table = program.debug.data_symbol(&program.module, table);
        self.info.set_personality(personality, Some(table));
        Ok(())
    }
}
