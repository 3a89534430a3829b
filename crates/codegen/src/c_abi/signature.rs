//! Lowers a whole signature, for a function's own entry and returns, and for its calls.
//!
//! Invariant: a caller and its callee lower a signature alike, so they agree on its carriers.

use ir_core::ssa::{Builder, Passing, Signature};
use ir_core::target::{AggregateAbi, ConventionId};
use ir_core::{BlockId, Error, Type, ValueId};

use super::layout::{Extent, Layout};
use super::transport::{Transport, copy, new_slot};
use super::{CAbi, classify};
use crate::legalise::limb_types;
use crate::register_class::{PerClass, RegisterClass};

/// The type of a function, in C's terms.
#[derive(Clone, Debug)]
pub struct CSignature {
    pub parameters: Vec<Layout>,
    /// For a variadic function, how many parameters come before the `...`.
    pub fixed_count: Option<usize>,
    pub results: Vec<Layout>,
    pub convention: ConventionId,
}

/// How the arguments and results of one signature travel.
#[derive(Clone, Debug)]
pub struct LoweredSignature {
    /// What the SSA function or call says of its carriers.
    pub signature: Signature,
    address_type: Type,
    parameters: Vec<Transport>,
    results: Results,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Results {
    InCarriers(Vec<Transport>),
    /// The one result is left at an address that comes before the arguments.
    InMemory(Extent),
}

impl CAbi {
    /// Fails if a type is malformed, or if the target has no way to pass it.
    pub fn lower(&self, source: &CSignature) -> Result<LoweredSignature, Error> {
        let convention = source.convention;
        let Some(registers) = self.conventions.get(convention) else {
            return Err(Error::new(format!("the target has no {convention}")));
        };
        let mut free = registers.counts;
        let mut signature = Signature::default();
        let mut carrier_count = 0;
        let results = self.lower_results(&source.results)?;
        if matches!(results, Results::InMemory(_)) {
            signature.passing.push((0, Passing::StructReturn));
            carrier_count += 1;
            if registers.carry_result_address {
                free.integer = free.integer.saturating_sub(1);
            }
        }

        let mut parameters = Vec::with_capacity(source.parameters.len());
        signature.fixed_arguments = source.fixed_count.map(|_| carrier_count);
        for (index, layout) in source.parameters.iter().enumerate() {
            let mut transport = self.transport(layout)?;
            if self.abi.aggregates == AggregateAbi::Eightbytes {
                transport = self.take_registers(transport, &mut free);
            }
            if let Some(passing) = transport.passing() {
                signature.passing.push((carrier_count, passing));
            }
            carrier_count += transport.carrier_types(self.address_type).len() as u32;
            if source.fixed_count.is_some_and(|count| index < count) {
                signature.fixed_arguments = Some(carrier_count);
            }
            parameters.push(transport);
        }
        Ok(LoweredSignature {
            signature,
            address_type: self.address_type,
            parameters,
            results,
        })
    }

    fn lower_results(&self, layouts: &[Layout]) -> Result<Results, Error> {
        if let [Layout::Aggregate(aggregate)] = layouts {
            return Ok(match classify::result(self.abi.aggregates, aggregate)? {
                Some(transport) => Results::InCarriers(vec![transport]),
                None => Results::InMemory(aggregate.extent),
            });
        }
        let lower = |layout: &Layout| match layout {
            Layout::Scalar(..) => self.transport(layout),
            Layout::Aggregate(_) => Err(Error::new("a struct has to be the only result")),
            Layout::VaList => Err(Error::new("a `va_list` cannot be a result")),
        };
        let transports: Result<_, _> = layouts.iter().map(lower).collect();
        transports.map(Results::InCarriers)
    }

    /// Counts off the registers that an argument takes on x86-64. An aggregate that does not find
    /// all of its own goes on the stack whole, and leaves the rest to later arguments.
    fn take_registers(&self, transport: Transport, free: &mut PerClass<usize>) -> Transport {
        if matches!(
            transport,
            Transport::ByValue(_) | Transport::Direct(Type::F80)
        ) {
            return transport;
        }
        let mut needed = PerClass::<usize>::default();
        for ty in transport.carrier_types(self.address_type) {
            match RegisterClass::of(ty) {
                RegisterClass::Integer => needed.integer += limb_types(ty).count(),
                RegisterClass::Float => needed.float += 1,
            }
        }
        // Only the limbs of an integer of more than two may be divided between registers and stack.
        let fits = needed.integer <= free.integer && needed.float <= free.float;
        if fits || needed.integer > 2 {
            free.integer = free.integer.saturating_sub(needed.integer);
            free.float -= needed.float;
            return transport;
        }
        match transport {
            Transport::Pieces { extent, .. } => Transport::ByValue(extent),
            _ => transport,
        }
    }

