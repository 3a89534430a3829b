//! Describes arrays and strings, whose bounds may be known only at run time.

use ir_core::source::{Attr, AttrValue, EntityId, Tag};
use smallvec::smallvec;

use super::{Attrs, Entity, SourceType, TypeExpression, Variable, describe, named, number};
use crate::Module;

/// One of the numbers of a [`Dimension`], or another part of the shape of an array or a string. An
/// `i64`, a [`Variable`] and a [`TypeExpression`] each convert to one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ArrayBound {
    /// The number is known at compile time.
    Constant(i64),
    /// A debugger reads the number from this local or global variable. lldb reads only a count,
    /// and only from a local variable that has a name and is not a parameter.
    Variable(Entity),
    /// A debugger computes the number, usually from the object.
    Expression(TypeExpression),
}

impl From<i64> for ArrayBound {
    fn from(number: i64) -> Self {
        Self::Constant(number)
    }
}

impl From<Variable> for ArrayBound {
    fn from(variable: Variable) -> Self {
        Self::Variable(variable.into())
    }
}

impl From<TypeExpression> for ArrayBound {
    fn from(expression: TypeExpression) -> Self {
        Self::Expression(expression)
    }
}

/// The indices of one dimension of an array, for [`Module::array_type_with`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[must_use]
pub struct Dimension {
    count: Option<ArrayBound>,
    first: Option<ArrayBound>,
    last: Option<ArrayBound>,
    stride: Option<ArrayBound>,
}

impl Dimension {
    /// Makes a dimension of unknown length, like that of C's `int a[]`.
    pub fn unknown() -> Self {
        Self::default()
    }

    /// Makes a dimension of this many elements. The unit's language decides its first index.
    pub fn count(count: impl Into<ArrayBound>) -> Self {
        Self {
            count: Some(count.into()),
            ..Self::default()
        }
    }

    /// Makes a dimension whose indices run from `first` to `last`, both included.
    pub fn range(first: impl Into<ArrayBound>, last: impl Into<ArrayBound>) -> Self {
        Self {
            first: Some(first.into()),
            last: Some(last.into()),
            ..Self::default()
        }
    }

    /// Gives the distance between elements in bytes, if that is not their size.
    pub fn stride(mut self, bytes: impl Into<ArrayBound>) -> Self {
        self.stride = Some(bytes.into());
        self
    }

    /// The number of elements, if it is a constant and they have no gaps between them.
    fn packed_count(&self) -> Option<u64> {
        use ArrayBound::Constant;
        let count = match (self.count, self.first, self.last, self.stride) {
            (Some(Constant(count)), _, _, None) => count,
            (_, Some(Constant(first)), Some(Constant(last)), None) => {
                last.checked_sub(first)?.checked_add(1)?
            }
            _ => return None,
        };
        count.try_into().ok()
    }
}

/// # Describing arrays
impl Module {
    /// Describes an array of `count` elements.
    pub fn array_type(&mut self, element: SourceType, count: u64) -> SourceType {
        let array = self.add_array(element, Some(count));
        let attrs = smallvec![(Attr::Count, number(count))];
        self.add_child(array.0, Tag::Subrange, attrs);
        array
    }

    /// Describes an array that has several dimensions, outermost first, or whose bounds are not
    /// `0..count` for a constant `count`.
    ///
    /// ```
    /// # use dwarfsmith::{Attribute, Dimension, Encoding, Module, Target};
    /// # let mut module = Module::new(Target::from_triple("x86_64-unknown-linux-gnu")?);
    /// # let file = module.file("sum.c", ".");
    /// # let int = module.base_type("int", Encoding::Signed, 4);
    /// # let scope = module.function_scope("sum", file, 1, Some(int));
    /// // `int rows[n + 1][3];`. Bind `length` like any variable, and `rows` to its memory.
    /// let length = module.variable(scope, "__length", int, 2);
    /// module.set_attribute(length, Attribute::Artificial);
    /// let ty = module.array_type_with(int, &[Dimension::count(length), Dimension::count(3)]);
    /// let rows = module.variable(scope, "rows", ty, 2);
    /// # Ok::<(), dwarfsmith::Error>(())
    /// ```
    pub fn array_type_with(&mut self, element: SourceType, dimensions: &[Dimension]) -> SourceType {
        if dimensions.is_empty() {
            self.record_mistake("an array has no dimensions");
        }
        let multiply = |count: u64, next: &Dimension| count.checked_mul(next.packed_count()?);
        let array = self.add_array(element, dimensions.iter().try_fold(1, multiply));
        for dimension in dimensions {
            let bounds = [
                (Attr::Count, dimension.count),
                (Attr::LowerBound, dimension.first),
                (Attr::UpperBound, dimension.last),
                (Attr::Stride, dimension.stride),
            ];
            let mut attrs = Attrs::new();
            for (attr, bound) in bounds {
                let value = bound.and_then(|bound| self.bound_value(bound));
                attrs.extend(value.map(|value| (attr, value)));
            }
            self.add_child(array.0, Tag::Subrange, attrs);
        }
        array
    }

    /// Describes a string of `size` bytes, as in Fortran. [`Attribute::Length`] gives it a length that
    /// is known only at run time, in place of that.
    ///
    /// [`Attribute::Length`]: crate::Attribute::Length
    pub fn string_type(&mut self, name: &str, size: u64) -> SourceType {
        self.add_type(Tag::String, named(name, [(Attr::Size, number(size))]))
    }

    /// Sets part of the shape of an array or a string.
    pub(super) fn set_shape(&mut self, id: EntityId, attr: Attr, bound: ArrayBound) {
        let Some(value) = self.bound_value(bound) else {
            return;
        };
        self.set_attr(id, attr, value);
        // These two say how many elements there are, which a size would contradict.
        if matches!(attr, Attr::StringLength | Attr::Rank) {
            self.remove_attrs(id, &[Attr::Size]);
        }
    }

    /// Has an array's only dimension stand for as many as `rank` says.
    pub(super) fn set_rank(&mut self, array: EntityId, rank: TypeExpression) {
        let entities = &mut self.inner.source.entities;
        let Some(&dimension) = entities[array].members.first() else {
            return;
        };
        entities[dimension].tag = Tag::GenericSubrange;
        self.set_shape(array, Attr::Rank, rank.into());
    }

    /// Adds an array without its dimensions. `count` is that of all its elements, if it is known.
    fn add_array(&mut self, element: SourceType, count: Option<u64>) -> SourceType {
        let mut attrs = Attrs::new();
        if let Some(count) = count
            && let Some(element_size) = self.size_of(element)
            && let Some(size) = element_size.checked_mul(count)
        {
            attrs.push((Attr::Size, number(size)));
        }
        attrs.push(element.as_attr());
        self.add_type(Tag::Array, attrs)
    }

    fn bound_value(&mut self, bound: ArrayBound) -> Option<AttrValue> {
        match bound {
            ArrayBound::Constant(number) => Some(AttrValue::Signed(number)),
            ArrayBound::Variable(variable) => self.bound_variable(variable).map(AttrValue::Entity),
            ArrayBound::Expression(expression) => self.expression_value(expression),
        }
    }

    fn bound_variable(&mut self, variable: Entity) -> Option<EntityId> {
        let id = self.resolve(variable)?;
        if matches!(self.tag_of(id), Tag::Variable | Tag::Parameter) {
            return Some(id);
        }
        let entity = describe(&self.inner.source, id);
        self.record_mistake(format!(
            "{entity} is no variable, so it cannot bound an array"
        ));
        None
    }
}
