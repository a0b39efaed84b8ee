//! The extension's algorithms go through the same kit as the built-in ones.

mod support;

use vkarray::DType::{F16, F32, U8};
use vkarray::{Context, Error, Reduce, Restrictions, conformance::Check, conformance::RuleCheck};

fn check(restrictions: Restrictions, checks: impl FnOnce(&Context) -> Vec<Check>) {
    support::validated(restrictions, |gpu| {
        for check in checks(gpu) {
            check.run(gpu).unwrap_or_else(|failure| panic!("{failure}"));
        }
    });
}

#[test]
fn rgba_sum() {
    check(Restrictions::new(), |_| {
        vec![
            Check::new("sum")
                .algorithm("rgba")
                .shape([1, 4])
                .shape([1001, 4])
                .dtypes(&[F32])
                .cases(20),
        ]
    });
}

#[test]
fn skewness_with_every_skeleton_and_split() {
    check(Restrictions::new().max_binding_range(4096), |_| {
        vec![Check::new("skewness").dtypes(&[F32, F16, U8]).cases(3)]
    });
}

#[test]
fn smoothstep() {
    check(Restrictions::new(), |_| vec![Check::new("smoothstep").cases(4)]);
}

#[test]
fn the_derivative_of_skewness() {
    check(Restrictions::new(), |gpu| {
        assert!(RuleCheck::new("skewness").run(gpu).unwrap() > 20);
        Vec::new()
    });
}

#[test]
fn skewness_refuses_what_it_would_not_honour() {
    check(Restrictions::new(), |gpu| {
        let x = gpu.ones([3], F32).unwrap();
        let wide = x.reduce("skewness", Reduce::all().dtype(vkarray::DType::F64));
        assert!(matches!(wide, Err(Error::UnsupportedDType { .. })));
        let about = x.reduce("skewness", Reduce::all().mean(&x.mean(..).unwrap()));
        assert!(about.unwrap_err().to_string().contains("takes no `mean`"));
        Vec::new()
    });
}
