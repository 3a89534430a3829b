//! The parts of a calling convention that are plain memory traffic: arguments by value, and `va_list`s.

use ir_core::ssa::{Access, Builder, Function, Inst, Intrinsic, Opcode, Passing};
use ir_core::target::ConventionId;
use ir_core::{BlockId, Error, Recipe, Slot, SlotRole, Type, ValueId};

use super::Legaliser;
use crate::Backend;
use crate::abi::{ArgumentPlace, Arguments, result_registers};

pub(super) fn check_results(function: &Function, backend: Backend) -> Result<(), Error> {
    let check = |convention: ConventionId, types: &mut dyn Iterator<Item = Type>| {
        let refuse = || Error::new("more values are returned than the calling convention has registers for");
        result_registers(backend.target, convention, types).map(drop).ok_or_else(refuse)
    };
    check(function.header.convention, &mut function.results.iter().copied())?;
    function.blocks.values().flat_map(|block| &block.insts).try_for_each(|inst| match &inst.opcode {
        Opcode::Call(call) => {
            check(call.convention, &mut inst.results().iter().map(|&value| function.values.ty(value)))
        }
        _ => Ok(()),
    })
}

/// Points each parameter passed by value at the caller's copy. Returns what `va_start` has to store.
pub(super) fn lower_entry(function: &mut Function, backend: Backend) -> Vec<(ValueId, i64)> {
    let places = Arguments::of_entry(function, backend.target).places;
    for (index, place) in places.into_iter().enumerate() {
        if let (Some(Passing::ByValue { size, align }), ArgumentPlace::Stack(offset)) =
            (function.signature.passing(index), place)
        {
            let ty = backend.target.address_type();
            let slot = function.frame.slots.push(Slot { role: SlotRole::Incoming, size: size.into(), align, offset });
            let address = function.values.intern(ty, Recipe::Slot(slot, 0));
            let param =
                std::mem::replace(&mut function.blocks[BlockId::ENTRY].params[index], function.values.opaque(ty));
            function.values.replace(param, address);
        }
    }
    let mut insts = function.blocks.values().flat_map(|block| &block.insts);
    if !insts.any(|inst| inst.opcode == Opcode::Intrinsic(Intrinsic::VaStart)) {
        return Vec::new();
    }
    let entry = &mut function.blocks[BlockId::ENTRY].insts;
    let body = entry.split_off(entry.iter().take_while(|inst| inst.is_debug()).count());
    let fields = backend.machine.prepare_va_list(&mut Builder::new(function, BlockId::ENTRY), backend);
    function.blocks[BlockId::ENTRY].insts.extend(body);
    fields
}

impl Legaliser<'_, '_> {
    pub(super) fn va_start(&mut self, inst: &Inst, fields: &[(ValueId, i64)]) {
        for &(value, offset) in fields {
            self.builder.store(value, inst.args()[0], offset, Access::Plain);
        }
    }

    /// Copies the arguments passed by value onto the stack. Selection passes the rest.
    pub(super) fn call(&mut self, inst: Inst) {
        let Opcode::Call(call) = &inst.opcode else { unreachable!("only calls are sent here") };
        let (target, args) = (self.backend.target, &inst.args()[1..]);
        for &(index, passing) in &call.signature.passing {
            let Passing::ByValue { size, .. } = passing else { continue };
            let arguments =
                Arguments::assign(target, call.convention, &call.signature, args.iter().map(|&arg| self.ty(arg)));
            let ArgumentPlace::Stack(offset) = arguments.places[index as usize] else { continue };
            let (function, ty) = (&mut *self.builder.function, target.address_type());
            let area = function.frame.slots.push(arguments.outgoing_slot(target));
            let (to, size) =
                (function.values.intern(ty, Recipe::Slot(area, offset)), function.values.constant(ty, size.into()));
            self.copy(to, args[index as usize], size, false);
        }
        self.builder.keep(inst);
    }
}
