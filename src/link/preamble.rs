//! What a linked module declares before its types: capabilities, extensions, the memory model, the entry point and its modes.

use super::instruction::{bare, is, is_variable};
use super::{Dialect, Needs, images, products, survey};
use crate::device::Feature;
use rspirv::dr::{Instruction, Module, Operand::IdRef, Operand::LiteralBit32};
use rspirv::spirv::{
    AddressingModel, Capability, ExecutionMode, ExecutionModel, MemoryModel, Op, StorageClass, Word,
};

/// Declares what the finished code of `module` `needs`, with the function `entry` as its `main` and workgroups of the extents `group`.
pub(super) fn declare(
    module: &mut Module,
    entry: Word,
    group: [u32; 3],
    needs: Needs,
    dialect: Dialect,
) {
    module.execution_modes.push(mode(entry, ExecutionMode::LocalSize, &group));
    let mut capabilities = ask_for_ieee_floats(module, entry, dialect);
    capabilities.push(Capability::Shader);
    let (of_products, extensions) = products::declarations(module, needs);
    capabilities.extend(of_products);
    module.extensions.extend(extensions.into_iter().map(extension));
    let globals = &module.types_global_values;
    // Every device takes this one. Which formats it allows is asked for each image.
    if globals.iter().any(images::is_storage_type) {
        capabilities.push(Capability::StorageImageExtendedFormats);
    }
    let optional = survey::CAPABILITIES.iter().filter(|&&(_, feature)| needs.includes(feature));
    capabilities.extend(optional.map(|&(capability, _)| capability));
    module.capabilities =
        capabilities.into_iter().map(|own| bare(Op::Capability, vec![own.into()])).collect();

    let mut entry_point = vec![ExecutionModel::GLCompute.into(), IdRef(entry), "main".into()];
    let built_ins = globals.iter().filter(|global| is_variable(global, StorageClass::Input));
    entry_point.extend(built_ins.filter_map(|built_in| built_in.result_id).map(IdRef));
    module.entry_points.push(bare(Op::EntryPoint, entry_point));
    let model = if needs.includes(Feature::CooperativeMatrix) {
        MemoryModel::Vulkan
    } else {
        MemoryModel::GLSL450
    };
    module.memory_model =
        Some(bare(Op::MemoryModel, vec![AddressingModel::Logical.into(), model.into()]));
}

/// Adds each float control that the device offers for a width that `module` uses. Returns the capabilities that those take.
fn ask_for_ieee_floats(module: &mut Module, entry: Word, dialect: Dialect) -> Vec<Capability> {
    let floats = module.types_global_values.iter().filter(|global| is(global, Op::TypeFloat));
    let widths: Vec<_> = floats.filter_map(|float| float.operands.first()).collect();
    let mut capabilities = Vec::new();
    for (control, capability, offered) in dialect.float_modes() {
        for (width, is_offered) in [32, 64].into_iter().zip(offered) {
            if is_offered && widths.contains(&&LiteralBit32(width)) {
                module.execution_modes.push(mode(entry, control, &[width]));
                capabilities.push(capability);
                module.extensions = vec![extension("SPV_KHR_float_controls")];
            }
        }
    }
    capabilities.dedup();
    capabilities
}

fn mode(entry: Word, mode: ExecutionMode, values: &[u32]) -> Instruction {
    let mut operands = vec![IdRef(entry), mode.into()];
    operands.extend(values.iter().copied().map(LiteralBit32));
    bare(Op::ExecutionMode, operands)
}

fn extension(name: &str) -> Instruction {
    bare(Op::Extension, vec![name.into()])
}
