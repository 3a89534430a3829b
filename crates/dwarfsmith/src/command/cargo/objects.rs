//! Makes the objects that take the place of a crate's bitcode.
//!
//! The wrapper and the linker's stand-in may both need them, so what one learns is left in files.

use std::fmt::Write;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use super::lld::Lld;
use super::plan::{Crate, Mode, file_stem};
use super::system_code::system_files;
use super::{file_error, own_path};
use crate::command::assembler::Assembler;
use crate::command::files;
use crate::command::source_line::source_line;
use crate::command::threads::Threads;
use crate::{Error, Module, Options};

const BITCODE_MAGIC: &[u8] = b"BC\xc0\xde";

/// The file in the temporary folder that says why a module was left to LLVM.
const REFUSAL_FILE: &str = "refusal";

pub(super) struct Objects<'a> {
    krate: &'a Crate<'a>,
    /// The wrapper's temporary folder.
    folder: &'a Path,
    threads: &'a Threads,
}

impl<'a> Objects<'a> {
    pub(super) fn new(krate: &'a Crate, folder: &'a Path, threads: &'a Threads) -> Self {
        Self {
            krate,
            folder,
            threads,
        }
    }

    /// Why LLVM's backend made one of the objects, if it did.
    pub(super) fn refusal(&self) -> Option<String> {
        fs::read_to_string(self.folder.join(REFUSAL_FILE)).ok()
    }

    /// The object for the crate's module at `index`, or `None` if that is an object already.
    pub(super) fn in_place_of(
        &self,
        index: usize,
        bitcode: &[u8],
    ) -> Result<Option<Vec<u8>>, String> {
        if !bitcode.starts_with(BITCODE_MAGIC) {
            return Ok(None);
        }
        let cache = Cache::new(index, bitcode, self)?;
        if let Some(object) = cache.read() {
            return Ok(Some(object));
        }
        let ir = self.read_ir(index, bitcode)?;
        let object = match self.compile(&ir) {
            Ok(object) => cache.write(object)?,
            Err(error) => {
                let place = error.offset().and_then(|offset| source_line(&ir, offset));
                let place = place.map(|place| place + ": ").unwrap_or_default();
                let reason = format!("{place}{error}");
                files::write(&self.folder.join(REFUSAL_FILE), reason.as_bytes())?;
                Lld::new(bitcode, self.krate, self.folder)?.compile()?
            }
        };
        Ok(Some(object))
    }

    fn read_ir(&self, index: usize, bitcode: &[u8]) -> Result<String, String> {
        // rustc writes no text for the allocator shim.
        if index > 0 {
            let text = Lld::new(bitcode, self.krate, self.folder)?.disassemble()?;
            return Ok(String::from_utf8_lossy(&text).into_owned());
        }
        let mut ir = files::read(&self.krate.ir_file())?;
        if self.krate.embeds_bitcode() {
            embed(bitcode, &mut ir);
        }
        Ok(ir)
    }

    fn compile(&self, ir: &str) -> Result<Vec<u8>, Error> {
        let mode = self.krate.mode;
        self.threads.run(None, || {
            let module = Module::parse(ir)?;
            let options = Options {
                optimise: mode != Mode::Optimised,
                keep_values: mode == Mode::Debug,
                system_folders: system_files(&module.inner.source, mode),
                function_sections: true,
                data_sections: true,
                ..Options::default()
            };
            module.write_object(&Assembler::default().added_to(options))
        })
    }
}

/// Adds a module's bitcode to its text, in the section from which rustc reads it for LTO.
fn embed(bitcode: &[u8], ir: &mut String) {
    let size = bitcode.len();
    *ir += &format!("\n@rustc.embedded.module = private constant [{size} x i8] c\"");
    for byte in bitcode {
        let _ = write!(ir, "\\{byte:02X}");
    }
    *ir += "\", section \".llvmbc\", align 1\n";
}

/// The object that a module had last time. In an incremental build rustc may reuse its bitcode, as
/// it does when only a dependency has changed, and then we reuse the object.
struct Cache {
    path: PathBuf,
    /// A hash of all that the object depends on, with which its file ends.
    key: [u8; 8],
}

impl Cache {
    fn new(index: usize, bitcode: &[u8], objects: &Objects) -> Result<Self, String> {
        let invocation = objects.krate.invocation;
        let compiler = own_path()?;
        let installed = compiler.metadata().and_then(|it| it.modified());
        let mut hasher = DefaultHasher::new();
        installed.map_err(file_error(&compiler))?.hash(&mut hasher);
        objects.krate.more_flags().hash(&mut hasher);
        objects.krate.embeds_bitcode().hash(&mut hasher);
        bitcode.hash(&mut hasher);

        let folder = invocation.value("-Cincremental").map(Path::new);
        let name = format!("dwarfsmith-{}.{index}", file_stem(invocation));
        Ok(Self {
            path: folder.unwrap_or(objects.folder).join(name),
            key: hasher.finish().to_le_bytes(),
        })
    }

    fn read(&self) -> Option<Vec<u8>> {
        let bytes = fs::read(&self.path).ok()?;
        Some(bytes.strip_suffix(&self.key)?.to_vec())
    }

    /// Stores an object, and gives it back.
    fn write(&self, object: Vec<u8>) -> Result<Vec<u8>, String> {
        files::write(&self.path, &[&object, &self.key[..]].concat())?;
        Ok(object)
    }
}
