//! Types, values and operands.
//!
//! A shared value is written out where it is used, unless it is large. Any other has a name, whose type stands
//! where code defines it, or else on a `let` line.

use ir_core::{Error, Op, Recipe, Type, ValueId};

use super::body::BodyPrinter;
use crate::lexer::Kind;
use crate::parser::{Parsed, Parser, numbered};
use crate::printer::{addend, commas};

/// How deep the parser lets an expression nest, which bounds its recursion.
const MAX_DEPTH: usize = 100;
/// How many operations the printer puts in one expression. Past that, sharing could make the text explode.
const MAX_INLINE_OPERATIONS: usize = 6;

/// What the text has said about a name so far.
#[derive(Clone, Copy)]
pub(crate) struct Declared {
    value: ValueId,
    /// The index of the token that first names it.
    first_token: usize,
    has_type: bool,
    is_defined: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Printed {
    number: Option<u32>,
    role: Role,
    /// Its `let`, and those of all that it is made from, are printed if they are needed.
    is_prepared: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Role {
    #[default]
    Undefined,
    /// A parameter, or a result with no recipe on its line.
    Defined,
    /// Its instruction shows its recipe.
    Computed,
    /// It is put in a place, and the first line to do so is yet to give its type.
    Placed,
}

fn type_named(word: &str) -> Option<Type> {
    let bits = |prefix| {
        numbered(word, prefix)
            .and_then(|bits| u16::try_from(bits).ok())
            .filter(|&bits| bits > 0)
    };
    bits("i")
        .map(Type::Int)
        .or(bits("f").map(Type::Float))
        .or((word == "bf16").then_some(Type::BF16))
}

impl Parser<'_> {
    pub(super) fn ty(&mut self) -> Parsed<Type> {
        self.input.require("a type, such as `i32`", type_named)
    }

    fn named(&mut self) -> Parsed<&mut Declared> {
        let first_token = self.input.next;
        let (name, values) = (self.input.name(Kind::Value)?, &mut self.body.values);
        let undeclared = || Declared {
            value: values.opaque(Type::BOOL),
            first_token,
            has_type: false,
            is_defined: false,
        };
        Ok(self.body.names.entry(name).or_insert_with(undeclared))
    }

    /// An error about the name that is the token at `index`.
    fn reject_name(&mut self, index: usize, complaint: &str) -> Error {
        self.input.next = index + 1;
        self.input.reject(complaint)
    }

    /// Gives a type to the name that is the token at `index`.
    fn declare_value(&mut self, index: usize, ty: Type, is_definition: bool) -> Parsed<ValueId> {
        let resume = std::mem::replace(&mut self.input.next, index);
        let declared = self.named()?;
        let before = *declared;
        (declared.has_type, declared.is_defined) = (true, before.is_defined || is_definition);
        if before.is_defined && is_definition {
            return Err(self.input.reject("is defined twice"));
        } else if before.has_type && self.body.values.ty(before.value) != ty {
            return Err(self.input.reject(&format!(
                "already has type {}",
                self.body.values.ty(before.value)
            )));
        }
        self.body.values.set_type(before.value, ty);
        self.input.next = resume;
        Ok(before.value)
    }

    fn typed_name(&mut self, is_definition: bool) -> Parsed<ValueId> {
        let index = self.input.next;
        self.input.take(Kind::Value)?;
        self.input.require("`:` and the value's type", |text| {
            (text == ":").then_some(())
        })?;
        self.ty()
            .and_then(|ty| self.declare_value(index, ty, is_definition))
    }

    /// A parameter or a result: `%x: i32`.
    pub(super) fn definition(&mut self) -> Parsed<ValueId> {
        self.typed_name(true)
    }

    /// What is put in a place: an operand, or a name with its type.
    pub(super) fn placed(&mut self) -> Parsed<ValueId> {
        let has_type =
            self.input.kind() == Kind::Value && self.input.text_at(self.input.next + 1) == ":";
        if has_type {
            self.typed_name(false)
        } else {
            self.operand()
        }
    }

    pub(super) fn check_values_are_declared(&mut self) -> Parsed {
        let first = self
            .body
            .names
            .values()
            .filter(|name| !name.has_type)
            .map(|name| name.first_token)
            .min();
        first.map_or(Ok(()), |index| {
            Err(self.reject_name(index, "is not defined, and has no `let`"))
        })
    }

    /// What follows `let`.
    pub(super) fn let_definition(&mut self) -> Parsed {
        let index = self.input.next;
        if self.input.text_at(index + 1) == "=" {
            self.input.take(Kind::Value)?;
            let (ty, recipe) = self.input.expect("=").and_then(|()| self.literal())?;
            let value = self.declare_value(index, ty, false)?;
            self.give_recipe(index, value, recipe)?;
            self.body.values.share(value);
            return Ok(());
        }
        let value = self.typed_name(false)?;
        if self.input.eat("=") {
            self.recipe_of(index, value)
        } else {
            Ok(())
        }
    }

    /// Reads the recipe for a value whose name is the token at `index`.
    pub(super) fn recipe_of(&mut self, index: usize, value: ValueId) -> Parsed {
        let offset = self.input.offset();
        let recipe = match self.input.read(Op::from_name) {
            Some(op) => self
                .rest(Self::operand)
                .and_then(|operands| operation(op, &operands, offset))?,
            None if self.input.kind() == Kind::Value => {
                return Err(self.input.expected("an operation, such as `copy`"));
            }
            None => {
                let (ty, recipe) = self.literal()?;
                self.declare_value(index, ty, false).map(|_| recipe)?
            }
        };
        self.give_recipe(index, value, recipe)
    }

    fn give_recipe(&mut self, index: usize, value: ValueId, recipe: Recipe) -> Parsed {
        if self.body.values.recipe(value) != Recipe::Opaque {
            return Err(self.reject_name(index, "is defined twice"));
        }
        self.body.values.set_recipe(value, recipe);
        Ok(())
    }

    pub(super) fn operand(&mut self) -> Parsed<ValueId> {
        if self.input.kind() == Kind::Value {
            return self.named().map(|declared| declared.value);
        }
        self.literal()
            .map(|(ty, recipe)| self.body.values.intern(ty, recipe))
    }

    /// Any operand but a name.
    fn literal(&mut self) -> Parsed<(Type, Recipe)> {
        let address = self.module.target.address_type();
        match self.input.kind() {
            Kind::Symbol => Ok((
                address,
                Recipe::Symbol(self.symbol()?, self.input.addend()?),
            )),
            Kind::Storage => self
                .place()
                .map(|place| (Type::Int(place.bits), Recipe::Held(place))),
            _ if numbered(self.input.peek(), "slot").is_some() => {
                Ok((address, Recipe::Slot(self.slot()?, self.input.addend()?)))
            }
            _ => {
                let ty = self
                    .input
                    .require("an operand, such as `%x` or `i32 5`", type_named)?;
                self.typed_literal(ty).map(|recipe| (ty, recipe))
            }
        }
    }

    fn typed_literal(&mut self, ty: Type) -> Parsed<Recipe> {
        let offset = self.input.offset();
        if let Some(op) = self.input.read(Op::from_name) {
            self.body.expression_depth += 1;
            if self.body.expression_depth > MAX_DEPTH {
                return Err(self.input.reject(&format!(
                    "is nested more than {MAX_DEPTH} deep: name a part with `let`"
                )));
            }
            let operands = self.list("()", Self::operand)?;
            self.body.expression_depth -= 1;
            operation(op, &operands, offset)
        } else if self.input.eat("undef") {
            Ok(Recipe::Undefined)
        } else if self.input.kind() == Kind::Storage {
            self.place_of(Some(ty.bits())).map(Recipe::Held)
        } else {
            self.constant(ty).map(Recipe::Const)
        }
    }

    fn constant(&mut self, ty: Type) -> Parsed<u64> {
        if ty.is_float() && !self.input.peek().starts_with("0x") {
            let sign = if self.input.eat("-") { "-" } else { "" };
            let text = format!("{sign}{}", self.input.take(Kind::Number)?);
            let bits = match ty {
                Type::F32 => text
                    .parse::<f32>()
                    .ok()
                    .map(|number| number.to_bits().into()),
                Type::F64 => text.parse::<f64>().ok().map(f64::to_bits),
                _ => None,
            };
            return bits.ok_or_else(|| {
                self.input
                    .reject(&format!("is not an {ty}: give its bits, as in `0x0`"))
            });
        }
        let number: i128 = self.input.number()?;
        let lowest = if ty.bits() > 64 {
            0
        } else {
            -1 << (ty.bits() - 1)
        };
        match (lowest..=ty.mask().into()).contains(&number) {
            true => Ok(number as u64 & ty.mask()),
            false if ty.bits() > 64 => Err(self
                .input
                .reject("needs more than 64 bits: make it with `concat` or `sext`")),
            false => Err(self.input.reject(&format!("does not fit in {ty}"))),
        }
    }
}

fn operation(op: Op, operands: &[ValueId], offset: usize) -> Parsed<Recipe> {
    if operands.len() != op.arity() {
        let message = format!(
            "the number of operands of `{op}` is {}, and must be {}",
            operands.len(),
            op.arity()
        );
        return Err(Error::at(offset, message));
    }
    Ok(Recipe::op(op, operands))
}

impl BodyPrinter<'_, '_> {
    /// Notes, before anything is printed, how code defines these values.
    pub(super) fn assign(&mut self, role: Role, values: impl IntoIterator<Item = ValueId>) {
        values
            .into_iter()
            .for_each(|value| self.printed[value].role = role);
    }

