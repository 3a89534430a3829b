//! Values: their names, their recipes, and their use as operands.
//!
//! A *literal* is an operand that is written out where it is used, such as `i32 5` or
//! `i64 add(%x, @table)`. Equal literals are one shared value, and the printer writes a shared
//! value as a literal unless it is large. Any other value has a name, whose type stands where code
//! defines it, or else on a `let` line.

use ir_core::{Error, Op, Recipe, Type, ValueId, VariableAddress};

use super::constants::{format_constant, type_named};
use crate::lexer::{TokenKind, numbered};
use crate::parser::{NamedValue, Parser, ROUND};
use crate::printer::{BodyPrinter, Role, addend, commas};
use crate::tokens::{Parsed, TokenIndex};

/// How deep the parser lets an expression nest, which bounds its recursion.
const MAX_DEPTH: usize = 100;

/// How many operations the printer puts in one literal. Without a limit, values that share their
/// operands could make the text grow exponentially.
const MAX_INLINE_OPERATIONS: usize = 6;

/// Why the text gives a name's type.
#[derive(Clone, Copy, PartialEq)]
enum Mention {
    /// The value is a parameter or a result here, which may happen only once.
    Definition,
    /// The type is only stated, which may happen any number of times.
    Declaration,
}

/// An operand that is written out in place.
struct Literal {
    ty: Type,
    recipe: Recipe,
}

// Names.

impl Parser<'_> {
    /// Reads a value's name. A new name gets a value, with a placeholder for its type.
    fn value_name(&mut self) -> Parsed<&mut NamedValue> {
        let first_token = self.input.cursor();
        let name = self.input.name(TokenKind::Value)?;
        let values = &mut self.body.values;
        let new_value = || NamedValue {
            value: values.opaque(Type::BOOL),
            first_token,
            has_type: false,
            is_defined: false,
        };
        Ok(self.body.value_names.entry(name).or_insert_with(new_value))
    }

    /// Gives a type to the value that an earlier token names.
    fn declare_value(&mut self, name: TokenIndex, ty: Type, mention: Mention) -> Parsed<ValueId> {
        let is_definition = mention == Mention::Definition;
        let resume_at = self.input.cursor();
        self.input.seek(name);
        let named = self.value_name()?;
        let before = *named;
        named.has_type = true;
        named.is_defined |= is_definition;
        self.input.seek(resume_at);

        if before.is_defined && is_definition {
            return Err(self.input.reject_at(name, "is defined twice"));
        }
        let earlier_type = self.body.values.ty(before.value);
        if before.has_type && earlier_type != ty {
            let complaint = format!("already has type {earlier_type}");
            return Err(self.input.reject_at(name, &complaint));
        }
        self.body.values.set_type(before.value, ty);
        Ok(before.value)
    }

    /// Reads a name with its type, as in `%x: i32`.
    fn typed_name(&mut self, mention: Mention) -> Parsed<ValueId> {
        let name = self.input.cursor();
        self.input.take(TokenKind::Value)?;
        if !self.input.eat(":") {
            return Err(self.input.expected("`:` and the value's type"));
        }
        let ty = self.ty()?;
        self.declare_value(name, ty, mention)
    }

    /// Reads a parameter or a result.
    pub(super) fn definition(&mut self) -> Parsed<ValueId> {
        self.typed_name(Mention::Definition)
    }

    /// Reads the value that is put in a place: an operand, or a name with its type.
    pub(super) fn placed_value(&mut self) -> Parsed<ValueId> {
        let has_type = self.input.kind() == TokenKind::Value && self.input.peek_ahead(1) == ":";
        if has_type {
            self.typed_name(Mention::Declaration)
        } else {
            self.operand()
        }
    }

    /// Reports the first name in the function that was used and never given a type.
    pub(super) fn check_values_are_declared(&self) -> Parsed {
        let untyped = self
            .body
            .value_names
            .values()
            .filter(|named| !named.has_type);
        let Some(first) = untyped.map(|named| named.first_token).min() else {
            return Ok(());
        };
        let complaint = "is not defined, and has no `let`";
        Err(self.input.reject_at(first, complaint))
    }
}

