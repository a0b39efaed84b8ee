//! Memory, limits, queues and faults of the device.

mod faults;
pub(crate) mod kernels;
mod limits;
mod memory;
mod prefetching;
mod profiler;
mod sequences;
mod sizes;
mod stand_ins;
mod threads;
mod warm_up;
