//! Terminators and phis.
//!
//! Invariant: however an LLVM block ends, it has one edge to each of its successors, which may leave from
//! a helper block. So each input of a phi has exactly one place to go.

use ir_core::ssa::Terminator;
use ir_core::{BlockId, Edge, Op, Recipe, SecondaryMap, Type, ValueId};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

use super::{Body, Scalars};
use crate::Result;
use crate::constant::skip_flags;
use crate::syntax::{Cursor, Name, NameMap};
use crate::types::{Shape, Ty, scalar_types};

/// An edge is unlikely if it is taken less than once in this many times.
const UNLIKELY: u64 = 500;

/// A label that a terminator names.
#[derive(Clone)]
pub(super) struct Successor<'a> {
    pub name: Name<'a>,
    pub place: Cursor<'a>,
}

/// An edge that does not know its target yet.
struct LooseEdge<'a> {
    /// The block that phis know it by.
    origin: BlockId,
    from: BlockId,
    index: usize,
    to: Successor<'a>,
    is_unlikely: bool,
}

struct Phi<'a> {
    block: BlockId,
    first_param: usize,
    ty: Ty,
    inputs: Cursor<'a>,
}

pub(super) struct Links<'a> {
    blocks: NameMap<'a, BlockId>,
    edges: Vec<LooseEdge<'a>>,
    phis: Vec<Phi<'a>>,
    /// For each label in the latest terminator, the index of its edge.
    mentions: Vec<usize>,
    has_indirect_jump: bool,
}

impl<'a> Links<'a> {
    pub(super) fn new(text_size: usize) -> Self {
        let (edges, phis, mentions, has_indirect_jump) = Default::default();
        Self {
            blocks: NameMap::new(text_size + 256),
            edges,
            phis,
            mentions,
            has_indirect_jump,
        }
    }

    pub(super) fn define(
        &mut self,
        name: Name<'a>,
        block: BlockId,
        place: &Cursor<'a>,
    ) -> Result<()> {
        match self.blocks.insert(name.clone(), block) {
            None => Ok(()),
            Some(_) => Err(place.error(format!("block `%{name}` is defined twice"))),
        }
    }

    fn block(&self, name: &Name<'a>, place: &Cursor<'a>) -> Result<BlockId> {
        self.blocks
            .get(name)
            .copied()
            .ok_or_else(|| place.error(format!("block `%{name}` is not defined")))
    }

    /// Takes the weight of each label in the latest terminator.
    pub(super) fn weigh(&mut self, weights: &[u32]) {
        let (Some(&first), true) = (self.mentions.first(), weights.len() == self.mentions.len())
        else {
            return;
        };
        let mut sums = vec![0; self.edges.len() - first];
        self.mentions
            .iter()
            .zip(weights)
            .for_each(|(edge, &weight)| sums[edge - first] += u64::from(weight));
        let total: u64 = sums.iter().sum();
        for (edge, sum) in self.edges[first..].iter_mut().zip(sums) {
            edge.is_unlikely = sum.saturating_mul(UNLIKELY) < total;
        }
    }
}

