//! The instructions of an SSA function, other than terminators.
//!
//! An instruction that computes a pure value is written as that value's recipe. Any other begins,
//! after its results, with a keyword.

use ir_core::native::Native;
use ir_core::ssa::{
    Access, Atomic, Call, CallPromise, Gpu, Inst, Intrinsic, Math, Opcode, Order, Promise, Space,
    TailCall, Threads,
};
use ir_core::{Error, Op, ValueId};

use super::exceptions::format_handler;
use super::memory::format_promise;
use super::ssa::format_signature;
use crate::lexer::TokenKind;
use crate::parser::Parser;
use crate::printer::{BodyPrinter, flag, wrap};
use crate::tokens::Parsed;

impl Parser<'_> {
    pub(super) fn inst(&mut self) -> Parsed<Inst> {
        let first_token = self.input.cursor();
        let mut results = Vec::new();
        if self.input.kind() == TokenKind::Value {
            results = self.separated(Self::definition)?;
            self.input.expect("=")?;
        }
        let mut args = Vec::new();
        let mut promise = Promise::None;
        // A GPU's `shuffle` has the same name as that of vectors, and gives a scalar.
        let makes_vector = results
            .iter()
            .any(|&it| self.body.values.ty(it).is_vector());
        let op = Op::from_name(self.input.peek()).filter(|&op| op != Op::Shuffle || makes_vector);
        let opcode = if let Some(op) = op {
            let [result] = results[..] else {
                let message = format!("`{op}` must have one result");
                return Err(Error::at(self.input.offset(), message));
            };
            self.recipe_of(first_token, result)?;
            Opcode::Compute
        } else {
            self.keyword_inst(&mut args, &mut promise)?
        };
        let position = self.line_position()?;
        let mut inst = Inst::new(opcode, &results, &args, position);
        inst.promise = promise;
        Ok(inst)
    }

    /// Reads an instruction that begins with a keyword, and puts its operands in `args`.
    fn keyword_inst(&mut self, args: &mut Vec<ValueId>, promise: &mut Promise) -> Parsed<Opcode> {
        let Some(keyword) = self.input.attribute() else {
            return Err(self.input.expected("an instruction"));
        };
        let opcode = match keyword {
            "call" => return self.call(args, promise),
            "asm" => return self.assembly_statement(args),
            "bind" => return self.binding().map(Opcode::Bind),
            "label" => return self.instance().map(Opcode::Label),
            "load" => {
                *promise = self.load_promise();
                Opcode::Load(self.access())
            }
            "store" => Opcode::Store(self.access()),
            "atomic" => {
                let atomic = self.atomic()?;
                Opcode::Atomic(atomic, self.access())
            }
            "cast" => {
                let from = self.space()?;
                let to = self.space()?;
                Opcode::Cast(from, to)
            }
            "math" => Opcode::Math(self.math()?),
            "native" => Opcode::Native(self.native()?),
            "keep" => Opcode::Keep,
            _ if let Some(gpu) = Gpu::from_name(keyword) => Opcode::Gpu(gpu),
            _ if let Some(intrinsic) = Intrinsic::from_name(keyword) => {
                Opcode::Intrinsic(intrinsic)
            }
            _ => return Err(self.input.reject("is no instruction")),
        };
        *args = self.rest_of_line(Self::operand)?;
        Ok(opcode)
    }

    pub(super) fn atomic(&mut self) -> Parsed<Atomic> {
        self.input.require("an atomic operation", Atomic::from_name)
    }

    pub(super) fn math(&mut self) -> Parsed<Math> {
        self.input.require("a math function", Math::from_name)
    }

    pub(super) fn native(&mut self) -> Parsed<&'static Native> {
        let isa = self.module.target.isa;
        let look_up = |name| Native::from_name(isa?, name);
        self.input.require("an instruction of the target", look_up)
    }

    fn space(&mut self) -> Parsed<Space> {
        self.input.require("an address space", Space::from_name)
    }

    /// Reads the words that qualify a memory access. Each is optional, but their order is fixed.
    fn access(&mut self) -> Access {
        let space = self.input.read(Space::from_name);
        let order = self.input.read(Order::from_name);
        let among = self.input.read(Threads::from_name);
        Access {
            space: space.unwrap_or(Space::Generic),
            order: order.unwrap_or(Order::Plain),
            among: among.unwrap_or(Threads::System),
        }
    }

    /// Reads what follows the word `call`, and puts the callee and then the arguments in `args`.
    fn call(&mut self, args: &mut Vec<ValueId>, promise: &mut Promise) -> Parsed<Opcode> {
        let callee = self.operand()?;
        let (signature, arguments) = self.signature(Self::operand)?;
        *args = arguments;
        args.insert(0, callee);
        let mut call = Call {
            signature,
            ..Call::default()
        };
        let mut promised = CallPromise::default();
        while let Some(attribute) = self.input.attribute() {
            match attribute {
                "convention" => call.convention = self.assigned(Self::convention)?,
                "handler" => call.handler = Some(self.assigned(Self::handler)?),
                "returns_twice" => call.returns_twice = true,
                "untracked" => call.is_untracked = true,
                "never_unwinds" => call.never_unwinds = true,
                _ if let Some(tail) = TailCall::from_name(attribute) => call.tail = tail,
                _ => self.call_promise(attribute, &mut promised)?,
            }
        }
        if promised != CallPromise::default() {
            *promise = Promise::Call(promised);
        }
        Ok(Opcode::Call(Box::new(call)))
    }
}

