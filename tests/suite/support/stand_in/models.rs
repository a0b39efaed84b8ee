//! The devices that are modelled, with the memory types that their drivers report.

use ash::vk::{DriverId, MemoryPropertyFlags as Flags, PhysicalDeviceType as Type};

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

const LOCAL: u32 = Flags::DEVICE_LOCAL.as_raw();
const VISIBLE: u32 = Flags::HOST_VISIBLE.as_raw();
const COHERENT: u32 = VISIBLE | Flags::HOST_COHERENT.as_raw();
const CACHED: u32 = VISIBLE | Flags::HOST_CACHED.as_raw();
const LAZY: u32 = Flags::LAZILY_ALLOCATED.as_raw();

#[derive(Clone, Copy, Debug)]
pub(crate) struct Model {
    pub(crate) name: &'static str,
    pub(crate) kind: Type,
    pub(crate) driver: DriverId,
    pub(crate) vendor: u32,
    pub(crate) heaps: &'static [u64],
    /// The flags and the heap of each.
    pub(crate) types: &'static [(u32, u32)],
    pub(crate) storage_buffers: u32,
    pub(crate) max_buffer_size: u64,
    /// Whether a second queue family computes and does not draw.
    pub(crate) has_compute_family: bool,
    pub(crate) has_float64: bool,
    /// Quotients and roots of f64 have only the precision of f32.
    pub(crate) has_rough_float64: bool,
    /// A `precise` product adds +0, which turns -0 into +0.
    pub(crate) loses_sign_of_zero: bool,
}

/// With the usual window of 256 MiB into its memory.
pub(crate) const DISCRETE: Model = Model {
    name: "discrete",
    kind: Type::DISCRETE_GPU,
    driver: DriverId::NVIDIA_PROPRIETARY,
    vendor: 0x10de,
    heaps: &[4 * GIB, 8 * GIB, 256 * MIB],
    types: &[(0, 1), (LOCAL, 0), (COHERENT, 1), (COHERENT | CACHED, 1), (LOCAL | COHERENT, 2)],
    storage_buffers: u32::MAX,
    max_buffer_size: u64::MAX,
    has_compute_family: true,
    has_float64: true,
    has_rough_float64: true,
    loses_sign_of_zero: false,
};

pub(crate) const RESIZABLE_BAR: Model = Model {
    name: "resizable-bar",
    heaps: &[4 * GIB, 8 * GIB],
    types: &[(0, 1), (LOCAL, 0), (COHERENT, 1), (COHERENT | CACHED, 1), (LOCAL | COHERENT, 0)],
    has_rough_float64: false,
    ..DISCRETE
};

pub(crate) const AMD_INTEGRATED: Model = Model {
    name: "amd-integrated",
    kind: Type::INTEGRATED_GPU,
    driver: DriverId::AMD_PROPRIETARY,
    vendor: 0x1002,
    heaps: &[256 * MIB, 8 * GIB],
    types: &[(LOCAL, 0), (COHERENT, 1), (LOCAL | COHERENT, 0), (COHERENT | CACHED, 1)],
    ..RESIZABLE_BAR
};

pub(crate) const APPLE: Model = Model {
    name: "apple",
    driver: DriverId::MOLTENVK,
    vendor: 0x106b,
    heaps: &[8 * GIB],
    types: &[(LOCAL, 0), (LOCAL | COHERENT | CACHED, 0), (LOCAL | LAZY, 0)],
    storage_buffers: 31,
    has_compute_family: false,
    has_float64: false,
    loses_sign_of_zero: true,
    ..AMD_INTEGRATED
};

pub(crate) const MALI: Model = Model {
    name: "mali",
    driver: DriverId::ARM_PROPRIETARY,
    vendor: 0x13b5,
    heaps: &[4 * GIB],
    types: &[(LOCAL | COHERENT, 0), (LOCAL | CACHED, 0), (LOCAL | LAZY, 0)],
    storage_buffers: 35,
    max_buffer_size: GIB,
    loses_sign_of_zero: false,
    ..APPLE
};

pub(crate) const ADRENO: Model = Model {
    name: "adreno",
    driver: DriverId::QUALCOMM_PROPRIETARY,
    vendor: 0x5143,
    types: &[
        (LOCAL, 0),
        (LOCAL | COHERENT, 0),
        (LOCAL | CACHED, 0),
        (LOCAL | COHERENT | CACHED, 0),
    ],
    storage_buffers: 24,
    ..MALI
};

/// The models that the whole suite can run on.
pub(crate) const ALL: [Model; 5] = [DISCRETE, AMD_INTEGRATED, APPLE, MALI, ADRENO];
