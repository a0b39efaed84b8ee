//! What the public API cannot reach: the table of rules, and the choices that follow from a driver's quirk. The quirk is
//! forced here, as the processor at hand may not have it.

use crate::device::Restrictions;
use crate::{Array, Context, DType, DeviceKind, Explanation, Expr};

fn cpu(defeats_prefetchers: bool) -> Context {
    let restrictions =
        Restrictions::new().kind(DeviceKind::Cpu).defeating_prefetchers(defeats_prefetchers);
    Context::builder().restrict(restrictions).build().unwrap()
}

/// The explanations of a call on zeros of `shape`, without the quirk and with it.
fn explained(shape: &[usize], explain: impl Fn(&Array) -> Explanation) -> [Explanation; 2] {
    [false, true].map(|quirk| explain(&cpu(quirk).zeros(shape, DType::F32).unwrap()))
}

#[test]
fn only_a_cheap_map_of_a_large_array_is_prefetched() {
    let is_prefetched = |len: usize, map: fn(&Array) -> Expr| {
        let [plain, quirky] = explained(&[len], |x| map(x).explain().unwrap());
        plain.plan().unwrap() != quirky.plan().unwrap()
    };
    assert!(is_prefetched(1 << 21, |x| x + 1));
    assert!(!is_prefetched(1 << 20, |x| x + 1));
    assert!(!is_prefetched(1 << 21, |x| x.sin().exp().sin().exp().sin()));
}

#[test]
fn prefetching_changes_no_result() {
    let len = (1 << 21) + 8;
    let x = cpu(true).indices([len]).cast(DType::I32).eval().unwrap();
    let doubled = (&x + &x).to_vec::<i32>().unwrap();
    assert!(doubled.into_iter().eq((0..len as i32).map(|index| 2 * index)));
}

#[test]
fn large_columns_are_reduced_in_streams_only_where_prefetchers_are_defeated() {
    for shape in [[4096, 4096], [4095, 4095]] {
        let [plain, quirky] = explained(&shape, |x| {
            x.context().request("var").operand(x).reduce(0).explain().unwrap()
        });
        assert_eq!([plain.chosen(), quirky.chosen()], [Some("bands"), Some("streams")]);
    }
}

#[test]
fn every_built_in_rule_names_a_built_in_operation() {
    let registry = cpu(false).registry();
    assert!(super::rules().0.contains_key("matmul"));
    for &name in super::rules().0.keys() {
        assert_eq!(registry.entry(name).unwrap().built_in_name(), Some(name));
    }
}
