//! A map of bounded size, which drops what has gone unused for longest.

use rustc_hash::FxHashMap;
use std::hash::Hash;

pub(super) struct LruCache<K, V> {
    /// Each value, with the time of its last use on `clock`.
    entries: FxHashMap<K, (V, u64)>,
    clock: u64,
    capacity: usize,
}

impl<K: Eq + Hash, V: Clone> LruCache<K, V> {
    pub(super) fn new(capacity: usize) -> Self {
        Self { entries: FxHashMap::default(), clock: 0, capacity }
    }

    pub(super) fn get(&mut self, key: &K) -> Option<V> {
        let (value, used) = self.entries.get_mut(key)?;
        self.clock += 1;
        *used = self.clock;
        Some(value.clone())
    }

    pub(super) fn retain(&mut self, is_kept: impl Fn(&K) -> bool) {
        self.entries.retain(|key, _| is_kept(key));
    }

    pub(super) fn insert(&mut self, key: K, value: V) {
        self.clock += 1;
        self.entries.insert(key, (value, self.clock));
        if self.entries.len() > self.capacity {
            let oldest = self.entries.values().map(|&(_, used)| used).min();
            self.entries.retain(|_, &mut (_, used)| Some(used) != oldest);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::LruCache;

    #[test]
    fn what_is_in_use_outlasts_any_number_of_newcomers() {
        let mut cache = LruCache::new(3);
        cache.insert(0, 0);
        for key in 1..100 {
            cache.insert(key, key);
            assert_eq!(cache.get(&0), Some(0));
        }
        assert!((0..100).filter_map(|key| cache.get(&key)).eq([0, 98, 99]));
    }
}
