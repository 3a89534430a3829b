//! Small functions in `.dsir` text, and what the decoder reports of them or supplies to them.

mod harness;
mod mistakes;
mod natives;
mod supplied;
