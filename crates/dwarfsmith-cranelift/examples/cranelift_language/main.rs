//! Compiles a small language for any architecture. It calls Cranelift itself, on a thread for each
//! function, and gives the results to the module and to the debug information.
//!
//! ```sh
//! cargo run --example cranelift_language -- OBJECT MODE SOURCE [ARCHITECTURE]
//! ```
//!
//! `ARCHITECTURE` may be a whole triple, and otherwise the object is for Linux.
//! `MODE` is `none` or `speed`, with `-keep` after it to keep values. `function.rs` describes the
//! language, and `fixtures/cranelift` has programs in it.

mod exceptions;
mod function;

use cranelift_codegen::Context;
use cranelift_codegen::isa::{self, OwnedTargetIsa, TargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_module::{
    DataDescription, DataId, FuncId, Linkage, Module, ModuleReloc, default_libcall_names,
};
use cranelift_object::{ObjectBuilder, ObjectModule};
use dwarfsmith_cranelift::dwarfsmith::{Encoding, File, Options, SourceType};
use dwarfsmith_cranelift::{DebugInfo, PreparedFunction};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// A line of the source that is not empty.
struct Line<'a> {
    number: u32,
    words: Vec<&'a str>,
}

/// What all the functions of a program share.
struct Program {
    module: ObjectModule,
    debug: DebugInfo,
    file: File,
    long: SourceType,
    double: SourceType,
    keeps_values: bool,
}

/// A function that is ready to compile.
struct Job {
    id: FuncId,
    context: Context,
    prepared: PreparedFunction,
    /// The data for its table of landing pads, if it catches exceptions.
    landing_pads: Option<DataId>,
}

fn main() -> Result {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [output, mode, source, architecture @ ..] = &arguments[..] else {
        return Err("expected OBJECT MODE SOURCE [ARCHITECTURE]".into());
    };
    let opt_level = mode.trim_end_matches("-keep");
    let isa = make_isa(architecture.first(), opt_level)?;
    let mut program = Program::new(isa.clone(), source, mode.ends_with("-keep"))?;

    let text = std::fs::read_to_string(source)?;
    let mut lines = split_lines(&text).into_iter();
    let mut jobs = Vec::new();
    while let Some(line) = lines.next() {
        match line.words[..] {
            ["function", ..] => jobs.push(function::build(&mut program, &line, &mut lines)?),
            ["thread_local", name, "=", number] => {
                program.define_thread_local(name, number.parse()?, line.number)?;
            }
            _ => return Err(format!("line {}: expected a definition", line.number).into()),
        }
    }
    compile_all(&mut jobs, &*isa)?;
    for job in &jobs {
        program.define_function(job)?;
    }

    let mut product = program.module.finish();
    let options = Options::default();
    program.debug.add_to_object(&mut product, &options)?;
    Ok(std::fs::write(output, product.emit()?)?)
}

fn make_isa(architecture: Option<&String>, opt_level: &str) -> Result<OwnedTargetIsa> {
    let mut flags = settings::builder();
    flags.set("opt_level", opt_level)?;
    // Windows has no global offset table.
    if !architecture.is_some_and(|name| name.contains("windows")) {
        flags.enable("is_pic")?;
    }
    let mut isa = match architecture {
        Some(triple) if triple.contains('-') => isa::lookup_by_name(triple)?,
        Some(name) => isa::lookup_by_name(&format!("{name}-unknown-linux-gnu"))?,
        None => cranelift_native::builder()?,
    };
    if architecture.is_some_and(|name| name == "riscv64") && opt_level == "speed" {
        // These are the compressed instructions.
        isa.enable("has_zca")?;
    }
    Ok(isa.finish(settings::Flags::new(flags))?)
}

/// Splits the source into words. A comment begins with `;`.
fn split_lines(text: &str) -> Vec<Line<'_>> {
    let mut lines = Vec::new();
    for (line, number) in text.lines().zip(1..) {
        let code = line.split_once(';').map_or(line, |(code, _)| code);
        let words: Vec<&str> = code.split_whitespace().collect();
        if !words.is_empty() {
            lines.push(Line { number, words });
        }
    }
    lines
}

fn compile_all(jobs: &mut [Job], isa: &dyn TargetIsa) -> Result {
    let compile = |job: &mut Job| match job.context.compile(isa, &mut Default::default()) {
        Ok(_) => Ok(()),
        Err(error) => Err(error.inner),
    };
    std::thread::scope(|scope| {
        let spawn = |job| scope.spawn(move || compile(job));
        let threads: Vec<_> = jobs.iter_mut().map(spawn).collect();
        for thread in threads {
            thread.join().expect("Cranelift does not panic")?;
        }
        Ok(())
    })
}

impl Program {
    fn new(isa: OwnedTargetIsa, path: &str, keeps_values: bool) -> Result<Self> {
        let mut debug = DebugInfo::new(&*isa)?;
        let source = debug.source();
        Ok(Self {
            module: ObjectModule::new(ObjectBuilder::new(isa, path, default_libcall_names())?),
            file: source.file(path, "."),
            long: source.base_type("long", Encoding::Signed, 8),
            double: source.base_type("double", Encoding::Float, 8),
            debug,
            keeps_values,
        })
    }

    /// Declares a function whose parameters and result are all integers.
    fn declare_function(&mut self, name: &str, arity: usize, linkage: Linkage) -> Result<FuncId> {
        let signature = function::signature(&self.module, arity);
        Ok(self.module.declare_function(name, linkage, &signature)?)
    }

    fn define_thread_local(&mut self, name: &str, initial: i64, line: u32) -> Result {
        let is_writable = true;
        let is_thread_local = true;
        let module = &mut self.module;
        let id = module.declare_data(name, Linkage::Export, is_writable, is_thread_local)?;
        self.define_data(id, &initial.to_le_bytes())?;
        let symbol = self.debug.data_symbol(&self.module, id);
        let source = self.debug.source();
        source.global_variable(symbol, name, self.long, self.file, line);
        Ok(())
    }

    fn define_data(&mut self, id: DataId, bytes: &[u8]) -> Result {
        let mut data = DataDescription::new();
        data.define(bytes.into());
        data.set_align(8);
        Ok(self.module.define_data(id, &data)?)
    }

    /// Gives a compiled function to the module and to the debug information.
    fn define_function(&mut self, job: &Job) -> Result {
        let code = job.context.compiled_code().expect("all jobs are compiled");
        let relocate = |it| ModuleReloc::from_mach_reloc(it, &job.context.func, job.id);
        let relocations: Vec<_> = code.buffer.relocs().iter().map(relocate).collect();
        let align = code.buffer.alignment.into();
        let module = &mut self.module;
        module.define_function_bytes(job.id, align, code.code_buffer(), &relocations)?;

        let debug = &mut self.debug;
        let symbol = debug.function_symbol(module, job.id);
        debug.add_function(symbol, module.isa(), code, &job.prepared)?;
        match job.landing_pads {
            Some(id) => self.define_data(id, &exceptions::landing_pads(code)),
            None => Ok(()),
        }
    }
}
