//! Reachability and cycles in a directed graph whose nodes are numbers.

use ir_core::graph::Lists;

pub(super) struct Graph {
    successors: Lists<usize>,
    predecessors: Lists<usize>,
}

impl Graph {
    pub(super) fn new(node_count: usize, edges: &[(usize, usize)]) -> Self {
        let reversed = edges.iter().map(|&(from, to)| (to, from));
        Self {
            successors: Lists::grouped(node_count, edges.iter().copied()),
            predecessors: Lists::grouped(node_count, reversed),
        }
    }

    /// For each node, whether a path leads to it from `start`. The path may be empty.
    pub(super) fn reached_from(&self, start: usize) -> Vec<bool> {
        reachable(&self.successors, start)
    }

    /// For each node, whether a path leads from it to `end`. The path may be empty.
    pub(super) fn reaching(&self, end: usize) -> Vec<bool> {
        reachable(&self.predecessors, end)
    }

    /// Numbers the strongly connected components, by Kosaraju's algorithm. An edge lies on a cycle
    /// exactly if its two ends have the same number.
    pub(super) fn components(&self) -> Vec<usize> {
        let node_count = self.successors.len();
        let mut is_seen = vec![false; node_count];
        let mut postorder = Vec::with_capacity(node_count);
        for root in 0..node_count {
            search(&self.successors, root, &mut is_seen, |node| {
                postorder.push(node)
            });
        }
        is_seen.fill(false);
        let mut components = vec![0; node_count];
        for &root in postorder.iter().rev() {
            search(&self.predecessors, root, &mut is_seen, |node| {
                components[node] = root
            });
        }
        components
    }
}

fn reachable(edges: &Lists<usize>, root: usize) -> Vec<bool> {
    let mut is_seen = vec![false; edges.len()];
    search(edges, root, &mut is_seen, |_| {});
    is_seen
}

/// A depth-first search of the nodes that have not been seen yet. It calls `leave` in postorder.
fn search(edges: &Lists<usize>, root: usize, is_seen: &mut [bool], mut leave: impl FnMut(usize)) {
    if is_seen[root] {
        return;
    }
    is_seen[root] = true;
    let mut path = vec![(root, edges[root].iter())];
    while let Some((node, unvisited)) = path.last_mut() {
        if let Some(&next) = unvisited.find(|&&next| !is_seen[next]) {
            is_seen[next] = true;
            path.push((next, edges[next].iter()));
        } else {
            leave(*node);
            path.pop();
        }
    }
}
