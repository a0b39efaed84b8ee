//! Defines the placeholders for cooperative matrices and for dot products of bytes. Older compilers of GLSL know neither, so their
//! instructions are written here. `glsl/products/cooperative.comp` and `value.glsl` say what each placeholder does.

use super::Needs;
use super::instruction::{bare, ids, is, labelled, target};
use super::linker::{Linker, Unit};
use crate::device::Feature;
use crate::error::Result;
use rspirv::dr::{Function, Instruction, Module, Operand, Operand::IdRef, Operand::LiteralBit32};
use rspirv::spirv::{
    Capability, CooperativeMatrixLayout as Order, CooperativeMatrixOperands as Signs,
    CooperativeMatrixUse as Role, MemoryAccess, MemorySemantics, Op, PackedVectorFormat, Scope,
    StorageClass, Word,
};
use rustc_hash::FxHashSet;

/// The values of the shaders' constant `ELEMENTS`.
const HALVES: u32 = 0;
const SIGNED_BYTES: u32 = 1;

/// A subgroup's 2 × 2 matrices of sums, and as many of totals.
#[derive(Clone, Copy)]
pub(super) struct Accumulators([[Word; 4]; 2]);

/// A function under construction, all of whose parameters are `uint`.
struct Body<'a> {
    linker: &'a mut Linker,
    unit: Unit,
    instructions: Vec<Instruction>,
}

pub(super) fn is_placeholder(name: &str) -> bool {
    name == "vka_dot_bytes" || name.starts_with("vka_matrices_")
}

/// Adds the definition of the placeholder `name`, whose GLSL is `original`, and returns its id.
pub(super) fn define(
    linker: &mut Linker,
    unit: Unit,
    name: &str,
    original: &Function,
) -> Result<Word> {
    // A placeholder that uses the shared array mentions it, and nothing else.
    let array = original
        .all_inst_iter()
        .find(|own| is(own, Op::AccessChain))
        .and_then(|own| target(own, 0));
    let array = array.map(|id| linker.translate(unit, id)).transpose()?.unwrap_or_default();
    let (uint, parameters) =
        (linker.uint_type(), Vec::from_iter(original.parameters.iter().map(|_| linker.fresh_id())));
    let mut body = Body { linker, unit, instructions: Vec::new() };
    let mut result = body.linker.type_id(Op::TypeVoid, vec![]);
    match (name, &parameters[..]) {
        ("vka_matrices_multiply", &[a, b, c, d, stride]) => {
            body.multiply(array, [[a, b], [c, d]], stride)
        }
        ("vka_matrices_store", &[a, b, c, d, stride]) => body.store(array, [a, b, c, d], stride),
        ("vka_dot_bytes", &[a, b]) => {
            body.dot(a, b);
            result = uint;
        }
        _ => body.close(),
    }
    let Body { linker, mut instructions, .. } = body;
    instructions.extend((result != uint).then(|| bare(Op::Return, vec![])));
    let params = Vec::from_iter(parameters.into_iter().map(|id| (id, uint)));
    let block = labelled(linker.fresh_id(), instructions);
    Ok(linker.add_function(result, &params, vec![block]).id)
}

