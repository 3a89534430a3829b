//! Describes Wasm code of your own. The code stands for this program:
//!
//! ```c
//!  1  int calls;       // in a Wasm global
//!  2  int bias = 100;  // in memory
//!  3  int scale(int x) {
//!  4      int triple = x * 3;
//!  5      int count = ++calls;
//!  6      return triple + bias;
//!  7  }
//!  8  long long run(void) {
//!  9      int seed = abs(-7);
//! 10      int next = seed + 1;
//! 11      int twice = seed * 2;
//! 12      return twice + scale(next);
//! 13  }
//! ```
//!
//! It writes both an object for wasm-ld and a module that it links itself:
//!
//! ```sh
//! cargo run --example wasm -- run.o own.wasm && wasm-ld --no-entry run.o -o run.wasm
//! ```

use dwarfsmith::{
    Call, CodeBuilder, Contents, Encoding, Error, File, Linkage, Location, Module, Op, Options,
    Place, RangeBuilder, SourceType, Symbol, Target, Type, WasmGlobal,
};
use wasm_encoder::{
    CodeSection, ConstExpr, DataSection, Encode, EntityType, ExportKind, ExportSection,
    FunctionSection, GlobalSection, GlobalType, ImportSection, MemorySection, MemoryType,
    TypeSection, ValType,
};

const R_WASM_FUNCTION_INDEX_LEB: u32 = 0;
const R_WASM_MEMORY_ADDR_LEB: u32 = 3;
const R_WASM_GLOBAL_INDEX_LEB: u32 = 7;

// The indices and addresses in the module that we link ourselves. wasm-ld chooses others.
const ABS: u8 = 0;
const SCALE: u8 = 1;
const RUN: u8 = 2;
const CALLS: u8 = 0;
const STACK_POINTER: u8 = 1;
const BIAS: u8 = 64;

const BIAS_BYTES: [u8; 4] = 100_i32.to_le_bytes();
const FRAME_SIZE: u8 = 16;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, object, linked] = &Vec::from_iter(std::env::args())[..] else {
        return Err("name the object and the module to write".into());
    };
    let mut module = Module::new(Target::from_triple("wasm32-unknown-unknown")?);
    let program = Program::declare(&mut module);
    let bodies = [
        program.define_scale(&mut module)?,
        program.define_run(&mut module)?,
    ];
    let mut options = Options::default();
    options.verify = true;
    std::fs::write(object, module.clone().write_object(&options)?)?;

    let (mut bytes, [scale_offset, run_offset]) = link(&bodies);
    let numbers = [
        (program.scale, scale_offset),
        (program.run, run_offset),
        (program.calls, CALLS.into()),
        (program.stack_pointer, STACK_POINTER.into()),
        (program.bias, BIAS.into()),
    ];
    let numbers = std::collections::HashMap::from(numbers);
    let locate = |symbol| numbers.get(&symbol).copied();
    bytes.extend(module.write_wasm_sections(&options, locate)?);
    std::fs::write(linked, bytes)?;
    Ok(())
}

/// An instruction whose immediate is padded to five bytes, so that wasm-ld can replace it.
fn padded(opcode: &[u8], immediate: u8) -> Vec<u8> {
    [opcode, &[immediate | 0x80, 0x80, 0x80, 0x80, 0]].concat()
}

/// What the two functions share.
struct Program {
    file: File,
    int: SourceType,
    abs: Symbol,
    scale: Symbol,
    run: Symbol,
    calls: Symbol,
    stack_pointer: Symbol,
    bias: Symbol,
}

impl Program {
    fn declare(module: &mut Module) -> Self {
        let file = module.file("run.c", ".");
        let int = module.base_type("int", Encoding::Signed, 4);

        let abs = module.declare_function("abs", Linkage::External);
        module.set_wasm_signature(abs, &[Type::I32], &[Type::I32]);
        module.set_wasm_import(abs, "Math", "abs");
        let scale = module.declare_function("scale", Linkage::Internal);
        module.set_wasm_signature(scale, &[Type::I32], &[Type::I32]);
        let run = module.declare_function("run", Linkage::External);
        module.set_wasm_signature(run, &[], &[Type::I64]);
        module.set_wasm_export(run, "run");

        let word = WasmGlobal::new(Type::I32).mutable();
        let stack_pointer = module.declare_wasm_global("__stack_pointer", Linkage::External, word);
        let calls = module.declare_wasm_global("calls", Linkage::Internal, word.initial(0));
        module.global_variable(calls, "calls", int, file, 1);
        let bias = module.declare_data("bias", Linkage::Internal);
        module.define_data(bias, Contents::new(&BIAS_BYTES, 4).writable());
        module.global_variable(bias, "bias", int, file, 2);
        Self {
            file,
            int,
            abs,
            scale,
            run,
            calls,
            stack_pointer,
            bias,
        }
    }

