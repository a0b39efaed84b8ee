//! Facts read out of a shader's SPIR-V.

use super::instruction::{is, is_variable};
use super::shader::{Index, Shader};
use crate::error::Result;
use rspirv::dr::{Instruction, Operand, Operand::LiteralBit32};
use rspirv::spirv::{Decoration, ExecutionMode, Op, StorageClass, Word};
use rustc_hash::FxHashMap;

/// The largest state of an accumulator that teams can merge. They do so in shared memory, and every
/// device has room for 256 such states.
pub(crate) const MAX_STATE_BYTES: u32 = 64;
/// The largest state of a scan. Above [`MAX_STATE_BYTES`], a scan has no teams.
const MAX_LARGE_STATE_BYTES: u32 = 512;
/// The most storage buffer variables that a standalone kernel may declare. Several may share a
/// binding, and each counts.
pub(super) const MAX_BUFFERS: usize = 256;

/// How a kernel with a `main` gets its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum KernelForm {
    /// The kernel declares its own buffers.
    Standalone,
    /// The kernel declares its own buffers, and takes its `main` from `for_each_index.glsl`.
    ForEachIndex,
    /// The kernel includes `lines.glsl`, and the linker supplies its loads and stores.
    Linked,
}

/// What a kernel with a `main` declares.
#[derive(Debug)]
pub(crate) struct Declared {
    pub(crate) group: u32,
    /// For each binding of set 0, from 0 on, whether the kernel may write it.
    pub(crate) written: Vec<bool>,
    /// The size of its push constants.
    pub(crate) param_bytes: u32,
    pub(crate) form: KernelForm,
}

impl Shader {
    /// The bytes that an accumulator's state takes in scratch.
    pub(crate) fn state_bytes(&self) -> Result<u32> {
        self.state_bytes_within(MAX_STATE_BYTES)
    }

    /// The bytes of an accumulator's state, for a scan, where it need not fit in shared memory.
    pub(crate) fn large_state_bytes(&self) -> Result<u32> {
        self.state_bytes_within(MAX_LARGE_STATE_BYTES)
    }

    /// The stride of the array of states in scratch, which must be whole words and at most `limit`.
    fn state_bytes_within(&self, limit: u32) -> Result<u32> {
        let index = self.index()?;
        let array = || index.operand(*index.ids.get("VkaStates")?, 0);
        let stride = || index.decoration(array()?, Decoration::ArrayStride);
        let cause = match *self.state_bytes.get_or_init(stride) {
            None => "it does not include <vkarray/skeletons.glsl>".to_owned(),
            Some(bytes) if bytes == 0 || bytes % 4 != 0 => {
                format!("its state of {bytes} bytes is not one or more words")
            }
            Some(bytes) if bytes > limit => format!("its state of {bytes} bytes is above {limit}"),
            Some(bytes) => return Ok(bytes),
        };
        Err(self.invalid(cause))
    }

    /// Whether the accumulator defines `VKA_LARGE_STATE`, and so has no shared memory for a team's
    /// states.
    pub(crate) fn has_large_state(&self) -> Result<bool> {
        self.exports("vka_large_state")
    }

    /// Whether the accumulator includes `ledger.glsl`.
    pub(crate) fn has_ledgers(&self) -> Result<bool> {
        Ok(self.index()?.ids.contains_key("VkaLedgers"))
    }

    /// The names of the specialization constants that the shader's author may set, in the order of
    /// their declaration. Those that start with `VKA_` are the library's.
    pub(crate) fn constant_names(&self) -> Result<Vec<&str>> {
        let index = self.index()?;
        let is_settable = |global: &&Instruction| match global.class.opcode {
            Op::SpecConstant => matches!(global.operands[..], [LiteralBit32(_)]),
            opcode => matches!(opcode, Op::SpecConstantTrue | Op::SpecConstantFalse),
        };
        let settable = index.module.types_global_values.iter().filter(is_settable);
        let names = settable.filter_map(|global| index.names.get(&global.result_id?));
        Ok(names.map(String::as_str).filter(|name| !name.starts_with("VKA_")).collect())
    }

