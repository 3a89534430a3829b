//! Writes the file from which `perf inject --jit` learns of code in memory. The format is that of
//! `tools/perf/Documentation/jitdump-specification.txt` in Linux.

#![allow(unsafe_code, reason = "std lacks these calls to the system")]

use std::collections::BTreeSet;
use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use memmap2::Mmap;

use super::frames::{self, Frame, HEADER_SIZE};
use super::lines::{self, Row};
use crate::Registration;
use crate::jit::image::{Function, HOST, Image};

const MAGIC: u32 = 0x4a69_5444;
const VERSION: u32 = 1;
const FILE_HEADER_SIZE: u32 = 40;
/// Each record begins with its kind, its size and its time.
const RECORD_HEADER_SIZE: usize = 16;

/// perf puts a function's unwind table at the next multiple of this after the code.
const TABLE_ALIGN: u64 = 8;

#[derive(Clone, Copy)]
enum RecordKind {
    CodeLoad = 0,
    DebugInfo = 2,
    UnwindingInfo = 4,
}

/// A file that tells Linux's profiler, perf, the names, source lines and unwind tables of code in
/// memory. A process needs only one.
///
/// ```sh
/// perf record -k 1 ./program
/// perf inject --jit -i perf.data -o jit.data
/// perf report -i jit.data --sort symbol,srcline
/// ```
///
/// ```
/// # let folder = std::env::temp_dir().join(format!("jitdump-{}", std::process::id()));
/// # std::fs::create_dir_all(&folder)?;
/// use dwarfsmith::{Jitdump, Module, Options, Target};
///
/// let mut jitdump = Jitdump::create(&folder)?;
/// let module = Module::new(Target::host()?);
/// // Define the module's functions here.
/// let loaded = module.load(&Options::default(), |_| None)?;
/// jitdump.record(loaded.registration())?;
/// # std::fs::remove_dir_all(&folder)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Jitdump {
    file: File,
    /// perf learns of the file by seeing it mapped as code.
    _marker: Mmap,
    /// Reading through this file is safe, whatever address an image names.
    memory: File,
    /// The address of each function that has been recorded.
    starts: BTreeSet<u64>,
    function_count: u64,
}

impl Jitdump {
    /// Makes the file `jit-PID.dump` in a folder, in place of any older one. `perf inject` adds a
    /// file to that folder for each function.
    ///
    /// This fails if another `Jitdump` has the file open, or if the folder is mounted `noexec`.
    pub fn create(folder: impl AsRef<Path>) -> io::Result<Self> {
        let machine = HOST.ok_or(io::ErrorKind::Unsupported)?;
        let memory = File::open("/proc/self/mem")?;
        let process = std::process::id();
        let mut options = OpenOptions::new();
        options.read(true).write(true).create(true);
        // The name is predictable, and the folder may be shared.
        options.custom_flags(libc::O_NOFOLLOW);
        let mut file = options.open(folder.as_ref().join(format!("jit-{process}.dump")))?;
        file.try_lock()?;
        file.set_len(0)?;

        let padding = 0;
        let flags = 0;
        let mut header = Fields::default();
        header.u32s([MAGIC, VERSION, FILE_HEADER_SIZE]);
        header.u32s([machine.0.into(), padding, process]);
        header.u64s([now(), flags]);
        file.write_all(&header.0)?;
        // SAFETY: the mapping is never read.
        let marker = unsafe { memmap2::MmapOptions::new().map_exec(&file) }?;
        Ok(Self {
            file,
            _marker: marker,
            memory,
            starts: BTreeSet::new(),
            function_count: 0,
        })
    }

    /// Adds the functions of a registration. Call this once their code is in memory, and before it
    /// runs. Nothing needs to be said when code is freed, even if other code takes its place.
    ///
    /// This fails, and adds nothing, if the code is not in memory or dwarfsmith did not write its
    /// image for this machine.
    pub fn record(&mut self, registration: &Registration) -> io::Result<()> {
        let Some(image) = Image::parse(registration.member.image()) else {
            let message = "dwarfsmith did not write the image for this machine";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        };
        let rows = lines::read(&image).map_err(io::Error::other)?;
        let frames = frames::read(&image).unwrap_or_default();
        let functions = image.functions.iter();
        let functions = functions.filter(|function| !function.code.bytes.is_empty());
        self.starts.extend(functions.clone().map(|it| it.address));

        let mut output = Vec::new();
        for function in functions {
            let load = self.code_load(function)?;
            // These two describe the function whose record comes next.
            if let Some(record) = debug_info(function, &rows) {
                record.append_to(&mut output, RecordKind::DebugInfo)?;
            }
            if let Some(record) = self.unwinding_info(function, &frames) {
                record.append_to(&mut output, RecordKind::UnwindingInfo)?;
            }
            load.append_to(&mut output, RecordKind::CodeLoad)?;
        }
        self.file.write_all(&output)
    }

