//! Windows with the GNU tools, whose objects are COFF.

use target_lexicon::{Environment, OperatingSystem, Triple};

use super::{Container, RelocationNumbers, Target};

/// What a COFF object says of its target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Coff {
    pub relocations: RelocationNumbers,
}

/// Makes a target for ELF into that of Windows, or says why the triple is not one that we take.
pub(super) fn adapt(target: &mut Target, triple: &Triple) -> Result<(), &'static str> {
    let is_gnu = matches!(triple.environment, Environment::Gnu | Environment::GnuLlvm);
    if triple.operating_system != OperatingSystem::Windows || !is_gnu {
        return Err(
            "we write COFF for `windows-gnu` and `windows-gnullvm`, whose tools read DWARF",
        );
    }
    target.container = Container::Coff(Coff { relocations: &[] });
    Ok(())
}