impl BodyPrinter<'_, '_> {
    pub(super) fn inst(&mut self, inst: &Inst) -> String {
        if inst.opcode == Opcode::Compute {
            return self.computation(inst.results()[0]);
        }
        // The operands' `let` lines stand above this one, so they should get the lower numbers.
        for &arg in inst.args() {
            self.print_lets(arg);
        }
        let results = wrap("", self.definitions(inst.results()), " = ");
        let promise = format_promise(inst.promise);
        let opcode = match &inst.opcode {
            Opcode::Call(call) => return results + &self.call(call, inst.args()) + &promise,
            Opcode::Assembly(statement) => {
                return results + &self.assembly_statement(statement, inst.args());
            }
            Opcode::Bind(binding) => return self.binding(binding),
            Opcode::Label(label) => return self.label(*label),
            Opcode::Compute => unreachable!("a computation is printed from its recipe"),
            Opcode::Load(access) => format!("load{promise}{}", format_access(*access)),
            Opcode::Store(access) => format!("store{}", format_access(*access)),
            Opcode::Atomic(atomic, access) => format!("atomic {atomic}{}", format_access(*access)),
            Opcode::Cast(from, to) => format!("cast {from} {to}"),
            Opcode::Gpu(gpu) => gpu.to_string(),
            Opcode::Math(math) => format!("math {math}"),
            Opcode::Native(native) => format!("native {}", native.name),
            Opcode::Keep => "keep".into(),
            Opcode::Intrinsic(intrinsic) => intrinsic.to_string(),
        };
        let operands = wrap(" ", self.operands(inst.args()), "");
        format!("{results}{opcode}{operands}")
    }

    fn call(&mut self, call: &Call, args: &[ValueId]) -> String {
        let callee = self.operand(args[0]);
        let arguments = args[1..].iter().map(|&argument| self.operand(argument));
        let arguments = format_signature(&call.signature, arguments.collect());
        let mut text = format!("call {callee}{arguments}");
        text += &self.printer.convention(call.convention);
        text += &flag(call.tail, call.tail != TailCall::Never);
        text += &flag("returns_twice", call.returns_twice);
        text += &flag("untracked", call.is_untracked);
        text += &flag("never_unwinds", call.never_unwinds);
        text += &format_handler(call.handler);
        text
    }
}

fn format_access(access: Access) -> String {
    let mut text = flag(access.space, access.space != Space::Generic);
    text += &flag(access.order, access.order != Order::Plain);
    text += &flag(access.among, access.among != Threads::System);
    text
}
