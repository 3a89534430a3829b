//! Reads the declarations of locals with which the body of a Wasm function begins.

use crate::{Error, Type};

/// The most locals that the JavaScript API lets a function have, with its parameters.
const MAX_LOCALS: usize = 50_000;

/// The type of each local of a function: its `params`, and then those that its `body` declares.
pub fn wasm_locals(params: &[Type], mut body: &[u8]) -> Result<Vec<Type>, Error> {
    let malformed = || Error::new("a Wasm body must begin with the declarations of its locals");
    let mut locals = params.to_vec();
    let run_count = read_number(&mut body).ok_or_else(malformed)?;
    for _ in 0..run_count {
        let count = read_number(&mut body).ok_or_else(malformed)?;
        let ty = read_type(&mut body).ok_or_else(malformed)?;
        require!(
            count + locals.len() as u64 <= MAX_LOCALS as u64,
            "a Wasm function has at most {MAX_LOCALS} locals"
        );
        locals.resize(locals.len() + count as usize, ty);
    }
    Ok(locals)
}

/// Reads an unsigned LEB128 number of up to five bytes.
fn read_number(bytes: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for shift in (0..u32::BITS).step_by(7) {
        let byte = *bytes.split_off_first()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte & 0x80 == 0 {
            return Some(number);
        }
    }
    None
}

/// Reads a value type. A reference has no bits that code can see, and counts as an address.
fn read_type(bytes: &mut &[u8]) -> Option<Type> {
    match *bytes.split_off_first()? {
        0x7f => Some(Type::I32),
        0x7e => Some(Type::I64),
        0x7d => Some(Type::F32),
        0x7c => Some(Type::F64),
        0x7b => Some(Type::V128),
        // These abbreviate a reference to an abstract heap type, such as `externref`.
        0x69..=0x74 => Some(Type::I32),
        // A heap type follows `ref null` and `ref`.
        0x63 | 0x64 => read_number(bytes).map(|_| Type::I32),
        _ => None,
    }
}
