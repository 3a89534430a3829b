//! What LLVM's types and attributes say about how arguments are passed.

use ir_core::ssa::{CallPromise, Passing, Signature};
use ir_core::target::{ConventionId, VaList, VectorAbi};
use ir_core::{BlockId, Op, Type, ValueId};
use smallvec::smallvec;

use super::Body;
use super::carriers::Carriers;
use crate::Result;
use crate::attributes::{ByValue, ValueAttributes};
use crate::types::{Scalars, Shape, Ty};

/// The carriers of a call's arguments or a function's parameters so far, and how they are passed.
#[derive(Default)]
pub(super) struct ArgumentList {
    pub carriers: Scalars,
    pub signature: Signature,
    pub promise: CallPromise,
}

impl ArgumentList {
    /// Starts the list with the address at which a result comes back.
    pub(super) fn push_result_address(&mut self, address: ValueId) {
        self.carriers.push(address);
        self.signature.passing.push((0, Passing::StructReturn));
    }
}

impl Body<'_, '_> {
    /// Gives the entry block its parameters, and the function its signature and result types.
    pub(super) fn receive_parameters(&mut self) -> Result<()> {
        let prototype = &self.definition.prototype;
        let mut list = ArgumentList::default();
        self.start = prototype.result.at;
        self.declare_result(&mut list)?;
        for parameter in &prototype.parameters {
            self.start = parameter.at;
            let carriers = self.carriers(&parameter.ty, parameter.attributes)?;
            let first = list.carriers.len();
            for ty in carriers.types() {
                list.carriers.push(self.code.add_param(BlockId::ENTRY, ty));
            }
            self.describe_passing(&parameter.ty, parameter.attributes, &carriers, &mut list)?;
            if parameter.ty.is_scalar(self.address_type) {
                self.promise_parameter(list.carriers[first], parameter.attributes.pointer);
            }
            let scalars = self.unpack(&carriers, &list.carriers[first..]);
            let parts = self.parts_of(&parameter.ty, scalars)?;
            self.define(parameter.name.clone(), parts, &parameter.at)?;
        }
        if prototype.is_variadic {
            list.signature.fixed_arguments = Some(list.carriers.len() as u32);
        }
        self.code.function.signature = list.signature;
        Ok(())
    }

    /// The carriers of an argument or a result.
    pub(super) fn carriers(&self, ty: &Ty, attributes: ValueAttributes) -> Result<Carriers> {
        let register_bits = self.vector_register_bits(&ty.leaves(&self.start)?)?;
        Carriers::new(
            ty,
            attributes,
            &self.context.target,
            register_bits,
            &self.start,
        )
    }

    /// Appends an argument to a call's list.
    pub(super) fn pass_argument(
        &mut self,
        ty: &Ty,
        attributes: ValueAttributes,
        scalars: &[ValueId],
        list: &mut ArgumentList,
    ) -> Result<()> {
        let is_in_buffer = list.signature.fixed_arguments.is_some()
            && self.context.target.abi.va_list == Some(VaList::Pointer);
        if is_in_buffer && matches!(ty.shape, Shape::Vector(..)) {
            return self.pass_vector_in_buffer(ty, scalars, list);
        }
        let carriers = self.carriers(ty, attributes)?;
        self.pack(&carriers, attributes, scalars, &mut list.carriers);
        self.describe_passing(ty, attributes, &carriers, list)
    }

    /// In a buffer of variadic arguments, a vector has the layout and alignment that it has in memory.
    fn pass_vector_in_buffer(
        &mut self,
        ty: &Ty,
        lanes: &[ValueId],
        list: &mut ArgumentList,
    ) -> Result<()> {
        let word = if ty.size <= 4 { Type::I32 } else { Type::I64 };
        let bits = (8 * ty.size).max(word.bits().into());
        if bits > Type::MAX_BITS.into() {
            return Err(self
                .start
                .unsupported("so long a vector as a variadic argument"));
        }
        let count = bits as u32 / word.bits();
        let align = ty.align.max(word.bytes());
        let first = list.carriers.len() as u32;
        list.signature
            .passing
            .push((first, Passing::Together { count, align }));

        let joined = self.code.join_lanes(lanes);
        let padded = self.code.resize(joined, Type::Int(bits as u16), false);
        self.code
            .split_lanes(padded, word, count, &mut list.carriers);
        Ok(())
    }

