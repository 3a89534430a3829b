//! Makes a random program from a seed.
//!
//! Invariant: the program ends after a few thousand instructions, and every operation in it is
//! defined for whatever its operands hold, whether or not it runs.
//!
//! Tests name seeds, and a seed gives the same program only while the order of random draws stays
//! the same.

mod aliasing;
mod bindings;
mod builder;
mod calls;
mod control;
mod front_end;
mod memory;
pub(crate) mod random;
mod values;
mod vectors;

use random::Random;

use crate::program::{
    BlockId, EntityId, EntityKind, Function, Operand, Program, Scope, ScopeId, Style, Symbol, Type,
    ValueId,
};

/// Roughly how many SSA instructions a program runs. It is the budget of `main`.
const PROGRAM_BUDGET: usize = 1800;
const GLOBAL_COUNT: usize = 3;
/// How deep branches, loops and scopes nest.
const MAX_DEPTH: usize = 4;

/// The program that a seed stands for, on a machine whose addresses have this width.
pub(crate) fn generate(seed: u64, address_bits: u32, style: Style, has_vectors: bool) -> Program {
    let mut generator = Generator::new(seed, address_bits);
    if has_vectors {
        generator.vector_types = vectors::choose_types(&mut generator.random);
        let lanes = generator.vector_types.iter().map(|ty| ty.lane());
        generator.types.extend(lanes);
    }
    for _ in 0..GLOBAL_COUNT {
        let bytes = std::array::from_fn(|_| generator.random.bits() as u8);
        generator.program.globals.push(bytes);
    }
    generator.program.style = style;
    generator.stresses_aliasing = style == Style::Ssa && seed % 4 == 1;
    match style {
        Style::Ssa => generate_ssa(generator),
        Style::FrontEnd => front_end::generate(generator),
    }
}

fn generate_ssa(mut generator: Generator) -> Program {
    generator.declare_inlinable_functions();
    if generator.stresses_aliasing {
        generator.accessors();
    }
    // A later function gets a larger budget, so that it can afford to call earlier ones.
    for index in 0..generator.random.between(2, 5) {
        let signature = generator.signature();
        let budget = generator.random.between(10, 70 + 70 * index);
        generator.function(signature, budget);
    }
    let main = Signature {
        parameters: Vec::new(),
        results: vec![Type::I64],
    };
    generator.function(main, PROGRAM_BUDGET);
    generator.program
}

/// A program under construction, and the choices that hold for all of it.
struct Generator {
    random: Random,
    pointer_type: Type,
    /// The type of sizes and offsets.
    size_type: Type,
    /// The few types that this program computes with.
    types: Vec<Type>,
    /// Its vector types, if it has any.
    vector_types: Vec<Type>,
    /// The most values that a function keeps alive until it returns.
    register_pressure: usize,
    /// The percentage of new values that a variable is bound to.
    binding_chance: usize,
    /// Whether many statements are those of `aliasing`.
    stresses_aliasing: bool,
    program: Program,
    /// Function entities that have no code of their own.
    inlinable: Vec<EntityId>,
    /// How many instructions each finished function may run.
    costs: Vec<usize>,
    /// The last line number that was given out.
    line: u32,
    is_in_system_code: bool,
    body: Body,
}

struct Signature {
    parameters: Vec<Type>,
    results: Vec<Type>,
}

/// The function being built, and the point in it at which code is added.
#[derive(Default)]
struct Body {
    function: Function,
    block: BlockId,
    scope: ScopeId,
    /// The operands whose definitions dominate this point.
    available: Vec<Operand>,
    /// The values that were defined on other paths.
    out_of_reach: Vec<ValueId>,
    /// The slots whose addresses only the statements of `aliasing` use.
    private_slots: Vec<Operand>,
    scheduling: Scheduling,
    /// How often the code at this point may run for each call.
    frequency: usize,
    /// How many instructions a call may have run by this point.
    cost: usize,
    /// The cost at which the function is complete.
    budget: usize,
    /// How many statements enclose this point.
    depth: usize,
    /// In a front end's program, the line of the statement being built, or 0 between statements.
    statement_line: u32,
}

