//! Reads what `-fcf-protection` and `-mbranch-protection` ask for.
//!
//! Module flags say what the object claims. They also say what each function does, unless its own
//! attributes differ, or the flags have the value by which LLVM 22 leaves all to the attributes.

use ir_core::{Protection, ProtectionClaims, SigningKey};

use crate::attributes::{FunctionAttributes, StringAttribute};
use crate::debug::Metadata;
use crate::symbols::Prototype;
use crate::{Context, Result};

/// The value of a module flag that applies to the functions too.
const APPLIES_TO_FUNCTIONS: u16 = 1;

/// Which functions sign their return addresses.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Signing {
    None,
    NonLeaf,
    All,
}

/// What the module flags ask of every function, and then what one function's attributes do.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    marks_targets: bool,
    signing: Signing,
    key: SigningKey,
}

pub(crate) fn claims(metadata: &Metadata<'_>) -> Result<ProtectionClaims> {
    let is_set = |name| metadata.is_flag_set(name);
    Ok(ProtectionClaims {
        marks_targets: is_set("cf-protection-branch")? || is_set("branch-target-enforcement")?,
        allows_shadow_stack: is_set("cf-protection-return")? || is_set("guarded-control-stack")?,
        signs_returns: is_set("sign-return-address")?,
    })
}

pub(crate) fn of_function<'a>(
    context: &Context<'a>,
    prototype: &Prototype<'a>,
) -> Result<Protection> {
    let mut request = context.protection;
    let texts = &context.group_texts;
    texts.for_each_string(prototype.attribute_text, |attribute, at| {
        if request.apply(attribute) {
            return Ok(());
        }
        let StringAttribute { key, value } = attribute;
        Err(at.unsupported(format_args!("attribute `{key}` with the value `{value}`")))
    })?;
    let is_untracked = prototype.attributes.has(FunctionAttributes::UNTRACKED);
    Ok(Protection {
        marks_targets: request.marks_targets,
        has_unmarked_entry: request.marks_targets && is_untracked,
        signing_key: (request.signing != Signing::None).then_some(request.key),
        always_signs: request.signing == Signing::All,
    })
}

impl Request {
    pub(crate) fn of_module(metadata: &Metadata<'_>) -> Result<Self> {
        let applies = |name| metadata.flag(name).map(|it| it == APPLIES_TO_FUNCTIONS);
        let signing = if !applies("sign-return-address")? {
            Signing::None
        } else if applies("sign-return-address-all")? {
            Signing::All
        } else {
            Signing::NonLeaf
        };
        let key = if applies("sign-return-address-with-bkey")? {
            SigningKey::B
        } else {
            SigningKey::A
        };
        let has_cet = metadata.is_flag_set("cf-protection-branch")?;
        Ok(Self {
            marks_targets: has_cet || applies("branch-target-enforcement")?,
            signing,
            key,
        })
    }

    /// Returns `false` if the attribute is about protection, and has a value that we do not know.
    fn apply(&mut self, attribute: &StringAttribute) -> bool {
        match (attribute.key.as_str(), attribute.value.as_str()) {
            ("branch-target-enforcement", "" | "true") => self.marks_targets = true,
            ("branch-target-enforcement", "false") => self.marks_targets = false,
            ("sign-return-address", "none") => self.signing = Signing::None,
            ("sign-return-address", "non-leaf") => self.signing = Signing::NonLeaf,
            ("sign-return-address", "all") => self.signing = Signing::All,
            ("sign-return-address-key", "a_key") => self.key = SigningKey::A,
            ("sign-return-address-key", "b_key") => self.key = SigningKey::B,
            ("branch-target-enforcement" | "sign-return-address", _) => return false,
            ("sign-return-address-key", _) => return false,
            _ => {}
        }
        true
    }
}
