//! A compact list of lists, known elsewhere as compressed sparse rows.

use std::ops::Index;

/// Many short lists in one allocation.
#[derive(Clone, Debug)]
pub struct Lists<T> {
    /// List `n` runs from `bounds[n]` to `bounds[n + 1]`.
    bounds: Vec<u32>,
    items: Vec<T>,
}

impl<T> Lists<T> {
    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Sorts each list on its own. The sort is stable.
    pub fn sort_each_by_key<K: Ord>(&mut self, key: impl Fn(&T) -> K) {
        for bounds in self.bounds.windows(2) {
            let list = &mut self.items[bounds[0] as usize..bounds[1] as usize];
            list.sort_by_key(&key);
        }
    }
}

impl<T: Copy> Lists<T> {
    /// Sorts items into `count` lists by the index beside each, keeping their order.
    pub fn grouped(count: usize, pairs: impl Iterator<Item = (usize, T)> + Clone) -> Self {
        // This is a counting sort. The length of list `n` is counted in `bounds[n + 2]`, so the
        // prefix sums leave its start in `bounds[n + 1]`.
        let mut bounds = vec![0; count + 2];
        let mut any_item = None;
        pairs.clone().for_each(|(list, item)| {
            bounds[list + 2] += 1;
            any_item = Some(item);
        });
        for index in 2..bounds.len() {
            bounds[index] += bounds[index - 1];
        }
        // The item only reserves the elements, which the second pass overwrites.
        let item_count = bounds[count + 1] as usize;
        let mut items = any_item.map_or(Vec::new(), |item| vec![item; item_count]);

        // Filling list `n` advances `bounds[n + 1]` from its start to its end.
        pairs.for_each(|(list, item)| {
            let next = &mut bounds[list + 1];
            items[*next as usize] = item;
            *next += 1;
        });
        bounds.pop();
        Self { bounds, items }
    }
}

impl<T> Index<usize> for Lists<T> {
    type Output = [T];

    #[inline]
    fn index(&self, list: usize) -> &[T] {
        &self.items[self.bounds[list] as usize..self.bounds[list + 1] as usize]
    }
}

impl<T, L: IntoIterator<Item = T>> FromIterator<L> for Lists<T> {
    fn from_iter<I: IntoIterator<Item = L>>(lists: I) -> Self {
        let lists = lists.into_iter();
        let mut bounds = Vec::with_capacity(lists.size_hint().0 + 1);
        bounds.push(0);
        let mut items = Vec::with_capacity(lists.size_hint().0);
        for list in lists {
            items.extend(list);
            bounds.push(items.len() as u32);
        }
        Self { bounds, items }
    }
}
