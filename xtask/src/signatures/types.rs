//! Random C types. Each gets a `typedef`, and a *visitor*: a function that fills a value with a
//! pattern or checks it for one, and leaves its padding alone.

use std::fmt::Write;

use checker::Random;

use super::Machine;

const VECTOR_LENGTHS: [usize; 20] = [
    1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 8, 9, 12, 16, 16, 17, 32, 33, 64, 128,
];
const MAX_VECTOR_BITS: usize = 1024;

/// A type that has been defined.
#[derive(Clone, Copy)]
pub(super) struct CType {
    /// The type is `T` and this number, and its visitor is `visit` and this number.
    pub(super) number: usize,
    pub(super) is_integer: bool,
    /// C would convert it to another type as a variadic argument.
    pub(super) is_promoted: bool,
}

#[derive(Clone, Copy)]
struct Scalar {
    name: &'static str,
    bits: usize,
    is_float: bool,
}

const fn integer(name: &'static str, bits: usize) -> Scalar {
    Scalar {
        name,
        bits,
        is_float: false,
    }
}

const fn float(name: &'static str, bits: usize) -> Scalar {
    Scalar {
        name,
        bits,
        is_float: true,
    }
}

const INTEGERS: [Scalar; 9] = [
    integer("_Bool", 1),
    integer("signed char", 8),
    integer("unsigned char", 8),
    integer("short", 16),
    integer("unsigned short", 16),
    integer("int", 32),
    integer("unsigned", 32),
    integer("long long", 64),
    integer("__int128", 128),
];

pub(super) struct Types {
    pub(super) random: Random,
    machine: Machine,
    count: usize,
    /// Whether types may have 16-bit floats as members.
    pub(super) allows_half_members: bool,
    /// Whether vectors and integers may have more than 128 bits, and vectors an odd length or lanes
    /// of less than 32 bits, or padding in a `v128`.
    pub(super) allows_odd_types: bool,
    pub(super) definitions: String,
    pub(super) visitors: String,
}

impl Types {
    pub(super) fn new(machine: Machine, seed: u64) -> Self {
        Self {
            random: Random::new(seed),
            machine,
            count: 0,
            allows_half_members: true,
            allows_odd_types: true,
            definitions: String::new(),
            visitors: String::new(),
        }
    }

    /// A type for an argument or a result.
    pub(super) fn any(&mut self) -> CType {
        self.at_depth(0)
    }

    /// A type that takes a register of one class, to use those up.
    pub(super) fn filler(&mut self, is_float: bool) -> CType {
        self.scalar(if is_float {
            float("double", 64)
        } else {
            integer("int", 32)
        })
    }

    fn at_depth(&mut self, depth: usize) -> CType {
        let kinds = if depth < 2 { 16 } else { 11 };
        match self.random.below(kinds) {
            0..=2 => {
                let scalar = self.random.pick(&INTEGERS);
                self.scalar(scalar)
            }
            3..=5 => {
                let scalar = self.pick_float(depth > 0);
                self.scalar(scalar)
            }
            6 => self.bit_int(),
            7 => self.complex(),
            8..=10 => self.vector(),
            11 | 12 => self.record("struct", depth),
            13 => self.record("union", depth),
            14 => self.homogeneous(depth),
            _ => self.vector(),
        }
    }

    fn pick_float(&mut self, is_member: bool) -> Scalar {
        let mut floats = [float("float", 32), float("double", 64)].repeat(2);
        floats.extend(match self.machine {
            Machine::Aarch64 | Machine::Wasm32 | Machine::Simd128 => {
                vec![float("long double", 128)]
            }
            Machine::X86_64 | Machine::Avx | Machine::Avx512 => {
                vec![float("long double", 80), float("__float128", 128)]
            }
        });
        if !self.machine.is_wasm() && (self.allows_half_members || !is_member) {
            floats.extend([float("_Float16", 16), float("__bf16", 16)]);
        }
        self.random.pick(&floats)
    }

    fn scalar(&mut self, scalar: Scalar) -> CType {
        let Scalar {
            name,
            bits,
            is_float,
        } = scalar;
        CType {
            is_integer: !is_float,
            is_promoted: bits < 32 || name == "float",
            ..self.define(name, &visit_bits("p", bits, is_float))
        }
    }

    fn bit_int(&mut self) -> CType {
        let is_long = self.random.chance(15) && self.allows_odd_types;
        let max_bits = if is_long { 300 } else { 128 };
        let bits = self.random.between(2, max_bits);
        let sign = self.random.pick(&["signed", "unsigned"]);
        let name = format!("{sign} _BitInt({bits})");
        CType {
            is_integer: true,
            ..self.define(&name, &visit_bits("p", bits, false))
        }
    }

