//! Compares call sites, their callees and their parameters.
//!
//! For each call that llc describes, we must describe one in the same function or inlined call, at
//! the same line and column, with the same callee, and as a tail call if and only if llc does. It
//! must give a value for each register that llc gives one for. Where both values are constants,
//! they must be equal.
//!
//! These differences need no exception, for the reasons given:
//!
//! - We may describe more calls and more parameters. Saying more than llc is the aim.
//! - The number of copies of a call may differ, because llc duplicates tails.
//! - A call of llc's at line 0 may be at any line, because llc has merged several calls into it.
//! - In Wasm we describe no calls, because no debugger for it reads them. llc names callees there
//!   but gives no parameters. If it ever gives one, that call is compared like any other.

use std::collections::BTreeMap;

use super::Difference;
use super::scopes::{ScopePath, scopes};
use crate::dwarfdump::{Dump, Entry, leading_hex};

/// A call site, in terms that do not depend on the code or on the version of DWARF.
struct CallSite<'a> {
    scope: ScopePath,
    line: u32,
    column: u32,
    callee: Callee<'a>,
    is_tail_call: bool,
    /// Each parameter's value, by the expression that names its register.
    parameters: BTreeMap<&'a str, &'a str>,
}

#[derive(Clone, Copy, PartialEq)]
enum Callee<'a> {
    /// The function with this name in the source. In C++, the linkage name tells overloads apart.
    Direct {
        name: &'a str,
        linkage_name: Option<&'a str>,
    },
    /// A pointer whose value is known for the whole of the call.
    Indirect,
    /// A pointer in a register that the call clobbers.
    IndirectClobbered,
    Unknown,
}

impl Callee<'_> {
    /// Whether this says at least as much about the callee as `theirs` does.
    fn covers(self, theirs: Callee) -> bool {
        match theirs {
            Callee::Unknown => true,
            Callee::IndirectClobbered => matches!(self, Self::Indirect | Self::IndirectClobbered),
            Callee::Indirect => self == Self::Indirect,
            // A debugger finds a callee by its linkage name if it has one. For a function that the
            // linker may replace, we declare nothing else.
            Callee::Direct { name, linkage_name } => match linkage_name {
                Some(_) => self.linkage_name() == linkage_name,
                None => self.name() == name,
            },
        }
    }

    fn linkage_name(&self) -> Option<&str> {
        match self {
            Self::Direct { linkage_name, .. } => *linkage_name,
            Self::Indirect | Self::IndirectClobbered | Self::Unknown => None,
        }
    }

    fn name(&self) -> &str {
        match self {
            Self::Direct { name, .. } => name,
            Self::Indirect | Self::IndirectClobbered | Self::Unknown => "*",
        }
    }
}

/// The calls of llc's that we describe less fully. The exception for one is
/// `call:SCOPE/CALLEE:LINE` if we lack the call, and `parameters:SCOPE/CALLEE:LINE` if we lack a
/// parameter. `*` stands for an indirect callee.
pub(super) fn differences(theirs: &Dump, ours: &Dump, is_wasm: bool) -> Vec<Difference> {
    let our_calls = call_sites(ours);
    let mut differences = Vec::new();
    for their_call in call_sites(theirs) {
        if is_wasm && their_call.parameters.is_empty() {
            continue;
        }
        differences.extend(difference(&their_call, &our_calls));
    }
    differences
}

/// What is lacking in the best of our matches for one of llc's calls.
fn difference(theirs: &CallSite, our_calls: &[CallSite]) -> Option<Difference> {
    let callee = theirs.callee.name();
    let subject = format!("{}/{callee}:{}", theirs.scope.names(), theirs.line);
    let kind = if theirs.is_tail_call {
        "tail call"
    } else {
        "call"
    };
    let call = format!(
        "{}: the {kind} of {callee} at line {}",
        theirs.scope, theirs.line
    );

    let candidates = our_calls.iter().filter(|ours| is_same_call(theirs, ours));
    let best = candidates.min_by_key(|ours| {
        let conflicts = conflicting_parameters(theirs, ours);
        (conflicts.len(), missing_parameters(theirs, ours).len())
    });
    let Some(ours) = best else {
        return Some(Difference {
            exception: Some(format!("call:{subject}")),
            message: format!("{call} is described only by llc"),
        });
    };

    let conflicts = conflicting_parameters(theirs, ours);
    if !conflicts.is_empty() {
        // One compiler would show a wrong value, which nothing excuses.
        return Some(Difference {
            exception: None,
            message: format!("{call} has other constants than llc's in {conflicts:?}"),
        });
    }
    let missing = missing_parameters(theirs, ours);
    if !missing.is_empty() {
        return Some(Difference {
            exception: Some(format!("parameters:{subject}")),
            message: format!("{call} has values for {missing:?} only from llc"),
        });
    }
    None
}

