//! Adds to vkarray two algorithms for `sum`, the statistic `skewness` and the function `smoothstep`.

mod rgba_sum;
mod skewness;
mod smoothstep;
mod subgroup_sum;

pub use smoothstep::SMOOTHSTEP;

use vkarray::{Registry, Result, extend::add_function};

/// The extension: pass it to [`vkarray::ContextBuilder::extension`].
///
/// # Errors
/// One of its names is taken.
pub fn extension(registry: &mut Registry) -> Result<()> {
    rgba_sum::register(registry)?;
    subgroup_sum::register(registry)?;
    skewness::register(registry)?;
    add_function(registry, &SMOOTHSTEP)
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/extending.md")]
struct Tutorial;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/kernels.md")]
struct Kernels;
