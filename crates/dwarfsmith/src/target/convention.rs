//! Calling conventions that a client describes.

use ir_core::target::{self, Reg};

use crate::Register;

/// Identifies a calling convention that was added to a [`Target`](crate::Target).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ConventionId(pub(crate) target::ConventionId);

/// A calling convention: which registers carry arguments and results, and which survive a call.
///
/// ```
/// use dwarfsmith::{Convention, Target};
///
/// let mut target = Target::from_triple("x86_64-unknown-linux-gnu")?;
/// let rax = target.register("rax")?;
/// let rsi = target.register("rsi")?;
/// let rdi = target.register("rdi")?;
/// let rbp = target.register("rbp")?;
/// // As in V8, every frame holds the context and the argument count, which no caller gets back.
/// let javascript = Convention::new("js")
///     .integer_arguments(&[rdi, rsi, rax])
///     .integer_results(&[rax])
///     .preserved(&[rbp])
///     .spilled_on_entry(&[rsi, rax]);
/// let javascript = target.add_convention(javascript);
/// # Ok::<(), dwarfsmith::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Convention(target::Convention);

fn ids<T: FromIterator<Reg>>(registers: &[Register]) -> T {
    registers.iter().map(|register| register.id).collect()
}

impl Convention {
    /// Begins a convention that passes everything on the stack and preserves only the stack
    /// pointer.
    pub fn new(name: &str) -> Self {
        Self(target::Convention {
            name: name.into(),
            ..Default::default()
        })
    }

    /// Sets the registers for integer and address arguments, in order.
    pub fn integer_arguments(mut self, registers: &[Register]) -> Self {
        self.0.integer_arguments = ids(registers);
        self
    }

    /// Sets the registers for floating-point arguments, in order.
    pub fn float_arguments(mut self, registers: &[Register]) -> Self {
        self.0.float_arguments = ids(registers);
        self
    }

    /// Sets the registers for integer and address results, in order.
    pub fn integer_results(mut self, registers: &[Register]) -> Self {
        self.0.integer_results = ids(registers);
        self
    }

    /// Sets the registers for floating-point results, in order.
    pub fn float_results(mut self, registers: &[Register]) -> Self {
        self.0.float_results = ids(registers);
        self
    }

    /// Sets the registers that a call preserves, other than the stack pointer.
    pub fn preserved(mut self, registers: &[Register]) -> Self {
        self.0.preserved = ids(registers);
        self
    }

    /// Sets the registers that every frame holds, in this order just below the frame pointer,
    /// although the caller does not get them back. No path uses or overwrites one of them before
    /// the prologue has stored it.
    pub fn spilled_on_entry(mut self, registers: &[Register]) -> Self {
        self.0.spilled_on_entry = ids(registers);
        self
    }

    pub(super) fn finish(self) -> target::Convention {
        self.0
    }
}
