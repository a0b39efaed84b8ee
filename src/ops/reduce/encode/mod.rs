//! The methods of `Encoder` that run the reduction skeletons.

mod groups;
mod plain;
mod planes;
