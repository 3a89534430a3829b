//! Fault injection: errors that are planted in correct debug information, to show that the checker
//! finds them.
//!
//! Invariant: no planted fault changes what the program computes.

use gimli::constants::*;

use crate::debugger::{CallSite, Expression, Image, LineRow, LocationEntry};
use crate::listing::StepText;
use crate::report::FaultKind;

// A Wasm location is this opcode, a kind and an index.
const WASM: u8 = DW_OP_WASM_location.0;
const LOCAL: u8 = 0;
const OPERAND: u8 = 2;

/// A fault that can be planted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plant {
    /// A register's range lasts one instruction too long.
    LongRange,
    /// A register's range that ended inside a call lasts until the return address. Only outer
    /// frames can tell.
    RangeAcrossCall,
    /// A variable is said to be in a neighbouring register.
    WrongRegister,
    /// Moves do not say what they overwrite.
    DroppedClobber,
    /// Calls claim to preserve every register.
    DroppedCallEffect,
    /// Stores pass for loads, so a value is still shown from memory that has changed.
    DroppedStore,
    /// Calls claim to change no memory.
    HarmlessCall,
    /// Calls claim to change no slot that is lent to them.
    ForgottenLoan,
    /// A call site gives an argument's value with its lowest bit flipped.
    WrongCallValue,
    /// A register is said to be saved one word away from where it is.
    WrongSaveOffset,
    /// A scalar is said to be in the neighbouring lane of its vector register.
    WrongLane,
    /// A variable is said to be in the previous Wasm local.
    WrongLocal,
    /// The range of an entry of the operand stack lasts one instruction too long.
    LongOperandRange,
    /// The frame base is said to be in the next local.
    WrongFrameBase,
    /// A statement's row is not one to stop at.
    LostStop,
    /// A row in the middle of a statement is one to stop at.
    ExtraStop,
    /// Two statements have each other's lines.
    ReorderedStops,
    /// An inlined call is said to be on the next line.
    WrongCallLine,
    /// One store to each mirror is left out.
    DroppedMirrorStore,
    /// The variables of inlined calls have no locations.
    LostInlinedVariables,
    /// Each global is said to be where another is.
    WrongGlobal,
    /// What each implicit pointer leads to is said to be all ones.
    WrongPointee,
}

impl Plant {
    /// The faults that can be planted in x86-64 code.
    pub const X86_64: [Self; 7] = [
        Self::LongRange,
        Self::RangeAcrossCall,
        Self::WrongRegister,
        Self::DroppedClobber,
        Self::DroppedCallEffect,
        Self::WrongCallValue,
        Self::WrongSaveOffset,
    ];
    /// The faults that can be planted in the effects on memory.
    pub const MEMORY: [Self; 3] = [Self::DroppedStore, Self::HarmlessCall, Self::ForgottenLoan];
    /// The faults that can be planted in Wasm code.
    pub const WASM32: [Self; 3] = [
        Self::WrongLocal,
        Self::LongOperandRange,
        Self::WrongFrameBase,
    ];
    /// The faults that can be planted in optimised code that keeps its values, on any machine.
    pub const OPTIMISED: [Self; 7] = [
        Self::LostStop,
        Self::ExtraStop,
        Self::ReorderedStops,
        Self::WrongCallLine,
        Self::DroppedMirrorStore,
        Self::LostInlinedVariables,
        Self::WrongGlobal,
    ];