// Recipes and operands.

impl Parser<'_> {
    /// Reads what follows the word `let`: `%x = literal`, `%x: type` or `%x: type = recipe`.
    pub(super) fn let_definition(&mut self) -> Parsed {
        if self.input.peek_ahead(1) == "=" {
            return self.named_literal();
        }
        let name = self.input.cursor();
        let value = self.typed_name(Mention::Declaration)?;
        if self.input.eat("=") {
            self.recipe_of(name, value)?;
        }
        Ok(())
    }

    /// Reads `%x = literal`, which gives a name to a shared value.
    fn named_literal(&mut self) -> Parsed {
        let name = self.input.cursor();
        self.input.take(TokenKind::Value)?;
        let literal = self.assigned(Self::literal)?;
        let value = self.declare_value(name, literal.ty, Mention::Declaration)?;
        self.give_recipe(name, value, literal.recipe)?;
        self.body.values.share(value);
        Ok(())
    }

    /// Reads the recipe of `value`, whose name is an earlier token.
    pub(super) fn recipe_of(&mut self, name: TokenIndex, value: ValueId) -> Parsed {
        let start = self.input.offset();
        let recipe = if let Some(op) = self.input.read(Op::from_name) {
            let operands = self.rest_of_line(Self::operand)?;
            operation(op, &operands, start)?
        } else if self.input.kind() == TokenKind::Value {
            return Err(self.input.expected("an operation, such as `copy`"));
        } else {
            let literal = self.literal()?;
            // This checks that the literal has the type that the name was given.
            self.declare_value(name, literal.ty, Mention::Declaration)?;
            literal.recipe
        };
        self.give_recipe(name, value, recipe)
    }

    fn give_recipe(&mut self, name: TokenIndex, value: ValueId, recipe: Recipe) -> Parsed {
        if self.body.values.recipe(value) != Recipe::Opaque {
            return Err(self.input.reject_at(name, "is defined twice"));
        }
        self.body.values.set_recipe(value, recipe);
        Ok(())
    }

    /// Reads a name or a literal.
    pub(super) fn operand(&mut self) -> Parsed<ValueId> {
        if self.input.kind() == TokenKind::Value {
            return Ok(self.value_name()?.value);
        }
        let literal = self.literal()?;
        Ok(self.body.values.intern(literal.ty, literal.recipe))
    }

    /// Reads a literal. An address or a place implies its type, and any other begins with it.
    fn literal(&mut self) -> Parsed<Literal> {
        if self.input.kind() == TokenKind::Storage {
            let place = self.place()?;
            return Ok(Literal {
                ty: Type::Int(place.bits),
                recipe: Recipe::Held(place),
            });
        }
        if let Some(recipe) = self.address_literal()? {
            let ty = self.module.target.address_type();
            return Ok(Literal { ty, recipe });
        }
        let wanted = "an operand, such as `%x` or `i32 5`";
        let ty = self.input.require(wanted, type_named)?;
        let recipe = self.typed_literal(ty)?;
        Ok(Literal { ty, recipe })
    }

    /// Reads the address of a symbol, a slot or a variable, if one comes next.
    fn address_literal(&mut self) -> Parsed<Option<Recipe>> {
        if self.input.kind() == TokenKind::Symbol {
            let symbol = self.symbol()?;
            let offset = self.input.addend()?;
            return Ok(Some(Recipe::Symbol(symbol, offset)));
        }
        if numbered(self.input.peek(), "slot").is_some() {
            let slot = self.slot()?;
            let offset = self.input.addend()?;
            return Ok(Some(Recipe::Slot(slot, offset)));
        }
        if self.input.kind() == TokenKind::Entity {
            let variable = self.instance()?;
            let offset = self.input.addend()?;
            return Ok(Some(Recipe::Variable(VariableAddress::new(
                variable, offset,
            ))));
        }
        Ok(None)
    }

    /// Reads what follows the type of a literal.
    fn typed_literal(&mut self, ty: Type) -> Parsed<Recipe> {
        let start = self.input.offset();
        if let Some(op) = self.input.read(Op::from_name) {
            let operands = self.nested_operands()?;
            operation(op, &operands, start)
        } else if self.input.eat("undef") {
            Ok(Recipe::Undefined)
        } else if self.input.kind() == TokenKind::Storage {
            let storage = self.storage()?;
            self.place_in(storage, ty.bits().into()).map(Recipe::Held)
        } else if ty.is_vector() && self.input.peek() == "[" {
            self.constant_lanes(ty)
        } else {
            self.constant(ty).map(Recipe::Const)
        }
    }

    /// Reads the bracketed operands of an operation within a literal.
    fn nested_operands(&mut self) -> Parsed<Vec<ValueId>> {
        self.body.expression_depth += 1;
        if self.body.expression_depth > MAX_DEPTH {
            let complaint = format!("is nested more than {MAX_DEPTH} deep: name a part with `let`");
            return Err(self.input.reject(&complaint));
        }
        let operands = self.list(ROUND, Self::operand)?;
        self.body.expression_depth -= 1;
        Ok(operands)
    }
}

