//! Turns a call into dispatches: splits it to fit the device, binds its operands, and finds or links
//! its kernel. Whatever it is asked, a built-in skeleton stays inside its buffers.

mod accuracy;
mod builder;
mod checks;
mod for_each_index;
mod gather;
mod geometry;
mod indirect;
mod input;
mod kernel;
mod launcher;
mod lines;
mod lru;
mod map;
mod operand;
mod plan;
mod reduce;
mod rows;
mod scan;
mod standalone;
mod strips;
mod texels;
mod tiling;
mod variant;
mod walk;

pub use accuracy::Accuracy;
pub(crate) use checks::Bound;
pub use gather::Indexing;
pub(crate) use gather::Outside;
pub use geometry::{Geometry, MergedAxis};
pub use input::Input;
pub use kernel::{Kernel, Usage};
pub(crate) use launcher::Launcher;
pub use lines::Launch;
pub use map::map_digest;
pub use operand::Operand;
pub(crate) use operand::Storage;
pub use plan::Plan;
pub use reduce::{Accumulator, Ledger};
pub(crate) use reduce::{Groups, Reduction, ReductionPlan};
pub use rows::RowMap;
pub(crate) use rows::RowPlan;
pub use scan::compact_digest;
pub(crate) use scan::{Scan, ScanPlan};
pub(crate) use texels::rectangle_of;
pub use variant::Variant;
pub use walk::{Direction, Walk};

pub(crate) type Commands = Vec<crate::device::Command>;
