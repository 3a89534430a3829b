//! Describes source files and compilation units.

use ir_core::source::{self, Attr, AttrValue, EntityId, FileId, Tag};
use smallvec::smallvec;

use super::{number, text};
use crate::Module;

/// A source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct File(pub(super) FileId);

/// The default language is C, because every debugger can evaluate its expressions.
const DW_LANG_C11: u16 = 0x1d;

/// # Describing files and units
impl Module {
    /// Adds a source file. `name` may be relative to `directory`.
    ///
    /// The first file is the module's main file. A module with no files has no debug information.
    pub fn file(&mut self, name: &str, directory: &str) -> File {
        let is_main_file = self.inner.source.files.is_empty();
        let file = self.inner.source.files.push(source::File {
            name: name.into(),
            directory: directory.into(),
            ..source::File::default()
        });
        let unit = self.unit();
        if is_main_file {
            self.inner.name = name.into();
            self.set_main_file(unit, file);
        }
        File(file)
    }

    /// Gives the MD5 checksum of a file's contents, by which a debugger knows a changed file.
    ///
    /// Only DWARF 5 has checksums, and a unit has them only if each of its files has one.
    pub fn set_checksum(&mut self, file: File, md5: [u8; 16]) {
        self.change_file(file, |file| file.md5 = Some(md5));
    }

    /// Embeds a file's contents in the debug information, so that lldb can list it without the file.
    /// That suits code which was generated or typed in. The text may be in any encoding that has no
    /// zero bytes.
    ///
    /// Only DWARF 5 has room for the text. Version 4 leaves it out.
    pub fn set_source_text(&mut self, file: File, text: &[u8]) {
        self.change_file(file, |file| file.text = text.into());
    }

    fn change_file(&mut self, file: File, change: impl FnOnce(&mut source::File)) {
        match self.inner.source.files.get_mut(file.0) {
            Some(file) => change(file),
            None => self.record_mistake("a file belongs to another module"),
        }
    }

    /// Names the compiler of the current unit, and gives its language's `DW_LANG_*` number.
    ///
    /// The language decides how a debugger reads expressions and prints values. The default is C,
    /// which has no namespaces, methods or tagged unions. For those, choose C++ (`0x21`) or Rust
    /// (`0x1c`), whichever your language is more like.
    pub fn set_producer(&mut self, producer: &str, language: u16) {
        let unit = self.unit();
        self.set_attr(unit, Attr::Producer, text(producer));
        self.set_attr(unit, Attr::Language, number(language));
    }

    /// Makes the compilation unit whose main file is `file` the current one. Functions, globals
    /// and imports belong to the unit that is current when they are described. Types and namespaces
    /// appear in each unit that uses them.
    ///
    /// A module begins in the unit of its first file. Any other unit is made on first use, with the
    /// producer and the language of the unit that was current.
    pub fn switch_to_unit(&mut self, file: File) {
        let unit = match self.description.units.get(&file.0) {
            Some(&unit) => unit,
            None => self.add_unit(file.0),
        };
        self.description.current_unit = Some(unit);
    }

    /// The current compilation unit. The first is made on first use.
    pub(super) fn unit(&mut self) -> EntityId {
        let first = self.inner.source.units.first().copied();
        if let Some(unit) = self.description.current_unit.or(first) {
            return unit;
        }
        let attrs = smallvec![(Attr::Language, number(DW_LANG_C11))];
        let unit = self.add_entity(Tag::Unit, None, attrs);
        self.inner.source.units.push(unit);
        unit
    }

    fn add_unit(&mut self, file: FileId) -> EntityId {
        let current = self.unit();
        let mut attrs = self.inner.source.entities[current].attrs.clone();
        attrs.retain(|(attr, _)| matches!(attr, Attr::Producer | Attr::Language));
        let unit = self.add_entity(Tag::Unit, None, attrs);
        self.inner.source.units.push(unit);
        self.set_main_file(unit, file);
        unit
    }

    fn set_main_file(&mut self, unit: EntityId, file: FileId) {
        self.set_attr(unit, Attr::File, AttrValue::File(file));
        self.description.units.insert(file, unit);
    }
}
