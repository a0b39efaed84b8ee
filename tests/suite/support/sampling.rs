//! Seeded samples of a long test's cases.

#![allow(dead_code, reason = "each binary of tests uses a part")]

use std::hash::{DefaultHasher, Hash, Hasher};

fn seeded_hash(key: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    (key, std::env::var("VKARRAY_TEST_SEED").ok()).hash(&mut hasher);
    hasher.finish()
}

/// A seed for the case `key`, which `VKARRAY_TEST_SEED` changes.
pub(crate) fn seed(key: impl Hash) -> u64 {
    seeded_hash(key) % 1_000_000
}

/// Whether this run's sample has the case `key`.
pub(crate) fn sampled(key: impl Hash) -> bool {
    let one_in = std::env::var("VKARRAY_TEST_SAMPLE").map_or(1, |n| n.parse().unwrap());
    seeded_hash((key, "sample")).is_multiple_of(one_in)
}

/// As [`sampled`], but unless the run is thorough only one in `one_in` of those cases is left.
pub(crate) fn thinned(one_in: u64, key: impl Hash) -> bool {
    (is_thorough() || seeded_hash((&key, "thin")).is_multiple_of(one_in)) && sampled(key)
}

/// Nearly every call builds a pipeline, so that more of them would take too long for every run.
pub(crate) fn is_thorough() -> bool {
    std::env::var_os("VKARRAY_TEST_THOROUGH").is_some()
}
