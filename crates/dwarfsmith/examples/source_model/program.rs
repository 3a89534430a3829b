//! What the three programs share.

use dwarfsmith::{
    Contents, Entity, Error, File, Linkage, Member, Module, SourceType, Symbol, Target,
};

pub(crate) const DW_LANG_CPP14: u16 = 0x21;
pub(crate) const DW_LANG_RUST: u16 = 0x1c;

pub(crate) fn x86_64() -> Result<Target, Error> {
    Target::from_triple("x86_64-unknown-linux-gnu")
}

/// Makes a module, and returns it with its main file.
pub(crate) fn begin(name: &str, language: u16) -> Result<(Module, File), Error> {
    let mut module = Module::new(x86_64()?);
    let file = module.file(name, ".");
    module.set_producer("source_model", language);
    Ok((module, file))
}

/// Makes writable data of 32-bit words.
pub(crate) fn words(words: &[i32]) -> Contents {
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    Contents::new(&bytes, 8).writable()
}

/// Defines a global variable whose symbol has the same name.
pub(crate) fn global(
    module: &mut Module,
    owner: impl Into<Entity>,
    name: &str,
    ty: SourceType,
    contents: Contents,
) -> Symbol {
    let symbol = module.declare_data(name, Linkage::External);
    module.define_data(symbol, contents);
    module.add_member(owner, Member::Global { name, ty, symbol });
    symbol
}
