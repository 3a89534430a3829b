//! The shapes of arrays, strings and ranges, which may be known only at run time.
//!
//! A lower bound that is not stated stays so, because its default depends on the language.

use ir_core::source::{Attr, AttrValue, OperandKind, Operation, Operator, Tag};

use super::Reader;
use crate::Result;
use crate::debug::expression::number;
use crate::syntax::Cursor;

impl<'a> Reader<'a, '_> {
    /// Reads the bounds of one dimension, or of all those of an array whose rank is not known.
    pub(super) fn subrange(&mut self, tag: Tag) -> Result<Tag> {
        self.set_shape(Attr::LowerBound, "lowerBound")?;
        match self.end_of_dimension("count")? {
            // A count of -1 stands for an unknown one.
            None | Some(AttrValue::Signed(..0)) => {}
            Some(AttrValue::Signed(count)) => self.set_unsigned(Attr::Count, count as u64),
            Some(count) => self.set(Attr::Count, count),
        }
        if let Some(last) = self.end_of_dimension("upperBound")? {
            self.set(Attr::UpperBound, last);
        }
        self.set_shape(Attr::Stride, "stride")?;
        Ok(tag)
    }

    /// An end that cannot be expressed is left unknown. That of a scalable vector is in a register.
    fn end_of_dimension(&self, key: &str) -> Result<Option<AttrValue>> {
        match self.fields.get(key) {
            Some(field) => self.shape_value(field),
            None => Ok(None),
        }
    }

    /// Says how a debugger finds the elements of an array.
    pub(super) fn array_layout(&mut self) -> Result<()> {
        self.set_dynamic(Attr::DataLocation, "dataLocation")?;
        self.set_shape(Attr::Associated, "associated")?;
        self.set_shape(Attr::Allocated, "allocated")?;
        self.set_shape(Attr::Rank, "rank")?;
        self.set_shape(Attr::BitStride, "bitStride")
    }

    pub(super) fn range_type(&mut self) -> Result<Tag> {
        self.set_type(self.fields.get("baseType"))?;
        self.set_nonzero(Attr::Size, self.byte_size()?);
        self.set_dynamic(Attr::BitSize, "size")?;
        self.set_shape(Attr::LowerBound, "lowerBound")?;
        self.set_shape(Attr::UpperBound, "upperBound")?;
        self.set_shape(Attr::BitStride, "stride")?;
        self.set_shape(Attr::Bias, "bias")?;
        Ok(Tag::RangeType)
    }

    pub(super) fn string_type(&mut self) -> Result<Tag> {
        if self.is_dynamic("stringLength") {
            self.set_dynamic(Attr::StringLength, "stringLength")?;
        } else if self.is_dynamic("stringLengthExpression") {
            self.set_dynamic(Attr::StringLength, "stringLengthExpression")?;
        } else {
            self.set_size()?;
        }
        self.set_dynamic(Attr::DataLocation, "stringLocationExpression")?;
        self.set_dwarf_constant(Attr::Encoding, self.fields.get("encoding"))?;
        Ok(Tag::String)
    }

    /// Whether a field names a variable or an expression, as opposed to being a number or absent.
    pub(super) fn is_dynamic(&self, key: &str) -> bool {
        self.fields.get(key).is_some_and(|it| it.peek() == b'!')
    }

    /// Copies a field if it is a variable or an expression.
    pub(super) fn set_dynamic(&mut self, attr: Attr, key: &str) -> Result<()> {
        if let Some(field) = self.fields.get(key).filter(|it| it.peek() == b'!') {
            let value = self.dynamic_value(field)?;
            self.set(attr, value.ok_or_else(|| unsupported(field))?);
        }
        Ok(())
    }

    /// Copies a field that is a number, a variable or an expression.
    fn set_shape(&mut self, attr: Attr, key: &str) -> Result<()> {
        if let Some(field) = self.fields.get(key) {
            let value = self.shape_value(field)?;
            self.set(attr, value.ok_or_else(|| unsupported(field))?);
        }
        Ok(())
    }

    /// Returns `None` for a value that cannot be expressed.
    fn shape_value(&self, mut field: Cursor<'a>) -> Result<Option<AttrValue>> {
        if field.peek() != b'!' {
            // Some fields give a number its type, as in `i64 7`.
            field.skip_words(|word| word.starts_with('i'));
            return Ok(field.peek_word().parse().ok().map(AttrValue::Signed));
        }
        let value = self.dynamic_value(field)?;
        if let Some(AttrValue::Expression(operations)) = &value
            && let [first, rest @ ..] = &operations[..]
            && let Some(constant) = first.as_constant()
            && rest.iter().all(|it| it.operator.name == "stack_value")
        {
            return Ok(Some(AttrValue::Signed(constant)));
        }
        Ok(value)
    }

    fn dynamic_value(&self, mut field: Cursor<'a>) -> Result<Option<AttrValue>> {
        if self.kind_at(field)? != "DIExpression" {
            return Ok(Some(AttrValue::Entity(self.nodes.entity_at(field)?)));
        }
        let mut node = self.nodes.parse_node(&mut field)?;
        node.expect(b'!')?;
        node.expect_word("DIExpression")?;
        let mut words = Vec::new();
        node.list(*b"()", |cursor| {
            words.push(cursor.word());
            Ok(())
        })?;
        Ok(parse_operations(&words).map(AttrValue::Expression))
    }
}

fn unsupported(field: Cursor<'_>) -> ir_core::Error {
    field.unsupported("this number or expression in a type")
}

fn parse_operations(words: &[&str]) -> Option<Box<[Operation]>> {
    let mut operations = Vec::new();
    let mut words = words.iter();
    while let Some(word) = words.next() {
        let name = word.strip_prefix("DW_OP_")?;
        if let Some(literal) = name.strip_prefix("lit") {
            operations.push(Operation::constant(number(literal)?));
            continue;
        }
        let operator = Operator::from_name(name)?;
        let operand = match operator.operand {
            OperandKind::None => 0,
            _ => number(words.next()?)?,
        };
        operations.push(Operation { operator, operand });
    }
    (!operations.is_empty()).then(|| operations.into())
}
