//! The `Exact` level against big rationals. The check shares no method with the kernels or with the
//! library's reference: a result is right if the true value lies between the midpoints beside it.

use crate::support::{
    Gpu, assert_same, both_kinds, floats, gpu, is_thorough, pinned, read, restricted, sampled, seed,
};
use fastrand::Rng;
use num_bigint::BigInt;
use num_rational::BigRational;
use vkarray::{Accuracy, Array, DType, Reduce};

/// The bits of a float dtype's exponent and of its fraction.
#[derive(Clone, Copy)]
pub(crate) struct Format(pub(crate) DType, u32, u32);

pub(crate) const F32: Format = Format(DType::F32, 8, 23);
pub(crate) const F64: Format = Format(DType::F64, 11, 52);
const F16: Format = Format(DType::F16, 5, 10);
const BF16: Format = Format(DType::BF16, 8, 7);

impl Format {
    fn sign(self) -> u64 {
        1 << (self.1 + self.2)
    }

    fn infinity(self) -> u64 {
        ((1 << self.1) - 1) << self.2
    }

    /// In units of the smallest subnormal. Infinity counts as the next power of two.
    pub(crate) fn units(self, bits: u64) -> BigInt {
        let (field, fraction) = ((bits & !self.sign()) >> self.2, bits % (1 << self.2));
        let size =
            BigInt::from(fraction | u64::from(field > 0) << self.2) << field.saturating_sub(1);
        if bits & self.sign() == 0 { size } else { -size }
    }

    /// The number of those units in 1.
    pub(crate) fn one(self) -> BigInt {
        self.units(self.infinity() >> 1 >> self.2 << self.2)
    }

    /// Whether `bits` is nearest to the number whose `power`th power, in units, is `truth`.
    pub(crate) fn is_nearest(self, bits: u64, truth: &BigRational, power: u32) -> bool {
        let (size, negative) = (bits & !self.sign(), truth.numer() < &BigInt::ZERO);
        let twice = BigInt::from(truth.numer().magnitude().clone()) << power;
        let versus = |low: u64| {
            twice.cmp(&((self.units(low) + self.units(low + 1)).pow(power) * truth.denom()))
        };
        let holds = |side: std::cmp::Ordering| side.is_gt() || (side.is_eq() && size % 2 == 0);
        size <= self.infinity()
            && negative == (bits != size)
            && (size == 0 || holds(versus(size - 1)))
            && (size == self.infinity() || holds(versus(size).reverse()))
    }

    pub(crate) fn row(self, rng: &mut Rng, len: usize) -> Vec<u64> {
        let (top, one) = ((1u64 << self.1) - 2, 1u64 << self.2);
        let near = rng.u64(..=top);
        let any = |rng: &mut Rng, low: u64, high: u64| {
            rng.u64(low..=high.min(top)) << self.2
                | rng.u64(..one)
                | (u64::from(rng.bool()) * self.sign())
        };
        let mut row: Vec<_> = match rng.u8(..7) {
            0 => (0..len).map(|_| any(rng, 0, top)).collect(),
            1 => (0..len).map(|_| any(rng, near, near + 40)).collect(),
            // Subnormals, and sums that overflow.
            2 => (0..len).map(|_| any(rng, 0, 1)).collect(),
            3 => (0..len).map(|_| any(rng, top - 1, top)).collect(),
            // Nearly constant.
            4 => (0..len).map(|_| near << self.2 | rng.u64(..4)).collect(),
            // Pairs that cancel, around a value, half its last place, and perhaps a nudge off that tie.
            kind => {
                let field = near.max(u64::from(self.2) + 2);
                let nudge = if kind == 5 { 0 } else { any(rng, 0, 0) & (self.sign() | 1) };
                let mut row =
                    vec![any(rng, field, field), (field - u64::from(self.2) - 1) << self.2, nudge];
                while row.len() + 2 <= len {
                    let value = any(rng, 0, top);
                    row.extend([value, value ^ self.sign()]);
                }
                row
            }
        };
        row.resize(len, 0);
        rng.shuffle(&mut row);
        row
    }

    pub(crate) fn upload(self, gpu: &Gpu, rows: &[Vec<u64>]) -> Array {
        let bytes: Vec<_> = rows
            .iter()
            .flatten()
            .flat_map(|bits| bits.to_le_bytes().into_iter().take(self.0.size()))
            .collect();
        gpu.array_from_bytes(&bytes, [rows.len(), rows[0].len()], self.0).unwrap()
    }

    pub(crate) fn download(self, array: &Array) -> Vec<u64> {
        let number =
            |bytes: &[u8]| bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
        array.to_bytes().unwrap().chunks(self.0.size()).map(number).collect()
    }

