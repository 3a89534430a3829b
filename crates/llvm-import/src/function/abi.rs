//! How values cross calls. A *carrier* is what travels: a scalar, widened if C extends it, or a vector register.

use ir_core::ssa::{Passing, Signature};
use ir_core::target::{ConventionId, Target};
use ir_core::{BlockId, Linkage, Op, SymbolId, Type, ValueId};

use super::{Body, Scalars};
use crate::Result;
use crate::attributes::{FunctionAttributes, ValueAttributes};
use crate::syntax::Cursor;
use crate::types::{Leaf, Shape, Ty};

/// How the lanes of a leaf lie in its carriers.
struct Stowage {
    carrier: Type,
    /// What each lane is widened to.
    lane: Type,
}

impl Stowage {
    fn of(
        leaf: Leaf,
        attributes: ValueAttributes,
        target: &Target,
        place: &Cursor<'_>,
    ) -> Result<Self> {
        let Leaf {
            element,
            lanes,
            is_vector,
            ..
        } = leaf;
        let abi = target.abi.vectors;
        let has_vectors = abi.min_packed_lanes.is_some_and(|least| lanes >= least);
        if !(is_vector && has_vectors) || element.bits() > 64 {
            let carrier = match element {
                Type::Int(..32) if attributes.extension.is_some() => Type::I32,
                // AAPCS64 wants a whole byte for a `bool`, and LLVM gives it one without being asked.
                Type::BOOL => Type::I8,
                _ => element,
            };
            return Ok(Self {
                carrier,
                lane: carrier,
            });
        }
        // The bits that a short vector is stretched over, as LLVM does it.
        let stretched = match element {
            Type::Int(_) if abi.min_integer_bits > 0 && lanes > 1 => abi.min_integer_bits,
            Type::BOOL => 128,
            _ => 0,
        };
        let bits = element
            .bits()
            .next_power_of_two()
            .max(8)
            .max(stretched / lanes.next_power_of_two());
        if lanes * bits > 128 && !lanes.is_power_of_two() {
            return Err(place.unsupported(format_args!(
                "a vector of {lanes} {element} as an argument or a result"
            )));
        }
        let lane = if element.is_float() {
            element
        } else {
            Type::Int(bits as u16)
        };
        Ok(Self {
            carrier: if lanes * bits <= 64 {
                Type::F64
            } else {
                Type::F128
            },
            lane,
        })
    }

    fn lanes_each(&self) -> u32 {
        self.carrier.bits() / self.lane.bits()
    }
}

pub(crate) fn carriers(
    ty: &Ty,
    attributes: ValueAttributes,
    target: &Target,
    place: &Cursor<'_>,
) -> Result<Vec<Type>> {
    let mut types = Vec::new();
    for leaf in ty.leaves(place)? {
        let stowage = Stowage::of(leaf, attributes, target, place)?;
        types.extend(std::iter::repeat_n(
            stowage.carrier,
            leaf.lanes.div_ceil(stowage.lanes_each()) as usize,
        ));
    }
    Ok(types)
}

impl Body<'_, '_> {
    /// Adds the carriers of a value to `packed`.
    pub(super) fn pack(
        &mut self,
        ty: &Ty,
        attributes: ValueAttributes,
        mut scalars: &[ValueId],
        packed: &mut Scalars,
    ) -> Result<()> {
        for leaf in ty.leaves(&self.start)? {
            let stowage = Stowage::of(leaf, attributes, &self.context.target, &self.start)?;
            let lanes;
            (lanes, scalars) = scalars.split_at(leaf.lanes as usize);
            for lanes in lanes.chunks(stowage.lanes_each() as usize) {
                let is_signed = attributes.extension == Some(Op::SExt);
                let lanes: Scalars = lanes
                    .iter()
                    .map(|&lane| self.code.resize(lane, stowage.lane, is_signed))
                    .collect();
                packed.push(if stowage.lane == stowage.carrier {
                    lanes[0]
                } else {
                    let joined = self.join(&lanes);
                    let widened = self.code.resize(joined, stowage.carrier.as_int(), false);
                    self.reinterpret(widened, stowage.carrier)
                });
            }
        }
        Ok(())
    }

