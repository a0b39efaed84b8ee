//! What the linker has to know of a device.

use crate::device::{Capabilities, DeviceKind, FloatControls, Quirks};
use rspirv::spirv::{Capability, ExecutionMode};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Dialect {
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

    /// The modes that make arithmetic IEEE's, each with whether it is offered for f32 and for f64.
    pub(super) fn float_modes(self) -> [(ExecutionMode, Capability, [bool; 2]); 3] {
        let FloatControls { keeps_specials, keeps_subnormals, rounds_to_nearest } =
            self.float_controls;
        [
            (
                ExecutionMode::SignedZeroInfNanPreserve,
                Capability::SignedZeroInfNanPreserve,
                keeps_specials,
            ),
            (ExecutionMode::DenormPreserve, Capability::DenormPreserve, keeps_subnormals),
            (ExecutionMode::RoundingModeRTE, Capability::RoundingModeRTE, rounds_to_nearest),
        ]
    }
}
