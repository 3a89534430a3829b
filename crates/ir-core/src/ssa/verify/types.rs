//! Checks that each instruction and terminator has the right number and types of values, and that
//! the target has the features which it needs.

use super::{Checker, Item};
use crate::assembly::{Statement, isa_of};
use crate::ssa::{
    Access, Atomic, Block, Call, Case, Inst, Intrinsic, Math, Opcode, Order, Passing, Signature,
    Space, Terminator, X87,
};
use crate::target::{Features, GuardBase};
use crate::verify::{Context, Verdict, check_align};
use crate::{Error, Frame, Type, ValueId};

impl Checker<'_> {
    pub(super) fn check_types(&self, item: Item) -> Verdict {
        match item {
            Item::Params(_) => Ok(()),
            Item::Inst(inst) => self.check_inst(inst),
            Item::Terminator(block) => self.check_exit(block),
        }
    }

    fn check_inst(&self, inst: &Inst) -> Verdict {
        let address = self.target.address_type();
        match &inst.opcode {
            Opcode::Compute => {
                let ty = self.first_type(inst.results())?;
                self.expect(inst, &[ty], &[])?;
                self.recipes.check_own_recipe(inst.results()[0])
            }
            Opcode::Load(access) => {
                let ty = self.first_type(inst.results())?;
                self.expect(inst, &[ty], &[address])?;
                self.check_load_or_store(*access, ty)
            }
            Opcode::Store(access) => {
                let ty = self.first_type(inst.args())?;
                self.expect(inst, &[], &[ty, address])?;
                self.check_load_or_store(*access, ty)
            }
            Opcode::Call(call) => self.check_call(call, inst),
            Opcode::Assembly(statement) => self.check_assembly(statement, inst),
            Opcode::Intrinsic(intrinsic) => self.check_intrinsic(*intrinsic, inst),
            Opcode::Atomic(atomic, access) => self.check_atomic(*atomic, *access, inst),
            &Opcode::Cast(from, to) => {
                require!(
                    (from == Space::Generic) != (to == Space::Generic),
                    "exactly one of its spaces must be generic"
                );
                self.check_space(from)?;
                self.check_space(to)?;
                self.expect(inst, &[address], &[address])
            }
            Opcode::Gpu(gpu) => {
                require!(self.target.features.has_kernels, "the target is no GPU");
                let (results, args) = gpu.signature();
                self.expect(inst, results, args)
            }
            Opcode::Math(math) => self.check_math(*math, inst),
            Opcode::Native(native) => self.check_native(native, inst),
            Opcode::Keep => {
                let ty = self.first_type(inst.args())?;
                self.expect(inst, &[], &[ty])
            }
            Opcode::Bind(_) | Opcode::Label(_) => self.expect(inst, &[], &[]),
        }
    }

    /// Checks that an instruction's results and arguments have exactly these types.
    pub(super) fn expect(&self, inst: &Inst, results: &[Type], args: &[Type]) -> Verdict {
        self.recipes.expect("result", inst.results(), results)?;
        self.recipes.expect("operand", inst.args(), args)
    }

    /// The type of the first value. If there is none, any type will do, since [`Self::expect`] goes
    /// on to check the count.
    fn first_type(&self, values: &[ValueId]) -> Result<Type, Error> {
        match values.first() {
            Some(&value) => self.recipes.ty(value),
            None => Ok(self.target.address_type()),
        }
    }

    fn check_assembly(&self, statement: &Statement, inst: &Inst) -> Verdict {
        require!(
            isa_of(self.target).is_some(),
            "inline assembly is not supported on this target"
        );
        let types_of = |values: &[ValueId]| -> Result<Vec<Type>, Error> {
            values.iter().map(|&value| self.recipes.ty(value)).collect()
        };
        let results = types_of(inst.results())?;
        let args = types_of(inst.args())?;
        statement.check(&results, &args, self.target.address_type())
    }

    fn check_space(&self, space: Space) -> Verdict {
        require!(
            space == Space::Generic || self.target.features.has_address_spaces,
            "the target has no {space} address space"
        );
        Ok(())
    }

    fn check_access(&self, access: Access, ty: Type) -> Verdict {
        self.check_space(access.space)?;
        require!(
            !access.is_atomic() || !ty.is_vector(),
            "an atomic access to a vector is not supported"
        );
        require!(
            !access.is_atomic() || matches!(ty.bits(), 8 | 16 | 32 | 64 | 128),
            "an atomic access to {ty} is not supported: it must have 8, 16, 32, 64 or 128 bits"
        );
        Ok(())
    }

    fn check_load_or_store(&self, access: Access, ty: Type) -> Verdict {
        require!(
            !matches!(access.order, Order::Acquire | Order::Release),
            "a load or store spells that order `acq_rel`"
        );
        self.check_access(access, ty)
    }

    fn check_atomic(&self, atomic: Atomic, access: Access, inst: &Inst) -> Verdict {
        let address = self.target.address_type();
        let ty = self.first_type(inst.results())?;
        require!(access.is_atomic(), "it needs an atomic order");
        require!(
            atomic == Atomic::Exchange || atomic.is_floating() == ty.is_float(),
            "`{atomic}` does not take {ty}"
        );
        self.check_access(access, ty)?;
        match atomic {
            Atomic::Fence => self.expect(inst, &[], &[]),
            Atomic::CompareExchange => self.expect(inst, &[ty], &[address, ty, ty]),
            _ => self.expect(inst, &[ty], &[address, ty]),
        }
    }

    fn check_intrinsic(&self, intrinsic: Intrinsic, inst: &Inst) -> Verdict {
        use Intrinsic::*;
        let address = self.target.address_type();
        let features = &self.target.features;
        let is_variadic = self.function.signature.fixed_arguments.is_some();
        match intrinsic {
            MemCopy | MemMove | InlineCopy => self.expect(inst, &[], &[address; 3]),
            MemSet | InlineFill => self.expect(inst, &[], &[address, Type::I8, address]),
            Allocate => self.expect(inst, &[address], &[address; 2]),
            ThreadOffset => self.expect(inst, &[address], &[address]),
            Intrinsic::X87 => self.check_x87(inst),
            LoadUpper | StoreUpper => self.check_upper_move(inst),
            ClearUpper => {
                self.check_has_avx()?;
                self.expect(inst, &[], &[])
            }
            SegmentGuard => {
                let base = self.target.abi.stack_guard.base;
                require!(
                    matches!(base, GuardBase::Fs | GuardBase::Gs),
                    "the guard is in no segment"
                );
                self.expect(inst, &[address], &[])
            }
            ReturnAddress if !inst.args().is_empty() => self.expect(inst, &[address], &[address]),
            SaveStack | FrameAddress | ReturnAddress | ThreadPointer => {
                self.expect(inst, &[address], &[])
            }
            VaStart if !is_variadic => bail!("the function is not variadic"),
            RestoreStack | VaStart => self.expect(inst, &[], &[address]),
            VaCopy => self.expect(inst, &[], &[address; 2]),
            Resume if !self.target.features.has_exceptions => bail!("the target has no exceptions"),
            Resume => self.expect(inst, &[], &[address, Type::I32]),
            IsConstant => {
                let ty = self.first_type(inst.args())?;
                self.expect(inst, &[Type::BOOL], &[ty])
            }
            ObjectSize => {
                let ty = self.first_type(inst.results())?;
                self.expect(inst, &[ty], &[address, ty])
            }
            Hint if !features.has_numbered_hints => bail!("the target has no such instruction"),
            Hint => {
                self.expect(inst, &[], &[Type::I8])?;
                self.check_immediate(inst.args()[0], Features::MAX_HINT)
            }
            Prefetch | Conceal if !features.has_registers => {
                bail!("the target has no such instruction")
            }
            Prefetch => {
                self.expect(inst, &[], &[address, Type::I8, Type::BOOL])?;
                self.check_immediate(inst.args()[1], Features::MAX_LOCALITY)?;
                self.check_immediate(inst.args()[2], 1)
            }
            Conceal => {
                let ty = self.first_type(inst.args())?;
                self.expect(inst, &[ty], &[ty])
            }
            StoreFloatControl if features.rounding_field.is_none() => {
                bail!("the target has no such instruction")
            }
            StoreFloatControl => self.expect(inst, &[], &[address]),
            Caught => self.expect(inst, &[address, Type::I32], &[]),
            Trap | Breakpoint | Nop | Statement | Pause => self.expect(inst, &[], &[]),
        }
    }

    /// Checks an operand that is part of the instruction's encoding.
    fn check_immediate(&self, operand: ValueId, max: u64) -> Verdict {
        let number = self.function.values.as_constant(operand);
        require!(
            number.is_some_and(|number| number <= max),
            "an operand must be a constant from 0 to {max}"
        );
        Ok(())
    }

    fn check_math(&self, math: Math, inst: &Inst) -> Verdict {
        let features = &self.target.features;
        let ty = self.first_type(inst.args())?;
        let scalar = if math == Math::Lrint { ty } else { ty.lane() };
        require!(
            features.has_math(math, scalar) || features.may_have_math(math, scalar),
            "the target has no such instruction for {ty}"
        );
        let result = match math {
            Math::Lrint if self.first_type(inst.results())? == Type::I32 => Type::I32,
            Math::Lrint => Type::I64,
            _ => ty,
        };
        self.expect(inst, &[result], &[ty; 3][..math.arity()])
    }

    fn check_x87(&self, inst: &Inst) -> Verdict {
        self.expect(inst, &[], &[Type::I8, self.target.address_type()])?;
        let number = self.function.values.as_constant(inst.args()[0]);
        let exists = number.is_some_and(|number| number < X87::ALL.len() as u64);
        require!(
            exists && self.target.features.has_x87,
            "the target has no such instruction"
        );
        Ok(())
    }

    fn check_call(&self, call: &Call, inst: &Inst) -> Verdict {
        let convention = call.convention;
        require!(
            self.target.conventions.is_valid(convention),
            "the target has no {convention}"
        );
        let Some((&callee, arguments)) = inst.args().split_first() else {
            bail!("it has no callee");
        };
        self.recipes.check_address(callee)?;
        if call.signature.vector_results.is_some() {
            let types = inst
                .results()
                .iter()
                .map(|&result| self.function.values.ty(result));
            self.check_vector_results(&call.signature, &types.collect::<Vec<_>>())?;
        }
        self.check_signature(&call.signature, arguments)
    }

    /// Checks a signature against the arguments of a call, or the parameters of the function.
    pub(super) fn check_signature(&self, signature: &Signature, arguments: &[ValueId]) -> Verdict {
        for &argument in arguments {
            self.recipes.ty(argument)?;
        }
        let argument_count = arguments.len() as u64;
        let fixed_count = signature.fixed_arguments.unwrap_or(0);
        require!(
            u64::from(fixed_count) <= argument_count,
            "arguments are missing"
        );
        let entries = signature.passing.iter();
        let struct_returns = entries.filter(|(_, passing)| *passing == Passing::StructReturn);
        require!(
            struct_returns.count() <= 1,
            "more than one argument is `sret`"
        );

        // Messages number arguments from 1. This is the number of the last that an entry has
        // covered.
        let mut last_covered = 0;
        for &(index, passing) in &signature.passing {
            let number = u64::from(index) + 1;
            require!(
                number > last_covered,
                "argument {number} is passed in two ways, or they are out of order"
            );
            last_covered = match passing {
                Passing::Together { count, .. } | Passing::Vector { count } => {
                    u64::from(index) + u64::from(count)
                }
                Passing::ByValue { .. } | Passing::StructReturn => number,
            };
            require!(
                (number..=argument_count).contains(&last_covered),
                "how argument {number} is passed names missing arguments"
            );
            self.check_passing(passing, &arguments[index as usize..last_covered as usize])
                .with_context(|| format!("argument {number}"))?;
        }
        Ok(())
    }

    fn check_passing(&self, passing: Passing, covered: &[ValueId]) -> Verdict {
        let argument = covered[0];
        match passing {
            Passing::ByValue { size, align } => {
                let limit = Frame::MAX_SIZE;
                require!(
                    u64::from(size) <= limit,
                    "{size} bytes are over the limit of {limit}"
                );
                check_align(align)?;
                self.recipes.check_address(argument)
            }
            Passing::StructReturn => self.recipes.check_address(argument),
            Passing::Together { align, .. } => check_align(align),
            Passing::Vector { .. } => self.check_vector(covered),
        }
    }

    /// Checks a block's terminator and edges.
    fn check_exit(&self, block: &Block) -> Verdict {
        let edge_count = block.edges.len();
        self.check_terminator(&block.terminator, edge_count)?;
        let wanted = match block.terminator {
            Terminator::Unreachable | Terminator::Return(_) => 0,
            Terminator::Jump => 1,
            Terminator::Branch(_) | Terminator::Invoke => 2,
            // A switch needs its default edge.
            Terminator::Switch(..) => edge_count.max(1),
            Terminator::Table(..) | Terminator::Indirect(_) => edge_count,
        };
        require!(
            edge_count == wanted,
            "the number of edges is {edge_count}, and must be {wanted}"
        );
        for edge in &block.edges {
            let params = &self.function.blocks[edge.target].params;
            self.recipes
                .check_edge_arguments(&edge.args, params)
                .with_context(|| format!("edge to {}", edge.target))?;
        }
        Ok(())
    }

    fn check_terminator(&self, terminator: &Terminator, edge_count: usize) -> Verdict {
        match terminator {
            Terminator::Unreachable | Terminator::Jump | Terminator::Invoke => Ok(()),
            Terminator::Return(values) => {
                self.recipes
                    .expect("result", values, &self.function.results)
            }
            Terminator::Branch(condition) => {
                self.recipes.expect("operand", &[*condition], &[Type::BOOL])
            }
            Terminator::Switch(value, cases) => {
                let ty = self.recipes.ty(*value)?;
                check_choice(ty, cases.iter().map(|case| case.edge), edge_count)?;
                check_cases(cases, ty)
            }
            Terminator::Table(value, entries) => {
                require!(!entries.is_empty(), "the table is empty");
                let ty = self.recipes.ty(*value)?;
                require!(ty.bits() <= 64, "a table's index has at most 64 bits");
                check_choice(ty, entries.iter().copied(), edge_count)
            }
            Terminator::Indirect(address) => self.recipes.check_address(*address),
        }
    }
}

/// Checks that a value of type `ty` can choose among edges, and that the `chosen` edges exist.
fn check_choice(ty: Type, chosen: impl Iterator<Item = u32>, edge_count: usize) -> Verdict {
    require!(ty.is_int(), "it chooses by {ty}, and needs an integer");
    for edge in chosen {
        require!(
            (edge as usize) < edge_count,
            "it chooses an edge that does not exist"
        );
    }
    Ok(())
}

/// Checks that the numbers of a switch's cases fit its type, and are distinct.
fn check_cases(cases: &[Case], ty: Type) -> Verdict {
    let mut numbers: Vec<u64> = cases.iter().map(|case| case.number).collect();
    numbers.sort_unstable();
    let highest = numbers.last().copied().unwrap_or(0);
    require!(highest <= ty.mask(), "case {highest} does not fit in {ty}");
    for pair in numbers.windows(2) {
        require!(pair[0] != pair[1], "case {} is given twice", pair[0]);
    }
    Ok(())
}
