//! Scans on a device, in ways that no built-in algorithm can be made to take.

use crate::Context;
use crate::DType::U64;
use crate::extend::{Accumulator, AlgorithmBuilder, Guarantees, Shader, Walk};
use crate::link::built_in;

static WRAPPING: Shader = built_in!("reduce/wrapping");

/// With no polls, each workgroup takes all the parts before its own for late, as on a GPU that lets them starve.
#[test]
fn a_scan_in_one_pass_finds_the_totals_of_late_parts_itself() {
    let gpu = Context::builder().validation_layer(|message| panic!("{message}")).build().unwrap();
    let impatient = || {
        let promised = Guarantees::default().accuracy(crate::Accuracy::Exact);
        AlgorithmBuilder::new("impatient").guarantees(promised).record(|call, encoder| {
            let sum = Accumulator::new(&WRAPPING, U64, U64).never_polling();
            encoder.scan(call, &sum, Walk::new(64).team(64).block(2).steps(2).in_one_pass(true))
        })
    };
    gpu.configure(|registry| registry.add_algorithm("cumsum", impatient())).unwrap();
    let values: Vec<u64> = (0..2 * 4001).map(|at: u64| at.wrapping_pow(7)).collect();
    let x = gpu.array(&values, [2, 4001]).unwrap();
    let before = gpu.counters();
    let request = gpu.request("cumsum").operand(x).axis(1);
    let sums = request.algorithm("impatient").run().unwrap().to_vec::<u64>().unwrap();
    let running = |row: &[u64]| {
        let add = |sum: &mut u64, &x| {
            *sum = sum.wrapping_add(x);
            Some(*sum)
        };
        row.iter().scan(0, add).collect::<Vec<_>>()
    };
    assert_eq!(sums, values.chunks(4001).flat_map(running).collect::<Vec<_>>());
    assert_eq!((gpu.counters() - before).dispatches, 1);
}
