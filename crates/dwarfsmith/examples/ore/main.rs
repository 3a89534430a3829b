//! A compiler for Ore, a small language in the image of Rust. gdb and lldb print its values as they
//! do Rust's, whether it is optimised or not.
//!
//! ```sh
//! cd crates/dwarfsmith/examples/ore
//! cargo run --example ore -- tour.o keep tour.ore
//! cc tour.o -o tour && gdb tour
//! ```
//!
//! The mode is `plain`, `optimise`, or `keep`, which optimises and keeps every variable readable.
//!
//! `tour.ore`, in this folder, shows the language: modules, structs, enums with payloads, methods,
//! generics, references, arrays, slices, closures and statics. Every value is copied, every
//! variable can be assigned, and nothing checks that a reference outlives what it points to.
//!
//! | File | Its job |
//! |---|---|
//! | `tokens`, `parser`, `syntax` | Reading the source |
//! | `types`, `layout` | Names, generics, and where fields and tags lie |
//! | `describe` | Telling dwarfsmith about the source's modules, types and functions |
//! | `functions` | Building statements, with their positions, scopes and variables |
//! | `expressions`, `memory` | Checking and building the rest of the code |
//!
//! All of the debug information comes from `describe` and `functions`, so read those first.

mod describe;
mod expressions;
mod functions;
mod layout;
mod memory;
mod parser;
mod syntax;
mod tokens;
mod types;

use std::collections::HashMap;
use std::process::ExitCode;
use std::rc::Rc;

use dwarfsmith::{Contents, Entity, File, Linkage, Module, Options, SourceType, Symbol, Target};
use layout::Layouts;
use syntax::{Item, ItemKind};
use types::{Callee, Instance, Items, Type};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "usage: ore OBJECT plain|optimise|keep SOURCE";

fn main() -> ExitCode {
    let Err(error) = run() else {
        return ExitCode::SUCCESS;
    };
    eprintln!("{error}");
    ExitCode::FAILURE
}

fn run() -> Result {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [output, mode, input] = &arguments[..] else {
        return Err(USAGE.into());
    };
    if !["plain", "optimise", "keep"].contains(&mode.as_str()) {
        return Err(USAGE.into());
    }
    let mut options = Options::default();
    options.optimise = mode != "plain";
    options.keep_values = mode == "keep";
    options.verify = true;
    let module = compile(input).map_err(|error| format!("{input}:{error}"))?;
    std::fs::write(output, module.write_object(&options)?)?;
    Ok(())
}

fn compile(path: &str) -> Result<Module> {
    // The source and its tree are needed to the end, so leaking them saves a lifetime on each type.
    let source = std::fs::read_to_string(path)?.leak();
    let program = parser::parse(source)?.leak();
    let items = Box::leak(Box::new(types::items_by_path(program)?));

    let mut module = Module::new(Target::from_triple("x86_64-unknown-linux-gnu")?);
    let file = describe::unit(&mut module, path)?;
    let printf = module.declare_function("printf", Linkage::External);
    let print_format = module.declare_data("print_format", Linkage::Internal);
    module.define_data(print_format, Contents::new(b"%ld\n\0", 1));
    let mut compiler = Compiler {
        module,
        file,
        printf,
        print_format,
        items,
        layouts: Layouts::new(items),
        source_types: HashMap::new(),
        namespaces: HashMap::new(),
        pending: Vec::new(),
        closure_count: 0,
    };
    for item in program.iter() {
        compiler.item(item, None)?;
    }
    while let Some(callee) = compiler.pending.pop() {
        compiler.define_function(&callee)?;
    }
    Ok(compiler.module)
}

/// What has been compiled so far.
struct Compiler {
    module: Module,
    file: File,
    printf: Symbol,
    print_format: Symbol,
    items: &'static Items,
    layouts: Layouts,
    /// The types that have been described, by their full names.
    source_types: HashMap<String, SourceType>,
    /// The namespaces that have been described, by their parents and their names.
    namespaces: HashMap<(Entity, String), Entity>,
    /// The functions that have a symbol, and no code yet.
    pending: Vec<Callee>,
    closure_count: usize,
}

impl Compiler {
    /// Compiles an item, unless it is generic. Such an item waits for its uses.
    fn item(&mut self, item: &'static Item, owner: Option<Rc<Instance>>) -> Result {
        if !item.generics.is_empty() {
            return Ok(());
        }
        let instance = Instance::new(item, Vec::new(), owner, item.name)?;
        match &item.kind {
            ItemKind::Static(value) => {
                let name = symbol_name(&item.path());
                let symbol = self.module.declare_data(&name, Linkage::Internal);
                let contents = Contents::new(&value.to_le_bytes(), 8).writable();
                self.module.define_data(symbol, contents);
                self.describe_static(&instance, symbol)?;
            }
            ItemKind::Function(function) => {
                let callee = Callee::new(self.items, instance, None, function)?;
                let is_int = matches!(callee.result, Some(Type::Int));
                if callee.full_name() == "main" && !(is_int && callee.parameters.is_empty()) {
                    return item.name.error("expected `fn main() -> i64`");
                }
                self.function_symbol(&callee);
            }
            ItemKind::Struct(_) | ItemKind::Enum(_) => {
                self.source_type(&Type::Named(instance.clone()))?;
                for method in &item.methods {
                    self.item(method, Some(instance.clone()))?;
                }
            }
        }
        Ok(())
    }

    /// The symbol of a function. The first use of a function has it compiled.
    fn function_symbol(&mut self, callee: &Callee) -> Symbol {
        let name = symbol_name(&callee.full_name());
        if let Some(symbol) = self.module.symbol(&name) {
            return symbol;
        }
        self.pending.push(callee.clone());
        let linkage = match name.as_str() {
            "main" => Linkage::External,
            _ => Linkage::Internal,
        };
        self.module.declare_function(&name, linkage)
    }
}

/// Mangles a full name as C++ does, so `geo::area` becomes `_ZN3geo4areaE`. That keeps it apart
/// from the C library's names, and lldb and profilers show it demangled.
fn symbol_name(full_name: &str) -> String {
    if full_name == "main" {
        return full_name.to_owned();
    }
    let with_length = |name: &str| format!("{}{name}", name.len());
    let names: String = full_name.split("::").map(with_length).collect();
    format!("_ZN{names}E")
}
