//! Calls: those in the text, and those to the library functions that implement some operations.

use ir_core::ssa::{Call, Opcode, TailCall};
use ir_core::{BlockId, Recipe, Type, ValueId};

use super::abi::ArgumentList;
use super::{Body, LibraryCallee, is_opcode};
use crate::Result;
use crate::attributes::{self, FunctionAttributes, ValueAttributes};
use crate::symbols::Parameter;
use crate::types::{Scalars, Shape, Ty, scalar_types};

/// What a `musttail` call returned, for the `ret` that follows it.
pub(super) struct MustTailResults {
    pub block: BlockId,
    pub carriers: Scalars,
}

/// What a call instruction says before its callee.
struct CallPrefix {
    tail: TailCall,
    result: Ty,
    result_attributes: ValueAttributes,
    /// For a variadic callee, the number of parameters before the `...`.
    fixed_parameters: Option<usize>,
}

impl Body<'_, '_> {
    /// Translates a call. `first_word` is `call`, `invoke`, or a marker such as `tail`.
    pub(super) fn call(&mut self, first_word: &str) -> Result<Option<Scalars>> {
        let prefix = self.call_prefix(first_word)?;
        let scalars = if self.cursor.rest().starts_with(b"@llvm.") {
            self.cursor.eat(b'@');
            let name = self.cursor.word();
            let scalars = self.intrinsic(name, &prefix.result)?;
            self.call_attributes()?;
            if self.cursor.peek() == b'[' && name == "llvm.assume" {
                self.cursor.skip_group(b'[')?;
            }
            scalars
        } else if self.cursor.eat_word("asm") {
            let scalars = self.inline_assembly(&prefix.result)?;
            self.call_attributes()?;
            scalars
        } else {
            self.function_call(&prefix)?
        };
        if self.cursor.peek() == b'[' {
            return Err(self.cursor.unsupported("an operand bundle"));
        }
        let has_result = !matches!(prefix.result.shape, Shape::Void);
        let parts = self.parts_of(&prefix.result, scalars)?;
        Ok(has_result.then_some(parts))
    }

    fn call_prefix(&mut self, first_word: &str) -> Result<CallPrefix> {
        let marker = TailCall::from_name(first_word);
        if marker.is_some() {
            self.cursor.expect_word("call")?;
        }
        self.cursor.skip_flags()?;
        attributes::skip_convention(&mut self.cursor)?;
        let result_attributes = ValueAttributes::parse(&mut self.cursor, self.types)?;
        let result = self.parse_type()?;
        let fixed_parameters = self.parameter_types()?;
        Ok(CallPrefix {
            tail: marker.unwrap_or(TailCall::Never),
            result,
            result_attributes,
            fixed_parameters,
        })
    }

    /// Reads the callee's parameter types, if they are written. If it is variadic, returns how
    /// many there are.
    fn parameter_types(&mut self) -> Result<Option<usize>> {
        if self.cursor.peek() != b'(' {
            return Ok(None);
        }
        let mut count = 0;
        let mut fixed = None;
        self.cursor.list(*b"()", |cursor| {
            if cursor.eat_word("...") {
                fixed = Some(count);
            } else {
                self.types.parse(cursor)?;
                count += 1;
            }
            Ok(())
        })?;
        Ok(fixed)
    }

