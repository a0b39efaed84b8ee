//! Changing the registry from outside, and what happens when outside code is wrong.

use crate::support::{assert_conforms, gpu, read, restricted, shader};
use vkarray::conformance::Check;
use vkarray::extend::*;
use vkarray::{Context, DType, Error, Registry, Result};

const RUNNING_SUM: &str = "#version 450
    layout(push_constant) uniform Params { uint count, from_at, from_stride, to_at; };
    layout(binding = 0) readonly buffer From { int from[]; };
    layout(binding = 1) writeonly buffer To { int to[]; };
    void main() {
        int total = 0;
        for (uint i = 0u; i < count; i++) to[to_at + i] = total += from[from_at + i * from_stride];
    }";

struct RunningSum;

impl Operation for RunningSum {
    fn name(&self) -> &str {
        "running_sum"
    }

    fn result(&self, input: &Input, _: &Options) -> Result<(Vec<usize>, DType)> {
        Ok((input.shape().to_vec(), input.dtype()))
    }

    fn reference(&self, _: &Call<'_>, elements: &[Estimate]) -> Vec<Estimate> {
        let add = |total: &mut i32, x: &Estimate| {
            *total = total.wrapping_add(x.value().to_integer() as i32);
            Some(Estimate::exact(*total))
        };
        elements.iter().scan(0, add).collect()
    }
}

fn running_sum(registry: &mut Registry) -> Result<()> {
    let kernel = Kernel::new(shader(RUNNING_SUM), &[Usage::Read, Usage::Write], 4)?;
    let serial = AlgorithmBuilder::new("serial")
        .suitability(|call| {
            let checks = call.validate().rank(1).dtype(&[DType::I32]).unsplit();
            checks
                .require(call.output().layout().is_contiguous(), "the output has gaps")
                .score(Score::Okay)
        })
        .record(move |call, encoder| {
            let (x, y, device) = (&call.operands()[0], call.output(), call.device());
            let params = [
                x.layout().len(),
                x.binding_offset(device),
                x.layout().strides()[0] as usize,
                y.binding_offset(device),
            ];
            encoder.dispatch(&kernel, &[x, y], &params.map(|param| param as u32), 1)
        });
    registry.add_operation(RunningSum)?;
    registry.add_algorithm("running_sum", serial)
}

#[test]
fn a_whole_kernel_serves_a_new_kind_of_operation() {
    let gpu = restricted(|r| r.max_binding_range(4096));
    gpu.configure(running_sum).unwrap();
    let x = gpu.arange(0, 10_000, 1, DType::I32).unwrap();
    let request = gpu.request("running_sum").operand(x.slice(0, 9001..9004).unwrap() - 9000);
    assert_eq!(read::<i32>(request.run()), [1, 3, 6]);
    assert_conforms(&gpu.request("running_sum").operand(x.slice(0, 9001..9100).unwrap()));
    Check::new("running_sum")
        .algorithm("serial")
        .dtypes(&[DType::I32])
        .cases(20)
        .run(&gpu)
        .unwrap();
    let refusal = gpu.request("running_sum").operand(&x).run().unwrap_err();
    assert!(
        matches!(refusal, Error::NoAlgorithm { .. })
            && refusal.to_string().contains("cannot be split"),
        "{refusal}"
    );
}

#[test]
fn an_extension_that_fails_stops_the_build_and_a_failed_change_changes_nothing() {
    let twice = Context::builder().extension(running_sum).extension(running_sum).build();
    assert_eq!(twice.unwrap_err(), Error::DuplicateName { name: "running_sum".to_owned() });
    let gpu = gpu();
    let orphan = || AlgorithmBuilder::new("orphan").record(|_, _| Ok(()));
    let change = gpu
        .configure(|registry| running_sum(registry).and(registry.add_algorithm("mode", orphan())));
    assert!(matches!(change, Err(Error::UnknownOperation { .. })));
    assert!(!gpu.registry().operations().contains(&"running_sum"));
}

#[test]
fn algorithms_can_be_disabled_and_replaced() {
    let gpu = gpu();
    let request = gpu.request("sum").operand(gpu.vector(&[1.0f32, 2.0]));
    let choice = || request.explain().unwrap().into_choice().unwrap();
    let usual = choice();
    gpu.configure(|registry| registry.set_enabled("sum", &usual, false)).unwrap();
    assert_ne!(choice(), usual);
    assert!(request.explain().unwrap().to_string().contains("it is disabled"));
    assert_eq!(read::<f32>(request.run()), [3.0]);
    gpu.configure(|registry| registry.set_enabled("sum", &usual, true)).unwrap();
    assert_eq!(choice(), usual);

    let mean_instead = |name: &str| {
        AlgorithmBuilder::new(name).suitability(|_| Ok(Score::Perfect)).record(|call, encoder| {
            encoder
                .call("mean", call.input().clone(), call.options(), Some(call.output()))
                .map(drop)
        })
    };
    let before = gpu.algorithms("sum");
    gpu.configure(|registry| registry.replace_algorithm("sum", mean_instead(&usual))).unwrap();
    assert_eq!((read::<f32>(request.run()), choice()), (vec![1.5], usual));
    assert!(before.iter().all(|name| gpu.algorithms("sum").contains(name)));
    let absent =
        gpu.configure(|registry| registry.replace_algorithm("sum", mean_instead("absent")));
    assert!(matches!(absent, Err(Error::UnknownAlgorithm { .. })));
}

