//! One function for each architecture, as a client would describe it to each builder.
//!
//! It is `relay(kept, other)`. It moves `kept` to a preserved register, leaves `other` where it is,
//! and calls `notify`.

use std::ops::Range;

use dwarfsmith::*;

/// The machine code of `relay`.
pub(crate) struct Code {
    /// It ends with the move of `kept`.
    before_call: &'static [&'static [u8]],
    call: &'static [u8],
    after_call: &'static [&'static [u8]],
    /// The relocation's offset in the call, and its addend.
    field: u32,
    addend: i64,
    stack_pointer: &'static str,
    frames: &'static [Frame],
    /// The register in which `kept` arrives, and the one that it is moved to.
    argument: &'static str,
    pub kept: &'static str,
    pub other: &'static str,
}

/// The frame from an offset in the code on.
struct Frame {
    offset: u32,
    depth: i32,
    saved: &'static [(&'static str, i32)],
}

const fn frame(offset: u32, depth: i32, saved: &'static [(&'static str, i32)]) -> Frame {
    Frame {
        offset,
        depth,
        saved,
    }
}

pub(crate) const X86_64: Code = Code {
    // push rbx; sub rsp, 32; mov rbx, rcx
    before_call: &[b"\x53", b"\x48\x83\xec\x20", b"\x48\x89\xcb"],
    call: b"\xe8\0\0\0\0",
    // add rsp, 32; pop rbx; ret
    after_call: &[b"\x48\x83\xc4\x20", b"\x5b", b"\xc3"],
    field: 1,
    addend: -4,
    stack_pointer: "rsp",
    frames: &[
        frame(1, 16, &[("rbx", -16)]),
        frame(5, 48, &[("rbx", -16)]),
        frame(17, 16, &[("rbx", -16)]),
        frame(18, 8, &[]),
    ],
    argument: "rcx",
    kept: "rbx",
    other: "rsi",
};

pub(crate) const AARCH64: Code = Code {
    // sub sp, sp, 48; stp x19, x30, [sp, 32]; mov x19, x0
    before_call: &[
        b"\xff\xc3\x00\xd1",
        b"\xf3\x7b\x02\xa9",
        b"\xf3\x03\x00\xaa",
    ],
    call: b"\0\0\0\x94",
    // ldp x19, x30, [sp, 32]; add sp, sp, 48; ret
    after_call: &[
        b"\xf3\x7b\x42\xa9",
        b"\xff\xc3\x00\x91",
        b"\xc0\x03\x5f\xd6",
    ],
    field: 0,
    addend: 0,
    stack_pointer: "sp",
    frames: &[
        frame(4, 48, &[]),
        frame(8, 48, &[("x19", -16), ("x30", -8)]),
        frame(20, 48, &[]),
        frame(24, 0, &[]),
    ],
    argument: "x0",
    kept: "x19",
    other: "x1",
};

impl Code {
    pub(crate) fn bytes(&self) -> Vec<u8> {
        let parts = [self.before_call, &[self.call], self.after_call];
        parts.concat().concat()
    }

    pub(crate) fn call_range(&self) -> Range<u32> {
        let start = self.before_call.concat().len() as u32;
        start..start + self.call.len() as u32
    }

    pub(crate) fn field_offset(&self) -> u32 {
        self.call_range().start + self.field
    }
}

/// A module that declares `relay`, and does not yet define it.
pub(crate) struct Relay {
    code: &'static Code,
    /// The container's number for the relocation of a call.
    call_relocation: u32,
    /// The convention of `notify`, if that is not the default.
    convention: Option<ConventionId>,
    target: Target,
    module: Module,
    symbol: Symbol,
    notify: Symbol,
    scope: Scope,
    kept: Variable,
    other: Variable,
}

impl Relay {
    pub(crate) fn new(
        target: Target,
        code: &'static Code,
        call_relocation: u32,
        convention: Option<ConventionId>,
    ) -> Self {
        let mut module = Module::new(target.clone());
        let file = module.file("relay.c", ".");
        let long = module.base_type("long", Encoding::Signed, 8);
        let scope = module.function_scope("relay", file, 1, None);
        Self {
            code,
            call_relocation,
            convention,
            target,
            symbol: module.declare_function("relay", Linkage::External),
            notify: module.declare_function("notify", Linkage::External),
            scope,
            kept: module.parameter(scope, "kept", long, 1),
            other: module.parameter(scope, "other", long, 1),
            module,
        }
    }

    fn register(&self, name: &str) -> Register {
        self.target.register(name).unwrap()
    }

    pub(crate) fn by_instructions(mut self) -> Module {
        let code = self.code;
        let mut builder = CodeBuilder::new(&self.module, self.symbol, Some(self.scope));
        builder.set_decoding();
        for (variable, register) in [(self.kept, code.argument), (self.other, code.other)] {
            let value = builder.contents(self.register(register));
            builder.bind(variable, value);
        }
        builder.at(self.scope.at(1, 1));
        for bytes in code.before_call {
            builder.instruction(bytes);
        }
        let mut call = Call::direct(self.notify);
        if let Some(convention) = self.convention {
            call = call.convention(convention);
        }
        builder.at(self.scope.at(2, 1));
        let instruction = builder.instruction(code.call).call(call);
        instruction.relocate(code.field, self.call_relocation, self.notify, code.addend);
        builder.at(self.scope.at(3, 1));
        for bytes in code.after_call {
            builder.instruction(bytes);
        }
        self.module.define(builder).unwrap();
        self.module
    }

    pub(crate) fn by_ranges(mut self) -> Module {
        let code = self.code;
        let call = code.call_range();
        let mut builder = RangeBuilder::new(self.symbol, Some(self.scope), &code.bytes());
        for (line, offset) in (1..).zip([0, call.start, call.end]) {
            builder.line(offset, self.scope.at(line, 1));
        }
        for frame in code.frames {
            let saved = frame.saved.iter();
            let saved: Vec<_> = saved.map(|&(name, at)| (self.register(name), at)).collect();
            let stack_pointer = self.register(code.stack_pointer);
            builder.unwind(frame.offset, stack_pointer, frame.depth, &saved);
        }
        for (variable, range, register) in [
            (self.kept, 0..call.start, code.argument),
            (self.kept, call.start..call.end, code.kept),
            (self.other, 0..call.end, code.other),
        ] {
            builder.variable(variable, range, Location::Register(self.register(register)));
        }
        match self.convention {
            Some(convention) => builder.call_with_convention(call, Some(self.notify), convention),
            None => builder.call(call, Some(self.notify)),
        }
        let field = code.field_offset();
        builder.relocate(field, self.call_relocation, self.notify, code.addend);
        self.module.define(builder).unwrap();
        self.module
    }
}
