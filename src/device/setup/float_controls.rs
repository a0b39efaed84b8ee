//! The float controls (`VK_KHR_shader_float_controls`) that a kernel can ask a driver for.

use ash::vk::ShaderFloatControlsIndependence as Independence;
use ash::vk::{self, PhysicalDeviceFloatControlsProperties as Reported};

/// The execution modes that a driver offers. In each pair, the first is for f32 and the second for
/// f64.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct FloatControls {
    /// `SignedZeroInfNanPreserve`: NaN, infinity and -0 are not optimised away.
    pub(crate) keeps_specials: [bool; 2],
    /// `DenormPreserve`: subnormals are not flushed to zero.
    pub(crate) keeps_subnormals: [bool; 2],
    /// `RoundingModeRTE`: results are rounded to nearest, with ties to even.
    pub(crate) rounds_to_nearest: [bool; 2],
}

impl FloatControls {
    pub(super) fn of(reported: &Reported<'_>, has_float64: bool) -> Self {
        // A driver may demand one setting for all the widths in a kernel. A mode is then usable
        // only if both widths offer it.
        let usable = |offered: [vk::Bool32; 2], independence| {
            let [single, double] = offered.map(|offered| offered == vk::TRUE);
            let is_tied = independence == Independence::NONE && has_float64;
            if is_tied { [single && double; 2] } else { [single, double] }
        };
        let specials = [
            reported.shader_signed_zero_inf_nan_preserve_float32,
            reported.shader_signed_zero_inf_nan_preserve_float64,
        ];
        let subnormals =
            [reported.shader_denorm_preserve_float32, reported.shader_denorm_preserve_float64];
        let nearest =
            [reported.shader_rounding_mode_rte_float32, reported.shader_rounding_mode_rte_float64];
        Self {
            keeps_specials: usable(specials, Independence::ALL),
            keeps_subnormals: usable(subnormals, reported.denorm_behavior_independence),
            rounds_to_nearest: usable(nearest, reported.rounding_mode_independence),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use vk::ShaderFloatControlsIndependence as Independence;

    #[test]
    fn a_mode_that_is_tied_across_widths_needs_both() {
        let single = vk::PhysicalDeviceFloatControlsProperties::default()
            .shader_denorm_preserve_float32(true);
        let keeps = |independence, has_float64| {
            let reported = single.denorm_behavior_independence(independence);
            FloatControls::of(&reported, has_float64).keeps_subnormals
        };
        assert_eq!(keeps(Independence::TYPE_32_ONLY, true), [true, false]);
        assert_eq!(keeps(Independence::NONE, true), [false, false]);
        assert_eq!(keeps(Independence::NONE, false), [true, false]);
    }
}
