//! A unit's line program and its table of files.

use gimli::write::{self, FileInfo, LineProgram, LineString, LineStringTable};
use gimli::{Encoding, LineEncoding};
use ir_core::source::{File, FileId, Source};
use rustc_hash::FxHashMap;

use super::code::Run;
use super::rows::Row;
use super::storable;
use crate::section::Site;

pub(super) struct LineTable<'a> {
    source: &'a Source,
    program: LineProgram,
    strings: &'a mut LineStringTable,
    main_file: write::FileId,
    files: FxHashMap<FileId, write::FileId>,
}

impl<'a> LineTable<'a> {
    pub(super) fn new(
        source: &'a Source,
        main: &File,
        encoding: Encoding,
        strings: &'a mut LineStringTable,
    ) -> Self {
        let directory = LineString::new(storable(&main.directory), encoding, strings);
        let name = LineString::new(name_of(main), encoding, strings);
        let mut program = LineProgram::new(
            encoding,
            LineEncoding::default(),
            directory,
            None,
            name,
            None,
        );
        let main_file = add_file(&mut program, strings, main);
        Self {
            source,
            program,
            strings,
            main_file,
            files: FxHashMap::default(),
        }
    }

    pub(super) fn file(&mut self, id: FileId) -> write::FileId {
        *self
            .files
            .entry(id)
            .or_insert_with(|| add_file(&mut self.program, self.strings, &self.source.files[id]))
    }

    /// Adds the sequence for a run, given its functions' sites and rows in order.
    pub(super) fn add_sequence<'r>(
        &mut self,
        run: &Run,
        functions: impl Iterator<Item = (Site, &'r [Row])>,
    ) {
        self.program.begin_sequence(Some(run.start.address()));
        for (site, rows) in functions {
            for row in rows {
                let file = row.line.file.map_or(self.main_file, |file| self.file(file));
                let next = self.program.row();
                next.address_offset = site.plus(row.offset).offset - run.start.offset;
                (next.file, next.line, next.column) =
                    (file, row.line.number.into(), row.column.into());
                (next.is_statement, next.prologue_end) = (row.is_statement, row.is_prologue_end);
                self.program.generate_row();
            }
        }
        self.program.end_sequence(run.size);
    }

    pub(super) fn finish(mut self) -> LineProgram {
        // The table has checksums for all files or for none.
        let has_all = self
            .program
            .files()
            .all(|(id, ..)| self.program.get_file_info(id).md5 != [0; 16]);
        self.program.file_has_md5 = has_all;
        self.program
    }
}

fn add_file(
    program: &mut LineProgram,
    strings: &mut LineStringTable,
    file: &File,
) -> write::FileId {
    let encoding = program.encoding();
    let directory = match storable(&file.directory) {
        "" => program.default_directory(),
        directory => program.add_directory(LineString::new(directory, encoding, strings)),
    };
    let info = file.md5.map(|md5| FileInfo {
        md5,
        ..FileInfo::default()
    });
    program.add_file(
        LineString::new(name_of(file), encoding, strings),
        directory,
        info,
    )
}

/// In DWARF 4 an empty name would end the table.
fn name_of(file: &File) -> &str {
    Some(storable(&file.name))
        .filter(|name| !name.is_empty())
        .unwrap_or("<unknown>")
}

/// A file's number in a line table that an assembler makes.
pub(crate) fn file_number(id: FileId) -> u64 {
    u64::from(id.as_u32()) + 1
}
