//! Data, and the lines of bytes and relocations that data, pools and finished code are written in.

use std::ops::Range;

use ir_core::finished::Chunk;

use ir_core::{Data, Relocation, RelocationKind, RelocationTarget};

use crate::lexer::{quote, to_hex};
use crate::parser::{Parsed, Parser};
use crate::printer::{Printer, addend, commas, defaulted, flag, optional};

impl Parser<'_> {
    pub(super) fn data(&mut self) -> Parsed {
        let symbol = self.symbol()?;
        let (mut section, mut size, mut align, mut is_writable, mut is_mergeable) =
            (None, None, 1, false, false);
        while let Some(attribute) = self.input.attribute() {
            match attribute {
                "section" => section = Some(self.input.assigned_string()?),
                "size" => size = Some(self.input.assigned()?),
                "align" => align = self.input.assigned()?,
                "writable" => is_writable = true,
                "mergeable" => is_mergeable = true,
                _ => self.symbol_attribute(symbol, attribute, "data")?,
            }
        }
        let Chunk { bytes, relocations } = if self.input.peek() == "{" {
            self.chunk()?
        } else {
            Chunk::default()
        };
        let size = size.unwrap_or(bytes.len() as u64);
        self.module.data.push(Data {
            symbol,
            section,
            size,
            align,
            is_writable,
            is_mergeable,
            bytes,
            relocations,
        });
        Ok(())
    }

    pub(super) fn chunk(&mut self) -> Parsed<Chunk> {
        let mut chunk = Chunk::default();
        self.braces(|parser| {
            let start = chunk.bytes.len();
            chunk.bytes.extend(parser.input.bytes()?);
            parser
                .rest(|parser| parser.relocation(start))
                .map(|relocations| chunk.relocations.extend(relocations))
        })?;
        Ok(chunk)
    }

    /// A relocation, on a line whose bytes begin at `start`.
    pub(super) fn relocation(&mut self, start: usize) -> Parsed<Relocation> {
        self.input.expect("reloc")?;
        let offset = (start as u64).checked_add_signed(self.input.number()?);
        let offset = offset.ok_or_else(|| self.input.reject("lies before the first byte"))?;
        let target = match () {
            _ if self.input.eat("code") => RelocationTarget::Code,
            _ if self.input.eat("pool") => RelocationTarget::Pool,
            _ => RelocationTarget::Symbol(self.symbol()?),
        };
        let addend = self.input.addend()?;
        let kind = if self.input.eat("kind") {
            let number = self.input.assigned()?;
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
    pub(super) fn data(&mut self, data: &Data) {
        let has_contents = !data.bytes.is_empty() || !data.relocations.is_empty();
        let head = format!(
            "data {}{}",
            self.symbol(data.symbol),
            self.symbol_attributes(data.symbol)
        ) + &optional("section", data.section.as_ref().map(quote))
            + &defaulted("size", data.size, data.bytes.len() as u64)
            + &defaulted("align", data.align, 1)
            + &flag("writable", data.is_writable)
            + &flag("mergeable", data.is_mergeable)
            + &flag('{', has_contents);
        self.line(head);
        if has_contents {
            self.chunk(&data.bytes, &data.relocations, "");
        }
    }

    /// The lines after an opening brace, and the closing one.
    pub(super) fn chunk(&mut self, bytes: &[u8], mut relocations: &[Relocation], indent: &str) {
        let text = bytes
            .strip_suffix(&[0])
            .and_then(|text| str::from_utf8(text).ok());
        let is_text = text.is_some_and(|text| {
            !text.is_empty() && text.chars().all(|c| c >= ' ' || c.is_whitespace())
        });
        if is_text && relocations.is_empty() {
            self.line(format!("{indent}  {}", quote(bytes)));
        } else {
            let width = if relocations.is_empty() { 16 } else { 8 };
            for start in (0..bytes.len().max(1)).step_by(width) {
                let line = start..bytes.len().min(start + width);
                let own = self.relocations(&mut relocations, line.clone(), line.end == bytes.len());
                self.line(format!(
                    "{indent}  {} {}",
                    to_hex(&bytes[line], " "),
                    commas(own)
                ));
            }
        }
        self.line(format!("{indent}}}"));
    }

    /// Takes the relocations for a line off the front of those left. Their order is kept, even if it is not
    /// that of their offsets.
    pub(super) fn relocations(
        &mut self,
        left: &mut &[Relocation],
        line: Range<usize>,
        is_last: bool,
    ) -> Vec<String> {
        let count = left
            .iter()
            .take_while(|relocation| is_last || relocation.offset < line.end as u64)
            .count();
        let own;
        (own, *left) = left.split_at(count);
        own.iter()
            .map(|relocation| self.relocation(relocation, line.start))
            .collect()
    }

    fn relocation(&mut self, relocation: &Relocation, start: usize) -> String {
        let target = match relocation.target {
            RelocationTarget::Symbol(symbol) => self.symbol(symbol),
            RelocationTarget::Code => "code".into(),
            RelocationTarget::Pool => "pool".into(),
        };
        let number = |kind| {
            let container = &self.module.target.container;
            container
                .relocation_number(kind)
                .expect("the target has each relocation that its code uses")
        };
        let kind = defaulted(
            "kind",
            number(relocation.kind),
            number(RelocationKind::Address),
        );
        format!(
            "reloc {} {target}{}{kind}",
            i128::from(relocation.offset) - start as i128,
            addend(relocation.addend)
        )
    }
}
