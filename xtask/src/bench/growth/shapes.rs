//! Functions in C and C++ that each repeat one construct, and so stress one part of a compiler.

use Line::{Each, Once};

enum Line {
    Once(&'static str),
    /// Repeated for each number below the size, which replaces `#`.
    Each(&'static str),
}

pub(super) struct Shape {
    pub(super) name: &'static str,
    /// The extension of its source file.
    pub(super) language: &'static str,
    /// The smaller of the two sizes that are measured.
    pub(super) size: usize,
    /// Whether its SSA form is quadratic, so that ten times the source is far more optimised IR.
    pub(super) has_quadratic_ssa: bool,
    lines: &'static [Line],
}

impl Shape {
    const fn new(name: &'static str, lines: &'static [Line]) -> Self {
        Self {
            name,
            language: "c",
            size: 300,
            has_quadratic_ssa: false,
            lines,
        }
    }

    pub(super) fn source(&self, size: usize) -> String {
        let mut lines = vec!["int get(int); void put(int);".to_owned()];
        for line in self.lines {
            match *line {
                Once(text) => lines.push(text.to_owned()),
                Each(text) => lines.extend((0..size).map(|n| text.replace('#', &n.to_string()))),
            }
        }
        lines.join("\n")
    }
}

const OPEN: Line = Once("int run(int x) {");
const CLOSE: Line = Once("return x; }");
const DEFINE: Line = Each("int v# = get(#);");
const USE: Line = Each("put(v#);");

#[rustfmt::skip]
pub(super) const SHAPES: &[Shape] = &[
    Shape::new("Loops in a row", &[
        OPEN, Each("int i#;"), Each("for (i# = x; i# > 0; i#--) put(i#);"), CLOSE,
    ]),
    Shape { size: 75, ..Shape::new("Nested loops", &[
        OPEN, Each("for (int i# = x; i# > 0; put(i#--))"), Once("put(x);"), CLOSE,
    ]) },
    Shape::new("Fragments of one variable", &[
        Once("struct Record {"), Each("int field#;"), Once("};"),
        OPEN, Once("struct Record r;"), Each("r.field# = get(#);"), Each("put(r.field#);"), CLOSE,
    ]),
    Shape { language: "cpp", ..Shape::new("Destructors", &[
        Once("void release(int) noexcept; struct Guard { int id; ~Guard() { release(id); } };"),
        OPEN, Each("Guard guard#{get(#)};"), CLOSE,
    ]) },
    Shape::new("Calls of `setjmp`", &[
        Once("#include <setjmp.h>\njmp_buf place;"),
        OPEN, Each("{ int v = get(#); if (setjmp(place)) x ^= get(v); else put(v); }"), CLOSE,
    ]),
    Shape::new("Variables live across calls", &[OPEN, DEFINE, USE, CLOSE]),
    Shape::new("Variables live across branches", &[
        OPEN, DEFINE, Each("if (get(x)) v# = get(x);"), USE, CLOSE,
    ]),
    Shape { language: "cpp", ..Shape::new("Variables live across landing pads", &[
        OPEN, DEFINE, Each("try { put(#); } catch (...) { put(v#); }"), USE, CLOSE,
    ]) },
    Shape::new("Variables live across tail calls", &[
        OPEN, DEFINE, Each("if (get(#)) __attribute__((musttail)) return get(v#);"), CLOSE,
    ]),
    Shape::new("Variables computed from one value", &[
        OPEN, Each("int v# = x + #;"), Each("if (get(x)) put(#);"), CLOSE,
    ]),
    Shape::new("Phis of one loop", &[
        OPEN, Each("int v# = 0;"), Once("while (get(x)) {"), Each("v# = get(v#);"), Once("}"),
        USE, CLOSE,
    ]),
    Shape::new("Cases of a switch", &[
        OPEN, Once("switch (x) {"), Each("case #: { int v = get(#); x += get(v); break; }"),
        Once("}"), CLOSE,
    ]),
    Shape { has_quadratic_ssa: true, ..Shape::new("Cases that each set a variable", &[
        OPEN, DEFINE, Once("while (get(x)) switch (get(x)) {"), Each("case #: v# = get(v#); break;"),
        Once("}"), CLOSE,
    ]) },
    Shape::new("Inlined calls", &[
        Once("static inline int step(int a) { int b = get(a); return b ? get(a + b) : a; }"),
        OPEN, Each("x = step(x + #);"), CLOSE,
    ]),
    Shape::new("Scopes", &[
        OPEN, Each("{ int v = get(#); if (v) { int w = get(v); put(w + x); } }"), CLOSE,
    ]),
];
