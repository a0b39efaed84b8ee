//! How the kernels that a GPU would get reach memory, as traced on the device at hand.

use crate::instrumenting::Site;
use crate::plans::main_dispatches;
use crate::tracing_driver::{self, Trace};
use crate::workloads::{self, of};
use crate::{Silence, open_with};
use itertools::Itertools;
use rspirv::spirv::Op;
use std::collections::{BTreeSet, HashMap};
use vkarray::DType::F32;
use vkarray::{Accuracy, Context, DeviceKind, Request, Restrictions};

/// The invocations that make one request to memory together.
const LANES: usize = 32;
/// Neighbours read at most a line of a cache apart, and there are at least this many in a row.
const LINE_BYTES: u64 = 64;
const NEIGHBOURS: usize = 4;

fn as_a_gpu() -> (Silence, Context) {
    let restrictions = Restrictions::new().kind(DeviceKind::DiscreteGpu);
    open_with(Context::builder().loader(tracing_driver::loader()).restrict(restrictions))
}

/// The traces of the first invocations of each main dispatch.
fn traced(gpu: &Context, request: &Request<'_>) -> Vec<Vec<Trace>> {
    let plan = request.explain().unwrap().plan().unwrap().clone();
    gpu.sync().map(|()| tracing_driver::take()).unwrap();
    request.run_all().and_then(|_| gpu.sync()).unwrap();
    let all = main_dispatches(&plan).zip_eq(tracing_driver::take());
    all.filter(|((is_main, _), _)| *is_main).map(|(_, traces)| traces).collect()
}

/// Of the lines of the buffer that is read most, the share that neighbours read in one request. Any later request finds those in a cache.
fn share_read_by_neighbours(traces: &[Trace]) -> f64 {
    // A request is one subgroup's visit to a site: for the first time, the second, and so on.
    let mut requests = HashMap::<_, BTreeSet<u64>>::new();
    for (invocation, trace) in traces.iter().enumerate() {
        let mut visits = HashMap::<Site, usize>::new();
        for &(site, index) in trace.iter().filter(|(site, _)| site.opcode == Op::Load) {
            let visit = *visits.entry(site).and_modify(|count| *count += 1).or_default();
            let address = u64::from(index) * u64::from(site.element_bytes);
            requests.entry((site, invocation / LANES, visit)).or_default().insert(address);
        }
    }
    let mut buffers = HashMap::<u32, HashMap<u64, bool>>::new();
    for ((site, ..), addresses) in requests {
        let lines = buffers.entry(site.binding).or_default();
        for row in Vec::from_iter(addresses).chunk_by(|a, b| b - a <= LINE_BYTES) {
            for address in row {
                *lines.entry(address / LINE_BYTES).or_default() |= row.len() >= NEIGHBOURS;
            }
        }
    }
    let lines = buffers.into_values().max_by_key(HashMap::len).expect("the kernel reads nothing");
    lines.values().filter(|&&by_neighbours| by_neighbours).count() as f64 / lines.len() as f64
}

#[test]
fn neighbouring_invocations_read_neighbouring_memory() {
    let (_silence, gpu) = as_a_gpu();
    let worst = |request: &Request<'_>| {
        traced(&gpu, request)
            .iter()
            .map(|traces| share_read_by_neighbours(traces))
            .fold(1.0, f64::min)
    };
    let mut scattered = Vec::new();
    for workload in workloads::streaming(4096).into_iter().chain(workloads::products(1024)) {
        let x = gpu
            .array_from_bytes(
                &vec![0; workload.shape.iter().product::<usize>() * workload.dtype.size()],
                &workload.shape,
                workload.dtype,
            )
            .unwrap();
        let share = worst(&workload.request(&x));
        scattered.extend((share < 0.9).then(|| format!("{}: {share:.2}", workload.name)));
    }
    assert!(scattered.is_empty(), "neighbours read only this share: {scattered:#?}");

    // A CPU's kernel gives each invocation a stretch of its own.
    let x = gpu.zeros([1 << 20], F32).unwrap();
    assert_eq!(worst(&of("sum", &x).algorithm("whole-narrow")), 0.0);
}

#[test]
fn exact_sums_of_groups_and_of_a_wide_range_seldom_reach_the_ledgers_in_memory() {
    let ((_silence, gpu), mut rng) = (as_a_gpu(), fastrand::Rng::with_seed(1));
    let mut vector = |bound: u32| {
        let words: Vec<_> = (0..1 << 22).map(|_| rng.u32(..bound)).collect();
        gpu.array(&words, [words.len()]).unwrap()
    };
    let (x, keys) = (vector(230 << 23).bitcast(F32).eval().unwrap(), vector(100));
    let sum = of("sum", &x).axis(0).accuracy(Accuracy::Exact);
    for request in [sum.clone(), sum.by(&keys, 100)] {
        let accesses = traced(&gpu, &request).concat().concat();
        let count = |opcode| accesses.iter().filter(|(site, _)| site.opcode == opcode).count();
        // Each load has four elements or four keys. Without shared ledgers, most elements take an atomic or more.
        let (atomics, loads) = (count(Op::AtomicIAdd), count(Op::Load));
        assert!(0 < atomics && atomics < loads / 2, "{atomics} atomics for {loads} loads");
    }
}
