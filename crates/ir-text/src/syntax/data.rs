//! Data, and the lines of bytes and relocations that data, pools and finished code are written in.
//!
//! A relocation's offset in the text counts from the first byte of its line.

use std::ops::Range;

use ir_core::finished::Chunk;
use ir_core::{Data, Distance, Relocation, RelocationKind, RelocationTarget};

use crate::lexer::{quote, to_hex};
use crate::parser::Parser;
use crate::printer::{INDENT, Printer, addend, commas, defaulted, flag, optional};
use crate::tokens::Parsed;

const BYTES_PER_LINE: usize = 16;
/// Lines are shorter where there are relocations, which mostly gives each pointer its own line.
const BYTES_PER_LINE_WITH_RELOCATIONS: usize = 8;

impl Parser<'_> {
    /// Reads what follows the word `data`.
    pub(super) fn data(&mut self) -> Parsed {
        let mut data = Data::new(self.symbol()?, 0);
        let mut explicit_size = None;
        while let Some(attribute) = self.input.attribute() {
            match attribute {
                "section" => data.section = Some(self.input.assigned_string()?),
                "size" => explicit_size = Some(self.input.assigned_number()?),
                "align" => data.align = self.input.assigned_number()?,
                "distance" => data.distances.push(self.distance()?),
                "writable" => data.is_writable = true,
                "mergeable" => data.is_mergeable = true,
                "zero_filled" => data.is_zero_filled = true,
                _ => self.symbol_attribute(data.symbol, attribute, "data")?,
            }
        }
        if self.input.peek() == "{" {
            let contents = self.chunk()?;
            data.bytes = contents.bytes;
            data.relocations = contents.relocations;
        }
        data.size = explicit_size.unwrap_or(data.bytes.len() as u64);
        self.module.data.push(data);
        Ok(())
    }

    /// Reads `(OFFSET, SIZE, @to+ADDEND, @from)`.
    fn distance(&mut self) -> Parsed<Distance> {
        self.input.expect("(")?;
        let offset = self.input.number()?;
        self.input.expect(",")?;
        let size = self.input.number()?;
        self.input.expect(",")?;
        let to = self.symbol()?;
        let addend = self.input.addend()?;
        self.input.expect(",")?;
        let from = self.symbol()?;
        self.input.expect(")")?;
        Ok(Distance {
            offset,
            size,
            to,
            from,
            addend,
        })
    }

    /// Reads lines of bytes and relocations between braces.
    pub(super) fn chunk(&mut self) -> Parsed<Chunk> {
        let mut chunk = Chunk::default();
        self.braces(|parser| {
            let line_start = chunk.bytes.len();
            chunk.bytes.extend(parser.input.bytes()?);
            let relocations = parser.rest_of_line(|parser| parser.relocation(line_start))?;
            chunk.relocations.extend(relocations);
            Ok(())
        })?;
        Ok(chunk)
    }

    /// Reads a relocation, on a line whose first byte has the offset `line_start`.
    pub(super) fn relocation(&mut self, line_start: usize) -> Parsed<Relocation> {
        self.input.expect("reloc")?;
        let offset_in_line = self.input.number()?;
        let Some(offset) = (line_start as u64).checked_add_signed(offset_in_line) else {
            return Err(self.input.reject("lies before the first byte"));
        };
        let target = if self.input.eat("code") {
            RelocationTarget::Code
        } else if self.input.eat("pool") {
            RelocationTarget::Pool
        } else {
            RelocationTarget::Symbol(self.symbol()?)
        };
        let addend = self.input.addend()?;
        let kind = if self.input.eat("kind") {
            let number = self.input.assigned_number()?;
            self.module.target.container.relocation_kind(number)
        } else {
            RelocationKind::Address
        };
        Ok(Relocation {
            offset,
            kind,
            target,
            addend,
        })
    }
}

