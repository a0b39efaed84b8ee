//! Every algorithm of every operation goes through the conformance kit.

use crate::support::{Gpu, gpu, is_thorough, restricted, sampled, seed};
use vkarray::conformance::Check;
use vkarray::extend::Kind;

/// Runs `cases` calls through each sampled algorithm of the operations that `select` takes.
fn check_all(gpu: &Gpu, salt: &str, cases: usize, select: impl Fn(&str, Kind) -> bool) {
    let registry = gpu.registry();
    let operations = registry
        .operations()
        .into_iter()
        .filter(|&name| select(name, registry.operation(name).unwrap().kind()));
    let all: Vec<_> = operations
        .flat_map(|operation| gpu.algorithms(operation).into_iter().map(move |a| (operation, a)))
        .collect();
    assert!(!all.is_empty());
    let mut failures = Vec::new();
    for (operation, algorithm) in all.iter().filter(|key| sampled((key, salt))) {
        // These take five times as long to compile.
        let cases = if algorithm.starts_with("exact-") { cases.div_ceil(3) } else { cases };
        let cases = if is_thorough() { cases } else { cases.div_ceil(2) };
        let check = Check::new(operation)
            .algorithm(algorithm)
            .cases(cases)
            .seed(seed((operation, algorithm, salt)));
        failures.extend(check.run(gpu).err().map(|failure| failure.to_string()));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn sums_and_means() {
    check_all(&gpu(), "plain", 6, |name, _| ["sum", "mean"].contains(&name));
}

#[test]
fn variances() {
    check_all(&gpu(), "plain", 6, |name, _| ["var", "std", "mean_var"].contains(&name));
}

#[test]
fn other_reductions() {
    check_all(&gpu(), "plain", 4, |name, kind| {
        kind == Kind::Reduction && !["sum", "mean", "var", "std", "mean_var"].contains(&name)
    });
}

#[test]
fn single_functions() {
    check_all(&gpu(), "plain", 2, |_, kind| matches!(kind, Kind::Function(_)));
}

#[test]
fn random_expressions() {
    for salt in ["a", "b", "c", "d", "e"] {
        check_all(&gpu(), salt, 8, |_, kind| kind == Kind::Map);
    }
}

/// A device so small that calls are split pointwise, along kept axes, along reduced axes, by their
/// scratch and by their number of groups, and expressions are cut.
fn tiny_device() -> Gpu {
    restricted(|r| {
        r.max_binding_range(4096)
            .max_groups(3)
            .max_bindings(4)
            .max_group_size(128)
            .without_float64()
    })
}

#[test]
fn split_reductions() {
    check_all(&tiny_device(), "split", 2, |_, kind| kind == Kind::Reduction);
}

#[test]
fn split_expressions() {
    for salt in ["a", "b", "c"] {
        check_all(&tiny_device(), salt, 8, |_, kind| kind == Kind::Map);
    }
}
