//! The ways to multiply in tiles: their kernels, the sizes of their tiles, and the calls that each is for.

use super::multiply::{Product, lies_along};
use super::plan::{SLAB, Sizes, Tile};
use super::tuning::*;
use crate::device::{COOPERATING_SUBGROUPS, MatrixShape};
use crate::extend::Reason;
use crate::extend::{
    AlgorithmBuilder, Call, Class, Kernel, KernelShape, Score, Shader, Suitability, Variant,
};
use crate::link::built_in;
use crate::ops::common::is_cpu;

use crate::{DType, DeviceKind, Result};

/// The kernels whose invocations work alone, in registers: for f32, for f64, for integers, and for words of four bytes.
static NARROW: [Shader; 4] = [
    built_in!("products/registers/narrow_f32"),
    built_in!("products/registers/narrow_f64"),
    built_in!("products/registers/narrow_integers"),
    built_in!("products/registers/narrow_words"),
];
static WIDE: [Shader; 4] = [
    built_in!("products/registers/wide_f32"),
    built_in!("products/registers/wide_f64"),
    built_in!("products/registers/wide_integers"),
    built_in!("products/registers/wide_words"),
];
static SHARED: [Shader; 2] = [built_in!("products/shared_f32"), built_in!("products/shared_f64")];
static COOPERATIVE: Shader = built_in!("products/cooperative");

/// The places of the inner axis in a slab of the cooperative kernel.
const COOPERATIVE_SLAB: usize = 32;
/// The invocations down and across a workgroup's tile, as the shaders have them.
const NARROW_MEMBERS: [usize; 2] = [1, 8];
const SHARED_MEMBERS: [usize; 2] = [8, 16];
/// The quads of rows and of columns that an invocation of a shared-memory kernel may have, each twice the work of the last.
const SHARED_QUADS: [[usize; 2]; 3] = [[1, 1], [2, 1], [2, 2]];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::ops) enum Strategy {
    /// An invocation has 4 × 4 elements of any product.
    Small,
    /// An invocation has 4 × 4 elements, and many invocations take turns along the inner axis.
    LongInner,
    /// A workgroup has a large tile.
    Tiles(KernelShape),
    /// Subgroups multiply cooperative matrices of this dtype and shape.
    Cooperative(DType, MatrixShape),
}

