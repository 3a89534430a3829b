//! Gives a `CodeBuilder` machine code of your own, and what each instruction does. The code stands
//! for this program:
//!
//! ```c
//! 1  int twice(int x) {
//! 2      int y = x + x;
//! 3      return y;
//! 4  }
//! 5  int main(int count) {
//! 6      int next = count + 20;
//! 7      return twice(next) - 41 - count;
//! 8  }
//! ```
//!
//! ```sh
//! cargo run --example finished -- twice.o && cc twice.o -o twice && gdb twice
//! ```

use dwarfsmith::{Call, CodeBuilder, Encoding, Linkage, Module, Op, Options, Target, Type};

const R_X86_64_PLT32: u32 = 4;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let output = std::env::args().nth(1).ok_or("name the object to write")?;
    let target = Target::from_triple("x86_64-unknown-linux-gnu")?;
    let rax = target.register("rax")?;
    let rbx = target.register("rbx")?;
    let rdi = target.register("rdi")?;
    let mut module = Module::new(target);
    let file = module.file("twice.c", ".");
    let int = module.base_type("int", Encoding::Signed, 4);
    let twice = module.declare_function("twice", Linkage::External);
    let main = module.declare_function("main", Linkage::External);

    // `twice` is described in SSA style: it names its values, and says which register gets each.
    let scope = module.function_scope("twice", file, 1, Some(int));
    let mut code = CodeBuilder::new(&module, twice, Some(scope));
    let x = code.argument(rdi.low(32));
    code.bind(module.parameter(scope, "x", int, 1), x);
    code.at(scope.at(2, 15));
    let sum = code.compute(Op::Add, &[x, x]);
    code.instruction(&[0x01, 0xff]).define(rdi, sum); // add edi, edi
    code.bind(module.variable(scope, "y", int, 2), sum);
    code.at(scope.at(3, 5));
    code.instruction(&[0x89, 0xf8]).copy(rax, rdi.low(32)); // mov eax, edi
    code.instruction(&[0xc3]); // ret
    module.define(code)?;

    // `main` is described without SSA: it refers only to what registers hold.
    let scope = module.function_scope("main", file, 5, Some(int));
    let mut code = CodeBuilder::new(&module, main, Some(scope));
    let edi = code.contents(rdi.low(32));
    let twenty = code.constant(Type::I32, 20);
    code.bind(module.parameter(scope, "count", int, 5), edi);
    code.instruction(&[0x53]).move_stack(-8).save(rbx, -16); // push rbx
    code.instruction(&[0x89, 0xfb]).copy(rbx, rdi.low(32)); // mov ebx, edi
    code.at(scope.at(6, 22));
    let raised = code.compute(Op::Add, &[edi, twenty]);
    code.instruction(&[0x83, 0xc7, 20]).define(rdi, raised); // add edi, 20
    code.bind(module.variable(scope, "next", int, 6), edi);
    code.at(scope.at(7, 12));
    let call = Call::direct(twice).argument(rdi.low(32));
    code.instruction(&[0xe8, 0, 0, 0, 0])
        .call(call)
        .relocate(1, R_X86_64_PLT32, twice, -4); // call twice
    code.instruction(&[0x83, 0xe8, 41]).clobber(rax); // sub eax, 41
    code.instruction(&[0x29, 0xd8]).clobber(rax); // sub eax, ebx
    code.instruction(&[0x5b]).move_stack(8).restore(rbx); // pop rbx
    code.instruction(&[0xc3]); // ret
    module.define(code)?;

    let object = module.write_object(&Options::default())?;
    std::fs::write(output, object)?;
    Ok(())
}
