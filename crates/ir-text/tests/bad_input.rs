//! Bad text gets a located message from the parser, and bad code one from the verifiers.

use dwarfsmith_ir_text::{parse, print};
use ir_core::{Error, Function, Module, finished, ssa, verify_module};

const PREAMBLE: &str = r#"dsir 1
target "x86_64-unknown-linux-gnu"
file0 = "a.c"
!f = function name="f" file=file0
!x = variable in !f name="x"
"#;

/// Makes an SSA function of `body`, whose lines are separated by ` / `.
fn in_ssa(body: &str) -> String {
    let body = body.replace(" / ", "\n");
    format!("function @f(%a: i32, %p: i64, %c: i1) {{\nentry:\n{body}\n}}")
}

/// Makes a finished function of `body`, whose lines are separated by ` / `.
fn in_finished(body: &str) -> String {
    let body = body.replace(" / ", "\n");
    format!("finished function @f($rdi = %a: i64) {{\nslot0 = spill size=4\nentry:\n{body}\n}}")
}

/// Checks that the parser refuses `marked` with this message, at the place that a `→` marks.
#[track_caller]
fn assert_located(marked: &str, message: &str) {
    let error = parse(&marked.replace('→', "")).map(drop).expect_err(marked);
    assert!(error.message.contains(message), "{marked}\ngave: {error}");
    assert_eq!(error.offset, marked.find('→'), "{marked}\ngave: {error}");
}

fn verify(module: &Module) -> Result<(), Error> {
    verify_module(module)?;
    for function in &module.functions {
        match function {
            Function::Ssa(function) => ssa::verify(function, &module.target)?,
            Function::Finished(function) => finished::verify(function, &module.target)?,
            Function::Allocated(_) => {}
        }
    }
    Ok(())
}

/// Runs the verifiers on `items`, which must parse.
fn verify_items(items: &str) -> Result<(), Error> {
    match parse(&format!("{PREAMBLE}{items}")) {
        Ok(module) => verify(&module),
        Err(error) => panic!("{items}\ngave: {error}"),
    }
}

/// Checks that `items` parse, and that a verifier refuses them with this message.
#[track_caller]
fn assert_refused(items: &str, message: &str) {
    let error = verify_items(items).expect_err(items);
    assert!(error.message.contains(message), "{items}\ngave: {error}");
}

#[test]
fn the_version_and_target_come_first() {
    assert_located("→", "expected `dsir 1` as the first line");
    assert_located(
        "→target triple = \"x86_64\"",
        "expected `dsir 1` as the first line",
    );
    assert_located(
        "dsir →2\n#?~ new syntax",
        "the newest that this dwarfsmith reads is 1",
    );
    assert_located("dsir 1\n→data @d", "expected `target`");
    assert_located(
        "dsir 1\ntarget →\"sparc-unknown-linux\"",
        "is not supported",
    );
    assert_located(
        "dsir 1\ntarget \"mine\" {\naddress bits=32\n→register $a",
        "expected `elf`",
    );
}

#[test]
fn bad_items_are_located() {
    let deep = format!(
        "bind !x = {}i32 →copy({}",
        "i32 copy(".repeat(100),
        "i32 copy(".repeat(100_000)
    );
    let cases = [
        ("→!x = base".into(), "`!x` is defined twice"),
        ("!é = pointer type=→!nope".into(), "`!nope` is not declared"),
        ("!y = →package".into(), "expected a tag"),
        (
            "!y = base →colour=1".into(),
            "is not an attribute of an entity",
        ),
        ("→file2 = \"b.c\"".into(), "expected `file1`"),
        ("module →\"a\\q\"".into(), "has an escape other than"),
        (
            "module →\"a.c\r\n".into(),
            "a string that does not end on its line",
        ),
        (
            "data @d align=→4294967296".into(),
            "not a whole number in the range",
        ),
        ("data @d {\n→<123>\n}".into(), "pairs of hexadecimal digits"),
        (
            "data @d {\n<12>\n→".into(),
            "expected `}`, found the end of the text",
        ),
        ("data @d\n→}".into(), "found `}`"),
        (
            "data @d\ndeclare function →@d".into(),
            "is already declared as data",
        ),
        ("→function @f() {\n}".into(), "needs a block"),
        (
            "function @f() {\n→return\n}".into(),
            "expected the name of a block",
        ),
        (
            "function @f() inline=→often {\n}".into(),
            "expected `never`, `allowed`, `hinted` or `always`",
        ),
        (
            "function @f() body=→shared {\n}".into(),
            "expected `plain`, `equivalent`, `discardable` or `inline_only`",
        ),
        (in_ssa("return →%b"), "`%b` is not defined"),
        (
            in_ssa("→%a: i32 = load %p / return"),
            "`%a` is defined twice",
        ),
        (in_ssa("%b →= load %p / return"), "the value's type"),
        (
            in_ssa("%b: i32 = →add %a / return"),
            "operands of `add` is 1, and must be 2",
        ),
        (
            in_ssa("%b: i32 = add %a, →5 / return"),
            "expected an operand",
        ),
        (in_ssa("store i8 →256, %p / return"), "does not fit in i8"),
        (
            in_ssa("store i128 -→1, %p / return"),
            "needs more than 64 bits",
        ),
        (
            in_ssa("store %a, →slot0 / return"),
            "`slot0` is not declared",
        ),
        (in_ssa("call →@g() / return"), "`@g` is not declared"),
        (in_ssa("jump →nowhere"), "is not a block"),
        (
            in_ssa("return / →entry: / return"),
            "`entry` is defined twice",
        ),
        (in_ssa("return / →trap"), "expected the name of a block"),
        (
            in_ssa("trap").replace('}', "→}"),
            "expected the block's exit",
        ),
        (
            in_ssa("trap / next→: / return"),
            "expected the block's exit",
        ),
        (in_ssa("return at →3:1"), "needs a scope"),
        (
            in_ssa("→table %a, next [1] / next: / return"),
            "each number from 0",
        ),
        (in_ssa(&deep), "nested more than 100 deep"),
        (
            in_finished("<90> →$eax = %a"),
            "is not a register of the target",
        ),
        (in_finished("<90> →jump"), "is no effect"),
        (in_finished("<90> $rax = →%a: i32"), "already has type i64"),
    ];
    for (items, message) in cases {
        assert_located(&format!("{PREAMBLE}{items}"), message);
    }
}