/// Gives the strategy that an algorithm is asked about or run with, which may depend on the call's variant.
type StrategyOf = fn(&Call<'_>) -> Strategy;

const NAMED: [(&str, StrategyOf); 3] = [
    ("small", |_| Strategy::Small),
    ("long-inner", |_| Strategy::LongInner),
    ("tiles", |call| Strategy::Tiles(KernelShape::of(call))),
];

impl Strategy {
    /// The algorithms of the strategies, which each operation completes with its own hooks.
    pub(super) fn algorithms() -> [(AlgorithmBuilder, StrategyOf); 3] {
        NAMED.map(|(name, of)| (Self::algorithm(name, name == "tiles"), of))
    }

    /// Starts an algorithm that multiplies in tiles. If it `has_variants`, they are the shapes and the sizes of large tiles.
    pub(in crate::ops) fn algorithm(name: &str, has_variants: bool) -> AlgorithmBuilder {
        let digest = NARROW
            .iter()
            .chain(&WIDE)
            .chain(&SHARED)
            .chain([&COOPERATIVE])
            .fold(0, |all, own| all ^ own.digest());
        // Tuning tries the usual tile and smaller ones, and on a GPU larger ones too.
        let others = |call: &Call<'_>| {
            let usual = usual_shared_quads(call);
            let range = if KernelShape::of(call) == KernelShape::Wide {
                -usual..=2 - usual
            } else {
                -2..=0
            };
            let others = range.rev().filter(|&by| by != 0);
            [0].into_iter().chain(others).map(|by| Variant::default().with_doublings(by)).collect()
        };
        let named = AlgorithmBuilder::new(name).digest(digest).may_rehearse();
        if has_variants {
            named.named_variants(KernelShape::both()).variants_by(others)
        } else {
            named
        }
    }

    /// The strategy that suits a product best, with large tiles in the call's own shape.
    pub(in crate::ops) fn best(call: &Call<'_>, sizes: Sizes, dtype: DType) -> Self {
        let tiles = Self::Tiles(KernelShape::of(call));
        let score = |own: &Self| match own.suitability(call, sizes, dtype) {
            Ok(_) if *own == tiles => Some(Score::Good),
            score => score.ok(),
        };
        [Self::Small, tiles, Self::LongInner].into_iter().max_by_key(score).unwrap_or(Self::Small)
    }

    /// The strategy that multiplies the first two inputs of `call` in cooperative matrices, if the device can.
    pub(in crate::ops) fn cooperative(call: &Call<'_>) -> Result<Self, Reason> {
        let dtype = call.input().dtype();
        let is_served = dtype == call.inputs()[1].dtype()
            && matches!(dtype, DType::F16 | DType::I8 | DType::U8);
        call.validate()
            .require(is_served, "it takes factors that are both f16, both i8 or both u8")
            .verdict()?;
        let own = Self::Cooperative(
            dtype,
            call.device()
                .matrix_shape(dtype)
                .ok_or(Reason::new("the device has no cooperative matrices of that dtype"))?,
        );
        call.validate().can_launch(own.kernel(call, dtype)).verdict().map(|()| own)
    }

    /// The strategy with which the algorithm of this `name` runs `call`.
    pub(super) fn named(name: &str, call: &Call<'_>) -> Option<Self> {
        NAMED.iter().find(|(own, _)| *own == name).map(|(_, of)| of(call))
    }

    /// How well the strategy suits a product of these sizes, in the arithmetic of `dtype`.
    pub(in crate::ops) fn suitability(
        self,
        call: &Call<'_>,
        sizes: Sizes,
        dtype: DType,
    ) -> Suitability {
        let Sizes { batch, rows, columns, inner } = sizes;
        let side = if is_cpu(call) { CPU_SMALL_SIDE } else { GPU_SMALL_SIDE };
        let is_small = rows.max(columns) <= side || (is_cpu(call) && sizes.is_ragged());
        let is_thin = rows.min(columns) <= side && inner <= SHORT_INNER;
        let busy = if is_cpu(call) { CPU_INVOCATIONS } else { GPU_INVOCATIONS };
        let score = match self {
            Self::Small if is_small || is_thin => Score::VeryGood,
            Self::LongInner if is_small && inner >= LONG_INNER && batch < busy => Score::VeryGood,
            Self::Small => Score::Okay,
            Self::LongInner => Score::Bad,
            Self::Cooperative(..) if is_cpu(call) || rows.min(columns) <= side / 2 => {
                Score::NotGood
            }
            Self::Cooperative(..) => Score::Excellent,
            Self::Tiles(shape) => shape.grade(call, Score::Good),
        };
        if self != Self::Tiles(KernelShape::Wide) {
            return Ok(score);
        }
        let checks = call.validate().require(dtype.is_float(), "it takes no integers");
        checks.can_launch(self.kernel(call, dtype)).score(score)
    }
    /// About how many times each element of a factor is computed, if the other has this many rows.
    pub(in crate::ops) fn computations(self, other_side: usize) -> usize {
        other_side.div_ceil(
            SHARING_ROWS[usize::from(matches!(self, Self::Tiles(_) | Self::Cooperative(..)))],
        )
    }

    pub(super) fn kernel(self, call: &Call<'_>, dtype: DType) -> Result<Kernel> {
        let kind = match dtype {
            DType::F32 => 0,
            DType::F64 => 1,
            DType::I32 => 3,
            _ => 2,
        };
        match self {
            Self::Cooperative(elements, MatrixShape { side, depth }) => {
                Kernel::linked(&COOPERATIVE)?
                    .constant("GROUP", COOPERATING_SUBGROUPS * call.device().subgroup_size())?
                    .constant(
                        "ELEMENTS",
                        [DType::F16, DType::I8]
                            .into_iter()
                            .take_while(|&own| own != elements)
                            .count() as u32,
                    )?
                    .constant("SIDE", side)?
                    .constant("DEPTH", depth)
            }
            Self::Tiles(KernelShape::Wide) => Kernel::linked(&SHARED[kind.min(1)]),
            Self::Tiles(KernelShape::Narrow) => {
                Kernel::linked(&NARROW[kind])?.constant("SAME_ROWS", true)
            }
            _ => Kernel::linked(if is_cpu(call) { &NARROW[kind] } else { &WIDE[kind] }),
        }
    }

    /// The tile for `product`, which is no larger than the result needs. Values of 64 bits take twice the registers.
    pub(super) fn tile(self, call: &Call<'_>, product: &Product, group: usize) -> Tile {
        let (sizes, is_f32) = (product.sizes(), product.dtype == DType::F32);
        let doublings = call.variant().doublings();
        let is_large = is_f32 && sizes.rows.min(sizes.columns).min(sizes.inner) >= MIN_LARGE_SIDE;
        let (members, wanted, depth) = match self {
            Self::Cooperative(_, MatrixShape { side, .. }) => {
                let (side, across) = (side as usize, group / side as usize);
                return Tile {
                    members: [side, across],
                    quads: [1, side / across],
                    shares: 1,
                    depth: COOPERATIVE_SLAB,
                };
            }
            Self::Small | Self::LongInner => ([1, 1], [1, 1], 4),
            Self::Tiles(KernelShape::Narrow) => {
                let usual =
                    if product.dtype.size() == 4 { NARROW_ROW_QUADS } else { NARROW_ROW_QUADS / 2 };
                let rows = (usual >> -doublings.clamp(-3, 0)).max(1);
                let waits_for_memory = sizes.rows <= 4 && !lies_along(&product.right);
                let columns = if waits_for_memory || is_large { NARROW_COLUMN_QUADS } else { 1 };
                (NARROW_MEMBERS, [rows, columns], if is_large { LARGE_DEPTH } else { 4 })
            }
            Self::Tiles(KernelShape::Wide) => {
                let size =
                    if is_f32 { (usual_shared_quads(call) + doublings).clamp(0, 2) } else { 0 };
                (SHARED_MEMBERS, SHARED_QUADS[size as usize], SLAB)
            }
        };
        let needed = |side: usize| [sizes.rows, sizes.columns][side].div_ceil(4 * members[side]);
        let quads = [0, 1].map(|side| wanted[side].min(needed(side).next_power_of_two()));
        Tile { members, quads, shares: if self == Self::LongInner { group } else { 1 }, depth }
    }
}

