//! Inline assembly that does nothing, which programs use to hide values from the optimiser. It
//! needs no assembler.
//!
//! Each input is computed, and no memory access moves across the statement. Each output is
//! concealed from our own optimiser too, on the targets that can do that.

use ir_core::assembly::{Constraint, Role, isa_of};
use ir_core::ssa::{Access, Intrinsic, Opcode, Threads};
use ir_core::{Error, Type, ValueId};

use super::Body;
use crate::Result;
use crate::attributes::ValueAttributes;
use crate::syntax::Cursor;
use crate::types::{Scalars, Shape, Ty, scalar_types};

/// What a constraint may have in braces that is no register of the allocator's.
const UNALLOCATED: [&str; 6] = ["memory", "cc", "flags", "dirflag", "fpsr", "st"];

/// Whether an operand or a clobber is a certain register. Even an empty template then has work to
/// do: it reads that register, fills it, or moves all values out of it.
fn names_register(constraints: &str) -> bool {
    let mut braced = constraints.split('{').skip(1);
    braced.any(|rest| {
        let name = rest.split(['}', '(']).next().unwrap_or_default();
        !UNALLOCATED.contains(&name)
    })
}

/// Whether the template and the constraints at the cursor need more than a barrier and `nop`s.
fn needs_real_statement(mut cursor: Cursor<'_>) -> Result<bool> {
    let has_instructions = count_nops(&cursor.text()?).is_none();
    cursor.expect(b',')?;
    Ok(has_instructions || names_register(&cursor.text()?))
}

/// Counts the `nop`s of a template. Returns `None` if it has anything else but comments.
fn count_nops(template: &str) -> Option<usize> {
    let mut count = 0;
    for line in without_block_comments(template)?.lines() {
        if line.trim_start().starts_with('#') {
            continue;
        }
        let code = line.split_once("//").map_or(line, |(code, _)| code);
        for statement in code.split(';').map(str::trim) {
            if statement.eq_ignore_ascii_case("nop") {
                count += 1;
            } else if !statement.is_empty() {
                return None;
            }
        }
    }
    Some(count)
}

/// Returns `None` if a comment is never closed.
fn without_block_comments(template: &str) -> Option<String> {
    let mut parts = template.split("/*");
    let mut code = parts.next()?.to_owned();
    for part in parts {
        let (_comment, after) = part.split_once("*/")?;
        code += after;
    }
    Some(code)
}

pub(super) struct Argument {
    pub scalars: Scalars,
    /// The same value with its vectors whole.
    parts: Scalars,
    /// For the address of an operand in memory, the size of that operand.
    pub memory_size: Option<u64>,
}

struct Output<'c> {
    /// The first code of its constraint, such as `r` or `{st}`.
    code: &'c str,
    /// The argument that holds its address, if it is in memory.
    address: Option<&'c Argument>,
    /// The input that is tied to it, or that is in the same register.
    input: Option<&'c Argument>,
}

/// Finds the outputs among the constraints, and takes the arguments that these account for.
/// Returns `None` if there are too few, or if an input is tied to no output.
fn match_constraints<'c>(
    constraints: &'c [Constraint],
    args: &mut impl Iterator<Item = &'c Argument>,
) -> Option<Vec<Output<'c>>> {
    let mut outputs = Vec::new();
    for constraint in constraints.iter().filter(|it| it.role != Role::Clobber) {
        let mut arg = None;
        if constraint.has_argument() {
            arg = Some(args.next()?);
        }
        let code = constraint.codes[0].as_str();
        if constraint.is_output() {
            outputs.push(Output {
                code,
                address: arg,
                input: None,
            });
        } else if let Some(tied_to) = constraint.tied_to() {
            // Outputs come first, so the one that this names has been seen.
            outputs.get_mut(tied_to)?.input = arg;
        } else if code.starts_with('{')
            && let Some(output) = outputs.iter_mut().find(|output| output.code == code)
        {
            output.input = arg;
        }
    }
    Some(outputs)
}

pub(super) fn parse_constraints(
    text: &str,
    alternative: usize,
    at: &Cursor<'_>,
) -> Result<Vec<Constraint>> {
    let constraints = Constraint::parse_list(text, alternative);
    constraints.ok_or_else(|| at.error("these constraints are malformed"))
}

pub(super) fn mismatch(constraints_at: &Cursor<'_>) -> Error {
    constraints_at.error("these constraints do not match the operands")
}

impl Body<'_, '_> {
    /// Reads what follows `asm`, and returns the outputs that are not in memory.
    pub(super) fn inline_assembly(&mut self, result: &Ty) -> Result<Scalars> {
        const FLAGS: [&str; 4] = ["sideeffect", "alignstack", "inteldialect", "unwind"];
        let mut template = self.cursor;
        template.skip_words(|word| FLAGS.contains(&word));
        if let Some(isa) = isa_of(&self.context.target)
            && needs_real_statement(template)?
        {
            return self.assembly_statement(result, isa);
        }
        self.cursor = template;
        let nop_count = self.assembly_template()?;
        self.cursor.expect(b',')?;
        let at = self.cursor;
        let constraints = parse_constraints(&self.cursor.text()?, 0, &at)?;
        let args = self.assembly_arguments()?;
        let mut unmatched_args = args.iter();
        let outputs = match_constraints(&constraints, &mut unmatched_args);
        let outputs = outputs.ok_or_else(|| mismatch(&at))?;

        // A fence within one thread is no instruction, but no memory access moves across it.
        self.sequential_fence(Threads::Own);
        for _ in 0..nop_count {
            self.code.push(Opcode::Intrinsic(Intrinsic::Nop), &[], &[]);
        }
        for &input in args.iter().flat_map(|arg| &arg.parts) {
            self.code.push(Opcode::Keep, &[], &[input]);
        }
        let scalars = self.assembly_outputs(&outputs, result, &at)?;
        if unmatched_args.len() > 0 {
            return Err(mismatch(&at));
        }
        Ok(scalars)
    }

