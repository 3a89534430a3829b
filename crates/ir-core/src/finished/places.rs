//! Lists the places that finished code names.

use super::{Effect, Function, Step};
use crate::{MemoryEffect, Place, Recipe, Storage};

impl Effect {
    /// The place that the effect overwrites, if it names one.
    pub fn written(&self) -> Option<Place> {
        match *self {
            Self::Define { place, .. } | Self::Copy { to: place, .. } | Self::Clobber(place) => {
                Some(place)
            }
            _ => None,
        }
    }

    /// Whether the effect says that the step's own instruction writes memory.
    pub fn is_store(&self) -> bool {
        matches!(self, Self::Store | Self::Memory(MemoryEffect::Store(_)))
    }

    /// Whether the effect says what some memory holds.
    pub fn tells_contents(&self) -> bool {
        matches!(self, Self::Memory(effect) if effect.contents().is_some())
    }

    /// The places that the effect reads other than through a value.
    fn read(&self) -> &[Place] {
        match self {
            Self::Copy { from, .. } | Self::Name { place: from, .. } => std::slice::from_ref(from),
            Self::Call(call) => &call.arguments,
            _ => &[],
        }
    }
}

impl Function {
    /// Every place that an argument, an effect or a recipe names, with repeats.
    pub fn places(&self) -> impl Iterator<Item = Place> {
        let arguments = self.arguments.iter().map(|&(place, _)| place);
        let written = self.effects.iter().filter_map(Effect::written);
        let read = self.effects.iter().flat_map(Effect::read).copied();
        let held = |value| match self.values.recipe(value) {
            Recipe::Held(place) => Some(place),
            _ => None,
        };
        let held = self.values.ids().filter_map(held);
        arguments.chain(written).chain(read).chain(held)
    }

    /// Whether the code says what some memory holds, and so has to say all that changes memory.
    pub fn tells_contents(&self) -> bool {
        self.effects.iter().any(Effect::tells_contents)
    }

    /// Whether a step overwrites any bits of a storage.
    pub fn writes(&self, step: &Step, storage: Storage) -> bool {
        let mut written = self.effects_of(step).iter().filter_map(Effect::written);
        written.any(|place| place.storage == storage)
    }
}
