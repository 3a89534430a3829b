//! Loads, stores, atomic operations and casts between address spaces.

use ir_core::finished::Effect;
use ir_core::ssa::{Access, Atomic, Intrinsic, Order, Space, Threads};
use ir_core::{Error, Recipe, Type, ValueId};

use super::unsupported;
use super::writer::{Operand, Writer, emit};

fn space(space: Space) -> &'static str {
    match space {
        Space::Generic => "",
        Space::Global => ".global",
        Space::Shared => ".shared",
        Space::Constant => ".const",
        Space::Local => ".local",
    }
}

fn scope(access: Access) -> &'static str {
    match access.among {
        Threads::System => "sys",
        Threads::Device => "gpu",
        Threads::Block | Threads::Own => "cta",
    }
}

/// Whether no other thread can change such memory. PTX has no orders for it.
fn is_private(access: Access) -> bool {
    matches!(access.space, Space::Constant | Space::Local)
}

impl Writer<'_> {
    fn address(&mut self, value: ValueId) -> String {
        match self.values.recipe(value) {
            Recipe::Slot(slot, offset)
                if let Some((base, offset)) = self.in_frame(slot, offset)
                    && i32::try_from(offset).is_ok() =>
            {
                format!("[{base}+{offset}]")
            }
            _ => format!("[{}]", self.in_register(value)),
        }
    }

    /// An instruction's qualifiers, after the fence that a sequential one needs. `strongest` is the most that
    /// its kind can order.
    fn qualifiers(&mut self, access: Access, strongest: Order) -> String {
        let order = match access.order {
            _ if is_private(access) => String::new(),
            Order::Plain => String::new(),
            Order::Volatile => ".volatile".into(),
            Order::AcquireRelease | Order::Sequential => format!(".{strongest}.{}", scope(access)),
            order => format!(".{order}.{}", scope(access)),
        };
        if access.order == Order::Sequential {
            emit!(self, "fence.sc.{};", scope(access));
        }
        order + space(access.space)
    }

    pub(super) fn load(&mut self, result: ValueId, address: ValueId, access: Access) {
        let (address, qualifiers) = (
            self.address(address),
            self.qualifiers(access, Order::Acquire),
        );
        emit!(
            self,
            "ld{qualifiers}.b{} {}, {address};",
            self.values.ty(result).bits(),
            self.register(result)
        );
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
        let (source, address) = (self.operand(value), self.address(address));
        let qualifiers = self.qualifiers(access, Order::Release);
        emit!(
            self,
            "st{qualifiers}.b{} {address}, {source};",
            self.values.ty(value).bits()
        );
        self.effect(Effect::Store);
        Ok(())
    }

    pub(super) fn atomic(
        &mut self,
        atomic: Atomic,
        access: Access,
        results: &[ValueId],
        args: &[ValueId],
    ) -> Result<(), Error> {
        let &[result] = results else {
            emit!(
                self,
                "fence.{}.{};",
                if access.order == Order::Sequential {
                    "sc"
                } else {
                    "acq_rel"
                },
                scope(access)
            );
            return Ok(());
        };
        if is_private(access) {
            return Err(unsupported(format_args!(
                "an atomic operation in the {} address space",
                access.space
            )));
        }
        let (bits, mut value) = (self.values.ty(result).bits(), self.operand(args[1]));
        if matches!(atomic, Atomic::Sub | Atomic::FSub) {
            let negated = self.temporary(self.values.ty(result));
            emit!(
                self,
                "neg.{}{bits} {negated}, {value};",
                if atomic.is_floating() { 'f' } else { 's' }
            );
            value = Operand::Register(negated);
        }
        let operation = match atomic {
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
        };
        let replacement = args
            .get(2)
            .map_or(String::new(), |&new| format!(", {}", self.operand(new)));
        let (address, qualifiers) = (
            self.address(args[0]),
            self.qualifiers(access, Order::AcquireRelease),
        );
        emit!(
            self,
            "atom{qualifiers}.{operation}{bits} {}, {address}, {value}{replacement};",
            self.register(result)
        );
        self.effect(Effect::Store);
        Ok(())
    }

    pub(super) fn cast(&mut self, result: ValueId, address: ValueId, from: Space, to: Space) {
        let (address, direction) = (
            self.in_register(address),
            if from == Space::Generic { ".to" } else { "" },
        );
        emit!(
            self,
            "cvta{direction}{}.u64 {}, {address};",
            space(from.max(to)),
            self.register(result)
        );
    }

    /// Nothing is known of the alignment, so this goes byte by byte. The loop counts as one instruction.
    pub(super) fn move_bytes(
        &mut self,
        intrinsic: Intrinsic,
        to: ValueId,
        source: ValueId,
        size: ValueId,
    ) {
        let (to, source, size) = (self.operand(to), self.operand(source), self.operand(size));
        let [left, index, step, address] = [Type::I64; 4].map(|ty| self.temporary(ty));
        let (byte, test, label) = (
            self.temporary(Type::I8),
            self.predicate(),
            format!("$T{}", self.output.size()),
        );
        let mut text = format!("mov.b64 {left}, {size}; mov.b64 {index}, 0; mov.b64 {step}, 1; ");
        if intrinsic == Intrinsic::MemMove {
            text += &format!("setp.gt.u64 {test}, {to}, {source}; ");
            text += &format!("@{test} sub.s64 {index}, {left}, 1; @{test} mov.b64 {step}, -1; ");
        }
        text += &format!("{label}: setp.eq.b64 {test}, {left}, 0; @{test} bra {label}_end; ");
        text += &match intrinsic {
            Intrinsic::MemSet => format!("mov.b32 {byte}, {source}; "),
            _ => format!("add.s64 {address}, {source}, {index}; ld.b8 {byte}, [{address}]; "),
        };
        text += &format!("add.s64 {address}, {to}, {index}; st.b8 [{address}], {byte}; ");
        emit!(
            self,
            "{text}add.s64 {index}, {index}, {step}; sub.s64 {left}, {left}, 1; bra {label}; {label}_end:"
        );
        self.effect(Effect::Store);
    }
}
