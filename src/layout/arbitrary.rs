//! The settings of the property tests, and generated views for them.

use super::{AxisSet, Layout, Slice};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use std::hash::{DefaultHasher, Hash, Hasher};

/// A configuration that gives the same cases in every run, unless `VKARRAY_TEST_SEED` changes, and writes no files of failures.
pub(crate) fn seeded() -> ProptestConfig {
    let mut hasher = DefaultHasher::new();
    std::env::var("VKARRAY_TEST_SEED").ok().hash(&mut hasher);
    let is_thorough = std::env::var_os("VKARRAY_TEST_THOROUGH").is_some();
    ProptestConfig {
        cases: if is_thorough { 10_000 } else { 500 },
        rng_seed: RngSeed::Fixed(hasher.finish()),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// A view of at most `most` elements, its axes stepped, reversed and permuted, and axes to reduce.
pub(crate) fn reduced_view(most: usize) -> impl Strategy<Value = (Layout, AxisSet)> {
    let extent = prop_oneof![1..6usize, 1..70usize, 1..=most];
    let step = select(&[1, 1, 1, -1, 2, -3][..]);
    let axes = prop::collection::vec((extent, step, any::<u8>(), any::<bool>()), 1..5);
    axes.prop_map(move |axes| {
        let (mut shape, mut room) = (Vec::new(), most);
        for &(extent, step, ..) in &axes {
            shape.push(extent.min(room) * isize::unsigned_abs(step));
            room /= extent.min(room);
        }
        let (mut layout, mut reduced) = (Layout::dense(&shape).unwrap(), 0);
        for (axis, &(_, step, _, is_reduced)) in (0..).zip(&axes) {
            layout = layout.slice(axis, Slice::from(..).step(step)).unwrap();
            reduced |= u8::from(is_reduced) << axis;
        }
        let mut order: Vec<_> = (0..axes.len() as isize).collect();
        order.sort_by_key(|&axis| axes[axis as usize].2);
        (layout.permute(&order).unwrap(), AxisSet::from_bits(reduced))
    })
}
