//! Describes what a preprocessor did: the macros that it defined, and the files that it included.

use ir_core::source::Directive;

use super::File;
use crate::Module;

/// # Describing macros
///
/// Call these in the order in which the preprocessor meets the directives of the current unit. Each
/// `line` is in the file that is being included, or else in the unit's main file. There, line 0 is
/// for a macro that is predefined or comes from the command line.
///
/// ```
/// # let target = dwarfsmith::Target::from_triple("x86_64-unknown-linux-gnu")?;
/// # let mut module = dwarfsmith::Module::new(target);
/// module.file("main.c", "/project");
/// let header = module.file("limits.h", "/project");
/// module.define_macro("NDEBUG", "1", 0);
/// module.begin_include(header, 1);
/// module.define_macro("MAX(a,b)", "((a) > (b) ? (a) : (b))", 3);
/// module.end_include();
/// module.undefine_macro("MAX", 20);
/// # module.write_object(&Default::default())?;
/// # Ok::<(), dwarfsmith::Error>(())
/// ```
impl Module {
    /// Defines a macro from `line` on. Its parameters follow its name without any spaces, as in
    /// `MAX(a,b)`. A debugger expands it by the rules of C.
    pub fn define_macro(&mut self, name: &str, body: &str, line: u32) {
        self.add_directive(Directive::Define {
            line,
            name: name.into(),
            body: body.into(),
        });
    }

    /// Ends a macro's definition at `line`. The name has no parameters here.
    pub fn undefine_macro(&mut self, name: &str, line: u32) {
        let name = name.into();
        self.add_directive(Directive::Undefine { line, name });
    }

    /// Says that `line` includes `file`, whose directives follow up to the matching
    /// [`end_include`](Self::end_include).
    ///
    /// Describe a file that has code even if it has no macros. That tells a debugger which macros
    /// the code sees.
    pub fn begin_include(&mut self, file: File, line: u32) {
        self.add_directive(Directive::Include { line, file: file.0 });
    }

    /// Returns to the file that included the current one.
    pub fn end_include(&mut self) {
        self.add_directive(Directive::EndInclude);
    }

    fn add_directive(&mut self, directive: Directive) {
        let unit = self.unit();
        let macros = self.inner.source.macros.entry(unit).or_default();
        macros.directives.push(directive);
    }
}
