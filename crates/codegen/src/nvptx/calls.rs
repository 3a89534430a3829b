//! Signatures and calls. Arguments and results travel in the parameter space, which no pointer reaches.

use std::fmt::Write;

use ir_core::finished::{self, Callee, Effect};
use ir_core::ssa::{self, Builder, Call, Intrinsic, Opcode, Passing, Signature};
use ir_core::target::nvptx::KERNEL;
use ir_core::target::{ConventionId, RegSet};
use ir_core::{
    BlockId, Error, Recipe, RelocationTarget, Slot, SlotRole, SymbolId, SymbolKind, Type, ValueId,
};

use super::unsupported;
use super::writer::{Writer, emit, name, width};

/// The most bytes that one argument may have, since each is copied by straight-line code.
const MAX_COPIED: u32 = 32_764;

/// One variable of the parameter space.
struct Parameter {
    size: u32,
    align: u32,
    is_array: bool,
    /// The index, offset and width of each value in it. One that is copied from memory has only its address.
    fields: Vec<(usize, u32, u32)>,
    is_copied: bool,
}

impl Parameter {
    /// A device function widens a scalar to a register. A kernel's lie as the host has them.
    fn scalar(index: usize, ty: Type, convention: ConventionId) -> Self {
        let bits = if convention == KERNEL {
            ty.bits().next_power_of_two().max(8)
        } else {
            width(ty)
        };
        Self {
            size: bits / 8,
            align: bits / 8,
            is_array: false,
            fields: vec![(index, 0, bits)],
            is_copied: false,
        }
    }

    fn structure(first: usize, types: &[Type], mut align: u32) -> Self {
        let (mut size, mut fields) = (0u32, Vec::new());
        for (index, ty) in (first..).zip(types) {
            let bytes = ty.bytes().next_power_of_two();
            fields.push((index, size.next_multiple_of(bytes), 8 * bytes));
            (size, align) = (size.next_multiple_of(bytes) + bytes, align.max(bytes));
        }
        Self {
            size: size.next_multiple_of(align),
            align,
            is_array: true,
            fields,
            is_copied: false,
        }
    }

    fn of_arguments(
        types: &[Type],
        signature: &Signature,
        convention: ConventionId,
    ) -> Result<Vec<Self>, Error> {
        if signature.fixed_arguments.is_some() {
            return Err(unsupported("a variadic function"));
        }
        let (mut parameters, mut index) = (Vec::new(), 0);
        while let Some(&ty) = types.get(index) {
            let parameter = match signature.passing(index) {
                Some(Passing::ByValue {
                    size: MAX_COPIED.., ..
                }) => {
                    return Err(unsupported(format_args!(
                        "an argument of {MAX_COPIED} bytes or more"
                    )));
                }
                Some(Passing::ByValue { size, align }) => Self {
                    size,
                    align,
                    is_array: true,
                    fields: vec![(index, 0, 0)],
                    is_copied: true,
                },
                Some(Passing::Together { count, align }) => {
                    Self::structure(index, &types[index..][..count as usize], align)
                }
                Some(Passing::StructReturn) | None => Self::scalar(index, ty, convention),
            };
            index += parameter.fields.len();
            parameters.push(parameter);
        }
        Ok(parameters)
    }

    fn of_results(types: &[Type]) -> Option<Self> {
        match *types {
            [] => None,
            [ty] => Some(Self::scalar(0, ty, ConventionId::DEFAULT)),
            _ => Some(Self::structure(0, types, 1)),
        }
    }

    fn declaration(&self, name: &str) -> String {
        match self.is_array {
            true => format!(
                ".param .align {} .b8 {name}[{}]",
                self.align,
                self.size.max(1)
            ),
            false => format!(".param .b{} {name}", 8 * self.size),
        }
    }

    /// The offset and width of each move that copies it.
    fn moves(&self) -> impl Iterator<Item = (u32, u32)> + use<> {
        let step = 1 << (self.size | self.align | 8).trailing_zeros();
        (0..self.size)
            .step_by(step as usize)
            .map(move |offset| (offset, 8 * step))
    }
}

