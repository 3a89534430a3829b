//! Replaces the loads of promotable slots with the values that were stored.
//!
//! Each block is rewritten on its own, with a *placeholder* for what a piece holds on entry. Then
//! [`Reaching`] resolves the placeholders, and a join gets a block parameter only if one needs it.
//!
//! Many variables that all meet in a join of many edges would need a quadratic number of block
//! arguments. Those stay in memory.

use ir_core::graph::{Assignment, Cfg, Dominators, JoinId, Lists, Reach, Reaching};
use ir_core::ssa::{Access, Builder, Function, Inst, Opcode};
use ir_core::{
    BlockId, EntityRef, Instance, Recipe, SecondaryMap, SlotId, SlotRole, Type, ValueId,
};
use smallvec::SmallVec;

use super::Context;
use super::pieces::{PieceId, Pieces, concatenate, extract};
use super::uses::{Field, SlotUses, within_slot};
use super::variables::Variables;

/// A function with no more pairs of a piece and a block than this is promoted at any cost.
const MAX_UNBOUNDED_PAIRS: usize = 100_000;

/// What a piece holds at some point of a block.
#[derive(Clone, Copy)]
struct Contents {
    block: BlockId,
    piece: PieceId,
    value: ValueId,
}

struct Promoter<'a> {
    uses: &'a SlotUses,
    pieces: &'a Pieces,
    variables: Variables<'a>,
    /// What each piece held when it was last accessed.
    latest: SecondaryMap<PieceId, Option<Contents>>,
    /// In the order in which each block makes them.
    stores: Vec<Contents>,
    placeholders: Vec<Contents>,
    /// Placeholders that only bindings use, for variables that are bound in a later block than the
    /// one that fills their slot. These must not change the code, so they get no block parameters.
    bound_placeholders: Vec<Contents>,
}

/// Returns whether any slot was promoted.
pub(super) fn promote(function: &mut Function, mut uses: SlotUses, context: Context) -> bool {
    let mut pieces = Pieces::new(function, &uses);
    if pieces.len() * function.blocks.len() > MAX_UNBOUNDED_PAIRS {
        let original = function.clone();
        let too_costly = promote_pieces(function, &uses, &pieces, context, Reaching::bounded);
        if too_costly.is_empty() {
            return true;
        }
        *function = original;
        for piece in too_costly {
            uses.keep_in_memory(pieces.slots[piece]);
        }
        if !uses.has_promotable() {
            return false;
        }
        pieces = Pieces::new(function, &uses);
    }
    promote_pieces(function, &uses, &pieces, context, Reaching::new);
    true
}

type Solver = fn(&Cfg, &Dominators, usize, &Lists<Assignment<ValueId>>) -> Reaching<ValueId>;

/// Returns the pieces that `solve` abandons. If there are any, the function is left half done.
fn promote_pieces(
    function: &mut Function,
    uses: &SlotUses,
    pieces: &Pieces,
    context: Context,
    solve: Solver,
) -> Vec<PieceId> {
    let cfg = function.cfg();
    let dominators = Dominators::new(&cfg);
    for slot in super::variables::observed_slots(function, uses, context) {
        function.frame.slots[slot].role = SlotRole::Mirror;
    }
    let mut promoter = Promoter {
        uses,
        pieces,
        variables: Variables::new(function, uses, &dominators, context.source),
        latest: SecondaryMap::new(),
        stores: Vec::new(),
        placeholders: Vec::new(),
        bound_placeholders: Vec::new(),
    };
    for &block in cfg.reverse_postorder() {
        let insts = std::mem::take(&mut function.blocks[block].insts);
        function.blocks[block].insts.reserve(insts.len() / 2);
        let mut builder = Builder::new(function, block);
        for inst in insts {
            promoter.rewrite(&mut builder, inst);
        }
    }
    promoter.resolve_single_stores(function, &dominators);
    if promoter.placeholders.is_empty() {
        return Vec::new();
    }
    let reaching = promoter.reaching_stores(function, &cfg, &dominators, solve);
    if reaching.abandoned().is_empty() {
        promoter.resolve_placeholders(function, &cfg, &reaching);
    }
    let abandoned = reaching.abandoned().iter();
    abandoned.map(|&key| PieceId::new(key)).collect()
}

