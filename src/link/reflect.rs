//! Facts read out of a shader's SPIR-V.

use super::instruction::{is, is_variable};
use super::names::{Names, interned};
use super::shader::{Index, Shader};
use super::specialization::{DeclaredConstant, Sizes};
use crate::dtype::DType;
use crate::error::Result;
use rspirv::dr::{Instruction, Operand, Operand::LiteralBit32};
use rspirv::spirv::{Decoration, Op, StorageClass, Word};
use rustc_hash::FxHashMap;
use std::sync::Arc;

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
    Lines,
    /// The kernel includes `grid_2d.glsl` or its like, for a grid of this many axes. The linker supplies its loads and stores.
    Grid(usize),
}

/// What a kernel with a `main` declares.
#[derive(Debug)]
pub(crate) struct Declared {
    /// Each binding of set 0, from 0 on.
    pub(crate) buffers: Vec<DeclaredBuffer>,
    /// The size of its push constants.
    pub(crate) param_bytes: u32,
    pub(crate) form: KernelForm,
    pub(crate) constants: Vec<DeclaredConstant>,
    pub(crate) names: Names,
    /// The sizes while every constant has its default.
    pub(crate) sizes: Sizes,
    /// Whether setting a constant may change the sizes.
    pub(crate) has_specialized_sizes: bool,
}

/// One binding of a standalone kernel.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DeclaredBuffer {
    pub(crate) is_written: bool,
    /// The one dtype that it takes, if it holds only floats, doubles or ints. Words and mixtures may be anything.
    pub(crate) dtype: Option<DType>,
    /// How an error names the array that is bound to it.
    pub(crate) label: &'static str,
}

impl KernelForm {
    pub(crate) fn is_linked(self) -> bool {
        matches!(self, Self::Lines | Self::Grid(_))
    }
}

impl Declared {
    /// The number of axes, from x on, along which the workgroup may have more than one invocation.
    pub(super) fn axes_of_workgroup(&self) -> usize {
        match self.form {
            KernelForm::Standalone => 3,
            KernelForm::Grid(rank) => rank,
            KernelForm::ForEachIndex | KernelForm::Lines => 1,
        }
    }
}

impl Shader {
    /// The bytes that an accumulator's state takes in scratch.
    pub(crate) fn state_bytes(&self) -> Result<u32> {
        self.state_bytes_within(MAX_STATE_BYTES)
    }

    /// The bytes of an accumulator's state, for a walk with no teams, where it need not fit in shared memory.
    pub(crate) fn large_state_bytes(&self) -> Result<u32> {
        self.state_bytes_within(MAX_LARGE_STATE_BYTES)
    }

    /// The stride of the array of states in scratch, which must be whole words and at most `limit`.
    fn state_bytes_within(&self, limit: u32) -> Result<u32> {
        let index = self.index()?;
        let array = || index.operand(*index.ids.get("VkaStates")?, 0);
        let stride = || index.decoration(array()?, Decoration::ArrayStride);
        let cause = match *self.module().state_bytes.get_or_init(stride) {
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

    /// What a kernel with a `main` declares. One that the library could not bind is refused.
    pub(crate) fn declared(&self) -> Result<Arc<Declared>> {
        self.module().declared.get_or_init(|| self.read_declared().map(Arc::new)).clone()
    }

    fn read_declared(&self) -> Result<Declared> {
        let index = self.index()?;
        let (buffers, param_bytes) = self.interface()?;
        let rank = index.ids.get("VKA_GRID_RANK").and_then(|&rank| index.operand(rank, 0));
        let form = match rank {
            Some(rank @ 1..=3) => KernelForm::Grid(rank as usize),
            _ if index.ids.contains_key("VKA_PARAMETERS") => KernelForm::Lines,
            _ if index.ids.contains_key("VkaIndices") => KernelForm::ForEachIndex,
            _ => KernelForm::Standalone,
        };
        let names = index.declared_names().map_err(|cause| self.invalid(cause))?;
        let has_specialized_sizes = index.has_specialized_workgroup() || !names.settings.is_empty();
        let (constants, sizes) = (index.settable_constants(), Sizes::default());
        let mut declared =
            Declared { buffers, param_bytes, form, constants, names, sizes, has_specialized_sizes };
        declared.sizes = self.sizes(&declared, &[])?;
        if !self.exports("main")? {
            return Err(self.invalid("it has no `main`, or its names were stripped"));
        }

        Ok(declared)
    }

    /// The buffers that the kernel binds, and the bytes of its push constants.
    fn interface(&self) -> Result<(Vec<DeclaredBuffer>, u32)> {
        let (index, mut bindings, mut param_bytes) = (self.index()?, Vec::new(), 0);
        let (globals, sizes, dtypes) =
            (&index.module.types_global_values, index.sizes(), index.dtypes());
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
                    let dtype = dtypes.get(&block).copied().filter(|&dtype| dtype != DType::U32);
                    let label = interned(&format!("the array for the buffer `{}`", index.name(block)));
                    bindings.push((binding, DeclaredBuffer { is_written: !index.is_read_only(id, block), dtype, label }));
                }
                [None, None] => {}
                _ => return Err(self.invalid("it may bind only single storage buffers, in set 0, and must be compiled for Vulkan 1.1")),
            }
        }

        let last = bindings.iter().map(|&(binding, _)| binding).max();
        // Collecting stops at the first unused binding, so a huge binding number takes no time.
        let buffers = last.into_iter().flat_map(|last| 0..=last).map(|binding| {
            let views = bindings.iter().filter(|view| view.0 == binding).map(|view| view.1);
            let joined = views.reduce(|first, next| DeclaredBuffer {
                is_written: first.is_written || next.is_written,
                dtype: first.dtype.filter(|_| first.dtype == next.dtype),
                ..first
            });
            joined.ok_or_else(|| self.invalid(format!("it skips binding {binding}")))
        });
        Ok((buffers.collect::<Result<_>>()?, param_bytes))
    }
}

impl Index {
    /// The operand at `position` in the definition of `global`, if that is an id or a 32-bit
    /// literal.
    pub(super) fn operand(&self, global: Word, position: usize) -> Option<Word> {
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

    /// The dtype of each type all of whose scalars have the same. One pass is enough, as a type is defined after its parts.
    fn dtypes(&self) -> FxHashMap<Word, DType> {
        let mut dtypes = FxHashMap::default();
        for global in &self.module.types_global_values {
            let parts = match global.class.opcode {
                Op::TypeStruct => &global.operands[..],
                Op::TypeVector | Op::TypeMatrix | Op::TypeArray | Op::TypeRuntimeArray => {
                    global.operands.get(..1).unwrap_or_default()
                }
                _ => &[],
            };
            let of_parts = parts.iter().map(|part| dtypes.get(&part.id_ref_any()?).copied());
            let common = of_parts.reduce(|first, next| first.filter(|_| first == next)).flatten();
            dtypes.extend(
                global.result_id.and_then(|kind| Some((kind, common.or(self.dtype_of(kind))?))),
            );
        }
        dtypes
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
