//! Gives a `CodeBuilder` only bytes, lines and bindings, and lets it decode the rest. The bytes are
//! what `clang -Os` makes of this program:
//!
//! ```c
//!  1  __attribute__((noinline)) long square(long x) {
//!  2      return x * x;
//!  3  }
//!  4  __attribute__((noinline)) long sum(long last) {
//!  5      long total = 0;
//!  6      for (long i = 1; i <= last; i++)
//!  7          total += square(i);
//!  8      return total;
//!  9  }
//! 10  int main(int count) {
//! 11      return sum(count + 2) != 14;
//! 12  }
//! ```
//!
//! ```sh
//! cargo run --example decoded -- squares.o && cc squares.o -o squares && gdb squares
//! ```
//!
//! With `aarch64` after the object's name, it writes the code for that architecture.

use std::collections::HashMap;

use dwarfsmith::{CodeBuilder, Encoding, Linkage, Module, Options, Target};

use Event::*;

const R_X86_64_PLT32: u32 = 4;
const R_AARCH64_CALL26: u32 = 283;

/// What a backend notes as it emits a function.
enum Event {
    Line(u32),
    Bytes(&'static [u8]),
    Words(&'static [u32]),
    /// A call to the function with this index.
    Call(usize),
    /// The parameter is what this register holds.
    Parameter(&'static str),
    /// The variable has just been assigned what this register holds.
    Assigned(&'static str, &'static str),
}

/// The name, first line and parameter of each function, and the size of that and of its result.
const FUNCTIONS: [(&str, u32, &str, u16); 3] = [
    ("square", 1, "x", 8),
    ("sum", 4, "last", 8),
    ("main", 10, "count", 4),
];

#[rustfmt::skip]
const X86_64: [&[Event]; 3] = [
    &[
        Parameter("rdi"),
        Line(2), Bytes(&[0x48, 0x89, 0xf8, 0x48, 0x0f, 0xaf, 0xc7, 0xc3]), // mov; imul; ret
    ],
    &[
        Parameter("rdi"),
        Bytes(&[0x41, 0x57, 0x41, 0x56, 0x53]),                // push r15; push r14; push rbx
        Line(6), Bytes(&[0x48, 0x85, 0xff, 0x7e, 0x2c]),       // test rdi, rdi; jle none
        Bytes(&[0x48, 0x89, 0xfb, 0x48, 0xf7, 0xdb]),          // mov rbx, rdi; neg rbx
        Bytes(&[0x41, 0xbf, 1, 0, 0, 0]),                      // mov r15d, 1
        Assigned("i", "r15"),
        Bytes(&[0x45, 0x31, 0xf6]),                            // xor r14d, r14d
        Assigned("total", "r14"),
        Line(7), Bytes(&[0x4c, 0x89, 0xff]), Call(0),          // again: mov rdi, r15; call square
        Bytes(&[0x49, 0x01, 0xc6]),                            // add r14, rax
        Assigned("total", "r14"),
        Line(6), Bytes(&[0x4a, 0x8d, 0x04, 0x3b]),             // lea rax, [rbx + r15]
        Bytes(&[0x48, 0xff, 0xc0, 0x49, 0xff, 0xc7]),          // inc rax; inc r15
        Assigned("i", "r15"),
        Bytes(&[0x48, 0x83, 0xf8, 1, 0x75, 0xe5, 0xeb, 0x03]), // cmp rax, 1; jne again; jmp done
        Bytes(&[0x45, 0x31, 0xf6]),                            // none: xor r14d, r14d
        Assigned("total", "r14"),
        Line(8), Bytes(&[0x4c, 0x89, 0xf0]),                   // done: mov rax, r14
        Bytes(&[0x5b, 0x41, 0x5e, 0x41, 0x5f, 0xc3]),          // pop rbx; pop r14; pop r15; ret
    ],
    &[
        Parameter("rdi"),
        Bytes(&[0x50]),                                        // push rax
        Line(11), Bytes(&[0x83, 0xc7, 2, 0x48, 0x63, 0xff]),   // add edi, 2; movsxd rdi, edi
        Call(1),
        Bytes(&[0x31, 0xc9, 0x48, 0x83, 0xf8, 14]),            // xor ecx, ecx; cmp rax, 14
        Bytes(&[0x0f, 0x95, 0xc1, 0x89, 0xc8, 0x59, 0xc3]),    // setne cl; mov eax, ecx; pop; ret
    ],
];

#[rustfmt::skip]
const AARCH64: [&[Event]; 3] = [
    &[
        Parameter("x0"),
        Line(2), Words(&[0x9b007c00, 0xd65f03c0]),             // mul x0, x0, x0; ret
    ],
    &[
        Parameter("x0"),
        Words(&[0xa9bd7bfd, 0xf9000bf5, 0xa9024ff4]),          // save x29, x30, x21, x20 and x19
        Words(&[0x910003fd]),                                  // mov x29, sp
        Line(6), Words(&[0xf100041f, 0x5400016b]),             // cmp x0, 1; b.lt none
        Words(&[0xaa0003f3, 0xaa1f03f4]),                      // mov x19, x0; mov x20, xzr
        Assigned("total", "x20"),
        Words(&[0x52800035]),                                  // mov w21, 1
        Assigned("i", "x21"),
        Line(7), Words(&[0xaa1503e0]), Call(0),                // again: mov x0, x21; bl square
        Words(&[0xf1000673, 0x8b140014]),                      // subs x19, x19, 1; add x20, x0, x20
        Assigned("total", "x20"),
        Line(6), Words(&[0x910006b5]),                         // add x21, x21, 1
        Assigned("i", "x21"),
        Words(&[0x54ffff61, 0x14000002]),                      // b.ne again; b done
        Words(&[0xaa1f03f4]),                                  // none: mov x20, xzr
        Assigned("total", "x20"),
        Line(8), Words(&[0xaa1403e0]),                         // done: mov x0, x20
        Words(&[0xa9424ff4, 0xf9400bf5, 0xa8c37bfd]),          // restore the five registers
        Words(&[0xd65f03c0]),                                  // ret
    ],
    &[
        Parameter("x0"),
        Words(&[0xa9bf7bfd, 0x910003fd]),                      // save x29 and x30; mov x29, sp
        Line(11), Words(&[0x11000808, 0x93407d00]), Call(1),   // add w8, w0, 2; sxtw x0, w8; bl sum
        Words(&[0xf100381f, 0x1a9f07e0]),                      // cmp x0, 14; cset w0, ne
        Words(&[0xa8c17bfd, 0xd65f03c0]),                      // restore x29 and x30; ret
    ],
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let output = std::env::args().nth(1).ok_or("name the object to write")?;
    let is_arm = std::env::args().nth(2).as_deref() == Some("aarch64");
    let (triple, bodies) = if is_arm {
        ("aarch64-unknown-linux-gnu", AARCH64)
    } else {
        ("x86_64-unknown-linux-gnu", X86_64)
    };
    let target = Target::from_triple(triple)?;
    let mut module = Module::new(target.clone());
    let file = module.file("squares.c", ".");
    let symbols = FUNCTIONS.map(|(name, ..)| module.declare_function(name, Linkage::External));

    for (index, (name, line, parameter, size)) in FUNCTIONS.into_iter().enumerate() {
        let type_name = if size == 4 { "int" } else { "long" };
        let ty = module.base_type(type_name, Encoding::Signed, size.into());
        let scope = module.function_scope(name, file, line, Some(ty));
        let mut variables = HashMap::new();
        let mut code = CodeBuilder::new(&module, symbols[index], Some(scope));
        code.set_decoding();
        for event in bodies[index] {
            match *event {
                Line(line) => code.at(scope.at(line, 1)),
                Bytes(bytes) => {
                    code.instruction(bytes);
                }
                Words(words) => {
                    let bytes = words.iter().flat_map(|word| word.to_le_bytes());
                    code.instruction(&bytes.collect::<Vec<u8>>());
                }
                Call(callee) if is_arm => {
                    let call = code.instruction(&[0, 0, 0, 0x94]);
                    call.relocate(0, R_AARCH64_CALL26, symbols[callee], 0);
                }
                Call(callee) => {
                    let call = code.instruction(&[0xe8, 0, 0, 0, 0]);
                    call.relocate(1, R_X86_64_PLT32, symbols[callee], -4);
                }
                Parameter(register) => {
                    let value = code.contents(target.register(register)?.low(8 * size));
                    code.bind(module.parameter(scope, parameter, ty, line), value);
                }
                Assigned(name, register) => {
                    let declare = || module.variable(scope, name, ty, line);
                    let variable = *variables.entry(name).or_insert_with(declare);
                    let value = code.contents(target.register(register)?);
                    code.bind(variable, value);
                }
            }
        }
        module.define(code)?;
    }
    std::fs::write(output, module.write_object(&Options::default())?)?;
    Ok(())
}
