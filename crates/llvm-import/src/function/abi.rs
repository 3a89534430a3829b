//! How values cross calls. A *carrier* is what travels: a scalar, widened if C extends it, or a whole vector.

use ir_core::ssa::{Passing, Signature};
use ir_core::target::{Container, ConventionId};
use ir_core::{BlockId, Op, Type, ValueId};

use super::{Body, Scalars};
use crate::Result;
use crate::attributes::ValueAttributes;
use crate::syntax::Cursor;
use crate::types::{Leaf, Shape, Ty};

fn carrier(leaf: Leaf, attributes: ValueAttributes, place: &Cursor<'_>) -> Result<Type> {
    match (leaf.lanes, leaf.element) {
        (1, Type::Int(..32)) if attributes.extension.is_some() => Ok(Type::I32),
        // AAPCS64 wants a whole byte for a `bool`, and LLVM gives it one without being asked.
        (1, Type::BOOL) => Ok(Type::I8),
        (1, scalar) => Ok(scalar),
        (lanes, element) => match (element.bits(), lanes * element.bits()) {
            (8 | 16 | 32, ..=64) => Ok(Type::F64),
            (8 | 16 | 32 | 64, ..=128) => Ok(Type::F128),
            _ => Err(place.unsupported(format_args!("a vector of {lanes} {element} as an argument or a result"))),
        },
    }
}

pub(crate) fn carriers(ty: &Ty, attributes: ValueAttributes, place: &Cursor<'_>) -> Result<Vec<Type>> {
    ty.leaves(place)?.into_iter().map(|leaf| carrier(leaf, attributes, place)).collect()
}

impl Body<'_, '_> {
    fn check_lanes(&self, leaf: Leaf) -> Result<()> {
        if leaf.lanes > 1 && self.context.target.container == Container::Wasm {
            return Err(self.start.unsupported("on wasm32, a vector as an argument or a result"));
        }
        Ok(())
    }

    /// Adds the carriers of a value to `packed`.
    pub(super) fn pack(
        &mut self,
        ty: &Ty,
        attributes: ValueAttributes,
        mut scalars: &[ValueId],
        packed: &mut Scalars,
    ) -> Result<()> {
        for leaf in ty.leaves(&self.start)? {
            let carrier = carrier(leaf, attributes, &self.start)?;
            self.check_lanes(leaf)?;
            let lanes;
            (lanes, scalars) = scalars.split_at(leaf.lanes as usize);
            packed.push(match *lanes {
                [scalar] if carrier == leaf.element => scalar,
                [scalar] => self.code.resize(scalar, carrier, attributes.extension == Some(Op::SExt)),
                _ => {
                    let joined = self.join(lanes);
                    let widened = self.code.resize(joined, carrier.as_int(), false);
                    self.reinterpret(widened, carrier)
                }
            });
        }
        Ok(())
    }

    /// The scalars of a value that arrived in these carriers.
    pub(super) fn unpack(&mut self, ty: &Ty, carriers: &[ValueId]) -> Result<Scalars> {
        let mut scalars = Scalars::new();
        for (leaf, &carrier) in ty.leaves(&self.start)?.iter().zip(carriers) {
            self.check_lanes(*leaf)?;
            if leaf.lanes == 1 && leaf.element == self.code.ty(carrier) {
                scalars.push(carrier);
            } else {
                let joined = self.join(&[carrier]);
                self.split(joined, leaf.element, leaf.lanes, &mut scalars);
            }
        }
        Ok(scalars)
    }

    /// Notes in `signature` how an argument travels, if its types do not say. Its carriers are the last ones.
    pub(super) fn note_passing(
        &self,
        ty: &Ty,
        attributes: ValueAttributes,
        carriers: &[ValueId],
        signature: &mut Signature,
    ) -> Result<()> {
        let passing = match attributes.by_value {
            Some((size, natural)) => {
                let size = size.try_into().map_err(|_| self.start.error("this `byval` argument is too large"))?;
                Passing::ByValue { size, align: attributes.align.unwrap_or(natural) }
            }
            None if attributes.is_struct_return => Passing::StructReturn,
            None => return self.note_group(ty, attributes, carriers.len(), signature),
        };
        self.require(carriers.last().is_some_and(|&last| self.code.ty(last) == self.address))?;
        signature.passing.push((carriers.len() as u32 - 1, passing));
        Ok(())
    }

    /// Front ends for Arm write a small struct, or a homogeneous one of floats, as an array.
    fn note_group(&self, ty: &Ty, attributes: ValueAttributes, end: usize, signature: &mut Signature) -> Result<()> {
        let is_strict = self.context.target.conventions[ConventionId::DEFAULT].has_strict_groups;
        if is_strict && matches!(ty.shape, Shape::Array(..)) {
            let members = carriers(ty, attributes, &self.start)?;
            let is_narrow = |member: &Type| !matches!(member, Type::Int(65..));
            if members.first().is_some_and(|first| is_narrow(first) && members.iter().all(|member| member == first)) {
                let align = attributes.stack_align.unwrap_or(ty.align).min(self.context.target.stack_align);
                let group = Passing::Together { count: members.len() as u32, align };
                signature.passing.push(((end - members.len()) as u32, group));
            }
        }
        Ok(())
    }

    pub(super) fn receive_parameters(&mut self) -> Result<()> {
        let (prototype, mut signature, mut received) =
            (&self.definition.prototype, Signature::default(), Scalars::new());
        for parameter in &prototype.parameters {
            self.start = parameter.place;
            let first = received.len();
            for ty in carriers(&parameter.ty, parameter.attributes, &parameter.place)? {
                received.push(self.code.add_param(BlockId::ENTRY, ty));
            }
            self.note_passing(&parameter.ty, parameter.attributes, &received, &mut signature)?;
            let scalars = self.unpack(&parameter.ty, &received[first..])?;
            self.define(parameter.name.clone(), scalars, &parameter.place)?;
        }
        signature.fixed_arguments = prototype.is_variadic.then_some(received.len() as u32);
        self.code.function.signature = signature;
        let result = &prototype.result;
        self.code.function.results = carriers(&result.ty, result.attributes, &result.place)?;
        Ok(())
    }
}
