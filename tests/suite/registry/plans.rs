//! What `explain` says that a call would record.

use crate::support::{both_kinds, gpu, plan, restricted};
use std::sync::{Arc, Mutex};
use vkarray::DType::F32;
use vkarray::extend::{AlgorithmBuilder, Operand, Score};
use vkarray::{Accuracy, DeviceKind, Reduce};

#[test]
fn a_plan_costs_nothing_and_is_what_then_runs() {
    for gpu in both_kinds() {
        let x = gpu.ones([3000, 101], F32).unwrap();
        let at = |level| Reduce::over(0).accuracy(level);
        let requests = [
            gpu.request("add").operand(&x).operand(x.index(0, 0).unwrap()),
            gpu.request("sum").operand(x.sqrt()),
            gpu.request("sum").operand(&x).reduce(at(Accuracy::Exact)),
            gpu.request("var").operand(&x).reduce(at(Accuracy::Compensated)),
            gpu.request("combinations").operand(9).operand(3).operand(0).operand(84),
        ];
        for request in requests {
            gpu.sync().unwrap();
            let (before, memory) = (gpu.counters(), gpu.memory_used());
            let plan = plan(&request);
            gpu.sync().unwrap();
            assert_eq!((gpu.counters(), gpu.memory_used()), (before, memory));
            request.run().and_then(|_| gpu.sync()).unwrap();
            let used = gpu.counters() - before;
            assert_eq!(plan.dispatches() as u64, used.dispatches, "{request:?}");
            // A plan counts temporaries too, and rounds each up to a binding.
            let spare = plan.scratch_bytes().checked_sub(used.scratch_bytes);
            assert!(spare.is_some_and(|spare| spare < 512), "{plan} of {request:?}");
        }
    }
}

#[test]
fn a_gpu_moves_little_more_than_the_input_of_a_reduction() {
    let gpu = restricted(|r| r.kind(DeviceKind::DiscreteGpu));
    let x = gpu.zeros([4096, 4096], F32).unwrap();
    for (operation, axes) in itertools::iproduct!(["sum", "var"], [&[0][..], &[1], &[0, 1]]) {
        let request = gpu.request(operation).operand(&x).reduce(axes);
        for plan in [plan(&request), plan(&request.algorithm("subgroup-tree"))] {
            let ratio = plan.bytes_moved() as f64 / (4 * x.len()) as f64;
            assert!((1.0..1.05).contains(&ratio), "{operation} over {axes:?}: {plan}");
            assert_eq!((plan.loads(), plan.group_size()), (&["vector"][..], 256));
        }
    }
}

#[test]
fn a_plan_names_its_loads_and_counts_a_broadcast_row_once() {
    let gpu = gpu();
    let x = gpu.zeros([64, 129], F32).unwrap();
    let (rows, row) = (x.slice(1, ..128).unwrap(), x.index(0, 0).unwrap().slice(0, ..128).unwrap());
    let add = gpu.request("add").operand(&rows).operand(&row);
    let [plain, held] =
        ["broadcast-narrow", "row-broadcast-narrow"].map(|name| plan(&add.clone().algorithm(name)));
    assert_eq!(
        (plain.loads(), held.loads()),
        (&["shifted", "vector"][..], &["held", "shifted"][..])
    );
    assert_eq!([plain.bytes_moved(), held.bytes_moved()], [4 * 128 * (64 + 1 + 64); 2]);
}

#[test]
fn twins_and_refusals_share_rows_of_a_short_table() {
    let gpu = restricted(|r| r.kind(DeviceKind::Cpu));
    let x = gpu.zeros([300, 200], F32).unwrap();
    let explanation = gpu.request("sum").operand(&x).reduce(0).explain().unwrap();
    let distinct: Vec<_> = explanation.distinct().collect();
    assert_eq!(distinct[0], ["columns-narrow", "strided-narrow"]);
    assert!(
        distinct.contains(&vec!["bands"])
            && distinct.iter().any(|twins| twins.contains(&"exact-bands")),
        "{distinct:?}"
    );

    let (short, full) = (explanation.to_string(), format!("{explanation:#}"));
    assert!(short.lines().count() <= 19, "{short}");
    assert!(short.contains(
        "variants of columns-narrow: 6, of doublings = -2, 2; group = 16, 128; width = 1, 8"
    ));
    assert!(short.contains("* columns-narrow, strided-narrow") && short.contains("plan: vector"));
    assert_eq!(short.matches("there is not exactly one output").count(), 1, "{short}");
    let named: Vec<_> = full.split([' ', ',']).collect();
    assert!(explanation.candidates().all(|(name, _)| named.contains(&name)), "{full}");
}

#[test]
fn only_an_algorithm_that_allows_it_is_rehearsed_and_nothing_imagined_can_run() {
    let (gpu, kept) = (gpu(), Arc::new(Mutex::new(Vec::<Operand>::new())));
    let hoarder = |builder: AlgorithmBuilder| {
        let kept = kept.clone();
        builder.suitability(|_| Ok(Score::Perfect)).record(move |call, encoder| {
            let mut kept = kept.lock().unwrap();
            kept.push(call.output().clone());
            encoder.map_into(kept[0].clone().into(), call.output())
        })
    };
    let x = gpu.vector(&[1.0f32, 2.0]);
    let request = gpu.request("neg").operand(&x);
    gpu.configure(|registry| registry.add_algorithm("neg", hoarder(AlgorithmBuilder::new("a"))))
        .unwrap();
    assert!(request.explain().unwrap().plan().is_none() && kept.lock().unwrap().is_empty());

    let careless = || hoarder(AlgorithmBuilder::new("b").may_rehearse());
    gpu.configure(|registry| registry.add_algorithm("neg", careless())).unwrap();
    assert_eq!(plan(&request).dispatches(), 1);
    assert!(request.run().unwrap_err().to_string().contains("kept from a rehearsal"));
}
