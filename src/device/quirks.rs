//! Where one driver needs other treatment than the rest.

use ash::vk::{self, DriverId, LayerSettingTypeEXT as Setting};
use std::ffi::CStr;

/// MoltenVK's `driverVersion` for 1.4.0. From that version on, it honours a shader's float controls
/// without the setting in [`instance_settings`].
const MOLTENVK_WITH_SAFE_MATH: u32 = 10_400;

/// Mesa's `driverVersion` for 26.0, the first whose lavapipe has been seen to finish long loops, and to load by gathers.
const MESA_26: u32 = vk::make_api_version(0, 26, 0, 0);

/// The driver to assume for a `vendorID`, where a driver is too old to report its `driverID`.
const VENDORS: [(u32, DriverId); 3] = [
    (0x1010, DriverId::IMAGINATION_PROPRIETARY),
    (0x13b5, DriverId::ARM_PROPRIETARY),
    (0x5143, DriverId::QUALCOMM_PROPRIETARY),
];

/// The faults of a driver that need a workaround. Workarounds that cost nothing are applied to all
/// drivers, and are not listed here.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Quirks {
    /// Compile time doubles with each `if`-`else` in a loop, so such a branch is split into two
    /// with one arm each.
    pub(crate) slow_to_compile_branches: bool,
    /// Compile time grows faster than a kernel's length, so costly loops are not unrolled.
    pub(crate) slow_to_compile_long_kernels: bool,
    /// A store to an image of floats under 32 bits turns infinity into NaN, and can change the next channel. So those are written by copies.
    pub(crate) spoils_stored_halves: bool,
    /// Creating a pipeline does only a little of the compiling, and the queue does the rest at the pipeline's first dispatch.
    pub(crate) compiles_at_first_dispatch: bool,
    /// Memory is the process's own, and gets each page only when that is first written, which makes a first run up to three times as long.
    pub(crate) pages_in_lazily: bool,
    /// The driver loads and stores one component of one invocation at a time, so moving words in
    /// pairs, as f64, halves its work.
    pub(crate) moves_one_component: bool,
    /// The driver loads and stores by instructions that the processor does not fetch ahead of, so a kernel waits for each cache line.
    pub(crate) defeats_prefetchers: bool,
    /// The driver divides, one invocation at a time, for each axis of a workgroup. So a grid's workgroup is
    /// declared along x alone, and the kernel works out the other axes with constants.
    pub(crate) divides_for_local_ids: bool,
    /// The driver turns each `precise` operation into an unoptimised call, and a `precise` product
    /// loses the sign of zero. Since it reorders no arithmetic anyway, only the steps that compute
    /// rounding errors are marked `precise`.
    pub(crate) slow_when_precise: bool,
    /// The driver turns `umulExtended` into an unoptimised call, so a 64-bit product is built from
    /// 16-bit halves instead.
    pub(crate) slow_wide_products: bool,
    /// The driver drops every request to unroll a loop, which leaves arrays of registers indexed by variables. So the linker unrolls.
    pub(crate) ignores_unrolling: bool,
    /// A ballot's bits past the last lane are undefined, and finding a bit in one stops at a `gl_SubgroupSize` that may be too small.
    pub(crate) has_loose_ballots: bool,
    /// The driver's compiler has crashed on structures that pass through functions, so kernels are
    /// inlined into one function, with their constants folded.
    pub(crate) fragile_compiler: bool,
    /// The loop passes of an invocation after which the driver silently ends every loop.
    pub(crate) max_loop_passes: Option<u32>,
    /// How many storage buffers a kernel can really bind, if the driver reports more.
    pub(crate) max_bindings: Option<u32>,
    /// Allocations never fail: the system kills a process that takes too much instead. So the pool
    /// keeps little spare, and we enforce the heap's size ourselves.
    pub(crate) never_refuses_memory: bool,
}

