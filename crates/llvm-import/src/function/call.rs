//! Calls: those in the text, and those to the library functions that stand in for operations.

use ir_core::ssa::{Call, Opcode, TailCall};
use ir_core::{BlockId, Op, Recipe, Type, ValueId};
use smallvec::smallvec;

use super::abi::carriers;
use super::{Body, Scalars, is_opcode};
use crate::Result;
use crate::attributes::{self, FunctionAttributes, ValueAttributes};
use crate::constant::skip_flags;
use crate::types::{Shape, Ty};

impl Body<'_, '_> {
    /// `first_word` is `call`, the marker before it, or `invoke`.
    pub(super) fn call(&mut self, first_word: &str) -> Result<Option<Scalars>> {
        let marker = TailCall::from_name(first_word);
        if marker.is_some() {
            self.cursor.expect_word("call")?;
        }
        skip_flags(&mut self.cursor)?;
        attributes::convention(&mut self.cursor)?;
        let result_attributes = ValueAttributes::parse(&mut self.cursor, self.types)?;
        let result = self.types.parse(&mut self.cursor)?;
        let fixed = self.fixed_parameters()?;
        let mut ahead = self.cursor;
        let scalars = if ahead.rest().starts_with(b"@llvm.") && ahead.eat(b'@') {
            let name = ahead.word();
            self.cursor = ahead;
            let scalars = self.intrinsic(name, &result)?;
            self.call_attributes()?;
            if self.cursor.peek() == b'[' && name == "llvm.assume" {
                self.cursor.skip_group(b'[')?;
            }
            scalars
        } else if self.cursor.eat_word("asm") {
            let scalars = self.assembly(&result)?;
            self.call_attributes()?;
            scalars
        } else {
            self.ordinary_call(
                marker.unwrap_or(TailCall::Never),
                &result,
                result_attributes,
                fixed,
            )?
        };
        if self.cursor.peek() == b'[' {
            return Err(self.cursor.unsupported("an operand bundle"));
        }
        Ok((!matches!(result.shape, Shape::Void)).then_some(scalars))
    }

    /// Reads the parameter types, if they are written. For a variadic callee, says how many there are.
    fn fixed_parameters(&mut self) -> Result<Option<usize>> {
        let (mut count, mut fixed) = (0, None);
        if self.cursor.peek() == b'(' {
            self.cursor.list(*b"()", |cursor| {
                if cursor.eat_word("...") {
                    fixed = Some(count);
                    return Ok(());
                }
                count += 1;
                self.types.parse(cursor).map(drop)
            })?;
        }
        Ok(fixed)
    }

