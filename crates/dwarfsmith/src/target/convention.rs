use ir_core::target::Reg;

use super::Register;

/// A calling convention that a [`Target`](super::Target) has been given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ConventionId(pub(crate) ir_core::target::ConventionId);

/// Which registers carry arguments and results, and which survive a call.
///
/// ```
/// use dwarfsmith::{Convention, Target};
///
/// // As in V8, every frame holds the context and the argument count, though no caller gets them back.
/// let mut target = Target::from_triple("x86_64-unknown-linux-gnu")?;
/// let [rax, rsi, rdi, rbp] = ["rax", "rsi", "rdi", "rbp"].map(|name| target.register(name).unwrap());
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
pub struct Convention(ir_core::target::Convention);

fn ids<T: FromIterator<Reg>>(registers: &[Register]) -> T {
    registers.iter().map(|register| register.id).collect()
}

impl Convention {
    /// A convention that passes everything on the stack, and preserves only the stack pointer.
    pub fn new(name: &str) -> Self {
        Self(ir_core::target::Convention {
            name: name.into(),
            ..Default::default()
        })
    }

    /// The registers for integer and address arguments, in order.
    pub fn integer_arguments(mut self, registers: &[Register]) -> Self {
        self.0.integer_arguments = ids(registers);
        self
    }

    /// The registers for floating-point arguments, in order.
    pub fn float_arguments(mut self, registers: &[Register]) -> Self {
        self.0.float_arguments = ids(registers);
        self
    }

    /// The registers for integer and address results, in order.
    pub fn integer_results(mut self, registers: &[Register]) -> Self {
        self.0.integer_results = ids(registers);
        self
    }

    /// The registers for floating-point results, in order.
    pub fn float_results(mut self, registers: &[Register]) -> Self {
        self.0.float_results = ids(registers);
        self
    }

    /// The registers that a call leaves as they were, other than the stack pointer.
    pub fn preserved(mut self, registers: &[Register]) -> Self {
        self.0.preserved = ids(registers);
        self
    }

    /// Registers that every frame holds, in this order just below the frame pointer, although the caller does
    /// not get them back. No path uses or overwrites one before the prologue has stored it.
    pub fn spilled_on_entry(mut self, registers: &[Register]) -> Self {
        self.0.spilled_on_entry = ids(registers);
        self
    }

    pub(super) fn finish(self) -> ir_core::target::Convention {
        self.0
    }
}
