//! Lays out a signature as variables of the parameter space, through which PTX passes arguments and
//! results. Caller and callee both use this, so they agree.

use ir_core::ssa::{Passing, Signature};
use ir_core::target::ConventionId;
use ir_core::target::nvptx::KERNEL;
use ir_core::{Error, Type};

use super::registers::width;
use super::writer::unsupported;

/// An argument has to have fewer bytes than this, since each is copied by straight-line code.
const BY_VALUE_LIMIT: u32 = 32_764;
/// The most bytes that one load or store copies.
const WIDEST_MOVE: u32 = 8;

/// One variable of the parameter space.
pub(super) struct Parameter {
    size: u32,
    align: u32,
    contents: Contents,
}

enum Contents {
    /// One value, in a variable of its own type.
    Scalar(Field),
    /// Several values, in an array of bytes.
    Group(Vec<Field>),
    /// A copy of the memory at the address that is the argument with this index.
    ByValue(usize),
}

/// The place of one argument or result in its variable.
#[derive(Clone, Copy)]
pub(super) struct Field {
    /// The value's index among the arguments or the results.
    pub(super) index: usize,
    pub(super) offset: u32,
    pub(super) bits: u32,
}

/// The part of a variable that one load or store copies.
pub(super) struct Piece {
    pub(super) offset: u32,
    pub(super) bits: u32,
}

impl Parameter {
    /// A device function widens a scalar to the width of a register. A kernel's scalars keep the
    /// size that they have on the host.
    fn scalar(index: usize, ty: Type, convention: ConventionId) -> Self {
        let bits = match convention {
            KERNEL => ty.bits().next_power_of_two().max(8),
            _ => width(ty),
        };
        let field = Field {
            index,
            offset: 0,
            bits,
        };
        Self {
            size: bits / 8,
            align: bits / 8,
            contents: Contents::Scalar(field),
        }
    }

    /// Lays out consecutive values like a struct.
    fn group(first_index: usize, types: &[Type], min_align: u32) -> Self {
        let mut size = 0u32;
        let mut align = min_align;
        let mut fields = Vec::new();
        for (index, ty) in (first_index..).zip(types) {
            let bytes = ty.bytes().next_power_of_two();
            let offset = size.next_multiple_of(bytes);
            fields.push(Field {
                index,
                offset,
                bits: 8 * bytes,
            });
            size = offset + bytes;
            align = align.max(bytes);
        }
        Self {
            size: size.next_multiple_of(align),
            align,
            contents: Contents::Group(fields),
        }
    }

    fn by_value(index: usize, size: u32, align: u32) -> Result<Self, Error> {
        if size >= BY_VALUE_LIMIT {
            let what = format!("an argument of {BY_VALUE_LIMIT} bytes or more");
            return Err(unsupported(what));
        }
        let contents = Contents::ByValue(index);
        Ok(Self {
            size,
            align,
            contents,
        })
    }

    /// The values in the variable. One that is a copy of memory has none.
    pub(super) fn fields(&self) -> &[Field] {
        match &self.contents {
            Contents::Scalar(field) => std::slice::from_ref(field),
            Contents::Group(fields) => fields,
            Contents::ByValue(_) => &[],
        }
    }

    /// If the variable is a copy of memory, the index of the argument that is its address.
    pub(super) fn by_value_index(&self) -> Option<usize> {
        match self.contents {
            Contents::ByValue(index) => Some(index),
            Contents::Scalar(_) | Contents::Group(_) => None,
        }
    }

    /// Covers the variable with the widest aligned pieces that divide its size.
    pub(super) fn pieces(&self) -> impl Iterator<Item = Piece> + use<> {
        let bytes = 1 << (self.size | self.align | WIDEST_MOVE).trailing_zeros();
        let offsets = (0..self.size).step_by(bytes as usize);
        offsets.map(move |offset| Piece {
            offset,
            bits: 8 * bytes,
        })
    }

    pub(super) fn declaration(&self, name: &str) -> String {
        if let Contents::Scalar(field) = self.contents {
            return format!(".param .b{} {name}", field.bits);
        }
        // PTX has no empty arrays.
        let length = self.size.max(1);
        format!(".param .align {} .b8 {name}[{length}]", self.align)
    }
}

/// The variables for arguments of these types.
pub(super) fn for_arguments(
    types: &[Type],
    signature: &Signature,
    convention: ConventionId,
) -> Result<Vec<Parameter>, Error> {
    if signature.fixed_arguments.is_some() {
        return Err(unsupported("a variadic function"));
    }
    let mut parameters = Vec::new();
    let mut index = 0;
    while let Some(&ty) = types.get(index) {
        let mut taken = 1;
        let parameter = match signature.passing(index) {
            Some(Passing::ByValue { size, align }) => Parameter::by_value(index, size, align)?,
            Some(Passing::Together { count, align }) => {
                taken = count as usize;
                Parameter::group(index, &types[index..index + taken], align)
            }
            Some(Passing::Vector { .. }) => unreachable!("the verifier allows this only on x86-64"),
            Some(Passing::StructReturn) | None => Parameter::scalar(index, ty, convention),
        };
        parameters.push(parameter);
        index += taken;
    }
    Ok(parameters)
}

/// The one variable for all results of these types, if there are any.
pub(super) fn for_results(types: &[Type]) -> Option<Parameter> {
    match *types {
        [] => None,
        [ty] => Some(Parameter::scalar(0, ty, ConventionId::DEFAULT)),
        _ => Some(Parameter::group(0, types, 1)),
    }
}

/// The variables of a function or a call.
pub(super) struct Interface {
    pub(super) parameters: Vec<Parameter>,
    pub(super) result: Option<Parameter>,
}

impl Interface {
    /// The signature in a function's declaration, with `?` for its name.
    pub(super) fn declaration(&self) -> String {
        self.signature("$result", "?", "$parameter")
    }

    /// The signature that an indirect call gives its callee, in which names do not matter.
    pub(super) fn call_prototype(&self) -> String {
        self.signature("_", "_", "_")
    }

    /// Formats `(result) function(parameters)`. Each parameter's name is a prefix and its number.
    fn signature(&self, result_name: &str, function_name: &str, parameter_prefix: &str) -> String {
        let mut list = Vec::new();
        for (number, parameter) in self.parameters.iter().enumerate() {
            list.push(parameter.declaration(&format!("{parameter_prefix}{number}")));
        }
        let list = list.join(", ");
        match &self.result {
            Some(result) => {
                let result = result.declaration(result_name);
                format!("({result}) {function_name}({list})")
            }
            None => format!("{function_name}({list})"),
        }
    }
}
