//! Debug metadata that we do not know is refused, and not dropped.

use super::{DSIR_HEADER, assert_refused, compile};

#[test]
fn a_constant_is_known_by_its_earlier_name_too() {
    compile("!0 = !DISubroutineType(cc: DW_CC_LLVM_OpenCLKernel, types: !{null})\n").unwrap();
}

#[test]
fn an_unknown_field_flag_or_constant_is_refused() {
    for (node, words) in [
        (
            "DIBasicType(colour: →3)",
            "the field `colour` of a `DIBasicType`",
        ),
        (
            "DIBasicType(rank: →3)",
            "the field `rank` of a `DIBasicType`",
        ),
        (
            "DIFile(filename: \"a\", owner: →\"b\")",
            "the field `owner`",
        ),
        ("DILocation(line: 1, view: →2)", "the field `view`"),
        (
            "DIBasicType(flags: DIFlagPublic | →DIFlagShiny)",
            "the flag `DIFlagShiny`",
        ),
        ("DIBasicType(flags: →2097152)", "the flag `2097152`"),
        (
            "DISubprogram(spFlags: →DISPFlagLazy)",
            "the flag `DISPFlagLazy`",
        ),
        ("DIBasicType(encoding: →DW_ATE_roman)", "`DW_ATE_roman`"),
        (
            "DISubrange(stride: →!DIExpression(DW_OP_bregx, 46, 0))",
            "expression in a type",
        ),
        ("DIEnumerator(value: →12x)", "an integer"),
    ] {
        assert_refused(&format!("!0 = !{node}\n"), words);
    }
}

#[test]
fn a_bad_expression_or_list_of_an_entity_is_refused() {
    for (entity, words) in [
        ("!a = subrange count=(→call 3)", "a DWARF operator"),
        ("→!a = subrange count=(over)", "`over` has too few operands"),
        ("→!a = subrange count=(drop)", "has no result"),
        ("→!a = array data_location=3", "a variable or an expression"),
        (
            "→!a = variant discriminant_list=[9:3]",
            "ends before it begins",
        ),
        ("→!a = variant discriminant_list=[]", "is empty"),
    ] {
        assert_refused(&format!("{DSIR_HEADER}{entity}\n"), words);
    }
}
