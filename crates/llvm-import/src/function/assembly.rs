//! Inline assembly that does nothing, which programs use to hide values from the optimiser.
//!
//! The front end has already optimised, so little is left to honour: each input is computed, an output
//! that is tied to an input equals it, and no memory access moves across.

use ir_core::Type;
use ir_core::ssa::{Access, Atomic, Intrinsic, Opcode, Order, Threads};

use super::{Body, Scalars};
use crate::Result;
use crate::attributes::ValueAttributes;
use crate::types::{Shape, Ty, scalar_types};

/// Registers that an output would read, although no instruction writes them.
const STACK_REGISTERS: [&str; 9] = ["rsp", "esp", "sp", "rbp", "ebp", "bp", "fp", "x29", "lr"];

/// How many `nop`s a template has, if it has nothing else but comments.
fn count_nops(template: &str) -> Option<usize> {
    let mut parts = template.split("/*");
    let mut code = parts.next()?.to_owned();
    for part in parts {
        code += part.split_once("*/")?.1;
    }
    let lines = code
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'));
    let statements = lines.flat_map(|line| {
        line.split_once("//")
            .map_or(line, |(code, _)| code)
            .split(';')
    });
    let mut statements = statements
        .map(str::trim)
        .filter(|statement| !statement.is_empty());
    statements.try_fold(0, |count, statement| {
        statement.eq_ignore_ascii_case("nop").then_some(count + 1)
    })
}

impl Body<'_, '_> {
    /// Reads what follows `asm`, and gives the outputs that are not in memory.
    pub(super) fn assembly(&mut self, result: &Ty) -> Result<Scalars> {
        self.cursor.skip_words(|word| {
            matches!(
                word,
                "sideeffect" | "alignstack" | "inteldialect" | "unwind"
            )
        });
        let (place, template) = (self.cursor, self.cursor.text()?);
        let nops = count_nops(&template).ok_or_else(|| {
            let first = template
                .trim_start()
                .lines()
                .next()
                .unwrap_or_default()
                .trim_end();
            place.unsupported(format_args!(
                "inline assembly with instructions, such as `{first}`,"
            ))
        })?;
        self.cursor.expect(b',')?;
        let (place, constraints) = (self.cursor, self.cursor.text()?);
        let mut args = Vec::new();
        self.cursor.expect(b'(')?;
        while self.cursor.has_item(b')', args.is_empty())? {
            let ty = self.types.parse(&mut self.cursor)?;
            ValueAttributes::parse(&mut self.cursor, self.types)?;
            args.push(self.value(&ty)?);
        }

        // Outputs come first. One in memory takes its address as an argument, as each input takes its value.
        let mismatch = || place.error("these constraints do not match the operands");
        let (mut remaining, mut outputs) = (args.iter(), Vec::new());
        for constraint in constraints
            .split(',')
            .filter(|it| !it.is_empty() && !it.starts_with('~'))
        {
            let is_output = constraint.starts_with('=');
            let arg = if is_output && !constraint.contains('*') {
                None
            } else {
                Some(remaining.next().ok_or_else(mismatch)?)
            };
            let code = constraint
                .trim_start_matches(['=', '&', '*', '%'])
                .split('|')
                .next()
                .unwrap_or_default();
            if is_output {
                outputs.push((code, arg, None));
            } else if let Ok(tied) = code.parse::<usize>() {
                outputs.get_mut(tied).ok_or_else(mismatch)?.2 = arg;
            }
        }

        let barrier = Access {
            order: Order::Sequential,
            among: Threads::Own,
            ..Access::PLAIN
        };
        self.code
            .push(Opcode::Atomic(Atomic::Fence, barrier), &[], &[]);
        (0..nops).for_each(|_| self.code.push(Opcode::Intrinsic(Intrinsic::Nop), &[], &[]));
        args.iter()
            .flatten()
            .for_each(|&input| self.code.push(Opcode::Keep, &[], &[input]));
        let direct_count = outputs
            .iter()
            .filter(|(_, address, _)| address.is_none())
            .count();
        let mut members = self.output_types(result, direct_count)?.into_iter();
        let mut scalars = Scalars::new();
        for (code, address, input) in outputs {
            match (address, input) {
                (Some(_), None) => {}
                (Some(address), Some(input)) => {
                    self.require(address.len() == 1 && self.code.ty(address[0]) == self.address)?;
                    let whole = if let [scalar] = input[..] {
                        scalar
                    } else {
                        self.join(input)
                    };
                    self.code.store(whole, address[0], 0, Access::PLAIN);
                }
                (None, None) if STACK_REGISTERS.contains(&code.trim_matches(['{', '}'])) => {
                    return Err(place.unsupported(format_args!(
                        "inline assembly that reads the register `{code}`"
                    )));
                }
                (None, _) => {
                    let types = members.next().ok_or_else(mismatch)?;
                    self.output(&types, input, &mut scalars)?;
                }
            }
        }
        if members.next().is_some() || remaining.next().is_some() {
            Err(mismatch())
        } else {
            Ok(scalars)
        }
    }

    /// The scalars of each direct output. Several make up a struct.
    fn output_types(&self, result: &Ty, count: usize) -> Result<Vec<Vec<Type>>> {
        let leaves = if matches!(result.shape, Shape::Void) {
            Default::default()
        } else {
            result.leaves(&self.start)?
        };
        let per_output = if count == 1 { leaves.len().max(1) } else { 1 };
        Ok(leaves
            .chunks(per_output)
            .map(|output| scalar_types(output).collect())
            .collect())
    }

    fn output(
        &mut self,
        types: &[Type],
        input: Option<&Scalars>,
        scalars: &mut Scalars,
    ) -> Result<()> {
        match (input.map(|input| &input[..]), types) {
            (None, _) => scalars.extend(
                types
                    .iter()
                    .map(|&ty| self.code.function.values.undefined(ty)),
            ),
            (Some(input), _)
                if input
                    .iter()
                    .map(|&scalar| self.code.ty(scalar))
                    .eq(types.iter().copied()) =>
            {
                scalars.extend_from_slice(input)
            }
            (Some(&[input]), &[ty]) => {
                let bits = self.join(&[input]);
                let bits = self.code.resize(bits, ty.as_int(), false);
                scalars.push(self.reinterpret(bits, ty));
            }
            _ => return Err(self.ill_typed()),
        }
        Ok(())
    }
}
