//! Describes three small programs that need more than C's types. Each module shows its source.
//!
//! | Mode | Program |
//! |---|---|
//! | `classes` | Namespaces, methods, templates and so on, as in C++ |
//! | `enums` | Tagged unions, slices and closures, as in Rust |
//! | `ssa`, `optimised`, `code`, `ranges` | Variables that shadow others, from each builder |
//!
//! ```sh
//! cargo run --example source_model -- geo.o classes && cc geo.o -o geo && gdb geo
//! ```

mod classes;
mod enums;
mod program;
mod shadowing;

use dwarfsmith::Options;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [output, mode] = &arguments[..] else {
        return Err("name the object to write, and a mode".into());
    };
    let module = match &mode[..] {
        "classes" => classes::describe()?,
        "enums" => enums::describe()?,
        "ssa" | "optimised" => shadowing::as_ssa()?,
        "code" => shadowing::as_code()?,
        "ranges" => shadowing::as_ranges()?,
        _ => return Err(format!("there is no mode `{mode}`").into()),
    };
    let mut options = Options::default();
    options.verify = true;
    options.keep_values = true;
    options.optimise = mode == "optimised";
    Ok(std::fs::write(output, module.write_object(&options)?)?)
}
