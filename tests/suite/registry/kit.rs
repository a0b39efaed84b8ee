//! The conformance kit catches algorithms that are wrong on purpose, and passes the right one.

use crate::support::{gpu, shader};
use vkarray::conformance::Check;
use vkarray::extend::{AlgorithmBuilder, Guarantees, Kernel, Score, Statistic, Usage, Walk};
use vkarray::{Accuracy, DType};

const NEGATE: &str = "#version 450
    #include <vkarray/for_each_index.glsl>
    layout(binding = 0) readonly buffer From { float from[]; };
    layout(binding = 1) buffer To { float to[]; };
    void body(const uvec2 index) {
        uint read = vka_offsets[0] + min(index.x, vka_params[2]) * vka_params[0];
        uint written = vka_offsets[1] + index.x * vka_params[1];
        if (read < from.length() && written < to.length()) to[written] = -from[read];
    }";

/// The kit's verdict on a `neg` of vectors that takes `stride` for the input's, and writes `count`.
fn verdict(stride: fn(isize) -> isize, count: fn(u64) -> u64) -> Result<usize, String> {
    let kernel = Kernel::for_each_index(shader(NEGATE), &[Usage::Read, Usage::Write]).unwrap();
    let suspect = || {
        let kernel = kernel.clone();
        AlgorithmBuilder::new("suspect")
            .suitability(|call| call.validate().rank(1).dtype(&[DType::F32]).score(Score::Bad))
            .record(move |call, encoder| {
                let (x, y) = (&call.operands()[0], call.output());
                let len = x.layout().len() as u64;
                let params = [
                    stride(x.layout().strides()[0]) as u32,
                    y.layout().strides()[0] as u32,
                    len as u32 - 1,
                ];
                encoder.for_each_index(&kernel, 0..count(len), &[x, y], &params)
            })
    };
    let gpu = gpu();
    gpu.configure(|registry| registry.add_algorithm("neg", suspect())).unwrap();
    Check::new("neg")
        .algorithm("suspect")
        .dtypes(&[DType::F32])
        .run(&gpu)
        .map(|coverage| coverage.calls())
        .map_err(|failure| failure.to_string())
}

#[test]
fn a_right_algorithm_passes() {
    assert!(verdict(|stride| stride, |len| len).unwrap() > 50);
}

#[test]
fn one_that_ignores_strides_fails_on_two_elements() {
    let report = verdict(|_| 1, |len| len).unwrap_err();
    assert!(report.contains("neg of f32 [2]") && report.contains("element [1] "), "{report}");
}

#[test]
fn one_that_drops_the_tail_fails_on_one_element() {
    let report = verdict(|stride| stride, |len| len / 4 * 4).unwrap_err();
    assert!(
        report.contains("neg of f32 [1]") && report.contains("element [0] was never written"),
        "{report}"
    );
}

#[test]
fn one_that_writes_past_its_output_is_caught_by_the_guard() {
    let report = verdict(|stride| stride, |len| len + 1).unwrap_err();
    assert!(report.contains("wrote outside its output"), "{report}");
}

#[test]
fn one_that_claims_more_accuracy_than_it_has_fails_and_passes_without_the_claim() {
    let gpu = gpu();
    for accuracy in [Accuracy::Fast, Accuracy::Compensated, Accuracy::Exact] {
        let walk = Walk::new(8).block(4);
        let plain = || {
            AlgorithmBuilder::new(accuracy.to_string())
                .guarantees(Guarantees::default().accuracy(accuracy))
                .record(move |call, encoder| {
                    encoder.reduce(call, &Statistic::Sum.accumulator(call), walk)
                })
        };
        gpu.configure(|registry| registry.add_algorithm("sum", plain())).unwrap();
        let check = Check::new("sum")
            .algorithm(&accuracy.to_string())
            .dtypes(&[DType::F32])
            .shape([300, 9])
            .cases(40);
        let verdict = check.run(&gpu).map_err(|failure| failure.to_string());
        assert_eq!(
            verdict.as_ref().is_err_and(|report| report.contains("and should be")),
            accuracy != Accuracy::Fast,
            "{verdict:?}"
        );
        assert_eq!(verdict.is_ok(), accuracy == Accuracy::Fast);
    }
}

#[test]
fn a_check_that_ran_nothing_fails() {
    let gpu = gpu();
    assert!(
        Check::new("sum")
            .algorithm("absent")
            .cases(1)
            .shape([2])
            .run(&gpu)
            .unwrap_err()
            .to_string()
            .contains("no algorithm `absent`")
    );
}

#[test]
fn only_a_subnormal_variance_may_be_flushed() {
    let gpu = gpu();
    // The variance of 0 and x is x² / 2.
    let admits_zero = |x: f32, accuracy| {
        let request = gpu.request("var").operand(gpu.vector(&[0.0, x])).accuracy(accuracy);
        request.reference().unwrap()[0].admits(0.0.into(), DType::F32)
    };
    for accuracy in [Accuracy::Fast, Accuracy::Compensated] {
        assert!(admits_zero(1.5e-19, accuracy) && !admits_zero(1.6e-19, accuracy), "{accuracy}");
    }
    assert!(!admits_zero(1.5e-19, Accuracy::Exact));
}

#[test]
fn a_predicate_that_panics_fails_the_check_by_name() {
    let gpu = gpu();
    gpu.configure(|registry| {
        let broken =
            vkarray::extend::AlgorithmBuilder::new("broken").suitability(|_| panic!("no shader"));
        registry.add_algorithm("neg", broken.record(|_, _| Ok(())))
    })
    .unwrap();
    let failure = Check::new("neg").algorithm("broken").cases(1).run(&gpu).unwrap_err().to_string();
    assert!(
        failure.contains("it panicked: no shader") && !failure.contains("every call"),
        "{failure}"
    );
}
