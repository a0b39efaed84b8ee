//! The ways to multiply in tiles: their kernels, the sizes of their tiles, and the calls that each is for.

use super::multiply::{Product, lies_along};
use super::plan::{SLAB, Sizes, Tile};
use super::tuning::*;
use crate::extend::{Call, Kernel, Score, Shader, Suitability, Variant};
use crate::launch::KernelShape;
use crate::link::built_in;
use crate::ops::common::is_cpu;
use crate::registry::{Algorithm, AlgorithmBuilder, Registry};
use crate::{DType, Result};

/// For f32, for f64 and for integers.
static NARROW: [Shader; 3] = [
    built_in!("products/registers/narrow_f32"),
    built_in!("products/registers/narrow_f64"),
    built_in!("products/registers/narrow_integers"),
];
static WIDE: [Shader; 3] = [
    built_in!("products/registers/wide_f32"),
    built_in!("products/registers/wide_f64"),
    built_in!("products/registers/wide_integers"),
];
static SHARED: [Shader; 2] = [built_in!("products/shared_f32"), built_in!("products/shared_f64")];

/// The invocations down and across a workgroup's tile, as the shaders have them.
const NARROW_MEMBERS: [usize; 2] = [1, 8];
const SHARED_MEMBERS: [usize; 2] = [8, 16];
/// The most quads of rows, and of columns, that an invocation of the second has room for.
const MAX_SHARED_QUADS: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Strategy {
    /// An invocation has 4 × 4 elements of any product.
    Small,
    /// The same, but many take turns along the inner axis.
    LongInner,
    /// A workgroup has a large tile.
    Tiles(KernelShape),
}

impl Strategy {
    /// Registers each strategy for `operation`. `complete` gives an algorithm all that depends on the operation, and
    /// gets the function that says which strategy a call is asked about or run with.
    pub(super) fn register<A: Algorithm>(
        registry: &mut Registry,
        operation: &str,
        complete: impl Fn(AlgorithmBuilder, fn(&Call<'_>) -> Self) -> A,
    ) -> Result<()> {
        let named = |name| AlgorithmBuilder::new(name).digest(Self::digest()).may_rehearse();
        registry.add_algorithm(operation, complete(named("small"), |_| Self::Small))?;
        registry.add_algorithm(operation, complete(named("long-inner"), |_| Self::LongInner))?;
        // Tuning tries the usual tile, and smaller ones.
        let smaller = [0, -1, -2].map(|by| Variant::default().with_doublings(by));
        let tiles = named("tiles").named_variants(KernelShape::both()).variants(smaller);
        registry
            .add_algorithm(operation, complete(tiles, |call| Self::Tiles(KernelShape::of(call))))
    }

    fn digest() -> u64 {
        NARROW.iter().chain(&WIDE).chain(&SHARED).fold(0, |all, shader| all ^ shader.digest())
    }

    /// For a product of these sizes, in the arithmetic of `dtype`.
    pub(super) fn suitability(self, call: &Call<'_>, sizes: Sizes, dtype: DType) -> Suitability {
        let Sizes { batch, rows, columns, inner } = sizes;
        let (side, busy) = if is_cpu(call) {
            (CPU_SMALL_SIDE, CPU_INVOCATIONS)
        } else {
            (GPU_SMALL_SIDE, GPU_INVOCATIONS)
        };
        let is_small = rows.max(columns) <= side;
        let score = match self {
            Self::Small if is_small || (rows.min(columns) <= side && inner <= SHORT_INNER) => {
                Score::VeryGood
            }
            Self::LongInner if is_small && inner >= LONG_INNER && batch < busy => Score::VeryGood,
            Self::Small => Score::Okay,
            Self::LongInner => Score::Bad,
            Self::Tiles(shape) => shape.grade(call, Score::Good),
        };
        let checks = call.validate();
        if self != Self::Tiles(KernelShape::Wide) {
            return checks.score(score);
        }
        let checks = checks.require(dtype.is_float(), "it takes no integers");
        self.kernel(call, dtype)
            .map_or(checks, |kernel| checks.can_run(kernel.needs()))
            .score(score)
    }

    pub(super) fn kernel(self, call: &Call<'_>, dtype: DType) -> Result<Kernel> {
        let kind = [DType::F32, DType::F64].into_iter().take_while(|&real| real != dtype).count();
        match self {
            Self::Tiles(KernelShape::Wide) => Kernel::linked(&SHARED[kind.min(1)]),
            Self::Tiles(KernelShape::Narrow) => {
                Kernel::linked(&NARROW[kind])?.constant("SAME_ROWS", true)
            }
            _ => Kernel::linked(if is_cpu(call) { &NARROW[kind] } else { &WIDE[kind] }),
        }
    }

    /// No larger than the result needs. Values of 64 bits take twice the registers.
    pub(super) fn tile(self, call: &Call<'_>, product: &Product, group: usize) -> Tile {
        let (sizes, is_f32) = (product.sizes(), product.dtype == DType::F32);
        let doublings = call.variant().doublings.clamp(-3, 0);
        let is_large = is_f32 && sizes.rows.min(sizes.columns).min(sizes.inner) >= MIN_LARGE_SIDE;
        let (members, wanted) = match self {
            Self::Small | Self::LongInner => ([1, 1], [1, 1]),
            Self::Tiles(KernelShape::Narrow) => {
                let usual = if is_f32 { NARROW_ROW_QUADS } else { NARROW_ROW_QUADS / 2 };
                let rows = (usual >> -doublings).max(1);
                let waits_for_memory = sizes.rows <= 4 && !lies_along(&product.right);
                (
                    NARROW_MEMBERS,
                    [rows, if waits_for_memory || is_large { NARROW_COLUMN_QUADS } else { 1 }],
                )
            }
            Self::Tiles(KernelShape::Wide) => {
                let quads =
                    |least: i8| if is_f32 && doublings >= least { MAX_SHARED_QUADS } else { 1 };
                (SHARED_MEMBERS, [quads(-1), quads(0)])
            }
        };
        let needed = |side: usize, members: usize| side.div_ceil(4 * members).next_power_of_two();
        let quads = [
            wanted[0].min(needed(sizes.rows, members[0])),
            wanted[1].min(needed(sizes.columns, members[1])),
        ];
        let depth = match self {
            Self::Tiles(KernelShape::Wide) => SLAB,
            Self::Tiles(KernelShape::Narrow) if is_large => LARGE_DEPTH,
            _ => 4,
        };
        Tile { members, quads, shares: if self == Self::LongInner { group } else { 1 }, depth }
    }
}