    /// Describes `scale` by its ranges, and returns its body. It calls nothing, so its frame lies
    /// below the stack pointer, whose global is the frame base.
    fn define_scale(&self, module: &mut Module) -> Result<Vec<u8>, Error> {
        let body = [
            &[0][..],                        //  0: no more locals
            &padded(&[0x23], STACK_POINTER), //  1: global.get __stack_pointer
            &[0x41, 4, 0x6b],                //  7: i32.const 4, i32.sub
            &[0x20, 0, 0x41, 3, 0x6c],       // 10: local.get 0, i32.const 3, i32.mul
            &[0x22, 0, 0x36, 2, 0],          // 15: local.tee 0, i32.store
            &padded(&[0x23], CALLS),         // 20: global.get calls
            &[0x41, 1, 0x6a],                // 26: i32.const 1, i32.add
            &padded(&[0x24], CALLS),         // 29: global.set calls
            &[0x41, 0],                      // 35: i32.const 0
            &padded(&[0x28, 2], BIAS),       // 37: i32.load offset=bias
            &[0x20, 0, 0x6a, 0x0b],          // 44: local.get 0, i32.add, end
        ]
        .concat();
        let end = body.len() as u32;
        let scope = module.function_scope("scale", self.file, 3, Some(self.int));
        let mut ranges = RangeBuilder::new(self.scale, Some(scope), &body);
        ranges.set_frame_base(Place::wasm_global(self.stack_pointer, Type::I32), 0);
        ranges.relocate(2, R_WASM_GLOBAL_INDEX_LEB, self.stack_pointer, 0);
        ranges.relocate(21, R_WASM_GLOBAL_INDEX_LEB, self.calls, 0);
        ranges.relocate(30, R_WASM_GLOBAL_INDEX_LEB, self.calls, 0);
        ranges.relocate(39, R_WASM_MEMORY_ADDR_LEB, self.bias, 0);
        ranges.line(1, scope.at(4, 5));
        ranges.line(20, scope.at(5, 5));
        ranges.line(35, scope.at(6, 5));

        let x = module.parameter(scope, "x", self.int, 3);
        let triple = module.variable(scope, "triple", self.int, 4);
        let count = module.variable(scope, "count", self.int, 5);
        let in_local = ranges.contents(Place::wasm_local(0, Type::I32));
        let on_stack = ranges.contents(Place::wasm_operand(0, Type::I32));
        let in_global = ranges.contents(Place::wasm_global(self.calls, Type::I32));
        ranges.variable(x, 0..17, Location::Value(in_local));
        ranges.variable(triple, 20..end, Location::Frame(-4));
        ranges.variable(count, 29..35, Location::Value(on_stack));
        ranges.variable(count, 35..end, Location::Value(in_global));
        module.define(ranges)?;
        Ok(body)
    }

