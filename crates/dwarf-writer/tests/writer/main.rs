//! Writes objects for hand-built functions, and reads them back with `object` and gimli's reader.

mod calls;
mod expressions;
mod lines;
mod locations;
mod program;
mod random;
mod reader;
mod sections;
mod tree;