    /// The kinds of fault as which the checker may report this one.
    pub(crate) fn symptoms(self) -> &'static [FaultKind] {
        match self {
            Self::LongRange | Self::RangeAcrossCall | Self::WrongRegister => &[FaultKind::Variable],
            Self::WrongLane | Self::WrongLocal | Self::LongOperandRange | Self::WrongFrameBase => {
                &[FaultKind::Variable]
            }
            Self::DroppedClobber | Self::DroppedCallEffect => {
                &[FaultKind::Variable, FaultKind::CallSite]
            }
            Self::DroppedStore | Self::HarmlessCall | Self::ForgottenLoan => &[FaultKind::Variable],
            Self::WrongCallValue => &[FaultKind::CallSite],
            Self::WrongSaveOffset => &[FaultKind::Unwinding],
            Self::LostStop | Self::ExtraStop | Self::ReorderedStops => &[FaultKind::Stop],
            Self::WrongCallLine => &[FaultKind::Backtrace],
            Self::DroppedMirrorStore | Self::WrongGlobal | Self::WrongPointee => {
                &[FaultKind::Variable]
            }
            Self::LostInlinedVariables => &[FaultKind::Missing],
        }
    }

    /// Plants the fault in optimised SSA code, which is then compiled as it stands.
    pub(crate) fn corrupt_optimised_code(self, listing: &str) -> String {
        let mut corrupted = String::new();
        // The mirrors of the current function that have not lost a store yet.
        let mut mirrors = Vec::new();
        for line in listing.lines() {
            let words: Vec<_> = line.split_whitespace().collect();
            match words[..] {
                ["function", ..] => mirrors.clear(),
                [slot, "=", "mirror", ..] if self == Self::DroppedMirrorStore => mirrors.push(slot),
                ["store", _, slot, ..] if mirrors.contains(&slot) => {
                    mirrors.retain(|&mirror| mirror != slot);
                    continue;
                }
                _ => {}
            }
            corrupted += line;
            corrupted.push('\n');
        }
        corrupted
    }

    /// Plants the fault in the effects of finished code, from which the compiler then writes DWARF.
    pub(crate) fn corrupt_finished_code(self, listing: &str) -> String {
        let mut corrupted = String::new();
        for line in listing.lines() {
            corrupted += self.corrupt_step(line).as_deref().unwrap_or(line);
            corrupted.push('\n');
        }
        corrupted
    }

    /// Returns the replacement for a line, if the fault applies to it.
    fn corrupt_step(self, line: &str) -> Option<String> {
        let StepText {
            bytes,
            effects,
            position,
        } = StepText::parse(line)?;
        let is_lone_move = effects.contains(" <- ") && !effects.contains(',');
        let is_plain_call = effects.starts_with("call @") && !effects.contains("clobbers");
        let effects = match self {
            Self::DroppedClobber if is_lone_move => String::new(),
            Self::DroppedCallEffect if is_plain_call => effects.replacen(')', ") clobbers=[]", 1),
            Self::DroppedStore => effects.replace("store [", "load ["),
            Self::HarmlessCall => format!("changes [], {}", call_without_changes(effects)?),
            Self::ForgottenLoan => format!("changes [shared], {}", call_without_changes(effects)?),
            Self::WrongSaveOffset if effects.contains("save ") => {
                let (start, offset) = effects.rsplit_once(' ')?;
                let offset: i32 = offset.parse().ok()?;
                format!("{start} {}", offset - 8)
            }
            _ => return None,
        };
        Some(format!("  <{bytes}> {effects}{position}"))
    }

    /// Plants the fault in the DWARF that has been read.
    pub(crate) fn corrupt_dwarf(self, image: &mut Image) {
        self.corrupt_lines(&mut image.lines);
        if self == Self::WrongGlobal
            && let [first, second, ..] = &mut image.globals[..]
        {
            std::mem::swap(&mut first.locations, &mut second.locations);
        }
        if self == Self::WrongPointee {
            let entries = image
                .pointees
                .iter_mut()
                .flat_map(|it| &mut it.contents.locations);
            for entry in entries {
                entry.expression = vec![DW_OP_lit0.0, DW_OP_not.0, DW_OP_stack_value.0];
            }
        }
        for function in &mut image.functions {
            if self == Self::WrongCallLine {
                for call in &mut function.inlined_calls {
                    call.line = call.line.map(|line| line + 1);
                }
            }
            if self == Self::WrongFrameBase
                && let Some([WASM, LOCAL, index, _]) = function.frame_base.as_deref_mut()
            {
                *index += 1;
            }
            for variable in &mut function.variables {
                if self == Self::LostInlinedVariables && variable.inlined_call.is_some() {
                    variable.locations.clear();
                }
                for entry in &mut variable.locations {
                    self.corrupt_location(entry, &function.calls);
                }
            }
            if self == Self::WrongCallValue {
                for call in &mut function.calls {
                    for parameter in &mut call.parameters {
                        flip_lowest_bit(&mut parameter.value);
                    }
                }
            }
        }
    }

    /// Changes one row or two, near the end of the table, where the rows of `main` are.
    fn corrupt_lines(self, rows: &mut [LineRow]) {
        let is_wanted = |row: &&mut LineRow| row.is_statement != (self == Self::ExtraStop);
        let mut wanted = rows.iter_mut().rev().filter(is_wanted);
        let (Some(last), Some(previous)) = (wanted.next(), wanted.next()) else {
            return;
        };
        match self {
            Self::LostStop => previous.is_statement = false,
            Self::ExtraStop => previous.is_statement = true,
            Self::ReorderedStops => std::mem::swap(&mut last.line, &mut previous.line),
            _ => {}
        }
    }

    fn corrupt_location(self, entry: &mut LocationEntry, calls: &[CallSite]) {
        let one_later = entry.code.end.saturating_add(1);
        let ends_in_call = calls
            .iter()
            .any(|call| call.return_address == Some(one_later));
        let is_register = |opcode: u8| (DW_OP_reg0.0..=DW_OP_reg15.0).contains(&opcode);
        match (self, &mut entry.expression[..]) {
            (Self::WrongLane, expression) => move_to_next_lane(expression),
            (Self::WrongLocal, [WASM, LOCAL, index, _]) => *index = index.saturating_sub(1),
            (Self::LongOperandRange, [WASM, OPERAND, _, _]) => entry.code.end = one_later,
            (_, [opcode]) if is_register(*opcode) => match self {
                Self::LongRange if !ends_in_call => entry.code.end = one_later,
                Self::RangeAcrossCall if ends_in_call => entry.code.end = one_later,
                Self::WrongRegister => *opcode ^= 1,
                _ => {}
            },
            _ => {}
        }
    }
}

/// The effects of a call's step, less the one that lists the regions which it changes.
fn call_without_changes(effects: &str) -> Option<&str> {
    Some(&effects[effects.find("call @")?..])
}

/// Changes the offset of a piece in the upper half of an x86-64 vector register.
fn move_to_next_lane(expression: &mut [u8]) {
    const XMM0: u8 = DW_OP_reg17.0;
    const XMM14: u8 = DW_OP_reg31.0;
    const BIT_PIECE: u8 = DW_OP_bit_piece.0;
    for start in 0..expression.len() {
        if let [
            XMM0..=XMM14,
            BIT_PIECE,
            bits @ (8 | 16 | 32 | 64),
            offset @ 64..128,
            ..,
        ] = &mut expression[start..]
        {
            *offset ^= *bits;
        }
    }
}

/// Changes the value of a short expression that ends with `DW_OP_stack_value`.
fn flip_lowest_bit(value: &mut Expression) {
    // The expression for a float is longer, and would fail to evaluate rather than be wrong.
    if value.len() <= 3 {
        value.pop();
        value.extend([DW_OP_lit1.0, DW_OP_xor.0, DW_OP_stack_value.0]);
    }
}
