//! Writes a program as `.dsir` text.

use std::collections::BTreeSet;
use std::fmt;

use gimli::constants::{DW_ATE_float, DW_ATE_signed, DW_ATE_unsigned, DW_LANG_C11};

use super::{
    Access, Action, Binding, Block, BlockId, Bound, ByValue, Edge, EntityId, EntityKind, Exit,
    Fragment, Function, Inst, Operand, Position, Program, REGION_SIZE, Recipe, SOURCE_FILE,
    SYSTEM_FOLDER, ScopeId, Slot, Style, Symbol, Type, ValueId,
};

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Function(index) => write!(f, "f{index}"),
            Self::Global(index) => write!(f, "g{index}"),
            Self::Table => f.write_str("table"),
            Self::Revealed => f.write_str("revealed"),
        }
    }
}

/// Spells each item, with commas between them.
fn list<T>(items: impl IntoIterator<Item = T>, spell: impl FnMut(T) -> String) -> String {
    let spellings: Vec<String> = items.into_iter().map(spell).collect();
    spellings.join(", ")
}

/// Spells the lanes of a constant vector.
fn lanes(ty: Type, bits: u128) -> String {
    list(0..ty.lane_count(), |index| {
        format!("{:#x}", ty.lane_of(bits, index))
    })
}

/// `text` if the condition holds, and otherwise nothing.
fn text_if(condition: bool, text: &str) -> &str {
    if condition { text } else { "" }
}

/// What stands between `load` or `store` and its operands.
fn access_prefix(access: Access) -> &'static str {
    match access {
        Access::Plain => "",
        Access::Immutable => "immutable ",
        Access::Volatile => "volatile ",
        Access::Relaxed => "relaxed ",
        Access::AcquireRelease => "acq_rel ",
        Access::Sequential => "seq_cst ",
    }
}

/// What follows the parameter or argument with this index, to say how it is passed.
fn passing(by_value: &[ByValue], index: usize) -> String {
    match by_value.iter().find(|parameter| parameter.index == index) {
        Some(ByValue { size, .. }) => format!(" byval size={size} align=8"),
        None => String::new(),
    }
}

/// The name of the source type for a variable.
fn type_name(ty: Type) -> String {
    if ty.is_pointer() {
        format!("pointer{}", ty.bits())
    } else {
        ty.to_string()
    }
}

/// The line that defines the source type for a variable.
fn type_definition(ty: Type, address_size: usize) -> String {
    let name = type_name(ty);
    let size = ty.bytes();
    let encoding = match ty {
        Type::Pointer(_) if size == address_size as u64 => {
            return format!("!{name} = pointer size={size}");
        }
        Type::Pointer(_) => return format!("!{name} = struct name=\"view\" size={size}"),
        Type::Vector { count, .. } => {
            let lane = ty.lane();
            let range = format!("!{name}_range = subrange count={count}");
            return format!(
                "{range}\n!{name} = array vector size={size} type=!{lane} [!{name}_range]"
            );
        }
        Type::Int(_) if !size.is_power_of_two() || size > 16 => {
            return format!("!{name} = struct name=\"{name}\" size={size}");
        }
        // Signedness goes by the size, so that programs have both kinds.
        Type::Int(_) if size == 1 || size == 4 => DW_ATE_signed.0,
        Type::Int(_) => DW_ATE_unsigned.0,
        Type::Float(_) => DW_ATE_float.0,
    };
    format!("!{name} = base name=\"{name}\" size={size} encoding={encoding}")
}

impl Program {
    /// The whole program as a `.dsir` module.
    pub(crate) fn text(&self, triple: &str) -> String {
        let mut lines = vec![
            "dsir 1".into(),
            format!("target \"{triple}\""),
            format!("file0 = \"{SOURCE_FILE}\" directory=\"/src\""),
            format!("file1 = \"system.h\" directory=\"{SYSTEM_FOLDER}\""),
        ];
        self.print_unit(&mut lines);
        lines.extend(self.entity_ids().map(|id| self.entity_definition(id)));
        self.print_types(&mut lines);
        self.print_data(&mut lines);
        for (symbol, function) in self.function_symbols().zip(&self.functions) {
            let printer = Printer {
                program: self,
                function,
            };
            printer.print_function(symbol, &mut lines);
        }
        lines.join("\n") + "\n"
    }

    /// Defines the unit, and a variable for each global of a front end's program.
    fn print_unit(&self, lines: &mut Vec<String>) {
        let unit = format!("!unit = unit file=file0 language={}", DW_LANG_C11.0);
        if self.style == Style::Ssa {
            lines.push(unit);
            return;
        }
        let members = list(self.global_symbols(), |global| format!("!{global}"));
        lines.push(format!("{unit} [{members}]"));
        lines.push(format!(
            "!region = struct name=\"region\" size={REGION_SIZE}"
        ));
        for global in self.global_symbols() {
            lines.push(format!(
                "!{global} = variable name=\"{global}\" type=!region"
            ));
            lines.push(format!("global !{global} at @{global}"));
        }
    }

