//! Reads the attributes that say which memory a callee reads and writes.
//!
//! They change no code. They tell which stores LLVM's optimiser was free to delete, and so where a
//! variable's memory may be stale. They also tell for how long memory keeps a value.

use crate::Result;
use crate::syntax::Cursor;

/// What a function does with a pointer that it is given. The default is that it may do anything.
#[derive(Clone, Copy, Default)]
pub(crate) struct PointerUse {
    pub is_never_read: bool,
    pub is_never_written: bool,
    /// No copy of it that could be written through outlasts the call.
    pub is_borrowed: bool,
    /// Memory that is written while the function runs is reached either through it or not at all.
    pub is_unaliased: bool,
    /// Its memory is not freed while the function runs.
    pub is_dereferenceable: bool,
    /// No copy of it that could be read through outlasts the call.
    pub is_never_captured: bool,
    /// The first and the end offset of the bytes that are written before they are read.
    pub initialises: Option<(i64, i64)>,
    /// The caller does not read the memory afterwards.
    pub is_dead_on_return: bool,
}

impl PointerUse {
    /// Takes note of a parameter's attribute. `arguments` stands after its keyword.
    pub(crate) fn note(&mut self, keyword: &str, arguments: Cursor<'_>) -> Result<()> {
        match keyword {
            "readnone" => {
                self.is_never_read = true;
                self.is_never_written = true;
            }
            "writeonly" => self.is_never_read = true,
            "readonly" => self.is_never_written = true,
            "noalias" => self.is_unaliased = true,
            "dereferenceable" | "sret" => self.is_dereferenceable = true,
            "nocapture" | "byval" => {
                self.is_never_captured = true;
                self.is_borrowed = true;
            }
            "dead_on_return" => self.is_dead_on_return = true,
            "captures" => {
                let words = words(arguments)?;
                self.is_never_captured = !words.iter().any(|word| word.ends_with("provenance"));
                self.is_borrowed = !words.contains(&"provenance");
            }
            // Gaps between several ranges count as written too, which only hides more.
            "initializes" => {
                let words = words(arguments)?;
                let offset = |word: Option<&&str>| word?.parse().ok();
                self.initialises = offset(words.first()).zip(offset(words.last()));
            }
            _ => {}
        }
        Ok(())
    }

    /// Adds what the callee declares to what a call says.
    pub(crate) fn or(self, declared: Self) -> Self {
        Self {
            is_never_read: self.is_never_read || declared.is_never_read,
            is_never_written: self.is_never_written || declared.is_never_written,
            is_borrowed: self.is_borrowed || declared.is_borrowed,
            is_unaliased: self.is_unaliased || declared.is_unaliased,
            is_dereferenceable: self.is_dereferenceable || declared.is_dereferenceable,
            is_never_captured: self.is_never_captured || declared.is_never_captured,
            initialises: self.initialises.or(declared.initialises),
            is_dead_on_return: self.is_dead_on_return || declared.is_dead_on_return,
        }
    }
}

/// Which memory a function may read.
#[derive(Clone, Copy)]
pub(crate) struct Reads {
    /// What its arguments point to.
    pub arguments: bool,
    /// Any other memory that the module can reach.
    pub others: bool,
}

impl Reads {
    /// What a function's attribute allows. `arguments` stands after its keyword.
    pub(crate) fn allowed_by(keyword: &str, arguments: Cursor<'_>) -> Result<Self> {
        let (arguments, others) = match keyword {
            "memory" => return Self::parse(arguments),
            // These are the spellings before LLVM 16.
            "readnone" | "writeonly" | "inaccessiblememonly" => (false, false),
            "argmemonly" | "inaccessiblemem_or_argmemonly" => (true, false),
            _ => (true, true),
        };
        Ok(Self { arguments, others })
    }

    /// Reads a list such as `(read, argmem: none)`, in which the default comes first.
    fn parse(mut cursor: Cursor<'_>) -> Result<Self> {
        let mut reads = Self {
            arguments: false,
            others: false,
        };
        cursor.list(*b"()", |cursor| {
            let word = cursor.word();
            if !cursor.eat(b':') {
                reads.others = word.starts_with("read");
                reads.arguments = reads.others;
            } else if word == "argmem" {
                reads.arguments = cursor.peek_word().starts_with("read");
            }
            cursor.skip_item()
        })?;
        Ok(reads)
    }
}

/// Which memory a function may write or free.
#[derive(Clone, Copy)]
pub(crate) struct Writes {
    /// What its arguments point to.
    pub arguments: bool,
    /// Memory that the module cannot reach, such as an allocator's lists.
    pub hidden: bool,
    /// Any other memory, `errno` included.
    pub others: bool,
}

impl Writes {
    /// What a function's attribute allows. `arguments` stands after its keyword.
    pub(crate) fn allowed_by(keyword: &str, arguments: Cursor<'_>) -> Result<Self> {
        let mut writes = Self::everywhere(false);
        match keyword {
            "memory" => return Self::parse(arguments),
            // These are the spellings before LLVM 16.
            "readnone" | "readonly" => {}
            "argmemonly" => writes.arguments = true,
            _ => writes = Self::everywhere(true),
        }
        Ok(writes)
    }

    fn everywhere(may_write: bool) -> Self {
        Self {
            arguments: may_write,
            hidden: may_write,
            others: may_write,
        }
    }

    /// Reads a list such as `(read, argmem: readwrite)`, in which the default comes first.
    fn parse(mut cursor: Cursor<'_>) -> Result<Self> {
        let mut writes = Self::everywhere(false);
        cursor.list(*b"()", |cursor| {
            let word = cursor.word();
            if !cursor.eat(b':') {
                writes = Self::everywhere(word.ends_with("write"));
                return cursor.skip_item();
            }
            let may_write = cursor.peek_word().ends_with("write");
            match word {
                "argmem" => writes.arguments = may_write,
                "inaccessiblemem" => writes.hidden = may_write,
                _ => writes.others |= may_write,
            }
            cursor.skip_item()
        })?;
        Ok(writes)
    }
}

/// The words within the parentheses that come next.
fn words(mut cursor: Cursor<'_>) -> Result<Vec<&str>> {
    let mut end = cursor;
    end.skip_group(b'(')?;
    let mut words = Vec::new();
    while cursor.offset() < end.offset() {
        words.push(cursor.peek_word());
        cursor.skip_token()?;
    }
    words.retain(|word| !word.is_empty());
    Ok(words)
}
