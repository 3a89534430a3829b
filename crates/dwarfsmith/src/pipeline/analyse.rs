//! Runs the analyses of finished code: unwind rows, the frame base, scopes and value tracking.

use call_site::{EntryValues, TailCalls};
use decoder::Description;
use dwarf_writer::{Expressions, FunctionDebug};
use frame_lowering::UnwindRow;
use ir_core::finished::{Function, Scopes};
use ir_core::source::SystemCode;
use ir_core::target::Container;
use ir_core::{Error, Module, SecondaryMap, SymbolId, WindowsUnwindEntry, parallel};
use value_tracking::{Request, Tracked};

use crate::Options;
use crate::build::Given;
use crate::timings::Stopwatch;

/// A function's code, where its variables are, and why they are missing elsewhere.
#[cfg(feature = "command")]
pub(crate) struct Explained {
    pub(crate) code: Function,
    pub(crate) frame_base: frame_lowering::FrameBase,
    pub(crate) scopes: Scopes,
    pub(crate) tracked: Tracked,
}

/// Whether debug information is wanted, and the module has any.
pub(super) fn has_debug_info(module: &Module, options: &Options) -> bool {
    options.debug_info && !module.source.units.is_empty()
}

/// What the analyses of all functions share.
#[derive(Clone, Copy)]
pub(super) struct Analyser<'a> {
    pub(super) module: &'a Module,
    pub(super) options: &'a Options,
    /// The symbols whose addresses a location can name.
    pub(super) can_name: &'a SecondaryMap<SymbolId, bool>,
}

/// A function for the writer.
pub(super) struct Analysed {
    function: dwarf_writer::Function,
    /// Its locations are the client's, so its values need no tracking.
    is_given: bool,
    /// It has tail calls, so its locations are not final until all code is finished.
    awaits_tracking: bool,
}

impl Analyser<'_> {
    /// Works out what the writer needs to know about finished code, unless the client has given it.
    pub(super) fn analyse(
        &self,
        mut code: Function,
        given: Option<Given>,
        system: &SystemCode,
    ) -> Result<Analysed, Error> {
        let target = &self.module.target;
        let (given_locations, unwind) = match given {
            Some(Given { locations, unwind }) => (Some(locations), unwind),
            None => (None, frame_lowering::unwind_rows(&code, target)?),
        };
        if self.options.verify {
            match &given_locations {
                Some(locations) => decoder::check_ranges(&code, locations, &unwind, target)?,
                None => decoder::check_effects(&code, &unwind, target)?,
            }
        }
        let scopes = self.scopes(&mut code, system);
        let is_given = given_locations.is_some();
        let awaits_tracking = scopes.is_some() && TailCalls::are_in(&code);
        let locations = given_locations.unwrap_or_default();
        let mut function = dwarf_writer::Function {
            frame_base: frame_lowering::dwarf_frame_base(&code, &unwind, target),
            windows_entries: self.windows_entries(&code, &unwind, is_given),
            unwind,
            debug: scopes.map(|scopes| FunctionDebug { scopes, locations }),
            code,
        };
        if !awaits_tracking {
            self.locate(&mut function, is_given, &TailCalls::default());
        }
        Ok(Analysed {
            function,
            is_given,
            awaits_tracking,
        })
    }

    /// A function's entries in the unwind table of Windows, if that is the target's system.
    fn windows_entries(
        &self,
        code: &Function,
        rows: &[UnwindRow],
        is_given: bool,
    ) -> Result<Vec<WindowsUnwindEntry>, Error> {
        let target = &self.module.target;
        let Container::Coff(_) = target.container else {
            return Ok(Vec::new());
        };
        let description = if is_given {
            Description::Ranges
        } else {
            Description::Effects
        };
        let instructions = decoder::observe(code, description, rows, target)?;
        frame_lowering::windows_unwind_entries(code, rows, &instructions, target)
    }

    /// Tracks the functions that had to wait for all the others.
    pub(super) fn complete(&self, mut analysed: Vec<Analysed>) -> Vec<dwarf_writer::Function> {
        if analysed.iter().any(|it| it.awaits_tracking) {
            let code: Vec<_> = analysed.iter().map(|it| &it.function.code).collect();
            let tail_calls = TailCalls::of_code(self.module, &code);
            let waiting = analysed.iter_mut().filter(|it| it.awaits_tracking);
            parallel::for_each(&mut Vec::from_iter(waiting), |it| {
                let mut stopwatch = Stopwatch::start(self.options);
                self.locate(&mut it.function, it.is_given, &tail_calls);
                stopwatch.lap("track");
            });
        }
        analysed.into_iter().map(|it| it.function).collect()
    }

    /// Fills in a function's locations or vets the given ones, and frees what that took.
    fn locate(
        &self,
        function: &mut dwarf_writer::Function,
        is_given: bool,
        tail_calls: &TailCalls,
    ) {
        match &mut function.debug {
            Some(debug) if is_given => call_site::drop_unsafe_entry_values(
                &mut debug.locations,
                &function.code,
                &self.module.source,
                self.entry_values(),
                tail_calls,
            ),
            Some(debug) => {
                let request = self.request(&function.code, &debug.scopes);
                debug.locations = self.track(request, tail_calls).locations;
            }
            None => {}
        }
        function.condense();
    }

    /// Tracks all of a module's functions, and also asks why their variables are missing.
    #[cfg(feature = "command")]
    pub(super) fn explain(
        &self,
        functions: Vec<(Function, frame_lowering::FrameBase)>,
    ) -> Vec<Option<Explained>> {
        let all_code: Vec<_> = functions.iter().map(|(code, _)| code).collect();
        let tail_calls = TailCalls::of_code(self.module, &all_code);
        let system = super::system::system_code(self.module, self.options);
        let explain = |(mut code, frame_base): (Function, _)| {
            let mut stopwatch = Stopwatch::start(self.options);
            let scopes = self.scopes(&mut code, &system)?;
            let mut request = self.request(&code, &scopes);
            request.wants_gaps = true;
            let tracked = self.track(request, &tail_calls);
            stopwatch.lap("track");
            Some(Explained {
                code,
                frame_base,
                scopes,
                tracked,
            })
        };
        parallel::map_in_turn(functions, explain)
    }

    /// The scopes and stops of a function, or `None` if it gets no debug information.
    fn scopes(&self, code: &mut Function, system: &SystemCode) -> Option<Scopes> {
        if !has_debug_info(self.module, self.options) {
            return None;
        }
        let entity = code.header.entity?;
        let source = &self.module.source;
        let stops = dwarf_writer::choose_stops(code, source, system);
        Some(Scopes::with_stops(code, entity, source, stops))
    }

    fn request<'a>(&'a self, function: &'a Function, scopes: &'a Scopes) -> Request<'a> {
        Request {
            function,
            scopes,
            source: &self.module.source,
            symbols: &self.module.symbols,
            target: &self.module.target,
            has_operation: self.expressions().has_operation,
            can_name: self.can_name,
            wants_gaps: false,
        }
    }

    fn track(&self, request: Request, tail_calls: &TailCalls) -> Tracked {
        call_site::track(request, self.entry_values(), tail_calls)
    }

    fn entry_values(&self) -> EntryValues {
        if !self.expressions().has_entry_values {
            EntryValues::Nowhere
        } else if self.options.inlined_entry_values {
            EntryValues::Everywhere
        } else {
            EntryValues::OutsideInlinedCalls
        }
    }

    /// What DWARF expressions can say in the target's container.
    fn expressions(&self) -> Expressions {
        Expressions::of(&self.module.target.container)
    }
}
