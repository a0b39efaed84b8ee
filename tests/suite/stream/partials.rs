//! Partial statistics.

use crate::ops::reduce::exact::{F32, F64};
use crate::support::{assert_same, gpu, read, restricted, seed};
use vkarray::{Accuracy, Array, DType, Error, Partial, Reduce};

#[test]
fn any_split_and_any_merge_order_give_the_same_bits() {
    let (gpu, other) = (gpu(), restricted(|r| r.without_float64().max_binding_range(4096)));
    let mut rng = fastrand::Rng::with_seed(seed("partials"));
    for format in [F32, F64] {
        let x =
            format.upload(&gpu, &(0..30).map(|_| format.row(&mut rng, 200)).collect::<Vec<_>>());
        let rows = || Reduce::over(1).accuracy(Accuracy::Exact);
        let whole = x.partial(rows()).unwrap();
        for _ in 0..3 {
            let mut cuts = [0, rng.isize(0..=200), rng.isize(0..=200), rng.isize(0..=200), 200];
            cuts.sort_unstable();
            let mut chunks: Vec<_> =
                cuts.windows(2).map(|cut| x.slice(1, cut[0]..cut[1]).unwrap()).collect();
            rng.shuffle(&mut chunks);
            let [mut left, mut right] = [0, 1].map(|at| chunks[at].partial(rows()).unwrap());
            left.add(&chunks[2]).and_then(|()| right.add(&chunks[3])).unwrap();
            let [mut left, right] = [left, right]
                .map(|part| Partial::from_bytes(&other, &part.to_bytes().unwrap()).unwrap());
            left.merge(&right).unwrap();
            assert!(left.to_bytes() == whole.to_bytes());
        }
        // `exact.rs` holds the right-hand sides to big rationals.
        let centre = x.index(1, 0).unwrap();
        let bytes = |result: vkarray::Result<Array>| result.unwrap().to_bytes().unwrap();
        assert_eq!(bytes(whole.sum()), bytes(x.sum(rows())));
        assert_eq!(bytes(whole.mean()), bytes(x.mean(rows())));
        assert_eq!(bytes(whole.std()), bytes(x.std(rows())));
        assert_eq!(bytes(whole.var_about(&centre)), bytes(x.var(rows().mean(&centre))));
    }
}

#[test]
fn options_and_integers_work_as_in_a_reduction() {
    let gpu = gpu();
    let mut bytes = gpu
        .array(&[-100i8, -102, 7, 9], [2, 2])
        .unwrap()
        .partial(Reduce::over(1).keepdims().ddof(0))
        .unwrap();
    bytes.add(gpu.array(&[-104i8, -106, 7, 9], [2, 2]).unwrap()).unwrap();
    assert_eq!(
        (read::<i64>(bytes.sum()), bytes.var().unwrap().shape()),
        (vec![-412, 32], &[2, 1][..])
    );
    assert_same(bytes.var(), &[5.0, 1.0]);
    assert_same(bytes.std_about(&gpu.vector(&[-103.0, 8.75])), &[5f64.sqrt(), 1.25]);

    let mut halves =
        gpu.vector(&[f32::NAN, 1.0]).partial(Reduce::all().skip_nan().dtype(DType::F16)).unwrap();
    halves.add(gpu.vector(&[2u8, 6])).unwrap();
    assert_eq!(read::<vkarray::f16>(halves.mean()), [vkarray::f16::from_f32(3.0)]);
    halves.add(gpu.vector(&[f32::NEG_INFINITY])).unwrap();
    assert_same(halves.sum(), &[f64::NEG_INFINITY]);
}

#[test]
fn a_mismatch_is_refused_and_changes_nothing() {
    let gpu = gpu();
    let ones = |shape: [usize; 2], dtype| gpu.ones(shape, dtype).unwrap();
    let x = ones([4, 2], DType::F32);
    let mut partial = x.partial(0).unwrap();
    let mut merge = |other: vkarray::Result<Partial>| partial.merge(&other.unwrap()).unwrap_err();
    assert!(matches!(merge(ones([4, 3], DType::F32).partial(0)), Error::ShapeMismatch { .. }));
    assert!(matches!(merge(ones([4, 2], DType::F16).partial(0)), Error::DTypeMismatch { .. }));
    assert!(
        merge(x.partial(Reduce::over(0).accuracy(Accuracy::Exact)))
            .to_string()
            .contains("fast and exact")
    );
    assert!(matches!(merge(x.partial(Reduce::over(0).skip_nan())), Error::InvalidArgument { .. }));
    assert!(matches!(partial.add(x.transpose()), Err(Error::ShapeMismatch { .. })));
    assert!(matches!(partial.var_about(&x), Err(Error::ShapeMismatch { .. })));
    assert!(matches!(gpu.warm_up(|| partial.add(&x)), Err(Error::InvalidArgument { .. })));
    assert_same(partial.sum(), &[4.0; 2]);
}

