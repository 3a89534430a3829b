//! The locations of variables in Cranelift's data objects.

use cranelift_codegen::settings::{self, Flags};
use cranelift_module::{Linkage, Module, default_libcall_names};
use cranelift_object::{ObjectBuilder, ObjectModule};
use dwarfsmith::{Encoding, Options, RelocationTarget};
use dwarfsmith_cranelift::DebugInfo;

/// Whether the debug sections hold the address of a global variable.
fn has_address(is_thread_local: bool) -> bool {
    let flags = Flags::new(settings::builder());
    let isa = cranelift_native::builder().unwrap().finish(flags).unwrap();
    let builder = ObjectBuilder::new(isa, "count", default_libcall_names()).unwrap();
    let mut module = ObjectModule::new(builder);
    let id = module.declare_data("count", Linkage::Export, true, is_thread_local);

    let mut debug = DebugInfo::new(module.isa()).unwrap();
    let symbol = debug.data_symbol(&module, id.unwrap());
    let source = debug.source();
    let file = source.file("count.c", ".");
    let int = source.base_type("int", Encoding::Signed, 4);
    source.global_variable(symbol, "count", int, file, 1);

    let sections = source.clone().write_sections(&Options::default()).unwrap();
    let mut relocations = sections.iter().flat_map(|section| &section.relocations);
    relocations.any(|relocation| relocation.target == RelocationTarget::Symbol(symbol))
}

/// A thread-local's address in the object is that of its initial value, and of no thread's copy.
#[test]
fn a_thread_local_gets_no_fixed_address() {
    assert!(has_address(false));
    assert!(!has_address(true));
}
