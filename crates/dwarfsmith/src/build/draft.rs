//! What the builders share. None of their methods fails: the first misuse is kept, and reported at the end.

use ir_core::source::{PositionId, Source};
use ir_core::{
    Binding, Bound, EntityRef, Error, Header, Op, PrimaryMap, Recipe, Type, ValueId, Values,
};

use crate::{Position, Scope, Symbol, Value, Variable};

#[derive(Clone, Debug)]
pub(super) struct Draft {
    pub(super) header: Header,
    pub(super) values: Values,
    /// Numbered apart from the module's, so that functions can be built on several threads.
    positions: PrimaryMap<PositionId, ir_core::source::Position>,
    pub(super) position: Option<PositionId>,
    fault: Option<String>,
}

impl Draft {
    pub(super) fn new(symbol: Symbol, scope: Option<Scope>) -> Self {
        let header = Header {
            entity: scope.map(|scope| scope.instance.entity),
            ..Header::new(symbol.0)
        };
        let (values, positions, position, fault) = Default::default();
        Self {
            header,
            values,
            positions,
            position,
            fault,
        }
    }

    pub(super) fn move_to(&mut self, position: Option<Position>) {
        self.position = position.map(|position| self.positions.push(position.0));
    }

    pub(super) fn fail(&mut self, message: impl std::fmt::Display) {
        let position = self.position.map(|id| self.positions[id]);
        let place = position.map_or(String::new(), |position| {
            format!("line {}: ", position.line)
        });
        self.fault
            .get_or_insert_with(|| format!("{place}{message}"));
    }

    /// The value, or a stand-in if it cannot be one of this function's.
    pub(super) fn check(&mut self, Value(value): Value) -> ValueId {
        if value.index() < self.values.len() {
            return value;
        }
        self.fail("a value belongs to another function");
        self.values.undefined(Type::I64)
    }

    pub(super) fn check_all(&mut self, values: &[Value]) -> Vec<ValueId> {
        values.iter().map(|&value| self.check(value)).collect()
    }

    pub(super) fn type_of(&mut self, value: Value) -> Type {
        let value = self.check(value);
        self.values.ty(value)
    }

    /// A new value with a recipe. The result type is that of the last operand unless it is given.
    pub(super) fn compute(&mut self, op: Op, result: Option<Type>, operands: &[Value]) -> Value {
        let operands = self.check_all(operands);
        let types: Vec<_> = operands
            .iter()
            .map(|&operand| self.values.ty(operand))
            .collect();
        let usual = if op.is_comparison() {
            Some(Type::BOOL)
        } else {
            types.last().copied()
        };
        let ty = result.or(usual).unwrap_or(Type::I64);
        if op.accepts(ty, &types) {
            return Value(self.values.add(ty, Recipe::op(op, &operands)));
        }
        let types: Vec<_> = types.iter().map(Type::to_string).collect();
        self.fail(format_args!(
            "`{op}` cannot make an {ty} from ({})",
            types.join(", ")
        ));
        Value(self.values.undefined(ty))
    }

    pub(super) fn binding(&mut self, variable: Variable, to: Bound) -> Binding {
        Binding {
            variable: variable.instance,
            fragment: variable.fragment,
            to: to.map(|value| self.check(Value(value))),
        }
    }

    /// Moves the positions to the module, and renumbers those given to match.
    pub(super) fn finish<'a>(
        self,
        source: &mut Source,
        used: impl Iterator<Item = &'a mut Option<PositionId>>,
    ) -> Result<(Header, Values), Error> {
        self.fault
            .map_or(Ok(()), |message| Err(Error::new(message)))?;
        let first = source.positions.len();
        self.positions
            .into_iter()
            .for_each(|(_, position)| _ = source.positions.push(position));
        used.flatten()
            .for_each(|id| *id = PositionId::new(first + id.index()));
        Ok((self.header, self.values))
    }
}
