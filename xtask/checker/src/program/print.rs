//! Writes a program as `.dsir` text.

use std::collections::BTreeSet;
use std::fmt;

use super::{Action, Binding, Block, Bound, Edge, EntityKind, Exit, Function, Inst};
use super::{Operand, Position, Program, REGION, Symbol, Type};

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

fn list<T>(items: impl IntoIterator<Item = T>, spell: impl FnMut(T) -> String) -> String {
    items.into_iter().map(spell).collect::<Vec<_>>().join(", ")
}

fn type_name(ty: Type) -> String {
    if ty.is_pointer() {
        "pointer".into()
    } else {
        ty.to_string()
    }
}

impl Program {
    pub(crate) fn text(&self, triple: &str) -> String {
        let mut lines = vec![
            format!("dsir 1\ntarget \"{triple}\"\nfile0 = \"random.c\" directory=\"/src\""),
            "!unit = unit file=file0 language=29".into(),
        ];
        self.print_entities(&mut lines);
        for (index, bytes) in self.globals.iter().enumerate() {
            let bytes = bytes.map(|byte| format!("{byte:02x}")).join(" ");
            lines.push(format!(
                "data @{} internal align=16 writable {{\n  <{bytes}>\n}}",
                Symbol::Global(index)
            ));
        }
        lines.push(format!(
            "data @{} internal size=8 align=8 writable",
            Symbol::Revealed
        ));
        lines.push(format!(
            "data @{} internal align=8 writable {{",
            Symbol::Table
        ));
        let blank = vec!["00"; self.address_size()].join(" ");
        let entry = |index| format!("  <{blank}> reloc 0 @{}", Symbol::Function(index));
        lines.extend((0..self.functions.len()).map(entry));
        lines.push("}".into());
        for (index, function) in self.functions.iter().enumerate() {
            Printer {
                program: self,
                function,
            }
            .function(index, &mut lines);
        }
        lines.join("\n") + "\n"
    }

    fn print_entities(&self, lines: &mut Vec<String>) {
        let mut types = BTreeSet::new();
        for (index, entity) in self.entities.iter().enumerate() {
            let (name, line) = (&entity.name, entity.line);
            let parent = entity
                .parent
                .map_or("", |parent| &self.entities[parent].name);
            lines.push(match entity.kind {
                EntityKind::Function => {
                    let owns = |member: &usize| {
                        std::iter::successors(Some(*member), |&inner| self.entities[inner].parent).last() == Some(index)
                            && matches!(self.entities[*member].kind, EntityKind::Variable { .. })
                    };
                    let members = (0..self.entities.len()).filter(owns);
                    let members = list(members, |member| format!("!{}", self.entities[member].name));
                    format!("!{name} = function name=\"{name}\" file=file0 line={line} unit=!unit [{members}]")
                }
                EntityKind::Block => format!("!{name} = block in !{parent} file=file0 line={line}"),
                EntityKind::Variable { ty, argument } => {
                    let (ty_name, size) = (type_name(ty), ty.bytes());
                    types.insert(match ty {
                        Type::Pointer(_) => format!("!{ty_name} = pointer size={size}"),
                        Type::Float(_) => format!("!{ty_name} = base name=\"{ty_name}\" size={size} encoding=4"),
                        _ if !size.is_power_of_two() => format!("!{ty_name} = struct name=\"{ty_name}\" size={size}"),
                        _ => {
                            let encoding = if size == 1 || size == 4 { 5 } else { 7 };
                            format!("!{ty_name} = base name=\"{ty_name}\" size={size} encoding={encoding}")
                        }
                    });
                    let tag = if argument.is_some() { "parameter" } else { "variable" };
                    let argument = argument.map_or(String::new(), |number| format!(" argument={number}"));
                    format!("!{name} = {tag} in !{parent} name=\"{name}\" type=!{ty_name}{argument}")
                }
            });
        }
        lines.extend(types);
    }
}

struct Printer<'a> {
    program: &'a Program,
    function: &'a Function,
}

