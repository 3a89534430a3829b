//! Writes calls, returns, and the loads by which a function receives its parameters.
//!
//! A function names its own variables of the parameter space `$parameter0`, `$parameter1` and so
//! on, and `$result`. A call names its own `$argument0` and so on, and `$answer`.

use ir_core::finished::{self, Callee, Effect};
use ir_core::ssa::{Call, Passing, TailCall};
use ir_core::target::RegSet;
use ir_core::target::nvptx::KERNEL;
use ir_core::{BlockId, Error, Recipe, RelocationTarget, SymbolId, SymbolKind, Type, ValueId};
use smallvec::SmallVec;

use super::parameters::{self, Field, Interface, Parameter, Piece};
use super::writer::{Writer, emit, relocate_name, unsupported};
use crate::legalise::edit::types_of;

impl<'a> Writer<'a> {
    fn own_params(&self) -> &'a [ValueId] {
        &self.function.blocks[BlockId::ENTRY].params
    }

    fn own_interface(&self) -> Result<Interface, Error> {
        let function = self.function;
        let types = types_of(self.values, self.own_params());
        let convention = function.header.convention;
        Ok(Interface {
            parameters: parameters::for_arguments(&types, &function.signature, convention)?,
            result: parameters::for_results(&function.results),
        })
    }

    /// Adds a line with a function's signature to the pool, unless it has one.
    fn declare(&mut self, symbol: SymbolId, directive: &str, interface: &Interface) {
        let is_new = self.declared.insert(symbol);
        if is_new {
            let line = format!("{directive} {}\n", interface.declaration());
            self.output.pool.bytes.extend(line.bytes());
            relocate_name(&mut self.output.pool, RelocationTarget::Symbol(symbol));
        }
    }

    /// Declares the function itself, and loads each parameter that is not passed by value.
    pub(super) fn receive_parameters(&mut self) -> Result<(), Error> {
        let header = &self.function.header;
        let interface = self.own_interface()?;
        let is_kernel = header.convention == KERNEL;
        if is_kernel && interface.result.is_some() {
            return Err(Error::new("a kernel cannot return a value"));
        }
        let directive = if is_kernel { ".entry" } else { ".func" };
        self.declare(header.symbol, directive, &interface);
        for (number, parameter) in interface.parameters.iter().enumerate() {
            for &Field {
                index,
                offset,
                bits,
            } in parameter.fields()
            {
                let value = self.own_params()[index];
                let to = self.register(value);
                emit!(
                    self,
                    "ld.param.b{bits} {to}, [$parameter{number}+{offset}];"
                );
                self.define(value);
            }
        }
        Ok(())
    }

    /// Whether a value stands for the address of one of the function's parameters that are passed
    /// by value. Its only use is the copy that `convention` has added.
    pub(super) fn is_by_value_parameter(&self, value: ValueId) -> bool {
        self.function
            .signature
            .passing
            .iter()
            .any(|&(index, passing)| {
                matches!(passing, Passing::ByValue { .. })
                    && self.own_params()[index as usize] == value
            })
    }

    /// Copies the parameter that `from` stands for to the address `to`.
    pub(super) fn receive_by_value(&mut self, to: ValueId, from: ValueId) {
        let to = self.in_register(to);
        let interface = self.own_interface().expect("the prologue has accepted it");
        for (number, parameter) in interface.parameters.iter().enumerate() {
            let address = parameter
                .by_value_index()
                .map(|index| self.own_params()[index]);
            if address != Some(from) {
                continue;
            }
            for Piece { offset, bits } in parameter.pieces() {
                let piece = self.temporary(Type::Int(bits as u16));
                emit!(
                    self,
                    "ld.param.b{bits} {piece}, [$parameter{number}+{offset}];"
                );
                emit!(self, "st.b{bits} [{to}+{offset}], {piece};");
                self.effect(Effect::Store);
            }
        }
    }

    pub(super) fn return_results(&mut self, results: &[ValueId]) {
        if let Some(variable) = parameters::for_results(&types_of(self.values, results)) {
            for &Field {
                index,
                offset,
                bits,
            } in variable.fields()
            {
                let value = self.operand(results[index]);
                emit!(self, "st.param.b{bits} [$result+{offset}], {value};");
            }
        }
        emit!(self, "ret;");
    }

    /// Writes a call. `operands` are the callee and then the arguments.
    pub(super) fn call(
        &mut self,
        call: &Call,
        results: &[ValueId],
        operands: &[ValueId],
    ) -> Result<(), Error> {
        let address = operands[0];
        let args = &operands[1..];
        let symbols = self.context.symbols;
        let direct_callee = match self.values.recipe(address) {
            Recipe::Symbol(id, 0) if symbols[id].kind == SymbolKind::Function => Some(id),
            _ => None,
        };
        if let Some(id) = direct_callee
            && !symbols[id].is_near
        {
            let is_written = self.try_library_instruction(&symbols[id].name, results, args);
            if is_written {
                return Ok(());
            }
        }
        if call.convention == KERNEL || call.returns_twice || call.tail == TailCall::Required {
            return Err(unsupported(
                "a call to a kernel, to a function that returns twice, or with `musttail`",
            ));
        }
        let arg_types = types_of(self.values, args);
        let interface = Interface {
            parameters: parameters::for_arguments(&arg_types, &call.signature, call.convention)?,
            result: parameters::for_results(&types_of(self.values, results)),
        };

        // A call's variables live in braces, and no label within those could be named from outside.
        // So the whole call is one line.
        let setup = self.pass_arguments(&interface.parameters, args);
        let head = call_head(&interface);
        let list = argument_list(&interface);
        let loads = self.result_loads(&interface, results);
        if let Some(symbol) = direct_callee {
            self.declare(symbol, ".func", &interface);
            emit!(self, "{{ {setup}{head} ?, ({list});{loads} }}");
            relocate_name(&mut self.output.code, RelocationTarget::Symbol(symbol));
            self.effect(call_effect(Callee::Symbol(symbol)));
        } else {
            let prototype = format!("$prototype: .callprototype {};", interface.call_prototype());
            let target = self.in_register(address);
            let call = format!("{head} {target}, ({list}), $prototype;");
            emit!(self, "{{ {setup}{prototype} {call}{loads} }}");
            self.effect(call_effect(Callee::Value(address)));
        }
        Ok(())
    }

    /// Writes whatever computes or loads the arguments. Returns the text that declares and fills
    /// their variables.
    fn pass_arguments(&mut self, parameters: &[Parameter], args: &[ValueId]) -> String {
        let mut text = String::new();
        for (number, parameter) in parameters.iter().enumerate() {
            let name = format!("$argument{number}");
            text += &parameter.declaration(&name);
            text += "; ";
            for &Field {
                index,
                offset,
                bits,
            } in parameter.fields()
            {
                let value = self.operand(args[index]);
                text += &format!("st.param.b{bits} [{name}+{offset}], {value}; ");
            }
            let Some(index) = parameter.by_value_index() else {
                continue;
            };
            let from = self.in_register(args[index]);
            for Piece { offset, bits } in parameter.pieces() {
                let piece = self.temporary(Type::Int(bits as u16));
                emit!(self, "ld.b{bits} {piece}, [{from}+{offset}];");
                text += &format!("st.param.b{bits} [{name}+{offset}], {piece}; ");
            }
        }
        text
    }

    /// The text that loads a call's results into their registers.
    fn result_loads(&self, interface: &Interface, results: &[ValueId]) -> String {
        let mut text = String::new();
        for &Field {
            index,
            offset,
            bits,
        } in interface.result.iter().flat_map(Parameter::fields)
        {
            let to = self.register(results[index]);
            text += &format!(" ld.param.b{bits} {to}, [$answer+{offset}];");
        }
        text
    }
}

/// A `call` instruction up to its callee, after the declaration of its result.
fn call_head(interface: &Interface) -> String {
    match &interface.result {
        Some(result) => format!("{}; call ($answer),", result.declaration("$answer")),
        None => "call".into(),
    }
}

fn argument_list(interface: &Interface) -> String {
    let numbers = 0..interface.parameters.len();
    let names: Vec<_> = numbers.map(|number| format!("$argument{number}")).collect();
    names.join(", ")
}

/// A call leaves virtual registers alone, and PTX has no call sites to describe its arguments in.
fn call_effect(callee: Callee) -> Effect {
    Effect::Call(Box::new(finished::Call {
        callee,
        arguments: SmallVec::new(),
        clobbers: RegSet::EMPTY,
        is_tail: false,
        has_delay_slot: false,
        returns_twice: false,
        is_frame_setup: false,
    }))
}
