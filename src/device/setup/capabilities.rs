//! What a device can do, and how to pretend that it can do less.

use super::products::{MatrixShape, MatrixShapes};
use crate::device::{Feature, FeatureSet, FloatControls, Quirks};
use crate::dtype::DType;
use std::fmt;

/// Most GPUs do f64 arithmetic at a sixteenth of the rate of f32, or less.
const HARDWARE_FLOAT64_SLOWNESS: u32 = 16;
/// Emulated in software, an f64 operation takes about a hundred instructions.
pub(crate) const SOFTWARE_FLOAT64_SLOWNESS: u32 = 128;

/// The sort of a device. It decides which device is opened, and which kernel shapes score well. The kinds are in
/// the order of preference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    /// A GPU with memory of its own.
    DiscreteGpu,
    /// A GPU that shares the CPU's memory.
    IntegratedGpu,
    /// A virtual GPU, or one that does not say.
    OtherGpu,
    /// A software driver.
    Cpu,
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::DiscreteGpu => "discrete GPU",
            Self::IntegratedGpu => "integrated GPU",
            Self::OtherGpu => "GPU",
            Self::Cpu => "CPU",
        })
    }
}

/// A device's identity, features and limits, as far as this crate uses them.
#[derive(Clone, Debug)]
pub struct Capabilities {
    pub(in crate::device) name: String,
    pub(in crate::device) driver: String,
    pub(in crate::device) kind: DeviceKind,
    /// Whether the driver runs on the CPU, whatever `kind` it has been made to pass for.
    pub(super) is_software: bool,
    pub(in crate::device) features: FeatureSet,
    pub(in crate::device) matrix_shapes: MatrixShapes,
    pub(in crate::device) quirks: Quirks,
    pub(in crate::device) float_controls: FloatControls,
    /// Whether the CPU may read and write host-visible arrays through their mapping, and not by
    /// staging.
    pub(in crate::device) direct_transfers: bool,
    /// Whether the device shares the CPU's memory, so that every array can be host-visible.
    pub(in crate::device) is_unified: bool,
    pub(super) subgroup_size: u32,
    pub(super) max_group_size: u32,
    /// The most invocations of a workgroup along x, y and z.
    pub(super) max_group_extents: [u32; 3],
    pub(super) max_shared_memory: u32,
    pub(super) max_groups: u32,
    pub(super) max_bindings: u32,
    pub(super) max_binding_range: u64,
    pub(super) binding_alignment: u64,
    pub(in crate::device) max_allocation: u64,
    pub(in crate::device) memory: u64,
    pub(super) driver_version: u32,
}

impl Capabilities {
    /// The device's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The driver's name and version.
    pub fn driver(&self) -> &str {
        &self.driver
    }

    /// The driver's `driverVersion`, which tells its builds apart where its name does not.
    pub fn driver_version(&self) -> u32 {
        self.driver_version
    }

    /// The sort of device.
    pub fn kind(&self) -> DeviceKind {
        self.kind
    }

    /// Whether the device does f64 arithmetic itself. If not, kernels do it in software, with the same results.
    pub fn has_float64(&self) -> bool {
        self.has(Feature::Float64)
    }

    /// How many f32 operations one f64 operation counts as, in [`Self::max_work`].
    pub fn float64_slowness(&self) -> u32 {
        if self.has_float64() { HARDWARE_FLOAT64_SLOWNESS } else { SOFTWARE_FLOAT64_SLOWNESS }
    }

    /// Whether the driver has promised to keep subnormals in arithmetic on `dtype`. If not, it may take
    /// such an argument or result for zero.
    pub fn keeps_subnormals(&self, dtype: DType) -> bool {
        match dtype {
            DType::F32 | DType::BF16 => self.float_controls.keeps_subnormals[0],
            DType::F64 => self.float_controls.keeps_subnormals[1] || !self.has_float64(),
            // An f16 is computed as an f32, among which its subnormals are normal.
            _ => true,
        }
    }

