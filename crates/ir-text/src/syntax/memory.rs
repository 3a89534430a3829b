//! What SSA code promises about memory, and what machine instructions do to it.

use ir_core::ssa::{ArgumentSet, CallPromise, Promise, Unaliased};
use ir_core::{Contents, MemoryEffect, Region, RegionSet};

use crate::parser::{Parser, SQUARE};
use crate::printer::{BodyPrinter, commas, flag, wrap};
use crate::tokens::Parsed;

impl Parser<'_> {
    /// Reads the promise that may follow the word `load`.
    pub(super) fn load_promise(&mut self) -> Promise {
        if self.input.eat("invariant") {
            Promise::Invariant
        } else if self.input.eat("immutable") {
            Promise::Immutable
        } else {
            Promise::None
        }
    }

    /// Reads the rest of a call's attribute, which has to be one of its promises.
    pub(super) fn call_promise(&mut self, attribute: &str, promise: &mut CallPromise) -> Parsed {
        match attribute {
            "borrowed" => promise.borrowed = self.assigned(Self::argument_set)?,
            "unwritten" => promise.unwritten = self.assigned(Self::argument_set)?,
            "confined" => promise.is_confined = true,
            _ => return Err(self.input.unknown_attribute("a call")),
        }
        Ok(())
    }

    fn argument_set(&mut self) -> Parsed<ArgumentSet> {
        let mut set = ArgumentSet::default();
        self.list(SQUARE, |parser| {
            set.insert(parser.input.number()?);
            Ok(())
        })?;
        Ok(set)
    }

    /// Reads what follows the word `unaliased`.
    pub(super) fn unaliased(&mut self) -> Parsed<Unaliased> {
        Ok(Unaliased {
            parameter: self.operand()?,
            is_read_only: self.input.eat("read_only"),
            is_lasting: self.input.eat("lasting"),
        })
    }

    /// Reads an effect on memory, if one comes next. A bare `store` is none.
    pub(super) fn memory_effect(&mut self) -> Parsed<Option<MemoryEffect>> {
        let effect = match (self.input.peek(), self.input.peek_ahead(1)) {
            ("load", _) => MemoryEffect::Load(self.contents()?),
            ("store", "[") => MemoryEffect::Store(self.contents()?),
            ("changes", _) => {
                self.input.advance();
                let regions = self.list(SQUARE, Self::changing_region)?;
                let sets = regions.into_iter().map(RegionSet::of);
                MemoryEffect::Change(sets.fold(RegionSet::EMPTY, |all, set| all | set))
            }
            _ => return Ok(None),
        };
        Ok(Some(effect))
    }

    /// Reads a keyword and then `[ADDRESS] = VALUE`, which a region may follow.
    fn contents(&mut self) -> Parsed<Contents> {
        self.input.advance();
        self.input.expect("[")?;
        let address = self.operand()?;
        self.input.expect("]")?;
        let value = self.assigned(Self::placed_value)?;
        let region = match self.input.peek() {
            "shared" | "private" => self.changing_region()?,
            _ => match self.load_promise() {
                Promise::Invariant => Region::Invariant,
                Promise::Immutable => Region::Immutable,
                Promise::None | Promise::Call(_) => Region::Shared,
            },
        };
        Ok(Contents {
            address,
            value,
            region,
        })
    }

    fn changing_region(&mut self) -> Parsed<Region> {
        if self.input.eat("shared") {
            return Ok(Region::Shared);
        }
        if !self.input.eat("private") {
            return Err(self.input.expected("`shared` or `private`"));
        }
        let number = self.input.number()?;
        if number >= Region::PRIVATE_COUNT {
            let count = Region::PRIVATE_COUNT;
            let complaint = format!("is too large: there are {count} private regions");
            return Err(self.input.reject(&complaint));
        }
        Ok(Region::Private(number))
    }
}

impl BodyPrinter<'_, '_> {
    pub(super) fn unaliased(&mut self, unaliased: Unaliased) -> String {
        let mut text = format!("unaliased {}", self.operand(unaliased.parameter));
        text += &flag("read_only", unaliased.is_read_only);
        text += &flag("lasting", unaliased.is_lasting);
        text
    }

    pub(super) fn memory_effect(&mut self, effect: MemoryEffect) -> String {
        match effect {
            MemoryEffect::Load(contents) => format!("load {}", self.contents(contents)),
            MemoryEffect::Store(contents) => format!("store {}", self.contents(contents)),
            MemoryEffect::Change(regions) => {
                format!("changes [{}]", commas(regions.iter().map(format_region)))
            }
        }
    }

    fn contents(&mut self, contents: Contents) -> String {
        let address = self.operand(contents.address);
        let value = self.placed_value(contents.value);
        let is_special = contents.region != Region::Shared;
        let region = flag(format_region(contents.region), is_special);
        format!("[{address}] = {value}{region}")
    }
}

/// The words that follow `load`, or a call's other attributes.
pub(super) fn format_promise(promise: Promise) -> String {
    match promise {
        Promise::None => String::new(),
        Promise::Invariant => " invariant".into(),
        Promise::Immutable => " immutable".into(),
        Promise::Call(call) => {
            let mut text = wrap(" borrowed=[", commas(call.borrowed.iter()), "]");
            text += &wrap(" unwritten=[", commas(call.unwritten.iter()), "]");
            text += &flag("confined", call.is_confined);
            text
        }
    }
}

fn format_region(region: Region) -> String {
    match region {
        Region::Shared => "shared".into(),
        Region::Invariant => "invariant".into(),
        Region::Private(number) => format!("private {number}"),
        Region::Immutable => "immutable".into(),
    }
}
