//! Lays types out in memory. The code and the debug information both follow these layouts.
//!
//! Fields lie in order, as in C. A slice is a struct of an address and a length, and a closure is a
//! struct of its captures. An enum's first 8 bytes are its *tag*, which says what variant it is.
//!
//! A reference is never zero, and that unused value is a *niche*. An enum such as `Option<&T>`
//! needs no room for a tag: the reference lies in the tag's place, and zero means `None`.

use std::collections::HashMap;
use std::rc::Rc;

use crate::Result;
use crate::syntax::{self, ItemKind};
use crate::types::{Instance, Items, Type};

const TAG_SIZE: u64 = 8;
const LARGEST_SIZE: u64 = 1 << 24;

#[derive(Default)]
pub(crate) struct Layout {
    pub(crate) size: u64,
    pub(crate) align: u32,
    /// The fields of a struct, a slice or a closure.
    pub(crate) fields: Vec<Field>,
    /// The variants of an enum.
    pub(crate) variants: Vec<Variant>,
}

pub(crate) struct Field {
    pub(crate) name: String,
    pub(crate) ty: Type,
    pub(crate) offset: u64,
}

pub(crate) struct Variant {
    pub(crate) name: &'static str,
    /// The tag of this variant. The variant that has the niche has none, and takes every other.
    pub(crate) tag: Option<u64>,
    /// The payload. Its offsets count from the start of the enum.
    pub(crate) fields: Vec<Field>,
}

pub(crate) struct Layouts {
    items: &'static Items,
    /// The layouts by their types' names. `None` marks one that is being worked out.
    known: HashMap<String, Option<Rc<Layout>>>,
}

impl Layouts {
    pub(crate) fn new(items: &'static Items) -> Self {
        let known = HashMap::new();
        Self { items, known }
    }

    pub(crate) fn of(&mut self, ty: &Type) -> Result<Rc<Layout>> {
        let name = ty.to_string();
        match (self.known.get(&name), ty) {
            (Some(Some(layout)), _) => return Ok(layout.clone()),
            (Some(None), Type::Named(it)) => {
                return it.item.name.error(format!("`{name}` contains itself"));
            }
            _ => self.known.insert(name.clone(), None),
        };
        let mut layout = self.work_out(ty)?;
        layout.size = layout.size.next_multiple_of(layout.align.into());
        if let Some(origin) = ty.origin()
            && layout.size > LARGEST_SIZE
        {
            return origin.error(format!("`{name}` is too large"));
        }
        let layout = Rc::new(layout);
        self.known.insert(name, Some(layout.clone()));
        Ok(layout)
    }

    fn work_out(&mut self, ty: &Type) -> Result<Layout> {
        let fields = match ty {
            Type::Bool => return Ok(Layout::new(1, 1)),
            Type::Int | Type::Reference(_) => return Ok(Layout::new(8, 8)),
            Type::Array(element, count, _) => {
                let element = self.of(element)?;
                return Ok(Layout::new(element.size * count, element.align));
            }
            // gdb knows a slice's fields by these names.
            Type::Slice(element) => vec![
                ("data_ptr", Type::Reference(element.clone())),
                ("length", Type::Int),
            ],
            Type::Closure(closure) => closure.captures.clone(),
            Type::Named(instance) => match &instance.item.kind {
                ItemKind::Enum(variants) => return self.enumeration(instance, variants),
                ItemKind::Struct(declared) => {
                    let mut fields = Vec::new();
                    for field in declared {
                        fields.push((field.name.text, instance.resolve(self.items, &field.ty)?));
                    }
                    fields
                }
                ItemKind::Static(_) | ItemKind::Function(_) => unreachable!("this is no type"),
            },
        };
        let mut layout = Layout::new(0, 1);
        for (name, ty) in fields {
            self.add_field(&mut layout, name.to_owned(), ty)?;
        }
        Ok(layout)
    }

    fn enumeration(&mut self, instance: &Instance, variants: &[syntax::Variant]) -> Result<Layout> {
        let mut payloads = Vec::new();
        for variant in variants {
            let names = variant.payload.iter();
            let types = names.map(|name| instance.resolve(self.items, name));
            payloads.push(types.collect::<Result<Vec<Type>>>()?);
        }
        let niche = variant_with_niche(&payloads);

        let mut layout = Layout::new(TAG_SIZE, 8);
        for (index, types) in payloads.into_iter().enumerate() {
            let (tag, start) = match niche {
                None => (Some(index as u64), TAG_SIZE),
                Some(niche) if niche == index => (None, 0),
                Some(_) => (Some(0), TAG_SIZE),
            };
            let mut payload = Layout::new(start, 8);
            for (position, ty) in types.into_iter().enumerate() {
                // gdb prints fields with these names as a tuple.
                self.add_field(&mut payload, format!("__{position}"), ty)?;
            }
            layout.size = layout.size.max(payload.size);
            layout.variants.push(Variant {
                name: variants[index].name.text,
                tag,
                fields: payload.fields,
            });
        }
        Ok(layout)
    }

    fn add_field(&mut self, owner: &mut Layout, name: String, ty: Type) -> Result {
        let field = self.of(&ty)?;
        let offset = owner.size.next_multiple_of(field.align.into());
        owner.size = offset + field.size;
        owner.align = owner.align.max(field.align);
        owner.fields.push(Field { name, ty, offset });
        Ok(())
    }
}

impl Layout {
    fn new(size: u64, align: u32) -> Self {
        Self {
            size,
            align,
            ..Self::default()
        }
    }
}

/// Of two variants, the one whose payload begins with an address, if the other has no payload.
fn variant_with_niche(payloads: &[Vec<Type>]) -> Option<usize> {
    let [first, second] = payloads else {
        return None;
    };
    match (first.first(), second.first()) {
        (Some(Type::Reference(_) | Type::Slice(_)), None) => Some(0),
        (None, Some(Type::Reference(_) | Type::Slice(_))) => Some(1),
        _ => None,
    }
}
