//! Stores the values that variables are bound to in their mirrors, and binds them to those.

use ir_core::graph::Dominators;
use ir_core::source::{Source, SystemCode};
use ir_core::ssa::{Access, Builder, Function, Inst, Opcode};
use ir_core::target::Target;
use ir_core::{
    Binding, BlockId, Bound, Fragment, Instance, Op, Recipe, Slot, SlotRole, Type, ValueId,
};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::available::{Available, MAX_OPERATIONS};

/// A variable, or a fragment of one, as its bindings name it.
type Part = (Instance, Option<Fragment>);

/// The widest variable that is mirrored as an integer of its own size.
const MAX_INTEGER_BITS: u64 = 128;

/// When a variable's new value goes to its mirror.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stores {
    /// Before the next instruction that a debugger can stop at, so that a watchpoint sees each one.
    AtOnce,
    /// Only before a call and at the end of a block. Until then a register holds the value.
    Late,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct MirrorKey {
    part: Part,
    ty: Type,
    /// `None` for the mirror of the part itself. Otherwise it holds an operand of an expression
    /// that the debugger evaluates, and this counts those operands.
    operand: Option<usize>,
}

struct Mirrors<'a> {
    source: &'a Source,
    stores: Stores,
    address_type: Type,
    available: Available,
    addresses: FxHashMap<MirrorKey, ValueId>,
}

/// Mirrors the variables that are bound to values, or to addresses that are not constant.
pub(crate) fn mirror_variables(
    function: &mut Function,
    source: &Source,
    system: &SystemCode,
    target: &Target,
    stores: Stores,
) {
    let to_mirror = variables_to_mirror(function, source, system);
    if to_mirror.is_empty() {
        return;
    }
    function.end_blocks_at_invokes();
    let cfg = function.cfg();
    let mut mirrors = Mirrors {
        source,
        stores,
        address_type: target.address_type(),
        available: Available::new(function, Dominators::new(&cfg)),
        addresses: FxHashMap::default(),
    };
    for &block in cfg.reverse_postorder() {
        mirrors.rewrite_block(function, block, &to_mirror);
    }
}

/// The user's variables, less those that only ever have one constant value or address.
fn variables_to_mirror(
    function: &Function,
    source: &Source,
    system: &SystemCode,
) -> FxHashSet<Instance> {
    let values = &function.values;
    let mut first_bounds = FxHashMap::<Part, Bound>::default();
    let mut variables = FxHashSet::default();
    for (_, binding) in function.bindings() {
        let Some(value) = binding.to.value() else {
            continue;
        };
        let first = *first_bounds
            .entry((binding.variable, binding.fragment))
            .or_insert(binding.to);
        let is_fixed = first == binding.to && values.recipe(value).is_constant();
        if !is_fixed && !system.has_entity(binding.variable.entity, source) {
            variables.insert(binding.variable);
        }
    }
    variables
}

