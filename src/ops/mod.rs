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

/// Gives [`Array`](crate::Array) and [`Expr`](crate::Expr) two methods for each listed operation:
/// one that returns a new array, and one that writes into the caller's. The closure adds the
/// method's arguments to a request that already has `self` as its first operand.
macro_rules! operation_methods {
    ($(
        $(#[$doc:meta])*
        fn $name:ident, $into:ident($($argument:ident: $type:ty),*) |$request:ident| $complete:expr;
    )*) => {
        on_both! {{$(
            $(#[$doc])*
            ///
            /// # Errors
            /// A bad axis, option or operand, or as for [`Expr::eval`](crate::Expr::eval).
            pub fn $name(&self, $($argument: $type),*) -> $crate::Result<$crate::Array> {
                let x = $crate::Expr::from(self);
                let $request = x.context()?.request(concat!("vkarray::", stringify!($name))).operand(&x);
                $complete.run()
            }

            #[doc = concat!("[`Self::", stringify!($name), "`] into `output`, which has exactly the result's shape and dtype.")]
            ///
            /// # Errors
            /// Also if the output differs or cannot be written.
            pub fn $into(&self, $($argument: $type,)* output: &$crate::Array) -> $crate::Result<()> {
                let $request = output.context().request(concat!("vkarray::", stringify!($name))).operand(self);
                $complete.run_into(output)
            }
        )*}}
    };
}

mod border;
mod combinatorics;
mod common;
pub(crate) mod convolutions;
pub(crate) mod counting;
mod definition;
mod detour;
pub(crate) mod elementwise;
pub(crate) mod fusing;
mod index_dtype;
pub(crate) mod indexing;
mod kernel_shape;
pub(crate) mod matrices;
pub(crate) mod neighbours;
pub(crate) mod order;
pub(crate) mod products;
pub(crate) mod random;
pub(crate) mod reduce;
pub(crate) mod rows;
pub(crate) mod scan;
mod skeleton;
#[cfg(test)]
mod tests;

use crate::autodiff::Rules;
use crate::{Registry, Result};
use std::sync::LazyLock;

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
        matrices::register(registry)?;
        convolutions::register(registry)?;
        neighbours::register(registry)?;
        random::register(registry)?;
        combinatorics::register(registry)
    };
    registry.add_pure(|registry| registry.in_namespace(NAMESPACE, add))
}

/// The derivative rules of the built-in operations. They are kept out of the registry, so that a program
/// which never differentiates does not link them.
pub(crate) fn rules() -> &'static Rules {
    static RULES: LazyLock<Rules> = LazyLock::new(|| {
        let mut rules = Rules::default();
        elementwise::rules::add_to(&mut rules);
        reduce::rules::add_to(&mut rules);
        scan::rules::add_to(&mut rules);
        rows::rules::add_to(&mut rules);
        indexing::rules::add_to(&mut rules);
        order::rules::add_to(&mut rules);
        counting::rules::add_to(&mut rules);
        products::rules::add_to(&mut rules);
        products::covariance_rules::add_to(&mut rules);
        matrices::rules::add_to(&mut rules);
        convolutions::rules::add_to(&mut rules);
        neighbours::rules::add_to(&mut rules);
        rules
    });
    &RULES
}