    fn ordinary_call(
        &mut self,
        tail: TailCall,
        result: &Ty,
        result_attributes: ValueAttributes,
        fixed: Option<usize>,
    ) -> Result<Scalars> {
        let callee = self.scalar(self.address)?;
        let prototype = match self.code.function.values.recipe(callee) {
            Recipe::Symbol(symbol, 0) => self.context.symbols.prototypes[symbol].as_ref(),
            _ => None,
        };
        let is_shared = !matches!(self.code.function.values.recipe(callee), Recipe::Symbol(it, _) if !self.is_shared(it));
        self.check_registers(result, is_shared)?;
        let (mut call, mut args, mut count): (_, Scalars, _) =
            (Call::default(), smallvec![callee], 0);
        self.cursor.expect(b'(')?;
        loop {
            if fixed == Some(count) {
                call.signature.fixed_arguments = Some(args.len() as u32 - 1);
            }
            if !self.cursor.has_item(b')', count == 0)? {
                break;
            }
            if tail == TailCall::Required && self.cursor.eat_word("...") {
                self.cursor.expect(b')')?;
                break;
            }
            let ty = self.types.parse(&mut self.cursor)?;
            let declared = prototype.and_then(|prototype| prototype.parameters.get(count));
            let attributes = ValueAttributes::parse(&mut self.cursor, self.types)?;
            let attributes =
                declared.map_or(attributes, |declared| attributes.or(declared.attributes));
            let scalars = self.value(&ty)?;
            self.check_registers(&ty, is_shared)?;
            self.pack(&ty, attributes, &scalars, &mut args)?;
            self.note_passing(&ty, attributes, &args[1..], &mut call.signature)?;
            count += 1;
        }
        self.require(fixed.is_none_or(|fixed| fixed <= count))?;

        let mut attributes = self.call_attributes()?;
        attributes.add(
            prototype
                .map(|prototype| prototype.attributes)
                .unwrap_or_default(),
        );
        if attributes.has(FunctionAttributes::FORBIDS_CALLS) {
            return Err(self.start.error(
                "this calls a function with the `error` attribute, which no call may reach",
            ));
        }
        call.returns_twice = attributes.has(FunctionAttributes::RETURNS_TWICE);
        let forbids_tail_calls = self
            .definition
            .prototype
            .attributes
            .has(FunctionAttributes::NO_TAIL_CALLS);
        call.tail = if forbids_tail_calls && tail == TailCall::Allowed {
            TailCall::Never
        } else {
            tail
        };
        if attributes.has(FunctionAttributes::COLD) && self.code.block != BlockId::ENTRY {
            self.code.function.blocks[self.code.block].is_cold = true;
        }
        let result_attributes = prototype.map_or(result_attributes, |it| {
            result_attributes.or(it.result.attributes)
        });
        let types = carriers(result, result_attributes, &self.context.target, &self.start)?;
        let results: Scalars = types
            .into_iter()
            .map(|ty| self.code.function.values.opaque(ty))
            .collect();
        self.latest_call = Some(self.point());
        self.code
            .push(Opcode::Call(Box::new(call)), &results, &args);
        if tail == TailCall::Required {
            self.passed_on = Some((self.code.block, results.clone()));
        }
        self.unpack(result, &results)
    }

    /// Nothing ends the list but the start of the next statement.
    fn call_attributes(&mut self) -> Result<FunctionAttributes> {
        let mut attributes = FunctionAttributes::default();
        loop {
            let word = self.cursor.peek_word();
            let may_be_attribute =
                self.cursor.peek() == b'"' || !word.is_empty() && word != "to" && !is_opcode(word);
            if !(self.cursor.is_numbered(b'#') || may_be_attribute && !self.cursor.is_label()) {
                return Ok(attributes);
            }
            attributes.add(self.context.groups.attribute(&mut self.cursor)?);
        }
    }

    pub(super) fn call_runtime(&mut self, name: String, result: Type, args: &[ValueId]) -> ValueId {
        // The symbol table is shared, so this becomes a symbol only when all functions have been read.
        let callee = self.code.function.values.opaque(self.address);
        self.runtime.push((callee, name));
        self.code.produce(
            Opcode::Call(Box::default()),
            result,
            &[&[callee], args].concat(),
        )
    }

    /// Calls the C library's version of a function for the type of the first argument.
    pub(super) fn call_math(
        &mut self,
        name: &str,
        result: Type,
        args: &[ValueId],
    ) -> Result<ValueId> {
        let (ty, target) = (self.code.ty(args[0]), &self.context.target);
        self.require(ty.is_float())?;
        // The library has nothing for 16 bits. A fused sum must not be rounded on the way.
        let computed = match ty.bits() {
            16 if name == "fma" => Type::F64,
            16 => Type::F32,
            _ => ty,
        };
        let name = match (name, computed) {
            ("powi", Type::F32) => "__powisf2".into(),
            ("powi", Type::F64) => "__powidf2".into(),
            ("powi", Type::F80) => "__powixf2".into(),
            ("powi", _) => "__powitf2".into(),
            _ => format!("{name}{}", target.abi.math_suffix(computed)),
        };
        let widen = |&arg| {
            if self.code.ty(arg) == ty {
                self.code.compute(Op::FConvert, computed, &[arg])
            } else {
                arg
            }
        };
        let args: Scalars = args.iter().map(widen).collect();
        let answer = self.call_runtime(name, if result == ty { computed } else { result }, &args);
        Ok(self.code.compute(Op::FConvert, result, &[answer]))
    }
}
