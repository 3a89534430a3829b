//! Many versions of one long vector, sharing the parts in which they agree.
//!
//! A version costs what it changes, and comparing two costs what they differ in. That keeps a state for
//! each block affordable in a function with very many blocks and variables.

const FAN_BITS: u32 = 3;
const FAN: usize = 1 << FAN_BITS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Version(u32);

impl Version {
    /// Node 0 is all zeros, so it is an empty subtree at every height.
    pub(super) const ZEROS: Self = Self(0);
}

pub(super) struct SharedVec {
    /// The lowest nodes hold elements, and the others the indices of their children.
    nodes: Vec<[u32; FAN]>,
    height: u32,
    /// Nodes from here on belong to the version being made, and may change in place.
    fresh: usize,
}

impl SharedVec {
    pub(super) fn new(len: usize) -> Self {
        let height = (len.max(2) - 1).ilog2() / FAN_BITS + 1;
        Self {
            nodes: vec![[0; FAN]],
            height,
            fresh: 1,
        }
    }

    fn branch(index: usize, height: u32) -> usize {
        index >> (FAN_BITS * (height - 1)) & (FAN - 1)
    }

    pub(super) fn get(&self, version: Version, index: usize) -> u32 {
        (1..=self.height).rev().fold(version.0, |node, height| {
            self.nodes[node as usize][Self::branch(index, height)]
        })
    }

    /// A version like `base` but for these elements.
    pub(super) fn with(
        &mut self,
        base: Version,
        changes: impl Iterator<Item = (usize, u32)>,
    ) -> Version {
        self.fresh = self.nodes.len();
        Version(changes.fold(base.0, |root, (index, element)| {
            self.set(root, self.height, index, element)
        }))
    }

    fn set(&mut self, node: u32, height: u32, index: usize, element: u32) -> u32 {
        if height == 0 {
            return element;
        }
        let mut node = node as usize;
        if node < self.fresh {
            self.nodes.push(self.nodes[node]);
            node = self.nodes.len() - 1;
        }
        let branch = Self::branch(index, height);
        self.nodes[node][branch] = self.set(self.nodes[node][branch], height - 1, index, element);
        node as u32
    }

    /// Visits each index at which `new` differs from `old`, with its new element.
    pub(super) fn differences(
        &self,
        old: Version,
        new: Version,
        visit: &mut impl FnMut(usize, u32),
    ) {
        self.compare(old.0, new.0, self.height, 0, visit);
    }

    fn compare(
        &self,
        old: u32,
        new: u32,
        height: u32,
        prefix: usize,
        visit: &mut impl FnMut(usize, u32),
    ) {
        if old == new {
        } else if height == 0 {
            visit(prefix, new);
        } else {
            for (branch, (&old, &new)) in self.nodes[old as usize]
                .iter()
                .zip(&self.nodes[new as usize])
                .enumerate()
            {
                self.compare(old, new, height - 1, prefix * FAN + branch, visit);
            }
        }
    }
}
