//! Generates scopes, variables and their bindings.

use super::aliasing::WORD_TYPES;
use super::{Generator, Scheduling};
use crate::program::{
    Action, Binding, Bound, EntityId, EntityKind, Fragment, Inst, Operand, Position, Scope,
    ScopeId, Type, Variable, VariableId,
};

/// The type of the narrowest variable that holds a value of this type.
pub(super) fn variable_type(ty: Type) -> Type {
    match ty {
        Type::Int(bits) => Type::Int(bits.next_power_of_two().max(8)),
        mask if mask.lane() == Type::BOOL => variable_type(Type::Int(mask.bits())),
        other => other,
    }
}

impl Generator {
    fn declare_variable(&mut self, parent: EntityId, ty: Type, argument: Option<usize>) {
        let kind = EntityKind::Variable { ty, argument };
        self.declare(self.fresh_name("v"), kind, Some(parent));
    }

    fn declare_parameters(&mut self, function: EntityId, types: &[Type]) {
        for (number, &ty) in (1..).zip(types) {
            self.declare_variable(function, variable_type(ty), Some(number));
        }
    }

    /// Declares variables of random types. An odd or wide integer stands for an aggregate.
    fn declare_variables(&mut self, parent: EntityId, count: usize) {
        for _ in 0..count {
            let is_aggregate = self.random.chance(12);
            let ty = if is_aggregate {
                Type::Int(self.random.pick(&[24, 96, 128]))
            } else {
                variable_type(self.any_or_vector_type())
            };
            self.declare_variable(parent, ty, None);
        }
    }

    /// Declares the source functions that inlined calls refer to.
    pub(super) fn declare_inlinable_functions(&mut self) {
        for index in 0..2 {
            let function = self.declare(format!("inlined{index}"), EntityKind::Function, None);
            let types = [self.any_type(), self.any_type()];
            self.declare_parameters(function, &types);
            self.declare_variables(function, 2);
            self.inlinable.push(function);
        }
    }

    /// Declares the current function's own variables, and binds its parameters to `params`.
    pub(super) fn declare_locals(&mut self, function: EntityId, params: &[Operand]) {
        self.declare_parameters(function, &self.body.function.parameters());
        let count = self.random.between(3, 10);
        self.declare_variables(function, count);
        if self.stresses_aliasing {
            for ty in WORD_TYPES {
                self.declare_variable(function, ty, None);
            }
        }
        self.instantiate_variables(|_, index, _| params[index]);
    }

    /// Gives the current scope an instance of each variable of its entity. A parameter is bound to
    /// what `argument_for` returns for its index and type.
    fn instantiate_variables(&mut self, argument_for: impl Fn(&mut Self, usize, Type) -> Operand) {
        let scope = self.body.scope;
        let parent = self.body.function.scopes[scope].entity;
        for entity in self.program.entity_ids() {
            let declared = &self.program.entities[entity];
            let EntityKind::Variable { ty, argument } = declared.kind else {
                continue;
            };
            if declared.parent != Some(parent) {
                continue;
            }
            let variables = &mut self.body.function.variables;
            let variable = VariableId(variables.len());
            variables.push(Variable { entity, scope, ty });
            if let Some(number) = argument {
                let value = argument_for(self, number - 1, ty);
                self.bind(variable, None, Bound::Value(value));
            }
        }
    }

    /// Adds some statements in a new scope.
    fn nested_scope(&mut self, entity: EntityId, inlined_at: Option<Position>) {
        let outer = self.body.scope;
        self.body.scope = ScopeId(self.body.function.scopes.len());
        self.body.function.scopes.push(Scope {
            entity,
            parent: Some(outer),
            inlined_at,
        });
        self.instantiate_variables(|this, _, ty| this.operand(ty));
        self.statements(8);
        self.body.scope = outer;
    }

    /// Adds statements in a block that has variables of its own.
    pub(super) fn lexical_block(&mut self) {
        let outer = self.body.function.scopes[self.body.scope];
        let name = self.fresh_name("block");
        let entity = self.declare(name, EntityKind::Block, Some(outer.entity));
        let count = self.random.below(4);
        self.declare_variables(entity, count);
        self.nested_scope(entity, outer.inlined_at);
    }

    /// Adds statements whose positions say that they were inlined from another function.
    pub(super) fn inlined_call(&mut self) {
        let call = Position {
            line: self.next_line(),
            scope: self.body.scope,
        };
        let function = self.random.pick(&self.inlinable);
        self.nested_scope(function, Some(call));
    }

    /// Picks a variable for a value of this type. Sometimes it is out of scope, or has another
    /// width.
    pub(super) fn variable_for(&mut self, ty: Type) -> Option<VariableId> {
        let allows_any_width = self.random.chance(15);
        let allows_any_scope = self.random.chance(5);
        let function = &self.body.function;
        let is_suitable = |&variable: &VariableId| {
            let declared = function.variables[variable].ty;
            let is_integer = |ty| matches!(ty, Type::Int(_) | Type::Pointer(_));
            let are_integers = is_integer(declared) && is_integer(ty);
            let fits = declared == variable_type(ty) || (allows_any_width && are_integers);
            fits && (allows_any_scope || function.is_visible(variable, self.body.scope))
        };
        let choices: Vec<_> = function.variable_ids().filter(is_suitable).collect();
        self.random.pick_recent(&choices)
    }

