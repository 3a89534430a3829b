//! Tracks a function, and prints its ranges and gaps.

use dwarfsmith_value_tracking::{
    AtCall, CallRules, CalleeStart, Clobbers, Request, Tracked, track,
};
use ir_core::finished::{self, Call, Scopes};
use ir_core::source::Attr;
use ir_core::{
    Function, Instance, Location, Module, Op, Piece, Place, Recipe, Storage, ValueId, Values,
};

/// Declares the function `@f`, a callee `@g`, the `int`s `x` and `y`, a 64-bit `pair`, and a
/// 128-bit `wide`.
const PRELUDE: &str = r#"dsir 1
target "x86_64-unknown-linux-gnu"
file0 = "f.c"
!unit = unit file=file0 language=29
!int = base name="int" size=4 encoding=5
!long = base name="long" size=8 encoding=5
!f = function name="f" file=file0 unit=!unit [!x, !y, !pair]
!x = variable in !f name="x" type=!int
!y = variable in !f name="y" type=!int
!pair = variable in !f name="pair" type=!long
!huge = base name="huge" size=16 encoding=7
!wide = variable in !f name="wide" type=!huge
declare function @g
"#;

/// The simplest rules about calls. Only `rdi` has an entry value, so a test that wants none puts
/// its arguments elsewhere.
struct Rules(Storage);

impl CallRules for Rules {
    fn callee_start(&self, _: &Call) -> CalleeStart {
        CalleeStart::DuringStep
    }

    fn clobbers(&self, call: &Call) -> Clobbers {
        Clobbers {
            registers: call.clobbers,
            exposed_slots: true,
            spill_slots: false,
        }
    }

    fn has_entry_value(&self, place: Place) -> bool {
        place.storage == self.0
    }

    fn allows_entry_values(&self, _: bool) -> bool {
        true
    }

    fn visit_call(&mut self, _: AtCall) {}
}

/// The ranges of the variables of a function with these arguments and this body.
pub(crate) fn ranges(arguments: &str, body: &str) -> Vec<String> {
    let (module, tracked) = run(arguments, body);
    let printer = Printer {
        module: &module,
        expressions: &tracked.locations.expressions,
    };
    let mut lines = Vec::new();
    for variable in &tracked.locations.variables {
        let name = name_of(&module, variable.variable);
        for range in &variable.ranges {
            let pieces: Vec<_> = range.pieces.iter().map(|it| printer.piece(it)).collect();
            lines.push(format!("{name} {:?} {}", range.code, pieces.join(", ")));
        }
    }
    lines
}

/// The gaps of the variables of a function with these arguments and this body.
pub(crate) fn gaps(arguments: &str, body: &str) -> Vec<String> {
    let (module, tracked) = run(arguments, body);
    let mut lines = Vec::new();
    for variable in &tracked.gaps {
        let name = name_of(&module, variable.variable);
        for range in &variable.ranges {
            let mut line = format!("{name} {:?} {:?}", range.code, range.gap);
            if let Some(memory) = range.memory {
                line += &format!(" {memory:?}");
            }
            lines.push(line);
        }
    }
    lines
}

fn run(arguments: &str, body: &str) -> (Module, Tracked) {
    let text = format!("{PRELUDE}finished function @f({arguments}) entity=!f {{\n{body}\n}}\n");
    let module = ir_text::parse(&text).unwrap();
    let Function::Finished(function) = &module.functions[0] else {
        panic!("the function is finished code");
    };
    finished::verify(function, &module.target).unwrap();
    let scopes = Scopes::new(function, function.header.entity.unwrap(), &module.source);
    let request = Request {
        function,
        scopes: &scopes,
        source: &module.source,
        symbols: &module.symbols,
        target: &module.target,
        // Like DWARF, this output has no square root.
        has_operation: |op, _, _| op != Op::FSqrt,
        can_name: &ir_core::SecondaryMap::with_default(true),
        wants_gaps: true,
    };
    let mut rules = Rules(Storage::Register(ir_core::target::x86_64::RDI));
    let tracked = track(request, &mut rules);
    (module, tracked)
}

fn name_of(module: &Module, variable: Instance) -> &str {
    let entity = &module.source.entities[variable.entity];
    entity.text(Attr::Name).unwrap()
}

struct Printer<'a> {
    module: &'a Module,
    expressions: &'a Values,
}

impl Printer<'_> {
    fn piece(&self, piece: &Piece) -> String {
        let location = match piece.location {
            Location::Value(value) => self.expression(value),
            Location::Memory(address) => format!("at {}", self.expression(address)),
            Location::Pointer(pointee) => pointee.to_string(),
        };
        match piece.fragment {
            Some(bits) => format!("[{}, {}] {location}", bits.offset, bits.bits),
            None => location,
        }
    }

    fn expression(&self, value: ValueId) -> String {
        match self.expressions.recipe(value) {
            Recipe::Const(bits) => self.expressions.ty(value).signed(bits).to_string(),
            Recipe::Slot(slot, 0) => format!("&{slot}"),
            Recipe::Held(place) => self.place(place),
            Recipe::Entry(place) => format!("{}@entry", self.place(place)),
            Recipe::Op(op, _) => {
                let operands = self.expressions.operands(value).iter();
                let operands: Vec<_> = operands.map(|&it| self.expression(it)).collect();
                format!("{op}({})", operands.join(", "))
            }
            other => format!("{other:?}"),
        }
    }

    fn place(&self, place: Place) -> String {
        match place.storage {
            Storage::Register(register) => self.module.target.registers[register].name.to_string(),
            Storage::Slot(slot) => slot.to_string(),
            other => format!("{other:?}"),
        }
    }
}
