//! Where a call gets its memory and its pipelines. They are the device's, or in a rehearsal they
//! are only imagined.

use super::image_operands::images_among;
use super::pipelines::{self, Pipelines};
use super::{Operand, Storage};
use crate::device::{Binding, Capabilities, Device, Dispatch, Groups, Interface};
use crate::device::{MAX_PARAMS, PUSHED_PARAMS, Params, Pipeline};
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::layout::Layout;
use crate::link::KernelSpec;
use smallvec::SmallVec;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

/// A rehearsal gives up after this many dispatches, so that explaining a huge call stays quick.
const MAX_REHEARSED_DISPATCHES: u64 = 1000;

/// A device, with the pipelines built on it.
pub(crate) struct Launcher {
    device: Arc<Device>,
    pub(crate) pipelines: Pipelines,
    /// In a rehearsal, the number of dispatches that have been recorded so far.
    rehearsed: Option<AtomicU32>,
}

/// The buffers of a dispatch, in the order of their bindings.
pub(super) type Bindings = SmallVec<[Binding; 3]>;

impl Launcher {
    pub(crate) fn new(device: Device) -> Self {
        Self { device: Arc::new(device), pipelines: Pipelines::default(), rehearsed: None }
    }

    /// A launcher whose commands can be looked at, but not run. It allocates and compiles nothing.
    pub(crate) fn for_rehearsal(&self) -> Self {
        Self {
            device: self.device.clone(),
            pipelines: Pipelines::default(),
            rehearsed: Some(0.into()),
        }
    }

    /// A launcher on the same device that shares no pipelines with this one, and may always build them.
    pub(crate) fn with_own_pipelines(&self) -> Self {
        Self { rehearsed: None, ..self.for_rehearsal() }
    }

    pub(crate) fn is_rehearsing(&self) -> bool {
        self.rehearsed.is_some()
    }

    pub(crate) fn device(&self) -> &Device {
        &self.device
    }

    pub(super) fn capabilities(&self) -> &Capabilities {
        self.device.capabilities()
    }

    /// A new array with unspecified contents.
    pub(crate) fn allocate(&self, layout: Layout, dtype: DType) -> Result<Operand> {
        if !self.is_rehearsing() {
            return Operand::allocate(&self.device, layout, dtype);
        }
        let bytes = layout.span().end as u128 * dtype.size() as u128;
        Ok(Operand { storage: Storage::Buffer(self.device.imagine(bytes)?), layout, dtype })
    }

    /// A vector of u32 with at least this many `bytes` and unspecified contents, for one call's own
    /// use.
    pub(crate) fn scratch(&self, bytes: u64) -> Result<Operand> {
        let buffer = if self.is_rehearsing() {
            self.device.imagine(bytes.into())?
        } else {
            let buffer = self.device.allocate(bytes.into())?;
            self.device.tally().scratch_bytes.add(bytes);
            buffer
        };
        let layout = Layout::dense(&[bytes.div_ceil(4) as usize])?;
        Ok(Operand { storage: Storage::Buffer(buffer), layout, dtype: DType::U32 })
    }

    /// A dispatch of the kernel `spec`, with no workgroups yet. It first completes `spec` with what follows from
    /// the bindings and the parameters.
    pub(super) fn dispatch(
        &self,
        spec: &mut KernelSpec,
        bindings: Bindings,
        params: Params,
    ) -> Result<Dispatch> {
        let max_bindings = self.capabilities().max_bindings().into();
        Error::check_limit("a number of parameters", params.len() as u128, MAX_PARAMS as u64)?;
        Error::check_limit("a number of bindings", bindings.len() as u128, max_bindings)?;
        let uses =
            |handle| bindings.iter().filter(|binding| binding.buffer.handle() == handle).count();
        spec.aliased |= bindings.iter().any(|each| each.written && uses(each.buffer.handle()) > 1);
        spec.spills_params = params.len() > PUSHED_PARAMS;
        let (pipeline, groups) = (self.pipeline(spec, &bindings)?, Groups::along_x(0));
        Ok(Dispatch { pipeline, bindings, params, groups, work: 0, bytes_moved: 0, label: None })
    }

    /// The pipeline of `spec` with these `bindings`.
    fn pipeline(&self, spec: &KernelSpec, bindings: &[Binding]) -> Result<Arc<Pipeline>> {
        let (buffers, images) = (bindings.len() as u32, images_among(bindings)?);
        let interface = Interface {
            buffers,
            images,
            spills_params: spec.spills_params,
            has_full_subgroups: false,
        };
        let Some(rehearsed) = &self.rehearsed else {
            return self.pipelines.for_call(&self.device, spec, interface);
        };
        let count = rehearsed.fetch_add(1, Ordering::Relaxed) + 1;
        Error::check_limit("a rehearsal", count.into(), MAX_REHEARSED_DISPATCHES)?;
        Ok(pipelines::imagine(&self.device, spec, interface))
    }
}
