//! Checks SSA code, in time linear in its size.
//!
//! There are three passes, and each relies on those before it:
//!
//! 1. Every value is defined at most once ([`dominance`]).
//! 2. Every instruction and terminator is well typed ([`types`], [`unwinding`]).
//! 3. Every use is dominated by its definition ([`dominance`]).
//!
//! The third skips blocks that the entry does not reach, because dominance and cycles among recipes
//! mean nothing there. A pass must drop such blocks before it follows their values.

mod dominance;
mod native;
mod types;
mod unwinding;
mod wide_vectors;

use super::{Block, Function, Inst, Opcode};
use crate::graph::{Cfg, Dominators};
use crate::source::{PositionId, Source};
use crate::target::Target;
use crate::verify::{
    Context, Recipes, Verdict, check_frame, check_graph, check_header, check_width,
};
use crate::{BlockId, EntityRef, Error, PrimaryMap, Recipe, ValueId, Values};

/// Checks a function of a module that has passed [`verify_module`](crate::verify_module).
pub fn verify(function: &Function, target: &Target) -> Result<(), Error> {
    check_function(function, target, None)
}

/// Does the same for code that has no text to point at, so an error names its source line.
pub fn verify_naming_lines(
    function: &Function,
    target: &Target,
    source: &Source,
) -> Result<(), Error> {
    check_function(function, target, Some(source))
}

fn check_function(function: &Function, target: &Target, source: Option<&Source>) -> Verdict {
    target.require_code_generator()?;
    check_header(&function.header, target)?;
    check_frame(&function.frame)?;
    let blocks = function.blocks.iter();
    check_graph(blocks.map(|(id, block)| (id, &block.edges[..])))?;
    for &ty in &function.results {
        check_width(ty)?;
    }

    let mut checker = Checker::new(function, target, source);
    checker.for_each_item(Checker::record_definitions)?;
    let arguments = &function.blocks[BlockId::ENTRY].params;
    checker.check_signature(&function.signature, arguments)?;
    checker.check_vector_results(&function.signature, &function.results)?;
    for unaliased in &function.unaliased {
        // Legalisation may replace a parameter, which leaves the promise without effect.
        let is_replaced = function.values.resolve(unaliased.parameter) != unaliased.parameter;
        let is_parameter = is_replaced || arguments.contains(&unaliased.parameter);
        require!(is_parameter, "only a parameter can be `unaliased`");
    }
    checker.for_each_item(|checker, point, item| {
        checker.check_unwinding(point, item)?;
        checker.check_types(item)
    })?;
    checker.for_each_item(Checker::check_uses)
}

/// One part of a block.
#[derive(Clone, Copy)]
enum Item<'a> {
    Params(&'a [ValueId]),
    Inst(&'a Inst),
    /// The terminator and the edges of this block.
    Terminator(&'a Block),
}

/// Where an [`Item`] stands in the function.
#[derive(Clone, Copy)]
struct Point {
    block: BlockId,
    /// The parameters have index 0. The instructions follow, and the terminator comes last.
    index: u32,
}

struct Checker<'a> {
    function: &'a Function,
    target: &'a Target,
    /// The function's positions, if errors are to name their lines.
    source: Option<&'a Source>,
    recipes: Recipes<'a>,
    cfg: Cfg,
    dominators: Dominators,
    /// For each value, the point that defines it.
    definitions: Vec<Option<Point>>,
    /// For each block, the [`Point::index`] of its call that may unwind.
    invokes: PrimaryMap<BlockId, Option<u32>>,
}

impl<'a> Checker<'a> {
    fn new(function: &'a Function, target: &'a Target, source: Option<&'a Source>) -> Self {
        let cfg = function.cfg();
        let invoke_index = |block: &Block| Some(block.invoke()? as u32 + 1);
        Self {
            function,
            target,
            source,
            recipes: Recipes::for_ssa(&function.values, &function.frame, target),
            dominators: Dominators::new(&cfg),
            cfg,
            definitions: vec![None; function.values.len()],
            invokes: function.blocks.values().map(invoke_index).collect(),
        }
    }

    /// Runs a check on every item of the function, and says in an error which item failed.
    fn for_each_item(&mut self, check: impl Fn(&mut Self, Point, Item<'a>) -> Verdict) -> Verdict {
        let function = self.function;
        for (id, block) in &function.blocks {
            let at = |index: usize| Point {
                block: id,
                index: index as u32,
            };
            check(self, at(0), Item::Params(&block.params))
                .with_context(|| format!("{id}, parameters"))?;
            for (index, inst) in (1..).zip(&block.insts) {
                check(self, at(index), Item::Inst(inst))
                    .with_context(|| {
                        let name = mnemonic(inst, &function.values);
                        let line = self.line_prefix(inst.position);
                        format!("{line}{id}, instruction {index} ({name})")
                    })
                    .map_err(|error| inst.origin.blame(error))?;
            }
            let exit = at(block.insts.len() + 1);
            check(self, exit, Item::Terminator(block))
                .with_context(|| {
                    format!("{}{id}, exit", self.line_prefix(block.terminator_position))
                })
                .map_err(|error| block.terminator_origin.blame(error))?;
        }
        Ok(())
    }

    /// The start of a message that names a position's line, or nothing if that is not wanted.
    fn line_prefix(&self, position: Option<PositionId>) -> String {
        match self.source.zip(position) {
            Some((source, id)) => format!("line {}: ", source.positions[id].line),
            None => String::new(),
        }
    }
}

/// What a message calls an instruction, which may be malformed.
fn mnemonic(inst: &Inst, values: &Values) -> &'static str {
    match inst.opcode {
        Opcode::Compute => {
            if let Some(&result) = inst.results().first()
                && result.index() < values.len()
                && let Recipe::Op(op, _) = values.recipe(result)
            {
                return op.name();
            }
            "compute"
        }
        Opcode::Load(_) => "load",
        Opcode::Store(_) => "store",
        Opcode::Call(_) => "call",
        Opcode::Assembly(_) => "asm",
        Opcode::Intrinsic(intrinsic) => intrinsic.name(),
        Opcode::Atomic(..) => "atomic",
        Opcode::Cast(..) => "cast",
        Opcode::Gpu(gpu) => gpu.name(),
        Opcode::Math(math) => math.name(),
        Opcode::Native(native) => native.name,
        Opcode::Keep => "keep",
        Opcode::Bind(_) => "bind",
        Opcode::Label(_) => "label",
    }
}
