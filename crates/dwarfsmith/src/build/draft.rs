//! The state that all builders share: a function's header, values and positions, and its first
//! misuse.
//!
//! Invariant: every value id that leaves here is valid in this function. A client's handle from
//! another function is recorded as a misuse and replaced by a stand-in, so building can go on.

use std::fmt::Display;

use ir_core::source::{self, PositionId, Source};
use ir_core::{
    Binding, Bound, EntityRef, Error, Header, Op, PrimaryMap, Recipe, Type, ValueId, Values,
};

use super::wasm::GivenBase;
use crate::{Position, Scope, Symbol, Value, Variable};

/// The alignment of every built function's code, in bytes.
const FUNCTION_ALIGN: u32 = 16;

/// The parts of a function under construction that do not depend on its builder.
#[derive(Clone, Debug)]
pub(super) struct Draft {
    pub(super) header: Header,
    pub(super) values: Values,
    /// These are numbered apart from the module's, so functions can be built on several threads.
    positions: PrimaryMap<PositionId, source::Position>,
    /// The source position of the code that is added next.
    pub(super) position: Option<PositionId>,
    pub(super) frame_base: Option<GivenBase>,
    first_misuse: Option<String>,
}

impl Draft {
    pub(super) fn new(symbol: Symbol, scope: Option<Scope>) -> Self {
        let mut header = Header::new(symbol.0);
        header.entity = scope.map(|scope| scope.instance.entity);
        header.align = FUNCTION_ALIGN;
        Self {
            header,
            values: Values::default(),
            positions: PrimaryMap::new(),
            position: None,
            frame_base: None,
            first_misuse: None,
        }
    }

    pub(super) fn symbol(&self) -> Symbol {
        Symbol(self.header.symbol)
    }

    pub(super) fn add_position(&mut self, position: Position) -> PositionId {
        self.positions.push(position.0)
    }

    /// Sets the source position of the code that is added next.
    pub(super) fn set_position(&mut self, position: Option<Position>) {
        self.position = position.map(|position| self.add_position(position));
    }

    /// Records a misuse, with the current source line, unless there was an earlier one.
    pub(super) fn fail(&mut self, message: impl Display) {
        if self.first_misuse.is_some() {
            return;
        }
        let message = match self.position {
            Some(position) => format!("line {}: {message}", self.positions[position].line),
            None => message.to_string(),
        };
        self.first_misuse = Some(message);
    }

    /// The id of a client's value, or a stand-in if the value cannot be one of this function's.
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

    /// The shared value that has this type and recipe.
    pub(super) fn intern(&mut self, ty: Type, recipe: Recipe) -> Value {
        Value(self.values.intern(ty, recipe))
    }

    /// Adds the result of an operation. Without a `given_type`, the operands decide the type.
    pub(super) fn compute(
        &mut self,
        op: Op,
        given_type: Option<Type>,
        operands: &[Value],
    ) -> Value {
        let operands = self.check_all(operands);
        let types: Vec<Type> = operands.iter().map(|&id| self.values.ty(id)).collect();
        match result_type(op, given_type, &types) {
            Ok(ty) => Value(self.values.add(ty, Recipe::op(op, &operands))),
            Err(message) => {
                self.fail(message);
                Value(self.values.undefined(given_type.unwrap_or(Type::I64)))
            }
        }
    }

    pub(super) fn binding(&mut self, variable: Variable, to: Bound) -> Binding {
        Binding {
            variable: variable.instance,
            fragment: variable.fragment,
            to: to.map(|value| self.check(Value(value))),
        }
    }

    /// Reports the first misuse, or else moves the positions to `source` and returns the rest.
    ///
    /// `uses` must be all of the function's references to positions, which are renumbered to match.
    pub(super) fn finish<'a>(
        self,
        source: &mut Source,
        uses: impl Iterator<Item = &'a mut Option<PositionId>>,
    ) -> Result<(Header, Values), Error> {
        if let Some(message) = self.first_misuse {
            return Err(Error::new(message));
        }
        let first_new = source.positions.len();
        for &position in self.positions.values() {
            source.positions.push(position);
        }
        for id in uses.flatten() {
            *id = PositionId::new(first_new + id.index());
        }
        Ok((self.header, self.values))
    }
}

/// The type of an operation's result, or a message if it does not accept operands of these `types`.
/// Unless a type is `given`, the operands decide.
pub(super) fn result_type(op: Op, given: Option<Type>, types: &[Type]) -> Result<Type, String> {
    let ty = match (given, types.last()) {
        (Some(given), _) => given,
        (None, _) if op.is_comparison() => Type::BOOL,
        // The last operand decides, because the first of a `select` is its condition.
        (None, Some(&last)) => last,
        (None, None) => Type::I64,
    };
    if op.accepts(ty, types) {
        return Ok(ty);
    }
    let names: Vec<String> = types.iter().map(Type::to_string).collect();
    let names = names.join(", ");
    Err(format!("`{op}` cannot make an {ty} from ({names})"))
}
