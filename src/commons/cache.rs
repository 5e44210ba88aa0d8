//! A cache that forgets everything when the store's epoch changes, as it does on any takedown.

use std::hash::Hash;
use std::sync::atomic::{AtomicU64, Ordering};

use quick_cache::Weighter;
use quick_cache::sync::Cache;

pub struct EpochCache<K, V> {
    /// Each value keeps its own epoch too: one computed before a change may be inserted after it.
    values: Cache<K, (u64, V), Bytes<V>>,
    epoch: AtomicU64,
}

#[derive(Clone)]
struct Bytes<V>(fn(&V) -> usize);

impl<K, V> Weighter<K, (u64, V)> for Bytes<V> {
    fn weight(&self, _: &K, (_, value): &(u64, V)) -> u64 {
        self.0(value) as u64
    }
}

impl<K: Eq + Hash, V: Clone> EpochCache<K, V> {
    pub fn new(bytes: usize, weigh: fn(&V) -> usize) -> Self {
        let values = Cache::with_weighter(bytes / 4096, bytes as u64, Bytes(weigh));
        Self { values, epoch: AtomicU64::new(0) }
    }

    pub fn get(&self, epoch: u64, key: &K) -> Option<V> {
        if self.epoch.load(Ordering::Relaxed) < epoch
            && self.epoch.fetch_max(epoch, Ordering::Relaxed) < epoch
        {
            self.values.clear();
        }
        self.values.get(key).filter(|(made, _)| *made == epoch).map(|(_, value)| value)
    }

    /// `epoch` must have been read before anything that `value` was computed from.
    pub fn insert(&self, epoch: u64, key: K, value: V) {
        self.values.insert(key, (epoch, value));
    }
}
