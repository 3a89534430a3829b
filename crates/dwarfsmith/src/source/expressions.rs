//! Describes the expressions by which a debugger finds the shape of an object from the object.

use ir_core::source::{AttrValue, OperandKind, Operation, Operator};

use crate::Module;

/// A number or an address that a debugger computes, made by [`Module::type_expression`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TypeExpression(usize);

/// # Describing types that depend on the object
impl Module {
    /// Makes a DWARF expression for a bound, a length or the like that is kept in the object
    /// itself, as in a Fortran descriptor. gdb evaluates these, and lldb does not.
    ///
    /// `words` has the `DW_OP_*` number of each operation, followed by its operand if it takes one.
    /// An operation may push a literal, a `constu`, a `consts` or the object's address, read memory,
    /// do arithmetic, compare, or `dup`, `drop`, `over`, `swap` or `rot` the stack.
    ///
    /// ```
    /// # use dwarfsmith::{Attribute, Dimension, Encoding, Module, Target};
    /// # let mut module = Module::new(Target::from_triple("x86_64-unknown-linux-gnu")?);
    /// # let int = module.base_type("int", Encoding::Signed, 4);
    /// const OBJECT: u64 = 0x97; // DW_OP_push_object_address
    /// const PLUS: u64 = 0x23; // DW_OP_plus_uconst
    /// const DEREF: u64 = 0x06; // DW_OP_deref
    ///
    /// // A slice is the address of its elements, and then their number.
    /// let address = module.type_expression(&[OBJECT, DEREF]);
    /// let count = module.type_expression(&[OBJECT, PLUS, 8, DEREF]);
    /// let slice = module.array_type_with(int, &[Dimension::count(count)]);
    /// module.set_attribute(slice, Attribute::DataLocation(address.into()));
    /// # Ok::<(), dwarfsmith::Error>(())
    /// ```
    pub fn type_expression(&mut self, words: &[u64]) -> TypeExpression {
        let operations = parse_operations(words).unwrap_or_else(|message| {
            self.record_mistake(message);
            Vec::new()
        });
        let expressions = &mut self.description.expressions;
        expressions.push(operations.into());
        TypeExpression(expressions.len() - 1)
    }

    pub(super) fn expression_value(&mut self, expression: TypeExpression) -> Option<AttrValue> {
        let Some(operations) = self.description.expressions.get(expression.0) else {
            self.record_mistake("an expression belongs to another module");
            return None;
        };
        Some(AttrValue::Expression(operations.clone()))
    }
}

fn parse_operations(words: &[u64]) -> Result<Vec<Operation>, String> {
    let mut operations = Vec::new();
    let mut words = words.iter().copied();
    while let Some(code) = words.next() {
        if let Some(literal) = Operation::from_literal_code(code) {
            operations.push(literal);
            continue;
        }
        let Some(operator) = Operator::from_code(code) else {
            return Err(format!(
                "a type's expression cannot have the operation {code:#x}"
            ));
        };
        let operand = match operator.operand {
            OperandKind::None => Some(0),
            _ => words.next(),
        };
        let Some(operand) = operand else {
            return Err(format!("`DW_OP_{}` lacks its operand", operator.name));
        };
        operations.push(Operation { operator, operand });
    }
    Ok(operations)
}