    /// Reads the workgroup size, the buffers and the push constants of a kernel with a `main`, and
    /// refuses one that the library could not bind.
    pub(crate) fn declared(&self) -> Result<Declared> {
        let index = self.index()?;
        let local_size = Operand::ExecutionMode(ExecutionMode::LocalSize);
        let group = index.module.execution_modes.iter().find_map(|mode| match &mode.operands[..] {
            [_, mode, LiteralBit32(x @ 1..), LiteralBit32(1), LiteralBit32(1)] => {
                (*mode == local_size).then_some(*x)
            }
            _ => None,
        });
        let group = group.ok_or_else(|| self.invalid("it needs a workgroup size along x only"))?;
        if !self.exports("main")? {
            return Err(self.invalid("it has no `main`, or its names were stripped"));
        }

        let (mut bindings, mut param_bytes) = (Vec::new(), 0);
        let (globals, sizes) = (&index.module.types_global_values, index.sizes());
        for variable in globals.iter().filter(|global| is(global, Op::Variable)) {
            let block = variable.result_type.and_then(|pointer| index.operand(pointer, 1));
            let (id, block) = (variable.result_id.unwrap_or_default(), block.unwrap_or_default());

            let is_buffer = is_variable(variable, StorageClass::StorageBuffer)
                && matches!(index.global(block), Some((Op::TypeStruct, _)));
            match [Decoration::DescriptorSet, Decoration::Binding].map(|d| index.decoration(id, d))
            {
                _ if is_variable(variable, StorageClass::PushConstant) => {
                    let rule = "its push constants must be numbers, vectors or arrays";
                    param_bytes = *sizes.get(&block).ok_or_else(|| self.invalid(rule))?;
                }
                [Some(0), Some(binding)] if is_buffer => {
                    if bindings.len() == MAX_BUFFERS {
                        return Err(self.invalid(format!("it has more than {MAX_BUFFERS} buffers")));
                    }
                    bindings.push((binding, !index.is_read_only(id, block)));
                }
                [None, None] => {}
                _ => return Err(self.invalid("it may bind only single storage buffers, in set 0")),
            }
        }

        let last = bindings.iter().map(|&(binding, _)| binding).max();
        // Collecting stops at the first unused binding, so a huge binding number takes no time.
        let written = last.into_iter().flat_map(|last| 0..=last).map(|binding| {
            let views = bindings.iter().filter(|view| view.0 == binding).map(|view| view.1);
            views.max().ok_or_else(|| self.invalid(format!("it skips binding {binding}")))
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
    /// The operand at `position` in the definition of `global`, if that is an id or a 32-bit
    /// literal.
    fn operand(&self, global: Word, position: usize) -> Option<Word> {
        match self.globals.get(&global)?.operands.get(position)? {
            Operand::IdRef(word) | LiteralBit32(word) => Some(*word),
            _ => None,
        }
    }

    /// The number that goes with the decoration `wanted` of `id`, such as its binding.
    fn decoration(&self, id: Word, wanted: Decoration) -> Option<u32> {
        self.decorations_of(id).iter().find_map(|decoration| match decoration.operands[..] {
            [_, Operand::Decoration(kind), LiteralBit32(value)] if kind == wanted => Some(value),
            _ => None,
        })
    }

    /// Whether a buffer is `readonly`: either its variable is marked so, or every member of its
    /// block.
    fn is_read_only(&self, variable: Word, block: Word) -> bool {
        let forbids =
            |d: &&Instruction| d.operands.contains(&Operand::Decoration(Decoration::NonWritable));
        let marked = |id| self.decorations_of(id).iter().filter(forbids).count();
        marked(variable) > 0 || self.global(block).is_some_and(|b| marked(block) == b.1.len())
    }

    /// The size in bytes of each type that push constants can have. One pass is enough, as a type
    /// is defined after its parts.
    fn sizes(&self) -> FxHashMap<Word, u32> {
        let mut sizes = FxHashMap::default();
        for kind in self.module.types_global_values.iter().filter_map(|global| global.result_id) {
            let size = self.size_of(kind, &sizes);
            sizes.extend(size.map(|size| (kind, size)));
        }
        sizes
    }

    /// The size of the type `kind` by its stated offsets and strides, given the sizes of the
    /// `earlier` types.
    fn size_of(&self, kind: Word, earlier: &FxHashMap<Word, u32>) -> Option<u32> {
        let part = |position| self.operand(kind, position);
        match self.globals.get(&kind)?.class.opcode {
            Op::TypeInt | Op::TypeFloat => Some(self.operand(kind, 0)? / 8),
            Op::TypeVector => earlier.get(&part(0)?)?.checked_mul(self.operand(kind, 1)?),
            Op::TypeArray => {
                let stride = self.decoration(kind, Decoration::ArrayStride)?;
                stride.checked_mul(self.operand(part(1)?, 0)?)
            }
            Op::TypeStruct => {
                let mut end = 0;
                for decoration in self.decorations_of(kind) {
                    if let [
                        _,
                        LiteralBit32(member),
                        Operand::Decoration(Decoration::Offset),
                        LiteralBit32(at),
                    ] = decoration.operands[..]
                    {
                        end = end.max(at.checked_add(*earlier.get(&part(member as usize)?)?)?);
                    }
                }
                Some(end)
            }
            _ => None,
        }
    }
}
