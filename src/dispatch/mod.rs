//! Takes a call from its inputs to its commands. It knows no particular operation.

mod by_profile;
mod calling;
mod checking;
mod choice;
mod dispatcher;
mod encoder;
mod explaining;
mod explanation;
mod gating;
mod kernels;
mod labelling;
mod named_launch;
mod packing;
mod recording;
mod repeats;
mod reporting;
mod staging;
mod storing;
mod table;

pub(crate) use checking::Checker;
pub(crate) use dispatcher::disturbs;
pub use encoder::Encoder;
pub(crate) use explaining::time_to_choose;
pub use explanation::{Decision, Explanation};
pub(crate) use labelling::describe;
pub use named_launch::NamedLaunch;
pub(crate) use named_launch::{aligned, parameter_of, with_core_of};
pub(crate) use repeats::{Key, Log, Repeats};
pub(crate) use reporting::Reporting;
