//! Products of quantised weights, of bytes and of f16.

use super::neighbours::jumbled;
use crate::support::{assert_all_conform, floats, gpu, pinned, plan, restricted, sampled};
use vkarray::{Array, Context, DType, DeviceKind, Expr, Request, extend::Feature};

/// The algorithms that take `request`, each of which gives `expected`.
fn giving(gpu: &Context, request: &Request<'_>, expected: &[f64]) -> Vec<String> {
    let registry = gpu.registry();
    let results = registry
        .algorithms("matmul")
        .unwrap()
        .into_iter()
        .filter_map(|name| Some((name.to_string(), floats(&pinned(request, name)?))));
    results
        .map(|(name, actual)| {
            assert_eq!(format!("{actual:?}"), format!("{expected:?}"), "{name}");
            name
        })
        .collect()
}

fn bytes(gpu: &Context, shape: &[usize]) -> Array {
    let mut rng = fastrand::Rng::with_seed(shape[0] as u64);
    gpu.array(&Vec::from_iter((0..shape.iter().product()).map(|_: usize| rng.u8(..))), shape)
        .unwrap()
}

/// A matrix of codes of this many `bits`, with a power of two as the scale of each `block`.
fn weights(
    gpu: &Context,
    [rows, inner]: [usize; 2],
    (bits, signed): (usize, bool),
    block: usize,
) -> Expr {
    let packed = bytes(gpu, &[rows, inner / block, block * bits / 8]);
    let scales = (bytes(gpu, &[rows, inner / block, 1]) % 4)
        .cast(DType::F32)
        .exp2()
        .cast(DType::F16)
        .eval()
        .unwrap();
    let codes = match bits {
        8 => packed.cast(if signed { DType::I8 } else { DType::U8 }).eval().unwrap().into(),
        _ => packed.unpack(bits as u32, signed).reshape([rows, inner / block, block]),
    };
    ((codes.cast(DType::F32) - 1) * scales).reshape([rows, inner])
}

#[test]
fn the_faults_of_other_libraries_are_absent() {
    let gpu = gpu();
    let has = |names: &[String], name: &str| names.iter().any(|own| own == name);
    let matmul = |a: Expr, b: Expr| gpu.request("matmul").operand(a).operand(b);
    let codes = gpu.array(&[[127i8; 32], [-126; 32]].concat(), [1, 2, 32]).unwrap();
    let decoded = (codes
        * gpu.array(&[1f32; 2], [1, 2, 1]).unwrap().cast(DType::F16).eval().unwrap())
    .reshape([1, 64]);
    let names =
        giving(&gpu, &matmul(decoded, gpu.full(100, [64], DType::F16).unwrap().into()), &[3200.0]);
    assert!(has(&names, "quantised") || gpu.device().max_bindings() < 5, "{names:?}");

    let [a, b] = [-128i8, -1].map(|last| gpu.array(&[-128, -128, 127, last], [4]).unwrap());
    let names = giving(&gpu, &matmul(a.into(), b.into()), &[49025.0]);
    assert_eq!(has(&names, "dot-products"), gpu.device().has(Feature::IntegerDotProduct));

    let nibbles =
        gpu.array(&[0x78u8, 0x0f, 0xb3, 0xe1], [4]).unwrap().unpack(4, true).reshape([1, 8]) * 1.0;
    giving(
        &gpu,
        &matmul(nibbles, gpu.eye(8, DType::F32).unwrap().into()),
        &[-8.0, 7.0, -1.0, 0.0, 3.0, -5.0, 1.0, -2.0],
    );

    let rows = gpu
        .array(&[[1.0; 17], [f32::NAN; 17]].concat(), [2, 17])
        .unwrap()
        .cast(DType::F16)
        .eval()
        .unwrap();
    let names = giving(
        &gpu,
        &matmul(rows.into(), gpu.ones([17, 2], DType::F16).unwrap().into()),
        &[17.0, 17.0, f64::NAN, f64::NAN],
    );
    assert_eq!(has(&names, "cooperative"), gpu.device().has(Feature::CooperativeMatrix));
}

#[test]
fn quantised_weights_are_decoded_as_they_are_loaded() {
    let codes = [(8, true), (8, false), (4, true), (4, false), (2, true), (1, false)];
    for (kind, code, (vectors, block)) in itertools::iproduct!(
        [DeviceKind::Cpu, DeviceKind::DiscreteGpu],
        codes,
        [(1, 32), (3, 64), (40, 32)]
    )
    .filter(|own| sampled(own))
    {
        let gpu = restricted(|r| r.kind(kind));
        let (shape @ [rows, inner], x) =
            ([71, 2176], (bytes(&gpu, &[vectors, 2176]) % 5).cast(DType::F32).eval().unwrap());
        let w = weights(&gpu, shape, code, block).slice(0, 2..);
        // Every sum is a small integer, so all orders of adding give the same.
        let (elements, decoded) = (floats(&x), floats(&w.eval().unwrap()));
        let expected = elements.chunks(inner).flat_map(|x| {
            decoded.chunks(inner).map(move |w| x.iter().zip(w).map(|(x, w)| x * w).sum::<f64>())
        });
        let request = gpu.request("matmul").operand(&x).operand(w.transpose());
        assert_eq!(
            floats(&request.run().unwrap()),
            Vec::from_iter(expected),
            "{code:?}, {vectors}"
        );
        let (plan, packed) = (plan(&request), rows * inner * code.0 / 8);
        assert!(plan.scratch_bytes() < (rows * inner) as u64, "{plan}");
        if vectors == 1 {
            let others = 2 * rows * inner / block + 2 * 4 * inner + 4 * rows;
            assert!(plan.bytes_moved() <= (packed + others) as u64, "{plan}");
            assert_eq!(request.explain().unwrap().chosen(), Some("quantised"));
        }
    }
}

#[test]
fn every_algorithm_multiplies_bytes_and_f16_over_many_tiles_and_parts() {
    let gpu = gpu();
    let dtypes = [[DType::F16; 2], [DType::I8; 2], [DType::U8; 2], [DType::U8, DType::I8]];
    for (dtypes, [rows, inner, columns]) in
        itertools::iproduct!(dtypes, [[70, 37, 35], [2, 40_000, 3]]).filter(|own| sampled(own))
    {
        let factor = |shape: &[usize], dtype| match dtype {
            DType::F16 => jumbled(&gpu, shape).cast(dtype).eval().unwrap(),
            // The longest sums of the largest bytes would overflow 31 bits.
            DType::U8 if inner > 100 => gpu.full(255, shape, dtype).unwrap(),
            _ => bytes(&gpu, shape).cast(dtype).eval().unwrap(),
        };
        let request = gpu
            .request("matmul")
            .operand(factor(&[rows, inner], dtypes[0]))
            .operand(factor(&[inner, columns], dtypes[1]));
        assert_all_conform(
            &gpu,
            "matmul",
            &if dtypes[0] == DType::F16 { request.dtype(DType::F32) } else { request },
        );
    }
}

#[test]
fn unpack_takes_only_bytes_and_fields_that_divide_them() {
    let gpu = gpu();
    assert!(
        bytes(&gpu, &[2]).unpack(3, false).eval().unwrap_err().to_string().contains("1, 2 or 4")
    );
    assert!(jumbled(&gpu, &[2]).unpack(4, false).eval().unwrap_err().to_string().contains("bytes"));
    assert_eq!(
        gpu.array(&[-127i8], [1]).unwrap().unpack(1, true).to_vec::<i8>().unwrap(),
        [-1, 0, 0, 0, 0, 0, 0, -1]
    );
}
