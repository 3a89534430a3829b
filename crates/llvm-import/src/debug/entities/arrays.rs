//! The dimensions of arrays.
//!
//! A lower bound that is not stated stays so, because its default depends on the language.

use ir_core::source::{Attr, AttrValue, Tag};

use super::Reader;
use crate::Result;
use crate::debug::expression::{Expression, Operation};
use crate::syntax::Cursor;

impl<'a> Reader<'a, '_> {
    /// Reads the bounds of one dimension. An end that cannot be expressed is left unknown.
    pub(super) fn subrange(&mut self) -> Result<Tag> {
        const FIELDS: [(&str, Attr); 4] = [
            ("lowerBound", Attr::LowerBound),
            ("count", Attr::Count),
            ("upperBound", Attr::UpperBound),
            ("stride", Attr::Stride),
        ];
        for (key, attr) in FIELDS {
            let Some(field) = self.fields.get(key) else {
                continue;
            };
            match (attr, self.bound(field)?) {
                // A count of -1 stands for an unknown one.
                (_, None) | (Attr::Count, Some(AttrValue::Signed(..0))) => {}
                (Attr::Count, Some(AttrValue::Signed(count))) => {
                    self.set_unsigned(attr, count as u64)
                }
                (_, Some(value)) => self.set(attr, value),
            }
        }
        Ok(Tag::Subrange)
    }

    /// Whether finding the elements of this array takes something that we cannot express, such as
    /// the expressions that read a Fortran descriptor.
    pub(super) fn has_unknown_layout(&self) -> Result<bool> {
        const DYNAMIC_FIELDS: [&str; 5] = [
            "dataLocation",
            "associated",
            "allocated",
            "rank",
            "bitStride",
        ];
        if DYNAMIC_FIELDS
            .iter()
            .any(|key| self.fields.get(key).is_some())
        {
            return Ok(true);
        }
        for reference in self.nodes.list(self.fields, "elements")? {
            let dimension = self.nodes.fields_at(reference)?;
            if dimension.kind == "DIGenericSubrange" {
                return Ok(true);
            }
            for field in ["lowerBound", "stride"]
                .iter()
                .filter_map(|key| dimension.get(key))
            {
                if self.bound(field)?.is_none() {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// A bound that is a number, a variable, or an expression that is just a number.
    fn bound(&self, mut field: Cursor<'a>) -> Result<Option<AttrValue>> {
        if field.peek() != b'!' {
            return Ok(field.peek_word().parse().ok().map(AttrValue::Signed));
        }
        let mut reference = field;
        let mut node = self.nodes.parse_node(&mut reference)?;
        node.expect(b'!')?;
        Ok(match node.peek_word() {
            "DILocalVariable" | "DIGlobalVariable" => {
                Some(AttrValue::Entity(self.nodes.entity_at(field)?))
            }
            "DIExpression" => match Expression::parse(self.nodes, &mut field)?.operations[..] {
                [Operation::Push(number)] | [Operation::Push(number), Operation::StackValue] => {
                    Some(AttrValue::Signed(number.bits as i64))
                }
                _ => None,
            },
            _ => None,
        })
    }
}
