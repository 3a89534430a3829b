//! Shares work among the threads of the rayon pool that the caller runs in. Outside a pool the work
//! stays on the calling thread.
//!
//! Invariant: nothing starts rayon's global pool. Any other use of rayon outside a pool would.

use std::cmp::Reverse;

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

/// Converts each item, and returns the results in the items' order, or else the first error in that
/// order. In a pool the costliest start first, so that no thread is left working alone at the end.
pub fn try_map<T: Send, U: Send, E: Send>(
    items: Vec<T>,
    cost: impl Fn(&T) -> usize,
    convert: impl Fn(T) -> Result<U, E> + Sync,
) -> Result<Vec<U>, E> {
    if !is_in_pool() {
        let mut results = Vec::with_capacity(items.len());
        for item in items {
            results.push(convert(item)?);
        }
        return Ok(results);
    }
    let mut queue: Vec<_> = items.into_iter().enumerate().collect();
    queue.sort_by_key(|(_, item)| Reverse(cost(item)));
    let mut results = map_in_turn(queue, |(index, item)| (index, convert(item)));
    results.sort_unstable_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Converts each item, and hands the results to `consume` in the items' order, with their indices.
/// In a pool the next batch is converted meanwhile, and only those two batches need memory at once.
pub fn pipeline<'a, T: Sync, U: Send>(
    items: &'a [T],
    convert: impl Fn(&'a T) -> U + Sync + Send,
    mut consume: impl FnMut(usize, U) + Send,
) {
    // Threads wait for each other after each batch. One thread does best with results in its cache.
    let batch_size = if is_in_pool() { 256 } else { 16 };
    let mut indices = 0..;
    let mut consume_all = |results: Vec<U>| {
        for (result, index) in results.into_iter().zip(&mut indices) {
            consume(index, result);
        }
    };
    let mut ready = Vec::new();
    for batch in items.chunks(batch_size) {
        ((), ready) = join(|| consume_all(ready), || map(batch, &convert));
    }
    consume_all(ready);
}

/// Does two things, at once if a thread is free.
pub fn join<A: Send, B: Send>(
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    if is_in_pool() {
        rayon::join(first, second)
    } else {
        (first(), second())
    }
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
