//! Generates blocks, branches and loops.
//!
//! Invariant: every loop counts a variable down to zero, and nothing else changes that variable.

use super::FrontEnd;
use super::objects::Shape;
use crate::generate::values::integer;
use crate::program::{BlockId, Edge, EntityKind, Exit, Op, Operand, Scope, ScopeId, Type};

impl FrontEnd {
    /// Builds code in a new lexical block.
    fn in_scope(&mut self, build: impl FnOnce(&mut Self)) {
        let outer = self.code.body.scope;
        let parent = self.code.body.function.scopes[outer].entity;
        let name = self.code.fresh_name("block");
        let entity = self.code.declare(name, EntityKind::Block, Some(parent));
        let body = &mut self.code.body;
        body.scope = ScopeId(body.function.scopes.len());
        body.function.scopes.push(Scope {
            entity,
            parent: Some(outer),
            inlined_at: None,
        });
        body.depth += 1;
        let object_count = self.objects.len();
        build(self);
        self.objects.truncate(object_count);
        self.code.body.depth -= 1;
        self.code.body.scope = outer;
    }

    /// Adds up to `most` statements in a lexical block.
    pub(super) fn block(&mut self, most: usize) {
        self.in_scope(|this| {
            for _ in 0..this.code.random.between(0, most) {
                this.statement();
            }
        });
    }

    /// Goes on in a block that begins between two statements.
    fn enter(&mut self, block: BlockId) {
        self.code.switch_to(block);
        self.code.body.statement_line = 0;
    }

    fn jump(&mut self, target: BlockId) {
        self.code.end_block(Exit::Jump, vec![Edge::to(target)]);
    }

    /// Ends the block with `edge_count` edges. Each leads to where they meet again, directly or
    /// through an arm. A byte is set there only if it is on every path.
    fn fork(&mut self, exit: Exit, edge_count: usize) {
        let join = self.code.new_block(&[]);
        let mut targets = Vec::new();
        for index in 0..edge_count {
            let has_arm = index == 0 || self.code.random.chance(60);
            targets.push(if has_arm {
                self.code.new_block(&[])
            } else {
                join
            });
        }
        let edges = targets.iter().copied().map(Edge::to).collect();
        self.code.end_block(exit, edges);

        let before = self.objects.clone();
        let mut set_everywhere = vec![u128::MAX; before.len()];
        for (index, target) in targets.into_iter().enumerate() {
            self.objects.clone_from(&before);
            if target != join {
                self.code.body.function.blocks[target].is_cold = self.code.random.chance(10);
                self.enter(target);
                self.block(3);
                // The last arm never leaves, so that the join is reachable.
                self.end_arm(join, index + 1 < edge_count);
            }
            for (set, object) in set_everywhere.iter_mut().zip(&self.objects) {
                *set &= object.set;
            }
        }
        for (object, set) in self.objects.iter_mut().zip(set_everywhere) {
            object.set = set;
        }
        self.enter(join);
    }

    /// Ends an arm with a jump to the join, or sometimes with a `break` or a `return`.
    fn end_arm(&mut self, join: BlockId, may_leave: bool) {
        let leaves = may_leave && self.code.random.chance(20);
        match self.loop_exits.last().copied() {
            Some(exit) if leaves && self.code.random.chance(70) => {
                self.begin_statement();
                self.jump(exit);
            }
            _ if leaves && !self.is_in_main() => self.return_statement(),
            _ => self.jump(join),
        }
    }

    pub(super) fn if_statement(&mut self) {
        self.begin_statement();
        let condition = self.condition();
        self.fork(Exit::Branch(condition), 2);
    }

    /// Adds a `goto` past some statements of the same scope, which may declare variables.
    pub(super) fn forward_goto(&mut self) {
        self.begin_statement();
        let condition = self.condition();
        let skipped = self.code.new_block(&[]);
        let label = self.code.new_block(&[]);
        let edges = vec![Edge::to(label), Edge::to(skipped)];
        self.code.end_block(Exit::Branch(condition), edges);
        let before = self.objects.clone();
        self.enter(skipped);
        self.declaration();
        self.statement();
        self.jump(label);
        for (index, object) in self.objects.iter_mut().enumerate() {
            object.set = before.get(index).map_or(0, |object| object.set);
        }
        self.enter(label);
    }

    pub(super) fn switch_statement(&mut self) {
        self.begin_statement();
        let ty = Type::Int(32);
        let value = self.expression(ty);
        let number = self.code.apply(Op::And, ty, &[value, integer(ty, 7)]);
        let edge_count = self.code.random.between(2, 5);
        let mut cases = self.code.distribute_cases(7, edge_count);
        // The first edge is the default, and needs no cases.
        cases[0].clear();
        self.fork(Exit::Switch(number, cases), edge_count);
    }

    /// Adds a `for` loop or a `do` loop, with its counter in a scope around it.
    pub(super) fn loop_statement(&mut self) {
        const ESTIMATED_TRIPS: usize = 3;

        self.in_scope(|this| {
            let ty = Type::Int(this.code.random.pick(&[8, 32, 32, 64]));
            let tests_first = this.code.random.chance(65);
            let counter = this.declare_counter(ty, tests_first);
            let before = this.objects.clone();
            let header = this.code.new_block(&[]);
            let after = this.code.new_block(&[]);
            this.jump(header);
            this.enter(header);
            this.loop_exits.push(after);
            this.code.body.frequency *= ESTIMATED_TRIPS;
            if tests_first {
                let body = this.code.new_block(&[]);
                this.begin_statement();
                let count = this.load(ty, counter);
                this.branch_if_positive(count, body, after);
                this.enter(body);
                this.loop_body(ty, counter);
                this.jump(header);
            } else {
                let remaining = this.loop_body(ty, counter);
                this.branch_if_positive(remaining, header, after);
            }
            this.code.body.frequency /= ESTIMATED_TRIPS;
            this.loop_exits.pop();
            this.objects = before;
            this.enter(after);
        });
    }

    /// Declares a counter that starts at 4 or less, and returns its address.
    fn declare_counter(&mut self, ty: Type, may_be_zero: bool) -> Operand {
        let object = self.declare_local(Shape::Number(ty));
        self.begin_statement_on(self.code.line);
        let count = if self.code.random.chance(60) {
            integer(ty, self.code.random.between(1, 4) as u64)
        } else {
            let value = self.expression(ty);
            let up_to_three = self.code.apply(Op::And, ty, &[value, integer(ty, 3)]);
            let least = integer(ty, (!may_be_zero).into());
            self.code.apply(Op::Add, ty, &[up_to_three, least])
        };
        let address = self.objects[object].address;
        self.store(count, address);
        self.mark_all_set(object);
        self.objects[object].is_read_only = true;
        address
    }

    /// Adds some statements and then one that counts down, and returns the new count.
    fn loop_body(&mut self, ty: Type, counter: Operand) -> Operand {
        self.block(5);
        self.begin_statement();
        let count = self.load(ty, counter);
        let remaining = self.code.apply(Op::Sub, ty, &[count, integer(ty, 1)]);
        self.store(remaining, counter);
        remaining
    }

    fn branch_if_positive(&mut self, count: Operand, if_so: BlockId, if_not: BlockId) {
        let exit = self.code.branch_if_positive(count);
        self.code
            .end_block(exit, vec![Edge::to(if_so), Edge::to(if_not)]);
    }
}
