//! Describes this program with each of the three builders. Every value is a constant, so a hidden
//! variable is always there to be shown by mistake.
//!
//! ```text
//!  1  fn main(x = 1) {
//!  2      let y = 2; pause();
//!  3      pause(); let x: char = 'a';
//!  4      let y = optimised_away();
//!  5      { let z = 3; pause(); }
//!  6      let x = 4; pause(); let x = 5; pause();
//!  7      inlined();
//!  8  }
//!  9  fn inlined() {
//! 10      let w = 6; pause();
//! 11      let w = 7; pause();
//! 12  }
//! ```

use dwarfsmith::{
    Call, CodeBuilder, Encoding, Error, Linkage, Location, Module, Position, RangeBuilder, Scope,
    SsaBuilder, Symbol, Type, Variable,
};

use crate::program::{DW_LANG_CPP14, begin, x86_64};

const PUSH_RAX: &[u8] = &[0x50];
const CALL: &[u8] = &[0xe8, 0, 0, 0, 0];
const XOR_EAX_EAX: &[u8] = &[0x31, 0xc0];
const POP_RCX: &[u8] = &[0x59];
const RET: &[u8] = &[0xc3];
const R_X86_64_PLT32: u32 = 4;

enum Statement {
    Let(Variable, u8),
    Pause,
}

struct Program {
    module: Module,
    main: Symbol,
    pause: Symbol,
    scope: Scope,
    statements: Vec<(Position, Statement)>,
}

fn describe() -> Result<Program, Error> {
    use Statement::{Let, Pause};
    let (mut module, file) = begin("shadow.cc", DW_LANG_CPP14)?;
    let int = module.base_type("int", Encoding::Signed, 4);
    let char = module.base_type("char", Encoding::SignedCharacter, 1);
    let scope = module.function_scope("main", file, 1, Some(int));
    let block = module.block_scope(scope);
    let inlined = module.function_scope("inlined", file, 9, None);
    let inlined = inlined.inlined(module.inlined_call(scope.at(7, 5)));
    // Variables may be described in any order.
    module.variable(scope, "y", int, 4);
    let statements = vec![
        (scope.at(1, 1), Let(module.parameter(scope, "x", int, 1), 1)),
        (scope.at(2, 5), Let(module.variable(scope, "y", int, 2), 2)),
        (scope.at(2, 16), Pause),
        (scope.at(3, 5), Pause),
        (
            scope.at(3, 14),
            Let(module.variable(scope, "x", char, 3), b'a'),
        ),
        (block.at(5, 7), Let(module.variable(block, "z", int, 5), 3)),
        (block.at(5, 18), Pause),
        (scope.at(6, 5), Let(module.variable(scope, "x", int, 6), 4)),
        (scope.at(6, 5), Pause),
        (scope.at(6, 5), Let(module.variable(scope, "x", int, 6), 5)),
        (scope.at(6, 5), Pause),
        (
            inlined.at(10, 5),
            Let(module.variable(inlined, "w", int, 10), 6),
        ),
        (inlined.at(10, 16), Pause),
        (
            inlined.at(11, 5),
            Let(module.variable(inlined, "w", int, 11), 7),
        ),
        (inlined.at(11, 16), Pause),
    ];

    let pause = module.declare_function("pause_here", Linkage::External);
    module.define(RangeBuilder::new(pause, None, RET))?;
    Ok(Program {
        main: module.declare_function("main", Linkage::External),
        module,
        pause,
        scope,
        statements,
    })
}

pub(crate) fn as_ssa() -> Result<Module, Error> {
    let mut program = describe()?;
    let scope = program.scope;
    let mut code = SsaBuilder::new(&program.module, program.main, Some(scope), &[Type::I32]);
    for (position, statement) in program.statements {
        code.at(position);
        match statement {
            Statement::Let(variable, number) => {
                let local = code.declare(Type::I32, Some(variable));
                let value = code.integer(Type::I32, number.into());
                code.set(local, value);
            }
            Statement::Pause => {
                let pause = code.address_of(program.pause);
                code.call(pause, &[], &[]);
            }
        }
    }
    code.at(scope.at(8, 1));
    let status = code.integer(Type::I32, 0);
    code.ret(&[status]);
    program.module.define(code)?;
    Ok(program.module)
}

pub(crate) fn as_code() -> Result<Module, Error> {
    let mut program = describe()?;
    let target = x86_64()?;
    let mut code = CodeBuilder::new(&program.module, program.main, Some(program.scope));
    code.instruction(PUSH_RAX).move_stack(-8);
    for (position, statement) in program.statements {
        code.at(position);
        match statement {
            Statement::Let(variable, number) => {
                let value = code.constant(Type::I32, number.into());
                code.bind(variable, value);
            }
            Statement::Pause => {
                let call = code.instruction(CALL).call(Call::direct(program.pause));
                call.relocate(1, R_X86_64_PLT32, program.pause, -4);
            }
        }
    }
    code.at(program.scope.at(8, 1));
    code.instruction(XOR_EAX_EAX)
        .clobber(target.register("rax")?);
    let pop = code.instruction(POP_RCX).move_stack(8);
    pop.clobber(target.register("rcx")?);
    code.instruction(RET);
    program.module.define(code)?;
    Ok(program.module)
}

pub(crate) fn as_ranges() -> Result<Module, Error> {
    let mut program = describe()?;
    let is_pause = |(_, statement): &&(Position, Statement)| matches!(statement, Statement::Pause);
    let calls = CALL.repeat(program.statements.iter().filter(is_pause).count());
    let bytes = [PUSH_RAX, &calls, XOR_EAX_EAX, POP_RCX, RET].concat();
    let size = bytes.len() as u32;

    let mut ranges = RangeBuilder::new(program.main, Some(program.scope), &bytes);
    let mut offset = PUSH_RAX.len() as u32;
    let mut last_position = None;
    for (position, statement) in program.statements {
        match statement {
            Statement::Let(variable, number) => {
                ranges.variable(variable, offset..size, Location::Constant(number.into()));
            }
            Statement::Pause => {
                if last_position.replace(position) != Some(position) {
                    ranges.line(offset, position);
                }
                ranges.relocate(offset + 1, R_X86_64_PLT32, program.pause, -4);
                offset += CALL.len() as u32;
            }
        }
    }
    ranges.line(offset, program.scope.at(8, 1));
    let rsp = x86_64()?.register("rsp")?;
    ranges.unwind(1, rsp, 16, &[]);
    ranges.unwind(size - 1, rsp, 8, &[]);
    program.module.define(ranges)?;
    Ok(program.module)
}
