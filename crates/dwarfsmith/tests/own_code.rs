//! What sections and images say of a client's own code, and what they have to leave out.

use dwarfsmith::*;

fn module(items: &str) -> Module {
    let text = format!("dsir 1\ntarget \"x86_64-unknown-linux-gnu\"\n{items}");
    Module::parse(&text).unwrap()
}

fn sections(items: &str) -> Vec<Section> {
    module(items).write_sections(&Options::default()).unwrap()
}

/// How many fields refer to a function or to data.
fn symbol_references(sections: &[Section]) -> usize {
    let relocations = sections.iter().flat_map(|section| &section.relocations);
    let to_symbols = relocations.filter(|it| matches!(it.target, RelocationTarget::Symbol(_)));
    to_symbols.count()
}

fn contains(bytes: &[u8], wanted: &[u8]) -> bool {
    bytes.windows(wanted.len()).any(|window| window == wanted)
}

#[test]
fn a_function_with_landing_pads_can_be_unwound() {
    let items = "declare function @g
        finished function @f() personality=@g handlers=[[cleanup]] {
        entry:
          <e8 00 00 00 00> call @g(), unwind pad handler=0
          -> done, pad
        done:
          <c3>
        pad:
          <0f 0b>
        }";
    let sections = sections(items);
    assert_eq!(sections[0].name, ".eh_frame");
    // One is to the function, and one to its personality.
    assert_eq!(symbol_references(&sections), 2);
    assert_eq!(sections[1].name, ".gcc_except_table");

    let image = module(items).write_image(&Options::default(), |_| Some(0x1000));
    assert!(contains(&image.unwrap(), b".debug_frame"));
}

#[test]
fn a_thread_local_has_a_location_only_if_the_client_can_relocate_it() {
    let items = |storage| {
        format!(
            "file0 = \"t.c\"
            !unit = unit file=file0 language=29 [!count]
            !int = base name=\"int\" size=4 encoding=5
            !count = variable in !unit name=\"count\" type=!int
            data @count {storage} size=4 writable
            global !count at @count"
        )
    };
    assert_ne!(symbol_references(&sections(&items(""))), 0);
    let thread_local = items("thread_local=local_exec");
    assert_eq!(symbol_references(&sections(&thread_local)), 0);

    let mut options = Options::default();
    options.thread_local_relocations = true;
    let located = module(&thread_local).write_sections(&options).unwrap();
    let relocations = located.iter().flat_map(|section| &section.relocations);
    assert_eq!(relocations.filter(|it| it.is_thread_local).count(), 1);
    assert_eq!(symbol_references(&located), 1);

    let image = module(&thread_local).write_image(&Options::default(), |_| None);
    assert!(contains(&image.unwrap(), b"count\0"));
}

/// `DW_OP_entry_value(DW_OP_reg5)`.
const RDI_ON_ENTRY: &[u8] = &[0xa3, 0x01, 0x55];

/// The parts of a function `f` that a test describes by ranges.
struct Parts {
    module: Module,
    symbol: Symbol,
    scope: Scope,
    variable: Variable,
    rdi: Register,
    rbx: Register,
}

/// Whether `.debug_info` has the `wanted` bytes, once `build` has described `f`.
fn says(wanted: &[u8], options: &Options, build: impl Fn(&mut RangeBuilder, &mut Parts)) -> bool {
    let target = Target::from_triple("x86_64-unknown-linux-gnu").unwrap();
    let mut module = Module::new(target.clone());
    let file = module.file("f.c", ".");
    let long = module.base_type("long", Encoding::Signed, 8);
    let scope = module.function_scope("f", file, 1, None);
    let mut parts = Parts {
        symbol: module.declare_function("f", Linkage::External),
        variable: module.variable(scope, "x", long, 1),
        rdi: target.register("rdi").unwrap(),
        rbx: target.register("rbx").unwrap(),
        scope,
        module,
    };
    let mut ranges = RangeBuilder::new(parts.symbol, Some(scope), &[0x90; 4]);
    build(&mut ranges, &mut parts);
    parts.module.define(ranges).unwrap();
    let sections = parts.module.write_sections(options).unwrap();
    let info = sections.iter().find(|it| it.name == ".debug_info");
    contains(&info.unwrap().bytes, wanted)
}

