//! Typed indices. Each indexes a plain `Vec`, and prints as its number.

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub(crate) struct $name(pub(crate) usize);

        impl<T> std::ops::Index<$name> for Vec<T> {
            type Output = T;

            fn index(&self, id: $name) -> &T {
                &self[id.0]
            }
        }

        impl<T> std::ops::IndexMut<$name> for Vec<T> {
            fn index_mut(&mut self, id: $name) -> &mut T {
                &mut self[id.0]
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

ids! {
    /// An index into a program's entities.
    EntityId,
    /// An index into a function's values.
    ValueId,
    /// An index into a function's blocks.
    BlockId,
    /// An index into a function's scopes.
    ScopeId,
    /// An index into a function's variables.
    VariableId,
}

impl BlockId {
    pub(crate) const ENTRY: Self = Self(0);
}

impl ScopeId {
    /// The scope of the function itself.
    pub(crate) const ROOT: Self = Self(0);
}
