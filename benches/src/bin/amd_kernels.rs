//! Links the main GPU-shaped kernels on lavapipe, and has AMD's compiler build them. RADV needs no GPU
//! for that, but it then has no memory, so no context can run on it. `scripts/amd_check.py` runs this,
//! and reads what RADV prints.

#[path = "../../../tests/suite/support/listener.rs"]
mod listener;

use ash::vk;
use listener::Listener;
use std::error::Error;
use std::sync::Mutex;
use tracing::field::{Field, Visit};
use vkarray::{Accuracy, Context, DType, DeviceKind, Reduce, Restrictions};

static LINKED: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());

/// Keeps the SPIR-V that the library's trace events carry.
#[derive(Clone, Copy)]
struct Keeper;

impl Visit for Keeper {
    fn record_bytes(&mut self, _: &Field, spirv: &[u8]) {
        LINKED.lock().unwrap().push(spirv.to_vec());
    }

    fn record_debug(&mut self, _: &Field, _: &dyn std::fmt::Debug) {}
}

/// The name and the first kernel of each call.
fn link() -> vkarray::Result<Vec<(String, Vec<u8>)>> {
    let mut kernels = Vec::new();
    let calls = [("sum", Accuracy::Fast), ("var", Accuracy::Fast), ("sum", Accuracy::Exact)];
    let mut note =
        |name: String, call: &dyn Fn(&vkarray::Array) -> vkarray::Result<vkarray::Array>| {
            let gpu = Context::builder()
                .device("llvmpipe")
                .restrict(Restrictions::new().kind(DeviceKind::DiscreteGpu))
                .build()?;
            let x = gpu.zeros([4096, 4096], DType::F32)?;
            LINKED.lock().unwrap().clear();
            gpu.warm_up(|| call(&x))?;
            kernels.push((name, LINKED.lock().unwrap().swap_remove(0)));
            Ok::<_, vkarray::Error>(())
        };
    for (operation, level) in calls {
        for (name, axes) in [("all", &[0, 1][..]), ("rows", &[1]), ("cols", &[0])] {
            note(format!("{level}-{operation}-{name}"), &|x| {
                x.reduce(operation, Reduce::over(axes).accuracy(level))
            })?;
        }
    }
    note("scalar-mul".to_owned(), &|x| (x * 2.5).eval())?;
    note("bias-add".to_owned(), &|x| (x + x.index(0, 0)?).eval())?;
    note("row-broadcast".to_owned(), &|x| {
        let add = x.context().request("add").operand(x).operand(x.index(0, 0)?);
        add.algorithm("row-broadcast-wide").run()
    })?;
    note("subgroup-tree".to_owned(), &|x| {
        x.context().request("var").operand(x).reduce(1).algorithm("subgroup-tree").run()
    })?;
    Ok(kernels)
}

fn main() -> Result<(), Box<dyn Error>> {
    tracing::subscriber::set_global_default(Listener(Keeper))?;
    let (kernels, stage) = (link()?, vk::ShaderStageFlags::COMPUTE);
    let storage = vk::DescriptorSetLayoutBinding::default()
        .descriptor_type(vk::DescriptorType::STORAGE_BUFFER)
        .descriptor_count(1);
    let bindings = [0, 1, 2].map(|binding| storage.binding(binding).stage_flags(stage));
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
        for (name, spirv) in kernels {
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
