//! Writes one function of LLVM IR, which loads from `%in`, stores to `%out`, and returns how many
//! bytes it has stored.
//!
//! Invariant: every `Value` has the same bits on all targets. It is never poison, and never a NaN
//! whose payload the processor chose, unless it is used only to make a value that is neither.

use std::collections::BTreeSet;
use std::fmt::{self, Write};

use checker::Random;

use super::inputs::{self, ROWS, STORED_LANES, WIDEST_BYTES};
use super::types::{F16, F32, I1, I8, I32, I64, INTEGERS, Lane, Type};

/// An operand. It prints with its type.
#[derive(Clone)]
pub(super) struct Value {
    pub(super) ty: Type,
    pub(super) name: String,
}

impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.ty, self.name)
    }
}

impl Value {
    pub(super) fn new(ty: Type, name: impl ToString) -> Self {
        let name = name.to_string();
        Self { ty, name }
    }

    pub(super) fn poison(ty: Type) -> Self {
        Self::new(ty, "poison")
    }

    /// A constant with this literal in every lane.
    pub(super) fn splat(ty: Type, literal: impl fmt::Display) -> Self {
        match ty.count {
            0 => Self::new(ty, literal),
            _ => Self::new(ty, format!("splat ({} {literal})", ty.lane)),
        }
    }

    pub(super) fn float(ty: Type, number: f64) -> Self {
        Self::splat(ty, format!("0x{:016X}", number.to_bits()))
    }

    /// A constant vector with these literals.
    pub(super) fn vector(lane: Lane, literals: impl Iterator<Item = impl fmt::Display>) -> Self {
        let lanes: Vec<String> = literals.map(|it| format!("{lane} {it}")).collect();
        Self::new(lane.times(lanes.len()), format!("<{}>", lanes.join(", ")))
    }
}

/// Memory that a function reads or writes, for the report of a difference.
pub(super) struct Access {
    pub(super) value: Value,
    pub(super) offset: usize,
}

pub(super) struct Function {
    pub(super) name: String,
    pub(super) random: Random,
    /// How often an operand is a constant, and how often an earlier value, in percent.
    pub(super) variety: usize,
    /// Values that may serve as operands again.
    pub(super) earlier: Vec<Value>,
    /// The declarations and the definitions of what the function calls.
    pub(super) callees: BTreeSet<String>,
    pub(super) loads: Vec<Access>,
    pub(super) stores: Vec<Access>,
    /// The label of the block that is being written.
    pub(super) block: String,
    /// The `alloca`s, which open the entry block.
    slots: String,
    body: String,
    name_count: usize,
    output_bytes: usize,
}

impl Function {
    pub(super) fn new(name: String, seed: u64, variety: usize) -> Self {
        Self {
            name,
            random: Random::new(seed),
            variety,
            earlier: Vec::new(),
            callees: BTreeSet::new(),
            loads: Vec::new(),
            stores: Vec::new(),
            block: "%entry".into(),
            slots: String::new(),
            body: String::new(),
            name_count: 0,
            output_bytes: 0,
        }
    }

    pub(super) fn definition(&self) -> String {
        format!(
            "define i32 @{}(ptr %in, ptr %out, ptr %end) #0 {{\nentry:\n{}{}  ret i32 {}\n}}\n",
            self.name, self.slots, self.body, self.output_bytes
        )
    }

    pub(super) fn new_name(&mut self) -> String {
        self.name_count += 1;
        format!("%v{}", self.name_count)
    }

    pub(super) fn new_slot(&mut self, ty: Type) -> String {
        let name = self.new_name();
        writeln!(self.slots, "  {name} = alloca {ty}, align 16").unwrap();
        name
    }

    pub(super) fn line(&mut self, text: String) {
        writeln!(self.body, "  {text}").unwrap();
    }

    pub(super) fn start_block(&mut self, label: &str) {
        writeln!(self.body, "{}:", &label[1..]).unwrap();
        self.block = label.into();
    }

    /// Adds an instruction, and returns the name of its result.
    pub(super) fn named(&mut self, instruction: String) -> String {
        let name = self.new_name();
        self.line(format!("{name} = {instruction}"));
        name
    }

