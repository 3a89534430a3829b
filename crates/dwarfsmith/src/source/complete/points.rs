//! Walks the source positions, bindings and labels of a function from any builder.

use ir_core::finished::{self, Effect};
use ir_core::source::PositionId;
use ir_core::ssa::{self, Opcode};
use ir_core::{Binding, Fragment, Function, Instance, Locations};

/// An instruction, a binding or a label.
pub(super) struct Point<'a> {
    /// The offset in machine code. SSA code has none.
    pub offset: Option<u32>,
    pub position: &'a mut Option<PositionId>,
    pub mention: Option<Mention>,
}

/// A variable that is bound or given a range, or a label that is placed.
#[derive(Clone, Copy)]
pub(super) struct Mention {
    pub instance: Instance,
    pub fragment: Option<Fragment>,
}

impl Mention {
    fn of_binding(binding: &Binding) -> Self {
        Self {
            instance: binding.variable,
            fragment: binding.fragment,
        }
    }

    fn of_label(instance: Instance) -> Self {
        Self {
            instance,
            fragment: None,
        }
    }
}

/// Visits each point that can be reached, after all that dominate it. `given` has the ranges of a
/// function that has no bindings.
pub(super) fn visit_points(
    function: &mut Function,
    given: Option<&Locations>,
    visit: impl FnMut(Point),
) {
    match function {
        Function::Ssa(function) => visit_ssa(function, visit),
        Function::Finished(function) => visit_finished(function, given, visit),
        // No builder makes allocated code.
        Function::Allocated(_) => {}
    }
}

fn visit_ssa(function: &mut ssa::Function, mut visit: impl FnMut(Point)) {
    for &block in function.cfg().reverse_postorder() {
        let block = &mut function.blocks[block];
        for inst in &mut block.insts {
            let mut visit_inst = |mention| {
                visit(Point {
                    offset: None,
                    position: &mut inst.position,
                    mention,
                });
            };
            // The optimiser may make a statement of a binding, so its position counts as code.
            visit_inst(None);
            match inst.opcode {
                Opcode::Bind(binding) => visit_inst(Some(Mention::of_binding(&binding))),
                Opcode::Label(label) => visit_inst(Some(Mention::of_label(label))),
                _ => {}
            }
        }
        visit(Point {
            offset: None,
            position: &mut block.terminator_position,
            mention: None,
        });
    }
}

fn visit_finished(
    function: &mut finished::Function,
    given: Option<&Locations>,
    mut visit: impl FnMut(Point),
) {
    let given = given.map(given_mentions).unwrap_or_default();
    let mut given = given.into_iter().peekable();
    for &block in function.cfg().reverse_postorder() {
        for step in &mut function.steps[function.blocks[block].steps.clone()] {
            let mut visit_step = |offset, mention| {
                visit(Point {
                    offset: Some(offset),
                    position: &mut step.position,
                    mention,
                });
            };
            while let Some((offset, mention)) = given.next_if(|&(at, _)| at < step.code.end) {
                visit_step(offset, Some(mention));
            }
            for effect in &function.effects[step.effects.start as usize..step.effects.end as usize]
            {
                let mention = match effect {
                    Effect::Bind(binding) => Mention::of_binding(binding),
                    Effect::Label(label) => Mention::of_label(*label),
                    _ => continue,
                };
                visit_step(step.code.start, Some(mention));
            }
            visit_step(step.code.start, None);
        }
    }
}

/// The start of each range and the place of each label, in address order.
pub(super) fn given_mentions(locations: &Locations) -> Vec<(u32, Mention)> {
    let mut mentions = Vec::new();
    for variable in &locations.variables {
        for range in &variable.ranges {
            for piece in &range.pieces {
                let mention = Mention {
                    instance: variable.variable,
                    fragment: piece.fragment,
                };
                mentions.push((range.code.start, mention));
            }
        }
    }
    for &(label, offset) in &locations.labels {
        mentions.push((offset, Mention::of_label(label)));
    }
    mentions.sort_by_key(|&(offset, _)| offset);
    mentions
}
