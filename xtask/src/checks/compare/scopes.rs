//! Names the functions, inlined calls and variables of a dump in a way that does not depend on the
//! code, so that those of two compilers can be paired.

use std::fmt;

use crate::dwarfdump::{Dump, Entry};

/// The way from a function down through inlined calls, and perhaps to a variable. It prints as
/// `outer:14/inner:16/x:6`. Lexical blocks have no part in it.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ScopePath(Vec<Segment>);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Segment {
    name: String,
    line: String,
    /// This tells overloads and the variants of a constructor apart.
    linkage_name: String,
    /// This tells apart two calls that were inlined from one line.
    call_column: String,
}

impl ScopePath {
    /// The path of `entry`, which lies directly within what this path leads to.
    pub(super) fn enter(&self, dump: &Dump, entry: &Entry) -> Self {
        let text = |attribute| dump.attribute(entry, attribute).unwrap_or_default();
        let mut path = self.clone();
        path.0.push(Segment {
            name: dump.name(entry).to_owned(),
            line: dump.line(entry).to_owned(),
            linkage_name: text("linkage_name").to_owned(),
            call_column: text("call_column").to_owned(),
        });
        path
    }

    /// The names alone, as an exception spells them: `outer/inner/x`.
    pub(super) fn names(&self) -> String {
        let names: Vec<&str> = self.0.iter().map(|segment| &segment.name[..]).collect();
        names.join("/")
    }
}

impl fmt::Display for ScopePath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spell = |segment: &Segment| format!("{}:{}", segment.name, segment.line);
        let segments: Vec<String> = self.0.iter().map(spell).collect();
        formatter.write_str(&segments.join("/"))
    }
}

/// A function with code, or a lexical block or inlined call within one.
pub(super) struct Scope<'a> {
    pub(super) entry: &'a Entry,
    pub(super) function: &'a Entry,
    pub(super) path: ScopePath,
}

/// Every scope in a dump.
pub(super) fn scopes(dump: &Dump) -> Vec<Scope<'_>> {
    let mut pending = Vec::new();
    for function in dump.functions() {
        pending.push(Scope {
            entry: function,
            function,
            path: ScopePath::default().enter(dump, function),
        });
    }
    let mut scopes = Vec::new();
    while let Some(scope) = pending.pop() {
        for child in dump.children(scope.entry) {
            let path = match &child.tag[..] {
                "lexical_block" => scope.path.clone(),
                "inlined_subroutine" => scope.path.enter(dump, child),
                _ => continue,
            };
            pending.push(Scope {
                entry: child,
                function: scope.function,
                path,
            });
        }
        scopes.push(scope);
    }
    scopes
}
