//! Functions with random signatures. Each side gets a caller and a callee of each, which move values
//! between the two buffers that `prelude.h` describes.

mod types;

use std::fmt::Write;

use dwarfsmith::{Conversion, Linkage, Module, Op, Signature, SsaBuilder, Symbol, Type, Value};
use types::{CType, Kind, MAX_SIZE, Types};

use crate::define;

const SIGNATURE_COUNT: usize = 60;

/// The type of a function.
struct Prototype {
    /// The result, and then the parameters.
    types: Vec<CType>,
    /// For a variadic function, the position of the first argument after the `...`.
    first_unnamed: Option<usize>,
}

struct Buffers {
    sent: Symbol,
    received: Symbol,
    address_type: Type,
}

/// Adds our half to the module, and returns the other in C.
pub(crate) fn build(module: &mut Module, seed: u64) -> String {
    let target = module.target();
    let buffers = Buffers {
        sent: module.declare_data("sent", Linkage::External),
        received: module.declare_data("received", Linkage::External),
        address_type: target.address_type(),
    };
    let mut types = Types::new(target.name(), seed);
    let mut functions = String::new();
    let mut tries = String::new();
    for number in 0..SIGNATURE_COUNT {
        let prototype = Prototype::random(&mut types, target.name());
        prototype.define_callee(module, &buffers, number);
        prototype.define_caller(module, &buffers, number);
        functions += &prototype.in_c(number);
        writeln!(tries, "    TRY({number});").unwrap();
    }
    let prelude = include_str!("prelude.h");
    let definitions = types.definitions;
    format!(
        "{prelude}\n{definitions}\n{functions}\n__attribute__((optnone)) int main(void) {{\n{tries}}}\n"
    )
}

impl Prototype {
    fn random(source: &mut Types, triple: &str) -> Self {
        source.allows_attributes = true;
        let mut types = vec![source.any()];
        // The rules are hardest where the registers run out.
        for is_float in [false, true] {
            if source.random.chance(40) {
                types.extend(vec![Types::filler(is_float); source.random.between(3, 8)]);
            }
        }
        let is_variadic = source.random.chance(40);
        if is_variadic {
            // C does not let `va_start` name a parameter of every type.
            types.push(Types::filler(false));
        }
        let first_unnamed = is_variadic.then_some(types.len());
        // In Wasm, clang's callers put such a struct elsewhere than its `va_arg` expects. The callee
        // may then read a wrong address, and trap.
        source.allows_attributes = !(is_variadic && triple.starts_with("wasm"));
        let total = types.len() + source.random.pick(&[1, 2, 3, 4, 6, 10]);
        while types.len() < total {
            let ty = source.any();
            let is_promoted = matches!(ty.kind, Kind::Scalar(Type::F16 | Type::F32));
            if !(is_variadic && is_promoted) {
                types.push(ty);
            }
        }
        Self {
            types,
            first_unnamed,
        }
    }

    fn named_end(&self) -> usize {
        self.first_unnamed.unwrap_or(self.types.len())
    }

    /// The signature of the definition.
    fn signature(&self) -> Signature {
        let named = self.types[1..self.named_end()].iter().map(|ty| &ty.layout);
        let signature = named.fold(Signature::new(), Signature::parameter);
        let signature = signature.result(&self.types[0].layout);
        match self.first_unnamed {
            Some(_) => signature.variadic(),
            None => signature,
        }
    }

    fn define_callee(&self, module: &mut Module, buffers: &Buffers, number: usize) {
        let name = format!("our_callee{number}");
        define(module, &name, &self.signature(), |code, parameters| {
            let mut arguments = parameters.to_vec();
            if let Some(first) = self.first_unnamed {
                let list = code.va_start();
                for ty in &self.types[first..] {
                    arguments.push(code.va_arg(&ty.layout, list));
                }
            }
            for (position, argument) in (1..).zip(arguments) {
                buffers.receive(code, &self.types[position], position, argument);
            }
            let result = buffers.send(code, &self.types[0], 0);
            code.ret(&[result]);
        });
    }

