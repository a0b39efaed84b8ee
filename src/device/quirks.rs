//! Where one driver needs other code than the rest.

use ash::vk::DriverId;

/// The remedies that a driver needs. Remedies that cost nothing are applied to all drivers instead.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Quirks {
    /// Compile time doubles with each two-armed branch in a loop, so those are split in two.
    pub(crate) slow_to_compile_branches: bool,
    /// Compile time grows faster than a kernel's length, so costly loops are not unrolled.
    pub(crate) slow_to_compile_long_kernels: bool,
    /// It moves one component of one invocation at a time, so moving words in pairs, as f64, halves
    /// its work.
    pub(crate) moves_one_component: bool,
}

impl Quirks {
    pub(super) fn of(driver: DriverId) -> Self {
        let none = Self::default();
        match driver {
            DriverId::GOOGLE_SWIFTSHADER => {
                Self { slow_to_compile_branches: true, slow_to_compile_long_kernels: true, ..none }
            }
            DriverId::MESA_LLVMPIPE => Self { moves_one_component: true, ..none },
            _ => none,
        }
    }
}
