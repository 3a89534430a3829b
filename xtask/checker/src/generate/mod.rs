//! Makes a random program from a seed.
//!
//! Invariant: the program ends after a few thousand instructions, and every operation in it is defined for
//! whatever its operands hold, whether or not it runs.

mod bindings;
mod calls;
mod control;
mod memory;
mod random;
mod values;

use random::Random;

use crate::program::{Action, Block, Edge, Entity, EntityKind, Exit, Function, Inst, Op, Operand};
use crate::program::{Position, Program, Scope, Symbol, Type, Value};

/// Roughly how many SSA instructions a program runs.
const BUDGET: usize = 1800;

pub(crate) fn generate(seed: u64, address_bits: u32) -> Program {
    let mut random = Random(seed);
    let mut generator = Generator {
        types: values::palette(&mut random),
        pressure: random.pick(&[2, 6, 12, 24]),
        binding_chance: random.pick(&[30, 50, 80]),
        random,
        pointer: Type::Pointer(address_bits),
        size: Type::Int(address_bits),
        program: Program::default(),
        inlinable: Vec::new(),
        costs: Vec::new(),
        line: 0,
        body: Body::default(),
    };
    for _ in 0..3 {
        generator
            .program
            .globals
            .push(std::array::from_fn(|_| generator.random.bits() as u8));
    }
    generator.declare_inlinable();
    for index in 0..generator.random.between(2, 5) {
        let (parameters, results) = generator.signature();
        let budget = generator.random.between(10, 70 + 70 * index);
        generator.function(&parameters, results, budget);
    }
    generator.function(&[], vec![Type::I64], BUDGET);
    generator.program
}

struct Generator {
    random: Random,
    pointer: Type,
    /// The type of sizes and offsets.
    size: Type,
    /// The few types that this program computes with.
    types: Vec<Type>,
    /// At most how many values a function keeps alive until it returns.
    pressure: usize,
    binding_chance: usize,
    program: Program,
    /// Function entities that have no code of their own.
    inlinable: Vec<usize>,
    /// How many instructions each finished function may run.
    costs: Vec<usize>,
    line: u32,
    body: Body,
}

/// The function being built.
#[derive(Default)]
struct Body {
    function: Function,
    block: usize,
    scope: usize,
    /// The operands whose definitions dominate this point.
    pool: Vec<Operand>,
    /// Values that were computed on other paths.
    strays: Vec<usize>,
    spelling: Spelling,
    /// How often the code at this point may run for each call.
    weight: usize,
    cost: usize,
    budget: usize,
    depth: usize,
}

/// What becomes of an operation.
#[derive(Clone, Copy, Default, PartialEq)]
enum Spelling {
    #[default]
    Instruction,
    Let,
    Inline,
}

impl Generator {
    fn is_in_main(&self) -> bool {
        self.body.budget == BUDGET
    }

    fn function(&mut self, parameters: &[Type], results: Vec<Type>, budget: usize) {
        let name = Symbol::Function(self.program.functions.len()).to_string();
        let entity = self.declare(Some(name), EntityKind::Function, None);
        let scopes = vec![Scope {
            entity,
            parent: None,
            site: None,
        }];
        let (has_frame_pointer, address_bits) = (self.random.chance(20), self.pointer.bits());
        let function = Function {
            results,
            scopes,
            has_frame_pointer,
            address_bits,
            ..Function::default()
        };
        self.body = Body {
            function,
            weight: 1,
            budget,
            ..Body::default()
        };
        let entry = self.new_block(parameters);
        self.begin_function(entry);
        if !self.is_in_main() && self.random.chance(35) {
            self.early_exit();
        }
        while self.body.cost < budget {
            self.statement();
            if self.is_in_main() && self.random.chance(15) {
                self.call();
            }
        }
        self.leave(self.pressure);
        self.costs.push(self.body.cost);
        self.program
            .functions
            .push(std::mem::take(&mut self.body.function));
    }

    fn statements(&mut self, most: usize) {
        for _ in 0..self.random.between(0, most) {
            self.statement();
        }
    }

    fn statement(&mut self) {
        let may_nest = self.body.depth < 4 && self.body.cost < self.body.budget;
        self.body.depth += 1;
        match self.random.below(if may_nest { 100 } else { 78 }) {
            0..36 => {
                let ty = self.number_type();
                let value = self.compute(ty);
                self.describe(value);
            }
            36..39 => self.chain(),
            39..46 => self.load(),
            46..50 => self.store(),
            50..52 => self.change_memory(),
            52..54 => self.stack_memory(),
            54..60 => self.call(),
            60..63 => self.absorb(2),
            63..78 => self.bind_anything(),
            78..84 => self.diamond(),
            84..86 => self.switch(),
            86 => self.indirect_branch(),
            87..91 => self.natural_loop(),
            91..93 => self.irreducible_loop(),
            93..97 => self.lexical_block(),
            _ => self.inlined_call(),
        }
        self.body.depth -= 1;
    }

    fn next_line(&mut self) -> u32 {
        self.line += 1;
        self.line
    }

    fn next_position(&mut self) -> Position {
        self.body.cost += self.body.weight;
        Position {
            line: self.next_line(),
            scope: self.body.scope,
        }
    }

    fn declare(&mut self, name: Option<String>, kind: EntityKind, parent: Option<usize>) -> usize {
        let (index, line) = (self.program.entities.len(), self.next_line());
        let name = name.unwrap_or_else(|| format!("v{index}"));
        self.program.entities.push(Entity {
            name,
            kind,
            parent,
            line,
        });
        index
    }

    fn type_of(&self, operand: Operand) -> Type {
        self.body.function.type_of(operand)
    }

    fn new_value(&mut self, ty: Type) -> usize {
        self.body.function.values.push(Value {
            ty,
            recipe: None,
            is_inline: false,
        });
        self.body.function.values.len() - 1
    }

    fn insts(&mut self) -> &mut Vec<Inst> {
        &mut self.body.function.blocks[self.body.block].insts
    }

    fn emit(&mut self, action: Action) {
        let position = self.next_position();
        self.insts().push(Inst::Code(action, position));
    }

    fn apply(&mut self, op: Op, ty: Type, operands: &[Operand]) -> Operand {
        let value = self.new_value(ty);
        self.body.function.values[value].recipe = Some((op, operands.to_vec()));
        match self.body.spelling {
            Spelling::Let => self.insts().push(Inst::Let(value)),
            Spelling::Inline => self.body.function.values[value].is_inline = true,
            Spelling::Instruction => {
                self.emit(Action::Compute(value));
                // A computed address may point into the middle of a region.
                self.body
                    .pool
                    .extend((!ty.is_pointer()).then_some(Operand::Value(value)));
                return Operand::Value(value);
            }
        }
        Operand::Recomputed(value)
    }

    fn new_block(&mut self, types: &[Type]) -> usize {
        let params = types.iter().map(|&ty| self.new_value(ty)).collect();
        self.body.function.blocks.push(Block {
            params,
            ..Block::default()
        });
        self.body.function.blocks.len() - 1
    }

    /// Goes on in a block, and returns its parameters.
    fn switch_to(&mut self, block: usize) -> Vec<Operand> {
        self.body.block = block;
        let params: Vec<_> = self.body.function.blocks[block]
            .params
            .iter()
            .copied()
            .map(Operand::Value)
            .collect();
        self.body.pool.extend(&params);
        params
    }

    fn end_block(&mut self, exit: Exit, edges: Vec<Edge>) {
        let position = self.next_position();
        let block = &mut self.body.function.blocks[self.body.block];
        (block.exit, block.exit_position, block.edges) = (exit, position, edges);
    }
}
