//! Builds small modules of finished code and data.

use dwarfsmith_object_writer::{Function, Object, SeparateSections};
use ir_core::finished::{self, Block, Step};
use ir_core::target::Target;
use ir_core::{
    Data, Error, Header, Linkage, Module, Relocation, RelocationKind, RelocationTarget, Symbol,
    SymbolId, SymbolKind,
};

pub(crate) struct Program {
    pub module: Module,
    pub functions: Vec<finished::Function>,
    pub separate: SeparateSections,
}

impl Program {
    pub(crate) fn new(triple: &str) -> Self {
        let mut module = Module::new(Target::from_triple(triple).unwrap());
        module.name = "src/main.c".into();
        Self {
            module,
            functions: Vec::new(),
            separate: SeparateSections::default(),
        }
    }

    pub(crate) fn symbol(&mut self, name: &str, kind: SymbolKind, linkage: Linkage) -> SymbolId {
        self.module.symbols.push(Symbol::new(name, kind, linkage))
    }

    /// Adds read-only data.
    pub(crate) fn data(&mut self, name: &str, linkage: Linkage, bytes: &[u8]) -> &mut Data {
        let symbol = self.symbol(name, SymbolKind::Data, linkage);
        self.module.data.push(Data {
            bytes: bytes.into(),
            ..Data::new(symbol, bytes.len() as u64)
        });
        self.module.data.last_mut().unwrap()
    }

    /// Adds data that holds the address of `target`.
    pub(crate) fn pointer(&mut self, name: &str, target: SymbolId) -> &mut Data {
        let size = self.module.target.address_type().bytes() as usize;
        let data = self.data(name, Linkage::External, &vec![0; size]);
        data.relocations = vec![to_symbol(0, RelocationKind::Address, target)];
        data
    }

    /// Adds an external function that is one block of one step.
    pub(crate) fn function(&mut self, name: &str, bytes: &[u8]) -> &mut finished::Function {
        let symbol = self.symbol(name, SymbolKind::Function, Linkage::External);
        let mut function = finished::Function::new(Header::new(symbol));
        function.code.bytes = bytes.into();
        function.steps.push(Step {
            code: 0..self.module.target.extent_of(bytes) as u32,
            position: None,
            effects: 0..0,
        });
        function.blocks.push(Block {
            steps: 0..1,
            ..Block::default()
        });
        self.functions.push(function);
        self.functions.last_mut().unwrap()
    }

    pub(crate) fn lay_out(&self) -> Result<Object<'_>, Error> {
        let without_table = |code| Function {
            code,
            exception_table: None,
            windows_entries: &[],
        };
        let functions: Vec<_> = self.functions.iter().map(without_table).collect();
        Object::new(&self.module, &functions, self.separate)
    }

    pub(crate) fn write(&self) -> Vec<u8> {
        self.lay_out().unwrap().write().unwrap()
    }

    /// The message with which the program is refused.
    pub(crate) fn refusal(&self) -> String {
        self.lay_out()
            .and_then(Object::write)
            .unwrap_err()
            .to_string()
    }
}

pub(crate) fn to_symbol(offset: u64, kind: RelocationKind, symbol: SymbolId) -> Relocation {
    Relocation {
        offset,
        kind,
        target: RelocationTarget::Symbol(symbol),
        addend: 0,
    }
}