    /// The statistic in units, or for `std` its square, about the first element if `centred`.
    fn truth(self, operation: &str, row: &[u64], centred: bool) -> BigRational {
        let values: Vec<_> = row.iter().map(|&bits| self.units(bits)).collect();
        let (n, sum) = (BigInt::from(row.len()), values.iter().sum::<BigInt>());
        let centre = if centred { &values[0] * &n } else { sum.clone() };
        let squares = || values.iter().map(|x| (x * &n - &centre).pow(2)).sum();
        match operation {
            "sum" => BigRational::new_raw(sum, 1.into()),
            "mean" => BigRational::new_raw(sum, n),
            "var" => BigRational::new_raw(squares(), &n * &n * (&n - 1) * self.one()),
            _ => BigRational::new_raw(squares(), &n * &n * (&n - 1)),
        }
    }

    #[track_caller]
    fn assert_true(self, operation: &str, rows: &[Vec<u64>], centred: bool, result: &Array) {
        assert_eq!((result.len(), result.dtype()), (rows.len(), self.0));
        for (row, bits) in rows.iter().zip(self.download(result)) {
            let right = self.is_nearest(
                bits,
                &self.truth(operation, row, centred),
                1 + u32::from(operation == "std"),
            );
            assert!(right, "{operation} of {} {row:x?} is not {bits:x}", self.0);
        }
    }
}

fn exact(axes: impl Into<vkarray::Axes>) -> Reduce {
    Reduce::over(axes).accuracy(Accuracy::Exact)
}

/// 10000 rows, then the same rows shuffled, through every algorithm.
fn check_every_algorithm(format: Format, operation: &str) {
    let (gpu, mut rng) = (gpu(), Rng::with_seed(seed(operation)));
    let mut rows: Vec<_> = (0..10_000).map(|_| format.row(&mut rng, 12)).collect();
    let result = format.upload(&gpu, &rows).reduce(operation, exact(1)).unwrap();
    format.assert_true(operation, &rows, false, &result);
    let expected = result.to_bytes().unwrap();

    rows.iter_mut().for_each(|row| rng.shuffle(row));
    let x = format.upload(&gpu, &rows);
    let by_columns = x.transpose().copy().unwrap().transpose();
    let mut algorithms = gpu.algorithms(operation);
    // `whole` takes one row in a call, which is slow.
    algorithms.retain(|name| is_thorough() || !name.contains("whole"));
    // These rows are too short for a team. `walks.rs` holds that tree to the bits of the other.
    algorithms.retain(|name| {
        name != "exact-subgroup-tree" && !name.contains("groups-") && !name.contains("ranges-")
    });
    for algorithm in algorithms.iter().filter(|name| {
        name.starts_with("exact-") && !name.ends_with("virtual") && sampled((operation, name))
    }) {
        // Some take only one output, or a few, so they get the rows in batches.
        let batch = if algorithm.contains("whole") {
            1
        } else if algorithm.contains("tall") {
            16
        } else {
            rows.len()
        };
        let x =
            if ["exact-bands", "exact-streams"].contains(&&**algorithm) { &by_columns } else { &x };
        let results = gpu.zeros([rows.len()], format.0).unwrap();
        for start in (0..rows.len() as isize).step_by(batch) {
            let [part, output] =
                [x, &results].map(|all| all.slice(0, start..start + batch as isize).unwrap());
            gpu.request(operation)
                .operand(part)
                .reduce(exact(1))
                .algorithm(algorithm)
                .run_into(&output)
                .unwrap();
        }
        assert!(results.to_bytes().unwrap() == expected, "{operation}/{algorithm} differs");
    }
}

#[test]
fn sums_are_true() {
    check_every_algorithm(F32, "sum");
}

/// A CPU keeps these in registers, and a GPU on ledgers.
#[test]
fn long_sums_are_true_on_each_kind_of_device() {
    let mut rng = Rng::with_seed(seed("long"));
    let rows: Vec<_> = (0..300).map(|_| F32.row(&mut rng, 200)).collect();
    let scratch = both_kinds().map(|gpu| {
        let x = F32.upload(&gpu, &rows);
        for operation in ["sum", "mean"] {
            F32.assert_true(operation, &rows, false, &x.reduce(operation, exact(1)).unwrap());
        }
        gpu.counters().scratch_bytes > 0
    });
    assert_eq!(scratch, [false, true]);
}