impl<'a> Body<'a, '_> {
    /// Reads the rest of the instruction if it is a terminator, and says whether it is.
    pub(super) fn terminator(&mut self, opcode: &str) -> Result<bool> {
        self.links.mentions.clear();
        match opcode {
            "br" => self.branch()?,
            "ret" => self.leave()?,
            "switch" => self.switch()?,
            "indirectbr" => self.indirect_jump()?,
            "resume" => self.resume()?,
            "unreachable" => {}
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub(super) fn successor(&mut self) -> Result<Successor<'a>> {
        self.cursor.expect_word("label")?;
        Ok(Successor {
            place: self.cursor,
            name: self.cursor.name(b'%')?,
        })
    }

    /// Ends the current block, on behalf of `origin`.
    fn exit(
        &mut self,
        origin: BlockId,
        terminator: Terminator,
        successors: impl IntoIterator<Item = Successor<'a>>,
    ) {
        let (from, first) = (self.code.block, self.links.edges.len());
        let loose = |(index, to)| LooseEdge {
            origin,
            from,
            index,
            to,
            is_unlikely: false,
        };
        self.links
            .edges
            .extend(successors.into_iter().enumerate().map(loose));
        self.code.terminate(
            terminator,
            (first..self.links.edges.len()).map(|_| Edge::to(BlockId::ENTRY)),
        );
    }

    fn leave(&mut self) -> Result<()> {
        let ty = self.types.parse(&mut self.cursor)?;
        let mut results = Scalars::new();
        if !matches!(ty.shape, Shape::Void) {
            let scalars = self.value(&ty)?;
            self.pack(
                &ty,
                self.definition.prototype.result.attributes,
                &scalars,
                &mut results,
            )?;
        }
        // What a `musttail` callee returns is not packed again, since no code may follow the call.
        let results = self
            .passed_on
            .take()
            .filter(|it| it.0 == self.code.block)
            .map_or(results, |it| it.1);
        if !results.iter().map(|&result| self.code.ty(result)).eq(self
            .code
            .function
            .results
            .iter()
            .copied())
        {
            return Err(self
                .start
                .error("this is not the type that the function returns"));
        }
        self.code
            .terminate(Terminator::Return(SmallVec::from_slice(&results)), []);
        Ok(())
    }

    fn branch(&mut self) -> Result<()> {
        let origin = self.code.block;
        if self.cursor.peek() == b'l' {
            let only = self.successor()?;
            self.exit(origin, Terminator::Jump, [only]);
            return Ok(());
        }
        let condition = self.integer()?;
        self.require(self.code.ty(condition) == Type::BOOL)?;
        let (_, first) = (self.cursor.expect(b',')?, self.successor()?);
        let (_, second) = (self.cursor.expect(b',')?, self.successor()?);
        if first.name == second.name {
            self.exit(origin, Terminator::Jump, [first]);
        } else {
            self.links
                .mentions
                .extend([self.links.edges.len(), self.links.edges.len() + 1]);
            self.exit(origin, Terminator::Branch(condition), [first, second]);
        }
        Ok(())
    }

    fn switch(&mut self) -> Result<()> {
        let (origin, value) = (self.code.block, self.integer()?);
        let ty = self.code.ty(value);
        self.cursor.expect(b',')?;
        let mut successors = vec![self.successor()?];
        let mut indices = FxHashMap::from_iter([(successors[0].name.clone(), 0)]);
        let (mut cases, mut seen) = (Vec::new(), FxHashSet::default());
        self.cursor.expect(b'[')?;
        while !self.cursor.eat(b']') {
            let (place, stated) = (self.cursor, self.types.parse(&mut self.cursor)?);
            self.require(matches!(stated.shape, Shape::Scalar(stated) if stated == ty))?;
            let number = match self.context.scalar(&mut self.cursor, ty, 0)?.words() {
                Some(number) if seen.insert(number.clone()) => number,
                _ => return Err(place.error("each case must be a different number")),
            };
            self.cursor.expect(b',')?;
            let successor = self.successor()?;
            let index = *indices
                .entry(successor.name.clone())
                .or_insert(successors.len());
            if index == successors.len() {
                successors.push(successor);
            }
            cases.push((number, index));
        }
        let first = self.links.edges.len();
        self.links.mentions.extend(
            [first]
                .into_iter()
                .chain(cases.iter().map(|case| first + case.1)),
        );
        if ty.bits() <= 64 {
            let cases = cases
                .into_iter()
                .map(|(number, index)| ir_core::ssa::Case {
                    number: number[0],
                    edge: index as u32,
                })
                .collect();
            self.exit(origin, Terminator::Switch(value, cases), successors);
        } else {
            let cases: Vec<_> = cases
                .into_iter()
                .map(|(number, index)| (self.code.words(ty, &number), index))
                .collect();
            self.compare_in_turn(value, &cases, successors);
        }
        Ok(())
    }

    fn indirect_jump(&mut self) -> Result<()> {
        let address = self.pointer()?;
        self.cursor.expect(b',')?;
        self.cursor.expect(b'[')?;
        let (mut successors, mut labels, mut seen, mut is_first) =
            (Vec::new(), Vec::new(), FxHashSet::default(), true);
        while self.cursor.has_item(b']', std::mem::take(&mut is_first))? {
            let successor = self.successor()?;
            // A block whose address is never taken cannot be the destination.
            let label = self
                .context
                .symbols
                .label(self.definition.symbol, successor.name.clone());
            if let Some(label) = label.filter(|&label| seen.insert(label)) {
                successors.push(successor);
                labels.push(label);
            }
        }
        if successors.is_empty() {
            return Ok(());
        }
        // A label can stand on one edge only, so only one jump in a function can be truly indirect.
        if std::mem::replace(&mut self.links.has_indirect_jump, true) {
            let address_of = |label| {
                self.code
                    .function
                    .values
                    .intern(self.address, Recipe::Symbol(label, 0))
            };
            let cases: Vec<_> = labels
                .into_iter()
                .map(address_of)
                .zip(0..)
                .skip(1)
                .collect();
            self.compare_in_turn(address, &cases, successors);
            return Ok(());
        }
        let landings = self.landings(successors);
        for (&landing, label) in landings.iter().zip(labels) {
            self.code.function.blocks[landing].label = Some(label);
        }
        self.code.terminate(
            Terminator::Indirect(address),
            landings.into_iter().map(Edge::to),
        );
        Ok(())
    }

    /// For each successor of the current block, a new block that only jumps to it.
    pub(super) fn landings(&mut self, successors: Vec<Successor<'a>>) -> Vec<BlockId> {
        let origin = self.code.block;
        let landing = |successor| {
            self.code.block = self.code.add_block();
            self.exit(origin, Terminator::Jump, [successor]);
            self.code.block
        };
        let landings = successors.into_iter().map(landing).collect();
        self.code.block = origin;
        landings
    }

    /// Goes to the successor of the case that equals `value`, or else to the first.
    fn compare_in_turn(
        &mut self,
        value: ValueId,
        cases: &[(ValueId, usize)],
        successors: Vec<Successor<'a>>,
    ) {
        let landings = self.landings(successors);
        for &(case, index) in cases {
            let (is_equal, next) = (self.code.binary(Op::Eq, value, case), self.code.add_block());
            self.code.terminate(
                Terminator::Branch(is_equal),
                [Edge::to(landings[index]), Edge::to(next)],
            );
            self.code.block = next;
        }
        self.code
            .terminate(Terminator::Jump, [Edge::to(landings[0])]);
    }

    pub(super) fn phi(&mut self) -> Result<Scalars> {
        skip_flags(&mut self.cursor)?;
        let (block, ty) = (self.code.block, self.types.parse(&mut self.cursor)?);
        if block == BlockId::ENTRY {
            return Err(self.start.error("the entry block cannot have a `phi`"));
        }
        let first_param = self.code.function.blocks[block].params.len();
        let mut params = smallvec![];
        scalar_types(&ty.leaves(&self.start)?)
            .for_each(|ty| params.push(self.code.add_param(block, ty)));
        self.links.phis.push(Phi {
            block,
            first_param,
            ty,
            inputs: self.cursor,
        });
        while self.cursor.peek() == b'[' {
            self.cursor.skip_group(b'[')?;
            self.cursor.eat_operand_comma();
        }
        Ok(params)
    }

    /// Gives edges their targets and arguments, and blocks their labels, now that all are known.
    pub(super) fn link_blocks(&mut self) -> Result<()> {
        let blocks = &mut self.code.function.blocks;
        let mut into_phis = FxHashMap::default();
        // How many edges lead to each block, and how many of those are unlikely.
        let mut arrivals = SecondaryMap::<BlockId, (u32, u32)>::with_capacity(blocks.len());
        for edge in &self.links.edges {
            let target = self.links.block(&edge.to.name, &edge.to.place)?;
            if target == BlockId::ENTRY {
                return Err(edge.to.place.error("nothing may jump to the entry block"));
            }
            blocks[edge.from].edges[edge.index].target = target;
            arrivals[target] = (
                arrivals[target].0 + 1,
                arrivals[target].1 + u32::from(edge.is_unlikely),
            );
            if !blocks[target].params.is_empty() {
                into_phis.insert((edge.origin, target), (edge.from, edge.index));
            }
        }
        for (block, &(all, unlikely)) in arrivals.iter() {
            blocks[block].is_cold |= all > 0 && all == unlikely;
        }
        let placed: FxHashSet<_> = blocks.values().filter_map(|block| block.label).collect();
        let labels = &self.context.symbols.labels[self.definition.symbol];
        for label in labels
            .iter()
            .filter(|label| !placed.contains(&label.symbol))
        {
            blocks[self.links.block(&label.block, &label.place)?].label = Some(label.symbol);
        }
        for phi in std::mem::take(&mut self.links.phis) {
            if phi.ty.scalars > 0 && self.pass_inputs(&phi, &into_phis)? != arrivals[phi.block].0 {
                return Err(phi
                    .inputs
                    .error("this `phi` lacks a value for one of its block's predecessors"));
            }
        }
        Ok(())
    }

    /// Says how many edges got a value.
    fn pass_inputs(
        &mut self,
        phi: &Phi<'a>,
        edges: &FxHashMap<(BlockId, BlockId), (BlockId, usize)>,
    ) -> Result<u32> {
        let mut count = 0;
        self.cursor = phi.inputs;
        while self.cursor.eat(b'[') {
            let mut ahead = self.cursor;
            ahead.skip_item()?;
            ahead.expect(b',')?;
            let (place, name) = (ahead, ahead.name(b'%')?);
            // A predecessor is listed once for each of its mentions of this block.
            if let Some(&(from, index)) = edges.get(&(self.links.block(&name, &place)?, phi.block))
                && self.code.function.blocks[from].edges[index].args.len() == phi.first_param
            {
                self.code.block = from;
                let scalars = self.value(&phi.ty)?;
                self.cursor.expect(b',')?;
                self.code.function.blocks[from].edges[index]
                    .args
                    .extend(scalars);
                count += 1;
            }
            self.cursor = ahead;
            self.cursor.expect(b']')?;
            self.cursor.eat_operand_comma();
        }
        Ok(count)
    }
}