    fn name(&mut self, value: ValueId) -> String {
        let number = self.printed[value].number.get_or_insert_with(|| {
            self.name_count += 1;
            self.name_count - 1
        });
        format!("%{number}")
    }

    pub(super) fn definition(&mut self, value: ValueId) -> String {
        self.prepare(value);
        format!("{}: {}", self.name(value), self.values.ty(value))
    }

    pub(super) fn definitions(&mut self, values: &[ValueId]) -> String {
        commas(values.iter().map(|&value| self.definition(value)))
    }

    pub(super) fn placed(&mut self, value: ValueId) -> String {
        if self.printed[value].role != Role::Placed || self.values.recipe(value) != Recipe::Opaque {
            return self.operand(value);
        }
        self.printed[value].role = Role::Defined;
        self.definition(value)
    }

    pub(super) fn operand(&mut self, value: ValueId) -> String {
        self.prepare(value);
        if self.is_inline(value) {
            self.literal(value)
        } else {
            self.name(value)
        }
    }

    pub(super) fn operands(&mut self, values: &[ValueId]) -> String {
        commas(values.iter().map(|&value| self.operand(value)))
    }

    fn is_inline(&self, value: ValueId) -> bool {
        let is_literal = |value: ValueId| {
            !matches!(self.printed[value].role, Role::Defined | Role::Computed)
                && self.values.recipe(value) != Recipe::Opaque
                && self.values.is_shared(value)
        };
        let (mut pending, mut operations) = (vec![value], 0);
        while let Some(part) = pending
            .pop()
            .filter(|_| operations <= MAX_INLINE_OPERATIONS)
        {
            if is_literal(part) {
                operations += usize::from(!self.values.operands(part).is_empty());
                pending.extend(self.values.operands(part));
            }
        }
        is_literal(value) && operations <= MAX_INLINE_OPERATIONS
    }

