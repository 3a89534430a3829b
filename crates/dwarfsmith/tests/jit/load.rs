//! `Module::load`: linking, protection and refusals.

use dwarfsmith::{ErrorKind, Module, Options, Target};

use crate::{RELAY, double, load, parse, take_turn};

#[test]
fn code_reaches_its_own_data_and_the_hosts_functions() {
    let _turn = take_turn();
    let ir = r#"
        @count = global i64 5
        @zeros = common global [100 x i64] zeroinitializer
        @aligned = global i8 1, align 65536
        @digits = private constant [4 x i8] c"300\00"
        @table = internal constant [2 x ptr] [ptr @host, ptr @scale]
        declare dso_local i64 @host(i64)
        declare i64 @atol(ptr)
        declare extern_weak void @nowhere_at_all()

        define internal i64 @scale(i64 %x) {
          %real = sitofp i64 %x to double
          %scaled = fmul double %real, 1.25e3
          %result = fptosi double %scaled to i64
          ret i64 %result
        }
        define i64 @entry(i64 %index) {
          %count = atomicrmw add ptr @count, i64 1 monotonic
          %slot = getelementptr ptr, ptr @table, i64 %index
          %callee = load ptr, ptr %slot
          %a = call i64 %callee(i64 %count)
          %b = call i64 @atol(ptr @digits)
          %c = load i64, ptr getelementptr (i64, ptr @zeros, i64 99)
          %d = ptrtoint ptr @nowhere_at_all to i64
          %address = ptrtoint ptr @aligned to i64
          %e = urem i64 %address, 65536
          %first = load volatile ptr, ptr @table
          %is_other = icmp ne ptr %first, @host
          %f = zext i1 %is_other to i64
          %ab = add i64 %a, %b
          %cd = or i64 %c, %d
          %ef = or i64 %e, %f
          %zero = or i64 %cd, %ef
          %sum = add i64 %ab, %zero
          %result = tail call i64 @host(i64 %sum)
          ret i64 %result
        }"#;
    let program = load(ir, double).unwrap();
    assert_eq!((program.entry)(0), 2 * (2 * 5 + 300));
    assert_eq!((program.entry)(1), 2 * (1250 * 6 + 300));
}

/// The permissions of the page that has an address, such as `r-x`.
fn permissions(address: *const u8) -> Option<String> {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    maps.lines().find_map(|line| {
        let (range, rest) = line.split_once(' ')?;
        let (start, end) = range.split_once('-')?;
        let [start, end] = [start, end].map(|it| usize::from_str_radix(it, 16).unwrap());
        let has_address = (start..end).contains(&address.addr());
        has_address.then(|| rest[..3].to_owned())
    })
}

#[test]
fn each_page_has_only_the_access_that_it_needs_until_it_is_freed() {
    let _turn = take_turn();
    let module = parse(
        "@variable = global i64 1
         @constant = constant i64 2
         @pointer = constant ptr @variable
         declare void @unused()
         define void @code() { ret void }",
    );
    let names = ["code", "constant", "pointer", "variable", "unused"];
    let [symbols @ .., unused] = names.map(|name| module.symbol(name).unwrap());
    let ask = |name: &str| panic!("nothing uses `{name}`");
    let loaded = module.load(&Options::default(), ask).unwrap();
    assert_eq!(loaded.address_of(unused), None);

    let addresses = symbols.map(|symbol| loaded.address_of(symbol).unwrap());
    let found = addresses.map(|address| permissions(address).unwrap());
    assert_eq!(found, ["r-x", "r--", "r--", "rw-"]);
    drop(loaded);
    assert_ne!(permissions(addresses[0]).as_deref(), Some("r-x"));
}

#[test]
fn what_cannot_work_is_refused_by_name() {
    let _turn = take_turn();
    let cases = [
        ("@t = thread_local global i32 0", "`t` is thread-local"),
        (
            "@t = external thread_local global i32
             define i32 @f() { %x = load i32, ptr @t  ret i32 %x }",
            "`t` is thread-local",
        ),
        (
            "define ptr @pick() { ret ptr @entry }
             @picked = ifunc i64 (i64), ptr @pick",
            "`picked` is an ifunc",
        ),
        (
            "@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }]
                 [{ i32, ptr, ptr } { i32 65535, ptr @entry, ptr null }]",
            "holds constructors",
        ),
        (
            "@nowhere_at_all = external global i8
             @p = global ptr @nowhere_at_all",
            "`nowhere_at_all` is not defined, and was given no address",
        ),
        (
            "@huge = global [3000000000 x i8] zeroinitializer",
            "more than 2 GiB",
        ),
    ];
    for (items, complaint) in cases {
        let error = load(&format!("{RELAY}\n{items}"), double).err().unwrap();
        assert!(error.to_string().contains(complaint), "{error}");
    }

    let other_machine = match std::env::consts::ARCH {
        "aarch64" => "x86_64-unknown-linux-gnu",
        _ => "aarch64-unknown-linux-gnu",
    };
    for triple in [other_machine, "wasm32-unknown-unknown"] {
        let module = Module::new(Target::from_triple(triple).unwrap());
        let error = module.load(&Options::default(), |_| None).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Target);
        assert!(error.to_string().contains(triple), "{error}");
    }
}
