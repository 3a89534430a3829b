//! The types of functions in C's terms, from which the code generator works out how to call them.

use codegen::c_abi::{self, Aggregate, CSignature, LoweredSignature};
use ir_core::{Error, Op, ssa, target};

use crate::{ConventionId, Type};

/// A C type, reduced to what decides how it is passed: a scalar, or a struct with the offsets of its
/// fields.
///
/// A [`Type`] converts to the layout of that scalar. The [`Value`](crate::Value) of a struct is its
/// address.
///
/// ```
/// use dwarfsmith::{Layout, Type};
///
/// // struct { char tag; union { float lengths[2]; long count; }; }
/// let shape = Layout::structure(16, 8)
///     .field(0, Type::I8)
///     .array(8, Type::F32, 2)
///     .field(8, Type::I64);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Layout(pub(super) Result<c_abi::Layout, Error>);

impl Layout {
    /// A `va_list` that is an argument, as of `vprintf`. Its value is the list's address, such as
    /// [`va_start`](crate::SsaBuilder::va_start) gives. The callee may use the list up.
    pub const VA_LIST: Self = Self(Ok(c_abi::Layout::VaList));

    /// Describes a signed integer. One of fewer than 32 bits is sign-extended, as C expects.
    pub fn signed(ty: Type) -> Self {
        Self(Ok(c_abi::Layout::Scalar(ty.0, Some(Op::SExt))))
    }

    /// Describes an unsigned integer or a `bool`. One of fewer than 32 bits is zero-extended, as C
    /// expects.
    pub fn unsigned(ty: Type) -> Self {
        Self(Ok(c_abi::Layout::Scalar(ty.0, Some(Op::ZExt))))
    }

    /// Describes a struct or a union of `size` bytes.
    ///
    /// Without fields it counts as an array of bytes. With fields, any bytes that none covers are
    /// padding, and may not arrive. Describe a struct that is both packed and over-aligned as an
    /// over-aligned one, whose only field is the packed one.
    pub fn structure(size: u64, align: u32) -> Self {
        Self(Aggregate::new(size, align).map(c_abi::Layout::Aggregate))
    }

    /// Adds a field to a struct. Fields may overlap, as those of a union do. For a bit-field, add
    /// the integer that holds it.
    pub fn field(self, offset: u64, field: impl Into<Self>) -> Self {
        self.array(offset, field, 1)
    }

    /// Adds a field that is an array of `count` elements.
    pub fn array(self, offset: u64, element: impl Into<Self>, count: u64) -> Self {
        Self(self.0.and_then(|layout| {
            let c_abi::Layout::Aggregate(mut aggregate) = layout else {
                return Err(Error::new("only a struct's layout can have fields"));
            };
            aggregate.add_field(offset, element.into().0?, count)?;
            Ok(c_abi::Layout::Aggregate(aggregate))
        }))
    }
}

impl From<Type> for Layout {
    fn from(ty: Type) -> Self {
        Self(Ok(c_abi::Layout::Scalar(ty.0, None)))
    }
}

impl From<&Layout> for Layout {
    fn from(layout: &Layout) -> Self {
        layout.clone()
    }
}

/// The type of a function under the target's C ABI, for [defining](crate::SsaBuilder::with_signature)
/// one and for [calling](crate::SsaBuilder::call_as) one.
///
/// ```
/// use dwarfsmith::{Layout, Linkage, Module, Signature, SsaBuilder, Target, Type};
///
/// let mut module = Module::new(Target::from_triple("x86_64-unknown-linux-gnu")?);
/// let rotate = module.declare_function("rotate", Linkage::External);
/// let symbol = module.declare_function("turn_back", Linkage::External);
/// let point = Layout::structure(16, 8).array(0, Type::F64, 2);
///
/// // struct point turn_back(struct point p) { return rotate(p, (short)-90); }
/// let signature = Signature::new().parameter(&point).result(&point);
/// let mut function = SsaBuilder::with_signature(&module, symbol, None, &signature);
/// let p = function.parameters()[0];
/// let degrees = function.integer(Type::I16, -90);
/// let callee = function.address_of(rotate);
/// let signature = signature.parameter(Layout::signed(Type::I16));
/// let turned = function.call_as(&signature, callee, &[p, degrees]);
/// function.ret(&turned);
/// module.define(function)?;
/// # Ok::<(), dwarfsmith::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Signature {
    pub(super) inner: CSignature,
    returns_twice: bool,
    pub(super) first_misuse: Option<Error>,
}

impl Signature {
    /// Describes a function without parameters or results, of the target's default convention.
    pub fn new() -> Self {
        let inner = CSignature {
            parameters: Vec::new(),
            fixed_count: None,
            results: Vec::new(),
            convention: target::ConventionId::DEFAULT,
        };
        Self {
            inner,
            returns_twice: false,
            first_misuse: None,
        }
    }

    /// Adds a parameter after the existing ones.
    pub fn parameter(mut self, layout: impl Into<Layout>) -> Self {
        let layout = self.check(layout.into());
        self.inner.parameters.push(layout);
        self
    }

    /// Puts C's `...` after the existing parameters. For a call, go on to add a parameter for each
    /// further argument, and pass a `float` as a [`Type::F64`].
    pub fn variadic(mut self) -> Self {
        let count = self.inner.parameters.len();
        if self.inner.fixed_count.replace(count).is_some() {
            let error = Error::new("a signature is made variadic twice");
            self.first_misuse.get_or_insert(error);
        }
        self
    }

    /// Adds a result. There may be several scalars, although C cannot take those, or one struct.
    pub fn result(mut self, layout: impl Into<Layout>) -> Self {
        let layout = self.check(layout.into());
        self.inner.results.push(layout);
        self
    }

    /// Says that the function follows this calling convention, and not the target's default one.
    pub fn convention(mut self, convention: ConventionId) -> Self {
        self.inner.convention = convention.0;
        self
    }

    /// Says that a call may return twice, as one of `setjmp` does.
    pub fn returns_twice(mut self) -> Self {
        self.returns_twice = true;
        self
    }

    /// Records the mistake in a layout, if it has one, and then returns a stand-in.
    fn check(&mut self, Layout(layout): Layout) -> c_abi::Layout {
        layout.unwrap_or_else(|error| {
            self.first_misuse.get_or_insert(error);
            c_abi::Layout::Scalar(Type::I32.0, None)
        })
    }

    /// An ordinary call of such a function.
    pub(super) fn call(&self, lowered: &LoweredSignature) -> ssa::Call {
        ssa::Call {
            convention: self.inner.convention,
            signature: lowered.signature.clone(),
            returns_twice: self.returns_twice,
            ..ssa::Call::default()
        }
    }
}

impl Default for Signature {
    fn default() -> Self {
        Self::new()
    }
}