impl Mirrors<'_> {
    fn rewrite_block(
        &mut self,
        function: &mut Function,
        block: BlockId,
        to_mirror: &FxHashSet<Instance>,
    ) {
        self.available.define(&function.blocks[block].params, block);
        let insts = std::mem::take(&mut function.blocks[block].insts);
        let mut builder = Builder::new(function, block);
        // The bindings that are not yet mirrored, and the latest value of each of their parts.
        let mut pending: Vec<Binding> = Vec::new();
        let mut unstored = FxHashMap::<Part, Bound>::default();
        // Nothing may be stored between a required tail call and its return.
        let mut is_after_tail_call = false;
        for inst in insts {
            if let Opcode::Bind(binding) = inst.opcode {
                if !is_after_tail_call && to_mirror.contains(&binding.variable) {
                    pending.push(binding);
                    let replaced =
                        unstored.insert((binding.variable, binding.fragment), binding.to);
                    // The value that this replaces is never stored, so a register has to hold it.
                    if let Some(value) = replaced.and_then(Bound::value)
                        && self.stores == Stores::Late
                    {
                        self.available.keep(&mut builder, value);
                    }
                }
            } else if self.needs_mirrors(&inst) {
                self.mirror_all(&mut builder, &mut pending);
                unstored.clear();
            }
            is_after_tail_call |= inst.is_required_tail_call();
            self.available.define(inst.results(), block);
            builder.append(inst);
        }
        self.mirror_all(&mut builder, &mut pending);
    }

    /// Whether the mirrors have to be up to date before an instruction. Code without a position,
    /// such as that which stores the parameters, has no line to stop at.
    fn needs_mirrors(&self, inst: &Inst) -> bool {
        match inst.opcode {
            Opcode::Call(_) | Opcode::Assembly(_) => true,
            _ if inst.is_debug() || inst.must_come_first() => false,
            Opcode::Intrinsic(_) => inst.position.is_some(),
            _ => inst.position.is_some() && self.stores == Stores::AtOnce,
        }
    }

    /// Takes a run of bindings, and repeats it with mirrors in place of values.
    fn mirror_all(&mut self, builder: &mut Builder, pending: &mut Vec<Binding>) {
        if pending.is_empty() {
            return;
        }
        let mut last_indices = FxHashMap::<Part, usize>::default();
        for (index, binding) in pending.iter().enumerate() {
            last_indices.insert((binding.variable, binding.fragment), index);
        }
        let length_before = builder.function.blocks[builder.block].insts.len();
        let mut mirrored = Vec::new();
        for (index, binding) in pending.drain(..).enumerate() {
            let part = (binding.variable, binding.fragment);
            let is_replaced_whole = last_indices
                .get(&(binding.variable, None))
                .is_some_and(|&last| last > index);
            if last_indices[&part] == index && !is_replaced_whole {
                let to = self.mirror(builder, part, binding.to);
                mirrored.push(Binding { to, ..binding });
            }
        }
        // With nothing stored, the bindings that the block already has say the same.
        if builder.function.blocks[builder.block].insts.len() == length_before {
            return;
        }
        for binding in mirrored {
            builder.push(Opcode::Bind(binding), &[], &[]);
        }
    }

    /// Stores what a part is bound to, and returns what it is bound to afterwards.
    fn mirror(&mut self, builder: &mut Builder, part: Part, bound: Bound) -> Bound {
        if let Bound::Value(value) = bound
            && let Some(address) = self.store_whole(builder, part, value)
        {
            return Bound::Memory(address);
        }
        let mut operation_count = 0;
        bound.map(|value| self.store_operands(builder, part, value, &mut operation_count))
    }

    /// Stores a value as the variable would lie in memory, and returns the mirror's address.
    fn store_whole(
        &mut self,
        builder: &mut Builder,
        part: Part,
        value: ValueId,
    ) -> Option<ValueId> {
        let (variable, fragment) = part;
        let bits = match fragment {
            Some(fragment) => fragment.bits.into(),
            None => self.source.size_in_bits(variable.entity)?,
        };
        if bits == 0 || !bits.is_multiple_of(8) || bits > MAX_INTEGER_BITS {
            return None;
        }
        let ty = Type::Int(bits as u16);
        let mut stored = self.available.compute(builder, value)?;
        if builder.ty(stored).bits() != ty.bits() {
            let integer = builder.compute(Op::Bitcast, builder.ty(stored).as_int(), &[stored]);
            stored = builder.resize(integer, ty, false);
        }
        let key = MirrorKey {
            part,
            ty,
            operand: None,
        };
        Some(self.store(builder, key, stored))
    }

    /// Stores the operands of an expression that code has, and returns the same expression over
    /// their mirrors.
    fn store_operands(
        &mut self,
        builder: &mut Builder,
        part: Part,
        value: ValueId,
        operation_count: &mut usize,
    ) -> ValueId {
        let values = &builder.function.values;
        let value = values.resolve(value);
        let ty = values.ty(value);
        let recipe = values.recipe(value);
        *operation_count += 1;
        if recipe.is_constant() || *operation_count > MAX_OPERATIONS {
            return value;
        }
        if self.available.has(value, builder.block, values) {
            let key = MirrorKey {
                part,
                ty,
                operand: Some(*operation_count),
            };
            let address = self.store(builder, key, value);
            return builder.function.values.expression(Op::Read, ty, &[address]);
        }
        let Recipe::Op(op, _) = recipe else {
            return value;
        };
        let mut operands = SmallVec::<[ValueId; 3]>::new();
        for &operand in recipe.operands() {
            operands.push(self.store_operands(builder, part, operand, operation_count));
        }
        builder.function.values.expression(op, ty, &operands)
    }

    fn store(&mut self, builder: &mut Builder, key: MirrorKey, value: ValueId) -> ValueId {
        let function = &mut *builder.function;
        let address = *self.addresses.entry(key).or_insert_with(|| {
            let size = key.ty.bytes();
            let slot = Slot::new(
                SlotRole::Mirror,
                size.into(),
                size.next_power_of_two().min(16),
            );
            let slot = function.frame.slots.push(slot);
            function
                .values
                .intern(self.address_type, Recipe::Slot(slot, 0))
        });
        builder.append(Inst::new(
            Opcode::Store(Access::PLAIN),
            &[],
            &[value, address],
            None,
        ));
        address
    }
}