    fn complex(&mut self) -> CType {
        let mut part = self.pick_float(true);
        if part.name == "__bf16" || self.random.chance(15) {
            part = self.random.pick(&[integer("char", 8), integer("int", 32)]);
        }
        let Scalar {
            name,
            bits,
            is_float,
        } = part;
        let real = visit_bits("p", bits, is_float);
        let imaginary = visit_bits(&format!("p + sizeof({name})"), bits, is_float);
        self.define(&format!("_Complex {name}"), &(real + &imaginary))
    }

    fn vector(&mut self) -> CType {
        let lane = match self.random.below(10) {
            0 | 1 => integer("_Bool", 1),
            2 => integer("unsigned _BitInt(4)", 4),
            3..=6 => self.random.pick(&INTEGERS),
            _ => self.pick_float(false),
        };
        let lanes = self.random.pick(&VECTOR_LENGTHS);
        // clang and LLVM disagree on where the lanes of the x87's type lie.
        let is_x87 = lane.bits == 80;
        // We refuse this, since its register depends on how the processor is tuned.
        let is_refused = self.machine == Machine::Avx512 && (lanes, lane.bits) == (64, 4);
        let is_odd = !lanes.is_power_of_two() || lane.bits < 32 || lanes * lane.bits > 128;
        let is_padded = self.machine == Machine::Simd128 && lanes * lane.bits < 128;
        let is_unwanted = is_x87 || is_refused || ((is_odd || is_padded) && !self.allows_odd_types);
        if lanes * lane.bits > MAX_VECTOR_BITS || is_unwanted {
            return self.vector();
        }
        let name = format!("{} __attribute__((ext_vector_type({lanes})))", lane.name);
        self.define(&name, &visit_bits("p", lanes * lane.bits, lane.is_float))
    }

    /// A struct or a union, which may be empty, packed or over-aligned.
    fn record(&mut self, keyword: &str, depth: usize) -> CType {
        let mut members = Vec::new();
        for index in 0..self.random.pick(&[0, 1, 1, 2, 2, 2, 3, 4]) {
            members.push(self.member(index, depth));
        }
        let declarations: String = members.iter().map(|it| &it.declaration[..]).collect();
        if keyword == "union" && !members.is_empty() {
            let active = self.random.below(members.len());
            members = vec![members.swap_remove(active)];
        }
        let visits: String = members.iter().map(|it| &it.visit[..]).collect();
        let attribute = match self.random.below(12) {
            0 | 1 => "__attribute__((packed))",
            2 => "__attribute__((aligned(16)))",
            3 => "__attribute__((aligned(32)))",
            _ => "",
        };
        self.define(
            &format!("{keyword} {attribute} {{ {declarations}}}"),
            &visits,
        )
    }

    fn member(&mut self, index: usize, depth: usize) -> Member {
        if self.random.chance(10) {
            let bits = self.random.between(1, 31);
            return Member {
                declaration: format!("unsigned m{index} : {bits}; "),
                visit: format!("VISIT_FIELD(((Self *)p)->m{index}, {bits}); "),
            };
        }
        let ty = self.at_depth(depth + 1);
        let length = self
            .random
            .pick(&[None, None, None, None, Some(1), Some(2), Some(3)]);
        Member::new(index, ty, length)
    }

    /// A struct of floats or vectors of one type, which Arm passes in as many registers.
    fn homogeneous(&mut self, depth: usize) -> CType {
        let ty = if depth == 0 && self.random.chance(40) {
            self.vector()
        } else {
            let scalar = self.pick_float(true);
            self.scalar(scalar)
        };
        let member = Member::new(0, ty, Some(self.random.between(1, 5)));
        self.define(
            &format!("struct {{ {}}}", member.declaration),
            &member.visit,
        )
    }

    /// `visit` is the visitor's body, in which `p` points to the value and `Self` is its type.
    fn define(&mut self, spelling: &str, visit: &str) -> CType {
        let number = self.count;
        self.count += 1;
        let visitor = format!("void visit{number}(char *p)");
        writeln!(self.definitions, "typedef {spelling} T{number}; {visitor};").unwrap();
        writeln!(
            self.visitors,
            "{visitor} {{ typedef T{number} Self; {visit}}}"
        )
        .unwrap();
        CType {
            number,
            is_integer: false,
            is_promoted: false,
        }
    }
}

/// A member of a struct or a union, as C.
struct Member {
    declaration: String,
    visit: String,
}

impl Member {
    /// The member is an array if it has a length.
    fn new(index: usize, ty: CType, length: Option<usize>) -> Self {
        let number = ty.number;
        let brackets = length.map(|it| format!("[{it}]")).unwrap_or_default();
        let mut visit = String::new();
        for element in 0..length.unwrap_or(1) {
            let offset =
                format!("__builtin_offsetof(Self, m{index}) + {element} * sizeof(T{number})");
            write!(visit, "visit{number}(p + {offset}); ").unwrap();
        }
        let declaration = format!("T{number} m{index}{brackets}; ");
        Self { declaration, visit }
    }
}

fn visit_bits(address: &str, bits: usize, is_float: bool) -> String {
    format!("visit_bits({address}, {bits}, {}); ", u8::from(is_float))
}
