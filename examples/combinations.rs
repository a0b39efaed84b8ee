//! Finds, by brute force, the 9 of 26 weights whose total is nearest to a target. The three million
//! subsets are never stored: each is made from its rank, weighed, and fed to `argmin`.

use itertools::Itertools;
use vkarray::DType::{U32, U64};
use vkarray::extend::{Function, Shader, Typing};
use vkarray::{Context, DType, Expr, Result, Scalar, include_shader};

const ITEMS: u32 = 26;
const CHOSEN: u32 = 9;
const SUBSETS: u64 = 3_124_550;
const TARGET: u32 = 314_159_265;

// SAFETY: its loops are bounded, and it has no array but the table, whose reads are clamped.
static SHADER: Shader = unsafe { include_shader!("best_subset") };
static MISS: Function = Function::new(
    "miss",
    2,
    Typing::Fixed { arguments: &[U64, U32], result: U32 },
    &[&SHADER],
    miss_on_host,
)
.with_table(U32)
.costing(300)
.looping(4 * ITEMS + 100);

/// The rank, the target, and then the table.
fn miss_on_host(arguments: &[Scalar], _: DType) -> Scalar {
    let subset =
        arguments[2..].iter().combinations(CHOSEN as usize).nth(arguments[0].to_integer() as usize);
    let total: i128 = subset.into_iter().flatten().map(|weight| weight.to_integer()).sum();
    Scalar::Integer((total - arguments[1].to_integer()).abs())
}

fn main() -> Result<()> {
    let gpu = Context::new()?;
    let mut rng = fastrand::Rng::with_seed(1);
    let weights: Vec<u32> = (0..ITEMS).map(|_| rng.u32(..70_000_000)).collect();

    let table = gpu.array(&weights, [weights.len()])?;
    let misses = Expr::apply(&MISS, [gpu.indices(0..SUBSETS), TARGET.into(), table.into()]);
    let rank = misses.argmin(..)?.item::<i64>()? as u64;
    let best = gpu.combinations(ITEMS, CHOSEN, rank..rank + 1)?.to_vec::<u32>()?;

    let total = |subset: &[u32]| subset.iter().map(|&item| weights[item as usize]).sum::<u32>();
    println!("subset {rank} of {SUBSETS}, {best:?}, adds up to {} (target {TARGET})", total(&best));
    let on_host = (0..ITEMS)
        .combinations(CHOSEN as usize)
        .min_by_key(|subset| total(subset).abs_diff(TARGET));
    assert_eq!(Some(best), on_host);
    Ok(())
}