/// `(result) NAME (parameters)`, with the parameters named by `prefix` and their number.
fn prototype(
    name: &str,
    result: Option<&Parameter>,
    parameters: &[Parameter],
    prefix: &str,
) -> String {
    let list: Vec<_> = parameters
        .iter()
        .enumerate()
        .map(|(number, it)| it.declaration(&format!("{prefix}{number}")))
        .collect();
    let result = result.map_or(String::new(), |result| {
        format!("({}) ", result.declaration("$result"))
    });
    format!("{result}{name}({})", list.join(", "))
}

/// Gives each parameter that is passed by value a copy in the frame, which has an address.
pub(super) fn copy_parameters(function: &mut ssa::Function) -> Result<(), Error> {
    if function.signature.fixed_arguments.is_some() {
        return Err(unsupported("a variadic function"));
    }
    let body = std::mem::take(&mut function.blocks[BlockId::ENTRY].insts);
    for (index, passing) in function.signature.passing.clone() {
        let Passing::ByValue { size, align } = passing else {
            continue;
        };
        let slot = function
            .frame
            .slots
            .push(Slot::new(SlotRole::Local, size.into(), align));
        let (copy, incoming) = (
            function.values.intern(Type::I64, Recipe::Slot(slot, 0)),
            function.values.opaque(Type::I64),
        );
        let param = std::mem::replace(
            &mut function.blocks[BlockId::ENTRY].params[index as usize],
            incoming,
        );
        function.values.replace(param, copy);
        let args = [
            copy,
            incoming,
            function.values.constant(Type::I64, size.into()),
        ];
        Builder::new(function, BlockId::ENTRY).push(
            Opcode::Intrinsic(Intrinsic::MemCopy),
            &[],
            &args,
        );
    }
    function.blocks[BlockId::ENTRY].insts.extend(body);
    Ok(())
}