/// The exact statistics of the columns of [[1, 0.5], [2, -0.5], [6, 3]], as f32.
const VERSION_1: &[u8] = include_bytes!("../../samples/partial-v1.bin");

#[test]
fn a_stored_sample_of_each_version_opens() {
    let gpu = gpu();
    let partial = Partial::from_bytes(&gpu, VERSION_1).unwrap();
    assert_same(partial.mean(), &[3.0, 1.0]);
    assert_same(partial.var(), &[7.0, 3.25]);
    assert!(matches!(partial.min(), Err(Error::InvalidArgument { .. })));
}

#[test]
fn damaged_and_newer_bytes_are_refused() {
    let gpu = gpu();
    for at in 0..VERSION_1.len() {
        let mut damaged = VERSION_1.to_vec();
        damaged[at] ^= 0x40;
        let newer =
            matches!(Partial::from_bytes(&gpu, &damaged).unwrap_err(), Error::NewerFormat { .. });
        assert_eq!(newer, (8..12).contains(&at));
        assert!(matches!(
            Partial::from_bytes(&gpu, &VERSION_1[..at]),
            Err(Error::InvalidData { .. })
        ));
    }
}

/// Statistics of two columns with other settings, other ledgers or both, and a right checksum.
fn forge(original: &[u8], rng: &mut fastrand::Rng) -> Vec<u8> {
    const DTYPE: usize = 20;
    const OPTIONS: usize = 24;
    const DDOF: usize = 28;
    const LEDGERS: usize = 48;
    let mut forged = original[..original.len() - 4].to_vec();
    let end = forged.len();
    for _ in 0..rng.usize(1..4) {
        match rng.u8(..6) {
            0 => forged[rng.usize(DTYPE..LEDGERS)] = rng.u8(..),
            1 => forged[rng.usize(OPTIONS..DDOF)] = rng.u8(..8),
            2 => forged[rng.usize(DDOF..DDOF + 4)] = rng.u8(..),
            3 => forged[rng.usize(LEDGERS..end)] = rng.u8(..),
            4 => forged[rng.usize(LEDGERS..end)..].fill_with(|| rng.u8(..)),
            // The largest counts and sums, whose carries run furthest.
            _ => {
                let start = rng.usize(LEDGERS..end);
                forged[start..rng.usize(start..=end)].fill(0xff);
            }
        }
    }
    forged.extend(crc32fast::hash(&forged).to_le_bytes());
    forged
}

#[test]
fn any_contents_with_a_right_checksum_are_refused_or_usable() {
    let (gpu, mut rng) = (gpu(), fastrand::Rng::with_seed(seed("forged")));
    // Each dtype has ledgers of its own width, and takes seconds to build pipelines for.
    let dtype = rng.choice(DType::all().collect::<Vec<_>>()).unwrap();
    let row = gpu.array(&[1u8, 100], [1, 2]).unwrap().cast(dtype).eval().unwrap();
    let (original, mut opened) = (row.partial(0).unwrap().to_bytes().unwrap(), 0);
    for _ in 0..200 {
        let mut partial = match Partial::from_bytes(&gpu, &forge(&original, &mut rng)) {
            Ok(partial) => partial,
            Err(error) => {
                assert!(matches!(error, Error::InvalidData { .. }), "{error}");
                continue;
            }
        };
        opened += 1;
        let before = partial.clone();
        partial.merge(&before).unwrap();
        // A forged dtype or shape does not take this row.
        assert!(matches!(
            partial.add(&row),
            Ok(()) | Err(Error::DTypeMismatch { .. } | Error::ShapeMismatch { .. })
        ));
        for partial in [before, partial] {
            for result in [partial.sum(), partial.mean(), partial.var(), partial.std()] {
                assert_eq!(result.unwrap().to_scalars().unwrap().len(), 2);
            }
            Partial::from_bytes(&gpu, &partial.to_bytes().unwrap()).unwrap();
        }
    }
    assert!((80..200).contains(&opened), "{opened}");
}
