//! Builds small modules of finished code.

use std::ops::Range;

use dwarfsmith_dwarf_writer::{DwarfOptions, Function, FunctionDebug, write_object};
use frame_lowering::UnwindRow;
use ir_core::finished::{self, Block, Scopes, Step};
use ir_core::source::{Attr, AttrValue, Entity, EntityId, File, FileId, Position, PositionId, Tag};
use ir_core::target::{Container, Elf, Reg, Target};
use ir_core::*;

use crate::reader::Loaded;

pub(crate) fn x86_64() -> Target {
    Target::from_triple("x86_64-unknown-linux-gnu").unwrap()
}

/// MIPS o32's relocations and calls, on registers that are numbered as those of x86-64.
pub(crate) fn narrow_target() -> Target {
    let elf = Elf {
        other_relocations: &[],
        machine: 8,
        flags: 0x1000,
        has_addends: false,
        address: 2,
        absolute32: 2,
        relative32: 248,
    };
    let mut target = Target {
        isa: None,
        address_bits: 32,
        container: Container::Elf(elf),
        call_pushes: 0,
        ..x86_64()
    };
    for register in target.registers.values_mut().take(16) {
        register.bits = 32;
    }
    target.return_address = 15;
    target
}

pub(crate) fn row(
    offset: u32,
    cfa_register: Reg,
    cfa_offset: i32,
    saved: &[(Reg, i32)],
) -> UnwindRow {
    UnwindRow {
        offset,
        cfa_register,
        cfa_offset,
        saved: saved.into(),
        is_signed: false,
    }
}

pub(crate) fn text(text: &str) -> AttrValue {
    AttrValue::Text(text.into())
}

pub(crate) fn held(values: &mut Values, ty: Type, storage: Storage) -> ValueId {
    values.intern(ty, Recipe::Held(Place::low(storage, ty.bits())))
}

/// A variable of the function's own body, which is whole in each range.
pub(crate) fn whole(entity: EntityId, ranges: &[(Range<u32>, Location)]) -> VariableRanges {
    let range = |(code, location): &(Range<u32>, Location)| VariableRange {
        code: code.clone(),
        pieces: [Piece {
            fragment: None,
            location: *location,
        }]
        .into(),
    };
    VariableRanges {
        variable: Instance {
            entity,
            inlined_at: None,
        },
        ranges: ranges.iter().map(range).collect(),
    }
}

/// A module with one unit and one file, to which a test adds entities and functions.
pub(crate) struct Program {
    pub module: Module,
    pub functions: Vec<Function>,
    pub file: FileId,
    pub unit: EntityId,
    pub int: EntityId,
}

impl Program {
    pub(crate) fn new(target: Target) -> Self {
        let mut module = Module::new(target);
        module.name = "main.c".into();
        let file = module.source.files.push(File {
            name: "main.c".into(),
            directory: "/src".into(),
            md5: None,
            text: Vec::new(),
        });
        let attrs = vec![
            (Attr::File, AttrValue::File(file)),
            (Attr::Language, AttrValue::Unsigned(0x0c)),
        ];
        let unit = module.source.entities.push(Entity {
            attrs: attrs.into(),
            ..Entity::new(Tag::Unit)
        });
        module.source.units.push(unit);
        let mut program = Self {
            module,
            functions: Vec::new(),
            file,
            unit,
            int: unit,
        };
        program.int = program.base("int", 4, gimli::DW_ATE_signed);
        program
    }

    pub(crate) fn entity(
        &mut self,
        tag: Tag,
        parent: Option<EntityId>,
        attrs: &[(Attr, AttrValue)],
    ) -> EntityId {
        self.module.source.entities.push(Entity {
            tag,
            parent,
            attrs: attrs.into(),
            members: Vec::new(),
        })
    }

    pub(crate) fn get(&mut self, entity: EntityId) -> &mut Entity {
        &mut self.module.source.entities[entity]
    }

    pub(crate) fn base(&mut self, name: &str, size: u64, encoding: gimli::DwAte) -> EntityId {
        let encoding = (Attr::Encoding, AttrValue::Unsigned(encoding.0.into()));
        self.entity(
            Tag::Base,
            None,
            &[
                (Attr::Name, text(name)),
                (Attr::Size, AttrValue::Unsigned(size)),
                encoding,
            ],
        )
    }

    pub(crate) fn declare(
        &mut self,
        tag: Tag,
        parent: EntityId,
        name: &str,
        ty: EntityId,
    ) -> EntityId {
        self.entity(
            tag,
            Some(parent),
            &[
                (Attr::Name, text(name)),
                (Attr::Type, AttrValue::Entity(ty)),
            ],
        )
    }