#[test]
fn bad_modules_are_refused() {
    let chain: String = (0..10_002)
        .map(|level| format!("!b{} = block in !b{level}\n", level + 1))
        .collect();
    let cases = [
        ("data @d\ndata @d", "`d` is defined twice"),
        (
            "declare function @g internal",
            "internal function `g` is not defined",
        ),
        ("declare function @\"a\\x00\"", "contains a zero byte"),
        (
            "data @d align=3",
            "in `d`: alignment 3 is not a power of two",
        ),
        (
            "data @d size=1 {\n<01 02>\n}",
            "its size is 1, but it has 2 bytes",
        ),
        (
            "data @d size=8 {\n<> reloc 1 @d\n}",
            "the relocation at 1 does not fit in 8 bytes",
        ),
        ("data @d common {\n<01>\n}", "common data is zero"),
        ("!a = struct in !b\n!b = struct in !a", "stands in a cycle"),
        ("!a = struct [!b]\n!b = struct [!a]", "stands in a cycle"),
        (&format!("!b0 = block in !f\n{chain}"), "more than 10000"),
        ("^a = 1 in !f^b\n^b = 2 in !f^a", "inlined in a cycle"),
        (
            "^a = 1 in !x",
            "variable `x` stands where a function or block must",
        ),
        ("!b = block", "must stand in a function or block"),
        ("!y = variable type=!x", "variable `x` is not a type"),
        ("!y = variable line=\"3\"", "`line`: it takes a number"),
        (
            "convention odd {\npreserved $rsp\n}",
            "lists the stack pointer",
        ),
        (
            &in_ssa("bind !f = %a / return"),
            "in `f`: function `f` stands where a variable or parameter must",
        ),
    ];
    for (items, message) in cases {
        assert_refused(items, message);
    }
}

#[test]
fn bad_ssa_code_is_refused() {
    let arms = "branch %c, left, join / left: / %b: i32 = load %p / jump join / join:";
    let cases = [
        (
            "store %b, %p / %b: i32 = load %p / return",
            "b0, instruction 1 (store): operand 1 is used before",
        ),
        (
            &format!("{arms} / let %d: i32 = copy %b / store %d, %p / return"),
            "defined in b1, which is not on every",
        ),
        (
            "store i32 add(%a, %a), %p / return",
            "no instruction defines it",
        ),
        ("%b: i32 = add %b, %a / return", "computed from itself"),
        (
            "let %b: i32 = copy %d / let %d: i32 = copy %b / bind !x = %b / return",
            "computed from itself",
        ),
        (
            "%b: i64 = add %a, %p / return",
            "`add` cannot make i64 from i32, i64",
        ),
        ("%b: i32 = read %p / return", "`read` is for bindings"),
        ("bind !x = $rax / return", "only finished code"),
        ("bind !x at %a / return", "an address is i64, not i32"),
        (
            "%b: i8193 = load %p / return",
            "type i8193 is not supported",
        ),
        ("%b: f24 = load %p / return", "type f24 is not supported"),
        ("x87 i8 99, %p / return", "no such instruction"),
        (
            "%b: i24 = load relaxed %p / return",
            "an atomic access to i24",
        ),
        (
            "memset %p, %a, %p / return",
            "operand 2 is i32, and must be i8",
        ),
        (
            "%b: i64 = allocate %p, %p / return",
            "the alignment must be a constant",
        ),
        ("va_start %p / return", "not variadic"),
        (
            "statement %a / return",
            "the number of operands is 1, and must be 0",
        ),
        (
            "%b: i32 = is_constant %a / return",
            "result 1 is i32, and must be i1",
        ),
        (
            "%b: i1 = is_constant / return",
            "the number of operands is 0, and must be 1",
        ),
        (
            "%b: i64 = object_size %p, %a / return",
            "operand 2 is i32, and must be i64",
        ),
        (
            "resume %p, %p / unreachable",
            "operand 2 is i64, and must be i32",
        ),
        (
            "call %p(%a byval size=4 align=4) / return",
            "argument 1: an address is i64",
        ),
        (
            "call %p(%a together count=2 align=8) / return",
            "missing arguments",
        ),
        (
            "return %a",
            "b0, exit: the number of results is 1, and must be 0",
        ),
        ("jump entry", "leads to the entry block"),
        (
            "jump next(%p) / next(%b: i32): / return",
            "edge to b1: argument 1 is i64, and must be i32",
        ),
        (
            "branch %c, next / next: / return",
            "the number of edges is 1, and must be 2",
        ),
        (
            "switch %a, next [1], next [1] / next: / return",
            "case 1 is given twice",
        ),
        (
            "switch %c, next [2] / next: / return",
            "case 2 does not fit in i1",
        ),
        ("indirect %p, next / next: / return", "needs a label"),
    ];
    for (body, message) in cases {
        assert_refused(&in_ssa(body), message);
    }
}

