//! A cache of answers, each of which is given only until an entry bears on what it was made from.

use std::hash::Hash;
use std::sync::Arc;

use quick_cache::Weighter;

use crate::commons::Commons;
use crate::store::{Basis, Effort};

pub struct Cache<K, V>(quick_cache::sync::Cache<K, (Arc<Basis>, V), Bytes<V>>);

#[derive(Clone)]
struct Bytes<V>(fn(&V) -> usize);

impl<K, V> Weighter<K, (Arc<Basis>, V)> for Bytes<V> {
    fn weight(&self, _: &K, (_, value): &(Arc<Basis>, V)) -> u64 {
        self.0(value) as u64
    }
}

impl<K: Eq + Hash, V: Clone> Cache<K, V> {
    pub fn new(bytes: usize, weigh: fn(&V) -> usize) -> Self {
        Self(quick_cache::sync::Cache::with_weighter(bytes / 4096, bytes as u64, Bytes(weigh)))
    }

    /// It reads no disk.
    pub fn get(&self, commons: &Commons, key: &K) -> Option<V> {
        let (basis, value) = self.0.get(key)?;
        commons.store.changes().reuse(&basis).then_some(value)
    }

    #[cfg(test)]
    pub fn clear(&self) {
        self.0.clear();
    }

    /// `make` must depend only on the key, the index and the journal.
    pub fn get_or_make<E>(
        &self,
        commons: &Commons,
        key: K,
        make: impl FnOnce() -> Result<V, E>,
    ) -> Result<V, E> {
        if let Some(value) = self.get(commons, &key) {
            return Ok(value);
        }
        let (made, basis) = commons.store.changes().trace(make);
        if Effort::is_stopped() {
            return made;
        }
        made.inspect(|value| self.0.insert(key, (basis.into(), value.clone())))
    }
}
