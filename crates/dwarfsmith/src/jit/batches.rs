//! Keeps the debuggers' list short, however many images are registered.
//!
//! At each change to the list, gdb does work for every image on it. So the list holds *batches*,
//! each of which is some images merged into one. A new image is listed at once, as a batch of its
//! own. When [`FAN_IN`] batches are of about one size, they are merged. The list's length, and the
//! number of times that an image is merged, thus grow with the logarithm of the number of images.
//!
//! To remove an image, its batch is made again without it. A large batch is halved then, and stays
//! as it is afterwards, so that removals in any order soon become cheap.
//!
//! Invariant: outside this module, the list describes exactly the images of the live [`Member`]s.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::debuggers::Listing;
use super::image::{Function, Image};
use super::merge::{empty_image, merge};
use super::stack;

const FAN_IN: usize = 16;

// The following sizes are in bytes. The image of a small function has one or two thousand.

/// A batch of this size is merged no further. That keeps its offsets within 32 bits, and the
/// numbers of its sections within 16.
const MAX_MERGED: usize = 1 << 18;
/// A batch of this size is halved when it loses an image.
const MIN_HALVED: usize = 1 << 16;
/// What is left of a batch is merged again once it is smaller than this.
const MAX_REMERGED: usize = 1 << 13;

static BATCHES: Mutex<Batches> = Mutex::new(Batches {
    batches: BTreeMap::new(),
    homes: BTreeMap::new(),
    next_serial: 0,
});

/// An image as the client gave it.
struct Registered {
    bytes: Arc<Vec<u8>>,
    /// The addresses of each function.
    code: Vec<Range<u64>>,
}

/// Keeps an image in some batch until this is dropped.
pub(super) struct Member(Arc<Registered>);

impl Member {
    pub(super) fn new(bytes: Vec<u8>) -> Self {
        let parsed = Image::parse(&bytes);
        let limit = if parsed.is_some() { MAX_MERGED } else { 0 };
        let functions = parsed.iter().flat_map(|image| &image.functions);
        let image = Arc::new(Registered {
            code: functions.map(Function::addresses).collect(),
            bytes: Arc::new(bytes),
        });
        lock().add(vec![image.clone()], limit, Vec::new());
        Self(image)
    }

    pub(super) fn image(&self) -> &[u8] {
        &self.0.bytes
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        lock().remove(&self.0);
    }
}

fn lock() -> MutexGuard<'static, Batches> {
    BATCHES.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Batches {
    batches: BTreeMap<Key, Batch>,
    /// The batch of each image, by the image's [`identity`].
    homes: BTreeMap<usize, Key>,
    next_serial: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    /// Batches of one class are of about one size. One that is not to be merged has none.
    class: Option<u32>,
    serial: u64,
}

struct Batch {
    images: Vec<Arc<Registered>>,
    listing: Listing,
}

impl Batches {
    /// Lists the images as one batch, in place of the `outdated` listings. If they are smaller than
    /// `limit` together, they may be merged with others.
    fn add(&mut self, mut images: Vec<Arc<Registered>>, limit: usize, mut outdated: Vec<Listing>) {
        let mut class = class_of(&images, limit);
        while let Some(peers) = class.and_then(|class| self.full_class(class)) {
            let newest = std::mem::take(&mut images);
            for key in self.without_running(peers) {
                let batch = self.take(key);
                images.extend(batch.images);
                outdated.push(batch.listing);
            }
            images.extend(newest);
            class = class_of(&images, MAX_MERGED);
        }
        let merged = merged(&images);
        // lldb cannot hold two images of one address, so the old ones have to go first.
        drop(outdated);
        let listing = Listing::new(merged);

        let serial = self.next_serial;
        self.next_serial += 1;
        let key = Key { class, serial };
        for image in &images {
            self.homes.insert(identity(image), key);
        }
        self.batches.insert(key, Batch { images, listing });
    }

    fn remove(&mut self, image: &Arc<Registered>) {
        let home = self.homes.remove(&identity(image));
        let batch = self.take(home.expect("a member is in a batch"));
        let mut rest = batch.images;
        rest.retain(|other| !Arc::ptr_eq(other, image));
        if rest.is_empty() {
            drop(batch.listing);
            return take_out_breakpoints(&image.bytes);
        }
        let mut second_half = Vec::new();
        if rest.len() > 1 && size_of(&rest) >= MIN_HALVED {
            second_half = rest.split_off(rest.len() / 2);
        }
        let mut outdated = vec![batch.listing];
        for part in [rest, second_half] {
            if !part.is_empty() {
                self.add(part, MAX_REMERGED, std::mem::take(&mut outdated));
            }
        }
    }

    fn take(&mut self, key: Key) -> Batch {
        self.batches.remove(&key).expect("the batch exists")
    }

    /// The batches of a class, if one more is all that they need to be merged.
    fn full_class(&self, class: u32) -> Option<Vec<Key>> {
        let class = Some(class);
        let [first, last] = [0, u64::MAX].map(|serial| Key { class, serial });
        let batches = self.batches.range(first..=last);
        let keys: Vec<_> = batches.map(|(&key, _)| key).collect();
        (keys.len() + 1 >= FAN_IN).then_some(keys)
    }

    /// Leaves out the batches whose code has called us, as that of a lazy JIT does. gdb crashes if
    /// the image of a function goes while it runs `finish` for that function.
    fn without_running(&self, mut keys: Vec<Key>) -> Vec<Key> {
        let mut functions = BTreeMap::new();
        for &key in &keys {
            let images = self.batches[&key].images.iter();
            let code = images.flat_map(|image| &image.code);
            functions.extend(code.map(|code| (code.start, (code.end, key))));
        }
        for word in stack::words() {
            // A return address lies after the start of its function, and may be its end.
            if let Some((_, &(end, running))) = functions.range(..word).next_back()
                && word <= end
                && keys.len() > FAN_IN / 2
            {
                keys.retain(|&key| key != running);
            }
        }
        keys
    }
}

/// gdb leaves its breakpoints in code that is no longer listed until some image is added. Only then
/// does it put back the bytes that they replaced, which would corrupt any new code in that place. So
/// an empty image comes and goes while the old code is still there.
fn take_out_breakpoints(removed: &[u8]) {
    if let Some(image) = Image::parse(removed) {
        drop(Listing::new(Arc::new(empty_image(&image))));
    }
}

fn identity(image: &Arc<Registered>) -> usize {
    Arc::as_ptr(image).addr()
}

fn size_of(images: &[Arc<Registered>]) -> usize {
    images.iter().map(|image| image.bytes.len()).sum()
}

fn class_of(images: &[Arc<Registered>], limit: usize) -> Option<u32> {
    let size = size_of(images);
    (size < limit).then(|| size.ilog(FAN_IN))
}

fn merged(images: &[Arc<Registered>]) -> Arc<Vec<u8>> {
    if let [only] = images {
        return only.bytes.clone();
    }
    let parsed = images.iter().map(|image| Image::parse(&image.bytes));
    let parsed: Option<Vec<_>> = parsed.collect();
    Arc::new(merge(&parsed.expect("only our own images are merged")))
}
