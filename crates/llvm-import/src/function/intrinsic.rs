//! Calls to `llvm.*` functions: reads their arguments, and finds the family that implements each.
//!
//! This module itself has the intrinsics on memory, the stack and single scalars. Each family
//! returns `None` for a name or a list of arguments that it does not know.

use ir_core::ssa::{Access, Intrinsic, Opcode, Space};
use ir_core::target::Isa;
use ir_core::{Error, Op, Recipe, Type, ValueId};
use smallvec::{SmallVec, smallvec};

use super::Body;
use super::constrained::Constraints;
use crate::Result;
use crate::attributes::ValueAttributes;
use crate::types::{Scalars, Shape, Ty, scalar_types};

/// The intrinsics that need no code, most of them because they only inform the optimiser.
const HINTS: &[&str] = &[
    "lifetime.start",
    "lifetime.end",
    "assume",
    "va_end",
    "experimental.noalias.scope.decl",
    "donothing",
    "sideeffect",
    "invariant.end",
    "var.annotation",
    "codeview.annotation",
];

const CONSTRAINED: &str = "experimental.constrained.";

/// Removes the prefix and the type suffixes of a name: `llvm.memcpy.p0.p0.i64` gives `memcpy`.
fn base_name(name: &str) -> &str {
    let mut base = name.trim_start_matches("llvm.");
    while let Some((before, suffix)) = base.rsplit_once('.')
        && is_type_suffix(suffix)
    {
        base = before;
    }
    base
}

/// Whether part of a name is a type, such as `i64`, `bf16`, `p0` or `v4f32`.
fn is_type_suffix(suffix: &str) -> bool {
    let bytes = suffix.trim_start_matches('b').as_bytes();
    matches!(bytes, [b'i' | b'f' | b'p' | b'v', b'0'..=b'9', ..])
}

fn is_memory_intrinsic(name: &str) -> bool {
    let stem = name.trim_end_matches(".inline");
    matches!(stem, "memcpy" | "memmove" | "memset")
}

struct Arguments {
    /// The scalars of each argument, of which there is at least one.
    values: SmallVec<[Scalars; 4]>,
    /// For `memcpy`, `memmove` and `memset`, the alignment that all their addresses have.
    align: u32,
    constraints: Constraints,
}

impl Body<'_, '_> {
    /// Reads the arguments of a call to an intrinsic, and returns the scalars of its result.
    pub(super) fn intrinsic(&mut self, full_name: &str, result: &Ty) -> Result<Scalars> {
        let name = base_name(full_name);
        let leaves = result.leaves(&self.start)?;
        let result_types: SmallVec<[Type; 2]> = scalar_types(&leaves).collect();
        if name.starts_with("lifetime.") {
            self.has_lifetime_markers = true;
            self.notes.add_lifetime_marker(self.point(), self.cursor);
        }
        if HINTS.contains(&name) && result_types.is_empty() {
            self.cursor.skip_group(b'(')?;
            if name == "va_end" {
                self.hold_position();
            }
            return Ok(Scalars::new());
        }
        if name == "fake.use" && result_types.is_empty() {
            self.keep_arguments()?;
            return Ok(Scalars::new());
        }
        let is_read = matches!(name, "read_register" | "read_volatile_register");
        if is_read && result.is_scalar(self.address_type) {
            return self.read_register();
        }
        if name == "write_register" && result_types.is_empty() {
            self.write_register()?;
            return Ok(Scalars::new());
        }
        let args = self.intrinsic_arguments(full_name, is_memory_intrinsic(name))?;
        let Some(scalars) = self.dispatch_intrinsic(name, &args, &result_types)? else {
            return Err(self.unknown_intrinsic(full_name));
        };
        self.require(self.have_types(&scalars, &result_types))?;
        Ok(scalars)
    }

    /// Reads arguments of any type, and keeps them alive until here for the debugger.
    fn keep_arguments(&mut self) -> Result<()> {
        let mut is_first = true;
        self.cursor.expect(b'(')?;
        while self.cursor.next_item(b')', is_first)? {
            is_first = false;
            let ty = self.parse_type()?;
            ValueAttributes::parse(&mut self.cursor, self.types)?;
            for scalar in self.parts(&ty)? {
                if !self.values().recipe(scalar).is_constant() {
                    self.code.push(Opcode::Keep, &[], &[scalar]);
                }
            }
        }
        Ok(())
    }

    pub(super) fn is_for_aarch64(&self) -> bool {
        self.context.target.isa == Some(Isa::Aarch64)
    }

    fn unknown_intrinsic(&self, full_name: &str) -> Error {
        let what = format!("this call to intrinsic `{full_name}`");
        self.start.unsupported(what)
    }

