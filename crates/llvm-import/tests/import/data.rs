//! Global variables: their layout, bytes, relocations and linkage.

use ir_core::BodyKind;
use ir_core::Linkage;
use ir_core::RelocationKind;

use crate::module;

#[test]
fn members_are_laid_out_and_padded() {
    let module = module(
        "@a = global { i8, i16, <{ i8, float }>, [2 x i8] } { i8 -1, i16 258,
             <{ i8, float }> <{ i8 undef, float 1.0 }>, [2 x i8] c\"\\\\\\0A\" }
         @b = global { i8, x86_fp80 } zeroinitializer",
    );
    assert_eq!(
        module.data[0].bytes,
        [255, 0, 2, 1, 0, 0, 0, 0x80, 0x3f, b'\\', b'\n']
    );
    // A struct that states no alignment gets at least 8, as from llc.
    assert_eq!(
        [0, 1].map(|index| (module.data[index].size, module.data[index].align)),
        [(12, 8), (32, 16)]
    );
}

#[test]
fn a_huge_zero_array_takes_no_room() {
    let module =
        module("@a = global { i8, [1000000000 x i8] } { i8 1, [1000000000 x i8] zeroinitializer }");
    assert_eq!(
        (&module.data[0].bytes[..], module.data[0].size),
        (&[1][..], 1_000_000_001)
    );
}

#[test]
fn addresses_become_relocations() {
    let module = module(
        "@x = external global [4 x i32]
         @p = global ptr getelementptr inbounds ([4 x i32], ptr @x, i64 0, i64 3)
         @t = constant [2 x i32] [i32 0,
             i32 trunc (i64 sub (i64 ptrtoint (ptr @p to i64),
                 i64 ptrtoint (ptr @t to i64)) to i32)]",
    );
    let relocations: Vec<_> = module
        .data
        .iter()
        .flat_map(|data| &data.relocations)
        .map(|it| (it.offset, it.kind, it.addend))
        .collect();
    assert_eq!(
        relocations,
        [
            (0, RelocationKind::Address, 12),
            (4, RelocationKind::Relative32, 4)
        ]
    );
}

#[test]
fn linkage_decides_what_is_near() {
    let module = module(
        "@a = internal global i8 0
         @b = external hidden global i8
         @c = extern_weak dso_local global i8
         define linkonce_odr dso_local void @d() { ret void }
         define available_externally void @e() { ret void }",
    );
    let symbols: Vec<_> = module
        .symbols
        .values()
        .map(|symbol| (symbol.linkage, symbol.is_near))
        .collect();
    use Linkage::*;
    assert_eq!(
        symbols,
        [
            (Internal, true),
            (External, true),
            (Weak, false),
            (Weak, true),
            (External, false)
        ]
    );
    assert_eq!(module.data.len(), 1);
    let bodies: Vec<_> = module.functions.iter().map(|it| it.header().body).collect();
    assert_eq!(bodies, [BodyKind::Discardable, BodyKind::InlineOnly]);
}