impl Quirks {
    /// The quirks of a driver. `has_settings` says whether the instance was created with
    /// [`instance_settings`].
    pub(super) fn of(
        driver: DriverId,
        device: &vk::PhysicalDeviceProperties,
        has_settings: bool,
    ) -> Self {
        let by_vendor = VENDORS.into_iter().find(|&(vendor, _)| vendor == device.vendor_id);
        let driver = by_vendor.filter(|_| driver.as_raw() == 0).map_or(driver, |(_, id)| id);
        let none = Self::default();
        let on_a_phone = Self { never_refuses_memory: true, ..none };
        match driver {
            DriverId::GOOGLE_SWIFTSHADER => Self {
                slow_to_compile_branches: true,
                slow_to_compile_long_kernels: true,
                spoils_stored_halves: true,
                pages_in_lazily: true,
                ..none
            },
            DriverId::MESA_LLVMPIPE => Self {
                compiles_at_first_dispatch: true,
                pages_in_lazily: true,
                moves_one_component: true,
                defeats_prefetchers: device.driver_version >= MESA_26 && host_has_avx512(),
                divides_for_local_ids: true,
                max_loop_passes: (device.driver_version < MESA_26).then_some(65_535),
                ..none
            },
            DriverId::MOLTENVK => Self {
                slow_when_precise: has_settings || device.driver_version >= MOLTENVK_WITH_SAFE_MATH,
                slow_wide_products: true,
                ignores_unrolling: true,
                has_loose_ballots: true,
                // It reports all 31 of Metal's slots, but needs some for the parameters and for itself.
                max_bindings: Some(28),
                never_refuses_memory: true,
                ..none
            },
            DriverId::QUALCOMM_PROPRIETARY => Self { fragile_compiler: true, ..on_a_phone },
            DriverId::ARM_PROPRIETARY
            | DriverId::IMAGINATION_PROPRIETARY
            | DriverId::SAMSUNG_PROPRIETARY => on_a_phone,
            _ => none,
        }
    }
}

/// Whether this processor has AVX-512, whose gathers and scatters LLVM always uses.
fn host_has_avx512() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx512f");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// The driver settings to create an instance with, through `VK_EXT_layer_settings`. Each names its
/// driver, and other drivers ignore it.
pub(super) fn instance_settings() -> [vk::LayerSettingEXT<'static>; 1] {
    // Up to 1.3, MoltenVK promises to keep NaN and infinity, and yet compiles with fast math. This value
    // makes it keep the promise.
    static ON_DEMAND: u32 = 2;
    [layer_setting(c"MoltenVK", c"MVK_CONFIG_FAST_MATH_ENABLED", Setting::INT32, &ON_DEMAND)]
}

/// A setting of `layer` that has one 32-bit value.
pub(super) fn layer_setting(
    layer: &'static CStr,
    name: &'static CStr,
    ty: Setting,
    value: &'static u32,
) -> vk::LayerSettingEXT<'static> {
    let named = vk::LayerSettingEXT::default().layer_name(layer).setting_name(name);
    vk::LayerSettingEXT { ty, value_count: 1, p_values: std::ptr::from_ref(value).cast(), ..named }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_are_dropped_only_where_moltenvk_is_known_to_use_safe_math() {
        let drops = |version, has_settings| {
            let device = vk::PhysicalDeviceProperties::default().driver_version(version);
            Quirks::of(DriverId::MOLTENVK, &device, has_settings).slow_when_precise
        };
        assert!(drops(10_300, true) && drops(10_400, false) && !drops(10_300, false));
    }

    #[test]
    fn the_vendor_decides_only_if_the_driver_has_no_id() {
        let adreno = vk::PhysicalDeviceProperties::default().vendor_id(0x5143);
        assert!(Quirks::of(DriverId::default(), &adreno, false).fragile_compiler);
        assert!(!Quirks::of(DriverId::MESA_TURNIP, &adreno, false).fragile_compiler);
    }
}
