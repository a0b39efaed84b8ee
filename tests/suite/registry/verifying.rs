//! Checking every algorithm of a context.

use super::tuning::idle;
use crate::support::{gpu, read};
use std::collections::HashSet;
use std::ops::ControlFlow;
use vkarray::conformance::{Verdict, Verification};
use vkarray::extend::{AlgorithmBuilder, Call, Encoder, Score, Walk};

#[test]
fn verification_reports_a_wrong_algorithm_and_can_disable_it() {
    let gpu = gpu();
    gpu.configure(|registry| registry.add_algorithm("abs", idle(Score::Perfect))).unwrap();
    let report = Verification::new().operation("abs").threads(3).run(&gpu).unwrap();
    let text = report.to_string();
    assert!(
        text.contains("3 algorithms passed, and 1 failed")
            && text.contains("abs/idle")
            && text.contains(gpu.device().name()),
        "{text}"
    );
    report.disable_failures(&gpu).unwrap();
    assert_eq!(read::<i32>(gpu.vector(&[-5, 6]).abs().eval()), [5, 6]);
}

#[test]
fn a_stopped_run_has_seen_each_operation_once_and_names_what_it_left() {
    let gpu = gpu();
    let stopped_after = |count| {
        let stop = move |progress: &vkarray::conformance::Progress| {
            if progress.done == count { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let three =
            ["abs", "neg", "not"].into_iter().fold(Verification::new(), Verification::operation);
        three.cases(1).progress(stop).run(&gpu).unwrap()
    };
    let report = stopped_after(3);
    let seen: Vec<_> = report.verdicts().map(|(operation, ..)| operation).collect();
    assert_eq!((seen, report.left().count()), (vec!["abs", "neg", "not"], 6));
    assert!(report.verdicts().all(|(_, algorithm, _)| algorithm != "virtual"));

    let report = stopped_after(1);
    let text = report.to_string();
    assert!(!report.is_complete() && text.contains("**Incomplete:**"), "{text}");
    assert!(text.contains("- of neg, not: any algorithm") && text.contains("- of abs: "), "{text}");
}

#[test]
fn a_call_counts_for_every_twin_of_the_algorithm_that_ran_it() {
    let verify = |twins: usize, is_right: bool| {
        let gpu = gpu();
        gpu.configure(|registry| {
            for name in gpu.algorithms("abs") {
                registry.set_enabled("abs", &name, false)?;
            }
            (0..twins).try_for_each(|number| {
                let twin = AlgorithmBuilder::new(number.to_string()).may_rehearse();
                let record = move |call: &Call<'_>, encoder: &mut Encoder<'_>| {
                    if is_right { encoder.map(call, Walk::new(8)) } else { Ok(()) }
                };
                let suits = |call: &Call<'_>| call.validate().score(Score::Okay);
                registry.add_algorithm("abs", twin.suitability(suits).record(record))
            })
        })
        .unwrap();
        let report = Verification::new().operation("abs").cases(2).run(&gpu).unwrap();
        let passed =
            report.verdicts().filter(|(.., verdict)| matches!(verdict, Verdict::Passed(2)));
        let blamed: HashSet<_> = report.failures().map(|(.., why)| why.to_string()).collect();
        (passed.count(), report.failures().count(), blamed.len(), gpu.counters().pipelines)
    };
    assert_eq!(verify(9, true), (9, 0, 0, verify(1, true).3));
    assert_eq!(verify(9, false), (0, 9, 1, 0));
}
