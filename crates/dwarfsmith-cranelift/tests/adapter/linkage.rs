//! What the linkage of Cranelift's functions means for their entries.

use cranelift_codegen::gimli::{DW_AT_external, DW_FORM_flag_present};
use cranelift_module::{Linkage, Module, default_libcall_names};
use cranelift_object::{ObjectBuilder, ObjectModule};
use dwarfsmith_cranelift::DebugInfo;

use crate::{build, host};

/// Whether a function that is declared with each of these linkages in turn is `DW_AT_external`.
fn is_external(linkages: &[Linkage]) -> bool {
    let isa = host();
    let builder = ObjectBuilder::new(isa.clone(), "f", default_libcall_names()).unwrap();
    let mut module = ObjectModule::new(builder);
    let mut debug = DebugInfo::new(&*isa).unwrap();
    let (mut context, info) = build(&mut debug, &*isa, |body| body.argument);
    let mut id = None;
    for &linkage in linkages {
        let declared = module.declare_function("f", linkage, &context.func.signature);
        debug.function_symbol(&module, *id.insert(declared.unwrap()));
    }
    let defined = debug.define_function(&mut module, id.unwrap(), &mut context, info);
    defined.unwrap();

    let sections = debug.finish().write_sections(&Default::default()).unwrap();
    let abbreviations = sections.iter().find(|it| it.name == ".debug_abbrev");
    let attribute = [DW_AT_external.0 as u8, DW_FORM_flag_present.0 as u8];
    let mut pairs = abbreviations.unwrap().bytes.windows(2);
    pairs.any(|pair| pair == attribute)
}

#[test]
fn a_local_function_is_not_external() {
    assert!(is_external(&[Linkage::Export]));
    assert!(!is_external(&[Linkage::Local]));
    assert!(!is_external(&[Linkage::Import, Linkage::Local]));
    assert!(is_external(&[Linkage::Local, Linkage::Export]));
}
