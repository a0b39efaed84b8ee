//! Partial statistics that are merged on the host, and quantiles of elements that come in pieces.

use crate::ops::reduce::exact::{F32, F64};
use crate::support::{assert_same, both_kinds, floats, gpu, read, restricted, sampled, seed};
use vkarray::{
    Array, Bins, Context, DType, Error, Mergeable, Partial, Quantile, QuantileMethod,
    QuantileSearch, Reduce, Result,
};

/// The other tests hold the whole's bytes to exact arithmetic.
fn assert_merges<P: Mergeable>(rows: isize, of: impl Fn(std::ops::Range<isize>) -> Result<P>) {
    let bytes = |rows| of(rows).unwrap().to_bytes().unwrap();
    let [none, first, second, third] = [0..0, 0..1, 1..rows / 2, rows / 2..rows].map(bytes);
    let merge = |a: &[u8], b: &[u8]| P::merge_bytes(a, b).unwrap();
    assert!(merge(&merge(&none, &third), &merge(&merge(&second, &none), &first)) == bytes(0..rows));
    assert!(matches!(P::merge_bytes(&first, &second[1..]), Err(Error::InvalidData { .. })));
}

#[test]
fn merging_bytes_gives_those_of_the_whole() {
    let (gpu, mut rng) = (gpu(), fastrand::Rng::with_seed(seed("merging")));
    let mut floats = [F32, F64]
        .map(|format| {
            format
                .upload(&gpu, &(0..6).map(|_| format.row(&mut rng, 40)).collect::<Vec<_>>())
                .transpose()
        })
        .to_vec();
    let odd = [0.0, -0.0, f32::NAN, f32::INFINITY, -0.0, 0.0, 1.0, f32::NEG_INFINITY];
    floats.push(gpu.array(&odd.repeat(20), [40, 4]).unwrap());
    let integers = gpu.array(&(0..120).map(|_| rng.i64(..)).collect::<Vec<_>>(), [40, 3]).unwrap();
    let keys = gpu.vector(&(0..40).map(|_| rng.i8(-1..3)).collect::<Vec<_>>());
    for x in floats.into_iter().chain([integers]).filter(|x| sampled(x.shape())) {
        let part = |all: &Array, rows: &std::ops::Range<isize>| all.slice(0, rows.clone()).unwrap();
        assert_merges(40, |rows| part(&x, &rows).partial(0));
        assert_merges(40, |rows| {
            part(&x, &rows).partial(
                Reduce::over(0)
                    .by(part(&keys, &rows), 3)
                    .weights(part(&x, &rows).index(1, 0)?.unsqueeze(1)?),
            )
        });
        assert_merges(40, |rows| {
            part(&x, &rows).partial_cov(Reduce::over(0).weights(part(&keys, &rows)))
        });
        assert_merges(40, |rows| {
            part(&x, &rows).partial_histogram(Bins::even(3).range(-2.0, 2.0).over(0))
        });
    }
    let [one, two] = [1, 2].map(|columns| {
        gpu.zeros([3, columns], DType::U8).unwrap().partial(0).unwrap().to_bytes().unwrap()
    });
    assert!(matches!(Partial::merge_bytes(&one, &two), Err(Error::ShapeMismatch { .. })));
}

#[test]
fn a_count_has_64_bits_and_one_bin_keeps_its_edges() {
    let gpu = gpu();
    let mut many = gpu.splat(1, [3 << 31], DType::U8).unwrap().partial(..).unwrap();
    many.add(gpu.vector(&[1u8, 2])).unwrap();
    assert_eq!(read::<i64>(many.count()), [(3 << 31) + 2]);
    assert!(gpu.vector(&[1u8]).partial(Reduce::all().weights(2)).unwrap().count().is_err());

    // Both edges round to 1.
    let x = gpu.vector(&[1.0f32, 1.25]);
    let mut narrow = x.partial_histogram(Bins::even(1).range(1.0, 1.0 + 1e-9)).unwrap();
    narrow.add(&x).unwrap();
    assert_eq!(read::<i64>(Ok(narrow.counts())), [2]);
}

/// Along the first axis, in three chunks, of which one is empty.
fn search(x: &Array, mask: Option<&Array>, q: Quantile, reduce: Reduce) -> Result<Array> {
    let mut search = QuantileSearch::new(q, reduce);
    loop {
        for rows in [7..7, 7..isize::MAX, 0..7] {
            let mask = mask.map(|mask| mask.slice(0, rows.clone())).transpose()?;
            search.add_with(x.slice(0, rows)?, mask.iter().fold(Reduce::all(), Reduce::mask))?;
        }
        if let Some(found) = search.end_pass()? {
            assert!(search.add(x).is_err() && search.end_pass().is_err());
            return Ok(found);
        }
    }
}

