//! Internal: use it through `dwarfsmith`. The passes over SSA code: a few that every function goes
//! through, the optimiser behind `-Og`, and `--keep-values`.
//!
//! No pass here has to salvage debug information by hand. A deleted value keeps its recipe, and a
//! replaced one becomes a copy of its replacement, so every binding goes on meaning what it did.

mod combine;
mod dead_code;
mod keep;
mod optimise;
mod point;
mod queries;
mod tagged_unions;

pub use combine::combine;
pub use dead_code::remove_dead_code;
pub use keep::{keep_arguments, keep_values, remove_needless_mirrors};
pub use optimise::{Settings, optimise};
pub use queries::answer_queries;
