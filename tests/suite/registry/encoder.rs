//! What algorithms are given, and what they can ask of the encoder.

use crate::support::{Gpu, gpu, read};
use std::sync::{Arc, Mutex};
use vkarray::autodiff::{Rule, add_rule, grad};
use vkarray::conformance::Check;
use vkarray::extend::functions::{NEG, SUB};
use vkarray::extend::*;
use vkarray::{Array, Axes, DType, Result};

/// Its result is like its first operand, and its reference allows anything.
struct Like(&'static str, usize);

impl Operation for Like {
    fn name(&self) -> &str {
        self.0
    }

    fn signature(&self) -> Signature {
        Signature::new(["x", "y"].into_iter().take(self.1))
    }

    fn result(&self, input: &Input, _: &Options) -> Result<(Vec<usize>, DType)> {
        Ok((input.shape().to_vec(), input.dtype()))
    }

    fn reference(&self, call: &Call<'_>, _: &[Estimate]) -> Vec<Estimate> {
        vec![Estimate::within(0.0, f64::INFINITY); call.output().layout().len()]
    }
}

/// Registers `first`, which copies the first of two operands, and `copy`, which has only one.
fn extended() -> Gpu {
    let gpu = gpu();
    gpu.configure(|registry| {
        for (name, arity) in [("first", 2), ("copy", 1)] {
            let copy = AlgorithmBuilder::new("only")
                .guarantees(Guarantees::default().autodiff(Autodiff::Both))
                .record(|call, encoder| {
                    let repeats =
                        |x: &Operand| x.layout().len() > 1 && x.layout().strides().contains(&0);
                    assert!(!call.operands().iter().any(repeats), "an operand is broadcast");
                    encoder.map_into(call.operands()[0].clone().into(), call.output())
                });
            registry.add_operation(Like(name, arity))?;
            registry.add_algorithm(name, copy)?;
        }
        Ok(())
    })
    .unwrap();
    gpu
}

/// What `work` returns when an algorithm runs it on `x`, which has the same shape and dtype.
fn inside(
    gpu: &Gpu,
    x: &Array,
    work: impl Fn(Operand, &mut Encoder<'_>) -> Result<Operand> + Send + Sync + 'static,
) -> Result<Array> {
    static NAMES: [&str; 16] =
        ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l", "m", "n", "o", "p"];
    let name = NAMES.into_iter().find(|name| gpu.registry().operation(name).is_err()).unwrap();
    let mut algorithm = Some(AlgorithmBuilder::new("work").record(move |call, encoder| {
        let result = work(call.operands()[0].clone(), encoder)?;
        encoder.map_into(result.into(), call.output())
    }));
    gpu.configure(|registry| {
        registry.add_operation(Like(name, 1))?;
        registry.add_algorithm(name, algorithm.take().unwrap())
    })?;
    gpu.request(name).operand(x).run()
}

#[test]
fn operands_and_inputs_come_in_the_callers_order() {
    let (gpu, seen) = (gpu(), Arc::new(Mutex::new(Vec::new())));
    gpu.configure(|registry| {
        let seen = seen.clone();
        let spy = AlgorithmBuilder::new("spy").suitability(|_| Ok(Score::Perfect));
        registry.add_algorithm(
            "sub",
            spy.record(move |call, encoder| {
                let operands: Vec<_> =
                    call.operands().iter().map(|x| x.as_number().is_some()).collect();
                let inputs: Vec<_> =
                    call.inputs().iter().map(|x| x.as_number().is_some()).collect();
                seen.lock().unwrap().push((operands, inputs));
                encoder.map(call, Walk::new(8))
            }),
        )
    })
    .unwrap();
    let x = gpu.vector(&[1, 2, 3]);
    assert_eq!(read::<i32>((10 - &x).eval()), [9, 8, 7]);
    assert_eq!(read::<i32>((&x - 10).eval()), [-9, -8, -7]);
    assert_eq!(read::<i32>((&x - &x).eval()), [0, 0, 0]);
    let expected = [
        (vec![true, false], vec![true, false]),
        (vec![false, true], vec![false, true]),
        (vec![false], vec![false, false]),
    ];
    assert_eq!(*seen.lock().unwrap(), expected);
}

#[test]
fn call_honours_a_computed_input_and_refuses_a_mismatch() {
    let gpu = extended();
    let x = gpu.vector(&[4.0f32, 9.0]);
    let call = |operation: &'static str, input: fn(Operand) -> Result<Input>| {
        inside(&gpu, &x, move |x, encoder| {
            encoder.call(operation, input(x)?, &Options::default(), None)
        })
    };
    let less_one = |x| Input::from(x).apply(&SUB, &[Operand::number(1, DType::F32)]);
    assert_eq!(read::<f32>(call("copy", |x| Input::from(x).apply(&NEG, &[]))), [-4.0, -9.0]);
    assert_eq!(read::<f32>(call("sub", less_one)), [3.0, 8.0]);
    for (refusal, expected) in [
        (call("mul", less_one), "must end in `mul`, and ends in sub"),
        (call("sqrt", |x| Ok(x.into())), "ends in no function"),
        (call("first", less_one), "it takes 2 operands (x, y), and was given 1"),
    ] {
        assert!(refusal.as_ref().unwrap_err().to_string().contains(expected), "{refusal:?}");
    }
}

#[test]
fn apply_takes_plain_inputs() {
    let gpu = extended();
    let x = gpu.vector(&[4.0f32, 9.0]);
    let apply = |operation: &'static str, inputs: fn(Operand) -> Vec<Operand>| {
        inside(&gpu, &x, move |x, encoder| {
            let mut options = Options::default();
            if operation == "var" {
                options = options.with_parameter("ddof", 0);
                options.axes = Axes::from(0).resolve(1)?;
            }
            Ok(encoder.apply(operation, inputs(x), &options, &[])?.remove(0))
        })
    };
    assert_eq!(read::<f32>(apply("sqrt", |x| vec![x])), [2.0, 3.0]);
    assert_eq!(read::<f32>(apply("sub", |x| vec![Operand::number(10, DType::F32), x])), [6.0, 1.0]);
    assert_eq!(read::<f32>(apply("first", |x| vec![x.index(0, 1).unwrap(), x])), [9.0, 9.0]);
    assert_eq!(read::<f32>(apply("var", |x| vec![x.clone(), x.index(0, 0).unwrap()])), [12.5; 2]);
    assert!(apply("sub", |x| vec![x]).unwrap_err().to_string().contains("(x, y), and was given 1"));
}

