//! `--keep-values`: puts whatever a variable needs in the frame, so that nothing the IR knows is lost.
//!
//! A value gets a slot of its own, filled where it is defined, and a debugger computes expressions from
//! such slots. That cannot serve where paths bring a variable different values, so a variable that is bound
//! in several ways also gets a slot, which the last binding in each block fills.
//!
//! This is the one pass that lets debug information change the code. It keeps loads and divisions that the
//! input has, and never makes new ones.

use ir_core::graph::Dominators;
use ir_core::source::Source;
use ir_core::ssa::{Builder, Function, Opcode, TailCall};
use ir_core::{
    Binding, BlockId, Bound, EntityRef, Fragment, Instance, Op, Recipe, Slot, SlotId, SlotRole, Type, ValueId,
};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// An expression of more operations than this is not computed anew.
const MAX_COMPUTED: usize = 64;

type Part = (Instance, Option<Fragment>);

pub fn keep_values(function: &mut Function, source: &Source) {
    let cfg = function.cfg();
    let bindings = || {
        function.blocks.values().flat_map(|block| &block.insts).filter_map(|inst| match inst.opcode {
            Opcode::Bind(binding) => Some(binding),
            _ => None,
        })
    };
    let (mut first_bindings, mut varying) = (FxHashMap::default(), FxHashSet::default());
    for binding in bindings().filter(|binding| binding.to != Bound::Unknown) {
        if *first_bindings.entry(part(binding)).or_insert(binding.to) != binding.to {
            varying.insert(part(binding));
        }
    }
    let is_kept = values_to_keep(function, bindings().filter_map(|binding| binding.to.value()));
    let definitions = vec![None; function.values.len()];
    let mut keeper = Keeper {
        source,
        dominators: Dominators::new(&cfg),
        varying,
        is_kept,
        definitions,
        slots: FxHashMap::default(),
    };
    for &block in cfg.reverse_postorder() {
        keeper.block(&mut Builder::new(function, block));
    }
}

fn part(binding: Binding) -> Part {
    (binding.variable, binding.fragment)
}

/// The defined values that the bound ones are made of. One that is a plain offset or resizing of another is
/// left to the debugger.
fn values_to_keep(function: &Function, bound: impl Iterator<Item = ValueId>) -> Vec<bool> {
    let values = &function.values;
    let mut is_defined = vec![false; values.len()];
    for block in function.blocks.values() {
        block
            .insts
            .iter()
            .flat_map(|inst| inst.results())
            .chain(&block.params)
            .for_each(|value| is_defined[value.index()] = true);
    }
    let is_slight = |value| match values.recipe(value) {
        Recipe::Op(Op::Trunc | Op::ZExt | Op::SExt, [operand, ..]) => values.operands(operand).is_empty(),
        Recipe::Op(Op::Add, [operand, addend, _]) => {
            values.operands(operand).is_empty() && values.as_constant(addend).is_some()
        }
        _ => false,
    };
    let (mut is_kept, mut is_seen) = (vec![false; values.len()], vec![false; values.len()]);
    let mut pending: Vec<_> = bound.collect();
    while let Some(value) = pending.pop() {
        if std::mem::replace(&mut is_seen[value.index()], true) {
        } else if is_defined[value.index()] && !is_slight(value) {
            is_kept[value.index()] = true;
        } else {
            pending.extend(values.operands(value));
        }
    }
    is_kept
}

struct Keeper<'a> {
    source: &'a Source,
    dominators: Dominators,
    /// The parts that are bound in more than one way.
    varying: FxHashSet<Part>,
    is_kept: Vec<bool>,
    /// The block of each definition passed so far.
    definitions: Vec<Option<BlockId>>,
    slots: FxHashMap<Part, SmallVec<[SlotId; 2]>>,
}

