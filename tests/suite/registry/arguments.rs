//! The two ways to pass an argument: named inputs, and parameters.

use crate::support::{Gpu, gpu, read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use vkarray::extend::{AlgorithmBuilder, Guarantees, Input, Operand, Operation, Options};
use vkarray::extend::{Param, Parameter, Signature, functions};
use vkarray::{DType, Error, Reduce, Result};

static STEP: Param<u32> = Param::new(|| Parameter::integer("step").default(1));

/// `x + step`, with an optional `scale` before it and an optional `shift` after it.
struct Advance;

impl Operation for Advance {
    fn name(&self) -> &str {
        "advance"
    }

    fn signature(&self) -> Signature {
        Signature::new(["x"]).optional_input("scale").optional_input("shift").parameter(&STEP)
    }

    fn result(&self, x: &Input, _: &Options) -> Result<(Vec<usize>, DType)> {
        Ok((x.shape().to_vec(), x.dtype()))
    }
}

/// A context with `advance`, and the number of calls that its algorithm has recorded.
fn extended() -> (Gpu, Arc<AtomicU32>) {
    let (gpu, recorded) = (gpu(), Arc::new(AtomicU32::new(0)));
    gpu.configure(|registry| {
        let recorded = recorded.clone();
        let algorithm = AlgorithmBuilder::new("mapped")
            .guarantees(Guarantees::default().honours(&["step", "scale", "shift"]))
            .record(move |call, encoder| {
                recorded.fetch_add(1, Relaxed);
                let mut x = call.input().clone();
                if let Some(scale) = call.named("scale") {
                    x = x.apply(&functions::MUL, scale.operands())?;
                }
                x = x.apply(
                    &functions::ADD,
                    &[Operand::number(STEP.of(call.options()), DType::I32)],
                )?;
                if let Some(shift) = call.named("shift") {
                    x = x.apply(&functions::ADD, shift.operands())?;
                }
                encoder.map_into(x, call.output())
            });
        registry.add_operation(Advance)?;
        registry.add_pure(|registry| registry.add_algorithm("advance", algorithm))
    })
    .unwrap();
    (gpu, recorded)
}

#[test]
fn any_subset_of_the_optional_inputs_can_be_given_in_any_order() {
    let (gpu, _) = extended();
    let [x, ten, hundred] = [2, 10, 100].map(|value| gpu.vector(&[value]));
    let plain = || gpu.request("advance").operand(&x);
    assert_eq!(read::<i32>(plain().run()), [3]);
    assert_eq!(read::<i32>(plain().operand(&ten).run()), [21]);
    assert_eq!(read::<i32>(plain().input("shift", &hundred).run()), [103]);
    assert_eq!(read::<i32>(plain().input("shift", &hundred).input("scale", &ten).run()), [121]);
    assert_eq!(read::<i32>(gpu.request("advance").input("x", &ten).run()), [11]);
    for (wrong, cause) in [
        (plain().input("bias", &ten), "no `bias`; its inputs are: x, scale, shift"),
        (plain().operand(&ten).input("scale", &ten), "both by position and by name"),
        (gpu.request("advance").input("shift", &ten), "1 to 3 operands"),
    ] {
        let message = wrong.run().unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn built_in_options_are_named_inputs_and_parameters() {
    let gpu = gpu();
    let x = gpu.vector(&[1.0f32, 3.0, 8.0]);
    let request = |operation| gpu.request(operation).operand(&x);
    let about_zero = request("var").input("mean", gpu.zeros([], DType::F32).unwrap());
    assert_eq!(read::<f32>(about_zero.input("mask", x.less(5)).parameter("ddof", 0).run()), [5.0]);
    let by = request("sum").input("by", gpu.vector(&[1, 0, 1])).parameter("groups", 2);
    assert_eq!(read::<f32>(by.input("weights", gpu.vector(&[1, 2, 3])).run()), [6.0, 25.0]);
    let unweighted = request("histogram").input("edges", gpu.vector(&[0.0f32, 4.0, 9.0]));
    assert_eq!(unweighted.run_all().unwrap()[0].to_vec::<i64>().unwrap(), [2, 1]);
    assert!(request("sum").input("by", gpu.vector(&[1, 0, 1])).run().is_err());
    assert!(request("sum").reduce(Reduce::all().mean(&x)).run().is_err());
}

#[test]
fn a_value_that_the_parameters_type_cannot_hold_is_refused_before_it_is_read() {
    let (gpu, recorded) = extended();
    let request = gpu.request("advance").operand(gpu.vector(&[2]));
    for wrong in [request.clone().with(&STEP, -1), request.clone().parameter("step", 0.5)] {
        assert!(matches!(wrong.run(), Err(Error::InvalidParameter { name: "step", .. })));
    }
    assert_eq!(recorded.load(Relaxed), 0);
    assert_eq!(read::<i32>(request.with(&STEP, 5).run()), [7]);
}

#[test]
fn a_repeated_call_with_a_parameter_reuses_its_plan_and_no_other() {
    let (gpu, recorded) = extended();
    let x = gpu.vector(&[2]);
    for step in [5, 6] {
        for _ in 0..10 {
            let result = gpu.request("advance").operand(&x).with(&STEP, step).run();
            assert_eq!(read::<i32>(result), [2 + step]);
        }
    }
    assert_eq!(recorded.load(Relaxed), 4);
}
