//! An algorithm for the built-in `matmul`, in 24 variants.

use vkarray::extend::{AlgorithmBuilder, Call, Family, Kernel, Score, Shader, Suitability};
use vkarray::{DType::F32, Registry, Result, include_shader};

// SAFETY: its indices stay inside its tiles, and a whole workgroup reaches each barrier.
static SHADER: Shader = unsafe { include_shader!("tiled_product") };

pub(crate) fn register(registry: &mut Registry) -> Result<()> {
    // Zeros fill the last tiles. A result costs up to 2048 multiplications and additions.
    let kernel = Kernel::linked(&SHADER)?.border("a", 0)?.border("b", 0)?.costing(4096);
    let tiles = Family::new().axis("SIDE", [4, 8, 16]).axis("ROWS", [1, 2, 4]);
    let tiles = tiles.axis("DEPTH", [8, 16, 32]).only(["SIDE", "DEPTH"], |[s, d]| s <= d);
    let algorithm = AlgorithmBuilder::new("shared-tiles").suitability(suits);
    registry.add_algorithm("matmul", algorithm.variants(tiles.variants()?).launching(kernel)?)
}

/// Some drivers end a loop over a longer inner axis early.
fn suits(call: &Call<'_>) -> Suitability {
    let fits =
        matches!(call.inputs()[1].shape(), [.., ..=2048, _]) && call.input().shape().len() > 1;
    let checks = call.validate().each_dtype(&[F32]);
    checks.require(fits, "it takes matrices with up to 2048 terms").score(Score::NotGood)
}
