//! The `dwarfsmith` command.

use dwarfsmith::command::{self, Allocator};

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

fn main() -> std::process::ExitCode {
    command::main()
}
