//! Checks a function's values. Only those that something refers to are looked at, and each of them once.

use smallvec::SmallVec;

use super::{Verdict, check_fragment, check_width};
use crate::target::Target;
use crate::{
    Binding, Bound, EntityRef, Error, Frame, Op, Place, Recipe, Storage, Type, ValueId, Values,
};

#[derive(Clone, Copy)]
enum State {
    Unseen,
    /// Its operands are being checked.
    Open,
    /// It is sound, and so is all that it is made from. It stands for this value, once copies are followed.
    Sound(ValueId),
}

pub(crate) struct Recipes<'a> {
    values: &'a Values,
    frame: &'a Frame,
    target: &'a Target,
    allows_places: bool,
    states: Vec<State>,
    pending: Vec<ValueId>,
}

impl<'a> Recipes<'a> {
    pub(crate) fn new(
        values: &'a Values,
        frame: &'a Frame,
        target: &'a Target,
        allows_places: bool,
    ) -> Self {
        Self {
            values,
            frame,
            target,
            allows_places,
            states: vec![State::Unseen; values.len()],
            pending: Vec::new(),
        }
    }

    pub(crate) fn ty(&self, value: ValueId) -> Result<Type, Error> {
        require!(
            value.index() < self.values.len(),
            "value {value} does not exist"
        );
        let ty = self.values.ty(value);
        check_width(ty).map(|()| ty)
    }

    /// Checks that values have exactly these types. `noun` is what to call one of them.
    pub(crate) fn expect(
        &self,
        noun: &str,
        values: &[ValueId],
        types: impl ExactSizeIterator<Item = Type>,
    ) -> Verdict {
        require!(
            values.len() == types.len(),
            "the number of {noun}s is {}, and must be {}",
            values.len(),
            types.len()
        );
        for (number, (&value, wanted)) in (1..).zip(values.iter().zip(types)) {
            let ty = self.ty(value)?;
            require!(
                ty == wanted,
                "{noun} {number} is {ty}, and must be {wanted}"
            );
        }
        Ok(())
    }

    /// Checks a value and all that it is made from. Gives the value that it is a copy of, or itself.
    pub(crate) fn check(&mut self, root: ValueId) -> Result<ValueId, Error> {
        if let Some(&State::Sound(original)) = self.states.get(root.index()) {
            return Ok(original);
        }
        self.ty(root)?;
        self.pending.push(root);
        let mut original = root;
        while let Some(&value) = self.pending.last() {
            if let State::Unseen = self.states[value.index()] {
                self.check_own_recipe(value)?;
                self.states[value.index()] = State::Open;
            }
            let operands = self.values.operands(value);
            match operands
                .iter()
                .map(|&operand| (operand, self.states[operand.index()]))
                .find(is_unsettled)
            {
                Some((operand, State::Unseen)) => self.pending.push(operand),
                Some(_) => return Err(Error::new("a value is computed from itself")),
                None => {
                    original = match self
                        .values
                        .made_by(Op::Copy, value)
                        .map(|[from, ..]| self.states[from.index()])
                    {
                        Some(State::Sound(original)) => original,
                        _ => value,
                    };
                    self.states[value.index()] = State::Sound(original);
                    self.pending.pop();
                }
            }
        }
        Ok(original)
    }

    /// Checks one recipe, and of its operands only the types.
    pub(crate) fn check_own_recipe(&self, value: ValueId) -> Verdict {
        let (ty, address) = (self.ty(value)?, self.target.address_type());
        match self.values.recipe(value) {
            Recipe::Opaque | Recipe::Undefined => {}
            Recipe::Const(bits) => require!(bits <= ty.mask(), "{bits} does not fit in {ty}"),
            Recipe::Slot(slot, _) if !self.frame.slots.is_valid(slot) => {
                return Err(Error::new(format!("{slot} does not exist")));
            }
            Recipe::Symbol(..) | Recipe::Slot(..) => {
                require!(ty == address, "an address is {address}, not {ty}")
            }
            Recipe::Op(op, _) => self.check_operation(op, ty, self.values.operands(value))?,
            Recipe::Held(place) => {
                require!(
                    self.allows_places,
                    "only finished code can read a register or slot as a value"
                );
                self.check_holder(place, ty)?;
            }
            Recipe::Entry(_) => {
                return Err(Error::new(
                    "code cannot name an entry value: use the argument",
                ));
            }
        }
        Ok(())
    }

    fn check_operation(&self, op: Op, ty: Type, operands: &[ValueId]) -> Verdict {
        let types: SmallVec<[Type; 3]> = operands
            .iter()
            .map(|&operand| self.ty(operand))
            .collect::<Result<_, _>>()?;
        let listed = || {
            types
                .iter()
                .map(Type::to_string)
                .collect::<Vec<_>>()
                .join(", ")
        };
        require!(
            op.accepts(ty, &types),
            "`{op}` cannot make {ty} from {}",
            listed()
        );
        Ok(())
    }

    pub(crate) fn check_binding(&mut self, binding: &Binding) -> Verdict {
        check_fragment(binding.fragment)?;
        binding
            .to
            .value()
            .map(|value| self.check(value))
            .transpose()?;
        match binding.to {
            Bound::Memory(address) => self.check_address(address),
            Bound::Value(_) | Bound::Unknown => Ok(()),
        }
    }

    pub(crate) fn check_address(&self, value: ValueId) -> Verdict {
        let (ty, address) = (self.ty(value)?, self.target.address_type());
        require!(ty == address, "an address is {address}, not {ty}");
        Ok(())
    }

    pub(crate) fn check_place(&self, place: Place) -> Verdict {
        let (name, size): (&dyn std::fmt::Display, _) = match &place.storage {
            Storage::Register(id) => match self.target.registers.get(*id) {
                Some(register) => (&register.name, register.bits.into()),
                None => return Err(Error::new(format!("the target has no register {id}"))),
            },
            Storage::Slot(id) => {
                require!(self.frame.slots.is_valid(*id), "{id} does not exist");
                (id, self.frame.slots[*id].size * 8)
            }
            &Storage::Local(index) => match self.frame.locals.get(index as usize) {
                Some(ty) => (&"its local", ty.bits().into()),
                None => return Err(Error::new(format!("local{index} does not exist"))),
            },
            &Storage::Operand(index) => {
                let depth = self.frame.operand_depth;
                require!(
                    index < depth,
                    "operand{index} is past the operand stack's depth of {depth}"
                );
                (&"the operand stack", Storage::OPERAND_BITS.into())
            }
        };
        let Place { offset, bits, .. } = place;
        require!(bits > 0, "a place in {name} has no bits");
        require!(
            u64::from(place.end()) <= size,
            "{bits} bits from bit {offset} do not fit in the {size} of {name}"
        );
        require!(
            place.end() <= u16::MAX.into(),
            "a place must end within the first {} bits of {name}",
            u16::MAX
        );
        Ok(())
    }

    /// Checks a place that holds a value of this type.
    pub(crate) fn check_holder(&self, place: Place, ty: Type) -> Verdict {
        self.check_place(place)?;
        require!(
            ty.bits() <= place.bits.into(),
            "{ty} does not fit in a place of {} bits",
            place.bits
        );
        Ok(())
    }
}

fn is_unsettled((_, state): &(ValueId, State)) -> bool {
    !matches!(state, State::Sound(_))
}
