//! What the linker has to know of a device.

use crate::device::{Capabilities, DeviceKind, Quirks};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Dialect {
    pub(super) exact_division: bool,
    /// Whether memory is best moved as f64; `glsl/operand/units.glsl` says why.
    pub(super) moves_doubles: bool,
    /// For f32 and for f64.
    pub(super) preserves_specials: [bool; 2],
    pub(super) quirks: Quirks,
}

impl Dialect {
    pub(crate) fn of(device: &Capabilities) -> Self {
        Self {
            exact_division: device.kind() == DeviceKind::Cpu,
            moves_doubles: device.has_float64() && device.quirks().moves_one_component,
            preserves_specials: device.preserves_specials(),
            quirks: device.quirks(),
        }
    }
}
