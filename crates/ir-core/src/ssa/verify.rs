//! Checks SSA code, in time linear in its size.
//!
//! Every block must have the right shapes and types. Dominance and cycles among recipes mean nothing in a
//! block that the entry does not reach, so a pass must drop such blocks before it follows their values.

use super::{
    Access, Atomic, Block, Function, Inst, Intrinsic, Opcode, Order, Passing, Signature, Space,
    Terminator,
};
use crate::graph::{Cfg, Dominators};
use crate::target::Target;
use crate::verify::{
    Recipes, Verdict, check_align, check_frame, check_graph, check_handler, check_header,
    check_width, within,
};
use crate::{BlockId, EntityRef, Error, Frame, Op, PrimaryMap, Recipe, Type, ValueId};

/// Checks a function of a module that has passed [`verify_module`](crate::verify_module).
pub fn verify(function: &Function, target: &Target) -> Result<(), Error> {
    require!(
        target.isa.is_some(),
        "there is no code generator for target `{}`: give finished code",
        target.name
    );
    check_header(&function.header, target)?;
    check_frame(&function.frame)?;
    check_graph(
        function
            .blocks
            .iter()
            .map(|(id, block)| (id, &block.edges[..])),
    )?;
    function
        .results
        .iter()
        .try_for_each(|&ty| check_width(ty))?;
    let cfg = function.cfg();
    let mut checker = Checker {
        function,
        target,
        recipes: Recipes::new(&function.values, &function.frame, target, false),
        dominators: Dominators::new(&cfg),
        cfg,
        definitions: vec![None; function.values.len()],
        invokes: function
            .blocks
            .values()
            .map(|block| block.invoke().map(|index| index as u32 + 1))
            .collect(),
    };
    checker.each_point(Checker::definitions_at)?;
    checker.signature(&function.signature, &function.blocks[BlockId::ENTRY].params)?;
    checker.each_point(Checker::shape_at)?;
    checker.each_point(Checker::uses_at)
}

/// Within a block, index 0 is the parameters, then come the instructions, and last the exit.
#[derive(Clone, Copy)]
struct Point {
    block: BlockId,
    index: u32,
}

