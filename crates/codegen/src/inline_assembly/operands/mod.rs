//! Decides what each operand of a statement is: a constant, memory or a register.

mod emit;

use ir_core::assembly::{CodeKind, Constraint, Role, Statement, isa_of};
use ir_core::ssa::{Builder, Inst, Opcode};
use ir_core::target::{Isa, Reg, RegSet};
use ir_core::{Error, Module, Op, Recipe, SecondaryMap, SymbolId, Type, ValueId, Values};

use super::registers::{self, Request};
use super::syntax::{Operand, SymbolAddress, Syntax};
use super::{frame_pointer, syntax_of};

/// The largest offset that a memory operand gets. It leaves room for what a template adds.
const MAX_OFFSET: u64 = 1 << 30;

/// An operand, before the registers are chosen.
#[derive(Clone)]
enum Pending {
    Known(Operand),
    /// The register of the carrier with this index, and how many bits of it are in use.
    Register(usize, u32),
    /// The memory at an offset from the register of the carrier with this index.
    Memory(usize, i64),
    /// An output that nothing reads, in a register that we have no name for.
    Unnamed,
}

/// The values that go into and come out of one register.
#[derive(Default)]
struct Carrier {
    input: Option<ValueId>,
    output: Option<ValueId>,
    /// The register that the text names instead, which selection cannot put a value in.
    stands_for: Option<Reg>,
    /// The condition of the flags that the output is.
    condition: Option<String>,
    /// The input is the base of memory operands.
    is_base: bool,
}

/// What is known of one statement's operands. Each carrier has the request with its index.
struct Operands<'a> {
    module: &'a Module,
    syntax: &'static dyn Syntax,
    isa: Isa,
    pending: Vec<Pending>,
    carriers: Vec<Carrier>,
    requests: Vec<Request>,
    clobbers: RegSet,
    /// The outputs that get no register.
    ignored: Vec<ValueId>,
}

/// Appends a statement with its registers, and returns its text. That is to be the next piece.
pub(super) fn lower(
    builder: &mut Builder,
    inst: &Inst,
    is_used: &SecondaryMap<ValueId, bool>,
    module: &Module,
) -> Result<String, Error> {
    let Opcode::Assembly(statement) = &inst.opcode else {
        unreachable!("the instruction is a statement")
    };
    let target = &module.target;
    let mut operands = Operands {
        module,
        syntax: syntax_of(target),
        isa: isa_of(target).expect("the target has a syntax"),
        pending: Vec::new(),
        carriers: Vec::new(),
        requests: Vec::new(),
        clobbers: RegSet::EMPTY,
        ignored: Vec::new(),
    };
    operands.add_all(statement, inst, is_used, &mut builder.function.values)?;

    let mut avoided = operands.clobbers;
    if frame_pointer::may_be_set_up(&builder.function.header) {
        avoided = avoided | target.frame_pointer.into_iter().collect();
    }
    let registers = registers::assign(&operands.requests, avoided)?;
    let text = operands.text(statement, &registers)?;
    operands.emit(builder, statement, &registers);
    Ok(text)
}

/// What stands between the braces of a code that names a register or a condition.
fn braced(code: &str) -> Option<&str> {
    code.strip_prefix('{')?.strip_suffix('}')
}

