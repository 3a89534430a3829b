//! Internal: use it through `dwarfsmith`. Tidies SSA code before code generation.
//!
//! No pass here has to salvage debug information by hand. A deleted value keeps its recipe, and a
//! replaced one becomes a copy of its replacement, so every binding goes on meaning what it did.

mod combine;
mod dead_code;
mod keep;

pub use combine::combine;
pub use dead_code::remove_dead_code;
pub use keep::keep_values;
