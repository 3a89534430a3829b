//! The part of the pipeline that takes all of a module's assembly through the client's assembler.

use codegen::inline_assembly::{Source, has_statements, read_object, write_out};
use ir_core::{Function, Module, SymbolKind, ssa};

use crate::timings::Stopwatch;
use crate::{Error, ErrorKind, Options};

/// Keeps the functions that only the text of some assembly may refer to.
pub(super) fn keep_mentioned_functions(module: &mut Module) {
    for id in ir_core::assembly::mentioned_symbols(module) {
        let symbol = &mut module.symbols[id];
        symbol.is_used |= symbol.kind == SymbolKind::Function;
    }
}

/// Gives each statement its registers and its machine code.
pub(super) fn assemble(module: &mut Module, options: &Options) -> Result<(), Error> {
    let mut stopwatch = Stopwatch::start(options);
    let mut functions = std::mem::take(&mut module.functions);
    for function in &mut functions {
        if let Function::Ssa(function) = function
            && has_statements(function)
        {
            write_out_statements(function, module).map_err(|error| {
                let name = &module.symbols[function.header.symbol].name;
                Error::in_function(error, name, function.header.text_offset)
            })?;
        }
    }
    module.functions = functions;
    let mut pieces = module.assembly.pieces.values();
    let Some(first) = pieces.find(|piece| !piece.text.is_empty()) else {
        return Ok(());
    };

    let fail = Error::of(ErrorKind::Module);
    let Some(assembler) = &options.assembler else {
        let message = "assembly needs an assembler, which `Options::set_assembler` gives";
        return Err(fail(first.origin.error(message)));
    };
    let source = Source::of(module);
    let object = assembler.run(&module.target.name, &source.text);
    let object = object.map_err(|messages| fail(source.error(&messages, module)))?;
    read_object(module, object).map_err(fail)?;
    stopwatch.lap("assemble");
    Ok(())
}

fn write_out_statements(
    function: &mut ssa::Function,
    module: &mut Module,
) -> Result<(), ir_core::Error> {
    ssa::verify(function, &module.target)?;
    // An operand may be a constant only after this, or only where control can still reach it.
    ssa_passes::answer_queries(function);
    ssa_passes::combine(function);
    write_out(function, module)
}
