//! Makes a program as a front end writes it, for the optimiser to work on.
//!
//! Every variable lives in a slot. A statement loads what it needs, computes, and stores, and no
//! value passes from one statement to the next. Lines rise in the order in which code is added.

mod control;
mod expressions;
mod objects;
mod statements;

use objects::{Object, Shape};

use super::{GLOBAL_COUNT, Generator, Signature};
use crate::program::{
    Access, Action, BlockId, Bound, ByValue, Exit, Inst, Operand, Program, Type, VariableId,
};

/// Roughly how many instructions the unoptimised program runs.
const MAIN_BUDGET: usize = 1500;

/// What a callee may tell the optimiser. One that is listed more than once is picked more often.
#[rustfmt::skip]
const ATTRIBUTES: &[&str] = &[
    "inline=allowed", "inline=allowed", "inline=allowed", "inline=allowed",
    "inline=hinted", "inline=hinted", "inline=hinted", "inline=hinted",
    "inline=always", "inline=always", "inline=always", "inline=always",
    "inline=never", "inline=never", "unoptimised",
];

/// What a function takes and gives.
#[derive(Clone, Default)]
struct Prototype {
    parameters: Vec<Shape>,
    /// A number, a pointer into what the arguments point to or into a global, or an aggregate.
    /// The caller passes the address for an aggregate after the other arguments.
    result: Option<Shape>,
}

/// The generator of pure operations, and what a front end knows besides.
struct FrontEnd {
    code: Generator,
    /// The prototype of each finished function, and then that of the current one.
    prototypes: Vec<Prototype>,
    /// The globals, and then the variables that are in scope.
    objects: Vec<Object>,
    /// The bindings of the current function's locals, which its entry block repeats.
    declarations: Vec<Inst>,
    /// The blocks that a `break` goes to, from the outermost loop in.
    loop_exits: Vec<BlockId>,
}

pub(super) fn generate(code: Generator) -> Program {
    let mut front_end = FrontEnd {
        code,
        prototypes: Vec::new(),
        objects: Vec::new(),
        declarations: Vec::new(),
        loop_exits: Vec::new(),
    };
    front_end.code.program.hides_statements = front_end.code.random.chance(50);
    front_end.code.program.read_only_global = Some(GLOBAL_COUNT - 1);
    for index in 0..front_end.code.random.between(3, 7) {
        front_end.callee(index);
    }
    let main = Prototype {
        parameters: Vec::new(),
        result: Some(Shape::Number(Type::I64)),
    };
    front_end.code.is_in_system_code = false;
    front_end.function(main, MAIN_BUDGET);
    front_end.code.finish_function();
    front_end.code.program
}

impl FrontEnd {
    /// Adds a function for later ones to call. Many are small enough to be inlined unasked, and a
    /// later one may be large enough to call those.
    fn callee(&mut self, index: usize) {
        let count = self.code.random.pick(&[0, 1, 1, 2, 2, 3, 4, 8]);
        let parameters = (0..count).map(|_| self.shape()).collect();
        let result = match self.shape() {
            _ if self.code.random.chance(15) => None,
            Shape::PointerToPointer(_) | Shape::View(_) => None,
            shape => Some(shape),
        };
        self.code.is_in_system_code = self.code.random.chance(25);
        let most = self.code.random.pick(&[10, 30, 30 + 40 * index]);
        let budget = self.code.random.between(1, most);
        self.function(Prototype { parameters, result }, budget);
        self.code.body.function.attribute = Some(self.code.random.pick(ATTRIBUTES));
        self.code.finish_function();
    }

    /// Builds the body of a function that runs about `budget` instructions.
    fn function(&mut self, prototype: Prototype, budget: usize) {
        let params = self.code.begin_function(self.signature(&prototype), budget);
        self.prototypes.push(prototype.clone());
        self.objects = self.globals();
        self.code.body.depth = usize::from(self.returns_pointer());
        for (index, &shape) in prototype.parameters.iter().enumerate() {
            self.receive(index, shape, params[index]);
        }
        self.code.body.cost = 0;
        if let Some(Shape::Aggregate(size)) = prototype.result {
            self.declare_result(size, params[params.len() - 1]);
        }
        if self.is_in_main() {
            for _ in 0..4 {
                self.declaration();
            }
        }
        while self.code.body.cost < budget {
            self.statement();
        }
        self.return_statement();
        // The importer binds each local at the function's start, and again at its declaration.
        let entry = &mut self.code.body.function.blocks[BlockId::ENTRY];
        entry.insts.splice(0..0, self.declarations.drain(..));
    }

