//! Scopes, variables and their bindings.

use super::{Generator, Spelling};
use crate::program::{
    Action, Binding, Bound, EntityKind, Inst, Operand, Position, Scope, Type, Variable,
};

/// The type of a variable that just holds such a value.
fn holder(ty: Type) -> Type {
    match ty {
        Type::Int(bits) => Type::Int(bits.next_power_of_two().max(8)),
        other => other,
    }
}

impl Generator {
    fn declare_parameters(&mut self, function: usize, types: &[Type]) {
        for (index, &ty) in types.iter().enumerate() {
            self.declare(
                None,
                EntityKind::Variable {
                    ty: holder(ty),
                    argument: Some(index + 1),
                },
                Some(function),
            );
        }
    }

    fn declare_variables(&mut self, scope: usize, count: usize) {
        for _ in 0..count {
            let is_aggregate = self.random.chance(12);
            let ty = if is_aggregate {
                Type::Int(self.random.pick(&[24, 96, 128]))
            } else {
                holder(self.any_type())
            };
            self.declare(
                None,
                EntityKind::Variable { ty, argument: None },
                Some(scope),
            );
        }
    }

    pub(super) fn declare_inlinable(&mut self) {
        for index in 0..2 {
            let function =
                self.declare(Some(format!("inlined{index}")), EntityKind::Function, None);
            let types = [self.any_type(), self.any_type()];
            self.declare_parameters(function, &types);
            self.declare_variables(function, 2);
            self.inlinable.push(function);
        }
    }

    /// Gives the current scope its copies of its entity's variables, and binds the parameters among them.
    fn instantiate(&mut self, arguments: impl Fn(&mut Self, usize, Type) -> Operand) {
        let scope = self.body.scope;
        let parent = Some(self.body.function.scopes[scope].entity);
        for entity in 0..self.program.entities.len() {
            let declared = &self.program.entities[entity];
            if let (EntityKind::Variable { ty, argument }, true) =
                (declared.kind, declared.parent == parent)
            {
                let variable = self.body.function.variables.len();
                self.body
                    .function
                    .variables
                    .push(Variable { entity, scope, ty });
                if let Some(number) = argument {
                    let value = arguments(self, number - 1, ty);
                    self.bind_variable(variable, None, Bound::Value(value));
                }
            }
        }
    }

    pub(super) fn begin_function(&mut self, entry: usize) {
        let (params, entity) = (self.switch_to(entry), self.body.function.scopes[0].entity);
        self.declare_parameters(entity, &self.body.function.parameters());
        let count = self.random.between(3, 10);
        self.declare_variables(entity, count);
        self.instantiate(|_, index, _| params[index]);
        if params.is_empty() {
            (0..3).for_each(|_| self.load());
        }
    }

    fn nested_scope(&mut self, entity: usize, site: Option<Position>) {
        let outer = self.body.scope;
        self.body.scope = self.body.function.scopes.len();
        self.body.function.scopes.push(Scope {
            entity,
            parent: Some(outer),
            site,
        });
        self.instantiate(|this, _, ty| this.operand(ty));
        self.statements(8);
        self.body.scope = outer;
    }

    pub(super) fn lexical_block(&mut self) {
        let outer = self.body.function.scopes[self.body.scope];
        let name = format!("block{}", self.program.entities.len());
        let (entity, count) = (
            self.declare(Some(name), EntityKind::Block, Some(outer.entity)),
            self.random.below(4),
        );
        self.declare_variables(entity, count);
        self.nested_scope(entity, outer.site);
    }

    pub(super) fn inlined_call(&mut self) {
        let site = Position {
            line: self.next_line(),
            scope: self.body.scope,
        };
        let function = self.random.pick(&self.inlinable);
        self.nested_scope(function, Some(site));
    }

    /// A variable for a value of this type: mostly one in scope, and at times a narrower or wider one.
    pub(super) fn variable_for(&mut self, ty: Type) -> Option<usize> {
        let (any_width, any_scope) = (self.random.chance(15), self.random.chance(5));
        let function = &self.body.function;
        let fits =
            |other: Type| other == holder(ty) || any_width && !other.is_float() && !ty.is_float();
        let choices: Vec<_> = (0..function.variables.len())
            .filter(|&index| fits(function.variables[index].ty))
            .filter(|&index| any_scope || function.is_visible(index, self.body.scope))
            .collect();
        self.random.pick_recent(&choices)
    }

