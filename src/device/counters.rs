//! Running counts of what a context has done.

use std::ops::Sub;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A counter that any thread can add to.
#[derive(Default)]
pub(crate) struct Count(AtomicU64);

impl Count {
    pub(crate) fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }
}

/// Declares the public snapshot, [`Counters`], and the live [`Tally`] from one list of fields.
macro_rules! counters {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// What a context has done so far. Subtract two readings to count what lies between them.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct Counters {
            $($(#[$doc])* pub $name: u64,)*
        }

        impl Sub for Counters {
            type Output = Self;

            fn sub(self, earlier: Self) -> Self {
                Self { $($name: self.$name.saturating_sub(earlier.$name),)* }
            }
        }

        /// The live counts, of which [`Counters`] is a snapshot.
        #[derive(Default)]
        pub(crate) struct Tally {
            $(pub(crate) $name: Count,)*
        }

        impl Tally {
            pub(crate) fn read(&self) -> Counters {
                Counters { $($name: self.$name.0.load(Relaxed),)* }
            }
        }
    };
}

counters! {
    /// Kernel launches.
    dispatches,
    /// Barriers placed between dependent commands.
    barriers,
    /// Batches handed to the queue.
    submissions,
    /// Times that a thread waited for the device.
    waits,
    /// Arrays made, temporaries included, in new or in reused memory.
    allocations,
    /// The bytes of the arrays that `allocations` counts.
    allocated_bytes,
    /// The bytes of pooled scratch that algorithms asked for.
    scratch_bytes,
    /// Buffers that had to be created because the pool had none to reuse.
    device_allocations,
    /// Pipelines built.
    pipelines,
    /// Bytes read back to the CPU.
    downloaded_bytes,
    /// Bytes that went through a staging buffer, either way.
    staged_bytes,
}

impl Tally {
    /// Counts an array of `bytes` in `buffer`. One whose memory is deferred is counted when it gets any.
    pub(crate) fn count_array(&self, buffer: &super::Buffer, bytes: u64) {
        if !buffer.is_unsettled() {
            self.allocations.add(1);
            self.allocated_bytes.add(bytes);
        }
    }
}
