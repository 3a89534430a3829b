//! Inline assembly that has instructions, or that names a register.
//!
//! Invariant: each operand of the statement that is made is one scalar that fits a register, or else
//! an address whose constraint allows memory. The loads, stores and conversions around it see to that.

use ir_core::assembly::{CodeKind, Constraint, Role, Statement};
use ir_core::ssa::{Access, Opcode};
use ir_core::target::Isa;
use ir_core::{Recipe, Slot, SlotRole, Type, ValueId};

use super::Body;
use super::assembly::{Argument, mismatch, parse_constraints};
use crate::Result;
use crate::syntax::Cursor;
use crate::types::{Scalars, Ty};

/// A statement as the text has it.
pub(super) struct ParsedStatement<'a> {
    /// Its constraints are yet to be filled in.
    pub statement: Statement,
    pub constraints: String,
    pub constraints_at: Cursor<'a>,
    pub args: Vec<Argument>,
}

/// Where the value of an output goes.
enum Destination {
    /// To the call's result, as scalars of these types.
    Result(Vec<Type>),
    Memory(ValueId),
}

fn allows_memory(constraint: &Constraint, isa: Isa) -> bool {
    let is_memory = |kind| matches!(kind, CodeKind::Memory | CodeKind::Any);
    constraint.kinds(isa).any(is_memory)
}

fn allows_register(constraint: &Constraint, isa: Isa) -> bool {
    let is_register = |kind| !matches!(kind, CodeKind::Memory | CodeKind::Constant);
    constraint.kinds(isa).any(is_register)
}

