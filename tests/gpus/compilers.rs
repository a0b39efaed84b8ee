//! The default kernels of every operation, under a real GPU's compiler.

use crate::calls::{Case, Extra};
use crate::drivers::Driver;
use crate::open;
use crate::sampling::thinned;
use crate::statistics::{self, Compiled};
use crate::workloads::{self, Workload, of};

use vkarray::DType::{self, F16, F32, F64, I64, U8};
use vkarray::extend::Variant;
use vkarray::{Accuracy, Array, Context, Reduce, WarmUp};

/// Unless the run is thorough, one in this many of the calls is compiled.
const ONE_IN: u64 = 80;
/// No kernel may take more than this many times as long to compile as the kernel of a variance does.
const MAX_SLOWNESS: f64 = 60.0;
/// Each thread holds the arrays of one call, and a shim has room for few.
const MAX_THREADS: usize = 4;

/// The kernels that `workload` builds, in order.
fn kernels_of(gpu: &Context, workload: &Workload) -> Vec<Compiled> {
    let input = || gpu.zeros(&workload.shape, workload.dtype);
    gpu.warm_up(input).unwrap();
    statistics::take();
    gpu.warm_up(|| workload.request(&input()?).run_all()).unwrap();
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

/// How many times as long as the kernel of a variance the slowest kernel of `case` takes to compile, with nothing else running.
fn slowness(case: &Case) -> f64 {
    let (_silence, gpu) = open();
    let variance = Workload::new("var", &[2048; 2], F32, |x| of("var", x).axis(0));
    let usual = kernels_of(&gpu, &variance)[0].time;
    case.warm_up(&gpu).unwrap();
    let times = statistics::take().into_iter().map(|kernel| kernel.time);
    times.max().unwrap_or_default().div_duration_f64(usual)
}

/// The kernels of each of the `cases` that no other has built. Several threads compile them.
fn compiled<'a>(gpu: &Context, cases: &'a [Case]) -> Vec<(&'a Case, Compiled)> {
    let threads = std::thread::available_parallelism().unwrap().get().min(MAX_THREADS);
    let compile = |case: &'a Case| {
        case.warm_up(gpu).unwrap_or_else(|error| panic!("{case}: {error}"));
        statistics::take().into_iter().map(move |kernel| (case, kernel))
    };
    let share =
        |first| cases.iter().skip(first).step_by(threads).flat_map(compile).collect::<Vec<_>>();
    std::thread::scope(|scope| {
        let running: Vec<_> = (0..threads).map(|first| scope.spawn(move || share(first))).collect();
        running.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    })
}