/// A CPU keeps these in registers too, even in a walk that asks for teams.
#[test]
fn long_variances_are_true_in_each_direction() {
    let (gpu, mut rng) = (gpu(), Rng::with_seed(seed("squares")));
    let rows: Vec<_> = (0..100).map(|_| F32.row(&mut rng, 300)).collect();
    let x = F32.upload(&gpu, &rows);
    let by_columns = x.transpose().copy().unwrap().transpose();
    for (x, algorithm) in [(&x, "exact-long-rows-wide"), (&by_columns, "exact-columns-narrow")] {
        let variances = pinned(&gpu.request("var").operand(x).reduce(exact(1)), algorithm);
        F32.assert_true("var", &rows, false, &variances.unwrap());
    }

    let mut values = [1.0; 900];
    (values[7], values[307], values[607]) = (f32::INFINITY, f32::NEG_INFINITY, f32::NAN);
    let (x, inf) = (gpu.array(&values, [3, 300]).unwrap(), f64::INFINITY);
    assert_same(x.var(exact(1).mean(&gpu.vector(&[inf; 3]))), &[f64::NAN, inf, f64::NAN]);
    assert_same(x.var(exact(1).skip_nan().mean(&gpu.vector(&[3.0; 3])).ddof(0)), &[inf, inf, 4.0]);
    let many = gpu.splat(-f32::MAX, [(1 << 62) + 1], DType::F32).unwrap();
    assert_same(many.var(exact(..)), &[0.0]);
}

#[test]
fn standard_deviations_are_true() {
    check_every_algorithm(F64, "std");
}

#[test]
fn every_statistic_of_every_float_is_true_with_no_f64_hardware() {
    let (gpu, mut rng) = (restricted(|r| r.without_float64()), Rng::with_seed(seed("formats")));
    for (format, count, len) in [
        (F32, 2000, 7),
        (F64, 2000, 7),
        (F16, 500, 7),
        (BF16, 500, 7),
        (F32, 12, 70_001),
        (F64, 12, 9001),
    ] {
        if !sampled((format.0, len)) {
            continue;
        }
        let rows: Vec<_> = (0..count).map(|_| format.row(&mut rng, len)).collect();
        let x = format.upload(&gpu, &rows);
        for operation in ["sum", "mean", "var", "std"] {
            format.assert_true(operation, &rows, false, &x.reduce(operation, exact(1)).unwrap());
        }
        format.assert_true(
            "var",
            &rows,
            true,
            &x.var(exact(1).mean(&x.index(1, 0).unwrap())).unwrap(),
        );
    }
}

#[test]
fn without_f64_hardware_the_lower_levels_are_served_too() {
    let gpu = restricted(|r| r.without_float64());
    let x = gpu.vector(&[1e300, 1.0, -1e300, 5e-324]);
    assert_same(x.sum(Reduce::all().accuracy(Accuracy::Exact)), &[1.0]);
    assert_same(gpu.vector(&[0.1, 0.2]).sum(..), &[0.1 + 0.2]);
    assert_same(x.min(..), &[-1e300]);
    assert_eq!(read::<i64>(x.argmax(..)), [0]);
    let wide = gpu.vector(&[i64::MAX, i64::MAX - 2, i64::MAX - 4]);
    assert_same(wide.std(Reduce::all().accuracy(Accuracy::Compensated)), &[2.0]);
    assert_same(
        wide.var(Reduce::all().mean(&gpu.splat(2f64.powi(63), [], DType::F64).unwrap())),
        &[17.5],
    );
}

#[test]
fn infinities_and_nan_add_as_in_ieee_at_every_level() {
    const INF: f32 = f32::INFINITY;
    let gpu = gpu();
    let x = gpu
        .array(&[1.0, INF, 0.1, 0.1, -INF, -INF, INF, 2.0, -INF, 1.0, f32::NAN, INF], [4, 3])
        .unwrap();
    let (inf, nan) = (f64::INFINITY, f64::NAN);
    for level in [Accuracy::Fast, Accuracy::Compensated, Accuracy::Exact] {
        let rows = Reduce::over(1).accuracy(level);
        assert_same(x.sum(rows.clone()), &[inf, -inf, nan, nan]);
        assert_same(x.mean(rows.clone().skip_nan()), &[inf, -inf, nan, inf]);
        assert_same(x.var(rows), &[nan; 4]);
    }
}

#[test]
fn intermediate_values_do_not_overflow() {
    let (gpu, huge) = (gpu(), 2f64.powi(127));
    let x = gpu.vector(&[huge as f32; 2]);
    assert_same(x.mean(exact(..)), &[huge]);
    assert_same(x.var(exact(..)), &[0.0]);
    let many = gpu.splat(3.0 * 2f64.powi(-149), [(1 << 60) + 1], DType::F32).unwrap();
    let sum = pinned(&gpu.request("sum").operand(&many).reduce(exact(..)), "exact-virtual");
    assert_eq!(floats(&sum.unwrap()), [3.0 * 2f64.powi(-89)]);
}

#[test]
fn scratch_stays_bounded_with_millions_of_outputs() {
    let gpu = gpu();
    // Lines of integers have ledgers, however short they are.
    let x = gpu.ones([2, 1 << 21], DType::I32).unwrap();
    let (sums, variances) = (x.sum(exact(0)).unwrap(), x.var(exact(0)).unwrap());
    assert!((1..=32 << 20).contains(&gpu.counters().scratch_bytes));
    assert_eq!(read::<bool>((sums.equal(2) & variances.equal(0)).all(..)), [true]);
}
