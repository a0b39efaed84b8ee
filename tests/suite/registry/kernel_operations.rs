//! Operations that are made of a kernel and a reference, and shaders that are reloaded.

use crate::device::kernels::named::{SHIFT, kernel};
use crate::support::{floats, gpu, interposer, read, try_shader};
use ash::vk;
use std::cell::Cell;
use std::time::Duration;
use vkarray::DType::{F32, I32};
use vkarray::conformance::Check;
use vkarray::extend::{Estimate, Family, Kernel, KernelOperation, Parameter, Point, Shader};
use vkarray::tune::{Calls, Tuner};
use vkarray::{Context, Error, Padding, Result};

fn shifted(point: &Point<'_>) -> Estimate {
    let ([x, y], by) = (point.place(), point.parameter::<Vec<i64>>("by"));
    Estimate::exact(point.at("x", [x + by[0] as isize, y + by[1] as isize]))
}

#[track_caller]
fn passes(check: Check, gpu: &Context) -> String {
    check.run(gpu).unwrap_or_else(|failure| panic!("{failure}")).to_string()
}

#[test]
fn a_reference_sees_the_borders_and_the_axes_that_the_kernel_does() {
    let gpu = gpu();
    for (name, border) in
        [("rolled", Padding::Wrap), ("mirrored", Padding::Symmetric), ("filled", 7.into())]
    {
        let kernel = kernel("grid_2d", SHIFT).border("x", border).unwrap();
        gpu.configure(|registry| {
            KernelOperation::new(name, kernel.clone(), shifted).register(registry)
        })
        .unwrap();
        passes(Check::new(name).cases(3), &gpu);
    }
    let x = gpu.array(&[1.0f32, 2.0, 3.0, 4.0], [2, 1, 2]).unwrap();
    let request = gpu.request("rolled").operand(&x).parameter("by", [0, 1]);
    assert_eq!(read::<f32>(request.clone().reduce([0, 1]).run()), [3.0, 4.0, 1.0, 2.0]);
    assert!(request.axis(0).run().unwrap_err().to_string().contains("takes 2 of the axes"));
}

/// Counts, for each row, the products of its elements and a vector that fall in each of `bins` classes.
fn counting() -> KernelOperation {
    let source = "layout(local_size_x = 4) in; VKA_INPUT(int, x); VKA_INPUT(int, factors); VKA_ATOMIC(counts); VKA_GRID_OF(x);
        void main() {
            int at = vka_invocation();
            if (at < vka_shape(x)) vka_add_to(counts, vka_at(x, at) * vka_at(factors, at), 1u);
        }";
    let counted = |point: &Point<'_>| {
        let ([bin], [length]) = (point.place(), point.shape("x"));
        Estimate::exact(
            (0..length)
                .filter(|&at| point.at("x", [at]) * point.at("factors", [at]) == bin as f64)
                .count() as u64,
        )
    };
    let operation = KernelOperation::new("counting", kernel("grid_1d", source), counted)
        .shapes("(n), (n) -> (bins)");
    operation
        .parameter(Parameter::integer("bins").within(1..=9))
        .valid_values("x", 0.0..=3.0)
        .valid_values("factors", -1.0..=3.0)
}

#[test]
fn shapes_give_the_results_check_the_calls_and_steer_the_kit() {
    let gpu = gpu();
    gpu.configure(|registry| counting().register(registry)).unwrap();
    let (x, factors) = (gpu.array(&[0, 1, 1, 2, 1, 0], [2, 3]).unwrap(), gpu.vector(&[1, 2, 2]));
    let request = gpu.request("counting").operand(&x).parameter("bins", 3);
    let counts = gpu.ones([2, 3], vkarray::DType::U32).unwrap();
    request.clone().operand(&factors).run_into(&counts).unwrap();
    assert_eq!(floats(&counts), [1.0, 0.0, 2.0, 1.0, 0.0, 2.0]);
    let misfit = request.clone().operand(gpu.vector(&[1, 2])).run().unwrap_err().to_string();
    assert!(misfit.contains("the shapes [2, 3], [2] do not fit (n),(n)->(bins)"), "{misfit}");
    assert!(
        request
            .operand(factors.cast(F32))
            .run()
            .unwrap_err()
            .to_string()
            .contains("does not take f32 as input 1")
    );
    let report = passes(Check::new("counting").dtypes(&[I32]).cases(12), &gpu);
    assert!(report.contains("passed 12 calls"), "{report}");
}

