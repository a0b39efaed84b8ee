//! The drivers of `scripts/with-driver` that need no GPU: what each device must report, and the names of its statistics.

use crate::statistics::Compiled;
use vkarray::Context;
use vkarray::DeviceKind::{self, DiscreteGpu, IntegratedGpu};

pub(crate) struct Driver {
    /// A part of the device's name.
    pub(crate) device: &'static str,
    pub(crate) kind: DeviceKind,
    pub(crate) has_float64: bool,
    pub(crate) subgroup_size: u32,
    pub(crate) binding_range: u64,
    /// The statistic that counts an invocation's registers, and the 32-bit words of one.
    registers: (&'static str, f64),
    /// The statistics that count stores of registers to memory, and the bytes of arrays that lie there.
    spills: &'static [&'static str],
}

const NAVI: Driver = Driver {
    device: "NAVI31",
    kind: DiscreteGpu,
    has_float64: true,
    subgroup_size: 64,
    binding_range: 1 << 31,
    registers: ("VGPRs", 1.0),
    spills: &["Spilled VGPRs", "Scratch size"],
};

const ALL: [Driver; 5] = [
    NAVI,
    Driver { device: "RENOIR", kind: IntegratedGpu, ..NAVI },
    Driver {
        device: "NVK",
        subgroup_size: 32,
        registers: ("Number of GPRs", 1.0),
        spills: &["Spills to memory", "SLM size"],
        ..NAVI
    },
    Driver {
        device: "Apple M1",
        kind: IntegratedGpu,
        has_float64: false,
        subgroup_size: 32,
        binding_range: (1 << 31) - 1,
        registers: ("GPRs", 0.5),
        spills: &["Spills", "Scratch"],
    },
    Driver {
        device: "Adreno",
        kind: IntegratedGpu,
        has_float64: false,
        subgroup_size: 128,
        binding_range: 1 << 27,
        registers: ("Registers used", 4.0),
        // It also counts stores to an array that a kernel keeps in memory.
        spills: &["STP Count"],
    },
];

impl Driver {
    pub(crate) fn of(gpu: &Context) -> &'static Self {
        let name = gpu.device().name();
        let found = ALL.iter().find(|driver| name.contains(driver.device));
        found.unwrap_or_else(|| panic!("{name} is not one of the GPUs of `scripts/with-driver`"))
    }

    /// The 32-bit registers of an invocation.
    pub(crate) fn registers(&self, kernel: &Compiled) -> u64 {
        (kernel.figures[self.registers.0] as f64 * self.registers.1).ceil() as u64
    }

    pub(crate) fn spills(&self, kernel: &Compiled) -> u64 {
        self.spills.iter().map(|&name| kernel.figures[name]).sum()
    }
}