    fn define_caller(&self, module: &mut Module, buffers: &Buffers, number: usize) {
        let unnamed = self.types[self.named_end()..].iter().map(|ty| &ty.layout);
        let of_call = unnamed.fold(self.signature(), Signature::parameter);
        let own = crate::signature(&[buffers.address_type], &[]);
        define(
            module,
            &format!("our_caller{number}"),
            &own,
            |code, callee| {
                let send = |position| buffers.send(code, &self.types[position], position);
                let arguments: Vec<Value> = (1..self.types.len()).map(send).collect();
                let result = code.call_as(&of_call, callee[0], &arguments)[0];
                buffers.receive(code, &self.types[0], 0, result);
                code.ret(&[]);
            },
        );
    }

    /// Their callee and caller, and the function that checks what has arrived.
    fn in_c(&self, number: usize) -> String {
        let mut parameters = Vec::new();
        let mut arguments = Vec::new();
        let mut receipts = String::new();
        for (position, ty) in self.types.iter().enumerate().skip(1) {
            if Some(position) == self.first_unnamed {
                parameters.push("...".into());
                writeln!(
                    receipts,
                    "    va_list list; va_start(list, a{});",
                    position - 1
                )
                .unwrap();
            }
            let value = if position < self.named_end() {
                parameters.push(format!("{} a{position}", ty.name));
                format!("a{position}")
            } else {
                format!("va_arg(list, {})", promoted(ty))
            };
            writeln!(
                receipts,
                "    RECEIVE({}, {position}, {value});",
                promoted(ty)
            )
            .unwrap();
            arguments.push(sent(ty, position));
        }
        let checks: String = (0..)
            .zip(&self.types)
            .map(|(position, ty)| check(ty, position))
            .collect();
        let result = &self.types[0];
        format!(
            "typedef {result_type} F{number}({parameters});\n\
             F{number} our_callee{number};\n\
             void our_caller{number}(F{number} *);\n\
             {result_type} their_callee{number}({parameters}) {{\n{receipts}    return {returned};\n}}\n\
             void their_caller{number}(F{number} *callee) {{ RECEIVE({received}, 0, callee({arguments})); }}\n\
             static void check{number}(void) {{\n{checks}}}\n",
            result_type = result.name,
            parameters = parameters.join(", "),
            arguments = arguments.join(", "),
            returned = sent(result, 0),
            received = promoted(result),
        )
    }
}

fn promoted(ty: &CType) -> &str {
    match ty.kind {
        Kind::Narrow { .. } => "int",
        Kind::Scalar(_) | Kind::Struct => &ty.name,
    }
}

fn sent(ty: &CType, position: usize) -> String {
    match ty.kind {
        Kind::Narrow { .. } => format!("SENT_NARROW({}, {position})", ty.name),
        Kind::Scalar(_) | Kind::Struct => format!("SENT({}, {position})", ty.name),
    }
}

fn check(ty: &CType, position: usize) -> String {
    if let Kind::Narrow { .. } = ty.kind {
        return format!("    CHECK_NARROW({}, {position});\n", ty.name);
    }
    let letter = |&is_data| if is_data { 'x' } else { '.' };
    let mask: String = ty.is_data.iter().map(letter).collect();
    format!("    check({position}, \"{mask}\");\n")
}

impl Buffers {
    fn cell(&self, code: &mut SsaBuilder, buffer: Symbol, position: usize) -> Value {
        let start = code.address_of(buffer);
        let offset = code.integer(self.address_type, position as i64 * MAX_SIZE as i64);
        code.compute(Op::Add, &[start, offset])
    }

    fn send(&self, code: &mut SsaBuilder, ty: &CType, position: usize) -> Value {
        let cell = self.cell(code, self.sent, position);
        match ty.kind {
            Kind::Struct => cell,
            Kind::Scalar(ty) => code.load(ty, cell),
            // This leaves other bits above the integer, so the builder really has to extend it.
            Kind::Narrow { ty, .. } => {
                let int = code.load(Type::I32, cell);
                code.convert(Conversion::Truncate, ty, int)
            }
        }
    }

    fn receive(&self, code: &mut SsaBuilder, ty: &CType, position: usize, value: Value) {
        let cell = self.cell(code, self.received, position);
        match ty.kind {
            Kind::Struct => {
                let size = code.integer(self.address_type, ty.size() as i64);
                code.copy_memory(cell, value, size);
            }
            Kind::Scalar(_) => code.store(value, cell),
            Kind::Narrow { is_signed, .. } => {
                let extension = if is_signed {
                    Conversion::SignExtend
                } else {
                    Conversion::ZeroExtend
                };
                let int = code.convert(extension, Type::I32, value);
                code.store(int, cell);
            }
        }
    }
}
