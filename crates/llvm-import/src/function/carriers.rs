//! Which carriers LLVM's types need as arguments and results.
//!
//! A *carrier* is a value that a call passes or returns. The target's [`LaneLayout`] decides which
//! carriers a scalar or a vector needs, and an aggregate is passed as its members in order.

use ir_core::Type;
use ir_core::ssa::LaneLayout;
use ir_core::target::{ConventionId, Isa, Target};
use smallvec::SmallVec;

use crate::Result;
use crate::attributes::ValueAttributes;
use crate::syntax::Cursor;
use crate::types::{Leaf, Shape, Ty};

/// The width of a vector register, unless a function's features give it wider ones.
pub(super) const BASELINE_REGISTER_BITS: u32 = 128;

// x86-64 returns scalar floats in only its first two vector registers, and then on the x87.
const SSE_SCALAR_RESULTS: usize = 2;
const X87_RESULTS: usize = 2;

/// The layout of each scalar and vector of an argument or a result.
pub(crate) struct Carriers {
    pub(super) leaves: SmallVec<[(Leaf, LaneLayout); 2]>,
}

/// How a result comes back.
pub(crate) enum Returned {
    /// At an address that the caller passes before the arguments.
    InMemory,
    InRegisters {
        /// The carriers' types, except that one which comes back on the x87 has become an `f80`.
        types: Vec<Type>,
        /// See [`Signature::vector_results`](ir_core::ssa::Signature::vector_results).
        vector_results: Option<u32>,
    },
}

impl Carriers {
    /// The carriers in a function without wider vector registers. An error points at `at`.
    pub(crate) fn at_baseline(
        ty: &Ty,
        attributes: ValueAttributes,
        target: &Target,
        at: &Cursor<'_>,
    ) -> Result<Self> {
        Self::new(ty, attributes, target, BASELINE_REGISTER_BITS, at)
    }

    pub(super) fn new(
        ty: &Ty,
        attributes: ValueAttributes,
        target: &Target,
        register_bits: u32,
        at: &Cursor<'_>,
    ) -> Result<Self> {
        let mut leaves = SmallVec::new();
        for leaf in ty.leaves(at)? {
            let Leaf { element, lanes, .. } = leaf;
            let layout = if leaf.is_vector {
                LaneLayout::of_vector(target.abi.vectors, register_bits, element, lanes)
            } else {
                Some(LaneLayout::of_scalar(
                    element,
                    attributes.extension.is_some(),
                ))
            };
            let Some(layout) = layout else {
                let what = format!("a vector of {lanes} {element} as an argument or a result");
                return Err(at.unsupported(what));
            };
            leaves.push((leaf, layout));
        }
        Ok(Self { leaves })
    }

    pub(super) fn layouts(&self) -> impl Iterator<Item = LaneLayout> {
        self.leaves.iter().map(|&(_, layout)| layout)
    }

    pub(crate) fn types(&self) -> impl Iterator<Item = Type> {
        self.layouts().flat_map(LaneLayout::carriers)
    }

    /// How a result of type `ty`, whose carriers these are, comes back.
    pub(crate) fn returned(&self, ty: &Ty, target: &Target, at: &Cursor<'_>) -> Result<Returned> {
        let types = match target.isa {
            // Legalisation passes a scalar of several words in memory, where it has to.
            _ if matches!(ty.shape, Shape::Scalar(_)) => Some(self.types().collect()),
            Some(Isa::X86_64 | Isa::Aarch64) => self.in_result_registers(target),
            Some(Isa::Wasm32) => {
                let word_count: usize = self.types().map(word_count).sum();
                (word_count <= 1).then(|| self.types().collect())
            }
            Some(Isa::Nvptx) | None => Some(self.types().collect()),
        };
        let Some(types) = types else {
            return Ok(Returned::InMemory);
        };

        let widths = || self.layouts().map(LaneLayout::carriers_per_register);
        let vector_results = widths().flatten().find(|&count| count > 1);
        if vector_results.is_some() && widths().any(|count| count != vector_results) {
            return Err(at.unsupported("a result that has a vector of AVX beside other types"));
        }
        Ok(Returned::InRegisters {
            types,
            vector_results,
        })
    }

    /// The types that the result registers hold, or `None` if there are too few of them.
    fn in_result_registers(&self, target: &Target) -> Option<Vec<Type>> {
        let mut types = Vec::new();
        let mut integer_count = 0;
        let mut float_count = 0;
        for layout in self.layouts() {
            if let Some(per_register) = layout.carriers_per_register() {
                float_count += layout.carriers().count() / per_register as usize;
                types.extend(layout.carriers());
                continue;
            }
            for mut ty in layout.carriers() {
                let is_past_sse = target.features.has_x87 && float_count >= SSE_SCALAR_RESULTS;
                match ty {
                    Type::Int(_) => integer_count += word_count(ty),
                    Type::F80 => {}
                    Type::F32 | Type::F64 if is_past_sse => ty = Type::F80,
                    _ if is_past_sse => return None,
                    _ => float_count += 1,
                }
                types.push(ty);
            }
        }
        let convention = &target.conventions[ConventionId::DEFAULT];
        let fits = integer_count <= convention.integer_results.len()
            && float_count <= convention.float_results.len()
            && types.iter().filter(|&&ty| ty == Type::F80).count() <= X87_RESULTS;
        fits.then_some(types)
    }
}

/// How many integer registers, or values of Wasm, a carrier takes.
fn word_count(ty: Type) -> usize {
    match ty {
        Type::V128 => 1,
        _ => ty.bits().div_ceil(Type::I64.bits()) as usize,
    }
}
