//! Adds to vkarray the stencil `diffuse`, algorithms for `matmul`, `sum` and `sub`, the reductions `skewness` and
//! `p_norm`, the general operation `running_max` and the function `smoothstep`.

mod diffuse;
mod p_norm;
mod rgba_sum;
mod running_max;
mod scalar_sub;
mod skewness;
mod smoothstep;
mod subgroup_sum;
mod tiled_product;

pub use diffuse::diffuse;
pub use smoothstep::SMOOTHSTEP;

use vkarray::{Registry, Result, extend::add_function};

/// The extension: pass it to [`vkarray::ContextBuilder::extension`].
///
/// # Errors
/// One of its names is taken.
pub fn extension(registry: &mut Registry) -> Result<()> {
    diffuse::register(registry)?;
    tiled_product::register(registry)?;
    rgba_sum::register(registry)?;
    subgroup_sum::register(registry)?;
    scalar_sub::register(registry)?;
    skewness::register(registry)?;
    p_norm::register(registry)?;
    running_max::register(registry)?;
    add_function(registry, &SMOOTHSTEP)
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/extending.md")]
struct Tutorial;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/kernels.md")]
struct Kernels;
