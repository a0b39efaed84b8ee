//! Priming: making a driver that compiles a pipeline only at its first dispatch compile it now, with a dispatch of no workgroups.

use crate::device::{
    Binding, Buffer, Command, Device, Dispatch, Groups, Image, ImageUse, Label, Params, Pipeline,
    lock,
};
use crate::error::Result;
use std::sync::Arc;
use std::sync::atomic::Ordering;

/// The bytes of the buffer that stands in for all of a kernel's. Nothing reads or writes them.
const STAND_IN_BYTES: u64 = 256;

impl Device {
    /// Returns when the driver has compiled `pipeline`, which belongs to the call with this `label`. That takes a submission and a wait if
    /// the driver compiles at the first dispatch. With no queue to submit to, it does nothing.
    pub(crate) fn prime(&self, pipeline: &Arc<Pipeline>, label: Option<&Label>) -> Result<()> {
        if !self.primes() || pipeline.is_primed.load(Ordering::Relaxed) {
            return Ok(());
        }
        // The call's own arrays are left alone: a host's image need not be in its layout yet.
        let (buffer, interface) =
            (self.attempt(|| self.allocate_apart(STAND_IN_BYTES))?, &pipeline.interface);
        let bind = |binding: u32| match interface.image_at(binding) {
            Some(like) => {
                Ok(Binding::of(&self.stand_in(like, [1; 3])?, 0, 4, like.1 != ImageUse::Read))
            }
            None => Ok(Binding::of(&buffer, 0, STAND_IN_BYTES, true)),
        };
        let label = label.map(|call| Label { algorithm: "warm-up".to_owned(), ..call.clone() });
        self.enqueue(&[Command::Dispatch(Dispatch {
            pipeline: pipeline.clone(),
            bindings: (0..interface.buffers).map(bind).collect::<Result<_>>()?,
            params: Params::from_slice(&[0]),
            groups: Groups::NONE,
            work: 0,
            bytes_moved: 0,
            label: label.map(Arc::new),
        })])?;
        self.wait(self.flush()?)?;
        pipeline.is_primed.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// A pixel to read in place of `image`, if the driver has yet to compile the reading of its format. Lavapipe does that, for each
    /// format, when a kernel first fetches a texel.
    pub(crate) fn unprimed_pixel(&self, image: &Image) -> Result<Option<Buffer>> {
        let is_new = self.primes() && !lock(&self.primed_formats).contains(&image.kind);
        is_new.then(|| self.stand_in((image.kind, ImageUse::Read), [1; 3])).transpose()
    }

    /// Notes that a kernel has read a pixel in the format of `image`.
    pub(crate) fn note_primed(&self, image: &Image) {
        lock(&self.primed_formats).insert(image.kind);
    }

    fn primes(&self) -> bool {
        self.capabilities().quirks.compiles_at_first_dispatch && self.check_queue().is_ok()
    }
}
