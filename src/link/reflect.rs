//! Facts read out of a shader's SPIR-V.

use super::shader::{Index, Shader};
use crate::error::Result;
use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Decoration, ExecutionMode, Op, StorageClass, Word};
use rustc_hash::FxHashMap;

/// A team's states lie in shared memory, of which every device has 256 times this.
pub(crate) const MAX_STATE_BYTES: u32 = 64;
/// The same for a scan, which then does without teams.
const MAX_LARGE_STATE_BYTES: u32 = 512;
/// Of a standalone kernel. Each view of a binding counts.
pub(super) const MAX_BUFFERS: usize = 256;

/// How a kernel with a `main` gets its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum KernelForm {
    /// It declares its buffers.
    Standalone,
    /// The same, with the `main` of `for_each_index.glsl`.
    ForEachIndex,
    /// It includes `lines.glsl`.
    Linked,
}

/// What a kernel with a `main` declares.
#[derive(Debug)]
pub(crate) struct Declared {
    pub(crate) group: u32,
    /// For each binding of set 0, from 0 on, whether the kernel may write it.
    pub(crate) written: Vec<bool>,
    pub(crate) param_bytes: u32,
    pub(crate) form: KernelForm,
}

impl Shader {
    /// The bytes that an accumulator's state takes in scratch.
    pub(crate) fn state_bytes(&self) -> Result<u32> {
        self.state_bytes_within(MAX_STATE_BYTES)
    }

    /// The same, where it need not fit in shared memory.
    pub(crate) fn large_state_bytes(&self) -> Result<u32> {
        self.state_bytes_within(MAX_LARGE_STATE_BYTES)
    }

    fn state_bytes_within(&self, limit: u32) -> Result<u32> {
        match self.state_bytes.get_or_init(|| self.reflect_state_bytes()).clone()? {
            bytes if bytes <= limit => Ok(bytes),
            bytes => Err(self.invalid(format!("its state of {bytes} bytes is above {limit}"))),
        }
    }

    fn reflect_state_bytes(&self) -> Result<u32> {
        let index = self.index()?;
        let states = index.ids.get("VkaStates").and_then(|&block| index.operand(block, 0));
        let stride = states.and_then(|array| index.decoration(array, Decoration::ArrayStride));
        match stride {
            Some(bytes) if bytes == 0 || bytes % 4 != 0 => {
                Err(self.invalid(format!("its state of {bytes} bytes is not one or more words")))
            }
            Some(bytes) => Ok(bytes),
            None => Err(self.invalid("it does not include <vkarray/skeletons.glsl>")),
        }
    }

    /// Whether it defines `VKA_LARGE_STATE`, and so has no room for a team's states.
    pub(crate) fn has_large_state(&self) -> Result<bool> {
        Ok(self.index()?.function("vka_large_state").is_some())
    }

    /// Whether it includes `ledger.glsl`.
    pub(crate) fn has_ledgers(&self) -> Result<bool> {
        Ok(self.index()?.ids.contains_key("VkaLedgers"))
    }

    /// The names of the specialization constants that are its author's to set, in the order of their
    /// declaration.
    pub(crate) fn constant_names(&self) -> Result<Vec<&str>> {
        let index = self.index()?;
        let is_settable = |global: &&Instruction| {
            matches!(
                (global.class.opcode, &global.operands[..]),
                (Op::SpecConstant, [Operand::LiteralBit32(_)])
                    | (Op::SpecConstantTrue | Op::SpecConstantFalse, _)
            )
        };
        let settable = index.module.types_global_values.iter().filter(is_settable);
        let names = settable.filter_map(|global| index.names.get(&global.result_id?));
        Ok(names.map(String::as_str).filter(|name| !name.starts_with("VKA_")).collect())
    }