fn is_same_call(theirs: &CallSite, ours: &CallSite) -> bool {
    let is_merged = theirs.line == 0;
    let is_same_position = ours.line == theirs.line && ours.column == theirs.column;
    ours.scope == theirs.scope
        && (is_merged || is_same_position)
        && ours.callee.covers(theirs.callee)
        && ours.is_tail_call == theirs.is_tail_call
}

/// The registers for which only llc gives a value.
fn missing_parameters<'a>(theirs: &CallSite<'a>, ours: &CallSite) -> Vec<&'a str> {
    let registers = theirs.parameters.keys().copied();
    let missing = registers.filter(|register| !ours.parameters.contains_key(register));
    missing.collect()
}

/// The registers for which the two compilers give different constants.
fn conflicting_parameters<'a>(theirs: &CallSite<'a>, ours: &CallSite) -> Vec<&'a str> {
    let mut conflicts = Vec::new();
    for (&register, their_value) in &theirs.parameters {
        if let Some(our_value) = ours.parameters.get(register)
            && let Some(their_constant) = constant(their_value)
            && let Some(our_constant) = constant(our_value)
            && their_constant != our_constant
        {
            conflicts.push(register);
        }
    }
    conflicts
}

/// The low 32 bits of an expression that is just a constant. The upper half of a register is
/// unspecified when it passes an `int`, and the dump does not give a parameter's type.
fn constant(expression: &str) -> Option<u32> {
    if expression.contains(',') {
        return None;
    }
    if let Some(literal) = expression.strip_prefix("DW_OP_lit") {
        return literal.parse().ok();
    }
    let (_, operand) = expression.strip_prefix("DW_OP_const")?.split_once(' ')?;
    let signed = || operand.parse().ok().map(i64::cast_unsigned);
    let bits = leading_hex(operand).or_else(signed)?;
    Some(bits as u32)
}

fn call_sites(dump: &Dump) -> Vec<CallSite<'_>> {
    let mut calls = Vec::new();
    for scope in scopes(dump) {
        for child in dump.children(scope.entry) {
            if matches!(&child.tag[..], "call_site" | "GNU_call_site") {
                calls.push(read_call_site(dump, child, scope.path.clone()));
            }
        }
    }
    calls
}

/// Reads a call site of DWARF 5, or of the GNU extension to DWARF 4.
fn read_call_site<'a>(dump: &'a Dump, site: &'a Entry, scope: ScopePath) -> CallSite<'a> {
    let row = call_address(site).and_then(|address| dump.row_at(address));
    let mut parameters = BTreeMap::new();
    for parameter in dump.children(site) {
        let standard_value = parameter.get("call_value");
        if let Some(register) = parameter.get("location")
            && let Some(value) = standard_value.or(parameter.get("GNU_call_site_value"))
        {
            parameters.insert(register, value);
        }
    }
    CallSite {
        scope,
        line: row.map_or(0, |row| row.line),
        column: row.map_or(0, |row| row.column),
        callee: read_callee(dump, site),
        is_tail_call: site.has("call_tail_call") || site.has("GNU_tail_call"),
        parameters,
    }
}

/// An address within the call instruction.
fn call_address(site: &Entry) -> Option<u64> {
    if let Some(address) = site.address("call_pc") {
        return Some(address);
    }
    let return_address = site.address("call_return_pc").or(site.address("low_pc"))?;
    return_address.checked_sub(1)
}

fn read_callee<'a>(dump: &'a Dump, site: &Entry) -> Callee<'a> {
    let standard_origin = dump.follow(site, "call_origin");
    if let Some(function) = standard_origin.or(dump.follow(site, "abstract_origin")) {
        Callee::Direct {
            name: dump.name(function),
            linkage_name: dump.attribute(function, "linkage_name"),
        }
    } else if site.has("call_target") || site.has("GNU_call_site_target") {
        Callee::Indirect
    } else if site.has("call_target_clobbered") || site.has("GNU_call_site_target_clobbered") {
        Callee::IndirectClobbered
    } else {
        Callee::Unknown
    }
}
