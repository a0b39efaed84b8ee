//! Turns a call into dispatches: splits it to fit the device, binds its operands, and finds or links
//! its kernel. A built-in skeleton stays inside its buffers, whatever the call and the walk.

mod accuracy;
mod borders;
mod builder;
mod checks;
mod epilogue;
mod fields;
mod for_each_index;
mod gather;
mod gatherer;
mod geometry;
mod image_operands;
mod images;
mod indirect;
mod input;
mod joiner;
mod kernel;
mod launcher;
mod lines;
mod lru;
mod map;
mod operand;
mod pipelines;
mod plan;
mod quad_reads;
mod quantised;
mod reduce;
mod registers;
mod roles;
mod rows;
mod scan;
mod shares;
mod standalone;
mod strips;
mod texels;
mod tiling;
mod variant;
mod walk;

pub use accuracy::Accuracy;
pub(crate) use borders::{MAX_BORDERED, Stretch};
pub(crate) use builder::{divisor, words};
pub(crate) use checks::Bound;
pub(crate) use epilogue::Epilogue;
pub use gather::Indexing;
pub(crate) use gather::Outside;
pub(crate) use gatherer::Gatherer;
pub(crate) use geometry::Geometry;
pub(crate) use images::Transfer;
pub use input::Input;
pub(crate) use joiner::{Joiner, Roots};
pub use kernel::{Kernel, Usage};
pub(crate) use launcher::Launcher;
pub use lines::Launch;
pub(crate) use map::map_digest;
pub use operand::Operand;
pub(crate) use operand::Storage;
pub(crate) use pipelines::MAX_PIPELINES;
pub(crate) use plan::in_units;
pub use plan::{DispatchSize, Plan};
pub(crate) use quantised::Quantised;
pub use reduce::{Accumulator, Ledger};
pub(crate) use reduce::{
    GROUPING_TEAM, Gathering, Groups, RangePlan, RangeTile, RangeWalks, Reduction, ReductionPlan,
};
pub use rows::RowMap;
pub(crate) use rows::RowPlan;
pub(crate) use scan::compact_digest;
pub(crate) use scan::{Scan, ScanPlan};
pub(crate) use variant::Form;
pub use variant::{KernelShape, Variant};
pub use walk::{Direction, Walk};

/// The commands that have been recorded so far, in order.
pub(crate) type Commands = Vec<crate::device::Command>;