    pub(crate) fn declared(&self) -> Result<Declared> {
        let index = self.index()?;
        let group = index.module.execution_modes.iter().find_map(|mode| match mode.operands[..] {
            [
                _,
                Operand::ExecutionMode(ExecutionMode::LocalSize),
                Operand::LiteralBit32(x @ 1..),
                Operand::LiteralBit32(1),
                Operand::LiteralBit32(1),
            ] => Some(x),
            _ => None,
        });
        let group = group.ok_or_else(|| self.invalid("it needs a workgroup size along x only"))?;
        index
            .function("main")
            .ok_or_else(|| self.invalid("it has no `main`, or its names were stripped"))?;
        let (mut bindings, mut param_bytes) = (Vec::new(), 0);
        let (globals, sizes) = (&index.module.types_global_values, index.sizes());
        for variable in globals.iter().filter(|global| global.class.opcode == Op::Variable) {
            let block = variable.result_type.and_then(|pointer| index.operand(pointer, 1));
            let (id, block) = (variable.result_id.unwrap_or_default(), block.unwrap_or_default());
            let place =
                [Decoration::DescriptorSet, Decoration::Binding].map(|d| index.decoration(id, d));
            match (variable.operands.first(), place) {
                (Some(Operand::StorageClass(StorageClass::PushConstant)), _) => {
                    let size = sizes.get(&block).copied();
                    param_bytes = size.ok_or_else(|| {
                        self.invalid("its push constants must be numbers, vectors or arrays")
                    })?;
                }
                (
                    Some(Operand::StorageClass(StorageClass::StorageBuffer)),
                    [Some(0), Some(binding)],
                ) if index
                    .globals
                    .get(&block)
                    .is_some_and(|b| b.class.opcode == Op::TypeStruct) =>
                {
                    if bindings.len() == MAX_BUFFERS {
                        return Err(self.invalid(format!("it has more than {MAX_BUFFERS} buffers")));
                    }
                    bindings.push((binding, !index.is_read_only(id, block)));
                }
                (_, [None, None]) => {}
                _ => return Err(self.invalid("it may bind only single storage buffers, in set 0")),
            }
        }
        let last = bindings.iter().map(|&(binding, _)| binding).max();
        // This stops at the first gap, however high the last number is.
        let written = last.into_iter().flat_map(|last| 0..=last).map(|binding| {
            let views = bindings.iter().filter(|view| view.0 == binding).map(|view| view.1);
            views
                .reduce(|a, b| a || b)
                .ok_or_else(|| self.invalid(format!("it skips binding {binding}")))
        });
        let form = if index.ids.contains_key("VKA_PARAMETERS") {
            KernelForm::Linked
        } else if index.ids.contains_key("VkaIndices") {
            KernelForm::ForEachIndex
        } else {
            KernelForm::Standalone
        };
        Ok(Declared { group, written: written.collect::<Result<_>>()?, param_bytes, form })
    }
}

impl Index {
    fn operand(&self, global: Word, position: usize) -> Option<Word> {
        match self.globals.get(&global)?.operands.get(position)? {
            Operand::IdRef(word) | Operand::LiteralBit32(word) => Some(*word),
            _ => None,
        }
    }

    fn decoration(&self, id: Word, wanted: Decoration) -> Option<u32> {
        self.decorations_of(id).iter().find_map(|decoration| match decoration.operands[..] {
            [_, Operand::Decoration(kind), Operand::LiteralBit32(value)] if kind == wanted => {
                Some(value)
            }
            _ => None,
        })
    }

    fn is_read_only(&self, variable: Word, block: Word) -> bool {
        let forbids =
            |d: &&Instruction| d.operands.contains(&Operand::Decoration(Decoration::NonWritable));
        let marked = |id| self.decorations_of(id).iter().filter(forbids).count();
        marked(variable) > 0
            || self.globals.get(&block).is_some_and(|b| marked(block) == b.operands.len())
    }

    /// The bytes of each type that push constants can have. A type comes after its parts.
    fn sizes(&self) -> FxHashMap<Word, u32> {
        let mut sizes = FxHashMap::default();
        for kind in self.module.types_global_values.iter().filter_map(|global| global.result_id) {
            let size = self.size_of(kind, &sizes);
            sizes.extend(size.map(|size| (kind, size)));
        }
        sizes
    }

    fn size_of(&self, kind: Word, earlier: &FxHashMap<Word, u32>) -> Option<u32> {
        let part = |position| self.operand(kind, position);
        match self.globals.get(&kind)?.class.opcode {
            Op::TypeInt | Op::TypeFloat => Some(self.operand(kind, 0)? / 8),
            Op::TypeVector => earlier.get(&part(0)?)?.checked_mul(self.operand(kind, 1)?),
            Op::TypeArray => self
                .decoration(kind, Decoration::ArrayStride)?
                .checked_mul(self.operand(part(1)?, 0)?),
            Op::TypeStruct => {
                self.decorations_of(kind).iter().try_fold(0, |end, d| match d.operands[..] {
                    [
                        _,
                        Operand::LiteralBit32(member),
                        Operand::Decoration(Decoration::Offset),
                        Operand::LiteralBit32(offset),
                    ] => Some(offset.checked_add(*earlier.get(&part(member as usize)?)?)?.max(end)),
                    _ => Some(end),
                })
            }
            _ => None,
        }
    }
}
