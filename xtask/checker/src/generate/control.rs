//! Generates branches and loops.
//!
//! Invariant: every cycle counts down to zero. That makes it end, and also gives it code on at
//! least two lines, so that the line numbers show each iteration.

use super::Generator;
use super::values::integer;
use crate::program::{BlockId, Bound, Edge, Exit, Op, Operand, Type, VariableId};

/// A block where paths meet.
struct Join {
    block: BlockId,
    /// The type of each parameter.
    types: Vec<Type>,
    /// The variable that each parameter stands for.
    variables: Vec<Option<VariableId>>,
}

/// How often a loop runs.
struct TripCount {
    count: Operand,
    /// The factor by which the loop multiplies the cost of its body.
    estimate: usize,
}

/// The end of a loop's body.
struct Latch {
    /// The edge that begins the next iteration.
    edge: Edge,
    /// How many iterations are left.
    remaining: Operand,
}

impl Generator {
    /// Adds a block whose parameters have the given `types`, followed by up to `most_extra` others.
    fn new_join(&mut self, mut types: Vec<Type>, most_extra: usize) -> Join {
        let mut ty = self.any_or_vector_type();
        for _ in 0..self.random.between(0, most_extra) {
            // Repeating a type lets an edge swap two parameters.
            let repeats_type = self.random.chance(50);
            if !repeats_type {
                ty = self.any_or_vector_type();
            }
            types.push(ty);
        }
        let variables = types.iter().map(|&ty| self.variable_for(ty)).collect();
        Join {
            block: self.new_block(&types),
            types,
            variables,
        }
    }

    /// Makes an edge whose arguments begin with `first`. The others are random, and are often taken
    /// from `preferred`, so that a loop permutes its parameters.
    fn edge_to(&mut self, join: &Join, first: &[Operand], preferred: &[Operand]) -> Edge {
        let mut args = first.to_vec();
        for &ty in &join.types[first.len()..] {
            let mut choices = preferred.to_vec();
            choices.retain(|&choice| self.type_of(choice) == ty);
            let arg = if !choices.is_empty() && self.random.chance(40) {
                self.random.pick(&choices)
            } else {
                self.operand(ty)
            };
            args.push(arg);
        }
        // A variable then has a different value on each path, which the parameter happens to hold.
        self.bind_join_variables(join, &args, 70);
        Edge {
            target: join.block,
            args,
        }
    }

    /// Makes a join the current block, and returns its parameters.
    fn switch_to_join(&mut self, join: &Join) -> Vec<Operand> {
        let params = self.switch_to(join.block);
        self.bind_join_variables(join, &params, 50);
        params
    }

    /// Binds each of a join's variables to its value, with a chance in percent.
    fn bind_join_variables(&mut self, join: &Join, values: &[Operand], percent: usize) {
        for (&value, &variable) in values.iter().zip(&join.variables) {
            if let Some(variable) = variable
                && self.random.chance(percent)
            {
                self.bind(variable, None, Bound::Value(value));
            }
        }
    }

    /// Builds code that dominates nothing after it, so that its values are not available there.
    fn side_path(&mut self, build: impl FnOnce(&mut Self)) {
        let available_before = self.body.available.len();
        build(self);
        for operand in self.body.available.split_off(available_before) {
            if let Operand::Value(value) = operand {
                self.body.out_of_reach.push(value);
            }
        }
    }