    pub(super) fn bind_variable(
        &mut self,
        variable: usize,
        fragment: Option<(u32, u32)>,
        to: Bound,
    ) {
        self.insts().push(Inst::Bind(Binding {
            variable,
            fragment,
            to,
        }));
    }

    pub(super) fn bind(&mut self, ty: Type, to: Bound) -> Option<usize> {
        let variable = self.variable_for(ty)?;
        self.bind_variable(variable, None, to);
        Some(variable)
    }

    /// May bind a variable to a value that has just been defined, at times ahead of the definition.
    pub(super) fn describe(&mut self, operand: Operand) {
        if !self.random.chance(self.binding_chance) {
            return;
        }
        let (ty, is_early) = (self.type_of(operand), self.random.chance(12));
        match (self.insts().last(), operand) {
            (Some(&Inst::Code(Action::Compute(last), _)), Operand::Value(value))
                if is_early && last == value =>
            {
                let definition = self.insts().pop();
                self.bind(ty, Bound::Value(Operand::Recomputed(value)));
                self.insts().extend(definition);
            }
            _ => _ = self.bind(ty, Bound::Value(operand)),
        }
    }

    /// Builds operations that no instruction computes.
    fn unscheduled(&mut self, build: impl FnOnce(&mut Self) -> Operand) -> Operand {
        self.body.spelling = self.random.pick(&[Spelling::Let, Spelling::Inline]);
        let dominating = self.body.pool.len();
        let operand = build(self);
        self.body.pool.truncate(dominating);
        self.body.spelling = Spelling::Instruction;
        operand
    }

    fn expression(&mut self, ty: Type) -> Operand {
        self.unscheduled(|this| {
            for _ in 0..this.random.below(3) {
                let inner = this.compute(ty);
                this.body.pool.push(inner);
            }
            this.compute(ty)
        })
    }

    /// A value from another path whose recipe means something here too.
    fn stray(&mut self) -> Option<Operand> {
        let value = self.random.pick_recent(&self.body.strays)?;
        let (_, operands) = self.body.function.values[value].recipe.as_ref()?;
        let dominates = |operand: &Operand| {
            matches!(operand, Operand::Constant(..)) || self.body.pool.contains(operand)
        };
        operands
            .iter()
            .all(dominates)
            .then_some(Operand::Recomputed(value))
    }

    pub(super) fn bind_anything(&mut self) {
        let ty = self.number_type();
        let value = match self.random.below(100) {
            0..20 => self.pooled(|_| true),
            20..28 => Some(self.constant(ty)),
            28..48 => Some(self.expression(ty)),
            48..56 => self.stray(),
            56..59 => Some(self.unscheduled(|this| this.address(false))),
            59..78 => return self.bind_fragments(),
            _ => {
                let to = self.not_a_value(ty);
                self.bind(ty, to);
                None
            }
        };
        if let Some(value) = value {
            self.bind(self.type_of(value), Bound::Value(value));
        }
    }

    fn not_a_value(&mut self, ty: Type) -> Bound {
        match self.random.below(10) {
            0..2 => Bound::Unknown,
            2 => Bound::Undefined(ty),
            3 => {
                let value = self.new_value(ty);
                self.insts().push(Inst::Let(value));
                Bound::Lost(value)
            }
            4..7 => Bound::Memory(self.address(false)),
            _ => Bound::Memory(self.unscheduled(|this| this.address(false))),
        }
    }

    fn bind_fragments(&mut self) {
        let whole = Type::Int(self.random.pick(&[32, 64, 128]));
        let Some(variable) = self.variable_for(whole) else {
            return;
        };
        let size = self.body.function.variables[variable].ty.bits() as usize;
        for _ in 0..self.random.between(1, 3) {
            let unit = self.random.pick(&[1, 8, 8, 16, 32, 32, 64]);
            if unit >= size {
                continue;
            }
            let units = self.random.between(1, (size - 1) / unit);
            let (offset, bits) = (
                unit * self.random.between(0, size / unit - units),
                unit * units,
            );
            let ty = if self.random.chance(50) {
                Type::Int(bits as u32)
            } else {
                self.number_type()
            };
            let to = if unit >= 8 && self.random.chance(25) {
                self.not_a_value(ty)
            } else {
                let value = self.operand(ty);
                Bound::Value(self.without_nan(value))
            };
            self.bind_variable(variable, Some((offset as u32, bits as u32)), to);
        }
    }
}
