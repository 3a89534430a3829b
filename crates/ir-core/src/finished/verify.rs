//! Checks that finished code is well formed.
//!
//! Two things are not checked here. Whether the effects are true of the bytes is for the decoder.
//! Whether all paths agree on the frame is checked when the unwind rows are computed.

use super::{Block, Call, Callee, Chunk, Effect, FrameEffect, Function, Landing, Step};
use crate::target::{RegSet, Target};
use crate::verify::{
    Context, Recipes, Verdict, check_frame, check_graph, check_handler, check_header,
    check_relocation,
};
use crate::{
    BlockId, Edge, EntityRef, Error, MemoryEffect, Place, Recipe, Region, RelocationTarget, Type,
    ValueId,
};

/// Checks a function of a module that has passed [`verify_module`](crate::verify_module).
pub fn verify(function: &Function, target: &Target) -> Result<(), Error> {
    check_header(&function.header, target)?;
    check_frame(&function.frame)?;
    let has_pointer = function.frame.pointer_depth.is_some();
    require!(
        !has_pointer || target.frame_pointer.is_some(),
        "the target has no frame pointer"
    );
    let blocks = function.blocks.iter();
    check_graph(blocks.map(|(id, block)| (id, &block.edges[..])))?;
    check_block_extents(function)?;
    check_step_extents(function, target)?;
    check_chunk(&function.code, function, target).context("code")?;
    check_chunk(&function.pool, function, target).context("pool")?;

    let mut checker = Checker {
        function,
        target,
        recipes: Recipes::for_finished_code(&function.values, &function.frame, target),
        is_defined: vec![false; function.values.len()],
    };
    checker.check_arguments()?;
    for (id, block) in &function.blocks {
        checker.check_block_entry(id, block)?;
    }
    checker.check_landings()?;
    for id in function.blocks.keys() {
        checker.check_block(id)?;
    }
    Ok(())
}

/// Checks that the blocks partition the steps.
fn check_block_extents(function: &Function) -> Verdict {
    let mut steps = 0;
    for (id, block) in &function.blocks {
        require!(
            block.steps.start == steps && block.steps.end >= steps,
            "the steps of {id} must begin at {steps}"
        );
        steps = block.steps.end;
    }
    let step_count = function.steps.len();
    require!(
        steps == step_count,
        "its blocks have {steps} of its {step_count} steps"
    );
    Ok(())
}

/// Checks that the steps partition the bytes and the effects.
fn check_step_extents(function: &Function, target: &Target) -> Verdict {
    let mut bytes = 0;
    let mut effects = 0;
    for (number, step) in (1..).zip(&function.steps) {
        require!(
            step.code.start == bytes && step.code.end >= bytes,
            "the code of step {number} must begin at {bytes:#x}"
        );
        require!(
            step.effects.start == effects && step.effects.end >= effects,
            "the effects of step {number} must begin at {effects}"
        );
        bytes = step.code.end;
        effects = step.effects.end;
    }
    let byte_count = target.extent_of(&function.code.bytes);
    require!(
        bytes as usize == byte_count,
        "its steps cover {bytes} of its {byte_count} bytes"
    );
    let effect_count = function.effects.len();
    require!(
        effects as usize == effect_count,
        "its steps have {effects} of its {effect_count} effects"
    );
    Ok(())
}

fn check_chunk(chunk: &Chunk, function: &Function, target: &Target) -> Verdict {
    for relocation in &chunk.relocations {
        check_relocation(relocation, chunk.bytes.len() as u64, target)?;
        let lacks_pool =
            relocation.target == RelocationTarget::Pool && function.pool.bytes.is_empty();
        require!(
            !lacks_pool,
            "the relocation at {} refers to the pool, which is empty",
            relocation.offset
        );
    }
    Ok(())
}

struct Checker<'a> {
    function: &'a Function,
    target: &'a Target,
    recipes: Recipes<'a>,
    /// For each value, whether it is one of the arguments, parameters or names seen so far.
    is_defined: Vec<bool>,
}

