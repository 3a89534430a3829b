//! Branches and loops. Every cycle counts down, which also gives it code on two lines at least.

use super::Generator;
use super::values::integer;
use crate::program::{Bound, Edge, Exit, Op, Operand, Type};

/// A block where paths meet, and the variables that its parameters stand for.
struct Join {
    block: usize,
    types: Vec<Type>,
    variables: Vec<Option<usize>>,
}

impl Generator {
    fn join(&mut self, mut types: Vec<Type>, most: usize) -> Join {
        let mut ty = self.any_type();
        for _ in 0..self.random.between(0, most) {
            // Parameters of one type can swap.
            ty = if self.random.chance(50) {
                ty
            } else {
                self.any_type()
            };
            types.push(ty);
        }
        let variables = types.iter().map(|&ty| self.variable_for(ty)).collect();
        Join {
            block: self.new_block(&types),
            types,
            variables,
        }
    }

    /// Passes `first`, and anything for the other parameters, often ones of `swapping`.
    fn edge_to(&mut self, join: &Join, first: &[Operand], swapping: &[Operand]) -> Edge {
        let mut args = first.to_vec();
        for &ty in &join.types[first.len()..] {
            let alike: Vec<_> = swapping
                .iter()
                .copied()
                .filter(|&param| self.type_of(param) == ty)
                .collect();
            let swaps = !alike.is_empty() && self.random.chance(40);
            args.push(if swaps {
                self.random.pick(&alike)
            } else {
                self.operand(ty)
            });
        }
        // The variable then has a different value on each path, which the parameter happens to hold.
        for (&arg, variable) in args.iter().zip(&join.variables) {
            if let Some(variable) = variable.filter(|_| self.random.chance(70)) {
                self.bind_variable(variable, None, Bound::Value(arg));
            }
        }
        Edge {
            target: join.block,
            args,
        }
    }

    fn arrive(&mut self, join: &Join) -> Vec<Operand> {
        let params = self.switch_to(join.block);
        for (&param, variable) in params.iter().zip(&join.variables) {
            if let Some(variable) = variable.filter(|_| self.random.chance(50)) {
                self.bind_variable(variable, None, Bound::Value(param));
            }
        }
        params
    }

    /// Builds code that dominates nothing after it.
    fn aside(&mut self, build: impl FnOnce(&mut Self)) {
        let dominating = self.body.pool.len();
        build(self);
        for operand in self.body.pool.split_off(dominating) {
            if let Operand::Value(value) = operand {
                self.body.strays.push(value);
            }
        }
    }

    /// Leaves by one of `count` edges, each through an arm or straight to where the arms meet again.
    fn fork(&mut self, exit: Exit, count: usize, labels: &[u32]) {
        let join = self.join(Vec::new(), 4);
        let mut edges = Vec::new();
        for index in 0..count {
            if labels.is_empty() && self.random.chance(25) {
                edges.push(self.edge_to(&join, &[], &[]));
            } else {
                let (target, is_cold) = (self.new_block(&[]), self.random.chance(10));
                let block = &mut self.body.function.blocks[target];
                (block.label, block.is_cold) = (labels.get(index).copied(), is_cold);
                edges.push(Edge {
                    target,
                    args: Vec::new(),
                });
            }
        }
        let arms: Vec<_> = edges
            .iter()
            .map(|edge| edge.target)
            .filter(|&arm| arm != join.block)
            .collect();
        self.end_block(exit, edges);
        let (before, mut dearest) = (self.body.cost, self.body.cost);
        for (index, arm) in arms.into_iter().enumerate() {
            self.body.cost = before;
            self.aside(|this| {
                this.switch_to(arm);
                this.statements(10 / count);
                if index > 0 && !this.is_in_main() && this.random.chance(10) {
                    return this.leave(2);
                }
                let edge = this.edge_to(&join, &[], &[]);
                this.end_block(Exit::Jump, vec![edge]);
            });
            dearest = dearest.max(self.body.cost);
        }
        self.body.cost = dearest;
        self.arrive(&join);
    }

    pub(super) fn diamond(&mut self) {
        let condition = self.condition();
        self.fork(Exit::Branch(condition), 2, &[]);
    }

    pub(super) fn switch(&mut self) {
        let ty = Type::Int(self.number_type().bits().clamp(8, 64));
        let (count, is_table) = (self.random.between(2, 5), self.random.chance(20));
        let mask = if is_table {
            7
        } else {
            self.random.pick(&[7, 15, 0x91, 0x8000_0001_0001_0085]) & ty.mask() as u64
        };
        let mut cases = vec![Vec::new(); count];
        // Each number that the mask lets through, of which there are 8 at least.
        let numbers = std::iter::successors(Some(mask), |&number| {
            number.checked_sub(1).map(|less| less & mask)
        });
        for (index, number) in numbers.enumerate() {
            let edge = if index < count {
                index
            } else {
                self.random.below(count)
            };
            cases[edge].extend((is_table || edge > 0).then_some(number));
        }
        let number = self.masked(ty, mask);
        self.fork(
            if is_table {
                Exit::Table(number, cases)
            } else {
                Exit::Switch(number, cases)
            },
            count,
            &[],
        );
    }

