//! Both builders of machine code, with all three writers, for Apple's systems and for Windows.

mod reader;
mod relay;

use std::collections::BTreeMap;

use dwarfsmith::{Convention, Linkage, Module, Options, RelocationTarget, Section, Target};
use object::{BinaryFormat, Object, ObjectSection, ObjectSymbol};

use self::reader::{Sections, Stop};
use self::relay::{AARCH64, Code, Relay, X86_64};

/// Where a client has put the code.
const ADDRESS: u64 = 0x7000;
/// How far the CFA lies above the stack pointer during the call, on both architectures.
const FRAME_DEPTH: i64 = 48;

struct System {
    triple: &'static str,
    code: &'static Code,
    format: BinaryFormat,
    symbol_prefix: &'static str,
    call_relocation: u32,
    unwind_sections: &'static [&'static str],
    /// DWARF's numbers for the registers of the two parameters.
    kept: u16,
    other: u16,
    preserves_other: bool,
}

const APPLE_X86_64: System = System {
    triple: "x86_64-apple-darwin",
    code: &X86_64,
    format: BinaryFormat::MachO,
    symbol_prefix: "_",
    call_relocation: 2,
    unwind_sections: &["__eh_frame"],
    kept: 3,
    other: 4,
    preserves_other: false,
};
const APPLE_AARCH64: System = System {
    triple: "arm64-apple-macosx12.0.0",
    code: &AARCH64,
    kept: 19,
    other: 1,
    ..APPLE_X86_64
};
const WINDOWS_X86_64: System = System {
    triple: "x86_64-pc-windows-gnu",
    format: BinaryFormat::Coff,
    symbol_prefix: "",
    call_relocation: 4,
    unwind_sections: &[".pdata", ".xdata", ".debug_frame"],
    preserves_other: true,
    ..APPLE_X86_64
};
const WINDOWS_AARCH64: System = System {
    triple: "aarch64-pc-windows-gnullvm",
    code: &AARCH64,
    call_relocation: 3,
    kept: 19,
    other: 1,
    preserves_other: false,
    ..WINDOWS_X86_64
};
const SYSTEMS: [System; 4] = [APPLE_X86_64, APPLE_AARCH64, WINDOWS_X86_64, WINDOWS_AARCH64];

const BUILDERS: [fn(Relay) -> Module; 2] = [Relay::by_instructions, Relay::by_ranges];

impl System {
    fn target(&self) -> Target {
        Target::from_triple(self.triple).unwrap()
    }

    /// The offset at which a debugger looks up `relay` while `notify` runs.
    fn during_call(&self) -> u64 {
        u64::from(self.code.call_range().end - 1)
    }

    #[track_caller]
    fn assert_stop(&self, sections: &Sections, start: u64, shows_other: bool) {
        let mut registers = BTreeMap::from([("kept".to_owned(), self.kept)]);
        if shows_other {
            registers.insert("other".to_owned(), self.other);
        }
        let stop = sections.stop(start + self.during_call());
        assert_eq!(stop, Ok(Stop { line: 2, registers }), "{}", self.triple);
    }

    #[track_caller]
    fn assert_loaded(&self, sections: &Sections) {
        self.assert_stop(sections, ADDRESS, self.preserves_other);
        let depth = sections.frame_depth(ADDRESS + self.during_call());
        assert_eq!(depth, Ok(FRAME_DEPTH), "{}", self.triple);
    }
}

fn options() -> Options {
    let mut options = Options::default();
    options.verify = true;
    options
}

fn for_each_module(check: impl Fn(&System, Module)) {
    for system in &SYSTEMS {
        for build in BUILDERS {
            let relay = Relay::new(system.target(), system.code, system.call_relocation, None);
            check(system, build(relay));
        }
    }
}

