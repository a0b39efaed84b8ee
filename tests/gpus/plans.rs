//! Large calls fill a GPU, by their plans under a real driver's limits.

use crate::workloads::{self, Workload, grouped, of};
use crate::{drivers::Driver, open};
use std::collections::HashMap;
use vkarray::DType::F32;
use vkarray::{Accuracy, DispatchSize, Plan};

/// The invocations that each main dispatch of a large call must have; and of a call on 1 GiB.
const LARGE: u64 = 1 << 15;
const HUGE: u64 = 1 << 17;

/// For each dispatch of `plan`, whether it is a main one: it moves at least an eighth as many bytes as any other.
pub(crate) fn main_dispatches(plan: &Plan) -> impl Iterator<Item = (bool, DispatchSize)> {
    let most = plan.dispatch_sizes().iter().map(|size| size.bytes_moved).max().unwrap();
    plan.dispatch_sizes().iter().map(move |&size| (8 * size.bytes_moved >= most, size))
}

fn assert_filled(workloads: impl IntoIterator<Item = Workload>, wanted: u64) {
    let (_silence, gpu) = open();
    Driver::of(&gpu);
    let (mut idle, mut arrays) = (Vec::new(), HashMap::new());
    for workload in workloads {
        // A shim soon runs out of addresses, so each size and dtype is allocated once.
        let (len, dtype) = (workload.shape.iter().product(), workload.dtype);
        let unwritten = || gpu.capture(|| gpu.zeros([len], dtype)).unwrap().0;
        let x =
            arrays.entry((len, dtype)).or_insert_with(unwritten).reshape(&workload.shape).unwrap();
        let explanation = workload.request(&x).explain().unwrap();
        let main = main_dispatches(explanation.plan().unwrap()).filter(|&(is_main, _)| is_main);
        let fewest = main.map(|(_, size)| size.invocations).min().unwrap();
        idle.extend((fewest < wanted).then(|| format!("{}: {fewest}", workload.name)));
    }
    assert!(idle.is_empty(), "fewer than {wanted} invocations in a dispatch: {idle:#?}");
}

#[test]
#[ignore = "needs the driver of a GPU"]
fn workloads_of_64_mib_fill_the_device() {
    assert_filled(
        workloads::streaming(1 << 12)
            .into_iter()
            .chain(workloads::products(1 << 12))
            .chain(workloads::layers()),
        LARGE,
    );
}

#[test]
#[ignore = "needs the driver of a GPU"]
fn workloads_of_1_gib_fill_the_largest_devices() {
    assert_filled(workloads::streaming(1 << 14), HUGE);
}

#[test]
#[ignore = "needs the driver of a GPU"]
fn a_million_elements_fill_the_device_in_columns_and_in_groups() {
    let columns = Workload::new("cumsum along 0", &[1024; 2], F32, |x| of("cumsum", x).axis(0));
    let in_groups = itertools::iproduct!([100, 300, 5000], [Accuracy::Fast, Accuracy::Exact]);
    let in_groups = in_groups.map(|(groups, level)| {
        let name = format!("{level} sum in {groups} groups");
        Workload::new(&name, &[1 << 20], F32, move |x| {
            grouped(of("sum", x), x, groups).accuracy(level)
        })
    });
    assert_filled(in_groups.chain([columns]), LARGE);
}

#[test]
#[ignore = "needs the driver of a GPU"]
fn many_short_lines_in_few_groups_take_no_workgroup_each() {
    let (_silence, gpu) = open();
    for (shape, axis) in [([1 << 20, 8], 1), ([16, 1 << 20], 0)] {
        let x = gpu.capture(|| gpu.zeros(shape, F32)).unwrap().0;
        let keys = gpu.indices([shape[axis]]) % 4;
        let explanation = of("mean", &x).axis(axis as isize).by(keys, 4).explain().unwrap();
        let plan = explanation.plan().unwrap();
        let invocations: u64 = plan.dispatch_sizes().iter().map(|size| size.invocations).sum();
        assert!(invocations <= x.len() as u64 && plan.scratch_bytes() == 0, "{explanation}");
    }
}
