//! Declares variables, and chooses the memory that a statement accesses.
//!
//! Invariant: a load reads only bytes that every path has set. A pointer points to bytes that are
//! all set, in an object that lives at least as long as the variable that holds it. No address is
//! ever read as a number.

use super::FrontEnd;
use crate::generate::bindings::variable_type;
use crate::generate::values::integer;
use crate::program::{
    EntityKind, Op, Operand, REGION_SIZE, Slot, Symbol, Type, Variable, VariableId, low_bits,
};

/// The last is too large for the optimiser to split a copy of it.
const AGGREGATE_SIZES: &[u64] = &[3, 6, 8, 8, 12, 12, 16, 16, 24, 32, 40, 72];
const POINTEE_SIZES: &[u64] = &[1, 4, 4, 4, 8, 8, 16];

/// What a variable holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    Number(Type),
    /// A struct or array of this many bytes.
    Aggregate(u64),
    /// A pointer to this many bytes.
    Pointer(u64),
    /// A pointer to a variable whose shape is `Pointer` of this many bytes.
    PointerToPointer(u64),
    /// A struct of a pointer to this many bytes, and a word.
    View(u64),
}

impl Shape {
    pub(super) fn holds_pointer(self) -> bool {
        !matches!(self, Self::Number(_) | Self::Aggregate(_))
    }
}

/// A variable or a global.
#[derive(Clone, Copy)]
pub(super) struct Object {
    pub(super) address: Operand,
    pub(super) shape: Shape,
    /// A bit for each byte that is set on every path to here.
    pub(super) set: u128,
    /// How many scopes enclose it. It lives as long as any object that is no shallower.
    pub(super) depth: usize,
    /// It is read-only data, or a loop's counter, which only the loop may change.
    pub(super) is_read_only: bool,
}

/// What is about to be done with some memory.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Read,
    /// It is copied, which does not need it to be set.
    Copy,
    Write,
    /// Its address is stored in a variable of this depth.
    PointFrom(usize),
}

/// Some bytes of an object, or of what that object points to.
#[derive(Clone, Copy)]
pub(super) struct Place {
    /// The object's index.
    pub(super) object: usize,
    pub(super) offset: u64,
    pub(super) size: u64,
}

impl Place {
    fn bytes(self) -> u128 {
        low_bits(self.size as u32) << self.offset
    }
}

impl FrontEnd {
    pub(super) fn globals(&self) -> Vec<Object> {
        let read_only = self.code.program.read_only_global.map(Symbol::Global);
        let global = |symbol| Object {
            address: Operand::Symbol(symbol, 0),
            shape: Shape::Aggregate(REGION_SIZE as u64),
            set: u128::MAX,
            depth: 0,
            is_read_only: Some(symbol) == read_only,
        };
        self.code.program.global_symbols().map(global).collect()
    }

    /// A number type that a variable can have.
    pub(super) fn scalar_type(&mut self) -> Type {
        let vector = self.code.maybe_vector_type(35);
        vector.unwrap_or_else(|| variable_type(self.code.number_type()))
    }

    pub(super) fn shape(&mut self) -> Shape {
        let pointee = self.code.random.pick(POINTEE_SIZES);
        match self.code.random.below(100) {
            0..50 => Shape::Number(self.scalar_type()),
            50..72 => Shape::Aggregate(self.code.random.pick(AGGREGATE_SIZES)),
            72..88 => Shape::Pointer(pointee),
            88..94 => Shape::View(pointee),
            _ => Shape::PointerToPointer(pointee),
        }
    }

    /// The type of a variable. A wide integer stands for an aggregate.
    fn source_type(&self, shape: Shape) -> Type {
        match shape {
            Shape::Aggregate(size) => Type::Int(8 * size as u32),
            Shape::View(_) => Type::Pointer(2 * self.code.pointer_type.bits()),
            _ => self.passed_type(shape),
        }
    }

    pub(super) fn size_of(&self, shape: Shape) -> u64 {
        self.source_type(shape).bytes()
    }

