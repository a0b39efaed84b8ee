//! An accumulator from outside that keeps its totals on a ledger.

use super::assert_says;
use crate::support::{read, restricted, shader};
use vkarray::extend::{
    Accumulator, AlgorithmBuilder, Call, Direction, Estimate, Input, Kind, Ledger, Operation,
    Options, Score, Walk,
};
use vkarray::{Array, Context, DType, Reduce, Result};

const BINS: usize = 11;

const ADD: &str = "#version 450
    #include <vkarray/ledger.glsl>
    void add(const uint ledger, const Bits x, const uint doublings) {
        uint bin = (x.x + vka_argument_at(0u)) % VKA_LEDGER_WORDS;
        if (doublings < 32u) atomicAdd(vka_ledgers[ledger + bin], 1u << doublings);
    }
    #include <vkarray/ledger_skeletons.glsl>\n";

/// It offers one result too many, which must be dropped.
const SETTLE: &str = "#version 450
    #include <vkarray/settle.glsl>
    void settle(const uint ledger) {
        for (uint bin = 0u; bin <= VKA_RESULTS; bin++) {
            vka_store_result(bin, Bits(vka_ledger_total(ledger, bin % VKA_LEDGER_WORDS), 0));
        }
    }";

/// How often each remainder of x + 3 occurs.
struct Remainders;

impl Operation for Remainders {
    fn name(&self) -> &str {
        "remainders"
    }

    fn kind(&self) -> Kind {
        Kind::Reduction
    }

    fn result(&self, input: &Input, options: &Options) -> Result<(Vec<usize>, DType)> {
        let kept = options.axes.reduce(input.shape(), options.keepdims);
        Ok(([kept, vec![BINS]].concat(), DType::I64))
    }

    fn reference(&self, _: &Call<'_>, _: &[Estimate]) -> Vec<Estimate> {
        Vec::new()
    }
}

fn remainders(values: impl Iterator<Item = u16>) -> [i64; BINS] {
    let mut counts = [0; BINS];
    values.for_each(|value| counts[(usize::from(value) + 3) % BINS] += 1);
    counts
}

fn reduce(
    gpu: &Context,
    name: &str,
    accumulator: &Accumulator,
    walk: Walk,
    x: &Array,
    axis: isize,
) -> Result<Array> {
    gpu.configure(|registry| {
        let accumulator = accumulator.clone();
        let algorithm = AlgorithmBuilder::new(name)
            .suitability(|_| Ok(Score::Okay))
            .record(move |call, encoder| encoder.reduce(call, &accumulator, walk));
        registry.add_algorithm("remainders", algorithm)
    })?;
    gpu.request("remainders").operand(x).reduce(Reduce::over(axis)).algorithm(name).run()
}

#[test]
fn a_histogram_on_a_ledger_takes_every_walk_and_split() {
    let gpu = restricted(|r| r.max_binding_range(16 << 10).max_bindings(4));
    gpu.configure(|registry| registry.add_operation(Remainders)).unwrap();
    let (add, settle) = (shader(ADD), shader(SETTLE));
    let adding = Accumulator::new(add, DType::U32, DType::U32).arguments(&[3]);
    let histogram = adding.clone().on_ledger(Ledger::new(BINS as u32, settle), BINS as u32);

    let (rows, columns) = (9001, 5);
    let mut rng = fastrand::Rng::with_seed(5);
    let values: Vec<_> = (0..rows * columns).map(|_| rng.u16(..)).collect();
    let x = gpu.array(&values, [rows, columns]).unwrap();
    let column = |at: usize| remainders(values[at..].iter().step_by(columns).copied());
    let expected: Vec<_> = (0..columns).flat_map(column).collect();
    let along = Walk::new(32).team(4).steps(20);
    assert_eq!(read::<i64>(reduce(&gpu, "along", &histogram, along, &x, 0)), expected);
    let across = Walk::new(8).direction(Direction::Across).steps(30);
    assert_eq!(read::<i64>(reduce(&gpu, "across", &histogram, across, &x, 0)), expected);

    let repeat = Walk::new(8).direction(Direction::Repeat);
    let same = gpu.splat(7, [1_000_003], DType::U16).unwrap();
    let expected = remainders(std::iter::repeat_n(7, 1_000_003));
    assert_eq!(read::<i64>(reduce(&gpu, "repeat", &histogram, repeat, &same, 0)), expected);
    let nothing = x.slice(0, 0..0).unwrap();
    assert_eq!(read::<i64>(reduce(&gpu, "empty", &histogram, along, &nothing, 0)), [0; 5 * BINS]);

    let with_words = |words| adding.clone().on_ledger(Ledger::new(words, settle), BINS as u32);
    assert_says(reduce(&gpu, "no-words", &with_words(0), along, &x, 0), "at least one word");
    assert_says(reduce(&gpu, "huge", &with_words(u32::MAX), along, &x, 0), "above the limit");
    assert_says(reduce(&gpu, "no-ledger", &adding, along, &x, 0), "skeletons.glsl");
}