    fn code_load(&mut self, function: &Function) -> io::Result<Fields> {
        let address = function.address;
        // The image's copy has not been relocated.
        let mut code = vec![0; function.code.bytes.len()];
        if let Err(error) = self.memory.read_exact_at(&mut code, address) {
            let name = String::from_utf8_lossy(function.name);
            let message = format!("cannot read the code of `{name}` at {address:#x}: {error}");
            return Err(io::Error::new(error.kind(), message));
        }
        // SAFETY: the call takes no arguments, and cannot fail.
        let thread = unsafe { libc::syscall(libc::SYS_gettid) };

        let mut record = Fields::default();
        record.u32s([std::process::id(), thread as u32]);
        record.u64s([address, address, code.len() as u64, self.function_count]);
        record.string(function.name);
        record.0.extend(code);
        self.function_count += 1;
        Ok(record)
    }

    /// perf pretends that the tables are mapped after the code. Where they would hide another
    /// function, the record says that they are not mapped, and then only some builds of perf can
    /// use them.
    fn unwinding_info(&self, function: &Function, frames: &[Frame]) -> Option<Fields> {
        let index = frames.binary_search_by_key(&function.address, |frame| frame.code.start);
        let frame = &frames[index.ok()?];
        let distance = (function.code.bytes.len() as u64).next_multiple_of(TABLE_ALIGN);
        let tables = frame.relative_tables(distance)?;
        let size = tables.len() as u64;
        let next_start = self.starts.range(frame.code.end..).next();
        let has_room = next_start.is_none_or(|&next| next >= function.address + distance + size);
        let mapped_size = if has_room { size } else { 0 };

        let mut record = Fields::default();
        record.u64s([size, HEADER_SIZE as u64, mapped_size]);
        record.0.extend(tables);
        Some(record)
    }
}

/// The lines of a function, if it has any. `rows` are those of its whole image.
fn debug_info(function: &Function, rows: &[Row]) -> Option<Fields> {
    let Range { start, end } = function.addresses();
    let index_of = |address| rows.partition_point(|row| row.address < address);
    let rows = &rows[index_of(start)..index_of(end)];
    // perf ends the function's lines at its last entry, so that has to be at the end of the code.
    let last = (end, rows.last()?);

    let mut record = Fields::default();
    record.u64s([start, rows.len() as u64 + 1]);
    for (address, row) in rows.iter().map(|row| (row.address, row)).chain([last]) {
        let discriminator = 0;
        record.u64s([address]);
        record.u32s([row.line, discriminator]);
        record.string(row.path.as_os_str().as_bytes());
    }
    Some(record)
}

/// The fields of the file's header, or those of a record after its own header.
#[derive(Default)]
struct Fields(Vec<u8>);

impl Fields {
    fn u32s<const N: usize>(&mut self, numbers: [u32; N]) {
        self.0.extend(numbers.map(u32::to_ne_bytes).as_flattened());
    }

    fn u64s<const N: usize>(&mut self, numbers: [u64; N]) {
        self.0.extend(numbers.map(u64::to_ne_bytes).as_flattened());
    }

    fn string(&mut self, text: &[u8]) {
        self.0.extend(text);
        self.0.push(0);
    }

    fn append_to(self, output: &mut Vec<u8>, kind: RecordKind) -> io::Result<()> {
        let size = u32::try_from(RECORD_HEADER_SIZE + self.0.len());
        let mut header = Self::default();
        header.u32s([kind as u32, size.map_err(io::Error::other)?]);
        header.u64s([now()]);
        output.extend(header.0);
        output.extend(self.0);
        Ok(())
    }
}

/// The nanoseconds of the clock that `perf record -k 1` uses.
fn now() -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the pointer is valid, and every Linux has this clock.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &raw mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
