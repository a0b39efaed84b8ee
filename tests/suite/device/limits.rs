//! What would grow without end is bounded, and what is too large is refused.

use crate::support::{gpu, read};
use vkarray::extend::{AlgorithmBuilder, Call, Encoder, Options, Score, Walk};
use vkarray::{DType, Error, Expr};

#[test]
fn too_many_steps_or_dispatches_are_refused_before_anything_runs() {
    let gpu = gpu();
    let endless = (0..1 << 20).fold(Expr::from(gpu.vector(&[1])), |x, _| -x);
    for outcome in [endless.eval(), gpu.indices(0..1 << 62).sum(..)] {
        assert!(matches!(outcome, Err(Error::TooLarge { limit: 0x10_0000, .. })), "{outcome:?}");
    }
    assert_eq!(gpu.counters().dispatches, 0);
}

#[test]
fn a_caller_who_never_waits_holds_a_bounded_amount() {
    let gpu = gpu();
    let x = gpu.ones([256], DType::F32).unwrap();
    for round in 0..3000 {
        // Each write takes a staging buffer, which is not reused before its batch has finished.
        x.write(&[round as f32; 256]).unwrap();
        assert!(gpu.memory_used() < 1024 * 64 * 8);
    }
    assert_eq!(read::<f32>(Ok(x)), [2999.0; 256]);
}

#[test]
fn the_pool_keeps_a_bounded_number_of_buffers() {
    let gpu = gpu();
    let before = gpu.memory_used();
    drop((0..1000).map(|_| gpu.vector(&[0u8; 256])).collect::<Vec<_>>());
    gpu.sync().unwrap();
    assert!(gpu.memory_used() - before <= 256 * 256);
}

#[test]
fn an_algorithm_in_safe_code_cannot_show_what_memory_held_before() {
    type Record = fn(&Call<'_>, &mut Encoder<'_>) -> vkarray::Result<()>;
    let careless: [(&str, Record); 6] = [
        ("idle", |_, _| Ok(())),
        ("fails", |call, encoder| encoder.map(call, Walk::new(8)).and(Err(Error::NotWritable))),
        ("ignores-failure", |call, encoder| {
            let mut options = Options::default();
            options.algorithm = Some("fails".to_owned());
            encoder.call("abs", call.input().clone(), &options, Some(call.output())).unwrap_err();
            let (zero, first) = (call.scratch()[0].slice(0, ..1)?, call.output().slice(0, ..1)?);
            encoder.call("map", zero.into(), &Options::default(), Some(&first)).map(drop)
        }),
        ("half", |call, encoder| {
            let half = call.output().slice(0, ..32)?;
            encoder
                .call(
                    "map",
                    call.scratch()[0].slice(0, ..32)?.into(),
                    &Options::default(),
                    Some(&half),
                )
                .map(drop)
        }),
        ("scratch", |call, encoder| {
            encoder
                .call(
                    "map",
                    call.scratch()[0].clone().into(),
                    &Options::default(),
                    Some(call.output()),
                )
                .map(drop)
        }),
        ("own-output", |call, encoder| {
            encoder
                .call("map", call.output().clone().into(), &Options::default(), Some(call.output()))
                .map(drop)
        }),
    ];
    let gpu = gpu();
    let x = gpu.vector(&[1u32; 64]);
    let leave_secrets = || drop([(); 4].map(|()| gpu.vector(&[0xdead_beef_u32; 64])));
    for (name, record) in careless {
        let algorithm = || {
            AlgorithmBuilder::new(name)
                .prepare(|p| p.dense_output().and(p.scratch(256)))
                .record(record)
        };
        gpu.configure(|registry| registry.add_algorithm("abs", algorithm())).unwrap();
        leave_secrets();
        let result = gpu.request("abs").operand(&x).algorithm(name).run();
        assert!(name == "fails" || read::<u32>(result) == [0; 64], "{name}");
    }
    let idle =
        || AlgorithmBuilder::new("idle").suitability(|_| Ok(Score::Perfect)).record(careless[0].1);
    gpu.configure(|registry| registry.add_algorithm("map", idle())).unwrap();
    leave_secrets();
    assert_eq!(read::<u32>(x.copy()), [0; 64]);
}

#[test]
fn a_call_that_was_accepted_runs_with_no_memory_to_spare() {
    let host = crate::support::Host::new(|all| all);
    let builder = vkarray::Context::builder().adopt(host.engine.lend().unwrap());
    let gpu = builder.memory_limit(4096).build().unwrap();
    // Its numbers do not fit in push constants.
    let sum = (0..40).fold(Expr::from(gpu.ones([], DType::I32).unwrap()), |x, _| x + 1);
    assert_eq!(read::<i32>(sum.eval()), [41]);
}

#[test]
#[ignore = "it leaves its buffer, which is only safe under scripts/test-bounds"]
fn the_bounds_checks_fire() {
    use vkarray::extend::{Kernel, Usage};
    assert!(crate::support::checks_bounds());
    let source = "#version 450\n#include <vkarray/for_each_index.glsl>
        layout(binding = 0) buffer X { uint x[]; }; void body(const uvec2 index) { x[index.x] = 1u; }";
    let kernel = Kernel::for_each_index(crate::support::shader(source), &[Usage::Write]).unwrap();
    let run = |indices: usize| {
        let gpu = gpu();
        gpu.for_each_index(&kernel, [indices], &[&gpu.vector(&[0u32; 8])], &[])
            .and_then(|()| gpu.sync())
            .unwrap();
    };
    run(8);
    let said = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| run(9))).unwrap_err();
    assert!(said.downcast_ref::<String>().unwrap().contains("out of bounds"));
}
