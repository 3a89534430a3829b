//! Makes up a `perf.data` file. The format is that of
//! `tools/perf/Documentation/perf.data-file-format.txt` in Linux, and of `perf_event_open(2)`.

use std::ops::Range;
use std::path::Path;

use crate::Result;

const FILE_HEADER_SIZE: u64 = 104;
/// The size of the first version of `perf_event_attr` that names a clock. That is its last field.
const ATTRIBUTES_SIZE: u64 = 96;
/// In the file, the offset and size of a list of ids follow the attributes.
const EVENT_SIZE: u64 = ATTRIBUTES_SIZE + 16;

const TYPE_SOFTWARE: u64 = 1;
const CPU_CLOCK: u64 = 0;
/// Each sample has an address, a process and thread, and a time.
const SAMPLE_FIELDS: u64 = 0b111;
/// All other records end in the last two of those too.
const SAMPLE_ID_ALL: u64 = 1 << 18;
const USE_CLOCK: u64 = 1 << 25;
const CLOCK_MONOTONIC: u64 = 1;

const RECORD_MMAP: u64 = 1;
const RECORD_SAMPLE: u64 = 9;
const IN_USER_MODE: u64 = 2;

/// A time in nanoseconds after that of anything in a jitdump.
const LATE: u64 = 1 << 62;

/// The profile of a process that maps its jitdump, and is later sampled at each of the addresses.
pub(super) fn profile(jitdump: &Path, addresses: Range<u64>) -> Result<Vec<u8>> {
    let path = jitdump.to_str().ok_or("the path is not UTF-8")?;
    let (_, process) = path.rsplit_once('-').ok_or("the path names no process")?;
    let process: u64 = process.trim_end_matches(".dump").parse()?;
    let thread = process << 32 | process;

    let mut name = path.as_bytes().to_vec();
    name.resize((name.len() + 1).next_multiple_of(8), 0);
    let (name, _) = name.as_chunks();
    let page = [0x1000, 0x1000, 0];
    let mut mapping = vec![thread];
    mapping.extend(page);
    mapping.extend(name.iter().copied().map(u64::from_le_bytes));
    mapping.extend([thread, 1]);
    let mut records = record(RECORD_MMAP, &mapping);
    for address in addresses {
        records.extend(record(RECORD_SAMPLE, &[address, thread, LATE]));
    }

    let mut words = vec![u64::from_le_bytes(*b"PERFILE2")];
    words.extend([FILE_HEADER_SIZE, EVENT_SIZE]);
    // The offset and size of the events, and those of the records.
    words.extend([FILE_HEADER_SIZE, EVENT_SIZE]);
    words.extend([FILE_HEADER_SIZE + EVENT_SIZE, 8 * records.len() as u64]);
    words.resize(FILE_HEADER_SIZE as usize / 8, 0);
    let period = 1;
    let read_format = 0;
    words.extend([ATTRIBUTES_SIZE << 32 | TYPE_SOFTWARE, CPU_CLOCK, period]);
    words.extend([SAMPLE_FIELDS, read_format, SAMPLE_ID_ALL | USE_CLOCK]);
    words.resize((FILE_HEADER_SIZE + ATTRIBUTES_SIZE) as usize / 8 - 1, 0);
    words.push(CLOCK_MONOTONIC << 32);
    let no_ids = [0, 0];
    words.extend(no_ids);
    words.extend(records);
    Ok(words.into_iter().flat_map(u64::to_le_bytes).collect())
}

fn record(kind: u64, fields: &[u64]) -> Vec<u64> {
    let size = 8 * (1 + fields.len() as u64);
    let header = size << 48 | IN_USER_MODE << 32 | kind;
    [&[header], fields].concat()
}
