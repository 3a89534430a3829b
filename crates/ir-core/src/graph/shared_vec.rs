//! A persistent vector: many versions of one long vector, sharing the parts in which they agree.
//!
//! Each version is a radix tree, and a change copies only the path to its element. Making a version
//! costs what it changes, and comparing two costs what they differ in. That keeps a state for each
//! block affordable in a function with very many blocks and variables.
//!
//! Invariant: a node never changes once the version that made it has been returned.

/// Each level of the tree consumes this many bits of an index.
const FANOUT_BITS: u32 = 3;
const FANOUT: usize = 1 << FANOUT_BITS;

/// One version of the vector, as the index of its root node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Version(u32);

impl Version {
    /// Node 0 is all zeros, so it is an empty subtree at every height.
    pub(super) const ZEROS: Self = Self(0);
}

/// The nodes of all versions.
pub(super) struct SharedVec {
    /// The lowest nodes hold elements, and the others the indices of their children.
    nodes: Vec<[u32; FANOUT]>,
    height: u32,
    /// Nodes from here on belong to the version being made, and may change in place.
    first_unshared: usize,
}

impl SharedVec {
    pub(super) fn new(len: usize) -> Self {
        let height = (len.max(2) - 1).ilog2() / FANOUT_BITS + 1;
        Self {
            nodes: vec![[0; FANOUT]],
            height,
            first_unshared: 1,
        }
    }

    /// Which child of a node at `height` leads to an element.
    fn branch(index: usize, height: u32) -> usize {
        let shift = FANOUT_BITS * (height - 1);
        (index >> shift) % FANOUT
    }

    pub(super) fn get(&self, version: Version, index: usize) -> u32 {
        let mut entry = version.0;
        for height in (1..=self.height).rev() {
            entry = self.nodes[entry as usize][Self::branch(index, height)];
        }
        entry
    }

    /// Makes a version that is `base` with some elements changed. A change is an index and an
    /// element.
    pub(super) fn with(
        &mut self,
        base: Version,
        changes: impl Iterator<Item = (usize, u32)>,
    ) -> Version {
        self.first_unshared = self.nodes.len();
        let mut root = base.0;
        for (index, element) in changes {
            root = self.set(root, self.height, index, element);
        }
        Version(root)
    }

    /// Sets an element below `node`, and returns the node that replaces it.
    fn set(&mut self, node: u32, height: u32, index: usize, element: u32) -> u32 {
        if height == 0 {
            return element;
        }
        let mut node = node as usize;
        if node < self.first_unshared {
            self.nodes.push(self.nodes[node]);
            node = self.nodes.len() - 1;
        }
        let branch = Self::branch(index, height);
        let child = self.nodes[node][branch];
        self.nodes[node][branch] = self.set(child, height - 1, index, element);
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

    /// Compares two subtrees. The indices of their elements all begin with the digits `prefix`.
    fn compare(
        &self,
        old: u32,
        new: u32,
        height: u32,
        prefix: usize,
        visit: &mut impl FnMut(usize, u32),
    ) {
        if old == new {
            return;
        }
        if height == 0 {
            visit(prefix, new);
            return;
        }
        let old_children = &self.nodes[old as usize];
        let new_children = &self.nodes[new as usize];
        for (branch, (&old, &new)) in old_children.iter().zip(new_children).enumerate() {
            self.compare(old, new, height - 1, prefix * FANOUT + branch, visit);
        }
    }
}
