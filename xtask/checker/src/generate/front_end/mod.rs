//! Makes a program as a front end writes it, for the optimiser to work on.
//!
//! Every variable lives in a slot. A statement loads what it needs, computes, and stores, and no
//! value passes from one statement to the next. Lines rise in the order in which code is added.

mod control;
mod expressions;
mod objects;
mod statements;

use objects::{Object, Shape};

use super::{Generator, Signature};
use crate::program::{
    Access, Action, BlockId, Bound, ByValue, Exit, Inst, Operand, Program, Type, VariableId,
};

/// Roughly how many instructions the unoptimised program runs.
const MAIN_BUDGET: usize = 1500;

/// The values of the `inline` attribute. One that is listed more than once is picked more often.
const INLINING: &[&str] = &[
    "allowed", "allowed", "hinted", "hinted", "always", "always", "never",
];

/// The generator of pure operations, and what a front end knows besides.
struct FrontEnd {
    code: Generator,
    /// The parameters of each finished function.
    prototypes: Vec<Vec<Shape>>,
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
    for index in 0..front_end.code.random.between(3, 7) {
        front_end.callee(index);
    }
    front_end.function(Vec::new(), vec![Type::I64], MAIN_BUDGET);
    front_end.code.finish_function();
    front_end.code.program
}

impl FrontEnd {
    /// Adds a function for later ones to call. Many are small enough to be inlined unasked, and a
    /// later one may be large enough to call those.
    fn callee(&mut self, index: usize) {
        let count = self.code.random.pick(&[0, 1, 1, 2, 2, 3, 4, 8]);
        let parameters = (0..count).map(|_| self.shape()).collect();
        let mut results = Vec::new();
        if self.code.random.chance(70) {
            results.push(self.scalar_type());
        }
        let most = self.code.random.pick(&[10, 30, 30 + 40 * index]);
        let budget = self.code.random.between(1, most);
        self.function(parameters, results, budget);
        self.code.body.function.inlining = Some(self.code.random.pick(INLINING));
        self.code.finish_function();
    }

    /// Builds the body of a function that runs about `budget` instructions.
    fn function(&mut self, shapes: Vec<Shape>, results: Vec<Type>, budget: usize) {
        let parameters = shapes.iter().map(|&shape| self.passed_type(shape));
        let signature = Signature {
            parameters: parameters.collect(),
            results,
        };
        let params = self.code.begin_function(signature, budget);
        self.objects = self.globals();
        for (index, (&shape, param)) in shapes.iter().zip(params).enumerate() {
            self.receive(index, shape, param);
        }
        self.code.body.cost = 0;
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
        self.prototypes.push(shapes);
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
            Shape::Aggregate(size) => {
                let by_value = &mut self.code.body.function.by_value;
                by_value.push(ByValue { index, size });
                param
            }
            _ => self.store_parameter(variable, shape, param),
        };
        self.code.bind(variable, None, Bound::Memory(address));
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
        self.code.emit(Action::Statement);
    }

    fn return_statement(&mut self) {
        self.begin_statement();
        let types = self.code.body.function.results.clone();
        let results = types.iter().map(|&ty| self.expression(ty)).collect();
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