    /// Whether kernels can use `feature`.
    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(feature)
    }

    /// The shape of the cooperative matrices of `dtype`, if kernels can use any.
    pub(crate) fn matrix_shape(&self, dtype: crate::dtype::DType) -> Option<MatrixShape> {
        self.matrix_shapes.of(dtype).filter(|_| self.has(Feature::CooperativeMatrix))
    }

    /// The optional features that kernels can use.
    pub fn features(&self) -> impl Iterator<Item = Feature> + use<> {
        self.features.iter()
    }

    /// The most bytes of shared memory in a workgroup.
    pub fn max_shared_memory(&self) -> u32 {
        self.max_shared_memory
    }

    /// The subgroup size that the driver reports. It may run smaller ones.
    pub fn subgroup_size(&self) -> u32 {
        self.subgroup_size
    }

    /// The most invocations in a workgroup.
    pub fn max_group_size(&self) -> u32 {
        self.max_group_size
    }

    /// The most workgroups in a dispatch.
    pub fn max_groups(&self) -> u32 {
        self.max_groups
    }

    /// The most buffers that a kernel can bind.
    pub fn max_bindings(&self) -> u32 {
        self.max_bindings
    }

    /// The most bytes of one buffer that a dispatch can reach.
    pub fn max_binding_range(&self) -> u64 {
        self.max_binding_range
    }

    /// The most bytes in one array.
    pub fn max_allocation(&self) -> u64 {
        self.max_allocation
    }

    /// Refuses an array of more bytes than one allocation can hold.
    pub(crate) fn check_allocation(&self, bytes: u128) -> crate::error::Result<()> {
        crate::error::Error::check_limit("a size in bytes", bytes, self.max_allocation)
    }

    /// The bytes in the heap that arrays go to first.
    pub fn memory(&self) -> u64 {
        self.memory
    }

    /// The most simple operations to put in one dispatch, so that it cannot trip the system's
    /// watchdog. The slowest GPU of each kind does four times as many in a fifth of a second. With
    /// fewer, the fastest would spend its time between dispatches.
    pub fn max_work(&self) -> u64 {
        match self.kind {
            DeviceKind::DiscreteGpu | DeviceKind::Cpu => 1 << 33,
            DeviceKind::IntegratedGpu | DeviceKind::OtherGpu => 1 << 30,
        }
    }

    /// The most invocations of a workgroup along x, y and z.
    pub(crate) fn max_group_extents(&self) -> [u32; 3] {
        self.max_group_extents.map(|extent| extent.min(self.max_group_size))
    }

    /// The most workgroups of a dispatch along x, y and z. Every device allows 65535 along each.
    pub(crate) fn max_grid(&self) -> [u32; 3] {
        let higher = self.max_groups.min(65_535);
        [self.max_groups, higher, higher]
    }

    #[cfg(feature = "tune")]
    pub(crate) fn is_software(&self) -> bool {
        self.is_software
    }

    pub(crate) fn feature_set(&self) -> FeatureSet {
        self.features
    }

    pub(crate) fn quirks(&self) -> Quirks {
        self.quirks
    }

    /// Whether kernels gain by `glsl/operand/prefetch.glsl`, and can run it.
    pub(crate) fn needs_prefetching(&self) -> bool {
        // A device that passes for a GPU gets a GPU's kernels.
        self.quirks.defeats_prefetchers
            && self.kind == DeviceKind::Cpu
            && self.has(Feature::SubgroupShuffle)
    }

    /// A binding's offset in bytes must be a multiple of this. It is at least 32, the size of four
    /// f64, so that vector loads are aligned too.
    pub(crate) fn binding_alignment(&self) -> u64 {
        self.binding_alignment
    }

    pub(crate) fn float_controls(&self) -> FloatControls {
        self.float_controls
    }
}

/// Makes a device act as a lesser or a different one, so that tests reach the code for those.
/// A limit is never raised, and never lowered past what a kernel needs.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Restrictions {
    kind: Option<DeviceKind>,
    /// The features to do without.
    masked: FeatureSet,
    staged: bool,
    pub(in crate::device) no_push_descriptors: bool,
    pub(in crate::device) no_timestamps: bool,
    max_group_size: Option<u32>,
    max_shared_memory: Option<u32>,
    max_groups: Option<u32>,
    max_bindings: Option<u32>,
    max_binding_range: Option<u64>,
    max_allocation: Option<u64>,
    /// Overrides [`Quirks::defeats_prefetchers`]. Only the library's own tests set it.
    defeats_prefetchers: Option<bool>,
}

