//! Where a module's tail calls may lead, and what that means for entry values.
//!
//! A debugger finds the call that entered a function by the return address, which a tail call
//! leaves as it is. So if a function can be *re-entered* by way of its own tail calls, its entry
//! values may be those of an earlier call. gdb looks for such a cycle, but misses one that passes
//! through clang's code. lldb does not look. And where gdb cannot follow a tail call, because it is
//! indirect or its callee has no DWARF, it refuses all entry values of the functions before it.
//!
//! We build the graph of tail calls, with two more nodes. *Outside* is all code that the module
//! does not have. It may jump to each *exposed* function: one that another module can name, or
//! whose address is taken. *Pointer* is the destination of indirect calls, and leads to outside.

mod graph;
mod library;
mod scan;

use ir_core::finished::{self, Call};
use ir_core::{EntityRef, Function, Header, Linkage, Module, SymbolId};

use graph::Graph;
use library::is_library_function;
use scan::Destination;

/// The first nodes. One for each symbol follows them.
const OUTSIDE: usize = 0;
const POINTER: usize = 1;
const FIRST_SYMBOL: usize = 2;

/// What is known of the tail calls of one module. The default knows of none.
#[derive(Default)]
pub struct TailCalls {
    /// This is empty if the module has no tail calls.
    nodes: Vec<Node>,
}

#[derive(Clone, Copy, Default)]
struct Node {
    /// The node that a tail call to this one arrives at. It differs for an alias, and for a
    /// function of another module.
    arrival: usize,
    /// The strongly connected component.
    component: usize,
    is_on_cycle: bool,
    reaches_outside: bool,
    reaches_pointer: bool,
    is_reached_from_outside: bool,
    has_dwarf: bool,
}

/// What the graph needs to know about a function.
struct Definition<'a> {
    header: &'a Header,
    destinations: Vec<Destination>,
}

impl TailCalls {
    /// Whether a function has to wait for [`TailCalls::of_code`] before it is tracked.
    pub fn are_in(function: &finished::Function) -> bool {
        scan::tail_calls(function).next().is_some()
    }

    /// The exact graph, from the finished code of all the module's functions.
    pub fn of_code(module: &Module, functions: &[&finished::Function]) -> Self {
        let definitions = functions.iter().map(|function| Definition {
            header: &function.header,
            destinations: scan::tail_calls(function).collect(),
        });
        let in_code = functions.iter().flat_map(|it| scan::taken_addresses(it));
        let in_data = module
            .data
            .iter()
            .flat_map(|it| scan::named_symbols(&it.relocations));
        Self::new(module, definitions.collect(), in_code.chain(in_data))
    }

    /// An estimate from before code is generated, which serves only [`TailCalls::hide_arguments`].
    pub fn foreseen(module: &Module) -> Self {
        let definitions = module.functions.iter().map(|function| Definition {
            header: function.header(),
            destinations: match function {
                Function::Ssa(function) => scan::likely_tail_calls(function).collect(),
                Function::Finished(function) => scan::tail_calls(function).collect(),
                Function::Allocated(_) => Vec::new(),
            },
        });
        Self::new(module, definitions.collect(), std::iter::empty())
    }

    fn new(
        module: &Module,
        definitions: Vec<Definition>,
        taken_addresses: impl Iterator<Item = SymbolId>,
    ) -> Self {
        if definitions.iter().all(|it| it.destinations.is_empty()) {
            return Self::default();
        }
        let mut nodes = vec![Node::default(); FIRST_SYMBOL + module.symbols.len()];
        nodes[POINTER].arrival = POINTER;
        let mut is_defined = vec![false; nodes.len()];
        for Definition { header, .. } in &definitions {
            let node = symbol_node(header.symbol);
            is_defined[node] = true;
            nodes[node].has_dwarf = header.entity.is_some();
        }

        let mut edges = vec![(POINTER, OUTSIDE)];
        for Definition {
            header,
            destinations,
        } in &definitions
        {
            for &destination in destinations {
                let node = destination_node(destination);
                if let Some(symbol) = destination {
                    nodes[node].arrival = arrival(module, symbol, &is_defined);
                }
                edges.push((symbol_node(header.symbol), nodes[node].arrival));
            }
        }
        let symbols = module.symbols.iter();
        let public = symbols.filter(|(_, symbol)| !symbol.linkage.is_local());
        for exposed in public.map(|(id, _)| id).chain(taken_addresses) {
            let original = module.symbols[exposed].alias_of.unwrap_or(exposed);
            edges.push((OUTSIDE, symbol_node(original)));
        }
        follow_edges(&mut nodes, &edges);
        Self { nodes }
    }

