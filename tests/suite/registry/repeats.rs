//! A call that comes again reuses its plan, and no other call does.

use crate::support::{Gpu, gpu, read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use vkarray::extend::{AlgorithmBuilder, Score, Walk};
use vkarray::{Array, Reduce, Registry, Result};

/// Adds an algorithm for `neg`, and counts how often it is asked.
fn counted(gpu: &Gpu, is_pure: bool) -> Arc<AtomicU32> {
    let asked = Arc::new(AtomicU32::new(0));
    let add = |registry: &mut Registry| {
        let asked = asked.clone();
        let algorithm = AlgorithmBuilder::new(is_pure.to_string()).suitability(move |_| {
            asked.fetch_add(1, Relaxed);
            Ok(Score::Perfect)
        });
        registry
            .add_algorithm("neg", algorithm.record(|call, encoder| encoder.map(call, Walk::new(8))))
    };
    gpu.configure(|registry| if is_pure { registry.add_pure(add) } else { add(registry) }).unwrap();
    asked
}

#[test]
fn only_pure_algorithms_are_spared_and_only_while_the_registry_stays() {
    let gpu = gpu();
    let negate_ten = || {
        for value in 0..10 {
            assert_eq!(read::<i32>((-gpu.vector(&[value, 7])).eval()), [-value, -7]);
        }
    };
    let pure = counted(&gpu, true);
    negate_ten();
    assert_eq!(pure.load(Relaxed), 2);
    let moody = counted(&gpu, false);
    negate_ten();
    assert_eq!(moody.load(Relaxed), 10);
}

#[test]
fn calls_that_differ_in_one_thing_do_not_share_a_plan() {
    let gpu = gpu();
    let x = gpu.array(&[1.0f32, 2.0, 4.0, f32::NAN], [2, 2]).unwrap();
    let y = gpu.array(&[8.0f32, 6.0, 2.0, 2.0], [2, 2]).unwrap();
    let [first, second] = [0, 1].map(|row| y.index(0, row).unwrap());
    let other = gpu.array(&[0.0f32, 0.0, 5.0, 1.0], [2, 2]).unwrap().index(0, 1).unwrap();
    let shifted = || {
        let z = y.copy()?.reshape([4])?;
        z.slice(0, 1..)?.assign(z.slice(0, ..3)?).map(|()| z)
    };
    let apart = || {
        let z = y.copy()?.reshape([4])?;
        z.slice(0, 1..)?.assign(x.reshape([4])?.slice(0, ..3)?).map(|()| z)
    };
    type Call<'a> = &'a dyn Fn() -> Result<Array>;
    let calls: [(Call<'_>, &[f32]); 14] = [
        (&|| (&first + 1.0).eval(), &[9.0, 7.0]),
        (&|| (&first + 2.0).eval(), &[10.0, 8.0]),
        (&|| (&first - 2.0).eval(), &[6.0, 4.0]),
        (&|| (2.0 - &first).eval(), &[-6.0, -4.0]),
        (&|| (&second + 2.0).eval(), &[4.0, 4.0]),
        (&|| (&first - &second).eval(), &[6.0, 4.0]),
        (&|| (&first - &other).eval(), &[3.0, 5.0]),
        (&|| y.sum(0), &[10.0, 8.0]),
        (&|| y.sum(1), &[14.0, 4.0]),
        (&|| y.transpose().sum(1), &[10.0, 8.0]),
        (&|| x.sum(Reduce::over(1).skip_nan()), &[3.0, 4.0]),
        (&|| y.var(Reduce::over(1).ddof(0)), &[1.0, 0.0]),
        (&apart, &[8.0, 1.0, 2.0, 4.0]),
        (&shifted, &[8.0, 8.0, 6.0, 2.0]),
    ];
    for (call, expected) in calls {
        (0..3).for_each(|_| assert_eq!(read::<f32>(call()), expected));
    }
    assert_eq!(read::<f32>(y.var(1)), [2.0, 0.0]);
    assert!(read::<f32>(x.sum(1))[1].is_nan());
}
