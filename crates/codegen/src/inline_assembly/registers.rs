//! Chooses the registers of one statement, before the register allocator runs.
//!
//! Operands with the fewest choices go first. Each gets a register of its own while any is left.
//! After that an input may share one with an output that is written only when all inputs are read.

use ir_core::Error;
use ir_core::target::{Reg, RegSet};

/// The need of one register.
pub(super) struct Request {
    /// The registers that would do, best first.
    pub(super) candidates: Vec<Reg>,
    /// The constraint names its register, so the statement's author answers for any overlap with
    /// a clobber or an early output.
    pub(super) is_named: bool,
    pub(super) is_read: bool,
    pub(super) is_written: bool,
    /// It is in use from the statement's start to its end.
    pub(super) is_exclusive: bool,
}

/// The register for each request. Only one that is named gets a register of `avoided`.
pub(super) fn assign(requests: &[Request], avoided: RegSet) -> Result<Vec<Reg>, Error> {
    let mut order: Vec<usize> = (0..requests.len()).collect();
    order.sort_by_key(|&index| {
        let request = &requests[index];
        let may_share = !request.is_exclusive && request.is_read != request.is_written;
        (request.candidates.len(), may_share, request.is_read)
    });

    let mut taken = Taken::default();
    let mut registers = vec![Reg::number(0); requests.len()];
    for index in order {
        let request = &requests[index];
        let register = taken.choose(request, avoided)?;
        taken.add(request, register);
        registers[index] = register;
    }
    Ok(registers)
}

#[derive(Default)]
struct Taken {
    read: RegSet,
    written: RegSet,
    exclusive: RegSet,
}

impl Taken {
    fn choose(&self, request: &Request, avoided: RegSet) -> Result<Reg, Error> {
        let first_outside = |excluded: RegSet| {
            let mut candidates = request.candidates.iter().copied();
            candidates.find(|&register| !excluded.contains(register))
        };
        let mut conflicts = RegSet::EMPTY;
        if request.is_read {
            conflicts = conflicts | self.read;
        }
        if request.is_written {
            conflicts = conflicts | self.written;
        }
        if request.is_named {
            let message = "two operands of this inline assembly need the same register";
            return first_outside(conflicts).ok_or_else(|| Error::new(message));
        }

        let unused = first_outside(avoided | self.read | self.written);
        let shared = first_outside(avoided | conflicts | self.exclusive);
        let message = "this inline assembly needs more registers than there are";
        let chosen = unused.or(shared.filter(|_| !request.is_exclusive));
        chosen.ok_or_else(|| Error::new(message))
    }

    fn add(&mut self, request: &Request, register: Reg) {
        if request.is_read {
            self.read.insert(register);
        }
        if request.is_written {
            self.written.insert(register);
        }
        if request.is_exclusive {
            self.exclusive.insert(register);
        }
    }
}