    /// Translates a direct or an indirect call, from its callee on.
    fn function_call(&mut self, prefix: &CallPrefix) -> Result<Scalars> {
        let callee = self.scalar(self.address_type)?;
        let callee_recipe = self.values().recipe(callee);
        let prototype = match callee_recipe {
            Recipe::Symbol(symbol, 0) => self.context.symbols.prototypes[symbol].as_ref(),
            _ => None,
        };
        let mut arguments = ArgumentList::default();
        let result_memory = self.result_memory(&prefix.result, prefix.tail)?;
        if let Some(address) = result_memory {
            arguments.push_result_address(address);
        }
        let declared = prototype.map_or(&[][..], |prototype| &prototype.parameters);
        let hidden_count = arguments.carriers.len();
        self.call_arguments(prefix, declared, &mut arguments)?;

        let mut attributes = self.call_attributes()?;
        let mut result_attributes = prefix.result_attributes;
        if let Some(prototype) = prototype {
            attributes.add(prototype.attributes);
            result_attributes = result_attributes.or(prototype.result.attributes);
        }
        if attributes.has(FunctionAttributes::COLD) && self.code.block != BlockId::ENTRY {
            self.code.function.blocks[self.code.block].is_cold = true;
        }
        let mut call = Call {
            signature: arguments.signature,
            tail: self.permitted_tail_call(prefix.tail),
            returns_twice: attributes.has(FunctionAttributes::RETURNS_TWICE),
            is_untracked: attributes.has(FunctionAttributes::UNTRACKED),
            never_unwinds: attributes.has(FunctionAttributes::NEVER_UNWINDS),
            ..Call::default()
        };

        let (carriers, returned) = self.result_carriers(&prefix.result, result_attributes)?;
        let results = self.call_results(&returned, &mut call);
        let mut operands = arguments.carriers;
        operands.insert(0, callee);
        self.latest_call = Some(self.point());
        let opcode = Opcode::Call(Box::new(call));
        self.code.push(opcode, &results, &operands);
        self.promise_call(
            arguments.promise,
            hidden_count..operands.len() - 1,
            attributes,
        );
        self.notes
            .add_call(self.point(), attributes, prefix.tail != TailCall::Never);
        if prefix.tail == TailCall::Required {
            self.must_tail = Some(MustTailResults {
                block: self.code.block,
                carriers: results,
            });
            // Only the `ret` that follows uses these, and it returns the carriers instead.
            let leaves = prefix.result.leaves(&self.start)?;
            return Ok(scalar_types(&leaves)
                .map(|ty| self.values_mut().undefined(ty))
                .collect());
        }
        match result_memory {
            Some(address) => self.load_result(&prefix.result, address),
            None => Ok(self.unpack_result(&carriers, results)),
        }
    }

    /// Reads the arguments, and appends them to `list`. `declared` holds the parameters of the
    /// callee, if it is known.
    fn call_arguments(
        &mut self,
        prefix: &CallPrefix,
        declared: &[Parameter<'_>],
        list: &mut ArgumentList,
    ) -> Result<()> {
        let mut count = 0;
        self.cursor.expect(b'(')?;
        loop {
            if prefix.fixed_parameters == Some(count) {
                list.signature.fixed_arguments = Some(list.carriers.len() as u32);
            }
            if !self.cursor.next_item(b')', count == 0)? {
                break;
            }
            if prefix.tail == TailCall::Required && self.cursor.eat_word("...") {
                self.cursor.expect(b')')?;
                break;
            }
            let ty = self.parse_type()?;
            let mut attributes = ValueAttributes::parse(&mut self.cursor, self.types)?;
            if let Some(parameter) = declared.get(count) {
                attributes = attributes.or(parameter.attributes);
            }
            let scalars = self.value(&ty)?;
            if ty.is_scalar(self.address_type) {
                self.notes.add_pointer(scalars[0], attributes.pointer);
                list.promise_pointer(attributes.pointer);
            }
            self.pass_argument(&ty, attributes, &scalars, list)?;
            count += 1;
        }
        self.require(prefix.fixed_parameters.is_none_or(|fixed| fixed <= count))
    }

    /// The caller's attributes can forbid an optional tail call, but not a required one.
    fn permitted_tail_call(&self, wanted: TailCall) -> TailCall {
        let caller = self.definition.prototype.attributes;
        if wanted == TailCall::Allowed && caller.has(FunctionAttributes::NO_TAIL_CALLS) {
            TailCall::Never
        } else {
            wanted
        }
    }

    /// Reads the function attributes that follow a call's arguments.
    pub(super) fn call_attributes(&mut self) -> Result<FunctionAttributes> {
        let mut attributes = FunctionAttributes::default();
        while self.is_at_call_attribute() {
            attributes.add(self.context.groups.parse_attribute(&mut self.cursor)?);
        }
        Ok(attributes)
    }

    /// The list of attributes has no closing token. It ends at the `to` of an `invoke`, or where
    /// the next instruction or block begins.
    pub(super) fn is_at_call_attribute(&self) -> bool {
        if self.cursor.is_numbered(b'#') {
            return true;
        }
        let word = self.cursor.peek_word();
        let is_keyword = !word.is_empty() && word != "to" && !is_opcode(word);
        let is_string = self.cursor.peek() == b'"';
        (is_keyword || is_string) && !self.cursor.is_label()
    }

    /// Returns a placeholder for the address of a library function.
    pub(super) fn library_callee(&mut self, name: String) -> ValueId {
        let address = self.code.function.values.opaque(self.address_type);
        self.library_callees.push(LibraryCallee { address, name });
        address
    }

    pub(super) fn call_library(&mut self, name: String, result: Type, args: &[ValueId]) -> ValueId {
        let callee = self.library_callee(name);
        let operands = [&[callee], args].concat();
        let opcode = Opcode::Call(Box::default());
        self.code.produce(opcode, result, &operands)
    }
}