/// Applies the relocations as a client would that has the code at `ADDRESS`, and each section at 0.
fn relocate(sections: Vec<Section>) -> Sections {
    let mut relocated = Sections::default();
    for mut section in sections {
        for relocation in &section.relocations {
            let mut value = match relocation.target {
                RelocationTarget::Symbol(_) => ADDRESS as i64 + relocation.addend,
                RelocationTarget::Section(_) => relocation.addend,
            };
            if relocation.is_relative {
                value -= relocation.offset as i64;
            }
            let size = usize::from(relocation.size);
            let field = &mut section.bytes[relocation.offset as usize..][..size];
            field.copy_from_slice(&value.to_le_bytes()[..size]);
        }
        relocated.insert(&section.name, section.bytes);
    }
    relocated
}

#[test]
fn an_object_has_the_code_and_describes_it() {
    for_each_module(|system, module| {
        let bytes = module.write_object(&options()).unwrap();
        let file = object::File::parse(&*bytes).unwrap();
        assert_eq!(file.format(), system.format);
        let symbol = |name| {
            let name = format!("{}{name}", system.symbol_prefix);
            file.symbol_by_name(&name).unwrap()
        };
        let text = symbol("relay").section_index().unwrap();
        let text = file.section_by_index(text).unwrap();
        assert_eq!(text.data().unwrap(), system.code.bytes());
        let relocations = text.relocations();
        let fields: Vec<_> = relocations.map(|(at, it)| (at, it.target())).collect();
        let notify = object::RelocationTarget::Symbol(symbol("notify").index());
        assert_eq!(fields, [(system.code.field_offset().into(), notify)]);
        for name in system.unwind_sections {
            assert!(file.section_by_name(name).is_some(), "{name}");
        }
        system.assert_stop(&Sections::of_file(&file), 0, system.preserves_other);
    });
}

#[test]
fn sections_describe_the_code_once_they_are_relocated() {
    for_each_module(|system, module| {
        let sections = module.write_sections(&options()).unwrap();
        for &name in system.unwind_sections {
            assert!(sections.iter().any(|it| it.name == name), "{name}");
        }
        system.assert_loaded(&relocate(sections));
    });
}

#[test]
fn an_image_is_elf_and_keeps_the_systems_conventions() {
    for_each_module(|system, module| {
        let bytes = module.write_image(&options(), |_| Some(ADDRESS)).unwrap();
        let file = object::File::parse(&*bytes).unwrap();
        assert_eq!(file.format(), BinaryFormat::Elf);
        let text = file.symbol_by_name("relay").unwrap().section_index();
        let text = file.section_by_index(text.unwrap()).unwrap();
        assert_eq!(text.address(), ADDRESS);
        system.assert_loaded(&Sections::of_file(&file));
    });
}

#[test]
fn the_callees_convention_says_what_survives_a_call() {
    for system in &SYSTEMS {
        // The convention does the opposite of the system's own.
        let preserves_other = !system.preserves_other;
        let mut target = system.target();
        let mut preserved = vec![target.register(system.code.kept).unwrap()];
        if preserves_other {
            preserved.push(target.register(system.code.other).unwrap());
        }
        let convention = target.add_convention(Convention::new("own").preserved(&preserved));
        for build in BUILDERS {
            let target = target.clone();
            let relay = Relay::new(
                target,
                system.code,
                system.call_relocation,
                Some(convention),
            );
            let sections = build(relay).write_sections(&Options::default()).unwrap();
            system.assert_stop(&relocate(sections), ADDRESS, preserves_other);
        }
    }
}

#[test]
fn symbols_that_no_object_can_hold_are_refused_without_verify() {
    let mut options = Options::default();
    options.verify = false;
    for system in &SYSTEMS {
        for (name, linkage, words) in [
            ("a\0b", Linkage::External, "zero byte"),
            ("missing", Linkage::Internal, "is not defined"),
        ] {
            let mut module = Module::new(system.target());
            module.declare_function(name, linkage);
            let error = module.write_object(&options).unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
    }
}