    /// Describes `run` by what each instruction does, and returns its body. Its frame base is a
    /// local, so a debugger finds its frame while `scale` runs.
    fn define_run(&self, module: &mut Module) -> Result<Vec<u8>, Error> {
        let long = module.base_type("long long", Encoding::Signed, 8);
        let scope = module.function_scope("run", self.file, 8, Some(long));
        let [base, spare] = [0, 1].map(|index| Place::wasm_local(index, Type::I32));
        let [first, second, third] = [0, 1, 2].map(|index| Place::wasm_operand(index, Type::I32));
        let stack_pointer = Place::wasm_global(self.stack_pointer, Type::I32);
        let get_stack_pointer = padded(&[0x23], STACK_POINTER);
        let set_stack_pointer = padded(&[0x24], STACK_POINTER);

        let mut code = CodeBuilder::new(module, self.run, Some(scope));
        code.set_frame_base(base, FRAME_SIZE.into());
        // The builder gets each instruction, and we keep a copy for our own linker.
        let mut body = Vec::new();
        let mut kept = |bytes: &[u8]| {
            body.extend_from_slice(bytes);
            bytes.to_vec()
        };
        code.instruction(&kept(&[1, 2, 0x7f])); // two locals of type i32
        code.instruction(&kept(&get_stack_pointer)).relocate(
            1,
            R_WASM_GLOBAL_INDEX_LEB,
            self.stack_pointer,
            0,
        );
        code.instruction(&kept(&[0x41, FRAME_SIZE])); // i32.const 16
        code.instruction(&kept(&[0x6b])); // i32.sub
        code.instruction(&kept(&[0x22, 0])).clobber(base); // local.tee 0
        code.instruction(&kept(&set_stack_pointer))
            .clobber(stack_pointer)
            .relocate(1, R_WASM_GLOBAL_INDEX_LEB, self.stack_pointer, 0);

        code.at(scope.at(9, 5));
        let seed = code.opaque(Type::I32);
        code.instruction(&kept(&[0x41, 0x79])); // i32.const -7
        code.instruction(&kept(&padded(&[0x10], ABS))) // call abs
            .call(Call::direct(self.abs))
            .define(first, seed)
            .relocate(1, R_WASM_FUNCTION_INDEX_LEB, self.abs, 0);
        code.bind(module.variable(scope, "seed", self.int, 9), seed);
        code.instruction(&kept(&[0x21, 1])) // local.set 1
            .copy(spare, first)
            .clobber(first);

        code.at(scope.at(10, 5));
        code.instruction(&kept(&[0x20, 0])); // local.get 0
        code.instruction(&kept(&[0x20, 1])).copy(second, spare); // local.get 1
        code.instruction(&kept(&[0x41, 1])).clobber(third); // i32.const 1
        code.instruction(&kept(&[0x6a])).clobber(second); // i32.add
        code.instruction(&kept(&[0x36, 2, 12])); // i32.store offset=12
        let address = code.stack_memory(-4, 4);
        code.bind_memory(module.variable(scope, "next", self.int, 10), address);

        code.at(scope.at(11, 5));
        let two = code.constant(Type::I32, 2);
        let twice = code.compute(Op::Mul, &[seed, two]);
        code.instruction(&kept(&[0x20, 1])).copy(first, spare); // local.get 1
        code.instruction(&kept(&[0x41, 2])).clobber(second); // i32.const 2
        code.instruction(&kept(&[0x6c])).define(first, twice); // i32.mul
        code.bind(module.variable(scope, "twice", self.int, 11), twice);

        code.at(scope.at(12, 5));
        code.instruction(&kept(&[0x20, 0])); // local.get 0
        code.instruction(&kept(&[0x28, 2, 12])); // i32.load offset=12
        code.instruction(&kept(&padded(&[0x10], SCALE))) // call scale
            .call(Call::direct(self.scale))
            .clobber(second)
            .relocate(1, R_WASM_FUNCTION_INDEX_LEB, self.scale, 0);
        // Once `twice` has left the stack, a debugger computes it from `seed`.
        code.instruction(&kept(&[0x6a])).clobber(first); // i32.add
        code.instruction(&kept(&[0xac])); // i64.extend_i32_s

        code.at(scope.at(13, 1));
        code.instruction(&kept(&[0x20, 0])); // local.get 0
        code.instruction(&kept(&[0x41, FRAME_SIZE])); // i32.const 16
        code.instruction(&kept(&[0x6a])); // i32.add
        code.instruction(&kept(&set_stack_pointer))
            .clobber(stack_pointer)
            .relocate(1, R_WASM_GLOBAL_INDEX_LEB, self.stack_pointer, 0);
        code.instruction(&kept(&[0x0b])); // end
        module.define(code)?;
        Ok(body)
    }
}

/// Makes a module of the bodies of `scale` and `run`. Returns its bytes, and the offset of each
/// body in the contents of the Code section.
fn link(bodies: &[Vec<u8>; 2]) -> (Vec<u8>, [u32; 2]) {
    let mut types = TypeSection::new();
    types.ty().function([ValType::I32], [ValType::I32]);
    types.ty().function([], [ValType::I64]);
    let mut imports = ImportSection::new();
    imports.import("Math", "abs", EntityType::Function(0));
    let mut functions = FunctionSection::new();
    functions.function(0).function(1);

    let mut memories = MemorySection::new();
    memories.memory(MemoryType {
        minimum: 1,
        maximum: None,
        memory64: false,
        shared: false,
        page_size_log2: None,
    });
    let word = GlobalType {
        val_type: ValType::I32,
        mutable: true,
        shared: false,
    };
    let mut globals = GlobalSection::new();
    globals.global(word, &ConstExpr::i32_const(0)); // calls
    globals.global(word, &ConstExpr::i32_const(4096)); // __stack_pointer
    let mut exports = ExportSection::new();
    exports.export("run", ExportKind::Func, RUN.into());
    exports.export("memory", ExportKind::Memory, 0);
    let mut data = DataSection::new();
    data.active(0, &ConstExpr::i32_const(BIAS.into()), BIAS_BYTES);

    let mut code = CodeSection::new();
    let mut count = Vec::new();
    bodies.len().encode(&mut count);
    let offsets = bodies.each_ref().map(|body| {
        code.raw(body);
        (count.len() + code.byte_len() - body.len()) as u32
    });

    let mut module = wasm_encoder::Module::new();
    module.section(&types).section(&imports).section(&functions);
    module
        .section(&memories)
        .section(&globals)
        .section(&exports);
    module.section(&code).section(&data);
    (module.finish(), offsets)
}
