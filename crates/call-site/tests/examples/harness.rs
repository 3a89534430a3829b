//! Tracks a function under the rules about calls, and prints its call sites and ranges.

use dwarfsmith_call_site::{EntryValues, TailCalls, track};
use ir_core::finished::{self, Scopes};
use ir_core::{
    CallSite, CallTarget, Function, Location, Locations, Module, Place, Recipe, Storage, ValueId,
    Values,
};
use value_tracking::Request;

/// Declares a callee `@g`, a variable `x`, and a call `^site` of a function that was inlined and
/// has a variable `inner`. Then it begins a function whose `%argument` is in `rdi`.
const PRELUDE: &str = r#"dsir 1
target "x86_64-unknown-linux-gnu"
file0 = "f.c"
!unit = unit file=file0 language=29
!long = base name="long" size=8 encoding=5
!f = function name="f" file=file0 unit=!unit [!x]
!x = variable in !f name="x" type=!long
!inlined = function name="inlined" file=file0 unit=!unit [!inner]
!inner = variable in !inlined name="inner" type=!long
^site = 9:1 in !f
declare function @g
finished function @f($rdi = %argument: i64) entity=!f {"#;

pub(crate) struct Example(Module);

impl Example {
    pub(crate) fn new(body: &str) -> Self {
        Self(ir_text::parse(&format!("{PRELUDE}{body}\n}}\n")).unwrap())
    }

    /// Each call site: its code up to the return address, its target and its known arguments.
    pub(crate) fn calls(&self, entry_values: EntryValues) -> Vec<String> {
        let locations = self.track(entry_values);
        let sites = locations.calls.iter().flatten();
        let print = |site| self.call(site, &locations.expressions);
        sites.map(print).collect()
    }

    /// The ranges of the first variable that is bound.
    pub(crate) fn ranges(&self, entry_values: EntryValues) -> Vec<String> {
        let locations = self.track(entry_values);
        let mut lines = Vec::new();
        for range in &locations.variables[0].ranges {
            let Location::Value(value) = range.pieces[0].location else {
                panic!("the variable is bound to a value");
            };
            let location = self.expression(value, &locations.expressions);
            lines.push(format!("{:?} {location}", range.code));
        }
        lines
    }

    fn track(&self, entry_values: EntryValues) -> Locations {
        let Module { source, target, .. } = &self.0;
        let Function::Finished(function) = &self.0.functions[0] else {
            panic!("the function is finished code");
        };
        finished::verify(function, target).unwrap();
        let request = Request {
            function,
            scopes: &Scopes::new(function, function.header.entity.unwrap(), source),
            source,
            symbols: &self.0.symbols,
            target,
            has_operation: |_, _, _| true,
            can_name: &ir_core::SecondaryMap::with_default(true),
            wants_gaps: false,
        };
        let tail_calls = TailCalls::of_code(&self.0, &[function]);
        track(request, entry_values, &tail_calls).locations
    }

    fn call(&self, site: &CallSite, table: &Values) -> String {
        let tail = if site.is_tail { "tail " } else { "" };
        let target = match site.target {
            CallTarget::Symbol(symbol) => self.0.symbols[symbol].name.to_string(),
            CallTarget::Surviving(value) => format!("*{}", self.expression(value, table)),
            CallTarget::Clobbered(value) => format!("clobbered *{}", self.expression(value, table)),
            CallTarget::Unknown => "unknown".into(),
        };
        let mut arguments = Vec::new();
        for &(register, value) in &site.arguments {
            let register = &self.0.target.registers[register].name;
            arguments.push(format!("{register} = {}", self.expression(value, table)));
        }
        format!("{:?} {tail}{target}({})", site.code, arguments.join(", "))
    }

    fn expression(&self, value: ValueId, table: &Values) -> String {
        match table.recipe(value) {
            Recipe::Const(number) => number.to_string(),
            Recipe::Held(place) => self.place(place),
            Recipe::Entry(place) => format!("{}@entry", self.place(place)),
            Recipe::Op(op, _) => {
                let operands = table.operands(value).iter();
                let operands: Vec<_> = operands.map(|&it| self.expression(it, table)).collect();
                format!("{op}({})", operands.join(", "))
            }
            other => format!("{other:?}"),
        }
    }

    fn place(&self, place: Place) -> String {
        match place.storage {
            Storage::Register(register) => self.0.target.registers[register].name.to_string(),
            Storage::Slot(slot) => slot.to_string(),
            other => format!("{other:?}"),
        }
    }
}
