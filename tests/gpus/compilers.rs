//! The default kernels of every operation, under a real GPU's compiler.

use crate::calls::{Case, Extra};
use crate::drivers::Driver;
use crate::open;
use crate::sampling::thinned;
use crate::statistics::{self, Compiled};
use crate::workloads::{self, Workload, of};

use vkarray::DType::{F32, F64, U8};
use vkarray::extend::Variant;
use vkarray::{Accuracy, Context};

/// Unless the run is thorough, one in this many of the calls is compiled.
const ONE_IN: u64 = 40;
/// No kernel may take more than this many times as long to compile as the kernel of a variance does.
const MAX_SLOWNESS: u32 = 60;

/// The kernels that `workload` builds, in order.
fn kernels_of(gpu: &Context, workload: &Workload) -> Vec<Compiled> {
    let call = || {
        let x = gpu.zeros(&workload.shape, workload.dtype)?;
        statistics::take();
        workload.request(&x).run_all()
    };
    gpu.warm_up(call).unwrap();
    statistics::take()
}

/// The exact running sum of f64 is a number of 68 words, which is meant to lie in memory.
fn keeps_its_state_in_memory(case: &Case) -> bool {
    (&*case.operation, case.dtype, case.extra) == ("cumsum", F64, Extra::Level(Accuracy::Exact))
}

#[test]
#[ignore = "needs the driver of a GPU"]
fn a_context_has_the_true_limits_and_memory() {
    let (_silence, gpu) = open();
    let (driver, device) = (Driver::of(&gpu), gpu.device());
    assert_eq!(
        (device.kind(), device.has_float64(), device.subgroup_size(), device.max_binding_range()),
        (driver.kind, driver.has_float64, driver.subgroup_size, driver.binding_range)
    );
    // The host reaches a small array directly on every device, and a large one if memory is unified.
    let staged = |bytes: usize| {
        let before = gpu.counters();
        gpu.array_from_bytes(&vec![1; bytes], [bytes], U8).unwrap();
        (gpu.counters() - before).staged_bytes
    };
    assert_eq!(staged(64), 0);
    assert!(driver.kind == vkarray::DeviceKind::DiscreteGpu || staged(1 << 20) == 0);
}

