//! Limits with no device behind them, for testing planners.

use crate::device::{Capabilities, DeviceKind, Restrictions};

impl Capabilities {
    /// A usual GPU with no optional feature, under `restrictions`.
    pub(crate) fn imagined(restrictions: &Restrictions) -> Self {
        let mut device = Self {
            name: "imagined".to_owned(),
            driver: "none".to_owned(),
            kind: DeviceKind::DiscreteGpu,
            features: Default::default(),
            matrix_shapes: Default::default(),
            quirks: Default::default(),
            float_controls: Default::default(),
            direct_transfers: true,
            is_unified: false,
            subgroup_size: 32,
            max_group_size: 1024,
            max_group_extents: [1024, 1024, 64],
            max_shared_memory: 32 << 10,
            max_groups: 65_535,
            max_bindings: 32,
            max_binding_range: 1 << 30,
            binding_alignment: 256,
            max_allocation: 1 << 32,
            memory: 1 << 33,
            is_software: false,
            driver_version: 0,
        };
        restrictions.apply(&mut device);
        device
    }
}
