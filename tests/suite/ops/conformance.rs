//! Every candidate of every operation goes through the conformance kit.

use crate::support::{Gpu, gpu, is_thorough, restricted, seed, thinned};
use vkarray::conformance::Check;
use vkarray::extend::{Feature, Kind};
use vkarray::{
    Capabilities,
    DType::{F16, F32, I8, U8},
};

/// How much of the kit each algorithm gets.
#[derive(Clone, Copy)]
struct Effort {
    /// The calls in a thorough run. Other runs make a third as many.
    cases: usize,
    /// Unless the run is thorough, it takes one in this many algorithms.
    one_in: u64,
}

/// Checks the algorithms of the operations that `select` takes.
fn check(gpu: &Gpu, salt: &str, effort: Effort, select: impl Fn(&str, Option<Kind>) -> bool) {
    let registry = gpu.registry();
    let operations = registry.operations().into_iter().filter(|&name| {
        // Element functions and `map` have tests of their own here, which select them by name.
        let is_elementwise = registry.signature(name).unwrap().is_elementwise();
        select(name, (!is_elementwise).then(|| registry.operation(name).unwrap().kind()))
    });
    let all: Vec<_> = operations
        .flat_map(|operation| gpu.algorithms(operation).into_iter().map(move |a| (operation, a)))
        .collect();
    assert!(!all.is_empty());
    let mut failures = Vec::new();
    for (operation, algorithm) in all.iter().filter(|key| thinned(effort.one_in, (key, salt))) {
        // These take up to five times as long to compile.
        let cases = if algorithm.starts_with("exact-")
            || algorithm.contains("groups-")
            || algorithm.starts_with("ranges-")
        {
            effort.cases.div_ceil(3)
        } else {
            effort.cases
        };
        let cases = if is_thorough() { cases } else { cases.div_ceil(3) };
        let check = Check::new(operation)
            .algorithm(algorithm)
            .cases(cases)
            .seed(seed((operation, algorithm, salt)));
        let outcome = aimed(check, algorithm, gpu.device()).map(|check| check.run(gpu));
        failures.extend(outcome.and_then(Result::err).map(|failure| failure.to_string()));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// `check` with calls that `algorithm` is likely to take, if it takes few. It is `None` if the device lacks what that needs.
fn aimed(check: Check, algorithm: &str, device: &Capabilities) -> Option<Check> {
    let (dtypes, cases, can_run): (&[_], _, _) = match algorithm {
        "cooperative" => (&[F16, I8, U8], 9, device.has(Feature::CooperativeMatrix)),
        "dot-products" => (&[I8, U8], 6, device.has(Feature::IntegerDotProduct)),
        "quantised" => (&[F32], 48, true),
        "winograd" => (&[F32, F16], 18, device.max_bindings() >= 8),
        _ => return Some(check),
    };
    can_run.then(|| check.dtypes(dtypes).cases(cases))
}

fn check_all(gpu: &Gpu, salt: &str, cases: usize, select: impl Fn(&str, Option<Kind>) -> bool) {
    check(gpu, salt, Effort { cases, one_in: 1 }, select);
}

#[test]
fn sums_and_means() {
    check_all(&gpu(), "plain", 6, |name, _| ["sum", "mean"].contains(&name));
}

#[test]
fn variances() {
    check_all(&gpu(), "plain", 3, |name, _| ["var", "std", "mean_var"].contains(&name));
}

#[test]
fn other_reductions() {
    check_all(&gpu(), "plain", 3, |name, kind| {
        kind == Some(Kind::Reduction) && !["sum", "mean", "var", "std", "mean_var"].contains(&name)
    });
}

const SCANS: [&str; 6] = ["cumsum", "cumprod", "cummax", "cummin", "logcumsumexp", "recurrence"];

const ROW_MAPS: [&str; 6] =
    ["softmax", "log_softmax", "standardize", "rms_norm", "row_slope", "norm_slopes"];

const SORTS: [&str; 3] = ["sort", "argsort", "sort_by_key"];
const SELECTIONS: [&str; 6] =
    ["top_k", "median", "quantile", "quantile_neighbours", "searchsorted", "unique"];

const COUNTS: [&str; 2] = ["histogram", "bincount"];

const PRODUCTS: [&str; 4] = ["matmul", "dot", "cov", "cor"];

const NEIGHBOURS: [&str; 5] = ["shift", "filter", "gaussian", "sample", "resize"];

const CONVOLUTIONS: [&str; 2] = ["conv", "conv_transpose"];

const MATRICES: [&str; 6] = ["det", "inv", "solve", "cholesky", "eigh", "svd"];

/// Any other general operation, so that none is left out.
fn moves_elements(name: &str, kind: Option<Kind>) -> bool {
    kind == Some(Kind::General)
        && ![
            &SCANS[..],
            &SORTS,
            &SELECTIONS,
            &COUNTS,
            &PRODUCTS,
            &ROW_MAPS,
            &NEIGHBOURS,
            &CONVOLUTIONS,
            &MATRICES,
        ]
        .concat()
        .contains(&name)
}

#[test]
fn sorts() {
    check_all(&gpu(), "plain", 3, |name, _| SORTS.contains(&name));
}

#[test]
fn selections() {
    check_all(&gpu(), "plain", 6, |name, _| SELECTIONS.contains(&name));
}

#[test]
fn counts() {
    check_all(&gpu(), "plain", 6, |name, _| COUNTS.contains(&name));
    check(&tiny_device(), "split", Effort { cases: 3, one_in: 2 }, |name, _| {
        COUNTS.contains(&name)
    });
}

#[test]
fn products() {
    check_all(&gpu(), "plain", 3, |name, _| PRODUCTS.contains(&name));
}

#[test]
fn split_products() {
    check(&tiny_device(), "split", Effort { cases: 3, one_in: 3 }, |name, _| {
        PRODUCTS.contains(&name)
    });
}

#[test]
fn split_sorts_and_selections() {
    let is_ordering = |name: &str, _| SORTS.contains(&name) || SELECTIONS.contains(&name);
    check(&tiny_device(), "split", Effort { cases: 3, one_in: 3 }, is_ordering);
}

#[test]
fn row_maps() {
    check_all(&gpu(), "plain", 6, |name, _| ROW_MAPS.contains(&name));
    // The kernel of the last needs five bindings.
    check(&tiny_device(), "split", Effort { cases: 3, one_in: 3 }, |name, _| {
        ROW_MAPS[..5].contains(&name)
    });
    let small_bindings = restricted(|r| r.max_binding_range(1 << 16).max_groups(2));
    check_all(&small_bindings, "split", 3, |name, _| name == "norm_slopes");
}

#[test]
fn neighbours() {
    check_all(&gpu(), "plain", 18, |name, _| NEIGHBOURS.contains(&name));
    check(&tiny_device(), "split", Effort { cases: 6, one_in: 2 }, |name, _| {
        NEIGHBOURS.contains(&name)
    });
}

#[test]
fn convolutions() {
    check_all(&gpu(), "plain", 18, |name, _| CONVOLUTIONS.contains(&name));
    check(&tiny_device(), "split", Effort { cases: 6, one_in: 2 }, |name, _| {
        CONVOLUTIONS.contains(&name)
    });
}

#[test]
fn matrices() {
    check_all(&gpu(), "plain", 12, |name, _| MATRICES.contains(&name));
    check(&tiny_device(), "split", Effort { cases: 6, one_in: 2 }, |name, _| {
        MATRICES.contains(&name)
    });
}

#[test]
fn scans() {
    check_all(&gpu(), "plain", 3, |name, _| SCANS.contains(&name));
}

#[test]
fn indexing_and_joining() {
    check_all(&gpu(), "plain", 24, moves_elements);
}

#[test]
fn single_functions() {
    let gpu = gpu();
    check_all(&gpu, "plain", 2, |name, _| {
        gpu.registry().signature(name).unwrap().function().is_some()
    });
}

#[test]
fn random_expressions() {
    for salt in ["a", "b", "c", "d", "e"] {
        check_all(&gpu(), salt, 8, |name, _| name == "map");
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
    // All algorithms share one splitter.
    check(&tiny_device(), "split", Effort { cases: 2, one_in: 10 }, |_, kind| {
        kind == Some(Kind::Reduction)
    });
}

#[test]
fn split_scans() {
    check(&tiny_device(), "split", Effort { cases: 3, one_in: 3 }, |name, _| SCANS.contains(&name));
}

#[test]
fn split_indexing_and_joining() {
    check(&tiny_device(), "split", Effort { cases: 6, one_in: 2 }, moves_elements);
}

#[test]
fn split_expressions() {
    for salt in ["a", "b", "c"] {
        check_all(&tiny_device(), salt, 8, |name, _| name == "map");
    }
}
