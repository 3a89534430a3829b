//! Guesses which variables a loop assigns, when LLVM has left only a vector loop or a closed form.
//!
//! Such a variable is still bound to its *start*: the value that it had before the first pass. The new
//! code is built from those values. A variable that merely has the same value is withheld too.

use ir_core::graph::{Cfg, Dominators};
use ir_core::source::{Attr, Position, PositionId, Tag};
use ir_core::ssa::{Inst, Opcode};
use ir_core::{Binding, BlockId, Instance, Op, Recipe, ValueId, Values};
use rustc_hash::FxHashSet;

use super::code::Code;
use super::{OUTDATED, rebind};
use crate::debug::assignments::ValueRecord;
use crate::debug::notes::Point;
use crate::debug::operands::is_qualified;

/// How many records, and how many blocks, are searched before a loop.
const MAX_SEARCHED: usize = 1024;

/// How many operations may lie between a start and the value that the loop uses.
const MAX_CONVERSIONS: usize = 4;

/// The code that LLVM made of a loop, which has none of the loop's records.
pub(super) struct RewrittenLoop<'a> {
    /// From here on, the variables that the loop assigns no longer have their starts.
    pub start: Point,
    pub insts: Vec<&'a Inst>,
    pub form: Form,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Vector(LoopEnd),
    /// A vector loop that was then unrolled completely.
    Unrolled,
    /// A formula for the results.
    Closed,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct LoopEnd {
    /// The block whose branch leaves the loop.
    pub test: BlockId,
    pub exit: BlockId,
}

/// The records that withhold the variables of loops that were replaced by their closed forms.
pub(super) fn missing_records(code: Code<'_>, loops: &[RewrittenLoop<'_>]) -> Vec<ValueRecord> {
    if loops.is_empty() {
        return Vec::new();
    }
    let cfg = code.function.cfg();
    let dominators = Dominators::new(&cfg);
    let mut added = Vec::new();
    for rewritten in loops.iter().filter(|it| cfg.is_reachable(it.start.block)) {
        for binding in Starts::new(code, &cfg, rewritten).variables(&dominators) {
            added.push(rebind(binding, rewritten.start, OUTDATED));
        }
    }
    added
}

/// A value without its width, because the vectoriser widens counters.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Start {
    Number(i64),
    Value(ValueId),
}

impl Start {
    /// The start of a scalar, or of a vector's first lane.
    fn of(values: &Values, mut value: ValueId) -> Self {
        for _ in 0..MAX_CONVERSIONS {
            value = values.resolve(value);
            value = match values.recipe(value) {
                Recipe::Op(Op::Insert, [_, lane, _]) => lane,
                Recipe::Op(Op::Add, [first, ..]) if values.ty(value).is_vector() => first,
                Recipe::Op(Op::ZExt | Op::SExt | Op::Trunc, [first, ..])
                | Recipe::Op(Op::Splat | Op::Shuffle, [first, ..]) => first,
                _ => break,
            };
        }
        let lane = values.ty(value).lane();
        if lane.bits() <= u64::BITS
            && let Some(lanes) = values.as_lanes(value)
        {
            return Self::Number(lane.signed(lanes[0]));
        }
        Self::Value(value)
    }
}

/// What a rewritten loop tells of the variables that it assigns.
pub(super) struct Starts<'a, 'l> {
    code: Code<'a>,
    rewritten: &'l RewrittenLoop<'a>,
    starts: FxHashSet<Start>,
    /// The lines that have code in the loop, each with its inlined call.
    lines: FxHashSet<(u64, Option<PositionId>)>,
}

impl<'a, 'l> Starts<'a, 'l> {
    pub(super) fn new(code: Code<'a>, cfg: &Cfg, rewritten: &'l RewrittenLoop<'a>) -> Self {
        let mut found = Self {
            code,
            rewritten,
            // Most counters and sums start from zero, which leaves no trace.
            starts: [Start::Number(0)].into_iter().collect(),
            lines: FxHashSet::default(),
        };
        for inst in &rewritten.insts {
            found.add_lines(inst.position);
            found.add_operands(inst);
        }
        if let Form::Vector(end) = rewritten.form {
            found.add_ends(cfg, end);
        }
        found
    }

    fn add(&mut self, value: ValueId) {
        let start = Start::of(&self.code.function.values, value);
        self.starts.insert(start);
    }

    fn add_lines(&mut self, mut id: Option<PositionId>) {
        while let Some(position) = self.code.position(id)
            && self
                .lines
                .insert((position.line.into(), position.inlined_at))
        {
            id = position.inlined_at;
        }
    }