#[derive(Clone, Copy)]
enum Item<'a> {
    Params(&'a [ValueId]),
    Inst(&'a Inst),
    Terminator(&'a Block),
}

struct Checker<'a> {
    function: &'a Function,
    target: &'a Target,
    recipes: Recipes<'a>,
    cfg: Cfg,
    dominators: Dominators,
    definitions: Vec<Option<Point>>,
    /// For each block, the point of its call that may unwind.
    invokes: PrimaryMap<BlockId, Option<u32>>,
}

impl<'a> Checker<'a> {
    fn each_point(&mut self, check: impl Fn(&mut Self, Point, Item<'a>) -> Verdict) -> Verdict {
        let function = self.function;
        for (id, block) in &function.blocks {
            let at = |index| Point {
                block: id,
                index: index as u32,
            };
            check(self, at(0), Item::Params(&block.params))
                .map_err(|e| within(format!("{id}, parameters"), e))?;
            for (index, inst) in (1..).zip(&block.insts) {
                let locate = |error| {
                    within(
                        format!("{id}, instruction {index} ({})", name(inst, function)),
                        error,
                    )
                };
                check(self, at(index), Item::Inst(inst)).map_err(locate)?;
            }
            check(self, at(block.insts.len() + 1), Item::Terminator(block))
                .map_err(|e| within(format!("{id}, exit"), e))?;
        }
        Ok(())
    }

    fn definitions_at(&mut self, point: Point, item: Item) -> Verdict {
        let (defined, is_computed) = match item {
            Item::Params(params) => (params, false),
            Item::Inst(inst) => (inst.results(), matches!(inst.opcode, Opcode::Compute)),
            Item::Terminator(_) => return Ok(()),
        };
        for &value in defined {
            self.recipes.ty(value)?;
            require!(
                self.definitions[value.index()].replace(point).is_none(),
                "its value is already defined"
            );
            match self.function.values.recipe(value) {
                Recipe::Op(Op::Read, _) => {
                    return Err(Error::new("`read` is for bindings: code uses `load`"));
                }
                Recipe::Op(..) => {
                    require!(is_computed, "a value with a recipe can only be computed")
                }
                Recipe::Opaque => require!(!is_computed, "its value has no recipe"),
                _ => return Err(Error::new("a constant cannot be defined")),
            }
        }
        Ok(())
    }

    fn shape_at(&mut self, point: Point, item: Item) -> Verdict {
        self.unwinding_at(point, item)?;
        match item {
            Item::Params(_) => Ok(()),
            Item::Inst(inst) => self.inst(inst),
            Item::Terminator(block) => self.exit(block),
        }
    }

    fn unwinding_at(&self, Point { block: id, index }: Point, item: Item) -> Verdict {
        let blocks = &self.function.blocks;
        match item {
            Item::Inst(inst) if let Some(handler) = inst.handler() => {
                let is_invoked = self.invokes[id] == Some(index);
                require!(
                    is_invoked,
                    "a call with a handler must be the only one in a block that ends with `invoke`"
                );
                check_handler(handler, &self.function.header)?;
            }
            Item::Inst(Inst {
                opcode: Opcode::Intrinsic(Intrinsic::Caught),
                ..
            }) if self.cfg.is_reachable(id) => {
                let unwinds_here = |from: &Block| {
                    from.terminator == Terminator::Invoke
                        && from.edges.get(1).is_some_and(|edge| edge.target == id)
                };
                let is_pad = self
                    .cfg
                    .predecessors(id)
                    .iter()
                    .any(|&from| unwinds_here(&blocks[from]));
                require!(is_pad, "its block is not the second target of an `invoke`");
            }
            Item::Terminator(
                block @ Block {
                    terminator: Terminator::Invoke,
                    ..
                },
            ) => {
                require!(
                    self.target.features.has_exceptions,
                    "the target has no exceptions"
                );
                require!(
                    self.invokes[id].is_some(),
                    "no call of its block has a handler"
                );
                for to in block.edges.iter().map(|edge| edge.target) {
                    let is_own =
                        self.cfg.predecessors(to).len() <= 1 && blocks[to].params.is_empty();
                    require!(
                        is_own,
                        "{to} must have no parameters and no other predecessor"
                    );
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn inst(&self, inst: &Inst) -> Verdict {
        let address = self.target.address_type();
        let first = |values: &[ValueId]| {
            values
                .first()
                .map_or(Ok(address), |&value| self.recipes.ty(value))
        };
        match &inst.opcode {
            Opcode::Compute => {
                self.shape(inst, &[first(inst.results())?], &[])?;
                self.recipes.check_own_recipe(inst.results()[0])
            }
            Opcode::Load(access) => {
                let ty = first(inst.results())?;
                self.shape(inst, &[ty], &[address])
                    .and(self.load_or_store(*access, ty))
            }
            Opcode::Store(access) => {
                let ty = first(inst.args())?;
                self.shape(inst, &[], &[ty, address])
                    .and(self.load_or_store(*access, ty))
            }
            Opcode::Call(call) => {
                require!(
                    self.target.conventions.is_valid(call.convention),
                    "the target has no {}",
                    call.convention
                );
                let (&callee, arguments) = inst
                    .args()
                    .split_first()
                    .ok_or_else(|| Error::new("it has no callee"))?;
                self.recipes.check_address(callee)?;
                self.signature(&call.signature, arguments)
            }
            Opcode::Intrinsic(intrinsic) => self.intrinsic(*intrinsic, inst),
            &Opcode::Atomic(atomic, access) => {
                let ty = first(inst.results())?;
                require!(access.is_atomic(), "it needs an atomic order");
                require!(
                    atomic == Atomic::Exchange || atomic.is_floating() == ty.is_float(),
                    "`{atomic}` does not take {ty}"
                );
                self.space(access.space).and(check_access(access, ty))?;
                match atomic {
                    Atomic::Fence => self.shape(inst, &[], &[]),
                    Atomic::CompareExchange => self.shape(inst, &[ty], &[address, ty, ty]),
                    _ => self.shape(inst, &[ty], &[address, ty]),
                }
            }
            &Opcode::Cast(from, to) => {
                require!(
                    (from == Space::Generic) != (to == Space::Generic),
                    "exactly one of its spaces must be generic"
                );
                self.space(from.max(to))
                    .and(self.shape(inst, &[address], &[address]))
            }
            Opcode::Gpu(gpu) => {
                require!(self.target.features.has_kernels, "the target is no GPU");
                self.shape(inst, gpu.signature().0, gpu.signature().1)
            }
            Opcode::Keep => self.shape(inst, &[], &[first(inst.args())?]),
            Opcode::Bind(_) | Opcode::Label(_) => self.shape(inst, &[], &[]),
        }
    }

    fn space(&self, space: Space) -> Verdict {
        require!(
            space == Space::Generic || self.target.features.has_address_spaces,
            "the target has no {space} address space"
        );
        Ok(())
    }

    fn load_or_store(&self, access: Access, ty: Type) -> Verdict {
        require!(
            !matches!(access.order, Order::Acquire | Order::Release),
            "a load or store spells that order `acq_rel`"
        );
        self.space(access.space).and(check_access(access, ty))
    }

    fn intrinsic(&self, intrinsic: Intrinsic, inst: &Inst) -> Verdict {
        use Intrinsic::*;
        let address = self.target.address_type();
        match intrinsic {
            MemCopy | MemMove => self.shape(inst, &[], &[address; 3]),
            MemSet => self.shape(inst, &[], &[address, Type::I8, address]),
            Allocate => self.shape(inst, &[address], &[address; 2]),
            ThreadOffset => self.shape(inst, &[address], &[address]),
            X87 => {
                self.shape(inst, &[], &[Type::I8, address])?;
                let number = self.function.values.as_constant(inst.args()[0]);
                let exists = number.is_some_and(|number| number < super::X87::ALL.len() as u64);
                require!(
                    exists && self.target.features.has_x87,
                    "the target has no such instruction"
                );
                Ok(())
            }
            SaveStack | FrameAddress | ReturnAddress | ThreadPointer => {
                self.shape(inst, &[address], &[])
            }
            VaStart if self.function.signature.fixed_arguments.is_none() => {
                Err(Error::new("the function is not variadic"))
            }
            RestoreStack | VaStart => self.shape(inst, &[], &[address]),
            VaCopy => self.shape(inst, &[], &[address; 2]),
            Caught => self.shape(inst, &[address, Type::I32], &[]),
            Trap | Breakpoint | Nop | Pause => self.shape(inst, &[], &[]),
        }
    }

    fn shape(&self, inst: &Inst, results: &[Type], args: &[Type]) -> Verdict {
        self.recipes
            .expect("result", inst.results(), results.iter().copied())?;
        self.recipes
            .expect("operand", inst.args(), args.iter().copied())
    }

    fn signature(&self, signature: &Signature, arguments: &[ValueId]) -> Verdict {
        let count = arguments.len() as u64;
        arguments
            .iter()
            .try_for_each(|&argument| self.recipes.ty(argument).map(drop))?;
        require!(
            signature
                .fixed_arguments
                .is_none_or(|fixed| u64::from(fixed) <= count),
            "arguments are missing"
        );
        let results = signature
            .passing
            .iter()
            .filter(|(_, passing)| matches!(passing, Passing::StructReturn));
        require!(results.count() <= 1, "more than one argument is `sret`");
        let mut next_free = 0;
        for &(index, passing) in &signature.passing {
            let number = u64::from(index) + 1;
            require!(
                number > next_free,
                "argument {number} is passed in two ways, or they are out of order"
            );
            next_free = match passing {
                Passing::Together { count, .. } => u64::from(index) + u64::from(count),
                Passing::ByValue { .. } | Passing::StructReturn => number,
            };
            require!(
                (number..=count).contains(&next_free),
                "how argument {number} is passed names missing arguments"
            );
            check_passing(passing, arguments[index as usize], &self.recipes)
                .map_err(|error| within(format!("argument {number}"), error))?;
        }
        Ok(())
    }

    fn exit(&self, block: &Block) -> Verdict {
        let edges = block.edges.len();
        let wanted_edges = match &block.terminator {
            Terminator::Unreachable => 0,
            Terminator::Return(values) => self
                .recipes
                .expect("result", values, self.function.results.iter().copied())
                .map(|()| 0)?,
            Terminator::Jump => 1,
            Terminator::Invoke => 2,
            Terminator::Branch(condition) => self
                .recipes
                .expect("operand", &[*condition], [Type::BOOL].into_iter())
                .map(|()| 2)?,
            Terminator::Switch(value, cases) => {
                let ty = self.selector(*value, cases.iter().map(|case| case.edge), edges)?;
                check_cases(cases, ty)?;
                edges.max(1)
            }
            Terminator::Table(value, entries) => {
                require!(!entries.is_empty(), "the table is empty");
                require!(
                    self.recipes.ty(*value)?.bits() <= 64,
                    "a table's index has at most 64 bits"
                );
                self.selector(*value, entries.iter().copied(), edges)
                    .map(|_| edges)?
            }
            Terminator::Indirect(address) => {
                self.recipes.check_address(*address).map(|()| edges)?
            }
        };
        require!(
            edges == wanted_edges,
            "the number of edges is {edges}, and must be {wanted_edges}"
        );
        for edge in &block.edges {
            let types = self.function.blocks[edge.target]
                .params
                .iter()
                .map(|&param| self.function.values.ty(param));
            let verdict = self.recipes.expect("argument", &edge.args, types);
            verdict.map_err(|error| within(format!("edge to {}", edge.target), error))?;
        }
        Ok(())
    }

    /// Checks an integer that chooses among edges, and gives its type.
    fn selector(
        &self,
        value: ValueId,
        mut chosen: impl Iterator<Item = u32>,
        edges: usize,
    ) -> Result<Type, Error> {
        let ty = self.recipes.ty(value)?;
        require!(!ty.is_float(), "it chooses by {ty}, and needs an integer");
        require!(
            chosen.all(|edge| (edge as usize) < edges),
            "it chooses an edge that does not exist"
        );
        Ok(ty)
    }

    fn uses_at(&mut self, point: Point, item: Item) -> Verdict {
        let function = self.function;
        match item {
            _ if !self.cfg.is_reachable(point.block) => Ok(()),
            Item::Params(_) => Ok(()),
            Item::Inst(Inst {
                opcode: Opcode::Bind(binding),
                ..
            }) => self.recipes.check_binding(binding),
            Item::Inst(inst) => {
                self.uses("operand", inst.uses(&function.values), point)?;
                if matches!(inst.opcode, Opcode::Intrinsic(Intrinsic::Allocate)) {
                    let align = function
                        .values
                        .as_constant(self.recipes.check(inst.args()[1])?);
                    check_align(
                        align.ok_or_else(|| Error::new("the alignment must be a constant"))?,
                    )?;
                }
                Ok(())
            }
            Item::Terminator(block) => {
                self.uses("operand", block.terminator.args(), point)?;
                for edge in &block.edges {
                    let to = edge.target;
                    self.uses("argument", &edge.args, point)
                        .map_err(|error| within(format!("edge to {to}"), error))?;
                    if matches!(block.terminator, Terminator::Indirect(_)) {
                        require!(
                            function.blocks[to].label.is_some(),
                            "{to} needs a label to be jumped to indirectly"
                        );
                        require!(
                            self.cfg.predecessors(to).len() == 1,
                            "an indirect jump must be the one way to {to}"
                        );
                    }
                }
                Ok(())
            }
        }
    }

    fn uses(&mut self, noun: &str, values: &[ValueId], point: Point) -> Verdict {
        let function = self.function;
        for (number, &value) in (1..).zip(values) {
            let value = self.recipes.check(value)?;
            match self.definitions[value.index()] {
                None => {
                    let is_constant = self.function.values.recipe(value).is_constant();
                    require!(
                        is_constant,
                        "{noun} {number} is not a constant, and no instruction defines it"
                    );
                }
                Some(Point { block, index }) if block == point.block => {
                    require!(
                        index < point.index,
                        "{noun} {number} is used before it is defined"
                    );
                }
                Some(Point { block, index })
                    if self.invokes[block].is_some_and(|call| call <= index) =>
                {
                    require!(
                        self.dominators
                            .dominates(function.blocks[block].edges[0].target, point.block),
                        "{noun} {number} is defined only if the call in {block} returns, which is not on every path to here"
                    )
                }
                Some(Point { block, .. }) => require!(
                    self.dominators.dominates(block, point.block),
                    "{noun} {number} is defined in {block}, which is not on every path to here"
                ),
            }
        }
        Ok(())
    }
}

fn name(inst: &Inst, function: &Function) -> &'static str {
    match inst.opcode {
        Opcode::Compute => {
            let result = inst
                .results()
                .first()
                .filter(|result| result.index() < function.values.len());
            match result.map(|&result| function.values.recipe(result)) {
                Some(Recipe::Op(op, _)) => op.name(),
                _ => "compute",
            }
        }
        Opcode::Load(_) => "load",
        Opcode::Store(_) => "store",
        Opcode::Call(_) => "call",
        Opcode::Intrinsic(intrinsic) => intrinsic.name(),
        Opcode::Atomic(..) => "atomic",
        Opcode::Cast(..) => "cast",
        Opcode::Gpu(gpu) => gpu.name(),
        Opcode::Keep => "keep",
        Opcode::Bind(_) => "bind",
        Opcode::Label(_) => "label",
    }
}

fn check_access(access: Access, ty: Type) -> Verdict {
    let is_possible = !access.is_atomic() || matches!(ty.bits(), 8 | 16 | 32 | 64 | 128);
    require!(
        is_possible,
        "an atomic access to {ty} is not supported: it must have 8, 16, 32, 64 or 128 bits"
    );
    Ok(())
}

fn check_passing(passing: Passing, argument: ValueId, recipes: &Recipes) -> Verdict {
    match passing {
        Passing::ByValue { size, align } => {
            require!(
                u64::from(size) <= Frame::MAX_SIZE,
                "{size} bytes are over the limit of {}",
                Frame::MAX_SIZE
            );
            check_align(align).and(recipes.check_address(argument))
        }
        Passing::StructReturn => recipes.check_address(argument),
        Passing::Together { align, .. } => check_align(align),
    }
}

fn check_cases(cases: &[super::Case], ty: Type) -> Verdict {
    let mut numbers: Vec<u64> = cases.iter().map(|case| case.number).collect();
    numbers.sort_unstable();
    let highest = numbers.last().copied().unwrap_or(0);
    require!(highest <= ty.mask(), "case {highest} does not fit in {ty}");
    for pair in numbers.windows(2) {
        require!(pair[0] != pair[1], "case {} is given twice", pair[0]);
    }
    Ok(())
}
