//! Shares work among the threads of the rayon pool that the caller runs in. Outside a pool the work
//! stays on the calling thread.
//!
//! Invariant: nothing starts rayon's global pool. Any other use of rayon outside a pool would.

use rayon::prelude::*;

fn is_in_pool() -> bool {
    rayon::current_thread_index().is_some()
}

/// Converts each item. The results are in the items' order.
pub fn map<'a, T: Sync, U: Send>(
    items: &'a [T],
    convert: impl Fn(&'a T) -> U + Sync + Send,
) -> Vec<U> {
    if is_in_pool() {
        items.par_iter().map(convert).collect()
    } else {
        items.iter().map(convert).collect()
    }
}

/// Converts each item, and starts on them in their order. The results are in that order too.
pub fn map_in_turn<T: Send, U: Send>(items: Vec<T>, convert: impl Fn(T) -> U + Sync) -> Vec<U> {
    if !is_in_pool() {
        return items.into_iter().map(convert).collect();
    }
    let queue = items.into_iter().enumerate().par_bridge();
    let mut results: Vec<_> = queue.map(|(index, item)| (index, convert(item))).collect();
    results.sort_unstable_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Changes each item. Each is a task of its own, so one may take far longer than the others.
pub fn for_each<T: Send>(items: &mut [T], change: impl Fn(&mut T) + Sync + Send) {
    if is_in_pool() {
        items.par_iter_mut().with_max_len(1).for_each(change);
    } else {
        items.iter_mut().for_each(change);
    }
}

/// Frees something large. In a pool, the caller does not wait for that.
pub fn drop_later(garbage: impl Send + 'static) {
    if is_in_pool() {
        rayon::spawn(move || drop(garbage));
    }
}