    /// Gives a function that has none yet its parameters and results. Returns the values of the
    /// parameters.
    pub fn receive_parameters(
        &self,
        builder: &mut Builder,
        lowered: &LoweredSignature,
    ) -> Vec<ValueId> {
        builder.function.signature = lowered.signature.clone();
        builder.function.results = lowered.result_carrier_types();
        if matches!(lowered.results, Results::InMemory(_)) {
            builder.add_param(BlockId::ENTRY, self.address_type);
        }
        let mut values = Vec::with_capacity(lowered.parameters.len());
        for transport in &lowered.parameters {
            let mut carriers = Vec::new();
            for ty in transport.carrier_types(self.address_type) {
                carriers.push(builder.add_param(BlockId::ENTRY, ty));
            }
            values.push(self.unpack(builder, transport, &mut carriers.into_iter()));
        }
        values
    }

    /// Returns the results of a call that passed `arguments` and returned `carriers`.
    pub fn receive_results(
        &self,
        builder: &mut Builder,
        lowered: &LoweredSignature,
        arguments: &[ValueId],
        carriers: &[ValueId],
    ) -> Vec<ValueId> {
        let Results::InCarriers(transports) = &lowered.results else {
            return vec![arguments[0]];
        };
        let mut carriers = carriers.iter().copied();
        let unpack = |transport| self.unpack(builder, transport, &mut carriers);
        transports.iter().map(unpack).collect()
    }
}

impl LoweredSignature {
    /// The types of the values that a caller gives.
    pub fn parameter_types(&self) -> Vec<Type> {
        self.value_types(&self.parameters)
    }

    /// The types of the values that the function gives back.
    pub fn result_types(&self) -> Vec<Type> {
        match &self.results {
            Results::InCarriers(transports) => self.value_types(transports),
            Results::InMemory(_) => vec![self.address_type],
        }
    }

    pub fn result_carrier_types(&self) -> Vec<Type> {
        let Results::InCarriers(transports) = &self.results else {
            return Vec::new();
        };
        let types = |transport: &Transport| transport.carrier_types(self.address_type);
        transports.iter().flat_map(types).collect()
    }

    fn value_types(&self, transports: &[Transport]) -> Vec<Type> {
        let ty = |transport: &Transport| transport.value_type(self.address_type);
        transports.iter().map(ty).collect()
    }

    /// Returns the carriers of a call's arguments, which have the [right types](Self::parameter_types).
    pub fn pass_arguments(&self, builder: &mut Builder, values: &[ValueId]) -> Vec<ValueId> {
        let mut carriers = Vec::new();
        if let Results::InMemory(extent) = self.results {
            carriers.push(new_slot(builder, extent, self.address_type));
        }
        pack_all(builder, &self.parameters, values, carriers)
    }

    /// Returns the carriers of a tail call's arguments. The callee gives its results straight to
    /// whoever called this function, whose own signature is `caller`.
    pub fn pass_tail_arguments(
        &self,
        builder: &mut Builder,
        caller: &Self,
        values: &[ValueId],
    ) -> Result<Vec<ValueId>, Error> {
        if self.results != caller.results {
            let message = "a tail call must have the same results as its caller";
            return Err(Error::new(message));
        }
        let is_reference = |transport: &Transport| matches!(transport, Transport::Reference(_));
        if self.parameters.iter().any(is_reference) {
            let message =
                "a tail call cannot pass a struct that the target copies to the caller's frame";
            return Err(Error::new(message));
        }
        let mut carriers = Vec::new();
        if matches!(self.results, Results::InMemory(_)) {
            carriers.push(own_result_address(builder));
        }
        Ok(pack_all(builder, &self.parameters, values, carriers))
    }

    /// Returns the carriers of the function's results, which have the [right types](Self::result_types).
    pub fn pass_results(&self, builder: &mut Builder, values: &[ValueId]) -> Vec<ValueId> {
        match &self.results {
            Results::InCarriers(transports) => pack_all(builder, transports, values, Vec::new()),
            &Results::InMemory(extent) => {
                let address = own_result_address(builder);
                copy(builder, address, values[0], extent);
                Vec::new()
            }
        }
    }
}

fn own_result_address(builder: &Builder) -> ValueId {
    builder.function.blocks[BlockId::ENTRY].params[0]
}

/// Appends the carriers of each value to a list, and returns the list.
fn pack_all(
    builder: &mut Builder,
    transports: &[Transport],
    values: &[ValueId],
    mut carriers: Vec<ValueId>,
) -> Vec<ValueId> {
    for (transport, &value) in transports.iter().zip(values) {
        transport.pack(builder, value, &mut carriers);
    }
    carriers
}