/// Makes the recipe of an operation. `start` is the offset in the text that an error points to.
fn operation(op: Op, operands: &[ValueId], start: usize) -> Parsed<Recipe> {
    let count = operands.len();
    let arity = op.arity();
    if count != arity {
        let message = format!("the number of operands of `{op}` is {count}, and must be {arity}");
        return Err(Error::at(start, message));
    }
    Ok(Recipe::op(op, operands))
}

// Printing.

/// A step of the depth-first walk that prints `let` lines.
enum Visit {
    /// The value's operands have yet to be visited.
    Enter(ValueId),
    /// The value's operands have their lines, so its own can follow.
    Leave(ValueId),
}

impl BodyPrinter<'_, '_> {
    /// Records how the code defines `values`. Call it before anything of the function is printed.
    pub(super) fn set_role(&mut self, role: Role, values: &[ValueId]) {
        for &value in values {
            self.printed[value].role = role;
        }
    }

    /// The name of a value, which gets the next number if this is its first mention.
    fn name(&mut self, value: ValueId) -> String {
        if let Some(number) = self.printed[value].number {
            return format!("%{number}");
        }
        let number = self.name_count;
        self.name_count += 1;
        self.printed[value].number = Some(number);
        format!("%{number}")
    }

    /// Formats a name with its type, as in `%0: i32`.
    pub(super) fn definition(&mut self, value: ValueId) -> String {
        self.print_lets(value);
        format!("{}: {}", self.name(value), self.values.ty(value))
    }

    pub(super) fn definitions(&mut self, values: &[ValueId]) -> String {
        commas(values.iter().map(|&value| self.definition(value)))
    }

    /// Formats a value that is put in a place, with its type if no other line gives that.
    pub(super) fn placed_value(&mut self, value: ValueId) -> String {
        let has_recipe = self.values.recipe(value) != Recipe::Opaque;
        if has_recipe || self.printed[value].role != Role::Placed {
            return self.operand(value);
        }
        self.printed[value].role = Role::Defined;
        self.definition(value)
    }

    /// Formats a use of a value, after printing any `let` lines that it needs.
    pub(super) fn operand(&mut self, value: ValueId) -> String {
        self.print_lets(value);
        if self.is_inline(value) {
            self.literal(value)
        } else {
            self.name(value)
        }
    }

    pub(super) fn operands(&mut self, values: &[ValueId]) -> String {
        commas(values.iter().map(|&value| self.operand(value)))
    }

