//! What a kernel needs of a device, and what a device lacks of that.

use super::Shader;
use crate::device::{Capabilities, Feature, FeatureSet};
use crate::error::Error;

/// The optional features, the shared memory and the workgroup that a kernel needs. They are read from the code
/// that the kernel can reach, so a branch that a constant rules out adds nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    pub(super) features: FeatureSet,
    pub(super) shared_memory: u64,
    /// The invocations of its workgroup along x, y and z; zeros if the library chooses those.
    pub(crate) group: [u32; 3],
    /// Whether the kernel does something with doubles that the linker cannot do in software.
    pub(super) float64_in_hardware: bool,
}

/// Why a device cannot run a kernel. It displays as a sentence that says what the device does offer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(transparent)]
pub struct Shortfall(Lack);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
enum Lack {
    #[error("it needs {missing}, which the device lacks; the device has {present}")]
    Features { missing: FeatureSet, present: FeatureSet },
    #[error("it needs {wanted} bytes of shared memory, and the device allows {allowed}")]
    SharedMemory { wanted: u64, allowed: u32 },
    #[error(
        "its workgroup is {wanted:?}, and the device allows {extents:?}, with {invocations} invocations in all"
    )]
    Workgroup { wanted: [u32; 3], extents: [u32; 3], invocations: u32 },
}

impl Needs {
    /// Whether the kernel needs `feature`.
    pub fn includes(self, feature: Feature) -> bool {
        self.features.contains(feature)
    }

    /// The bytes of shared memory that a workgroup needs.
    pub fn shared_memory(self) -> u64 {
        self.shared_memory
    }

    /// Checks that `device` meets these needs. Most f64 arithmetic needs no feature, as the linker
    /// can supply it in software.
    ///
    /// # Errors
    /// The device lacks a feature, has too little shared memory, or allows no such workgroup.
    pub fn check(self, device: &Capabilities) -> Result<(), Shortfall> {
        let (present, allowed) = (device.feature_set(), device.max_shared_memory());
        let supplied = (!self.float64_in_hardware).then_some(Feature::Float64);
        let missing =
            self.features.without(present).without(supplied.into_iter().collect::<FeatureSet>());
        let (extents, invocations) = (device.max_group_extents(), device.max_group_size());
        let is_too_wide = self.group.iter().zip(extents).any(|(&wanted, most)| wanted > most);
        if !missing.is_empty() {
            Err(Shortfall(Lack::Features { missing, present }))
        } else if self.shared_memory > allowed.into() {
            Err(Shortfall(Lack::SharedMemory { wanted: self.shared_memory, allowed }))
        } else if is_too_wide || self.group.iter().product::<u32>() > invocations {
            Err(Shortfall(Lack::Workgroup { wanted: self.group, extents, invocations }))
        } else {
            Ok(())
        }
    }

    /// Like [`Self::check`], with the error that a user gets for launching `shader` on `device`.
    pub(crate) fn require(self, shader: &Shader, device: &Capabilities) -> Result<(), Error> {
        self.check(device).map_err(|shortfall| match shortfall.is_float64() {
            true => Error::no_float64("a kernel"),
            false => Error::UnsupportedKernel {
                name: shader.name().to_owned(),
                cause: shortfall.to_string(),
            },
        })
    }

    /// The needs of running this kernel and `other`, one after the other.
    pub(crate) fn and(self, other: Self) -> Self {
        Self {
            features: self.features.with(other.features),
            shared_memory: self.shared_memory.max(other.shared_memory),
            float64_in_hardware: self.float64_in_hardware || other.float64_in_hardware,
            ..self
        }
    }
}

impl Shortfall {
    /// Whether the kernel needs f64 in hardware, and the device has none.
    pub fn is_float64(self) -> bool {
        matches!(self.0, Lack::Features { missing, .. } if missing.contains(Feature::Float64))
    }
}