    pub(super) fn emit(&mut self, ty: Type, instruction: String) -> Value {
        Value::new(ty, self.named(instruction))
    }

    pub(super) fn binary(&mut self, op: &str, a: &Value, b: &Value) -> Value {
        self.emit(a.ty, format!("{op} {a}, {}", b.name))
    }

    pub(super) fn binary_with(&mut self, op: &str, a: &Value, literal: impl fmt::Display) -> Value {
        self.binary(op, a, &Value::splat(a.ty, literal))
    }

    pub(super) fn compare(&mut self, predicate: &str, a: &Value, b: &Value) -> Value {
        let op = if a.ty.lane.is_float() { "fcmp" } else { "icmp" };
        self.emit(a.ty.of(I1), format!("{op} {predicate} {a}, {}", b.name))
    }

    pub(super) fn select(&mut self, condition: &Value, a: &Value, b: &Value) -> Value {
        self.emit(a.ty, format!("select {condition}, {a}, {b}"))
    }

    pub(super) fn cast(&mut self, op: &str, value: &Value, to: Type) -> Value {
        self.emit(to, format!("{op} {value} to {to}"))
    }

    /// Changes the width of integer lanes, with `extension` if they grow.
    pub(super) fn resize(&mut self, extension: &str, value: &Value, lane: Lane) -> Value {
        let to = value.ty.of(lane);
        match lane.bits().cmp(&value.ty.lane.bits()) {
            std::cmp::Ordering::Less => self.cast("trunc", value, to),
            std::cmp::Ordering::Equal => value.clone(),
            std::cmp::Ordering::Greater => self.cast(extension, value, to),
        }
    }

    pub(super) fn shuffle(&mut self, a: &Value, b: &Value, indices: &[impl fmt::Display]) -> Value {
        let mask = Value::vector(I32, indices.iter());
        let ty = a.ty.lane.times(indices.len());
        self.emit(ty, format!("shufflevector {a}, {b}, {mask}"))
    }

    pub(super) fn broadcast(&mut self, scalar: &Value, count: usize) -> Value {
        let ty = scalar.ty.lane.times(count);
        let poison = Value::poison(ty);
        let first = self.emit(ty, format!("insertelement {poison}, {scalar}, i64 0"));
        self.shuffle(&first, &poison, &vec![0; count])
    }

    /// Calls an intrinsic whose name ends in the types `overloads`.
    pub(super) fn intrinsic(
        &mut self,
        name: &str,
        overloads: &[Type],
        result: Type,
        args: &[&Value],
    ) -> Value {
        let suffix: Vec<String> = overloads.iter().map(|ty| ty.mangled()).collect();
        let callee = format!("{result} @llvm.{name}.{}", suffix.join("."));
        let types: Vec<String> = args.iter().map(|arg| arg.ty.to_string()).collect();
        let args: Vec<String> = args.iter().map(|arg| arg.to_string()).collect();
        let declaration = format!("declare {callee}({})", types.join(", "));
        self.callees.insert(declaration);
        self.emit(result, format!("call {callee}({})", args.join(", ")))
    }

    /// Calls an intrinsic whose result has the type of its first argument.
    pub(super) fn lanewise(&mut self, name: &str, args: &[&Value]) -> Value {
        self.intrinsic(name, &[args[0].ty], args[0].ty, args)
    }

    /// Replaces each NaN with the same quiet one, because processors differ in which they make.
    pub(super) fn canonical(&mut self, value: &Value) -> Value {
        let is_nan = self.compare("uno", value, value);
        let nan = match value.ty.lane {
            F16 => Value::splat(value.ty, "0xH7E00"),
            _ => Value::float(value.ty, f64::NAN),
        };
        self.select(&is_nan, &nan, value)
    }

    pub(super) fn literal(&mut self, lane: Lane) -> String {
        let bits = inputs::number(&mut self.random, lane);
        let float = match lane {
            I1 => return self.random.chance(50).to_string(),
            Lane::Int(width) => {
                let unused = 64 - width.min(64);
                return ((bits as i64) << unused >> unused).to_string();
            }
            F16 => return format!("0xH{:04X}", bits as u16),
            F32 => f64::from(f32::from_bits(bits as u32)),
            Lane::Float(_) => f64::from_bits(bits),
        };
        let float = if float.is_nan() { f64::NAN } else { float };
        format!("0x{:016X}", float.to_bits())
    }

