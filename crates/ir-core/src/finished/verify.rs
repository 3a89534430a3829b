//! Checks that finished code hangs together. Whether its effects are true of its bytes is the client's word,
//! and whether all paths agree on the frame shows when its unwind rows are worked out.

use super::{Block, Call, Callee, Chunk, Effect, FrameEffect, Function, Step};
use crate::target::{RegSet, Target};
use crate::verify::{
    Recipes, Verdict, check_frame, check_graph, check_handler, check_header, check_relocation,
    within,
};
use crate::{EntityRef, Error, Place, Recipe, RelocationTarget, ValueId};

/// Checks a function of a module that has passed [`verify_module`](crate::verify_module).
pub fn verify(function: &Function, target: &Target) -> Result<(), Error> {
    check_header(&function.header, target)?;
    check_frame(&function.frame)?;
    let has_pointer = function.frame.pointer_depth.is_some();
    require!(
        !has_pointer || target.frame_pointer.is_some(),
        "the target has no frame pointer"
    );
    check_graph(
        function
            .blocks
            .iter()
            .map(|(id, block)| (id, &block.edges[..])),
    )?;
    check_extents(function, target)?;
    check_chunk(&function.code, function, target).map_err(|error| within("code", error))?;
    check_chunk(&function.pool, function, target).map_err(|error| within("pool", error))?;
    let recipes = Recipes::new(&function.values, &function.frame, target, true);
    let mut checker = Checker {
        function,
        target,
        recipes,
    };
    checker.definitions()?;
    checker.landings()?;
    for (id, block) in &function.blocks {
        let steps = function.steps_of(id);
        for (index, step) in steps.iter().enumerate() {
            let locate = |error| {
                within(
                    format!("{id}, step {} (offset {:#x})", index + 1, step.code.start),
                    error,
                )
            };
            checker.step(step, steps.get(index + 1)).map_err(locate)?;
        }
        checker.edges(block).map_err(|error| within(id, error))?;
    }
    Ok(())
}

/// Blocks divide the steps among them, and steps the bytes and the effects.
fn check_extents(function: &Function, target: &Target) -> Verdict {
    let mut steps = 0;
    for (id, block) in &function.blocks {
        require!(
            block.steps.start == steps && block.steps.end >= steps,
            "the steps of {id} must begin at {steps}"
        );
        steps = block.steps.end;
    }
    require!(
        steps == function.steps.len(),
        "its blocks have {steps} of its {} steps",
        function.steps.len()
    );
    let (mut bytes, mut effects) = (0, 0);
    for (
        number,
        Step {
            code, effects: own, ..
        },
    ) in (1..).zip(&function.steps)
    {
        require!(
            code.start == bytes && code.end >= bytes,
            "the code of step {number} must begin at {bytes:#x}"
        );
        require!(
            own.start == effects && own.end >= effects,
            "the effects of step {number} must begin at {effects}"
        );
        (bytes, effects) = (code.end, own.end);
    }
    let (byte_count, effect_count) = (
        target.extent_of(&function.code.bytes),
        function.effects.len(),
    );
    require!(
        bytes as usize == byte_count,
        "its steps cover {bytes} of its {byte_count} bytes"
    );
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
}

impl Checker<'_> {
    fn definitions(&mut self) -> Verdict {
        let function = self.function;
        let mut is_defined = vec![false; function.values.len()];
        for (number, &(place, value)) in (1..).zip(&function.arguments) {
            self.placed(place, value)
                .map_err(|error| within(format!("argument {number}"), error))?;
            is_defined[value.index()] = true;
        }
        for (id, block) in &function.blocks {
            if let Some(premise) = block.premise {
                self.recipes
                    .check(premise)
                    .map_err(|error| within(id, error))?;
                require!(
                    function.values.ty(premise) == crate::Type::BOOL,
                    "{id}: what is given is not an i1"
                );
            }
            for (number, &param) in (1..).zip(&block.params) {
                self.recipes.ty(param).map_err(|error| within(id, error))?;
                require!(
                    function.values.recipe(param) == Recipe::Opaque,
                    "{id}: parameter {number} has a recipe"
                );
                let is_repeated = std::mem::replace(&mut is_defined[param.index()], true);
                require!(!is_repeated, "{id}: parameter {number} is already defined");
            }
        }
        Ok(())
    }

    fn landings(&self) -> Verdict {
        let function = self.function;
        require!(
            function.landings.is_sorted_by(|a, b| a.step < b.step),
            "a step unwinds twice, or out of order"
        );
        for landing in &function.landings {
            let is_call = function
                .steps
                .get(landing.step)
                .is_some_and(|step| self.call_count(step) > 0);
            require!(
                is_call,
                "step {} unwinds, and makes no call",
                landing.step + 1
            );
            let is_inside = function.blocks.is_valid(landing.pad)
                && (1..function.size()).contains(&function.start_of(landing.pad));
            require!(
                is_inside,
                "the pad {} must have code, and not begin the function",
                landing.pad
            );
            check_handler(landing.handler, &function.header)?;
        }
        Ok(())
    }

    fn placed(&mut self, place: Place, value: ValueId) -> Verdict {
        self.recipes.check(value)?;
        self.recipes
            .check_holder(place, self.function.values.ty(value))
    }

    fn step(&mut self, step: &Step, next: Option<&Step>) -> Verdict {
        require!(self.call_count(step) <= 1, "it makes more than one call");
        for effect in self.function.effects_of(step) {
            match effect {
                Effect::Define { place, value, .. } => self.placed(*place, *value)?,
                Effect::Copy { to, from } => self
                    .recipes
                    .check_place(*to)
                    .and(self.recipes.check_place(*from))?,
                Effect::Clobber(place) => self.recipes.check_place(*place)?,
                Effect::Call(call) => self.call(call, step, next)?,
                Effect::Frame(effect) => self.frame_effect(*effect)?,
                Effect::Bind(binding) => self.recipes.check_binding(binding)?,
                Effect::Store | Effect::Label(_) => {}
            }
        }
        Ok(())
    }

    fn call_count(&self, step: &Step) -> usize {
        self.function
            .effects_of(step)
            .iter()
            .filter(|effect| matches!(effect, Effect::Call(_)))
            .count()
    }

    fn call(&mut self, call: &Call, step: &Step, next: Option<&Step>) -> Verdict {
        require!(!step.code.is_empty(), "a call must have bytes");
        if let Callee::Value(address) = call.callee {
            self.recipes.check(address)?;
            self.recipes.check_address(address)?;
        }
        call.arguments
            .iter()
            .try_for_each(|&place| self.recipes.check_place(place))?;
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

    fn frame_effect(&self, effect: FrameEffect) -> Verdict {
        match effect {
            FrameEffect::MoveStack(_) => {}
            FrameEffect::SetFramePointer(_) | FrameEffect::ResetStack(_) => {
                require!(
                    self.target.frame_pointer.is_some(),
                    "the target has no frame pointer"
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

    fn edges(&mut self, block: &Block) -> Verdict {
        let function = self.function;
        for edge in &block.edges {
            let types = function.blocks[edge.target]
                .params
                .iter()
                .map(|&param| function.values.ty(param));
            let verdict = edge
                .args
                .iter()
                .try_for_each(|&arg| self.recipes.check(arg).map(drop));
            let verdict = verdict.and_then(|()| self.recipes.expect("argument", &edge.args, types));
            verdict.map_err(|error| within(format!("edge to {}", edge.target), error))?;
        }
        Ok(())
    }
}