    /// A function whose body opens on line 1.
    pub(crate) fn subprogram(&mut self, name: &str) -> EntityId {
        let file = (Attr::File, AttrValue::File(self.file));
        let line = (Attr::BodyLine, AttrValue::Unsigned(1));
        self.entity(
            Tag::Function,
            None,
            &[
                (Attr::Name, text(name)),
                file,
                line,
                (Attr::Unit, AttrValue::Entity(self.unit)),
            ],
        )
    }

    pub(crate) fn position(
        &mut self,
        scope: EntityId,
        line: u32,
        inlined_at: Option<PositionId>,
    ) -> Option<PositionId> {
        let position = Position {
            file: self.file,
            line,
            column: 0,
            scope,
            inlined_at,
            atom: None,
            discriminator: 0,
        };
        Some(self.module.source.positions.push(position))
    }

    pub(crate) fn symbol(&mut self, name: &str, kind: SymbolKind, linkage: Linkage) -> SymbolId {
        self.module.symbols.push(Symbol::new(name, kind, linkage))
    }

    pub(crate) fn data(&mut self, name: &str, linkage: Linkage, bytes: &[u8]) -> &mut Data {
        let symbol = self.symbol(name, SymbolKind::Data, linkage);
        self.module.data.push(Data {
            bytes: bytes.into(),
            ..Data::new(symbol, bytes.len() as u64)
        });
        self.module.data.last_mut().unwrap()
    }

    /// Adds a function with one byte for each position. A block is its positions and successors.
    pub(crate) fn blocks(
        &mut self,
        entity: EntityId,
        blocks: &[(&[Option<PositionId>], &[usize])],
    ) -> &mut Function {
        let name = self.get(entity).text(Attr::Name).unwrap().to_owned();
        let header = Header::new(self.symbol(&name, SymbolKind::Function, Linkage::External));
        let mut code = finished::Function::new(Header {
            entity: Some(entity),
            align: 16,
            ..header
        });
        for &(positions, successors) in blocks {
            let start = code.steps.len();
            for &position in positions {
                code.steps.push(Step {
                    code: code.size()..code.size() + 1,
                    position,
                    effects: 0..0,
                });
                code.code.bytes.push(0xc3);
            }
            let edges = successors
                .iter()
                .map(|&block| Edge::to(BlockId::new(block)))
                .collect();
            code.blocks.push(Block {
                steps: start..code.steps.len(),
                edges,
                ..Block::default()
            });
        }
        let Target {
            stack_pointer,
            call_pushes,
            ..
        } = self.module.target;
        code.frame.stack_depth = call_pushes;
        let debug = FunctionDebug {
            scopes: Scopes::new(&code, entity, &self.module.source),
            locations: Locations::default(),
        };
        let unwind = vec![row(0, stack_pointer, call_pushes as i32, &[])];
        let frame_base = frame_lowering::dwarf_frame_base(&code, &unwind, &self.module.target);
        self.functions.push(Function {
            code,
            unwind,
            windows_entries: Ok(Vec::new()),
            frame_base,
            debug: Some(debug),
        });
        self.latest()
    }

    pub(crate) fn function(
        &mut self,
        entity: EntityId,
        positions: &[Option<PositionId>],
    ) -> &mut Function {
        self.blocks(entity, &[(positions, &[])])
    }

    pub(crate) fn latest(&mut self) -> &mut Function {
        self.functions.last_mut().unwrap()
    }

    /// Derives the latest function's frame base again, after a test has changed its frame.
    pub(crate) fn choose_frame_base(&mut self, target: &Target) {
        let function = self.latest();
        function.frame_base =
            frame_lowering::dwarf_frame_base(&function.code, &function.unwind, target);
    }

    /// The locations of the latest function.
    pub(crate) fn locations(&mut self) -> &mut Locations {
        &mut self.latest().debug.as_mut().unwrap().locations
    }

    pub(crate) fn object(&self, version: Option<u16>) -> Vec<u8> {
        let dwarf = version.map(with_version);
        write_object(
            &self.module,
            &self.functions,
            dwarf.as_ref(),
            Default::default(),
        )
        .unwrap()
    }

    pub(crate) fn load(&self, version: u16) -> Loaded {
        Loaded::new(&self.object(Some(version)), &self.module.target)
    }
}

pub(crate) fn with_version(version: u16) -> DwarfOptions {
    DwarfOptions {
        version,
        ..DwarfOptions::default()
    }
}