#[test]
fn a_kernel_is_checked_against_its_spirv() {
    let refusal = |source: &str, buffers: &[Usage], params| match Kernel::new(
        shader(source),
        buffers,
        params,
    ) {
        Err(Error::InvalidShader { cause, .. }) => cause,
        other => panic!("{other:?}"),
    };
    assert!(refusal(RUNNING_SUM, &[Usage::Read], 4).contains("its buffers are [Read, Write]"));
    assert!(refusal(RUNNING_SUM, &[Usage::Read, Usage::Read], 4).contains("its buffers are"));
    assert!(
        refusal(RUNNING_SUM, &[Usage::Read, Usage::Write], 3)
            .contains("4 words of parameters, not 3")
    );
    assert!(
        refusal(&RUNNING_SUM.replace("binding = 1", "binding = 2"), &[], 4)
            .contains("skips binding 1")
    );
    assert!(
        refusal(&RUNNING_SUM.replace("binding = 1", "set = 1, binding = 1"), &[], 4)
            .contains("set 0")
    );
    assert!(
        refusal(
            &RUNNING_SUM.replace("to_at;", "to_at, more[40];"),
            &[Usage::Read, Usage::Write],
            44
        )
        .contains("above 32")
    );
    let wide = "#version 450\n#extension GL_ARB_gpu_shader_int64 : require\nvoid main() { int64_t x = 1; }";
    assert!(crate::support::try_shader(wide).unwrap_err().to_string().contains("Int64"));
    assert!(Kernel::for_each_index(shader(RUNNING_SUM), &[Usage::Read, Usage::Write]).is_err());
}

#[test]
fn malformed_spirv_and_missing_functions_are_refused_at_registration() {
    // SAFETY: these bytes do not parse.
    static JUNK: Shader = unsafe { Shader::new("junk", b"not a module") };
    static OF_JUNK: Function = Function::new("f", 1, Typing::Float, &[&JUNK], |x, _| x[0]);
    let gpu = gpu();
    assert!(
        matches!(Kernel::new(&JUNK, &[], 0), Err(Error::InvalidShader { name, .. }) if name == "junk")
    );
    assert!(matches!(
        gpu.configure(|registry| add_function(registry, &OF_JUNK)),
        Err(Error::InvalidShader { .. })
    ));

    let shaders =
        vec![shader("#version 450\nvka_export float f_f32(float by_pointer) { return 1.0; }")]
            .leak();
    let function =
        |name| &*Box::leak(Box::new(Function::new(name, 1, Typing::Float, shaders, |x, _| x[0])));
    assert!(
        gpu.configure(|registry| add_function(registry, function("g")))
            .unwrap_err()
            .to_string()
            .contains("g_f32")
    );
    assert!(
        gpu.vector(&[1.0f32])
            .map(function("f"))
            .eval()
            .unwrap_err()
            .to_string()
            .contains("`const`")
    );
}

#[test]
fn a_kernel_with_doubles_runs_on_a_device_without_them() {
    let source = "#version 450\n#include <vkarray/for_each_index.glsl>
        layout(binding = 0) buffer X { double x; }; void body(const uvec2 index) { x *= x; }";
    let kernel = Kernel::for_each_index(shader(source), &[Usage::Write]).unwrap();
    assert!(kernel.needs().includes(Feature::Float64));
    let gpu = restricted(|r| r.without_float64());
    let x = gpu.vector(&[0.1f64]);
    gpu.for_each_index(&kernel, [1], &[&x], &[]).unwrap();
    assert_eq!(x.to_vec::<f64>().unwrap(), [0.1 * 0.1]);
}

#[test]
fn a_hook_that_fails_or_panics_records_nothing_and_leaves_the_context_working() {
    let gpu = gpu();
    let after_recording = |name: &str, then: fn() -> Result<()>| {
        AlgorithmBuilder::new(name)
            .record(move |call, encoder| encoder.map(call, Walk::new(8)).and_then(|()| then()))
    };
    let maps = |call: &Call<'_>, encoder: &mut Encoder<'_>| encoder.map(call, Walk::new(8));
    gpu.configure(|registry| {
        registry.add_algorithm(
            "add",
            after_recording("fails", || Err(Error::invalid("add", "second thoughts"))),
        )?;
        registry.add_algorithm("add", after_recording("panics", || panic!("oh no")))?;
        registry.add_algorithm(
            "add",
            AlgorithmBuilder::new("no-output").prepare(|_| Ok(())).record(maps),
        )?;
        registry.add_algorithm(
            "add",
            AlgorithmBuilder::new("wrong-output").prepare(|p| p.virtual_output()).record(maps),
        )?;
        let endless = AlgorithmBuilder::new("endless").record(|call, encoder| {
            encoder.call("add", call.input().clone(), call.options(), None).map(drop)
        });
        registry.add_algorithm("add", endless)?;
        let asks = AlgorithmBuilder::new("asks").suitability(|call| {
            if call.input().shape() == [1] { panic!("odd") } else { Ok(Score::Bad) }
        });
        registry.add_algorithm("add", asks.record(maps))
    })
    .unwrap();
    let x = gpu.vector(&[1, 2]);
    let add = |algorithm| gpu.request("add").operand(&x).operand(5).algorithm(algorithm);
    assert!(add("fails").run_into(&x).unwrap_err().to_string().contains("second thoughts"));
    assert!(
        matches!(add("panics").run_into(&x), Err(Error::AlgorithmFailed { cause, .. }) if cause.contains("oh no"))
    );
    assert!(matches!(add("no-output").run(), Err(Error::AlgorithmFailed { .. })));
    assert_eq!(add("wrong-output").run().unwrap_err(), Error::NotWritable);
    assert!(add("endless").run().unwrap_err().to_string().contains("without end"));
    assert!(matches!((gpu.vector(&[1]) + 1).eval(), Err(Error::AlgorithmFailed { .. })));
    assert_eq!(gpu.counters().dispatches, 0);
    assert_eq!(read::<i32>((&x + 1).eval()), [2, 3]);
}
