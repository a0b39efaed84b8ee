//! What the built-in operations compute: a file or a folder for each family, and the tests that cross families.

mod combinatorics;
mod conformance;
mod convolutions;
mod counting;
mod defaults;
mod dtypes;
pub(crate) mod elementwise;
mod indexing;
mod known_faults;
pub(crate) mod matrices;
mod neighbours;
mod order;
mod products;
mod proportion;
mod quantised;
mod random;
pub(crate) mod reduce;
mod rows;
mod scan;
