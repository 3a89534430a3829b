//! Checks a function's values: that each recipe is well typed, and that none depends on itself.
//!
//! Only values that something refers to are checked. The search is depth-first and remembers its
//! results, so each value is checked once.

use smallvec::SmallVec;

use super::{Verdict, check_fragment, check_width};
use crate::target::{Container, Target};
use crate::types::comma_separated;
use crate::{
    Binding, Bound, EntityRef, Error, Frame, Op, Place, Recipe, Storage, Type, ValueId, Values,
};

/// How far the check of a value has come.
#[derive(Clone, Copy)]
enum State {
    Unseen,
    /// The value's operands are being checked, so meeting it again means a cycle.
    Open,
    /// The value and all that it is made from are valid. Following its copies leads to this value.
    Valid(ValueId),
}

/// Checks one expression of a location, whose operands have been checked already.
pub fn verify_expression(
    values: &Values,
    value: ValueId,
    frame: &Frame,
    target: &Target,
) -> Result<(), Error> {
    let recipes = Recipes {
        values,
        frame,
        target,
        allows_places: true,
        states: Vec::new(),
        pending: Vec::new(),
    };
    let Recipe::Entry(place) = values.recipe(value) else {
        return recipes.check_own_recipe(value);
    };
    let is_register = matches!(place.storage, Storage::Register(_));
    require!(is_register, "only a register has an entry value");
    recipes.check_place(place)?;
    let most = target.address_bits;
    require!(
        place.end() <= most.into(),
        "only the low {most} bits of a register have an entry value"
    );
    Ok(())
}

/// Checks the values of one function on demand.
pub(crate) struct Recipes<'a> {
    values: &'a Values,
    frame: &'a Frame,
    target: &'a Target,
    /// Whether a recipe may be [`Recipe::Held`].
    allows_places: bool,
    states: Vec<State>,
    /// The stack of the depth-first search, which is explicit because recipes can nest deeply.
    pending: Vec<ValueId>,
}

impl<'a> Recipes<'a> {
    pub(crate) fn for_ssa(values: &'a Values, frame: &'a Frame, target: &'a Target) -> Self {
        Self {
            values,
            frame,
            target,
            allows_places: false,
            states: vec![State::Unseen; values.len()],
            pending: Vec::new(),
        }
    }

    pub(crate) fn for_finished_code(
        values: &'a Values,
        frame: &'a Frame,
        target: &'a Target,
    ) -> Self {
        Self {
            allows_places: true,
            ..Self::for_ssa(values, frame, target)
        }
    }

    /// The type of a value, which must exist and have a supported width.
    pub(crate) fn ty(&self, value: ValueId) -> Result<Type, Error> {
        require!(
            value.index() < self.values.len(),
            "value {value} does not exist"
        );
        let ty = self.values.ty(value);
        check_width(ty)?;
        Ok(ty)
    }

    /// Checks that values have exactly these types. A message calls one of the values a `noun`.
    pub(crate) fn expect(&self, noun: &str, values: &[ValueId], types: &[Type]) -> Verdict {
        self.expect_each(noun, values, types.iter().copied())
    }

    /// Checks that an edge's arguments have the types of its target's parameters.
    pub(crate) fn check_edge_arguments(&self, args: &[ValueId], params: &[ValueId]) -> Verdict {
        let types = params.iter().map(|&param| self.values.ty(param));
        self.expect_each("argument", args, types)
    }