impl Promoter<'_> {
    fn rewrite(&mut self, builder: &mut Builder, inst: Inst) {
        builder.position = inst.position;
        let function = &*builder.function;
        match (&inst.opcode, inst.results(), inst.args()) {
            (Opcode::Load(Access::PLAIN), &[result], &[address])
                if let Some((slot, field)) =
                    self.promoted(address, builder.ty(result), function) =>
            {
                let loaded = self.load(builder, slot, field);
                builder.function.values.replace(result, loaded);
            }
            (Opcode::Store(Access::PLAIN), _, &[value, address])
                if let Some((slot, field)) =
                    self.promoted(address, builder.ty(value), function) =>
            {
                self.store(builder, slot, field, value);
                if builder.function.frame.slots[slot].role == SlotRole::Mirror {
                    builder.append(inst);
                }
            }
            (&Opcode::Bind(binding), ..)
                if let Some(slot) = self.variables.enter(builder, binding) =>
            {
                for piece in self.pieces.of_slot(slot) {
                    self.bind_earlier_contents(builder, binding.variable, piece);
                }
            }
            (&Opcode::Bind(binding), ..)
                if let Some(implicit) = self.variables.redirect(builder, binding) =>
            {
                builder.append(Inst::new(Opcode::Bind(implicit), &[], &[], None));
            }
            (Opcode::Keep, _, &[address])
                if let Recipe::Slot(slot, _) = builder.function.values.recipe(address)
                    && self.uses.is_promotable(slot) => {}
            _ => builder.append(inst),
        }
    }

    /// What an access touches, if that lies in a promotable slot.
    fn promoted(&self, address: ValueId, ty: Type, function: &Function) -> Option<(SlotId, Field)> {
        let (slot, offset) = within_slot(address, ty.bytes().into(), function)?;
        let field = Field { offset, ty };
        self.uses.is_promotable(slot).then_some((slot, field))
    }

    /// What a piece holds, if the block has accessed it.
    fn in_block(&self, piece: PieceId, block: BlockId) -> Option<ValueId> {
        let latest = self.latest[piece].filter(|latest| latest.block == block)?;
        Some(latest.value)
    }

    fn load(&mut self, builder: &mut Builder, slot: SlotId, field: Field) -> ValueId {
        let block = builder.block;
        let mut parts = SmallVec::<[ValueId; 4]>::new();
        for piece in self.pieces.of_field(slot, field) {
            if let Some(value) = self.in_block(piece, block) {
                parts.push(value);
                continue;
            }
            let value = builder.function.values.opaque(self.pieces.fields[piece].ty);
            let placeholder = Contents {
                block,
                piece,
                value,
            };
            self.placeholders.push(placeholder);
            self.latest[piece] = Some(placeholder);
            parts.push(value);
        }
        concatenate(builder, &parts, field.ty)
    }

    fn store(&mut self, builder: &mut Builder, slot: SlotId, field: Field, stored: ValueId) {
        let block = builder.block;
        for piece in self.pieces.of_field(slot, field) {
            let Field { offset, ty } = self.pieces.fields[piece];
            let value = extract(builder, stored, 8 * (offset - field.offset) as u32, ty);
            let contents = Contents {
                block,
                piece,
                value,
            };
            self.stores.push(contents);
            self.latest[piece] = Some(contents);
            self.bind(builder, piece, value);
        }
    }

    /// Tells the variables in a piece what it holds from here on.
    fn bind(&self, builder: &mut Builder, piece: PieceId, value: ValueId) {
        let slot = self.pieces.slots[piece];
        let field = self.pieces.fields[piece];
        for binding in self.variables.bindings(slot, field, value, builder.block) {
            builder.append(Inst::new(Opcode::Bind(binding), &[], &[], None));
        }
    }

    /// Tells a variable that has just been bound what a piece already holds. The other variables in
    /// the piece have followed its stores, and know better than a placeholder may.
    fn bind_earlier_contents(&mut self, builder: &mut Builder, variable: Instance, piece: PieceId) {
        let Some(value) = self.earlier_contents(builder, piece) else {
            return;
        };
        let slot = self.pieces.slots[piece];
        let field = self.pieces.fields[piece];
        let bindings = self.variables.bindings(slot, field, value, builder.block);
        for binding in bindings.filter(|binding| binding.variable == variable) {
            builder.append(Inst::new(Opcode::Bind(binding), &[], &[], None));
        }
    }

    /// What a piece holds, for a binding. Returns `None` if no code so far has accessed it.
    fn earlier_contents(&mut self, builder: &mut Builder, piece: PieceId) -> Option<ValueId> {
        let block = builder.block;
        let latest = self.latest[piece]?;
        if latest.block == block {
            return Some(latest.value);
        }
        let value = builder.function.values.opaque(self.pieces.fields[piece].ty);
        self.bound_placeholders.push(Contents {
            block,
            piece,
            value,
        });
        Some(value)
    }

    /// Resolves the placeholders that a piece's only store dominates. Most are like that, so
    /// many functions need no [`Reaching`].
    fn resolve_single_stores(&mut self, function: &mut Function, dominators: &Dominators) {
        let mut counts = SecondaryMap::<PieceId, u32>::new();
        let mut last_stores = SecondaryMap::<PieceId, Option<Contents>>::new();
        for &store in &self.stores {
            counts[store.piece] += 1;
            last_stores[store.piece] = Some(store);
        }
        let stored_value = |placeholder: &Contents| {
            let store = last_stores[placeholder.piece]?;
            let is_reached = counts[placeholder.piece] == 1
                && store.block != placeholder.block
                && dominators.dominates(store.block, placeholder.block);
            is_reached.then_some(store.value)
        };
        let values = &mut function.values;
        self.placeholders.retain(|placeholder| {
            let Some(value) = stored_value(placeholder) else {
                return true;
            };
            values.replace(placeholder.value, value);
            false
        });
        for placeholder in &self.bound_placeholders {
            let ty = values.ty(placeholder.value);
            let value = stored_value(placeholder).unwrap_or_else(|| values.undefined(ty));
            values.replace(placeholder.value, value);
        }
    }

    /// Finds what reaches the placeholders. A piece starts out undefined only if some path reads it
    /// before any store, since a value on entry needs joins all over the function.
    fn reaching_stores(
        &self,
        function: &mut Function,
        cfg: &Cfg,
        dominators: &Dominators,
        solve: Solver,
    ) -> Reaching<ValueId> {
        let piece_count = self.pieces.len();
        let assignments = self.assignments(function, &[]);
        let reaching = solve(cfg, dominators, piece_count, &assignments);
        let mut unset = Vec::new();
        for &Contents { block, piece, .. } in &self.placeholders {
            if reaching.at_entry(block, piece.index()) == Reach::Nothing {
                unset.push(piece);
            }
        }
        if unset.is_empty() {
            return reaching;
        }
        let assignments = self.assignments(function, &unset);
        solve(cfg, dominators, piece_count, &assignments)
    }

    fn resolve_placeholders(
        &self,
        function: &mut Function,
        cfg: &Cfg,
        reaching: &Reaching<ValueId>,
    ) {
        let mut joins = Joins {
            reaching,
            pieces: self.pieces,
            params: SecondaryMap::new(),
            order: Vec::new(),
        };
        for &Contents {
            block,
            piece,
            value,
        } in &self.placeholders
        {
            let on_entry = match block {
                BlockId::ENTRY => function.values.undefined(function.values.ty(value)),
                _ => joins.value(reaching.at_entry(block, piece.index()), function),
            };
            function.values.replace(value, on_entry);
        }
        joins.pass_arguments(function, cfg);
    }

    /// The stores to the pieces that some block reads on entry. The `unset` start out undefined.
    fn assignments(
        &self,
        function: &mut Function,
        unset: &[PieceId],
    ) -> Lists<Assignment<ValueId>> {
        let assign = |piece: PieceId, value| Assignment {
            key: piece.index(),
            value: Some(value),
        };
        let mut assignments = Vec::new();
        for &piece in unset {
            let undefined = function.values.undefined(self.pieces.fields[piece].ty);
            assignments.push((BlockId::ENTRY.index(), assign(piece, undefined)));
        }
        let mut is_read = SecondaryMap::<PieceId, bool>::new();
        for placeholder in &self.placeholders {
            is_read[placeholder.piece] = true;
        }
        for store in self.stores.iter().filter(|store| is_read[store.piece]) {
            assignments.push((store.block.index(), assign(store.piece, store.value)));
        }
        Lists::grouped(function.blocks.len(), assignments.iter().copied())
    }
}

