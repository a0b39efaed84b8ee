//! Links the main GPU-shaped kernels on lavapipe, and has AMD's compiler build them. RADV needs no GPU
//! for that, but it then has no memory, so no context can run on it. `scripts/amd_check.py` runs this,
//! and reads what RADV prints. `scripts/amd_budget.py` adds `--every`, for all functions and reductions.
//! `--general` gives those of the other operations.

#[path = "../linking.rs"]
mod linking;

use ash::vk;
use linking::{Linked, kernels_of};
use std::error::Error;
use vkarray::DType::{self, F32, F64, I32, I64};
use vkarray::extend::{Variant, functions};
use vkarray::{Accuracy, Context, DeviceKind, Reduce, Restrictions};

const DTYPES: [DType; 4] = [F32, F64, I32, I64];

/// Each with the line that goes before it.
type Kernels = Vec<(String, Linked)>;

fn open() -> vkarray::Result<Context> {
    let as_gpu = Restrictions::new().kind(DeviceKind::DiscreteGpu);
    Context::builder().device("llvmpipe").restrict(as_gpu).build()
}

fn described(name: &str, kind: &str, given: usize, kernel: Linked) -> (String, Linked) {
    (format!("{name} {kind} {} {} {given}", kernel.invocations, kernel.work), kernel)
}

/// Every function of every dtype, and the conversions among them.
fn maps() -> vkarray::Result<Kernels> {
    let (gpu, mut kernels) = (open()?, Kernels::new());
    for dtype in DTYPES {
        let x = gpu.zeros([4096], dtype)?;
        for function in functions::ALL {
            let operands = (0..function.arity()).map(|_| x.copy());
            let operands = operands.collect::<vkarray::Result<Vec<_>>>()?;
            let request =
                operands.iter().fold(gpu.request(function.name()), |request, x| request.operand(x));
            let request =
                request.algorithm("broadcast-wide").variant(Variant::default().with_width(4));
            if request.shape_and_dtype().is_err() {
                continue;
            }
            // From the GLSL: a pass for each bit of an exponent, or for each run of a quotient's digits.
            let passes = match dtype {
                F32 => (254 + 2 * 23usize).div_ceil(16),
                F64 => (2046 + 2 * 52usize).div_ceil(30),
                _ => 8 * dtype.size(),
            };
            let name = format!("{}-{dtype}", function.name());
            let linked = kernels_of(&gpu, || request.run())?;
            kernels
                .extend(linked.into_iter().map(|kernel| described(&name, "map", passes, kernel)));
        }
        for to in DTYPES {
            let linked = kernels_of(&gpu, || x.cast(to).eval())?;
            let name = format!("{dtype}-to-{to}");
            kernels.extend(linked.into_iter().map(|kernel| described(&name, "map", 0, kernel)));
        }
    }
    Ok(kernels)
}

/// Every reduction at every level: of rows that a team takes in one block, and of rows of one element.
fn reductions() -> vkarray::Result<Kernels> {
    let (gpu, mut kernels) = (open()?, Kernels::new());
    let registry = gpu.registry();
    let reduces =
        |name: &&str| registry.algorithms(name).is_ok_and(|all| all.contains(&"long-rows-wide"));
    for operation in registry.operations().into_iter().filter(reduces) {
        for (dtype, length) in DTYPES.into_iter().flat_map(|dtype| [(dtype, 1024), (dtype, 1)]) {
            let x = gpu.zeros([1024, length], dtype)?;
            for level in [Accuracy::Fast, Accuracy::Compensated, Accuracy::Exact] {
                let name = format!("{level}-{operation}-{dtype}-of-{length}");
                let request =
                    gpu.request(operation).operand(&x).reduce(Reduce::over(1).accuracy(level));
                let has_ledger = request.explain()?.into_choice()?.starts_with("exact-");
                for (position, kernel) in
                    kernels_of(&gpu, || request.run())?.into_iter().enumerate()
                {
                    kernels.push(match position {
                        // Any element of a block may miss the window.
                        0 if has_ledger => described(&name, "ledger", length.min(16), kernel),
                        _ if has_ledger => described(
                            &format!("{name}-settle"),
                            "settle",
                            words_of_a_sum(dtype),
                            kernel,
                        ),
                        // The digits of an integer mean.
                        _ => described(&format!("{name}-{position}"), "walk", 55, kernel),
                    });
                }
            }
        }
    }
    Ok(kernels)
}

/// On a ledger.
fn words_of_a_sum(dtype: DType) -> usize {
    match dtype {
        F64 => 68,
        F32 => 11,
        _ => 4,
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let kernels = match std::env::args().nth(1).as_deref() {
        Some("--every") => [maps()?, reductions()?].concat(),
        Some("--general") => linking::general_kernels(open)?,
        _ => linking::main_kernels(open)?,
    };
    let stage = vk::ShaderStageFlags::COMPUTE;
    let storage = vk::DescriptorSetLayoutBinding::default()
        .descriptor_type(vk::DescriptorType::STORAGE_BUFFER)
        .descriptor_count(1);
    let bindings = [0, 1, 2, 3, 4, 5].map(|binding| storage.binding(binding).stage_flags(stage));
    let pushed = [vk::PushConstantRange::default().stage_flags(stage).size(128)];
    let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
    let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_2);
    // SAFETY: plain set-up, with a layout that covers these kernels. The process ends right after.
    unsafe {
        let entry = ash::Entry::load()?;
        let instance = entry.create_instance(
            &vk::InstanceCreateInfo::default().application_info(&application),
            None,
        )?;
        let is_amd =
            |&physical: &_| instance.get_physical_device_properties(physical).vendor_id == 0x1002;
        let physical = instance
            .enumerate_physical_devices()?
            .into_iter()
            .find(is_amd)
            .ok_or("RADV is missing")?;
        let device = instance.create_device(
            physical,
            &vk::DeviceCreateInfo::default().queue_create_infos(&queues),
            None,
        )?;
        let sets = [device.create_descriptor_set_layout(
            &vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings),
            None,
        )?];
        let layout = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(&sets)
            .push_constant_ranges(&pushed);
        let layout = device.create_pipeline_layout(&layout, None)?;
        for (name, Linked { spirv, .. }) in kernels {
            eprintln!("KERNEL {name}");
            let code = ash::util::read_spv(&mut std::io::Cursor::new(spirv))?;
            let module = device
                .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&code), None)?;
            let main = vk::PipelineShaderStageCreateInfo::default()
                .stage(stage)
                .module(module)
                .name(c"main");
            let info = vk::ComputePipelineCreateInfo::default().stage(main).layout(layout);
            device
                .create_compute_pipelines(Default::default(), &[info], None)
                .map_err(|(_, code)| code)?;
        }
    }
    Ok(())
}