    /// Declares a variable of the current scope, on a new line.
    pub(super) fn declare(&mut self, shape: Shape, argument: Option<usize>) -> VariableId {
        let ty = self.source_type(shape);
        let scope = self.code.body.scope;
        let parent = self.code.body.function.scopes[scope].entity;
        let name = self.code.fresh_name("v");
        let kind = EntityKind::Variable { ty, argument };
        let entity = self.code.declare(name, kind, Some(parent));
        let variables = &mut self.code.body.function.variables;
        variables.push(Variable { entity, scope, ty });
        VariableId(variables.len() - 1)
    }

    pub(super) fn new_slot(&mut self, shape: Shape) -> Operand {
        let size = self.size_of(shape);
        self.code.add_slot(Slot {
            size,
            align: size.next_power_of_two().min(16) as u32,
            holds_pointer: shape.holds_pointer(),
        })
    }

    /// Brings an object into scope with none of its bytes set, and returns its index.
    pub(super) fn add_object(&mut self, address: Operand, shape: Shape) -> usize {
        self.objects.push(Object {
            address,
            shape,
            set: 0,
            depth: self.code.body.depth,
            is_read_only: false,
        });
        self.objects.len() - 1
    }

    pub(super) fn mark_all_set(&mut self, object: usize) {
        self.objects[object].set = u128::MAX;
    }

    /// Notes that a place has been written, with bytes that are all set or that may not be.
    pub(super) fn mark_written(&mut self, place: Place, is_set: bool) {
        let object = &mut self.objects[place.object];
        if is_set && !object.shape.holds_pointer() {
            object.set |= place.bytes();
        }
    }

    pub(super) fn is_set(&self, place: Place) -> bool {
        let object = self.objects[place.object];
        object.shape.holds_pointer() || place.bytes() & !object.set == 0
    }

    /// How many bytes of numbers can be reached through an object.
    pub(super) fn extent(&self, object: usize) -> u64 {
        let Object { shape, set, .. } = self.objects[object];
        match shape {
            Shape::Number(ty) => ty.bytes(),
            Shape::Aggregate(size) => size,
            _ if set == 0 => 0,
            Shape::Pointer(size) | Shape::PointerToPointer(size) | Shape::View(size) => size,
        }
    }

    /// Chooses `size` bytes that suit a purpose. There are always some if a global is large enough.
    pub(super) fn place(&mut self, size: u64, purpose: Purpose) -> Option<Place> {
        let mut places = Vec::new();
        for object in 0..self.objects.len() {
            let Some(room) = self.extent(object).checked_sub(size) else {
                continue;
            };
            let step = if self.code.random.chance(90) { size } else { 1 };
            let offset = step * self.code.random.below((room / step + 1) as usize) as u64;
            let place = Place {
                object,
                offset,
                size,
            };
            // A number is seldom accessed in part.
            let is_part = room > 0 && matches!(self.objects[object].shape, Shape::Number(_));
            if self.suits(place, purpose) && (!is_part || self.code.random.chance(15)) {
                places.push(place);
            }
        }
        self.code.random.pick_recent(&places)
    }

    fn suits(&self, place: Place, purpose: Purpose) -> bool {
        let object = self.objects[place.object];
        match purpose {
            Purpose::Read => self.is_set(place),
            Purpose::Copy => true,
            Purpose::Write => !object.is_read_only,
            Purpose::PointFrom(depth) => {
                self.is_set(place) && !object.is_read_only && object.depth <= depth
            }
        }
    }

    /// Computes the address of a place, which loads each pointer on the way.
    pub(super) fn address(&mut self, place: Place) -> Operand {
        let Object { address, shape, .. } = self.objects[place.object];
        let pointer_type = self.code.pointer_type;
        let loads = match shape {
            Shape::Number(_) | Shape::Aggregate(_) => 0,
            Shape::Pointer(_) | Shape::View(_) => 1,
            Shape::PointerToPointer(_) => 2,
        };
        let mut base = address;
        for _ in 0..loads {
            base = self.load(pointer_type, base);
        }
        self.displace(base, place.offset)
    }

