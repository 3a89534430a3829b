//! Finds the values of a function's string attributes, which its set of flags does not keep.

use rustc_hash::FxHashMap;

use crate::Result;
use crate::attributes::{FunctionAttributes, StringAttribute};
use crate::symbols::{Prototype, Symbols};
use crate::syntax::{Cursor, Name, Outline};

/// The string attributes of each attribute group, each with a cursor at it.
pub(crate) struct GroupTexts<'a>(FxHashMap<Name<'a>, Vec<(StringAttribute, Cursor<'a>)>>);

impl<'a> GroupTexts<'a> {
    pub(crate) fn new(outline: &Outline<'a>) -> Result<Self> {
        let mut groups = FxHashMap::default();
        for group in &outline.attribute_groups {
            let mut attributes = Vec::new();
            let mut cursor = group.text;
            while !cursor.is_at_end() {
                attributes.extend(next_string(&mut cursor)?);
            }
            groups.insert(group.name.clone(), attributes);
        }
        Ok(Self(groups))
    }

    /// The value of a function's attribute, if it has that one.
    pub(crate) fn get(&self, prototype: &Prototype<'a>, key: &str) -> Result<Option<String>> {
        self.value_in(prototype.attribute_text, key)
    }

    /// The value of an attribute among those at `attributes`, or in their groups.
    pub(crate) fn value_in(&self, attributes: Cursor<'a>, key: &str) -> Result<Option<String>> {
        let mut value = None;
        self.for_each_string(attributes, |attribute, _| {
            if attribute.key == key {
                value = Some(attribute.value.clone());
            }
            Ok(())
        })?;
        Ok(value)
    }

    /// The value of an attribute that has to be a number.
    pub(crate) fn number(&self, prototype: &Prototype<'a>, key: &str) -> Result<Option<u64>> {
        let Some(text) = self.get(prototype, key)? else {
            return Ok(None);
        };
        let at = prototype.attribute_text;
        let error = |_| at.error(format!("attribute `{key}` has to be a number"));
        text.parse().map(Some).map_err(error)
    }

    /// Visits the string attributes between a function's parameters and its body, with those of its
    /// groups. `visit` also gets a cursor at the attribute.
    pub(crate) fn for_each_string(
        &self,
        mut cursor: Cursor<'a>,
        mut visit: impl FnMut(&StringAttribute, Cursor<'a>) -> Result<()>,
    ) -> Result<()> {
        while !cursor.is_at_end() && cursor.peek() != b'{' {
            if cursor.peek() == b'#' {
                let name = cursor.name(b'#')?;
                for (attribute, at) in self.0.get(&name).into_iter().flatten() {
                    visit(attribute, *at)?;
                }
            } else if let Some((attribute, at)) = next_string(&mut cursor)? {
                visit(&attribute, at)?;
            }
        }
        Ok(())
    }
}

/// Reads a string attribute and returns it with a cursor at it, or skips any other token.
fn next_string<'a>(cursor: &mut Cursor<'a>) -> Result<Option<(StringAttribute, Cursor<'a>)>> {
    let start = *cursor;
    if cursor.peek() != b'"' {
        cursor.skip_token()?;
        return Ok(None);
    }
    Ok(Some((StringAttribute::parse(cursor)?, start)))
}

/// Records what C's `warning` and `error` attributes have to say about calls to each function.
pub(crate) fn mark_callees<'a>(groups: &GroupTexts<'a>, symbols: &mut Symbols<'a>) -> Result<()> {
    for (id, prototype) in symbols.prototypes.iter() {
        let Some(prototype) = prototype else { continue };
        if !prototype.attributes.has(FunctionAttributes::REPORTS_CALLS) {
            continue;
        }
        let symbol = &mut symbols.table[id];
        groups.for_each_string(prototype.attribute_text, |attribute, _| {
            match attribute.key.as_str() {
                "dontcall-warn" => symbol.call_warning = Some(attribute.value.clone()),
                "dontcall-error" => symbol.call_error = Some(attribute.value.clone()),
                _ => {}
            }
            Ok(())
        })?;
    }
    Ok(())
}