    fn entity_definition(&self, id: EntityId) -> String {
        let entity = &self.entities[id];
        let name = &entity.name;
        let line = entity.line;
        let file = if entity.is_system { "file1" } else { "file0" };
        let parent = match entity.parent {
            Some(parent) => self.entities[parent].name.as_str(),
            None => "",
        };
        match entity.kind {
            EntityKind::Function => {
                let variables = self.entity_ids().filter(|&it| self.is_variable_of(it, id));
                let members = list(variables, |it| format!("!{}", self.entities[it].name));
                let attributes = format!("name=\"{name}\" file={file} line={line} unit=!unit");
                format!("!{name} = function {attributes} [{members}]")
            }
            EntityKind::Block => format!("!{name} = block in !{parent} file={file} line={line}"),
            EntityKind::Variable { ty, argument } => {
                let ty = type_name(ty);
                let common = format!("in !{parent} name=\"{name}\" line={line} type=!{ty}");
                match argument {
                    Some(number) => format!("!{name} = parameter {common} argument={number}"),
                    None => format!("!{name} = variable {common}"),
                }
            }
        }
    }

    /// Whether an entity is a variable of a function, or of one of that function's blocks.
    fn is_variable_of(&self, id: EntityId, function: EntityId) -> bool {
        let ancestors = std::iter::successors(Some(id), |&inner| self.entities[inner].parent);
        let is_variable = matches!(self.entities[id].kind, EntityKind::Variable { .. });
        is_variable && ancestors.last() == Some(function)
    }

    /// Defines each type that some variable has, once.
    fn print_types(&self, lines: &mut Vec<String>) {
        let mut definitions = BTreeSet::new();
        for entity in &self.entities {
            if let EntityKind::Variable { ty, .. } = entity.kind {
                definitions.insert(type_definition(ty, self.address_size()));
                definitions.insert(type_definition(ty.lane(), self.address_size()));
            }
        }
        lines.extend(definitions);
    }

    fn print_data(&self, lines: &mut Vec<String>) {
        for (index, bytes) in self.globals.iter().enumerate() {
            let symbol = Symbol::Global(index);
            let writable = text_if(self.read_only_global != Some(index), " writable");
            let bytes = bytes.map(|byte| format!("{byte:02x}")).join(" ");
            lines.push(format!("data @{symbol} internal align=16{writable} {{"));
            lines.push(format!("  <{bytes}>"));
            lines.push("}".into());
        }
        let revealed = Symbol::Revealed;
        lines.push(format!("data @{revealed} internal size=8 align=8 writable"));
        let table = Symbol::Table;
        lines.push(format!("data @{table} internal align=8 writable {{"));
        let zeros = vec!["00"; self.address_size()].join(" ");
        for function in self.function_symbols() {
            lines.push(format!("  <{zeros}> reloc 0 @{function}"));
        }
        lines.push("}".into());
    }
}

/// Prints one function. Each method that returns a string spells the thing that it is named for.
struct Printer<'a> {
    program: &'a Program,
    function: &'a Function,
}