/// What becomes of a new pure operation.
#[derive(Clone, Copy, Default, PartialEq)]
enum Scheduling {
    /// An instruction computes it.
    #[default]
    Instruction,
    /// A `let` names it, and only bindings use it.
    Let,
    /// It is written out in the binding that uses it.
    Inline,
}

impl Generator {
    fn new(seed: u64, address_bits: u32) -> Self {
        let mut random = Random::new(seed);
        let types = values::choose_types(&mut random);
        let register_pressure = random.pick(&[2, 6, 12, 24]);
        let binding_chance = random.pick(&[30, 50, 80]);
        Self {
            random,
            pointer_type: Type::Pointer(address_bits),
            size_type: Type::Int(address_bits),
            types,
            vector_types: Vec::new(),
            register_pressure,
            binding_chance,
            stresses_aliasing: false,
            program: Program::default(),
            inlinable: Vec::new(),
            costs: Vec::new(),
            line: 0,
            is_in_system_code: false,
            body: Body::default(),
        }
    }

    fn is_in_main(&self) -> bool {
        self.body.budget == PROGRAM_BUDGET
    }

    /// Adds a function that runs about `budget` instructions.
    fn function(&mut self, signature: Signature, budget: usize) {
        let params = self.begin_function(signature, budget);
        let entity = self.body.function.scopes[ScopeId::ROOT].entity;
        self.declare_locals(entity, &params);
        // Without parameters, only loads give values that the compiler cannot fold.
        if params.is_empty() {
            for _ in 0..3 {
                self.load();
            }
        }
        if self.stresses_aliasing {
            self.private_slots();
        }
        if !self.is_in_main() && self.random.chance(35) {
            self.early_exit();
        }
        while self.body.cost < budget {
            self.statement();
            if self.is_in_main() && self.random.chance(15) {
                self.call();
            }
        }
        self.end_with_return(self.register_pressure);
        self.finish_function();
    }

    fn finish_function(&mut self) {
        self.costs.push(self.body.cost);
        let function = std::mem::take(&mut self.body.function);
        self.program.functions.push(function);
    }

    /// Starts a new body in its entry block, and returns its parameters.
    fn begin_function(&mut self, signature: Signature, budget: usize) -> Vec<Operand> {
        let name = Symbol::Function(self.program.functions.len()).to_string();
        let entity = self.declare(name, EntityKind::Function, None);
        let root = Scope {
            entity,
            parent: None,
            inlined_at: None,
        };
        let function = Function {
            results: signature.results,
            scopes: vec![root],
            has_frame_pointer: self.random.chance(20),
            address_bits: self.pointer_type.bits(),
            ..Function::default()
        };
        self.body = Body {
            function,
            frequency: 1,
            budget,
            ..Body::default()
        };
        let entry = self.new_block(&signature.parameters);
        self.switch_to(entry)
    }

    /// Adds up to `most` statements.
    fn statements(&mut self, most: usize) {
        for _ in 0..self.random.between(0, most) {
            self.statement();
        }
    }

    /// Adds one statement of any kind. The width of each range below is its chance in percent.
    fn statement(&mut self) {
        /// The choices from this one on contain further statements.
        const FIRST_NESTED: usize = 78;

        if self.stresses_aliasing && self.random.chance(50) {
            return self.aliasing_statement();
        }
        if let Some(ty) = self.maybe_vector_type(30) {
            return self.vector_statement(ty);
        }
        let may_nest = self.body.depth < MAX_DEPTH && self.body.cost < self.body.budget;
        let choices = if may_nest { 100 } else { FIRST_NESTED };
        self.body.depth += 1;
        match self.random.below(choices) {
            0..36 => {
                let ty = self.number_type();
                let value = self.compute(ty);
                self.maybe_bind(value);
            }
            36..39 => self.chain(),
            39..46 => self.load(),
            46..50 => self.store(),
            50..52 => self.copy_or_fill(),
            52..54 => self.stack_memory(),
            54..60 => self.call(),
            60..63 => self.update_checksum(2),
            63..FIRST_NESTED => self.bind_anything(),
            FIRST_NESTED..84 => self.diamond(),
            84..86 => self.switch(),
            86 => self.indirect_branch(),
            87..91 => self.natural_loop(),
            91..93 => self.irreducible_loop(),
            93..97 => self.lexical_block(),
            _ => self.inlined_call(),
        }
        self.body.depth -= 1;
    }
}
