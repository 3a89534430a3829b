//! Reads the source line of each address from an image's line tables.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use gimli::{Dwarf, EndianSlice, FileEntry, LineProgramHeader, LittleEndian, Result, UnitRef};

use crate::jit::image::Image;

type Slice<'a> = EndianSlice<'a, LittleEndian>;

/// The source line of the code from one address up to the next row.
pub(super) struct Row {
    pub address: u64,
    pub path: Rc<Path>,
    pub line: u32,
}

/// The rows of all units, in the order of their addresses.
pub(super) fn read(image: &Image) -> Result<Vec<Row>> {
    let dwarf = Dwarf::load(|id| {
        let bytes = image.section(id.name()).unwrap_or_default();
        Result::Ok(Slice::new(bytes, LittleEndian))
    })?;
    let mut rows = Vec::new();
    let mut headers = dwarf.units();
    while let Some(header) = headers.next()? {
        add_rows(dwarf.unit(header)?.unit_ref(&dwarf), &mut rows)?;
    }
    rows.sort_by_key(|row| row.address);
    Ok(rows)
}

fn add_rows<'a>(unit: UnitRef<Slice<'a>>, rows: &mut Vec<Row>) -> Result<()> {
    let Some(program) = unit.line_program.clone() else {
        return Ok(());
    };
    let header = program.header();
    let mut paths = Vec::new();
    for index in 0..=header.file_names().len() as u64 {
        let path = header.file(index).map(|file| path_of(unit, header, file));
        paths.push(path.transpose()?.map(Rc::<Path>::from));
    }
    let mut table = program.rows();
    while let Some((_, row)) = table.next_row()? {
        if let Some(Some(path)) = paths.get(row.file_index() as usize)
            && !row.end_sequence()
        {
            rows.push(Row {
                address: row.address(),
                path: path.clone(),
                line: row.line().map_or(0, |line| line.get() as u32),
            });
        }
    }
    Ok(())
}

/// A file's name counts from its folder, and that from the folder of its unit.
fn path_of<'a>(
    unit: UnitRef<Slice<'a>>,
    header: &LineProgramHeader<Slice<'a>>,
    file: &FileEntry<Slice<'a>>,
) -> Result<PathBuf> {
    let mut parts = Vec::from_iter(unit.comp_dir);
    // Folder zero is that of the unit.
    if file.directory_index() != 0
        && let Some(folder) = file.directory(header)
    {
        parts.push(unit.attr_string(folder)?);
    }
    parts.push(unit.attr_string(file.path_name())?);
    let parts = parts.iter().map(|part| OsStr::from_bytes(part.slice()));
    Ok(parts.collect())
}
