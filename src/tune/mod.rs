//! Choosing algorithms by measurement. Tuning is a step of its own, which never runs inside a call.
//!
//! ```
//! use std::time::Duration;
//! use vkarray::tune::{Calls, Profile, Tuner};
//! use vkarray::{Context, DType, Decision};
//!
//! # fn main() -> vkarray::Result<()> {
//! let gpu = Context::new()?;
//! let x = gpu.ones([300, 200], DType::F32)?;
//! let (_, calls) = Calls::watch(&gpu, || x.sum(0))?;
//! let json = Tuner::new(&gpu).budget(Duration::from_secs(60)).run(&calls)?.profile.to_json();
//!
//! Profile::from_json(&json)?.load_across_drivers(&gpu);
//! assert_eq!(gpu.request("sum").operand(&x).reduce(0).explain()?.decision(), Decision::Profile);
//! # Ok(()) }
//! ```

mod benchmark;
mod calls;
mod losers;
mod program;
mod rig;
mod runner;
mod search;
mod sweep;
mod tuner;

pub use crate::conformance::Progress;
pub use crate::profile::{Loaded, Profile, TunedClass};
pub use crate::profiler::floor::Floor;
pub use benchmark::{Benchmark, Measurement};
pub use calls::Calls;
pub use tuner::{Candidate, Outcome, Rejection, Tuner};
