//! Random C types, each with its `typedef` and with the `Layout` that a front end would give.

use std::fmt::Write;

use checker::Random;
use dwarfsmith::{Layout, Type};

/// No type is larger, so each fits in a cell of the program's buffers.
pub(super) const MAX_SIZE: u64 = 128;

#[derive(Clone)]
pub(super) struct CType {
    pub(super) name: String,
    pub(super) layout: Layout,
    pub(super) kind: Kind,
    /// Whether each of its bytes is part of some scalar.
    pub(super) is_data: Vec<bool>,
    align: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Scalar(Type),
    /// An integer that C extends to an `int`.
    Narrow {
        ty: Type,
        is_signed: bool,
    },
    Struct,
}

impl CType {
    pub(super) fn size(&self) -> u64 {
        self.is_data.len() as u64
    }

    fn scalar(name: &str, ty: Type) -> Self {
        let used = ty.bits().div_ceil(8);
        let size = used.next_power_of_two();
        Self {
            name: name.into(),
            layout: ty.into(),
            kind: Kind::Scalar(ty),
            is_data: (0..size).map(|offset| offset < used).collect(),
            align: size.into(),
        }
    }

    fn narrow(name: &str, ty: Type, is_signed: bool) -> Self {
        let layout = if is_signed {
            Layout::signed(ty)
        } else {
            Layout::unsigned(ty)
        };
        Self {
            layout,
            kind: Kind::Narrow { ty, is_signed },
            ..Self::scalar(name, ty)
        }
    }
}

pub(super) struct Types {
    pub(super) random: Random,
    /// The `typedef`s so far.
    pub(super) definitions: String,
    /// Whether structs may be packed or over-aligned.
    pub(super) allows_attributes: bool,
    struct_count: usize,
    integers: Vec<CType>,
    floats: Vec<CType>,
}

impl Types {
    pub(super) fn new(triple: &str, seed: u64) -> Self {
        let integers = vec![
            CType::narrow("signed char", Type::I8, true),
            CType::narrow("unsigned char", Type::I8, false),
            CType::narrow("short", Type::I16, true),
            CType::narrow("unsigned short", Type::I16, false),
            CType::scalar("int", Type::I32),
            CType::scalar("long long", Type::I64),
            CType::scalar("__int128", Type::I128),
        ];
        let common = [
            CType::scalar("float", Type::F32),
            CType::scalar("double", Type::F64),
        ];
        let mut floats = [common.clone(), common.clone(), common].concat();
        if triple.starts_with("x86_64") {
            floats.push(CType::scalar("long double", Type::F80));
            floats.push(CType::scalar("__float128", Type::F128));
            floats.push(CType::scalar("_Float16", Type::F16));
        } else {
            floats.push(CType::scalar("long double", Type::F128));
        }
        Self {
            random: Random::new(seed),
            definitions: String::new(),
            allows_attributes: true,
            struct_count: 0,
            integers,
            floats,
        }
    }

    /// A type that takes one register.
    pub(super) fn filler(is_float: bool) -> CType {
        if is_float {
            CType::scalar("double", Type::F64)
        } else {
            CType::scalar("int", Type::I32)
        }
    }

    pub(super) fn any(&mut self) -> CType {
        if self.random.chance(25) {
            return self.scalar();
        }
        // Structs of one kind of float have rules of their own.
        let only = self.random.chance(30).then(|| self.scalar_of(true));
        loop {
            let ty = self.aggregate(2, only.as_ref());
            // Most of the rules are for small structs.
            let limit = if self.random.chance(25) || only.is_some() {
                MAX_SIZE
            } else {
                16
            };
            if ty.size() <= limit {
                return ty;
            }
        }
    }

    fn scalar(&mut self) -> CType {
        let is_float = self.random.chance(45);
        self.scalar_of(is_float)
    }

    fn scalar_of(&mut self, is_float: bool) -> CType {
        let choices = if is_float {
            &self.floats
        } else {
            &self.integers
        };
        choices[self.random.below(choices.len())].clone()
    }

    /// A struct or a union. If there is an `only` scalar, it holds no other.
    fn aggregate(&mut self, depth: usize, only: Option<&CType>) -> CType {
        let is_union = self.random.chance(15);
        let is_packed = self.allows_attributes && self.random.chance(10);
        let mut members = String::new();
        let mut fields = Vec::new();
        let mut is_data: Vec<bool> = Vec::new();
        let mut align = 1;
        for index in 0..self
            .random
            .pick(&[0, 1, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 4, 5])
        {
            let element = if depth > 0 && self.random.chance(20) {
                self.aggregate(depth - 1, only)
            } else {
                only.cloned().unwrap_or_else(|| self.scalar())
            };
            let length = self.random.chance(20).then(|| self.random.between(1, 4));
            let suffix = length.map_or(String::new(), |length| format!("[{length}]"));
            write!(members, " {} f{index}{suffix};", element.name).unwrap();

            let field_align = if is_packed { 1 } else { element.align };
            align = align.max(field_align);
            let end = if is_union { 0 } else { is_data.len() };
            let offset = end.next_multiple_of(field_align as usize);
            let count = length.unwrap_or(1);
            let bytes = element.is_data.repeat(count);
            is_data.resize(is_data.len().max(offset + bytes.len()), false);
            for (whole, part) in is_data[offset..].iter_mut().zip(bytes) {
                *whole |= part;
            }
            fields.push((offset as u64, element.layout, count as u64));
        }

        let mut attributes = String::from(if is_packed { "packed," } else { "" });
        if self.allows_attributes && self.random.chance(10) {
            let wanted = self.random.pick(&[8, 16, 16, 32]);
            align = align.max(wanted);
            write!(attributes, "aligned({wanted})").unwrap();
        }
        let size = is_data.len().next_multiple_of(align as usize);
        is_data.resize(size, false);
        let own_align = if is_packed { 1 } else { align };
        let mut layout = Layout::structure(size as u64, own_align as u32);
        for (offset, element, count) in fields {
            layout = layout.array(offset, element, count);
        }
        if own_align != align {
            layout = Layout::structure(size as u64, align as u32).field(0, layout);
        }

        self.struct_count += 1;
        let name = format!("S{}", self.struct_count);
        let keyword = if is_union { "union" } else { "struct" };
        writeln!(
            self.definitions,
            "typedef {keyword} __attribute__(({attributes})) {{{members} }} {name};\n\
             _Static_assert(sizeof({name}) == {size} && _Alignof({name}) == {align}, \"\");"
        )
        .unwrap();
        CType {
            name,
            layout,
            kind: Kind::Struct,
            is_data,
            align,
        }
    }
}