    /// Reads the arguments. The addresses of a memory intrinsic are converted to generic ones.
    fn intrinsic_arguments(&mut self, full_name: &str, is_memory: bool) -> Result<Arguments> {
        let mut values = SmallVec::new();
        let mut align = u32::MAX;
        let mut constraints = Constraints::default();
        let may_have_constraints = base_name(full_name).starts_with(CONSTRAINED);
        self.cursor.expect(b'(')?;
        while self.cursor.next_item(b')', values.is_empty())? {
            if may_have_constraints && self.cursor.eat_word("metadata") {
                self.constraint(&mut constraints)?;
                continue;
            }
            let ty = self.parse_type()?;
            if !matches!(ty.shape, Shape::Scalar(_) | Shape::Vector(..)) {
                return Err(self.unknown_intrinsic(full_name));
            }
            // The lanes of a masked access go through generic addresses.
            if ty.space != Space::Generic && full_name.starts_with("llvm.masked.") {
                return Err(self.unknown_intrinsic(full_name));
            }
            let attributes = ValueAttributes::parse(&mut self.cursor, self.types)?;
            let mut scalars = self.value(&ty)?;
            // The size has the same type as an address, but comes third.
            if is_memory && values.len() < 2 && ty.is_scalar(self.address_type) {
                scalars[0] = self.convert_address(scalars[0], ty.space, Space::Generic);
                align = align.min(attributes.align.unwrap_or(1));
            }
            values.push(scalars);
        }
        Ok(Arguments {
            values,
            align,
            constraints,
        })
    }

    /// Offers a call to each family of intrinsics in turn.
    fn dispatch_intrinsic(
        &mut self,
        name: &str,
        args: &Arguments,
        results: &[Type],
    ) -> Result<Option<Scalars>> {
        let flat: Scalars = args.values.iter().flatten().copied().collect();
        if let Some(name) = name.strip_prefix("nvvm.") {
            return Ok(self.gpu_intrinsic(name, &flat, results));
        }
        if let Some(name) = name.strip_prefix(CONSTRAINED) {
            return self.constrained_intrinsic(name, &args.values, &args.constraints, results);
        }
        if results.is_empty() && self.hint_intrinsic(name, &flat).is_some() {
            return Ok(Some(Scalars::new()));
        }
        if is_memory_intrinsic(name) {
            let expanded = self.expand_memory_intrinsic(name, &flat, args.align);
            if expanded.is_some() {
                return Ok(Some(Scalars::new()));
            }
        }
        if let Some(scalars) = self.system_intrinsic(name, &flat, results)? {
            return Ok(Some(scalars));
        }
        if let Some(scalar) = self.scalar_intrinsic(name, &flat, results)? {
            return Ok(Some(smallvec![scalar]));
        }
        // A target's own instruction comes before any expansion.
        if self.is_for_aarch64()
            && let Some(scalars) = self.aarch64_intrinsic(name, &args.values, results)
        {
            return Ok(Some(scalars));
        }
        if let Some(scalars) = self.simd128_intrinsic(name, &args.values, results)? {
            return Ok(Some(scalars));
        }
        if let Some(scalars) = self.whole_vector_intrinsic(name, &args.values, results) {
            return Ok(Some(scalars));
        }
        if let Some(name) = name.strip_prefix("x86.") {
            return Ok(self.x86_intrinsic(name, &args.values, results));
        }
        if let Some(scalars) = self.cross_lane_intrinsic(name, &args.values, results)? {
            return Ok(Some(scalars));
        }
        self.lanewise_intrinsic(name, &args.values, results)
    }

    /// The intrinsics that act on memory, the stack or the processor.
    fn system_intrinsic(
        &mut self,
        name: &str,
        args: &[ValueId],
        results: &[Type],
    ) -> Result<Option<Scalars>> {
        let is_variadic = self.definition.prototype.is_variadic;
        let scalars = match (name, args, results) {
            ("memcpy.inline", &[to, from, size, _], []) => {
                self.memory_intrinsic(Intrinsic::InlineCopy, to, from, size)?
            }
            ("memcpy", &[to, from, size, _], []) => {
                self.memory_intrinsic(Intrinsic::MemCopy, to, from, size)?
            }
            ("memmove", &[to, from, size, _], []) => {
                self.memory_intrinsic(Intrinsic::MemMove, to, from, size)?
            }
            ("memset.inline", &[to, byte, size, _], []) => {
                self.memory_intrinsic(Intrinsic::InlineFill, to, byte, size)?
            }
            ("memset", &[to, byte, size, _], []) => {
                self.memory_intrinsic(Intrinsic::MemSet, to, byte, size)?
            }
            ("stacksave", [], [_]) => self.read_address(Intrinsic::SaveStack),
            ("stackrestore", _, []) => self.act_on_addresses(Intrinsic::RestoreStack, args, 1)?,
            ("va_start", _, []) if is_variadic => {
                self.act_on_addresses(Intrinsic::VaStart, args, 1)?
            }
            ("va_copy", _, []) => self.act_on_addresses(Intrinsic::VaCopy, args, 2)?,
            ("frameaddress", &[depth], [_]) => {
                smallvec![self.frame_query(Intrinsic::FrameAddress, depth)?]
            }
            ("returnaddress", &[depth], [_]) => {
                smallvec![self.frame_query(Intrinsic::ReturnAddress, depth)?]
            }
            ("get.rounding" | "flt.rounds", [], [_]) => smallvec![self.rounding_mode()],
            ("thread.pointer", [], [_]) => self.read_address(Intrinsic::ThreadPointer),
            ("trap" | "ubsantrap", _, []) => self.trap(Intrinsic::Trap, args)?,
            ("debugtrap", [], []) => self.trap(Intrinsic::Breakpoint, args)?,
            _ => return Ok(None),
        };
        Ok(Some(scalars))
    }