    fn expect_each(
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

    /// Checks a value and all that it is made from. Gives the value that it is a copy of, or
    /// itself.
    pub(crate) fn check(&mut self, root: ValueId) -> Result<ValueId, Error> {
        if let Some(original) = self.original(root) {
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
            let mut operands = self.values.operands(value).iter();
            match operands.find(|&&operand| self.original(operand).is_none()) {
                Some(&operand) => {
                    let is_unseen = matches!(self.states[operand.index()], State::Unseen);
                    require!(is_unseen, "a value is computed from itself");
                    self.pending.push(operand);
                }
                None => {
                    let copied = self.values.made_by(Op::Copy, value);
                    let copied_original = copied.and_then(|[from, ..]| self.original(from));
                    original = copied_original.unwrap_or(value);
                    self.states[value.index()] = State::Valid(original);
                    self.pending.pop();
                }
            }
        }
        // The root is the last value to leave the stack.
        Ok(original)
    }

    /// What a value is a copy of, or the value itself. It is `None` until the value has been found
    /// valid.
    fn original(&self, value: ValueId) -> Option<ValueId> {
        match self.states.get(value.index())? {
            &State::Valid(original) => Some(original),
            State::Unseen | State::Open => None,
        }
    }

    /// Checks one recipe, and of its operands only the types.
    pub(crate) fn check_own_recipe(&self, value: ValueId) -> Verdict {
        let ty = self.ty(value)?;
        match self.values.recipe(value) {
            Recipe::Opaque | Recipe::Undefined => {}
            Recipe::Const(bits) => require!(bits <= ty.mask(), "{bits} does not fit in {ty}"),
            Recipe::Lanes(id) => {
                let count = self.values.lane_list(id).len();
                let is_whole = ty.is_vector() && count == ty.lane_count() as usize;
                require!(is_whole, "{count} lanes do not make {ty}");
            }
            Recipe::Symbol(..) | Recipe::Variable(_) => self.check_address(value)?,
            Recipe::Slot(slot, _) => {
                require!(self.frame.slots.is_valid(slot), "{slot} does not exist");
                self.check_address(value)?;
            }
            Recipe::Op(op, _) => self.check_operation(op, ty, self.values.operands(value))?,
            Recipe::Held(place) => {
                require!(
                    self.allows_places,
                    "only finished code can read a register or slot as a value"
                );
                self.check_holder(place, ty)?;
            }
            Recipe::Entry(_) => bail!("code cannot name an entry value: use the argument"),
        }
        Ok(())
    }

    fn check_operation(&self, op: Op, ty: Type, operands: &[ValueId]) -> Verdict {
        let mut types: SmallVec<[Type; 3]> = SmallVec::new();
        for &operand in operands {
            types.push(self.ty(operand)?);
        }
        require!(
            op.accepts(ty, &types),
            "`{op}` cannot make {ty} from {}",
            comma_separated(&types)
        );
        require!(
            op != Op::Shuffle || self.values.as_lanes(operands[2]).is_some(),
            "the indices of a `shuffle` must be a constant"
        );
        Ok(())
    }

    pub(crate) fn check_binding(&mut self, binding: &Binding) -> Verdict {
        check_fragment(binding.fragment)?;
        if let Some(value) = binding.to.value() {
            self.check(value)?;
        }
        match binding.to {
            Bound::Memory(address) => self.check_address(address),
            Bound::Value(_) | Bound::Unknown | Bound::Withheld(_) => Ok(()),
        }
    }

    pub(crate) fn check_address(&self, value: ValueId) -> Verdict {
        let ty = self.ty(value)?;
        let address = self.target.address_type();
        require!(ty == address, "an address is {address}, not {ty}");
        Ok(())
    }

    /// Checks that a place's storage exists, and contains all of its bits.
    pub(crate) fn check_place(&self, place: Place) -> Verdict {
        self.check_kind_of_storage(place.storage)?;
        let (name, size): (&dyn std::fmt::Display, _) = match &place.storage {
            Storage::Register(id) => match self.target.registers.get(*id) {
                Some(register) => (&register.name, register.bits.into()),
                None => bail!("the target has no register {id}"),
            },
            Storage::Slot(id) => {
                require!(self.frame.slots.is_valid(*id), "{id} does not exist");
                (id, self.frame.slots[*id].size * 8)
            }
            &Storage::Local(index) => match self.frame.locals.get(index as usize) {
                Some(ty) => (&"its local", ty.bits().into()),
                None => bail!(
                    "local{index} does not exist: the function has {} locals",
                    self.frame.locals.len()
                ),
            },
            &Storage::Operand(index) => {
                let depth = self.frame.operand_depth;
                require!(
                    index < depth,
                    "operand{index} is past the operand stack's depth of {depth}"
                );
                (&"the operand stack", Type::V128.bits().into())
            }
            // Only the module knows the global's type, so `verify_module` checks against that.
            Storage::Global(_) => (&"a global", u64::BITS.into()),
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

    /// Checks that the target has such storage at all.
    fn check_kind_of_storage(&self, storage: Storage) -> Verdict {
        let is_wasm = self.target.container == Container::Wasm;
        let (exists, kind) = match storage {
            Storage::Slot(_) => return Ok(()),
            Storage::Register(_) => (!is_wasm, "registers"),
            Storage::Local(_) => (!self.target.features.has_registers, "Wasm locals"),
            Storage::Operand(_) => (is_wasm, "Wasm operand stack"),
            Storage::Global(_) => (is_wasm, "Wasm globals"),
        };
        require!(exists, "target `{}` has no {kind}", self.target.name);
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
