//! Examples of value tracking: finished code in `.dsir`, and the ranges that it must give.
//!
//! Tracking never looks at bytes, so each instruction here is the one byte `<00>`, and its offset
//! is its number in the function. A range says where a variable is *before* those instructions run.

mod bounds;
mod control_flow;
mod gaps;
mod harness;
mod memory;
mod places;
mod recipes;
