//! The fields that hold one of DWARF's constants, which is written as a number or by its name.

use gimli::{DwAte, DwCc, DwLang, DwLname, DwVirtuality};
use ir_core::source::Attr;

use super::Reader;
use crate::Result;
use crate::syntax::Cursor;

/// The constants that LLVM has names for and gimli has not.
const VENDOR_CONSTANTS: &[(&str, u16)] = &[
    ("DW_ATE_HP_complex_float", 0x81),
    ("DW_ATE_HP_float128", 0x82),
    ("DW_ATE_HP_complex_float128", 0x83),
    ("DW_ATE_HP_floathpintel", 0x84),
    ("DW_ATE_HP_imaginary_float90", 0x85),
    ("DW_ATE_HP_imaginary_float128", 0x86),
    ("DW_CC_GNU_renesas_sh", 0x40),
    ("DW_CC_GNU_borland_fastcall_i386", 0x41),
    ("DW_CC_BORLAND_safecall", 0xb0),
    ("DW_CC_BORLAND_stdcall", 0xb1),
    ("DW_CC_BORLAND_pascal", 0xb2),
    ("DW_CC_BORLAND_msfastcall", 0xb3),
    ("DW_CC_BORLAND_msreturn", 0xb4),
    ("DW_CC_BORLAND_thiscall", 0xb5),
    ("DW_CC_BORLAND_fastcall", 0xb6),
    ("DW_CC_LLVM_vectorcall", 0xc0),
    ("DW_CC_LLVM_Win64", 0xc1),
    ("DW_CC_LLVM_X86_64SysV", 0xc2),
    ("DW_CC_LLVM_AAPCS", 0xc3),
    ("DW_CC_LLVM_AAPCS_VFP", 0xc4),
    ("DW_CC_LLVM_IntelOclBicc", 0xc5),
    ("DW_CC_LLVM_SpirFunction", 0xc6),
    ("DW_CC_LLVM_DeviceKernel", 0xc7),
    // LLVM 20 and earlier have this name for the same number.
    ("DW_CC_LLVM_OpenCLKernel", 0xc7),
    ("DW_CC_LLVM_Swift", 0xc8),
    ("DW_CC_LLVM_PreserveMost", 0xc9),
    ("DW_CC_LLVM_PreserveAll", 0xca),
    ("DW_CC_LLVM_X86RegCall", 0xcb),
    ("DW_CC_LLVM_M68kRTD", 0xcc),
    ("DW_CC_LLVM_PreserveNone", 0xcd),
    ("DW_CC_LLVM_RISCVVectorCall", 0xce),
    ("DW_CC_LLVM_SwiftTail", 0xcf),
    ("DW_CC_LLVM_RISCVVLSCall", 0xd0),
    ("DW_CC_GDB_IBM_OpenCL", 0xff),
    ("DW_APPLE_ENUM_KIND_Closed", 0x00),
    ("DW_APPLE_ENUM_KIND_Open", 0x01),
];

impl<'a> Reader<'a, '_> {
    /// Sets an attribute to the constant in a field, if there is the field.
    pub(super) fn set_dwarf_constant(
        &mut self,
        attr: Attr,
        field: Option<Cursor<'a>>,
    ) -> Result<()> {
        let Some(field) = field else { return Ok(()) };
        let word = field.peek_word();
        let Some(number) = word.parse().ok().or_else(|| number_of(attr, word)) else {
            return Err(field.unsupported(format_args!("`{word}`")));
        };
        // For the other attributes, LLVM has 0 in place of none.
        if number != 0 || attr == Attr::EnumKind {
            self.set_unsigned(attr, number.into());
        }
        Ok(())
    }
}

fn number_of(attr: Attr, name: &str) -> Option<u16> {
    if let Some(&(_, number)) = VENDOR_CONSTANTS.iter().find(|&&(it, _)| it == name) {
        return Some(number);
    }
    (0..=u16::MAX).find(|&number| standard_name(attr, number) == Some(name))
}

fn standard_name(attr: Attr, number: u16) -> Option<&'static str> {
    match attr {
        Attr::Language | Attr::RuntimeLanguage => DwLang(number).static_string(),
        Attr::LanguageName => DwLname(number).static_string(),
        Attr::Encoding => DwAte(number.try_into().ok()?).static_string(),
        Attr::CallingConvention => DwCc(number.try_into().ok()?).static_string(),
        Attr::Virtuality => DwVirtuality(number.try_into().ok()?).static_string(),
        _ => None,
    }
}
