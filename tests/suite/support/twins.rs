//! Built-in algorithms that record the same plan as another, so that testing one tests both.

use super::{Gpu, gpu, is_thorough, pinned};
use vkarray::extend::Kind;
use vkarray::{DType, Request, Slice};

/// A map of these is a `broadcast`. A reduction of them is a `long-rows` or a `columns`.
const TWINS: [&str; 5] = ["contiguous", "scalar-broadcast", "strided", "whole", "short-rows"];

fn is_twin(algorithm: &str) -> bool {
    let name = algorithm.trim_start_matches("exact-").trim_start_matches("compensated-");
    let strategy = name.strip_suffix("-wide").or(name.strip_suffix("-narrow"));
    strategy.is_some_and(|strategy| TWINS.contains(&strategy))
}

impl Gpu {
    /// The algorithms of `operation` without the twins, unless the run is thorough.
    pub(crate) fn distinct_algorithms(&self, operation: &str) -> Vec<String> {
        let mut algorithms = self.algorithms(operation);
        algorithms.retain(|name| is_thorough() || !is_twin(name));
        algorithms
    }
}

/// Asserts that no twin needs a pipeline, a number of dispatches or scratch that the other
/// algorithms did not. Returns how many twins took the request.
fn compare(gpu: &Gpu, operation: &str, request: &Request<'_>) -> usize {
    let measure = |algorithm: &String| {
        let before = gpu.counters();
        pinned(request, algorithm)?;
        gpu.sync().unwrap();
        let used = gpu.counters() - before;
        Some((used.pipelines, (used.dispatches, used.scratch_bytes)))
    };
    let mut algorithms = gpu.algorithms(operation);
    // An accumulator does not change the plan, and the others are slow to compile.
    algorithms.retain(|name| {
        is_thorough() || !(name.starts_with("exact-") || name.starts_with("compensated-"))
    });
    let (twins, distinct): (Vec<_>, Vec<_>) = algorithms.iter().partition(|name| is_twin(name));
    let plans: Vec<_> = distinct.into_iter().filter_map(measure).map(|(_, plan)| plan).collect();
    let mut taken = 0;
    for twin in twins {
        let Some((new_pipelines, plan)) = measure(twin) else { continue };
        assert!(new_pipelines == 0 && plans.contains(&plan), "{twin} differs on {request:?}");
        taken += 1;
    }
    taken
}

/// `usual`, and in a thorough run every other operation whose kind `is_wanted`.
fn operations(gpu: &Gpu, usual: &str, is_wanted: impl Fn(Kind) -> bool) -> Vec<String> {
    let registry = gpu.registry();
    let mut names = registry.operations();
    names.retain(|&name| {
        name == usual || is_thorough() && is_wanted(registry.operation(name).unwrap().kind())
    });
    names.into_iter().map(str::to_owned).collect()
}

#[test]
fn the_twins_among_maps_record_no_plan_of_their_own() {
    let gpu = gpu();
    let x = gpu.ones([30, 41], DType::I32).unwrap();
    let is_binary = |kind| matches!(kind, Kind::Function(function) if function.arity() == 2);
    for operation in operations(&gpu, "add", is_binary) {
        let request = || gpu.request(&operation).operand(&x);
        if request().operand(&x).shape_and_dtype().is_ok() {
            assert_eq!(compare(&gpu, &operation, &request().operand(&x)), 2);
            assert_eq!(compare(&gpu, &operation, &request().operand(2)), 2);
        }
    }
}

/// Reductions of up to four elements in all, or of one for each output, have plans that only a twin
/// records. So `sum` goes through the kit, and through `ops::axes`, under all its names.
#[test]
fn the_twins_among_reductions_record_no_plan_of_their_own() {
    let operations = operations(&gpu(), "sum", |kind| kind == Kind::Reduction);
    // This test starts last, and would keep all other cores waiting.
    std::thread::scope(|scope| {
        for some in operations.chunks(operations.len().div_ceil(4)) {
            scope.spawn(|| compare_reductions(some));
        }
    });
}

fn compare_reductions(operations: &[String]) {
    let gpu = gpu();
    let ones = |shape: [usize; 2]| gpu.ones(shape, DType::F32).unwrap();
    // One for each strategy: whole, long rows, short rows, columns, tall and strided.
    let calls = [
        (ones([1, 70_001]), 1),
        (ones([20, 300]), 1),
        (ones([300, 3]), 1),
        (ones([50, 70]), 0),
        (ones([5000, 3]), 0),
        (ones([40, 90]).slice(1, Slice::from(..).step(3)).unwrap(), 1),
    ];
    for operation in operations {
        for (x, axis) in &calls {
            let request = gpu.request(operation).operand(x).reduce(*axis);
            assert!(compare(&gpu, operation, &request) >= 2, "{request:?}");
        }
    }
}
