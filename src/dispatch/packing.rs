//! Forms of an array that an algorithm reads faster. Those of a frozen array are made once, and kept with it.

use super::Encoder;
use crate::device::Buffer;
use crate::error::Result;
use crate::launch::{Input, Operand, Storage};

impl Operand {
    /// The buffer of this view, if it is that of a [frozen](crate::Array::frozen) array.
    pub(crate) fn frozen_buffer(&self) -> Option<&Buffer> {
        self.buffer().filter(|buffer| buffer.is_frozen())
    }
}

impl Input {
    /// Whether this is a view of a [frozen](crate::Array::frozen) array, as it is.
    pub(crate) fn is_frozen(&self) -> bool {
        self.as_operand().and_then(Operand::frozen_buffer).is_some()
    }
}

impl Encoder<'_> {
    /// The row-major array of the shape and the dtype of `form`, which `pack` fills from `source`. The `name` says how it does.
    pub(crate) fn packed(
        &mut self,
        source: &Input,
        (name, form): (&'static str, Operand),
        pack: impl Fn(&mut Encoder<'_>, &Operand) -> Result<()>,
    ) -> Result<Operand> {
        let made = |encoder: &mut Encoder<'_>| {
            let own = encoder.temporary(form.shape(), form.dtype)?;
            pack(encoder, &own).map(|()| own)
        };
        let Some((view, frozen)) =
            source.as_operand().and_then(|own| Some((own, own.frozen_buffer()?)))
        else {
            return made(self);
        };
        if self.launcher.is_rehearsing() {
            return self.allocate(form.shape(), form.dtype);
        }
        // The commands will name this very form, and so cannot serve a call on other arrays.
        self.dispatched = None;
        let packing = (name, view.layout.clone(), view.dtype);
        if let Some(kept) = frozen.packed(&packing) {
            return Ok(Operand { storage: Storage::Buffer(kept), ..form });
        }
        let own = self.launcher.device().outside_capture(|| {
            let mut apart = Encoder::new(self.registry, self.launcher);
            let own = apart.nested(made)?;
            apart.commit().map(|()| own)
        })?;
        if let Some(buffer) = own.buffer() {
            frozen.keep_packed(packing, buffer.clone());
        }
        Ok(own)
    }
}