#[test]
fn a_temporary_never_shows_old_memory_and_takes_maps_and_reductions() {
    let gpu = gpu();
    let x = gpu.vector(&[1.0f32, 2.0]);
    let dirty = || drop((0..8).map(|_| gpu.vector(&[7.0f32; 4])).collect::<Vec<_>>());
    dirty();
    let half_filled = inside(&gpu, &x, |x, encoder| {
        let (rows, sums) =
            (encoder.temporary([2, 2], DType::F32)?, encoder.temporary([2], DType::F32)?);
        encoder.map_into(x.into(), &rows.transpose().index(1, 0)?)?;
        let (mut options, walk) = (Options::default(), Walk::new(8));
        options.axes = Axes::from(0).resolve(2)?;
        let sum = Accumulator::new(crate::support::shader(SUM), DType::F32, DType::F32);
        encoder.reduce_into(&[rows.into()], &options, &sum, walk, &sums)?;
        Ok(sums)
    });
    assert_eq!(read::<f32>(half_filled), [1.0, 2.0]);
    dirty();
    assert_eq!(
        read::<f32>(inside(&gpu, &x, |_, encoder| encoder.zeros([2], DType::F32))),
        [0.0; 2]
    );
    let copy = inside(&gpu, &x, |x, encoder| {
        let copy = encoder.dense_copy(x.index(0, 1)?.broadcast_to([2])?.into())?;
        assert!(copy.layout().is_contiguous());
        Ok(copy)
    });
    assert_eq!(read::<f32>(copy), [2.0; 2]);
}

const SUM: &str = "#version 450
    #include <vkarray/accumulator.glsl>
    struct State { float sum; };
    State start() { return State(0.0); }
    void add(inout State state, const Bits x) { state.sum += uintBitsToFloat(x.x); }
    void merge(inout State state, const State other) { state.sum += other.sum; }
    Bits finish(const State state, const uint result) { return Bits(floatBitsToUint(state.sum), 0); }
    #include <vkarray/skeletons.glsl>
";

#[test]
fn a_whole_operation_gets_dense_operands_and_its_rule_can_read_a_number() {
    let gpu = extended();
    let rule = Rule::new().backward(|site, seed| {
        let number = site.number(1).unwrap();
        assert_eq!(site.number(0), None);
        Ok(seed * number)
    });
    let through_itself = Rule::new().backward({
        let gpu = vkarray::Context::clone(&gpu);
        move |_, seed| Ok(gpu.request("copy").operand(seed).run()?.into())
    });
    gpu.configure(|registry| {
        add_rule(registry, "first", rule.clone())?;
        add_rule(registry, "copy", through_itself.clone())
    })
    .unwrap();
    let x = gpu.ones([2, 3], DType::F32).unwrap();
    let first = gpu.request("first").operand(&x).operand(gpu.vector(&[1u8]));
    assert_eq!(first.shape_and_dtype().unwrap(), (vec![2, 3], DType::F32));
    let splat = gpu.splat(5, [2, 3], DType::F32).unwrap();
    assert_eq!(read::<f32>(gpu.request("copy").operand(splat).run()), [5.0; 6]);
    assert_eq!(read::<f32>(grad(&x, |x| gpu.request("copy").operand(x).run()?.sum(..))), [1.0; 6]);
    let scaled = grad(&x, |x| gpu.request("first").operand(x).operand(0.25).run()?.sum(..));
    assert_eq!(read::<f32>(scaled), [0.25; 6]);
    // The rule holds the context, which would keep the device open.
    gpu.configure(|registry| add_rule(registry, "copy", Rule::new())).unwrap();
}

#[test]
fn a_reference_that_allows_anything_passes_nothing() {
    let failure = Check::new("copy").shape([3]).cases(2).run(&extended()).unwrap_err();
    assert!(failure.to_string().contains("nothing was checked"), "{failure}");
}
