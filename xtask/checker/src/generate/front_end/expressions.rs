//! Generates expressions, conditions and calls. Each lies within one statement, and so on one line.

use super::objects::{Purpose, Shape};
use super::{FrontEnd, Prototype};
use crate::generate::random::Random;
use crate::generate::values::integer;
use crate::program::{Action, Edge, Exit, Op, Operand, Symbol, Type};

/// By how many instructions a call may exceed what is left of the caller's budget.
const BUDGET_SLACK: usize = 40;

impl FrontEnd {
    /// Computes a number, which is not a NaN.
    pub(super) fn expression(&mut self, ty: Type) -> Operand {
        let value = match self.code.random.below(100) {
            0..12 => return self.code.constant(ty),
            12..27 => self.read(ty),
            27..47 => self.common_expression(ty),
            47..53 => self.conditional(ty),
            53..57 if matches!(ty, Type::Int(_)) => self.guarded_division(ty),
            _ => self.arithmetic(ty),
        };
        self.code.without_nan(value)
    }

    /// Loads a number from somewhere.
    fn read(&mut self, ty: Type) -> Operand {
        let place = self.place(ty.bytes(), Purpose::Read);
        let address = self.element_address(place.expect("a global will do"));
        let value = self.load(ty, address);
        self.code.body.available.push(value);
        value
    }

    fn arithmetic(&mut self, ty: Type) -> Operand {
        self.read(ty);
        if self.code.random.chance(60) {
            let other = self.scalar_type();
            self.read(other);
        }
        self.code.compute(ty)
    }

    /// Draws from one of a few fixed sequences. So the same loads and operations come up again, for
    /// the optimiser to share or to hoist.
    fn common_expression(&mut self, ty: Type) -> Operand {
        let seed = 2 * self.prototypes.len() + self.code.random.below(2);
        let usual = std::mem::replace(&mut self.code.random, Random::new(seed as u64));
        let value = self.arithmetic(ty);
        self.code.random = usual;
        value
    }

    /// Branches to one of two ways to compute a value, and returns the parameter of their join.
    fn choose(
        &mut self,
        condition: Operand,
        ty: Type,
        mut arm: impl FnMut(&mut Self, bool) -> Operand,
    ) -> Operand {
        let arms = [self.code.new_block(&[]), self.code.new_block(&[])];
        let target = self.code.new_block(&[ty]);
        let edges = arms.map(Edge::to).to_vec();
        self.code.end_block(Exit::Branch(condition), edges);
        let available = self.code.body.available.len();
        for (block, holds) in arms.into_iter().zip([true, false]) {
            self.code.switch_to(block);
            let args = vec![arm(self, holds)];
            self.code.end_block(Exit::Jump, vec![Edge { target, args }]);
            self.code.body.available.truncate(available);
        }
        self.code.switch_to(target)[0]
    }

    /// `c ? a : b`.
    fn conditional(&mut self, ty: Type) -> Operand {
        let condition = self.condition();
        self.choose(condition, ty, |this, _| this.expression(ty))
    }

    /// `d != 0 ? n / d : n`, which would trap if the division were moved out.
    fn guarded_division(&mut self, ty: Type) -> Operand {
        let dividend = self.read(ty);
        let number = self.read(ty);
        let divisor = self.code.apply(Op::And, ty, &[number, integer(ty, 2)]);
        let is_safe = self
            .code
            .apply(Op::Ne, Type::BOOL, &[divisor, integer(ty, 0)]);
        let op = self
            .code
            .random
            .pick(&[Op::UDiv, Op::SDiv, Op::URem, Op::SRem]);
        self.choose(is_safe, ty, |this, holds| match holds {
            true => this.code.apply(op, ty, &[dividend, divisor]),
            false => dividend,
        })
    }

    /// A value of type `i1`.
    pub(super) fn condition(&mut self) -> Operand {
        match self.code.random.below(100) {
            0..10 => integer(Type::BOOL, self.code.random.bits()),
            10..35 => self.short_circuit(),
            _ => self.comparison(),
        }
    }