    fn add_operands(&mut self, inst: &Inst) {
        let values = &self.code.function.values;
        let (Opcode::Compute, &[result]) = (&inst.opcode, inst.results()) else {
            return;
        };
        let Recipe::Op(op, [first, second, third]) = values.recipe(result) else {
            return;
        };
        // A counter or a pointer is its start plus the number of passes. That sum has no position, or
        // that of the loop's test, which is a key instruction.
        let is_key = |it: &Position| it.atom.is_some_and(|atom| atom.rank == 1);
        let is_made_up = self.code.position(inst.position).is_none_or(is_key);
        let is_uneven = || values.as_lanes(second).is_some() && values.as_splat(second).is_none();
        match (self.rewritten.form, op) {
            // A closed form gives the start if the loop makes no pass. It may count a variable's bits.
            (Form::Closed, Op::Select) => {
                self.add(second);
                self.add(third);
            }
            (Form::Closed, Op::LeadingZeros | Op::TrailingZeros | Op::CountOnes) => self.add(first),
            (Form::Closed, _) => {}
            (_, Op::Add | Op::Sub | Op::Or) if is_made_up => {
                self.add(first);
                self.add(second);
            }
            // An unrolled reduction takes its start as an operand, unless that changes nothing.
            (Form::Unrolled, Op::UMin | Op::UMax | Op::SMin | Op::SMax) => self.add(second),
            (Form::Unrolled, Op::Insert) if values.as_lanes(first).is_some() => self.add(second),
            (Form::Unrolled, Op::ReduceMul) => self.starts.extend([Start::Number(1)]),
            (Form::Unrolled, Op::ReduceAnd | Op::ReduceUMin) => {
                self.starts.extend([Start::Number(-1)]);
            }
            (Form::Unrolled, _) if is_uneven() => self.add(second),
            _ => {}
        }
    }

    /// Adds what enters a loop that is still one, and what its exit combines with the lanes.
    fn add_ends(&mut self, cfg: &Cfg, LoopEnd { test, exit }: LoopEnd) {
        let code = self.code;
        let header = self.rewritten.start.block;
        let is_before = |&&from: &&BlockId| cfg.rank(from) < cfg.rank(header);
        for &from in cfg.predecessors(header).iter().filter(is_before) {
            for &argument in code.arguments(from, header) {
                self.add(argument);
            }
        }
        let branch = code.function.blocks[test].terminator_position;
        self.add_lines(branch);
        let values = &code.function.values;
        let after = code.function.blocks[exit].insts.iter().take(MAX_SEARCHED);
        for inst in after.filter(|inst| code.site(inst.position) == code.site(branch)) {
            if let (Opcode::Compute, &[result]) = (&inst.opcode, inst.results())
                && let Recipe::Op(Op::Select | Op::FAdd | Op::FMul, operands) =
                    values.recipe(result)
            {
                operands.into_iter().for_each(|operand| self.add(operand));
            }
        }
    }

    /// The bindings that hold before the loop, of the variables that it probably assigns.
    pub(super) fn variables(&self, dominators: &Dominators) -> Vec<Binding> {
        let start = self.rewritten.start;
        let parent = |&block: &BlockId| (block != BlockId::ENTRY).then(|| dominators.parent(block));
        let above = std::iter::successors(parent(&start.block), parent).take(MAX_SEARCHED);
        let in_block = self.code.records_up_to(start).iter().rev();
        let earlier = above.flat_map(|block| self.code.records_in(block).iter().rev());

        let mut seen = FxHashSet::default();
        let mut found = Vec::new();
        let mut is_last = true;
        for record in in_block.chain(earlier).take(MAX_SEARCHED) {
            let binding = record.binding;
            if seen.insert((binding.variable, binding.fragment))
                && let Some(value) = self.code.value_of(record)
                && self.is_assigned(binding.variable, value, std::mem::take(&mut is_last))
            {
                found.push(binding);
            }
        }
        found
    }

    /// `is_last` says that no other variable gets a value between this one and the loop.
    fn is_assigned(&self, variable: Instance, value: ValueId, is_last: bool) -> bool {
        let source = self.code.source;
        let values = &self.code.function.values;
        if is_qualified(source, variable.entity, Tag::Const) {
            return false;
        }
        // A counter that only counts has left nothing in the code. It is set just before the loop,
        // or declared in it.
        let is_set_last =
            is_last && (values.recipe(value).is_constant() || self.rewritten.form == Form::Closed);
        let entity = &source.entities[variable.entity];
        let line = entity.unsigned(Attr::Line).unwrap_or(0);
        let is_block = |scope| source.entities[scope].tag == Tag::Block;
        let is_declared_within = entity.parent.is_some_and(is_block)
            && self.lines.contains(&(line, variable.inlined_at));
        is_set_last || is_declared_within || self.starts.contains(&Start::of(values, value))
    }
}
