//! Fills in the fields of data that hold the distance between two symbols, once all is placed.

use ir_core::{Data, Distance, Error, Linkage, Module, RelocationKind, SymbolId};

use super::{Definition, Layout};
use crate::section::{Anchor, Relocation, SectionKind, Site};

impl Layout {
    pub(super) fn resolve_distances(&mut self, module: &Module) -> Result<(), Error> {
        for data in &module.data {
            for distance in &data.distances {
                if self.resolve_distance(module, data, distance).is_none() {
                    let to = &module.symbols[distance.to].name;
                    let from = &module.symbols[distance.from].name;
                    return Err(module.symbols[data.symbol].error(&format!(
                        "holds the distance from `{from}` to `{to}`, which no relocation can express"
                    )));
                }
            }
        }
        Ok(())
    }

    /// Gives the field its number or a relocation. Returns `None` if neither will do.
    fn resolve_distance(
        &mut self,
        module: &Module,
        data: &Data,
        distance: &Distance,
    ) -> Option<()> {
        let Definition::Placed { site, .. } = self.symbols[data.symbol] else {
            return None;
        };
        let offset = site.offset + distance.offset;
        let from = self.fixed_site(module, distance.from)?;
        let to = self.fixed_site(module, distance.to);
        let moves_with_from = |site| self.subsection_of(site) == self.subsection_of(from);
        let fixed_to = to.filter(|&to| moves_with_from(to));
        let is_field_fixed = moves_with_from(site);
        let section = &mut self.sections[site.section];
        if let Some(to) = fixed_to {
            let difference = to.offset.wrapping_sub(from.offset) as i64;
            Distance {
                offset,
                ..*distance
            }
            .write(difference, &mut section.bytes);
            return Some(());
        }

        let kind = match distance.size {
            4 => RelocationKind::Relative32,
            8 => RelocationKind::Relative64,
            _ => return None,
        };
        module.target.container.relocation_number(kind)?;
        if !is_field_fixed {
            return None;
        }
        // The relocation counts from the field itself.
        let past_from = offset.wrapping_sub(from.offset) as i64;
        Distance {
            offset,
            addend: 0,
            ..*distance
        }
        .write(0, &mut section.bytes);
        section.relocations.push(Relocation {
            offset,
            kind,
            anchor: Anchor::Symbol(distance.to),
            addend: distance.addend.wrapping_add(past_from),
        });
        Some(())
    }

    /// Where a symbol is, unless the linker may put it elsewhere than in that part of its section.
    fn fixed_site(&self, module: &Module, id: SymbolId) -> Option<Site> {
        let Definition::Placed { site, .. } = self.symbols[id] else {
            return None;
        };
        let symbol = &module.symbols[id];
        let may_be_replaced = symbol.linkage == Linkage::Weak || symbol.is_indirect;
        let may_be_merged = self.sections[site.section].kind == SectionKind::Strings;
        (!may_be_replaced && !may_be_merged).then_some(site)
    }
}
