//! The rate at which a device moves memory, measured once for each context and without a wait.

use super::floor::Floor;
use crate::array::{Array, Context};
use crate::device::{Device, DeviceEvent, Journal, Label, lock};
use crate::dispatch::Encoder;
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::launch::{Operand, Storage};
use crate::layout::Layout;
use std::sync::Arc;

/// The bytes that the bare kernel reads, and writes. The two together exceed most caches.
const BYTES: u64 = 64 << 20;
/// On a small device, each array takes at most this share of the memory.
const MEMORY_SHARE: u64 = 64;
/// Under a memory limit, each takes this share of it, but no less than it takes to tell a rate.
const LIMIT_SHARE: u64 = 8;
const LEAST_BYTES: u64 = 4 << 20;

/// The times of the bare kernel that maps, in each of its shapes. They arrive when those dispatches have run.
#[derive(Clone)]
pub(super) struct FloorRate(Arc<Journal>);

impl FloorRate {
    /// The measurement of `context`, which is submitted now if there has been none.
    pub(super) fn of(context: &Context) -> Result<Self> {
        let device = context.raw_device();
        device.check_queue()?;
        device.clock().ok_or_else(unknown)?;
        let mut known = lock(&device.profiling().floor);
        Ok(Self(match &*known {
            Some(journal) => journal.clone(),
            None if context.launcher().pipelines.are_forbidden() => {
                return Err(Error::invalid(
                    "the floor",
                    "it needs a pipeline, and builds are forbidden",
                ));
            }
            None => known.insert(submit(context)?).clone(),
        }))
    }

    /// The bytes that the fastest shape read and wrote in a second.
    pub(super) fn bytes_per_second(&self, device: &Device) -> Result<f64> {
        let rate = |event: &DeviceEvent| {
            let seconds = device.clock()?.elapsed(event.ticks?).as_secs_f64();
            (event.label.operation == Floor::NAME && seconds > 0.0)
                .then(|| event.bytes_moved as f64 / seconds)
        };
        self.0
            .entries()
            .on_device
            .iter()
            .filter_map(rate)
            .max_by(f64::total_cmp)
            .ok_or_else(unknown)
    }
}

fn unknown() -> Error {
    Error::invalid("the floor", "the device gave no times")
}

/// Submits the bare kernels. They use none of the context's spare memory or pipelines, and leave none behind.
fn submit(context: &Context) -> Result<Arc<Journal>> {
    let (device, limits) = (context.raw_device(), context.device());
    let most = BYTES
        .min(limits.memory() / MEMORY_SHARE)
        .min((device.memory_limit() / LIMIT_SHARE).max(LEAST_BYTES))
        .min(limits.max_binding_range())
        .min(limits.max_allocation());
    let bytes = 1 << most.max(1).ilog2();
    let vector = || {
        let storage = Storage::Buffer(device.allocate_apart(bytes)?);
        Ok::<_, Error>(Operand {
            storage,
            layout: Layout::dense(&[bytes as usize / 4])?,
            dtype: DType::F32,
        })
    };
    let (input, output) = (vector()?, vector()?);
    let (registry, launcher) = (context.registry(), context.launcher().with_own_pipelines());
    let mut encoder = Encoder::new(&registry, &launcher);
    // Memory that has never been written may have no pages yet, and would be timed wrongly.
    encoder.commands.extend([input.clearing()?, output.clearing()?]);
    let shapes = Floor::mappings(&Array::new(context, input))?;
    // The first dispatch may include the driver's compiling, so its shape runs twice.
    for floor in shapes.iter().chain(shapes.first()) {
        floor.record(&output, &mut encoder)?;
    }
    encoder.title = Some(Arc::new(Label::plain(Floor::NAME, String::new())));
    device.submit_timed(&encoder.take_commands()?)
}
