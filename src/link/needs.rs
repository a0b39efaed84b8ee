//! What a kernel needs of a device, and what a device lacks of that.

use crate::device::{Capabilities, Feature, FeatureSet};
use crate::error::Error;
use std::fmt;

/// The optional features and the shared memory that a kernel needs. They are read from the code that
/// it reaches, so a branch that a constant rules out adds nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    pub(super) features: FeatureSet,
    pub(super) shared_memory: u64,
    /// Whether it does something with doubles that the linker cannot do in software.
    pub(super) float64_in_hardware: bool,
}

/// Why a device cannot run a kernel. It displays as a sentence that says what the device does offer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shortfall(Lack);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Lack {
    Features { missing: FeatureSet, present: FeatureSet },
    SharedMemory { wanted: u64, allowed: u32 },
}

impl Needs {
    /// Whether `feature` is among them.
    pub fn includes(self, feature: Feature) -> bool {
        self.features.contains(feature)
    }

    /// The bytes of shared memory in a workgroup.
    pub fn shared_memory(self) -> u64 {
        self.shared_memory
    }

    /// Checks that `device` meets them. Most f64 arithmetic needs nothing of it, as the linker can supply that.
    ///
    /// # Errors
    /// The features that it lacks; or else, that it has too little shared memory.
    pub fn check(self, device: &Capabilities) -> Result<(), Shortfall> {
        let (present, allowed) = (device.feature_set(), device.max_shared_memory());
        let supplied = (!self.float64_in_hardware).then_some(Feature::Float64);
        let missing =
            self.features.without(present).without(supplied.into_iter().collect::<FeatureSet>());
        if !missing.is_empty() {
            Err(Shortfall(Lack::Features { missing, present }))
        } else if self.shared_memory > allowed.into() {
            Err(Shortfall(Lack::SharedMemory { wanted: self.shared_memory, allowed }))
        } else {
            Ok(())
        }
    }

    /// Enough for this kernel and for `other`, run one after the other.
    pub(crate) fn and(self, other: Self) -> Self {
        Self {
            features: self.features.with(other.features),
            shared_memory: self.shared_memory.max(other.shared_memory),
            float64_in_hardware: self.float64_in_hardware || other.float64_in_hardware,
        }
    }

    pub(crate) fn with(self, feature: Feature) -> Self {
        Self { features: self.features.with(feature), ..self }
    }
}

impl Shortfall {
    /// Whether the kernel needs f64 in hardware, and the device has none.
    pub fn is_float64(self) -> bool {
        matches!(self.0, Lack::Features { missing, .. } if missing.contains(Feature::Float64))
    }

    /// The error of launching the shader `name` all the same.
    pub(crate) fn into_error(self, name: &'static str) -> Error {
        if self.is_float64() {
            Error::no_float64("a kernel")
        } else {
            Error::UnsupportedKernel { name, cause: self.to_string() }
        }
    }
}

impl fmt::Display for Shortfall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Lack::Features { missing, present } => {
                write!(f, "it needs {missing}, which the device lacks; the device has {present}")
            }
            Lack::SharedMemory { wanted, allowed } => {
                write!(
                    f,
                    "it needs {wanted} bytes of shared memory, and the device allows {allowed}"
                )
            }
        }
    }
}

impl std::error::Error for Shortfall {}