impl<'a> Body<'a, '_> {
    /// Reads what follows `asm`, up to the end of the arguments.
    pub(super) fn parse_statement(&mut self) -> Result<ParsedStatement<'a>> {
        let mut statement = Statement::default();
        self.cursor.eat_word("sideeffect");
        statement.aligns_stack = self.cursor.eat_word("alignstack");
        statement.is_intel = self.cursor.eat_word("inteldialect");
        if self.cursor.peek_word() == "unwind" {
            return Err(self.cursor.unsupported("inline assembly that may unwind"));
        }
        let template_at = self.cursor;
        statement.template = self.cursor.text()?;
        if statement.template.contains(".cfi_") {
            return Err(template_at.unsupported("a `.cfi_` directive in inline assembly"));
        }
        self.cursor.expect(b',')?;
        let constraints_at = self.cursor;
        Ok(ParsedStatement {
            statement,
            constraints_at,
            constraints: self.cursor.text()?,
            args: self.assembly_arguments()?,
        })
    }

    /// Adds a statement, and returns the scalars of the outputs that are not in memory. These have
    /// the given types.
    pub(super) fn add_statement(
        &mut self,
        parsed: ParsedStatement<'a>,
        result_types: Vec<Vec<Type>>,
        isa: Isa,
    ) -> Result<Scalars> {
        let at = parsed.constraints_at;
        let mut constraints = self.choose_alternative(&parsed, isa)?;
        let tied: Vec<usize> = constraints.iter().filter_map(Constraint::tied_to).collect();
        let mut result_types = result_types.into_iter();
        let mut arguments = parsed.args.iter();
        let mut args = Vec::new();
        let mut results = Vec::new();
        let mut destinations = Vec::new();
        let operands = constraints.iter_mut().filter(|it| it.role != Role::Clobber);
        for (number, constraint) in operands.enumerate() {
            if constraint.has_result() {
                let types = result_types.next().ok_or_else(|| mismatch(&at))?;
                let ty = self.register_type(&types)?;
                results.push(self.values_mut().opaque(ty));
                destinations.push(Destination::Result(types));
                continue;
            }
            let argument = arguments.next().ok_or_else(|| mismatch(&at))?;
            if !constraint.is_indirect {
                args.push(self.direct_input(argument, constraint, isa)?);
                continue;
            }
            self.require(self.have_types(&argument.scalars, &[self.address_type]))?;
            let address = argument.scalars[0];
            // A variable that is only ever an output in a register can stay out of memory.
            let is_word = matches!(argument.memory_size, Some(1 | 2 | 4 | 8));
            let prefers_register = (constraint.is_output() && is_word) || tied.contains(&number);
            if allows_memory(constraint, isa)
                && !(prefers_register && allows_register(constraint, isa))
            {
                args.push(address);
                continue;
            }
            constraint.is_indirect = false;
            let ty = self.type_in_memory(argument)?;
            if constraint.is_output() {
                results.push(self.values_mut().opaque(ty));
                destinations.push(Destination::Memory(address));
            } else {
                args.push(self.code.load(ty, address, 0, Access::PLAIN));
            }
        }
        if arguments.len() > 0 || result_types.len() > 0 {
            return Err(mismatch(&at));
        }

        let statement = Statement {
            constraints,
            ..parsed.statement
        };
        let opcode = Opcode::Assembly(Box::new(statement));
        self.code.push(opcode, &results, &args);
        let mut scalars = Scalars::new();
        for (result, destination) in results.into_iter().zip(destinations) {
            match destination {
                Destination::Result(types) => self.split_output(result, &types, &mut scalars),
                Destination::Memory(address) => self.code.store(result, address, 0, Access::PLAIN),
            }
        }
        Ok(scalars)
    }

    /// Translates a call of inline assembly, from after the word `asm`.
    pub(super) fn assembly_statement(&mut self, result: &Ty, isa: Isa) -> Result<Scalars> {
        let parsed = self.parse_statement()?;
        let result_types = self.result_types(&parsed.constraints, result)?;
        self.add_statement(parsed, result_types, isa)
    }

    /// The scalar types of each output that a list of constraints makes part of the call's result.
    pub(super) fn result_types(&self, constraints: &str, result: &Ty) -> Result<Vec<Vec<Type>>> {
        let is_direct = |it: &&str| it.starts_with('=') && !it.contains('*');
        self.output_types(result, constraints.split(',').filter(is_direct).count())
    }

    /// Of the alternatives that C divides by commas, the first whose constants are constant.
    fn choose_alternative(&self, parsed: &ParsedStatement, isa: Isa) -> Result<Vec<Constraint>> {
        let counts = parsed
            .constraints
            .split(',')
            .map(|it| it.split('|').count());
        let mut constraints = Vec::new();
        for alternative in 0..counts.max().unwrap_or(1) {
            constraints =
                parse_constraints(&parsed.constraints, alternative, &parsed.constraints_at)?;
            let with_arguments = constraints.iter().filter(|it| it.has_argument());
            let is_met = |(constraint, argument): (&Constraint, &Argument)| {
                let needs_constant = constraint.kinds(isa).all(|it| it == CodeKind::Constant);
                !needs_constant || self.is_constant_operand(argument)
            };
            if with_arguments.zip(&parsed.args).all(is_met) {
                break;
            }
        }
        Ok(constraints)
    }

    fn is_constant_operand(&self, argument: &Argument) -> bool {
        let is_constant = |&value: &ValueId| {
            matches!(
                self.values().recipe(value),
                Recipe::Const(_) | Recipe::Symbol(..)
            )
        };
        argument.scalars.iter().all(is_constant)
    }

    /// The argument for an input that the call passes by value. It is put in memory if need be.
    fn direct_input(
        &mut self,
        argument: &Argument,
        constraint: &mut Constraint,
        isa: Isa,
    ) -> Result<ValueId> {
        let types: Vec<Type> = argument
            .scalars
            .iter()
            .map(|&it| self.code.ty(it))
            .collect();
        let ty = self.register_type(&types)?;
        let mut value = argument.scalars[0];
        if types != [ty] {
            let bits = self.code.join_lanes(&argument.scalars);
            value = self.code.reinterpret(bits, ty);
        }
        let may_be_constant = constraint.kinds(isa).any(|it| it == CodeKind::Constant)
            && self.is_constant_operand(argument);
        if allows_register(constraint, isa) || !allows_memory(constraint, isa) || may_be_constant {
            return Ok(value);
        }
        constraint.is_indirect = true;
        let size = ty.bytes().next_power_of_two();
        let slot = Slot::new(SlotRole::Local, size.into(), size);
        let slot = self.code.function.frame.slots.push(slot);
        let address_type = self.address_type;
        let address = self
            .values_mut()
            .intern(address_type, Recipe::Slot(slot, 0));
        self.code.store(value, address, 0, Access::PLAIN);
        Ok(address)
    }

    /// The type under which one register holds scalars of these types.
    fn register_type(&self, types: &[Type]) -> Result<Type> {
        let bits: u32 = types.iter().map(|ty| ty.bits()).sum();
        match (types, bits) {
            (&[ty @ (Type::Int(..=64) | Type::F32 | Type::F64)], _) => Ok(ty),
            (_, 1..64) => Ok(Type::Int(bits as u16)),
            (_, 64) => Ok(Type::F64),
            (_, 128) => Ok(Type::F128),
            _ => Err(self.unsupported_width(bits.into())),
        }
    }

    /// The type under which a register holds an operand that the call passes by its address.
    fn type_in_memory(&self, argument: &Argument) -> Result<Type> {
        match argument.memory_size.ok_or_else(|| self.type_error())? {
            size @ (1 | 2 | 4 | 8) => Ok(Type::Int(8 * size as u16)),
            16 => Ok(Type::F128),
            size => Err(self.unsupported_width(size.saturating_mul(8))),
        }
    }

    fn unsupported_width(&self, bits: u64) -> ir_core::Error {
        let what = format!("an operand of {bits} bits in a register of inline assembly");
        self.start.unsupported(what)
    }

    /// Appends the scalars that a register's value consists of.
    fn split_output(&mut self, value: ValueId, types: &[Type], scalars: &mut Scalars) {
        if types == [self.code.ty(value)] {
            scalars.push(value);
            return;
        }
        let bits = self.code.reinterpret_as_int(value);
        if let [lane, others @ ..] = types
            && others.iter().all(|other| other == lane)
        {
            let count = types.len() as u32;
            return self.code.split_lanes(bits, *lane, count, scalars);
        }
        let mut offset = 0;
        for &ty in types {
            let shifted = self.code.binary_with(ir_core::Op::LShr, bits, offset);
            self.code.split_lanes(shifted, ty, 1, scalars);
            offset += i64::from(ty.bits());
        }
    }
}