impl Printer<'_> {
    fn function(&self, index: usize, lines: &mut Vec<String>) {
        let function = self.function;
        let sites = function.scopes.iter().filter_map(|scope| scope.site);
        let sites: BTreeSet<_> = sites
            .map(|site| format!("^call{} = {}", site.line, self.position(site)))
            .collect();
        lines.extend(sites);
        let labels = function.blocks.iter().filter_map(|block| block.label);
        lines.extend(labels.map(|label| format!("declare label @label{label} private")));
        let results = list(&function.results, Type::to_string);
        lines.push(format!(
            "function @{}({}){}{results} entity=!{}{} {{",
            Symbol::Function(index),
            self.definitions(&function.blocks[0].params),
            if results.is_empty() { "" } else { " -> " },
            self.program.entities[function.scopes[0].entity].name,
            if function.has_frame_pointer {
                " frame_pointer"
            } else {
                ""
            },
        ));
        let slots = function.slot_alignments.iter().enumerate();
        lines.extend(
            slots.map(|(slot, align)| format!("  slot{slot} = local size={REGION} align={align}")),
        );
        for (index, block) in function.blocks.iter().enumerate() {
            let has_params = index > 0 && !block.params.is_empty();
            let params = if has_params {
                format!("({})", self.definitions(&block.params))
            } else {
                String::new()
            };
            let label = block
                .label
                .map_or(String::new(), |label| format!(" label=@label{label}"));
            lines.push(format!(
                "b{index}{params}{label}{}:",
                if block.is_cold { " cold" } else { "" }
            ));
            lines.extend(
                block
                    .insts
                    .iter()
                    .map(|inst| format!("  {}", self.inst(inst))),
            );
            lines.push(format!(
                "  {} at {}",
                self.exit(block),
                self.position(block.exit_position)
            ));
        }
        lines.push("}".into());
    }

    fn inst(&self, inst: &Inst) -> String {
        match inst {
            Inst::Code(action, position) => {
                format!("{} at {}", self.action(action), self.position(*position))
            }
            Inst::Let(value) => format!("let {}", self.computation(*value)),
            Inst::Bind(binding) => self.binding(binding),
        }
    }

    fn action(&self, action: &Action) -> String {
        match *action {
            Action::Compute(value) => self.computation(value),
            Action::Load {
                result,
                address,
                access,
            } => {
                format!(
                    "{} = load {access}{}",
                    self.definitions(&[result]),
                    self.operand(address)
                )
            }
            Action::Store {
                value,
                address,
                access,
            } => format!("store {access}{}", self.operands(&[value, address])),
            Action::Call {
                ref results,
                callee,
                ref args,
                is_tail,
            } => format!(
                "{}{}call {}({}){}",
                self.definitions(results),
                if results.is_empty() { "" } else { " = " },
                self.operand(callee),
                self.operands(args),
                if is_tail { " tail" } else { "" }
            ),
            Action::Copy {
                to,
                from,
                size,
                may_overlap,
            } => {
                format!(
                    "{} {}",
                    if may_overlap { "memmove" } else { "memcopy" },
                    self.operands(&[to, from, size])
                )
            }
            Action::Fill { to, byte, size } => {
                format!("memset {}", self.operands(&[to, byte, size]))
            }
            Action::Allocate {
                result,
                size,
                align,
            } => {
                let align = Operand::Constant(self.function.type_of(size), align);
                format!(
                    "{} = allocate {}",
                    self.definitions(&[result]),
                    self.operands(&[size, align])
                )
            }
            Action::Reveal(address) => format!(
                "store volatile {}, @{}",
                self.operand(address),
                Symbol::Revealed
            ),
        }
    }

    fn computation(&self, value: usize) -> String {
        match &self.function.values[value].recipe {
            Some((op, operands)) => format!(
                "{} = {op} {}",
                self.definitions(&[value]),
                self.operands(operands)
            ),
            None => self.definitions(&[value]),
        }
    }

    fn binding(&self, binding: &Binding) -> String {
        let variable = self.function.variables[binding.variable];
        let fragment = binding.fragment.map_or(String::new(), |(offset, bits)| {
            format!("[{offset}, {bits}]")
        });
        let to = match binding.to {
            Bound::Unknown => "unknown".into(),
            Bound::Undefined(ty) => format!("= {ty} undef"),
            Bound::Value(operand) => format!("= {}", self.operand(operand)),
            Bound::Memory(address) => format!("at {}", self.operand(address)),
            Bound::Lost(value)
            | Bound::NextLoad { result: value, .. }
            | Bound::NextResult(value) => {
                format!("= %{value}")
            }
        };
        format!(
            "bind {}{fragment} {to}",
            self.instance(variable.entity, variable.scope)
        )
    }

    fn exit(&self, block: &Block) -> String {
        let edges = list(
            block.edges.iter().enumerate(),
            |(index, edge)| match &block.exit {
                Exit::Switch(_, cases) | Exit::Table(_, cases) if !cases[index].is_empty() => {
                    format!(
                        "{} [{}]",
                        self.edge(edge),
                        list(&cases[index], u64::to_string)
                    )
                }
                _ => self.edge(edge),
            },
        );
        match block.exit {
            Exit::Jump => format!("jump {edges}"),
            Exit::Return(ref results) => format!("return {}", self.operands(results)),
            Exit::Branch(condition) => format!("branch {}, {edges}", self.operand(condition)),
            Exit::Switch(number, _) => format!("switch {}, {edges}", self.operand(number)),
            Exit::Table(number, _) => format!("table {}, {edges}", self.operand(number)),
            Exit::Indirect(address) => format!("indirect {}, {edges}", self.operand(address)),
        }
    }

    fn edge(&self, Edge { target, args }: &Edge) -> String {
        if args.is_empty() {
            format!("b{target}")
        } else {
            format!("b{target}({})", self.operands(args))
        }
    }

    fn definitions(&self, values: &[usize]) -> String {
        list(values, |&value| {
            format!("%{value}: {}", self.function.values[value].ty)
        })
    }

    fn operands(&self, operands: &[Operand]) -> String {
        list(operands, |&operand| self.operand(operand))
    }

    fn operand(&self, operand: Operand) -> String {
        match operand {
            Operand::Value(index) | Operand::Recomputed(index) => {
                let value = &self.function.values[index];
                match &value.recipe {
                    Some((op, operands)) if value.is_inline => {
                        format!("{} {op}({})", value.ty, self.operands(operands))
                    }
                    _ => format!("%{index}"),
                }
            }
            Operand::Constant(ty, bits) => format!("{ty} {bits:#x}"),
            Operand::Symbol(symbol, 0) => format!("@{symbol}"),
            Operand::Symbol(symbol, offset) => format!("@{symbol}+{offset}"),
            Operand::Slot(slot, offset) => format!("slot{slot}+{offset}"),
            Operand::Label(label) => format!("@label{label}"),
        }
    }

    fn position(&self, Position { line, scope }: Position) -> String {
        format!(
            "{line}:1 in {}",
            self.instance(self.function.scopes[scope].entity, scope)
        )
    }

    fn instance(&self, entity: usize, scope: usize) -> String {
        let site = self.function.scopes[scope]
            .site
            .map_or(String::new(), |site| format!("^call{}", site.line));
        format!("!{}{site}", self.program.entities[entity].name)
    }
}
