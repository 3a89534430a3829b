//! The results of calls and of the function itself.
//!
//! A vector or an aggregate that has too many carriers for the result registers comes back in
//! memory, with the layout of its type, at an address that the caller passes first.

use ir_core::ssa::{Access, Call, TailCall};
use ir_core::{BlockId, Op, Type, ValueId};

use super::Body;
use super::abi::ArgumentList;
use super::carriers::{Carriers, Returned};
use crate::Result;
use crate::attributes::ValueAttributes;
use crate::types::{Scalars, Ty};

impl Body<'_, '_> {
    /// The carriers of a result, and how they come back.
    pub(super) fn result_carriers(
        &self,
        ty: &Ty,
        attributes: ValueAttributes,
    ) -> Result<(Carriers, Returned)> {
        let carriers = self.carriers(ty, attributes)?;
        let returned = carriers.returned(ty, &self.context.target, &self.start)?;
        Ok((carriers, returned))
    }

    fn own_result_carriers(&self, ty: &Ty) -> Result<(Carriers, Returned)> {
        let attributes = self.definition.prototype.result.attributes;
        self.result_carriers(ty, attributes)
    }

    /// Gives the function its result types, or starts its parameters with its result's address.
    pub(super) fn declare_result(&mut self, parameters: &mut ArgumentList) -> Result<()> {
        let (_, returned) = self.own_result_carriers(&self.definition.prototype.result.ty)?;
        match returned {
            Returned::InMemory => {
                let address = self.code.add_param(BlockId::ENTRY, self.address_type);
                parameters.push_result_address(address);
                self.result_address = Some(address);
            }
            Returned::InRegisters {
                types,
                vector_results,
            } => {
                self.code.function.results = types;
                parameters.signature.vector_results = vector_results;
            }
        }
        Ok(())
    }

    /// Returns what a `ret` of these scalars leaves in registers, or else stores them.
    pub(super) fn pack_result(&mut self, ty: &Ty, scalars: &[ValueId]) -> Result<Scalars> {
        let (carriers, returned) = self.own_result_carriers(ty)?;
        let mut packed = Scalars::new();
        match (returned, self.result_address) {
            (Returned::InMemory, Some(address)) => self.store_result(ty, scalars, address)?,
            (Returned::InRegisters { types, .. }, None) => {
                let attributes = self.definition.prototype.result.attributes;
                self.pack(&carriers, attributes, scalars, &mut packed);
                self.convert_all(&mut packed, types);
            }
            _ => {
                return Err(self
                    .start
                    .error("this is not the type that the function returns"));
            }
        }
        Ok(packed)
    }

    /// The memory for the result of a call, if that comes back in memory.
    pub(super) fn result_memory(&mut self, ty: &Ty, tail: TailCall) -> Result<Option<ValueId>> {
        let (_, returned) = self.result_carriers(ty, ValueAttributes::default())?;
        if !matches!(returned, Returned::InMemory) {
            return Ok(None);
        }
        if tail == TailCall::Required {
            self.require(self.result_address.is_some())?;
            return Ok(self.result_address);
        }
        Ok(Some(self.new_slot(ty.size, ty.align)))
    }

    /// Makes the values that a call defines.
    pub(super) fn call_results(&mut self, returned: &Returned, call: &mut Call) -> Scalars {
        match returned {
            Returned::InMemory => {
                // The callee of an optional tail call must not touch the caller's frame.
                if call.tail == TailCall::Allowed {
                    call.tail = TailCall::Never;
                }
                Scalars::new()
            }
            Returned::InRegisters {
                types,
                vector_results,
            } => {
                call.signature.vector_results = *vector_results;
                types
                    .iter()
                    .map(|&ty| self.values_mut().opaque(ty))
                    .collect()
            }
        }
    }

    /// Returns the scalars of a result, given what the call left in registers.
    pub(super) fn unpack_result(&mut self, carriers: &Carriers, mut results: Scalars) -> Scalars {
        self.convert_all(&mut results, carriers.types());
        self.unpack(carriers, &results)
    }

    /// Converts the floats that travel on the x87 to or from their types there.
    fn convert_all(&mut self, values: &mut [ValueId], types: impl IntoIterator<Item = Type>) {
        for (value, ty) in values.iter_mut().zip(types) {
            if self.code.ty(*value) != ty {
                *value = self.code.compute(Op::FConvert, ty, &[*value]);
            }
        }
    }

    fn store_result(&mut self, ty: &Ty, scalars: &[ValueId], address: ValueId) -> Result<()> {
        let mut remaining = scalars;
        for unit in self.access_units(ty, Access::PLAIN)? {
            let (lanes, rest) = remaining.split_at(unit.lanes as usize);
            let value = self.scalar_or_joined(lanes);
            let value = self
                .code
                .reinterpret(value, self.access_type(unit, Access::PLAIN));
            self.code
                .store(value, address, unit.offset as i64, Access::PLAIN);
            remaining = rest;
        }
        Ok(())
    }

    pub(super) fn load_result(&mut self, ty: &Ty, address: ValueId) -> Result<Scalars> {
        let mut scalars = Scalars::new();
        for unit in self.access_units(ty, Access::PLAIN)? {
            let carrier = self.access_type(unit, Access::PLAIN);
            let code = &mut self.code;
            let loaded = code.load(carrier, address, unit.offset as i64, Access::PLAIN);
            if unit.lanes == 1 {
                scalars.push(loaded);
            } else {
                let joined = code.reinterpret_as_int(loaded);
                code.split_lanes(joined, unit.element, unit.lanes, &mut scalars);
            }
        }
        Ok(scalars)
    }
}
