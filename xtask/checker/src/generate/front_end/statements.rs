//! Generates the statements that contain no others.

use super::FrontEnd;
use super::objects::{Object, Place, Purpose, Shape};
use crate::generate::MAX_DEPTH;
use crate::generate::values::integer;
use crate::program::{Access, Action, Bound, Inst, Operand, Symbol, Type};

const COPY_SIZES: &[u64] = &[1, 3, 4, 4, 6, 8, 8, 12, 16, 24, 32];

impl FrontEnd {
    /// Adds one statement of any kind. The width of each range below is its chance in percent.
    pub(super) fn statement(&mut self) {
        /// The choices from this one on contain further statements.
        const FIRST_NESTED: usize = 80;

        let body = &self.code.body;
        let may_nest = body.depth < MAX_DEPTH && body.cost < body.budget;
        let choices = if may_nest { 100 } else { FIRST_NESTED };
        match self.code.random.below(choices) {
            0..20 => self.declaration(),
            20..45 => self.assignment(),
            45..50 => self.pointer_assignment(),
            50..55 => self.copy(),
            55..58 => self.fill(),
            58..62 => self.idle_statement(),
            62..FIRST_NESTED => self.call_statement(),
            FIRST_NESTED..89 => self.if_statement(),
            89 => self.forward_goto(),
            90..92 => self.switch_statement(),
            92..98 => self.loop_statement(),
            _ => self.block(5),
        }
    }

    /// Declares a local, and returns the index of its object. Code for it goes on the same line.
    pub(super) fn declare_local(&mut self, shape: Shape) -> usize {
        let variable = self.declare(shape, None);
        let slot = self.new_slot(shape);
        self.code.bind(variable, None, Bound::Memory(slot));
        let binding = self.code.insts().last().cloned();
        self.declarations.extend(binding);
        self.add_object(slot, shape)
    }

    /// Declares a local. Without an initialiser that takes no code, and is no statement.
    pub(super) fn declaration(&mut self) {
        let shape = self.shape();
        let object = self.declare_local(shape);
        if self.code.random.chance(20) {
            return;
        }
        self.begin_statement_on(self.code.line);
        let Object { address, depth, .. } = self.objects[object];
        match shape {
            Shape::Number(ty) => {
                let value = self.expression(ty);
                self.store(value, address);
            }
            Shape::Aggregate(size) => self.initialise_aggregate(address, size),
            _ => self.set_pointer(address, shape, depth),
        }
        self.mark_all_set(object);
    }

    /// Sets every byte of a new object: by a copy, by a fill, or field by field.
    pub(super) fn initialise_aggregate(&mut self, to: Operand, size: u64) {
        let way = self.code.random.below(3);
        if way == 0
            && let Some(source) = self.place(size, Purpose::Read)
        {
            let from = self.address(source);
            return self.emit_copy(to, from, size, false);
        }
        if way == 1 || size > 24 {
            return self.emit_fill(to, size);
        }
        let mut offset = 0;
        while offset < size {
            let mut ty = self.scalar_type();
            if offset + ty.bytes() > size {
                ty = Type::Int(8 << (size - offset).ilog2());
            }
            let value = self.expression(ty);
            let field = self.displace(to, offset);
            self.store(value, field);
            offset += ty.bytes();
        }
    }

    fn assignment(&mut self) {
        self.begin_statement();
        let ty = self.scalar_type();
        let value = self.expression(ty);
        self.assign(value);
    }

    /// Stores a number somewhere. A volatile store keeps its slot in memory.
    fn assign(&mut self, value: Operand) {
        let place = self.destination(self.code.type_of(value).bytes());
        let address = self.element_address(place);
        let access = if self.code.random.chance(3) {
            Access::Volatile
        } else {
            Access::Plain
        };
        self.code.emit(Action::Store {
            value,
            address,
            access,
        });
        self.mark_written(place, true);
    }

    fn destination(&mut self, size: u64) -> Place {
        self.place(size, Purpose::Write).expect("a global will do")
    }

