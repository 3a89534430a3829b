//! What LLVM's types and attributes say about how arguments and results are passed.
//!
//! A *carrier* is a value that a call passes or returns. The target's [`LaneLayout`] decides which
//! carriers a scalar or a vector needs, and an aggregate is passed as its members in order.

use ir_core::ssa::{LaneLayout, Passing, Signature};
use ir_core::target::{ConventionId, Target};
use ir_core::{BlockId, Linkage, Op, SymbolId, Type, ValueId};
use smallvec::smallvec;

use super::Body;
use crate::Result;
use crate::attributes::{ByValue, FunctionAttributes, ValueAttributes};
use crate::syntax::Cursor;
use crate::types::{Leaf, Scalars, Shape, Ty};

/// The layout of a scalar or a vector, or an error at `at` if the target cannot pass it.
fn lane_layout(
    leaf: Leaf,
    attributes: ValueAttributes,
    target: &Target,
    at: &Cursor<'_>,
) -> Result<LaneLayout> {
    let Leaf { element, lanes, .. } = leaf;
    let is_extended = attributes.extension.is_some();
    if !leaf.is_vector {
        return Ok(LaneLayout::of_scalar(element, is_extended));
    }
    LaneLayout::of_vector(target.abi.vectors, element, lanes, is_extended).ok_or_else(|| {
        let what = format!("a vector of {lanes} {element} as an argument or a result");
        at.unsupported(what)
    })
}

/// The types of the carriers of an argument or a result.
pub(crate) fn carrier_types(
    ty: &Ty,
    attributes: ValueAttributes,
    target: &Target,
    at: &Cursor<'_>,
) -> Result<Vec<Type>> {
    let mut types = Vec::new();
    for leaf in ty.leaves(at)? {
        let layout = lane_layout(leaf, attributes, target, at)?;
        types.extend(layout.carriers());
    }
    Ok(types)
}

impl Body<'_, '_> {
    /// Gives the entry block its parameters, and the function its signature and result types.
    pub(super) fn receive_parameters(&mut self) -> Result<()> {
        let target = &self.context.target;
        let prototype = &self.definition.prototype;
        let result = &prototype.result;
        let is_external = self.is_external(self.definition.symbol);
        self.check_vector_width(&result.ty, is_external)?;

        let mut signature = Signature::default();
        let mut carriers = Scalars::new();
        for parameter in &prototype.parameters {
            let ty = &parameter.ty;
            self.start = parameter.at;
            self.check_vector_width(ty, is_external)?;
            let first = carriers.len();
            for carrier in carrier_types(ty, parameter.attributes, target, &parameter.at)? {
                carriers.push(self.code.add_param(BlockId::ENTRY, carrier));
            }
            self.describe_passing(ty, parameter.attributes, &carriers, &mut signature)?;
            let scalars = self.unpack(ty, &carriers[first..])?;
            self.define(parameter.name.clone(), scalars, &parameter.at)?;
        }
        if prototype.is_variadic {
            signature.fixed_arguments = Some(carriers.len() as u32);
        }

        let function = &mut *self.code.function;
        function.signature = signature;
        function.results = carrier_types(&result.ty, result.attributes, target, &result.at)?;
        Ok(())
    }

    /// Appends the carriers of a value to `carriers`.
    pub(super) fn pack(
        &mut self,
        ty: &Ty,
        attributes: ValueAttributes,
        scalars: &[ValueId],
        carriers: &mut Scalars,
    ) -> Result<()> {
        let is_signed = attributes.extension == Some(Op::SExt);
        let mut remaining = scalars;
        for leaf in ty.leaves(&self.start)? {
            let layout = lane_layout(leaf, attributes, &self.context.target, &self.start)?;
            let (lanes, rest) = remaining.split_at(leaf.lanes as usize);
            self.code.pack_lanes(layout, lanes, is_signed, carriers);
            remaining = rest;
        }
        Ok(())
    }

    /// Returns the scalars of a value that arrived in these carriers.
    pub(super) fn unpack(&mut self, ty: &Ty, carriers: &[ValueId]) -> Result<Scalars> {
        // Unpacking truncates each scalar, so it does not matter how the scalar was extended.
        let attributes = ValueAttributes::default();
        let mut carriers = carriers.iter().copied();
        let mut scalars = Scalars::new();
        for leaf in ty.leaves(&self.start)? {
            let layout = lane_layout(leaf, attributes, &self.context.target, &self.start)?;
            self.code.unpack_lanes(layout, &mut carriers, &mut scalars);
        }
        Ok(scalars)
    }

    /// Refuses a vector that other compilers would pass in a register of AVX or Wasm's SIMD, which
    /// we do not use. That matters only if the other side of the call may be in another object.
    pub(super) fn check_vector_width(&self, ty: &Ty, is_external: bool) -> Result<()> {
        let attributes = self.definition.prototype.attributes;
        if !is_external || !attributes.has(FunctionAttributes::WIDER_REGISTERS) {
            return Ok(());
        }
        let baseline_bits = self.context.target.abi.vectors.baseline_bits;
        for leaf in ty.leaves(&self.start)? {
            if leaf.lanes > 1 && leaf.lanes * leaf.element.bits() > baseline_bits {
                let what = "passing a vector in a register of AVX or of Wasm's `simd128`";
                return Err(self.start.unsupported(what));
            }
        }
        Ok(())
    }

    /// Whether other objects can name a function.
    pub(super) fn is_external(&self, function: SymbolId) -> bool {
        let linkage = self.context.symbols.table[function].linkage;
        !matches!(linkage, Linkage::Private | Linkage::Internal)
    }

    /// Records in `signature` how an argument is passed, if the types of its carriers do not say.
    /// `carriers` holds those of all arguments so far, and ends with this argument's.
    pub(super) fn describe_passing(
        &self,
        ty: &Ty,
        attributes: ValueAttributes,
        carriers: &[ValueId],
        signature: &mut Signature,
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
            return self.describe_group(ty, attributes, carriers.len(), signature);
        };
        let last_type = carriers.last().map(|&last| self.code.ty(last));
        self.require(last_type == Some(self.address_type))?;
        signature.passing.push((carriers.len() as u32 - 1, passing));
        Ok(())
    }

    /// Records that the carriers of an array, which end before index `end`, are passed together.
    /// Front ends for Arm write a small struct, or a homogeneous one of floats, as an array.
    fn describe_group(
        &self,
        ty: &Ty,
        attributes: ValueAttributes,
        end: usize,
        signature: &mut Signature,
    ) -> Result<()> {
        let target = &self.context.target;
        let convention = &target.conventions[ConventionId::DEFAULT];
        if !convention.has_strict_groups || !matches!(ty.shape, Shape::Array(..)) {
            return Ok(());
        }
        let members = carrier_types(ty, attributes, target, &self.start)?;
        let Some(first) = members.first() else {
            return Ok(());
        };
        let is_wide_integer = matches!(first, Type::Int(65..));
        if is_wide_integer || members.iter().any(|member| member != first) {
            return Ok(());
        }
        let wanted_align = attributes.stack_align.unwrap_or(ty.align);
        let group = Passing::Together {
            count: members.len() as u32,
            align: wanted_align.min(target.stack_align),
        };
        let first_index = end - members.len();
        signature.passing.push((first_index as u32, group));
        Ok(())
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
