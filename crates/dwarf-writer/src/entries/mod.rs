//! Builds a unit's tree of debugging information entries (DIEs).
//!
//! An *entity* is something of the source, such as a type or a variable, and an *entry* describes
//! it in DWARF. A unit gets entries only for the entities that its code or its members lead to.
//!
//! [`build_units`] in `unit` runs the steps. They all add to one `UnitWriter`, which `writer`
//! defines:
//!
//! | Module | Its part |
//! |---|---|
//! | `catalog` | Lists what each function and block declares, once for all units |
//! | `function` | The entries that stand for code: functions, blocks, inlined calls, their locals |
//! | `copies` | The blocks that give each copy of a line a breakpoint |
//! | `arrays` | The types of variable-length arrays in inlined code |
//! | `calls` | Call sites |
//! | `entities` | The entries of everything else that those refer to |
//! | `skeleton` | What stays in the object of a unit that is split off |
//! | `names` | The unit's part of the index of names |
//! | `attributes` | An entity's attributes, with the DWARF names from `vocabulary` |
//! | `blocks` | The values of attributes that are expressions or lists |

mod arrays;
mod attributes;
mod blocks;
mod calls;
mod catalog;
mod copies;
mod entities;
mod function;
mod names;
mod pointees;
mod skeleton;
mod unit;
mod vocabulary;
mod writer;

pub(crate) use self::unit::{Units, build_units};