impl Body<'_> {
    fn emit(&mut self, opcode: Op, kind: Word, operands: Vec<Operand>) -> Word {
        let id = self.linker.fresh_id();
        self.instructions.push(Instruction::new(opcode, Some(kind), Some(id), operands));
        id
    }

    fn constant(&self, name: &str) -> u32 {
        self.linker.value_in(self.unit, name).unwrap_or(0)
    }

    fn dot(&mut self, a: Word, b: Word) {
        // The mixed instruction takes the signed factor first.
        let (opcode, factors) =
            match ["LEFT_IS_SIGNED", "RIGHT_IS_SIGNED"].map(|name| self.constant(name) != 0) {
                [false, false] => (Op::UDot, [a, b]),
                [true, true] => (Op::SDot, [a, b]),
                [true, false] => (Op::SUDot, [a, b]),
                [false, true] => (Op::SUDot, [b, a]),
            };
        let uint = self.linker.uint_type();
        let sum = self.emit(
            opcode,
            uint,
            [ids(&factors), vec![PackedVectorFormat::PackedVectorFormat4x8Bit.into()]].concat(),
        );
        self.instructions.push(bare(Op::ReturnValue, ids(&[sum])));
    }

    /// The type of the elements of the factors, or else of the sums.
    fn element(&mut self, role: Role) -> Word {
        let (elements, is_sum) = (self.constant("ELEMENTS"), role == Role::MatrixAccumulatorKHR);
        match elements {
            HALVES => {
                self.linker.type_id(Op::TypeFloat, vec![LiteralBit32(if is_sum { 32 } else { 16 })])
            }
            _ => self.linker.type_id(
                Op::TypeInt,
                vec![
                    LiteralBit32(if is_sum { 32 } else { 8 }),
                    LiteralBit32((elements == SIGNED_BYTES).into()),
                ],
            ),
        }
    }

    fn matrix(&mut self, role: Role) -> Word {
        let [side, depth] = ["SIDE", "DEPTH"].map(|name| self.constant(name));
        let [rows, columns] = match role {
            Role::MatrixAKHR => [side, depth],
            Role::MatrixBKHR => [depth, side],
            Role::MatrixAccumulatorKHR => [side, side],
        };
        let (element, [scope, rest @ ..]) = (
            self.element(role),
            [Scope::Subgroup as u32, rows, columns, role as u32].map(|own| self.linker.uint(own)),
        );
        self.linker.type_id(
            Op::TypeCooperativeMatrixKHR,
            [vec![IdRef(element), Operand::IdScope(scope)], ids(&rest)].concat(),
        )
    }

    fn zeros(&mut self) -> Word {
        let (element, matrix) =
            (self.element(Role::MatrixAccumulatorKHR), self.matrix(Role::MatrixAccumulatorKHR));
        let zero = self.linker.merge(
            Instruction::new(Op::Constant, Some(element), None, vec![LiteralBit32(0)]),
            vec![],
        );
        self.linker.merge(
            Instruction::new(Op::ConstantComposite, Some(matrix), None, ids(&[zero])),
            vec![],
        )
    }

    /// The variables of the sums, and of the totals. They start as zeros.
    fn accumulators(&mut self) -> [[Word; 4]; 2] {
        if self.linker.accumulators.is_none() {
            let (matrix, zeros) = (self.matrix(Role::MatrixAccumulatorKHR), self.zeros());
            let pointer = self
                .linker
                .type_id(Op::TypePointer, vec![StorageClass::Private.into(), IdRef(matrix)]);
            let variable = Instruction::new(
                Op::Variable,
                Some(pointer),
                None,
                vec![StorageClass::Private.into(), IdRef(zeros)],
            );
            let all = [[(); 4]; 2]
                .map(|each| each.map(|()| self.linker.add_global(variable.clone(), Vec::new())));
            self.linker.accumulators = Some(Accumulators(all));
        }
        self.linker.accumulators.map_or_else(Default::default, |own| own.0)
    }

    fn pointer(&mut self, array: Word, index: Word) -> Word {
        let uint = self.linker.uint_type();
        let kind =
            self.linker.type_id(Op::TypePointer, vec![StorageClass::Workgroup.into(), IdRef(uint)]);
        self.emit(Op::AccessChain, kind, ids(&[array, index]))
    }

    fn multiply(&mut self, array: Word, [lefts, rights]: [[Word; 2]; 2], stride: Word) {
        let mut load = |role, order: Order, index| {
            let (kind, pointer, order) =
                (self.matrix(role), self.pointer(array, index), self.linker.uint(order as u32));
            self.emit(
                Op::CooperativeMatrixLoadKHR,
                kind,
                [ids(&[pointer, order, stride]), vec![MemoryAccess::NON_PRIVATE_POINTER.into()]]
                    .concat(),
            )
        };
        let lefts = lefts.map(|index| load(Role::MatrixAKHR, Order::RowMajorKHR, index));
        let rights = rights.map(|index| load(Role::MatrixBKHR, Order::ColumnMajorKHR, index));
        let all_signed = Signs::MATRIX_A_SIGNED_COMPONENTS_KHR
            | Signs::MATRIX_B_SIGNED_COMPONENTS_KHR
            | Signs::MATRIX_C_SIGNED_COMPONENTS_KHR
            | Signs::MATRIX_RESULT_SIGNED_COMPONENTS_KHR;
        let (kind, signs) = (
            self.matrix(Role::MatrixAccumulatorKHR),
            (self.constant("ELEMENTS") == SIGNED_BYTES).then_some(all_signed.into()),
        );
        for (at, variable) in self.accumulators()[0].into_iter().enumerate() {
            let sum = self.emit(Op::Load, kind, ids(&[variable]));
            let operands = ids(&[lefts[at / 2], rights[at % 2], sum])
                .into_iter()
                .chain(signs.clone())
                .collect();
            let sum = self.emit(Op::CooperativeMatrixMulAddKHR, kind, operands);
            self.instructions.push(bare(Op::Store, ids(&[variable, sum])));
        }
    }

    fn close(&mut self) {
        let (kind, zeros, [sums, totals]) =
            (self.matrix(Role::MatrixAccumulatorKHR), self.zeros(), self.accumulators());
        for variables @ [sum, total] in sums.into_iter().zip(totals).map(<[_; 2]>::from) {
            let terms = variables.map(|own| self.emit(Op::Load, kind, ids(&[own])));
            let added = self.emit(
                if self.constant("ELEMENTS") == HALVES { Op::FAdd } else { Op::IAdd },
                kind,
                ids(&terms),
            );
            self.instructions
                .extend([[total, added], [sum, zeros]].map(|stored| bare(Op::Store, ids(&stored))));
        }
    }

    fn store(&mut self, array: Word, indices: [Word; 4], stride: Word) {
        let (kind, order) =
            (self.matrix(Role::MatrixAccumulatorKHR), self.linker.uint(Order::RowMajorKHR as u32));
        for (variable, index) in self.accumulators()[1].into_iter().zip(indices) {
            let operands = ids(&[
                self.pointer(array, index),
                self.emit(Op::Load, kind, ids(&[variable])),
                order,
                stride,
            ]);
            self.instructions.push(bare(
                Op::CooperativeMatrixStoreKHR,
                [operands, vec![MemoryAccess::NON_PRIVATE_POINTER.into()]].concat(),
            ));
        }
    }
}