    /// Makes a pointer variable point elsewhere, or else the one that it points to.
    fn pointer_assignment(&mut self) {
        let indices = 0..self.objects.len();
        let is_pointer = |&index: &usize| self.objects[index].shape.holds_pointer();
        let pointers: Vec<_> = indices.filter(is_pointer).collect();
        let Some(index) = self.code.random.pick_recent(&pointers) else {
            return self.declaration();
        };
        self.begin_statement();
        let object = self.objects[index];
        let pointer_type = self.code.pointer_type;
        let is_indirect = matches!(object.shape, Shape::PointerToPointer(_)) && object.set != 0;
        if is_indirect && self.code.random.chance(50) {
            // Only a global is sure to outlive a variable that may be a caller's.
            let global = Operand::Symbol(Symbol::Global(0), 0);
            let address = self.load(pointer_type, object.address);
            return self.store(global, address);
        }
        if self.code.random.chance(80) {
            self.set_pointer(object.address, object.shape, object.depth);
        } else {
            // This is how a struct that wraps a pointer is assigned.
            let temporary = self.new_slot(object.shape);
            self.set_pointer(temporary, object.shape, object.depth);
            self.emit_copy(object.address, temporary, self.size_of(object.shape), false);
        }
        self.mark_all_set(index);
    }

    /// Copies some bytes. They need not all be set, unless those that they replace are.
    fn copy(&mut self) {
        self.begin_statement();
        let size = self.code.random.pick(COPY_SIZES);
        let destination = self.destination(size);
        let purpose = if self.is_untouched(destination) {
            Purpose::Copy
        } else {
            Purpose::Read
        };
        let source = self.place(size, purpose).expect("a global will do");
        let is_indirect = |place: Place| self.objects[place.object].shape.holds_pointer();
        let may_overlap =
            source.object == destination.object || is_indirect(source) || is_indirect(destination);
        let to = self.address(destination);
        let from = self.address(source);
        self.emit_copy(to, from, size, may_overlap);
        self.mark_written(destination, self.is_set(source));
    }

    /// Whether a place is in an object that no path has set or pointed to: one that has just been
    /// declared without an initialiser.
    fn is_untouched(&mut self, place: Place) -> bool {
        let object = self.objects[place.object];
        let insts = self.code.insts();
        let [.., Inst::Bind(declaration), Inst::Code(..)] = insts[..] else {
            return false;
        };
        object.set == 0 && declaration.to.operand() == Some(object.address)
    }

    pub(super) fn emit_copy(&mut self, to: Operand, from: Operand, size: u64, may_overlap: bool) {
        let size = integer(self.code.size_type, size);
        self.code.emit(Action::Copy {
            to,
            from,
            size,
            may_overlap,
        });
    }

    fn fill(&mut self) {
        self.begin_statement();
        let size = self.code.random.pick(COPY_SIZES);
        let place = self.destination(size);
        let to = self.address(place);
        self.emit_fill(to, size);
        self.mark_written(place, true);
    }

    fn emit_fill(&mut self, to: Operand, size: u64) {
        let byte = if self.code.random.chance(85) {
            self.code.constant(Type::Int(8))
        } else {
            self.expression(Type::Int(8))
        };
        let size = integer(self.code.size_type, size);
        self.code.emit(Action::Fill { to, byte, size });
    }

    /// Adds a statement that has no code, or none that the optimiser will leave.
    fn idle_statement(&mut self) {
        self.begin_statement();
        if self.code.random.chance(50) {
            let ty = self.scalar_type();
            self.expression(ty);
        }
    }

    /// Makes a call or two, and does something with the last result.
    fn call_statement(&mut self) {
        let Some(callee) = self.affordable_callee() else {
            return self.assignment();
        };
        let shape = self.prototypes[callee].result;
        // What a callee returns may point into this scope, so only a new variable can hold it.
        let mut local = None;
        match shape {
            Some(shape) if !matches!(shape, Shape::Number(_)) && self.code.random.chance(70) => {
                local = Some(self.declare_local(shape));
                self.begin_statement_on(self.code.line);
            }
            _ => self.begin_statement(),
        }
        if self.code.random.chance(15) {
            self.call_for_effect();
        }
        let address = local.map(|local| self.objects[local].address);
        match (shape, self.call(callee, address), address) {
            (_, Some(pointer), Some(address)) => self.store(pointer, address),
            (Some(Shape::Pointer(size)), Some(pointer), None) => self.emit_fill(pointer, size),
            (_, Some(number), None) => self.assign(number),
            (_, None, _) => {}
        }
        if let Some(local) = local {
            self.mark_all_set(local);
        }
    }
}
