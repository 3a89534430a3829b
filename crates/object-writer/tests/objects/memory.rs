//! Links AArch64 code for memory, and decodes it. The code of the host is run by other tests.

use dwarfsmith_object_writer::{self as writer, Function, Machine};
use ir_core::{Linkage, RelocationKind, SymbolKind};
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Opcode, Operand};

use crate::program::{Program, to_symbol};

const BASE: u64 = 0x7000_0000_0000;
const NEAR: u64 = BASE - (1 << 27) + 0x100;
const FAR: u64 = 0x1234_5678;

const BL: u32 = 0x9400_0000;
const B: u32 = 0x1400_0000;
const ADRP_X0: u32 = 0x9000_0000;
const ADD_X0: u32 = 0x9100_0000;
const LDR_X0: u32 = 0xf940_0000;

struct Memory(Vec<u8>);

impl Memory {
    fn bytes(&self, address: u64) -> &[u8] {
        &self.0[(address - BASE) as usize..]
    }

    fn word(&self, address: u64) -> u64 {
        u64::from_le_bytes(*self.bytes(address).first_chunk().unwrap())
    }

    /// The number in the instruction at an address, which must be of this kind.
    fn operand(&self, address: u64, opcode: Opcode) -> i64 {
        let decoded = InstDecoder::default().decode(&mut U8Reader::new(self.bytes(address)));
        let instruction = decoded.unwrap();
        assert_eq!(instruction.opcode, opcode);
        let number = |operand| match operand {
            Operand::PCOffset(offset) => Some(offset),
            Operand::Immediate(number) => Some(number.into()),
            Operand::RegPreIndex(_, offset, _) => Some(offset.into()),
            _ => None,
        };
        instruction.operands.into_iter().find_map(number).unwrap()
    }

    fn branch_target(&self, address: u64, opcode: Opcode) -> u64 {
        address.wrapping_add_signed(self.operand(address, opcode))
    }

    /// The address that an `adrp` and the instruction after it form.
    fn paged(&self, address: u64, second: Opcode) -> u64 {
        let page = self.branch_target(address, Opcode::ADRP) & !0xfff;
        page.wrapping_add_signed(self.operand(address + 4, second))
    }
}

#[test]
fn aarch64_code_reaches_near_and_far_symbols() {
    let mut program = Program::new("aarch64-unknown-linux-gnu");
    let near = program.symbol("near", SymbolKind::Function, Linkage::External);
    let far = program.symbol("far", SymbolKind::Function, Linkage::External);
    program.data("padding", Linkage::Internal, &[1; 0x5123]);
    let data = program.data("data", Linkage::Internal, &[42]).symbol;
    let code = [
        (BL, RelocationKind::Call, near),
        (B, RelocationKind::Jump, far),
        (ADRP_X0, RelocationKind::Page, data),
        (ADD_X0, RelocationKind::PageOffset, data),
        (ADRP_X0, RelocationKind::GotPage, data),
        (LDR_X0, RelocationKind::GotPageOffset, data),
    ];
    let bytes = code.map(|(word, ..)| word.to_le_bytes());
    let relocations = &mut program.function("f", bytes.as_flattened()).code.relocations;
    for (index, (_, kind, symbol)) in (0..).zip(code) {
        relocations.push(to_symbol(4 * index, kind, symbol));
    }

    let functions = [Function {
        code: &program.functions[0],
        exception_table: None,
        windows_entries: &[],
    }];
    let resolve = &mut |name: &str| Some(if name == "near" { NEAR } else { FAR });
    let page_size = 1 << 16;
    let module = &program.module;
    let linked = writer::Program::new(module, &functions, Machine::Aarch64, page_size, resolve);
    let mut linked = linked.unwrap();
    let mut memory = Memory(vec![0; linked.size() as usize]);
    linked.link(&mut memory.0, BASE).unwrap();

    assert_eq!(memory.branch_target(BASE, Opcode::BL), NEAR);
    let stub = memory.branch_target(BASE + 4, Opcode::B);
    assert_eq!(memory.word(memory.paged(stub, Opcode::LDR)), FAR);
    let address = memory.paged(BASE + 8, Opcode::ADD);
    assert_eq!(memory.bytes(address)[0], 42);
    assert_eq!(memory.word(memory.paged(BASE + 16, Opcode::LDR)), address);
}