impl Writer<'_> {
    fn types(&self, values: &[ValueId]) -> Vec<Type> {
        values.iter().map(|&value| self.values.ty(value)).collect()
    }

    fn own_parameters(&self) -> Result<Vec<Parameter>, Error> {
        let (function, types) = (
            self.function,
            self.types(&self.function.blocks[BlockId::ENTRY].params),
        );
        Parameter::of_arguments(&types, &function.signature, function.header.convention)
    }

    fn declare(
        &mut self,
        symbol: SymbolId,
        keyword: &str,
        result: Option<&Parameter>,
        parameters: &[Parameter],
    ) {
        if self.declared.insert(symbol) {
            self.output.pool.bytes.extend(
                format!(
                    "{keyword} {}\n",
                    prototype("?", result, parameters, "$parameter")
                )
                .bytes(),
            );
            name(&mut self.output.pool, RelocationTarget::Symbol(symbol));
        }
    }

    pub(super) fn receive_parameters(&mut self) -> Result<(), Error> {
        let (function, parameters) = (self.function, self.own_parameters()?);
        let (is_kernel, result) = (
            function.header.convention == KERNEL,
            Parameter::of_results(&function.results),
        );
        if is_kernel && result.is_some() {
            return Err(Error::new("a kernel cannot return a value"));
        }
        self.declare(
            function.header.symbol,
            if is_kernel { ".entry" } else { ".func" },
            result.as_ref(),
            &parameters,
        );
        for (number, parameter) in parameters
            .iter()
            .enumerate()
            .filter(|(_, parameter)| !parameter.is_copied)
        {
            for &(index, offset, bits) in &parameter.fields {
                let value = function.blocks[BlockId::ENTRY].params[index];
                emit!(
                    self,
                    "ld.param.b{bits} {}, [$parameter{number}+{offset}];",
                    self.register(value)
                );
                self.define(value);
            }
        }
        Ok(())
    }

    /// If `from` stands for a parameter that is passed by value, copies that and says so.
    pub(super) fn receive_copy(&mut self, to: ValueId, from: ValueId) -> bool {
        let params = &self.function.blocks[BlockId::ENTRY].params;
        let is_source = |&(index, passing): &(u32, Passing)| {
            matches!(passing, Passing::ByValue { .. }) && params[index as usize] == from
        };
        if !self.function.signature.passing.iter().any(is_source) {
            return false;
        }
        let (to, parameters) = (
            self.in_register(to),
            self.own_parameters().expect("they were received"),
        );
        for (number, parameter) in parameters
            .iter()
            .enumerate()
            .filter(|(_, it)| params[it.fields[0].0] == from)
        {
            for (offset, bits) in parameter.moves() {
                let part = self.temporary(Type::Int(bits as u16));
                emit!(
                    self,
                    "ld.param.b{bits} {part}, [$parameter{number}+{offset}];"
                );
                emit!(self, "st.b{bits} [{to}+{offset}], {part};");
                self.effect(Effect::Store);
            }
        }
        true
    }

    pub(super) fn leave(&mut self, results: &[ValueId]) {
        for (index, offset, bits) in Parameter::of_results(&self.types(results))
            .into_iter()
            .flat_map(|result| result.fields)
        {
            let value = self.operand(results[index]);
            emit!(self, "st.param.b{bits} [$result+{offset}], {value};");
        }
        emit!(self, "ret;");
    }

    /// A call's variables live in braces, which no label could be seen from. So all of it is one instruction.
    pub(super) fn call(
        &mut self,
        call: &Call,
        results: &[ValueId],
        operands: &[ValueId],
    ) -> Result<(), Error> {
        let (address, args, symbols) = (operands[0], &operands[1..], self.context.symbols);
        let callee = match self.values.recipe(address) {
            Recipe::Symbol(id, 0) if symbols[id].kind == SymbolKind::Function => {
                if !symbols[id].is_near && self.library_function(&symbols[id].name, results, args) {
                    return Ok(());
                }
                Callee::Symbol(id)
            }
            _ => Callee::Value(address),
        };
        if call.convention == KERNEL || call.returns_twice || call.tail == ssa::TailCall::Required {
            return Err(unsupported(
                "a call to a kernel, to a function that returns twice, or with `musttail`",
            ));
        }
        let parameters =
            Parameter::of_arguments(&self.types(args), &call.signature, call.convention)?;
        let result = Parameter::of_results(&self.types(results));
        let mut text = self.pass_arguments(&parameters, args);
        let (target, suffix) = if let Callee::Symbol(symbol) = callee {
            self.declare(symbol, ".func", result.as_ref(), &parameters);
            ("?".into(), "")
        } else {
            let shape = prototype("_", result.as_ref(), &parameters, "_").replace("$result", "_");
            text += &format!("$prototype: .callprototype {shape}; ");
            (self.in_register(address).to_string(), ", $prototype")
        };
        let list: Vec<_> = (0..parameters.len())
            .map(|number| format!("$argument{number}"))
            .collect();
        text += &result.as_ref().map_or("call".into(), |result| {
            format!("{}; call ($answer),", result.declaration("$answer"))
        });
        text += &format!(" {target}, ({}){suffix};", list.join(", "));
        for (index, offset, bits) in result.into_iter().flat_map(|result| result.fields) {
            text += &format!(
                " ld.param.b{bits} {}, [$answer+{offset}];",
                self.register(results[index])
            );
        }
        emit!(self, "{{ {text} }}");
        if let Callee::Symbol(symbol) = callee {
            name(&mut self.output.code, RelocationTarget::Symbol(symbol));
        }
        let (arguments, is_tail, has_delay_slot, returns_twice, is_frame_setup) =
            Default::default();
        let clobbers = RegSet::EMPTY;
        let call = finished::Call {
            callee,
            arguments,
            clobbers,
            is_tail,
            has_delay_slot,
            returns_twice,
            is_frame_setup,
        };
        self.effect(Effect::Call(Box::new(call)));
        Ok(())
    }

    /// Loads whatever the arguments need, and gives the text that declares and fills their variables.
    fn pass_arguments(&mut self, parameters: &[Parameter], args: &[ValueId]) -> String {
        let mut text = String::new();
        for (number, parameter) in parameters.iter().enumerate() {
            text += &format!("{}; ", parameter.declaration(&format!("$argument{number}")));
            let mut fill = |offset, bits, value: &dyn std::fmt::Display| {
                write!(
                    text,
                    "st.param.b{bits} [$argument{number}+{offset}], {value}; "
                )
                .expect("a string takes any text");
            };
            if !parameter.is_copied {
                parameter.fields.iter().for_each(|&(index, offset, bits)| {
                    fill(offset, bits, &self.operand(args[index]))
                });
                continue;
            }
            let from = self.in_register(args[parameter.fields[0].0]);
            for (offset, bits) in parameter.moves() {
                let part = self.temporary(Type::Int(bits as u16));
                emit!(self, "ld.b{bits} {part}, [{from}+{offset}];");
                fill(offset, bits, &part);
            }
        }
        text
    }
}
