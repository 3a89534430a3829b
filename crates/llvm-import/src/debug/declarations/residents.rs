//! Binds the variables that live in an object, its *residents*, wherever their parts may be shown.

use std::collections::BTreeMap;
use std::ops::Range;

use ir_core::source::Tag;
use ir_core::{Binding, Bound, Fragment, Op, ValueId, Values, Withheld};
use rustc_hash::FxHashMap;

use super::accesses::{Accesses, Object, Pointer};
use super::lines::Lines;
use super::liveness::{Change, Cuts, Liveness, PartSet, Subject};
use super::{Declaration, Lowering};
use crate::debug::notes::{Notes, Point};
use crate::debug::operands::is_qualified;
use crate::debug::records::Lookup;

const STALE: Bound = Bound::Withheld(Withheld::Stale);

/// The work that any function may take, and how much more for each of its blocks. One unit follows
/// an edge, or passes a change on to a variable. The variables that are left over are not shown.
const BASE_WORK: usize = 1_000_000;
const WORK_PER_BLOCK: usize = 100;

/// How many conversions and shifts lie between a bit-field and the memory that it is read from.
const MAX_FIELD_OPERATIONS: usize = 5;

/// A variable, or a fragment of one, in an object.
struct Resident {
    binding: Binding,
    /// Its bytes in the object. They have no end if its size is unknown.
    bytes: Range<i64>,
    /// Whether some of its bytes can be shown without the others.
    is_divisible: bool,
}

