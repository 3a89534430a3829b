//! Checks every entry of the table, and each way to address memory, against iced-x86's decoder.

use std::collections::{BTreeSet, HashSet};

use iced_x86::{
    CpuidFeature, Decoder, DecoderOptions, Instruction, InstructionInfoFactory, MemoryOperand,
    OpAccess, OpKind, Register,
};
use ir_core::Type;
use ir_core::native::x86_64::{ALL, PADDD, field};
use ir_core::native::{Kind, Native, NativeEffect, NativeOperand, Placement};
use ir_core::target::Extension;

use super::{Arg, Size, encode};
use crate::x86_64::emit::iced_register;

const IMMEDIATE: u8 = 5;

fn decode(native: &Native, args: &[Arg]) -> Vec<Instruction> {
    let decode_one = |encoded: super::Encoded| {
        let instruction = Decoder::new(64, &encoded.bytes, DecoderOptions::NONE).decode();
        assert_eq!(instruction.len(), encoded.bytes.len(), "{native:?}");
        instruction
    };
    encode(native, args).map(decode_one).collect()
}

/// Gives each operand a register of its own, counting from `first`.
fn arguments(native: &Native, first: u32, is_in_memory: bool) -> Vec<Arg> {
    let memory = Arg::Memory(MemoryOperand::with_base(Register::R15));
    let mut args = Vec::new();
    for (number, form) in (first..).zip(native.operands()) {
        args.push(match (form.kind, form.placement) {
            (Kind::Immediate(_), _) => Arg::Immediate(IMMEDIATE.into()),
            (Kind::Address, _) => memory,
            (_, Placement::Memory | Placement::AlignedMemory) if is_in_memory => memory,
            (_, Placement::Tied) => args[0],
            (_, Placement::Fixed(register)) => Arg::Register(iced_register(register, Size::Quad)),
            (Kind::Vector, _) => Arg::Register(Register::XMM0 + number),
            _ => Arg::Register(Register::RAX + number),
        });
    }
    args
}

/// The whole registers that some operands name.
fn registers(args: &[Arg]) -> BTreeSet<Register> {
    let register_of = |arg: &Arg| match arg {
        Arg::Register(register) => Some(register.full_register()),
        Arg::Memory(memory) => Some(memory.base),
        _ => None,
    };
    args.iter().filter_map(register_of).collect()
}

/// Checks that the instructions read just the arguments, and write just the results and clobbers.
fn check_registers(native: &Native, args: &[Arg], instructions: &[Instruction]) {
    let mut read = BTreeSet::new();
    let mut written = BTreeSet::new();
    let mut factory = InstructionInfoFactory::new();
    for instruction in instructions {
        for used in factory.info(instruction).used_registers() {
            let register = used.register().full_register();
            if !matches!(used.access(), OpAccess::Write | OpAccess::CondWrite) {
                read.insert(register);
            }
            if !matches!(used.access(), OpAccess::Read | OpAccess::CondRead) {
                written.insert(register);
            }
        }
    }
    let (results, inputs) = args.split_at(native.results.len());
    let mut outputs = registers(results);
    outputs.extend(
        native
            .clobbers
            .iter()
            .map(|&it| iced_register(it, Size::Quad)),
    );
    assert_eq!(read, registers(inputs), "what `{native:?}` reads");
    assert_eq!(written, outputs, "what `{native:?}` writes");
}

/// Checks the size of an integer operand, in a register or in memory.
fn check_size(native: &Native, form: &NativeOperand, arg: Arg, instruction: &Instruction) {
    let Kind::Scalar(ty) = form.kind else { return };
    let is_encoded = matches!(form.field, field::REG | field::RM | field::VVVV);
    let mut operands = (0..instruction.op_count()).map(|index| instruction.op_register(index));
    match arg {
        Arg::Memory(_) => {
            let size = instruction.memory_size().size();
            assert_eq!(size, ty.bytes() as usize, "{native:?}");
        }
        // `rdpid` has no narrower form.
        Arg::Register(whole) if is_encoded && native.name != "rdpid" => {
            let register = operands.find(|it| it.full_register() == whole).unwrap();
            assert_eq!(register.size() == 8, ty == Type::I64, "{native:?}");
        }
        _ => {}
    }
}

fn extension_of(feature: CpuidFeature) -> Option<Extension> {
    let name = format!("{feature:?}").to_lowercase().replace('_', ".");
    match name.as_str() {
        "bmi1" => Some(Extension::Bmi),
        "pclmulqdq" => Some(Extension::Pclmul),
        name => Extension::from_name(name),
    }
}

#[test]
fn every_entry_is_the_instruction_that_it_describes() {
    let names: HashSet<_> = ALL.iter().map(|native| native.name).collect();
    assert_eq!(names.len(), ALL.len());
    for &native in ALL {
        for (first, is_in_memory) in [(5, false), (8, false), (5, true)] {
            let args = arguments(native, first, is_in_memory);
            let instructions = decode(native, &args);
            let instruction = &instructions[0];

            let mnemonic = format!("{:?}", instruction.mnemonic()).to_lowercase();
            assert_eq!(native.name.split('.').next(), Some(mnemonic.as_str()));
            let extension = extension_of(instruction.cpuid_features()[0]);
            assert_eq!(extension, native.extension, "{native:?}");
            let has_immediate = instruction.op_kinds().any(|it| it == OpKind::Immediate8);
            assert!(!has_immediate || instruction.immediate8() == IMMEDIATE);

            check_registers(native, &args, &instructions);
            for (form, &arg) in native.operands().zip(&args) {
                check_size(native, form, arg, instruction);
            }
            let mut factory = InstructionInfoFactory::new();
            let mut accesses = factory.info(instruction).used_memory().iter();
            let stores =
                accesses.any(|it| matches!(it.access(), OpAccess::Write | OpAccess::CondWrite));
            assert_eq!(stores, native.effect == NativeEffect::Store, "{native:?}");
        }
    }
}

#[test]
fn every_address_decodes_to_itself() {
    let general = (0..16u32).map(|number| Register::RAX + number);
    let general: Vec<_> = general.chain([Register::None]).collect();
    let vector = Arg::Register(Register::XMM9);
    for &base in &general {
        for &index in general.iter().filter(|&&index| index != Register::RSP) {
            for (scale, offset) in [(1, 0), (2, -128), (4, 128), (8, -70_000)] {
                let scale = if index == Register::None { 1 } else { scale };
                let memory =
                    MemoryOperand::with_base_index_scale_displ_size(base, index, scale, offset, 1);
                let instruction = decode(PADDD, &[vector, vector, Arg::Memory(memory)])[0];
                assert_eq!(instruction.op0_register(), Register::XMM9);
                assert_eq!(instruction.memory_base(), base);
                assert_eq!(instruction.memory_index(), index);
                assert_eq!(instruction.memory_index_scale(), scale);
                assert_eq!(instruction.memory_displacement64() as i64, offset);
            }
        }
    }
}
