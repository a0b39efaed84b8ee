//! The methods that call the built-in operations: a file for each family.

/// Gives both [`Array`](super::Array) and [`Expr`](super::Expr) the same methods.
macro_rules! on_both {
    ($(#[$doc:meta])* { $($method:tt)* }) => {
        $(#[$doc])*
        impl $crate::array::Array { $($method)* }
        $(#[$doc])*
        impl $crate::array::Expr { $($method)* }
    };
}

mod compress;
mod count;
mod elementwise;
mod join;
mod products;
mod quantile;
mod reduce;
mod rows;
mod scan;
mod scatter;
mod search;
mod sort;
mod take;
mod windows;