#[test]
fn the_kit_lengthens_a_result_whose_extents_are_worked_out_or_are_parameters() {
    let source = "layout(local_size_x = 8) in; VKA_INPUT(float, x); VKA_OUTPUT(float, y);
        void main() { vka_set(y, vka_invocation(), vka_workgroup() > 0 ? 0.0 : vka_at(x, 2 * vka_invocation())); }";
    let every_second =
        |point: &Point<'_>| Estimate::exact(point.at("x", point.place::<1>().map(|at| 2 * at)));
    let (gpu, wrong) = (gpu(), kernel("grid_1d", source));
    gpu.configure(|registry| {
        let operation = |name| KernelOperation::new(name, wrong.clone(), every_second);
        operation("halved").shapes("(n)->(n/2)").register(registry)?;
        operation("cut")
            .shapes("(n)->(kept)")
            .parameter(Parameter::integer("kept"))
            .register(registry)
    })
    .unwrap();
    for (name, smallest) in [("halved", "[17] -> f32 [9]"), ("cut", "kept=9 -> f32 [9]")] {
        let report = Check::new(name).run(&gpu).unwrap_err().to_string();
        assert!(report.contains(smallest), "{report}");
    }
}

#[test]
fn a_batch_of_operands_with_fewer_axes_than_the_grid_stays_a_batch() {
    let source = "layout(local_size_x = 4) in; VKA_INPUT(float, scale); VKA_INPUT(float, row); VKA_INPUT(float, column); VKA_OUTPUT(float, y);
        void main() {
            ivec2 at = vka_invocation();
            vka_set(y, at, vka_at(scale, ivec2(0)) * vka_at(row, ivec2(at.x, 0)) + vka_at(column, ivec2(at.y, 0)));
        }";
    let outer = |point: &Point<'_>| {
        let [x, y] = point.place();
        Estimate::of_sum([
            point.at("scale", [0, 0]) * point.at("row", [x, 0]),
            point.at("column", [y, 0]),
        ])
    };
    let (gpu, kernel) = (gpu(), kernel("grid_2d", source));
    gpu.configure(|registry| {
        KernelOperation::new("outer", kernel.clone(), outer)
            .shapes("(),(n),(m)->(m,n)")
            .register(registry)
    })
    .unwrap();
    let rows = gpu.array(&[1.0f32, 2.0, 3.0, 4.0], [2, 2]).unwrap();
    let result = gpu
        .request("outer")
        .operand(2)
        .operand(&rows)
        .operand(gpu.vector(&[0.0f32, 10.0]))
        .run()
        .unwrap();
    assert_eq!(
        (result.shape(), floats(&result)),
        (&[2, 2, 2][..], vec![2.0, 4.0, 12.0, 14.0, 6.0, 8.0, 16.0, 18.0])
    );
    passes(Check::new("outer").dtypes(&[F32]).cases(6), &gpu);
}