    pub(super) fn constant(&mut self, ty: Type) -> Value {
        if ty.count == 0 || self.random.chance(50) {
            return Value::splat(ty, self.literal(ty.lane));
        }
        Value::vector(ty.lane, (0..ty.count).map(|_| self.literal(ty.lane)))
    }

    /// A constant, an earlier value or an input.
    pub(super) fn operand(&mut self, ty: Type) -> Value {
        if self.random.chance(self.variety) {
            return self.constant(ty);
        }
        let earlier: Vec<&Value> = self.earlier.iter().filter(|it| it.ty == ty).collect();
        if !earlier.is_empty() && self.random.chance(2 * self.variety) {
            return self.random.pick(&earlier).clone();
        }
        self.input(ty)
    }

    /// The type of lanes from which a mask of this type comes, or to which it goes.
    pub(super) fn mask_carrier(&mut self, ty: Type) -> Type {
        let whole = INTEGERS.iter().find(|it| it.bits() * ty.count == 128);
        match whole {
            Some(&lane) if self.random.chance(60) => ty.of(lane),
            _ => self.fitting(ty, INTEGERS),
        }
    }

    /// As many lanes of one of these types, in a vector that a row can hold.
    pub(super) fn fitting(&mut self, ty: Type, lanes: &[Lane]) -> Type {
        let fits = |lane: &Lane| ty.of(*lane).bits() <= 8 * WIDEST_BYTES;
        let lanes: Vec<Lane> = lanes.iter().copied().filter(fits).collect();
        ty.of(self.random.pick(&lanes))
    }

    /// A value that comes from the round's input.
    pub(super) fn input(&mut self, ty: Type) -> Value {
        if ty.lane == I1 {
            let carrier = self.mask_carrier(ty);
            let a = self.input(carrier);
            let b = self.input(carrier);
            return self.compare("slt", &a, &b);
        }
        if !STORED_LANES.contains(&ty.lane) {
            let wide = self.input(ty.of(I64));
            return self.resize("sext", &wide, ty.lane);
        }
        // An unaligned operand must not be folded into an instruction that needs alignment.
        let lane_bytes = ty.lane.bits() / 8;
        let (skipped, align) = self.random.pick(&[(0, 16), (0, 16), (lane_bytes, 1)]);
        let offset = inputs::row_offset(ty.lane, self.loads.len() % ROWS) + skipped;
        let address = self.address("%in", offset as isize);
        let value = self.emit(ty, format!("load {ty}, ptr {address}, align {align}"));
        self.loads.push(Access {
            value: value.clone(),
            offset,
        });
        value
    }

    pub(super) fn address(&mut self, base: &str, offset: isize) -> String {
        self.named(format!("getelementptr i8, ptr {base}, i32 {offset}"))
    }

    /// Takes room for a value in the output, and returns its address.
    pub(super) fn reserve(&mut self, value: &Value) -> String {
        // The gap after each value shows a store that is too wide.
        let offset = self.output_bytes;
        self.output_bytes += value.ty.bits().div_ceil(128) * 16 + 16;
        let value = value.clone();
        self.stores.push(Access { value, offset });
        self.address("%out", offset as isize)
    }

    pub(super) fn output(&mut self, value: &Value) {
        let extension = self.random.pick(&["sext", "zext"]);
        let stored = match value.ty.lane {
            I1 if value.ty.count == 0 => self.resize(extension, value, I8),
            I1 => {
                let carrier = self.mask_carrier(value.ty);
                self.resize(extension, value, carrier.lane)
            }
            Lane::Int(bits) if bits < 8 || !bits.is_power_of_two() => {
                let lane = Lane::Int(bits.next_power_of_two().max(8));
                self.resize(extension, value, lane)
            }
            _ => value.clone(),
        };
        let address = self.reserve(&stored);
        let align = self.random.pick(&[1, 16]);
        self.line(format!("store {stored}, ptr {address}, align {align}"));
    }
}
