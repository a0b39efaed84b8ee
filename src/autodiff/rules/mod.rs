//! The rules of the built-in operations: a file for each family.

pub(super) mod elementwise;
pub(super) mod reduce;
