//! Finds the records that LLVM's optimiser has outdated, and corrects them or withholds their variables.
//!
//! A record holds until its variable's next one. A pass that drops that next record, or changes what
//! a record's operand computes, therefore makes a debugger show a wrong value. Some leave traces:
//!
//! - [`vector_loops`]: the vectoriser copies a loop without its records. [`starts`] guesses which
//!   variables such a loop assigns if no scalar copy of it is left.
//! - [`selects`]: a branch becomes a `select`, and the records of its arms move up or are dropped.
//! - [`string_lengths`]: a loop becomes a call, and the records of its first pass stay.
//! - [`folded_phis`]: a phi takes over the records of another, which computed something else.
//! - [`early_steps`]: a loop's step is moved above its test, together with its record.
//! - [`coroutines`]: a variable is pointed at memory that holds only one of its values.
//!
//! All this is evidence and not proof. It only withholds a variable, or gives it a value that
//! follows from the meaning of the code.

mod code;
mod coroutines;
mod early_steps;
mod folded_phis;
mod selects;
mod starts;
mod string_lengths;
mod vector_loops;

use ir_core::ssa::Function;
use ir_core::{Binding, Bound, Withheld};

use self::code::{Code, first_records};
pub(super) use self::folded_phis::negates_a_truth;
use self::selects::Select;
use super::assignments::ValueRecord;
use super::notes::{Notes, Point};
use crate::Context;

pub(super) const OUTDATED: Bound = Bound::Withheld(Withheld::Outdated);

/// Corrects the records of a function that LLVM has optimised. They stay in the order of their
/// points.
pub(super) fn correct(
    context: &Context<'_>,
    function: &Function,
    notes: &Notes<'_>,
    records: &mut Vec<ValueRecord>,
) {
    let first_records = first_records(function, records);
    let code = Code {
        function,
        source: &context.metadata.source,
        records,
        first_records: &first_records,
    };
    let mut withheld = folded_phis::records(code, notes);
    withheld.extend(coroutines::records(code));
    let is_strlen = |symbol| matches!(&context.symbols.table[symbol].name[..], "strlen" | "wcslen");
    withheld.extend(string_lengths::records(code, is_strlen));
    let steps = early_steps::find(code);
    withheld.extend(steps.doubtful);
    let mut added = vector_loops::missing_records(code, &notes.vectorised_blocks);
    let selects = selects::find(code, notes);
    let closed_forms: Vec<_> = selects.iter().filter_map(Select::replaced_loop).collect();
    added.extend(starts::missing_records(code, &closed_forms));
    let speculated = selects::speculated_records(code, &selects);

    for (index, to) in speculated {
        records[index].binding.to = to;
    }
    for index in withheld {
        records[index].binding.to = OUTDATED;
    }
    if !steps.early.is_empty() {
        let mut is_kept = (0..).map(|index| steps.early.binary_search(&index).is_err());
        records.retain(|_| is_kept.next() == Some(true));
    }
    if !added.is_empty() {
        records.extend(added);
        records.sort_by_key(|record| record.point);
    }
}

/// A record that binds the same bits of the same variable as `binding`.
fn rebind(binding: Binding, point: Point, to: Bound) -> ValueRecord {
    ValueRecord {
        point,
        binding: Binding { to, ..binding },
        marker: None,
    }
}
