//! Validates a client's own Wasm code as an engine would, under `Options::verify`.
//!
//! The object is validated and not the bodies alone, because only there do the relocated indices
//! name functions, types and globals.

use wasmparser::{FunctionBody, Parser, ValidPayload, Validator, WasmFeatures};

use crate::pipeline::Described;
use crate::{Error, ErrorKind, Options};

/// A function whose body and signature are the client's.
struct OwnFunction {
    /// The position of its body in the Code section, which has the module's order.
    index: usize,
    name: String,
    text_offset: Option<usize>,
}

/// What to validate in an object. It is noted beforehand, since writing consumes the module.
pub(crate) struct Validation {
    functions: Vec<OwnFunction>,
}

impl Validation {
    pub(crate) fn new(described: &Described, options: &Options) -> Self {
        let mut functions = Vec::new();
        for (index, function) in described.functions.iter().enumerate() {
            let header = &function.code.header;
            let symbol = &described.module.symbols[header.symbol];
            if options.verify && symbol.wasm.is_exact {
                functions.push(OwnFunction {
                    index,
                    name: symbol.name.to_string(),
                    text_offset: header.text_offset,
                });
            }
        }
        Self { functions }
    }

    pub(crate) fn check(&self, object: &[u8]) -> Result<(), Error> {
        if self.functions.is_empty() {
            return Ok(());
        }
        let faults = find_faults(object);
        let faults = faults.map_err(|error| Error::new(ErrorKind::Module, message(&error)))?;
        for function in &self.functions {
            if let Some(fault) = &faults[function.index] {
                let error = ir_core::Error::new(fault.as_str());
                return Err(Error::in_function(
                    error,
                    &function.name,
                    function.text_offset,
                ));
            }
        }
        Ok(())
    }
}

/// Finds the first fault of each body, or fails if the rest of the object is invalid.
fn find_faults(object: &[u8]) -> wasmparser::Result<Vec<Option<String>>> {
    let mut validator = Validator::new_with_features(WasmFeatures::all());
    let mut faults = Vec::new();
    for payload in Parser::new(0).parse_all(object) {
        if let ValidPayload::Func(function, body) = validator.payload(&payload?)? {
            let checked = function.into_validator(Default::default()).validate(&body);
            faults.push(checked.err().map(|error| fault(&error, &body)));
        }
    }
    Ok(faults)
}

/// Locates an error in its body.
fn fault(error: &wasmparser::Error, body: &FunctionBody) -> String {
    let offset = error.offset().saturating_sub(body.range().start);
    format!("offset {offset:#x}: {}", message(error))
}

fn message(error: &wasmparser::Error) -> String {
    format!("invalid Wasm: {}", error.message())
}