    pub(super) fn comparison(&mut self) -> Operand {
        let ty = self.scalar_type();
        self.read(ty);
        self.code.condition()
    }

    /// `a && b` or `a || b`. The edge that skips `b` passes a constant to the join.
    fn short_circuit(&mut self) -> Operand {
        let first = self.condition();
        let is_or = self.code.random.chance(50);
        let rest = self.code.new_block(&[]);
        let target = self.code.new_block(&[Type::BOOL]);
        let args = vec![integer(Type::BOOL, is_or.into())];
        let mut edges = vec![Edge::to(rest), Edge { target, args }];
        if is_or {
            edges.reverse();
        }
        self.code.end_block(Exit::Branch(first), edges);

        let available = self.code.body.available.len();
        self.code.switch_to(rest);
        if self.code.random.chance(25) {
            self.call_for_effect();
        }
        let args = vec![self.condition()];
        self.code.end_block(Exit::Jump, vec![Edge { target, args }]);
        self.code.body.available.truncate(available);
        self.code.switch_to(target)[0]
    }

    /// Chooses an earlier function to call, if the budget allows any.
    pub(super) fn affordable_callee(&mut self) -> Option<usize> {
        let body = &self.code.body;
        let allowance = (body.budget + BUDGET_SLACK).saturating_sub(body.cost);
        let costs = &self.code.costs;
        let is_affordable = |&callee: &usize| costs[callee] * body.frequency <= allowance;
        let affordable: Vec<_> = (0..costs.len()).filter(is_affordable).collect();
        self.code.random.pick_recent(&affordable)
    }

    pub(super) fn call_for_effect(&mut self) {
        if let Some(callee) = self.affordable_callee() {
            self.call(callee, None);
        }
    }

    /// Calls a function, and returns the number or pointer that it gives. An aggregate goes to
    /// `destination`, or else to a temporary.
    pub(super) fn call(&mut self, index: usize, destination: Option<Operand>) -> Option<Operand> {
        self.code.body.cost += self.code.costs[index] * self.code.body.frequency;
        let Prototype { parameters, result } = self.prototypes[index].clone();
        let mut args: Vec<_> = parameters.iter().map(|&it| self.argument(it)).collect();
        if let Some(shape @ Shape::Aggregate(_)) = result {
            args.push(destination.unwrap_or_else(|| self.new_slot(shape)));
        }
        let callee = self.callee_address(index);
        let result_type = self.code.program.functions[index].results.first().copied();
        let result = result_type.map(|ty| self.code.new_value(ty));
        self.code.emit(Action::Call {
            results: Vec::from_iter(result),
            callee,
            args,
            is_tail: false,
        });
        let result = result.map(Operand::Value);
        if result_type.is_some_and(|ty| !ty.is_pointer()) {
            self.code.body.available.extend(result);
        }
        result
    }

    fn argument(&mut self, shape: Shape) -> Operand {
        match shape {
            Shape::Number(ty) => self.expression(ty),
            Shape::Aggregate(_) | Shape::View(_) => self.struct_argument(shape),
            Shape::Pointer(_) | Shape::PointerToPointer(_) => self.pointer(shape, usize::MAX),
        }
    }

    /// The address of a variable that is all set, or else of a temporary.
    fn struct_argument(&mut self, shape: Shape) -> Operand {
        if let Some(address) = self.whole_object(shape, usize::MAX) {
            return address;
        }
        let temporary = self.new_slot(shape);
        match shape {
            Shape::Aggregate(size) => self.initialise_aggregate(temporary, size),
            _ => self.set_pointer(temporary, shape, usize::MAX),
        }
        temporary
    }

    /// The address to call for a function. Sometimes it passes through a slot, so that the call is
    /// direct only once that has been promoted.
    fn callee_address(&mut self, index: usize) -> Operand {
        let address = Operand::Symbol(Symbol::Function(index), 0);
        let takes_copies = !self.code.program.functions[index].by_value.is_empty();
        if takes_copies || self.code.random.chance(92) {
            return address;
        }
        let temporary = self.new_slot(Shape::Pointer(0));
        self.store(address, temporary);
        self.load(self.code.pointer_type, temporary)
    }
}