    /// Adds a copy or a fill. The `source` of a fill is a byte.
    fn memory_intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        destination: ValueId,
        source: ValueId,
        size: ValueId,
    ) -> Result<Scalars> {
        let address = self.address_type;
        self.require(!self.code.ty(size).is_float())?;
        let size = self.code.resize(size, address, false);
        let is_fill = matches!(intrinsic, Intrinsic::MemSet | Intrinsic::InlineFill);
        let source_type = if is_fill { Type::I8 } else { address };
        let args = [destination, source, size];
        self.require(self.have_types(&args, &[address, source_type, address]))?;
        Ok(self.act(intrinsic, &args))
    }

    /// Adds an intrinsic that has no result.
    pub(super) fn act(&mut self, intrinsic: Intrinsic, args: &[ValueId]) -> Scalars {
        self.code.push(Opcode::Intrinsic(intrinsic), &[], args);
        Scalars::new()
    }

    /// Adds a dead instruction, so that a statement of the source that needs no code still has a line.
    pub(super) fn hold_position(&mut self) {
        let zero = self.code.constant(Type::I8, 0);
        let unused = self
            .values_mut()
            .add(Type::I8, Recipe::op(Op::Copy, &[zero]));
        self.code.push(Opcode::Compute, &[unused], &[]);
    }

    /// Adds an intrinsic that takes `count` addresses and has no result.
    fn act_on_addresses(
        &mut self,
        intrinsic: Intrinsic,
        args: &[ValueId],
        count: usize,
    ) -> Result<Scalars> {
        self.require(args.len() == count && self.all_have_type(args, self.address_type))?;
        Ok(self.act(intrinsic, args))
    }

    /// Adds an intrinsic that takes nothing and returns an address.
    fn read_address(&mut self, intrinsic: Intrinsic) -> Scalars {
        let opcode = Opcode::Intrinsic(intrinsic);
        let address = self.code.produce(opcode, self.address_type, &[]);
        smallvec![address]
    }

    /// The intrinsics that return one scalar and have no vector form.
    fn scalar_intrinsic(
        &mut self,
        name: &str,
        args: &[ValueId],
        results: &[Type],
    ) -> Result<Option<ValueId>> {
        let values = self.values();
        let value = match (name, args, results) {
            // These return one of their arguments.
            ("expect.with.probability", &[value, ..], [_]) => value,
            ("annotation" | "ptr.annotation", &[value, ..], [_]) => value,
            ("launder.invariant.group" | "strip.invariant.group", &[value], [_]) => value,
            ("ssa.copy" | "threadlocal.address", &[value], [_]) => value,
            ("invariant.start", &[_, value], [_]) => value,

            ("expect", &[actual, expected], [_]) => {
                self.expectations
                    .add(actual, expected, &mut self.code.function.values)
            }
            ("eh.typeid.for", &[type_info], &[Type::I32]) => {
                let selector = self.type_selector(type_info)?;
                self.code.constant(Type::I32, selector.into())
            }
            ("is.constant", &[value], _) => self.code.produce(
                Opcode::Intrinsic(Intrinsic::IsConstant),
                Type::BOOL,
                &[value],
            ),
            ("is.constant", ..) => self.code.constant(Type::BOOL, 0),
            ("objectsize", &[address, wants_minimum, ..], &[ty @ Type::Int(_)])
                if values.ty(address) == self.address_type =>
            {
                // If the size stays unknown, the answer is the weakest bound.
                let wants_minimum = values.as_constant(wants_minimum) == Some(1);
                let bound = if wants_minimum { 0 } else { -1 };
                let if_unknown = self.code.signed(ty, bound);
                self.code.produce(
                    Opcode::Intrinsic(Intrinsic::ObjectSize),
                    ty,
                    &[address, if_unknown],
                )
            }
            ("load.relative", &[table, offset], _) if !values.ty(offset).is_float() => {
                self.load_relative(table, offset)?
            }
            _ => return Ok(None),
        };
        Ok(Some(value))
    }

    /// Loads the 32-bit entry at `offset` in a table, and adds the table's address to it.
    fn load_relative(&mut self, table: ValueId, offset: ValueId) -> Result<ValueId> {
        let offset = self.code.resize(offset, self.address_type, true);
        let entry = self.compute_checked(Op::Add, self.address_type, &[table, offset])?;
        let distance = self.code.load(Type::I32, entry, 0, Access::PLAIN);
        let distance = self.code.resize(distance, self.address_type, true);
        Ok(self.code.binary(Op::Add, table, distance))
    }
}