    /// Whether a value could be written as a literal, however large that would be.
    fn can_be_literal(&self, value: ValueId) -> bool {
        let is_defined_by_code = matches!(self.printed[value].role, Role::Defined | Role::Computed);
        let has_recipe = self.values.recipe(value) != Recipe::Opaque;
        !is_defined_by_code && has_recipe && self.values.is_shared(value)
    }

    /// Whether a value is written as a literal wherever it is used.
    fn is_inline(&self, value: ValueId) -> bool {
        if !self.can_be_literal(value) {
            return false;
        }
        let mut operations = 0;
        let mut pending = vec![value];
        while let Some(part) = pending.pop() {
            let operands = self.values.operands(part);
            if operands.is_empty() || !self.can_be_literal(part) {
                continue;
            }
            operations += 1;
            if operations > MAX_INLINE_OPERATIONS {
                return false;
            }
            pending.extend(operands);
        }
        true
    }

    /// Prints the `let` lines that a value needs, with each operand's line before its user's.
    ///
    /// A chain of recipes may be very long, so the walk has its own stack and does not recurse.
    pub(super) fn print_lets(&mut self, root: ValueId) {
        let mut pending = vec![Visit::Enter(root)];
        while let Some(visit) = pending.pop() {
            match visit {
                Visit::Enter(value) => {
                    let printed = &mut self.printed[value];
                    if printed.role == Role::Computed || printed.has_lets {
                        continue;
                    }
                    printed.has_lets = true;
                    pending.push(Visit::Leave(value));
                    let operands = self.values.operands(value).iter();
                    pending.extend(operands.rev().copied().map(Visit::Enter));
                }
                Visit::Leave(value) => self.let_definition(value),
            }
        }
    }

    /// Prints a value's own `let` line, if it needs one.
    fn let_definition(&mut self, value: ValueId) {
        let text = if self.values.recipe(value) == Recipe::Opaque {
            if self.printed[value].role != Role::Undefined {
                return;
            }
            self.definition(value)
        } else if self.is_inline(value) {
            return;
        } else if self.values.is_shared(value) {
            let name = self.name(value);
            format!("{name} = {}", self.literal(value))
        } else {
            self.computation(value)
        };
        self.printer.indented(format!("let {text}"));
    }

    /// Formats a value with its recipe, as in `%2: i32 = add %0, %1`.
    pub(super) fn computation(&mut self, value: ValueId) -> String {
        let operands = self.values.operands(value);
        for &operand in operands {
            self.print_lets(operand);
        }
        let definition = self.definition(value);
        match self.values.recipe(value) {
            Recipe::Op(op, _) => format!("{definition} = {op} {}", self.operands(operands)),
            _ => format!("{definition} = {}", self.literal(value)),
        }
    }

    fn literal(&mut self, value: ValueId) -> String {
        let values = self.values;
        let ty = values.ty(value);
        match values.recipe(value) {
            Recipe::Opaque => self.name(value),
            Recipe::Undefined => format!("{ty} undef"),
            Recipe::Const(bits) => format!("{ty} {}", format_constant(ty, bits)),
            Recipe::Lanes(id) => {
                let lanes = values.lane_list(id).iter();
                let lanes = lanes.map(|&bits| format_constant(ty.lane(), bits));
                format!("{ty} [{}]", commas(lanes))
            }
            Recipe::Symbol(symbol, offset) => self.printer.symbol(symbol) + &addend(offset),
            Recipe::Slot(slot, offset) => format!("{slot}{}", addend(offset)),
            Recipe::Variable(address) => {
                self.printer.instance(address.variable()) + &addend(address.offset.into())
            }
            Recipe::Op(op, _) => format!("{ty} {op}({})", self.operands(values.operands(value))),
            Recipe::Held(place) if ty == Type::Int(place.bits) => self.place(place),
            Recipe::Held(place) => {
                format!("{ty} {}", self.place_with_default(place, ty.bits().into()))
            }
            // No valid function has an entry value as a recipe, so the parser does not read this.
            Recipe::Entry(place) => format!("{ty} entry({})", self.place(place)),
        }
    }
}