#[test]
fn bindings_and_unreachable_blocks_need_no_dominance() {
    let bodies = [
        "bind !x = %b / branch %c, left, join / left: / %b: i32 = load %p / jump join / \
         join: / bind !x = %b / return",
        "return / dead: / %b: i32 = add %b, %a / jump dead",
    ];
    for body in bodies {
        assert_eq!(verify_items(&in_ssa(body)), Ok(()));
    }
}

#[test]
fn bad_finished_code_is_refused() {
    let cases = [
        (
            "<90> / <90> clobber $rax[60, 8]",
            "b0, step 2 (offset 0x1): 8 bits from bit 60 do not fit in the 64 of rax",
        ),
        ("<90> $slot0:64 <- $rax", "do not fit in the 32 of slot0"),
        (
            "<90> $rax:32 = %a",
            "i64 does not fit in a place of 32 bits",
        ),
        (
            "<90> $rax = %b / let %b: i64 = add %b, %a",
            "computed from itself",
        ),
        (
            "<e8 00> reloc 1 @f kind=2",
            "code: the relocation at 1 does not fit in 2 bytes",
        ),
        ("<90> reloc 0 pool kind=4", "the pool, which is empty"),
        ("<90> statement", "at a step with bytes and a position"),
        (
            "statement at 1 in !f",
            "at a step with bytes and a position",
        ),
        ("call @f()", "a call must have bytes"),
        ("<90> call @f(), call @f()", "more than one call"),
        (
            "<90> call @f() delay_slot / -> next / next: / <90>",
            "its delay slot",
        ),
        (
            "<90> / -> next / next(%b: i8): / <90>",
            "b0: edge to b1: the number of arguments is 0",
        ),
        ("<90> / -> entry", "leads to the entry block"),
    ];
    for (body, message) in cases {
        assert_refused(&in_finished(body), message);
    }
}

#[test]
fn steps_must_match_the_bytes_and_the_blocks() {
    let module = parse(&format!("{PREAMBLE}{}", in_finished("<90> store / <c3>"))).unwrap();
    let error_after = |corrupt: fn(&mut finished::Function)| {
        let Function::Finished(mut function) = module.functions[0].clone() else {
            panic!("it was written as finished code")
        };
        corrupt(&mut function);
        let error = finished::verify(&function, &module.target).unwrap_err();
        error.to_string()
    };
    assert_eq!(
        error_after(|function| function.code.bytes.push(0)),
        "its steps cover 2 of its 3 bytes"
    );
    assert_eq!(
        error_after(|function| function.steps[1].code.start = 0),
        "the code of step 2 must begin at 0x1"
    );
    assert_eq!(
        error_after(|function| function.steps.truncate(1)),
        "its blocks have 2 of its 1 steps"
    );
    assert_eq!(
        error_after(|function| function.effects.clear()),
        "its steps have 1 of its 0 effects"
    );
}

/// Drops each word in turn, and doubles it, and cuts the text off there.
#[test]
fn damaged_text_is_refused_with_a_location_or_still_prints_stably() {
    for text in [
        include_str!("modules/ssa.dsir"),
        include_str!("modules/finished.dsir"),
    ] {
        let words: Vec<&str> = text.split_inclusive([' ', '\n']).collect();
        for (index, word) in words.iter().enumerate() {
            let before = words[..index].concat();
            let after = words[index + 1..].concat();
            assert_located_or_stable(&format!("{before}{after}"));
            assert_located_or_stable(&format!("{before}{word}{word}{after}"));
            assert_located_or_stable(&before);
        }
    }
}

/// Checks that a parse error has a usable offset, and that a valid module prints stably.
fn assert_located_or_stable(text: &str) {
    match parse(text) {
        Err(error) => {
            let offset = error.offset.expect("a parse error has an offset");
            assert!(text.is_char_boundary(offset));
        }
        Ok(module) if verify(&module).is_ok() => {
            let printed = print(&module);
            assert_eq!(print(&parse(&printed).unwrap()), printed);
        }
        Ok(_) => {}
    }
}