#[test]
fn a_function_that_its_tail_calls_may_reenter_has_no_entry_values() {
    let with_tail_call_to = |callee: fn(&mut Parts) -> Option<Symbol>| {
        says(RDI_ON_ENTRY, &Options::default(), |ranges, parts| {
            let value = ranges.entry_value(parts.rdi);
            ranges.variable(parts.variable, 0..4, Location::Value(value));
            ranges.tail_call(2..4, callee(parts));
        })
    };
    assert!(with_tail_call_to(|parts| Some(
        parts.module.declare_function("strlen", Linkage::External)
    )));
    assert!(!with_tail_call_to(|parts| Some(parts.symbol)));
    assert!(!with_tail_call_to(|_| None));
}

#[test]
fn an_inlined_variable_has_an_entry_value_only_if_asked() {
    let build = |ranges: &mut RangeBuilder, parts: &mut Parts| {
        let call = parts.module.inlined_call(parts.scope.at(2, 1));
        ranges.line(0, parts.scope.inlined(call).at(1, 1));
        let value = ranges.entry_value(parts.rdi);
        ranges.variable(parts.variable.inlined(call), 0..4, Location::Value(value));
    };
    let mut options = Options::default();
    assert!(!says(RDI_ON_ENTRY, &options, build));
    options.inlined_entry_values = true;
    assert!(says(RDI_ON_ENTRY, &options, build));
}

#[test]
fn a_tail_call_describes_no_argument_by_a_register() {
    // The location `DW_OP_reg5` has the value `DW_OP_breg3 0`.
    const RDI_FROM_RBX: &[u8] = &[0x01, 0x55, 0x02, 0x73, 0x00];
    let is_described = |kind: fn(Call) -> Call| {
        says(RDI_FROM_RBX, &Options::default(), |ranges, parts| {
            let value = ranges.contents(parts.rbx);
            let call = Call::direct(parts.symbol).argument(parts.rdi);
            ranges.call_site(2..4, kind(call), &[value]);
        })
    };
    assert!(is_described(|call| call));
    assert!(!is_described(Call::tail));
}

/// Whether `x` is ever read from memory, given what `report` says of a store that comes before
/// its register is lost. All other effects come from the bytes.
fn is_read_from_memory(report: fn(Instruction, [Value; 2])) -> bool {
    /// `DW_OP_breg5 0, DW_OP_deref, DW_OP_stack_value`.
    const COPY_OF_MEMORY_AT_RDI: &[u8] = &[0x75, 0x00, 0x06, 0x9f];

    let target = Target::from_triple("x86_64-unknown-linux-gnu").unwrap();
    let [rax, rdi] = ["rax", "rdi"].map(|name| target.register(name).unwrap());
    let mut module = Module::new(target);
    let file = module.file("f.c", ".");
    let long = module.base_type("long", Encoding::Signed, 8);
    let scope = module.function_scope("f", file, 1, None);
    let symbol = module.declare_function("f", Linkage::External);
    let mut code = CodeBuilder::new(&module, symbol, Some(scope));
    code.set_decoding();
    code.at(scope.at(2, 1));

    let pointer = code.argument(rdi);
    let x = code.opaque(Type::I64);
    let load = code.instruction(&[0x48, 0x8b, 0x07]); // mov rax, [rdi]
    load.define(rax, x).load(pointer, x);
    code.bind(module.variable(scope, "x", long, 1), x);
    let eight = code.constant(Type::I64, 8);
    let neighbour = code.compute(Op::Add, &[pointer, eight]);
    let store = code.instruction(&[0x48, 0xc7, 0x47, 0x08, 8, 0, 0, 0]); // mov qword [rdi + 8], 8
    report(store, [neighbour, eight]);
    code.instruction(&[0x31, 0xc0]); // xor eax, eax
    code.instruction(&[0xc3]); // ret
    module.define(code).unwrap();

    let mut options = Options::default();
    options.verify = true;
    let sections = module.write_sections(&options).unwrap();
    let lists = sections.iter().find(|it| it.name == ".debug_loclists");
    contains(&lists.unwrap().bytes, COPY_OF_MEMORY_AT_RDI)
}

#[test]
fn a_loaded_value_outlasts_only_a_store_that_is_known_to_miss_it() {
    assert!(is_read_from_memory(|store, [address, value]| {
        store.store(address, value);
    }));
    assert!(!is_read_from_memory(|store, _| {
        store.change_memory();
    }));
    assert!(!is_read_from_memory(|_, _| {}));
}
