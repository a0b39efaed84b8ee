//! The `vkarray` command, for an extension to build with its own operations and algorithms.
//!
//! ```no_run
//! # fn my_extension(_: &mut vkarray::Registry) -> vkarray::Result<()> { Ok(()) }
//! fn main() -> std::process::ExitCode {
//!     vkarray_cli::main_with(my_extension)
//! }
//! ```

mod bench;
mod call;
mod chart;
mod command;
mod describe;
mod failure;
mod info;
mod operand;
mod output;
mod profile;
mod run;
mod shape;
mod stream;
mod summary;
mod team;
mod text;
mod tune;
mod verify;

// What the command shares with its benchmarks, its tests and the demo. It is not a stable interface.
#[doc(hidden)]
pub mod file;
#[doc(hidden)]
pub mod workloads;

#[doc(hidden)]
pub use command::execute_on;
pub use command::main_with;