    /// Ends the block with `edge_count` edges, and goes on where they meet again. Each leads there
    /// directly or through an arm. With `labels`, each has an arm that carries one.
    fn fork(&mut self, exit: Exit, edge_count: usize, labels: &[u32]) {
        let join = self.new_join(Vec::new(), 4);
        let mut edges = Vec::new();
        let mut arms = Vec::new();
        for index in 0..edge_count {
            if labels.is_empty() && self.random.chance(25) {
                edges.push(self.edge_to(&join, &[], &[]));
                continue;
            }
            let arm = self.new_block(&[]);
            let block = &mut self.body.function.blocks[arm];
            block.label = labels.get(index).copied();
            block.is_cold = self.random.chance(10);
            edges.push(Edge::to(arm));
            arms.push(arm);
        }
        self.end_block(exit, edges);

        // Only one arm runs, so the fork costs as much as the most expensive.
        let cost_before = self.body.cost;
        let mut highest_cost = cost_before;
        for (index, arm) in arms.into_iter().enumerate() {
            self.body.cost = cost_before;
            // The first arm never returns, so that the join is reachable.
            let may_return = index > 0 && !self.is_in_main();
            self.side_path(|this| {
                this.switch_to(arm);
                this.statements(10 / edge_count);
                this.end_arm(&join, may_return);
            });
            highest_cost = highest_cost.max(self.body.cost);
        }
        self.body.cost = highest_cost;
        self.switch_to_join(&join);
    }

    /// Ends an arm of a fork with a jump to the join, or sometimes with a return.
    fn end_arm(&mut self, join: &Join, may_return: bool) {
        if may_return && self.random.chance(10) {
            self.end_with_return(2);
        } else {
            let edge = self.edge_to(join, &[], &[]);
            self.end_block(Exit::Jump, vec![edge]);
        }
    }

    /// Adds an `if` with an `else`.
    pub(super) fn diamond(&mut self) {
        let condition = self.condition();
        self.fork(Exit::Branch(condition), 2, &[]);
    }

    /// Adds a switch or a jump table on some bits of a value.
    pub(super) fn switch(&mut self) {
        let ty = Type::Int(self.number_type().bits().clamp(8, 64));
        let edge_count = self.random.between(2, 5);
        let is_table = self.random.chance(20);
        // The first two masks give dense cases, and the others sparse ones.
        let mask = if is_table {
            7
        } else {
            self.random.pick(&[7, 15, 0x91, 0x8000_0001_0001_0085]) & ty.mask() as u64
        };
        let mut cases = self.distribute_cases(mask, edge_count);
        let number = self.masked(ty, mask);
        let exit = if is_table {
            Exit::Table(number, cases)
        } else {
            // The first edge is the default, and needs no cases.
            cases[0].clear();
            Exit::Switch(number, cases)
        };
        self.fork(exit, edge_count, &[]);
    }

    /// Gives each number that the mask lets through to some edge. There are at least 8 numbers, so
    /// every edge gets one.
    pub(super) fn distribute_cases(&mut self, mask: u64, edge_count: usize) -> Vec<Vec<u64>> {
        let next_lower = |number: &u64| Some(number.checked_sub(1)? & mask);
        let mut cases = vec![Vec::new(); edge_count];
        for (index, number) in std::iter::successors(Some(mask), next_lower).enumerate() {
            let edge = if index < edge_count {
                index
            } else {
                self.random.below(edge_count)
            };
            cases[edge].push(number);
        }
        cases
    }

    /// Adds a computed `goto` to one of two labels.
    pub(super) fn indirect_branch(&mut self) {
        let condition = self.condition();
        // Line numbers are unique, so they also serve as the numbers of labels.
        let labels = [self.next_line(), self.next_line()];
        let [if_true, if_false] = labels.map(Operand::Label);
        let address = self.apply(
            Op::Select,
            self.pointer_type,
            &[condition, if_true, if_false],
        );
        self.fork(Exit::Indirect(address), 2, &labels);
    }

    /// Adds a fast path that may need no frame, which exercises shrink-wrapping.
    pub(super) fn early_exit(&mut self) {
        let condition = self.condition();
        let fast_path = self.new_block(&[]);
        let rest = self.new_block(&[]);
        let edges = vec![Edge::to(fast_path), Edge::to(rest)];
        self.end_block(Exit::Branch(condition), edges);
        let cost_before = self.body.cost;
        self.side_path(|this| {
            this.switch_to(fast_path);
            this.end_with_return(0);
        });
        self.body.cost = cost_before;
        self.switch_to(rest);
    }