    pub(super) fn indirect_branch(&mut self) {
        let (condition, labels) = (self.condition(), [self.next_line(), self.next_line()]);
        let choices = [
            condition,
            Operand::Label(labels[0]),
            Operand::Label(labels[1]),
        ];
        let address = self.apply(Op::Select, self.pointer, &choices);
        self.fork(Exit::Indirect(address), 2, &labels);
    }

    /// A fast path that may need no frame.
    pub(super) fn early_exit(&mut self) {
        let (condition, targets) = (self.condition(), [self.new_block(&[]), self.new_block(&[])]);
        self.end_block(
            Exit::Branch(condition),
            targets
                .map(|target| Edge {
                    target,
                    args: Vec::new(),
                })
                .into(),
        );
        let before = self.body.cost;
        self.aside(|this| {
            this.switch_to(targets[0]);
            this.leave(0);
        });
        self.body.cost = before;
        self.switch_to(targets[1]);
    }

    /// A count from 1 to 4, and by how much it multiplies the cost of the loop's body.
    fn trip_count(&mut self) -> (Operand, usize) {
        let ty = Type::Int(self.random.pick(&[8, 32, 32, 64]));
        if self.random.chance(70) {
            let trips = self.random.between(2, 4);
            return (integer(ty, trips as u64), trips);
        }
        let less = self.masked(ty, 3);
        (self.apply(Op::Add, ty, &[less, integer(ty, 1)]), 3)
    }

    fn count_down(&mut self, count: Operand) -> Operand {
        let ty = self.type_of(count);
        let (op, step) = self.random.pick(&[(Op::Sub, 1), (Op::Add, u64::MAX)]);
        let less = self.apply(op, ty, &[count, integer(ty, step)]);
        self.describe(less);
        less
    }

    fn is_positive(&mut self, count: Operand) -> Exit {
        let (op, zero) = (
            self.random.pick(&[Op::Ne, Op::SGt, Op::UGt]),
            integer(self.type_of(count), 0),
        );
        Exit::Branch(self.apply(op, Type::BOOL, &[count, zero]))
    }

    /// The body of a loop, from its header to the edge that repeats it. Returns that edge and the count left.
    fn loop_body(&mut self, params: &[Operand], next: &Join) -> (Edge, Operand) {
        self.statements(4);
        let less = self.count_down(params[0]);
        self.statements(3);
        (self.edge_to(next, &[less], params), less)
    }

    pub(super) fn natural_loop(&mut self) {
        let (count, trips) = self.trip_count();
        let (header, after) = (
            self.join(vec![self.type_of(count)], 5),
            self.join(Vec::new(), 1),
        );
        let edge = self.edge_to(&header, &[count], &[]);
        self.end_block(Exit::Jump, vec![edge]);
        self.body.weight *= trips;
        let params = self.arrive(&header);
        if self.random.chance(60) {
            let (back, less) = self.loop_body(&params, &header);
            let (out, exit) = (self.edge_to(&after, &[], &params), self.is_positive(less));
            self.end_block(exit, vec![back, out]);
        } else {
            let (out, exit) = (
                self.edge_to(&after, &[], &params),
                self.is_positive(params[0]),
            );
            let target = self.new_block(&[]);
            self.end_block(
                exit,
                vec![
                    Edge {
                        target,
                        args: Vec::new(),
                    },
                    out,
                ],
            );
            self.aside(|this| {
                this.switch_to(target);
                let (back, _) = this.loop_body(&params, &header);
                this.end_block(Exit::Jump, vec![back]);
            });
        }
        self.body.weight /= trips;
        self.arrive(&after);
    }

    /// Two halves that lead to each other, either of which can be entered first.
    pub(super) fn irreducible_loop(&mut self) {
        let ((count, _), condition) = (self.trip_count(), self.condition());
        let halves = [(); 2].map(|()| self.join(vec![self.type_of(count)], 3));
        let after = self.join(Vec::new(), 2);
        let edges = halves
            .iter()
            .map(|half| self.edge_to(half, &[count], &[]))
            .collect();
        self.end_block(Exit::Branch(condition), edges);
        self.body.weight *= 2;
        for (half, other) in [(&halves[0], &halves[1]), (&halves[1], &halves[0])] {
            self.aside(|this| {
                let params = this.arrive(half);
                let (on, less) = this.loop_body(&params, other);
                let (out, exit) = (this.edge_to(&after, &[], &params), this.is_positive(less));
                this.end_block(exit, vec![on, out]);
            });
        }
        self.body.weight /= 2;
        self.arrive(&after);
    }
}