    /// The scalars of a value that arrived in these carriers.
    pub(super) fn unpack(&mut self, ty: &Ty, carriers: &[ValueId]) -> Result<Scalars> {
        let (mut scalars, mut carriers) = (Scalars::new(), carriers.iter());
        for leaf in ty.leaves(&self.start)? {
            let stowage = Stowage::of(
                leaf,
                ValueAttributes::default(),
                &self.context.target,
                &self.start,
            )?;
            let (first, each) = (scalars.len(), stowage.lanes_each());
            for (done, &carrier) in (0..leaf.lanes).step_by(each as usize).zip(&mut carriers) {
                if stowage.lane == stowage.carrier {
                    scalars.push(carrier);
                } else {
                    let joined = self.join(&[carrier]);
                    self.split(
                        joined,
                        stowage.lane,
                        each.min(leaf.lanes - done),
                        &mut scalars,
                    );
                }
            }
            scalars[first..]
                .iter_mut()
                .for_each(|lane| *lane = self.code.resize(*lane, leaf.element, false));
        }
        Ok(scalars)
    }

    /// With AVX or Wasm's SIMD, other compilers pass some vectors in registers that we do not use.
    pub(super) fn check_registers(&self, ty: &Ty, is_shared: bool) -> Result<()> {
        if is_shared
            && self
                .definition
                .prototype
                .attributes
                .has(FunctionAttributes::WIDER_REGISTERS)
        {
            let usual = self.context.target.abi.vectors.baseline_bits;
            let is_wider = |leaf: &Leaf| leaf.lanes > 1 && leaf.lanes * leaf.element.bits() > usual;
            if ty.leaves(&self.start)?.iter().any(is_wider) {
                return Err(self
                    .start
                    .unsupported("passing a vector in a register of AVX or of Wasm's `simd128`"));
            }
        }
        Ok(())
    }

    /// Whether other objects can name a function.
    pub(super) fn is_shared(&self, function: SymbolId) -> bool {
        !matches!(
            self.context.symbols.table[function].linkage,
            Linkage::Private | Linkage::Internal
        )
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
                let size = size
                    .try_into()
                    .map_err(|_| self.start.error("this `byval` argument is too large"))?;
                Passing::ByValue {
                    size,
                    align: attributes.align.unwrap_or(natural),
                }
            }
            None if attributes.is_struct_return => Passing::StructReturn,
            None => return self.note_group(ty, attributes, carriers.len(), signature),
        };
        self.require(
            carriers
                .last()
                .is_some_and(|&last| self.code.ty(last) == self.address),
        )?;
        signature.passing.push((carriers.len() as u32 - 1, passing));
        Ok(())
    }

    /// Front ends for Arm write a small struct, or a homogeneous one of floats, as an array.
    fn note_group(
        &self,
        ty: &Ty,
        attributes: ValueAttributes,
        end: usize,
        signature: &mut Signature,
    ) -> Result<()> {
        let is_strict = self.context.target.conventions[ConventionId::DEFAULT].has_strict_groups;
        if is_strict && matches!(ty.shape, Shape::Array(..)) {
            let members = carriers(ty, attributes, &self.context.target, &self.start)?;
            let is_narrow = |member: &Type| !matches!(member, Type::Int(65..));
            if members.first().is_some_and(|first| {
                is_narrow(first) && members.iter().all(|member| member == first)
            }) {
                let align = attributes
                    .stack_align
                    .unwrap_or(ty.align)
                    .min(self.context.target.stack_align);
                let group = Passing::Together {
                    count: members.len() as u32,
                    align,
                };
                signature
                    .passing
                    .push(((end - members.len()) as u32, group));
            }
        }
        Ok(())
    }

    pub(super) fn receive_parameters(&mut self) -> Result<()> {
        let (prototype, mut signature, mut received) = (
            &self.definition.prototype,
            Signature::default(),
            Scalars::new(),
        );
        let is_shared = self.is_shared(self.definition.symbol);
        self.check_registers(&prototype.result.ty, is_shared)?;
        for parameter in &prototype.parameters {
            self.start = parameter.place;
            self.check_registers(&parameter.ty, is_shared)?;
            let first = received.len();
            for ty in carriers(
                &parameter.ty,
                parameter.attributes,
                &self.context.target,
                &parameter.place,
            )? {
                received.push(self.code.add_param(BlockId::ENTRY, ty));
            }
            self.note_passing(
                &parameter.ty,
                parameter.attributes,
                &received,
                &mut signature,
            )?;
            let scalars = self.unpack(&parameter.ty, &received[first..])?;
            self.define(parameter.name.clone(), scalars, &parameter.place)?;
        }
        signature.fixed_arguments = prototype.is_variadic.then_some(received.len() as u32);
        self.code.function.signature = signature;
        let result = &prototype.result;
        self.code.function.results = carriers(
            &result.ty,
            result.attributes,
            &self.context.target,
            &result.place,
        )?;
        Ok(())
    }
}
