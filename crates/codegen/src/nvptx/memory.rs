//! Writes the instructions that touch memory: loads, stores, atomic operations, casts between
//! address spaces, block moves and allocations.

use ir_core::finished::Effect;
use ir_core::ssa::{Access, Atomic, Intrinsic, Order, Space, Threads};
use ir_core::{Error, Type, ValueId};

use super::operands::Operand;
use super::writer::{Writer, emit, unsupported};

fn space_qualifier(space: Space) -> &'static str {
    match space {
        Space::Generic => "",
        Space::Global => ".global",
        Space::Shared => ".shared",
        Space::Constant => ".const",
        Space::Local => ".local",
    }
}

/// PTX's name for the threads that an access synchronises with.
fn scope(access: Access) -> &'static str {
    match access.among {
        Threads::System => "sys",
        Threads::Device => "gpu",
        Threads::Block | Threads::Own => "cta",
    }
}

/// Whether no other thread can change the memory. PTX has no memory orders for such an access.
fn is_private(access: Access) -> bool {
    matches!(access.space, Space::Constant | Space::Local)
}

/// The qualifiers for an access's order and space. `strongest` is the strongest order that its kind
/// of instruction has.
fn qualifiers(access: Access, strongest: Order) -> String {
    let order = match access.order {
        _ if is_private(access) => String::new(),
        Order::Plain => String::new(),
        Order::Volatile => ".volatile".into(),
        Order::AcquireRelease | Order::Sequential => format!(".{strongest}.{}", scope(access)),
        order => format!(".{order}.{}", scope(access)),
    };
    order + space_qualifier(access.space)
}

/// The operation of an `atom` instruction, up to its width. A subtraction adds the negated operand.
fn atomic_operation(atomic: Atomic) -> &'static str {
    match atomic {
        Atomic::Exchange => "exch.b",
        Atomic::Add | Atomic::Sub => "add.u",
        Atomic::And => "and.b",
        Atomic::Or => "or.b",
        Atomic::Xor => "xor.b",
        Atomic::SMax => "max.s",
        Atomic::SMin => "min.s",
        Atomic::UMax => "max.u",
        Atomic::UMin => "min.u",
        Atomic::Increment => "inc.u",
        Atomic::Decrement => "dec.u",
        Atomic::FAdd | Atomic::FSub => "add.f",
        Atomic::CompareExchange => "cas.b",
        _ => unreachable!("legalisation expands `{atomic}`"),
    }
}