    /// Whether the function's tail calls may cost it its entry values, in some debugger.
    pub fn hide_arguments(&self, function: SymbolId) -> bool {
        let node = self.nodes.get(symbol_node(function));
        node.is_some_and(|node| node.reaches_outside || node.is_on_cycle)
    }

    /// Counts the kinds of tail call that a function makes.
    pub(crate) fn of_function(&self, function: &finished::Function) -> Exits<'_> {
        let mut exits = Exits {
            graph: self,
            caller: function.header.symbol,
            returning: 0,
            to_outside: 0,
            to_pointer: 0,
        };
        for destination in scan::tail_calls(function) {
            let callee = self.callee(destination);
            exits.returning += usize::from(exits.comes_back(callee));
            exits.to_outside += usize::from(callee.reaches_outside);
            exits.to_pointer += usize::from(callee.reaches_pointer);
        }
        exits
    }

    fn callee(&self, destination: Destination) -> &Node {
        &self.nodes[self.nodes[destination_node(destination)].arrival]
    }
}

fn symbol_node(symbol: SymbolId) -> usize {
    FIRST_SYMBOL + symbol.index()
}

fn destination_node(destination: Destination) -> usize {
    destination.map_or(POINTER, symbol_node)
}

/// The node that a tail call to a symbol arrives at.
fn arrival(module: &Module, id: SymbolId, is_defined: &[bool]) -> usize {
    let symbol = &module.symbols[id];
    let original = symbol_node(symbol.alias_of.unwrap_or(id));
    if symbol.is_indirect {
        POINTER
    } else if symbol.linkage == Linkage::Weak {
        // The linker may choose another module's definition. If it chooses ours, that is exposed.
        OUTSIDE
    } else if is_defined[original] || is_library_function(&symbol.name) {
        original
    } else {
        OUTSIDE
    }
}

/// Fills in what follows from the edges.
fn follow_edges(nodes: &mut [Node], edges: &[(usize, usize)]) {
    let graph = Graph::new(nodes.len(), edges);
    let components = graph.components();
    let reaches_outside = graph.reaching(OUTSIDE);
    let is_reached_from_outside = graph.reached_from(OUTSIDE);
    // A path by way of outside is only a guess, so it does not count as leading to a pointer.
    let mut known_edges = edges.to_vec();
    known_edges.retain(|&(from, _)| from != OUTSIDE);
    let reaches_pointer = Graph::new(nodes.len(), &known_edges).reaching(POINTER);
    for (index, node) in nodes.iter_mut().enumerate() {
        node.component = components[index];
        node.reaches_outside = reaches_outside[index];
        node.reaches_pointer = reaches_pointer[index];
        node.is_reached_from_outside = is_reached_from_outside[index];
    }
    for &(from, to) in edges {
        nodes[from].is_on_cycle |= components[from] == components[to];
    }
}

/// How many of one function's tail calls may come back to it, or may lead to either special node.
pub(crate) struct Exits<'a> {
    graph: &'a TailCalls,
    caller: SymbolId,
    returning: usize,
    to_outside: usize,
    to_pointer: usize,
}

impl Exits<'_> {
    pub(crate) fn may_reenter(&self) -> bool {
        self.returning > 0
    }

    fn comes_back(&self, callee: &Node) -> bool {
        callee.component == self.graph.nodes[symbol_node(self.caller)].component
    }

    /// Whether a call's arguments may be described by the caller's entry values.
    ///
    /// That is harmless even in a cycle, at the only tail call that can come back. If it does, then
    /// its callee is on the cycle too, and so shows no entry values.
    pub(crate) fn may_forward_entry_values(&self, call: &Call) -> bool {
        let comes_back = call.is_tail && self.comes_back(self.callee(call));
        self.returning == usize::from(comes_back)
    }

    /// Whether another of the function's tail calls may reach this one's callee by a way that a
    /// debugger does not see. It would then take this call's arguments for the real ones.
    pub(crate) fn is_ambiguous(&self, call: &Call) -> bool {
        if !call.is_tail {
            return false;
        }
        let callee = self.callee(call);
        let unseen_ways = if callee.has_dwarf {
            self.to_outside - usize::from(callee.reaches_outside)
        } else {
            // Between two functions of other modules, we rely on those modules' call sites.
            self.to_pointer - usize::from(callee.reaches_pointer)
        };
        callee.is_reached_from_outside && unseen_ways > 0
    }

    /// Whether this is a tail call to code that has no DWARF of ours, and that cannot come back.
    pub(crate) fn is_dead_end(&self, call: &Call) -> bool {
        if !call.is_tail {
            return false;
        }
        let callee = self.callee(call);
        !callee.has_dwarf && !callee.reaches_outside && !callee.is_on_cycle
    }

    fn callee(&self, tail_call: &Call) -> &Node {
        self.graph.callee(scan::destination(tail_call))
    }
}