impl Printer<'_> {
    fn print_function(&self, symbol: Symbol, lines: &mut Vec<String>) {
        self.print_declarations(lines);
        lines.push(self.header(symbol));
        if let Some(accessor) = self.function.accessor {
            let pointer = Operand::Value(self.function.blocks[BlockId::ENTRY].params[0]);
            let pointer = self.operand(pointer);
            let read_only = text_if(!accessor.writes, " read_only");
            lines.push(format!("  unaliased {pointer}{read_only} lasting"));
        }
        for (slot, Slot { size, align, .. }) in self.function.slots.iter().enumerate() {
            lines.push(format!("  slot{slot} = local size={size} align={align}"));
        }
        for (index, block) in self.function.blocks.iter().enumerate() {
            lines.push(self.block_header(BlockId(index), block));
            for (index, inst) in block.insts.iter().enumerate() {
                match *inst {
                    Inst::Code(Action::Statement, position) if self.program.hides_statements => {
                        lines.extend(self.hidden_statement(block, index, position));
                    }
                    _ => lines.push(format!("  {}", self.inst(inst))),
                }
            }
            let suffix = self.suffix(block.exit_position);
            lines.push(format!("  {}{suffix}", self.exit(block)));
        }
        lines.push("}".into());
    }

    /// A statement shows by the line of the code after it. If there is none, or only a jump, dead
    /// code stands in.
    fn hidden_statement(&self, block: &Block, index: usize, position: Position) -> Option<String> {
        let line = position.line;
        let has_code = match block.insts.get(index + 1) {
            Some(Inst::Code(_, next)) => next.line == line,
            Some(Inst::Let(_) | Inst::Bind(_)) => false,
            None => block.exit_position.line == line && !matches!(block.exit, Exit::Jump),
        };
        let suffix = self.suffix(position);
        (!has_code).then(|| format!("  %dead{line}: i32 = add i32 1, i32 1{suffix}"))
    }

    /// Declares the function's inlined calls and labels, which stand outside it.
    fn print_declarations(&self, lines: &mut Vec<String>) {
        let scopes = self.function.scopes.iter();
        let mut calls = BTreeSet::new();
        for call in scopes.filter_map(|scope| scope.inlined_at) {
            calls.insert(format!("^call{} = {}", call.line, self.position(call)));
        }
        lines.extend(calls);
        for label in self.function.blocks.iter().filter_map(|block| block.label) {
            lines.push(format!("declare label @label{label} private"));
        }
    }

    fn header(&self, symbol: Symbol) -> String {
        let function = self.function;
        let params = function.blocks[BlockId::ENTRY].params.iter().enumerate();
        let params = list(params, |(index, &param)| {
            self.definition(param) + &passing(&function.by_value, index)
        });
        let results = list(&function.results, Type::to_string);
        let arrow = text_if(!results.is_empty(), " -> ");
        let entity = self.program.name_of(function);
        let mut flags = text_if(function.has_frame_pointer, " frame_pointer").to_owned();
        if let Some(attribute) = function.attribute {
            flags += &format!(" {attribute}");
        }
        if !self.program.extensions.is_empty() {
            flags += &format!(" extensions=[{}]", self.program.extensions);
        }
        format!(
            "function @{symbol}({params}){arrow}{results} entity=!{entity} reorderable{flags} {{"
        )
    }

    fn block_header(&self, id: BlockId, block: &Block) -> String {
        let mut text = format!("b{id}");
        // The entry's parameters are in the function's header.
        if id != BlockId::ENTRY && !block.params.is_empty() {
            text += &format!("({})", self.definitions(&block.params));
        }
        if let Some(label) = block.label {
            text += &format!(" label=@label{label}");
        }
        text + text_if(block.is_cold, " cold") + ":"
    }

    fn inst(&self, inst: &Inst) -> String {
        match inst {
            Inst::Code(action, position) => self.action(action) + &self.suffix(*position),
            Inst::Let(value) => format!("let {}", self.computation(*value)),
            Inst::Bind(binding) => self.binding(binding),
        }
    }

    fn action(&self, action: &Action) -> String {
        let operands = self.operands(&action.operands());
        match *action {
            Action::Statement => "statement".into(),
            Action::Compute(value) => self.computation(value),
            Action::Load { result, access, .. } => {
                let result = self.definition(result);
                format!("{result} = load {}{operands}", access_prefix(access))
            }
            Action::Store { access, .. } => format!("store {}{operands}", access_prefix(access)),
            Action::Call {
                ref results,
                callee,
                ref args,
                is_tail,
            } => {
                let results = self.definitions(results);
                let equals = text_if(!results.is_empty(), " = ");
                let args = self.arguments(callee, args);
                let promises = self.promises(callee);
                let callee = self.operand(callee);
                let tail = text_if(is_tail, " tail");
                format!("{results}{equals}call {callee}({args}){tail}{promises}")
            }
            Action::Copy { may_overlap, .. } if may_overlap => format!("memmove {operands}"),
            Action::Copy { .. } => format!("memcopy {operands}"),
            Action::Fill { .. } => format!("memset {operands}"),
            Action::Allocate {
                result,
                size,
                align,
            } => {
                let result = self.definition(result);
                let align = self.operand(Operand::Constant(self.function.type_of(size), align));
                format!("{result} = allocate {operands}, {align}")
            }
            Action::Reveal(_) => format!("store volatile {operands}, @{}", Symbol::Revealed),
        }
    }

    /// Only a direct call repeats what its callee promises.
    fn promises(&self, callee: Operand) -> String {
        let Operand::Symbol(Symbol::Function(index), _) = callee else {
            return String::new();
        };
        let Some(accessor) = self.program.functions[index].accessor else {
            return String::new();
        };
        let pointer = text_if(!accessor.writes, "0, ");
        let confined = text_if(accessor.is_confined, " confined");
        format!(" borrowed=[0] unwritten=[{pointer}1]{confined}")
    }

    /// Only a direct call passes anything by value.
    fn arguments(&self, callee: Operand, args: &[Operand]) -> String {
        let by_value = match callee {
            Operand::Symbol(Symbol::Function(index), _) => &self.program.functions[index].by_value,
            _ => &[][..],
        };
        list(args.iter().enumerate(), |(index, &arg)| {
            self.operand(arg) + &passing(by_value, index)
        })
    }

    /// A value's definition, with its recipe if it has one.
    fn computation(&self, value: ValueId) -> String {
        let definition = self.definition(value);
        match &self.function.values[value].recipe {
            Some(Recipe { op, operands }) => {
                format!("{definition} = {op} {}", self.operands(operands))
            }
            None => definition,
        }
    }

    fn binding(&self, binding: &Binding) -> String {
        let variable = self.function.variables[binding.variable];
        let instance = self.instance(variable.entity, variable.scope);
        let fragment = match binding.fragment {
            Some(Fragment { offset, bits }) => format!("[{offset}, {bits}]"),
            None => String::new(),
        };
        let to = match binding.to {
            Bound::Unknown => "unknown".into(),
            Bound::Undefined(ty) => format!("= {ty} undef"),
            Bound::Value(operand) => format!("= {}", self.operand(operand)),
            Bound::Memory(address) => format!("at {}", self.operand(address)),
            Bound::Lost(value) | Bound::NextResult(value) => format!("= %{value}"),
            Bound::NextLoad { result, .. } => format!("= %{result}"),
        };
        format!("bind {instance}{fragment} {to}")
    }

    fn exit(&self, block: &Block) -> String {
        let operands = self.operands(block.exit.operands());
        let edges = list(block.edges.iter().enumerate(), |(index, edge)| {
            let cases = match &block.exit {
                Exit::Switch(_, cases) | Exit::Table(_, cases) => &cases[index][..],
                _ => &[],
            };
            self.edge(edge, cases)
        });
        match block.exit {
            Exit::Jump => format!("jump {edges}"),
            Exit::Return(_) => format!("return {operands}"),
            Exit::Branch(_) => format!("branch {operands}, {edges}"),
            Exit::Switch(..) => format!("switch {operands}, {edges}"),
            Exit::Table(..) => format!("table {operands}, {edges}"),
            Exit::Indirect(_) => format!("indirect {operands}, {edges}"),
        }
    }

    fn edge(&self, edge: &Edge, cases: &[u64]) -> String {
        let mut text = format!("b{}", edge.target);
        if !edge.args.is_empty() {
            text += &format!("({})", self.operands(&edge.args));
        }
        if !cases.is_empty() {
            text += &format!(" [{}]", list(cases, u64::to_string));
        }
        text
    }

    fn definition(&self, value: ValueId) -> String {
        format!("%{value}: {}", self.function.values[value].ty)
    }

    fn definitions(&self, values: &[ValueId]) -> String {
        list(values, |&value| self.definition(value))
    }

    fn operands(&self, operands: &[Operand]) -> String {
        list(operands, |&operand| self.operand(operand))
    }

    fn operand(&self, operand: Operand) -> String {
        match operand {
            Operand::Value(id) | Operand::Recomputed(id) => {
                let value = &self.function.values[id];
                match &value.recipe {
                    Some(Recipe { op, operands }) if value.is_inline => {
                        format!("{} {op}({})", value.ty, self.operands(operands))
                    }
                    _ => format!("%{id}"),
                }
            }
            Operand::Constant(ty, bits) => format!("{ty} {bits:#x}"),
            Operand::Lanes(ty, bits) => format!("{ty} [{}]", lanes(ty, bits)),
            Operand::Indices(count, bits) => {
                format!("v{count}i32 [{}]", lanes(Type::Int(8).times(count), bits))
            }
            Operand::Symbol(symbol, 0) => format!("@{symbol}"),
            Operand::Symbol(symbol, offset) => format!("@{symbol}+{offset}"),
            Operand::Slot(slot, offset) => format!("slot{slot}+{offset}"),
            Operand::Label(label) => format!("@label{label}"),
        }
    }

    /// The end of a line of code. Code on line 0 has no position.
    fn suffix(&self, position: Position) -> String {
        match position.line {
            0 => String::new(),
            _ => format!(" at {}", self.position(position)),
        }
    }

    fn position(&self, Position { line, scope }: Position) -> String {
        let entity = self.function.scopes[scope].entity;
        format!("{line}:1 in {}", self.instance(entity, scope))
    }

    /// An entity, followed by the inlined call that `scope` is in.
    fn instance(&self, entity: EntityId, scope: ScopeId) -> String {
        let name = &self.program.entities[entity].name;
        match self.function.scopes[scope].inlined_at {
            Some(call) => format!("!{name}^call{}", call.line),
            None => format!("!{name}"),
        }
    }
}
