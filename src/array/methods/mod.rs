//! The methods that call the built-in operations: a file for each family.

mod elementwise;
mod reduce;
