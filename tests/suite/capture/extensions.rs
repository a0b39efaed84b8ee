//! Pins, extensions and profiles, under the compiler.

use super::{assert_runs_in, data, run};
use crate::support::{floats, gpu};
use std::time::Duration;
use vkarray::Result;
use vkarray::extend::{AlgorithmBuilder, Call, Encoder, Guarantees, Score, Statistic, Walk};
use vkarray::tune::{Profile, Tuner};

#[test]
fn a_pinned_call_keeps_its_algorithm() {
    let gpu = gpu();
    let x = data(&gpu, &[30, 40], 1);
    let names = |program: &dyn Fn() -> Result<_>| run(&gpu, program).1.explain().to_string();
    assert!(names(&|| (gpu.request("sum").operand(&x).reduce(1).algorithm("strided").run()? * 2).eval()).contains("sum/strided"));
    gpu.configure(|registry| {
        registry.pin("var", "two-pass").and_then(|()| registry.pin("exp", "broadcast"))
    })
    .unwrap();
    let text = names(&|| (x.var(1)? + x.mean(1)?).eval()?.exp().eval()?.abs().eval());
    assert!(text.contains("var/two-pass") && text.contains("exp/broadcast"), "{text}");
}

#[test]
fn an_extension_keeps_its_algorithm_and_gets_an_epilogue_if_it_takes_one() {
    type Record = fn(&Call<'_>, &mut Encoder<'_>) -> Result<()>;
    let plainly: Record =
        |call, encoder| encoder.reduce(call, &Statistic::Sum.accumulator(call), Walk::new(32));
    let reading_back: Record = |call, encoder| {
        encoder.reduce(call, &Statistic::Sum.accumulator(call), Walk::new(32))?;
        encoder.map_into(call.output().clone().into(), call.output())
    };
    let in_halves: Record = |call, encoder| {
        let half = |rows: std::ops::Range<isize>| {
            let (input, output) =
                (call.input().clone().slice(0, rows.clone())?, call.output().slice(0, rows)?);
            encoder.reduce_into(
                &[input],
                call.options(),
                &Statistic::Sum.accumulator(call),
                Walk::new(32),
                &output,
            )
        };
        [0..13, 13..30].into_iter().try_for_each(half)
    };
    let (plain, taking) = (Guarantees::default(), Guarantees::default().takes_epilogue());
    for (promised, record, dispatches) in [
        (plain, plainly, 2),
        (taking, plainly, 1),
        (taking, in_halves, 2),
        (taking, reading_back, 3),
    ] {
        let gpu = gpu();
        let own = move || {
            AlgorithmBuilder::new("own")
                .suitability(|_| Ok(Score::Perfect))
                .guarantees(promised)
                .record(record)
        };
        gpu.configure(|registry| registry.add_algorithm("sum", own())).unwrap();
        let (x, offsets) = (data(&gpu, &[30, 3], 2), data(&gpu, &[30], 3));
        let program = || (x.sum(1)? * 2 + &offsets).eval();
        assert_runs_in(dispatches, &gpu, program);
        assert!(run(&gpu, program).1.explain().to_string().contains("sum/own"));
    }
}

#[test]
fn a_profile_overrules_a_fusion_that_the_tuner_found_slow() {
    let gpu = gpu();
    let (x, total) = (data(&gpu, &[30, 40], 4), data(&gpu, &[30], 5));
    let (before, program) = (floats(&total), || total.add_in_place((&x * 2).eval()?.sum(1)?));
    let clock = |candidate: &vkarray::tune::Candidate, _| {
        Duration::from_millis(if candidate.algorithm == "without epilogues" { 1 } else { 2 })
    };
    let outcome = Tuner::new(&gpu).clock(clock).memory_budget(0).run_program(program).unwrap();
    assert_eq!(floats(&total), before, "tuning writes no array");

    let json = outcome.profile.to_json();
    assert!(json.contains(r#""version":3"#) && json.contains(r#":["epilogues"]"#), "{json}");
    assert_eq!(run(&gpu, program).2.dispatches, 1);
    Profile::from_json(&json).unwrap().load(&gpu);
    assert_eq!(run(&gpu, program).2.dispatches, 2);
    assert_eq!(
        run(&gpu, || (x.sum(1)? * 2).eval()).2.dispatches,
        1,
        "another program is still fused"
    );
    Profile::unload(&gpu);
    assert_eq!(run(&gpu, program).2.dispatches, 1);
}
