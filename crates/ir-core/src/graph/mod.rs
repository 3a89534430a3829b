//! Control-flow graphs and their analyses, for every stage of code.

mod cfg;
mod dominators;
mod lengauer_tarjan;
mod lists;
mod loops;
mod placement;
mod reaching;
mod shared_vec;

pub use cfg::{BlockId, Cfg, Edge};
pub use dominators::Dominators;
pub use lists::Lists;
pub use loops::Loops;
pub use reaching::{Assignable, Assignment, Join, JoinId, Reach, Reaching};
