//! The table of a function's `%names`.
//!
//! A name that is used before its definition gets placeholders, which the definition replaces.
//!
//! Invariant: every use of a name, and its definition, agree on the types of its scalars.

use ir_core::{Recipe, Type, ValueId, Values};

use crate::Result;
use crate::syntax::{Cursor, Name, NameMap};
use crate::types::Scalars;

struct Local {
    scalars: Scalars,
    /// While this is false, the scalars are placeholders.
    is_defined: bool,
}

/// The first use of a name that was not defined yet.
struct ForwardReference<'a> {
    name: Name<'a>,
    at: Cursor<'a>,
}

pub(super) struct Locals<'a> {
    table: NameMap<'a, Local>,
    forward_references: Vec<ForwardReference<'a>>,
    /// The number of the next value or block that has no name.
    next_number: u32,
}

impl<'a> Locals<'a> {
    /// Makes a table for a body of `text_size` bytes.
    pub(super) fn new(text_size: usize) -> Self {
        Self {
            table: NameMap::for_body(text_size),
            forward_references: Vec::new(),
            next_number: 0,
        }
    }

    /// Returns the name of a value or a block. One that has no name takes the next number.
    pub(super) fn name_or_next_number(&mut self, name: Option<Name<'a>>) -> Name<'a> {
        let name = name.unwrap_or(Name::Number(self.next_number));
        if let Name::Number(number) = name {
            self.next_number = number.saturating_add(1);
        }
        name
    }

    /// Defines a name, and replaces the placeholders of its earlier uses.
    pub(super) fn define(
        &mut self,
        name: Name<'a>,
        scalars: Scalars,
        values: &mut Values,
        at: &Cursor<'a>,
    ) -> Result<()> {
        if let Some(earlier) = self.table.get(&name) {
            if earlier.is_defined {
                return Err(at.error(format!("`%{name}` is defined twice")));
            }
            if !have_same_types(values, &earlier.scalars, &scalars) {
                let message = format!("`%{name}` was used with another type than it has here");
                return Err(at.error(message));
            }
            for (&placeholder, &value) in earlier.scalars.iter().zip(&scalars) {
                // Unreachable code may define a value as itself.
                if values.resolve(value) == placeholder {
                    values.set_recipe(placeholder, Recipe::Undefined);
                } else {
                    values.replace(placeholder, value);
                }
            }
        }
        let local = Local {
            scalars,
            is_defined: true,
        };
        self.table.insert(name, local);
        Ok(())
    }

    /// Returns the scalars for a use of a name, which the text says have these types.
    pub(super) fn use_name(
        &mut self,
        name: Name<'a>,
        types: &[Type],
        values: &mut Values,
        at: Cursor<'a>,
    ) -> Result<Scalars> {
        if let Some(local) = self.table.get(&name) {
            if !have_types(values, &local.scalars, types) {
                let message = format!("`%{name}` does not have the type that is written before it");
                return Err(at.error(message));
            }
            return Ok(Scalars::from_slice(&local.scalars));
        }
        let placeholders: Scalars = types.iter().map(|&ty| values.opaque(ty)).collect();
        let local = Local {
            scalars: placeholders.clone(),
            is_defined: false,
        };
        self.table.insert(name.clone(), local);
        self.forward_references.push(ForwardReference { name, at });
        Ok(placeholders)
    }

    /// Does the same for a name that stands for one scalar, which most do.
    #[inline]
    pub(super) fn use_scalar(
        &mut self,
        name: Name<'a>,
        ty: Type,
        values: &mut Values,
        at: Cursor<'a>,
    ) -> Result<ValueId> {
        if let Some(local) = self.table.get(&name)
            && let [scalar] = local.scalars[..]
            && values.ty(scalar) == ty
        {
            return Ok(scalar);
        }
        Ok(self.use_name(name, &[ty], values, at)?[0])
    }

    /// The scalars of a name, if it has been defined.
    pub(super) fn defined(&self, name: &Name<'a>) -> Option<&Scalars> {
        let local = self.table.get(name)?;
        local.is_defined.then_some(&local.scalars)
    }

    /// Reports the first name that was used but never defined.
    pub(super) fn check_all_defined(&self) -> Result<()> {
        for ForwardReference { name, at } in &self.forward_references {
            if self.defined(name).is_none() {
                return Err(at.error(format!("`%{name}` is not defined")));
            }
        }
        Ok(())
    }
}

/// Whether `scalars` have exactly these types, in order.
pub(super) fn have_types(values: &Values, scalars: &[ValueId], types: &[Type]) -> bool {
    let actual = scalars.iter().map(|&scalar| values.ty(scalar));
    actual.eq(types.iter().copied())
}

pub(super) fn have_same_types(values: &Values, a: &[ValueId], b: &[ValueId]) -> bool {
    let type_of = |&scalar: &ValueId| values.ty(scalar);
    a.iter().map(type_of).eq(b.iter().map(type_of))
}