/// The place in [`SHARED_QUADS`] of the usual tile of f32. An invocation holds each result twice, as a sum and as a total. So the largest
/// tile spills on Apple's and Adreno's GPUs, and leaves NVIDIA's only 8 subgroups on each core.
fn usual_shared_quads(call: &Call<'_>) -> i8 {
    i8::from(matches!(call.device().kind(), DeviceKind::DiscreteGpu | DeviceKind::Cpu))
}

impl Sizes {
    /// Whether the result is so small, and lies so badly to a CPU's tiles, that most of their work is wasted.
    fn is_ragged(self) -> bool {
        let tiled = |side: usize| side.next_multiple_of(4 * NARROW_ROW_QUADS);
        let (least, most) = (self.rows.min(self.columns), self.rows.max(self.columns));
        // Up to half a tile of rows gets a tile of its own size.
        least > 2 * NARROW_ROW_QUADS
            && most <= MAX_RAGGED_SIDE
            && (least * most) as f64 * MIN_RAGGED_WASTE <= (tiled(least) * tiled(most)) as f64
    }

    /// The class of a product of these sizes.
    pub(in crate::ops) fn class(self, call: &Call<'_>) -> Option<Class> {
        let class = Class::of(call)?.sized(self.rows, self.inner, self.columns).batched(self.batch);
        Some(if self.is_ragged() { class.tagged("ragged") } else { class })
    }
}
