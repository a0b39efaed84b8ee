//! What the linker has to know of a device.

use crate::device::{Capabilities, DeviceKind, FloatControls, Quirks};
use rspirv::spirv::{Capability, ExecutionMode as Mode};

/// The facts about a device that change the code which the linker writes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Dialect {
    /// Whether the driver's division and square root are correctly rounded, so that `division.glsl`
    /// need not correct them.
    pub(super) exact_division: bool,
    /// Whether doubles are computed by `soft_float64`, as the device has none.
    pub(super) soft_float64: bool,
    /// Whether memory is best moved as f64; `glsl/operand/units.glsl` says why.
    pub(super) moves_doubles: bool,
    pub(super) float_controls: FloatControls,
    pub(super) quirks: Quirks,
}

impl Dialect {
    pub(crate) fn of(device: &Capabilities) -> Self {
        Self {
            exact_division: device.kind() == DeviceKind::Cpu,
            soft_float64: !device.has_float64(),
            moves_doubles: device.has_float64() && device.quirks().moves_one_component,
            float_controls: device.float_controls(),
            quirks: device.quirks(),
        }
    }

    /// The execution modes that make float arithmetic follow IEEE 754. Each comes with the
    /// capability that it needs, and with whether the device offers it for f32 and for f64.
    pub(super) fn float_modes(self) -> [(Mode, Capability, [bool; 2]); 3] {
        let offered = self.float_controls;
        [
            (
                Mode::SignedZeroInfNanPreserve,
                Capability::SignedZeroInfNanPreserve,
                offered.keeps_specials,
            ),
            (Mode::DenormPreserve, Capability::DenormPreserve, offered.keeps_subnormals),
            (Mode::RoundingModeRTE, Capability::RoundingModeRTE, offered.rounds_to_nearest),
        ]
    }
}