/// The capabilities and the extensions that a module with these `needs` declares for its products.
pub(super) fn declarations(module: &Module, needs: Needs) -> (Vec<Capability>, Vec<&'static str>) {
    let (mut capabilities, mut extensions) = (Vec::new(), Vec::new());
    if needs.includes(Feature::IntegerDotProduct) {
        capabilities.extend([Capability::DotProduct, Capability::DotProductInput4x8BitPacked]);
        extensions.push("SPV_KHR_integer_dot_product");
    }
    if needs.includes(Feature::CooperativeMatrix) {
        let has_halves = module
            .types_global_values
            .iter()
            .any(|own| is(own, Op::TypeFloat) && own.operands[0] == LiteralBit32(16));
        capabilities.extend([
            Capability::CooperativeMatrixKHR,
            Capability::VulkanMemoryModel,
            Capability::VulkanMemoryModelDeviceScope,
        ]);
        capabilities.push(if has_halves { Capability::Float16 } else { Capability::Int8 });
        extensions.extend(["SPV_KHR_cooperative_matrix", "SPV_KHR_vulkan_memory_model"]);
    }
    (capabilities, extensions)
}

/// Cooperative matrices take Vulkan's memory model. Under that, a barrier orders only the accesses that are marked as shared, and
/// must say that it passes their values on.
pub(super) fn adopt_memory_model(linker: &mut Linker) {
    let passing_on = MemorySemantics::ACQUIRE_RELEASE
        | MemorySemantics::WORKGROUP_MEMORY
        | MemorySemantics::MAKE_AVAILABLE
        | MemorySemantics::MAKE_VISIBLE;
    let semantics = Operand::IdMemorySemantics(linker.uint(passing_on.bits()));
    let is_shared = |own: &&Instruction| {
        is(own, Op::TypePointer) && own.operands[0] == StorageClass::Workgroup.into()
    };
    let kinds = FxHashSet::from_iter(
        linker.module.types_global_values.iter().filter(is_shared).map(|own| own.result_id),
    );
    let pointers = FxHashSet::from_iter(
        linker
            .module
            .all_inst_iter()
            .filter(|own| kinds.contains(&own.result_type))
            .map(|own| own.result_id),
    );
    for instruction in linker.module.functions.iter_mut().flat_map(Function::all_inst_iter_mut) {
        match instruction.class.opcode {
            Op::ControlBarrier => instruction.operands[2] = semantics.clone(),
            Op::Load | Op::Store if pointers.contains(&target(instruction, 0)) => {
                instruction.operands.push(MemoryAccess::NON_PRIVATE_POINTER.into())
            }
            _ => {}
        }
    }
}