    /// The address of a field. It is sometimes computed even where it is a constant.
    pub(super) fn displace(&mut self, base: Operand, offset: u64) -> Operand {
        let pointer_type = self.code.pointer_type;
        match base {
            _ if offset == 0 => base,
            Operand::Symbol(symbol, _) => Operand::Symbol(symbol, offset),
            Operand::Slot(slot, _) if self.code.random.chance(80) => Operand::Slot(slot, offset),
            _ => {
                let offset = integer(self.code.size_type, offset);
                self.code.apply(Op::Add, pointer_type, &[base, offset])
            }
        }
    }

    /// The same, but sometimes a computed index chooses between the place and the one after it.
    pub(super) fn element_address(&mut self, place: Place) -> Operand {
        let address = self.address(place);
        let pair = Place {
            size: 2 * place.size,
            ..place
        };
        let has_room = pair.offset + pair.size <= self.extent(place.object);
        let is_read_only = self.objects[place.object].is_read_only;
        if !has_room || is_read_only || !self.is_set(pair) || !self.code.random.chance(10) {
            return address;
        }
        let size_type = self.code.size_type;
        let index = self.code.masked(size_type, 1);
        let stride = integer(size_type, place.size);
        let offset = self.code.apply(Op::Mul, size_type, &[index, stride]);
        let pointer_type = self.code.pointer_type;
        self.code.apply(Op::Add, pointer_type, &[address, offset])
    }

    /// Computes a value for a pointer variable of this shape and depth.
    pub(super) fn pointer(&mut self, shape: Shape, depth: usize) -> Operand {
        match shape {
            Shape::PointerToPointer(size) => self.pointer_to_pointer(size, depth),
            Shape::Pointer(size) if self.code.random.chance(12) => {
                let condition = self.comparison();
                let first = self.pointer_to(size, depth);
                let second = self.pointer_to(size, depth);
                let ty = self.code.pointer_type;
                self.code.apply(Op::Select, ty, &[condition, first, second])
            }
            Shape::Pointer(size) | Shape::View(size) => self.pointer_to(size, depth),
            Shape::Number(_) | Shape::Aggregate(_) => unreachable!("the variable is a pointer"),
        }
    }

    /// Sets a variable that holds a pointer. A view may be a copy of another.
    pub(super) fn set_pointer(&mut self, address: Operand, shape: Shape, depth: usize) {
        let is_view = matches!(shape, Shape::View(_));
        if is_view && let Some(other) = self.whole_object(shape, depth) {
            return self.emit_copy(address, other, self.size_of(shape), true);
        }
        let pointer = self.pointer(shape, depth);
        self.store(pointer, address);
        if is_view {
            let word = self.expression(self.code.size_type);
            let field = self.displace(address, self.code.pointer_type.bytes());
            self.store(word, field);
        }
    }

    /// The address of some object of this shape that is all set, and no deeper than `depth`.
    pub(super) fn whole_object(&mut self, shape: Shape, depth: usize) -> Option<Operand> {
        let is_set = |object: &Object| u64::from(object.set.trailing_ones()) >= self.size_of(shape);
        let mut choices = self.objects.clone();
        choices.retain(|object| object.shape == shape && is_set(object) && object.depth <= depth);
        Some(self.code.random.pick_recent(&choices)?.address)
    }

    fn pointer_to(&mut self, size: u64, depth: usize) -> Operand {
        let place = self.place(size, Purpose::PointFrom(depth));
        self.address(place.expect("a global will do"))
    }

    /// The address of a pointer variable, or else of a temporary that no variable names.
    fn pointer_to_pointer(&mut self, size: u64, depth: usize) -> Operand {
        let shape = Shape::Pointer(size);
        if let Some(address) = self.whole_object(shape, depth) {
            return address;
        }
        let temporary = self.new_slot(shape);
        let pointer = self.pointer_to(size, depth);
        self.store(pointer, temporary);
        temporary
    }
}
