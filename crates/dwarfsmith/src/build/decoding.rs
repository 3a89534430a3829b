//! Lets a `CodeBuilder` leave its effects and edges to the decoder.

use crate::CodeBuilder;

/// # Effects from the bytes
impl CodeBuilder {
    /// Has dwarfsmith decode the function and supply its effects, blocks and edges. You then give
    /// only the bytes, their positions and relocations, and the bindings. The target has to be
    /// x86-64 or AArch64.
    ///
    /// [`instruction`](Self::instruction) then takes any number of instructions, whose jumps must
    /// have their final displacements. Bind a variable after each instruction that assigns it, and
    /// it is followed through copies, spills and simple arithmetic from there.
    ///
    /// A binding belongs to the instruction before it, so a jump to the instruction after it, such
    /// as the head of a loop, does not bind again. For one that applies on every path,
    /// [`begin`](Self::begin) a block first.
    ///
    /// The bytes do not tell everything, so also give:
    ///
    /// - for an indirect jump, an [`edge`](Self::edge) to each target, or a
    ///   [tail call](crate::Call::tail);
    /// - for a landing pad, an edge from a block that ends with the call;
    /// - for a callee that has another convention or no relocation, the
    ///   [`call`](crate::Instruction::call);
    /// - for a callee that pops its arguments, or a frame whose fixed size comes from a register,
    ///   [`move_stack`](crate::Instruction::move_stack);
    /// - for a constant that you patch later, a [`clobber`](crate::Instruction::clobber) of its
    ///   register;
    /// - for an instruction that does not decode, all its effects, and at least one;
    /// - in a function that takes an address in its frame, each [`spill_slot`](Self::spill_slot),
    ///   or else spills are lost at each call.
    ///
    /// The effects that you give belong to the last instruction of their bytes. Any other change
    /// to the frame is taken from the bytes, whatever you say. Bytes that control does not reach
    /// are data.
    ///
    /// ```
    /// use dwarfsmith::{CodeBuilder, Encoding, Linkage, Module, Options, Target};
    ///
    /// let target = Target::from_triple("x86_64-unknown-linux-gnu")?;
    /// let rdi = target.register("rdi")?;
    /// let mut module = Module::new(target);
    /// let file = module.file("next.c", ".");
    /// let long = module.base_type("long", Encoding::Signed, 8);
    /// let scope = module.function_scope("next", file, 1, Some(long));
    /// let symbol = module.declare_function("next", Linkage::External);
    ///
    /// let mut code = CodeBuilder::new(&module, symbol, Some(scope));
    /// code.set_decoding();
    /// let in_rdi = code.contents(rdi);
    /// code.bind(module.parameter(scope, "x", long, 1), in_rdi);
    /// code.at(scope.at(2, 3));
    /// // After the first instruction, a debugger shows `x` as rdi - 1.
    /// code.instruction(&[0x48, 0xff, 0xc7, 0x48, 0x89, 0xf8, 0xc3]); // inc rdi; mov rax, rdi; ret
    /// module.define(code)?;
    /// let object = module.write_object(&Options::default())?;
    /// # Ok::<(), dwarfsmith::Error>(())
    /// ```
    pub fn set_decoding(&mut self) {
        self.is_decoding = true;
    }
}
