//! A unit's line program, with its table of files.

use gimli::write::{self, LineProgram, LineString, LineStringTable};
use gimli::{Encoding, LineEncoding};
use ir_core::source::{File, FileId, Source, path};
use object_writer::Site;
use rustc_hash::FxHashMap;

use super::rows::Row;
use crate::options::DwarfOptions;
use crate::recorder::site_address;
use crate::text::before_nul;

/// gimli has this as the checksum of a file for which we gave none.
const NO_CHECKSUM: [u8; 16] = [0; 16];

/// A line program that is being built.
pub(crate) struct LineTable<'a> {
    source: &'a Source,
    program: LineProgram,
    strings: &'a mut LineStringTable,
    main_file: write::FileId,
    main_name: String,
    /// The files that are in the table so far. Only those that the unit uses are added.
    files: FxHashMap<FileId, write::FileId>,
    /// The number of each entry, which gimli does not tell.
    numbers: FxHashMap<write::FileId, u64>,
    /// Something other than gimli refers to files by their numbers.
    is_numbered: bool,
}

/// The numbers of the files in a line table.
pub(crate) struct FileNumbers {
    pub main: u64,
    by_file: FxHashMap<FileId, u64>,
}

impl FileNumbers {
    pub(crate) fn of(&self, file: FileId) -> u64 {
        self.by_file[&file]
    }
}

impl<'a> LineTable<'a> {
    /// `main` is the file that the unit was compiled from.
    pub(crate) fn new(
        source: &'a Source,
        main: &File,
        encoding: Encoding,
        strings: &'a mut LineStringTable,
    ) -> Self {
        let directory = LineString::new(before_nul(&main.directory), encoding, strings);
        let name = LineString::new(name_of(main), encoding, strings);
        let line_encoding = LineEncoding::default();
        let mut program = LineProgram::new(encoding, line_encoding, directory, None, name, None);
        let main_file = add_file(&mut program, strings, main, &main.name);
        let first_number = if encoding.version >= 5 { 0 } else { 1 };
        let entries = program.files().map(|(entry, ..)| entry);
        let numbers = entries.zip(first_number..).collect();
        Self {
            source,
            program,
            strings,
            main_file,
            main_name: main.name.clone(),
            files: FxHashMap::default(),
            numbers,
            is_numbered: false,
        }
    }

    /// A file's entry in the table, which is added on its first use.
    pub(crate) fn file(&mut self, id: FileId) -> write::FileId {
        *self.files.entry(id).or_insert_with(|| {
            let file = &self.source.files[id];
            let entry = add_file(&mut self.program, self.strings, file, &self.main_name);
            let next_number = self.numbers.len() as u64 + u64::from(self.program.version() < 5);
            self.numbers.entry(entry).or_insert(next_number);
            entry
        })
    }

    /// The number of that entry.
    pub(crate) fn file_number(&mut self, id: FileId) -> u64 {
        self.is_numbered = true;
        let entry = self.file(id);
        self.numbers[&entry]
    }

    /// Adds files for a table of macros, and returns the numbers by which that refers to them.
    pub(crate) fn number_files(&mut self, files: impl Iterator<Item = FileId>) -> FileNumbers {
        self.is_numbered = true;
        FileNumbers {
            main: self.numbers[&self.main_file],
            by_file: files.map(|file| (file, self.file_number(file))).collect(),
        }
    }

    /// A table with the same files and no rows, which the macros in a `.dwo` file refer to. Its
    /// names are in place, because that file has no section for them.
    pub(crate) fn files_only(&self) -> LineProgram {
        let in_place = |text: &LineString| match text {
            LineString::LineStringRef(id) => LineString::String(self.strings.get(*id).into()),
            _ => text.clone(),
        };
        let directory = |id| in_place(self.program.get_directory(id));
        let mut copy = LineProgram::new(
            self.program.encoding(),
            LineEncoding::default(),
            directory(self.program.default_directory()),
            None,
            in_place(self.program.get_file(self.main_file).0),
            None,
        );
        for (_, name, folder) in self.program.files() {
            let folder = copy.add_directory(directory(folder));
            copy.add_file(in_place(name), folder, None);
        }
        copy
    }

    /// Begins a sequence, which has the rows for one stretch of addresses.
    pub(crate) fn begin_sequence(&mut self, start: Site) {
        self.program.begin_sequence(Some(site_address(start)));
    }

    /// Adds the rows of a function that begins `distance` bytes into the sequence.
    pub(crate) fn add_rows(&mut self, distance: u64, rows: &[Row]) {
        for row in rows {
            let file = match row.line.file {
                Some(file) => self.file(file),
                None => self.main_file,
            };
            let next = self.program.row();
            next.address_offset = distance + u64::from(row.offset);
            next.file = file;
            next.line = row.line.number.into();
            next.column = row.column.into();
            next.discriminator = row.discriminator.into();
            next.is_statement = row.is_statement;
            next.prologue_end = row.is_prologue_end;
            self.program.generate_row();
        }
    }

    /// Ends the sequence, whose code has `size` bytes.
    pub(crate) fn end_sequence(&mut self, size: u64) {
        self.program.end_sequence(size);
    }

    pub(crate) fn finish(self, options: &DwarfOptions) -> LineProgram {
        let mut program = self.program;
        // gimli leaves out a program that has no rows, and the files with it.
        if self.is_numbered && program.is_empty() {
            program.end_sequence(0);
        }
        // The table has checksums for all files or for none.
        let has_checksum = |id| program.get_file_info(id).md5 != NO_CHECKSUM;
        let all_have_checksums = program.files().all(|(id, ..)| has_checksum(id));
        program.file_has_md5 = all_have_checksums && !options.for_dwz;
        program
    }
}

/// Adds a file and its directory. gimli returns the existing entry of one that is there already.
fn add_file(
    program: &mut LineProgram,
    strings: &mut LineStringTable,
    file: &File,
    main_name: &str,
) -> write::FileId {
    let encoding = program.encoding();
    // Headers share their folders, which are then stored once. The main file keeps its whole name,
    // because the table has that already as its first file.
    let (directory, name) = match path::split_absolute(name_of(file)) {
        Some(parts) if file.name != main_name => parts,
        _ => (before_nul(&file.directory), name_of(file)),
    };
    let directory = match directory {
        "" => program.default_directory(),
        directory => program.add_directory(LineString::new(directory, encoding, strings)),
    };
    let name = LineString::new(name, encoding, strings);
    let entry = program.add_file(name, directory, None);
    // Two files of the source may have one path, and only one of them its checksum or its text.
    if let Some(md5) = file.md5 {
        program.get_file_info_mut(entry).md5 = md5;
    }
    if !file.text.is_empty() && encoding.version >= 5 {
        let text = LineString::new(&*file.text, encoding, strings);
        program.get_file_info_mut(entry).source = Some(text);
        // gimli gives each other file an empty text, which stands for none.
        program.file_has_source = true;
    }
    entry
}

/// A file's name is never empty, because in DWARF 4 an empty name ends the table.
fn name_of(file: &File) -> &str {
    match before_nul(&file.name) {
        "" => "<unknown>",
        name => name,
    }
}
