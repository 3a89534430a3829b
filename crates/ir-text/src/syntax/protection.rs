//! Control-flow protection: a function's attributes, and the module's `claims`.

use ir_core::{Protection, ProtectionClaims, SigningKey};

use crate::parser::Parser;
use crate::printer::{flag, optional};
use crate::tokens::Parsed;

impl Parser<'_> {
    /// Reads what follows the word `claims`.
    pub(super) fn claims(&mut self) -> Parsed {
        let claims = &mut self.module.claims;
        while let Some(attribute) = self.input.attribute() {
            match attribute {
                "mark_targets" => claims.marks_targets = true,
                "shadow_stack" => claims.allows_shadow_stack = true,
                "sign" => claims.signs_returns = true,
                _ => return Err(self.input.unknown_attribute("`claims`")),
            }
        }
        Ok(())
    }

    pub(super) fn signing_key(&mut self) -> Parsed<SigningKey> {
        self.input.require("`a` or `b`", SigningKey::from_name)
    }
}

pub(super) fn format_claims(claims: ProtectionClaims) -> String {
    let mut text = String::from("claims");
    text += &flag("mark_targets", claims.marks_targets);
    text += &flag("shadow_stack", claims.allows_shadow_stack);
    text += &flag("sign", claims.signs_returns);
    text
}

pub(super) fn format_protection(protection: Protection) -> String {
    let mut text = flag("mark_targets", protection.marks_targets);
    text += &flag("unmarked_entry", protection.has_unmarked_entry);
    text += &optional("sign", protection.signing_key);
    text += &flag("sign_always", protection.always_signs);
    text
}