#[test]
fn a_search_finds_the_elements_at_their_ranks_in_every_dtype() {
    let mut rng = fastrand::Rng::with_seed(seed("search"));
    let qs: Vec<_> = (0..=10).map(|tenth| f64::from(tenth) / 10.0).collect();
    let [cpu, discrete] = both_kinds();
    for (dtype, gpu) in DType::all()
        .zip([cpu, discrete, restricted(|r| r.max_binding_range(4096))].iter().cycle())
        .filter(|&(dtype, _)| sampled(dtype))
    {
        let values: Vec<_> = (0..3 * 2001).map(|_| rng.i32(-100..100) * rng.i32(0..300)).collect();
        let x = gpu.array(&values, [2001, 3]).unwrap().cast(dtype).eval().unwrap();
        let stored = floats(&x);
        let mut columns = [0, 1, 2]
            .map(|column| stored.iter().copied().skip(column).step_by(3).collect::<Vec<_>>());
        columns.iter_mut().for_each(|column| column.sort_by(f64::total_cmp));
        let expected: Vec<_> = (0..=10)
            .flat_map(|tenth| columns.iter().map(move |column| column[200 * tenth]))
            .collect();
        assert_same(
            search(&x, None, Quantile::at(&qs[..]).method(QuantileMethod::Nearest), 0.into()),
            &expected,
        );
    }
}

/// The conformance kit holds `quantile` to exact arithmetic.
#[test]
fn a_search_has_the_bits_of_one_call_by_every_method() {
    let (gpu, mut rng) = (gpu(), fastrand::Rng::with_seed(seed("methods")));
    let methods = "linear lower higher midpoint nearest inverted_cdf averaged_inverted_cdf closest_observation \
                   interpolated_inverted_cdf hazen weibull median_unbiased normal_unbiased";
    let mut values: Vec<_> = (0..41 * 50).map(|_| rng.f64() - 0.5).collect();
    (values[49], values[48]) = (f64::NAN, f64::INFINITY);
    let x = gpu.array(&values, [41, 50]).unwrap();
    // Column c keeps c elements, up to all.
    let mask =
        gpu.array(&(0..41 * 50).map(|at| at / 50 < at % 50).collect::<Vec<_>>(), [41, 50]).unwrap();
    for (at, method) in methods.split_whitespace().enumerate().filter(|(_, method)| sampled(method))
    {
        let q = Quantile::at([0.0, 0.1, 1.0 / 3.0, 0.5, 0.7, rng.f64(), 1e-300, 1.0])
            .method(method.parse().unwrap());
        let reduce =
            if at % 2 == 0 { Reduce::over(0).keepdims() } else { Reduce::over(0).skip_nan() };
        let [found, whole] =
            [search(&x, Some(&mask), q.clone(), reduce.clone()), x.quantile(q, reduce.mask(&mask))]
                .map(Result::unwrap);
        assert!((found.shape(), found.to_bytes()) == (whole.shape(), whole.to_bytes()), "{method}");
    }
}

#[test]
fn a_search_counts_beyond_32_bits_and_notices_other_elements() {
    let gpu = gpu();
    let start = |gpu: &Context, values: &[i16]| {
        let mut search = QuantileSearch::new([0.25, 0.5], ..);
        search.add(gpu.array(values, [values.len()]).unwrap()).map(|()| search).unwrap()
    };
    // As if 2^40 processes had the same four elements.
    let shared = |search: &mut QuantileSearch| {
        search.end_shared_pass(|_, counts| {
            counts.iter_mut().for_each(|count| *count <<= 40);
            Ok::<_, Error>(())
        })
    };
    let (values, mut search) =
        (gpu.vector(&[-400i16, 0, 300, 301]), start(&gpu, &[-400, 0, 300, 301]));
    assert!(shared(&mut search).unwrap().is_none());
    assert!(matches!(search.add(values.cast(DType::I32)), Err(Error::DTypeMismatch { .. })));
    assert!(matches!(search.add(values.unsqueeze(0).unwrap()), Err(Error::ShapeMismatch { .. })));
    search.add(&values).unwrap();
    assert!(search.end_pass().unwrap_err().to_string().contains("other elements"));
    assert_same(shared(&mut search).map(Option::unwrap), &[-100.0, 150.0]);

    assert!(QuantileSearch::new(0.5, ..).end_pass().is_err());
    assert!(matches!(
        QuantileSearch::new(1.5, ..).add(&values),
        Err(Error::InvalidParameter { .. })
    ));
    let mut of_one = QuantileSearch::new(0.5, ..);
    of_one.add(gpu.array(&[7u8], []).unwrap()).unwrap();
    assert_same(of_one.end_pass().map(Option::unwrap), &[7.0]);
}
