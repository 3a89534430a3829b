//! Random choices that depend on the seed alone, and not on the machine or on any dependency.

/// The state of a SplitMix64 generator.
pub struct Random(u64);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    pub fn below(&mut self, limit: usize) -> usize {
        (self.bits() % limit as u64) as usize
    }

    /// A number from `low` to `high`, both included.
    pub fn between(&mut self, low: usize, high: usize) -> usize {
        low + self.below(high - low + 1)
    }

    /// True with this probability, in percent.
    pub fn chance(&mut self, percent: usize) -> bool {
        self.below(100) < percent
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// Half the time this picks one of the last three, so that chains form. Otherwise it picks any,
    /// so that values live long.
    pub(super) fn pick_recent<T: Copy>(&mut self, choices: &[T]) -> Option<T> {
        let start = if self.chance(50) {
            choices.len().saturating_sub(3)
        } else {
            0
        };
        if choices.is_empty() {
            return None;
        }
        Some(self.pick(&choices[start..]))
    }
}