    /// Chooses a count from 1 to 4, which is either a constant or computed.
    fn trip_count(&mut self) -> TripCount {
        let ty = Type::Int(self.random.pick(&[8, 32, 32, 64]));
        if self.random.chance(70) {
            let estimate = self.random.between(2, 4);
            let count = integer(ty, estimate as u64);
            return TripCount { count, estimate };
        }
        let up_to_three = self.masked(ty, 3);
        let count = self.apply(Op::Add, ty, &[up_to_three, integer(ty, 1)]);
        TripCount { count, estimate: 3 }
    }

    fn decrement(&mut self, count: Operand) -> Operand {
        let ty = self.type_of(count);
        let (op, step) = self.random.pick(&[(Op::Sub, 1), (Op::Add, u64::MAX)]);
        let remaining = self.apply(op, ty, &[count, integer(ty, step)]);
        self.maybe_bind(remaining);
        remaining
    }

    pub(super) fn branch_if_positive(&mut self, count: Operand) -> Exit {
        let op = self.random.pick(&[Op::Ne, Op::SGt, Op::UGt]);
        let zero = integer(self.type_of(count), 0);
        Exit::Branch(self.apply(op, Type::BOOL, &[count, zero]))
    }

    /// Adds the body of a loop. The first of its header's `params` is the count, and `next` begins
    /// the next iteration.
    fn loop_body(&mut self, params: &[Operand], next: &Join) -> Latch {
        self.statements(4);
        let remaining = self.decrement(params[0]);
        self.statements(3);
        let edge = self.edge_to(next, &[remaining], params);
        Latch { edge, remaining }
    }

    /// Adds a body and then the test, which goes on to `next` or leaves for `after`.
    fn do_while(&mut self, params: &[Operand], next: &Join, after: &Join) {
        let latch = self.loop_body(params, next);
        let leave = self.edge_to(after, &[], params);
        let exit = self.branch_if_positive(latch.remaining);
        self.end_block(exit, vec![latch.edge, leave]);
    }

    /// Adds the test, which may leave for `after`, and then a body that jumps back to `header`.
    fn while_do(&mut self, params: &[Operand], header: &Join, after: &Join) {
        let leave = self.edge_to(after, &[], params);
        let exit = self.branch_if_positive(params[0]);
        let body = self.new_block(&[]);
        self.end_block(exit, vec![Edge::to(body), leave]);
        self.side_path(|this| {
            this.switch_to(body);
            let latch = this.loop_body(params, header);
            this.end_block(Exit::Jump, vec![latch.edge]);
        });
    }

    /// Adds a loop with one header, which has its test either first or last.
    pub(super) fn natural_loop(&mut self) {
        let TripCount { count, estimate } = self.trip_count();
        let header = self.new_join(vec![self.type_of(count)], 5);
        let after = self.new_join(Vec::new(), 1);
        let entry = self.edge_to(&header, &[count], &[]);
        self.end_block(Exit::Jump, vec![entry]);

        self.body.frequency *= estimate;
        let params = self.switch_to_join(&header);
        if self.random.chance(60) {
            self.do_while(&params, &header, &after);
        } else {
            self.while_do(&params, &header, &after);
        }
        self.body.frequency /= estimate;
        self.switch_to_join(&after);
    }

    /// Adds two halves that lead to each other, either of which can be entered first.
    pub(super) fn irreducible_loop(&mut self) {
        /// The halves share a trip count of at most 4.
        const RUNS_PER_HALF: usize = 2;

        let count = self.trip_count().count;
        let condition = self.condition();
        let first = self.new_join(vec![self.type_of(count)], 3);
        let second = self.new_join(vec![self.type_of(count)], 3);
        let after = self.new_join(Vec::new(), 2);
        let to_first = self.edge_to(&first, &[count], &[]);
        let to_second = self.edge_to(&second, &[count], &[]);
        self.end_block(Exit::Branch(condition), vec![to_first, to_second]);

        self.body.frequency *= RUNS_PER_HALF;
        for (half, other) in [(&first, &second), (&second, &first)] {
            self.side_path(|this| {
                let params = this.switch_to_join(half);
                this.do_while(&params, other, &after);
            });
        }
        self.body.frequency /= RUNS_PER_HALF;
        self.switch_to_join(&after);
    }
}