impl Restrictions {
    /// No restrictions.
    pub fn new() -> Self {
        Self::default()
    }

    /// Chooses algorithms as for this sort of device.
    pub fn kind(self, kind: DeviceKind) -> Self {
        Self { kind: Some(kind), ..self }
    }

    /// Does f64 arithmetic in software, as a device without `shaderFloat64` does.
    pub fn without_float64(self) -> Self {
        self.without(Feature::Float64)
    }

    /// Does without `feature`. Without [`Feature::SubgroupBasic`], all subgroup operations go.
    pub fn without(self, feature: Feature) -> Self {
        match feature {
            Feature::SubgroupBasic => self.without_subgroups(),
            _ => Self { masked: self.masked.with(feature), ..self },
        }
    }

    /// Does without subgroup operations of any kind.
    pub fn without_subgroups(self) -> Self {
        Self { masked: self.masked.with(FeatureSet::subgroups()), ..self }
    }

    /// Does without timestamps, as a queue that has none does.
    pub fn without_timestamps(self) -> Self {
        Self { no_timestamps: true, ..self }
    }

    /// Allocates descriptor sets, even where they could be pushed.
    pub fn without_push_descriptors(self) -> Self {
        Self { no_push_descriptors: true, ..self }
    }

    /// Moves all data through staging buffers, even where memory is unified.
    pub fn staged_transfers(self) -> Self {
        Self { staged: true, ..self }
    }

    /// Lowers the invocations per workgroup, to no fewer than 128.
    pub fn max_group_size(self, invocations: u32) -> Self {
        Self { max_group_size: Some(invocations.max(128)), ..self }
    }

    /// Lowers the shared memory of a workgroup, to no less than the 16 KiB that every device has.
    pub fn max_shared_memory(self, bytes: u32) -> Self {
        Self { max_shared_memory: Some(bytes.max(16 << 10)), ..self }
    }

    /// Lowers the workgroups per dispatch.
    pub fn max_groups(self, groups: u32) -> Self {
        Self { max_groups: Some(groups.max(1)), ..self }
    }

    /// Lowers the buffers per kernel, to no fewer than 4.
    pub fn max_bindings(self, bindings: u32) -> Self {
        Self { max_bindings: Some(bindings.max(4)), ..self }
    }

    /// Lowers the binding range, to no less than 1 KiB.
    pub fn max_binding_range(self, bytes: u64) -> Self {
        Self { max_binding_range: Some(bytes.max(1024)), ..self }
    }

    /// Lowers the size of the largest array, to no less than 1 MiB.
    pub fn max_allocation(self, bytes: u64) -> Self {
        Self { max_allocation: Some(bytes.max(1 << 20) / 256 * 256), ..self }
    }

    #[cfg(test)]
    pub(crate) fn defeating_prefetchers(self, are_defeated: bool) -> Self {
        Self { defeats_prefetchers: Some(are_defeated), ..self }
    }

    /// Lowers the limits of `device`, and removes its masked features.
    pub(in crate::device) fn apply(&self, device: &mut Capabilities) {
        fn lower<T: Ord + Copy>(limit: &mut T, to: Option<T>) {
            *limit = to.map_or(*limit, |to| to.min(*limit));
        }
        device.kind = self.kind.unwrap_or(device.kind);
        device.features = device.features.without(self.masked);
        device.direct_transfers &= !self.staged;
        if let Some(are_defeated) = self.defeats_prefetchers {
            device.quirks.defeats_prefetchers = are_defeated;
        }
        lower(&mut device.max_group_size, self.max_group_size);
        lower(&mut device.max_shared_memory, self.max_shared_memory);
        lower(&mut device.max_groups, self.max_groups);
        lower(&mut device.max_bindings, self.max_bindings);
        lower(&mut device.max_binding_range, self.max_binding_range);
        lower(&mut device.max_allocation, self.max_allocation);
    }
}
