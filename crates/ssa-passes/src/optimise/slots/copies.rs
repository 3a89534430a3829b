//! Turns each small copy or fill of a promotable slot into loads and stores, which follow the
//! fields that the rest of the code uses.

use ir_core::ssa::{Access, Builder, Function, Inst, Intrinsic, Opcode};
use ir_core::{Op, Type, ValueId};
use smallvec::SmallVec;

use super::Context;
use super::uses::{Field, SlotUses, splittable_size, within_slot};

type Fields = SmallVec<[Field; 8]>;

pub(super) fn split_copies(function: &mut Function, uses: &SlotUses, context: Context) {
    let word = context.target.address_type();
    for block in function.blocks.keys() {
        let is_copy = |inst| splittable_size(inst, function, context).is_some();
        if !function.blocks[block].insts.iter().any(is_copy) {
            continue;
        }
        let insts = std::mem::take(&mut function.blocks[block].insts);
        let mut builder = Builder::new(function, block);
        for inst in insts {
            let size = splittable_size(&inst, builder.function, context);
            match size.and_then(|size| chunks(&inst, size, word, uses, builder.function)) {
                Some(chunks) => split(&mut builder, &inst, &chunks),
                None => builder.append(inst),
            }
        }
    }
}

/// The loads and stores that cover a copy, or `None` if neither of its ends is promotable.
fn chunks(
    inst: &Inst,
    size: u64,
    word: Type,
    uses: &SlotUses,
    function: &Function,
) -> Option<Fields> {
    let mut known = Fields::new();
    let mut is_promotable = false;
    for &address in &inst.args()[..2] {
        let Some((slot, start)) = within_slot(address, size, function) else {
            continue;
        };
        if !uses.is_promotable(slot) {
            continue;
        }
        is_promotable = true;
        let fields = uses.fields(slot);
        let from_start = &fields[fields.partition_point(|field| field.offset < start)..];
        for field in from_start.iter().take_while(|it| it.offset < start + size) {
            let offset = field.offset - start;
            known.push(Field {
                offset,
                ty: field.ty,
            });
        }
    }
    if !is_promotable {
        return None;
    }
    let mut chunks = Fields::new();
    let mut offset = 0;
    while offset < size {
        let chunk = chunk_at(offset, size, word, &known);
        chunks.push(chunk);
        offset = chunk.end();
    }
    Some(chunks)
}

/// The smallest known field that starts at an offset, or else the widest integer before the next.
fn chunk_at(offset: u64, size: u64, word: Type, known: &[Field]) -> Field {
    // Any other type might not carry all of its bytes unchanged.
    let is_plain = |ty: Type| {
        [
            Type::I8,
            Type::I16,
            Type::I32,
            Type::I64,
            Type::F32,
            Type::F64,
        ]
        .contains(&ty.lane())
    };
    let fitting = known
        .iter()
        .filter(|it| it.offset == offset && it.end() <= size && is_plain(it.ty));
    if let Some(&field) = fitting.min_by_key(|field| field.ty.bits()) {
        return field;
    }
    let starts = known.iter().map(|field| field.offset);
    let next_start = starts.filter(|&start| start > offset).min().unwrap_or(size);
    let room = (next_start - offset).min(word.bytes().into());
    let bytes_log2 = room.ilog2().min(offset.trailing_zeros());
    let ty = Type::Int(8 << bytes_log2);
    Field { offset, ty }
}

fn split(builder: &mut Builder, inst: &Inst, chunks: &[Field]) {
    builder.position = inst.position;
    let &[destination, source, _] = inst.args() else {
        unreachable!("a copy has three operands")
    };
    let is_fill = inst.opcode == Opcode::Intrinsic(Intrinsic::MemSet);
    // All loads come first, because the two ends may overlap.
    let mut contents = SmallVec::<[ValueId; 8]>::new();
    for chunk in chunks {
        contents.push(if is_fill {
            repeated(builder, source, chunk.ty)
        } else {
            builder.load(chunk.ty, source, chunk.offset as i64, Access::PLAIN)
        });
    }
    for (chunk, value) in chunks.iter().zip(contents) {
        builder.store(value, destination, chunk.offset as i64, Access::PLAIN);
    }
}

/// A constant with `byte` in each of its bytes.
fn repeated(builder: &mut Builder, byte: ValueId, ty: Type) -> ValueId {
    let byte = builder.function.values.as_constant(byte);
    let byte = byte.expect("only a fill with a constant is split") as u8;
    let word = u64::from_le_bytes([byte; 8]);
    if ty.is_vector() {
        return builder.function.values.constant_splat(ty, word);
    }
    let bits = builder.constant(ty.as_int(), word);
    builder.compute(Op::Bitcast, ty, &[bits])
}