impl Checker<'_> {
    fn check_arguments(&mut self) -> Verdict {
        for (number, &(place, value)) in (1..).zip(&self.function.arguments) {
            self.check_value_in(place, value)
                .with_context(|| format!("argument {number}"))?;
            self.is_defined[value.index()] = true;
        }
        Ok(())
    }

    /// Checks a block's premise and parameters.
    fn check_block_entry(&mut self, id: BlockId, block: &Block) -> Verdict {
        let values = &self.function.values;
        if let Some(premise) = block.premise {
            self.recipes.check(premise).context(id)?;
            require!(
                values.ty(premise) == Type::BOOL,
                "{id}: what is given is not an i1"
            );
        }
        for (number, &param) in (1..).zip(&block.params) {
            self.recipes.ty(param).context(id)?;
            require!(
                values.recipe(param) == Recipe::Opaque,
                "{id}: parameter {number} has a recipe"
            );
            require!(
                !self.is_defined[param.index()],
                "{id}: parameter {number} is already defined"
            );
            self.is_defined[param.index()] = true;
        }
        Ok(())
    }

    fn check_landings(&self) -> Verdict {
        let function = self.function;
        require!(
            function.landings.is_sorted_by(|a, b| a.step < b.step),
            "a step unwinds twice, or out of order"
        );
        for &Landing { step, pad, handler } in &function.landings {
            let call = function.steps.get(step);
            let is_call = call.is_some_and(|call| self.call_count(call) > 0);
            require!(is_call, "step {} unwinds, and makes no call", step + 1);
            // An exception table uses offset 0 to mean that there is no pad.
            let pad_offsets = 1..function.size();
            require!(
                function.blocks.is_valid(pad) && pad_offsets.contains(&function.start_of(pad)),
                "the pad {pad} must have code, and not begin the function"
            );
            check_handler(handler, &function.header)?;
        }
        Ok(())
    }

    /// Checks a block's steps and edges.
    fn check_block(&mut self, id: BlockId) -> Verdict {
        let steps = self.function.steps_of(id);
        for (index, step) in steps.iter().enumerate() {
            let describe = || format!("{id}, step {} (offset {:#x})", index + 1, step.code.start);
            self.check_step(step, steps.get(index + 1))
                .with_context(describe)
                .map_err(|error| self.function.origin_in(id, index).blame(error))?;
        }
        for edge in &self.function.blocks[id].edges {
            self.check_edge(edge)
                .with_context(|| format!("{id}: edge to {}", edge.target))
                .map_err(|error| self.function.exit_origin(id).blame(error))?;
        }
        Ok(())
    }

    fn check_value_in(&mut self, place: Place, value: ValueId) -> Verdict {
        self.recipes.check(value)?;
        self.recipes
            .check_holder(place, self.function.values.ty(value))
    }

    fn check_name(&mut self, place: Place, value: ValueId) -> Verdict {
        self.check_value_in(place, value)?;
        let is_opaque = self.function.values.recipe(value) == Recipe::Opaque;
        require!(
            is_opaque && !self.is_defined[value.index()],
            "the name for what a place holds must be a new value"
        );
        self.is_defined[value.index()] = true;
        Ok(())
    }

    /// Checks a step's effects. `next` is the step after it in its block.
    fn check_step(&mut self, step: &Step, next: Option<&Step>) -> Verdict {
        require!(self.call_count(step) <= 1, "it makes more than one call");
        for effect in self.function.effects_of(step) {
            match effect {
                Effect::Define { place, value, .. } => self.check_value_in(*place, *value)?,
                Effect::Copy { to, from } => {
                    self.recipes.check_place(*to)?;
                    self.recipes.check_place(*from)?;
                }
                Effect::Clobber(place) => self.recipes.check_place(*place)?,
                Effect::Name { place, value } => self.check_name(*place, *value)?,
                Effect::Call(call) => self.check_call(call, step, next)?,
                Effect::Frame(effect) => self.check_frame_effect(*effect)?,
                Effect::Bind(binding) => self.recipes.check_binding(binding)?,
                Effect::Statement => require!(
                    !step.code.is_empty() && step.position.is_some(),
                    "a statement must begin at a step with bytes and a position"
                ),
                Effect::Memory(effect) => self.check_memory_effect(*effect, step)?,
                Effect::Store | Effect::Harmless | Effect::Label(_) | Effect::Assembly(_) => {}
            }
        }
        Ok(())
    }

    fn check_memory_effect(&mut self, effect: MemoryEffect, step: &Step) -> Verdict {
        let Some(contents) = effect.contents() else {
            return Ok(());
        };
        self.recipes.check(contents.address)?;
        self.recipes.check_address(contents.address)?;
        self.recipes.check(contents.value)?;
        if let MemoryEffect::Store(_) = effect {
            let may_change = matches!(contents.region, Region::Shared | Region::Private(_));
            require!(may_change, "it stores to memory that does not change");
            require!(
                self.call_count(step) == 0,
                "a call's step cannot store a value"
            );
        }
        Ok(())
    }

    fn call_count(&self, step: &Step) -> usize {
        let effects = self.function.effects_of(step).iter();
        let calls = effects.filter(|effect| matches!(effect, Effect::Call(_)));
        calls.count()
    }

    fn check_call(&mut self, call: &Call, step: &Step, next: Option<&Step>) -> Verdict {
        require!(!step.code.is_empty(), "a call must have bytes");
        if let Callee::Value(address) = call.callee {
            self.recipes.check(address)?;
            self.recipes.check_address(address)?;
        }
        for &place in &call.arguments {
            self.recipes.check_place(place)?;
        }
        let unknown = call.clobbers - RegSet::first(self.target.registers.len());
        require!(
            unknown.is_empty(),
            "the call clobbers a register that the target does not have"
        );
        if call.has_delay_slot {
            let is_filled =
                next.is_some_and(|slot| !slot.code.is_empty() && self.call_count(slot) == 0);
            require!(
                is_filled,
                "the next step of its block must be its delay slot: an instruction, and no call"
            );
        }
        Ok(())
    }

    fn check_frame_effect(&self, effect: FrameEffect) -> Verdict {
        match effect {
            FrameEffect::MoveStack(_) => {}
            FrameEffect::SetFramePointer(_) | FrameEffect::ResetStack(_) => {
                require!(
                    self.target.frame_pointer.is_some(),
                    "the target has no frame pointer"
                );
            }
            FrameEffect::Sign | FrameEffect::Authenticate => {
                require!(
                    self.function.header.protection.signing_key.is_some(),
                    "the function has no key to sign its return address"
                );
            }
            FrameEffect::Save(register, _) | FrameEffect::Restore(register) => {
                require!(
                    self.target.registers.is_valid(register),
                    "the target has no register {register}"
                );
            }
        }
        Ok(())
    }

    fn check_edge(&mut self, edge: &Edge) -> Verdict {
        for &arg in &edge.args {
            self.recipes.check(arg)?;
        }
        let params = &self.function.blocks[edge.target].params;
        self.recipes.check_edge_arguments(&edge.args, params)
    }
}