    pub(super) fn bind(&mut self, variable: VariableId, fragment: Option<Fragment>, to: Bound) {
        let binding = Binding {
            variable,
            fragment,
            to,
        };
        self.insts().push(Inst::Bind(binding));
    }

    /// Binds some variable that suits the type, if there is one, and returns it.
    pub(super) fn bind_some_variable(&mut self, ty: Type, to: Bound) -> Option<VariableId> {
        let variable = self.variable_for(ty)?;
        self.bind(variable, None, to);
        Some(variable)
    }

    /// May bind a variable to a value that has just been defined. Sometimes the binding goes ahead
    /// of the definition.
    pub(super) fn maybe_bind(&mut self, operand: Operand) {
        if !self.random.chance(self.binding_chance) {
            return;
        }
        let ty = self.type_of(operand);
        let goes_ahead = self.random.chance(12);
        if goes_ahead
            && let Some(&Inst::Code(Action::Compute(last), _)) = self.insts().last()
            && operand == Operand::Value(last)
        {
            let definition = self.insts().pop();
            self.bind_some_variable(ty, Bound::Value(Operand::Recomputed(last)));
            self.insts().extend(definition);
        } else {
            self.bind_some_variable(ty, Bound::Value(operand));
        }
    }

    /// Builds operations that no instruction computes, and that code therefore cannot use.
    pub(super) fn unscheduled(&mut self, build: impl FnOnce(&mut Self) -> Operand) -> Operand {
        self.body.scheduling = self.random.pick(&[Scheduling::Let, Scheduling::Inline]);
        let available_before = self.body.available.len();
        let operand = build(self);
        self.body.available.truncate(available_before);
        self.body.scheduling = Scheduling::Instruction;
        operand
    }

    /// A debug expression, such as salvaging leaves behind.
    fn unscheduled_expression(&mut self, ty: Type) -> Operand {
        self.unscheduled(|this| {
            for _ in 0..this.random.below(3) {
                let inner = this.compute(ty);
                this.body.available.push(inner);
            }
            this.compute(ty)
        })
    }

    fn unscheduled_address(&mut self) -> Operand {
        self.unscheduled(Self::unaligned_address)
    }

    /// Picks a value from another path, and returns it if its operands are available here too.
    fn value_from_another_path(&mut self) -> Option<Operand> {
        let value = self.random.pick_recent(&self.body.out_of_reach)?;
        let recipe = self.body.function.values[value].recipe.as_ref()?;
        let is_available = |operand: &Operand| {
            matches!(operand, Operand::Constant(..)) || self.body.available.contains(operand)
        };
        let can_recompute = recipe.operands.iter().all(is_available);
        can_recompute.then_some(Operand::Recomputed(value))
    }

    /// Adds a binding of any kind.
    pub(super) fn bind_anything(&mut self) {
        let ty = self.number_type();
        let value = match self.random.below(100) {
            0..20 => self.available_value(|_| true),
            20..28 => Some(self.constant(ty)),
            28..48 => Some(self.unscheduled_expression(ty)),
            48..56 => self.value_from_another_path(),
            56..59 => Some(self.unscheduled_address()),
            59..78 => return self.bind_fragments(),
            _ => {
                let to = self.unknown_or_memory(ty);
                self.bind_some_variable(ty, to);
                return;
            }
        };
        if let Some(value) = value {
            self.bind_some_variable(self.type_of(value), Bound::Value(value));
        }
    }

    /// Something to bind a variable to that is not a known value.
    fn unknown_or_memory(&mut self, ty: Type) -> Bound {
        match self.random.below(10) {
            0..2 => Bound::Unknown,
            2 => Bound::Undefined(ty),
            3 => {
                let value = self.new_value(ty);
                self.insts().push(Inst::Let(value));
                Bound::Lost(value)
            }
            4..7 => Bound::Memory(self.unaligned_address()),
            _ => Bound::Memory(self.unscheduled_address()),
        }
    }

    /// Binds a few fragments of one variable, which may overlap.
    fn bind_fragments(&mut self) {
        let whole = Type::Int(self.random.pick(&[32, 64, 128]));
        let Some(variable) = self.variable_for(whole) else {
            return;
        };
        let size = self.body.function.variables[variable].ty.bits() as usize;
        for _ in 0..self.random.between(1, 3) {
            // The fragment's offset and size are multiples of this many bits.
            let unit = self.random.pick(&[1, 8, 8, 16, 32, 32, 64]);
            if unit >= size {
                continue;
            }
            let unit_count = self.random.between(1, (size - 1) / unit);
            let first_unit = self.random.between(0, size / unit - unit_count);
            let fragment = Fragment {
                offset: (unit * first_unit) as u32,
                bits: (unit * unit_count) as u32,
            };
            let ty = if self.random.chance(50) {
                Type::Int(fragment.bits)
            } else {
                self.number_type()
            };
            let is_whole_bytes = unit >= 8;
            let to = if is_whole_bytes && self.random.chance(25) {
                self.unknown_or_memory(ty)
            } else {
                let value = self.operand(ty);
                Bound::Value(self.without_nan(value))
            };
            self.bind(variable, Some(fragment), to);
        }
    }
}
