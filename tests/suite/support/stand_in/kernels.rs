//! What a stand-in makes of kernels: it counts their parts, and gives them its own arithmetic.

use super::{Address, StandIn, slice};
use ash::vk;
use rspirv::binary::Assemble;
use rspirv::dr::{Instruction, Module, Operand, Operand::IdRef};
use rspirv::spirv::{Decoration, LoopControl, Op, Word};
use std::collections::HashSet;

type Callbacks<'a> = *const vk::AllocationCallbacks<'a>;

/// As far off as an f32 quotient may be.
const ROUGHNESS: f64 = 1.0 + 2.5 * f32::EPSILON as f64;
/// The numbers of two functions in GLSL.std.450.
const SQRT: u32 = 31;
const FMA: u32 = 50;

pub(super) fn functions() -> Vec<(&'static str, Address)> {
    vec![
        ("vkCreateDescriptorSetLayout", create_set_layout as _),
        ("vkCreatePipelineCache", create_cache as _),
        ("vkCreateShaderModule", create_module as _),
    ]
}

unsafe extern "system" fn create_set_layout(
    device: vk::Device,
    info: *const vk::DescriptorSetLayoutCreateInfo<'_>,
    callbacks: Callbacks<'_>,
    layout: *mut vk::DescriptorSetLayout,
) -> vk::Result {
    // SAFETY: the arguments are those of the real function.
    unsafe {
        let bindings = slice((*info).p_bindings, (*info).binding_count).iter();
        let buffers =
            bindings.filter(|b| b.descriptor_type == vk::DescriptorType::STORAGE_BUFFER).count();
        StandIn::of(device)
            .note(|seen| seen.most_storage_buffers = seen.most_storage_buffers.max(buffers));
        call!(
            "vkCreateDescriptorSetLayout"
                as PFN_vkCreateDescriptorSetLayout(device, info, callbacks, layout)
        )
    }
}

unsafe extern "system" fn create_cache(
    device: vk::Device,
    info: *const vk::PipelineCacheCreateInfo<'_>,
    callbacks: Callbacks<'_>,
    cache: *mut vk::PipelineCache,
) -> vk::Result {
    // SAFETY: the arguments are those of the real function.
    unsafe {
        let dangles = (*info).initial_data_size == 0 && !(*info).p_initial_data.is_null();
        StandIn::of(device).note(|seen| seen.dangling_cache_data |= dangles);
        call!("vkCreatePipelineCache" as PFN_vkCreatePipelineCache(device, info, callbacks, cache))
    }
}

unsafe extern "system" fn create_module(
    device: vk::Device,
    info: *const vk::ShaderModuleCreateInfo<'_>,
    callbacks: Callbacks<'_>,
    created: *mut vk::ShaderModule,
) -> vk::Result {
    let stand_in = StandIn::of(device);
    // SAFETY: it is the argument of the real function.
    let words = unsafe { slice((*info).p_code, (*info).code_size as u32 / 4) };
    let mut module = rspirv::dr::load_words(words).unwrap();
    let count =
        |opcode| module.all_inst_iter().filter(|found| found.class.opcode == opcode).count();
    stand_in.note(|seen| {
        seen.most_functions = seen.most_functions.max(module.functions.len());
        seen.unfolded_constants += count(Op::SpecConstantOp) + count(Op::SpecConstantComposite);
        seen.wide_products += count(Op::UMulExtended);
        for function in &module.functions {
            let own =
                |opcode| function.all_inst_iter().filter(move |found| found.class.opcode == opcode);
            let ballots = own(Op::GroupNonUniformBallot).count();
            seen.ballots += ballots;
            seen.branches_among_ballots += ballots.min(1) * own(Op::SelectionMerge).count();
            let asks = |merge: &&Instruction| merge.operands.contains(&LoopControl::UNROLL.into());
            let is_fma =
                |call: &Instruction| call.operands[1] == Operand::LiteralExtInstInteger(FMA);
            if own(Op::ExtInst).any(is_fma) || own(Op::ControlBarrier).count() > 0 {
                seen.loops_to_unroll += own(Op::LoopMerge).filter(asks).count();
            }
        }
    });
    if stand_in.model.has_rough_float64 {
        roughen_float64(&mut module);
    }
    if stand_in.model.loses_sign_of_zero {
        add_zero_to_precise_products(&mut module);
    }
    // Without this, the real driver rewrites arithmetic, as fast math would.
    if stand_in.seen().safe_math {
        mark_all_arithmetic(&mut module);
    }
    let words = module.assemble();
    let info = vk::ShaderModuleCreateInfo::default().code(&words);
    // SAFETY: the module is still valid, and has the same interface.
    unsafe {
        call!("vkCreateShaderModule" as PFN_vkCreateShaderModule(device, &info, callbacks, created))
    }
}