    /// Prints the `let` lines that a value needs, operands first. A chain of them may be very long.
    pub(super) fn prepare(&mut self, root: ValueId) {
        let mut pending = vec![(root, false)];
        while let Some((value, has_operands_ready)) = pending.pop() {
            let printed = &mut self.printed[value];
            if has_operands_ready {
                self.let_definition(value);
            } else if printed.role != Role::Computed
                && !std::mem::replace(&mut printed.is_prepared, true)
            {
                pending.push((value, true));
                pending.extend(
                    self.values
                        .operands(value)
                        .iter()
                        .rev()
                        .map(|&operand| (operand, false)),
                );
            }
        }
    }

    fn let_definition(&mut self, value: ValueId) {
        let text = match self.values.recipe(value) {
            Recipe::Opaque if self.printed[value].role == Role::Undefined => self.definition(value),
            Recipe::Opaque => return,
            _ if self.is_inline(value) => return,
            _ if self.values.is_shared(value) => {
                format!("{} = {}", self.name(value), self.literal(value))
            }
            _ => self.computation(value),
        };
        self.printer.indented(format!("let {text}"));
    }

    /// A value with its recipe: `%x: i32 = add %a, %b`.
    pub(super) fn computation(&mut self, value: ValueId) -> String {
        let values = self.values;
        values
            .operands(value)
            .iter()
            .for_each(|&operand| self.prepare(operand));
        let definition = self.definition(value);
        match values.recipe(value) {
            Recipe::Op(op, _) => format!(
                "{definition} = {op} {}",
                self.operands(values.operands(value))
            ),
            _ => format!("{definition} = {}", self.literal(value)),
        }
    }

    fn literal(&mut self, value: ValueId) -> String {
        let (values, ty) = (self.values, self.values.ty(value));
        match values.recipe(value) {
            Recipe::Opaque => self.name(value),
            Recipe::Undefined => format!("{ty} undef"),
            Recipe::Const(bits) => format!("{ty} {}", constant(ty, bits)),
            Recipe::Symbol(symbol, offset) => self.printer.symbol(symbol) + &addend(offset),
            Recipe::Slot(slot, offset) => format!("{slot}{}", addend(offset)),
            Recipe::Op(op, _) => format!("{ty} {op}({})", self.operands(values.operands(value))),
            Recipe::Held(place) if ty == Type::Int(place.bits) => self.place(place),
            Recipe::Held(place) => format!("{ty} {}", self.place_of(place, ty.bits().into())),
            // No valid function has one, so the parser has no need to read it.
            Recipe::Entry(place) => format!("{ty} entry({})", self.place(place)),
        }
    }
}

fn constant(ty: Type, bits: u64) -> String {
    match ty {
        Type::F32 if f32::from_bits(bits as u32).is_finite() => {
            format!("{:?}", f32::from_bits(bits as u32))
        }
        Type::F64 if f64::from_bits(bits).is_finite() => format!("{:?}", f64::from_bits(bits)),
        Type::Float(_) | Type::BF16 => format!("{bits:#x}"),
        Type::Int(2..=64) => ty.signed(bits).to_string(),
        Type::Int(_) => bits.to_string(),
    }
}