impl Printer<'_> {
    pub(super) fn all_data(&mut self) {
        for data in &self.module.data {
            self.data(data);
        }
    }

    fn data(&mut self, data: &Data) {
        let has_contents = !data.bytes.is_empty() || !data.relocations.is_empty();
        let mut head = format!("data {}", self.symbol(data.symbol));
        head += &self.symbol_attributes(data.symbol);
        head += &optional("section", data.section.as_ref().map(quote));
        head += &defaulted("size", data.size, data.bytes.len() as u64);
        head += &defaulted("align", data.align, 1);
        head += &flag("writable", data.is_writable);
        head += &flag("mergeable", data.is_mergeable);
        for distance in &data.distances {
            let Distance { offset, size, .. } = distance;
            let to = self.symbol(distance.to) + &addend(distance.addend);
            let from = self.symbol(distance.from);
            head += &format!(" distance({offset}, {size}, {to}, {from})");
        }
        head += &flag("zero_filled", data.is_zero_filled);
        head += &flag('{', has_contents);
        self.line(head);
        if has_contents {
            self.chunk(&data.bytes, &data.relocations, "");
        }
    }

    /// Prints the lines after an opening brace, and the closing brace after `indent`.
    pub(super) fn chunk(&mut self, bytes: &[u8], relocations: &[Relocation], indent: &str) {
        if relocations.is_empty() && is_c_string(bytes) {
            self.line(format!("{indent}{INDENT}{}", quote(bytes)));
        } else {
            self.hex_lines(bytes, relocations, indent);
        }
        self.line(format!("{indent}}}"));
    }

    fn hex_lines(&mut self, bytes: &[u8], mut relocations: &[Relocation], indent: &str) {
        let width = if relocations.is_empty() {
            BYTES_PER_LINE
        } else {
            BYTES_PER_LINE_WITH_RELOCATIONS
        };
        // Relocations need a line to stand on, even if there are no bytes.
        for start in (0..bytes.len().max(1)).step_by(width) {
            let end = bytes.len().min(start + width);
            let is_last = end == bytes.len();
            let hex = to_hex(&bytes[start..end], " ");
            let on_line = self.take_relocations(&mut relocations, start..end, is_last);
            self.line(format!("{indent}{INDENT}{hex} {}", commas(on_line)));
        }
    }

    /// Takes the relocations for a line of bytes off the front of `remaining`, and formats them.
    ///
    /// Their order is kept, even if it is not that of their offsets. The last line takes them all.
    pub(super) fn take_relocations(
        &mut self,
        remaining: &mut &[Relocation],
        line: Range<usize>,
        is_last: bool,
    ) -> Vec<String> {
        let mut texts = Vec::new();
        while let Some((relocation, rest)) = remaining.split_first() {
            if !is_last && relocation.offset >= line.end as u64 {
                break;
            }
            texts.push(self.relocation(relocation, line.start));
            *remaining = rest;
        }
        texts
    }

    fn relocation(&mut self, relocation: &Relocation, line_start: usize) -> String {
        let offset = i128::from(relocation.offset) - line_start as i128;
        let target = match relocation.target {
            RelocationTarget::Symbol(symbol) => self.symbol(symbol),
            RelocationTarget::Code => "code".into(),
            RelocationTarget::Pool => "pool".into(),
        };
        let addend = addend(relocation.addend);
        let number = self.relocation_number(relocation.kind);
        let default_number = self.relocation_number(RelocationKind::Address);
        let kind = defaulted("kind", number, default_number);
        format!("reloc {offset} {target}{addend}{kind}")
    }

    /// The text gives a relocation's kind as the number that the target's container has for it.
    fn relocation_number(&self, kind: RelocationKind) -> u32 {
        let number = self.module.target.container.relocation_number(kind);
        number.expect("the target has each relocation that its code uses")
    }
}

/// Whether `bytes` are readable text with a terminating zero, and so best printed as a string.
fn is_c_string(bytes: &[u8]) -> bool {
    let [text @ .., 0] = bytes else { return false };
    let Ok(text) = str::from_utf8(text) else {
        return false;
    };
    !text.is_empty() && text.chars().all(|c| c >= ' ' || c.is_whitespace())
}