/// The block parameters that the placeholders need.
struct Joins<'a> {
    reaching: &'a Reaching<ValueId>,
    pieces: &'a Pieces,
    params: SecondaryMap<JoinId, Option<ValueId>>,
    /// The joins that have a parameter, in the order in which they got it.
    order: Vec<JoinId>,
}

impl Joins<'_> {
    fn value(&mut self, reach: Reach<ValueId>, function: &mut Function) -> ValueId {
        let id = match reach {
            Reach::Value(value) => return value,
            Reach::Join(id) => id,
            Reach::Nothing => unreachable!("a piece that may be unset is assigned on entry"),
        };
        if let Some(param) = self.params[id] {
            return param;
        }
        let join = self.reaching.join(id);
        let ty = self.pieces.fields[PieceId::new(join.key)].ty;
        let param = Builder::new(function, join.block).add_param(join.block, ty);
        self.params[id] = Some(param);
        self.order.push(id);
        param
    }

    /// Gives each new parameter its arguments, which may themselves need parameters.
    fn pass_arguments(&mut self, function: &mut Function, cfg: &Cfg) {
        let mut arguments = SecondaryMap::<BlockId, Vec<Vec<ValueId>>>::new();
        let mut done = 0;
        while let Some(&id) = self.order.get(done) {
            let join = self.reaching.join(id);
            let brought = join.incoming.iter().map(|&it| self.value(it, function));
            arguments[join.block].push(brought.collect());
            done += 1;
        }
        // This visits the edges to a block in the order of its predecessors.
        let mut edge_counts = SecondaryMap::<BlockId, usize>::new();
        for &from in cfg.reverse_postorder() {
            for edge in &mut function.blocks[from].edges {
                let index = edge_counts[edge.target];
                edge_counts[edge.target] += 1;
                let for_each_param = arguments[edge.target].iter();
                edge.args
                    .extend(for_each_param.map(|brought| brought[index]));
            }
        }
    }
}
