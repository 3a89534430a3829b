//! The client's code and data, and their description. Whatever a function calls is passed to it as
//! an address, so the code needs no relocations.

use dwarfsmith::{
    Call, CodeBuilder, Contents, Convention, ConventionId, Conversion, Encoding, File, Linkage,
    Location, Module, Op, RangeBuilder, Register, Scope, SourceType, Symbol, Target, Type,
};

use crate::Result;

/// `long root(long (*leaf)(long))`, which is the outermost frame.
#[rustfmt::skip]
const ROOT: &[u8] = &[
    0x53,                         //  0: push rbx
    0x48, 0x89, 0xfb,             //  1: mov rbx, rdi
    0x41, 0xb8, 9, 0, 0, 0,       //  4: mov r8d, 9
    0xbf, 21, 0, 0, 0,            // 10: mov edi, 21
    0xff, 0xd3,                   // 15: call rbx
    0x49, 0x8d, 0x78, 0xfc,       // 17: lea rdi, [r8 - 4]
    0xff, 0xd3,                   // 21: call rbx
    0x5b,                         // 23: pop rbx
    0xc3,                         // 24: ret
];

/// `long leaf(long x)`, which returns `2 * x` and leaves r8 alone.
#[rustfmt::skip]
const LEAF: &[u8] = &[
    0x48, 0x8d, 0x04, 0x3f,       //  0: lea rax, [rdi + rdi]
    0x50,                         //  4: push rax
    0x54,                         //  5: push rsp
    0x31, 0xff,                   //  6: xor edi, edi
    0x90,                         //  8: nop
    0x48, 0x83, 0xc4, 0x10,       //  9: add rsp, 16
    0xc3,                         // 13: ret
];

/// `int guard(void (*risky)(), int (*handle)(void *exception))`, which returns 0 or what `handle`
/// does.
#[rustfmt::skip]
const GUARD: &[u8] = &[
    0x53,                         //  0: push rbx
    0x48, 0x89, 0xf3,             //  1: mov rbx, rsi
    0xff, 0xd7,                   //  4: call rdi
    0x31, 0xc0,                   //  6: xor eax, eax
    0xeb, 0x05,                   //  8: jmp 15
    0x48, 0x89, 0xc7,             // 10: mov rdi, rax (the landing pad)
    0xff, 0xd3,                   // 13: call rbx
    0x5b,                         // 15: pop rbx
    0xc3,                         // 16: ret
];

/// The exception table of [`GUARD`], in GCC's format.
#[rustfmt::skip]
const TABLE: &[u8] = &[
    0xff,                         // Pads count from the function's start.
    0x03, 12,                     // Types have 4 bytes, and end 12 bytes from here.
    0x01, 4,                      // Call sites are in LEB128, and take 4 bytes.
    4, 2, 10, 1,                  // The call at 4..6 lands at 10, with the first action.
    1, 0,                         // That action catches type 1, and is the last.
    0, 0, 0, 0,                   // Type 1 matches every exception.
];

/// The same function as finished code, whose table dwarfsmith makes.
const GUARD_AS_TEXT: &str = r#"dsir 1
target "x86_64-unknown-linux-gnu"
declare function @__gxx_personality_v0
finished function @guard_by_text() personality=@__gxx_personality_v0 types=[any] handlers=[[catch 1]] {
entry:
  <53> move_stack -8, save $rbx -16
  <48 89 f3> $rbx <- $rsi
  <ff d7> call indirect $rdi(), unwind pad handler=0
  -> returned, pad
returned:
  <31 c0> clobber $rax
  <eb 05>
  -> done
pad:
  <48 89 c7> $rdi <- $rax
  <ff d3> call indirect $rbx($rdi)
  -> done
done:
  <5b> move_stack 8, restore $rbx
  <c3>
}
"#;

pub(crate) const PERSONALITY: &str = "__gxx_personality_v0";
const ANSWER: &[u8] = &42_i64.to_le_bytes();
const PER_THREAD: &[u8] = &5_i64.to_le_bytes();

/// The alignment of `leaf`, which is more than it would get by chance.
const LEAF_ALIGN: u32 = 256;
const DEFAULT_ALIGN: u32 = 16;