impl Lowering<'_> {
    /// Binds the variables whose objects can be followed, and marks their declarations.
    pub(super) fn bind_where_live<'a>(
        &mut self,
        notes: &Notes<'a>,
        lookup: Lookup<'a, '_>,
        declarations: &[Declaration],
        is_followed: &mut [bool],
    ) {
        let cfg = self.function.cfg();
        let accesses = Accesses::new(self.function, &cfg, notes, lookup);
        let objects = self.residents_by_object(&accesses, declarations, is_followed);
        let dying = notes.dying_arguments.iter().filter_map(lookup);
        let dying: Vec<ValueId> = dying.flatten().collect();

        let mut budget = BASE_WORK + WORK_PER_BLOCK * cfg.block_count();
        for (object, residents) in objects {
            let cuts = Cuts::new(accesses.of(object));
            let is_parameter = |resident: &Resident| {
                self.source.entities[resident.binding.variable.entity].tag == Tag::Parameter
            };
            let subject = Subject {
                object,
                cuts: &cuts,
                outlives_function: matches!(object, Object::Argument(it) if !dying.contains(&it)),
                is_parameter: residents.iter().all(is_parameter),
            };
            let mut liveness = Liveness {
                cfg: &cfg,
                accesses: &accesses,
                lines: Lines {
                    function: self.function,
                    source: self.source,
                },
                budget,
            };
            let changes = liveness.changes(&subject).unwrap_or_default();
            budget = liveness.budget;
            for resident in &residents {
                // Each inlined call that is given the object may declare a variable in it.
                let affordable = if changes.len() <= budget {
                    &changes[..]
                } else {
                    &[]
                };
                budget -= affordable.len();
                self.bind_resident(resident, &cuts, affordable);
            }
        }
    }

    fn residents_by_object(
        &self,
        accesses: &Accesses,
        declarations: &[Declaration],
        is_followed: &mut [bool],
    ) -> BTreeMap<Object, Vec<Resident>> {
        let mut objects = BTreeMap::<Object, Vec<Resident>>::new();
        // Code that was duplicated repeats its declarations.
        let mut seen = FxHashMap::<Binding, bool>::default();
        for (declaration, is_followed) in declarations.iter().zip(is_followed) {
            *is_followed = *seen.entry(declaration.binding).or_insert_with(|| {
                let Some((object, resident)) = self.resident(accesses, declaration.binding) else {
                    return false;
                };
                objects.entry(object).or_default().push(resident);
                true
            });
        }
        objects
    }

    /// Returns `None` if the variable is in no object, or if no store to it can have been deleted.
    fn resident(&self, accesses: &Accesses, binding: Binding) -> Option<(Object, Resident)> {
        let values = &self.function.values;
        let entity = binding.variable.entity;
        let is_parameter = self.source.entities[entity].tag == Tag::Parameter;
        let is_qualified = |qualifier| is_qualified(self.source, entity, qualifier);
        if is_qualified(Tag::Volatile) || (is_parameter && is_qualified(Tag::Const)) {
            return None;
        }
        let (address, bits) = match (binding.to, binding.fragment) {
            (Bound::Memory(address), Some(fragment)) => (address, Some(fragment.bits.into())),
            (Bound::Memory(address), None) => (address, self.source.size_in_bits(entity)),
            (field, _) => memory_of_field(values, field.value()?)?,
        };
        let pointer = accesses.pointer(values, address);
        let Pointer { object, offset } = pointer.or_else(|| accesses.sum(values, address))?;
        if object == Object::Global {
            return None;
        }
        let start = offset?;
        let bits = bits.and_then(|bits| u32::try_from(bits).ok().filter(|&bits| bits != 0));
        let end = bits.and_then(|bits| start.checked_add(bits.div_ceil(8).into()));
        let is_in_memory = matches!(binding.to, Bound::Memory(_));
        let resident = Resident {
            binding,
            bytes: start..end.unwrap_or(i64::MAX),
            is_divisible: self.may_show_parts
                && is_in_memory
                && end.is_some()
                && bits.is_some_and(|it| it.is_multiple_of(8)),
        };
        Some((object, resident))
    }

    fn bind_resident(&mut self, resident: &Resident, cuts: &Cuts, changes: &[Change]) {
        let to = self.through_saved_address(resident.binding.to);
        let shown = Binding {
            to,
            ..resident.binding
        };
        let hidden = Binding { to: STALE, ..shown };
        self.insertions.bind(Point::FUNCTION_START, hidden);
        let own = cuts.overlapping(&resident.bytes);
        for change in changes {
            let before = change.before & own;
            let after = change.after & own;
            if before == after {
                continue;
            }
            if after == own {
                self.insertions.bind(change.point, shown);
            } else if after == 0 || !resident.is_divisible {
                self.insertions.bind(change.point, hidden);
            } else {
                self.bind_parts(change.point, hidden, resident, cuts, before & !after);
                self.bind_parts(change.point, shown, resident, cuts, after & !before);
            }
        }
    }

    /// Repeats a binding of all of a resident for some of its parts.
    fn bind_parts(
        &mut self,
        point: Point,
        whole: Binding,
        resident: &Resident,
        cuts: &Cuts,
        parts: PartSet,
    ) {
        let values = &mut self.function.values;
        let first_bit = whole.fragment.map_or(0, |fragment| fragment.offset);
        for (_, bytes) in cuts.parts().filter(|(part, _)| parts & part != 0) {
            let start = bytes.start.max(resident.bytes.start);
            let end = bytes.end.min(resident.bytes.end);
            let offset = (start - resident.bytes.start) as u32;
            let fragment = Fragment {
                offset: first_bit + 8 * offset,
                bits: 8 * (end - start) as u32,
            };
            let to = whole.to.map(|address| {
                let ty = values.ty(address);
                let offset = values.constant(ty, offset.into());
                values.expression(Op::Add, ty, &[address, offset])
            });
            let binding = Binding {
                variable: whole.variable,
                fragment: Some(fragment),
                to,
            };
            self.insertions.bind(point, binding);
        }
    }
}

/// The address that a bit-field's expression reads, and how many bits it reads there.
fn memory_of_field(values: &Values, mut value: ValueId) -> Option<(ValueId, Option<u64>)> {
    for _ in 0..=MAX_FIELD_OPERATIONS {
        if let Some([address, ..]) = values.made_by(Op::Read, value) {
            return Some((address, Some(values.ty(value).bits().into())));
        }
        value = *values.operands(value).first()?;
    }
    None
}