#[test]
fn what_does_not_fit_the_kernel_is_refused_at_registration_or_named_by_the_kit() {
    let (gpu, shift) = (gpu(), kernel("grid_2d", SHIFT));
    let refusal = |change: &dyn Fn(KernelOperation) -> KernelOperation| {
        let operation = || change(KernelOperation::new("shifted", shift.clone(), shifted));
        gpu.configure(|registry| operation().register(registry)).unwrap_err().to_string()
    };
    for (shapes, words) in [
        ("(m,n)", "not of the form"),
        ("(m,,n)->(m,n)", "not of the form"),
        ("(m),(n)->(m,n)", "which are 1 and 1"),
        ("(m,n)->(m,k)", "`k` is no extent of an input"),
        ("(l,m,n)->(m,n)", "more axes than the kernel's 2"),
    ] {
        assert!(refusal(&|own| own.shapes(shapes)).contains(words), "{shapes}");
    }
    assert!(refusal(&|own| own.parameter(Parameter::flag("bye"))).contains("the parameter `bye`"));
    assert!(refusal(&|own| own.valid_values("z", 0.0..=1.0)).contains("no input `z`"));
    assert!(
        refusal(&|own| own.family(Family::new().axis("TILE", [1]))).contains("no constant `TILE`")
    );
    let built_in = gpu.configure(|registry| {
        KernelOperation::new("sum", shift.clone(), shifted).replace(registry)
    });
    assert!(built_in.is_err());

    type Reference = fn(&Point<'_>) -> f64;
    let mistakes: [(Reference, _); 3] = [
        (|point| point.at("z", [0, 0]), "its reference reads `z`, which is no input"),
        (|point| point.at("x", [0]), "its reference has 1 coordinates, and its kernel 2"),
        (|point| point.parameter("bye"), "cannot read the parameter bye"),
    ];
    for (number, (mistake, words)) in mistakes.into_iter().enumerate() {
        let name = format!("mistake_{number}");
        gpu.configure(|registry| {
            KernelOperation::new(&name, shift.clone(), move |point| Estimate::exact(mistake(point)))
                .register(registry)
        })
        .unwrap();
        let report = Check::new(&name).cases(2).shape([2, 2]).run(&gpu).unwrap_err().to_string();
        assert!(report.contains(words), "{report}");
    }
}

/// Counts this thread's calls of `vkDestroyPipeline`.
struct Destructions;

thread_local! {
    static DESTROYED: Cell<u32> = const { Cell::new(0) };
}

impl interposer::Interposer for Destructions {
    fn functions() -> Vec<(&'static str, interposer::Address)> {
        unsafe extern "system" fn destroy(
            device: vk::Device,
            pipeline: vk::Pipeline,
            allocator: *const vk::AllocationCallbacks<'_>,
        ) {
            DESTROYED.set(DESTROYED.get() + 1);
            // SAFETY: the arguments are those of the real function.
            unsafe {
                interposer::real::<vk::PFN_vkDestroyPipeline>("vkDestroyPipeline")(
                    device, pipeline, allocator,
                )
            }
        }
        vec![("vkDestroyPipeline", destroy as _)]
    }
}

#[test]
fn a_reloaded_shader_takes_the_place_of_the_old_ones_pipelines_and_timings() {
    // SAFETY: it is the system's loader, with a function in front that passes its call on.
    let loader = unsafe {
        vkarray::embed::Loader::from_function(interposer::get_instance_proc_addr::<Destructions>())
    };
    let gpu = crate::support::builder(|none| none).loader(loader.unwrap()).build().unwrap();
    let scaling = |factor: f64| -> Result<KernelOperation> {
        let source = format!("#version 450\n#include <vkarray/grid_1d.glsl>\nVKA_INPUT(float, x); VKA_OUTPUT(float, y);
            void main() {{ vka_set(y, vka_invocation(), {factor:?} * vka_at(x, vka_invocation())); }}");
        Ok(KernelOperation::new("scaled", Kernel::linked(&try_shader(&source)?)?, move |point| {
            Estimate::exact(factor * point.at::<1>("x", point.place()))
        }))
    };
    gpu.configure(|registry| scaling(2.0)?.register(registry)).unwrap();
    let request = gpu.request("scaled").operand(gpu.array(&[1.0f32, 2.0], [2]).unwrap());
    Tuner::new(&gpu)
        .budget(Duration::MAX)
        .run(&Calls::of(&request).unwrap())
        .unwrap()
        .profile
        .load(&gpu);
    // The third call keeps its plan, and with that the pipeline.
    (0..3).for_each(|_| assert_eq!(read::<f32>(request.run()), [2.0, 4.0]));

    gpu.configure(|registry| scaling(2.0)?.replace(registry)).unwrap();
    assert_eq!((DESTROYED.get(), request.explain().unwrap().timings().len()), (1, 1));
    let (_result, mut old) = gpu.capture(|| request.run()).unwrap();
    gpu.configure(|registry| scaling(4.0)?.replace(registry)).unwrap();
    assert_eq!(
        (read::<f32>(request.run()), request.explain().unwrap().timings().len()),
        (vec![4.0, 8.0], 0)
    );
    old.replay().and_then(|()| gpu.sync()).unwrap();
    assert_eq!(DESTROYED.get(), 1);
    drop(old);
    assert_eq!(DESTROYED.get(), 2);
}

#[test]
fn bytes_that_are_not_spirv_for_vulkan_1_1_are_refused() {
    let later_version = [0x0723_0203u32, 0x0001_0600, 0, 1, 0].map(u32::to_le_bytes).concat();
    for (bytes, words) in [
        (&b"#version 450"[..], "not SPIR-V"),
        (b"", "not SPIR-V"),
        (&later_version, "SPIR-V 1.6"),
        (&later_version[..6], "malformed"),
    ] {
        // SAFETY: these bytes are refused.
        let error = unsafe { Shader::from_spirv("loaded", bytes) }.unwrap_err();
        assert!(
            matches!(&error, Error::InvalidShader { name, cause } if name == "loaded" && cause.contains(words)),
            "{error}"
        );
    }
}