impl Keeper<'_> {
    fn block(&mut self, builder: &mut Builder) {
        let block = &mut builder.function.blocks[builder.block];
        let (insts, mut defined) = (std::mem::take(&mut block.insts), block.params.clone());
        let mut last_bindings = FxHashMap::default();
        for (index, inst) in insts.iter().enumerate() {
            if let Opcode::Bind(binding) = inst.opcode {
                last_bindings.insert(part(binding), index);
            }
        }
        let mut bound = Vec::new();
        for (index, mut inst) in insts.into_iter().enumerate() {
            // Stores wait for the bindings that follow a definition, so that those hold as early as ever.
            if !inst.is_debug() {
                self.store(builder, &mut defined, &mut bound);
            }
            match &mut inst.opcode {
                Opcode::Bind(binding)
                    if self.varying.contains(&part(*binding)) && last_bindings[&part(*binding)] == index =>
                {
                    bound.push(*binding);
                }
                Opcode::Call(call) if call.tail == TailCall::Allowed => call.tail = TailCall::Never,
                _ => {}
            }
            let must_be_last = matches!(&inst.opcode, Opcode::Call(call) if call.tail == TailCall::Required);
            defined.extend(inst.results());
            builder.keep(inst);
            if must_be_last {
                return;
            }
        }
        self.store(builder, &mut defined, &mut bound);
    }

    fn store(&mut self, builder: &mut Builder, defined: &mut Vec<ValueId>, bound: &mut Vec<Binding>) {
        for value in defined.drain(..) {
            self.definitions[value.index()] = Some(builder.block);
            if self.is_kept[value.index()] {
                store_words(builder, value, &mut SmallVec::new());
            }
        }
        for binding in bound.drain(..) {
            let Some(mut value) = binding.to.value().and_then(|value| self.compute(builder, value, &mut 0)) else {
                continue;
            };
            let size = binding
                .fragment
                .map(|fragment| fragment.bits.into())
                .or(self.source.size_in_bits(binding.variable.entity));
            if let (Bound::Value(_), Type::Int(_), Some(bits @ 1..=64)) = (binding.to, builder.ty(value), size) {
                value = builder.resize(value, Type::Int(bits as u16), false);
            }
            store_words(builder, value, self.slots.entry(part(binding)).or_default());
        }
    }

    /// The value, in a form that code can use here.
    fn compute(&self, builder: &mut Builder, value: ValueId, operations: &mut usize) -> Option<ValueId> {
        let (ty, recipe) = (builder.ty(value), builder.function.values.recipe(value));
        let definition = self.definitions.get(value.index()).copied().flatten();
        *operations += 1;
        match recipe {
            Recipe::Undefined => None,
            _ if recipe.is_constant()
                || definition.is_some_and(|block| self.dominators.dominates(block, builder.block)) =>
            {
                Some(value)
            }
            Recipe::Op(op, [_, last, _]) if *operations <= MAX_COMPUTED && op != Op::Read => {
                let is_safe_divisor = |divisor: i64| divisor != 0 && divisor != -1;
                if op.is_division() && !builder.function.values.as_signed(last).is_some_and(is_safe_divisor) {
                    return None;
                }
                let operands = recipe.operands().iter().map(|&operand| self.compute(builder, operand, operations));
                let operands: SmallVec<[_; 3]> = operands.collect::<Option<_>>()?;
                Some(builder.compute(op, ty, &operands))
            }
            _ => None,
        }
    }
}

/// Puts each 64 bits of a value in one of the slots, adding to them as needed.
fn store_words(builder: &mut Builder, value: ValueId, slots: &mut SmallVec<[SlotId; 2]>) {
    let ty = builder.ty(value);
    for (index, offset) in (0..ty.bits()).step_by(64).enumerate() {
        let mut word = value;
        if ty.bits() > 64 {
            let integer = builder.compute(Op::Bitcast, ty.as_int(), &[value]);
            let shifted = builder.binary_with(Op::LShr, integer, offset.into());
            word = builder.resize(shifted, Type::I64, false);
        }
        if index == slots.len() {
            slots.push(builder.function.frame.slots.push(Slot::new(SlotRole::Home, 8, 8)));
        }
        builder.push(Opcode::Keep(slots[index]), &[], &[word]);
    }
}
