//! Encodes the target and the arguments of each call site.

use gimli::write::{Expression, UnitEntryId};
use ir_core::{CallSite, CallTarget};
use smallvec::SmallVec;

use crate::code_ranges::UnitFunction;
use crate::context::Context;
use crate::expression::{BaseValidity, Encoder, FrameView, PerBaseType};

/// A call site with its expressions.
pub(crate) struct EncodedCall<'a> {
    pub site: &'a CallSite,
    /// The address that an indirect call goes to, if it is known and can be encoded.
    pub target: Option<Expression>,
    /// Those of the arguments whose values can be encoded.
    pub arguments: SmallVec<[EncodedArgument; 3]>,
}

/// A register, and what it held when the callee was entered.
pub(crate) struct EncodedArgument {
    pub register: Expression,
    pub value: Expression,
}

/// The call sites of one function.
pub(crate) struct EncodedCalls<'a> {
    pub calls: Vec<EncodedCall<'a>>,
    pub used_base_types: PerBaseType<bool>,
}

/// Returns `None` if the function's calls are not to be described.
pub(crate) fn encode_calls<'a>(
    context: &Context,
    function: &UnitFunction<'a>,
    base_types: Option<PerBaseType<UnitEntryId>>,
) -> Option<EncodedCalls<'a>> {
    if !context.capabilities.has_call_sites {
        return None;
    }
    let locations = &function.debug.locations;
    let sites = locations.calls.as_ref()?;
    let frame = FrameView::new(function.input, function.named_frame);
    let mut encoder = Encoder::new(context, &locations.expressions, Some(&frame), base_types);
    let mut calls = Vec::with_capacity(sites.len());
    for site in sites {
        let frame_base = &function.input.frame_base;
        let base = if frame_base.holds_throughout(site.code.clone()) {
            BaseValidity::Holds
        } else {
            BaseValidity::Unusable
        };
        calls.push(encode_call(site, base, &mut encoder));
    }
    let used_base_types = encoder.used_base_types();
    Some(EncodedCalls {
        calls,
        used_base_types,
    })
}

fn encode_call<'a>(
    site: &'a CallSite,
    base: BaseValidity,
    encoder: &mut Encoder,
) -> EncodedCall<'a> {
    let target = match site.target {
        CallTarget::Surviving(address) | CallTarget::Clobbered(address) => {
            encoder.value(address, base)
        }
        CallTarget::Symbol(_) | CallTarget::Unknown => None,
    };
    let mut arguments = SmallVec::new();
    for &(register, value) in &site.arguments {
        if let Some(value) = encoder.argument(register, value, base) {
            let register = encoder.register_location(register);
            arguments.push(EncodedArgument { register, value });
        }
    }
    EncodedCall {
        site,
        target,
        arguments,
    }
}
