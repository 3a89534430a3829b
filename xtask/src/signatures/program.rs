//! A C file with random signatures. It is compiled twice: by us if `OURS` is defined, and otherwise
//! by clang. Each side gets a callee and a caller of each signature, and clang's gets `main`.

use std::fmt::Write;

use super::Machine;
use super::types::{CType, Types};

const PRELUDE: &str = include_str!("prelude.h");

/// We refuse a struct of 16-bit floats that AArch64 passes on the stack. So many parameters always
/// find registers.
const PARAMETERS_IN_REGISTERS: usize = 2;

struct Signature {
    result: CType,
    parameters: Vec<CType>,
    /// For a variadic function, how many parameters come before the `...`.
    fixed: Option<usize>,
    /// Our caller names clang's callee, and does not go through a pointer.
    is_direct: bool,
}

pub(super) fn generate(machine: Machine, seed: u64, count: usize) -> String {
    let mut types = Types::new(machine, seed);
    let mut functions = String::new();
    let mut tries = String::new();
    for number in 0..count {
        let signature = Signature::random(&mut types, machine);
        functions += &signature.declarations(number);
        functions += &signature.callee(number);
        functions += &signature.caller(number);
        writeln!(tries, "    TRY({number});").unwrap();
    }
    let Types {
        definitions,
        visitors,
        ..
    } = types;
    format!(
        "{PRELUDE}\n{definitions}\n{functions}\n\
         #ifndef OURS\n#pragma clang optimize off\n{visitors}\nint main(void) {{\n{tries}}}\n#endif\n"
    )
}

impl Signature {
    fn random(types: &mut Types, machine: Machine) -> Self {
        types.allows_half_members = true;
        types.allows_odd_types = true;
        let result = types.any();
        let mut parameters = Vec::new();
        // The rules are hardest where the registers run out.
        for is_float in [false, true] {
            if types.random.chance(35) {
                let filler = types.filler(is_float);
                parameters.extend([filler].repeat(types.random.between(3, 9)));
            }
        }
        let total = parameters.len() + types.random.pick(&[1, 2, 3, 4, 5, 6, 12]);
        let is_variadic = types.random.chance(30);
        let fixed = is_variadic.then(|| types.random.between(1, total));
        while parameters.len() < total {
            let is_unnamed = fixed.is_some_and(|count| parameters.len() >= count);
            let is_in_registers = parameters.len() < PARAMETERS_IN_REGISTERS;
            types.allows_half_members = machine != Machine::Aarch64 || is_in_registers;
            // In Wasm, clang's callers put such a value elsewhere than its `va_arg` expects. The
            // callee may then read a wrong address, and trap.
            types.allows_odd_types = !machine.is_wasm() || !is_unnamed;
            let ty = types.any();
            if !(is_unnamed && ty.is_promoted) {
                parameters.push(ty);
            }
        }
        let is_direct = types.random.chance(70);
        Self {
            result,
            parameters,
            fixed,
            is_direct,
        }
    }

    fn fixed_count(&self) -> usize {
        self.fixed.unwrap_or(self.parameters.len())
    }

    fn parameter_list(&self) -> String {
        let named = self.parameters[..self.fixed_count()].iter().enumerate();
        let mut list: Vec<_> = named
            .map(|(index, ty)| format!("T{} a{index}", ty.number))
            .collect();
        list.extend(self.fixed.map(|_| "...".into()));
        list.join(", ")
    }

    fn declarations(&self, number: usize) -> String {
        let (result, list) = (self.result.number, self.parameter_list());
        format!("typedef T{result} F{number}({list});\nDECLARE({number});\n")
    }

    fn callee(&self, number: usize) -> String {
        let (result, list) = (self.result.number, self.parameter_list());
        let mut text = format!("T{result} SIDE(callee{number})({list}) {{\n");
        if let Some(fixed) = self.fixed {
            writeln!(text, "    va_list list; va_start(list, a{});", fixed - 1).unwrap();
        }
        for (index, &ty) in self.parameters.iter().enumerate() {
            if index >= self.fixed_count() {
                writeln!(text, "    T{0} a{index} = va_arg(list, T{0});", ty.number).unwrap();
            }
            text += &check(ty, &format!("a{index}"), index + 1);
        }
        text + &format!("    FILL({result}, result, 0);\n    return result;\n}}\n")
    }

    fn caller(&self, number: usize) -> String {
        let mut text = format!("void SIDE(caller{number})(F{number} *pointer) {{\n");
        let mut arguments = Vec::new();
        for (index, ty) in self.parameters.iter().enumerate() {
            writeln!(text, "    FILL({}, a{index}, {});", ty.number, index + 1).unwrap();
            arguments.push(format!("a{index}"));
        }
        let callee = if self.is_direct {
            format!("DIRECT({number})")
        } else {
            "pointer".into()
        };
        let arguments = arguments.join(", ");
        writeln!(
            text,
            "    T{} result = {callee}({arguments});",
            self.result.number
        )
        .unwrap();
        text + &check(self.result, "result", 0) + "}\n"
    }
}

/// The statement that checks a variable for the pattern of a position, of which 0 is the result's.
fn check(ty: CType, variable: &str, position: usize) -> String {
    let check = if ty.is_integer {
        "CHECK_INTEGER"
    } else {
        "CHECK"
    };
    format!("    {check}({}, {variable}, {position});\n", ty.number)
}
