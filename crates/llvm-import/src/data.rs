//! Turns a global variable's initialiser into bytes and relocations.

use ir_core::ssa::Space;
use ir_core::target::Container;
use ir_core::{Data, Op, Relocation, RelocationKind, RelocationTarget, SymbolId, Type};

use crate::constant::{Constant, Sink};
use crate::symbols::Variable;
use crate::syntax::{Cursor, attachment};
use crate::types::{Shape, Ty};
use crate::{Context, Result, comdats};

/// The size of all variables together, but for those that are one `zeroinitializer` or undefined.
const MAX_INITIALISED: u64 = 1 << 31;

pub(crate) struct Defined<'a> {
    pub data: Data,
    /// Stands after the word `comdat`.
    pub comdat: Option<Cursor<'a>>,
    /// Each stands at the node of a `!dbg`.
    pub descriptions: Vec<Cursor<'a>>,
}

/// A short text can ask for any number of bytes, so this comes before any are made.
pub(crate) fn check_total_size(context: &Context<'_>) -> Result<()> {
    let mut total = 0;
    for variable in &context.symbols.variables {
        let mut cursor = variable.text;
        let size = context.types.parse(&mut cursor)?.size;
        total += if matches!(cursor.word(), "zeroinitializer" | "undef" | "poison") {
            0
        } else {
            size
        };
        if total > MAX_INITIALISED {
            return Err(variable
                .text
                .unsupported("more than 2 GiB of initialised data"));
        }
    }
    Ok(())
}

pub(crate) fn read<'a>(context: &Context<'a>, variable: &Variable<'a>) -> Result<Defined<'a>> {
    let mut cursor = variable.text;
    let ty = context.types.parse(&mut cursor)?;
    let data = Data {
        symbol: variable.symbol,
        section: None,
        size: ty.size,
        align: ty.align,
        is_writable: !variable.is_constant,
        is_mergeable: variable.is_constant && variable.is_unnamed,
        bytes: Vec::new(),
        relocations: Vec::new(),
    };
    let mut image = Image {
        data,
        container: &context.target.container,
        address: context.types.address,
    };
    if has_packed_lanes(&ty) && cursor.peek_word() != "zeroinitializer" {
        return Err(cursor.unsupported("a vector whose lanes are not whole bytes, in memory,"));
    }
    context.constant(&mut cursor, &ty, &mut image)?;

    let (mut data, mut descriptions) = (image.data, Vec::new());
    let mut comdat = None;
    while cursor.eat(b',') {
        if cursor.peek() == b'!' {
            let node = attachment::parse(&mut cursor)?;
            descriptions.extend(node);
            continue;
        }
        let start = cursor;
        match cursor.word() {
            "align" => data.align = cursor.alignment()?,
            "section" => data.section = Some(cursor.text()?),
            "comdat" => comdat = Some(comdats::skip(&mut cursor)?),
            "no_sanitize_address" | "no_sanitize_hwaddress" | "sanitize_address_dyninit" => {}
            word => return Err(start.unsupported(format_args!("`{word}` on a variable"))),
        }
    }
    while cursor.peek() == b'#' {
        context.groups.attribute(&mut cursor)?;
    }
    cursor.expect_end()?;
    Ok(Defined {
        data,
        comdat,
        descriptions,
    })
}

fn has_packed_lanes(ty: &Ty) -> bool {
    matches!(ty.shape, Shape::Vector(element, _) if element.bits() % 8 != 0)
}

struct Image<'a> {
    data: Data,
    container: &'a Container,
    address: Type,
}

impl Sink for Image<'_> {
    fn scalar(
        &mut self,
        offset: u64,
        ty: Type,
        constant: Constant,
        place: &Cursor<'_>,
    ) -> Result<()> {
        if let Constant::Words(words) = constant {
            let mut words = (offset..)
                .step_by(8)
                .zip(words)
                .zip((0..ty.bits()).step_by(64));
            return words.try_for_each(|((offset, word), low)| {
                self.scalar(
                    offset,
                    Type::Int((ty.bits() - low).min(64) as u16),
                    Constant::Bits(word.into()),
                    place,
                )
            });
        }
        let inexpressible = || place.error("no relocation can express this constant");
        let (constant, ptx_kind) = match constant {
            Constant::Moved(_, Space::Generic, address) => {
                (*address, RelocationKind::GenericAddress)
            }
            _ => (constant, RelocationKind::Address),
        };
        let Sum {
            added,
            subtracted,
            mut number,
        } = Sum::of(&constant, ty).ok_or_else(inexpressible)?;
        let is_ptx = matches!(self.container, Container::Ptx(_));
        let relocation = match (added, subtracted) {
            (None, None) if number == 0 => return Ok(()),
            (None, None) => None,
            (Some(symbol), None) if ty == self.address => Some((
                symbol,
                if is_ptx {
                    ptx_kind
                } else {
                    RelocationKind::Address
                },
                0,
            )),
            _ if is_ptx => return Err(inexpressible()),
            (Some(symbol), None) if ty == Type::I32 => {
                Some((symbol, RelocationKind::Absolute32, 0))
            }
            (Some(symbol), Some(base)) if ty == Type::I32 && base == self.data.symbol => {
                Some((symbol, RelocationKind::Relative32, offset as i64))
            }
            _ => return Err(inexpressible()),
        };
        if let Some((symbol, kind, bias)) = relocation {
            let addend = ty
                .signed(std::mem::take(&mut number) as u64)
                .wrapping_add(bias);
            self.data.relocations.push(Relocation {
                offset,
                kind,
                target: RelocationTarget::Symbol(symbol),
                addend,
            });
        }
        self.data.bytes.resize(offset as usize, 0);
        self.data
            .bytes
            .extend_from_slice(&number.to_le_bytes()[..ty.bytes().min(16) as usize]);
        Ok(())
    }

    fn fill(&mut self, _: &Ty, _: Constant, _: &Cursor<'_>) -> Result<()> {
        Ok(())
    }
}

/// `added - subtracted + number`: all that a relocation can say.
#[derive(Default)]
struct Sum {
    added: Option<SymbolId>,
    subtracted: Option<SymbolId>,
    number: u128,
}

impl Sum {
    fn of(constant: &Constant, ty: Type) -> Option<Self> {
        let one_of = |a: Option<SymbolId>, b| {
            if a.is_some() {
                Option::is_none(&b).then_some(a)
            } else {
                Some(b)
            }
        };
        Some(match constant {
            Constant::Undefined => Self::default(),
            Constant::Binary(..) if ty.bits() > 128 => return None,
            &Constant::Bits(number) => Self {
                number,
                ..Self::default()
            },
            &Constant::Symbol(symbol, offset) => Self {
                added: Some(symbol),
                subtracted: None,
                number: offset as u128,
            },
            Constant::Cast(from, operand) if from.bits() >= ty.bits() => Self::of(operand, *from)?,
            Constant::Binary(op @ (Op::Add | Op::Sub), operands) => {
                let (left, mut right) = (Self::of(&operands[0], ty)?, Self::of(&operands[1], ty)?);
                if *op == Op::Sub {
                    right = Self {
                        added: right.subtracted,
                        subtracted: right.added,
                        number: right.number.wrapping_neg(),
                    };
                }
                let (added, subtracted) = (
                    one_of(left.added, right.added)?,
                    one_of(left.subtracted, right.subtracted)?,
                );
                let number = left.number.wrapping_add(right.number);
                if added == subtracted {
                    Self {
                        number,
                        ..Self::default()
                    }
                } else {
                    Self {
                        added,
                        subtracted,
                        number,
                    }
                }
            }
            _ => return None,
        })
    }
}