/// What a symbol is the address of.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Code,
    Data,
    ThreadLocal,
}

/// A symbol whose bytes the client has.
pub(crate) struct Definition {
    pub(crate) symbol: Symbol,
    pub(crate) name: &'static str,
    pub(crate) kind: Kind,
    pub(crate) bytes: &'static [u8],
    pub(crate) align: u32,
}

/// The module, and what the client needs to store its code and data itself.
pub(crate) struct Program {
    pub(crate) module: Module,
    pub(crate) definitions: Vec<Definition>,
    pub(crate) personality: Symbol,
    target: Target,
    file: File,
    long: SourceType,
}

/// A second module, which has only [`GUARD_AS_TEXT`].
pub(crate) fn parsed_guard() -> Result<(Module, Definition)> {
    let module = Module::parse(GUARD_AS_TEXT)?;
    let name = "guard_by_text";
    let definition = Definition {
        symbol: module.symbol(name).ok_or("the text lacks its function")?,
        name,
        kind: Kind::Code,
        bytes: GUARD,
        align: DEFAULT_ALIGN,
    };
    Ok((module, definition))
}

impl Program {
    pub(crate) fn new() -> Result<Self> {
        let mut target = Target::from_triple("x86_64-unknown-linux-gnu")?;
        let keeps_r8 = Convention::new("keeps_r8")
            .integer_arguments(&[target.register("rdi")?])
            .integer_results(&[target.register("rax")?])
            .preserved(&[target.register("rbx")?, target.register("r8")?]);
        let keeps_r8 = target.add_convention(keeps_r8);
        let mut module = Module::new(target.clone());
        let mut program = Self {
            file: module.file("own.c", "."),
            long: module.base_type("long", Encoding::Signed, 8),
            personality: module.declare_function(PERSONALITY, Linkage::External),
            module,
            definitions: Vec::new(),
            target,
        };
        program.add_root(keeps_r8)?;
        program.add_leaf(keeps_r8)?;
        program.add_guards()?;
        let per_thread = program.declare("per_thread", Kind::ThreadLocal, PER_THREAD, 8);
        let module = &mut program.module;
        module.global_variable(per_thread, "mine", program.long, program.file, 30);
        Ok(program)
    }

    /// Declares a symbol, and defines it if it is data.
    fn declare(
        &mut self,
        name: &'static str,
        kind: Kind,
        bytes: &'static [u8],
        align: u32,
    ) -> Symbol {
        let symbol = match kind {
            Kind::Code => self.module.declare_function(name, Linkage::External),
            Kind::Data => self.module.declare_data(name, Linkage::External),
            Kind::ThreadLocal => self.module.declare_thread_local(name, Linkage::External),
        };
        if kind != Kind::Code {
            self.module.define_data(symbol, Contents::new(bytes, align));
        }
        self.definitions.push(Definition {
            symbol,
            name,
            kind,
            bytes,
            align,
        });
        symbol
    }

    fn register(&self, name: &str) -> Result<Register> {
        Ok(self.target.register(name)?)
    }

    fn scope(&mut self, name: &str, line: u32) -> Scope {
        self.module
            .function_scope(name, self.file, line, Some(self.long))
    }

    fn add_root(&mut self, keeps_r8: ConventionId) -> Result {
        let rsp = self.register("rsp")?;
        let rbx = self.register("rbx")?;
        let rdi = self.register("rdi")?;
        let r8 = self.register("r8")?;
        let symbol = self.declare("root", Kind::Code, ROOT, DEFAULT_ALIGN);
        let scope = self.scope("root", 1);
        let mut ranges = RangeBuilder::new(symbol, Some(scope), ROOT);
        ranges.set_outermost();
        ranges.line(1, scope.at(2, 1));
        ranges.line(17, scope.at(3, 1));
        ranges.unwind(1, rsp, 16, &[(rbx, -16)]);
        ranges.unwind(24, rsp, 8, &[]);

        let nine = ranges.contents(r8);
        let four = ranges.constant(Type::I64, 4);
        let five = ranges.compute(Op::Sub, &[nine, four]);
        let kept = self.module.variable(scope, "kept", self.long, 2);
        ranges.variable(kept, 10..25, Location::Value(five));

        // Only the first call says that r8 survives it.
        let callee = ranges.contents(rbx);
        let call = Call::indirect(callee).argument(rdi);
        let twelve = ranges.constant(Type::I64, 12);
        let first = ranges.compute(Op::Add, &[nine, twelve]);
        ranges.call_site(15..17, call.clone().convention(keeps_r8), &[first]);
        ranges.call_site(21..23, call, &[five]);
        Ok(self.module.define(ranges)?)
    }

