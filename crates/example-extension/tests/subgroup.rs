//! The sum with subgroup operations. On lavapipe, `LP_NATIVE_VECTOR_WIDTH` of 128, 256 and 512 gives
//! it subgroups of 4, 8 and 16.

mod support;

use support::validated;
use vkarray::DType::F32;
use vkarray::extend::Feature;
use vkarray::{Error, Reduce, Restrictions, conformance::Check};

#[test]
fn subgroup_sum_conforms() {
    for restrictions in [Restrictions::new(), Restrictions::new().max_binding_range(1024)] {
        validated(restrictions, |gpu| {
            let check = Check::new("sum").algorithm("subgroup").dtypes(&[F32]).cases(8);
            check.run(gpu).unwrap_or_else(|failure| panic!("{failure}"));
        });
    }
}

#[test]
fn subgroup_sum_keeps_infinities_and_stays_within_its_bound_over_many_pieces() {
    const LENGTH: usize = 100_003;
    let mut rows = vec![0.1f32; 4 * LENGTH];
    rows[LENGTH + 5] = f32::INFINITY;
    rows[2 * LENGTH + 70_000] = f32::NEG_INFINITY;
    (rows[3 * LENGTH], rows[3 * LENGTH + 1]) = (f32::INFINITY, f32::NEG_INFINITY);
    validated(Restrictions::new(), |gpu| {
        let x = gpu.array(&rows, [4, LENGTH]).unwrap();
        let sums = gpu
            .request("sum")
            .operand(&x)
            .reduce(Reduce::over(1))
            .algorithm("subgroup")
            .run()
            .unwrap()
            .to_vec::<f32>()
            .unwrap();
        let expected = f64::from(0.1f32) * LENGTH as f64;
        assert!((f64::from(sums[0]) - expected).abs() <= 32.0 * f64::from(f32::EPSILON) * expected);
        assert_eq!(sums[1..3], [f32::INFINITY, f32::NEG_INFINITY]);
        assert!(sums[3].is_nan());
    });
}

#[test]
fn subgroup_sum_is_unsuitable_where_its_operations_are_masked() {
    let none = Restrictions::new();
    for restrictions in
        [none.clone().without_subgroups(), none.without(Feature::SubgroupArithmetic)]
    {
        validated(restrictions, |gpu| {
            let x = gpu.array(&[1.0f32, 2.0], [2]).unwrap();
            let error = gpu.request("sum").operand(&x).algorithm("subgroup").run().unwrap_err();
            assert!(matches!(error, Error::UnsuitableAlgorithm { .. }), "{error}");
            let explanation = gpu.request("sum").operand(&x).explain().unwrap();
            let (_, answer) =
                explanation.candidates().find(|(name, _)| *name == "subgroup").unwrap();
            assert!(answer.unwrap_err().to_string().contains("subgroup"), "{explanation}");
            assert_eq!(x.sum(..).unwrap().item::<f32>().unwrap(), 3.0);
        });
    }
}