#[test]
#[ignore = "needs the driver of a GPU"]
fn every_operation_compiles_quickly_and_spills_nothing() {
    let (_silence, gpu) = open();
    let driver = Driver::of(&gpu);
    let variance = Workload::new("var", &[4096, 4096], F32, |x| of("var", x).axis(0));
    let limit = MAX_SLOWNESS * kernels_of(&gpu, &variance)[0].time;
    let check = |case: &Case| {
        case.warm_up(&gpu).unwrap_or_else(|error| panic!("{case}: {error}"));
        gpu.release_spare_memory();
        let faults = |kernel: Compiled| {
            let spills = driver.spills(&kernel);
            let spilling = (spills > 0 && !keeps_its_state_in_memory(case))
                .then(|| format!("{case}: a kernel spills {spills} times"));
            let slow =
                (kernel.time > limit).then(|| format!("{case}: {:?} to compile", kernel.time));
            spilling.into_iter().chain(slow)
        };
        statistics::take().into_iter().flat_map(faults).collect::<Vec<_>>()
    };
    let cases = Case::all(&gpu).into_iter().filter(|case| thinned(ONE_IN, (case, driver.device)));
    let (cases, threads) =
        (cases.collect::<Vec<_>>(), std::thread::available_parallelism().unwrap().get().min(4));
    let faults: Vec<_> = std::thread::scope(|scope| {
        let (cases, check) = (&cases, &check);
        let share = |first| {
            move || cases.iter().skip(first).step_by(threads).flat_map(check).collect::<Vec<_>>()
        };
        let running: Vec<_> = (0..threads).map(|first| scope.spawn(share(first))).collect();
        running.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    println!("{}: {} calls, {} kernels", driver.device, cases.len(), gpu.counters().pipelines);
    assert!(faults.is_empty(), "with a limit of {limit:?} to compile: {faults:#?}");
}

/// With `--nocapture`, this prints the driver's column of the table in `docs/devices.md`.
#[test]
#[ignore = "needs the driver of a GPU"]
fn no_workload_spills() {
    let covariance = Workload::new("cov", &[1 << 17, 128], F32, |x| of("cov", x).axis(0));
    for workload in
        workloads::streaming(4096).into_iter().chain(workloads::products(4096)).chain([covariance])
    {
        let (_silence, gpu) = open();
        let (driver, kernels) = (Driver::of(&gpu), kernels_of(&gpu, &workload));
        let registers = kernels.iter().map(|kernel| driver.registers(kernel)).max().unwrap();
        let spills: u64 = kernels.iter().map(|kernel| driver.spills(kernel)).sum();
        println!("{}: {registers} registers, {spills} spills", workload.name);
        assert_eq!(spills, 0, "{}", workload.name);
    }
}

#[test]
#[ignore = "needs the driver of a GPU"]
fn the_usual_tile_of_a_product_leaves_room_where_the_largest_does_not() {
    let (_silence, gpu) = open();
    let driver = Driver::of(&gpu);
    let [usual, largest] = [0, 2].map(|doublings| {
        let product = Workload::new("matmul", &[2048; 2], F32, move |x| {
            let tiles = of("matmul", x).operand(x).algorithm("tiles-wide");
            tiles.variant(Variant::default().with_doublings(doublings))
        });
        kernels_of(&gpu, &product).swap_remove(0)
    });
    assert_eq!(driver.spills(&usual), 0);
    match driver.device {
        "NVK" => {
            let warps = [usual, largest].map(|kernel| kernel.figures["Max warps/SM"]);
            assert!(warps[0] >= 16 && warps[1] < 16, "{warps:?} warps for each SM");
        }
        "Apple M1" | "Adreno" => assert!(driver.spills(&largest) > 0),
        _ => assert!(driver.registers(&usual) <= 128 && driver.registers(&largest) > 128),
    }
}

/// The shortest stretch of AMD's assembly, from a label to a branch back to it, that has the first load of 128 bits.
fn loading_loop(assembly: &str) -> &str {
    let loads = ["buffer_load_b128", "buffer_load_dwordx4"];
    let load = loads.iter().find_map(|name| assembly.find(name)).expect("no load has 128 bits");
    let around = |(end, _): (usize, &str)| {
        let label = assembly[end..].split_whitespace().nth(1)?;
        let start = assembly.find(&format!("\n{label}:"))?;
        (start..end).contains(&load).then(|| &assembly[start..end])
    };
    let branches = assembly.match_indices("s_branch").chain(assembly.match_indices("s_cbranch"));
    branches.filter_map(around).min_by_key(|code| code.len()).expect("the load is in no loop")
}

#[test]
#[ignore = "needs the driver of a GPU"]
fn amd_loads_128_bits_at_a_time_and_divides_no_index_in_the_loop() {
    statistics::with_assembly();
    let mut all = Vec::new();
    for (name, level) in
        [("sum", Accuracy::Fast), ("var", Accuracy::Fast), ("sum", Accuracy::Exact)]
    {
        for axes in [&[0, 1][..], &[1], &[0]] {
            all.push(Workload::new(
                &format!("{level} {name} over {axes:?}"),
                &[4096; 2],
                F32,
                move |x| of(name, x).reduce(axes).accuracy(level),
            ));
        }
    }
    all.push(Workload::new("exp", &[4096; 2], F32, |x| of("exp", x)));
    all.push(Workload::new("add", &[4096; 2], F32, |x| {
        of("add", x).operand(x.index(0, 0).unwrap())
    }));
    for workload in all {
        let (_silence, gpu) = open();
        let kernels = kernels_of(&gpu, &workload);
        let code = loading_loop(&kernels[0].assembly);
        let count =
            |names: &[&str]| names.iter().map(|name| code.matches(name).count()).sum::<usize>();
        let wide = count(&["buffer_load_b128", "buffer_load_dwordx4"]);
        // A division of integers starts from that form of the reciprocal.
        let (narrow, divisions) =
            (count(&["\tbuffer_load_"]) - wide, count(&["v_rcp_iflag", "v_div"]));
        assert_eq!((narrow, divisions), (0, 0), "{}", workload.name);
    }
}