    /// Reads the template, and returns how many `nop`s it has.
    fn assembly_template(&mut self) -> Result<usize> {
        let at = self.cursor;
        let template = self.cursor.text()?;
        count_nops(&template).ok_or_else(|| {
            let first_line = template.trim_start().lines().next();
            let example = first_line.unwrap_or_default().trim_end();
            let what = format!("inline assembly with instructions, such as `{example}`,");
            at.unsupported(what)
        })
    }

    pub(super) fn assembly_arguments(&mut self) -> Result<Vec<Argument>> {
        let mut args = Vec::new();
        self.cursor.expect(b'(')?;
        while self.cursor.next_item(b')', args.is_empty())? {
            let ty = self.parse_type()?;
            let attributes = ValueAttributes::parse(&mut self.cursor, self.types)?;
            let parts = self.parts(&ty)?;
            args.push(Argument {
                scalars: self.scalars_of(parts.clone()),
                parts,
                memory_size: attributes.element_size,
            });
        }
        Ok(args)
    }

    /// Stores the outputs that are in memory, and returns the scalars of the direct ones.
    fn assembly_outputs(
        &mut self,
        outputs: &[Output<'_>],
        result: &Ty,
        constraints_at: &Cursor<'_>,
    ) -> Result<Scalars> {
        let direct = outputs.iter().filter(|output| output.address.is_none());
        let mut direct_types = self.output_types(result, direct.count())?.into_iter();
        let mut scalars = Scalars::new();
        for output in outputs {
            if let Some(address) = output.address {
                if let Some(input) = output.input {
                    self.store_tied_output(input, address)?;
                }
                continue;
            }
            let Some(types) = direct_types.next() else {
                return Err(mismatch(constraints_at));
            };
            let lanes = match output.input {
                Some(input) => self.tied_output(input, &types)?,
                None => self.undefined_scalars(&types),
            };
            for part in self.parts_of_lanes(&lanes) {
                let hidden = self.hide_from_optimiser(part);
                self.code.extract_lanes(hidden, &mut scalars);
            }
        }
        if direct_types.len() > 0 {
            return Err(mismatch(constraints_at));
        }
        Ok(scalars)
    }

    fn undefined_scalars(&mut self, types: &[Type]) -> Scalars {
        let values = self.values_mut();
        types.iter().map(|&ty| values.undefined(ty)).collect()
    }

    /// Wasm and PTX have no `conceal`, since another optimiser follows ours there.
    fn hide_from_optimiser(&mut self, value: ValueId) -> ValueId {
        if !self.context.target.features.has_registers {
            return value;
        }
        self.conceal(value)
    }

    /// The scalar types of each of `count` direct outputs. Several are returned as a struct.
    pub(super) fn output_types(&self, result: &Ty, count: usize) -> Result<Vec<Vec<Type>>> {
        if matches!(result.shape, Shape::Void) {
            return Ok(Vec::new());
        }
        let leaves = result.leaves(&self.start)?;
        let leaves_per_output = if count == 1 { leaves.len().max(1) } else { 1 };
        let outputs = leaves.chunks(leaves_per_output);
        Ok(outputs.map(|it| scalar_types(it).collect()).collect())
    }

    /// The value of an output that shares its register with `input`, and may have another type.
    fn tied_output(&mut self, input: &Argument, types: &[Type]) -> Result<Scalars> {
        if input.memory_size.is_none() && self.have_types(&input.scalars, types) {
            return Ok(input.scalars.clone());
        }
        let Some(&element) = types.first() else {
            return Err(self.type_error());
        };
        let lane_count = types.len() as u32;
        let bits = self.tied_bits(input, u64::from(lane_count * element.bits()))?;
        let mut lanes = Scalars::new();
        self.code.split_lanes(bits, element, lane_count, &mut lanes);
        Ok(lanes)
    }

    /// Fills an output in memory, and no byte beyond it, from the input that is tied to it.
    fn store_tied_output(&mut self, input: &Argument, output: &Argument) -> Result<()> {
        self.require(self.have_types(&output.scalars, &[self.address_type]))?;
        let size = output.memory_size.ok_or_else(|| self.type_error())?;
        let value = match input.scalars[..] {
            [scalar]
                if input.memory_size.is_none()
                    && u64::from(self.code.ty(scalar).bytes()) == size =>
            {
                scalar
            }
            _ => self.tied_bits(input, size.saturating_mul(8))?,
        };
        let value = self.hide_from_optimiser(value);
        self.code.store(value, output.scalars[0], 0, Access::PLAIN);
        Ok(())
    }

    /// The bits of a tied input, truncated or zero-extended to the width of its output.
    fn tied_bits(&mut self, input: &Argument, width: u64) -> Result<ValueId> {
        let lane_widths = input
            .scalars
            .iter()
            .map(|&lane| u64::from(self.code.ty(lane).bits()));
        let is_integer_width = |bits| (1..=u64::from(Type::MAX_BITS)).contains(&bits);
        if input.memory_size.is_some()
            || !is_integer_width(width)
            || !is_integer_width(lane_widths.sum())
        {
            return Err(self.start.unsupported("a tied operand of this type"));
        }
        let joined = self.code.join_lanes(&input.scalars);
        Ok(self.code.resize(joined, Type::Int(width as u16), false))
    }
}
