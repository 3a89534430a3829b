//! Faults that are planted on purpose, to show that the checker finds them. None changes the machine code.

use gimli::constants::*;

use crate::debugger::Image;
use crate::listing::split_step;
use crate::report::Kind;

// How a Wasm location starts, and two of its kinds.
const WASM: u8 = DW_OP_WASM_location.0;
const LOCAL: u8 = 0;
const OPERAND: u8 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plant {
    /// A register's range lasts one instruction too long.
    LongRange,
    /// One that ended inside a call lasts until the return address, where only outer frames can tell.
    RangeAcrossCall,
    WrongRegister,
    /// Moves do not say what they overwrite.
    DroppedClobber,
    /// Calls claim to preserve every register.
    DroppedCallEffect,
    WrongCallValue,
    /// A register is said to be saved one word away from where it is.
    WrongSaveOffset,
    WrongLocal,
    /// The range of an entry of the operand stack lasts one instruction too long.
    LongOperandRange,
    /// The frame base is said to be in the next local.
    WrongFrameBase,
}

impl Plant {
    pub const X86_64: [Self; 7] = [
        Self::LongRange,
        Self::RangeAcrossCall,
        Self::WrongRegister,
        Self::DroppedClobber,
        Self::DroppedCallEffect,
        Self::WrongCallValue,
        Self::WrongSaveOffset,
    ];
    pub const WASM32: [Self; 3] = [
        Self::WrongLocal,
        Self::LongOperandRange,
        Self::WrongFrameBase,
    ];

    /// How it may show.
    pub(crate) fn symptoms(self) -> &'static [Kind] {
        match self {
            Self::LongRange | Self::RangeAcrossCall | Self::WrongRegister => &[Kind::Variable],
            Self::WrongLocal | Self::LongOperandRange | Self::WrongFrameBase => &[Kind::Variable],
            Self::DroppedClobber | Self::DroppedCallEffect => &[Kind::Variable, Kind::CallSite],
            Self::WrongCallValue => &[Kind::CallSite],
            Self::WrongSaveOffset => &[Kind::Unwinding],
        }
    }

    /// Finished code with the fault in its effects, for the compiler to describe.
    pub(crate) fn in_finished_code(self, finished: &str) -> String {
        let rewrite = |line: &str| {
            let (bytes, effects, position) = split_step(line)?;
            let effects = match self {
                Self::DroppedClobber if effects.contains(" <- ") && !effects.contains(',') => {
                    String::new()
                }
                Self::DroppedCallEffect
                    if effects.starts_with("call @") && !effects.contains("clobbers") =>
                {
                    effects.replacen(')', ") clobbers=[]", 1)
                }
                Self::WrongSaveOffset if effects.contains("save ") => {
                    let (start, offset) = effects.rsplit_once(' ')?;
                    format!("{start} {}", offset.parse::<i32>().ok()? - 8)
                }
                _ => return None,
            };
            Some(format!("  <{bytes}> {effects}{position}"))
        };
        finished
            .lines()
            .map(|line| rewrite(line).unwrap_or_else(|| line.into()) + "\n")
            .collect()
    }

    /// Puts the fault in the DWARF that has been read.
    pub(crate) fn in_dwarf(self, image: &mut Image) {
        for function in &mut image.functions {
            if let (Self::WrongFrameBase, Some([WASM, LOCAL, index, _])) =
                (self, function.frame_base.as_deref_mut())
            {
                *index += 1;
            }
            let locations = function
                .variables
                .iter_mut()
                .flat_map(|variable| &mut variable.locations);
            for (code, expression) in locations {
                match (self, &mut expression[..]) {
                    (Self::WrongLocal, [WASM, LOCAL, index, _]) => *index = index.saturating_sub(1),
                    (Self::LongOperandRange, [WASM, OPERAND, _, _]) => {
                        code.end = code.end.saturating_add(1)
                    }
                    _ => {}
                }
                let [register] = &mut expression[..] else {
                    continue;
                };
                let ends_in_call = function
                    .calls
                    .iter()
                    .any(|call| call.return_address == code.end.checked_add(1));
                match self {
                    _ if !(DW_OP_reg0.0..=DW_OP_reg15.0).contains(register) => {}
                    Self::LongRange if !ends_in_call => code.end = code.end.saturating_add(1),
                    Self::RangeAcrossCall if ends_in_call => code.end += 1,
                    Self::WrongRegister => *register ^= 1,
                    _ => {}
                }
            }
            for (_, value) in function.calls.iter_mut().flat_map(|call| &mut call.values) {
                // Floats, whose expressions are longer, would fail to evaluate rather than be wrong.
                if self == Self::WrongCallValue && value.len() <= 3 {
                    value.splice(
                        value.len() - 1..,
                        [DW_OP_lit1.0, DW_OP_xor.0, DW_OP_stack_value.0],
                    );
                }
            }
        }
    }
}