impl Operands<'_> {
    fn add_all(
        &mut self,
        statement: &Statement,
        inst: &Inst,
        is_used: &SecondaryMap<ValueId, bool>,
        values: &mut Values,
    ) -> Result<(), Error> {
        let mut results = inst.results().iter().copied();
        let mut args = inst.args().iter().copied();
        let mut sources = Vec::new();
        for constraint in statement.operands() {
            let value = if constraint.has_result() {
                results.next()
            } else {
                args.next()
            };
            sources.push((constraint, value.expect("the verifier counts the operands")));
        }

        for (number, &(constraint, value)) in sources.iter().enumerate() {
            let pending = if constraint.is_indirect {
                self.memory(value, values)
            } else if constraint.is_output() {
                let tied = sources.iter().find(|it| it.0.tied_to() == Some(number));
                let input = tied.map(|&(_, input)| input);
                self.output(constraint, value, input, is_used[value], values)?
            } else if let Some(output) = constraint.tied_to() {
                self.pending[output].clone()
            } else if let Some(constant) = self.constant(constraint, value, values) {
                Pending::Known(constant)
            } else {
                let carrier = Carrier {
                    input: Some(value),
                    ..Carrier::default()
                };
                self.register(constraint, carrier, values.ty(value))?
            };
            self.pending.push(pending);
        }

        let constraints = statement.constraints.iter();
        for clobber in constraints.filter(|it| it.role == Role::Clobber) {
            if let Some(register) = self.named_register(clobber) {
                self.clobbers.insert(register);
            }
        }
        Ok(())
    }

    fn named_register(&self, constraint: &Constraint) -> Option<Reg> {
        let name = braced(&constraint.codes[0])?;
        self.syntax.register(&name.to_ascii_lowercase())
    }

    fn symbol_address(&self, symbol: SymbolId, offset: i64) -> SymbolAddress {
        let name = self.module.symbols[symbol].name.clone();
        SymbolAddress { name, offset }
    }

    fn output(
        &mut self,
        constraint: &Constraint,
        value: ValueId,
        input: Option<ValueId>,
        is_used: bool,
        values: &Values,
    ) -> Result<Pending, Error> {
        let name = braced(&constraint.codes[0]);
        let condition = name.and_then(|name| name.strip_prefix("@cc"));
        // An output on x87's stack would have to be popped.
        let is_plain_register = name.is_some_and(|it| !it.starts_with("st")) && condition.is_none();
        // This is how rustc writes most clobbers, even of registers that we cannot read.
        if is_plain_register && input.is_none() && !is_used {
            self.ignored.push(value);
            let Some(register) = self.named_register(constraint) else {
                return Ok(Pending::Unnamed);
            };
            self.clobbers.insert(register);
            let bits = values.ty(value).bits();
            return Ok(Pending::Known(Operand::Register(register, bits)));
        }
        let carrier = Carrier {
            input,
            output: Some(value),
            condition: condition.map(str::to_owned),
            ..Carrier::default()
        };
        self.register(constraint, carrier, values.ty(value))
    }

    /// The operand as a number or a symbol, if it is one that the constraint takes.
    fn constant(
        &self,
        constraint: &Constraint,
        value: ValueId,
        values: &Values,
    ) -> Option<Operand> {
        let is_constant = |kind| matches!(kind, CodeKind::Constant | CodeKind::Any);
        let is_only_choice = constraint.kinds(self.isa).all(is_constant);
        let mut codes = constraint.codes.iter().map(String::as_str);
        // The address of a symbol in an instruction is seldom position-independent.
        if let Recipe::Symbol(symbol, offset) = values.recipe(value) {
            let takes_symbol = codes.any(|code| matches!(code, "i" | "s" | "X" | "S" | "^Ws"));
            let address = self.symbol_address(symbol, offset);
            return (takes_symbol && is_only_choice).then_some(Operand::Symbol(address));
        }
        let ty = values.ty(value);
        let bits = values.as_constant(value).filter(|_| ty.is_int())?;
        let number = codes.find_map(|code| match code {
            "i" | "n" | "X" | "g" if ty == Type::BOOL => Some(bits as i64),
            "i" | "n" | "X" | "g" => Some(ty.signed(bits)),
            _ => self.syntax.immediate(code, bits, ty, is_only_choice),
        });
        number.map(Operand::Number)
    }

    fn register(
        &mut self,
        constraint: &Constraint,
        mut carrier: Carrier,
        ty: Type,
    ) -> Result<Pending, Error> {
        let named = self.named_register(constraint);
        carrier.stands_for = named.filter(|&it| self.syntax.unallocated().contains(it));
        let candidates = match named {
            _ if carrier.condition.is_some() => self.syntax.class("r", Type::I64),
            Some(register) if carrier.stands_for.is_none() => vec![register],
            Some(register) if self.is_float(register) => self.syntax.class("X", Type::F128),
            Some(_) => self.syntax.class("r", Type::I64),
            None => self.candidates(constraint, ty),
        };
        let fits = |&register: &Reg| ty != Type::F128 || self.is_float(register);
        if !candidates.first().is_some_and(fits) {
            return Err(self.unsatisfied(constraint, ty));
        }
        if carrier.output.is_some() {
            self.clobbers = self.clobbers | carrier.stands_for.into_iter().collect();
        }
        let request = Request {
            is_named: candidates.len() == 1,
            candidates,
            is_read: carrier.input.is_some(),
            is_written: carrier.output.is_some(),
            is_exclusive: constraint.role == Role::EarlyOutput,
        };
        Ok(Pending::Register(self.add(carrier, request), ty.bits()))
    }

    /// The registers that any of the codes allows. Those of the type's own class come first.
    fn candidates(&self, constraint: &Constraint, ty: Type) -> Vec<Reg> {
        let mut all = Vec::new();
        for code in &constraint.codes {
            let mut class = self.syntax.class(code, ty);
            class.retain(|register| !all.contains(register));
            all.append(&mut class);
        }
        let suits = |&register: &Reg| self.is_float(register) == ty.is_float();
        if all.iter().any(suits) {
            all.retain(suits);
        }
        all
    }

    fn unsatisfied(&self, constraint: &Constraint, ty: Type) -> Error {
        let codes = constraint.codes.concat();
        let number = self.pending.len();
        if constraint
            .kinds(self.isa)
            .all(|it| it == CodeKind::Constant)
        {
            return Error::new(format!(
                "operand {number} of this inline assembly is not a constant that `{codes}` takes"
            ));
        }
        Error::new(format!(
            "the constraint `{codes}` of inline assembly is not supported for a value of type {ty}"
        ))
    }

    fn add(&mut self, carrier: Carrier, request: Request) -> usize {
        self.carriers.push(carrier);
        self.requests.push(request);
        self.carriers.len() - 1
    }

    /// The memory at an address. Operands with the same base share its register.
    fn memory(&mut self, address: ValueId, values: &mut Values) -> Pending {
        let is_small = |offset: i64| offset.unsigned_abs() <= MAX_OFFSET;
        let (base, offset) = match values.recipe(address) {
            _ if !self.syntax.has_displacements() => (address, 0),
            Recipe::Const(number) if is_small(number as i64) => {
                return Pending::Known(Operand::Memory(None, number as i64));
            }
            Recipe::Symbol(symbol, offset) if is_small(offset) && self.is_in_reach(symbol) => {
                return Pending::Known(Operand::MemoryAt(self.symbol_address(symbol, offset)));
            }
            Recipe::Slot(slot, offset) if is_small(offset) => {
                let ty = values.ty(address);
                (values.intern(ty, Recipe::Slot(slot, 0)), offset)
            }
            Recipe::Op(Op::Add, [base, addend, _])
                if let Some(offset) = values.as_signed(addend)
                    && is_small(offset) =>
            {
                (base, offset)
            }
            _ => (address, 0),
        };
        let is_same = |carrier: &Carrier| carrier.is_base && carrier.input == Some(base);
        if let Some(index) = self.carriers.iter().position(is_same) {
            return Pending::Memory(index, offset);
        }
        let carrier = Carrier {
            input: Some(base),
            is_base: true,
            ..Carrier::default()
        };
        let request = Request {
            candidates: self.syntax.class("r", Type::I64),
            is_named: false,
            is_read: true,
            is_written: false,
            is_exclusive: true,
        };
        Pending::Memory(self.add(carrier, request), offset)
    }

    /// Whether an instruction can address a symbol by its distance.
    fn is_in_reach(&self, symbol: SymbolId) -> bool {
        let symbol = &self.module.symbols[symbol];
        symbol.is_near && symbol.thread_local.is_none()
    }

    /// On both targets the vector registers are numbered after the general ones.
    fn is_float(&self, register: Reg) -> bool {
        register >= self.syntax.class("X", Type::F128)[0]
    }
}
