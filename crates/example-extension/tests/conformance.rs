//! The extension's algorithms go through the same kit as the built-in ones.

use std::sync::{Arc, Mutex};
use vkarray::DType::{F16, F32, U8};
use vkarray::{Context, Restrictions, conformance::Check, conformance::RuleCheck};

fn check(restrictions: Restrictions, checks: impl FnOnce(&Context) -> Vec<Check>) {
    let messages = Arc::new(Mutex::new(String::new()));
    let log = messages.clone();
    let builder =
        Context::builder().extension(vkarray_example_extension::extension).restrict(restrictions);
    let gpu = builder
        .validation_layer(move |message| log.lock().unwrap().push_str(message))
        .build()
        .unwrap();
    for check in checks(&gpu) {
        check.run(&gpu).unwrap_or_else(|failure| panic!("{failure}"));
    }
    drop(gpu);
    assert_eq!(*messages.lock().unwrap(), "");
}

fn every_algorithm(gpu: &Context, operation: &str) -> Vec<Check> {
    let check =
        |(name, seed)| Check::new(operation, name).dtypes(&[F32, F16, U8]).cases(3).seed(seed);
    gpu.registry().algorithms(operation).unwrap().into_iter().zip(0..).map(check).collect()
}

#[test]
fn rgba_sum() {
    check(Restrictions::new(), |_| {
        vec![Check::new("sum", "rgba").shape([1, 4]).shape([1001, 4]).dtypes(&[F32]).cases(20)]
    });
}

#[test]
fn skewness_with_every_skeleton_and_split() {
    check(Restrictions::new().max_binding_range(4096), |gpu| every_algorithm(gpu, "skewness"));
}

#[test]
fn smoothstep() {
    check(Restrictions::new(), |gpu| every_algorithm(gpu, "smoothstep"));
}

#[test]
fn the_derivative_of_skewness() {
    check(Restrictions::new(), |gpu| {
        assert!(RuleCheck::new("skewness").run(gpu).unwrap() > 20);
        Vec::new()
    });
}