    /// Packs the scalars of a value, and appends the values of its carriers to `packed`.
    pub(super) fn pack(
        &mut self,
        carriers: &Carriers,
        attributes: ValueAttributes,
        scalars: &[ValueId],
        packed: &mut Scalars,
    ) {
        let is_signed = attributes.extension == Some(Op::SExt);
        let mut remaining = scalars;
        for &(leaf, layout) in &carriers.leaves {
            let (lanes, rest) = remaining.split_at(leaf.lanes as usize);
            self.code.pack_lanes(layout, lanes, is_signed, packed);
            remaining = rest;
        }
    }

    /// Returns the scalars of a value, given the values of its carriers.
    pub(super) fn unpack(&mut self, carriers: &Carriers, packed: &[ValueId]) -> Scalars {
        let mut packed = packed.iter().copied();
        let mut scalars = Scalars::new();
        for layout in carriers.layouts() {
            self.code.unpack_lanes(layout, &mut packed, &mut scalars);
        }
        scalars
    }

    /// Records how the list's last argument is passed, if the types of its carriers do not say.
    fn describe_passing(
        &self,
        ty: &Ty,
        attributes: ValueAttributes,
        carriers: &Carriers,
        list: &mut ArgumentList,
    ) -> Result<()> {
        let passing = if let Some(ByValue {
            size,
            natural_align,
        }) = attributes.by_value
        {
            let Ok(size) = size.try_into() else {
                return Err(self.start.error("this `byval` argument is too large"));
            };
            let align = attributes.align.unwrap_or(natural_align);
            Passing::ByValue { size, align }
        } else if attributes.is_struct_return {
            Passing::StructReturn
        } else {
            self.describe_group(ty, attributes, carriers, list);
            self.describe_vectors(carriers, list);
            return Ok(());
        };
        let last_type = list.carriers.last().map(|&last| self.code.ty(last));
        self.require(last_type == Some(self.address_type))?;
        list.signature
            .passing
            .push((list.carriers.len() as u32 - 1, passing));
        Ok(())
    }

    /// Records that the carriers of an array are passed together. Front ends for Arm write a small
    /// struct, or a homogeneous one of floats, as an array.
    fn describe_group(
        &self,
        ty: &Ty,
        attributes: ValueAttributes,
        carriers: &Carriers,
        list: &mut ArgumentList,
    ) {
        let target = &self.context.target;
        let convention = &target.conventions[ConventionId::DEFAULT];
        if !convention.has_strict_groups || !matches!(ty.shape, Shape::Array(..)) {
            return;
        }
        let members: Vec<Type> = carriers.types().collect();
        let Some(first) = members.first() else {
            return;
        };
        let is_wide_integer = matches!(first, Type::Int(65..));
        if is_wide_integer || members.iter().any(|member| member != first) {
            return;
        }
        let wanted_align = attributes.stack_align.unwrap_or(ty.align);
        let group = Passing::Together {
            count: members.len() as u32,
            align: wanted_align.min(target.stack_align),
        };
        let first_index = list.carriers.len() - members.len();
        list.signature.passing.push((first_index as u32, group));
    }

    /// Marks the vectors of x86-64 that do not travel as their carriers would: a wide one, and a
    /// short one that may go on the stack, where it takes as much room as a whole register.
    fn describe_vectors(&self, carriers: &Carriers, list: &mut ArgumentList) {
        let target = &self.context.target;
        if target.abi.vectors != VectorAbi::Sse {
            return;
        }
        let register_count = target.conventions[ConventionId::DEFAULT]
            .float_arguments
            .len();
        let mut start = list.carriers.len() - carriers.types().count();
        for layout in carriers.layouts() {
            let end = start + layout.carriers().count();
            let is_short = layout.carriers().eq([Type::F64]);
            if let Some(count) = layout.carriers_per_register()
                && (count > 1 || (is_short && start >= register_count))
            {
                for index in (start..end).step_by(count as usize) {
                    list.signature
                        .passing
                        .push((index as u32, Passing::Vector { count }));
                }
            }
            start = end;
        }
    }

    /// Translates `va_arg` of a scalar of at most 64 bits. Front ends expand any other themselves.
    pub(super) fn va_arg(&mut self) -> Result<Scalars> {
        let list = self.pointer()?;
        self.cursor.expect(b',')?;
        let shape = self.parse_type()?.shape;
        if let Shape::Scalar(ty) = shape
            && ty.bits() <= 64
            && let Some(layout) = self.context.target.abi.va_list
        {
            let argument = self.code.va_arg(layout, list, ty);
            return Ok(smallvec![argument]);
        }
        let what = "`va_arg` of this type on this target";
        Err(self.start.unsupported(what))
    }
}