impl Writer<'_> {
    pub(super) fn fence(&mut self, access: Access) {
        let order = match access.order {
            Order::Sequential => "sc",
            _ => "acq_rel",
        };
        emit!(self, "fence.{order}.{};", scope(access));
    }

    /// No access of PTX is sequentially consistent by itself, so such a one follows a fence.
    fn fence_if_sequential(&mut self, access: Access) {
        if access.order == Order::Sequential {
            self.fence(access);
        }
    }

    pub(super) fn load(&mut self, result: ValueId, address: ValueId, access: Access) {
        let memory = self.memory_operand(address);
        self.fence_if_sequential(access);
        let qualifiers = qualifiers(access, Order::Acquire);
        let bits = self.ty(result).bits();
        let to = self.register(result);
        emit!(self, "ld{qualifiers}.b{bits} {to}, {memory};");
    }

    pub(super) fn store(
        &mut self,
        value: ValueId,
        address: ValueId,
        access: Access,
    ) -> Result<(), Error> {
        if access.space == Space::Constant {
            return Err(unsupported("a store to the constant address space"));
        }
        let source = self.operand(value);
        let memory = self.memory_operand(address);
        self.fence_if_sequential(access);
        let qualifiers = qualifiers(access, Order::Release);
        let bits = self.ty(value).bits();
        emit!(self, "st{qualifiers}.b{bits} {memory}, {source};");
        self.effect(Effect::Store);
        Ok(())
    }

    /// Writes a read-modify-write operation. `args` are the address and then the operands.
    pub(super) fn atomic(
        &mut self,
        atomic: Atomic,
        access: Access,
        result: ValueId,
        args: &[ValueId],
    ) -> Result<(), Error> {
        if is_private(access) {
            let space = access.space;
            return Err(unsupported(format_args!(
                "an atomic operation in the {space} address space"
            )));
        }
        let operands = match atomic {
            Atomic::Sub | Atomic::FSub => self.negated(args[1], atomic.is_floating()).to_string(),
            _ => self.operand_list(&args[1..]),
        };
        let memory = self.memory_operand(args[0]);
        self.fence_if_sequential(access);
        let qualifiers = qualifiers(access, Order::AcquireRelease);
        let operation = atomic_operation(atomic);
        let bits = self.ty(result).bits();
        let to = self.register(result);
        emit!(
            self,
            "atom{qualifiers}.{operation}{bits} {to}, {memory}, {operands};"
        );
        self.effect(Effect::Store);
        Ok(())
    }

    fn negated(&mut self, value: ValueId, is_float: bool) -> Operand {
        let ty = self.ty(value);
        let source = self.operand(value);
        let negated = self.temporary(ty);
        let kind = if is_float { 'f' } else { 's' };
        emit!(self, "neg.{kind}{} {negated}, {source};", ty.bits());
        Operand::Register(negated)
    }

    /// Converts an address to or from the generic space.
    pub(super) fn cast(&mut self, result: ValueId, address: ValueId, from: Space, to: Space) {
        let source = self.in_register(address);
        let direction = if from == Space::Generic { ".to" } else { "" };
        // The generic space sorts before all others.
        let space = space_qualifier(from.max(to));
        let result = self.register(result);
        emit!(self, "cvta{direction}{space}.u64 {result}, {source};");
    }

    /// Allocates local memory, and gives `result` its generic address.
    pub(super) fn allocate(&mut self, result: ValueId, size: ValueId) {
        let size = self.operand(size);
        let local = self.temporary(Type::I64);
        let align = self.context.target.stack_align;
        emit!(self, "alloca.u64 {local}, {size}, {align};");
        emit!(self, "cvta.local.u64 {}, {local};", self.register(result));
    }

    /// Copies, moves or fills a block. `source` is an address, or for `MemSet` the byte.
    ///
    /// Nothing is known of the alignment, so this goes byte by byte. The whole loop is one line, so
    /// that it counts as one instruction and needs no blocks.
    pub(super) fn byte_loop(
        &mut self,
        intrinsic: Intrinsic,
        to: ValueId,
        source: ValueId,
        size: ValueId,
    ) {
        let to = self.operand(to);
        let source = self.operand(source);
        let size = self.operand(size);
        let remaining = self.temporary(Type::I64);
        let index = self.temporary(Type::I64);
        let stride = self.temporary(Type::I64);
        let address = self.temporary(Type::I64);
        let byte = self.temporary(Type::I8);
        let test = self.temporary_predicate();
        let label = self.line_label();

        let mut text = format!("mov.b64 {remaining}, {size}; ");
        text += &format!("mov.b64 {index}, 0; mov.b64 {stride}, 1; ");
        if intrinsic == Intrinsic::MemMove {
            // A move to a higher address goes backwards, in case the blocks overlap.
            text += &format!("setp.gt.u64 {test}, {to}, {source}; ");
            text += &format!("@{test} sub.s64 {index}, {remaining}, 1; ");
            text += &format!("@{test} mov.b64 {stride}, -1; ");
        }
        text += &format!("{label}: setp.eq.b64 {test}, {remaining}, 0; @{test} bra {label}_end; ");
        if intrinsic == Intrinsic::MemSet {
            text += &format!("mov.b32 {byte}, {source}; ");
        } else {
            text += &format!("add.s64 {address}, {source}, {index}; ld.b8 {byte}, [{address}]; ");
        }
        text += &format!("add.s64 {address}, {to}, {index}; st.b8 [{address}], {byte}; ");
        text += &format!("add.s64 {index}, {index}, {stride}; ");
        text += &format!("sub.s64 {remaining}, {remaining}, 1; bra {label}; {label}_end:");
        self.line(&text);
        self.effect(Effect::Store);
    }
}
