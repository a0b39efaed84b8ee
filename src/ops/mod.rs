//! The built-in operations.

/// Gives both [`Array`](crate::Array) and [`Expr`](crate::Expr) the same methods.
macro_rules! on_both {
    ($(#[$doc:meta])* { $($method:tt)* }) => {
        $(#[$doc])*
        impl $crate::array::Array { $($method)* }

        $(#[$doc])*
        impl $crate::array::Expr { $($method)* }
    };
}

mod combinatorics;
mod common;
pub(crate) mod counting;
pub(crate) mod elementwise;
mod index_dtype;
pub(crate) mod indexing;
mod kernel_shape;
pub(crate) mod order;
pub(crate) mod products;
pub(crate) mod random;
pub(crate) mod reduce;
pub(crate) mod rows;
pub(crate) mod scan;
mod skeleton;

use crate::{Registry, Result};

/// What the names of built-in operations and algorithms stand in.
const NAMESPACE: &str = "vkarray";

/// Adds every built-in operation and algorithm.
pub(crate) fn register(registry: &mut Registry) -> Result<()> {
    let add = |registry: &mut Registry| {
        elementwise::register(registry)?;
        reduce::register(registry)?;
        scan::register(registry)?;
        rows::register(registry)?;
        indexing::register(registry)?;
        order::register(registry)?;
        counting::register(registry)?;
        products::register(registry)?;
        random::register(registry)?;
        combinatorics::register(registry)
    };
    registry.add_pure(|registry| registry.in_namespace(NAMESPACE, add))
}