    fn signature(&self, prototype: &Prototype) -> Signature {
        let shapes = prototype.parameters.iter();
        let mut parameters: Vec<_> = shapes.map(|&shape| self.passed_type(shape)).collect();
        let mut results = Vec::new();
        match prototype.result {
            Some(Shape::Aggregate(_)) => parameters.push(self.code.pointer_type),
            shape => results.extend(shape.map(|shape| self.passed_type(shape))),
        }
        Signature {
            parameters,
            results,
        }
    }

    fn is_in_main(&self) -> bool {
        self.code.body.budget == MAIN_BUDGET
    }

    /// The type of the value that passes a parameter. An aggregate is passed by its address.
    fn passed_type(&self, shape: Shape) -> Type {
        match shape {
            Shape::Number(ty) => ty,
            _ => self.code.pointer_type,
        }
    }

    /// Declares a parameter, and stores it in a slot unless the caller has made a copy.
    fn receive(&mut self, index: usize, shape: Shape, param: Operand) {
        let variable = self.declare(shape, Some(index + 1));
        let address = match shape {
            Shape::Aggregate(_) | Shape::View(_) => {
                let by_value = ByValue {
                    index,
                    size: self.size_of(shape),
                    holds_pointer: shape.holds_pointer(),
                };
                self.code.body.function.by_value.push(by_value);
                param
            }
            _ => self.store_parameter(variable, shape, param),
        };
        self.code.bind(variable, None, Bound::Memory(address));
        let object = self.add_object(address, shape);
        self.mark_all_set(object);
        // What the function returns may come from here, so it must never point to a local.
        if shape.holds_pointer() && self.returns_pointer() {
            self.objects[object].depth = 0;
        }
    }

    fn result(&self) -> Option<Shape> {
        self.prototypes.last()?.result
    }

    fn returns_pointer(&self) -> bool {
        self.result().is_some_and(Shape::holds_pointer)
    }

    /// Declares the variable that is built in the caller's memory, as C++ does with a result.
    fn declare_result(&mut self, size: u64, address: Operand) {
        let shape = Shape::Aggregate(size);
        let variable = self.declare(shape, None);
        self.code.bind(variable, None, Bound::Memory(address));
        self.begin_statement_on(self.code.line);
        self.initialise_aggregate(address, size);
        let object = self.add_object(address, shape);
        self.mark_all_set(object);
    }

    fn store_parameter(&mut self, variable: VariableId, shape: Shape, param: Operand) -> Operand {
        let slot = self.new_slot(shape);
        self.code.bind(variable, None, Bound::Value(param));
        self.store(param, slot);
        slot
    }

    /// Begins a statement on a new line.
    fn begin_statement(&mut self) {
        let line = self.code.next_line();
        self.begin_statement_on(line);
    }

    fn begin_statement_on(&mut self, line: u32) {
        self.code.body.statement_line = line;
        self.code.body.available.clear();
        if !self.code.is_in_system_code {
            self.code.emit(Action::Statement);
        }
    }

    fn return_statement(&mut self) {
        self.begin_statement();
        let results = match self.result() {
            Some(Shape::Number(ty)) => vec![self.expression(ty)],
            Some(shape @ Shape::Pointer(_)) => vec![self.pointer(shape, 0)],
            _ => Vec::new(),
        };
        self.code.end_block(Exit::Return(results), Vec::new());
    }

    fn load(&mut self, ty: Type, address: Operand) -> Operand {
        let result = self.code.new_value(ty);
        self.code.emit(Action::Load {
            result,
            address,
            access: Access::Plain,
        });
        Operand::Value(result)
    }

    fn store(&mut self, value: Operand, address: Operand) {
        self.code.emit(Action::Store {
            value,
            address,
            access: Access::Plain,
        });
    }
}