fn roughen_float64(module: &mut Module) {
    let is_double = |global: &&Instruction| {
        global.class.opcode == Op::TypeFloat && global.operands[0] == Operand::LiteralBit32(64)
    };
    let Some(double) = module.types_global_values.iter().find(is_double) else { return };
    let double = double.result_id;
    let is_rough = |found: &Instruction| {
        let is_root = found.operands.get(1) == Some(&Operand::LiteralExtInstInteger(SQRT));
        found.result_type == double && (found.class.opcode == Op::FDiv || is_root)
    };
    let factor = Instruction::new(
        Op::Constant,
        None,
        None,
        vec![Operand::LiteralBit64(ROUGHNESS.to_bits())],
    );
    follow_with(module, is_rough, Op::FMul, &factor);
}

fn add_zero_to_precise_products(module: &mut Module) {
    let precise = precise_ids(module);
    let is_product = |found: &Instruction| {
        matches!(found.class.opcode, Op::FMul | Op::VectorTimesScalar)
            && found.result_id.is_some_and(|id| precise.contains(&id))
    };
    follow_with(
        module,
        is_product,
        Op::FAdd,
        &Instruction::new(Op::ConstantNull, None, None, vec![]),
    );
}

fn mark_all_arithmetic(module: &mut Module) {
    let (precise, opcodes) = (
        precise_ids(module),
        [Op::FAdd, Op::FSub, Op::FMul, Op::FDiv, Op::FNegate, Op::VectorTimesScalar],
    );
    let arithmetic = module.all_inst_iter().filter(|found| opcodes.contains(&found.class.opcode));
    let unmarked =
        arithmetic.filter_map(|found| found.result_id).filter(|id| !precise.contains(id));
    let marks: Vec<_> = unmarked.map(precise_mark).collect();
    module.annotations.extend(marks);
}

/// Replaces the result of each chosen instruction by `opcode` of that and `constant`, in its type.
fn follow_with(
    module: &mut Module,
    is_chosen: impl Fn(&Instruction) -> bool,
    opcode: Op,
    constant: &Instruction,
) {
    let bound = &mut module.header.as_mut().unwrap().bound;
    for block in module.functions.iter_mut().flat_map(|function| &mut function.blocks) {
        for mut instruction in std::mem::take(&mut block.instructions) {
            if is_chosen(&instruction) {
                let (kind, first, second) = (instruction.result_type, *bound, *bound + 1);
                *bound += 2;
                let result = instruction.result_id.replace(first);
                block.instructions.push(instruction);
                module.annotations.push(precise_mark(first));
                module.types_global_values.push(Instruction {
                    result_type: kind,
                    result_id: Some(second),
                    ..constant.clone()
                });
                instruction =
                    Instruction::new(opcode, kind, result, vec![IdRef(first), IdRef(second)]);
            }
            block.instructions.push(instruction);
        }
    }
}

fn precise_mark(id: Word) -> Instruction {
    Instruction::new(
        Op::Decorate,
        None,
        None,
        vec![IdRef(id), Operand::Decoration(Decoration::NoContraction)],
    )
}

fn precise_ids(module: &Module) -> HashSet<Word> {
    let ids =
        module.annotations.iter().filter_map(|mark| Some((mark.operands[0].id_ref_any()?, mark)));
    ids.filter(|&(id, mark)| *mark == precise_mark(id)).map(|(id, _)| id).collect()
}