    fn add_leaf(&mut self, keeps_r8: ConventionId) -> Result {
        let rsp = self.register("rsp")?;
        let rax = self.register("rax")?;
        let rdi = self.register("rdi")?;
        let symbol = self.declare("leaf", Kind::Code, LEAF, LEAF_ALIGN);
        let answer = self.declare("answer", Kind::Data, ANSWER, 8);
        let scope = self.scope("leaf", 10);
        let mut ranges = RangeBuilder::new(symbol, Some(scope), LEAF);
        ranges.set_convention(keeps_r8);
        ranges.set_alignment(LEAF_ALIGN);
        ranges.line(0, scope.at(11, 1));
        ranges.line(8, scope.at(12, 1));
        ranges.no_line(9);
        ranges.line(13, scope.at(13, 1));
        ranges.unwind(5, rsp, 16, &[]);
        ranges.unwind(6, rsp, 24, &[]);
        ranges.unwind(13, rsp, 8, &[]);

        let x = self.module.parameter(scope, "x", self.long, 10);
        let on_entry = ranges.entry_value(rdi);
        ranges.variable(x, 0..8, Location::Register(rdi));
        ranges.variable(x, 8..14, Location::Value(on_entry));

        let doubled = ranges.contents(rax);
        let tripled = ranges.compute(Op::Add, &[doubled, on_entry]);
        let low_byte = ranges.contents(rax.low(8));
        let fifty = ranges.constant(Type::I8, 50);
        let difference = ranges.compute(Op::Sub, &[low_byte, fifty]);
        let negative = ranges.convert(Conversion::SignExtend, Type::I64, difference);
        let slot = ranges.frame_address(-24);
        let pointer = ranges.load(Type::I64, slot);
        let address = ranges.address_of(answer);
        let loaded = ranges.load(Type::I64, address);
        let mixed = ranges.compute(Op::Add, &[loaded, doubled]);
        for (name, location) in [
            ("tripled", Location::Value(tripled)),
            ("negative", Location::Value(negative)),
            ("boxed", Location::Address(pointer)),
            ("mixed", Location::Value(mixed)),
        ] {
            let variable = self.module.variable(scope, name, self.long, 11);
            ranges.variable(variable, 8..13, location);
        }
        Ok(self.module.define(ranges)?)
    }

    /// Describes [`GUARD`] once with each builder.
    fn add_guards(&mut self) -> Result {
        let rsp = self.register("rsp")?;
        let rbx = self.register("rbx")?;
        let personality = self.personality;
        let table = self.declare("guard_table", Kind::Data, TABLE, 4);

        let symbol = self.declare("guard_by_ranges", Kind::Code, GUARD, DEFAULT_ALIGN);
        let mut ranges = RangeBuilder::new(symbol, None, GUARD);
        ranges.set_personality(personality, Some(table));
        ranges.unwind(1, rsp, 16, &[(rbx, -16)]);
        ranges.unwind(16, rsp, 8, &[]);
        self.module.define(ranges)?;

        let symbol = self.declare("guard_by_effects", Kind::Code, GUARD, DEFAULT_ALIGN);
        let mut code = CodeBuilder::new(&self.module, symbol, None);
        code.set_personality(personality, Some(table));
        code.instruction(&GUARD[..1]).move_stack(-8).save(rbx, -16);
        // Only the frame matters to a function without variables.
        code.instruction(&GUARD[1..15]);
        code.instruction(&GUARD[15..16]).move_stack(8).restore(rbx);
        code.instruction(&GUARD[16..]);
        Ok(self.module.define(code)?)
    }
}
