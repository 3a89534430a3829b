//! The expressions by which a type depends on an object, such as the one that reads an array's
//! length from its descriptor.
//!
//! They are programs for DWARF's stack machine (DWARF 5, section 2.5), kept as the front end gave
//! them. They name no register or symbol, so they hold wherever the object is.

/// One step of an expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operation {
    pub operator: &'static Operator,
    /// The operand's bits, or 0 if the operator takes none.
    pub operand: u64,
}

/// What follows an operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OperandKind {
    None,
    Unsigned,
    Signed,
    /// How many bytes to read.
    Size,
}

/// One of the DWARF operators that such an expression may use.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Operator {
    /// The name, without `DW_OP_`.
    pub name: &'static str,
    pub code: u8,
    pub operand: OperandKind,
    /// How many entries it takes from the stack.
    pub pops: usize,
    /// How many it then puts there.
    pub pushes: usize,
}

const DW_OP_LIT0: u64 = 0x30;

/// There is a `DW_OP_lit*` for each number below this.
const LITERAL_COUNT: u64 = 32;

const CONSTU: Operator = Operator::new("constu", 0x10, 0, 1).taking(OperandKind::Unsigned);
const CONSTS: Operator = Operator::new("consts", 0x11, 0, 1).taking(OperandKind::Signed);

const OPERATORS: &[Operator] = &[
    CONSTU,
    CONSTS,
    Operator::new("push_object_address", 0x97, 0, 1),
    Operator::new("deref", 0x06, 1, 1),
    Operator::new("deref_size", 0x94, 1, 1).taking(OperandKind::Size),
    Operator::new("plus_uconst", 0x23, 1, 1).taking(OperandKind::Unsigned),
    Operator::new("stack_value", 0x9f, 1, 1),
    Operator::new("dup", 0x12, 1, 2),
    Operator::new("drop", 0x13, 1, 0),
    Operator::new("over", 0x14, 2, 3),
    Operator::new("swap", 0x16, 2, 2),
    Operator::new("rot", 0x17, 3, 3),
    Operator::new("abs", 0x19, 1, 1),
    Operator::new("neg", 0x1f, 1, 1),
    Operator::new("not", 0x20, 1, 1),
    Operator::new("and", 0x1a, 2, 1),
    Operator::new("div", 0x1b, 2, 1),
    Operator::new("minus", 0x1c, 2, 1),
    Operator::new("mod", 0x1d, 2, 1),
    Operator::new("mul", 0x1e, 2, 1),
    Operator::new("or", 0x21, 2, 1),
    Operator::new("plus", 0x22, 2, 1),
    Operator::new("shl", 0x24, 2, 1),
    Operator::new("shr", 0x25, 2, 1),
    Operator::new("shra", 0x26, 2, 1),
    Operator::new("xor", 0x27, 2, 1),
    Operator::new("eq", 0x29, 2, 1),
    Operator::new("ge", 0x2a, 2, 1),
    Operator::new("gt", 0x2b, 2, 1),
    Operator::new("le", 0x2c, 2, 1),
    Operator::new("lt", 0x2d, 2, 1),
    Operator::new("ne", 0x2e, 2, 1),
];

impl Operator {
    const fn new(name: &'static str, code: u8, pops: usize, pushes: usize) -> Self {
        Self {
            name,
            code,
            operand: OperandKind::None,
            pops,
            pushes,
        }
    }

    const fn taking(self, operand: OperandKind) -> Self {
        Self { operand, ..self }
    }

    pub fn from_name(name: &str) -> Option<&'static Self> {
        OPERATORS.iter().find(|operator| operator.name == name)
    }

    pub fn from_code(code: u64) -> Option<&'static Self> {
        OPERATORS.iter().find(|it| u64::from(it.code) == code)
    }
}

impl Operation {
    /// The operation that pushes a number.
    pub fn constant(number: u64) -> Self {
        Self {
            operator: &CONSTU,
            operand: number,
        }
    }

    /// The operation that a `DW_OP_lit*` code stands for.
    pub fn from_literal_code(code: u64) -> Option<Self> {
        let number = code.checked_sub(DW_OP_LIT0)?;
        (number < LITERAL_COUNT).then(|| Self::constant(number))
    }

    /// The number that this operation pushes, if it is a constant.
    pub fn as_constant(self) -> Option<i64> {
        let is_constant = [CONSTU.code, CONSTS.code].contains(&self.operator.code);
        is_constant.then_some(self.operand as i64)
    }

    /// The `DW_OP_lit*` code that does the same, if there is one.
    pub fn literal_code(self) -> Option<u8> {
        let number = self.as_constant()? as u64;
        (number < LITERAL_COUNT).then(|| (DW_OP_LIT0 + number) as u8)
    }
}