fn assert_every_operation_compiles_well(dtype: DType) {
    let (_silence, gpu) = open();
    let (driver, wanted) = (Driver::of(&gpu), std::env::var("VKARRAY_TEST_CALLS").ok());
    let mut cases = Case::all(&gpu, dtype);
    cases.retain(|case| match &wanted {
        Some(text) => case.to_string().contains(text),
        None => thinned(ONE_IN, (case, driver.device)),
    });
    let (mut kernels, mut faults) = (compiled(&gpu, &cases), Vec::new());
    for (case, kernel) in &kernels {
        let spills = driver.spills(kernel);
        if spills > 0 && !keeps_its_state_in_memory(case) {
            faults
                .push(format!("{case}: a kernel has {spills} spills and bytes of private memory"));
        }
        if wanted.is_some() {
            println!("{case}: {:?}, {:?}", kernel.time, kernel.figures);
        }
    }
    println!("{} calls have {} kernels", cases.len(), kernels.len());
    // The slowest is timed again. Only if it is slow twice more is that no hiccup of the machine's.
    kernels.sort_by_key(|(_, kernel)| kernel.time);
    if let Some((case, _)) = kernels.last() {
        let first = slowness(case);
        println!("{case} takes {first:.0} times as long to compile as a variance");
        if first > MAX_SLOWNESS && slowness(case) > MAX_SLOWNESS {
            faults.push(format!("{case}: {first:.0} times as long to compile as a variance"));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
#[ignore = "needs the driver of a GPU"]
fn every_operation_on_f32_compiles_quickly_and_spills_nothing() {
    assert_every_operation_compiles_well(F32);
}

#[test]
#[ignore = "needs the driver of a GPU"]
fn every_operation_on_f16_compiles_quickly_and_spills_nothing() {
    assert_every_operation_compiles_well(F16);
}

#[test]
#[ignore = "needs the driver of a GPU"]
fn every_operation_on_f64_compiles_quickly_and_spills_nothing() {
    assert_every_operation_compiles_well(F64);
}

#[test]
#[ignore = "needs the driver of a GPU"]
fn every_operation_on_i64_compiles_quickly_and_spills_nothing() {
    assert_every_operation_compiles_well(I64);
}

/// With `--nocapture`, this prints the driver's column of the table in `docs/devices.md`.
#[test]
#[ignore = "needs the driver of a GPU"]
fn no_workload_spills() {
    let covariance = Workload::new("cov", &[1 << 17, 128], F32, |x| of("cov", x).axis(0));
    for workload in workloads::streaming(4096)
        .into_iter()
        .chain(workloads::products(4096))
        .chain(workloads::layers())
        .chain(workloads::simulations())
        .chain([covariance])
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
fn products_of_f16_and_of_bytes_take_the_hardware_that_there_is() {
    use vkarray::extend::Feature::{CooperativeMatrix, IntegerDotProduct};
    let (_silence, gpu) = open();
    let (driver, has) = (Driver::of(&gpu), |feature| gpu.device().has(feature));
    println!("{}: {:?}", gpu.device().name(), Vec::from_iter(gpu.device().features()));
    assert!(
        has(CooperativeMatrix)
            || !["NVK", "NAVI31"].iter().any(|name| gpu.device().name().contains(name))
    );
    for (dtype, algorithm, feature) in [
        (DType::F16, "cooperative", CooperativeMatrix),
        (DType::I8, "cooperative", CooperativeMatrix),
        (DType::I8, "dot-products", IntegerDotProduct),
    ] {
        let workload = Workload::new(algorithm, &[2048; 2], dtype, move |x| {
            of("matmul", x).operand(x.transpose()).algorithm(algorithm)
        });
        for kernel in if has(feature) { kernels_of(&gpu, &workload) } else { Vec::new() } {
            assert_eq!(driver.spills(&kernel), 0, "{}", workload.name);
        }
    }
}

#[test]
#[ignore = "needs the driver of a GPU"]
fn no_fused_kernel_spills() {
    type Program = fn(&Array) -> vkarray::Result<Array>;
    let programs: [(&str, Program); 5] = [
        ("a linear layer", |x| ((x.matmul(x)? + x.index(0, 0)?).gelu() + x).eval()),
        ("three products", |x| {
            let product = |first| x.matmul(x.slice(1, first..first + 512)?);
            (product(0)? * product(512)? + product(1024)?).eval()
        }),
        ("statistics of columns", |x| ((x.max(0)? - x.sum(0)?) / x.std(0)?).eval()),
        ("scaled rows", |x| {
            let rows = || Reduce::over(1).keepdims();
            ((x - x.min(rows())?) / x.std(rows())?).eval()
        }),
        ("a scan and a map", |x| (x.cumsum(0)?.tanh() * x).eval()),
    ];
    for (name, program) in programs {
        let (_silence, gpu) = open();
        let calls = || program(&gpu.zeros([2048, 2048], F32)?);
        WarmUp::new(&gpu).for_captures().calls(calls).unwrap().build().unwrap();
        let (driver, kernels) = (Driver::of(&gpu), statistics::take());
        assert!(
            !kernels.is_empty() && kernels.iter().all(|kernel| driver.spills(kernel) == 0),
            "{name}"
        );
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
