//! Encodes the table from which C++'s personality finds the handlers of `try_call`s.

use cranelift_codegen::{CompiledCode, FinalizedMachExceptionHandler};

const DW_EH_PE_UDATA4: u8 = 0x03;
const DW_EH_PE_OMIT: u8 = 0xff;

/// The action table's one record catches type 1 and ends there. The type table's one entry is null,
/// which stands for any type.
const CATCH_ALL: [u8; 6] = [1, 0, 0, 0, 0, 0];

/// The language-specific data area of a function whose handlers catch every exception.
pub(crate) fn landing_pads(code: &CompiledCode) -> Vec<u8> {
    let mut sites = Vec::new();
    for call in code.buffer.call_sites() {
        let (pad, action) = match *call.exception_handlers {
            [FinalizedMachExceptionHandler::Default(offset)] => (offset, 1),
            _ => (0, 0),
        };
        let last_byte = call.ret_addr - 1;
        for field in [last_byte, 1, pad] {
            sites.extend(field.to_le_bytes());
        }
        sites.push(action);
    }
    let mut tables = vec![DW_EH_PE_UDATA4];
    push_leb128(&mut tables, sites.len());
    tables.extend(sites);
    tables.extend(CATCH_ALL);

    // Pads count from the function's start, and the type table ends where the data does.
    let mut data = vec![DW_EH_PE_OMIT, DW_EH_PE_UDATA4];
    push_leb128(&mut data, tables.len());
    data.extend(tables);
    data
}

fn push_leb128(bytes: &mut Vec<u8>, mut number: usize) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}
